use std::collections::BTreeMap;
use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{Habits, Key, Shaping};

/// A file format.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Format {
    /// Underlay record lines.
    Records,
    /// Delimited text. When reading, the delimiter is worked out.
    Csv,
    /// Text delimited by tabs.
    Tsv,
    /// One JSON object a line.
    Ndjson,
    /// A JSON array of objects.
    Json,
    /// An Excel workbook.
    Xlsx,
    /// Apache Parquet.
    Parquet,
    /// YAML 1.2, which is read as the JSON that it stands for. It is never written.
    Yaml,
}

impl Format {
    /// The format that a file's name implies. NDJSON may turn out to be record lines.
    pub fn of_name(name: &str) -> Option<Self> {
        split_name(name).1
    }

    /// The ending of a file's name, if it stands for something other than the text formats and
    /// Parquet. What we write under such a name would be taken for what it is not.
    pub fn foreign_ending(name: &str) -> Option<String> {
        let ending = name.rsplit_once('.')?.1.to_lowercase();
        FOREIGN_ENDINGS.split(' ').any(|known| known == ending).then_some(ending)
    }
}

/// Databases, workbooks, maps, other tables, documents, and compressed files.
const FOREIGN_ENDINGS: &str = "sqlite sqlite3 db duckdb mdb accdb dbf sql \
    xlsx xlsm xlsb xls ods numbers \
    geojson topojson gpkg shp kml kmz gpx fgb \
    pq psv pack arrow arrows feather ipc orc avro h5 hdf5 nc pkl pickle rds rdata dta sav sas7bdat \
    xml html htm md pdf docx yaml yml toml rdf ttl \
    zip tar tgz 7z gz zst zstd xz bz2 lz4 br";

/// A file's name without its folders, as its stem and its extension in lower case. That of a
/// compression is passed over.
fn stem_and_extension(name: &str) -> (&str, String) {
    fn split(name: &str) -> (&str, String) {
        let parts = name.rsplit_once('.').filter(|(stem, _)| !stem.is_empty());
        parts.map_or((name, String::new()), |(stem, extension)| (stem, extension.to_lowercase()))
    }
    let (stem, extension) = split(name.rsplit(std::path::is_separator).next().unwrap_or(name));
    if matches!(&*extension, "gz" | "zst" | "zstd" | "xz" | "bz2") {
        split(stem)
    } else {
        (stem, extension)
    }
}

pub(crate) fn extension(name: &str) -> String {
    stem_and_extension(name).1
}

/// A file's name without its folders and extensions, and the format that they imply.
pub(crate) fn split_name(name: &str) -> (&str, Option<Format>) {
    let (stem, extension) = stem_and_extension(name);
    let format = match &*extension {
        "csv" => Some(Format::Csv),
        "tsv" | "tab" => Some(Format::Tsv),
        "ndjson" | "jsonl" => Some(Format::Ndjson),
        "json" => Some(Format::Json),
        "xlsx" | "xlsm" => Some(Format::Xlsx),
        "yaml" | "yml" => Some(Format::Yaml),
        "parquet" => Some(Format::Parquet),
        _ => None,
    };
    (stem, format)
}

/// The mark before a number's fraction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Decimal {
    /// 1,234.5
    Point,
    /// 1.234,5
    Comma,
}

/// How to read a date such as 03/04/2026.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum DateOrder {
    /// The 3rd of April.
    DayFirst,
    /// The 4th of March.
    MonthFirst,
}

/// How to read the input. Whatever is left unset is worked out from it, or refused as ambiguous.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ReadOptions {
    /// The records' type, in place of each file's stem.
    pub slug: Option<String>,
    /// What gives each record its id.
    pub key: Option<Key>,
    /// The same for particular types, in place of `key`.
    pub keys: BTreeMap<String, Key>,
    /// The format.
    pub format: Option<Format>,
    /// The WHATWG label of the text's encoding, if it is not UTF-8 and has no byte-order mark.
    pub encoding: Option<String>,
    /// The workbook's sheet, if it has several.
    pub sheet: Option<String>,
    /// Whether each of a workbook's sheets is a table.
    pub all_sheets: bool,
    /// The byte between fields.
    pub delimiter: Option<u8>,
    /// The line that has the column names, from 1.
    pub header_row: Option<u64>,
    /// Whether a row may leave out its last cells.
    pub short_rows: bool,
    /// The decimal mark.
    pub decimal: Option<Decimal>,
    /// The order of day and month.
    pub dates: Option<DateOrder>,
    /// Columns to keep as text.
    pub text: Vec<String>,
    /// Whether to keep every column as text.
    pub all_text: bool,
    /// Columns whose type may change to what the input holds.
    pub retype: Vec<String>,
    /// The column that says which rows are private. It does not become data.
    pub private_column: Option<String>,
    /// The rules that each type remembers.
    pub remembered: BTreeMap<String, Shaping>,
    /// Rules to add to those.
    pub shaping: Shaping,
    /// What each type remembers of how its sources were written.
    pub habits: BTreeMap<String, Habits>,
    /// Whether these options may name columns that the input lacks, as one of many snapshots can.
    pub may_lack_columns: bool,
    /// Whether a refused row is kept as a [`Reject`](crate::Reject), and does not stop the reading.
    pub keeps_rejects: bool,
    /// Whether the caller has all of a stream's batches in memory, so that none need go to a temporary file.
    pub batches_are_held: bool,
    /// Where temporary files go, if not in the system's folder for them. The copy of a SQLite
    /// database always goes in the system's.
    pub scratch: Option<PathBuf>,
}

impl ReadOptions {
    /// A temporary file with no name, which goes when it is closed.
    pub fn scratch_file(&self) -> std::io::Result<std::fs::File> {
        self.scratch.as_ref().map_or_else(tempfile::tempfile, tempfile::tempfile_in)
    }

    /// The columns that these options name, which the input is expected to have.
    pub fn named_columns(&self) -> impl Iterator<Item = &str> {
        let shaped = self.shaping.rules().filter_map(crate::Rule::column);
        self.text.iter().chain(&self.retype).map(String::as_str).chain(shaped)
    }

    /// The rules that a type remembers, and then those that are given now.
    pub(crate) fn shaping_of(&self, slug: Option<&str>) -> Shaping {
        let remembered = slug.and_then(|slug| self.remembered.get(slug));
        remembered.map_or_else(|| self.shaping.clone(), |it| it.with(&self.shaping))
    }

    pub(crate) fn keeps_as_text(&self, column: &str) -> bool {
        self.all_text || self.text.iter().any(|name| same_name(name, column))
    }

    pub(crate) fn may_retype(&self, column: &str) -> bool {
        self.keeps_as_text(column) || self.retype.iter().any(|name| same_name(name, column))
    }
}

/// A column's name without its letter case and spacing.
pub(crate) fn plain_name(name: &str) -> String {
    name.chars().filter(|&c| !c.is_whitespace() && c != '_').flat_map(char::to_lowercase).collect()
}

pub(crate) fn same_name(a: &str, b: &str) -> bool {
    a == b || plain_name(a) == plain_name(b)
}
