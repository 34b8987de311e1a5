//! Numbers as scaled integers where they have few digits, and otherwise in binary.
//!
//! ```text
//! floats = u8 0, items                      each of 8 or of 4 bytes, little-endian
//!        | u8 1, count, items, positions    a dictionary
//! ```

use attestory_tree::json::{Cell, POWERS_OF_TEN};

use super::integers::{put_integers, take_integers};
use super::part::Part;
use super::texts::dictionary;
use crate::wire::{Reader, put_count};

/// Every scaled integer is nearer than this to zero.
pub(super) const INTEGER_LIMIT: u64 = 1 << 52;
/// The scale is chosen from at most so many of a column's numbers.
const SAMPLES: usize = 48;

/// The integer that gives a number when it is divided by ten to the power of `scale`, if there is one.
#[inline]
pub(super) fn scaled(cell: Cell<'_>, scale: u8) -> Option<i64> {
    let power = POWERS_OF_TEN[usize::from(scale)];
    let nearest = |number: f64| (number * power + 0.5_f64.copysign(number)) as i64;
    match cell {
        Cell::Number(number) if scale == 0 => Some(number as i64)
            .filter(|&it| it as f64 == number && it.unsigned_abs() < INTEGER_LIMIT),
        Cell::Number(number) => Some(nearest(number))
            .filter(|&it| it.unsigned_abs() < 1_000_000_000_000_000 && it as f64 / power == number),
        // No two numbers of up to six digits round to the same single.
        Cell::Single(number) => Some(nearest(number.into()))
            .filter(|&it| it.unsigned_abs() < 1_000_000 && (it as f64 / power) as f32 == number),
        _ => None,
    }
}

/// The scale at which these cells' numbers take the fewest bits, unless all had better be in binary.
pub(super) fn best_scale<'a>(cells: impl ExactSizeIterator<Item = Cell<'a>>) -> Option<u8> {
    let (scales, step) = (0..POWERS_OF_TEN.len() as u8, cells.len().div_ceil(SAMPLES).max(1));
    // For each sample, the least scale that holds it, and its bits in binary.
    let sample = |cell| match cell {
        Cell::Number(_) | Cell::Single(_) => Some((
            scales.clone().find(|&scale| scaled(cell, scale).is_some()),
            if matches!(cell, Cell::Single(_)) { 32 } else { 64 },
        )),
        _ => None,
    };
    let samples = Vec::from_iter(cells.step_by(step).filter_map(sample));
    let bits = |scale: &Option<u8>| -> usize {
        let of_one = |&(own, binary): &(Option<u8>, usize)| match (own, *scale) {
            (Some(own), Some(scale)) if own <= scale => 4 + usize::from(scale) * 10 / 3,
            (_, None) => binary,
            // A number that is unlike its neighbours also costs two runs.
            _ => binary + 16,
        };
        samples.iter().map(of_one).sum()
    };
    let most = samples.iter().filter_map(|it| it.0).max().unwrap_or(0);
    (0..=most).map(Some).chain([None]).min_by_key(bits).flatten()
}

pub(super) fn put_floats<const N: usize>(part: &mut Part, items: &[[u8; N]]) {
    if items.is_empty() {
        return;
    }
    part.cut();
    let Some((words, positions)) = dictionary(items) else {
        part.bytes.push(0);
        part.is_binary = true;
        return part.bytes.extend_from_slice(items.as_flattened());
    };
    part.bytes.push(1);
    put_count(&mut part.bytes, words.len());
    part.bytes.extend_from_slice(words.as_flattened());
    put_integers(part, &positions);
}

/// The caller must have put a limit on `count`.
pub(super) fn take_floats<const N: usize>(
    reader: &mut Reader<'_>,
    count: usize,
) -> Option<Vec<[u8; N]>> {
    if count == 0 {
        return Some(Vec::new());
    }
    match reader.byte()? {
        0 => take_items(reader, count).map(Vec::from),
        1 => {
            let size = reader.count(count)?;
            let words = take_items(reader, size)?;
            let word = |position| words.get(usize::try_from(position).ok()?).copied();
            take_integers(reader, count)?.into_iter().map(word).collect()
        }
        _ => None,
    }
}

/// Fails for an infinity, a NaN or a negative zero, since JSON has none of them.
pub(super) fn take_items<'a, const N: usize>(
    reader: &mut Reader<'a>,
    count: usize,
) -> Option<&'a [[u8; N]]> {
    let bytes = reader.bytes(count.checked_mul(N)?)?;
    // These have no early exit, so that they are vectorised.
    let are_sound = match N {
        4 => {
            bytes.as_chunks().0.iter().map(|it| u32::from_le_bytes(*it)).fold(true, |all, bits| {
                all & (bits << 1 < f32::INFINITY.to_bits() << 1) & (bits != (-0.0_f32).to_bits())
            })
        }
        _ => {
            bytes.as_chunks().0.iter().map(|it| u64::from_le_bytes(*it)).fold(true, |all, bits| {
                all & (bits << 1 < f64::INFINITY.to_bits() << 1) & (bits != (-0.0_f64).to_bits())
            })
        }
    };
    are_sound.then_some(bytes.as_chunks().0)
}

/// Whether canonical JSON is an array of numbers alone, though it may start like one.
pub(crate) fn is_list_of_numbers(json: &str) -> bool {
    let in_list = |byte: u8| matches!(byte, b'0'..=b'9' | b',' | b'.' | b'-' | b'+' | b'e');
    json.strip_prefix('[')
        .and_then(|it| it.strip_suffix(']'))
        .is_some_and(|it| it.bytes().all(in_list))
}

/// A JSON array as a list in binary, if that gives back its text and is smaller than the text once
/// both are compressed. The list's bytes go in `buffer`.
pub(super) fn packed<'b>(json: &str, buffer: &'b mut Vec<u8>) -> Option<Cell<'b>> {
    (json.len() >= 64 && is_list_of_numbers(json)).then_some(())?;
    let items = json[1..json.len() - 1].split(',');
    let text_per_item = json.len() / items.clone().count();
    buffer.clear();
    // A single has at most nine digits.
    let cell = if (9..17).contains(&text_per_item) {
        items.clone().try_for_each(|it| {
            it.parse().ok().map(|it: f32| buffer.extend((it + 0.0).to_le_bytes()))
        })?;
        Cell::Singles(take_items(&mut Reader(buffer), buffer.len() / 4)?)
    } else {
        (text_per_item >= 17).then_some(())?;
        items.clone().try_for_each(|it| {
            it.parse().ok().map(|it: f64| buffer.extend((it + 0.0).to_le_bytes()))
        })?;
        Cell::Doubles(take_items(&mut Reader(buffer), buffer.len() / 8)?)
    };
    (cell.canonical() == json).then_some(cell)
}
