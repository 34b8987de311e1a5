//! Commits a frame or a file.

use std::collections::BTreeMap;
use std::path::PathBuf;

use arrow_array::ffi_stream::RecordBatchStreamReader;
use arrow_array::{RecordBatchIterator, RecordBatchReader};
use arrow_schema::ArrowError;
use attestory_formats::{
    DateOrder, Decimal, Hidden, Input, Key, Place, Problem, ReadOptions, Rule,
};
use attestory_repo::internal;
use attestory_repo::{
    Author, Error, ImportOptions, Merged, Progress, Repo, Result, Unit, open_source,
};
use attestory_tree::Schema;
use serde::Deserialize;
use serde_json::Value;

use crate::work::Job;

const FRAME: &str = "the frame";

pub(crate) enum Source {
    Frame(RecordBatchStreamReader),
    File(PathBuf),
}

/// The arguments of `DataSet.commit`.
#[derive(Deserialize)]
pub(crate) struct Arguments {
    #[serde(rename = "type")]
    slug: Option<String>,
    key: Option<Vec<String>>,
    keyless: bool,
    update: bool,
    patch: bool,
    schema: Option<Value>,
    private: bool,
    private_column: Option<String>,
    public_columns: bool,
    force: bool,
    dry_run: bool,
    ignore: Vec<String>,
    /// Each text, and the one column that it is for, if it is not for all.
    null: Vec<(Option<String>, String)>,
    rename: BTreeMap<String, String>,
    text: Vec<String>,
    retype: Vec<String>,
    rejects: Option<PathBuf>,
    via: Option<String>,
    keep_corrections: bool,
    unpivot: Option<(String, String)>,
    keep: Vec<String>,
    exact: bool,
    is_in_memory: bool,
    hidden: Option<Hidden>,
    decimal: Option<String>,
    dates: Option<String>,
    footer: Option<u64>,
    total: Option<String>,
    header_row: Option<u64>,
}

impl Arguments {
    fn into_options(self) -> Result<ImportOptions> {
        let mut options = ImportOptions::default();
        options.read = spelling(self.decimal, self.dates)?;
        let read = &mut options.read;
        read.batches_are_held = self.is_in_memory;
        read.header_row = self.header_row.filter(|it| *it > 0);
        read.shaping.extend(self.footer.map(Rule::Footer));
        read.shaping.extend(self.total.map(Rule::Total));
        read.shaping.extend(self.unpivot.map(|(name, value)| Rule::Unpivot { name, value }));
        read.shaping.extend((!self.keep.is_empty()).then_some(Rule::Keep(self.keep)));
        read.key = self.keyless.then_some(Key::Keyless).or(self.key.map(Key::Columns));
        (read.slug, read.private_column, read.text, read.retype) =
            (self.slug, self.private_column, self.text, self.retype);
        read.shaping.extend(
            self.exact.then_some(Rule::Exact).into_iter().chain(self.hidden.map(Rule::Hidden)),
        );
        read.shaping.extend(self.ignore.into_iter().map(Rule::Ignore));
        read.shaping
            .extend(self.null.into_iter().map(|(column, text)| Rule::Null { column, text }));
        read.shaping.extend(self.rename.into_iter().map(|(old, new)| Rule::Rename { old, new }));
        (options.update, options.patch, options.force, options.dry_run) =
            (self.update, self.patch, self.force, self.dry_run);
        (options.private, options.public_columns) = (self.private, self.public_columns);
        (options.rejects, options.branch) = (self.rejects, self.via);
        options.keep_corrections = self.keep_corrections;
        options.schema = self.schema.map(Schema::new).transpose()?.map(Into::into);
        Ok(options)
    }
}

/// Options that say only how numbers and dates are written.
pub(crate) fn spelling(decimal: Option<String>, dates: Option<String>) -> Result<ReadOptions> {
    fn choose<T>(
        name: &str,
        given: Option<String>,
        [first, second]: [(&str, T); 2],
    ) -> Result<Option<T>> {
        let unknown = Error::BadArgument(format!("{name} is {:?} or {:?}", first.0, second.0));
        given
            .map(|word| {
                [first, second].into_iter().find(|it| it.0 == word).map(|it| it.1).ok_or(unknown)
            })
            .transpose()
    }
    let mut options = ReadOptions::default();
    options.decimal =
        choose("decimal", decimal, [("point", Decimal::Point), ("comma", Decimal::Comma)])?;
    options.dates =
        choose("dates", dates, [("dmy", DateOrder::DayFirst), ("mdy", DateOrder::MonthFirst)])?;
    Ok(options)
}

pub(crate) fn commit(
    repo: &Repo,
    job: &Job,
    source: Source,
    arguments: Arguments,
    author: &Author,
) -> Result<Merged> {
    let mut options = arguments.into_options()?;
    options.read.scratch = internal::scratch_folder(repo).map(PathBuf::from);
    let import = |inputs: Vec<Input>| {
        let imported = repo.import(&inputs, &options, author)?;
        let (mut edited, types) =
            (imported.edited, imported.types.into_iter().filter(|it| !it.is_new));
        types.for_each(|it| {
            edited
                .notes
                .extend(it.schema_changes.iter().map(|change| format!("{}: {change}", it.slug)))
        });
        Ok(match imported.merged {
            Some(Merged::Done(mut merged)) => {
                merged.notes.splice(..0, edited.notes);
                Merged::Done(merged)
            }
            other => other.unwrap_or(Merged::Done(edited.into())),
        })
    };
    match source {
        Source::File(path) => import(open_source(&path, &options.read)?),
        Source::Frame(stream) => {
            job.progress.start("Converting", 0, Unit::Items);
            let (schema, cancel) = (stream.schema(), || {
                job.cancel.check().map_err(|it| ArrowError::ExternalError(it.into()))
            });
            let batches = RecordBatchIterator::new(stream.map(|batch| cancel().and(batch)), schema);
            let input = Input::from_batches(FRAME, batches, &options.read);
            input.map_err(Error::from).and_then(|input| import(vec![input])).map_err(by_row)
        }
    }
}

/// The library counts a frame's rows as lines from 1, and Python counts them from 0.
fn by_row(error: Error) -> Error {
    let Error::Refused(problems) = error else { return error };
    Error::Refused(problems.map(|Problem { place, mut fault, .. }| {
        if let Some((id, line)) = fault.repeats.as_deref() {
            fault.message = format!("the key {id:?} is also in row {}", line.saturating_sub(1));
        }
        let row = place
            .line
            .checked_sub(1)
            .map(|row| Place::new(&format!("{FRAME}, row {row}").into(), 0));
        fault.at(row.unwrap_or(place))
    }))
}
