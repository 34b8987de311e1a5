//! A list of integers, whose length the reader knows, by byte plane.
//!
//! ```text
//! integers = least (zigzag), u8 width, planes
//! ```
//!
//! Each integer is the least plus an offset of `width` bytes. The first plane has the lowest byte of
//! every offset, and so on. High planes are mostly alike, and so compress well.

use super::part::Part;
use crate::wire::{Reader, put_number};

/// The widest offset. Every integer that is stored is less than 2⁵² from zero.
const MAX_WIDTH: u8 = 7;

pub(super) fn put_integers(part: &mut Part, integers: &[i64]) {
    let (Some(&least), Some(&most)) = (integers.iter().min(), integers.iter().max()) else {
        return;
    };
    let width = (u64::BITS - most.abs_diff(least).leading_zeros()).div_ceil(8);
    put_number(&mut part.bytes, (least << 1 ^ least >> 63) as u64);
    part.bytes.push(width as u8);
    for plane in 0..width {
        part.cut();
        part.bytes.extend(integers.iter().map(|integer| ((integer - least) >> (8 * plane)) as u8));
    }
}

/// The caller must have put a limit on `count`. An empty list takes no bytes.
pub(super) fn take_integers(reader: &mut Reader<'_>, count: usize) -> Option<Vec<i64>> {
    if count == 0 {
        return Some(Vec::new());
    }
    let zigzag = reader.number().filter(|&number| number < 1 << 53)? as i64;
    let mut integers = vec![zigzag >> 1 ^ -(zigzag & 1); count];
    for plane in 0..reader.byte().filter(|&width| width <= MAX_WIDTH)? {
        for (integer, &byte) in integers.iter_mut().zip(reader.bytes(count)?) {
            *integer += i64::from(byte) << (8 * plane);
        }
    }
    Some(integers)
}
