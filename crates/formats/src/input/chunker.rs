//! Cuts text into chunks of whole rows.

use std::ops::Range;
use std::sync::Arc;

use super::text::TextReader;
use super::{Dialect, Input, line_ends};
use crate::advice::setting;
use crate::advise;
use crate::{Fault, Place, Result};

/// The longest line, row or array item. It leaves room for the largest record, all escaped.
pub const MAX_ROW_BYTES: usize = 64 << 20;

/// The last chunk of a table has at least so much of it, so that it has all of any footer.
const FOOTER_BYTES: usize = 64 << 10;

/// How large an input's chunk is to be, after so many bytes. The first are small, so that a sample
/// is, and so that every core has one. Later ones are larger, since a sort then has fewer to merge.
pub(super) fn chunk_bytes(done: u64) -> usize {
    if done < 2 << 20 { 512 << 10 } else { 2 << 20 }
}

/// Some whole rows of one input.
pub struct Chunk {
    pub(crate) input: usize,
    pub(crate) bytes: Vec<u8>,
    pub(crate) first_line: u64,
    /// Where the items are, if it is part of a JSON array.
    pub(crate) items: Option<Vec<Range<usize>>>,
    pub(crate) is_last: bool,
    progress: u64,
    /// The rows of a typed source, in place of bytes, and about how much memory they take.
    #[cfg(feature = "parquet")]
    pub(crate) batches: (Vec<arrow_array::RecordBatch>, usize),
}

impl Chunk {
    /// How much text it has. A typed source's chunk has none.
    pub fn text_bytes(&self) -> usize {
        self.bytes.len()
    }

    /// Some rows of text, or none.
    pub(crate) fn of_text(input: usize, bytes: Vec<u8>, first_line: u64) -> Self {
        Self {
            input,
            bytes,
            first_line,
            items: None,
            is_last: false,
            progress: 0,
            #[cfg(feature = "parquet")]
            batches: Default::default(),
        }
    }

    #[cfg(feature = "parquet")]
    pub(super) fn of_batches(
        input: usize,
        batches: (Vec<arrow_array::RecordBatch>, usize),
        first_line: u64,
        progress: u64,
        is_last: bool,
    ) -> Self {
        Self { batches, progress, is_last, ..Self::of_text(input, Vec::new(), first_line) }
    }

    /// Whether it has no row.
    pub(crate) fn is_blank(&self) -> bool {
        self.size() == self.bytes.len() && self.bytes.trim_ascii().is_empty()
    }

    /// The position of its input among all the inputs.
    pub fn input(&self) -> usize {
        self.input
    }

    /// Its size in memory, in bytes.
    pub fn size(&self) -> usize {
        #[cfg(feature = "parquet")]
        if self.batches.1 > 0 {
            return self.batches.1;
        }
        self.bytes.len()
    }

    /// How many bytes of the stored file it accounts for.
    pub fn progress(&self) -> u64 {
        self.progress
    }
}

#[derive(Clone, Copy)]
pub(crate) enum Framing {
    Lines,
    Array(ArrayPart),
    /// Rows, after so many bytes that hold so many lines.
    Delimited {
        dialect: Dialect,
        skip: (usize, u64),
    },
}

#[derive(Clone, Copy, PartialEq)]
pub(crate) enum ArrayPart {
    Start,
    FirstItem,
    LaterItems,
    End,
}

type Cut = std::result::Result<usize, (usize, Fault)>;

pub(crate) struct Chunker {
    name: Arc<str>,
    input: usize,
    /// Gone after the last chunk, or an error.
    reader: Option<TextReader>,
    framing: Framing,
    rest: Vec<u8>,
    line: u64,
    reported: u64,
    /// How much text it has given.
    done: u64,
}

impl Chunker {
    pub(crate) fn new(input: &Input, position: usize, framing: Framing) -> Result<Self> {
        let (mut reader, mut line) = (input.text()?.reader()?, input.first_line);
        if let Framing::Delimited { skip: (bytes, lines), .. } = framing {
            reader.fill(&mut Vec::new(), bytes)?;
            line += lines;
        }
        let name = input.name.clone();
        Ok(Self {
            name,
            input: position,
            reader: Some(reader),
            framing,
            rest: Vec::new(),
            line,
            reported: 0,
            done: 0,
        })
    }

    fn read(&mut self, mut reader: TextReader) -> Result<Chunk> {
        let (mut bytes, mut items) = (std::mem::take(&mut self.rest), Vec::new());
        let (end, has_more) = loop {
            // Doubling keeps the rescans of a long row linear.
            let count = bytes.len().clamp(chunk_bytes(self.done), MAX_ROW_BYTES / 4);
            let has_more = reader.fill(&mut bytes, count)?;
            let (offset, fault) = match self.cut(&bytes, !has_more, &mut items) {
                Ok(0) if bytes.len() > MAX_ROW_BYTES => {
                    let fault =
                        Fault::new("record_too_large", "this row is over the limit of 64 MiB");
                    (
                        0,
                        fault.hint(
                            "look for a quote or bracket that is opened here and never closed",
                        ),
                    )
                }
                Ok(0) if has_more => continue,
                Ok(end) => break (end, has_more),
                Err(found) => found,
            };
            return Err(fault
                .at(Place::new(&self.name, self.line + line_ends(&bytes[..offset])))
                .into());
        };
        self.rest = bytes.split_off(end);
        self.done += end as u64;
        let first_line = self.line;
        self.line += match self.framing {
            Framing::Lines => memchr::memchr_iter(b'\n', &bytes).count() as u64,
            Framing::Array(_) => line_ends(&bytes),
            Framing::Delimited { dialect, .. } => dialect.line_ends(&bytes),
        };
        if let Framing::Delimited { dialect: dialect @ Dialect { spaced: true, .. }, .. } =
            self.framing
        {
            bytes = dialect.unspace(&bytes);
        }
        let progress = reader.position() - std::mem::replace(&mut self.reported, reader.position());
        let items = matches!(self.framing, Framing::Array(_)).then_some(items);
        self.reader = has_more.then_some(reader);
        Ok(Chunk {
            items,
            is_last: !has_more,
            progress,
            ..Chunk::of_text(self.input, bytes, first_line)
        })
    }

    /// The length of the whole rows at the start of `bytes`.
    fn cut(&mut self, bytes: &[u8], complete: bool, items: &mut Vec<Range<usize>>) -> Cut {
        match &mut self.framing {
            Framing::Lines if complete => Ok(bytes.len()),
            Framing::Lines => Ok(memchr::memrchr(b'\n', bytes).map_or(0, |found| found + 1)),
            Framing::Array(part) => cut_array(part, bytes, complete, items),
            Framing::Delimited { dialect, .. } => {
                let bytes = if complete {
                    bytes
                } else {
                    &bytes[..bytes.len().saturating_sub(FOOTER_BYTES)]
                };
                dialect.whole_rows(bytes, complete).map_err(|(at, message)| {
                    let remedy = advise!(
                        r#"within a quoted field, a quote is written twice: "say ""hi"""; if this file writes \" add {}, and if its quotes are plain text add {}"#,
                        setting("quote").of("backslash"),
                        setting("quote").of("none")
                    );
                    (at, Fault::new("quoting", message).remedy(remedy))
                })
            }
        }
    }
}

impl Iterator for Chunker {
    type Item = Result<Chunk>;

    fn next(&mut self) -> Option<Result<Chunk>> {
        self.reader.take().map(|reader| self.read(reader))
    }
}

/// Finds the items of an array by its brackets and strings alone. Parsing them finds other faults.
fn cut_array(
    part: &mut ArrayPart,
    bytes: &[u8],
    complete: bool,
    items: &mut Vec<Range<usize>>,
) -> Cut {
    let refuse = |at, message| Err((at, Fault::new("syntax", message)));
    let (mut start, mut at, mut depth) = (0, 0, 0_usize);
    while let Some(&byte) = bytes.get(at) {
        at += 1;
        match (*part, byte) {
            (_, b' ' | b'\t' | b'\n' | b'\r') => start += usize::from(start + 1 == at),
            (ArrayPart::Start, _) => (*part, start) = (ArrayPart::FirstItem, at),
            (ArrayPart::End, _) => {
                return refuse(at - 1, "there is more after the end of the array");
            }
            (_, b'"') => at = string_end(bytes, at).unwrap_or(bytes.len()),
            (_, b'[' | b'{') => depth += 1,
            (_, b']' | b'}') if depth > 0 => depth -= 1,
            (_, b',' | b']') if depth == 0 => {
                if start + 1 < at {
                    items.push(start..at - 1);
                } else if byte == b',' || *part == ArrayPart::LaterItems {
                    return refuse(at - 1, "a comma must stand between two items");
                }
                (*part, start) =
                    (if byte == b',' { ArrayPart::LaterItems } else { ArrayPart::End }, at);
            }
            _ => {}
        }
    }
    if complete && *part != ArrayPart::End {
        return refuse(start, "the array is never closed; the file may be cut short");
    }
    // The LF of a CRLF may be still to come.
    Ok(start - usize::from(!complete && bytes[..start].ends_with(b"\r")))
}

/// The offset after the closing quote of the string whose contents start at `at`.
fn string_end(bytes: &[u8], mut at: usize) -> Option<usize> {
    loop {
        at += memchr::memchr2(b'"', b'\\', bytes.get(at..)?)? + 1;
        if bytes[at - 1] == b'"' {
            return Some(at);
        }
        at += 1;
    }
}
