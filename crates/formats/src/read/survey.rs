//! What a pass over the inputs has seen.

use std::collections::{BTreeMap, BTreeSet};

use super::targets::Kinds;
use crate::cell::Evidence;
use crate::{Fault, Kind, Place, Problem, Problems, ReadOptions, Shape};

/// What was seen in some rows.
#[derive(Clone, Debug, Default)]
pub struct Survey {
    pub(super) types: BTreeMap<String, TypeSurvey>,
    pub(super) problems: Problems,
    rejects: Vec<Reject>,
    pub(super) notes: Vec<String>,
    /// The names that JSON rows had before they were shaped.
    pub(super) source_names: BTreeSet<String>,
    /// The first member of a record line that is not part of its record.
    pub(super) ignored_member: Option<(Place, String)>,
}

#[derive(Clone, Debug, Default)]
pub(super) struct TypeSurvey {
    pub(super) shape: Shape,
    pub(super) evidence: BTreeMap<String, Evidence>,
    /// The kinds that values have been brought into, as those have widened them.
    pub(super) kinds: Kinds,
    /// The last rows of the tables of text that do not end their last lines.
    pub(super) open_rows: Vec<OpenRow>,
    pub(super) has_bad_ids: bool,
    /// The ids that the rows of a footer would have had as data.
    pub(super) footer_ids: Vec<(String, Place)>,
    /// For each ignored column of a table of text, whether each of its cells is its row's number.
    pub(super) counts_rows: BTreeMap<String, bool>,
}

impl TypeSurvey {
    /// Where no kind holds both, one stays, and the values that it cannot hold are refused later.
    pub(super) fn add_kinds(&mut self, kinds: impl IntoIterator<Item = (String, Kind)>) {
        for (name, kind) in kinds {
            let own = self.kinds.entry(name).or_insert(Kind::NULL);
            *own = own.joined(&kind).unwrap_or(kind);
        }
    }
}

/// The last row of a table of text, which has no line end and so may be cut short.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct OpenRow {
    /// Where it is.
    pub place: Place,
    /// Its record's id.
    pub id: String,
    /// The name of its last column.
    pub column: String,
    /// What it has there.
    pub cell: String,
}

/// A row that was refused, in a reading that [keeps those](ReadOptions::keeps_rejects).
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Reject {
    /// Where it is, and why it was refused.
    pub problem: Problem,
    /// The row as the input has it, without its ignored cells. Bytes that are not UTF-8 are replaced.
    pub text: String,
    /// Its type, if that is known.
    pub slug: Option<String>,
    /// Its id, if that is known.
    pub id: Option<String>,
    /// Whether it is too garbled to tell which record it is of, so that it may be of any.
    pub may_be_any: bool,
    /// Whether it says that it is private, or says something unclear there.
    pub is_private: bool,
}

/// What is known of the record that a row is of.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) enum Identity {
    #[default]
    Unknown,
    /// Its key has no value.
    None,
    Known,
}

/// What a row says of its privacy, or why that is unclear.
pub(super) type Privacy = Result<Option<bool>, Fault>;

pub(super) fn may_be_private(privacy: &Privacy) -> bool {
    !matches!(privacy, Ok(None | Some(false)))
}

pub(super) struct RefusedRow<'a> {
    pub(super) slug: Option<&'a str>,
    pub(super) id: &'a str,
    pub(super) identity: Identity,
    pub(super) is_private: bool,
    /// It is asked for only if the row is kept.
    pub(super) text: &'a dyn Fn() -> String,
}

impl Survey {
    /// Takes in the survey of the next chunk.
    pub fn absorb(&mut self, later: Self) {
        for (slug, seen) in later.types {
            let own = self.types.entry(slug).or_default();
            own.shape.absorb(&seen.shape);
            own.has_bad_ids |= seen.has_bad_ids;
            own.add_kinds(seen.kinds);
            own.open_rows.extend(seen.open_rows);
            own.footer_ids.extend(seen.footer_ids);
            for (name, counts) in seen.counts_rows {
                *own.counts_rows.entry(name).or_insert(true) &= counts;
            }
            seen.evidence
                .into_iter()
                .for_each(|(name, it)| own.evidence.entry(name).or_default().absorb(it));
        }
        self.problems.absorb(later.problems);
        self.rejects.extend(later.rejects);
        self.notes.extend(later.notes);
        let room = crate::MAX_COLUMNS.saturating_sub(self.source_names.len());
        self.source_names.extend(later.source_names.into_iter().take(room));
        self.ignored_member = self.ignored_member.take().or(later.ignored_member);
    }

    /// The types that the rows have.
    pub fn types(&self) -> impl Iterator<Item = &str> {
        self.types.keys().map(String::as_str)
    }

    /// The columns that a type's rows have.
    pub fn columns(&self, slug: &str) -> impl Iterator<Item = &str> {
        self.types.get(slug).into_iter().flat_map(|seen| seen.shape.columns())
    }

    /// The ids that the rows of a type's footers would have had as data, and where those are.
    pub fn footer_ids(&self, slug: &str) -> &[(String, Place)] {
        self.types.get(slug).map_or(&[], |seen| &seen.footer_ids)
    }

    /// The last rows of a type's tables of text that have no line end.
    pub fn open_rows(&self, slug: &str) -> &[OpenRow] {
        self.types.get(slug).map_or(&[], |seen| &seen.open_rows)
    }

    /// The rows that were refused, other than the rejects, and the faults of whole files.
    pub fn problems(&self) -> &Problems {
        &self.problems
    }

    /// Takes out the rejects, which can be many.
    pub fn take_rejects(&mut self) -> Vec<Reject> {
        std::mem::take(&mut self.rejects)
    }

    pub(super) fn refuse(&mut self, options: &ReadOptions, row: RefusedRow<'_>, problem: Problem) {
        if !options.keeps_rejects {
            return self.problems.push(problem);
        }
        let has_id =
            row.identity == Identity::Known && attestory_tree::record::check_id(row.id).is_ok();
        self.rejects.push(Reject {
            problem,
            text: (row.text)().trim_end_matches('\r').into(),
            slug: row.slug.map(String::from),
            id: has_id.then(|| row.id.into()),
            may_be_any: row.identity == Identity::Unknown,
            is_private: row.is_private,
        });
    }
}
