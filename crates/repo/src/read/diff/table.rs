//! A diff as CSV.

use std::io::Write;

use attestory_formats::{CsvEncoder, CsvWarnings};
use attestory_tree::json::canonical;
use serde_json::Value;

use super::{Diff, RecordChange};
use crate::model::{Access, Error, Result, changed_fields, value_of};
use crate::read::version::Record;

const HEADER: [&str; 6] = ["type", "id", "change", "field", "old", "new"];
const RECORDS_PER_WRITE: usize = 1000;

impl Diff {
    /// Writes a row for each field that differs, in the records of one type or of all.
    pub fn write_csv(
        &self,
        only: Option<&str>,
        escape_formulas: bool,
        out: &mut dyn Write,
    ) -> Result<CsvWarnings> {
        let mut warnings = CsvWarnings::default();
        out.write_all(format!("{}\n", HEADER.join(",")).as_bytes()).map_err(Error::Output)?;
        for slug in self
            .types()
            .into_iter()
            .map(|it| it.slug)
            .filter(|it| only.is_none_or(|only| only == it))
        {
            let mut changes = self.records(&slug, None)?.peekable();
            while changes.peek().is_some() {
                let mut csv = CsvEncoder::new([], b',', escape_formulas);
                for change in changes.by_ref().take(RECORDS_PER_WRITE) {
                    let change = change?;
                    for [field, old, new] in cells(&change) {
                        let row = [&slug, &change.id, change.change().as_str(), &field, &old, &new];
                        csv.row(row, None).map_err(Error::Output)?;
                    }
                }
                let (text, found) = csv.finish().map_err(Error::Output)?;
                out.write_all(text.as_bytes()).map_err(Error::Output)?;
                warnings += found;
            }
        }
        Ok(warnings)
    }
}

/// Each field's name and its two values. Every change has at least one row.
fn cells(change: &RecordChange) -> Vec<[String; 3]> {
    let sides @ [old, new] = [change.old.as_ref(), change.new.as_ref()];
    let row = |name: &str, cell: &dyn Fn(&Record) -> String| {
        let [old, new] = sides.map(|side| side.map(cell).unwrap_or_default());
        [name.into(), old, new]
    };
    let data = |side: Option<&Record>| match side {
        Some(record) => record.data.as_deref().map(value_of).filter(Value::is_object),
        None => Some(Value::Object(Default::default())),
    };
    let spell = |value: Option<Value>| match value {
        Some(Value::String(text)) if !text.is_empty() => text,
        value => value.as_ref().map(canonical).unwrap_or_default(),
    };
    let fields = data(old).zip(data(new)).map(|(old, new)| changed_fields(&old, &new));
    let mut rows = Vec::from_iter(
        fields.into_iter().flatten().map(|it| [it.name(), spell(it.old), spell(it.new)]),
    );
    if rows.is_empty() && old.map(|it| it.hash) != new.map(|it| it.hash) {
        rows.push(row("(data)", &|record| record.data.clone().unwrap_or("(withheld)".into())));
    }
    if sides.iter().flatten().any(|record| record.access == Access::Private) {
        rows.push(row("(private)", &|record| (record.access == Access::Private).to_string()));
    }
    rows
}
