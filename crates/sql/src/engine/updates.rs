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
use super::shared::State;
use crate::row::Value;
use crate::tables::{Column, Holds, Source, Table};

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

/// The columns of such an update, by their positions.
pub(super) struct PlainUpdate {
    assigned: Vec<usize>,
    /// The id, and those that it names. SQLite is given null for the others, so nothing may take those for the row's.
    pub(super) read: Vec<usize>,
}

impl PlainUpdate {
    /// There is none unless the statement that has been examined is such an update.
    pub(super) fn of(State { statement, tables, .. }: &State) -> Option<Self> {
        let table = tables.get(&statement.writes.as_ref()?.to_ascii_lowercase())?;
        let (key, is_plain) =
            (&table.description.key, !statement.has_query && !statement.assigned.is_empty());
        (is_plain && matches!(table.source, Source::Records(_)) && *key != Key::Keyless)
            .then_some(())?;
        let position = |name: &String| {
            let at = table.columns.iter().position(|it| it.sql_name == *name)?;
            table.columns[at].member().filter(|member| !key.involves(member)).map(|_| at)
        };
        let is_read = |&at: &usize| {
            let Column { holds, sql_name, .. } = &table.columns[at];
            *holds == Holds::Id || statement.reads.iter().any(|(_, name)| name == sql_name)
        };
        let assigned = statement.assigned.iter().map(position).collect::<Option<_>>()?;
        Some(Self { assigned, read: (0..table.columns.len()).filter(is_read).collect() })
    }
}

impl Updates {
    /// There are none unless the statement that is running is such an update.
    pub(super) fn of(
        view: &View,
        table: &Table,
        State { statement, plain_update, .. }: &State,
    ) -> Result<Option<Self>> {
        let (Source::Records(version), Some(PlainUpdate { assigned, .. })) =
            (&table.source, plain_update)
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
            assigned: assigned.clone(),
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
