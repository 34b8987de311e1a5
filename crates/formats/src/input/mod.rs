//! Opens a source of any format as tables, each of which is delimited text, JSON values or Arrow batches.

mod chunker;
#[cfg(any(feature = "archives", feature = "parquet"))]
mod damage;
mod document;
mod header;
#[cfg(feature = "parquet")]
mod parts;
mod quotes;
mod splitter;
mod spool;
mod tables;
mod text;
#[cfg(feature = "parquet")]
mod typed;
#[cfg(feature = "xlsx")]
mod workbook;
#[cfg(feature = "yaml")]
mod yaml;
#[cfg(feature = "archives")]
mod zipped;

use std::collections::BTreeSet;
use std::fs::File;
use std::io::{self, Read, Seek};
use std::path::Path;
use std::sync::Arc;

pub(crate) use chunker::{ArrayPart, Framing};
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
#[cfg(feature = "parquet")]
pub(crate) use typed::Batches;

use crate::advice::{Advice, setting};
use crate::advise;
use crate::options::split_name;
use crate::{Error, Fault, Format, Key, Place, ReadOptions, Result};

/// The most columns in a table: as many as a spreadsheet has.
pub const MAX_COLUMNS: usize = 16_384;

/// How the name starts that pyarrow gives a pandas index which has none.
pub(crate) const UNNAMED_INDEX: &str = "__index_level_";

/// One table, which can be read more than once.
#[derive(Clone)]
pub struct Input {
    pub(crate) name: Arc<str>,
    /// The name without its extensions, unless the input has no name of its own.
    stem: Option<String>,
    pub(crate) is_table: bool,
    pub(crate) format: Option<Format>,
    /// The columns of a typed source, which has them even where no row has a value.
    pub(crate) columns: Vec<String>,
    /// A database's primary key, or the named index of a table from pandas.
    pub(crate) key: Option<Key>,
    is_in_container: bool,
    /// Whether it is one of the files of a table that has been written in parts.
    is_part: bool,
    /// Whether its source has other tables.
    pub(crate) is_one_of_many: bool,
    /// What the user should know about how it was opened.
    pub(crate) notes: Vec<Advice>,
    pub(crate) hidden: Option<Arc<HiddenCells>>,
    /// Whether it is only some rows of a source, with nothing around them.
    pub(crate) is_portion: bool,
    /// If those are of a table, the header that they were under.
    pub(crate) header: Option<Arc<Header>>,
    content: Content,
    /// The line of its file on which its text starts.
    first_line: u64,
}

#[derive(Clone)]
enum Content {
    Text(Text),
    /// Its owner gives its records to the reading.
    Given,
    #[cfg(feature = "parquet")]
    Batches(Batches),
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
            self.content = Content::Text(hidden.visible.clone());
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
            Stored { name: &name, file, path: Some(path), is_in_archive: false, log: None }
                .tables(options)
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
        Stored { name, file, path: None, is_in_archive: false, log: None }.tables(options)
    }

    /// Stands for records that the caller holds, and gives to [`convert_given`](crate::Reading::convert_given).
    pub fn given(name: &str) -> Self {
        Self { format: Some(Format::Records), ..Self::with(&name.into(), None, Content::Given) }
    }

    pub(crate) fn is_given(&self) -> bool {
        matches!(self.content, Content::Given)
    }

    /// Reads a stream of Arrow batches. An inferred schema keeps the type of each column. `name` is what messages
    /// call it, and its rows' type unless `options` names one.
    #[cfg(feature = "parquet")]
    pub fn from_batches(
        name: &str,
        batches: impl arrow_array::RecordBatchReader,
        options: &ReadOptions,
    ) -> Result<Self> {
        let (stem, name, schema) = (Some(name), Arc::from(name), batches.schema());
        let batches =
            batches.map(|it| it.map_err(|error| Error::io(&name)(io::Error::other(error))));
        Self::of_batches(&name, stem, Batches::keep(&name, &schema, batches, options)?)
    }

    #[cfg(feature = "parquet")]
    fn of_batches(name: &Arc<str>, stem: Option<&str>, batches: Batches) -> Result<Self> {
        let (batches, index) = batches.understood()?;
        let columns = batches.fields.iter().map(|it| it.name().clone()).collect();
        let key = (!index.is_empty()).then_some(Key::Columns(index));
        Ok(Self { columns, key, ..Self::with(name, stem, Content::Batches(batches)) })
    }

    fn of(
        name: &Arc<str>,
        stem: Option<&str>,
        format: Option<Format>,
        converted: Converted,
    ) -> Result<Self> {
        let Converted { text, notes } = converted;
        let is_table = match format {
            Some(format) => matches!(format, Format::Csv | Format::Tsv | Format::Xlsx),
            None => !matches!(text.start()?.trim_ascii_start(), [b'{' | b'[', ..]),
        };
        Ok(Self { is_table, format, notes, ..Self::with(name, stem, Content::Text(text)) })
    }

    fn with(name: &Arc<str>, stem: Option<&str>, content: Content) -> Self {
        Self {
            name: name.clone(),
            stem: stem.map(String::from),
            is_table: false,
            format: None,
            columns: Vec::new(),
            key: None,
            is_in_container: false,
            is_part: false,
            is_one_of_many: false,
            notes: Vec::new(),
            content,
            first_line: 1,
            hidden: None,
            header: None,
            is_portion: false,
        }
    }

    fn text(&self) -> Result<&Text> {
        match &self.content {
            Content::Text(text) => Ok(text),
            _ => Err(Fault::new("format", "it is not text").at(Place::new(&self.name, 0)).into()),
        }
    }

    /// Its rows, if it is a typed source.
    #[cfg(feature = "parquet")]
    pub(crate) fn batches(&self) -> Option<&Batches> {
        if let Content::Batches(batches) = &self.content { Some(batches) } else { None }
    }

    /// One pass over it. `position` is its own among all the inputs.
    pub(crate) fn chunks(
        &self,
        position: usize,
        framing: Framing,
    ) -> Result<Box<dyn Iterator<Item = Result<Chunk>> + Send>> {
        Ok(match &self.content {
            Content::Given => Box::new(std::iter::empty()),
            Content::Text(_) => Box::new(chunker::Chunker::new(self, position, framing)?),
            #[cfg(feature = "parquet")]
            Content::Batches(batches) => Box::new(batches.chunks(position)?),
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
        match &self.content {
            Content::Text(text) => text.size,
            Content::Given => 0,
            #[cfg(feature = "parquet")]
            Content::Batches(batches) => batches.size,
        }
    }

    /// Whether it would be refused if its end were missing. Plain rows of text would just be fewer.
    pub fn shows_if_cut(&self) -> Result<bool> {
        Ok(self.is_one_of_many
            || !self.columns.is_empty()
            || self.format == Some(Format::Xlsx)
            || self.text()?.compression()?.is_some()
            || !self.is_table
                && (self.is_array()?
                    || Document::scan(self, None)?.is_some_and(|it| it.paths().count() > 0)))
    }

    /// Whether it is JSON that starts with a bracket.
    pub(crate) fn is_array(&self) -> Result<bool> {
        Ok(self.format != Some(Format::Records)
            && self.text()?.start()?.trim_ascii_start().starts_with(b"["))
    }

    /// The same with other rows of text in place of its own, and no notes.
    pub(crate) fn with_rows(&self, name: &str, rows: File) -> Result<Self> {
        let (name, format) =
            (Arc::from(name), if self.is_table { self.format } else { Some(Format::Ndjson) });
        let content = Content::Text(Text::of_utf8(&name, rows)?);
        Ok(Self {
            is_table: self.is_table,
            is_portion: true,
            format,
            ..Self::with(&name, self.stem.as_deref(), content)
        })
    }

    /// The same with other rows and columns of a typed source.
    #[cfg(feature = "parquet")]
    pub(crate) fn with_batches(&self, batches: Batches) -> Self {
        let columns = Vec::from_iter(batches.fields.iter().map(|it| it.name().clone()));
        let key =
            self.key.clone().filter(|key| key.columns().iter().all(|it| columns.contains(it)));
        Self { columns, key, content: Content::Batches(batches), ..self.clone() }
    }

    /// Leaves only this array of its document to be read.
    pub(crate) fn narrow_to(&mut self, array: &Array) -> Result<()> {
        (self.content, self.first_line) =
            (Content::Text(self.text()?.part(array.bytes.clone())), array.line);
        Ok(())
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
    /// The log of recent changes that an archive has beside a database.
    log: Option<File>,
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
            _ if magic.starts_with(b"version https://") && is_binary => refuse(
                "this is a pointer to a file in Git LFS, and not a table",
                "import the file itself".into(),
            ),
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
                let file = self.path.map_or(Ok(self.file), |path| Err(path.into()));
                let batches = damage::guarded(&name, || {
                    typed::ParquetFile { name: name.clone(), file }.into_batches()
                })?;
                Ok(vec![Input::of_batches(&name, stem, batches)?])
            }
            #[cfg(feature = "yaml")]
            _ if format == Some(Format::Yaml) => {
                let json = yaml::to_json(&name, Text::open(&name, self.file, options)?, options)?;
                Ok(vec![Input::of(&name, stem, format, json)?])
            }
            _ if is_zip || is_sqlite || is_parquet || is_binary || format == Some(Format::Yaml) => {
                refuse("this build has no support for its format", "save it as CSV".into())
            }
            _ => Ok(vec![Input::of(&name, stem, format, Text::open(&name, self.file, options)?)?]),
        }
    }

    /// SQLite opens a database by its path, beside which it may have a log of recent changes.
    #[cfg(feature = "sqlite")]
    fn database(mut self, name: &Arc<str>, options: &ReadOptions) -> Result<Vec<Input>> {
        if let Some(path) = self.path {
            return typed::sqlite::open(name, path, options);
        }
        let mut copy = || {
            let folder = tempfile::tempdir()?;
            self.file.rewind()?;
            if let Some(log) = &mut self.log {
                log.rewind()?;
                io::copy(log, &mut File::create(folder.path().join("copy-wal"))?)?;
            }
            io::copy(&mut self.file, &mut File::create(folder.path().join("copy"))?).map(|_| folder)
        };
        let folder = copy().map_err(Error::io("a temporary file"))?;
        typed::sqlite::open(name, &folder.path().join("copy"), options)
    }
}
