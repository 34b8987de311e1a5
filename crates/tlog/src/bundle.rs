//! Entry bundles: each entry after its length as a big-endian u16.

use crate::{Error, Result};

/// The longest entry.
pub const MAX_ENTRY_BYTES: usize = u16::MAX as usize;
pub(crate) const MAX_BUNDLE_BYTES: u64 = 256 * (2 + MAX_ENTRY_BYTES as u64);

pub(crate) fn check(entry: &[u8]) -> Result<u16> {
    entry.len().try_into().map_err(|_| Error::EntryTooLong(entry.len()))
}

pub(crate) fn push(bundle: &mut Vec<u8>, entry: &[u8]) -> Result<()> {
    bundle.extend(check(entry)?.to_be_bytes());
    bundle.extend_from_slice(entry);
    Ok(())
}

/// The entries, if the bytes are a whole number of them and no more than a bundle holds.
pub(crate) fn decode(mut bundle: &[u8]) -> Option<Vec<&[u8]>> {
    let mut entries = Vec::new();
    while !bundle.is_empty() && entries.len() < 256 {
        let (length, rest) = bundle.split_first_chunk()?;
        let entry;
        (entry, bundle) = rest.split_at_checked(u16::from_be_bytes(*length).into())?;
        entries.push(entry);
    }
    bundle.is_empty().then_some(entries)
}
