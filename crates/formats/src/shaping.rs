//! How a source is turned into a type's rows. These rules are remembered with the type.

use std::collections::BTreeSet;
use std::mem::discriminant;

use serde::{Deserialize, Serialize};

use crate::advice::{Setting, Step, setting, step};
use crate::options::same_name;
use crate::{ColumnMap, Shape};

/// The label in a [`Rule::Total`] for a table that has no row of totals.
pub(crate) const NO_TOTAL: &str = "none";

/// What a quote means in delimited text.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Quoting {
    /// A field can be in quotes, and a quote within it is written twice.
    #[default]
    Double,
    /// A quote is a character like any other.
    None,
    /// Like `Double`, but a backslash can also stand before a quote or a backslash.
    Backslash,
}

/// What becomes of the rows and columns that a workbook hides.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Hidden {
    /// They are read like the others.
    Keep,
    /// They are left out.
    Skip,
}

/// One rule of a [`Shaping`]. A column's name matches whatever its letter case and spacing.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum Rule {
    /// The array in a JSON document that has the rows, with dots between the names that lead to it.
    Rows(String),
    /// A column to leave out.
    Ignore(String),
    /// A text that stands for no value, though never in a key.
    Null {
        /// The column that it is for, unless it is for all.
        #[serde(skip_serializing_if = "Option::is_none")]
        column: Option<String>,
        /// The text.
        text: String,
    },
    /// A column that the source has under another name.
    Rename {
        /// The source's name.
        old: String,
        /// The type's.
        new: String,
    },
    /// The names of a table's columns, in place of those in its header.
    Columns(Vec<String>),
    /// A table has no header.
    NoHeader,
    /// A table's header takes these lines. Each name is the cells above one another, joined.
    HeaderRows {
        /// From 1.
        first: u64,
        /// It is included.
        last: u64,
    },
    /// So many rows at the end of a table, blank ones included, are not data.
    Footer(u64),
    /// A table's row whose first filled cell has this text is a total, and is left out. The text
    /// `none` says that a row which looks like a total is data.
    Total(String),
    /// How a table is quoted.
    Quote(Quoting),
    /// An apostrophe before a formula is part of its cell, and was not put there for spreadsheets.
    Exact,
    /// What becomes of a sheet's hidden rows and columns.
    Hidden(Hidden),
    /// Each cell of the columns that are not kept becomes a row.
    Unpivot {
        /// The column for the name of the cell's own.
        name: String,
        /// The column for the cell.
        value: String,
    },
    /// The columns that each unpivoted row keeps.
    Keep(Vec<String>),
    /// The branch that has the source's rows without corrections. It has no effect on reading.
    Via(String),
}

impl Rule {
    /// The setting that gives it.
    pub fn setting(&self) -> Setting {
        match self {
            Self::Rows(path) => setting("rows").of(path),
            Self::Ignore(column) => setting("ignore").of(column),
            Self::Null { column: None, text } if !text.contains('=') => setting("null").of(text),
            Self::Null { column, text } => {
                setting("null").of(format_args!("{}={text}", column.as_deref().unwrap_or("")))
            }
            Self::Rename { old, new } => setting("rename").of(format_args!("{old}={new}")),
            Self::Columns(names) => setting("columns").of(names.join(",")),
            Self::NoHeader => setting("no_header"),
            Self::HeaderRows { first, last } => {
                setting("header_row").of(format_args!("{first}-{last}"))
            }
            Self::Footer(rows) => setting("footer").of(rows),
            Self::Total(label) => setting("total").of(label),
            Self::Unpivot { name, value } => setting("unpivot").of(format_args!("{name},{value}")),
            Self::Keep(names) => setting("keep").of(names.join(",")),
            Self::Via(branch) => setting("via").of(branch),
            Self::Exact => setting("exact"),
            Self::Hidden(fate) => setting("hidden").of(format!("{fate:?}").to_lowercase()),
            Self::Quote(quoting) => setting("quote").of(format!("{quoting:?}").to_lowercase()),
        }
    }

    /// The column that it is about, if it is about one.
    pub fn column(&self) -> Option<&str> {
        match self {
            Self::Ignore(column) | Self::Rename { old: column, .. } => Some(column),
            Self::Null { column, .. } => column.as_deref(),
            _ => None,
        }
    }

    /// Whether the two cannot both hold.
    fn excludes(&self, other: &Self) -> bool {
        match (self, other) {
            (Self::Ignore(_) | Self::Null { .. }, _) => false,
            (Self::Rename { old, .. }, Self::Rename { old: other, .. }) => same_name(old, other),
            (Self::NoHeader, Self::HeaderRows { .. })
            | (Self::HeaderRows { .. }, Self::NoHeader) => true,
            _ => discriminant(self) == discriminant(other),
        }
    }
}

/// The rules by which a source is read.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Shaping(BTreeSet<Rule>);

impl Shaping {
    /// The step that makes a type stop ignoring one column.
    pub fn forgetting(slug: &str, column: &str) -> Step {
        step("shaping").on(slug).with(setting("forget").of(format_args!("ignore={column}")))
    }

    /// Its rules.
    pub fn rules(&self) -> impl Iterator<Item = &Rule> {
        self.0.iter()
    }

    /// Whether it has none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// Whether it has this rule.
    pub fn has(&self, rule: &Rule) -> bool {
        self.0.contains(rule)
    }

    /// Keeps only the rules that pass.
    pub fn retain(&mut self, passes: impl FnMut(&Rule) -> bool) {
        self.0.retain(passes);
    }

    /// These rules, and then those of `later`.
    #[must_use]
    pub fn with(&self, later: &Self) -> Self {
        self.rules().chain(later.rules()).cloned().collect()
    }

    /// Lets sources go on using the names that they had, once the type's columns are renamed to
    /// those of `now`. Gives the old names for which it cannot, since other columns have them now.
    pub fn follow(&mut self, map: &ColumnMap, now: &Shape) -> Vec<String> {
        let (earlier, reversed) = (self.clone(), map.reversed());
        let renamed = |name: &str| map.name_for(name).unwrap_or(name).to_owned();
        let mut pairs =
            Vec::from_iter(earlier.renames().map(|(old, new)| (old.into(), renamed(new))));
        pairs.extend(
            now.columns().filter_map(|new| Some((reversed.name_for(new)?.to_owned(), new.into()))),
        );
        self.retain(|rule| !matches!(rule, Rule::Rename { .. }));
        let mut unclear = Vec::new();
        for (old, new) in pairs.into_iter().filter(|(old, new)| old != new) {
            let rule = Rule::Rename { old: old.clone(), new: new.clone() };
            let was_there = |name| earlier.has(&rule) && reversed.name_for(name) == Some(name);
            if now.columns().any(|it| it != new && same_name(it, &old) && !was_there(it)) {
                unclear.push(old);
            } else {
                self.extend([rule]);
            }
        }
        unclear
    }

    /// From the columns that these rules gave to the names that `later` gives them in the same source.
    pub fn map_to(&self, later: &Self, given: &Shape) -> ColumnMap {
        let source = |name| self.renames().find(|it| it.1 == name).map_or(name, |(old, _)| old);
        given
            .columns()
            .map(|name| (name.into(), Some(later.renamed(source(name)).into())))
            .collect()
    }

    /// Whether any rule renames a column.
    pub fn has_renames(&self) -> bool {
        self.renames().next().is_some()
    }

    /// Whether it leaves out the type's column of this name, or each of the source's that become it.
    pub fn ignores(&self, name: &str) -> bool {
        let mut sources = Vec::from_iter(
            self.renames().filter(|(_, new)| same_name(new, name)).map(|(old, _)| old),
        );
        sources.extend(sources.is_empty().then_some(name));
        sources.into_iter().all(|source| self.is_listed(source))
    }

    /// Whether a rule leaves out a source's column, under its own name or its new one.
    fn is_listed(&self, source: &str) -> bool {
        let is_it = |column| same_name(column, source) || same_name(column, self.renamed(source));
        self.rules().any(|rule| matches!(rule, Rule::Ignore(column) if is_it(column)))
    }

    /// Each source's name that has a new one, and that.
    pub(crate) fn renames(&self) -> impl Iterator<Item = (&str, &str)> {
        self.rules().filter_map(|rule| match rule {
            Rule::Rename { old, new } => Some((old.as_str(), new.as_str())),
            _ => None,
        })
    }

    fn renamed<'a>(&'a self, source: &'a str) -> &'a str {
        self.renames().find(|(old, _)| same_name(old, source)).map_or(source, |(_, new)| new)
    }

    /// What a source's column is called in the type, unless it is left out.
    pub(crate) fn name_for<'a>(&'a self, source: &'a str) -> Option<&'a str> {
        Some(self.renamed(source)).filter(|name| !self.is_listed(source) && !self.ignores(name))
    }

    /// The texts that stand for no value in the type's column of this name.
    pub(crate) fn nulls_in<'a>(&'a self, name: &str) -> Vec<&'a str> {
        let is_it = |column: &String| {
            same_name(column, name) || self.name_for(column).is_some_and(|it| same_name(it, name))
        };
        let text = |rule: &'a Rule| match rule {
            Rule::Null { column, text } if column.as_ref().is_none_or(is_it) => Some(text.as_str()),
            _ => None,
        };
        self.rules().filter_map(text).collect()
    }

    /// Whether any rule changes a row's columns or cells.
    pub(crate) fn changes_rows(&self) -> bool {
        self.rules()
            .any(|it| matches!(it, Rule::Ignore(_) | Rule::Null { .. } | Rule::Rename { .. }))
    }

    /// Whether it leaves out any column.
    pub fn ignores_any(&self) -> bool {
        self.rules().any(|it| matches!(it, Rule::Ignore(_)))
    }

    pub(crate) fn hidden(&self) -> Option<Hidden> {
        self.pick(|rule| if let Rule::Hidden(fate) = *rule { Some(fate) } else { None })
    }

    pub(crate) fn rows_path(&self) -> Option<&str> {
        self.pick(|rule| if let Rule::Rows(path) = rule { Some(path.as_str()) } else { None })
    }

    pub(crate) fn columns(&self) -> Option<&[String]> {
        self.pick(|rule| if let Rule::Columns(names) = rule { Some(&names[..]) } else { None })
    }

    pub(crate) fn header_rows(&self) -> Option<(u64, u64)> {
        self.pick(|rule| {
            if let Rule::HeaderRows { first, last } = *rule { Some((first, last)) } else { None }
        })
    }

    pub(crate) fn footer(&self) -> Option<u64> {
        self.pick(|rule| if let Rule::Footer(rows) = *rule { Some(rows) } else { None })
    }

    pub(crate) fn total_label(&self) -> Option<&str> {
        self.pick(|rule| if let Rule::Total(label) = rule { Some(label.trim()) } else { None })
            .filter(|label| *label != NO_TOTAL)
    }

    /// The names of the two columns that unpivoting makes.
    pub(crate) fn unpivot(&self) -> Option<[&str; 2]> {
        self.pick(|rule| {
            if let Rule::Unpivot { name, value } = rule { Some([&**name, value]) } else { None }
        })
    }

    pub(crate) fn kept(&self) -> &[String] {
        self.pick(|rule| if let Rule::Keep(names) = rule { Some(&names[..]) } else { None })
            .unwrap_or(&[])
    }

    pub(crate) fn quoting(&self) -> Option<Quoting> {
        self.pick(|rule| if let Rule::Quote(quoting) = *rule { Some(quoting) } else { None })
    }

    fn pick<'a, T>(&'a self, read: impl FnMut(&'a Rule) -> Option<T>) -> Option<T> {
        self.0.iter().find_map(read)
    }
}

/// A rule takes the place of any earlier one that it cannot hold beside.
impl Extend<Rule> for Shaping {
    fn extend<I: IntoIterator<Item = Rule>>(&mut self, rules: I) {
        for rule in rules {
            self.0.retain(|earlier| !rule.excludes(earlier));
            self.0.insert(rule);
        }
    }
}

impl FromIterator<Rule> for Shaping {
    fn from_iter<I: IntoIterator<Item = Rule>>(rules: I) -> Self {
        let mut shaping = Self::default();
        shaping.extend(rules);
        shaping
    }
}
