//! Where nodes end (§§7, 8.1).

use crate::Hash;

/// Trailing zero bits of a key's boundary hash that end a leaf.
pub const LEAF_BOUNDARY_BITS: u32 = 10;
/// Further bits for each interior level.
pub const INTERIOR_BOUNDARY_BITS_STEP: u32 = 6;
/// The most entries in a leaf.
pub const LEAF_MAX_ENTRIES: usize = 8192;
/// The most children of an interior node.
pub const INTERIOR_MAX_CHILDREN: usize = 1024;

/// The boundary hash u(k).
pub fn boundary_hash(key: &str) -> u64 {
    let [a, b, c, d, e, f, g, h, ..] = Hash::of(key).0;
    u64::from_be_bytes([a, b, c, d, e, f, g, h])
}

/// The most entries or children of a node at `level`. Leaves are level 0.
pub fn capacity(level: u8) -> usize {
    if level == 0 { LEAF_MAX_ENTRIES } else { INTERIOR_MAX_CHILDREN }
}

/// Whether a node at `level` ends after `key`, when that makes `length` entries or children.
pub fn ends_node(level: u8, key: &str, length: usize) -> bool {
    let bits = LEAF_BOUNDARY_BITS + INTERIOR_BOUNDARY_BITS_STEP * u32::from(level);
    length >= capacity(level) || boundary_hash(key).trailing_zeros() >= bits
}
