//! `import`: read, sort, compare with what is there, and write what differs.

mod duplicates;
mod pass;

use attestory_formats::advice::setting;
use attestory_formats::advise;
use std::collections::BTreeMap;
use std::sync::Arc;

use attestory_formats::{Description, Input, Key, Problems, ReadOptions, Reading, Survey};
use attestory_tree::Schema;

use self::duplicates::{Distinct, are_repeats};
use self::pass::Pass;
use super::edit::{Author, Draft, Edited, Then, edit, private_by_default};
use crate::model::{Access, Error, Result, RowKey, Stat, Unit};
use crate::read::DataSet;
use crate::table::{Batch, Changes, Coverage, Loaded, Records, RowSource, Slot, Sorter};

/// A snapshot that removes more than half of at least this many records looks like a cut-off file.
const GUARDED_COUNT: u64 = 100;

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
    /// Whether the rows are private. A new type is then private as a whole.
    pub private: bool,
    /// Whether a public schema may name columns that only private rows have.
    pub public_columns: bool,
    /// Whether a snapshot may be empty, or remove most of a type.
    pub force: bool,
    /// Whether to stop short of committing.
    pub dry_run: bool,
}

/// What an import did.
#[non_exhaustive]
pub struct Imported {
    /// The commit, its changes and any notes.
    pub edited: Edited,
    /// The types that the inputs had.
    pub types: Vec<ImportedType>,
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
    let mut options = options.clone();
    options.read.scratch = options.read.scratch.or(data_set.folder.clone());
    let (mut planned, mut types) = (None, Vec::new());
    let edited = edit(data_set, author, |draft| {
        // A plan learned from one pass is kept for the next, unless the branch has moved.
        let mut reading = match planned.take() {
            Some((base, reading)) if base == draft.base.commit.id => reading,
            _ => plan(draft, inputs, &options)?,
        };
        let Some(imported) = import_once(draft, &mut reading, &options)? else {
            planned = Some((draft.base.commit.id, reading));
            return Ok(Then::Again);
        };
        types = imported;
        let names: Vec<_> =
            (0..inputs.len().min(3)).map(|input| file_name(&reading.name(input))).collect();
        let more = if inputs.len() > names.len() { " and more" } else { "" };
        if options.dry_run {
            Ok(Then::DryRun)
        } else {
            Then::commit(format!("Import {}{more}", names.join(", ")))
        }
    })?;
    Ok(Imported { edited, types })
}

fn file_name(path: &str) -> String {
    path.rsplit(std::path::is_separator).next().unwrap_or(path).into()
}

fn plan(draft: &Draft, inputs: &[Input], options: &ImportOptions) -> Result<Reading> {
    let mut known = BTreeMap::new();
    for slug in draft.types.keys() {
        known.insert(slug.clone(), draft.base.version.description(slug)?);
    }
    if let Some(schema) = &options.schema {
        let named = inputs.iter().filter_map(|input| input.slug(&options.read));
        for slug in named.collect::<std::collections::BTreeSet<_>>() {
            let mut given = Description::of(schema.value());
            (given.inferred, given.is_new) = (false, true);
            if let Some(old) = known.get(&slug).filter(|_| given.key == Key::Given) {
                (given.key, given.private_column, given.is_new) =
                    (old.key.clone(), old.private_column.clone(), old.is_new);
            }
            known.insert(slug, given);
        }
    }
    Ok(Reading::new(inputs.into(), known, options.read.clone())?)
}

/// Gives `None` if the plan has changed, and the inputs must be read again.
fn import_once(
    draft: &mut Draft,
    reading: &mut Reading,
    options: &ImportOptions,
) -> Result<Option<Vec<ImportedType>>> {
    let (mut sorter, survey) =
        Pass::new(draft, reading, options)?.run(draft, Sorter::new(options.read.clone()))?;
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
    if survey.types().next().is_none() && !options.update {
        return Err(Error::EmptySnapshot(reading.name(0).to_string()));
    }
    draft.notes.extend(reading.advice(&survey));
    draft.view.progress.start("Writing", sorter.count(), Unit::Items);

    let mut types = Vec::new();
    for slug in survey.types() {
        let mut job = TypeImport { draft, reading, survey: &survey, options, slug };
        match job.run(&mut sorter) {
            Err(Error::Refused(problems))
                if are_repeats(&problems) && reading.try_next_key(slug) =>
            {
                return Ok(None);
            }
            Err(Error::Refused(problems)) => {
                return Err(with_repeats(problems, &mut sorter, reading, &survey));
            }
            imported => types.push(imported?),
        }
    }
    Ok(Some(types))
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
            sorter.take(slug).map(|rows| Distinct::new(rows, reading, slug).last())
        {
            problems.absorb(repeats);
        }
    }
    Error::Refused(problems)
}

struct TypeImport<'a> {
    draft: &'a mut Draft,
    reading: &'a Reading,
    survey: &'a Survey,
    options: &'a ImportOptions,
    slug: &'a str,
}

impl TypeImport<'_> {
    fn run(&mut self, sorter: &mut Sorter) -> Result<ImportedType> {
        let (slug, options) = (self.slug, self.options);
        let is_new = !self.draft.types.contains_key(slug);
        let old = if is_new {
            Description::default()
        } else {
            self.draft.base.version.description(slug)?
        };
        let inferred = self.reading.describe(slug, self.survey, !options.update)?;
        let (mut description, schema_changes) = (inferred.description, inferred.changes);
        if options.update
            && !is_new
            && description.key != old.key
            && self.draft.records(slug)?.count() > 0
        {
            return Err(Error::KeyChange(slug.into()));
        }
        description.private |= self.draft.is_private_type(slug) || is_new && options.private;
        let schema = Arc::new(self.schema(&mut description, &old)?);

        let all = options.private || schema.is_private();
        // A clone of a site has no private set, and its exports lack that column.
        let needs_column = !all && self.draft.has_private_set();
        let missing_column = self.reading.missing_private_column(slug).filter(|_| needs_column);
        let privacy = match missing_column {
            _ if all => AlsoPrivate::All,
            Some(_) => AlsoPrivate::NewIds,
            None => AlsoPrivate::None,
        };
        let stat = self.write(Distinct::new(sorter.take(slug)?, self.reading, slug), privacy)?;
        if let Some(column) = missing_column.filter(|_| stat.added > 0) {
            let reason = format!("the private column {column:?} is missing");
            self.draft.notes.push(private_by_default(slug, &reason));
        }
        // The columns of rows that this makes private must not be named either.
        self.draft.guard(slug, Some(&RowKey(description.key.clone())))?;
        // JSON cannot show a column that has no values, so the same records keep their schema.
        let is_read_alike =
            description.key == old.key && description.private_column == old.private_column;
        if stat.is_empty()
            && is_read_alike
            && old.inferred
            && options.schema.is_none()
            && !self.reading.has_header(slug)
        {
            return Ok(ImportedType {
                slug: slug.into(),
                is_new,
                description: old,
                schema_changes: Vec::new(),
            });
        }
        if !options.public_columns {
            // The names in a schema that the user gave are the user's to make public.
            let mut known = old;
            options
                .schema
                .iter()
                .for_each(|given| known.shape.absorb(&Description::of(given.value()).shape));
            self.draft.check_public_columns(
                slug,
                &known,
                &Description::of(schema.value()),
                options.private,
            )?;
        }
        if options.schema.is_some() && options.update {
            self.draft.change_schema(slug, schema)?;
        } else {
            self.draft.set_schema(slug, &schema)?;
        }
        Ok(ImportedType { slug: slug.into(), is_new, description, schema_changes })
    }

    fn schema(&self, description: &mut Description, old: &Description) -> Result<Schema> {
        let mut value = match &self.options.schema {
            Some(given) => given.value().clone(),
            None if description.inferred => return Ok(Schema::new(description.to_schema())?),
            None => self.draft.base.version.schema(self.slug)?,
        };
        self.draft.keep_private(self.slug, &mut value)?;
        if description.private {
            value["private"] = true.into();
        }
        // A file that only reorders known columns changes nothing.
        let order: Vec<_> = old
            .shape
            .columns()
            .filter(|name| description.shape.columns().any(|it| it == *name))
            .map(String::from)
            .collect();
        let seen =
            std::mem::replace(&mut description.shape, attestory_formats::Shape::of_columns(order));
        description.shape.absorb(&seen);
        let is_news = description.key != old.key
            || description.private_column != old.private_column
            || self.options.schema.is_some();
        description.inferred = false;
        let has_nothing_to_note =
            description.key == Key::Given && description.private_column.is_none();
        let is_untouched =
            self.reading.is_record_lines(self.slug) && has_nothing_to_note || !is_news;
        Ok(Schema::new(if is_untouched { value } else { description.annotate(value) })?)
    }

    fn write(&mut self, rows: Distinct, privacy: AlsoPrivate) -> Result<Stat> {
        let records = self.draft.records(self.slug)?;
        let coverage = if self.options.update { Coverage::Sparse } else { Coverage::Whole };
        let changes = records.compare(rows, coverage, move |records, loaded, batch| {
            Ok(compare(records, loaded, batch, coverage, privacy))
        });
        let (before, stat) = (records.count(), self.draft.write(self.slug, changes)?);
        if self.options.update || self.options.force {
            return Ok(stat);
        }
        let problem = if before + stat.added == stat.removed {
            Error::EmptySnapshot(self.slug.into())
        } else if before >= GUARDED_COUNT && 2 * stat.removed > before {
            Error::ShrinkingSnapshot { slug: self.slug.into(), removed: stat.removed, before }
        } else {
            return Ok(stat);
        };
        if !self.options.dry_run {
            return Err(problem);
        }
        self.draft.notes.push(advise!(
            "{}, so it will need {}",
            problem.to_string(),
            setting("force")
        ));
        Ok(stat)
    }
}

/// Which rows are private beyond those that say so or were before.
#[derive(Clone, Copy, PartialEq, Eq)]
enum AlsoPrivate {
    None,
    /// The file lacks the column that would say.
    NewIds,
    All,
}

/// A row is private if it says so, and otherwise stays in the set that its id was last in.
fn compare(
    records: &Records,
    loaded: &Loaded,
    batch: &Batch<RowSource>,
    coverage: Coverage,
    privacy: AlsoPrivate,
) -> Changes {
    let mut changes =
        Changes::with_capacity(if records.count() == 0 { batch.rows.bytes() } else { 0 });
    let mut old_slots = loaded.slots().take_while(|_| coverage == Coverage::Whole).peekable();
    for (row, source) in batch.iter() {
        while let Some((id, old)) = old_slots.next_if(|(id, _)| *id < row.id) {
            changes.set(records, id, old, old.removed());
        }
        let old = match coverage {
            Coverage::Whole => {
                old_slots.next_if(|(id, _)| *id == row.id).map_or(Slot::Empty, |(_, slot)| slot)
            }
            Coverage::Sparse => loaded.slot(row.id),
        };
        let told = source.private().filter(|_| privacy != AlsoPrivate::All);
        let private = told.unwrap_or(
            privacy == AlsoPrivate::All || privacy == AlsoPrivate::NewIds && old == Slot::Empty,
        );
        let new = if row.is_present() {
            Slot::Held(Access::private_if(private), row.body)
        } else {
            old.removed()
        };
        match told {
            Some(_) => changes.set_as_told(records, row.id, old, new),
            None => changes.set(records, row.id, old, new),
        }
    }
    old_slots.for_each(|(id, old)| changes.set(records, id, old, old.removed()));
    changes
}
