use crate::json::{Json, MAX_SAFE_INTEGER, Parser, Rules, View, write_string};
use crate::record::{MAX_RECORD_BYTES, check_id};
use crate::{Hash, shape};

/// Above level 9 only forced splits remain, so no tree of 2⁵³ entries is this tall.
const MAX_LEVEL: u8 = 16;

/// The two kinds of tree.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum TreeKind {
    /// Entries are `[id, recordHash, recordSize]`.
    Records,
    /// Entries are `[fileHash, fileSize]`.
    Files,
}

/// One entry of a leaf.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Entry {
    /// A record's id, or a file's hash in hex.
    pub key: String,
    /// A record's hash. A file has none apart from its key.
    pub hash: Option<Hash>,
    /// The size of the record's canonical form, or of the file.
    pub size: u64,
}

impl Entry {
    /// An entry of a record tree.
    pub fn record(id: &str, hash: Hash, size: u64) -> Self {
        Self { key: id.into(), hash: Some(hash), size }
    }

    /// An entry of a file tree.
    pub fn file(hash: Hash, size: u64) -> Self {
        Self { key: hash.to_string(), hash: None, size }
    }
}

/// What a parent says of one child.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Child {
    /// The last key under the child.
    pub last_key: String,
    /// The child's hash.
    pub hash: Hash,
    /// How many entries are under it.
    pub count: u64,
    /// The sum of their sizes.
    pub bytes: u64,
}

/// A tree node.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Node {
    /// Level 0.
    Leaf(Vec<Entry>),
    /// Any higher level.
    Interior {
        /// One more than its children's level.
        level: u8,
        /// In key order.
        children: Vec<Child>,
    },
}

/// A rule of §8 that a node, or a line of its body, breaks.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("tree node {node} {problem}")]
#[non_exhaustive]
pub struct Invalid {
    /// The node's hash.
    pub node: Hash,
    /// What is wrong, as the end of a sentence.
    pub problem: &'static str,
}

impl Invalid {
    pub(crate) fn unless(holds: bool, node: &Hash, problem: &'static str) -> Result<(), Self> {
        if holds { Ok(()) } else { Err(Self { node: *node, problem }) }
    }
}

impl Node {
    /// The node's level.
    pub fn level(&self) -> u8 {
        match self {
            Self::Leaf(_) => 0,
            Self::Interior { level, .. } => *level,
        }
    }

    /// The entries of a leaf. An interior node has none.
    pub fn entries(&self) -> &[Entry] {
        if let Self::Leaf(entries) = self { entries } else { &[] }
    }

    /// The children of an interior node. A leaf has none.
    pub fn children(&self) -> &[Child] {
        if let Self::Interior { children, .. } = self { children } else { &[] }
    }

    /// The entries' keys, or the children's last keys.
    pub(crate) fn keys(&self) -> impl DoubleEndedIterator<Item = &str> {
        let last_keys = self.children().iter().map(|child| child.last_key.as_str());
        self.entries().iter().map(|entry| entry.key.as_str()).chain(last_keys)
    }

    /// What a parent says of this node, whose hash is `hash`.
    pub fn summary(&self, hash: Hash) -> Child {
        let entries = self.entries().iter().map(|entry| (1, entry.size));
        let children = self.children().iter().map(|child| (child.count, child.bytes));
        let (count, bytes) = entries.chain(children).fold((0_u64, 0_u64), |sum, part| {
            (sum.0.saturating_add(part.0), sum.1.saturating_add(part.1))
        });
        Child { last_key: self.keys().next_back().unwrap_or("").into(), hash, count, bytes }
    }

    /// The node's canonical encoding, whose hash is the node's hash.
    pub fn encode(&self) -> String {
        let mut encoder = LeafEncoder::default();
        for entry in self.entries() {
            encoder.push(&entry.key, entry.hash.as_ref(), entry.size);
        }
        for child in self.children() {
            encoder.push_numbers(&child.last_key, Some(&child.hash), &[child.count, child.bytes]);
        }
        match self {
            Self::Leaf(_) => encoder.finish(),
            Self::Interior { level, .. } => {
                format!(r#"{}],"l":{level},"t":"node"}}"#, encoder.text)
            }
        }
    }

    /// Reads a node, with every check that needs no other node and no key's hash.
    /// [`verify_tree`](crate::verify_tree) makes the rest.
    pub fn decode(kind: TreeKind, bytes: &[u8], hash: &Hash) -> Result<Self, Invalid> {
        let require = |holds, problem| Invalid::unless(holds, hash, problem);
        require(Hash::of(bytes) == *hash, "does not match its hash")?;
        let node = parse(kind, bytes)
            .filter(|node| node.encode().as_bytes() == bytes)
            .ok_or(Invalid { node: *hash, problem: "is not a canonically encoded node" })?;

        let length = node.keys().count();
        require(length > 0, "is empty")?;
        require(length <= shape::capacity(node.level()), "has too many entries")?;
        require(node.keys().is_sorted_by(|a, b| a < b), "has keys out of order")?;
        let valid_key = |key: &str| match kind {
            TreeKind::Records => check_id(key).is_ok(),
            TreeKind::Files => key.parse::<Hash>().is_ok(),
        };
        require(node.keys().all(valid_key), "has an invalid key")?;
        let oversized =
            |entry: &Entry| entry.hash.is_some() && entry.size > MAX_RECORD_BYTES as u64;
        require(!node.entries().iter().any(oversized), "lists a record over the size limit")?;
        require(node.children().iter().all(|child| child.count > 0), "lists an empty child")?;
        Ok(node)
    }
}

/// Takes what the node needs. Comparing the encodings refuses whatever else the text holds.
fn parse(kind: TreeKind, bytes: &[u8]) -> Option<Node> {
    fn integer(value: Json<'_>) -> Option<u64> {
        value.number_literal()?.parse().ok().filter(|&number| number <= MAX_SAFE_INTEGER)
    }
    fn items(value: Json<'_>) -> Option<crate::json::Items<'_>> {
        if let View::Array(items) = value.view() { Some(items) } else { None }
    }
    let entry = |value| {
        let mut parts = items(value)?;
        let key = parts.next()?.as_str()?.into();
        let hash = match kind {
            TreeKind::Records => Some(parts.next()?.as_str()?.parse().ok()?),
            TreeKind::Files => None,
        };
        Some(Entry { key, hash, size: integer(parts.next()?)? })
    };
    let child = |value| {
        let mut parts = items(value)?;
        Some(Child {
            last_key: parts.next()?.as_str()?.into(),
            hash: parts.next()?.as_str()?.parse().ok()?,
            count: integer(parts.next()?)?,
            bytes: integer(parts.next()?)?,
        })
    };

    let mut parser = Parser::default();
    let node = parser.parse(str::from_utf8(bytes).ok()?, Rules::Stored).ok()?;
    let list = items(node.get("e")?)?;
    let Some(level) = node.get("l") else {
        return list.map(entry).collect::<Option<_>>().map(Node::Leaf);
    };
    let level = u8::try_from(integer(level)?).ok().filter(|l| (1..=MAX_LEVEL).contains(l))?;
    Some(Node::Interior { level, children: list.map(child).collect::<Option<_>>()? })
}

/// Encodes a leaf from borrowed entries, for callers that do not keep a [`Node`].
#[derive(Debug)]
pub struct LeafEncoder {
    text: String,
}

impl Default for LeafEncoder {
    fn default() -> Self {
        Self { text: r#"{"e":["#.into() }
    }
}

impl LeafEncoder {
    /// Makes room for so many more entries, whose keys have about `key_bytes` each.
    pub fn reserve(&mut self, entries: usize, key_bytes: usize) {
        self.text.reserve(entries.saturating_mul(key_bytes.saturating_add(84)));
    }

    /// Adds the next entry. The arguments are the fields of an [`Entry`].
    #[inline]
    pub fn push(&mut self, key: &str, hash: Option<&Hash>, size: u64) {
        self.push_numbers(key, hash, &[size]);
    }

    #[inline]
    fn push_numbers(&mut self, key: &str, hash: Option<&Hash>, numbers: &[u64]) {
        let text = &mut self.text;
        text.push_str(if text.ends_with('[') { "[" } else { ",[" });
        write_string(text, key);
        if let Some(hash) = hash {
            text.push_str(",\"");
            hash.write_hex(text);
            text.push('"');
        }
        for &number in numbers {
            text.push(',');
            text.push_str(itoa::Buffer::new().format(number));
        }
        text.push(']');
    }

    /// The encoded leaf.
    pub fn finish(self) -> String {
        self.text + r#"],"t":"leaf"}"#
    }
}
