//! The small JSON files that servers share: the catalog, and each push's state.

use attestory_store::storage::{Storage, Tagged};
use attestory_tree::Hash;
use serde::Serialize;
use serde::de::DeserializeOwned;

const MAX_FILE_BYTES: u64 = 64 << 20;

pub(crate) fn random_hex(digits: usize) -> attestory_repo::Result<String> {
    let mut bytes = [0; 32];
    getrandom::fill(&mut bytes).map_err(|error| attestory_repo::Error::Io {
        name: "the random source".into(),
        source: error.into(),
    })?;
    Ok(format!("{:.digits$}", Hash(bytes)))
}

/// A JSON file and its tag, if it is there.
pub(crate) fn read_json<T: DeserializeOwned>(
    storage: &dyn Storage,
    path: &str,
) -> attestory_repo::Result<Option<(T, String)>> {
    let Some(Tagged { bytes, tag }) = storage.read(path, MAX_FILE_BYTES)? else { return Ok(None) };
    let malformed = |error: serde_json::Error| attestory_repo::Error::Io {
        name: storage.locate(path),
        source: error.into(),
    };
    Ok(Some((serde_json::from_slice(&bytes).map_err(malformed)?, tag)))
}

/// Changes a JSON file. `change` may be called again, even after its own change has been stored.
pub(crate) fn update_json<T: Serialize + DeserializeOwned, E: From<attestory_repo::Error>>(
    storage: &dyn Storage,
    path: &str,
    mut change: impl FnMut(Option<T>) -> Result<T, E>,
) -> Result<T, E> {
    loop {
        let (old, tag) = read_json(storage, path)?.unzip();
        let new = change(old)?;
        let bytes = format!("{:#}\n", serde_json::json!(new));
        if storage
            .swap(path, tag.as_deref(), bytes.as_bytes())
            .map_err(attestory_repo::Error::from)?
            .is_some()
        {
            return Ok(new);
        }
    }
}
