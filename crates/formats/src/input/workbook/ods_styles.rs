//! What an OpenDocument sheet's cells have that the library which reads their values leaves out.

use std::collections::HashMap;
use std::fs::File;
use std::io::BufReader;
use std::ops::Range;

use zip::ZipArchive;

use super::hidden::{Attributes, Outcome, for_each_element};

/// Rows and columns count from 0.
#[derive(Default)]
pub(super) struct CellFacts {
    /// In order, the rows and columns of the cells whose format pads a number with zeros, and to how many digits.
    padded: Vec<(Range<u32>, Range<u32>, usize)>,
    /// The first formula that has no saved result.
    pub(super) uncalculated: Option<(u32, u32)>,
}

fn count(attributes: &Attributes, name: &str) -> u32 {
    attributes.get(name).and_then(|text| text.parse().ok()).unwrap_or(1)
}

/// For each style of cells that pads whole numbers, to how many digits.
fn padding_styles(archive: &mut ZipArchive<BufReader<&File>>) -> Outcome<HashMap<String, usize>> {
    let (mut formats, mut styles, mut format) =
        (HashMap::new(), HashMap::<String, Attributes>::new(), None);
    let names = ["number-style", "currency-style", "percentage-style", "number", "style"];
    for part in ["styles.xml", "content.xml"] {
        if archive.index_for_name(part).is_none() {
            continue;
        }
        for_each_element(archive, part, &names, |name, mut it| match name {
            "style" => styles.extend(it.remove("name").map(|name| (name, it))),
            "number" => {
                let is_whole = it.get("decimal-places").is_none_or(|it| it == "0");
                let digits = Some(count(&it, "min-integer-digits").min(40) as usize)
                    .filter(|it| *it > 1 && is_whole);
                formats.extend(format.take().zip(digits));
            }
            _ => format = it.remove("name").filter(|_| name == "number-style"),
        })?;
    }
    let digits = |style: &Attributes| {
        let inherited = || styles.get(style.get("parent-style-name")?)?.get("data-style-name");
        formats.get(style.get("data-style-name").or_else(inherited)?).copied()
    };
    Ok(styles.iter().filter_map(|(name, style)| Some((name.clone(), digits(style)?))).collect())
}

impl CellFacts {
    pub(super) fn of(file: &File, sheet: &str) -> Outcome<Self> {
        let mut archive = ZipArchive::new(BufReader::new(file))?;
        let (styles, mut facts) = (padding_styles(&mut archive)?, Self::default());
        // Each range of columns by its end, with the style of its cells that name none.
        let mut defaults = Vec::<(u32, Option<String>)>::new();
        let (mut is_in_sheet, mut rows, mut column) = (false, 0..0_u32, 0_u32);
        let names = ["table", "table-column", "table-row", "table-cell", "covered-table-cell"];
        for_each_element(&mut archive, "content.xml", &names, |name, mut it| match name {
            "table" => is_in_sheet = it.get("name").is_some_and(|name| name == sheet),
            _ if !is_in_sheet => {}
            "table-column" => {
                let end = defaults
                    .last()
                    .map_or(0, |it| it.0)
                    .saturating_add(count(&it, "number-columns-repeated"));
                defaults.push((end, it.remove("default-cell-style-name")));
            }
            "table-row" => {
                (rows, column) =
                    (rows.end..rows.end.saturating_add(count(&it, "number-rows-repeated")), 0)
            }
            _ => {
                let columns = column..column.saturating_add(count(&it, "number-columns-repeated"));
                let has_value =
                    ["value", "date-value", "time-value", "boolean-value", "string-value"]
                        .iter()
                        .any(|name| it.contains_key(*name));
                if it.contains_key("formula")
                    && !has_value
                    && it.get("value-type").is_none_or(|it| it != "string")
                {
                    facts.uncalculated.get_or_insert((rows.start, column));
                }
                let default =
                    || defaults.get(defaults.partition_point(|it| it.0 <= column))?.1.as_ref();
                let digits =
                    it.get("style-name").or_else(default).and_then(|style| styles.get(style));
                facts.padded.extend(
                    digits.filter(|_| has_value).map(|&it| (rows.clone(), columns.clone(), it)),
                );
                column = columns.end;
            }
        })?;
        Ok(facts)
    }

    /// The format of a cell as Excel spells it, such as `00000`, if it pads numbers with zeros.
    pub(super) fn mask(&self, row: u32, column: u32) -> String {
        let is_before = |(rows, columns, _): &(Range<u32>, Range<u32>, _)| {
            rows.end <= row || rows.contains(&row) && columns.end <= column
        };
        let found = self.padded.get(self.padded.partition_point(is_before));
        "0".repeat(
            found.filter(|it| it.0.contains(&row) && it.1.contains(&column)).map_or(0, |it| it.2),
        )
    }
}
