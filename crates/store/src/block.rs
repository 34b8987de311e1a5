//! An object is stored as one or more blocks, each compressed and checksummed apart.
//!
//! ```text
//! block = u8 flags (1: zstd, 2: more follow, 4: raw DEFLATE), u32 raw length, payload, u32 CRC-32
//! ```
//!
//! The checksum covers the object's key and the block's number too, so a block read from the wrong
//! place is caught like a damaged one.

use std::borrow::Cow;
use std::fmt;

use attestory_tree::Hash;

use crate::compression::Codec;
use crate::{Error, Result};

/// Every block but an object's last holds exactly this much of it.
pub(crate) const BLOCK_BYTES: usize = 4 << 20;
/// Only files are larger, and they are streamed.
pub(crate) const MAX_BLOCKS: u32 = 64;
const HEADER_BYTES: usize = 5;
pub(crate) const OVERHEAD_BYTES: usize = HEADER_BYTES + 4;
const ZSTD: u8 = 1;
const MORE: u8 = 2;
const DEFLATE: u8 = 4;

/// What an object is. The numbers are part of the format.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
#[non_exhaustive]
pub enum Kind {
    /// An interior tree node.
    Node = 1,
    /// A leaf's rows, under the hash of its node.
    Leaf = 2,
    /// The data of a record too large to stand in its leaf, under the record's hash.
    Record = 3,
    /// A file.
    File = 4,
    /// A schema.
    Schema = 5,
    /// A version's root.
    Root = 6,
    /// A version's private set.
    PrivateSet = 7,
    /// A commit's header.
    Header = 8,
    /// A commit's payload, under the commit's id.
    Payload = 9,
    /// A leaf of the log, under the hash of its index.
    LogLeaf = 10,
    /// How many records reference each file, under the version's hash.
    References = 11,
    /// The list of what has been withheld.
    Withholdings = 12,
    /// The choices made so far in a merge that has conflicts.
    Choices = 13,
}

impl Kind {
    const NAMED: [(Self, &str); 13] = [
        (Self::Node, "tree node"),
        (Self::Leaf, "leaf"),
        (Self::Record, "record"),
        (Self::File, "file"),
        (Self::Schema, "schema"),
        (Self::Root, "version root"),
        (Self::PrivateSet, "private set"),
        (Self::Header, "commit"),
        (Self::Payload, "payload of commit"),
        (Self::LogLeaf, "log leaf"),
        (Self::References, "file references of version"),
        (Self::Withholdings, "list of withholdings"),
        (Self::Choices, "list of merge choices"),
    ];

    pub(crate) fn from_byte(byte: u8) -> Option<Self> {
        Some(Self::NAMED.get(usize::from(byte).checked_sub(1)?)?.0)
    }

    /// The key of the object of this kind under `hash`.
    pub fn key(self, hash: Hash) -> Key {
        Key { hash, kind: self }
    }
}

/// An object's name.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Key {
    /// Its hash. Keys sort by this first, so they spread evenly over an index.
    pub hash: Hash,
    /// What it is.
    pub kind: Kind,
}

impl fmt::Display for Key {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} {}", Kind::NAMED[self.kind as usize - 1].1, self.hash)
    }
}

fn codec_of(flags: u8) -> Codec {
    match flags & (ZSTD | DEFLATE) {
        0 => Codec::None,
        DEFLATE => Codec::Deflate,
        _ => Codec::Zstd,
    }
}

/// A block as it is stored, whose checksum is right.
#[derive(Clone, Debug)]
pub(crate) struct Block(Vec<u8>);

fn checksum(key: &Key, number: u32, bytes: &[u8]) -> [u8; 4] {
    let mut hasher = crc32fast::Hasher::new();
    for part in [&key.hash.0[..], &[key.kind as u8], &number.to_be_bytes(), bytes] {
        hasher.update(part);
    }
    hasher.finalize().to_be_bytes()
}

/// What a block's checksum takes from its key and number.
pub(crate) fn fingerprint(key: &Key, number: u32) -> u32 {
    u32::from_be_bytes(checksum(key, number, &[]))
}

/// The length of the block that `bytes` start with, and the [`fingerprint`] of the key that it was
/// stored under. A CRC can be run backwards, so this needs no index.
pub(crate) fn identify(bytes: &[u8]) -> Option<(usize, u32)> {
    const POLYNOMIAL: u32 = 0xEDB8_8320;
    let (&[flags, ref length @ ..], payload) = bytes.split_first_chunk::<HEADER_BYTES>()?;
    let raw_length = Some(u32::from_be_bytes(*length) as usize).filter(|&it| it <= BLOCK_BYTES)?;
    let payload_bytes = codec_of(flags).packed_length(payload, raw_length)?;
    let (covered, rest) = bytes.split_at_checked(HEADER_BYTES.checked_add(payload_bytes)?)?;
    let mut register = !u32::from_be_bytes(*rest.first_chunk()?);
    for &byte in covered.iter().rev() {
        for _ in 0..8 {
            let carry = register >> 31;
            register = ((register ^ (carry * POLYNOMIAL)) << 1) | carry;
        }
        register ^= u32::from(byte);
    }
    Some((payload_bytes + OVERHEAD_BYTES, !register))
}

impl Block {
    /// A block whose key is not known, so that its checksum cannot be checked.
    pub(crate) fn unchecked(bytes: Vec<u8>) -> Option<Self> {
        let block = Self(bytes);
        (block.0.len() >= OVERHEAD_BYTES && block.raw_length() <= BLOCK_BYTES).then_some(block)
    }

    /// It is compressed with `codec` if that helps.
    pub(crate) fn pack(key: &Key, number: u32, raw: &[u8], more: bool, codec: Codec) -> Self {
        let smaller = codec.compress(raw);
        let (payload, flag) = match (&smaller, codec) {
            (Some(smaller), Codec::Zstd) => (&smaller[..], ZSTD),
            (Some(smaller), Codec::Deflate) => (&smaller[..], DEFLATE),
            _ => (raw, 0),
        };
        let mut bytes = Vec::with_capacity(payload.len() + OVERHEAD_BYTES);
        bytes.push(flag + u8::from(more) * MORE);
        bytes.extend((raw.len() as u32).to_be_bytes());
        bytes.extend_from_slice(payload);
        bytes.extend(checksum(key, number, &bytes));
        Self(bytes)
    }

    pub(crate) fn pack_object(key: &Key, raw: &[u8], codec: Codec) -> Result<Vec<Self>> {
        let count = raw.len().div_ceil(BLOCK_BYTES).max(1);
        if count > MAX_BLOCKS as usize {
            return Err(Error::TooLarge(key.to_string()));
        }
        let part = |n: usize| &raw[n * BLOCK_BYTES..raw.len().min((n + 1) * BLOCK_BYTES)];
        Ok((0..count).map(|n| Self::pack(key, n as u32, part(n), n + 1 < count, codec)).collect())
    }

    pub(crate) fn check(key: &Key, number: u32, bytes: Vec<u8>) -> Option<Self> {
        let (covered, sum) = bytes.split_last_chunk()?;
        (covered.len() >= HEADER_BYTES && *sum == checksum(key, number, covered)).then_some(())?;
        let block = Self(bytes);
        let whole = block.raw_length() == BLOCK_BYTES;
        (whole || block.raw_length() < BLOCK_BYTES && !block.has_more()).then_some(block)
    }

    pub(crate) fn bytes(&self) -> &[u8] {
        &self.0
    }

    pub(crate) fn has_more(&self) -> bool {
        self.0[0] & MORE != 0
    }

    pub(crate) fn raw_length(&self) -> usize {
        u32::from_be_bytes([self.0[1], self.0[2], self.0[3], self.0[4]]) as usize
    }

    pub(crate) fn codec(&self) -> Codec {
        codec_of(self.0[0])
    }

    pub(crate) fn unpack(&self) -> Option<Cow<'_, [u8]>> {
        self.codec().decompress(&self.0[HEADER_BYTES..self.0.len() - 4], self.raw_length())
    }
}
