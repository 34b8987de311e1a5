//! The state file: one JSON object, and the only file that ever changes.

use attestory_tree::Hash;
use attestory_tree::json::canonical;
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::layer::Layer;
use crate::storage::Storage;
use crate::{Error, FORMAT, Layout, Result};

pub(crate) const PATH: &str = "state";
pub(crate) const MAX_BYTES: u64 = 16 << 20;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct State<R> {
    /// The oldest format that any of its objects may be stored in.
    #[serde(skip)]
    pub(crate) oldest_format: u64,
    /// How many swaps there have been.
    pub(crate) serial: u64,
    /// Rises when objects are dropped. A writer that started before then cannot commit, since it
    /// may rely on one of them, and so its files can be swept.
    pub(crate) epoch: u64,
    /// The random ids of the latest swaps, for a writer that lost its reply to look for its own.
    pub(crate) swaps: Vec<String>,
    pub(crate) layers: Vec<Layer>,
    pub(crate) refs: R,
}

fn checksum(state: &Value) -> String {
    format!("{:.16}", Hash::of(canonical(state)))
}

impl<R> State<R> {
    /// The state of a store that has nothing in it.
    pub(crate) fn new(refs: R) -> Self {
        let (swaps, layers) = Default::default();
        Self { oldest_format: FORMAT, serial: 0, epoch: 0, swaps, layers, refs }
    }

    pub(crate) fn with_refs<S>(&self, refs: S) -> State<S> {
        let (swaps, layers) = (self.swaps.clone(), self.layers.clone());
        let Self { oldest_format, serial, epoch, .. } = *self;
        State { oldest_format, serial, epoch, swaps, layers, refs }
    }

    /// The state and its tag, if there is one.
    pub(crate) fn read(storage: &dyn Storage) -> Result<Option<(Self, String)>>
    where
        R: DeserializeOwned,
    {
        Self::read_from(storage, PATH)
    }

    pub(crate) fn read_from(storage: &dyn Storage, path: &str) -> Result<Option<(Self, String)>>
    where
        R: DeserializeOwned,
    {
        let Some(file) = storage.read(path, MAX_BYTES)? else { return Ok(None) };
        let damaged = |problem| Error::damaged(storage.locate(path), problem);
        let mut value: Value = serde_json::from_slice(&file.bytes)
            .map_err(|_| damaged("is damaged: it is not JSON"))?;
        let oldest_format = match value["format"].as_u64() {
            Some(format @ 1..=FORMAT) => value["oldestFormat"].as_u64().unwrap_or(format),
            Some(found) if found > FORMAT => {
                return Err(Error::NewerFormat { path: storage.locate(path), found });
            }
            _ => return Err(damaged("is not a state file")),
        };
        let stated = value.as_object_mut().and_then(|members| members.remove("checksum"));
        if stated != Some(checksum(&value).into()) {
            return Err(damaged("is damaged: it fails its checksum"));
        }
        let state = serde_json::from_value(value).ok().map(|state| Self { oldest_format, ..state });
        let state = state.filter(|it| {
            it.serial.max(it.epoch) < 1 << 53 && it.layers.iter().all(Layer::is_valid)
        });
        Ok(Some((state.ok_or_else(|| damaged("is not a valid state file"))?, file.tag)))
    }

    /// Its file, in the newest format whatever it was read from.
    pub(crate) fn encode(&self, layout: Layout) -> Vec<u8>
    where
        R: Serialize,
    {
        let mut value = json!(self);
        value["format"] = FORMAT.into();
        if self.oldest_format < FORMAT {
            value["oldestFormat"] = self.oldest_format.into();
        }
        if layout == Layout::WebColumns {
            value["deflate"] = true.into();
        }
        value["checksum"] = checksum(&value).into();
        (canonical(&value) + "\n").into()
    }

    pub(crate) fn files(&self) -> impl Iterator<Item = &String> {
        self.layers.iter().flat_map(Layer::files)
    }
}
