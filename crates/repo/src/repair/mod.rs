//! `fsck --repair`: keeps all that is sound, and gets the rest back from wherever it still is.

mod mend;
mod refs;

use attestory_store::Salvage;

use self::mend::Mender;
use crate::error::retry;
use crate::refs::{Refs, Role};
use crate::{Checked, Error, Repo, Result};

/// What a repair did.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Repaired {
    /// The damage that there was, a sentence each.
    pub found: Vec<String>,
    /// The check of the store as it is now. Its problems are those that could not be mended.
    pub checked: Checked,
}

impl Repo {
    /// Mends damage from this store's own remains, its remotes, its home site and any
    /// [other source](Self::with_source), and erases withheld data that is still stored. All that it
    /// takes from elsewhere is verified. It keeps the signing key, and every commit that it can read.
    pub fn repair(&self) -> Result<Repaired> {
        self.repair_as(Role::DataSet)
    }

    /// `role` is what the store is taken to be if nothing in it says.
    pub(crate) fn repair_as(&self, role: Role) -> Result<Repaired> {
        let mut found = match self.fsck() {
            Ok(checked) if checked.problems.is_empty() => {
                return Ok(Repaired { found: Vec::new(), checked });
            }
            Ok(checked) => checked.problems,
            Err(error) if error.is_damage() || matches!(error, Error::LostState(_)) => {
                vec![error.to_string()]
            }
            Err(error) => return Err(error),
        };
        let mut notes = retry(|| self.mend(role))?;
        match self.erase_leftovers(true) {
            Err(error) if error.is_damage() => {
                notes.push(format!("withheld data could not be looked for: {error}"))
            }
            erased => erased?,
        }
        let mut checked = self.fsck()?;
        notes.append(&mut checked.notes);
        found.retain(|problem| !checked.problems.contains(problem));
        Ok(Repaired { found, checked: Checked { notes, ..checked } })
    }

    /// Gives what the user should know.
    fn mend(&self, role: Role) -> Result<Vec<String>> {
        let salvage: Salvage<Refs> = self.store.salvage(|| self.refs_from_source(role))?;
        let mut transaction = self.store.begin(&salvage.sound);
        let mut mender = Mender::new(self, &salvage, transaction.staging())?;
        if salvage.has_lost_state {
            mender.recover_refs(&salvage)?;
        }
        mender.mend_all()?;
        let unreadable = mender.unreadable_leaves(&salvage.sound.keys()?)?;
        let Mender { refs: mended, notes, .. } = mender;
        transaction.retain(move |key| !unreadable.contains(key));
        transaction.commit(|refs| {
            *refs = Refs { unfinished: None, is_swept: false, ..mended.clone() };
            Ok::<_, Error>(())
        })?;
        Ok(notes)
    }
}
