//! How a cell follows from its row's id, so that a key is not stored twice.
//!
//! ```text
//! pattern = 0 before after    a string: the id between two texts
//!         | 1                 the id, read as JSON
//!         | 2 + n             item n of the id, read as a JSON array
//! ```

use attestory_tree::json::Cell;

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
        let mut buffer = String::new();
        candidates.find(|it| samples.iter().all(|&(id, cell)| it.gives(id, cell, &mut buffer)))
    }

    #[inline]
    pub(super) fn gives(self, id: &str, cell: Cell<'_>, buffer: &mut String) -> bool {
        self.cell(id, buffer) == Some(cell)
    }

    /// The cell that it gives for `id`, which may be put together in `buffer`.
    #[inline]
    pub(super) fn cell<'b>(self, id: &'b str, buffer: &'b mut String) -> Option<Cell<'b>> {
        let json = match self {
            Self::Within { before: "", after: "" } => return Some(Cell::Text(id)),
            Self::Within { before, after } => {
                buffer.clear();
                buffer.extend([before, id, after]);
                return Some(Cell::Text(buffer));
            }
            Self::Value => id,
            Self::Item(position) => items(id).nth(position)?,
        };
        Cell::take(json, buffer).filter(|(_, rest)| rest.is_empty()).map(|(cell, _)| cell)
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
