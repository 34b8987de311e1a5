//! Changes to the metadata.

use attestory_tree::json::{Rules, canonical, parse};
use serde_json::{Map, Value, json};

use crate::model::{Error, Result};
use crate::read::DataSet;
use crate::write::draft::{Author, Edited, Then, edit_by_hand};

/// Every proof carries the root, and so all of the metadata.
const MAX_BYTES: usize = 8 << 20;

pub(crate) fn check_metadata(metadata: &Map<String, Value>) -> Result<()> {
    let text = canonical(&json!(metadata));
    if text.len() > MAX_BYTES || parse(&text, Rules::StoredData).is_err() {
        return Err(Error::BadArgument("metadata is at most 8 MiB and 64 levels deep".into()));
    }
    Ok(())
}

pub(crate) fn set_metadata(
    data_set: &DataSet,
    members: &[(String, Option<Value>)],
    author: &Author,
) -> Result<Edited> {
    edit_by_hand(data_set, author, |draft| {
        let mut metadata = draft.metadata.take().unwrap_or_default();
        for (name, value) in members {
            metadata.remove(name);
            metadata.extend(value.clone().map(|value| (name.clone(), value)));
        }
        check_metadata(&metadata)?;
        draft.metadata = Some(metadata).filter(|metadata| !metadata.is_empty());
        let names: Vec<_> = members.iter().map(|(name, _)| name.as_str()).collect();
        Then::commit(format!("Change the metadata: {}", names.join(", ")))
    })
}
