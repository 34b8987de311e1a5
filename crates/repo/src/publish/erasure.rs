//! Erases what the log says is withheld. It follows the checkpoint, since until then a reader would
//! take the missing data for censorship.

use super::catch_up::Leaves;
use super::site::Site;
use crate::model::{Error, Result, SiteRefs, retry};
use crate::read::View;
use crate::write::Inventory;

impl Site {
    pub(super) fn erase_withheld(&self, view: &View, leaves: &Leaves) -> Result<()> {
        if leaves.withholdings_from(0).all().is_empty() {
            return Ok(());
        }
        retry(|| {
            let snapshot = self.store.snapshot()?.ok_or_else(|| Error::SiteMissing(self.name()))?;
            let refs = snapshot.refs();
            let news = leaves.withholdings_from(if refs.is_swept { refs.erased } else { 0 });
            if news.all().is_empty() {
                // An earlier run may have stopped between its commit and removing the old files.
                return Ok(self.store.sweep(&snapshot)?);
            }
            // The state must not say that an erasure is done while any file still shows the record.
            self.withdraw_page_and_downloads(view, &news)?;
            let mut transaction = self.store.begin(&snapshot);
            Inventory::take(&snapshot, None)?.erase(&mut transaction, news, |_| false)?;
            let record = |refs: &mut SiteRefs| {
                (refs.erased, refs.is_swept) = (leaves.texts.len() as u64, true);
                Ok::<_, Error>(())
            };
            transaction.commit(record).map(drop)
        })
    }
}
