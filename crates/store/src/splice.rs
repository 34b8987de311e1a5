//! What two texts have in common, so that a patch can hold only the rest.

/// How many bytes two texts share at the start.
#[inline]
pub(crate) fn common_prefix(old: &[u8], new: &[u8]) -> usize {
    old.iter().zip(new).take_while(|(a, b)| a == b).count()
}

/// How many bytes two texts share at the end.
#[inline]
pub(crate) fn common_suffix(old: &[u8], new: &[u8]) -> usize {
    old.iter().rev().zip(new.iter().rev()).take_while(|(a, b)| a == b).count()
}

/// How many bytes two texts share at the start, and how many of the rest at the end.
#[inline]
pub(crate) fn common_ends(old: &[u8], new: &[u8]) -> (usize, usize) {
    let prefix = common_prefix(old, new);
    (prefix, common_suffix(&old[prefix..], &new[prefix..]))
}
