//! Records (§4): their lines, canonical form, hash and file references.

use std::collections::BTreeSet;

use crate::json::{Code, InputError, Json, Parser, Rules, View, write_string};
use crate::{Entry, Hash};

/// The longest id, in bytes.
pub const MAX_ID_BYTES: usize = 1024;
/// The longest type slug, in bytes.
pub const MAX_TYPE_BYTES: usize = 128;
/// The longest canonical form, in bytes.
pub const MAX_RECORD_BYTES: usize = 8 << 20;

/// Checks that `id` can be a record's id.
pub fn check_id(id: &str) -> Result<(), InputError> {
    if (1..=MAX_ID_BYTES).contains(&id.len()) { Ok(()) } else { Err(Code::BadId.into()) }
}

/// Checks that `slug` can name a type.
pub fn check_type(slug: &str) -> Result<(), InputError> {
    let valid = (1..=MAX_TYPE_BYTES).contains(&slug.len())
        && !slug.starts_with('.')
        && !slug.bytes().any(|byte| byte.is_ascii_control() || matches!(byte, b'/' | b'\\'));
    if valid { Ok(()) } else { Err(Code::BadType.into()) }
}

/// Checks the size of the record whose canonical data is `data`.
pub fn check_size(id: &str, slug: &str, data: &str) -> Result<(), InputError> {
    // No envelope is longer than this, even with every byte escaped.
    const LONGEST_ENVELOPE: usize = 6 * (MAX_ID_BYTES + MAX_TYPE_BYTES) + 32;
    let fits = data.len() + LONGEST_ENVELOPE <= MAX_RECORD_BYTES
        || data.len() + canonical(id, slug, "").len() <= MAX_RECORD_BYTES;
    if fits { Ok(()) } else { Err(Code::RecordTooLarge.into()) }
}

/// The canonical form of the record whose canonical data is `data`.
pub fn canonical(id: &str, slug: &str, data: &str) -> String {
    let mut out = String::with_capacity(id.len() + slug.len() + data.len() + 32);
    write_canonical(&mut out, id, slug, data);
    out
}

/// Appends the canonical form of the record whose canonical data is `data`.
#[inline]
pub fn write_canonical(out: &mut String, id: &str, slug: &str, data: &str) {
    write_canonical_with(out, id, slug, |out| out.push_str(data));
}

/// The same, for canonical data that `write_data` appends.
#[inline]
pub fn write_canonical_with(
    out: &mut String,
    id: &str,
    slug: &str,
    write_data: impl FnOnce(&mut String),
) {
    out.push_str("{\"id\":");
    write_string(out, id);
    out.push_str(",\"type\":");
    write_string(out, slug);
    out.push_str(",\"data\":");
    write_data(out);
    out.push('}');
}

/// The hashes of the files that `data` references.
pub fn file_references(data: Json<'_>) -> BTreeSet<Hash> {
    fn search(value: Json<'_>, found: &mut BTreeSet<Hash>) {
        let reference = || value.get("$file")?.as_str()?.strip_prefix("sha256:")?.parse().ok();
        match value.view() {
            View::Array(items) => items.for_each(|item| search(item, found)),
            View::Object(members) => match reference() {
                Some(hash) => drop(found.insert(hash)),
                None => members.for_each(|(_, member)| search(member, found)),
            },
            _ => {}
        }
    }
    let mut found = BTreeSet::new();
    search(data, &mut found);
    found
}

/// The envelope of a parsed record line. Its size is for [`check_size`].
#[derive(Clone, Copy, Debug)]
pub struct Line<'a> {
    /// The record's id.
    pub id: &'a str,
    /// Its type.
    pub slug: &'a str,
    /// Its data.
    pub data: Json<'a>,
    /// The line's `private` member, if it has one.
    pub private: Option<bool>,
}

impl<'a> Line<'a> {
    /// Reads the envelope of a line parsed under [`Rules::Line`].
    pub fn read(line: Json<'a>) -> Result<Self, InputError> {
        let View::Object(members) = line.view() else { return Err(Code::BadEnvelope.into()) };
        let [mut id, mut slug, mut data, mut private] = [None; 4];
        for (key, value) in members {
            match key {
                "id" => id = Some(value),
                "type" => slug = Some(value),
                "data" => data = Some(value),
                "private" => private = Some(value),
                _ => {}
            }
        }
        if let Some(offset) = data.and_then(Json::overflow) {
            return Err(InputError::at(Code::Syntax, offset));
        }
        let id = id.and_then(Json::as_str).ok_or(Code::BadId)?;
        check_id(id)?;
        let slug = slug.and_then(Json::as_str).ok_or(Code::BadType)?;
        check_type(slug)?;
        let private = match private.map(Json::view) {
            None => None,
            Some(View::Bool(flag)) => Some(flag),
            Some(_) => return Err(Code::BadEnvelope.into()),
        };
        Ok(Self { id, slug, data: data.ok_or(Code::BadEnvelope)?, private })
    }
}

/// A record that owns its text.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Record {
    /// The id.
    pub id: String,
    /// The type.
    pub slug: String,
    /// The canonical form of the data.
    pub data: String,
}

impl Record {
    /// Reads a record line under all the input rules.
    pub fn parse(line: &str) -> Result<Self, InputError> {
        Self::parse_under(line, Rules::Line)
    }

    /// Reads a record's canonical form, and refuses any other spelling.
    pub fn from_canonical(text: &str) -> Result<Self, InputError> {
        let record = Self::parse_under(text, Rules::Stored)?;
        Parser::default().parse(&record.data, Rules::StoredData)?;
        if record.canonical() == text { Ok(record) } else { Err(Code::Syntax.into()) }
    }

    fn parse_under(text: &str, rules: Rules) -> Result<Self, InputError> {
        let mut parser = Parser::default();
        let line = Line::read(parser.parse(text, rules)?)?;
        let data = line.data.canonical();
        check_size(line.id, line.slug, &data)?;
        Ok(Self { id: line.id.into(), slug: line.slug.into(), data })
    }

    /// The bytes that are hashed.
    pub fn canonical(&self) -> String {
        canonical(&self.id, &self.slug, &self.data)
    }

    /// The record's entry in its type's tree.
    pub fn entry(&self) -> Entry {
        let canonical = self.canonical();
        Entry::record(&self.id, Hash::of(&canonical), canonical.len() as u64)
    }
}
