//! The ids that a draft moves between the sets, and the notes on them.

use std::collections::HashSet;

use attestory_formats::advice::step;
use attestory_formats::advise;
use attestory_store::{Row, Rows, Table, TableWriter};
use attestory_tree::{Semver, Subtree, Tree};

use super::Draft;
use crate::model::{Access, Fate, Result};
use crate::table::{Changes, REMEMBERED};

/// Three sets of a type's ids. They are trees in a scratch store, since each can have every id.
#[derive(Clone, Copy, Default)]
pub(super) struct Moves<T = Tree> {
    made_private: T,
    made_public: T,
    /// The ids that someone has said are public.
    told_public: T,
}

/// Adds to a type's moves. It passes over a set that nothing will look at.
pub(super) struct MovesWriter(Moves<Option<TableWriter>>);

impl MovesWriter {
    pub(super) fn add(&mut self, changes: &Changes) -> Result<()> {
        let add = |writer: &mut Option<TableWriter>, ids: &Rows| match writer {
            Some(writer) => ids.iter().try_for_each(|it| writer.apply(Row::new(it.id, REMEMBERED))),
            None => Ok(()),
        };
        add(&mut self.0.made_private, &changes.made_private)?;
        add(&mut self.0.made_public, &changes.made_public)?;
        Ok(add(&mut self.0.told_public, &changes.told_public)?)
    }

    pub(super) fn finish(self) -> Result<Moves> {
        let finish = |writer: Option<TableWriter>| writer.map_or(Ok(Tree::EMPTY), |it| it.finish());
        Ok(Moves {
            made_private: finish(self.0.made_private)?,
            made_public: finish(self.0.made_public)?,
            told_public: finish(self.0.told_public)?,
        })
    }
}

impl Draft {
    fn id_set(&self, tree: Tree) -> Table {
        Table::records(self.scratch.objects(), "", tree)
    }

    pub(super) fn told_public(&self, slug: &str) -> Table {
        self.id_set(self.moves.get(slug).map_or(Tree::EMPTY, |moves| moves.told_public))
    }

    pub(super) fn moves_writer(&self, slug: &str) -> Result<MovesWriter> {
        // The guard needs the ids that the user made public only if it has something to hide.
        let is_guarded = self.predecessors.len() > 1
            || self.base.records(slug)?.hidden() != [Tree::EMPTY; 2]
            || self.view.withholdings.get()?.of_type(slug).next().is_some();
        let moves = self.moves.get(slug).copied().unwrap_or_default();
        let writer = |tree, is_needed: bool| {
            is_needed.then(|| self.id_set(tree).writer(&self.scratch)).transpose()
        };
        Ok(MovesWriter(Moves {
            made_private: writer(moves.made_private, self.view.log.size() > 0)?,
            made_public: writer(moves.made_public, true)?,
            told_public: writer(moves.told_public, is_guarded)?,
        }))
    }

    /// Says which records became public, and that making one private leaves it in earlier releases.
    pub(super) fn note_moves(&mut self) -> Result<()> {
        let moves = std::mem::take(&mut self.moves);
        for (slug, moves) in &moves {
            self.note_made_public(slug, &self.id_set(moves.made_public))?;
        }
        for (slug, moves) in &moves {
            if let Some((id, semver)) = self.first_shown(slug, &self.id_set(moves.made_private))? {
                let more =
                    if moves.made_private.count > 1 { ", and maybe others of these" } else { "" };
                let fact =
                    format!("{slug} {id:?} is private from now on, but {semver} showed it{more}");
                self.notes.push(advise!(
                    "{}; releases stay as they are, unless {} erases a record from them",
                    fact,
                    step("withhold")
                ));
            }
        }
        Ok(())
    }

    fn note_made_public(&mut self, slug: &str, ids: &Table) -> Result<()> {
        // The guard has made those under withheld ids private again.
        let mut held_back = HashSet::new();
        for returned in self.returns.list() {
            if returned.slug == slug
                && returned.fate == Fate::Private
                && ids.get(&returned.id)?.is_some()
            {
                held_back.insert(returned.id);
            }
        }
        for place in ids.leaves() {
            if let Some(row) = ids.leaf(&place?)?.ids().iter().find(|it| !held_back.contains(it.id))
            {
                let more = match ids.tree().count - held_back.len() as u64 - 1 {
                    0 => String::new(),
                    more => format!(" and {more} more"),
                };
                let note = format!("{slug} {:?}{more} went from private to public", row.id);
                self.notes.push(note.into());
                break;
            }
        }
        Ok(())
    }

    /// One of `ids` whose data a release has, searching back from the last release.
    fn first_shown(&self, slug: &str, ids: &Table) -> Result<Option<(String, Semver)>> {
        let (withholdings, mut searched) = (self.view.withholdings.get()?, HashSet::new());
        for release in self.view.releases().rev().take_while(|_| ids.tree().count > 0) {
            let entry = release?.entry;
            let Some(version) = self.view.version_if_held(entry.version_hash)? else { continue };
            let table = version.table(slug, Access::Public);
            for place in table.leaves() {
                let place = place?;
                let within = ids_within(ids, &place)?;
                if within.is_empty() || !searched.insert(place.child.hash) {
                    continue;
                }
                let leaf = table.leaf(&place)?;
                let is_shown =
                    |row: &Row<'_>| row.is_present() && withholdings.stub_for(slug, *row).is_none();
                if let Some(row) =
                    leaf.rows().iter().filter(|row| within.contains(row.id)).find(is_shown)
                {
                    return Ok(Some((row.id.into(), entry.semver)));
                }
            }
        }
        Ok(None)
    }
}

/// Those of `ids` that are in the range of another tree's leaf.
fn ids_within(ids: &Table, leaf: &Subtree) -> Result<HashSet<String>> {
    let (after, through, mut within) =
        (leaf.after.as_deref(), &leaf.child.last_key, HashSet::new());
    for place in ids.leaves_from(after.unwrap_or("")) {
        let place = place?;
        within.extend(ids.leaf(&place)?.ids().between(after, Some(through)).map(|it| it.id.into()));
        if place.child.last_key >= *through {
            break;
        }
    }
    Ok(within)
}
