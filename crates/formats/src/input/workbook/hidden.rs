//! Which rows and columns of a sheet are hidden. The library that reads the cells does not say.

use std::collections::HashMap;
use std::fs::File;
use std::io::BufReader;
use std::ops::Range;

use quick_xml::events::Event;
use zip::ZipArchive;

pub(super) type Outcome<T> = Result<T, Box<dyn std::error::Error>>;
/// An element's attributes, by their names without any prefix.
pub(super) type Attributes = HashMap<String, String>;

/// The ranges ascend, and count from 0.
#[derive(Clone, Default)]
pub(super) struct HiddenRanges {
    rows: Vec<Range<u32>>,
    columns: Vec<Range<u32>>,
}

fn contains(ranges: &[Range<u32>], at: u32) -> bool {
    ranges.get(ranges.partition_point(|it| it.end <= at)).is_some_and(|it| it.contains(&at))
}

impl HiddenRanges {
    pub(super) fn has_row(&self, row: u32) -> bool {
        contains(&self.rows, row)
    }

    pub(super) fn has_column(&self, column: u32) -> bool {
        contains(&self.columns, column)
    }

    pub(super) fn of_excel(file: &File, sheet: &str) -> Outcome<Self> {
        let mut archive = ZipArchive::new(BufReader::new(file))?;
        let (mut id, mut target) = (None, None);
        for_each_element(&mut archive, "xl/workbook.xml", &["sheet"], |_, mut it| {
            if it.get("name").is_some_and(|name| name == sheet) {
                id = it.remove("id");
            }
        })?;
        for_each_element(
            &mut archive,
            "xl/_rels/workbook.xml.rels",
            &["Relationship"],
            |_, mut it| {
                if it.get("Id") == id.as_ref() {
                    target = it.remove("Target");
                }
            },
        )?;
        let target = target.ok_or("a sheet has no part")?;
        let path = format!("xl/{}", target.trim_start_matches('/').trim_start_matches("xl/"));

        let (mut hidden, mut row) = (Self::default(), 0_u32);
        for_each_element(&mut archive, &path, &["col", "row"], |name, it| {
            let number = |name| it.get(name).and_then(|text| text.parse::<u32>().ok());
            let is_zero = |name| it.get(name).is_some_and(|size| size.parse() == Ok(0.0));
            let is_hidden = it.get("hidden").is_some_and(|flag| flag == "1" || flag == "true");
            if name == "row" {
                row = number("r").unwrap_or(row.saturating_add(1));
                hidden
                    .rows
                    .extend((is_hidden || is_zero("ht")).then(|| row.saturating_sub(1)..row));
            } else if is_hidden || is_zero("width") {
                hidden.columns.extend(
                    number("min").zip(number("max")).map(|(min, max)| min.saturating_sub(1)..max),
                );
            }
        })?;
        hidden.columns.sort_by_key(|it| it.start);
        Ok(hidden)
    }

    pub(super) fn of_open_document(file: &File, sheet: &str) -> Outcome<Self> {
        let mut archive = ZipArchive::new(BufReader::new(file))?;
        let (mut hidden, mut is_in_sheet, mut rows, mut columns) =
            (Self::default(), false, 0_u32, 0);
        let names = ["table", "table-row", "table-column"];
        for_each_element(&mut archive, "content.xml", &names, |name, it| {
            let (ranges, count, repeats) = match name {
                "table" => return is_in_sheet = it.get("name").is_some_and(|name| name == sheet),
                _ if !is_in_sheet => return,
                "table-row" => (&mut hidden.rows, &mut rows, "number-rows-repeated"),
                _ => (&mut hidden.columns, &mut columns, "number-columns-repeated"),
            };
            let (start, repeats) = (*count, it.get(repeats).and_then(|text| text.parse().ok()));
            *count = start.saturating_add(repeats.unwrap_or(1));
            ranges
                .extend(it.get("visibility").filter(|it| *it != "visible").map(|_| start..*count));
        })?;
        Ok(hidden)
    }
}

/// Gives `take` each element of one part of a workbook that has one of these names.
pub(super) fn for_each_element(
    archive: &mut ZipArchive<BufReader<&File>>,
    path: &str,
    names: &[&'static str],
    mut take: impl FnMut(&str, Attributes),
) -> Outcome<()> {
    let is_it = |name: &str| name.replace('\\', "/").eq_ignore_ascii_case(path);
    let position = (0..archive.len())
        .find(|&at| archive.name_for_index(at).is_some_and(|it| it.is_ok_and(|it| is_it(&it))));
    let part = archive.by_index(position.ok_or_else(|| format!("it lacks {path}"))?)?;
    let (mut reader, mut buffer) =
        (quick_xml::Reader::from_reader(BufReader::new(part)), Vec::new());
    reader.config_mut().check_end_names = false;
    loop {
        buffer.clear();
        let element = match reader.read_event_into(&mut buffer)? {
            Event::Start(element) | Event::Empty(element) => element,
            Event::Eof => return Ok(()),
            _ => continue,
        };
        let Some(name) = names.iter().find(|it| **it == element.local_name().as_ref()) else {
            continue;
        };
        let mut attributes = Attributes::new();
        for attribute in element.attributes().with_checks(false) {
            let attribute = attribute?;
            let value = attribute.normalized_value(quick_xml::XmlVersion::Implicit1_0)?;
            attributes.insert(attribute.key.local_name().as_ref().into(), value.into());
        }
        take(name, attributes);
    }
}
