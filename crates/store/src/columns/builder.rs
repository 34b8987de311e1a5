//! Splits rows into columns.

use std::sync::Arc;

use attestory_tree::json::{Cell, key_order};

use super::{Column, Columns, MAX_CELLS, Named, Selection, label};
use crate::{Row, Rows};

/// Gathers rows, in order of id, as [`Columns`].
pub struct ColumnsBuilder {
    selection: Selection,
    heads: Rows,
    /// In canonical order.
    columns: Vec<Growing>,
    unescaped: String,
}

struct Growing {
    name: Arc<str>,
    label: String,
    /// There is none if it is not selected.
    column: Option<Column>,
}

impl Columns {
    /// The selected columns of `rows`, unless the rows have too many names among them.
    pub(crate) fn of(rows: &Rows, selection: &Selection) -> Option<Self> {
        Self::of_at_most(rows.iter(), selection, MAX_CELLS)
    }

    /// The columns of rows that are a table, which they are not if they share few names.
    pub(super) fn of_table<'r>(
        rows: impl ExactSizeIterator<Item = Row<'r>> + Clone,
    ) -> Option<Self> {
        let bytes: usize = rows.clone().map(|row| row.id.len() + row.body.len() + 12).sum();
        Self::of_at_most(rows, &Selection::default(), MAX_CELLS.min(bytes))
    }

    /// The rows by column if they are a table, and otherwise all whole.
    pub(crate) fn split(rows: Arc<Rows>) -> Self {
        Self::of_table(rows.iter()).unwrap_or_else(|| Self::unsplit(rows))
    }

    fn of_at_most<'r>(
        rows: impl ExactSizeIterator<Item = Row<'r>>,
        selection: &Selection,
        cells: usize,
    ) -> Option<Self> {
        let (mut builder, count) = (ColumnsBuilder::new(selection), rows.len());
        builder.heads.spans.reserve(count);
        for row in rows {
            builder.push(row);
            (builder.columns.len() * count <= cells).then_some(())?;
            if builder.heads.len() == 1 {
                builder.reserve(count);
            }
        }
        Some(builder.finish())
    }

    /// So many rows, which have these cells and as yet no ids. There are none if a name repeats.
    pub fn of_cells(
        rows: usize,
        columns: impl IntoIterator<Item = (Arc<str>, Column)>,
    ) -> Option<Self> {
        let mut columns = Vec::from_iter(columns.into_iter().map(|(name, mut column)| {
            column.resize(rows);
            Named { name, column: column.into() }
        }));
        columns.sort_by(|a, b| key_order(&a.name, &b.name));
        let heads = Rows::from_iter(std::iter::repeat_n(Row::absent(""), rows)).into();
        columns.is_sorted_by(|a, b| a.name != b.name).then(|| Self::new(heads, columns))
    }
}

impl Columns {
    /// The same rows with the cells that `other` has for them in the named columns.
    #[must_use]
    pub fn with_cells_of(mut self, other: &Self, names: &[String]) -> Self {
        self.columns.retain(|it| !names.iter().any(|name| **name == *it.name));
        self.columns.extend(other.columns.iter().cloned());
        self.columns.sort_by(|a, b| key_order(&a.name, &b.name));
        Self::new(self.heads, self.columns)
    }
}

impl ColumnsBuilder {
    /// A builder that keeps only the selected columns.
    pub fn new(selection: &Selection) -> Self {
        let (heads, columns, unescaped) = Default::default();
        Self { selection: selection.clone(), heads, columns, unescaped }
    }

    /// Makes room for so many rows like the first.
    fn reserve(&mut self, rows: usize) {
        self.heads.text.reserve((rows * self.heads.text.len()).min(1 << 20));
        for column in self.columns.iter_mut().filter_map(|it| it.column.as_mut()) {
            column.slots.reserve(rows);
            column.text.reserve(rows * column.text.len().min(128));
        }
    }

    /// Adds a row. It is kept whole unless its body is an object that its cells would give back.
    pub fn push(&mut self, row: Row<'_>) {
        if self.split(row.body).is_some() {
            return self.heads.push(Row::absent(row.id));
        }
        for column in self.columns.iter_mut().filter_map(|it| it.column.as_mut()) {
            column.slots.truncate(self.heads.len());
        }
        self.heads.push(row);
    }

    /// Adds the row that `source` has at `position`, as it is there.
    pub fn push_from(&mut self, source: &Columns, position: usize) {
        let mut next = 0;
        for Named { name, column } in &source.columns {
            if self.columns.get(next).is_none_or(|it| it.name != *name) {
                next = self.position_of(name);
            }
            if let Some(own) = &mut self.columns[next].column {
                own.push_at(self.heads.len(), column.cell(position));
            }
            next += 1;
        }
        self.heads.extend(source.heads.get(position));
    }

    /// Where the column of this name is. It is added if it is new.
    fn position_of(&mut self, name: &str) -> usize {
        self.columns.binary_search_by(|it| key_order(&it.name, name)).unwrap_or_else(|at| {
            let column = self.selection.has(name).then(Column::default);
            self.columns.insert(at, Growing { name: name.into(), label: label(name), column });
            at
        })
    }

    #[inline]
    fn split(&mut self, body: &str) -> Option<()> {
        let (mut rest, mut next) = (body.strip_prefix('{')?, 0);
        while rest != "}" {
            if next > 0 {
                rest = rest.strip_prefix(',')?;
            }
            // Rows mostly have the members of the row before.
            if self.columns.get(next).is_none_or(|it| !rest.starts_with(&it.label)) {
                let mut buffer = String::new();
                let (Cell::Text(name), _) = Cell::take(rest, &mut buffer)? else { return None };
                next = Some(self.position_of(name)).filter(|&at| at >= next)?;
                rest.starts_with(&self.columns[next].label).then_some(())?;
            }
            let Growing { label, column, .. } = &mut self.columns[next];
            let (cell, after) = Cell::take(&rest[label.len()..], &mut self.unescaped)?;
            if let Some(column) = column {
                column.push_at(self.heads.len(), cell);
            }
            (rest, next) = (after, next + 1);
        }
        Some(())
    }

    /// The rows that were added.
    pub fn finish(self) -> Columns {
        let rows = self.heads.len();
        let named = |Growing { name, column, .. }| {
            let mut column: Column = column.filter(Column::has_cells)?;
            column.resize(rows);
            Some(Named { name, column: column.into() })
        };
        Columns::new(self.heads.into(), self.columns.into_iter().filter_map(named).collect())
    }
}
