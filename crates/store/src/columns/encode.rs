//! Writes a leaf by column, in full or as a patch.

use std::ops::Range;
use std::sync::Arc;

use attestory_tree::Hash;
use attestory_tree::json::{Cell, key_order};

use super::column::Slot;
use super::part::Part;
use super::patch::{Action, MARK, Step};
use super::texts::put_texts;
use super::{Column, Columns, MAX_CELLS, MAX_LEAF_BYTES, cells};
use crate::wire::{put_count, put_text};

/// A leaf that has been encoded, and not yet compressed.
pub(crate) struct Draft {
    pub(super) steps: Vec<Step>,
    pub(super) ids: Part,
    pub(super) wholes: Part,
    pub(super) columns: Vec<(String, Part)>,
}

/// A row that is inserted or edited.
struct Written {
    position: usize,
    /// Where its id is among the rows of the bases, if it is edited.
    old: Option<usize>,
}

impl Draft {
    /// There is none if the rows are not a table: none is an object, or they share few names.
    pub(crate) fn full(new: &Columns) -> Option<Self> {
        let cells = new.columns.len() * new.heads.len();
        (new.has_split_rows() && (cells <= new.heads.bytes() || cells <= 4 * new.row_bytes()))
            .then_some(())?;
        Self::of_range(new, 0..new.heads.len())
    }

    /// Some of the rows in full, whatever they are.
    pub(super) fn of_range(new: &Columns, positions: Range<usize>) -> Option<Self> {
        let written =
            Vec::from_iter(positions.clone().map(|position| Written { position, old: None }));
        Self::new(
            positions.clone().map(|it| new.insertion(it)),
            positions,
            &written,
            new,
            &Columns::default(),
        )
    }

    /// Encodes `new` against `old`, which has the rows of some bases. Those that `are_kept` are known
    /// to be the same there, so they need not be compared.
    pub(crate) fn patch(new: &Columns, are_kept: &[bool], old: &Columns) -> Option<Self> {
        (old.bytes() <= MAX_LEAF_BYTES && new.has_split_rows()).then_some(())?;
        let count = new.heads.len();
        if Arc::ptr_eq(&new.heads, &old.heads) {
            let edited = (0..count)
                .filter(|&it| are_kept.get(it) != Some(&true) && !new.heads.has_bodies(it..it + 1));
            let written =
                Vec::from_iter(edited.map(|position| Written { position, old: Some(position) }));
            return Self::new(
                std::iter::repeat_n(Action::Keep, count),
                0..count,
                &written,
                new,
                old,
            );
        }
        let (mut actions, mut written) = (Vec::with_capacity(count), Vec::new());
        let mut old_heads = old.heads.iter().enumerate().peekable();
        for (position, head) in new.heads.iter().enumerate() {
            let alike = loop {
                match old_heads.next_if(|(_, old)| old.id <= head.id) {
                    Some((at, old)) if old == head => break Some(at),
                    Some(_) => actions.push(Action::Skip),
                    None => break None,
                }
            };
            actions.push(alike.map_or_else(|| new.insertion(position), |_| Action::Keep));
            if !(head.is_present() || alike.is_some() && are_kept.get(position) == Some(&true)) {
                written.push(Written { position, old: alike });
            }
        }
        Self::new(actions.into_iter(), 0..new.heads.len(), &written, new, old)
    }

    /// The leaf has the rows of `new` at these positions.
    fn new(
        actions: impl Iterator<Item = Action>,
        positions: Range<usize>,
        written: &[Written],
        new: &Columns,
        old: &Columns,
    ) -> Option<Self> {
        let (mut steps, mut ids, mut wholes) = (Vec::<Step>::new(), Vec::new(), Vec::new());
        let mut next = positions.start;
        for action in actions {
            if let Action::Insert | Action::InsertWhole = action {
                let head = new.heads.get(next)?;
                ids.push(head.id);
                wholes.extend(head.is_present().then_some(head.body));
            }
            next += usize::from(action != Action::Skip);
            match steps.last_mut() {
                Some(last) if last.action == action => last.rows += 1,
                _ => steps.push(Step { action, rows: 1 }),
            }
        }
        let mut names = Vec::from_iter(old.names().chain(new.names()));
        names.sort_by(|a, b| key_order(a, b));
        names.dedup();
        (names.len() * positions.len() <= MAX_CELLS).then_some(())?;
        let (nothing, mut changed, mut replaced) = (Column::default(), Vec::new(), Vec::new());
        let column = |name: &str| {
            let (after, before) = (new.column(name).unwrap_or(&nothing), old.column(name));
            changed.clear();
            replaced.clear();
            for row in written {
                let is_changed = match before.zip(row.old) {
                    Some((before, at)) => !after.has_at(row.position, before, at),
                    None => !matches!(after.slot(row.position), Slot::Absent),
                };
                if is_changed {
                    changed.push(row.position);
                    replaced
                        .extend(before.map(|it| row.old.map_or(Cell::Absent, |at| it.cell(at))));
                }
            }
            (!changed.is_empty()).then(|| {
                (
                    name.into(),
                    cells::encode(&new.heads, positions.start, after, &changed, &replaced),
                )
            })
        };
        let columns = names.into_iter().filter_map(column).collect();
        let [ids, wholes] = [ids, wholes].map(|texts| {
            let mut part = Part::default();
            put_texts(&mut part, &texts, &[]);
            part
        });
        Some(Self { steps, ids, wholes, columns }).filter(|it| it.bytes() <= MAX_LEAF_BYTES)
    }

    /// About how large it is before it is compressed.
    pub(crate) fn bytes(&self) -> usize {
        let columns = self.columns.iter().map(|(name, part)| name.len() + part.bytes.len());
        2 * self.steps.len()
            + self.ids.bytes.len()
            + self.wholes.bytes.len()
            + columns.sum::<usize>()
    }

    /// Its bytes, for a reader that will decompress them all at once.
    pub(crate) fn to_plain(&self, bases: &[Hash]) -> Vec<u8> {
        self.write(bases, Part::write_plain)
    }

    /// Its bytes, with each part compressed apart.
    pub(crate) fn to_compressed(&self, bases: &[Hash]) -> Vec<u8> {
        self.write(bases, Part::write_compressed)
    }

    fn write(&self, bases: &[Hash], write_part: fn(&Part, &mut Vec<u8>)) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.bytes() + 512);
        out.push(MARK);
        put_count(&mut out, bases.len());
        bases.iter().for_each(|base| out.extend(base.0));
        put_count(&mut out, self.steps.len());
        self.steps
            .iter()
            .for_each(|step| put_count(&mut out, 4 * step.rows + step.action as usize));
        write_part(&self.ids, &mut out);
        write_part(&self.wholes, &mut out);
        put_count(&mut out, self.columns.len());
        for (name, part) in &self.columns {
            put_text(&mut out, name);
            write_part(part, &mut out);
        }
        out
    }
}

impl Columns {
    fn has_split_rows(&self) -> bool {
        self.heads.spans.iter().any(|span| span.body == span.end)
    }

    fn insertion(&self, position: usize) -> Action {
        match self.heads.has_bodies(position..position + 1) {
            true => Action::InsertWhole,
            false => Action::Insert,
        }
    }

    /// About how large these rows would be as a full [`Draft`].
    pub(crate) fn draft_bytes(&self) -> usize {
        let of_column = |column: &Column| match column.cell(0) {
            cell @ (Cell::Number(_) | Cell::Single(_)) if cell.canonical().len() > 8 => {
                6 * self.heads.len()
            }
            _ => column.buffer_bytes() + 2 * self.heads.len(),
        };
        self.heads.text.len() + self.columns.iter().map(|it| of_column(&it.column)).sum::<usize>()
    }

    /// Up to 8,192 of its rows, which need not be a table or be fit for a leaf, for a temporary file.
    pub fn to_bytes(&self, positions: Range<usize>) -> Option<Vec<u8>> {
        Draft::of_range(self, positions).map(|draft| draft.to_plain(&[]))
    }
}
