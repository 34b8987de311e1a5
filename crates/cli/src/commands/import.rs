use std::path::PathBuf;

use attestory_repo::formats::{DateOrder, Decimal, Format, Input, Key, ReadOptions};
use attestory_repo::{ImportOptions, ImportedType};
use clap::ValueEnum;

use crate::arguments::{CommitArgs, read_schema};
use crate::context::Context;
use crate::failure::Result;
use crate::output::Output;
use crate::render;

/// Commit files as the whole of their types, or as an update to them
///
/// It reads xlsx and Parquet; and CSV, TSV, NDJSON, Underlay record lines or a JSON array, plain or
/// in gzip or zstd. It works out the delimiter, the header, the key and the column types,
/// and refuses what is ambiguous. If any row is refused, nothing is committed.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The files, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// The records' type [default: each file's stem]
    #[arg(long = "type", value_name = "TYPE")]
    slug: Option<String>,

    /// The columns that identify a row. They are remembered [default: chosen from the data]
    #[arg(long, value_name = "COL,…", value_delimiter = ',')]
    key: Vec<String>,

    /// The rows have no key, and may repeat
    #[arg(long, conflicts_with = "key")]
    keyless: bool,

    /// A JSON Schema to enforce from now on, in place of an inferred one
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,

    /// Add and replace records, and keep the others
    #[arg(long)]
    update: bool,

    /// Accept a snapshot that is empty, or removes more than half of 100 or more records
    #[arg(long)]
    force: bool,

    /// Show the diff, and commit nothing
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    commit: CommitArgs,

    /// Make the rows private, and a new type private as a whole
    #[arg(long, help_heading = "Privacy")]
    private: bool,

    /// The column that says whether a row is private. It is remembered, and does not become data
    #[arg(long, value_name = "COL", help_heading = "Privacy")]
    private_column: Option<String>,

    /// Let the public schema name columns that only private rows have
    #[arg(long, help_heading = "Privacy")]
    public_columns: bool,

    #[command(flatten)]
    reading: ReadingArgs,
}

#[derive(clap::Args)]
#[command(next_help_heading = "Reading")]
struct ReadingArgs {
    /// The format [default: from the name and the contents]
    #[arg(long)]
    format: Option<InputFormat>,

    /// The workbook's sheet [default: the only one with a table, or the one named like the type]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,
    /// The text's encoding, such as windows-1252 [default: UTF-8, or what a byte-order mark says]
    #[arg(long, value_name = "LABEL")]
    encoding: Option<String>,

    /// The character between fields, or "tab"
    #[arg(long, value_name = "CHAR", value_parser = parse_delimiter)]
    delimiter: Option<u8>,

    /// The line or row that has the column names
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    header_row: Option<u64>,

    /// Let a row leave out its last cells
    #[arg(long)]
    short_rows: bool,

    /// The decimal mark, where the cells do not settle it
    #[arg(long, value_name = "MARK")]
    decimal: Option<Mark>,

    /// The order of day and month, where the cells do not settle it
    #[arg(long, value_name = "ORDER")]
    dates: Option<Order>,

    /// Keep this column as text, exactly as typed. It can be repeated
    #[arg(long, value_name = "COL")]
    text: Vec<String>,

    /// Keep every column as text
    #[arg(long)]
    all_text: bool,

    /// Let this column's type change to what the file holds. It can be repeated
    #[arg(long, value_name = "COL")]
    retype: Vec<String>,
}

#[derive(Clone, Copy, ValueEnum)]
enum InputFormat {
    Csv,
    Tsv,
    Ndjson,
    Records,
    Json,
    Xlsx,
    Parquet,
}

#[derive(Clone, Copy, ValueEnum)]
enum Mark {
    Point,
    Comma,
}

#[derive(Clone, Copy, ValueEnum)]
enum Order {
    Dmy,
    Mdy,
}

fn parse_delimiter(text: &str) -> Result<u8, &'static str> {
    match text.as_bytes() {
        b"tab" | br"\t" => Ok(b'\t'),
        &[byte] if !b"\"\r\n".contains(&byte) => Ok(byte),
        _ => Err("a delimiter is one ASCII character, or \"tab\""),
    }
}

impl ReadingArgs {
    fn into_options(self) -> ReadOptions {
        let mut options = ReadOptions::default();
        options.format = self.format.map(|format| match format {
            InputFormat::Csv => Format::Csv,
            InputFormat::Tsv => Format::Tsv,
            InputFormat::Ndjson => Format::Ndjson,
            InputFormat::Records => Format::Records,
            InputFormat::Json => Format::Json,
            InputFormat::Xlsx => Format::Xlsx,
            InputFormat::Parquet => Format::Parquet,
        });
        options.decimal = self
            .decimal
            .map(|mark| if let Mark::Point = mark { Decimal::Point } else { Decimal::Comma });
        options.dates = self.dates.map(|order| {
            if let Order::Dmy = order { DateOrder::DayFirst } else { DateOrder::MonthFirst }
        });
        (options.sheet, options.encoding, options.delimiter) =
            (self.sheet, self.encoding, self.delimiter);
        (options.header_row, options.short_rows) = (self.header_row, self.short_rows);
        (options.text, options.all_text, options.retype) = (self.text, self.all_text, self.retype);
        options
    }
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let repo = context.repo()?;
    let mut read = args.reading.into_options();
    read.key = if args.keyless {
        Some(Key::Keyless)
    } else {
        (!args.key.is_empty()).then_some(Key::Columns(args.key))
    };
    (read.slug, read.private_column, read.scratch) =
        (args.slug, args.private_column, repo.scratch_folder().map(PathBuf::from));
    let open = |path: &PathBuf| match path.to_str() {
        Some("-") => Input::from_reader("-", std::io::stdin().lock(), &read),
        _ => Input::open(path, &read),
    };
    let inputs = args.files.iter().map(open).collect::<Result<Vec<_>, _>>()?;

    let mut options = ImportOptions::default();
    options.schema = args.schema.as_deref().map(read_schema).transpose()?.map(Into::into);
    (options.read, options.update, options.force, options.dry_run) =
        (read, args.update, args.force, args.dry_run);
    (options.private, options.public_columns) = (args.private, args.public_columns);
    let (imported, out) =
        (repo.import(&inputs, &options, &args.commit.author())?, &mut context.out);

    imported.types.iter().try_for_each(|it| describe(out, it, args.dry_run))?;
    if !args.dry_run {
        return render::edited(out, &imported.edited);
    }
    imported.edited.notes.iter().for_each(|note| out.note(note));
    let diff = &imported.edited.diff;
    if out.json {
        out.data(render::with_returned(render::stat_json(diff, None)?, &imported.edited))?;
    } else {
        render::diff(out, diff, None)?;
        render::totals(out, diff, None)?;
    }
    out.note("this was a dry run, so nothing was committed");
    Ok(())
}

fn describe(out: &mut Output, imported: &ImportedType, is_dry_run: bool) -> Result {
    let ImportedType { slug, description, .. } = imported;
    let mut lines: Vec<_> =
        imported.schema_changes.iter().map(|change| format!("{slug}: {change}")).collect();
    if imported.is_new {
        let key = match &description.key {
            Key::Columns(columns) => format!(", with the key {}", columns.join(", ")),
            Key::Keyless => ", with no key".into(),
            _ => String::new(),
        };
        lines = vec![format!(
            "New {}type {slug}{key}",
            if description.private { "private " } else { "" }
        )];
        let width = description
            .column_types()
            .map(|(name, _)| name.chars().count())
            .max()
            .unwrap_or(0)
            .min(30);
        lines.extend(
            description.column_types().map(|(name, kind)| format!("  {name:width$}  {kind}")),
        );
    }
    for line in lines {
        if out.json || is_dry_run { out.note(line) } else { out.line(line)? }
    }
    Ok(())
}
