use std::fmt;
use std::str::FromStr;

use crate::text::{self, to_base64};
use crate::{Error, Hash, Result, merkle};

pub(crate) const PATH: &str = "checkpoint";

/// A tree's size and root.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TreeHead {
    /// How many entries the tree has.
    pub size: u64,
    /// Its RFC 9162 root.
    pub root: Hash,
}

impl TreeHead {
    /// The head of the tree over these leaf hashes.
    pub fn of(leaves: &[Hash]) -> Self {
        Self { size: leaves.len() as u64, root: merkle::root(leaves) }
    }

    /// Whether `proof` shows that this tree extends `old`.
    pub fn extends(&self, old: &Self, proof: &[Hash]) -> bool {
        merkle::verify_consistency((old.size, &old.root), (self.size, &self.root), proof)
    }
}

/// What a log signs: the text of its [`Note`](crate::Note).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Checkpoint {
    /// The log's name.
    pub origin: String,
    /// Its size and root.
    pub head: TreeHead,
    /// Any further lines.
    pub extensions: Vec<String>,
}

impl Checkpoint {
    /// A checkpoint without extension lines.
    pub fn new(origin: &str, head: TreeHead) -> Self {
        Self { origin: origin.into(), head, extensions: Vec::new() }
    }
}

impl fmt::Display for Checkpoint {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}\n{}\n{}", self.origin, self.head.size, to_base64(self.head.root))?;
        self.extensions.iter().try_for_each(|line| writeln!(f, "{line}"))
    }
}

impl FromStr for Checkpoint {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let invalid = |problem| Error::format("checkpoint", problem);
        let lines: Vec<_> = text.strip_suffix('\n').unwrap_or("").split('\n').collect();
        let ([origin, size, root, extensions @ ..], false) = (&lines[..], lines.contains(&""))
        else {
            return Err(invalid("it needs an origin, a size and a root, a line each"));
        };
        let head = TreeHead {
            size: text::decimal(size).ok_or_else(|| invalid("its size is not a plain decimal"))?,
            root: text::hash(root).ok_or_else(|| invalid("its root is not 32 bytes of Base64"))?,
        };
        let extensions = extensions.iter().map(|&line| line.into()).collect();
        Ok(Self { extensions, ..Self::new(origin, head) })
    }
}
