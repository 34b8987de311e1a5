//! Which of a query's conditions a table can use to read less.
//!
//! SQLite tests every condition again on each row, so a table need only give at least the right rows.

use std::ffi::CStr;
use std::ops::{Bound, RangeInclusive};

use attestory_formats::Scale;
use attestory_tree::json::{MAX_SAFE_INTEGER, canonical};
use rusqlite::vtab::{IndexConstraintOp as Operator, IndexInfo};

use super::flow::Flow;
use super::updates::PlainUpdate;
use crate::row::Value;
use crate::tables::{Ids, Kind, Source, Table, collation};

/// About how many rows a leaf has. Reading one by its key costs as much as scanning these.
pub(super) const LEAF_ROWS: u64 = 1024;

/// Marks a plan whose first term is an `IN`, which gets all its values at once. If SQLite gave them one
/// at a time, it would test each row with an `=` that converts types differently.
pub(super) const HAS_LIST: &CStr = c"list";
/// Stands for a term's value where that cannot narrow the reading. SQLite never gives a boolean.
pub(super) const UNKNOWN: Value<'static> = Value::Bool(false);

#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) struct Plan {
    /// The positions of the columns that the query uses.
    pub(super) used: Vec<usize>,
    /// Each gets its value when the table is read.
    pub(super) terms: Vec<Term>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) struct Term {
    pub(super) column: usize,
    pub(super) test: Test,
    /// Whether its value is written in the query. Any other can come from a column of another
    /// type, and SQLite may then convert our side: `'007'` equals an integer column's 7.
    pub(super) is_literal: bool,
    /// Whether it compares text byte by byte, as ids are sorted.
    is_binary: bool,
    /// The scale by which it compares text, if it has one.
    scale: Option<Scale>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Test {
    Equals,
    /// Like `Equals`, but a null matches a null.
    Is,
    AtLeast,
    AtMost,
}

impl Term {
    pub(super) fn is_equality(&self) -> bool {
        matches!(self.test, Test::Equals | Test::Is)
    }

    /// What an index files a value under. Two that this term takes as equal are filed alike.
    #[inline]
    pub(super) fn indexed<'a>(&self, value: Value<'a>) -> Value<'a> {
        match (self.scale, value.in_sqlite()) {
            (Some(scale), Value::Text(text)) => {
                scale.roughly(text).map_or(Value::Text(text), Value::Real)
            }
            (Some(_), Value::Integer(number)) => Value::Real(number as f64),
            (_, value) => value,
        }
    }
}

impl Plan {
    /// Tells SQLite which conditions it wants the values of, and what it would cost.
    pub(super) fn choose(
        table: &Table,
        update: Option<&PlainUpdate>,
        info: &mut IndexInfo,
    ) -> rusqlite::Result<Self> {
        let (mask, mut terms, mut lists) = (info.col_used(), Vec::new(), Vec::new());
        let offered = Vec::from_iter(
            info.constraints().map(|it| (it.column(), it.operator(), it.is_usable())),
        );
        for (position, (column, operator, is_usable)) in offered.into_iter().enumerate() {
            let (Ok(column), true) = (usize::try_from(column), is_usable) else { continue };
            let test = match operator {
                Operator::SQLITE_INDEX_CONSTRAINT_EQ => Test::Equals,
                Operator::SQLITE_INDEX_CONSTRAINT_IS => Test::Is,
                Operator::SQLITE_INDEX_CONSTRAINT_GT | Operator::SQLITE_INDEX_CONSTRAINT_GE => {
                    Test::AtLeast
                }
                Operator::SQLITE_INDEX_CONSTRAINT_LT | Operator::SQLITE_INDEX_CONSTRAINT_LE => {
                    Test::AtMost
                }
                _ => continue,
            };
            let (is_literal, is_binary) =
                (info.rhs_value(position)?.is_some(), info.collation(position)? == "BINARY");
            let name = info.collation(position)?;
            let scale = Scale::ALL.into_iter().find(|it| collation(*it).eq_ignore_ascii_case(name));
            let term = Term { column, test, is_literal, is_binary, scale };
            let is_of_days = scale == Some(Scale::Moment) && table.columns[column].types.is_date();
            let is_in_order_of_ids = (is_binary || is_of_days) && table.is_id(column);
            if info.is_in_constraint(position)? {
                lists.push((position, Term { is_literal: false, ..term }));
            } else if term.is_equality()
                || is_literal && is_in_order_of_ids
                || table.integer_key() == Some(column)
            {
                terms.push((position, term));
            }
        }
        let list = lists.into_iter().max_by_key(|(_, term)| table.is_in_key(term.column));
        if let Some((position, _)) = list {
            info.set_in_constraint(position, true)?;
            info.set_idx_cstr(HAS_LIST);
        }
        let (positions, terms): (Vec<_>, Vec<_>) = list.into_iter().chain(terms).unzip();
        positions
            .into_iter()
            .zip(1..)
            .for_each(|(at, number)| info.constraint_usage(at).set_argv_index(number));
        // The last bit stands for every column from there on. SQLite asks for all of them in any update.
        let is_used = |at: &usize| {
            update.map_or(mask >> (*at).min(63) & 1 == 1, |it| it.read.contains(at))
                || terms.iter().any(|it| it.column == *at)
        };
        let plan = Self { used: (0..table.columns.len()).filter(is_used).collect(), terms };
        let (cost, rows) = plan.estimate(table);
        info.set_estimated_cost(cost);
        info.set_estimated_rows(rows as i64);
        let order = Vec::from_iter(
            info.order_bys().map(|it| (usize::try_from(it.column()), it.is_order_by_desc())),
        );
        let is_sorted = list.is_none()
            && matches!(table.source, Source::Records(_) | Source::Wholes(_) | Source::Diff(_));
        info.set_order_by_consumed(
            matches!(order[..], [(Ok(column), false)] if is_sorted && table.is_id(column)),
        );
        Ok(plan)
    }

    /// A lookup's cost grows a little faster than its table, so that a join indexes the smaller one.
    fn estimate(&self, table: &Table) -> (f64, f64) {
        let (count, key) = (table.count as f64 + 10.0, table.key());
        let is_given =
            |column: usize| self.terms.iter().any(|it| it.is_equality() && it.column == column);
        let lookup = 1.0 + count.powf(1.1) / 100.0;
        if (0..table.columns.len()).any(|it| is_given(it) && table.is_id(it))
            || !key.is_empty() && key.into_iter().all(is_given)
        {
            (lookup.min(LEAF_ROWS as f64), 1.0)
        } else if self.terms.iter().any(|it| it.is_equality() && !it.is_literal) {
            (lookup, 2.0)
        } else if [Test::AtLeast, Test::AtMost]
            .iter()
            .all(|test| self.terms.iter().any(|it| it.test == *test && !it.is_literal))
        {
            (lookup.min(8.0 * LEAF_ROWS as f64), 10.0)
        } else {
            (
                count - self.terms.len().min(5) as f64,
                if self.terms.is_empty() { count } else { count / 10.0 },
            )
        }
    }

    /// The integers that the key can be under these terms, if it is one column of them and they bound it.
    pub(super) fn integers(
        table: &Table,
        given: &[(Term, Value<'_>)],
    ) -> Option<RangeInclusive<i64>> {
        let key = table.integer_key()?;
        let bounds = |test: Test, round: fn(f64) -> f64| {
            given
                .iter()
                .filter(move |(term, _)| term.column == key && term.test == test)
                .filter_map(move |(_, value)| match *value {
                    Value::Integer(number) => Some(number),
                    Value::Real(number) => Some(round(number) as i64),
                    _ => None,
                })
        };
        let (least, greatest) =
            (bounds(Test::AtLeast, f64::floor).max(), bounds(Test::AtMost, f64::ceil).min());
        least.or(greatest)?;
        let known = table.integer_ids.as_ref();
        let least = least.into_iter().chain(known.map(|it| *it.start())).max()?;
        let greatest = greatest.into_iter().chain(known.map(|it| *it.end())).min()?;
        let is_safe = |number: i64| number.unsigned_abs() <= MAX_SAFE_INTEGER;
        (least > greatest || is_safe(least) && is_safe(greatest)).then_some(least..=greatest)
    }

    /// A range that has the ids of all the rows which pass these terms, given their values.
    pub(super) fn ids(table: &Table, flow: &Flow, given: &[(Term, Value<'_>)]) -> Ids {
        // The JSON that a key's column must have.
        let required = |column: usize| {
            let types = &table.columns[column].types;
            let mut equal = given.iter().filter(|(it, _)| it.column == column && it.is_equality());
            equal.find_map(|&(term, value)| match (types.kind, value) {
                (Kind::Scaled(scale), Value::Text(_))
                    if term.scale == Some(scale) && scale != Scale::Number =>
                {
                    types.spelled(value)
                }
                _ if !term.is_binary => None,
                (Kind::Text, Value::Text(text)) => Some(text.into()),
                (Kind::Text, Value::Integer(number))
                    if term.is_literal && !flow.reads_text_as_number =>
                {
                    Some(number.to_string().into())
                }
                (Kind::Text | Kind::Scaled(_), _) => None,
                (_, Value::Integer(_) | Value::Real(_)) => types.spelled(value),
                (_, Value::Text(text)) => {
                    let number = text
                        .trim()
                        .parse()
                        .map(Value::Integer)
                        .or_else(|_| text.trim().parse().map(Value::Real));
                    types.spelled(number.ok()?)
                }
                _ => None,
            })
        };
        let only = |id: String| (Bound::Included(id.clone()), Bound::Included(id));
        let of_id = given.iter().filter(|(term, _)| table.is_id(term.column));
        if let Some(serde_json::Value::String(id)) =
            of_id.clone().find_map(|(term, _)| required(term.column))
        {
            return only(id);
        }
        let key = table.key();
        let values = Vec::from_iter(key.iter().map_while(|&it| required(it)));
        let known = Vec::from_iter(values.iter().map(canonical));
        let start = format!("[{}", known.join(","));
        match known.len() {
            0 => {}
            1 if key.len() == 1 => {
                return only(values[0].as_str().map_or_else(|| known.concat(), String::from));
            }
            count if count == key.len() => return only(start + "]"),
            // A hyphen is the character after a comma.
            _ => return (Bound::Included(format!("{start},")), Bound::Excluded(start + "-")),
        }
        let bounds = |test: Test| {
            of_id.clone().filter_map(move |&(term, value)| match value {
                _ if term.test != test => None,
                Value::Text(text) if term.is_binary => Some(text.to_owned()),
                Value::Text(_) => {
                    Some(table.columns[term.column].types.spelled(value)?.as_str()?.into())
                }
                _ => None,
            })
        };
        let [start, end] = [bounds(Test::AtLeast).max(), bounds(Test::AtMost).min()];
        (
            start.map_or(Bound::Unbounded, Bound::Included),
            end.map_or(Bound::Unbounded, Bound::Included),
        )
    }
}
