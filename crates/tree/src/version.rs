//! Access sets and version roots (§§9, 10).

use std::collections::BTreeMap;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value, json};

use crate::json::{MAX_SAFE_INTEGER, Rules, canonical, parse};
use crate::record::check_type;
use crate::{Hash, VersionHash};

/// A tree's root and totals.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct Tree {
    /// The root node's hash, unless the tree is empty.
    pub root: Option<Hash>,
    /// How many entries it has.
    pub count: u64,
    /// The sum of their sizes.
    pub bytes: u64,
}

impl Tree {
    /// The tree with no entries.
    pub const EMPTY: Self = Self { root: None, count: 0, bytes: 0 };

    fn is_valid(&self) -> bool {
        (*self == Self::EMPTY || self.root.is_some() && self.count > 0)
            && self.count.max(self.bytes) <= MAX_SAFE_INTEGER
    }
}

/// One type within one access set.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct TypeEntry {
    /// The hash of the type's schema.
    pub schema: Hash,
    /// The set's records of the type.
    #[serde(flatten)]
    pub tree: Tree,
}

/// The public or the private part of a version.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct AccessSet {
    /// The set's types, by slug.
    pub types: BTreeMap<String, TypeEntry>,
    /// The set's files.
    pub files: Tree,
}

impl AccessSet {
    /// Whether the set lists no type and no file.
    pub fn is_empty(&self) -> bool {
        self.types.is_empty() && self.files.root.is_none()
    }

    /// The set's records of a type, which are none if it does not list the type.
    pub fn tree(&self, slug: &str) -> Tree {
        self.types.get(slug).map_or(Tree::EMPTY, |entry| entry.tree)
    }

    fn check(&self) -> Result<(), InvalidVersion> {
        let mut trees = self.types.values().map(|entry| &entry.tree).chain([&self.files]);
        require(trees.all(Tree::is_valid), "has totals that contradict a tree's root")?;
        require(self.types.keys().all(|slug| check_type(slug).is_ok()), "has an invalid type")
    }
}

/// The private set, with the salt that hides it behind its commitment.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct PrivateSet {
    /// The types and files.
    #[serde(flatten)]
    pub set: AccessSet,
    /// 32 random bytes, chosen once for the collection.
    pub salt: Hash,
}

impl PrivateSet {
    /// The canonical form.
    pub fn encode(&self) -> String {
        canonical(&json!(self))
    }

    /// What a root holds for this set: nothing if it is empty.
    pub fn commitment(&self) -> Option<Hash> {
        (!self.set.is_empty()).then(|| Hash::of(self.encode()))
    }

    /// Reads a private set, with a receiver's checks.
    pub fn decode(bytes: &[u8], commitment: &Hash) -> Result<Self, InvalidVersion> {
        let private = decode(bytes, commitment, Self::encode)?;
        require(!private.set.is_empty(), "is an empty private set")?;
        private.set.check()?;
        Ok(private)
    }
}

/// The root of a version.
#[derive(Clone, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Root {
    /// The publisher's description of the data.
    pub metadata: Option<Map<String, Value>>,
    /// What anyone may read.
    pub public: AccessSet,
    /// The [commitment](PrivateSet::commitment) to the private set.
    pub private: Option<Hash>,
}

impl Root {
    /// The protocol version, which every root carries.
    pub const PROTOCOL_VERSION: u32 = 2;

    /// The root as a JSON value.
    pub fn to_value(&self) -> Value {
        json!({
            "underlay": Self::PROTOCOL_VERSION,
            "metadata": self.metadata,
            "public": self.public,
            "private": self.private,
        })
    }

    /// The canonical form.
    pub fn encode(&self) -> String {
        canonical(&self.to_value())
    }

    /// The version hash.
    pub fn hash(&self) -> VersionHash {
        VersionHash(Hash::of(self.encode()))
    }

    /// Reads a root, with a receiver's checks.
    pub fn decode(bytes: &[u8], hash: &VersionHash) -> Result<Self, InvalidVersion> {
        let root = decode(bytes, &hash.0, Self::encode)?;
        root.public.check()?;
        Ok(root)
    }
}

/// A root or private set that a receiver must refuse. It reads as the end of a sentence.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct InvalidVersion(&'static str);

fn require(holds: bool, problem: &'static str) -> Result<(), InvalidVersion> {
    if holds { Ok(()) } else { Err(InvalidVersion(problem)) }
}

fn decode<T: DeserializeOwned>(
    bytes: &[u8],
    hash: &Hash,
    encode: impl Fn(&T) -> String,
) -> Result<T, InvalidVersion> {
    require(Hash::of(bytes) == *hash, "does not match its hash")?;
    let value = str::from_utf8(bytes).ok().and_then(|text| parse(text, Rules::Stored).ok());
    // Encoding it again shows up a member that is missing, extra or not canonical.
    value
        .and_then(|value| serde_json::from_value(value).ok())
        .filter(|object| encode(object).as_bytes() == bytes)
        .ok_or(InvalidVersion("does not have the canonical form of Underlay v2"))
}
