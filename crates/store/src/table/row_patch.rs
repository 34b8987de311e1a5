//! A leaf that is stored by row, as steps through the rows of earlier leaves, its bases. Rows that
//! are not a table are stored so, and format 1 stored every leaf so.
//!
//! ```text
//! leaf = bases, steps, text            each a postcard sequence
//! step = 0 count                       keep the next rows of the bases
//!      | 1 count                       skip them
//!      | 2 id-length body-length       insert a row from the text
//!      | 3 prefix suffix length        keep the next row, with the middle of its body from the text
//! ```
//!
//! A full leaf has no bases and only inserts. A split leaves base rows unused, and a join has two
//! bases.

use attestory_tree::Hash;
use attestory_tree::shape::LEAF_MAX_ENTRIES;
use serde::{Deserialize, Serialize};

use super::MAX_BASES;
use crate::rows::Span;
use crate::splice::common_ends;
use crate::{Row, Rows, Stub};

#[derive(Clone, Copy, Serialize, Deserialize)]
pub(super) enum Step {
    Keep(u32),
    Skip(u32),
    Insert { id: u32, body: u32 },
    Edit { prefix: u32, suffix: u32, length: u32 },
}

pub(super) struct RowPatch<'a> {
    pub(super) bases: Vec<Hash>,
    pub(super) steps: Vec<Step>,
    pub(super) text: &'a str,
}

/// Encodes `rows` against the rows of `bases`, in order.
pub(super) fn encode(rows: &Rows, bases: &[(Hash, &Rows)]) -> Vec<u8> {
    let (mut steps, mut text) = (Vec::new(), Vec::new());
    text.reserve(if bases.is_empty() { rows.text.len() } else { 0 });
    let mut old_rows = bases.iter().flat_map(|(_, rows)| rows.iter()).peekable();
    let mut add = |step| match (steps.last_mut(), step) {
        (Some(Step::Keep(count)), Step::Keep(_)) | (Some(Step::Skip(count)), Step::Skip(_)) => {
            *count += 1
        }
        _ => steps.push(step),
    };
    for row in rows.iter() {
        while old_rows.next_if(|old| old.id < row.id).is_some() {
            add(Step::Skip(1));
        }
        // A stub may differ from store to store, so nothing edits one.
        match old_rows
            .next_if(|old| *old == row || old.id == row.id && !old.is_stub() && !row.is_stub())
        {
            Some(old) if old.body == row.body => add(Step::Keep(1)),
            Some(old) => {
                let (prefix, suffix) = common_characters(old.body, row.body);
                let middle = &row.body.as_bytes()[prefix..row.body.len() - suffix];
                add(Step::Edit {
                    prefix: prefix as u32,
                    suffix: suffix as u32,
                    length: middle.len() as u32,
                });
                text.extend_from_slice(middle);
            }
            None => {
                add(Step::Insert { id: row.id.len() as u32, body: row.body.len() as u32 });
                text.extend_from_slice(row.id.as_bytes());
                text.extend_from_slice(row.body.as_bytes());
            }
        }
    }
    let hashes: Vec<_> = bases.iter().map(|(hash, _)| hash.0).collect();
    // Writing numbers to a vector cannot fail.
    let mut bytes = postcard::to_stdvec(&(hashes, steps, text.len())).unwrap_or_default();
    bytes.extend_from_slice(&text);
    bytes
}

/// How many bytes two texts share at the start and then at the end, in whole characters.
fn common_characters(old: &str, new: &str) -> (usize, usize) {
    let (prefix, suffix) = common_ends(old.as_bytes(), new.as_bytes());
    (new.floor_char_boundary(prefix), new.len() - new.ceil_char_boundary(new.len() - suffix))
}

fn take_list<T: for<'de> Deserialize<'de>>(bytes: &mut &[u8], most: usize) -> Option<Vec<T>> {
    let count: usize;
    (count, *bytes) = postcard::take_from_bytes(bytes).ok().filter(|(count, _)| *count <= most)?;
    let mut list = Vec::with_capacity(count);
    for _ in 0..count {
        let item;
        (item, *bytes) = postcard::take_from_bytes(bytes).ok()?;
        list.push(item);
    }
    Some(list)
}

impl<'a> RowPatch<'a> {
    pub(super) fn parse(mut bytes: &'a [u8]) -> Option<Self> {
        let bases = take_list(&mut bytes, MAX_BASES)?.into_iter().map(Hash).collect();
        let steps = take_list(&mut bytes, 2 * LEAF_MAX_ENTRIES)?;
        let (text, []) = postcard::take_from_bytes(bytes).ok()? else { return None };
        Some(Self { bases, steps, text: simdutf8::basic::from_utf8(text).ok()? })
    }

    /// Turns the rows of the bases into the leaf's rows.
    pub(super) fn apply(&self, rows: &mut Rows) -> Option<()> {
        let old = std::mem::take(&mut rows.spans);
        let (mut old, mut text) = (old.as_slice(), self.text);
        let mut take_text = |length: u32| {
            let taken;
            (taken, text) = text.split_at_checked(length as usize)?;
            Some(taken)
        };
        (rows.text.len() + self.text.len() < 1 << 30).then_some(())?;
        rows.text.reserve(self.text.len());
        rows.spans.reserve(old.len().max(self.steps.len()));
        for &step in &self.steps {
            match step {
                Step::Keep(count) => rows.spans.extend(old.split_off(..count as usize)?),
                Step::Skip(count) => drop(old.split_off(..count as usize)?),
                Step::Insert { id, body } => {
                    let row = Row::new(take_text(id)?, take_text(body)?);
                    row.is_storable().then(|| rows.push(row))?;
                }
                Step::Edit { prefix, suffix, length } => {
                    edit(
                        rows,
                        *old.split_off_first()?,
                        prefix as usize,
                        suffix as usize,
                        take_text(length)?,
                    )?;
                }
            }
        }
        (text.is_empty() && (1..=LEAF_MAX_ENTRIES).contains(&rows.len())).then_some(())
    }

    /// The positions, among the leaf's rows, of those that this patch inserts or edits.
    pub(super) fn written(&self) -> impl Iterator<Item = usize> {
        let mut next = 0;
        self.steps.iter().filter_map(move |step| match *step {
            Step::Keep(count) => {
                next += count as usize;
                None
            }
            Step::Skip(_) => None,
            Step::Insert { .. } | Step::Edit { .. } => {
                next += 1;
                Some(next - 1)
            }
        })
    }

    /// The stubs that this patch inserts.
    pub(super) fn stubs(&self) -> impl Iterator<Item = Stub> {
        let mut at = 0_usize;
        self.steps.iter().filter_map(move |step| {
            let (skip, length) = match *step {
                Step::Insert { id, body } => (id as usize, body as usize),
                Step::Edit { length, .. } => (length as usize, 0),
                Step::Keep(_) | Step::Skip(_) => (0, 0),
            };
            at += skip + length;
            Stub::parse(self.text.get(at - length..at)?)
        })
    }
}

fn edit(rows: &mut Rows, span: Span, prefix: usize, suffix: usize, middle: &str) -> Option<()> {
    let old =
        Some(rows.at(span)).filter(|old| !old.is_stub() && prefix + suffix <= old.body.len())?;
    let text = [old.id, old.body.get(..prefix)?, middle, old.body.get(old.body.len() - suffix..)?]
        .concat();
    let (id, body) = text.split_at(old.id.len());
    let row = Row::new(id, body);
    (!row.is_stub() && row.is_storable()).then(|| rows.push(row))
}
