//! Writes a leaf by column, in full or as a patch.

use std::collections::BTreeSet;

use attestory_tree::Hash;
use attestory_tree::json::{Cell, key_order};

use super::cells::{self, Change};
use super::part::Part;
use super::patch::{Action, MARK, Step};
use super::texts::put_texts;
use super::{Column, Columns, MAX_CELLS, MAX_LEAF_BYTES, Selection};
use crate::wire::{put_count, put_text};
use crate::{Row, Rows};

/// A larger leaf is stored by row, since a reader's estimate of its size could pass the limit.
const MAX_ROW_BYTES: usize = MAX_LEAF_BYTES / 4 * 3;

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

/// What happens to a row of the bases, or to a new one.
enum Move {
    Keep,
    Skip,
    Write,
}

fn is_object(row: Row<'_>) -> bool {
    row.body.starts_with('{')
}

impl Draft {
    /// There is none if the rows are not a table: none is an object, or they share few names.
    pub(crate) fn full(rows: &Rows) -> Option<Self> {
        (rows.bytes() <= MAX_ROW_BYTES && rows.iter().any(is_object)).then_some(())?;
        let new = Columns::of_at_most(rows, &Selection::default(), MAX_CELLS.min(rows.bytes()))?;
        let written =
            Vec::from_iter((0..rows.len()).map(|position| Written { position, old: None }));
        Self::new(rows.iter().map(|_| Move::Write), &written, &new, &Columns::default())
    }

    /// Encodes `rows` against `old`, which has the rows of some bases. Those that `are_kept` are known
    /// to be the same there, so they need not be split and compared.
    pub(crate) fn patch(rows: &Rows, are_kept: &[bool], old: &Columns) -> Option<Self> {
        let fits = rows.bytes() <= MAX_ROW_BYTES && old.bytes() <= MAX_LEAF_BYTES;
        (fits && rows.iter().any(is_object)).then_some(())?;
        let (mut moves, mut written, mut changed) = (Vec::new(), Vec::new(), Rows::default());
        let mut heads = old.heads.iter().enumerate().peekable();
        for (position, row) in rows.iter().enumerate() {
            let is_alike =
                |head: Row<'_>| head == row || head == Row::absent(row.id) && is_object(row);
            while heads.next_if(|(_, head)| head.id < row.id).is_some() {
                moves.push(Move::Skip);
            }
            match heads.next_if(|&(_, head)| is_alike(head)) {
                Some((_, head)) if head.is_present() || are_kept.get(position) == Some(&true) => {
                    moves.push(Move::Keep);
                }
                old => {
                    moves.push(Move::Write);
                    written.push(Written { position, old: old.map(|(at, _)| at) });
                    changed.push(row);
                }
            }
        }
        let new = Columns::of(&changed, &Selection::default())?;
        let names = BTreeSet::from_iter(old.names().chain(new.names()));
        (names.len() * rows.len() <= MAX_CELLS).then_some(())?;
        Self::new(moves.into_iter(), &written, &new, old)
    }

    /// `new` has the rows that are `written`.
    fn new(
        moves: impl Iterator<Item = Move>,
        written: &[Written],
        new: &Columns,
        old: &Columns,
    ) -> Option<Self> {
        let (mut steps, mut ids, mut wholes) = (Vec::<Step>::new(), Vec::new(), Vec::new());
        let mut new_rows = written.iter().zip(new.heads.iter());
        for next in moves {
            let action = match next {
                Move::Keep => Action::Keep,
                Move::Skip => Action::Skip,
                Move::Write => match new_rows.next()? {
                    // An object that is not in canonical form is whole, and cannot be edited.
                    (Written { old: Some(_), .. }, head) => {
                        (!head.is_present()).then_some(Action::Keep)?
                    }
                    (_, head) => {
                        ids.push(head.id);
                        wholes.extend(head.is_present().then_some(head.body));
                        if head.is_present() { Action::InsertWhole } else { Action::Insert }
                    }
                },
            };
            match steps.last_mut() {
                Some(last) if last.action == action => last.rows += 1,
                _ => steps.push(Step { action, rows: 1 }),
            }
        }
        let mut names = Vec::from_iter(old.names().chain(new.names()));
        names.sort_by(|a, b| key_order(a, b));
        names.dedup();
        let column = |name: &str| {
            Some((name.into(), changes(written, new, new.column(name), old.column(name))?))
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

/// The cells that differ in one column, if any do.
fn changes(
    written: &[Written],
    rows: &Columns,
    new: Option<&Column>,
    old: Option<&Column>,
) -> Option<Part> {
    let (mut changes, mut replaced) = (Vec::with_capacity(written.len()), Vec::new());
    for (at, (row, head)) in written.iter().zip(rows.heads.iter()).enumerate() {
        let after = new.map_or(Cell::Absent, |column| column.cell(at));
        let before = old.zip(row.old).map_or(Cell::Absent, |(column, at)| column.cell(at));
        if after != before {
            changes.push(Change { position: row.position, id: head.id, new: after });
            replaced.extend(old.map(|_| before));
        }
    }
    (!changes.is_empty()).then(|| cells::encode(&changes, &replaced))
}

impl Columns {
    /// About how large these rows would be as a full [`Draft`].
    pub(crate) fn draft_bytes(&self) -> usize {
        let columns = self.columns.iter().map(|it| it.column.text.len() + 2 * self.heads.len());
        self.heads.text.len() + columns.sum::<usize>()
    }
}
