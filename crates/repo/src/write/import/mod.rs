//! `import`: read, sort, compare with what is there, and write what differs.

pub(super) mod corrections;
mod duplicates;
mod given;
mod losses;
mod of_type;
mod pass;
mod patch;
mod rejects;
mod remarks;
mod respelled;
mod rows;
mod schema;
mod source;
mod via;

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use attestory_formats::{Description, Input, Key, Problems, ReadOptions, Reading, Rule, Survey};
use attestory_tree::Schema;

use self::duplicates::{Distinct, are_repeats};
pub use self::given::CellEdits;
use self::given::Given;
pub(super) use self::given::{GivenRecords, PART_BYTES, record_name};
use self::of_type::TypeImport;
use self::pass::Pass;
use self::rejects::{LateFaults, Rejects};
pub use self::source::open_source;
pub(super) use self::via::{merge_source, on_source_branch};
use super::merge::Merged;
use crate::model::{CommitId, Error, Result, Unit};
use crate::read::DataSet;
use crate::table::Sorter;
use crate::write::draft::{Author, Draft, Edited, Then, edit};

/// How to import.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ImportOptions {
    /// How to read the inputs.
    pub read: ReadOptions,
    /// The type's schema from now on, in place of an inferred one.
    pub schema: Option<Arc<Schema>>,
    /// Whether the rows join the type's records, rather than replace them all.
    pub update: bool,
    /// Like `update`, but a row sets only the columns that its input has.
    pub patch: bool,
    /// A file for the rows that are refused, with their causes. The others are then committed, and the
    /// record of a refused row stays as it was. It is NDJSON if its name says JSON, and otherwise CSV.
    pub rejects: Option<PathBuf>,
    /// Whether the rows are private. A new type is then private as a whole.
    pub private: bool,
    /// Whether a public schema may name columns that only private rows have.
    pub public_columns: bool,
    /// Whether a snapshot may be empty, remove most of a type, or undo an edit by hand.
    pub force: bool,
    /// Whether to stop short of committing.
    pub dry_run: bool,
    /// A branch that has the source's rows without corrections. The import commits to that, and then
    /// merges it into the current one. Each type remembers it for its later snapshots. If there is none
    /// of that name, it starts at the last snapshot. It first catches up with a remote's branch of that
    /// name, even in a dry run.
    pub branch: Option<String>,
    /// Whether a correction stays where the source has changed the same cell. Otherwise the merge stops there.
    pub keep_corrections: bool,
    /// Whether the inputs are one snapshot of an archive.
    pub(crate) is_of_archive: bool,
}

impl ImportOptions {
    fn is_update(&self) -> bool {
        self.update || self.patch
    }

    /// The same, with temporary files beside the data set unless they have a folder.
    pub(super) fn in_folder_of(&self, data_set: &DataSet) -> Self {
        let mut options = self.clone();
        options.read.scratch = options.read.scratch.or(data_set.folder.clone());
        options.read.keeps_rejects = options.rejects.is_some();
        options
    }
}

/// What an import did.
#[non_exhaustive]
pub struct Imported {
    /// The commit, its changes and any notes.
    pub edited: Edited,
    /// The types that the inputs had.
    pub types: Vec<ImportedType>,
    /// How many rows went to the file of rejects.
    pub rejected: u64,
    /// If it went through a source's branch, what came of merging that.
    pub merged: Option<Merged>,
}

/// One type of an import.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ImportedType {
    /// Its name.
    pub slug: String,
    /// Whether the import made it.
    pub is_new: bool,
    /// Its key and columns now.
    pub description: Description,
    /// What changed in its inferred schema, a sentence each.
    pub schema_changes: Vec<String>,
}

pub(crate) fn import(
    data_set: &DataSet,
    inputs: &[Input],
    options: &ImportOptions,
    author: &Author,
) -> Result<Imported> {
    let mut options = options.in_folder_of(data_set);
    let slugs = Vec::from_iter(inputs.iter().map(|input| input.slug(&options.read)));
    let source = &on_source_branch(data_set, &mut options, &slugs)?;
    let (mut import, mut types) = (Import::new(inputs, &options), Vec::new());
    let edited = edit(source, author, |draft| {
        let Some(imported) = import.attempt(draft)? else { return Ok(Then::Again) };
        types = imported;
        for ImportedType { slug, .. } in
            types.iter().filter(|it| !it.is_new && author.as_of.is_some())
        {
            if let Some(later) = draft
                .view
                .type_as_of(&draft.base.commit, slug)?
                .filter(|it| Some(it) > author.as_of.as_ref())
            {
                draft.report.notes.push(format!("the commit before this one is as of {later}, which is later; this one now stands for that date too").into());
                break;
            }
        }
        let names = Vec::from_iter(inputs.iter().take(3).map(|input| file_name(input.name())));
        let more = if inputs.len() > names.len() { " and more" } else { "" };
        if options.dry_run {
            Ok(Then::DryRun)
        } else {
            Then::commit(format!("Import {}{more}", names.join(", ")))
        }
    })?;
    let merged = merge_source(data_set, &options, author)?;
    Ok(Imported { edited, types, rejected: import.rejected, merged })
}

pub(super) fn file_name(path: &str) -> &str {
    path.rsplit(std::path::is_separator).next().unwrap_or(path)
}

/// An import of some inputs, which can take several passes over them.
pub(super) struct Import<'a> {
    inputs: &'a [Input],
    /// The records of an input that is [given](Input::given).
    pub(super) given: &'a [Arc<Given>],
    options: &'a ImportOptions,
    /// What the last pass learned, and the commit that it holds for.
    planned: Option<(CommitId, Reading)>,
    /// There are none unless rejects are kept.
    late: Option<LateFaults>,
    rejected: u64,
}

impl<'a> Import<'a> {
    pub(super) fn new(inputs: &'a [Input], options: &'a ImportOptions) -> Self {
        Self { inputs, given: &[], options, planned: None, late: None, rejected: 0 }
    }

    /// Gives `None` if the inputs must be read again, into a new draft.
    pub(super) fn attempt(&mut self, draft: &mut Draft) -> Result<Option<Vec<ImportedType>>> {
        let mut reading = match self.planned.take() {
            Some((base, reading)) if base == draft.base.commit.id => reading,
            _ => {
                self.late = self.options.rejects.as_ref().map(|_| LateFaults::default());
                self.plan(draft)?
            }
        };
        let types = self.pass(draft, &mut reading)?;
        self.planned = types.is_none().then_some((draft.base.commit.id, reading));
        Ok(types)
    }

    fn plan(&self, draft: &Draft) -> Result<Reading> {
        let (options, mut known) = (self.options, BTreeMap::new());
        for slug in draft.types.slugs() {
            known.insert(slug.clone(), draft.base.version.description(slug)?);
        }
        if let Some(schema) = &options.schema {
            for slug in BTreeSet::from_iter(
                self.inputs.iter().filter_map(|input| input.slug(&options.read)),
            ) {
                let mut given = Description::of(schema.value());
                (given.inferred, given.is_new) = (false, true);
                if let Some(old) = known.get(&slug).filter(|_| given.key == Key::Given) {
                    (given.key, given.private_column, given.is_new) =
                        (old.key.clone(), old.private_column.clone(), old.is_new);
                }
                given.origins = known.get(&slug).map(|old| old.origins.clone()).unwrap_or_default();
                known.insert(slug, given);
            }
        }
        let mut read = options.read.clone();
        for (slug, shaping) in draft.base.shapings() {
            let mut shaping = shaping.clone();
            // A few corrected rows seldom come with their source's footer.
            shaping.retain(|rule| !(options.is_update() && matches!(rule, Rule::Footer(1..))));
            read.remembered.insert(slug.into(), shaping);
        }
        read.habits.clone_from(&draft.rules.habits);
        // A column that any branch ignores is left out here too.
        for (slug, listed) in
            draft.guard.list.0.iter().filter(|(_, it)| it.ignored_columns().next().is_some())
        {
            read.remembered
                .entry(slug.clone())
                .or_default()
                .extend(listed.ignoring().rules().cloned());
        }
        Ok(Reading::new(self.inputs.into(), known, read)?)
    }

    fn pass(
        &mut self,
        draft: &mut Draft,
        reading: &mut Reading,
    ) -> Result<Option<Vec<ImportedType>>> {
        let (options, late) = (self.options, self.late.as_ref());
        let open = |path| Rejects::new(path, self.inputs, options.private);
        let mut rejects = options.rejects.as_deref().map(open).transpose()?;
        let (mut sorter, survey) =
            Pass::new(draft, reading, options, late)?.run(
                draft,
                self.given,
                // Whoever holds a whole frame has the memory for about as much again.
                Sorter::new(options.read.clone()).with_more_memory(
                    if options.read.batches_are_held { reading.size() as usize } else { 0 },
                ),
                rejects.as_mut(),
            )?;
        match reading.revise(&survey) {
            Ok(true) => return Ok(None),
            Ok(false) => {}
            Err(attestory_formats::Error::Refused(problems)) if survey.problems().total() > 0 => {
                return Err(with_repeats(problems, &mut sorter, reading, &survey));
            }
            Err(error) => return Err(error.into()),
        }
        if options.schema.is_some() && survey.types().count() > 1 {
            return Err(Error::BadArgument(
                "a schema is for one type, and the input has several".into(),
            ));
        }
        if let Some(rejects) =
            rejects.as_ref().filter(|it| it.problems.total() > 0 && sorter.count() == it.stand_ins)
        {
            return Err(Error::Refused(rejects.problems.clone()));
        }
        if survey.types().next().is_none() && !options.is_update() {
            return Err(Error::EmptySnapshot(self.inputs.first().map_or("", Input::name).into()));
        }
        draft.report.notes.extend(reading.advice(&survey));
        draft.view.progress.start("Writing", sorter.count(), Unit::Items);

        let (mut types, known_faults) = (Vec::new(), late.map(LateFaults::len));
        for slug in survey.types() {
            let job = TypeImport {
                reading,
                survey: &survey,
                options,
                rejects: rejects.as_ref(),
                late,
                slug,
            };
            match job.run(draft, &mut sorter) {
                Err(Error::Refused(problems))
                    if are_repeats(&problems) && reading.try_next_key(slug) =>
                {
                    self.late = late.map(|_| LateFaults::default());
                    return Ok(None);
                }
                _ if late.map(LateFaults::len) > known_faults => return Ok(None),
                Err(Error::Refused(problems)) => {
                    return Err(with_repeats(problems, &mut sorter, reading, &survey));
                }
                imported => types.push(imported?),
            }
        }
        losses::settle_missing_tables(draft, self.inputs, options)?;
        if let Some(rejects) = rejects {
            self.rejected = rejects.problems.total();
            draft.report.notes.extend(rejects.keep()?.map(Into::into));
        }
        Ok(Some(types))
    }
}

/// Adds the repeated ids among the rows that are still in the sorter, to report all at once.
fn with_repeats(
    mut problems: Problems,
    sorter: &mut Sorter,
    reading: &Reading,
    survey: &Survey,
) -> Error {
    for slug in survey.types() {
        if let Ok(Some(Err(Error::Refused(repeats)))) =
            sorter.take(slug).map(|rows| Distinct::new(rows, reading, slug, None).last())
        {
            problems.absorb(repeats);
        }
    }
    Error::Refused(problems)
}
