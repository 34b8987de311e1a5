//! `import`: read, sort, compare with what is there, and write what differs.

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

use std::collections::{BTreeMap, BTreeSet};
use std::path::PathBuf;
use std::sync::Arc;

use attestory_formats::advice::{Advice, setting};
use attestory_formats::{
    Description, Input, Key, Problems, ReadOptions, Reading, Rule, Survey, advise,
};
use attestory_tree::Schema;

use self::duplicates::{Distinct, are_repeats};
pub use self::given::CellEdits;
use self::given::Given;
pub(super) use self::given::{GivenRecords, PART_BYTES, record_name};
use self::of_type::TypeImport;
use self::pass::Pass;
use self::rejects::{LateFaults, Rejects};
pub use self::source::open_source;
use super::branch::{adopt_branch, catch_up_with_remotes, create_branch};
use crate::model::{CommitId, Error, Result, Unit};
use crate::read::{DataSet, View};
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
    /// Whether a snapshot may be empty, or remove most of a type.
    pub force: bool,
    /// Whether to stop short of committing.
    pub dry_run: bool,
    /// A branch that has the source's rows without corrections, to commit to in place of the current
    /// one. If there is none of that name, it is made, but only for types that have no records yet.
    /// It first catches up with a remote's branch of that name, even in a dry run.
    pub branch: Option<String>,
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
    let options = options.in_folder_of(data_set);
    let (mut import, mut types) = (Import::new(inputs, &options), Vec::new());
    let slugs = inputs.iter().map(|input| input.slug(&options.read));
    let data_set = &on_source_branch(data_set, &options, slugs.collect())?;
    let edited = edit(data_set, author, |draft| {
        let Some(imported) = import.attempt(draft)? else { return Ok(Then::Again) };
        types = imported;
        if options.branch.is_none() && !options.is_update() {
            draft.report.notes.extend(forgotten_branch(&draft.view, &types)?);
        }
        if let Some(later) = draft
            .base
            .commit
            .as_of
            .as_ref()
            .filter(|last| author.as_of.as_ref().is_some_and(|date| date < last))
        {
            draft.report.notes.push(format!("the commit before this one is as of {later}, which is later; this one now stands for that date too").into());
        }
        let names = Vec::from_iter(inputs.iter().take(3).map(|input| file_name(input.name())));
        let more = if inputs.len() > names.len() { " and more" } else { "" };
        if options.dry_run {
            Ok(Then::DryRun)
        } else {
            Then::commit(format!("Import {}{more}", names.join(", ")))
        }
    })?;
    Ok(Imported { edited, types, rejected: import.rejected })
}

/// The data set with the branch that the options name as its current one. `slugs` has each input's
/// type, or `None` where that could be any.
pub(super) fn on_source_branch(
    data_set: &DataSet,
    options: &ImportOptions,
    slugs: Vec<Option<String>>,
) -> Result<DataSet> {
    let Some(name) = &options.branch else { return Ok(data_set.clone()) };
    if data_set.view()?.branch() == Some(name) {
        return Err(Error::BadArgument(format!(
            "{name} is the current branch, and a source needs one of its own"
        )));
    } else if !adopt_branch(data_set, name)? {
        let types = data_set.view()?.head()?.version.types();
        let is_imported =
            |known: &str| slugs.iter().any(|it| it.as_ref().is_none_or(|it| it == known));
        if types.iter().any(|it| it.count() > 0 && is_imported(&it.slug)) {
            return Err(Error::NoSourceBranch(name.clone()));
        } else if options.dry_run {
            return Ok(data_set.clone());
        }
        create_branch(data_set, name, "HEAD")?;
    }
    // Rows that a colleague's import has brought in would otherwise pass for corrections.
    catch_up_with_remotes(data_set, name)?;
    Ok(DataSet { branch: Some(name.clone()), ..data_set.clone() })
}

/// A note for a snapshot of a type that has been coming through a source's branch.
fn forgotten_branch(view: &View, types: &[ImportedType]) -> Result<Option<Advice>> {
    for (name, &head) in view.branches().iter().chain(view.remote_branches()) {
        if view.branch() != Some(name) && view.commit(head)?.is_uncorrected() {
            let version = view.revision(head)?.version;
            if let Some(ImportedType { slug, .. }) =
                types.iter().find(|it| version.find_type(&it.slug).is_some())
            {
                let fact = format!(
                    "{name} has {slug} as its source gives it, and this snapshot has replaced any corrections"
                );
                return Ok(Some(advise!("{}; {} keeps them", fact, setting("via"))));
            }
        }
    }
    Ok(None)
}

fn file_name(path: &str) -> &str {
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
