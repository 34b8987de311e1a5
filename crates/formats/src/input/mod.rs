//! Opens a file of any format as one of two things: delimited text, or JSON values.

mod chunker;
mod header;
mod quotes;
mod text;

use std::fs::File;
use std::io::{self, Read};
use std::path::Path;
use std::sync::Arc;

pub(crate) use chunker::{ArrayPart, Chunker, Framing};
pub use chunker::{Chunk, MAX_ROW_BYTES};
pub(crate) use header::Header;
pub(crate) use quotes::{Dialect, line_ends};
use text::Text;
pub(crate) use text::bad_encoding;
pub use text::decode_text;

use crate::options::split_name;
use crate::{Error, Fault, Format, Place, ReadOptions, Result};

/// The most columns in a table: as many as a spreadsheet has.
pub const MAX_COLUMNS: usize = 16_384;

/// A file that can be read more than once.
#[derive(Clone)]
pub struct Input {
    pub(crate) name: Arc<str>,
    /// The name without its extensions, unless the input has no name of its own.
    stem: Option<String>,
    pub(crate) is_table: bool,
    pub(crate) format: Option<Format>,
    text: Text,
}

impl Input {
    /// Opens a file.
    pub fn open(path: &Path, options: &ReadOptions) -> Result<Self> {
        let name = path.display().to_string();
        let file = File::open(path).map_err(Error::io(&name))?;
        if file.metadata().map_err(Error::io(&name))?.is_file() {
            Self::from_file(&name, file, options)
        } else {
            Self::from_reader(&name, file, options)
        }
    }

    /// Reads a stream into a temporary file. `name` is what messages call it, and `-` stands for
    /// standard input.
    pub fn from_reader(name: &str, mut reader: impl Read, options: &ReadOptions) -> Result<Self> {
        let mut file = options.scratch_file().map_err(Error::io("a temporary file"))?;
        io::copy(&mut reader, &mut file).map_err(Error::io(name))?;
        Self::from_file(name, file, options)
    }

    fn from_file(name: &str, file: File, options: &ReadOptions) -> Result<Self> {
        let (stem, implied) = split_name(name);
        let stem = (name != "-").then(|| stem.to_owned());
        let name: Arc<str> = if stem.is_some() { name.into() } else { "standard input".into() };
        let text = Text::open(&name, file, options)?;
        let start = text.start()?;
        let refuse = |message: &str, hint: &str| {
            Err(Fault::new("format", message).hint(hint).at(Place::new(&name, 0)).into())
        };
        if start.starts_with(b"PK\x03\x04") || start.starts_with(b"PAR1") {
            return refuse("this is not a text file", "save it as CSV");
        }
        let is_table = match options.format.or(implied) {
            Some(format) => matches!(format, Format::Csv | Format::Tsv),
            None => !matches!(start.trim_ascii_start(), [b'{' | b'[', ..]),
        };
        Ok(Self { name, stem, is_table, format: options.format.or(implied), text })
    }

    /// The type of its rows, unless they are record lines, which name their own.
    pub fn slug(&self, options: &ReadOptions) -> Option<String> {
        options.slug.clone().or(self.stem.clone())
    }

    /// Its size as it is stored, in bytes. Its chunks' [`progress`](Chunk::progress) sums to this.
    pub fn size(&self) -> u64 {
        self.text.size
    }

    /// Whether it is JSON that starts with a bracket.
    pub(crate) fn is_array(&self) -> Result<bool> {
        Ok(self.format != Some(Format::Records)
            && self.text.start()?.trim_ascii_start().starts_with(b"["))
    }
}
