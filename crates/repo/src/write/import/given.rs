//! Records that an editor holds by column, and gives to an import in place of a file.

use std::sync::Arc;

use attestory_formats::ReadOptions;
use attestory_store::{BodyRef, Column, Columns, ColumnsBuilder, Row, Rows, Selection};
use attestory_tree::json::Cell;

use crate::model::{Error, Result};
use crate::read::{Version, View};
use crate::table::{Block, Ids, RowSource, Sorted, Stash, Unsorted};

/// A part has about so many bytes of whole records.
pub(crate) const PART_BYTES: u64 = 512 << 10;

/// Some records of one type.
pub(crate) struct Given {
    pub(crate) slug: String,
    pub(crate) block: Block,
    /// The only columns that the block has, if the others are to stay as they are.
    only: Option<Arc<[String]>>,
}

/// All the records of one step.
pub(crate) struct GivenRecords {
    stash: Stash,
    pub(crate) parts: Vec<Arc<Given>>,
}

impl GivenRecords {
    pub(crate) fn new(view: &View) -> Self {
        let mut options = ReadOptions::default();
        options.scratch.clone_from(&view.folder);
        Self { stash: Stash::new(options), parts: Vec::new() }
    }

    pub(crate) fn add(
        &mut self,
        slug: &str,
        rows: &Unsorted,
        only: Option<&Arc<[String]>>,
    ) -> Result<()> {
        let given = |block| Given { slug: slug.into(), block, only: only.cloned() }.into();
        self.parts.extend(self.stash.keep(rows.sort())?.into_iter().map(given));
        Ok(())
    }

    /// What a message calls the record that was given this line.
    pub(crate) fn name(&self, line: u64) -> Option<String> {
        self.parts.iter().map(Arc::as_ref).find_map(|Given { slug, block, .. }: &Given| {
            let rows = block.read().ok()?;
            rows.iter().find(|row| row.2.line() == line).map(|(id, ..)| record_name(slug, id))
        })
    }
}

pub(crate) fn record_name(slug: &str, id: &str) -> String {
    format!("{slug} {}", serde_json::Value::from(id))
}

impl Given {
    /// The whole records. Any columns that it lacks come from `version`.
    pub(super) fn records(&self, version: &Version) -> Result<Arc<Sorted>> {
        let own = self.block.read()?;
        let Some(names) = &self.only else { return Ok(own) };
        let (records, mut old) =
            (version.records(&self.slug)?, ColumnsBuilder::new(&Selection::default()));
        let (ids, mut next) = (own.ids(), 0);
        while let Some(first) = ids.get(next) {
            let span = records.span_from(None, first.id)?;
            let positions = next..ids.positions(None, span.through.as_deref()).end;
            let loaded = records.load(span)?;
            let mut find = loaded.finder(positions.len());
            next = positions.end;
            for Row { id, .. } in positions.filter_map(|at| ids.get(at)) {
                let missing = || Error::NoRecord { slug: self.slug.clone(), id: id.into() };
                match find(id).body().ok_or_else(missing)? {
                    BodyRef::Cells(columns, position) => old.push_from(columns, position),
                    BodyRef::Text(body) => old.push(Row::new(
                        id,
                        &version.data(records.table(), Row::new(id, body))?.ok_or_else(missing)?,
                    )),
                }
            }
        }
        let columns = old.finish().with_cells_of(&own.columns, names).into();
        let whole = Sorted { columns, ..Sorted::clone(&own) };
        if whole.ids().has_bodies(0..ids.len()) {
            Err(Error::NotTabular(self.slug.clone()))
        } else {
            Ok(whole.into())
        }
    }
}

/// New values for some columns of records whose other columns stay as they are. An [`Editor`](crate::Editor) takes it as a step.
pub struct CellEdits {
    slug: String,
    names: Arc<[String]>,
    rows_per_part: usize,
    count: u64,
    ids: Rows,
    columns: Vec<Column>,
    given: GivenRecords,
}

impl CellEdits {
    /// Edits to these columns of one of `version`'s types. None may be in its key, and none named twice.
    pub fn new(view: &View, version: &Version, slug: &str, names: &[String]) -> Result<Self> {
        let info = version.type_info(slug)?;
        let row_bytes = (info.public.bytes + info.private.bytes) / info.count().max(1);
        Ok(Self {
            slug: slug.into(),
            names: names.into(),
            rows_per_part: (PART_BYTES / row_bytes.max(1)).clamp(16, 4096) as usize,
            count: 0,
            ids: Rows::default(),
            columns: vec![Column::default(); names.len()],
            given: GivenRecords::new(view),
        })
    }

    /// Gives a record a cell for each of the columns. An absent one removes its member.
    pub fn push<'a>(&mut self, id: &str, cells: impl Iterator<Item = Cell<'a>>) -> Result<()> {
        self.ids.push(Row::absent(id));
        self.columns.iter_mut().zip(cells).for_each(|(column, cell)| column.push(cell));
        if self.ids.len() == self.rows_per_part { self.end_part() } else { Ok(()) }
    }

    fn end_part(&mut self) -> Result<()> {
        let (ids, mut rows) = (std::mem::take(&mut self.ids), Unsorted::default());
        let named = self
            .names
            .iter()
            .zip(&mut self.columns)
            .map(|(name, it)| (name.as_str().into(), std::mem::take(it)));
        let columns = Columns::of_cells(ids.len(), named)
            .ok_or_else(|| Error::BadArgument("a column is set twice".into()))?;
        let columns = Arc::new(columns);
        for (position, row) in ids.iter().enumerate() {
            self.count += 1;
            rows.push(
                row.id,
                BodyRef::Cells(&columns, position),
                RowSource::new(0, self.count, None),
            );
        }
        self.given.add(&self.slug, &rows, Some(&self.names))
    }

    pub(crate) fn finish(mut self) -> Result<GivenRecords> {
        self.end_part().map(|()| self.given)
    }
}
