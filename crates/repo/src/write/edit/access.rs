//! Removing records, and moving them between the sets.

use std::collections::BTreeSet;

use attestory_formats::Description;
use attestory_store::Row;
use attestory_tree::Schema;

use crate::model::{Access, Error, Result, Stat, Trees, Unit, path_name};
use crate::read::DataSet;
use crate::table::{Batch, Changes, Coverage, Records, Slot};
use crate::write::draft::{Author, Draft, Edited, Then, edit_by_hand};
use crate::write::guard::{change_slots, decide, id_rows};

type SlotFn = for<'a> fn(Slot<&'a str>) -> Slot<&'a str>;

fn mover(access: Access) -> SlotFn {
    match access {
        Access::Public => {
            |slot| slot.body().map_or(Slot::Empty, |body| Slot::Held(Access::Public, body))
        }
        Access::Private => |slot| slot.moved_to(Access::Private),
    }
}

/// Applies `change` to every id of a type, as the user's explicit choice of set.
fn change_all(draft: &mut Draft, slug: &str, change: SlotFn) -> Result<Stat> {
    let records = draft.records(slug)?;
    draft.view.progress.start("Writing", records.count(), Unit::Items);
    let changes = records.compare(
        std::iter::empty::<Result<Batch<()>>>(),
        Coverage::Whole,
        move |records, loaded, _| {
            let mut changes = Changes::default();
            loaded
                .slots()
                .for_each(|(id, slot)| changes.set_as_told(records, id, slot, change(slot)));
            Ok(changes)
        },
    );
    draft.write(slug, changes)
}

/// Moves every record of a type to a set. An id that was private when it was removed stays so.
pub(crate) fn move_all(draft: &mut Draft, slug: &str, access: Access) -> Result<Stat> {
    match access {
        Access::Public => change_all(draft, slug, |slot| slot.moved_to(Access::Public)),
        Access::Private => change_all(draft, slug, mover(access)),
    }
}

/// Makes private the public records among those of these ids.
pub(crate) fn hide_any_of(draft: &mut Draft, slug: &str, ids: &[String]) -> Result<Stat> {
    let (records, mut public) = (draft.records(slug)?, Vec::new());
    for id in ids {
        let is_public = matches!(records.slot(id)?, Slot::Held(Access::Public, _));
        public.extend(is_public.then(|| id.clone()));
    }
    if public.is_empty() {
        return Ok(Stat::default());
    }
    change_each(draft, slug, &public, mover(Access::Private))
}

/// Changes the records of these ids, each of which must exist.
fn change_each(draft: &mut Draft, slug: &str, ids: &[String], change: SlotFn) -> Result<Stat> {
    let mut batch = Batch::with_capacity(0);
    ids.iter().collect::<BTreeSet<_>>().into_iter().for_each(|id| batch.push(Row::absent(id), ()));
    let base = draft.base.records(slug)?;
    let changes = draft.records(slug)?.compare(
        [Ok(batch)].into_iter(),
        Coverage::Sparse,
        move |records, loaded, batch| {
            let mut changes = Changes::default();
            for (Row { id, .. }, ()) in batch.iter() {
                let slot = loaded.slot(id);
                // The draft may have removed a withheld record already.
                let was_there = || Ok::<_, Error>(base.slot(id)?.body().is_some());
                if slot.body().is_none() && change(slot) == slot && !was_there()? {
                    return Err(Error::NoRecord { slug: records.slug().into(), id: id.into() });
                }
                changes.set_as_told(records, id, slot, change(slot));
            }
            Ok(changes)
        },
    );
    draft.write(slug, changes)
}

pub(crate) fn drop_type(draft: &mut Draft, slug: &str) -> Result<()> {
    change_all(draft, slug, |slot| slot.removed())?;
    let was_private = draft.types.is_private(slug);
    draft.types.remove(slug, was_private);
    Ok(())
}

/// Refuses new column names that only private records have, since both sets share a public
/// type's schema. With `from_private_input`, it also refuses a new name that no record has.
pub(crate) fn check_public_columns(
    draft: &Draft,
    slug: &str,
    old: &Description,
    new: &Description,
    from_private_input: bool,
) -> Result<()> {
    let records = draft.records(slug)?;
    let mut unseen = &new.shape.paths() - &old.shape.paths();
    // The guard takes the names within objects out of an inferred schema.
    unseen.retain(|path| path.len() == 1 || !new.inferred);
    let Trees { public, private, .. } = records.tables.each_ref().map(|table| table.tree());
    if new.private || private.count == 0 || unseen.is_empty() {
        return Ok(());
    }
    let paths_in = |trees| {
        Ok::<_, Error>(
            draft.base.version.shape_of(&Records::new(&draft.view.objects, slug, trees)?)?.paths(),
        )
    };

    if public.count > 0 && !from_private_input {
        unseen = &unseen & &paths_in(Trees { private, ..Trees::default() })?;
    }
    if !unseen.is_empty() {
        unseen = &unseen - &paths_in(Trees { public, ..Trees::default() })?;
    }
    if !unseen.is_empty() && draft.base.version.find_type(slug).is_none() {
        unseen = &unseen - &public_paths_before_removal(draft, slug)?;
    }
    let columns: Vec<_> = unseen.iter().take(20).map(|path| path_name(path)).collect();
    if columns.is_empty() {
        Ok(())
    } else {
        Err(Error::PrivateColumns { slug: slug.into(), columns })
    }
}

/// The fields that a removed type's last schema named, if that was public.
fn public_paths_before_removal(draft: &Draft, slug: &str) -> Result<BTreeSet<Vec<String>>> {
    for commit in draft.view.commits([draft.base.commit.id]) {
        if let Some(version) = draft.view.held_version_of(&commit?)?
            && version.find_type(slug).is_some()
        {
            let description = version.description(slug)?;
            return Ok(if description.private {
                BTreeSet::new()
            } else {
                description.shape.paths()
            });
        }
    }
    Ok(BTreeSet::new())
}

/// Each id must be a record's. A private record is private again if it returns.
pub(crate) fn remove_records(
    data_set: &DataSet,
    slug: &str,
    ids: &[String],
    author: &Author,
) -> Result<Edited> {
    edit_by_hand(data_set, author, |draft| {
        draft.base.version.type_info(slug)?;
        let stat = change_each(draft, slug, ids, |slot| slot.removed())?;
        draft.links.entry(slug.into()).or_default().is_by_hand = true;
        Then::commit(format!("Remove {} of the records of {slug}", stat.removed))
    })
}

pub(crate) fn remove_type(data_set: &DataSet, slug: &str, author: &Author) -> Result<Edited> {
    edit_by_hand(data_set, author, |draft| {
        draft.base.version.type_info(slug)?;
        drop_type(draft, slug)?;
        Then::commit(format!("Remove the type {slug}"))
    })
}

pub(crate) fn set_record_access(
    data_set: &DataSet,
    access: Access,
    slug: &str,
    ids: &[String],
    author: &Author,
) -> Result<Edited> {
    edit_by_hand(data_set, author, |draft| {
        let mut ids = BTreeSet::from_iter(ids.iter().cloned());
        if (draft.base.version.type_info(slug)?.access, access) == (Access::Private, Access::Public)
        {
            return Err(Error::PrivateType(slug.into()));
        }
        // A withheld id can be opened while it has no record.
        let reopened = decide(draft, slug, &ids, access)?;
        ids.retain(|id| !reopened.contains(id));
        change_slots(draft, slug, id_rows(&reopened), move |_, slot| {
            Slot::new(slot.body(), access == Access::Private)
        })?;
        if let Some(id) = reopened.first() {
            let more = if reopened.len() > 1 {
                format!(" and {} more", reopened.len() - 1)
            } else {
                String::new()
            };
            let set = access.as_str();
            draft.report.notes.push(format!("new data under {slug} {id:?}{more} is stored from now on, and is {set}; what was withheld stays erased").into());
        }
        change_each(draft, slug, &Vec::from_iter(ids), mover(access))?;
        let column = draft.base.version.description(slug)?.private_column;
        if let Some(column) = column.filter(|_| access == Access::Public) {
            let note = format!(
                "the column {column:?} overrides this at the next import, unless its cell agrees or is empty"
            );
            draft.report.notes.push(note.into());
        }
        let stat = draft.report.stats.get(slug).copied().unwrap_or_default();
        Then::commit(format!("Make {} of the records of {slug} {}", stat.changed, access.as_str()))
    })
}

pub(crate) fn set_type_access(
    data_set: &DataSet,
    access: Access,
    slug: &str,
    author: &Author,
) -> Result<Edited> {
    edit_by_hand(data_set, author, |draft| {
        let info = draft.base.version.type_info(slug)?;
        move_all(draft, slug, access)?;
        if info.access != access {
            let mut schema = draft.base.version.schema(slug)?;
            match access {
                Access::Private => schema["private"] = true.into(),
                Access::Public => {
                    drop(schema.as_object_mut().map(|members| members.remove("private")))
                }
            }
            draft.types.set_schema(slug, &Schema::new(schema)?)?;
        }
        Then::commit(format!("Make {slug} {}", access.as_str()))
    })
}
