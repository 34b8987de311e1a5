//! A table that a program has written as a folder of parts, perhaps within folders called `name=value`.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow_array::{ArrayRef, StringArray};
use arrow_schema::DataType;
use attestory_tree::schema::has_format;
use percent_encoding::percent_decode_str;

use super::{Content, Input};
use crate::options::split_name;
use crate::{Format, Kind};

/// What Hive, Spark and Arrow call the folder of the rows that have no value.
const NO_VALUE: &str = "__HIVE_DEFAULT_PARTITION__";

/// Where a part is among the files of its source.
pub(super) struct Part {
    /// The folder that is its table. It is empty if that is the source itself.
    pub(super) table: String,
    /// The cells that its folders give each of its rows.
    cells: Vec<(String, Option<String>)>,
}

/// Whether Spark, Dask, pyarrow, DuckDB or polars would give a part this name. Each numbers its parts.
fn is_part_name(stem: &str) -> bool {
    let is_number = |text: &str| text.starts_with(|c: char| c.is_ascii_digit());
    let numbered = ["part", "data", "chunk"]
        .iter()
        .find_map(|word| stem.strip_prefix(word)?.strip_prefix(['.', '-', '_']));
    let is_hex = |text: &str| text.chars().all(|c| c.is_ascii_hexdigit() || "-_".contains(c));
    // A year in a file's name is not a part's number.
    numbered.is_some_and(|rest| is_number(rest) && (stem.starts_with("part") || rest.len() < 4))
        || is_hex(stem)
            && (stem.len() >= 32
                || stem.starts_with('0')
                || stem.len() < 4 && stem.parse::<u16>().is_ok())
}

impl Part {
    /// There is none for a file that is a table by itself. `path` has slashes between its names.
    pub(super) fn of(path: &str) -> Option<Self> {
        let mut folders = Vec::from_iter(path.split('/'));
        let (stem, format) = split_name(folders.pop()?);
        let decoded = |text| {
            percent_decode_str(text).decode_utf8().map_or_else(|_| String::from(text), String::from)
        };
        let mut cells = Vec::new();
        while let Some((name, value)) = folders.last().and_then(|it| it.split_once('=')) {
            cells.insert(0, (decoded(name), (value != NO_VALUE).then(|| decoded(value))));
            folders.pop();
        }
        let is_part = format == Some(Format::Parquet) && (!cells.is_empty() || is_part_name(stem));
        is_part.then(|| Self { table: folders.last().copied().unwrap_or_default().into(), cells })
    }
}

/// The kind of each column that the folders of some parts give. Their names are text, read as CSV's cells are.
fn kinds<'a>(parts: impl Iterator<Item = &'a Part>) -> BTreeMap<(String, String), Kind> {
    let mut kinds = BTreeMap::new();
    for part in parts {
        for (name, value) in &part.cells {
            let own = match value.as_deref() {
                None => Kind::NULL,
                Some(text) if text.parse::<i64>().is_ok_and(|it| it.to_string() == text) => {
                    Kind::Plain(DataType::Int64)
                }
                Some(text) if has_format("date", text) => Kind::Plain(DataType::Date32),
                Some("true" | "false") => Kind::Plain(DataType::Boolean),
                Some(_) => Kind::TEXT,
            };
            let known = kinds.entry((part.table.clone(), name.clone())).or_insert(Kind::NULL);
            *known = known.joined(&own).unwrap_or(Kind::TEXT);
        }
    }
    kinds
}

/// Gives each part the name of its table, and the columns of its folders. `source` names the table of
/// parts that are in no folder of their own.
pub(super) fn as_tables(source: &str, parts: Vec<(Part, Input)>) -> Vec<Input> {
    let kinds = kinds(parts.iter().map(|it| &it.0));
    let as_table = |(Part { table, cells }, mut input): (Part, Input)| {
        input.stem = Some(split_name(if table.is_empty() { source } else { &table }).0.into());
        input.is_part = true;
        for (name, value) in cells {
            let (Content::Batches(batches), false) =
                (&mut input.content, input.columns.contains(&name))
            else {
                continue;
            };
            let field = kinds[&(table.clone(), name.clone())].field(&name);
            let values = move |rows: std::ops::Range<u64>| -> ArrayRef {
                Arc::new(StringArray::from_iter(rows.map(|_| value.as_deref())))
            };
            *batches = batches.clone().with_column(field, values);
            input.columns.push(name);
        }
        input
    };
    parts.into_iter().map(as_table).collect()
}
