//! Edits to single records, made in any number of steps and committed as one.
//!
//! Each step goes through an import, as record lines, so every rule of an import holds for it.

use std::collections::{BTreeMap, HashSet};
use std::fs::File;
use std::io::{BufRead, BufReader, BufWriter, Seek, Write};

use attestory_formats::advice::step;
use attestory_formats::{Format, Input, Place, Problem, Problems, advise, write_record_line};
use attestory_store::{Row, Transaction};
use attestory_tree::Tree;
use attestory_tree::json::{InputError, Parser, Rules, canonical};
use serde_json::Value;

use super::import::{Import, ImportOptions};
use crate::model::{Access, Authorship, Commit, Content, Error, Refs, Result, id_table, retry};
use crate::read::{DataSet, Revision, Version, View};
use crate::table::{Changes, Coverage, REMOVAL, RowSource, Sorted, Sorter, Unsorted};
use crate::write::draft::{Author, Draft, Edited, conclude, describe};
use crate::write::guard::Origin;

const REMOVALS_PER_BLOCK: usize = 16_384;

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
        self.whole.report.absorb(draft.report);
        Ok(())
    }

    fn step(
        &mut self,
        edits: impl IntoIterator<Item = Result<RecordEdit>>,
        origin: Origin,
        new_rows: Option<Access>,
    ) -> Result<()> {
        let mut options = ImportOptions::default().in_folder_of(&self.data_set);
        (options.update, options.read.format) = (true, Some(Format::Records));
        let failed = || Error::io("a temporary file");
        let file = self.data_set.scratch_file()?;
        let (mut lines, mut removals) = (BufWriter::new(&file), Sorter::new(options.read.clone()));
        let (mut shrinking, mut moved) = (BTreeMap::<_, Unsorted>::new(), Vec::new());
        for edit in edits {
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
            match record_line(&edit)? {
                Some(line) => lines.write_all(line.as_bytes()).map_err(failed())?,
                None => {
                    let ids = shrinking.entry(edit.slug.clone()).or_default();
                    ids.push(&edit.id, REMOVAL.into(), RowSource::new(0, 0, None));
                    if ids.len() == REMOVALS_PER_BLOCK {
                        removals.push(edit.slug, std::mem::take(ids).sort())?;
                    }
                }
            }
        }
        lines.flush().map_err(failed())?;

        let new_draft = || {
            let mut draft = self.whole.successor(self.now.clone())?;
            (draft.guard.origin, draft.guard.answer) = (origin, new_rows);
            Ok::<_, Error>(draft)
        };
        let mut draft = new_draft()?;
        if file.metadata().map_err(failed())?.len() > 0 {
            let source = file.try_clone().map_err(failed())?;
            let inputs = Input::all_from_file("the edit", source, &options.read)?;
            let mut import = Import::new(&inputs, &options);
            while import.attempt(&mut draft).map_err(|it| naming_records(it, &file))?.is_none() {
                draft = new_draft()?;
            }
        }
        for (slug, ids) in shrinking {
            removals.push(slug.clone(), ids.sort())?;
            remove(&mut draft, &slug, &mut removals)?;
        }
        let content = draft.finish()?;
        if let (Origin::Person, Some(row)) = (origin, draft.report.returned.first()) {
            return Err(Error::WithheldId { slug: row.slug.clone(), id: row.id.clone() });
        }
        self.advance(draft, content)?;
        for (slug, former, ..) in &moved {
            self.links.entry(slug.clone()).or_default().remove(former);
        }
        for (slug, _, in_head, id) in moved {
            self.links.entry(slug).or_default().insert(id, in_head);
        }
        Ok(())
    }

    /// Commits all the steps, unless they have changed nothing. It fails if the branch has moved.
    /// The default message names only the types, since no erasure reaches a message.
    pub fn commit(self, author: &Author) -> Result<Edited> {
        let changes = self.whole.base.version.diff(&self.now.version).types();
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
        let Self { data_set, transaction, refs, mut whole, mut now, links } = self;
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
            whole.report.stats.insert(change.slug.clone(), diff.stat(&change.slug)?);
        }
        whole.report.notes.retain(|note| noted.insert(note.clone()));
        if authorship.is_none() {
            return describe(&data_set, whole, &now.content, &refs, Some(transaction));
        }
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

/// The line that sets the record, unless it is to be removed.
fn record_line(RecordEdit { slug, id, data, private, .. }: &RecordEdit) -> Result<Option<String>> {
    let Some(data) = data else { return Ok(None) };
    let data = canonical_data(data).map_err(|problem| Error::BadRecord {
        slug: slug.clone(),
        id: id.clone(),
        problem: problem.to_string(),
    })?;
    let mut line = String::new();
    write_record_line(&mut line, slug, id, &data, *private == Some(true));
    if *private == Some(false) {
        line.insert_str(1, r#""private":false,"#);
    }
    Ok(Some(line))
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

/// No user has seen the record lines, so a refusal names each record, and no flag of an import.
fn naming_records(error: Error, mut file: &File) -> Error {
    let Error::Refused(problems) = error else { return error };
    let mut name = |line: u64| {
        file.rewind().ok()?;
        let text = BufReader::new(file).lines().nth(line.checked_sub(1)? as usize)?.ok()?;
        let record: Value = text.parse().ok()?;
        Some(format!("{} {}", record["type"].as_str()?, record["id"]))
    };
    Error::Refused(Problems::map(problems, |Problem { place, mut fault, .. }| {
        if fault.code == "type_change" {
            fault = fault.remedy(advise!(
                "give a value that fits the column exactly, or change its type with {}",
                step("set_column_type")
            ));
        }
        fault.at(name(place.line).map_or(place, |name| Place::new(&name.into(), 0)))
    }))
}
