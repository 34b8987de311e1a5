//! The ids that a draft moves between the sets, and the notes on them.

use std::collections::{BTreeMap, HashSet};

use attestory_formats::advice::step;
use attestory_formats::advise;
use attestory_store::{Row, Rows, Staging, Table, TableWriter};
use attestory_tree::{Semver, Subtree, Tree};

use super::report::Report;
use crate::model::{Access, Fate, Result};
use crate::read::View;
use crate::table::{Changes, REMEMBERED};

/// The moves of each type's ids so far.
pub(crate) struct Moves {
    /// The sets of ids are trees, since each can have every id. They are staged here, and no commit has them.
    scratch: Staging,
    by_type: BTreeMap<String, Moved>,
}

/// Three sets of a type's ids.
#[derive(Clone, Copy, Default)]
struct Moved<T = Tree> {
    made_private: T,
    made_public: T,
    /// The ids that someone has said are public.
    told_public: T,
}

/// Adds to a type's moves. It passes over a set that nothing will look at.
pub(super) struct MovesWriter(Moved<Option<TableWriter>>);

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

    fn finish(self) -> Result<Moved> {
        let finish = |writer: Option<TableWriter>| writer.map_or(Ok(Tree::EMPTY), |it| it.finish());
        Ok(Moved {
            made_private: finish(self.0.made_private)?,
            made_public: finish(self.0.made_public)?,
            told_public: finish(self.0.told_public)?,
        })
    }
}

impl Moves {
    pub(super) fn new(staging: &Staging) -> Self {
        Self { scratch: staging.scratch(), by_type: BTreeMap::new() }
    }

    pub(super) fn add(&mut self, slug: &str, writer: MovesWriter) -> Result<()> {
        self.by_type.insert(slug.into(), writer.finish()?);
        Ok(())
    }

    fn id_set(&self, tree: Tree) -> Table {
        Table::records(self.scratch.objects(), "", tree)
    }

    /// The ids of a type that someone has said are public.
    pub(crate) fn told_public(&self, slug: &str) -> Table {
        self.id_set(self.by_type.get(slug).map_or(Tree::EMPTY, |moves| moves.told_public))
    }

    /// The ids that were made private matter only if there are releases that may show them, and
    /// those that were said to be public only if the type `is_guarded`.
    pub(super) fn writer(
        &self,
        slug: &str,
        has_releases: bool,
        is_guarded: bool,
    ) -> Result<MovesWriter> {
        let moves = self.by_type.get(slug).copied().unwrap_or_default();
        let writer = |tree, is_needed: bool| {
            is_needed.then(|| self.id_set(tree).writer(&self.scratch)).transpose()
        };
        Ok(MovesWriter(Moved {
            made_private: writer(moves.made_private, has_releases)?,
            made_public: writer(moves.made_public, true)?,
            told_public: writer(moves.told_public, is_guarded)?,
        }))
    }

    /// Says which records became public, and that making one private leaves it in earlier releases.
    pub(super) fn note(&mut self, view: &View, report: &mut Report) -> Result<()> {
        let moves = std::mem::take(&mut self.by_type);
        for (slug, moves) in &moves {
            note_made_public(report, slug, &self.id_set(moves.made_public))?;
        }
        for (slug, moves) in &moves {
            if let Some((id, semver)) = first_shown(view, slug, &self.id_set(moves.made_private))? {
                let more =
                    if moves.made_private.count > 1 { ", and maybe others of these" } else { "" };
                let fact =
                    format!("{slug} {id:?} is private from now on, but {semver} showed it{more}");
                report.notes.push(advise!(
                    "{}; releases stay as they are, unless {} erases a record from them",
                    fact,
                    step("withhold")
                ));
            }
        }
        Ok(())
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

fn note_made_public(report: &mut Report, slug: &str, ids: &Table) -> Result<()> {
    // The guard has made those under withheld ids private again.
    let mut held_back = HashSet::new();
    for returned in report.returns.list() {
        if returned.slug == slug
            && returned.fate == Fate::Private
            && ids.get(&returned.id)?.is_some()
        {
            held_back.insert(returned.id);
        }
    }
    for place in ids.leaves() {
        if let Some(row) = ids.leaf(&place?)?.ids().iter().find(|it| !held_back.contains(it.id)) {
            let more = match ids.tree().count - held_back.len() as u64 - 1 {
                0 => String::new(),
                more => format!(" and {more} more"),
            };
            let note = format!("{slug} {:?}{more} went from private to public", row.id);
            report.notes.push(note.into());
            break;
        }
    }
    Ok(())
}

/// One of `ids` whose data a release has, searching back from the last release.
fn first_shown(view: &View, slug: &str, ids: &Table) -> Result<Option<(String, Semver)>> {
    let (withholdings, mut searched) = (view.withholdings.get()?, HashSet::new());
    for release in view.releases().rev().take_while(|_| ids.tree().count > 0) {
        let entry = release?.entry;
        let Some(version) = view.version_if_held(entry.version_hash)? else { continue };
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
