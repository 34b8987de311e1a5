//! Some columns of a type, as cells. Every read that gives a table starts here.

use std::collections::HashSet;
use std::ops::Range;

use attestory_store::{Column, Columns, ColumnsBuilder, Row, Rows, Selection, pipeline};
use attestory_tree::json::Cell;

use crate::model::{Access, Error, Result};
use crate::read::version::Version;
use crate::table::{IdRange, Records, Span, Stretch};

/// About how much memory a cell takes while it is read, besides its text.
const CELL_BYTES: u64 = 16;
/// A leaf is read in one part if its JSON and its cells take no more than this. Its cells are far smaller.
const WHOLE_LEAF_BYTES: u64 = 96 << 20;

/// What a column of the table holds.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Source {
    /// The record's id.
    Id,
    /// Whether the record is private.
    PrivateMark,
    /// The member of its data with this name.
    Member(String),
}

impl Source {
    fn member(&self) -> Option<&String> {
        if let Self::Member(name) = self { Some(name) } else { None }
    }
}

pub(crate) struct Projection {
    version: Version,
    records: Records,
    sources: Vec<Source>,
    ids: IdRange,
    selection: Selection,
    /// Every member that a record may have, if the table is meant to have all the data.
    listed: Option<HashSet<String>>,
}

/// Some rows of a table, in order of id.
pub(crate) struct Part {
    pub(super) columns: Columns,
    pub(super) rows: Range<usize>,
    pub(super) are_private: Vec<bool>,
    /// How many records were left out because they are withheld.
    pub(crate) withheld: u64,
}

impl Projection {
    pub(crate) fn new(
        version: &Version,
        slug: &str,
        sources: Vec<Source>,
        ids: IdRange,
    ) -> Result<Self> {
        let selection = Selection::only(sources.iter().filter_map(Source::member).cloned());
        let (version, records) = (version.clone(), version.records(slug)?);
        Ok(Self { version, records, sources, ids, selection, listed: None })
    }

    /// Makes it an error for a record to have a member that is not among the columns.
    pub(crate) fn of_all_data(self) -> Self {
        let listed = Some(self.sources.iter().filter_map(Source::member).cloned().collect());
        Self { listed, selection: Selection::default(), ..self }
    }

    /// Runs `work` on every core over each part, with the cells of each column in it.
    pub(crate) fn read<T, W>(self, work: W) -> impl Iterator<Item = Result<T>> + Send + use<T, W>
    where
        T: Send + 'static,
        W: Fn(&Part, &[Cells<'_>]) -> Result<T> + Send + Sync + 'static,
    {
        self.parts(move |projection, part| {
            work(&part, &Vec::from_iter(projection.sources.iter().map(|it| part.cells(it))))
        })
    }

    pub(super) fn parts<T, W>(self, work: W) -> impl Iterator<Item = Result<T>> + Send + use<T, W>
    where
        T: Send + 'static,
        W: Fn(&Self, Part) -> Result<T> + Send + Sync + 'static,
    {
        let parts =
            self.records.parts(&self.ids, CELL_BYTES * self.sources.len() as u64, WHOLE_LEAF_BYTES);
        pipeline::try_map(
            parts,
            |(_, bytes)| *bytes / 4,
            move |(span, _)| work(&self, self.part(&span)?),
        )
    }

    fn part(&self, span: &Span) -> Result<Part> {
        let stretches = self.records.stretches(span, &self.ids, &self.selection)?;
        let is_split =
            |Stretch { columns, rows, .. }: &Stretch| !columns.heads().has_bodies(rows.clone());
        let part = match <[_; 1]>::try_from(stretches) {
            Ok([only]) if is_split(&only) && !self.version.withholdings.has_moved_on() => {
                let are_private = vec![only.access == Access::Private; only.rows.len()];
                Part { columns: only.columns, rows: only.rows, are_private, withheld: 0 }
            }
            Ok(only) => self.gather(only.into())?,
            Err(stretches) => self.gather(stretches)?,
        };
        let unlisted = part.columns.names().find(|&name| {
            self.listed.as_ref().is_some_and(|listed| !listed.contains(name))
                && part.cells(&Source::Member(name.into())).any(|it| it != Cell::Absent)
        });
        match unlisted {
            Some(name) => Err(Error::Output(std::io::Error::other(format!(
                "a record has the field {name:?}, which its schema does not list"
            )))),
            None => Ok(part),
        }
    }

    /// Puts the rows of both sets in order, with the data of those that are stored whole or apart.
    fn gather(&self, mut stretches: Vec<Stretch>) -> Result<Part> {
        let (mut builder, mut are_private, mut withheld) =
            (ColumnsBuilder::new(&self.selection), Vec::new(), 0);
        let (slug, withholdings) = (self.records.slug(), &self.version.withholdings);
        let heard_since = withholdings.has_moved_on().then(|| withholdings.get()).transpose()?;
        while let Some(next) = (0..stretches.len())
            .filter(|&at| !stretches[at].rows.is_empty())
            .min_by_key(|&at| stretches[at].first().map(|row| row.id))
        {
            let Stretch { columns, rows, access } = &mut stretches[next];
            let position = rows.start;
            rows.start += 1;
            let Some(head) = columns.heads().get(position) else { break };
            let is_named = heard_since.as_ref().is_some_and(|list| list.names(slug, head.id));
            if head.is_present() || is_named {
                let body = if is_named { self.records.slot(head.id)?.body() } else { None };
                let row = Row::new(head.id, body.as_deref().unwrap_or(head.body));
                match self.version.data(self.records.table(), row)? {
                    Some(data) if data.starts_with('{') => builder.push(Row::new(row.id, &data)),
                    Some(_) => return Err(Error::NotTabular(slug.into())),
                    None => {
                        withheld += 1;
                        continue;
                    }
                }
            } else {
                builder.push_from(columns, position);
            }
            are_private.push(*access == Access::Private);
        }
        let columns = builder.finish();
        if let Some(row) = columns.heads().iter().find(Row::is_present) {
            let record = format!("the record {slug} {:?}", row.id);
            return Err(Error::damaged(record, "is not in canonical form"));
        }
        Ok(Part { columns, rows: 0..are_private.len(), are_private, withheld })
    }
}

impl Part {
    pub(crate) fn len(&self) -> usize {
        self.rows.len()
    }

    #[cfg(feature = "parquet")]
    pub(crate) fn private_count(&self) -> u64 {
        self.are_private.iter().filter(|&&is_private| is_private).count() as u64
    }

    fn cells(&self, source: &Source) -> Cells<'_> {
        let values = match source {
            Source::Id => Values::Ids(self.columns.heads()),
            Source::PrivateMark => Values::Marks(&self.are_private),
            Source::Member(name) => self.columns.column(name).map_or(Values::Absent, Values::Cells),
        };
        Cells { values, rows: self.rows.clone() }
    }
}

/// One column of a [`Part`].
#[derive(Clone)]
pub(crate) struct Cells<'a> {
    values: Values<'a>,
    /// The positions of the rows that are left, among those of their leaf.
    rows: Range<usize>,
}

#[derive(Clone, Copy)]
enum Values<'a> {
    Ids(&'a Rows),
    Marks(&'a [bool]),
    Cells(&'a Column),
    Absent,
}

impl<'a> Iterator for Cells<'a> {
    type Item = Cell<'a>;

    // A scan spends a tenth of its time on the call, unless it is inlined.
    #[inline(always)]
    fn next(&mut self) -> Option<Cell<'a>> {
        let position = self.rows.next()?;
        Some(match self.values {
            Values::Cells(column) => column.cell(position),
            Values::Ids(ids) => Cell::Text(ids.get(position)?.id),
            Values::Marks(marks) => Cell::Bool(marks[marks.len() - 1 - self.rows.len()]),
            Values::Absent => Cell::Absent,
        })
    }
}
