use std::fmt;
use std::str::FromStr;

use crate::key::is_valid_name;
use crate::text::{from_base64, to_base64};
use crate::{Checkpoint, Error, Result, Verifier};

const MAX_SIGNATURES: usize = 100;
const LINE_PREFIX: &str = "— ";

/// A text with its signatures (C2SP signed-note). Parsing one verifies nothing.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Note {
    text: String,
    signatures: Vec<Signature>,
}

/// One signature line of a [`Note`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Signature {
    pub(crate) name: String,
    pub(crate) key_id: [u8; 4],
    pub(crate) bytes: Vec<u8>,
}

impl Note {
    /// The longest note that is read from a file or a request.
    pub const MAX_BYTES: u64 = 1 << 20;

    pub(crate) fn new(text: &str, signatures: Vec<Signature>) -> Result<Self> {
        let invalid = |problem| Err(Error::format("signed note", problem));
        if !text.ends_with('\n') || text.bytes().any(|byte| byte < 0x20 && byte != b'\n') {
            return invalid("its text must end with a newline and have no control characters");
        }
        if !(1..=MAX_SIGNATURES).contains(&signatures.len()) {
            return invalid("it must have from 1 to 100 signatures");
        }
        Ok(Self { text: text.into(), signatures })
    }

    /// A log's signed checkpoint, if it has one. It is not verified.
    pub fn read(source: &impl crate::TileSource) -> Result<Option<Self>> {
        crate::store::read_note(source, crate::checkpoint::PATH)
    }

    /// Reads the file of a signed checkpoint, and verifies nothing. git can give a checked-out file
    /// the line ends of Windows, which no note has, so those are taken for plain ones.
    pub fn of_checkpoint_file(bytes: &[u8]) -> Option<Self> {
        let note: Self = str::from_utf8(bytes).ok()?.replace("\r\n", "\n").parse().ok()?;
        note.checkpoint().is_ok().then_some(note)
    }

    /// The signed text, with its final newline.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// The text read as a checkpoint, whoever signed it.
    pub fn checkpoint(&self) -> Result<Checkpoint> {
        self.text.parse()
    }

    /// The signature lines.
    pub fn signatures(&self) -> &[Signature] {
        &self.signatures
    }

    /// Adds a signature, in place of any by the same key.
    pub fn add(&mut self, signature: Signature) {
        self.signatures
            .retain(|old| (&old.name, old.key_id) != (&signature.name, signature.key_id));
        self.signatures.push(signature);
    }

    /// The signature of `key`, if the note has one. A wrong one under its name and id is an error.
    pub fn signature_by(&self, key: &Verifier) -> Result<Option<&Signature>> {
        let mut found = None;
        for signature in self.signatures.iter().filter(|signature| key.is_named_by(signature)) {
            if !key.verifies(&self.text, signature) {
                return Err(Error::BadSignature(key.name().into()));
            }
            found = found.or(Some(signature));
        }
        Ok(found)
    }
}

impl fmt::Display for Note {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        writeln!(f, "{}", self.text)?;
        self.signatures.iter().try_for_each(|signature| writeln!(f, "{signature}"))
    }
}

impl FromStr for Note {
    type Err = Error;

    fn from_str(note: &str) -> Result<Self> {
        let (text, lines) = note
            .strip_suffix('\n')
            .and_then(|note| note.rsplit_once("\n\n"))
            .ok_or_else(|| Error::format("signed note", "it has no block of signatures"))?;
        let signatures = lines.split('\n').take(MAX_SIGNATURES + 1).map(str::parse);
        Self::new(&note[..=text.len()], signatures.collect::<Result<_>>()?)
    }
}

impl Signature {
    /// The name of the key that claims to have made it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// When it claims to have been made, in Unix seconds, if it has a cosignature's shape.
    pub fn timestamp(&self) -> Option<u64> {
        let (time, signature) = self.bytes.split_first_chunk()?;
        [64, crate::ml_dsa::SIGNATURE_BYTES]
            .contains(&signature.len())
            .then(|| u64::from_be_bytes(*time))
    }
}

impl fmt::Display for Signature {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(
            f,
            "{LINE_PREFIX}{} {}",
            self.name,
            to_base64([&self.key_id, &self.bytes[..]].concat())
        )
    }
}

impl FromStr for Signature {
    type Err = Error;

    fn from_str(line: &str) -> Result<Self> {
        let parse = || {
            let (name, encoded) = line.strip_prefix(LINE_PREFIX)?.split_once(' ')?;
            let decoded = from_base64(encoded)?;
            let (&key_id, bytes) = decoded.split_first_chunk()?;
            let valid = is_valid_name(name) && !bytes.is_empty();
            valid.then(|| Self { name: name.into(), key_id, bytes: bytes.into() })
        };
        parse().ok_or_else(|| Error::format("signed note", "a signature line is malformed"))
    }
}
