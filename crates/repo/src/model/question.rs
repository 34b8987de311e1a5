//! What an edit must be told before its new rows can be public.

use std::fmt;

/// So many of the ids are named.
const IDS_NAMED: usize = 5;

/// New rows that could be secret records under other ids.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Question {
    #[serde(rename = "type")]
    pub(crate) slug: String,
    pub(crate) rows: SomeIds,
    pub(crate) reason: Reason,
}

/// Why new rows could be secret records.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) enum Reason {
    /// The type is new, and these types have secrets.
    NewType(Vec<String>),
    /// The edit is no snapshot, so it cannot show that the type's secret ids are still in use.
    NoSnapshot,
    /// The ids of these secret records are missing.
    Missing(SomeIds),
    /// The source lacks this column, which says which rows are private.
    NoPrivateColumn(String),
    /// The copy is a clone of a site, and cannot see the private records that there are.
    Unseen,
    /// The rows have the ids and the data of secret records of this other type.
    OfOtherType(String),
    /// The rows have one another's data, but for one cell.
    Renumbered,
    /// The type has another key now.
    OtherKey,
    /// The source lacks columns that these secret records had, so no row can be told from them.
    OtherColumns(SomeIds),
    /// Only the hashes of these withheld records are known, and there are too many to try on each row.
    Unsearched(SomeIds),
    /// The rows have the data that these secret records had.
    FormerData(SomeIds),
    /// The rows' data has moved to these withheld ids, where it is left out.
    Displaced(SomeIds),
}

/// The first few of some ids, and how many there are.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub(crate) struct SomeIds {
    pub(crate) count: u64,
    first: Vec<String>,
}

impl SomeIds {
    pub(crate) fn push(&mut self, id: &str) {
        self.count += 1;
        self.first.extend((self.first.len() < IDS_NAMED).then(|| id.into()));
    }

    /// The count with a noun, and the ids, as in `2 new rows ("a", "b")`.
    pub(crate) fn described(&self, noun: &str) -> String {
        let named = Vec::from_iter(self.first.iter().map(|id| format!("{id:?}"))).join(", ");
        let plural = if self.count == 1 { "" } else { "s" };
        let more = if self.count > self.first.len() as u64 { ", …" } else { "" };
        format!("{} {noun}{plural} ({named}{more})", self.count)
    }
}

impl<T: AsRef<str>> FromIterator<T> for SomeIds {
    fn from_iter<I: IntoIterator<Item = T>>(ids: I) -> Self {
        let mut some = Self::default();
        ids.into_iter().for_each(|id| some.push(id.as_ref()));
        some
    }
}

impl fmt::Display for Question {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (slug, new) = (&self.slug, self.rows.described("new row"));
        let secret = |ids: &SomeIds| ids.described("private or withheld record");
        let risk = "so a new row could be a secret one under another id";
        match &self.reason {
            Reason::NewType(others) => write!(
                f,
                "{slug} is a new type with {}, and could have the private records, withheld records or ignored columns of {}",
                self.rows.described("row"),
                others.join(", ")
            ),
            Reason::NoSnapshot => write!(
                f,
                "this brings {new} to {slug}, which has private or withheld records; it is not a snapshot that still has those, {risk}"
            ),
            Reason::Missing(ids) => {
                write!(f, "this brings {new} to {slug}, and lacks {}, {risk}", secret(ids))
            }
            Reason::NoPrivateColumn(column) => write!(
                f,
                "this brings {new} to {slug}, and lacks the column {column:?}, which says which rows are private"
            ),
            Reason::Unseen => write!(
                f,
                "this would release {new} of {slug}, and this clone of a site cannot see which records are private"
            ),
            Reason::OfOtherType(other) => write!(
                f,
                "this gives {slug} {} with the ids and the data of private or withheld records of {other}",
                self.rows.described("public row")
            ),
            Reason::Renumbered => write!(
                f,
                "this changes {} of {slug} as if the source had numbered its rows afresh, and the type has private or withheld records",
                self.rows.described("public row")
            ),
            Reason::OtherKey => write!(
                f,
                "this brings {new} to {slug} under another key, and the type has private or withheld records, {risk}"
            ),
            Reason::OtherColumns(ids) => write!(
                f,
                "this adds or changes {} of {slug}, and lacks a column that {} had, so one of those rows could be a secret one under another id",
                self.rows.described("public row"),
                secret(ids)
            ),
            Reason::Unsearched(ids) => write!(
                f,
                "this adds or changes {} of {slug}, which are too many to compare with {} that this copy knows only by hash",
                self.rows.described("public row"),
                ids.described("withheld record")
            ),
            Reason::FormerData(ids) => write!(
                f,
                "in {slug}, the former data of {} is now in {}, as if the source had numbered its rows afresh",
                secret(ids),
                self.rows.described("public row")
            ),
            Reason::Displaced(ids) => write!(
                f,
                "in {slug}, the data of {} has moved to {}, where it is left out, as if the source had numbered its rows afresh",
                self.rows.described("public row"),
                ids.described("withheld id")
            ),
        }
    }
}
