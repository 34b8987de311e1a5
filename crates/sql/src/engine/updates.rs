//! An update that changes no id and has no query in it. Each row is then changed once, and by itself,
//! so only the columns that it assigns are read and kept.

use std::ops::Bound;
use std::sync::Arc;

use attestory_formats::Key;
use attestory_repo::internal::{CellEdits, CellRows};
use attestory_repo::{Error, Result, Version, View};
use attestory_tree::json::Cell;

use super::edits::{NewCell, new_cell, refusal_of};
use super::flow::Flow;
use super::shared::Statement;
use crate::row::Value;
use crate::tables::{Source, Table};

/// A scan is started again, rather than taken through more parts than this for one row.
const MAX_PARTS_PASSED: usize = 4;

pub(crate) struct Updates {
    pub(crate) edits: CellEdits,
    /// The positions of the columns that are assigned.
    assigned: Vec<usize>,
    old: OldCells,
    /// The current row's new cells in canonical form, and room to unescape each.
    texts: Vec<[String; 2]>,
    flow: Arc<Flow>,
}

/// Finds the cells that rows have before the update. They mostly come in order of id.
struct OldCells {
    version: Version,
    names: Vec<String>,
    parts: Box<dyn Iterator<Item = Result<CellRows>> + Send>,
    part: Option<CellRows>,
    row: usize,
}

impl Statement {
    /// The positions of the columns of `table` that it assigns, if it is such an update of that table.
    pub(super) fn plainly_assigned(&self, table: &Table) -> Option<Vec<usize>> {
        let key = &table.description.key;
        let is_plain = !self.has_query
            && !self.assigned.is_empty()
            && self.writes.as_ref() == Some(&table.name);
        (is_plain && matches!(table.source, Source::Records(_)) && *key != Key::Keyless)
            .then_some(())?;
        let position = |name: &String| {
            let at = table.columns.iter().position(|it| it.sql_name == *name)?;
            table.columns[at]
                .member()
                .filter(|member| !key.columns().iter().any(|it| it == member))
                .map(|_| at)
        };
        self.assigned.iter().map(position).collect()
    }
}

impl Updates {
    /// There are none unless the statement is such an update.
    pub(super) fn of(view: &View, table: &Table, statement: &Statement) -> Result<Option<Self>> {
        let (Source::Records(version), Some(assigned)) =
            (&table.source, statement.plainly_assigned(table))
        else {
            return Ok(None);
        };
        let names = Vec::from_iter(
            assigned.iter().filter_map(|&at| table.columns[at].member()).map(String::from),
        );
        Ok(Some(Self {
            edits: CellEdits::new(view, version, &table.slug, &names)?,
            texts: vec![Default::default(); names.len()],
            old: OldCells {
                version: version.clone(),
                names,
                parts: Box::new(std::iter::empty()),
                part: None,
                row: 0,
            },
            flow: statement.flow.clone(),
            assigned,
        }))
    }

    /// `value` gives the row's value in the column at a position, unless that is a blob or is not UTF-8.
    pub(super) fn take<'a>(
        &mut self,
        table: &Table,
        id: &str,
        value: impl Fn(usize) -> Option<Value<'a>>,
        reads_text: bool,
    ) -> Result<()> {
        let ((old, row), mut has_changed) = (self.old.find(&table.slug, id)?, false);
        for (column, (&at, [text, _])) in self.assigned.iter().zip(&mut self.texts).enumerate() {
            text.clear();
            Some(old.cell(row, column))
                .filter(|it| *it != Cell::Absent)
                .inspect(|it| it.write(text));
            let new = new_cell(table, at, text, value(at), &self.flow, reads_text);
            let new = match new.map_err(|fault| refusal_of(&table.slug, Some(id), fault))? {
                NewCell::Same => continue,
                NewCell::Absent => String::new(),
                NewCell::Set(canonical) => canonical,
            };
            has_changed |= new != *text;
            *text = new;
        }
        let cells = self
            .texts
            .iter_mut()
            .map(|[text, buffer]| Cell::take(text, buffer).map_or(Cell::Absent, |(cell, _)| cell));
        if has_changed { self.edits.push(id, cells) } else { Ok(()) }
    }
}

impl OldCells {
    fn find(&mut self, slug: &str, id: &str) -> Result<(&CellRows, usize)> {
        if !self.advance_to(id)? {
            // Most updates are of one row, and need nothing read ahead.
            let start = Bound::Included(id.to_owned());
            let end = if self.part.is_some() { Bound::Unbounded } else { start.clone() };
            (self.parts, self.part) =
                (Box::new(self.version.cells(slug, &self.names, (start, end))?), None);
            self.advance_to(id)?;
        }
        let found =
            self.part.as_ref().filter(|part| self.row < part.count() && part.id(self.row) == id);
        Ok((found.ok_or_else(|| Error::NoRecord { slug: slug.into(), id: id.into() })?, self.row))
    }

    /// Says whether the scan has come to `id`.
    fn advance_to(&mut self, id: &str) -> Result<bool> {
        for _ in 0..=MAX_PARTS_PASSED {
            if let Some(part) = &self.part
                && let Some(row) = (self.row..part.count()).find(|&row| part.id(row) >= id)
            {
                self.row = row;
                return Ok(part.id(row) == id);
            }
            let Some(next) = self.parts.next().transpose()? else { break };
            (self.part, self.row) = (Some(next), 0);
        }
        Ok(false)
    }
}
