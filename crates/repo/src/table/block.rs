//! Some sorted rows, in memory or in a temporary file, with enough of their ids at hand to cut them into ranges.

use std::fs::File;
use std::io::{self, Seek, SeekFrom, Write};
use std::ops::Range;
use std::sync::{Arc, Mutex, PoisonError};

use attestory_store::Columns;
use attestory_tree::shape::LEAF_MAX_ENTRIES;

use super::align::Ids;
use super::sorted::{RowSource, Sorted};
use crate::model::{Error, Result};

/// A block has a sample for about every so many bytes of its rows.
pub(super) const SAMPLE_BYTES: usize = 64 << 10;
/// A block in a file is small, since a merge holds one of each spill.
const SPILLED_BYTES: usize = 256 << 10;
/// With fewer rows, a wide table would be mostly the names of its columns.
const MIN_SPILLED_ROWS: usize = 64;

/// A row's id and source, by which it sorts.
pub(super) type SortKey = (String, RowSource);

pub(super) fn scratch_error(error: io::Error) -> Error {
    Error::io("a temporary file")(error)
}

pub(crate) struct Block {
    pub(super) first: SortKey,
    pub(super) last: SortKey,
    pub(super) samples: Vec<SortKey>,
    pub(super) row_bytes: usize,
    rows: Mutex<Place>,
}

enum Place {
    Memory(Arc<Sorted>),
    File { file: Arc<File>, offset: u64, length: usize },
}

/// A block that is ready to be written to a file.
pub(super) struct Packed(Block, Vec<u8>);

impl Block {
    /// There is none for no rows.
    pub(super) fn new(rows: Sorted) -> Option<Self> {
        let count = rows.len();
        Self::of_range(&rows.into(), 0..count)
    }

    fn of_range(rows: &Arc<Sorted>, positions: Range<usize>) -> Option<Self> {
        let key = |at: usize| Some((rows.ids().get(at)?.id.to_owned(), rows.sources[at]));
        let (first, last) = (key(positions.start)?, key(positions.end.checked_sub(1)?)?);
        let row_bytes = rows.row_bytes();
        let step = (SAMPLE_BYTES / row_bytes.max(1)).max(1);
        // Blocks start at different rows, or the samples of like blocks would bunch together.
        let start = (first.1.0.wrapping_mul(0x9E37_79B9_7F4A_7C15) >> 40) as usize % step;
        let samples = positions.skip(start).step_by(step).filter_map(key).collect();
        Some(Self {
            first,
            last,
            samples,
            row_bytes,
            rows: Mutex::new(Place::Memory(rows.clone())),
        })
    }

    /// Cuts rows into blocks for a file. Each has its sources, its columns, and a CRC-32 of both.
    pub(super) fn pack(rows: Sorted) -> Result<Vec<Packed>> {
        let step =
            (SPILLED_BYTES / rows.row_bytes().max(1)).clamp(MIN_SPILLED_ROWS, LEAF_MAX_ENTRIES);
        let (count, rows) = (rows.len().div_ceil(step), Arc::new(rows));
        let pack = |number: usize| {
            let positions = number * rows.len() / count..(number + 1) * rows.len() / count;
            let mut bytes = rows.columns.to_bytes(positions.clone())?;
            bytes.extend(rows.sources[positions.clone()].iter().flat_map(|it| it.0.to_le_bytes()));
            bytes.extend((positions.len() as u32).to_le_bytes());
            bytes.extend(crc32fast::hash(&bytes).to_le_bytes());
            Some(Packed(Self::of_range(&rows, positions)?, bytes))
        };
        let packed = (0..count).map(pack).collect::<Option<_>>();
        packed.ok_or_else(|| scratch_error(io::Error::other("some rows are too large for it")))
    }

    /// Its rows, which are read once and then stay in memory.
    pub(super) fn rows(&self) -> Result<Arc<Sorted>> {
        let mut place = self.rows.lock().unwrap_or_else(PoisonError::into_inner);
        place.read().inspect(|rows| *place = Place::Memory(rows.clone()))
    }

    /// Its rows, which it does not keep.
    pub(crate) fn read(&self) -> Result<Arc<Sorted>> {
        self.rows.lock().unwrap_or_else(PoisonError::into_inner).read()
    }
}

impl Place {
    fn read(&self) -> Result<Arc<Sorted>> {
        match self {
            Self::Memory(rows) => Ok(rows.clone()),
            Self::File { file, offset, length } => {
                Ok(read(file, *offset, *length).map_err(scratch_error)?.into())
            }
        }
    }
}

impl Packed {
    /// Appends it to a file, which no other thread may use meanwhile.
    pub(super) fn write(self, file: &Arc<File>) -> Result<Block> {
        let (Self(block, bytes), mut out) = (self, &**file);
        let offset = out.seek(SeekFrom::End(0)).map_err(scratch_error)?;
        out.write_all(&bytes).map_err(scratch_error)?;
        Ok(Block {
            rows: Mutex::new(Place::File { file: file.clone(), offset, length: bytes.len() }),
            ..block
        })
    }
}

fn read(file: &File, offset: u64, length: usize) -> io::Result<Sorted> {
    let mut bytes = vec![0; length];
    attestory_disk::read_at(file, offset, &mut bytes)?;
    unpack(&bytes).ok_or_else(|| io::Error::other("it did not read back as it was written"))
}

fn unpack(bytes: &[u8]) -> Option<Sorted> {
    let (bytes, _) = bytes
        .split_last_chunk()
        .filter(|(rest, crc)| crc32fast::hash(rest).to_le_bytes() == **crc)?;
    let (bytes, count) = bytes.split_last_chunk()?;
    let (columns, sources) =
        bytes.split_at(bytes.len().checked_sub(8 * u32::from_le_bytes(*count) as usize)?);
    let sources =
        sources.as_chunks().0.iter().map(|it| RowSource(u64::from_le_bytes(*it))).collect();
    Some(Sorted { columns: Columns::from_bytes(columns)?.into(), sources, has_repeats: true })
}
