use std::fmt;
use std::str::FromStr;

use crate::text::{self, from_base64, hash_lines, to_base64};
use crate::{Error, Hash, Note, Policy, Result, Verified, merkle};

const FIRST_LINE: &str = "c2sp.org/tlog-proof@v1";

/// A proof that an entry is in a log, to be checked offline (C2SP tlog-proof).
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Proof {
    /// Anything that the application needs beside it. Nothing vouches for these bytes.
    pub extra: Option<Vec<u8>>,
    /// The entry's index.
    pub index: u64,
    /// The inclusion proof.
    pub path: Vec<Hash>,
    /// The signed checkpoint.
    pub checkpoint: Note,
}

impl Proof {
    /// A proof with no extra bytes.
    pub fn new(index: u64, path: Vec<Hash>, checkpoint: Note) -> Self {
        Self { extra: None, index, path, checkpoint }
    }

    /// Checks that the checkpoint meets `policy`, and that its tree holds `entry`.
    pub fn verify(&self, entry: &[u8], policy: &Policy) -> Result<Verified> {
        let verified = policy.verify(&self.checkpoint)?;
        let (leaf, head) = (merkle::leaf_hash(entry), verified.head);
        let holds = merkle::verify_inclusion(&leaf, self.index, head.size, &self.path, &head.root);
        if holds { Ok(verified) } else { Err(Error::BadProof) }
    }
}

impl fmt::Display for Proof {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{FIRST_LINE}")?;
        if let Some(extra) = &self.extra {
            writeln!(f, "extra {}", to_base64(extra))?;
        }
        write!(f, "index {}\n{}\n{}", self.index, hash_lines(&self.path), self.checkpoint)
    }
}

impl FromStr for Proof {
    type Err = Error;

    fn from_str(proof: &str) -> Result<Self> {
        let invalid = |problem| Error::format("tlog-proof", problem);
        let (head, checkpoint) =
            proof.split_once("\n\n").ok_or_else(|| invalid("it has no checkpoint"))?;
        let mut lines = head.split('\n').peekable();
        lines.next_if_eq(&FIRST_LINE).ok_or_else(|| invalid("its first line is wrong"))?;
        let mut field = |name: &str| {
            lines.next_if(|line| line.starts_with(name)).map(|line| &line[name.len()..])
        };
        let extra = field("extra ")
            .map(|it| from_base64(it).ok_or_else(|| invalid("its extra line is not Base64")));
        let index = field("index ")
            .and_then(text::decimal)
            .ok_or_else(|| invalid("it has no index in plain decimal"))?;
        let path = lines
            .map(text::hash)
            .collect::<Option<_>>()
            .ok_or_else(|| invalid("a hash is malformed"))?;
        Ok(Self { extra: extra.transpose()?, index, path, checkpoint: checkpoint.parse()? })
    }
}
