//! Removing records, and moving them between the sets.

use std::collections::{BTreeSet, HashSet};

use attestory_formats::Description;
use attestory_store::Row;
use attestory_tree::Schema;

use super::{Changes, Draft, Then};
use crate::align::{Batch, Coverage};
use crate::fields::path_name;
use crate::records::{Records, Slot};
use crate::{Access, Author, Edited, Error, Repo, Result, Stat, Unit};

type SlotFn = for<'a> fn(Slot<&'a str>) -> Slot<&'a str>;

fn mover(access: Access) -> SlotFn {
    match access {
        Access::Public => {
            |slot| slot.body().map_or(Slot::Empty, |body| Slot::Held(Access::Public, body))
        }
        Access::Private => {
            |slot| slot.body().map_or(slot, |body| Slot::Held(Access::Private, body))
        }
    }
}

impl Draft {
    pub(crate) fn change_all(&mut self, slug: &str, change: SlotFn) -> Result<Stat> {
        let records = self.records(slug)?;
        self.view.progress.start("Writing", records.count(), Unit::Items);
        let changes = records.compare(
            std::iter::empty::<Result<Batch<()>>>(),
            Coverage::Whole,
            move |records, loaded, _| {
                let mut changes = Changes::default();
                loaded.slots().for_each(|(id, slot)| changes.set(records, id, slot, change(slot)));
                Ok(changes)
            },
        );
        self.write(slug, changes)
    }

    /// Changes the records of these ids, each of which must exist.
    fn change_each(&mut self, slug: &str, ids: &[String], change: SlotFn) -> Result<Stat> {
        let mut batch = Batch::with_capacity(0);
        ids.iter()
            .collect::<BTreeSet<_>>()
            .into_iter()
            .for_each(|id| batch.push(Row::absent(id), ()));
        let changes = self.records(slug)?.compare(
            [Ok(batch)].into_iter(),
            Coverage::Sparse,
            move |records, loaded, batch| {
                let mut changes = Changes::default();
                for (Row { id, .. }, ()) in batch.iter() {
                    let slot = loaded.slot(id);
                    if slot.body().is_none() && change(slot) == slot {
                        return Err(Error::NoRecord { slug: records.slug().into(), id: id.into() });
                    }
                    changes.set(records, id, slot, change(slot));
                }
                Ok(changes)
            },
        );
        self.write(slug, changes)
    }

    pub(crate) fn remove_type(&mut self, slug: &str) -> Result<()> {
        self.change_all(slug, |slot| slot.removed())?;
        if self.types.remove(slug).is_some_and(|state| state.access == Access::Private) {
            self.private_types.insert(slug.into());
        }
        Ok(())
    }

    /// Both sets share a public type's schema, so it must not gain a name that only private
    /// records have.
    pub(crate) fn check_public_columns(
        &self,
        slug: &str,
        old: &Description,
        new: &Description,
    ) -> Result<()> {
        let records = self.records(slug)?;
        let mut unseen = &new.shape.paths() - &old.shape.paths();
        let [public, private, _] = records.tables.each_ref().map(|table| table.tree());
        if new.private || private.count == 0 || unseen.is_empty() {
            return Ok(());
        }
        let paths_in = |trees| {
            Ok::<_, Error>(
                self.base
                    .version
                    .shape_of(&Records::new(&self.view.objects, slug, trees)?)?
                    .paths(),
            )
        };
        let none = attestory_tree::Tree::EMPTY;
        if public.count > 0 {
            unseen = &unseen & &paths_in([none, private, none])?;
        }
        if !unseen.is_empty() {
            unseen = &unseen - &paths_in([public, none, none])?;
        }
        let columns: Vec<_> = unseen.iter().take(20).map(|path| path_name(path)).collect();
        if columns.is_empty() {
            Ok(())
        } else {
            Err(Error::PrivateColumns { slug: slug.into(), columns })
        }
    }

    /// Making a record private does not take it out of the releases that showed it.
    pub(super) fn note_earlier_releases(&mut self) -> Result<()> {
        let (mut waiting, mut shown, mut searched) =
            (std::mem::take(&mut self.made_private), Vec::new(), HashSet::new());
        for release in self.view.releases().rev() {
            let entry = if waiting.is_empty() { break } else { release?.entry };
            let version = match self.view.version(entry.version_hash) {
                Err(Error::NotHeld(_)) => break,
                version => version?,
            };
            for (slug, id) in std::mem::take(&mut waiting) {
                let table = version.table(&slug, Access::Public);
                let leaf = attestory_tree::leaf_for(&table, &table.tree(), &id)?
                    .filter(|leaf| searched.insert((leaf.child.hash, id.clone())));
                match leaf
                    .map(|leaf| table.leaf(&leaf))
                    .transpose()?
                    .is_some_and(|leaf| leaf.rows().find(&id).is_present())
                {
                    true => shown.push((slug, id, entry.semver)),
                    false => waiting.push((slug, id)),
                }
            }
        }
        if let [(slug, id, semver), others @ ..] = &shown[..] {
            let more = if others.is_empty() { "" } else { ", like others of these records" };
            self.notes.push(format!(
                "{slug} {id:?} is private from now on, but {semver} showed it{more}, and releases stay as they are; \
                 `attestory withhold` erases a record from them"
            ));
        }
        Ok(())
    }
}

impl Repo {
    /// Removes records, or with no ids the whole type. A private one is private again if it returns.
    pub fn remove(&self, slug: &str, ids: &[String], author: &Author) -> Result<Edited> {
        self.edit(author, |draft| {
            draft.base.version.type_info(slug)?;
            if ids.is_empty() {
                draft.remove_type(slug)?;
                return Then::commit(format!("Remove the type {slug}"));
            }
            let stat = draft.change_each(slug, ids, |slot| slot.removed())?;
            Then::commit(format!("Remove {} of the records of {slug}", stat.removed))
        })
    }

    /// Moves records to a set, or with no ids the whole type and all its records.
    pub fn set_access(
        &self,
        access: Access,
        slug: &str,
        ids: &[String],
        author: &Author,
    ) -> Result<Edited> {
        let word = if access == Access::Private { "private" } else { "public" };
        self.edit(author, |draft| {
            let info = draft.base.version.type_info(slug)?;
            if !ids.is_empty() {
                if (info.access, access) == (Access::Private, Access::Public) {
                    return Err(Error::PrivateType(slug.into()));
                }
                let stat = draft.change_each(slug, ids, mover(access))?;
                return Then::commit(format!(
                    "Make {} of the records of {slug} {word}",
                    stat.changed
                ));
            }
            draft.change_all(slug, mover(access))?;
            if info.access != access {
                let mut schema = draft.base.version.schema(slug)?;
                match access {
                    Access::Private => schema["private"] = true.into(),
                    Access::Public => {
                        drop(schema.as_object_mut().map(|members| members.remove("private")))
                    }
                }
                draft.set_schema(slug, &Schema::new(schema)?)?;
            }
            Then::commit(format!("Make {slug} {word}"))
        })
    }
}
