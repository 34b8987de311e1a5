//! Notices a snapshot whose ids are the old ones in another spelling.

use std::collections::HashMap;

use attestory_formats::advice::Advice;

use crate::model::Result;
use crate::table::{Records, SlotChange};

/// Only so many of the ids that differ are compared.
const MAX_IDS: usize = 100_000;

/// An id's words and numbers, whatever their order, letter case, leading zeros and punctuation.
fn parts(id: &str) -> Vec<String> {
    let words = id.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty());
    let mut parts = Vec::from_iter(words.map(|word| word.trim_start_matches('0').to_lowercase()));
    parts.sort_unstable();
    parts
}

/// A note, if most of the ids that were removed have been added again in another spelling.
pub(super) fn respelled_ids(old: &Records, new: &Records) -> Result<Option<Advice>> {
    let (mut removed, mut added) = (Vec::new(), HashMap::new());
    for change in old.changes(new, None).take(MAX_IDS) {
        let SlotChange { id, old, new } = change?;
        match (old.body(), new.body()) {
            (Some(_), None) => removed.push(id),
            (None, Some(_)) => drop(added.insert(parts(&id), id)),
            _ => {}
        }
    }
    let pairs = Vec::from_iter(removed.iter().filter_map(|id| Some((id, added.get(&parts(id))?))));
    Ok(pairs.first().filter(|_| 2 * pairs.len() > removed.len()).map(|(was, is)| {
        format!("the key of {} has been respelled, as {was:?} to {is:?}, so each such record counts as removed and added", new.slug()).into()
    }))
}
