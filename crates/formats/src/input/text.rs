//! A file's bytes as UTF-8: decompressed, decoded, and without a byte-order mark.

use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Seek, SeekFrom};
use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Mutex, PoisonError};

use encoding_rs::{DecoderResult, Encoding, UTF_8};
use flate2::bufread::GzDecoder;

use super::line_ends;
use super::spool::{Converted, Spool};
use crate::advice::setting;
use crate::advise;
use crate::{Error, Fault, Place, ReadOptions, Result};

/// Real tables shrink to a fiftieth at best. Past this allowance, this ratio is refused.
const MAX_EXPANSION: u64 = 250;
const EXPANSION_ALLOWANCE: u64 = 128 << 20;
/// The most memory for reading xz. Its highest preset needs 65 MiB.
#[cfg(feature = "archives")]
const MAX_XZ_KIBIBYTES: u32 = 256 << 10;

pub(super) fn check_expansion(name: &Arc<str>, stored: u64, expanded: u64) -> Result<()> {
    if expanded <= EXPANSION_ALLOWANCE.max(stored.saturating_mul(MAX_EXPANSION)) {
        return Ok(());
    }
    let fault =
        Fault::new("too_large", format!("it expands to over {MAX_EXPANSION} times its size"));
    Err(fault
        .hint("if that is right, decompress it first, or save it as CSV")
        .at(Place::new(name, 0))
        .into())
}

#[derive(Clone, Copy)]
pub(super) enum Compression {
    Gzip,
    Zstd,
    Xz,
    Bzip2,
}

impl Compression {
    /// That of a file which starts with these bytes.
    pub(super) fn of(start: &[u8]) -> Option<Self> {
        match start {
            [0x1F, 0x8B, ..] => Some(Self::Gzip),
            [0x28, 0xB5, 0x2F, 0xFD, ..] | [0x50..=0x5F, 0x2A, 0x4D, 0x18, ..] => Some(Self::Zstd),
            [0xFD, b'7', b'z', b'X', b'Z', 0, ..] => Some(Self::Xz),
            [b'B', b'Z', b'h', b'1'..=b'9', b'1', b'A', b'Y', b'&', ..] => Some(Self::Bzip2),
            _ => None,
        }
    }

    fn undo(self, stored: Cursor) -> io::Result<Box<dyn Read + Send>> {
        Ok(match self {
            Self::Gzip => Box::new(Gzip(Some(GzDecoder::new(BufReader::new(stored))))),
            Self::Zstd => {
                let mut decoder = zstd::Decoder::new(stored)?;
                // This is the most that `zstd --long` asks for. Only as much is used as the text has.
                decoder.window_log_max(if cfg!(target_pointer_width = "64") { 31 } else { 30 })?;
                Box::new(decoder)
            }
            #[cfg(feature = "archives")]
            Self::Xz => Box::new(lzma_rust2::XzReader::new_mem_limit(
                BufReader::new(stored),
                true,
                MAX_XZ_KIBIBYTES,
            )),
            #[cfg(feature = "archives")]
            Self::Bzip2 => Box::new(bzip2::read::MultiBzDecoder::new(stored)),
            #[cfg(not(feature = "archives"))]
            Self::Xz | Self::Bzip2 => {
                return Err(io::Error::other("this build has no support for xz or bzip2"));
            }
        })
    }
}

/// Reads each member of a gzip file. Like `gzip`, it passes over the zeros that tapes and some
/// archivers put after one, which the library's own reader of many members refuses.
struct Gzip(Option<GzDecoder<BufReader<Cursor>>>);

impl Read for Gzip {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(member) = self.0.as_mut().filter(|_| !buffer.is_empty()) {
            if let count @ 1.. = member.read(buffer)? {
                return Ok(count);
            }
            let rest = member.get_mut();
            while let zeros @ 1.. = rest.fill_buf()?.iter().take_while(|byte| **byte == 0).count() {
                rest.consume(zeros);
            }
            let has_more = !rest.fill_buf()?.is_empty();
            self.0 = self.0.take().filter(|_| has_more).map(|it| GzDecoder::new(it.into_inner()));
        }
        Ok(0)
    }
}

#[derive(Clone)]
pub(super) struct Text {
    name: Arc<str>,
    file: SharedFile,
    pub(super) size: u64,
    /// What is read of it, once it is decompressed. That leaves out any byte-order mark.
    range: Range<u64>,
}

/// A file that any number of readers can each read from its start.
#[derive(Clone)]
pub(super) struct SharedFile(Arc<Mutex<File>>);

impl From<File> for SharedFile {
    fn from(file: File) -> Self {
        Self(Arc::new(Mutex::new(file)))
    }
}

impl SharedFile {
    pub(super) fn cursor(&self) -> Cursor {
        Cursor { file: self.0.clone(), position: Arc::default() }
    }
}

/// Reads a file from its own position, which it shows.
pub(super) struct Cursor {
    file: Arc<Mutex<File>>,
    position: Arc<AtomicU64>,
}

impl Read for Cursor {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.position.load(Relaxed)))?;
        let count = file.read(buffer)?;
        self.position.fetch_add(count as u64, Relaxed);
        Ok(count)
    }
}

pub(super) struct TextReader {
    name: Arc<str>,
    reader: Box<dyn Read + Send>,
    position: Arc<AtomicU64>,
    is_compressed: bool,
    produced: u64,
}

impl TextReader {
    /// Appends up to `count` bytes, and says whether there may be more.
    pub(super) fn fill(&mut self, buffer: &mut Vec<u8>, count: usize) -> Result<bool> {
        buffer.reserve(count);
        let read = (&mut self.reader).take(count as u64).read_to_end(buffer).map_err(|error| {
            if !self.is_compressed || error.raw_os_error().is_some() {
                return Error::io(&self.name)(error);
            }
            let fault = Fault::new("compression", format!("it is cut short or damaged ({error})"));
            fault.hint("download or compress it again").at(Place::new(&self.name, 0)).into()
        })?;
        self.produced += read as u64;
        check_expansion(&self.name, self.position(), self.produced)?;
        Ok(read == count)
    }

    /// How much of the stored file has been read.
    pub(super) fn position(&self) -> u64 {
        self.position.load(Relaxed)
    }
}

impl Text {
    pub(super) fn of_utf8(name: &Arc<str>, file: File) -> Result<Self> {
        let size = file.metadata().map_err(Error::io(name))?.len();
        Ok(Self { name: name.clone(), file: file.into(), size, range: 0..u64::MAX })
    }

    pub(super) fn open(name: &Arc<str>, file: File, options: &ReadOptions) -> Result<Converted> {
        let raw = Self::of_utf8(name, file)?;
        let labelled = options.encoding.as_ref().map(|label| {
            let fault = Fault::new("encoding", format!("no encoding is called {label}"));
            let fault = fault.hint("try windows-1252, utf-16le, shift_jis or another WHATWG label");
            Encoding::for_label_no_replacement(label.as_bytes())
                .ok_or(fault.at(Place::new(name, 0)))
        });
        let labelled = labelled.transpose()?.unwrap_or(UTF_8);
        let start = raw.start()?;
        let (encoding, skip) = Encoding::for_bom(&start).unwrap_or((labelled, 0));
        check_is_data(&start[skip..]).map_err(|fault| fault.at(Place::new(name, 0)))?;
        let text = raw.part(skip as u64..u64::MAX);
        if encoding == UTF_8 {
            return Ok(Converted::of(text));
        }
        let note = (encoding.is_ascii_compatible() && text.looks_like_utf8()?).then(|| {
            let fact = format!(
                "{name}: it is valid UTF-8, so reading it as {} has probably garbled its accents",
                encoding.name()
            );
            advise!("{}; leave out {}", fact, setting("encoding"))
        });
        Ok(Converted {
            notes: note.into_iter().collect(),
            ..Converted::of(text.decode(encoding, options)?)
        })
    }

    /// Whether it starts with UTF-8 that is not all ASCII. Text in another encoding hardly ever does.
    fn looks_like_utf8(&self) -> Result<bool> {
        let mut start = Vec::new();
        self.reader()?.fill(&mut start, 1 << 20)?;
        Ok(!start.is_ascii()
            && str::from_utf8(&start).map_or_else(|cut| cut.error_len().is_none(), |_| true))
    }

    /// This range of the text.
    pub(super) fn part(&self, Range { start, end }: Range<u64>) -> Self {
        Self {
            range: self.range.start + start..self.range.start.saturating_add(end),
            ..self.clone()
        }
    }

    pub(super) fn compression(&self) -> Result<Option<Compression>> {
        let mut magic = Vec::new();
        self.file.cursor().take(8).read_to_end(&mut magic).map_err(Error::io(&self.name))?;
        Ok(Compression::of(&magic))
    }

    pub(super) fn reader(&self) -> Result<TextReader> {
        let (compression, cursor) = (self.compression()?, self.file.cursor());
        let (position, is_compressed) = (cursor.position.clone(), compression.is_some());
        let open = || {
            let whole = match compression {
                Some(compression) => compression.undo(cursor)?,
                None => Box::new(cursor),
            };
            let mut reader = Box::new(whole.take(self.range.end));
            io::copy(&mut (&mut reader).take(self.range.start), &mut io::sink())?;
            Ok(TextReader { name: self.name.clone(), reader, position, is_compressed, produced: 0 })
        };
        open().map_err(Error::io(&self.name))
    }

    /// The first few thousand bytes.
    pub(super) fn start(&self) -> Result<Vec<u8>> {
        let mut start = Vec::new();
        self.reader()?.fill(&mut start, 4096).map(|_| start)
    }

    /// A UTF-8 copy. Bytes that the encoding does not allow are refused, never replaced.
    fn decode(&self, encoding: &'static Encoding, options: &ReadOptions) -> Result<Self> {
        let mut out = Spool::new(&self.name, self.size, options)?;
        let (mut reader, mut decoder) =
            (self.reader()?, encoding.new_decoder_without_bom_handling());
        let (mut line, mut has_more) = (1, true);
        while has_more {
            let mut bytes = Vec::new();
            has_more = reader.fill(&mut bytes, 1 << 20)?;
            let room = decoder.max_utf8_buffer_length_without_replacement(bytes.len());
            let mut text = String::with_capacity(room.unwrap_or_default());
            let (result, _) =
                decoder.decode_to_string_without_replacement(&bytes, &mut text, !has_more);
            line += line_ends(text.as_bytes());
            if result != DecoderResult::InputEmpty {
                return Err(bad_encoding(encoding.name()).at(Place::new(&self.name, line)).into());
            }
            out.write(text.as_bytes())?;
        }
        out.finish()
    }
}

/// Refuses what is often saved under a table's name by mistake, and would read as a table of one column.
fn check_is_data(start: &[u8]) -> Result<(), Fault> {
    let text = start.trim_ascii_start().to_ascii_lowercase();
    let (what, hint) =
        if [&b"<!doctype html"[..], b"<html", b"<head>"].iter().any(|it| text.starts_with(it)) {
            ("an HTML page", "it may be an error or a sign-in page, saved in place of the data")
        } else if text.starts_with(b"<?xml") {
            ("XML", "save it as CSV or JSON")
        } else if text.starts_with(b"version https://git-lfs") {
            ("a pointer to a file in Git LFS", "import the file itself")
        } else if start.get(257..262) == Some(b"ustar") && start.contains(&0) {
            ("a tar archive", "unpack it first")
        } else {
            return Ok(());
        };
    Err(Fault::new("format", format!("this is {what}, and not a table")).hint(hint))
}

pub(crate) fn bad_encoding(encoding: &str) -> Fault {
    Fault::new("encoding", format!("this is not {encoding} text")).remedy(advise!(
        "name the file's encoding with {}, such as {}",
        setting("encoding"),
        setting("encoding").of("windows-1252")
    ))
}

/// A small file's text: UTF-8, or what its byte-order mark says. Bad bytes give `None`.
pub fn decode_text(bytes: &[u8]) -> Option<String> {
    let (encoding, skip) = Encoding::for_bom(bytes).unwrap_or((UTF_8, 0));
    encoding.decode_without_bom_handling_and_without_replacement(&bytes[skip..]).map(String::from)
}
