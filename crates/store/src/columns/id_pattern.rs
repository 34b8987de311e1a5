//! How a cell follows from its row's id, so that a key is not stored twice.
//!
//! ```text
//! pattern = 0 before after    a string: the id between two texts
//!         | 1                 the id, read as JSON
//!         | 2 + n             item n of the id, read as a JSON array
//! ```

use attestory_tree::json::Cell;

use super::column::{Column, Slot};
use crate::wire::{Reader, put_count, put_text};

/// An id of 1,024 bytes has no more items.
const MAX_ITEMS: usize = 512;

#[derive(Clone, Copy)]
pub(super) enum IdPattern<'a> {
    Within { before: &'a str, after: &'a str },
    Value,
    Item(usize),
}

/// The items of an id that is a canonical array.
fn items(id: &str) -> impl Iterator<Item = &str> {
    let (mut rest, mut buffer) = (id.strip_prefix('['), String::new());
    std::iter::from_fn(move || {
        let text = rest?;
        let (_, after) = Cell::take(text, &mut buffer)?;
        rest = after.strip_prefix(',');
        Some(&text[..text.len() - after.len()])
    })
}

impl<'a> IdPattern<'a> {
    /// A pattern that gives each of some sample cells from its id.
    pub(super) fn find(samples: &[(&str, Cell<'a>)]) -> Option<Self> {
        let &(id, cell) = samples.first()?;
        let within = match cell {
            Cell::Text(text) => text.split_once(id),
            _ => None,
        };
        let within = within.map(|(before, after)| Self::Within { before, after });
        let mut candidates =
            within.into_iter().chain([Self::Value]).chain((0..items(id).count()).map(Self::Item));
        candidates.find(|&pattern| {
            let mut reader = IdReader::new(pattern);
            samples.iter().all(|&(id, cell)| reader.cell(id) == Some(cell))
        })
    }

    pub(super) fn put(self, out: &mut Vec<u8>) {
        match self {
            Self::Within { before, after } => {
                out.push(0);
                put_text(out, before);
                put_text(out, after);
            }
            Self::Value => out.push(1),
            Self::Item(position) => put_count(out, 2 + position),
        }
    }

    pub(super) fn take(reader: &mut Reader<'a>) -> Option<Self> {
        Some(match reader.count(2 + MAX_ITEMS)? {
            0 => Self::Within { before: reader.text()?, after: reader.text()? },
            1 => Self::Value,
            number => Self::Item(number - 2),
        })
    }
}

/// Gives the cells of one pattern for a leaf's ids. Those ascend, so each mostly starts like the last.
pub(super) struct IdReader<'a, 'i> {
    pattern: IdPattern<'a>,
    buffer: String,
    /// All that came before the item in the last id, if the pattern is of an item.
    before_item: Option<&'i str>,
    /// The start of the last id, up to the comma after the item, and the slot that it gave.
    last: Option<(&'i str, Slot)>,
}

impl<'a, 'i> IdReader<'a, 'i> {
    pub(super) fn new(pattern: IdPattern<'a>) -> Self {
        Self { pattern, buffer: String::new(), before_item: None, last: None }
    }

    #[inline]
    pub(super) fn cell<'b>(&'b mut self, id: &'i str) -> Option<Cell<'b>>
    where
        'i: 'b,
    {
        self.read(id).map(|(cell, _)| cell)
    }

    /// The cell, and what comes after it in the id.
    #[inline]
    fn read<'b>(&'b mut self, id: &'i str) -> Option<(Cell<'b>, &'i str)>
    where
        'i: 'b,
    {
        match self.pattern {
            IdPattern::Within { before: "", after: "" } => Some((Cell::Text(id), "")),
            IdPattern::Within { before, after } => {
                self.buffer.clear();
                self.buffer.extend([before, id, after]);
                Some((Cell::Text(&self.buffer), ""))
            }
            IdPattern::Value => {
                Cell::take(id, &mut self.buffer).filter(|(_, rest)| rest.is_empty())
            }
            IdPattern::Item(position) => {
                let start = match self.before_item.filter(|it| id.starts_with(it)) {
                    Some(before) => before.len(),
                    None => items(id).nth(position)?.as_ptr().addr() - id.as_ptr().addr(),
                };
                self.before_item = Some(&id[..start]);
                Cell::take(&id[start..], &mut self.buffer)
            }
        }
    }

    /// A slot of `column` for the cell.
    #[inline]
    pub(super) fn slot(&mut self, id: &'i str, column: &mut Column) -> Option<Slot> {
        if let IdPattern::Within { before, after } = self.pattern {
            return Some(Slot::Text(column.append([before, id, after])));
        } else if let Some((_, slot)) = self.last.filter(|(start, _)| id.starts_with(start)) {
            return Some(slot);
        }
        let (cell, rest) = self.read(id)?;
        let slot = column.store(cell);
        self.last = rest.starts_with(',').then(|| (&id[..=id.len() - rest.len()], slot));
        Some(slot)
    }
}
