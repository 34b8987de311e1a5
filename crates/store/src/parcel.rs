//! Objects that were staged for a store that only someone else may commit to.

use std::sync::Arc;

use serde::{Deserialize, Serialize};

use crate::layer::{self, Layer};
use crate::layers::Layers;
use crate::storage::Storage;
use crate::{Error, Objects, Result, Snapshot};

/// The layers of a [transaction](crate::Transaction::into_parcel) that was not committed. They can
/// have patches to the objects of the store that they were staged for.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Parcel {
    pub(crate) epoch: u64,
    pub(crate) layers: Vec<Layer>,
}

impl Parcel {
    /// The paths of its files.
    pub fn files(&self) -> impl Iterator<Item = String> {
        self.layers.iter().flat_map(Layer::files).map(|name| layer::path(name))
    }

    /// Whether the store still has all the objects that it had when this was staged.
    pub fn fits<R>(&self, snapshot: &Snapshot<R>) -> bool {
        self.layers.is_empty() || self.epoch == snapshot.state.epoch
    }

    /// Its objects, from the files in `storage`, together with those of the store. All that is
    /// read from them is verified.
    pub fn open<R>(&self, storage: Arc<dyn Storage>, snapshot: &Snapshot<R>) -> Result<Objects> {
        if !self.layers.iter().all(Layer::is_valid) {
            return Err(Error::damaged("the list of layers", "is not valid"));
        }
        Ok(snapshot.objects().under(Arc::new(Layers::new(storage, &self.layers))).verified())
    }
}
