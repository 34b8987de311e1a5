//! The flags that say how to read a source.

use attestory_formats::{DateOrder, Decimal, Format, Hidden, Quoting, ReadOptions, Rule};
use clap::ValueEnum;

#[derive(clap::Args)]
#[command(next_help_heading = "Reading")]
pub(super) struct ReadingArgs {
    /// The format [default: from the name and the contents]
    #[arg(long)]
    format: Option<InputFormat>,

    /// The workbook's sheet [default: the only one with a table, or the one named like the type]
    #[arg(long, value_name = "NAME")]
    sheet: Option<String>,

    /// Take each of the workbook's sheets as a type
    #[arg(long, conflicts_with = "sheet")]
    all_sheets: bool,

    /// The text's encoding, such as windows-1252 [default: UTF-8, or what a byte-order mark says]
    #[arg(long, value_name = "LABEL")]
    encoding: Option<String>,

    /// The character between fields, or "tab"
    #[arg(long, value_name = "CHAR", value_parser = parse_delimiter)]
    delimiter: Option<u8>,

    /// The line or row that has the column names, or a range such as 1-2, which is remembered
    #[arg(long, value_name = "N", value_parser = parse_lines)]
    header_row: Option<(u64, u64)>,

    /// Let a row leave out its last cells
    #[arg(long)]
    short_rows: bool,

    #[command(flatten)]
    spelling: SpellingArgs,

    /// Keep this column as text, exactly as typed. It can be repeated
    #[arg(long, value_name = "COL")]
    text: Vec<String>,

    /// Keep every column as text
    #[arg(long)]
    all_text: bool,

    /// Let this column's type change to what the file holds. It can be repeated
    #[arg(long, value_name = "COL")]
    retype: Vec<String>,

    #[command(flatten)]
    shaping: ShapingArgs,
}

#[derive(clap::Args)]
pub(crate) struct SpellingArgs {
    /// The decimal mark, where the cells do not settle it or it has changed. It is remembered for each column
    #[arg(long, value_name = "MARK")]
    decimal: Option<Mark>,

    /// The order of day and month, where the cells do not settle it or it has changed. It is remembered likewise
    #[arg(long, value_name = "ORDER")]
    dates: Option<Order>,
}

impl SpellingArgs {
    pub(crate) fn into_options(self) -> ReadOptions {
        let mut options = ReadOptions::default();
        options.decimal = self
            .decimal
            .map(|mark| if let Mark::Point = mark { Decimal::Point } else { Decimal::Comma });
        options.dates = self.dates.map(|order| {
            if let Order::Dmy = order { DateOrder::DayFirst } else { DateOrder::MonthFirst }
        });
        options
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Shaping, which is remembered with the type")]
struct ShapingArgs {
    /// The array in a JSON document that has the rows, such as data.items [default: the only array of objects]
    #[arg(long, value_name = "PATH")]
    rows: Option<String>,

    /// Leave this column out. It can be repeated
    #[arg(long, value_name = "COL")]
    ignore: Vec<String>,

    /// Read this text as no value, in one column or in all, though never in a key. It can be repeated
    #[arg(long, value_name = "[COL=]TEXT", allow_hyphen_values = true, value_parser = parse_null)]
    null: Vec<Rule>,

    /// The source's name for a column, and yours. It can be repeated
    #[arg(long, value_name = "OLD=NEW", value_parser = parse_rename)]
    rename: Vec<Rule>,

    /// The names of a table's columns, in place of those in its header
    #[arg(long, value_name = "A,B,…", value_delimiter = ',')]
    columns: Vec<String>,

    /// The table's first row is data
    #[arg(long, conflicts_with = "header_row")]
    no_header: bool,

    /// Leave out so many rows at the end of the table, blank ones included
    #[arg(long, value_name = "N")]
    footer: Option<u64>,

    /// Leave out each row that has this label, such as Total. With "none", such a row is data
    #[arg(long, value_name = "LABEL")]
    total: Option<String>,

    /// Give a row for each cell of the columns that are not kept, with its column's name and its value under these names
    #[arg(long, value_name = "NAME,VALUE", value_parser = parse_unpivot)]
    unpivot: Option<Rule>,

    /// The columns that each of those rows keeps
    #[arg(long, value_name = "A,B,…", value_delimiter = ',')]
    keep: Vec<String>,

    /// How the table is quoted [default: double]
    #[arg(long, value_name = "STYLE")]
    quote: Option<Quotes>,
    /// Keep an apostrophe before a formula, which is otherwise taken to be there for spreadsheets
    #[arg(long)]
    exact: bool,
    /// What to do with a sheet's hidden rows and columns
    #[arg(long, value_name = "WHAT")]
    hidden: Option<HiddenCells>,
}

#[derive(Clone, Copy, ValueEnum)]
enum Quotes {
    /// Within a quoted field, a quote is written twice
    Double,
    /// A quote is a character like any other
    None,
    /// Within a quoted field, a backslash stands before a quote
    Backslash,
}

#[derive(Clone, Copy, ValueEnum)]
enum HiddenCells {
    /// Leave them out
    Skip,
    /// Import them like the others
    Keep,
}

impl ShapingArgs {
    fn into_rules(self) -> impl Iterator<Item = Rule> {
        let quoting = self.quote.map(|quotes| match quotes {
            Quotes::Double => Quoting::Double,
            Quotes::None => Quoting::None,
            Quotes::Backslash => Quoting::Backslash,
        });
        let names = Vec::from_iter(self.columns.iter().map(|name| name.trim().to_owned()));
        let single = [
            self.rows.map(Rule::Rows),
            (!names.is_empty()).then_some(Rule::Columns(names)),
            self.no_header.then_some(Rule::NoHeader),
            self.footer.map(Rule::Footer),
            self.total.map(Rule::Total),
            self.unpivot,
            (!self.keep.is_empty())
                .then(|| Rule::Keep(self.keep.iter().map(|name| name.trim().into()).collect())),
            quoting.map(Rule::Quote),
            self.exact.then_some(Rule::Exact),
            self.hidden.map(|it| {
                Rule::Hidden(if let HiddenCells::Skip = it { Hidden::Skip } else { Hidden::Keep })
            }),
        ];
        single
            .into_iter()
            .flatten()
            .chain(self.ignore.into_iter().map(Rule::Ignore))
            .chain(self.null)
            .chain(self.rename)
    }
}

fn parse_null(text: &str) -> Result<Rule, &'static str> {
    let (column, text) = text.split_once('=').unwrap_or(("", text));
    Ok(Rule::Null { column: (!column.is_empty()).then(|| column.into()), text: text.trim().into() })
}

fn parse_rename(text: &str) -> Result<Rule, &'static str> {
    let names = text.rsplit_once('=').map(|(old, new)| (old.trim(), new.trim()));
    let (old, new) = names
        .filter(|(old, new)| !old.is_empty() && !new.is_empty())
        .ok_or("give both names, as OLD=NEW")?;
    Ok(Rule::Rename { old: old.into(), new: new.into() })
}

fn parse_unpivot(text: &str) -> Result<Rule, &'static str> {
    match Vec::from_iter(text.split(',').map(str::trim))[..] {
        [name, value] if !name.is_empty() && !value.is_empty() => {
            Ok(Rule::Unpivot { name: name.into(), value: value.into() })
        }
        _ => Err("give two names, as NAME,VALUE"),
    }
}

fn parse_lines(text: &str) -> Result<(u64, u64), &'static str> {
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let lines = first.parse().ok().zip(last.parse().ok());
    lines
        .filter(|(first, last)| (1..=*last).contains(first))
        .ok_or("give a line from 1, or a range such as 1-2")
}

#[derive(Clone, Copy, ValueEnum)]
enum InputFormat {
    Csv,
    Tsv,
    Ndjson,
    Records,
    Json,
    Yaml,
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
    pub(super) fn into_options(self) -> ReadOptions {
        let mut options = self.spelling.into_options();
        options.format = self.format.map(|format| match format {
            InputFormat::Csv => Format::Csv,
            InputFormat::Tsv => Format::Tsv,
            InputFormat::Ndjson => Format::Ndjson,
            InputFormat::Records => Format::Records,
            InputFormat::Json => Format::Json,
            InputFormat::Yaml => Format::Yaml,
            InputFormat::Xlsx => Format::Xlsx,
            InputFormat::Parquet => Format::Parquet,
        });
        (options.sheet, options.encoding, options.delimiter) =
            (self.sheet, self.encoding, self.delimiter);
        (options.all_sheets, options.short_rows) = (self.all_sheets, self.short_rows);
        options.shaping.extend(self.shaping.into_rules());
        match self.header_row {
            Some((first, last)) if first < last => {
                options.shaping.extend([Rule::HeaderRows { first, last }])
            }
            line => options.header_row = line.map(|(first, _)| first),
        }
        (options.text, options.all_text, options.retype) = (self.text, self.all_text, self.retype);
        options
    }
}
