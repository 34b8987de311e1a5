//! Adding and removing checks.

use crate::model::{Check, Error, Result};
use crate::read::{Candidate, DataSet};
use crate::write::draft::{Author, Edited, Then, edit_by_hand};

const MAX_NAME_BYTES: usize = 100;

pub(crate) fn add_check(
    data_set: &DataSet,
    name: &str,
    check: &Check,
    author: &Author,
) -> Result<Edited> {
    if name.trim().is_empty() || name.len() > MAX_NAME_BYTES || name.contains(char::is_control) {
        return Err(Error::BadArgument(format!(
            "a check's name is one line of 1 to {MAX_NAME_BYTES} bytes"
        )));
    }
    edit_by_hand(data_set, author, |draft| {
        let run = |view: &_| data_set.run_check(check, &Candidate::of_head(view)?);
        if let Some(offence) = draft.view.or_borrowing(run)? {
            let note = format!("this check fails now, and so would a publish: {}", offence.problem);
            draft.report.notes.push(note.into());
        }
        let old = draft.rules.checks.insert(name.into(), check.clone());
        Then::commit(format!("{} the check {name}", if old.is_some() { "Change" } else { "Add" }))
    })
}

pub(crate) fn remove_check(data_set: &DataSet, name: &str, author: &Author) -> Result<Edited> {
    edit_by_hand(data_set, author, |draft| {
        draft.rules.checks.remove(name).ok_or_else(|| Error::NoCheck(name.into()))?;
        Then::commit(format!("Remove the check {name}"))
    })
}
