//! Erases what the log says is withheld. It follows the checkpoint, since until then a reader would
//! take the missing data for censorship.

use super::Site;
use super::catch_up::Leaves;
use crate::erase::stage_erasure;
use crate::error::retry;
use crate::{Error, Result};

impl Site {
    pub(super) fn erase_withheld(&self, leaves: &Leaves) -> Result<()> {
        if leaves.withheld_from(0)?.all().is_empty() {
            return Ok(());
        }
        retry(|| {
            let snapshot = self.store.snapshot()?.ok_or_else(|| Error::SiteMissing(self.name()))?;
            let news = leaves.withheld_from(snapshot.refs().erased)?;
            if news.all().is_empty() {
                // An earlier run may have stopped between its commit and removing the old files.
                return Ok(self.store.sweep(&snapshot)?);
            }
            let mut transaction = self.store.begin(&snapshot);
            stage_erasure(&mut transaction, &snapshot, &news)?;
            transaction
                .commit(|refs| {
                    refs.erased = leaves.texts.len() as u64;
                    Ok::<_, Error>(())
                })
                .map(drop)
        })
    }
}
