//! Opens a file of any format as one of two things: delimited text, or JSON values.

#[cfg(feature = "parquet")]
mod arrow;
mod chunker;
#[cfg(any(feature = "parquet", feature = "xlsx"))]
mod damage;
mod header;
#[cfg(feature = "parquet")]
mod parquet;
mod quotes;
#[cfg(feature = "xlsx")]
mod sheet;
mod splitter;
mod spool;
mod text;

use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::sync::Arc;

pub(crate) use chunker::{ArrayPart, Chunker, Framing};
pub use chunker::{Chunk, MAX_ROW_BYTES};
pub(crate) use header::Header;
pub(crate) use quotes::{Dialect, line_ends};
pub(crate) use splitter::{SplitRow, Splitter};
use spool::Converted;
use text::Text;
pub(crate) use text::bad_encoding;
pub use text::decode_text;

use crate::advice::{Advice, setting};
use crate::advise;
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
    /// The columns of a Parquet file, which has them even where no row has a value.
    pub(crate) columns: Vec<String>,
    /// What the user should know about how it was opened.
    pub(crate) notes: Vec<Advice>,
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

    /// Reads a stream of Arrow batches, by the rules for a Parquet file. `name` is what messages
    /// call it, and its rows' type unless `options` names one.
    #[cfg(feature = "parquet")]
    pub fn from_batches(
        name: &str,
        batches: impl arrow_array::RecordBatchReader,
        options: &ReadOptions,
    ) -> Result<Self> {
        let (stem, name) = (Some(name.to_owned()), Arc::from(name));
        let Converted { text, columns, notes } = arrow::to_ndjson(&name, batches, options)?;
        Ok(Self {
            name,
            stem,
            is_table: false,
            format: Some(Format::Parquet),
            columns,
            notes,
            text,
        })
    }

    fn from_file(name: &str, mut file: File, options: &ReadOptions) -> Result<Self> {
        let (stem, implied) = split_name(name);
        let stem = (name != "-").then(|| stem.to_owned());
        let name: Arc<str> = if stem.is_some() { name.into() } else { "standard input".into() };
        let mut format = options.format.or(implied);
        let refuse = |message: &str, remedy: Advice| {
            Err(Fault::new("format", message).remedy(remedy).at(Place::new(&name, 0)).into())
        };
        let mut magic = Vec::new();
        file.rewind()
            .and_then(|()| (&file).take(5).read_to_end(&mut magic))
            .map_err(Error::io(&name))?;
        match magic[..] {
            [b'P', b'K', 3, 4, ..] => format = Some(Format::Xlsx),
            [b'P', b'A', b'R', b'1', 0..b' '] if !magic[4].is_ascii_whitespace() => {
                format = Some(Format::Parquet)
            }
            [0x1F, 0x8B, ..] | [0x28, 0xB5, 0x2F, 0xFD, ..]
                if matches!(format, Some(Format::Xlsx | Format::Parquet)) =>
            {
                return refuse(
                    "only the text formats can be compressed",
                    "decompress it first".into(),
                );
            }
            [0xD0, 0xCF, 0x11, 0xE0, ..] => {
                return refuse(
                    "this is an xls workbook, or one with a password",
                    "save it as plain xlsx, or as CSV".into(),
                );
            }
            _ => {}
        }
        let Converted { text, columns, notes } = match format {
            #[cfg(feature = "xlsx")]
            Some(Format::Xlsx) => {
                let slug = options.slug.as_deref().or(stem.as_deref()).unwrap_or("");
                damage::guarded(&name, || sheet::to_csv(&name, file, slug, options))?
            }
            _ if options.sheet.is_some() => {
                return refuse("it is not a workbook", advise!("leave out {}", setting("sheet")));
            }
            #[cfg(feature = "parquet")]
            Some(Format::Parquet) => {
                damage::guarded(&name, || parquet::to_ndjson(&name, file, options))?
            }
            #[allow(unreachable_patterns, reason = "it is for a build that lacks a feature")]
            Some(Format::Xlsx | Format::Parquet) => {
                return refuse("this build has no support for its format", "save it as CSV".into());
            }
            _ => Converted {
                text: Text::open(&name, file, options)?,
                columns: Vec::new(),
                notes: Vec::new(),
            },
        };
        let is_table = match format {
            Some(format) => matches!(format, Format::Csv | Format::Tsv | Format::Xlsx),
            None => !matches!(text.start()?.trim_ascii_start(), [b'{' | b'[', ..]),
        };
        Ok(Self { name, stem, is_table, format, columns, notes, text })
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
