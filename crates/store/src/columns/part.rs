//! A part holds a leaf's new ids, its whole rows, or one column. Each can be compressed apart, so
//! that a reader passes over the columns that it does not want.
//!
//! ```text
//! part = 2 × length, bytes
//!      | 2 × length + 1, raw length, zstd frames
//! ```

use std::borrow::Cow;

use super::MAX_LEAF_BYTES;
use crate::compression::{Codec, ZSTD_LEVEL, zstd};
use crate::wire::{Reader, put_count};

/// A shorter stretch does not pay for a frame of its own.
const MIN_FRAME_BYTES: usize = 256;
/// So much of a long run of binary numbers is tried first.
const SAMPLE_BYTES: usize = 16 << 10;
/// Arrays and objects repeat short pieces, which the usual level does not look for.
const ZSTD_LEVEL_FOR_JSON: i32 = 3;

/// A part that is being written.
#[derive(Default)]
pub(super) struct Part {
    pub(super) bytes: Vec<u8>,
    /// Where its frames end, but for the last.
    cuts: Vec<usize>,
    /// Whether it is mostly JSON text.
    pub(super) is_json: bool,
    /// Whether it has numbers in binary, which seldom shrink by enough to repay the time.
    pub(super) is_binary: bool,
}

impl From<Vec<u8>> for Part {
    fn from(bytes: Vec<u8>) -> Self {
        Self { bytes, ..Self::default() }
    }
}

impl Part {
    /// Says that what follows is unlike what came before, and compresses better by itself.
    pub(super) fn cut(&mut self) {
        if self.bytes.len() >= self.cuts.last().unwrap_or(&0) + MIN_FRAME_BYTES {
            self.cuts.push(self.bytes.len());
        }
    }

    pub(super) fn write_plain(&self, out: &mut Vec<u8>) {
        put_count(out, 2 * self.bytes.len());
        out.extend_from_slice(&self.bytes);
    }

    pub(super) fn write_compressed(&self, out: &mut Vec<u8>) {
        let Some(frames) = self.frames() else { return self.write_plain(out) };
        put_count(out, 2 * frames.len() + 1);
        put_count(out, self.bytes.len());
        out.extend(frames);
    }

    fn frames(&self) -> Option<Vec<u8>> {
        (self.bytes.len() >= MIN_FRAME_BYTES / 4).then_some(())?;
        let is_worth_it = |packed, raw| packed + if self.is_binary { raw / 8 } else { 0 } < raw;
        if self.is_binary && self.bytes.len() > 4 * SAMPLE_BYTES {
            let sample = &self.bytes[self.bytes.len() - SAMPLE_BYTES..];
            is_worth_it(zstd(sample, ZSTD_LEVEL)?.len(), SAMPLE_BYTES).then_some(())?;
        }
        let (mut frames, mut start) = (Vec::new(), 0);
        let level = if self.is_json { ZSTD_LEVEL_FOR_JSON } else { ZSTD_LEVEL };
        for &end in self.cuts.iter().chain([&self.bytes.len()]) {
            if start < end {
                frames.extend(zstd(&self.bytes[start..end], level)?);
            }
            start = end;
        }
        is_worth_it(frames.len(), self.bytes.len()).then_some(frames)
    }
}

/// A part as it is stored.
#[derive(Clone, Copy)]
pub(super) struct StoredPart<'a> {
    bytes: &'a [u8],
    pub(super) raw_length: usize,
    pub(super) is_compressed: bool,
}

impl<'a> StoredPart<'a> {
    pub(super) fn take(reader: &mut Reader<'a>) -> Option<Self> {
        let header = reader.count(2 * MAX_LEAF_BYTES)?;
        let (length, is_compressed) = (header / 2, header % 2 == 1);
        let raw_length = if is_compressed { reader.count(MAX_LEAF_BYTES)? } else { length };
        Some(Self { bytes: reader.bytes(length)?, raw_length, is_compressed })
    }

    pub(super) fn open(self) -> Option<Cow<'a, [u8]>> {
        let codec = if self.is_compressed { Codec::Zstd } else { Codec::None };
        codec.decompress(self.bytes, self.raw_length)
    }
}
