//! Keeps the data set's own copy of the log.

use std::sync::Arc;

use attestory_tlog::Note;

use super::stage_leaves;
use crate::error::retry;
use crate::refs::Refs;
use crate::{Error, Repo, Result};

impl Repo {
    /// Extends the data set's log to `texts`, which start with the leaves that it has.
    pub(crate) fn record_leaves(&self, texts: &[Arc<str>], also: impl Fn(&mut Refs)) -> Result<()> {
        retry(|| {
            let snapshot = self.snapshot()?;
            let (transaction, known) = (self.store.begin(&snapshot), snapshot.refs().log_size);
            stage_leaves(
                transaction.staging(),
                known,
                texts.get(known as usize..).unwrap_or_default(),
            )?;
            let extend = |refs: &mut Refs| {
                if refs.log_size != known {
                    return Err(Error::from(attestory_store::Error::Changed("the log".into())));
                }
                refs.log_size = known.max(texts.len() as u64);
                also(refs);
                Ok(())
            };
            transaction.commit(extend).map(drop)
        })
    }

    pub(crate) fn record_checkpoint(&self, note: &Note) -> Result<()> {
        let size = note.checkpoint()?.head.size;
        self.update_refs(|refs| {
            let known = refs
                .checkpoint
                .as_deref()
                .map(|text| text.parse::<Note>()?.checkpoint())
                .transpose()?;
            if (known.map_or(0, |it| it.head.size)..=refs.log_size).contains(&size) {
                refs.checkpoint = Some(note.to_string());
            }
            Ok(())
        })
    }
}
