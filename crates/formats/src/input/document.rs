//! Finds the rows in a JSON document that wraps them, such as an API's reply, without holding it in memory.

use std::ops::Range;

use attestory_tree::json::MAX_DEPTH;

use super::Input;
use crate::advice::{Part, setting};
use crate::advise;
use crate::error::quoted;
use crate::{Fault, Place, Result};

const MAX_NAME_BYTES: usize = 1024;
const MAX_CRS_BYTES: usize = 64 << 10;
/// Of the arrays and of the outermost names, only so many are kept.
const MAX_LISTED: usize = 200;

/// An array that no other array is around.
#[derive(Clone, Default)]
pub(crate) struct Array {
    /// The names that lead to it, with dots between them.
    pub(crate) path: String,
    pub(crate) bytes: Range<u64>,
    pub(crate) line: u64,
    /// The first byte after its bracket that is not white space.
    first: Option<u8>,
}

/// A file that is one JSON object.
#[derive(Default)]
pub(crate) struct Document {
    /// The names of its own members.
    pub(crate) names: Vec<String>,
    pub(crate) is_one_line: bool,
    /// The text of its member `crs`, which in GeoJSON names the coordinate system.
    crs: Vec<u8>,
    /// Its arrays of objects, or the array that was asked for.
    arrays: Vec<Array>,
}

/// Follows brackets and strings alone. Parsing the rows finds any other fault in them.
#[derive(Default)]
struct Scanner<'a> {
    wanted: Option<&'a str>,
    found: Document,
    offset: u64,
    line_ends: u64,
    /// The current name in each object that is open, outside any array.
    path: Vec<String>,
    wants_name: bool,
    /// The array that is open, and how many brackets deep this is in it.
    array: Option<(Array, usize)>,
    string: Option<Quoted>,
    is_closed: bool,
}

#[derive(Default)]
struct Quoted {
    /// It is kept if it is a member's name.
    literal: Option<Vec<u8>>,
    is_escaped: bool,
}

impl Scanner<'_> {
    /// Fails if the text is not one object.
    #[inline]
    fn take(&mut self, byte: u8) -> Option<()> {
        self.offset += 1;
        if self.path.first().is_some_and(|name| name == "crs")
            && self.found.crs.len() < MAX_CRS_BYTES
        {
            self.found.crs.push(byte);
        }
        if let Some(Quoted { literal, is_escaped }) = &mut self.string {
            literal.iter_mut().filter(|it| it.len() < MAX_NAME_BYTES).for_each(|it| it.push(byte));
            if byte == b'"' && !*is_escaped {
                return self.end_string();
            }
            *is_escaped = byte == b'\\' && !*is_escaped;
            return Some(());
        }
        if byte.is_ascii_whitespace() {
            self.line_ends += u64::from(byte == b'\n');
            return Some(());
        }
        (!self.is_closed && (byte == b'{' || !self.path.is_empty())).then_some(())?;
        if byte == b'"' {
            let literal = std::mem::take(&mut self.wants_name).then(|| vec![byte]);
            self.string = Some(Quoted { literal, is_escaped: false });
        }
        if self.array.is_some() { self.take_in_array(byte) } else { self.take_in_object(byte) }
    }

    fn end_string(&mut self) -> Option<()> {
        if let Some(literal) = self.string.take()?.literal {
            let name: String = serde_json::from_slice(&literal).unwrap_or_default();
            if self.path.len() == 1 && self.found.names.len() < MAX_LISTED {
                self.found.names.push(name.clone());
            }
            *self.path.last_mut()? = name;
        }
        Some(())
    }

    fn take_in_object(&mut self, byte: u8) -> Option<()> {
        match byte {
            b'{' if self.path.len() > MAX_DEPTH => return None,
            b'{' => self.path.push(String::new()),
            b'}' => drop(self.path.pop()),
            b'[' => {
                let (path, bytes, line) =
                    (self.path.join("."), self.offset - 1..0, self.line_ends + 1);
                self.array = Some((Array { path, bytes, line, first: None }, 1));
            }
            _ => {}
        }
        self.wants_name = matches!(byte, b'{' | b',');
        if self.path.is_empty() {
            (self.is_closed, self.found.is_one_line) = (true, self.line_ends == 0);
        }
        Some(())
    }

    #[inline]
    fn take_in_array(&mut self, byte: u8) -> Option<()> {
        let (array, depth) = self.array.as_mut()?;
        array.first.get_or_insert(byte);
        match byte {
            b'[' | b'{' => *depth += 1,
            b']' | b'}' if *depth > 1 => *depth -= 1,
            b']' | b'}' => {
                let (mut array, _) = self.array.take()?;
                array.bytes.end = self.offset;
                if self.could_have_rows(&array) && self.found.arrays.len() < MAX_LISTED {
                    self.found.arrays.push(array);
                }
            }
            _ => {}
        }
        Some(())
    }

    fn could_have_rows(&self, array: &Array) -> bool {
        self.wanted.map_or(array.first == Some(b'{'), |path| path == array.path)
    }
}

impl Document {
    /// There is none if the input is not one object. Of lines of JSON, it reads only the first.
    pub(crate) fn scan(input: &Input, wanted: Option<&str>) -> Result<Option<Self>> {
        let (mut reader, mut scanner) =
            (input.text()?.reader()?, Scanner { wanted, ..Scanner::default() });
        let (mut bytes, mut has_more) = (Vec::new(), true);
        while has_more {
            bytes.clear();
            has_more = reader.fill(&mut bytes, 64 << 10)?;
            if bytes.iter().try_for_each(|&byte| scanner.take(byte)).is_none() {
                return Ok(None);
            }
        }
        let is_in_rows = scanner.array.as_ref().is_some_and(|(it, _)| scanner.could_have_rows(it));
        if !scanner.is_closed && (is_in_rows || !scanner.found.arrays.is_empty()) {
            let fault = Fault::new(
                "syntax",
                "the object that starts here is never closed; the file may be cut short",
            );
            return Err(fault.at(Place::new(&input.name, 1)).into());
        }
        Ok(scanner.is_closed.then_some(scanner.found))
    }

    /// The value of its member `crs`.
    pub(crate) fn crs(&self) -> Option<serde_json::Value> {
        let text = self.crs.trim_ascii_start().strip_prefix(b":")?;
        serde_json::Deserializer::from_slice(text)
            .into_iter()
            .next()?
            .ok()
            .filter(serde_json::Value::is_object)
    }

    /// The paths of the arrays that could have the rows.
    pub(crate) fn paths(&self) -> impl Iterator<Item = &str> {
        self.arrays.iter().map(|array| array.path.as_str())
    }

    /// The one array that could have the rows, if there is any.
    pub(crate) fn rows(&self, wanted: Option<&str>) -> Result<Option<Array>, Fault> {
        match (&self.arrays[..], wanted) {
            ([only], _) => Ok(Some(only.clone())),
            ([], None) => Ok(None),
            ([], Some(path)) => {
                Err(Fault::new("rows", format!("it has no array at {}", quoted(path))).hint(
                    format!(
                        "its own members are {}",
                        self.names[..self.names.len().min(20)].join(", ")
                    ),
                ))
            }
            _ => {
                let paths = Part::Choices(self.paths().take(20).map(String::from).collect());
                Err(Fault::new("rows", "it has several arrays of objects").remedy(advise!(
                    "choose the one that has the rows with {}: {}",
                    setting("rows"),
                    paths
                )))
            }
        }
    }
}
