//! The cells that a leaf sets in one column.
//!
//! ```text
//! cells = count, runs; [u8 scale, integers]; [pattern]; [texts]
//! run   = 16 × rows + tag
//! ```
//!
//! The runs go through the leaf's rows in order. Each later section is there only if a tag needs it.
//! All that is stored of a column is worked out from the cells that are set here, so storing a leaf
//! again without a row leaves no trace of that row.

use std::ops::Range;

use attestory_tree::json::{Cell, Decimal};

use super::MAX_LEAF_BYTES;
use super::column::{Column, Slot};
use super::id_pattern::IdPattern;
use super::integers::{put_integers, take_integers};
use super::part::Part;
use super::texts::{Texts, put_texts};
use crate::Rows;
use crate::wire::{Reader, put_count};

/// The numbers are part of the format.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Tag {
    /// The cell stays as it is in the base. In a new row it is absent.
    Kept = 0,
    Absent = 1,
    Null = 2,
    False = 3,
    True = 4,
    /// The next integer, divided by ten to the power of the scale.
    Number = 5,
    /// The next text is a string.
    Text = 6,
    /// The next text is an array, an object or a number, in canonical form.
    Json = 7,
    /// The pattern gives it.
    FromId = 8,
}

impl Tag {
    fn of_number(number: usize) -> Option<Self> {
        use Tag::*;
        [Kept, Absent, Null, False, True, Number, Text, Json, FromId].get(number).copied()
    }
}

/// A cell to set.
pub(super) struct Change<'a> {
    /// Its row's position in the leaf.
    pub(super) position: usize,
    pub(super) id: &'a str,
    pub(super) new: Cell<'a>,
}

fn text_of(cell: Cell<'_>) -> &str {
    if let Cell::Text(text) | Cell::Json(text) = cell { text } else { "" }
}

/// What a new text can share its ends with. A number has none, however it is stored.
fn old_text(cell: Cell<'_>) -> &str {
    match cell {
        Cell::Json(text) if !text.starts_with(['[', '{']) => "",
        cell => text_of(cell),
    }
}

/// The scale at which these numbers take the fewest bits. Any that need a greater one become text.
fn best_scale(changes: &[Change<'_>]) -> u8 {
    let mut counts = [0; Decimal::MAX_DIGITS as usize + 1];
    for change in changes {
        if let Cell::Decimal(decimal) = change.new {
            counts[usize::from(decimal.scale())] += 1;
        }
    }
    let bits = |&scale: &u8| -> usize {
        let of_one = |own: u8| if own <= scale { scale * 10 / 3 } else { 32 + 4 * own };
        (0..).zip(counts).map(|(own, count)| count * usize::from(of_one(own))).sum()
    };
    (0..=Decimal::MAX_DIGITS).min_by_key(bits).unwrap_or(0)
}

/// Encodes changes that are in order of position. `old` has the cells that they replace, or is empty.
pub(super) fn encode(changes: &[Change<'_>], old: &[Cell<'_>]) -> Part {
    let samples = [0, changes.len() / 2, changes.len().saturating_sub(1)];
    let samples = samples.iter().filter_map(|&at| changes.get(at)).map(|it| (it.id, it.new));
    let (pattern, scale) = (IdPattern::find(&Vec::from_iter(samples)), best_scale(changes));

    let (mut runs, mut next, mut buffer) = (Vec::<(Tag, usize)>::new(), 0, String::new());
    let (mut integers, mut texts, mut old_texts) = (Vec::new(), Vec::new(), Vec::new());
    let mut spelled = Vec::new();
    for (at, &Change { position, id, new }) in changes.iter().enumerate() {
        let tag = match new {
            _ if pattern.is_some_and(|it| it.gives(id, new, &mut buffer)) => Tag::FromId,
            Cell::Absent => Tag::Absent,
            Cell::Null => Tag::Null,
            Cell::Bool(false) => Tag::False,
            Cell::Bool(true) => Tag::True,
            Cell::Text(_) => Tag::Text,
            Cell::Json(_) => Tag::Json,
            Cell::Decimal(decimal) => match decimal.digits_at(scale) {
                Some(digits) => {
                    integers.push(digits);
                    Tag::Number
                }
                None => {
                    decimal.write(&mut spelled.push_mut((texts.len(), String::new())).1);
                    Tag::Json
                }
            },
        };
        if matches!(tag, Tag::Text | Tag::Json) {
            texts.push(text_of(new));
            old_texts.extend(old.get(at).copied().map(old_text));
        }
        runs.extend((position > next).then(|| (Tag::Kept, position - next)));
        match runs.last_mut() {
            Some((last, rows)) if *last == tag => *rows += 1,
            _ => runs.push((tag, 1)),
        }
        next = position + 1;
    }
    spelled.iter().for_each(|(at, number)| texts[*at] = number);

    let mut part = Part::default();
    let json_rows: usize = runs.iter().filter(|run| run.0 == Tag::Json).map(|run| run.1).sum();
    part.is_json = 2 * json_rows > texts.len();
    put_count(&mut part.bytes, runs.len());
    runs.iter().for_each(|&(tag, rows)| put_count(&mut part.bytes, 16 * rows + tag as usize));
    part.bytes.extend((!integers.is_empty()).then_some(scale));
    put_integers(&mut part, &integers);
    pattern.inspect(|pattern| pattern.put(&mut part.bytes));
    put_texts(&mut part, &texts, &old_texts);
    part
}

/// Consecutive rows with the same tag. That tag is never `Kept`.
pub(super) struct Run {
    tag: Tag,
    pub(super) rows: Range<usize>,
}

/// Reads the runs of a leaf that has so many rows.
pub(super) fn take_runs(reader: &mut Reader<'_>, rows: usize) -> Option<Vec<Run>> {
    let (mut runs, mut next) = (Vec::new(), 0);
    for _ in 0..reader.count(rows)? {
        let run = reader.count(16 * (rows - next) + 15)?;
        let (tag, end) = (Tag::of_number(run % 16)?, next + run / 16);
        runs.extend((tag != Tag::Kept).then_some(Run { tag, rows: next..end }));
        next = end;
    }
    Some(runs)
}

/// Sets the cells of `runs`, whose values follow in `reader`. `heads` has the rows' ids.
pub(super) fn apply(
    runs: &[Run],
    mut reader: Reader<'_>,
    heads: &Rows,
    column: &mut Column,
) -> Option<()> {
    let rows_of = |tags: &'static [Tag]| {
        runs.iter().filter(move |run| tags.contains(&run.tag)).map(|run| run.rows.clone())
    };
    let count = |tags| rows_of(tags).map(|rows| rows.len()).sum::<usize>();
    let (numbers, textual) = (count(&[Tag::Number]), &[Tag::Text, Tag::Json]);
    let scale = if numbers > 0 { reader.byte()? } else { 0 };
    let mut integers = take_integers(&mut reader, numbers)?.into_iter();
    let pattern =
        if count(&[Tag::FromId]) > 0 { Some(IdPattern::take(&mut reader)?) } else { None };
    let old = rows_of(textual).flatten().map(|position| old_text(column.cell(position)));
    let Texts { text, extents } = Texts::take(&mut reader, count(textual), old)?;
    reader.finish()?;

    let shift = column.text.len();
    if shift == 0 {
        column.text = text;
    } else {
        column.text.push_str(&text);
    }
    if let Some(IdPattern::Within { before, after }) = pattern {
        let around = (before.len() + after.len()).min(64) * count(&[Tag::FromId]);
        column.text.reserve(
            around + heads.text().len() / heads.len() * count(&[Tag::FromId]) + heads.len(),
        );
    }
    let (mut extents, mut buffer) = (extents.iter().map(|it| it.shifted(shift)), String::new());
    for Run { tag, rows } in runs {
        let slots = &mut column.slots[rows.clone()];
        match tag {
            Tag::Kept => {}
            Tag::Absent => slots.fill(Slot::Absent),
            Tag::Null => slots.fill(Slot::Null),
            Tag::False | Tag::True => slots.fill(Slot::Bool(*tag == Tag::True)),
            Tag::Number => {
                for (slot, digits) in slots.iter_mut().zip(&mut integers) {
                    *slot = Slot::Decimal(Decimal::new(digits, scale)?);
                }
            }
            Tag::Text => {
                slots.iter_mut().zip(&mut extents).for_each(|(it, at)| *it = Slot::Text(at))
            }
            Tag::Json => {
                for (slot, extent) in slots.iter_mut().zip(&mut extents) {
                    let json = &column.text[extent.range()];
                    json.starts_with(|c| matches!(c, '[' | '{' | '-' | '0'..='9')).then_some(())?;
                    *slot = Decimal::parse(json).map_or(Slot::Json(extent), Slot::Decimal);
                }
            }
            Tag::FromId => {
                for position in rows.clone() {
                    let id = heads.get(position)?.id;
                    column.slots[position] = match pattern? {
                        IdPattern::Within { before, after } => {
                            Slot::Text(column.append([before, id, after]))
                        }
                        pattern => column.store(pattern.cell(id, &mut buffer)?),
                    };
                    (column.text.len() - shift <= MAX_LEAF_BYTES).then_some(())?;
                }
            }
        }
    }
    Some(())
}
