use std::fmt;
use std::io;
use std::sync::Arc;

use attestory_tree::json::InputError;

use crate::advice::{Advice, Neutral};

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong.
#[derive(Debug, thiserror::Error)]
#[allow(missing_docs, reason = "the messages say it")]
#[non_exhaustive]
pub enum Error {
    #[error("{name}: {source}")]
    Io { name: String, source: io::Error },
    /// The input is at fault.
    #[error("{0}")]
    Refused(Problems),
}

impl Error {
    pub(crate) fn io(name: &str) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { name: name.into(), source }
    }
}

impl From<Problem> for Error {
    fn from(problem: Problem) -> Self {
        Self::Refused([problem].into_iter().collect())
    }
}

/// Where something is in the input.
#[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[non_exhaustive]
pub struct Place {
    /// The file's name.
    pub file: Arc<str>,
    /// The line, or the row of a sheet or a Parquet file, from 1. It is 0 for the whole file.
    pub line: u64,
}

impl Place {
    /// A line of a file.
    pub fn new(file: &Arc<str>, line: u64) -> Self {
        Self { file: file.clone(), line }
    }
}

impl fmt::Display for Place {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.line {
            0 => write!(f, "{}", self.file),
            line => write!(f, "{}, line {line}", self.file),
        }
    }
}

/// Why a row or a file is refused.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Fault {
    /// A name for the kind of fault. For a broken input rule, it is Underlay's.
    pub code: &'static str,
    /// What is wrong.
    pub message: String,
    /// The column's name, or a position in the line.
    pub column: Option<String>,
    /// The column's name as it is, with no quotes and whole.
    pub column_name: Option<Box<str>>,
    /// What to try next, in the library's own words.
    pub hint: Option<String>,
    /// The same as data, which a program can put in its words.
    pub remedy: Option<Advice>,
    /// For a row whose id an earlier row of the same file has, that id and that row's line.
    pub repeats: Option<Box<(String, u64)>>,
}

impl Fault {
    /// A fault with no column or hint.
    pub fn new(code: &'static str, message: impl fmt::Display) -> Self {
        Self {
            code,
            message: message.to_string(),
            column: None,
            column_name: None,
            hint: None,
            remedy: None,
            repeats: None,
        }
    }

    /// Adds what to try next.
    #[must_use]
    pub fn hint(self, hint: impl Into<String>) -> Self {
        self.remedy(hint.into().into())
    }

    /// Like [`hint`](Self::hint), for advice that names settings.
    #[must_use]
    pub fn remedy(self, remedy: Advice) -> Self {
        Self { hint: Some(remedy.worded(&Neutral)), remedy: Some(remedy), ..self }
    }

    /// The same, in the column of this name.
    #[must_use]
    pub fn in_column(self, name: &str) -> Self {
        Self { column: Some(quoted(name)), column_name: Some(name.into()), ..self }
    }

    /// Says where it is.
    pub fn at(self, place: Place) -> Problem {
        Problem { place, fault: self }
    }
}

impl From<InputError> for Fault {
    fn from(error: InputError) -> Self {
        Self::new(error.code.as_str(), error)
    }
}

/// A [`Fault`] at a [`Place`].
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Problem {
    /// Where.
    pub place: Place,
    /// What.
    pub fault: Fault,
}

impl fmt::Display for Problem {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Fault { code, message, column, .. } = &self.fault;
        let column = column.as_ref().map_or(String::new(), |column| format!(", column {column}"));
        write!(f, "{}{column}: {message} [{code}]", self.place)
    }
}

/// The first 20 problems by place, and how many there are in all.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Problems {
    first: Vec<Problem>,
    total: u64,
}

impl Problems {
    const KEPT: usize = 20;

    /// Adds one.
    pub fn push(&mut self, problem: Problem) {
        self.total += 1;
        self.first.insert(self.first.partition_point(|kept| kept.place <= problem.place), problem);
        self.first.truncate(Self::KEPT);
    }

    /// Adds those of another list.
    pub fn absorb(&mut self, other: Self) {
        self.total += other.total - other.first.len() as u64;
        other.first.into_iter().for_each(|problem| self.push(problem));
    }

    /// The same with each of the first of them changed.
    #[must_use]
    pub fn map(self, change: impl FnMut(Problem) -> Problem) -> Self {
        Self { first: self.first.into_iter().map(change).collect(), total: self.total }
    }

    /// The first of them.
    pub fn first(&self) -> &[Problem] {
        &self.first
    }

    /// How many there are.
    pub fn total(&self) -> u64 {
        self.total
    }

    /// The different hints of the first of them.
    pub fn hints(&self) -> Vec<&str> {
        let hints = self.first.iter().filter_map(|problem| problem.fault.hint.as_deref());
        hints.collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }

    /// The different remedies of the first of them.
    pub fn remedies(&self) -> Vec<Advice> {
        let remedies = self.first.iter().filter_map(|problem| problem.fault.remedy.clone());
        remedies.collect::<indexmap::IndexSet<_>>().into_iter().collect()
    }

    /// An error, if there are any.
    pub fn into_result(self) -> Result<()> {
        if self.total == 0 { Ok(()) } else { Err(Error::Refused(self)) }
    }
}

impl FromIterator<Problem> for Problems {
    fn from_iter<I: IntoIterator<Item = Problem>>(problems: I) -> Self {
        let mut all = Self::default();
        problems.into_iter().for_each(|problem| all.push(problem));
        all
    }
}

impl fmt::Display for Problems {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if let ([only], 1) = (&self.first[..], self.total) {
            return only.fmt(f);
        }
        write!(f, "{} problems", self.total)?;
        if self.total > self.first.len() as u64 {
            write!(f, ", of which these are the first {}", self.first.len())?;
        }
        self.first.iter().try_for_each(|problem| write!(f, "\n  {problem}"))
    }
}

/// Users' text for a message: in quotes, escaped, and cut short if it is long.
pub(crate) fn quoted(text: &str) -> String {
    let end = text.floor_char_boundary(60);
    let mut out = String::new();
    attestory_tree::json::write_string(&mut out, &text[..end]);
    if end < text.len() { out + "…" } else { out }
}

pub(crate) fn no_rows() -> Fault {
    Fault::new("empty", "it has no header and no rows")
        .hint("check that the export or download finished")
}
