//! `fsck --repair`: keeps all that is sound, and gets the rest back from wherever it still is.

mod mend;
mod refs;
mod remote;

use attestory_store::Salvage;

use self::mend::Mender;
use self::refs::refs_from_source;
pub(crate) use self::remote::repair_and_push;
use super::fsck::fsck;
use crate::model::{Error, Refs, Result, Role, retry};
use crate::read::{Checked, DataSet};
use crate::write::erase_leftovers;

/// What a repair did.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Repaired {
    /// The damage that there was, a sentence each.
    pub found: Vec<String>,
    /// The check of the store as it is now. Its problems are those that could not be mended.
    pub checked: Checked,
}

pub(crate) fn repair(data_set: &DataSet) -> Result<Repaired> {
    repair_as(data_set, Role::DataSet)
}

/// `role` is what the store is taken to be if nothing in it says.
pub(crate) fn repair_as(data_set: &DataSet, role: Role) -> Result<Repaired> {
    let mut found = match fsck(data_set) {
        Ok(checked) if checked.problems.is_empty() => {
            return Ok(Repaired { found: Vec::new(), checked });
        }
        Ok(checked) => checked.problems,
        Err(error) if error.is_damage() || matches!(error, Error::LostState(_)) => {
            vec![error.to_string()]
        }
        Err(error) => return Err(error),
    };
    let mut notes = retry(|| mend(data_set, role))?;
    let data_set = &data_set.past_cancelling();
    match erase_leftovers(data_set) {
        Err(error) if error.is_damage() => {
            notes.push(format!("withheld data could not be looked for: {error}"))
        }
        erased => erased?,
    }
    let mut checked = fsck(data_set)?;
    notes.append(&mut checked.notes);
    found.retain(|problem| !checked.problems.contains(problem));
    Ok(Repaired { found, checked: Checked { notes, ..checked } })
}

/// Gives what the user should know.
fn mend(data_set: &DataSet, role: Role) -> Result<Vec<String>> {
    let salvage: Salvage<Refs> = data_set.store.salvage(|| refs_from_source(data_set, role))?;
    let mut transaction = data_set.store.begin(&salvage.sound);
    let mut mender = Mender::new(data_set, &salvage, transaction.staging())?;
    if salvage.has_lost_state {
        mender.recover_refs(&salvage)?;
    }
    mender.mend_all()?;
    let unreadable = mender.unreadable(&salvage.sound.keys()?)?;
    let Mender { refs: mended, notes, .. } = mender;
    transaction.retain(move |key| !unreadable.contains(key));
    transaction.commit(|refs| {
        // The store is marked as unswept, so that withheld data is looked for next.
        *refs = Refs { unfinished: None, is_swept: false, whole_leaves: 0, ..mended.clone() };
        Ok::<_, Error>(())
    })?;
    Ok(notes)
}
