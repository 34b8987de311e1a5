//! Whole buffers to and from zstd and raw DEFLATE, with one context of each for a thread.

use std::borrow::Cow;
use std::cell::RefCell;

use flate2::{Compress, Compression, Decompress, FlushCompress, FlushDecompress, Status};
use zstd::zstd_safe::{self, CCtx, DCtx};

pub(crate) const ZSTD_LEVEL: i32 = 1;
const DEFLATE_LEVEL: u32 = 3;
/// Anything shorter is left as it is.
const MIN_BYTES: usize = 128;

thread_local! {
    static ZSTD: RefCell<CCtx<'static>> = RefCell::new(CCtx::create());
    static UNZSTD: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
    static DEFLATE: RefCell<Compress> =
        RefCell::new(Compress::new(Compression::new(DEFLATE_LEVEL), false));
    static INFLATE: RefCell<Decompress> = RefCell::new(Decompress::new(false));
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Codec {
    None,
    Zstd,
    Deflate,
}

impl Codec {
    /// `raw` compressed, if that saves a sixteenth of it.
    pub(crate) fn compress(self, raw: &[u8]) -> Option<Vec<u8>> {
        const LARGE_BYTES: usize = 1 << 20;
        let room = raw.len() - raw.len() / 16;
        let smaller = match self {
            _ if raw.len() < MIN_BYTES => None,
            Self::None => None,
            Self::Zstd => zstd(raw, ZSTD_LEVEL),
            // DEFLATE is slow to find that a large file cannot be compressed, and zstd is quick.
            Self::Deflate if raw.len() > LARGE_BYTES && zstd(raw, ZSTD_LEVEL)?.len() > room => None,
            Self::Deflate => deflate(raw, room),
        };
        smaller.filter(|it| it.len() <= room)
    }

    /// The `length` bytes that `packed` holds. The caller must have put a limit on `length`.
    pub(crate) fn decompress(self, packed: &[u8], length: usize) -> Option<Cow<'_, [u8]>> {
        let raw: Cow<'_, [u8]> = match self {
            Self::None => packed.into(),
            Self::Zstd => {
                let mut raw = Vec::with_capacity(length);
                UNZSTD.with_borrow_mut(|zstd| zstd.decompress(&mut raw, packed)).ok()?;
                raw.into()
            }
            Self::Deflate => inflate(packed, length).filter(|it| it.1 == packed.len())?.0.into(),
        };
        (raw.len() == length).then_some(raw)
    }

    /// How many of `bytes` are the compressed form of `length` raw bytes.
    pub(crate) fn packed_length(self, bytes: &[u8], length: usize) -> Option<usize> {
        match self {
            Self::None => Some(length),
            Self::Zstd => zstd_safe::find_frame_compressed_size(bytes).ok(),
            Self::Deflate => inflate(bytes, length).map(|(_, used)| used),
        }
    }
}

/// One frame. Frames that are put end to end decompress as one.
pub(crate) fn zstd(raw: &[u8], level: i32) -> Option<Vec<u8>> {
    let mut frame = Vec::with_capacity(zstd_safe::compress_bound(raw.len()));
    ZSTD.with_borrow_mut(|zstd| zstd.compress(&mut frame, raw, level)).ok()?;
    Some(frame)
}

fn deflate(raw: &[u8], room: usize) -> Option<Vec<u8>> {
    DEFLATE.with_borrow_mut(|deflate| {
        let mut packed = Vec::with_capacity(room);
        deflate.reset();
        let status = deflate.compress_vec(raw, &mut packed, FlushCompress::Finish).ok()?;
        (status == Status::StreamEnd).then_some(packed)
    })
}

/// Gives the raw bytes, and how many of `bytes` held them.
fn inflate(bytes: &[u8], length: usize) -> Option<(Vec<u8>, usize)> {
    INFLATE.with_borrow_mut(|inflate| {
        let mut raw = Vec::with_capacity(length);
        inflate.reset(false);
        let status = inflate.decompress_vec(bytes, &mut raw, FlushDecompress::Finish).ok()?;
        (status == Status::StreamEnd).then_some((raw, inflate.total_in() as usize))
    })
}
