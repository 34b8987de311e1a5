//! Edits to single records, made in any number of steps and committed as one.
//!
//! Each step goes through an import, so every rule of an import holds for it.

use std::collections::{BTreeMap, HashSet};

use attestory_formats::advice::step;
use attestory_formats::{Fault, Input, Place, Problem, Problems, advise};
use attestory_store::{Row, Transaction};
use attestory_tree::Tree;
use attestory_tree::json::{InputError, Parser, Rules, canonical};
use attestory_tree::record::check_id;
use serde_json::Value;

use super::import::{CellEdits, GivenRecords, Import, ImportOptions, PART_BYTES, record_name};
use crate::model::{
    Access, Authorship, Commit, Content, Error, Refs, Result, Stat, id_table, retry,
};
use crate::read::{DataSet, Revision, Version, View};
use crate::table::{Changes, Coverage, REMOVAL, RowSource, Sorted, Sorter, Unsorted};
use crate::write::draft::{Author, Draft, Edited, conclude, describe};
use crate::write::guard::Origin;

const REMOVALS_PER_BLOCK: usize = 16_384;

/// The ids of one type that are to go: those that wait to be a block, and the others.
type Removals = (Unsorted, Sorter);

/// What a record is to be.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct RecordEdit {
    /// Its type.
    pub slug: String,
    /// Its id.
    pub id: String,
    /// Its data as JSON text, unless it is to be removed.
    pub data: Option<String>,
    /// Whether it is private. With `None`, it stays in the set that its id was last in.
    pub private: Option<bool>,
    /// The id that the same record had before this step, if that was another. Give that id's removal
    /// in the same step. A withholding of either id then reaches both.
    pub former_id: Option<String>,
}

/// Changes that are on their way to one commit. Dropping it leaves the data set as it was.
pub struct Editor {
    data_set: DataSet,
    transaction: Transaction<Refs>,
    refs: Refs,
    /// A draft on the head, which gathers what the steps have to tell the user.
    whole: Draft,
    now: Revision,
    /// By type, each record's new id and the one that it has in the head.
    links: BTreeMap<String, BTreeMap<String, String>>,
    /// What each step has changed, by type.
    stats: Vec<BTreeMap<String, Stat>>,
}

impl Editor {
    pub(crate) fn new(data_set: &DataSet) -> Result<Self> {
        let snapshot = data_set.snapshot()?;
        let (transaction, refs) = (data_set.store.begin(&snapshot), snapshot.refs().clone());
        refs.check_not_merging()?;
        let view = data_set.view_of(&snapshot)?.within(transaction.staging().objects());
        let whole = Draft::on(view.clone(), transaction.staging(), view.head()?, refs.salt)?;
        let mut editor = Self {
            data_set: data_set.clone(),
            transaction,
            refs,
            now: whole.base.clone(),
            whole,
            links: BTreeMap::new(),
            stats: Vec::new(),
        };
        // Whoever reads the records to edit them must see as private what another branch has made so.
        if !editor.whole.guard.agrees_with_list(&editor.now, &editor.whole.view)? {
            editor.prepare(|_| Ok(()))?;
        }
        Ok(editor)
    }

    /// The data set, with the objects of the steps so far.
    pub fn view(&self) -> &View {
        &self.whole.view
    }

    /// The head's commit, with the version that the steps so far have made.
    pub fn revision(&self) -> &Revision {
        &self.now
    }

    /// Takes a step, which has each record at most once. If it fails, the version is as it was.
    /// The caller vouches that no new record is a private or withheld one under another id.
    pub fn apply(&mut self, edits: impl IntoIterator<Item = Result<RecordEdit>>) -> Result<()> {
        self.step(edits, Origin::Person, None)
    }

    /// Like [`apply`](Self::apply), for records that were worked out from others. It asks about
    /// their new ids as an import does, unless `new_rows` says which set those go in.
    pub fn apply_derived(
        &mut self,
        edits: impl IntoIterator<Item = Result<RecordEdit>>,
        new_rows: Option<Access>,
    ) -> Result<()> {
        self.step(edits, Origin::Source, new_rows)
    }

    /// Takes a step that sets some cells of records that are there, each at most once.
    pub fn set_cells(&mut self, edits: CellEdits) -> Result<()> {
        self.take(&edits.finish()?, BTreeMap::new(), Origin::Person, None)
    }

    /// Takes a step that changes no record.
    pub(super) fn prepare(&mut self, change: impl FnOnce(&mut Draft) -> Result<()>) -> Result<()> {
        let mut draft = self.whole.successor(self.now.clone())?;
        draft.guard.origin = Origin::Person;
        change(&mut draft)?;
        let content = draft.finish()?;
        self.advance(draft, content)
    }

    fn advance(&mut self, draft: Draft, content: Content) -> Result<()> {
        let version = Version::load(&draft.view, content.version)?;
        self.now = Revision { version, content, commit: self.now.commit.clone() };
        self.whole.guard.list = draft.guard.list;
        self.whole.links.extend(draft.links);
        self.stats.push(draft.report.stats.clone());
        self.whole.report.absorb(draft.report);
        Ok(())
    }

    fn step(
        &mut self,
        edits: impl IntoIterator<Item = Result<RecordEdit>>,
        origin: Origin,
        new_rows: Option<Access>,
    ) -> Result<()> {
        let (mut given, mut moved) = (GivenRecords::new(&self.whole.view), Vec::new());
        // By type, the records that wait to be a part, with their bytes.
        let (mut growing, mut removals) =
            (BTreeMap::<_, (Unsorted, u64)>::new(), BTreeMap::<_, Removals>::new());
        for (edit, line) in edits.into_iter().zip(1..) {
            let edit = edit?;
            self.now.version.type_info(&edit.slug)?;
            if let Some(former) = &edit.former_id {
                let in_head = self.links.get(&edit.slug).and_then(|links| links.get(former));
                moved.push((
                    edit.slug.clone(),
                    former.clone(),
                    in_head.unwrap_or(former).clone(),
                    edit.id.clone(),
                ));
            }
            let Some(data) = checked_data(&edit)? else {
                let start = || (Unsorted::default(), Sorter::new(self.options().read));
                let (ids, sorter) = removals.entry(edit.slug.clone()).or_insert_with(start);
                ids.push(&edit.id, REMOVAL.into(), RowSource::new(0, 0, None));
                if ids.len() == REMOVALS_PER_BLOCK {
                    sorter.push(edit.slug, std::mem::take(ids).sort())?;
                }
                continue;
            };
            let (rows, bytes) = growing.entry(edit.slug.clone()).or_default();
            rows.push(&edit.id, data.as_str().into(), RowSource::new(0, line, edit.private));
            *bytes += data.len() as u64 + 64;
            if *bytes >= PART_BYTES {
                *bytes = 0;
                given.add(&edit.slug, &std::mem::take(rows), None)?;
            }
        }
        growing.iter().try_for_each(|(slug, (rows, _))| given.add(slug, rows, None))?;
        self.take(&given, removals, origin, new_rows)?;
        for (slug, former, ..) in &moved {
            self.links.entry(slug.clone()).or_default().remove(former);
        }
        for (slug, _, in_head, id) in moved {
            self.links.entry(slug).or_default().insert(id, in_head);
        }
        Ok(())
    }

    fn options(&self) -> ImportOptions {
        ImportOptions { update: true, ..ImportOptions::default() }.in_folder_of(&self.data_set)
    }

    /// Makes the next version, with the records that are `given` and without those of `removals`.
    fn take(
        &mut self,
        given: &GivenRecords,
        removals: BTreeMap<String, Removals>,
        origin: Origin,
        new_rows: Option<Access>,
    ) -> Result<()> {
        let new_draft = || {
            let mut draft = self.whole.successor(self.now.clone())?;
            (draft.guard.origin, draft.guard.answer) = (origin, new_rows);
            Ok::<_, Error>(draft)
        };
        let (mut draft, inputs, options) =
            (new_draft()?, [Input::given("the edit")], self.options());
        let mut import = Import::new(&inputs, &options);
        import.given = &given.parts;
        while !given.parts.is_empty()
            && import.attempt(&mut draft).map_err(|it| naming_records(it, given))?.is_none()
        {
            draft = new_draft()?;
        }
        for (slug, (ids, mut sorter)) in removals {
            sorter.push(slug.clone(), ids.sort())?;
            remove(&mut draft, &slug, &mut sorter)?;
        }
        let content = draft.finish()?;
        if let (Origin::Person, Some(row)) = (origin, draft.report.returned.first()) {
            return Err(Error::WithheldId { slug: row.slug.clone(), id: row.id.clone() });
        }
        self.advance(draft, content)
    }

    /// Commits all the steps, unless they have changed nothing. It fails if the branch has moved.
    /// The default message names only the types, since no erasure reaches a message.
    pub fn commit(mut self, author: &Author) -> Result<Edited> {
        let changes = self.whole.base.version.diff(&self.now.version).types();
        for change in &changes {
            self.whole.links.entry(change.slug.clone()).or_default().is_by_hand = true;
        }
        let slugs = Vec::from_iter(changes.into_iter().map(|it| it.slug)).join(", ");
        self.commit_as(author, &format!("Edit {slugs}"))
    }

    pub(super) fn commit_as(self, author: &Author, default_message: &str) -> Result<Edited> {
        self.finish(Some(author.stamp(default_message)))
    }

    /// What a commit would do.
    pub fn dry_run(self) -> Result<Edited> {
        self.finish(None)
    }

    fn finish(self, authorship: Option<Authorship>) -> Result<Edited> {
        let Self { data_set, transaction, refs, mut whole, mut now, links, stats } = self;
        now.content.links.clone_from(&whole.links);
        for (slug, links) in links {
            let mut writer = id_table(&whole.view.objects, Tree::EMPTY).writer(&whole.staging)?;
            for (new, old) in links.iter().filter(|(new, old)| new != old) {
                writer.apply(Row::new(new, &canonical(&old.as_str().into())))?;
            }
            now.content.links.entry(slug).or_default().moved = writer.finish()?;
        }
        let (diff, mut noted) = (whole.base.version.diff(&now.version), HashSet::new());
        for change in diff.types() {
            // Two steps may have changed the same record, so their counts cannot be added.
            let of_steps = Vec::from_iter(stats.iter().filter_map(|it| it.get(&change.slug)));
            let stat = if let [&only] = of_steps[..] { only } else { diff.stat(&change.slug)? };
            whole.report.stats.insert(change.slug, stat);
        }
        whole.report.notes.retain(|note| noted.insert(note.clone()));
        if authorship.is_none() {
            return describe(&data_set, whole, &now.content, &refs, Some(transaction));
        }
        let authorship = authorship.map(|it| whole.dated(it, &now.content)).transpose()?;
        let is_news = now.content.is_news_after(&whole.base.content);
        let stage = || {
            Commit::stage(
                &whole.staging,
                std::slice::from_ref(&now.commit),
                &now.content,
                authorship,
            )
        };
        let commit = is_news.then(stage).transpose()?;
        conclude(&data_set, transaction, whole, &now.content, &refs, commit)
    }
}

/// The record's canonical data, unless it is to be removed.
fn checked_data(RecordEdit { slug, id, data, .. }: &RecordEdit) -> Result<Option<String>> {
    let Some(data) = data else { return Ok(None) };
    let place = || Place::new(&record_name(slug, id).into(), 0);
    check_id(id).map_err(|problem| {
        Error::Refused([Fault::from(problem).at(place())].into_iter().collect())
    })?;
    canonical_data(data).map(Some).map_err(|problem| Error::BadRecord {
        slug: slug.clone(),
        id: id.clone(),
        problem: problem.to_string(),
    })
}

/// The canonical form of one JSON value. Text that is not in that form already must pass the input
/// rules, so that no long integer is rounded.
fn canonical_data(text: &str) -> Result<String, InputError> {
    let (mut parser, mut canonical) = (Parser::default(), String::with_capacity(text.len()));
    parser.parse(text, Rules::StoredData)?.write_canonical(&mut canonical);
    if canonical != text {
        parser.parse(text, Rules::Data)?;
    }
    Ok(canonical)
}

pub(crate) fn set_record(
    data_set: &DataSet,
    slug: &str,
    id: &str,
    data: &Value,
    author: &Author,
) -> Result<Edited> {
    let edit = RecordEdit {
        slug: slug.into(),
        id: id.into(),
        data: Some(data.to_string()),
        ..RecordEdit::default()
    };
    retry(|| {
        let mut editor = Editor::new(data_set)?;
        editor.apply([Ok(edit.clone())])?;
        editor.commit(author)
    })
}

fn remove(draft: &mut Draft, slug: &str, removals: &mut Sorter) -> Result<()> {
    let changes = draft.records(slug)?.align(
        removals.take(slug)?,
        Coverage::Sparse,
        |records, loaded, ids: &Sorted, positions| {
            let mut changes = Changes::default();
            for (id, ..) in ids.rows(positions) {
                let old = loaded.slot_ref(id);
                changes.set(records, id, old, old.removed());
            }
            Ok(changes)
        },
    );
    draft.write(slug, changes).map(drop)
}

/// An edit has no lines and no flags of an import, so a refusal names each record.
fn naming_records(error: Error, given: &GivenRecords) -> Error {
    let Error::Refused(problems) = error else { return error };
    Error::Refused(Problems::map(problems, |Problem { place, mut fault, .. }| {
        if fault.code == "type_change" {
            fault = fault.remedy(advise!(
                "give a value that fits the column exactly, or change its type with {}",
                step("set_column_type")
            ));
        }
        fault.at(given.name(place.line).map_or(place, |name| Place::new(&name.into(), 0)))
    }))
}
