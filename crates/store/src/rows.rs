use std::fmt;
use std::ops::Range;

use attestory_tree::json::{Parser, Rules};
use attestory_tree::{Hash, record};

use crate::MAX_INLINE_BYTES;

/// An id and its [`Body`], as text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Row<'a> {
    /// A record's id, or a file's hash in hex.
    pub id: &'a str,
    /// Canonical JSON, a [`Stub`], or nothing.
    pub body: &'a str,
}

/// What a row holds.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Body<'a> {
    /// A record's canonical data.
    Data(&'a str),
    /// What stands for data that is stored apart or withheld, and for a file.
    Stub(Stub),
    /// No record. In a change, it removes the id.
    Absent,
}

/// A hash and size without the data, written `#hash size file…`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Stub {
    /// The record's or the file's hash.
    pub hash: Hash,
    /// Its size.
    pub size: u64,
    /// The files that the record references.
    pub files: Vec<Hash>,
}

impl Stub {
    /// A stub that lists no files.
    pub fn new(hash: Hash, size: u64) -> Self {
        Self { hash, size, files: Vec::new() }
    }

    /// The stub of the record with this canonical data.
    pub fn of_record(slug: &str, id: &str, data: &str) -> Self {
        let canonical = record::canonical(id, slug, data);
        Self {
            hash: Hash::of(&canonical),
            size: canonical.len() as u64,
            files: Row::new(id, data).files(),
        }
    }

    pub(crate) fn parse(body: &str) -> Option<Self> {
        let mut parts = body.strip_prefix('#')?.split(' ');
        let (hash, size) = (parts.next()?.parse().ok()?, parts.next()?.parse().ok()?);
        Some(Self { hash, size, files: parts.map(|it| it.parse().ok()).collect::<Option<_>>()? })
    }
}

impl fmt::Display for Stub {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "#{} {}", self.hash, self.size)?;
        self.files.iter().try_for_each(|file| write!(f, " {file}"))
    }
}

impl<'a> Row<'a> {
    /// The row of `id`.
    #[inline]
    pub fn new(id: &'a str, body: &'a str) -> Self {
        Self { id, body }
    }

    /// The row that says there is no record of `id`.
    #[inline]
    pub fn absent(id: &'a str) -> Self {
        Self { id, body: "" }
    }

    /// Whether it has a body.
    #[inline]
    pub fn is_present(&self) -> bool {
        !self.body.is_empty()
    }

    /// Whether its body is a stub.
    #[inline]
    pub fn is_stub(&self) -> bool {
        self.body.starts_with('#')
    }

    /// Whether a leaf can hold it.
    pub(crate) fn is_storable(&self) -> bool {
        (1..=record::MAX_ID_BYTES).contains(&self.id.len())
            && match self.is_stub() {
                true => Stub::parse(self.body).is_some_and(|stub| stub.size < 1 << 53),
                false => (1..=MAX_INLINE_BYTES).contains(&self.body.len()),
            }
    }

    /// The files that its record references.
    pub fn files(&self) -> Vec<Hash> {
        match self.read() {
            // Canonical JSON has only this spelling of the member's name.
            Body::Data(data) if data.contains('$') && data.contains(r#""$file":"#) => {
                let mut parser = Parser::default();
                parser
                    .parse(data, Rules::Stored)
                    .into_iter()
                    .flat_map(record::file_references)
                    .collect()
            }
            Body::Stub(stub) => stub.files,
            _ => Vec::new(),
        }
    }

    /// Its body, read.
    #[inline]
    pub fn read(&self) -> Body<'a> {
        if !self.is_present() {
            return Body::Absent;
        }
        self.is_stub()
            .then(|| Stub::parse(self.body))
            .flatten()
            .map_or(Body::Data(self.body), Body::Stub)
    }
}

#[derive(Clone, Copy, Debug)]
pub(crate) struct Span {
    pub(crate) start: u32,
    pub(crate) body: u32,
    pub(crate) end: u32,
}

/// A list of rows in one buffer, which holds less than 4 GiB.
#[derive(Clone, Debug, Default)]
pub struct Rows {
    /// A patch appends to it, so it can hold text that no span covers.
    pub(crate) text: String,
    pub(crate) spans: Vec<Span>,
}

impl Rows {
    /// An empty list with room for so many bytes of ids and bodies.
    pub fn with_capacity(bytes: usize) -> Self {
        Self { text: String::with_capacity(bytes), spans: Vec::new() }
    }

    /// Adds a row at the end.
    #[inline]
    pub fn push(&mut self, row: Row<'_>) {
        self.push_with(row.id, |text| text.push_str(row.body));
    }

    /// Adds a row whose body `write` appends to the text.
    #[inline]
    pub(crate) fn push_with(&mut self, id: &str, write: impl FnOnce(&mut String)) {
        let start = self.text.len() as u32;
        self.text.push_str(id);
        write(&mut self.text);
        self.spans.push(Span { start, body: start + id.len() as u32, end: self.text.len() as u32 });
    }

    /// Adds the rows that `other` has at these positions.
    pub(crate) fn extend_from(&mut self, other: &Self, positions: Range<usize>) {
        self.extend(other.spans[positions].iter().map(|&span| other.at(span)));
    }

    /// Adds all of `more`, unless these rows are too large already.
    pub(crate) fn append(&mut self, more: Self) -> Option<()> {
        match self.text.len() {
            0 => *self = more,
            1..0x4000_0000 => self.extend(more.iter()),
            _ => return None,
        }
        Some(())
    }

    /// All the ids and bodies, one after another.
    pub fn text(&self) -> &str {
        &self.text
    }

    /// How many rows there are.
    pub fn len(&self) -> usize {
        self.spans.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.spans.is_empty()
    }

    /// About how much memory they take.
    pub fn bytes(&self) -> usize {
        self.text.len() + size_of_val(&self.spans[..])
    }

    #[inline]
    pub(crate) fn at(&self, span: Span) -> Row<'_> {
        let Span { start, body, end } = span;
        Row::new(&self.text[start as usize..body as usize], &self.text[body as usize..end as usize])
    }

    /// The row at `position`.
    #[inline]
    pub fn get(&self, position: usize) -> Option<Row<'_>> {
        self.spans.get(position).map(|&span| self.at(span))
    }

    /// Whether any of the rows at these positions has a body.
    pub fn has_bodies(&self, positions: Range<usize>) -> bool {
        self.spans.get(positions).unwrap_or(&[]).iter().any(|span| span.body < span.end)
    }

    /// The last row.
    pub fn last(&self) -> Option<Row<'_>> {
        self.spans.last().map(|&span| self.at(span))
    }

    /// The rows in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = Row<'_>> + DoubleEndedIterator + Clone {
        self.spans.iter().map(|&span| self.at(span))
    }

    /// In a list sorted by id, the rows with ids above `after`, up to and including `through`.
    /// `None` is no bound.
    pub fn between(
        &self,
        after: Option<&str>,
        through: Option<&str>,
    ) -> impl Iterator<Item = Row<'_>> + use<'_> {
        self.spans[self.positions(after, through)].iter().map(|&span| self.at(span))
    }

    /// The positions of the rows that [`between`](Self::between) gives.
    pub fn positions(&self, after: Option<&str>, through: Option<&str>) -> Range<usize> {
        let up_to = |id: &str| self.spans.partition_point(|&span| self.at(span).id <= id);
        let (start, end) = (after.map_or(0, up_to), through.map_or(self.len(), up_to));
        start.min(end)..end
    }

    /// In a list sorted by id, how many rows come before `id`.
    pub fn count_before(&self, id: &str) -> usize {
        self.spans.partition_point(|&span| self.at(span).id < id)
    }

    pub(crate) fn position(&self, id: &str) -> Option<usize> {
        self.spans.binary_search_by(|&span| self.at(span).id.cmp(id)).ok()
    }

    /// In a list sorted by id, the row of `id`, which may be [absent](Row::absent).
    pub fn find<'a>(&'a self, id: &'a str) -> Row<'a> {
        self.position(id).map_or(Row::absent(id), |position| self.at(self.spans[position]))
    }

    /// Pairs up two sequences of rows that are sorted by id. A row that one lacks is absent.
    pub fn join<'a>(
        left: impl Iterator<Item = Row<'a>>,
        right: impl Iterator<Item = Row<'a>>,
    ) -> impl Iterator<Item = (Row<'a>, Row<'a>)> {
        use std::cmp::Ordering::{Equal, Greater, Less};
        let (mut left, mut right) = (left.peekable(), right.peekable());
        std::iter::from_fn(move || {
            let order = match (left.peek(), right.peek()) {
                (Some(left), Some(right)) => left.id.cmp(right.id),
                (Some(_), None) => Less,
                (None, _) => Greater,
            };
            match order {
                Less => left.next().map(|row| (row, Row::absent(row.id))),
                Greater => right.next().map(|row| (Row::absent(row.id), row)),
                Equal => left.next().zip(right.next()),
            }
        })
    }
}

impl PartialEq for Rows {
    fn eq(&self, other: &Self) -> bool {
        self.iter().eq(other.iter())
    }
}

impl<'a> Extend<Row<'a>> for Rows {
    fn extend<I: IntoIterator<Item = Row<'a>>>(&mut self, rows: I) {
        rows.into_iter().for_each(|row| self.push(row));
    }
}

impl<'a> FromIterator<Row<'a>> for Rows {
    fn from_iter<I: IntoIterator<Item = Row<'a>>>(rows: I) -> Self {
        let mut list = Self::default();
        list.extend(rows);
        list
    }
}
