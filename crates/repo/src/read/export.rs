//! Writes a version's records as a file.

#[cfg(feature = "parquet")]
mod parquet;

use std::io::Write;
use std::sync::Arc;

use attestory_formats::{
    CsvEncoder, CsvWarnings, Description, Format, Place, Shape, write_data_line, write_record_line,
};
use attestory_tree::json::{Parser, Rules};
use serde_json::json;

use super::version::Version;
use super::view::View;
use crate::model::{Access, Error, Result, Unit};
use crate::table::{Loaded, Records};

/// What to export, and how.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ExportOptions {
    /// Only record lines can hold several types.
    pub format: Format,
    /// The one type to export, if not all.
    pub slug: Option<String>,
    /// Whether text that a spreadsheet would run as a formula gets an apostrophe before it.
    pub escape_formulas: bool,
}

impl Default for ExportOptions {
    fn default() -> Self {
        Self { format: Format::Records, slug: None, escape_formulas: false }
    }
}

/// What an export wrote.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Exported {
    /// How many records.
    pub records: u64,
    /// How many were left out because they are withheld.
    pub withheld: u64,
    /// How many types were left out because this clone does not hold them.
    pub types_not_held: u64,
    /// How many are private, in a format that does not say so.
    pub unmarked_private: u64,
    /// Whether the table has a column that CSV cannot give back as it is.
    pub is_ambiguous: bool,
    /// What CSV could not say.
    pub csv: CsvWarnings,
    /// How many fields are null, which Parquet cannot tell from absent.
    pub nulls: u64,
}

impl std::ops::AddAssign for Exported {
    fn add_assign(&mut self, other: Self) {
        self.records += other.records;
        self.withheld += other.withheld;
        self.unmarked_private += other.unmarked_private;
        self.csv += other.csv;
        self.nulls += other.nulls;
    }
}

/// How a type's records become rows.
struct Layout {
    version: Version,
    options: ExportOptions,
    /// Before the data's own columns come the id, if the data lacks it, and the privacy mark.
    id_column: Option<String>,
    private_column: Option<String>,
    description: Description,
    is_ambiguous: bool,
}

impl View {
    /// Writes a version's records in order of type and id, encoding them on every core.
    pub fn export(
        &self,
        version: &Version,
        options: &ExportOptions,
        out: &mut dyn Write,
    ) -> Result<Exported> {
        let (mut types, mut total) = (Vec::new(), Exported::default());
        for info in options
            .slug
            .as_ref()
            .map_or(Ok(version.types()), |slug| version.type_info(slug).map(|it| vec![it]))?
        {
            match options.slug.is_none() && !version.holds(&info.slug)? {
                true => total.types_not_held += 1,
                false => types.push(info),
            }
        }
        if options.format != Format::Records && types.len() > 1
            || options.format == Format::Parquet && types.is_empty()
        {
            return Err(Error::ChooseType(types.into_iter().map(|info| info.slug).collect()));
        }
        self.progress.start("Exporting", types.iter().map(|info| info.count()).sum(), Unit::Items);
        for info in types {
            let layout = Arc::new(Layout::new(version, &info.slug, options)?);
            total.is_ambiguous |= layout.is_ambiguous;
            let (records, mut count) = (version.records(&info.slug)?, |part: Exported| {
                self.progress.advance(part.records);
                total += part;
            });
            #[cfg(feature = "parquet")]
            if options.format == Format::Parquet {
                layout.write_parquet(&records, out, count)?;
                continue;
            }
            out.write_all(layout.header()?.as_bytes()).map_err(Error::Output)?;
            for part in records.scan(None, move |records, loaded| layout.encode(records, loaded)) {
                let (text, part) = part?;
                out.write_all(text.as_bytes()).map_err(Error::Output)?;
                count(part);
            }
        }
        Ok(total)
    }
}

impl Version {
    /// A type's description with every column that its records have, which a schema that the user
    /// set need not list.
    pub(crate) fn table_description(&self, slug: &str) -> Result<Description> {
        let mut description = self.description(slug)?;
        if !description.inferred {
            let listed: Vec<_> = description.shape.columns().map(String::from).collect();
            description.shape = Shape::of_columns(listed);
            description.shape.absorb(&self.shape_of(&self.records(slug)?)?);
        }
        if description.shape.is_tabular() {
            Ok(description)
        } else {
            Err(Error::NotTabular(slug.into()))
        }
    }

    /// The shape of all of some records, which reads every one.
    pub(crate) fn shape_of(&self, records: &Records) -> Result<Shape> {
        let version = self.clone();
        let mut shapes = records.scan(None, move |records, loaded| {
            let (mut shape, mut parser, place) =
                (Shape::default(), Parser::default(), Place::default());
            for (row, _) in loaded.records() {
                let data = version.data(records.table(), row)?;
                data.and_then(|data| {
                    parser.parse(&data, Rules::Stored).map(|json| shape.observe(json, &place)).ok()
                });
            }
            Ok(shape)
        });
        shapes.try_fold(Shape::default(), |mut all, shape| {
            shape.map(|shape| all.absorb(&shape)).map(|()| all)
        })
    }
}

impl Layout {
    fn new(version: &Version, slug: &str, options: &ExportOptions) -> Result<Self> {
        let description = match options.format {
            Format::Records => Description::default(),
            Format::Ndjson => version.description(slug)?,
            Format::Parquet if !cfg!(feature = "parquet") => {
                return Err(Error::Unsupported("Parquet"));
            }
            Format::Csv | Format::Tsv | Format::Parquet => version.table_description(slug)?,
            other => {
                return Err(Error::BadArgument(format!(
                    "{other:?} can be imported, but not exported"
                )));
            }
        };
        let has_private = version.type_info(slug)?.private.count > 0;
        Ok(Self {
            version: version.clone(),
            options: options.clone(),
            is_ambiguous: matches!(options.format, Format::Csv | Format::Tsv)
                && description.is_ambiguous_as_csv(),
            id_column: description.id_column(),
            private_column: description.private_column.clone().filter(|_| has_private),
            description,
        })
    }

    fn csv_encoder(&self) -> Option<CsvEncoder> {
        let delimiter = match self.options.format {
            Format::Csv => b',',
            Format::Tsv => b'\t',
            _ => return None,
        };
        Some(CsvEncoder::new(
            self.description.shape.columns(),
            delimiter,
            self.options.escape_formulas,
        ))
    }

    fn header(&self) -> Result<String> {
        let Some(mut csv) = self.csv_encoder() else { return Ok(String::new()) };
        let names = self.id_column.iter().chain(&self.private_column).map(String::as_str);
        csv.row(names.chain(self.description.shape.columns()), None)
            .and_then(|()| Ok(csv.finish()?.0))
            .map_err(Error::Output)
    }

    fn encode(&self, records: &Records, loaded: &Loaded) -> Result<(String, Exported)> {
        let (mut csv, mut lines, mut counts) =
            (self.csv_encoder(), String::new(), Exported::default());
        for (row, access) in loaded.records() {
            let Some(data) = self.version.data(records.table(), row)? else {
                counts.withheld += 1;
                continue;
            };
            let (private, is_lines) =
                (access == Access::Private, self.options.format == Format::Records);
            counts.records += 1;
            counts.unmarked_private +=
                u64::from(private && !is_lines && self.private_column.is_none());
            if let Some(csv) = &mut csv {
                let mark =
                    self.private_column.as_ref().map(|_| if private { "true" } else { "false" });
                csv.row(
                    self.id_column.as_ref().map(|_| row.id).into_iter().chain(mark),
                    Some(&data),
                )
                .map_err(Error::Output)?;
            } else if is_lines {
                write_record_line(&mut lines, records.slug(), row.id, &data, private);
            } else {
                let id = self.id_column.as_deref().map(|name| (name, json!(row.id)));
                let mark = self.private_column.as_deref().map(|name| (name, json!(private)));
                write_data_line(&mut lines, &data, &Vec::from_iter(id.into_iter().chain(mark)));
            }
        }
        let Some(csv) = csv else { return Ok((lines, counts)) };
        let (text, csv) = csv.finish().map_err(Error::Output)?;
        Ok((text, Exported { csv, ..counts }))
    }
}
