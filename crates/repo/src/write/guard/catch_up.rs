//! Applies the secrets that other branches and copies have added to the list.

use std::collections::{BTreeSet, HashSet};

use attestory_store::Row;
use attestory_tree::Schema;

use super::listing::marks;
use super::review::review_side;
use super::{change_slots, id_rows};
use crate::model::{Access, Error, Result};
use crate::read::Version;
use crate::table::{Slot, ids_in, marked_ids, rows_among};
use crate::write::draft::Draft;
use crate::write::edit::change_schema;

/// Makes a new draft agree with the list, unless its base names that very list.
pub(crate) fn catch_up(draft: &mut Draft) -> Result<()> {
    draft.guard.is_caught_up = true;
    if !draft.guard.agrees_with_list(&draft.base, &draft.view)? {
        review_side(draft, &draft.base.clone())?;
        apply_list(draft)?;
    }
    Ok(())
}

/// Makes private all that the list says is private, and removes the records that are erased.
pub(super) fn apply_list(draft: &mut Draft) -> Result<()> {
    let erasures = draft.view.withholdings.get()?;
    let listed = draft.guard.list.0.keys().map(String::as_str);
    draft.guard.is_caught_up = true;
    for slug in BTreeSet::from_iter(listed.chain(erasures.types()).map(String::from)) {
        match draft.records(&slug) {
            // A copy that has the type will apply its secrets.
            Err(Error::NotHeld(_)) => draft.guard.is_caught_up = false,
            Err(error) => return Err(error),
            Ok(_) => {
                apply_marks(draft, &slug)?;
                remove_withheld(draft, &slug, &erasures.ids(&slug))?;
            }
        }
    }
    Ok(())
}

fn apply_marks(draft: &mut Draft, slug: &str) -> Result<()> {
    let (listed, erasures) = (draft.guard.list.of_type(slug), draft.view.withholdings.get()?);
    if listed.whole.secret && !draft.types.is_private(slug) {
        match draft.types.schema(slug)? {
            Some(mut schema) => {
                schema["private"] = true.into();
                change_schema(draft, slug, Schema::new(schema)?.into())?;
            }
            None => draft.types.remove(slug, true),
        }
    }
    let (marks, unsettled) = (marks(draft, slug), draft.guard.in_doubt(slug));
    change_slots(draft, slug, marked_ids(&marks, true), move |id, slot| match slot {
        Slot::Empty if unsettled.contains(id) => slot,
        slot => Slot::new(slot.body(), true),
    })?;
    let (owned, has_removed) = (slug.to_owned(), draft.types.trees(slug).remembered.count > 0);
    change_slots(
        draft,
        slug,
        marked_ids(&marks, false).take_while(|_| has_removed),
        move |id, slot| {
            let is_open = slot == Slot::Remembered && !erasures.is_closed(&owned, id);
            if is_open { Slot::Empty } else { slot }
        },
    )
}

/// One side of a merge may have heard that an id was private, and not that it was opened again. A
/// record that the other side has in public then stays public.
pub(crate) fn keep_opened_rows_public(draft: &mut Draft, other: &Version) -> Result<()> {
    for slug in draft.changed_types()? {
        let (opened, mut shown) =
            (ids_in(marked_ids(&marks(draft, &slug), false))?, BTreeSet::new());
        if opened.is_empty() || draft.types.is_private(&slug) {
            continue;
        }
        let (private, mut hashes) = match draft.records(&slug) {
            Err(Error::NotHeld(_)) => continue,
            records => (records?.tables.private, HashSet::new()),
        };
        for rows in rows_among([private.clone()], opened.clone())? {
            hashes.extend(rows?.iter().map(|row| private.identity(row).0));
        }
        let sides = [&draft.base.version, other].map(|it| it.table(&slug, Access::Public));
        for rows in rows_among(sides.into_iter().filter(|_| !hashes.is_empty()), opened)? {
            let rows = rows?;
            let hidden = rows.iter().filter(|row| hashes.contains(&private.identity(*row).0));
            shown.extend(hidden.map(|row| row.id.to_owned()));
        }
        change_slots(draft, &slug, id_rows(&shown), |_, slot| slot.moved_to(Access::Public))?;
        draft.moves.forget(&slug, &shown)?;
    }
    Ok(())
}

/// Removes the erased records among those of some withheld ids. An owner's copy then remembers
/// each id that is closed, which shows later that this line of history has heard of it.
pub(super) fn remove_withheld(draft: &mut Draft, slug: &str, ids: &BTreeSet<String>) -> Result<()> {
    let (erasures, owned) = (draft.view.withholdings.get()?, slug.to_owned());
    let (is_owner, unsettled) = (draft.has_private_set(), draft.guard.in_doubt(slug));
    let before = draft.records(slug)?.count();
    change_slots(draft, slug, id_rows(ids), move |id, slot| {
        let is_closed = is_owner && erasures.is_closed(&owned, id) && !unsettled.contains(id);
        match slot {
            Slot::Held(_, body) if erasures.stub_for(&owned, Row::new(id, body)).is_none() => slot,
            Slot::Held(Access::Private, _) | Slot::Remembered => Slot::Remembered,
            _ => Slot::new(None, is_closed),
        }
    })?;
    if draft.records(slug)?.count() < before {
        draft.guard.purged.insert(slug.into());
    }
    Ok(())
}
