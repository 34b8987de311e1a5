//! The ids that a draft moves between the sets, and the notes on them.

use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

use attestory_formats::advice::step;
use attestory_formats::{Key, advise};
use attestory_store::{Picks, Row, Staging, Table, TableWriter};
use attestory_tree::{Semver, Subtree, Tree};

use super::report::Report;
use crate::model::{Access, Fingerprint, Result, id_table};
use crate::read::View;
use crate::table::{Changes, REMEMBERED};

/// The moves of each type's ids so far.
pub(crate) struct Moves {
    /// The sets of ids are trees, since each can have every id. They are staged here, and no commit has them.
    scratch: Staging,
    by_type: BTreeMap<String, Moved>,
    fingerprints: BTreeMap<String, Arc<Fingerprints>>,
    /// The types that have unsaid ids, even if the ids themselves are not watched for.
    with_unsaid_ids: BTreeSet<String>,
}

/// Three sets of a type's ids.
#[derive(Clone, Copy, Default)]
struct Moved<T = Tree> {
    made_private: T,
    made_public: T,
    /// The new public ids that no one has said are public.
    unsaid: T,
}

/// The data of the rows that have changed, apart from their keys.
#[derive(Clone, Default)]
pub(crate) struct Fingerprints {
    /// The public rows as they are now.
    pub(crate) arrived: Vec<Fingerprint>,
    /// The rows of each set as they were.
    pub(crate) left_public: Vec<Fingerprint>,
    pub(crate) left_private: HashSet<Fingerprint>,
}

/// What to keep of some changes, besides the ids that move between the sets.
pub(super) struct Watch {
    /// Whether to keep the new ids that no one has said are public.
    pub(super) new_ids: bool,
    /// Whether the id of every changed row counts as new.
    pub(super) every_id: bool,
    /// The key that fingerprints leave out, if any are to be taken.
    pub(super) data: Option<Key>,
}

/// Adds to a type's moves.
pub(super) struct MovesWriter {
    ids: Moved<TableWriter>,
    watch: Watch,
    fingerprints: Fingerprints,
    has_unsaid_ids: bool,
}

impl MovesWriter {
    /// `table` reads the large records among the changes.
    pub(super) fn add(&mut self, changes: &Changes, table: &Table) -> Result<()> {
        let add =
            |writer: &mut TableWriter, row: Row<'_>| writer.apply(Row::new(row.id, REMEMBERED));
        let Self { ids, watch, fingerprints, has_unsaid_ids } = self;
        *has_unsaid_ids = *has_unsaid_ids || changes.unsaid.iter().any(|row| row.is_present());
        changes.made_private.iter().try_for_each(|row| add(&mut ids.made_private, row))?;
        changes.made_public.iter().try_for_each(|row| add(&mut ids.made_public, row))?;
        let unsaid = changes.unsaid.iter().take_while(|_| watch.new_ids);
        let mut unsaid = unsaid.filter(|row| watch.every_id || row.is_present());
        unsaid.try_for_each(|row| add(&mut ids.unsaid, row))?;
        if let Some(key) = &watch.data {
            let of_rows = |rows: &Picks| {
                let data = rows.iter().map(|(id, body)| {
                    Ok(table
                        .data(Row::new(id, &body.text()))?
                        .and_then(|it| Fingerprint::of(key, id, &it)))
                });
                data.filter_map(Result::transpose).collect::<Result<Vec<_>>>()
            };
            fingerprints.arrived.extend(of_rows(changes.rows.public.rows())?);
            fingerprints.left_public.extend(of_rows(&changes.left_public)?);
            fingerprints.left_private.extend(of_rows(&changes.left_private)?);
        }
        Ok(())
    }
}

impl Moves {
    pub(super) fn new(staging: &Staging) -> Self {
        let (by_type, fingerprints, with_unsaid_ids) = Default::default();
        Self { scratch: staging.scratch(), by_type, fingerprints, with_unsaid_ids }
    }

    pub(super) fn writer(&mut self, slug: &str, watch: Watch) -> Result<MovesWriter> {
        let moved = self.of_type(slug);
        let writer = |tree| self.id_set(tree).writer(&self.scratch);
        let ids = Moved {
            made_private: writer(moved.made_private)?,
            made_public: writer(moved.made_public)?,
            unsaid: writer(moved.unsaid)?,
        };
        let fingerprints =
            self.fingerprints.remove(slug).map(Arc::unwrap_or_clone).unwrap_or_default();
        Ok(MovesWriter { ids, watch, fingerprints, has_unsaid_ids: false })
    }

    pub(super) fn add(&mut self, slug: &str, writer: MovesWriter) -> Result<()> {
        let Moved { made_private, made_public, unsaid } = writer.ids;
        let (made_private, made_public) = (made_private.finish()?, made_public.finish()?);
        self.by_type
            .insert(slug.into(), Moved { made_private, made_public, unsaid: unsaid.finish()? });
        self.fingerprints
            .extend(writer.watch.data.map(|_| (slug.into(), writer.fingerprints.into())));
        self.with_unsaid_ids.extend(writer.has_unsaid_ids.then(|| slug.into()));
        Ok(())
    }

    fn of_type(&self, slug: &str) -> Moved {
        self.by_type.get(slug).copied().unwrap_or_default()
    }

    fn id_set(&self, tree: Tree) -> Table {
        id_table(self.scratch.objects(), tree)
    }

    pub(crate) fn made_private(&self, slug: &str) -> Table {
        self.id_set(self.of_type(slug).made_private)
    }

    pub(crate) fn made_public(&self, slug: &str) -> Table {
        self.id_set(self.of_type(slug).made_public)
    }

    /// The new public ids of a type that no one has said are public.
    pub(crate) fn unsaid(&self, slug: &str) -> Table {
        self.id_set(self.of_type(slug).unsaid)
    }

    pub(crate) fn has_unsaid_ids(&self, slug: &str) -> bool {
        self.with_unsaid_ids.contains(slug)
    }

    /// There are none for a type with no secrets, or if a person has given each value.
    pub(crate) fn fingerprints(&self, slug: &str) -> Option<Arc<Fingerprints>> {
        self.fingerprints.get(slug).cloned()
    }

    /// Takes these ids, which ascend, back out of those that were moved, since they are private as before.
    pub(crate) fn forget(&mut self, slug: &str, ids: &BTreeSet<String>) -> Result<()> {
        let without = |tree| {
            let mut writer = self.id_set(tree).writer(&self.scratch)?;
            ids.iter().try_for_each(|id| writer.apply(Row::absent(id)))?;
            writer.finish()
        };
        let moved = self.of_type(slug);
        let (made_private, made_public) =
            (without(moved.made_private)?, without(moved.made_public)?);
        self.by_type.insert(slug.into(), Moved { made_private, made_public, ..moved });
        Ok(())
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
    let Some(leaf) = ids.leaves().next() else { return Ok(()) };
    let more = match ids.tree().count - 1 {
        0 => String::new(),
        more => format!(" and {more} more"),
    };
    let leaf = ids.leaf(&leaf?)?;
    let first = leaf.ids().get(0).map_or("", |row| row.id);
    report.notes.push(format!("{slug} {first:?}{more} went from private to public").into());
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
