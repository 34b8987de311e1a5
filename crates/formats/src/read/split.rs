//! Cuts one long table into portions, each with the rows that have one value in a column.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::Write;
use std::ops::Range;
use std::sync::Arc;

use attestory_tree::json::{Parser, Rules, write_string};
use attestory_tree::{Hash, Hasher};

use super::objects::{check_object, values};
use super::odd_rows::is_passed_over;
use super::source::{Layout, Source};
use crate::input::{Header, SplitRow, Splitter, bad_encoding};
use crate::key::no_such_column;
use crate::options::same_name;
use crate::{Chunk, Description, Error, Fault, Input, Place, ReadOptions, Result};

const MAX_PORTIONS: usize = 100_000;
const SCRATCH: &str = "a temporary file";

/// Some rows of a table, without the column in which they are alike.
pub struct Portion {
    value: String,
    rows: Rows,
    whole: Arc<Whole>,
}

/// Where a portion's rows are in the temporary file.
struct Rows {
    first_line: u64,
    pieces: Vec<Range<u64>>,
    hasher: Hasher,
}

struct Whole {
    source: Source,
    /// The column's position, in a source that lists its columns.
    position: usize,
    file: File,
}

/// The portions so far.
struct Spill<'a> {
    input: &'a Input,
    file: File,
    size: u64,
    portions: BTreeMap<String, Rows>,
}

/// The rows of one chunk by their values, each with the line of the first.
type Groups = BTreeMap<String, (u64, Vec<u8>)>;

/// Reads the whole input once. `known` is the type that its rows are of, if there is one yet.
pub fn split_by(
    input: &Input,
    column: &str,
    known: Option<&Description>,
    options: &ReadOptions,
) -> Result<Vec<Portion>> {
    let source = Source::laid_out(input.clone(), known, options)?;
    let names = source.header().map_or(&source.input.columns, |it| &it.source_names);
    let position = match names.iter().position(|it| same_name(it, column)) {
        None if names.is_empty() => 0,
        found => {
            found.ok_or_else(|| no_such_column(column, names).at(Place::new(&input.name, 0)))?
        }
    };
    let file = options.scratch_file().map_err(Error::io(SCRATCH))?;
    let mut spill = Spill { input, file, size: 0, portions: BTreeMap::new() };
    #[cfg(feature = "parquet")]
    if let Some(batches) = source.input.batches() {
        batches.split(position, |value, line, piece| spill.add(value, line, piece))?;
        return Ok(spill.finish(source, position));
    }
    let shaping = options.shaping_of(source.slug.as_deref());
    for chunk in source.input.chunks(0, source.framing)? {
        let chunk = chunk?;
        let groups = match &source.layout {
            Layout::Table(header) => {
                let footer = shaping.footer().filter(|_| chunk.is_last).unwrap_or(0);
                of_table(&chunk, header, position, footer as usize, shaping.total_label())
            }
            _ => of_objects(&chunk, column),
        };
        let groups = groups.map_err(|(line, fault)| fault.at(Place::new(&input.name, line)))?;
        groups.iter().try_for_each(|(value, (line, rows))| spill.add(value, *line, rows))?;
    }
    Ok(spill.finish(source, position))
}

/// A row of a table stays as it is, and the header leaves its cell out.
fn of_table(
    chunk: &Chunk,
    header: &Header,
    position: usize,
    footer: usize,
    total: Option<&str>,
) -> Result<Groups, (u64, Fault)> {
    let end = chunk.bytes.iter().rposition(|byte| !b"\r\n".contains(byte)).map_or(0, |at| at + 1);
    let (mut splitter, mut rows) =
        (Splitter::new(header.dialect, &chunk.bytes[..end], chunk.first_line), Vec::new());
    while let Some(SplitRow { line, bytes, cells }) = splitter.next_row() {
        let cells = cells.ok_or_else(|| (line, bad_encoding("UTF-8")))?;
        let value = cells.get(position).map_or("", |it| it.trim()).to_owned();
        rows.push((!is_passed_over(cells, total)).then_some((value, line, bytes)));
    }
    rows.truncate(rows.len().saturating_sub(footer));
    let mut groups = Groups::new();
    for (value, line, bytes) in rows.into_iter().flatten() {
        let out = &mut groups.entry(value).or_insert((line, Vec::new())).1;
        out.extend(bytes);
        out.push(b'\n');
    }
    Ok(groups)
}

fn of_objects(chunk: &Chunk, column: &str) -> Result<Groups, (u64, Fault)> {
    let (mut parser, mut groups) = (Parser::default(), Groups::new());
    for (bytes, line) in values(chunk) {
        let text = str::from_utf8(bytes).map_err(|_| (line, bad_encoding("UTF-8")))?;
        let row = parser.parse(text, Rules::StoredData).map_err(|error| (line, error.into()))?;
        let (mut value, mut rest) = (String::new(), String::new());
        for (name, member) in check_object(row).map_err(|fault| (line, fault))? {
            if same_name(name, column) {
                value = member.as_str().map_or_else(|| member.canonical(), String::from);
            } else {
                rest.extend((!rest.is_empty()).then_some(','));
                write_string(&mut rest, name);
                rest.push(':');
                member.write_as_typed(&mut rest);
            }
        }
        groups.entry(value).or_insert((line, Vec::new())).1.extend(format!("{{{rest}}}\n").bytes());
    }
    Ok(groups)
}

impl Spill<'_> {
    fn add(&mut self, value: &str, first_line: u64, piece: &[u8]) -> Result<()> {
        let start = || Rows { first_line, pieces: Vec::new(), hasher: Hasher::default() };
        let rows = self.portions.entry(value.into()).or_insert_with(start);
        rows.pieces.push(self.size..self.size + piece.len() as u64);
        rows.hasher.update(piece);
        self.size += piece.len() as u64;
        if self.portions.len() > MAX_PORTIONS {
            let fault = Fault::new(
                "too_large",
                format!("its column of dates has more than {MAX_PORTIONS} values"),
            );
            return Err(fault.at(Place::new(&self.input.name, 0)).into());
        }
        self.file.write_all(piece).map_err(Error::io(SCRATCH))
    }

    fn finish(self, source: Source, position: usize) -> Vec<Portion> {
        let whole = Arc::new(Whole { source, position, file: self.file });
        self.portions
            .into_iter()
            .map(|(value, rows)| Portion { value, rows, whole: whole.clone() })
            .collect()
    }
}

impl Portion {
    /// What its rows have in the column, as text.
    pub fn value(&self) -> &str {
        &self.value
    }

    /// The line of the table on which its first row is.
    pub fn first_line(&self) -> u64 {
        self.rows.first_line
    }

    /// A hash that changes whenever its rows do.
    pub fn hash(&self) -> Hash {
        self.rows.hasher.clone().finish()
    }

    /// Its rows, as a table that messages call `name`.
    pub fn open(&self, name: &str, options: &ReadOptions) -> Result<Input> {
        let Whole { source, position, file } = &*self.whole;
        let pieces = self.rows.pieces.iter().map(|piece| {
            let mut bytes = vec![0; (piece.end - piece.start) as usize];
            attestory_disk::read_at(file, piece.start, &mut bytes)
                .map(|()| bytes)
                .map_err(Error::io(SCRATCH))
        });
        #[cfg(feature = "parquet")]
        if let Some(batches) = source.input.batches() {
            let mut input = source.input.with_batches(
                batches.with_pieces(*position, &pieces.collect::<Result<Vec<_>>>()?)?,
            );
            input.name = name.into();
            return Ok(input);
        }
        let mut rows = options.scratch_file().map_err(Error::io(SCRATCH))?;
        for piece in pieces {
            rows.write_all(&piece?).map_err(Error::io(SCRATCH))?;
        }
        let mut input = source.input.with_rows(name, rows)?;
        input.header = source.header().map(|it| it.for_rows_alone(*position).into());
        Ok(input)
    }
}
