//! A row's body, whether it is text or cells.

use std::borrow::Cow;
use std::sync::Arc;

use attestory_tree::Hash;
use attestory_tree::json::{Cell, write_string};

use super::{Columns, Named};
use crate::Row;

/// Where a row's body is. Rows go from a source to a leaf like this, so that none need be written out.
#[derive(Clone, Copy, Debug)]
pub enum BodyRef<'a> {
    /// It is canonical data, a stub, or nothing.
    Text(&'a str),
    /// It is the object that has the cells at this position, which must be small enough for a leaf.
    Cells(&'a Arc<Columns>, usize),
}

impl<'a> From<&'a str> for BodyRef<'a> {
    #[inline]
    fn from(text: &'a str) -> Self {
        Self::Text(text)
    }
}

impl<'a> BodyRef<'a> {
    /// The body of a row that says there is no record.
    pub const ABSENT: Self = Self::Text("");

    /// Whether it is this very text. Cells never are.
    #[inline]
    pub fn is(self, text: &str) -> bool {
        matches!(self, Self::Text(own) if own == text)
    }

    /// Whether there is a record.
    #[inline]
    pub fn is_present(self) -> bool {
        !matches!(self, Self::Text(""))
    }

    /// Its text, which is written out if need be.
    pub fn text(self) -> Cow<'a, str> {
        let (columns, position) = match self {
            Self::Text(text) => return text.into(),
            Self::Cells(columns, position) => (columns, position),
        };
        let mut data = String::with_capacity(256) + "{";
        for (name, cell) in columns.members(position) {
            data.extend((data.len() > 1).then_some(','));
            write_string(&mut data, name);
            data.push(':');
            cell.write(&mut data);
        }
        (data + "}").into()
    }

    /// The files that its record references.
    #[inline]
    pub fn files(self) -> Vec<Hash> {
        let may_be_one = |(name, cell): (&str, Cell<'_>)| {
            name == "$file" || matches!(cell, Cell::Json(json) if json.contains('$'))
        };
        match self {
            Self::Cells(columns, position)
                if !(columns.traits().may_reference_files
                    && columns.members(position).any(may_be_one)) =>
            {
                Vec::new()
            }
            _ => Row::new("", &self.text()).files(),
        }
    }

    /// Whether both are cells, and if so whether they are the same.
    #[inline]
    pub(crate) fn has_same_cells(self, other: Self) -> Option<bool> {
        let (Self::Cells(own, at), Self::Cells(its, to)) = (self, other) else { return None };
        Some(Arc::ptr_eq(own, its) && at == to || own.has_same_cells(at, its, to))
    }
}

impl Columns {
    /// The body of the row at `position`.
    #[inline]
    pub fn body<'a>(self: &'a Arc<Self>, position: usize) -> BodyRef<'a> {
        match self.heads.spans.get(position) {
            Some(span) if span.body == span.end => BodyRef::Cells(self, position),
            whole => BodyRef::Text(whole.map_or("", |&span| self.heads.at(span).body)),
        }
    }

    /// The cells that the row at `position` has, with their names.
    #[inline]
    pub(super) fn members(&self, position: usize) -> impl Iterator<Item = (&str, Cell<'_>)> {
        let members =
            self.columns.iter().map(move |Named { name, column }| (&**name, column.cell(position)));
        members.filter(|(_, cell)| !matches!(cell, Cell::Absent))
    }
}
