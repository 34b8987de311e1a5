//! A type's records as Arrow batches.

use std::collections::BTreeSet;
use std::ops::{Bound, RangeBounds};
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;

use attestory_formats::Description;
use attestory_formats::arrow::{self, RecordBatch, Schema, SchemaRef};
use attestory_tree::VersionHash;
use serde::{Deserialize, Serialize};

use super::projection::{Cells, Projection, Source};
use crate::model::{Error, Result};
use crate::read::version::Version;
use crate::read::view::View;
use crate::table::IdRange;

/// What to scan of a type.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct ScanOptions {
    /// The columns, in the order wanted. The default is all of them.
    pub columns: Option<Vec<String>>,
    /// The range of ids. Ids are text, and sort by byte.
    pub ids: (Bound<String>, Bound<String>),
    /// Whether to read every value first, and take the columns' types from those. Integers past
    /// 2^53 then make their column one of doubles. Otherwise the types come from the schema, as far
    /// as it gives them, and a value that does not fit is an error.
    pub survey: bool,
}

impl Default for ScanOptions {
    fn default() -> Self {
        Self { columns: None, ids: (Bound::Unbounded, Bound::Unbounded), survey: false }
    }
}

/// Some columns of a type, for a range of ids. It can be read any number of times, and is cheap to clone.
#[derive(Clone)]
pub struct Scan {
    version: Version,
    plan: Partition,
}

/// All that a scan needs but the place to read from. It can be serialised, and sent to a process
/// that [reads it alone](View::scan_partition). It names the record ids that bound its range.
/// Those may be ids of private records, so send it only to readers who may see them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Partition {
    version: VersionHash,
    slug: String,
    has_private: bool,
    ids: IdRange,
    schema: SchemaRef,
    /// What each field of the schema holds.
    sources: Vec<Source>,
    has_all_data: bool,
    /// How many of its records were withheld when it was planned, if those were counted.
    withheld: Option<u64>,
}

/// Some rows of a scan.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Scanned {
    /// The rows, in order of id. There may be none.
    pub batch: RecordBatch,
    /// How many records were left out because they are withheld.
    pub withheld: u64,
    /// How many of the rows are private.
    pub private: u64,
    /// How many fields are null, which Arrow cannot tell from absent.
    pub nulls: u64,
}

impl Version {
    /// Plans a scan of a type whose records are objects. It reads no record, unless `options` asks
    /// for a survey, or a schema that the user set leaves the columns or their types open.
    ///
    /// ```
    /// # use attestory_formats::{Input, ReadOptions};
    /// # use attestory_repo::{Author, ImportOptions, InitOptions, Repo, ScanOptions};
    /// # let folder = tempfile::tempdir()?;
    /// # let repo = Repo::init(folder.path(), InitOptions::default())?;
    /// # let csv = &b"id,height\nash,30\nelm,35\noak,40\n"[..];
    /// # let csv = Input::from_reader("trees.csv", csv, &ReadOptions::default())?;
    /// # repo.import(&[csv], &ImportOptions::default(), &Author::named("A publisher"))?;
    /// let mut options = ScanOptions::default();
    /// options.columns = Some(vec!["height".into()]);
    /// options.ids.0 = std::ops::Bound::Included("elm".into());
    /// let scan = repo.view()?.head()?.version.scan("trees", &options)?;
    /// let rows = scan.batches()?.map(|part| Ok(part?.batch.num_rows()));
    /// assert_eq!(rows.sum::<attestory_repo::Result<usize>>()?, 2);
    /// # Ok::<(), Box<dyn std::error::Error>>(())
    /// ```
    pub fn scan(&self, slug: &str, options: &ScanOptions) -> Result<Scan> {
        self.check_is_whole()?;
        self.check_has_nothing_private_now(slug)?;
        let description = self.scan_description(slug, options)?;
        let columns = self.table_columns(slug, &description)?;
        let position = |name: &String| {
            columns.iter().position(|(known, _)| known == name).ok_or_else(|| Error::NoColumn {
                slug: slug.into(),
                name: name.clone(),
                known: columns.iter().map(|(name, _)| name.clone()).collect(),
            })
        };
        let positions = match &options.columns {
            Some(names) => names.iter().map(position).collect::<Result<_>>()?,
            None => Vec::from_iter(0..columns.len()),
        };
        let mark = columns.iter().find(|(_, source)| *source == Source::PrivateMark);
        let schema = |wide: &BTreeSet<String>| {
            let all = arrow::schema(&description, mark.map(|(name, _)| name.as_str()), wide);
            arrow::table_schema(positions.iter().map(|&at| all.fields()[at].clone()).collect())
        };
        let mut wide = BTreeSet::new();
        if options.survey {
            wide = self.wide_columns(slug, &schema(&wide))?;
        }
        let plan = Partition {
            version: self.hash(),
            slug: slug.into(),
            has_private: self.type_info(slug)?.private.count > 0,
            ids: IdRange { start: options.ids.0.clone(), end: options.ids.1.clone() },
            schema: schema(&wide).into(),
            sources: positions.iter().map(|&at| columns[at].1.clone()).collect(),
            has_all_data: options.columns.is_none(),
            withheld: None,
        };
        Ok(Scan { version: self.clone(), plan })
    }

    /// A type's columns. One that the schema gives a plain type has that, whichever others are read.
    fn scan_description(&self, slug: &str, options: &ScanOptions) -> Result<Description> {
        let schema = self.schema(slug)?;
        let declared = Description::of(&schema);
        if options.survey || declared.inferred {
            return self.table_description(slug);
        }
        let is_closed =
            schema["additionalProperties"] == false && schema.get("patternProperties").is_none();
        let is_typed = |name: &str| declared.shape.has_plain_type(name);
        let is_enough = match &options.columns {
            Some(names) => names.iter().all(|name| is_typed(name)),
            None => false,
        } || is_closed && declared.shape.columns().all(is_typed);
        if is_enough {
            return Ok(declared);
        }
        let mut surveyed = self.table_description(slug)?;
        surveyed.shape.take_plain_types(&declared.shape);
        Ok(surveyed)
    }

    /// Those of the columns of integers that have a number past 2^53.
    fn wide_columns(&self, slug: &str, schema: &Schema) -> Result<BTreeSet<String>> {
        let fields = schema.fields().iter().filter(|field| arrow::has_integers(field));
        let fields = Vec::from_iter(fields.cloned());
        let sources = Vec::from_iter(fields.iter().map(|it| Source::Member(it.name().clone())));
        if sources.is_empty() {
            return Ok(BTreeSet::new());
        }
        let found = Projection::new(self, slug, sources, IdRange::ALL)?.read(move |_, columns| {
            let wide = fields.iter().zip(columns).filter(|(field, cells)| {
                Cells::clone(cells).any(|cell| arrow::is_wide(cell, field.data_type()))
            });
            Ok(Vec::from_iter(wide.map(|(field, _)| field.name().clone())))
        });
        let mut wide = BTreeSet::new();
        for names in found {
            wide.extend(names?);
        }
        Ok(wide)
    }
}

impl Scan {
    /// The columns of every batch.
    pub fn schema(&self) -> &SchemaRef {
        &self.plan.schema
    }

    /// The rows in order of id, decoded on every core, a few leaves ahead of the caller.
    pub fn batches(&self) -> Result<impl Iterator<Item = Result<Scanned>> + Send + use<>> {
        let Partition { slug, ids, schema, sources, has_all_data, withheld: planned, .. } =
            self.plan.clone();
        let (left_out, encoder) = (AtomicU64::new(0), arrow::BatchEncoder::new(&schema));
        let projection = Projection::new(&self.version, &slug, sources, ids)?;
        let projection = if has_all_data { projection.of_all_data() } else { projection };
        Ok(projection.read(move |part, columns| {
            let rows = encoder.encode(part.len(), |at| columns[at].clone()).map_err(|misfit| {
                Error::Misfit { slug: slug.clone(), problem: misfit.to_string() }
            })?;
            let (withheld, private) = (part.withheld, part.private_count());
            if planned.is_some_and(|it| left_out.fetch_add(withheld, Relaxed) + withheld > it) {
                return Err(Error::WithheldMeanwhile(slug.clone()));
            }
            Ok(Scanned { batch: rows.batch, withheld, private, nulls: rows.nulls })
        }))
    }

    /// Cuts it into at most so many partitions of about equal size, in order. Reading one fails
    /// rather than leave out a record that is withheld after this call.
    pub fn partitions(&self, most: usize) -> Result<Vec<Partition>> {
        let ranges = self.version.records(&self.plan.slug)?.cut(&self.plan.ids, most)?;
        let withheld = self.version.withheld_ids(&self.plan.slug)?;
        Ok(ranges.into_iter().map(|ids| self.plan.narrowed(ids, &withheld)).collect())
    }

    /// The same scan, which fails rather than leave out a record that is withheld after this call.
    pub fn with_fixed_count(self) -> Result<Self> {
        let withheld = self.version.withheld_ids(&self.plan.slug)?;
        Ok(Self { plan: self.plan.narrowed(self.plan.ids.clone(), &withheld), ..self })
    }
}

impl Partition {
    fn narrowed<'a>(&self, ids: IdRange, withheld: impl IntoIterator<Item = &'a String>) -> Self {
        let range = (ids.start.as_ref(), ids.end.as_ref());
        let count =
            withheld.into_iter().filter(|id| RangeBounds::<String>::contains(&range, *id)).count();
        Self { withheld: Some(count as u64), ids, ..self.clone() }
    }
}

impl View {
    /// The scan of one partition, which may have been made from any copy that has its version.
    pub fn scan_partition(&self, partition: &Partition) -> Result<Scan> {
        let version = self.version(partition.version)?;
        if partition.has_private && version.lacks_private_set() {
            return Err(Error::NotHeld(format!("the private set of {}", partition.version)));
        }
        if partition.sources.len() != partition.schema.fields().len() {
            return Err(Error::BadArgument("the partition is malformed".into()));
        }
        let version = if partition.has_private { version } else { version.public_only() };
        version.type_info(&partition.slug)?;
        Ok(Scan { version, plan: partition.clone() })
    }
}
