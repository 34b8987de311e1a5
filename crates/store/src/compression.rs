//! Whole buffers to and from zstd and raw DEFLATE, with one context of each for a thread.

use std::borrow::Cow;
use std::cell::RefCell;

use libdeflater::{CompressionLvl, Compressor, Decompressor};
use zstd::zstd_safe::{self, CCtx, DCtx};

pub(crate) const ZSTD_LEVEL: i32 = 1;
const DEFLATE_LEVEL: i32 = 1;
/// Anything shorter is left as it is.
const MIN_BYTES: usize = 128;

thread_local! {
    static ZSTD: RefCell<CCtx<'static>> = RefCell::new(CCtx::create());
    static UNZSTD: RefCell<DCtx<'static>> = RefCell::new(DCtx::create());
    static DEFLATE: RefCell<Compressor> = RefCell::new(Compressor::new(CompressionLvl::new(DEFLATE_LEVEL).unwrap_or_default()));
    static INFLATE: RefCell<Decompressor> = RefCell::new(Decompressor::new());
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
            Self::Deflate => {
                let mut raw = vec![0; length];
                let count =
                    INFLATE.with_borrow_mut(|it| it.deflate_decompress(packed, &mut raw)).ok()?;
                raw.truncate(count);
                raw.into()
            }
        };
        (raw.len() == length).then_some(raw)
    }

    /// How many of `bytes` are the compressed form of `length` raw bytes.
    pub(crate) fn packed_length(self, bytes: &[u8], length: usize) -> Option<usize> {
        match self {
            Self::None => Some(length),
            Self::Zstd => zstd_safe::find_frame_compressed_size(bytes).ok(),
            // The quicker library does not say where a stream ends.
            Self::Deflate => {
                let (mut stream, mut raw) =
                    (flate2::Decompress::new(false), Vec::with_capacity(length));
                let status =
                    stream.decompress_vec(bytes, &mut raw, flate2::FlushDecompress::Finish).ok()?;
                (status == flate2::Status::StreamEnd).then_some(stream.total_in() as usize)
            }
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
    let mut packed = vec![0; room];
    let length = DEFLATE.with_borrow_mut(|it| it.deflate_compress(raw, &mut packed)).ok()?;
    packed.truncate(length);
    Some(packed)
}
