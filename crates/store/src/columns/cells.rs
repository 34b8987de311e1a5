//! The cells that a leaf sets in one column.
//!
//! ```text
//! cells = count, runs; [u8 scale, integers]; [pattern]; [texts]; [doubles]; [singles];
//!         [moments]; [lengths, items]
//! run   = 16 × rows + tag
//! ```
//!
//! The runs go through the leaf's rows in order. Each later section is there only if a tag needs it.
//! All that is stored of a column is worked out from the cells that are set here, so storing a leaf
//! again without a row leaves no trace of that row.

use std::ops::Range;

use attestory_tree::json::{Cell, POWERS_OF_TEN};

use super::MAX_LEAF_BYTES;
use super::column::{Column, Extent, Slot};
use super::id_pattern::{IdPattern, IdReader};
use super::integers::{put_integers, take_integers};
use super::moment::{Moment, Spelling, put_moments, take_moments};
use super::numbers::{
    INTEGER_LIMIT, best_scale, packed, put_floats, scaled, take_floats, take_items,
};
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
    /// The next text is an array or an object in canonical form, or in format 2 a number.
    Json = 7,
    /// The pattern gives it.
    FromId = 8,
    Double = 9,
    Single = 10,
    /// The next moment, spelled out as a string.
    Moment = 11,
    /// An array of the next so many items.
    Doubles = 12,
    Singles = 13,
}

impl Tag {
    fn of_number(number: usize) -> Option<Self> {
        use Tag::*;
        [
            Kept, Absent, Null, False, True, Number, Text, Json, FromId, Double, Single, Moment,
            Doubles, Singles,
        ]
        .get(number)
        .copied()
    }
}

/// The text that a new one can share its ends with. A list must have been [spelled](Column::with_lists_as_text).
fn text_of(cell: Cell<'_>) -> &str {
    if let Cell::Text(text) | Cell::Json(text) = cell { text } else { "" }
}

/// The values of the cells that are set, each in its section.
#[derive(Default)]
struct Sections<'a> {
    scale: Option<u8>,
    integers: Vec<i64>,
    texts: Vec<&'a str>,
    doubles: Vec<[u8; 8]>,
    singles: Vec<[u8; 4]>,
    spelling: Option<Spelling>,
    moments: Vec<Moment>,
    lengths: Vec<i64>,
    items: Vec<u8>,
}

impl<'a> Sections<'a> {
    #[inline(always)]
    fn add(&mut self, cell: Cell<'a>) -> Tag {
        if let Some(integer) = self.scale.and_then(|scale| scaled(cell, scale)) {
            self.integers.push(integer);
            return Tag::Number;
        }
        match cell {
            Cell::Absent => Tag::Absent,
            Cell::Null => Tag::Null,
            Cell::Bool(false) => Tag::False,
            Cell::Bool(true) => Tag::True,
            Cell::Number(number) => {
                self.doubles.push(number.to_le_bytes());
                Tag::Double
            }
            Cell::Single(number) => {
                self.singles.push(number.to_le_bytes());
                Tag::Single
            }
            Cell::Text(text) => {
                match self.spelling.and_then(|own| Moment::parse(text).filter(|it| it.1 == own)) {
                    Some((moment, _)) => {
                        self.moments.push(moment);
                        Tag::Moment
                    }
                    None => {
                        self.texts.push(text);
                        Tag::Text
                    }
                }
            }
            Cell::Json(text) => packed(text, &mut Vec::new())
                .and_then(|it| self.add_list(it))
                .unwrap_or_else(|| {
                    self.texts.push(text);
                    Tag::Json
                }),
            Cell::Doubles(_) | Cell::Singles(_) => self.add_list(cell).unwrap_or(Tag::Absent),
        }
    }

    fn add_list(&mut self, cell: Cell<'_>) -> Option<Tag> {
        let (tag, length, items) = match cell {
            Cell::Doubles(items) => (Tag::Doubles, items.len(), items.as_flattened()),
            Cell::Singles(items) => (Tag::Singles, items.len(), items.as_flattened()),
            _ => return None,
        };
        self.lengths.push(length as i64);
        self.items.extend_from_slice(items);
        Some(tag)
    }
}

/// Encodes the cells that `new` has at these positions, which ascend. `heads` has the rows' ids, and
/// the leaf's first row is at `first`. `old` has the cells that they replace, or is empty.
pub(super) fn encode(
    heads: &Rows,
    first: usize,
    new: &Column,
    positions: &[usize],
    old: &[Cell<'_>],
) -> Part {
    let id = |position| heads.get(position).map_or("", |head| head.id);
    let samples = [0, positions.len() / 2, positions.len().saturating_sub(1)];
    let samples = Vec::from_iter(
        samples.iter().filter_map(|&at| positions.get(at)).map(|&it| (id(it), new.cell(it))),
    );
    let pattern = IdPattern::find(&samples);
    let mut spellings = samples.iter().map(|it| Some(Moment::parse(text_of(it.1))?.1));
    let mut sections = Sections {
        scale: best_scale(positions.iter().map(|&it| new.cell(it))),
        spelling: spellings.next().flatten().filter(|&first| spellings.all(|it| it == Some(first))),
        ..Sections::default()
    };

    let (mut runs, mut next, mut old_texts) = (Vec::<(Tag, usize)>::new(), first, Vec::new());
    let mut from_id = pattern.map(IdReader::new);
    for (at, &position) in positions.iter().enumerate() {
        let cell = new.cell(position);
        let is_from_id = from_id.as_mut().is_some_and(|it| it.cell(id(position)) == Some(cell));
        let tag = if is_from_id { Tag::FromId } else { sections.add(cell) };
        if matches!(tag, Tag::Text | Tag::Json) {
            old_texts.extend(old.get(at).copied().map(text_of));
        }
        runs.extend((position > next).then(|| (Tag::Kept, position - next)));
        match runs.last_mut() {
            Some((last, rows)) if *last == tag => *rows += 1,
            _ => runs.push((tag, 1)),
        }
        next = position + 1;
    }
    if old.iter().any(|cell| matches!(cell, Cell::Doubles(_) | Cell::Singles(_))) {
        old_texts.clear();
    }

    let mut part = Part::default();
    let json_rows: usize = runs.iter().filter(|run| run.0 == Tag::Json).map(|run| run.1).sum();
    part.is_json = 2 * json_rows > sections.texts.len();
    put_count(&mut part.bytes, runs.len());
    runs.iter().for_each(|&(tag, rows)| put_count(&mut part.bytes, 16 * rows + tag as usize));
    part.bytes.extend(sections.scale.filter(|_| !sections.integers.is_empty()));
    put_integers(&mut part, &sections.integers);
    pattern.inspect(|pattern| pattern.put(&mut part.bytes));
    put_texts(&mut part, &sections.texts, &old_texts);
    put_floats(&mut part, &sections.doubles);
    put_floats(&mut part, &sections.singles);
    sections.spelling.inspect(|&it| put_moments(&mut part, it, &sections.moments));
    put_integers(&mut part, &sections.lengths);
    if !sections.items.is_empty() {
        part.cut();
        part.is_binary = true;
        part.bytes.extend(sections.items);
    }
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
    let divisor = *POWERS_OF_TEN.get(if numbers > 0 { reader.byte()?.into() } else { 0 })?;
    let integers = take_integers(&mut reader, numbers)?;
    integers.iter().fold(true, |all, it| all & (it.unsigned_abs() < INTEGER_LIMIT)).then_some(())?;
    let pattern =
        if count(&[Tag::FromId]) > 0 { Some(IdPattern::take(&mut reader)?) } else { None };
    let spelled = (count(textual) > 0 && Texts::need_old(reader))
        .then(|| column.with_lists_as_text())
        .flatten();
    let old = rows_of(textual)
        .flatten()
        .map(|position| text_of(spelled.as_ref().unwrap_or(column).cell(position)));
    let Texts { text, extents } = Texts::take(&mut reader, count(textual), old)?;
    let mut doubles = take_floats(&mut reader, count(&[Tag::Double]))?.into_iter();
    let mut singles = take_floats(&mut reader, count(&[Tag::Single]))?.into_iter();
    let (spelling, moments) = take_moments(&mut reader, count(&[Tag::Moment]))?;
    let mut lengths = take_integers(&mut reader, count(&[Tag::Doubles, Tag::Singles]))?.into_iter();

    let shift = column.text.len();
    if shift == 0 {
        column.text = text;
    } else {
        column.text.push_str(&text);
    }
    column.text.reserve(20 * moments.len());
    column.lists.reserve(reader.0.len());
    let (mut integers, mut moments) = (integers.into_iter(), moments.into_iter());
    let (mut extents, mut from_id) =
        (extents.iter().map(|it| it.shifted(shift)), pattern.map(IdReader::new));
    for Run { tag, rows } in runs {
        let slots = &mut column.slots[rows.clone()];
        match tag {
            Tag::Kept => {}
            Tag::Absent => slots.fill(Slot::Absent),
            Tag::Null => slots.fill(Slot::Null),
            Tag::False | Tag::True => slots.fill(Slot::Bool(*tag == Tag::True)),
            Tag::Number if divisor == 1.0 => {
                fill(slots, &mut integers, |it| Slot::Number((it as f64).to_le_bytes()))
            }
            Tag::Number => {
                fill(slots, &mut integers, |it| Slot::Number((it as f64 / divisor).to_le_bytes()))
            }
            Tag::Double => fill(slots, &mut doubles, Slot::Number),
            Tag::Single => fill(slots, &mut singles, Slot::Single),
            Tag::Text => fill(slots, &mut extents, Slot::Text),
            Tag::Json => {
                for (slot, extent) in slots.iter_mut().zip(&mut extents) {
                    let json = &column.text[extent.range()];
                    *slot = match json.starts_with(['[', '{']) {
                        true => Slot::Json(extent),
                        false => match Cell::take(json, &mut String::new())? {
                            (Cell::Number(number), "") => Slot::Number(number.to_le_bytes()),
                            _ => return None,
                        },
                    };
                }
            }
            Tag::Moment => {
                let mut last = None;
                for (slot, moment) in slots.iter_mut().zip(&mut moments) {
                    if last.is_none_or(|(same, _)| same != moment) {
                        let start = column.text.len();
                        moment.write(spelling, &mut column.text)?;
                        last = Some((moment, Extent::new(start..column.text.len())));
                    }
                    *slot = Slot::Text(last?.1);
                }
            }
            Tag::Doubles | Tag::Singles => {
                for (position, length) in rows.clone().zip(&mut lengths) {
                    let length = usize::try_from(length).ok()?;
                    column.slots[position] = column.store(match tag {
                        Tag::Doubles => Cell::Doubles(take_items(&mut reader, length)?),
                        _ => Cell::Singles(take_items(&mut reader, length)?),
                    });
                }
            }
            Tag::FromId => {
                let from_id = from_id.as_mut()?;
                for position in rows.clone() {
                    column.slots[position] = from_id.slot(heads.get(position)?.id, column)?;
                    (column.text.len() - shift <= MAX_LEAF_BYTES).then_some(())?;
                }
            }
        }
    }
    reader.finish()
}

#[inline]
fn fill<T>(slots: &mut [Slot], values: &mut impl Iterator<Item = T>, slot: impl Fn(T) -> Slot) {
    slots.iter_mut().zip(values).for_each(|(it, value)| *it = slot(value));
}
