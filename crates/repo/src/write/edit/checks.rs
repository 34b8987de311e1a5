//! Adding, removing and merging checks.

use std::collections::{BTreeMap, BTreeSet};

use attestory_formats::ColumnMap;

use super::{Author, Draft, Edited, Then, edit};
use crate::model::{Check, Error, Result, Sides, changed_side};
use crate::read::{Candidate, DataSet};

const MAX_NAME_BYTES: usize = 100;

impl Draft {
    /// A reference follows its column. A query is the user's text, so it can only be pointed out.
    pub(super) fn rename_in_checks(&mut self, slug: &str, map: &ColumnMap) {
        for (name, check) in &mut self.checks {
            match check {
                Check::References { child, column, .. } if child == slug => {
                    *column = map.name_for(column).unwrap_or(column).into();
                }
                Check::Sql(query) if map.renames().any(|(old, _)| query.contains(old)) => {
                    self.notes.push(
                        format!("the query of the check {name} may have the old name").into(),
                    );
                }
                _ => {}
            }
        }
    }

    /// Where the sides changed a check differently, the one that stays is the same from either side.
    pub(crate) fn merge_checks(&mut self, sides: Sides<&BTreeMap<String, Check>>) {
        for name in BTreeSet::from_iter(sides.iter().flat_map(|side| side.keys())) {
            let own = sides.map(|side| side.get(name));
            let merged = changed_side(own).unwrap_or_else(|| {
                let note =
                    format!("both sides changed the check {name}; see that it is as you want");
                self.notes.push(note.into());
                own.ours.max(own.theirs)
            });
            self.checks.remove(name);
            self.checks.extend(merged.map(|check| (name.clone(), check.clone())));
        }
    }
}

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
    edit(data_set, author, |draft| {
        let run = |view: &_| data_set.run_check(check, &Candidate::of_head(view)?);
        if let Some(offence) = draft.view.or_borrowing(run)? {
            let note = format!("this check fails now, and so would a publish: {}", offence.problem);
            draft.notes.push(note.into());
        }
        let old = draft.checks.insert(name.into(), check.clone());
        Then::commit(format!("{} the check {name}", if old.is_some() { "Change" } else { "Add" }))
    })
}

pub(crate) fn remove_check(data_set: &DataSet, name: &str, author: &Author) -> Result<Edited> {
    edit(data_set, author, |draft| {
        draft.checks.remove(name).ok_or_else(|| Error::NoCheck(name.into()))?;
        Then::commit(format!("Remove the check {name}"))
    })
}
