//! Changes that need no new object.

use crate::model::{Refs, Result, retry};
use crate::read::DataSet;

/// Changes the refs alone.
pub(crate) fn update_refs(
    data_set: &DataSet,
    mut update: impl FnMut(&mut Refs) -> Result<()>,
) -> Result<()> {
    retry(|| data_set.store.begin(&data_set.snapshot()?).commit(&mut update).map(drop))
}
