//! Writes a version's records as a file.

use std::io::Write;

use attestory_formats::{
    CsvEncoder, CsvWarnings, Description, Format, Place, Shape, write_data_line, write_record_line,
};
use attestory_tree::json::{Cell, Parser, Rules};
use serde_json::json;

use super::scan::{Projection, Source};
use super::version::{TypeInfo, Version};
use super::view::View;
use crate::model::{Access, Error, Progress, Result, Unit};
use crate::table::{IdRange, Loaded, Records};

/// What to export, and how.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ExportOptions {
    /// Only record lines can hold several types.
    pub format: Format,
    /// The one type to export, if not all.
    pub slug: Option<String>,
    /// Whether text that a spreadsheet would run as a formula gets an apostrophe before it,
    /// as it does by default. An import takes that off again.
    pub escape_formulas: bool,
    /// Whether private records may be written where nothing marks them. Otherwise that is refused.
    pub private: bool,
}

impl Default for ExportOptions {
    fn default() -> Self {
        Self { format: Format::Records, slug: None, escape_formulas: true, private: false }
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

        self.csv += other.csv;
        self.nulls += other.nulls;
    }
}

/// One type on its way to a file.
struct Export<'a> {
    version: &'a Version,
    slug: &'a str,
    options: &'a ExportOptions,
    out: &'a mut dyn Write,
    progress: &'a dyn Progress,
    total: &'a mut Exported,
}

impl View {
    /// Writes a version's records in order of type and id, encoding them on every core.
    pub fn export(
        &self,
        version: &Version,
        options: &ExportOptions,
        out: &mut dyn Write,
    ) -> Result<Exported> {
        version.check_is_whole()?;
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
        for TypeInfo { slug, .. } in &types {
            version.check_has_nothing_private_now(slug)?;
            if options.format != Format::Records && !options.private {
                version.check_private_is_marked(slug, None)?;
            }
        }
        self.progress.start("Exporting", types.iter().map(|info| info.count()).sum(), Unit::Items);
        for info in types {
            let (slug, progress) = (&info.slug, &*self.progress);
            Export { version, slug, options, out, progress, total: &mut total }.run()?;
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
            description.shape.absorb(&self.shape(slug)?);
        }
        if description.shape.is_tabular() {
            Ok(description)
        } else {
            Err(Error::NotTabular(slug.into()))
        }
    }

    /// The fields and the types that a type's records really have. It reads every one.
    pub fn shape(&self, slug: &str) -> Result<Shape> {
        self.shape_of(&self.records(slug)?)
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

impl Export<'_> {
    fn run(&mut self) -> Result<()> {
        match self.options.format {
            Format::Records | Format::Ndjson => self.lines(),
            Format::Csv => self.delimited(b','),
            Format::Tsv => self.delimited(b'\t'),
            Format::Parquet => self.parquet(),
            other => {
                Err(Error::BadArgument(format!("{other:?} can be imported, but not exported")))
            }
        }
    }

    fn write(&mut self, mut parts: impl Iterator<Item = Result<(String, Exported)>>) -> Result<()> {
        parts.try_for_each(|part| {
            let (text, counts) = part?;
            self.progress.advance(counts.records);
            *self.total += counts;
            self.out.write_all(text.as_bytes()).map_err(Error::Output)
        })
    }

    fn lines(&mut self) -> Result<()> {
        let mut labels = None;
        if self.options.format == Format::Ndjson {
            let description = self.version.description(self.slug)?;
            let columns = self.version.table_columns(self.slug, &description)?.into_iter();
            labels = Some(columns.filter(|it| !matches!(it.1, Source::Member(_))).collect());
        }
        let encoder = LineEncoder { version: self.version.clone(), labels };
        let records = self.version.records(self.slug)?;
        self.write(records.scan(None, move |records, loaded| encoder.encode(records, loaded)))
    }

    fn delimited(&mut self, delimiter: u8) -> Result<()> {
        let description = self.version.table_description(self.slug)?;
        self.total.is_ambiguous |= description.is_ambiguous_as_csv();
        let (names, sources): (Vec<_>, Vec<_>) =
            self.version.table_columns(self.slug, &description)?.into_iter().unzip();
        let escapes = self.options.escape_formulas;
        let table = Projection::new(self.version, self.slug, sources, IdRange::ALL)?.of_all_data();

        let mut header = CsvEncoder::new([], delimiter, escapes);
        let header =
            header.cells(names.iter().map(|it| Cell::Text(it))).and_then(|()| header.finish());
        header.and_then(|(text, _)| self.out.write_all(text.as_bytes())).map_err(Error::Output)?;
        self.write(table.read(move |part, columns| {
            let mut csv = CsvEncoder::new([], delimiter, escapes);
            let mut columns = Vec::from(columns);
            let rows = (0..part.len())
                .try_for_each(|_| csv.cells(columns.iter_mut().filter_map(Iterator::next)));
            let (text, csv) = rows.and_then(|()| csv.finish()).map_err(Error::Output)?;

            let (records, withheld) = (part.len() as u64, part.withheld);
            Ok((text, Exported { records, withheld, csv, ..Exported::default() }))
        }))
    }

    #[cfg(feature = "parquet")]
    fn parquet(&mut self) -> Result<()> {
        let options = super::ScanOptions { survey: true, ..Default::default() };
        let scan = self.version.scan(self.slug, &options)?;

        let parts = scan.batches()?.map(|part| {
            let super::Scanned { batch, withheld, nulls, .. } = part?;
            let records = batch.num_rows() as u64;
            self.progress.advance(records);
            *self.total += Exported { records, withheld, nulls, ..Exported::default() };
            Ok(batch)
        });
        attestory_formats::write_parquet(scan.schema(), parts, self.out, Error::Output)
    }

    #[cfg(not(feature = "parquet"))]
    fn parquet(&mut self) -> Result<()> {
        Err(Error::Unsupported("Parquet"))
    }
}

/// Writes records as lines of JSON, on any thread.
struct LineEncoder {
    version: Version,
    /// For lines of data, the members that come before the data's own. Record lines have none.
    labels: Option<Vec<(String, Source)>>,
}

impl LineEncoder {
    fn encode(&self, records: &Records, loaded: &Loaded) -> Result<(String, Exported)> {
        let (mut lines, mut counts) = (String::new(), Exported::default());
        for (row, access) in loaded.records() {
            let Some(data) = self.version.data(records.table(), row)? else {
                counts.withheld += 1;
                continue;
            };
            counts.records += 1;
            let private = access == Access::Private;
            let Some(labels) = &self.labels else {
                write_record_line(&mut lines, records.slug(), row.id, &data, private);
                continue;
            };

            let members = labels.iter().map(|(name, source)| {
                (name.as_str(), if *source == Source::Id { json!(row.id) } else { json!(private) })
            });
            write_data_line(&mut lines, &data, &Vec::from_iter(members));
        }
        Ok((lines, counts))
    }
}
