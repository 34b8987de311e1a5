//! Opens a source of any format as tables, each of which is delimited text or JSON values.

#[cfg(feature = "parquet")]
mod arrow;
#[cfg(feature = "parquet")]
mod batches;
mod chunker;
#[cfg(any(feature = "archives", feature = "parquet", feature = "sqlite"))]
mod damage;
mod document;
mod header;
#[cfg(feature = "parquet")]
mod parquet;
mod quotes;
mod splitter;
mod spool;
#[cfg(feature = "sqlite")]
mod sqlite;
mod tables;
mod text;
#[cfg(feature = "xlsx")]
mod workbook;
#[cfg(feature = "archives")]
mod zipped;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::sync::Arc;

pub(crate) use chunker::{ArrayPart, Chunker, Framing};
pub use chunker::{Chunk, MAX_ROW_BYTES};
pub(crate) use document::{Array, Document};
pub(crate) use header::Header;
pub(crate) use quotes::{Dialect, line_ends};
pub(crate) use splitter::{SplitRow, Splitter};
use spool::Converted;
pub use tables::{is_hidden, may_be_table};
pub(crate) use text::bad_encoding;
pub use text::decode_text;
use text::{Compression, Text};

use crate::advice::{Advice, setting};
use crate::advise;
use crate::options::split_name;
use crate::{Error, Fault, Format, Key, Place, ReadOptions, Result};

/// The most columns in a table: as many as a spreadsheet has.
pub const MAX_COLUMNS: usize = 16_384;

/// One table, which can be read more than once.
#[derive(Clone)]
pub struct Input {
    pub(crate) name: Arc<str>,
    /// The name without its extensions, unless the input has no name of its own.
    stem: Option<String>,
    pub(crate) is_table: bool,
    pub(crate) format: Option<Format>,
    /// The columns of a Parquet file or a database, which has them even where no row has a value.
    pub(crate) columns: Vec<String>,
    /// The Arrow type of each column, if it is a stream of batches.
    pub(crate) types: BTreeMap<String, serde_json::Value>,
    /// A database's primary key.
    pub(crate) key: Option<Key>,
    is_in_container: bool,
    /// Whether its source has other tables.
    pub(crate) is_one_of_many: bool,
    /// What the user should know about how it was opened.
    pub(crate) notes: Vec<Advice>,
    pub(crate) hidden: Option<Arc<HiddenCells>>,
    text: Text,
    /// The line of its file on which its text starts.
    first_line: u64,
}

/// The rows and columns of a sheet that are hidden and have values. They count from 0.
#[allow(dead_code, reason = "a build without workbooks has none")]
pub(crate) struct HiddenCells {
    pub(crate) rows: BTreeSet<u32>,
    pub(crate) columns: BTreeSet<u32>,
    /// The sheet without them.
    visible: Text,
}

impl Input {
    /// Leaves only the cells that its sheet shows to be read.
    pub(crate) fn skip_hidden(&mut self) {
        if let Some(hidden) = self.hidden.take() {
            self.text = hidden.visible.clone();
        }
    }

    /// Opens a file that has one table.
    pub fn open(path: &Path, options: &ReadOptions) -> Result<Self> {
        Self::open_all(path, options).and_then(only)
    }

    /// Opens each table of a file, a folder, a zip file, a SQLite database or a workbook.
    pub fn open_all(path: &Path, options: &ReadOptions) -> Result<Vec<Self>> {
        if path.is_dir() {
            return tables::of_folder(path, options);
        }
        let name = path.display().to_string();
        let file = File::open(path).map_err(Error::io(&name))?;
        if file.metadata().map_err(Error::io(&name))?.is_file() {
            Stored { name: &name, file, path: Some(path), is_in_archive: false }.tables(options)
        } else {
            Self::all_from_reader(&name, file, options)
        }
    }

    /// Reads a stream that has one table into a temporary file. `name` is what messages call it,
    /// and `-` stands for standard input.
    pub fn from_reader(name: &str, reader: impl Read, options: &ReadOptions) -> Result<Self> {
        Self::all_from_reader(name, reader, options).and_then(only)
    }

    /// Like [`from_reader`](Self::from_reader), for any number of tables.
    pub fn all_from_reader(
        name: &str,
        mut reader: impl Read,
        options: &ReadOptions,
    ) -> Result<Vec<Self>> {
        let mut file = options.scratch_file().map_err(Error::io("a temporary file"))?;
        io::copy(&mut reader, &mut file).map_err(Error::io(name))?;
        Self::all_from_file(name, file, options)
    }

    /// Like [`open_all`](Self::open_all), for a file that is open already.
    pub fn all_from_file(name: &str, file: File, options: &ReadOptions) -> Result<Vec<Self>> {
        Stored { name, file, path: None, is_in_archive: false }.tables(options)
    }

    /// Reads a stream of Arrow batches. An inferred schema keeps the type of each column. `name` is what messages
    /// call it, and its rows' type unless `options` names one.
    #[cfg(feature = "parquet")]
    pub fn from_batches(
        name: &str,
        batches: impl arrow_array::RecordBatchReader,
        options: &ReadOptions,
    ) -> Result<Self> {
        let (stem, name) = (Some(name), Arc::from(name));
        let (converted, types) = batches::to_ndjson(&name, batches, options)?;
        Ok(Self { types, ..Self::of(&name, stem, Some(Format::Parquet), converted)? })
    }

    fn of(
        name: &Arc<str>,
        stem: Option<&str>,
        format: Option<Format>,
        converted: Converted,
    ) -> Result<Self> {
        let Converted { text, columns, notes } = converted;
        let is_table = match format {
            Some(format) => matches!(format, Format::Csv | Format::Tsv | Format::Xlsx),
            None => !matches!(text.start()?.trim_ascii_start(), [b'{' | b'[', ..]),
        };
        let (name, stem) = (name.clone(), stem.map(String::from));
        Ok(Self {
            name,
            stem,
            is_table,
            format,
            columns,
            types: BTreeMap::new(),
            key: None,
            is_in_container: false,
            is_one_of_many: false,
            notes,
            text,
            first_line: 1,
            hidden: None,
        })
    }

    /// What messages call it.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The type of its rows, unless they are record lines, which name their own.
    pub fn slug(&self, options: &ReadOptions) -> Option<String> {
        options.slug.clone().or(self.stem.clone())
    }

    /// Whether it came out of a folder, an archive or a database, and has its name from there.
    pub fn is_in_container(&self) -> bool {
        self.is_in_container
    }

    /// Its size as it is stored, in bytes. Its chunks' [`progress`](Chunk::progress) sums to this.
    pub fn size(&self) -> u64 {
        self.text.size
    }

    /// Whether it would be refused if its end were missing. Plain rows of text would just be fewer.
    pub fn shows_if_cut(&self) -> Result<bool> {
        Ok(self.is_one_of_many
            || !self.columns.is_empty()
            || self.format == Some(Format::Xlsx)
            || self.text.compression()?.is_some()
            || !self.is_table
                && (self.is_array()?
                    || Document::scan(self, None)?.is_some_and(|it| it.paths().count() > 0)))
    }

    /// Whether this column came with the type of plain text, which Arrow calls `u`.
    pub(crate) fn is_text(&self, column: &str) -> bool {
        self.types.get(column).is_some_and(|it| it["type"]["format"] == "u")
    }

    /// Whether it is JSON that starts with a bracket.
    pub(crate) fn is_array(&self) -> Result<bool> {
        Ok(self.format != Some(Format::Records)
            && self.text.start()?.trim_ascii_start().starts_with(b"["))
    }

    /// Leaves only this array of its document to be read.
    pub(crate) fn narrow_to(&mut self, array: &Array) {
        (self.text, self.first_line) = (self.text.part(array.bytes.clone()), array.line);
    }
}

fn only(mut tables: Vec<Input>) -> Result<Input> {
    let last = tables.pop().filter(|_| tables.is_empty());
    last.ok_or_else(|| {
        let place = tables.first().map(|it| Place::new(&it.name, 0)).unwrap_or_default();
        Fault::new("format", "it is one of several tables, where one was expected").at(place).into()
    })
}

/// A file whose format is not known yet.
#[allow(dead_code, reason = "a build that lacks a feature does not read every field")]
struct Stored<'a> {
    name: &'a str,
    file: File,
    path: Option<&'a Path>,
    is_in_archive: bool,
}

impl Stored<'_> {
    fn tables(mut self, options: &ReadOptions) -> Result<Vec<Input>> {
        let (stem, implied) = split_name(self.name);
        let stem = (self.name != "-").then_some(stem);
        let name: Arc<str> =
            if stem.is_some() { self.name.into() } else { "standard input".into() };
        let format = options.format.or(implied);
        let refuse = |message: &str, remedy: Advice| {
            Err(Fault::new("format", message).remedy(remedy).at(Place::new(&name, 0)).into())
        };
        let mut magic = Vec::new();
        self.file
            .rewind()
            .and_then(|()| (&self.file).take(16).read_to_end(&mut magic))
            .map_err(Error::io(&name))?;
        let is_zip = matches!(magic[..], [b'P', b'K', 3, 4, ..] | [b'P', b'K', 5, 6, ..]);
        let is_sqlite = magic == b"SQLite format 3\0";
        let is_parquet = matches!(magic[..], [b'P', b'A', b'R', b'1', next @ 0..b' ', ..] if !next.is_ascii_whitespace());
        let is_binary = matches!(format, Some(Format::Xlsx | Format::Parquet));
        match magic[..] {
            _ if is_binary && Compression::of(&magic).is_some() => {
                refuse("only the text formats can be compressed", "decompress it first".into())
            }
            [0xD0, 0xCF, 0x11, 0xE0, ..] => refuse(
                "this is an xls workbook, or one with a password",
                "save it as plain xlsx, or as CSV".into(),
            ),
            #[cfg(feature = "archives")]
            _ if is_zip || format == Some(Format::Xlsx) && !is_parquet => {
                match zipped::Zipped::of(&name, &self.file)? {
                    zipped::Zipped::Tables if self.is_in_archive => {
                        refuse("it is a zip file within another", "unpack it first".into())
                    }
                    zipped::Zipped::Tables => zipped::tables(&name, &self.file, options),
                    #[cfg(feature = "xlsx")]
                    kind => damage::guarded(&name, || {
                        workbook::open(&name, stem, self.file, kind == zipped::Zipped::Ods, options)
                    }),
                    #[cfg(not(feature = "xlsx"))]
                    _ => refuse("this build has no support for workbooks", "save it as CSV".into()),
                }
            }
            _ if options.sheet.is_some() => {
                refuse("it is not a workbook", advise!("leave out {}", setting("sheet")))
            }
            #[cfg(feature = "sqlite")]
            _ if is_sqlite => self.database(&name, options),
            #[cfg(feature = "parquet")]
            _ if is_parquet || format == Some(Format::Parquet) => {
                let converted =
                    damage::guarded(&name, || parquet::to_ndjson(&name, self.file, options))?;
                Ok(vec![Input::of(&name, stem, Some(Format::Parquet), converted)?])
            }
            _ if is_zip || is_sqlite || is_parquet || is_binary => {
                refuse("this build has no support for its format", "save it as CSV".into())
            }
            _ => Ok(vec![Input::of(&name, stem, format, Text::open(&name, self.file, options)?)?]),
        }
    }

    /// SQLite opens a database by its path, beside which it may have a log of recent changes.
    #[cfg(feature = "sqlite")]
    fn database(mut self, name: &Arc<str>, options: &ReadOptions) -> Result<Vec<Input>> {
        if let Some(path) = self.path {
            return sqlite::open(name, path, options);
        }
        let mut copy = || {
            let folder = tempfile::tempdir()?;
            self.file.rewind()?;
            io::copy(&mut self.file, &mut File::create(folder.path().join("copy"))?).map(|_| folder)
        };
        let folder = copy().map_err(Error::io("a temporary file"))?;
        sqlite::open(name, &folder.path().join("copy"), options)
    }
}
