use std::fmt;
use std::str::FromStr;

use base64::Engine;
use base64::engine::general_purpose::STANDARD;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};

/// The hash function of a DAG, fixed when the DAG is made.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Algorithm {
    /// Spelled `sha-256` or `sha256`.
    Sha256,
    /// Spelled `blake3`.
    Blake3,
}

impl Algorithm {
    /// The hash of a canonical form.
    pub fn hash(self, canonical: &str) -> B64Hash {
        B64Hash(match self {
            Self::Sha256 => Sha256::digest(canonical).into(),
            Self::Blake3 => blake3::hash(canonical.as_bytes()).into(),
        })
    }
}

/// Text that spells no hash or algorithm.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("expected {0}")]
pub struct ParseError(&'static str);

impl FromStr for Algorithm {
    type Err = ParseError;

    fn from_str(name: &str) -> Result<Self, ParseError> {
        match name {
            "sha-256" | "sha256" => Ok(Self::Sha256),
            "blake3" => Ok(Self::Blake3),
            _ => Err(ParseError("sha-256 or blake3")),
        }
    }
}

/// A digest, written in padded standard Base64. It sorts by its bytes.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct B64Hash(pub [u8; 32]);

impl FromStr for B64Hash {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let bytes = STANDARD.decode(text).ok().and_then(|bytes| bytes.try_into().ok());
        bytes.map(Self).ok_or(ParseError("32 bytes in padded Base64"))
    }
}

impl TryFrom<String> for B64Hash {
    type Error = ParseError;

    fn try_from(text: String) -> Result<Self, ParseError> {
        text.parse()
    }
}

impl From<B64Hash> for String {
    fn from(hash: B64Hash) -> Self {
        STANDARD.encode(hash.0)
    }
}

impl fmt::Display for B64Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&String::from(*self))
    }
}

impl fmt::Debug for B64Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
