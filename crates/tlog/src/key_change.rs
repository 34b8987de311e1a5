//! One change to a log's keys, as a signed note.
//!
//! ```text
//! attestory key change
//! index 7                  where it stands in the log
//! after VKEY | HASH        the log's first key, or else the SHA-256 of the text of the change before
//! signer VKEY              the key that signs from this entry on
//! recovery VKEY | none     the key that can replace that one
//! ```
//!
//! Its second line is no number, so it cannot be read as a checkpoint.

use std::fmt;
use std::str::FromStr;

use crate::merkle::sha256;
use crate::text::decimal;
use crate::{Error, Note, Result, Signer, Verifier};

const FIRST_LINE: &str = "attestory key change";

/// A statement of a log's keys from one entry on. Parsing one verifies nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct KeyChange {
    pub(crate) note: Note,
    pub(crate) index: u64,
    pub(crate) after: String,
    pub(crate) signer: Verifier,
    pub(crate) recovery: Option<Verifier>,
}

impl KeyChange {
    /// Its position in the log.
    pub fn index(&self) -> u64 {
        self.index
    }

    /// The key that signs from here on.
    pub fn signer(&self) -> &Verifier {
        &self.signer
    }

    /// The recovery key from here on.
    pub fn recovery(&self) -> Option<&Verifier> {
        self.recovery.as_ref()
    }

    pub(crate) fn sign(
        index: u64,
        after: &str,
        (signer, recovery): (&Verifier, Option<&Verifier>),
        [authority, newcomer]: [&Signer; 2],
    ) -> Result<Self> {
        let recovery = recovery.map_or("none".into(), Verifier::to_string);
        let text = format!(
            "{FIRST_LINE}\nindex {index}\nafter {after}\nsigner {signer}\nrecovery {recovery}\n"
        );
        let mut note = authority.sign(&text)?;
        newcomer.sign(&text)?.signatures().iter().for_each(|it| note.add(it.clone()));
        note.to_string().parse()
    }

    /// What the next change calls this one.
    pub(crate) fn link(&self) -> String {
        const_hex::encode(sha256(self.note.text().as_bytes()))
    }

    pub(crate) fn is_signed_by(&self, key: &Verifier) -> bool {
        matches!(self.note.signature_by(key), Ok(Some(_)))
    }
}

impl FromStr for KeyChange {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let read = || {
            let note: Note = text.parse().ok()?;
            let [FIRST_LINE, index, after, signer, recovery] =
                Vec::from_iter(note.text().lines())[..]
            else {
                return None;
            };
            let recovery = Some(recovery.strip_prefix("recovery ")?).filter(|it| *it != "none");
            Some(Self {
                index: decimal(index.strip_prefix("index ")?)?,
                after: after.strip_prefix("after ")?.into(),
                signer: signer.strip_prefix("signer ")?.parse().ok()?,
                recovery: recovery.map(str::parse).transpose().ok()?,
                note: note.clone(),
            })
        };
        read().ok_or_else(|| Error::BadKeyChain("a change is malformed".into()))
    }
}

impl fmt::Display for KeyChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.note.fmt(f)
    }
}
