//! Gives SQLite the rows that it asks a table for.

use std::ops::{Bound, Range};
use std::sync::atomic::{AtomicU64, Ordering};
use std::sync::{Arc, OnceLock};

use attestory_repo::Result;

use super::flow::Flow;
use super::index::Index;
use super::plan::{LEAF_ROWS, Plan, Term, Test};
use super::shared::Shared;
use crate::row::{Row, Value};
use crate::tables::{Ids, Rows, Sightings, Source, Table};

/// A table is read by key until that has cost as much as one scan, and this many leaves more.
const SPARE_LEAVES: u64 = 8;
/// A longer list of values is left for SQLite to test in a scan.
pub(super) const MAX_LISTED: usize = 100_000;
const ROWS_BETWEEN_CHECKS: u64 = 4096;

/// One way in which a statement reads a table, which it can do any number of times.
pub(super) struct Access {
    number: usize,
    pub(super) table: Arc<Table>,
    pub(super) plan: Plan,
    /// What its readings have cost so far, in rows.
    spent: AtomicU64,
    index: OnceLock<Index>,
    flow: OnceLock<Arc<Flow>>,
}

impl Access {
    pub(super) fn new(number: usize, table: &Arc<Table>, plan: Plan) -> Self {
        Self {
            number,
            table: table.clone(),
            plan,
            spent: AtomicU64::new(0),
            index: OnceLock::new(),
            flow: OnceLock::new(),
        }
    }

    fn flow(&self, shared: &Shared) -> &Flow {
        self.flow.get_or_init(|| shared.state().statement.flow.clone())
    }

    fn build_index(&self, given: &[(Term, Value<'_>)], shared: &Shared) -> Result<Index> {
        let literals = Vec::from_iter(given.iter().copied().filter(|(term, _)| term.is_literal));
        let mut rows = self
            .table
            .rows(&self.plan.used, Plan::ids(&self.table, self.flow(shared), &literals))?;
        let keys = self.plan.terms.iter().filter(|term| term.is_equality());
        let keys = Vec::from_iter(
            keys.filter_map(|term| Some((term, self.plan.used.binary_search(&term.column).ok()?))),
        );
        let (mut index, mut seen, mut count) =
            (Index::new(shared.spare_memory()), Sightings::default(), 0);
        while rows.advance(&mut seen)? {
            index.push(
                keys.iter().map(|(term, at)| term.indexed(rows.get(*at))),
                (0..self.plan.used.len()).map(|at| rows.get(at)),
            )?;
            count += 1;
            if count % ROWS_BETWEEN_CHECKS == 0 {
                shared.check_limits(index.memory())?;
            }
        }
        shared.note(&self.table, seen);
        shared.take_memory(index.memory());
        Ok(index.finish())
    }
}

#[derive(Default)]
pub(super) struct Reader {
    access: Option<Arc<Access>>,
    /// For each of the table's columns, its position among those that are used.
    positions: Vec<usize>,
    state: State,
    /// What is to be read after that.
    waiting: Vec<Stretch>,
    /// The current row, if it is from the index.
    row: Row,
    seen: Sightings,
}

#[derive(Default)]
enum State {
    #[default]
    Done,
    /// With how many rows it has given.
    Scanning(Rows, u64),
    /// The entries after the current one.
    Indexed(Range<usize>),
}

enum Stretch {
    Ids(Ids),
    /// All the rows, none of whose values is wanted.
    Blank,
    Entries(Range<usize>),
}

impl Access {
    /// What to read, last first, where no value is wanted, or only some of an integer key's.
    fn shortcut(
        &self,
        given: &[(Term, Value<'_>)],
        shared: &Shared,
    ) -> Result<Option<Vec<Stretch>>> {
        let (Table { source: Source::Records(version), slug, name, .. }, flow) =
            (&*self.table, self.flow(shared))
        else {
            return Ok(None);
        };
        if given.is_empty() && flow.counted.contains(name) {
            return Ok(Some(vec![Stretch::Blank]));
        }
        if let Some(ids) =
            self.table.integer_ids.as_ref().filter(|_| given.is_empty() && flow.needs_only_extremes)
            && version.count_withheld(slug)? == 0
        {
            let only = |id: &i64| {
                Stretch::Ids((Bound::Included(id.to_string()), Bound::Included(id.to_string())))
            };
            return Ok(Some([ids.start(), ids.end()].map(only).into()));
        }
        let has_better = given.iter().any(|(term, _)| {
            term.is_equality() && (!term.is_literal || self.table.is_in_key(term.column))
        });
        let Some(integers) = Plan::integers(&self.table, given).filter(|_| !has_better) else {
            return Ok(None);
        };
        Ok(Some(
            version
                .ranges_of_integers(slug, integers)?
                .into_iter()
                .rev()
                .map(Stretch::Ids)
                .collect(),
        ))
    }

    /// What to read for these values of the terms. With a `list`, the first term has each of its values.
    /// The first reading scans. So do later ones by key, while they are few. Any others use an index.
    fn stretches(
        &self,
        values: &[Value<'_>],
        list: Option<&Row>,
        shared: &Shared,
    ) -> Result<Vec<Stretch>> {
        let given = Vec::from_iter(self.plan.terms.iter().copied().zip(values.iter().copied()));
        if let Some(stretches) =
            list.is_none().then(|| self.shortcut(&given, shared)).transpose()?.flatten()
        {
            return Ok(stretches);
        }
        let choices = || {
            let listed = list
                .into_iter()
                .flat_map(Row::values)
                .map(|it| [&[(given[0].0, it)], &given[1..]].concat());
            let matches_nothing =
                |it: &(Term, Value<'_>)| it.0.test == Test::Equals && it.1 == Value::Null;
            listed
                .chain(list.is_none().then(|| given.clone()))
                .filter(move |it| !it.iter().any(matches_nothing))
        };
        let whole = || Plan::ids(&self.table, self.flow(shared), &given);
        if list.is_some_and(|list| list.values().len() > MAX_LISTED) {
            return Ok(vec![Stretch::Ids(whole())]);
        }
        if self.index.get().is_none() {
            let mut ranges =
                Vec::from_iter(choices().map(|it| Plan::ids(&self.table, self.flow(shared), &it)));
            ranges.sort_unstable_by(|a, b| start_of(b).cmp(&start_of(a)));
            ranges.dedup();
            let cost = LEAF_ROWS * ranges.len() as u64;
            let before = self.spent.fetch_add(cost, Ordering::Relaxed);
            let is_by_key = matches!(self.table.source, Source::Records(_))
                && ranges.iter().all(|ids| start_of(ids).is_some())
                && given
                    .iter()
                    .any(|(term, _)| term.is_equality() && self.table.is_in_key(term.column))
                && (ranges.len() < 2 || !ranges.contains(&whole()));
            if ranges.is_empty()
                || is_by_key && before + cost < self.table.count + SPARE_LEAVES * LEAF_ROWS
            {
                return Ok(ranges.into_iter().map(Stretch::Ids).collect());
            } else if before == 0 {
                return Ok(vec![Stretch::Ids(whole())]);
            }
            let built = self.build_index(&given, shared)?;
            self.index.get_or_init(|| built);
        }
        let find = |choice: Vec<(Term, Value<'_>)>| {
            Some(self.index.get()?.find(
                choice.into_iter().filter(|it| it.0.is_equality()).map(|it| it.0.indexed(it.1)),
            ))
        };
        let mut found = Vec::from_iter(choices().filter_map(find).filter(|it| !it.is_empty()));
        found.sort_unstable_by_key(|entries| entries.start);
        found.dedup();
        Ok(found.into_iter().map(Stretch::Entries).collect())
    }
}

fn start_of(ids: &Ids) -> Option<&String> {
    if let Bound::Included(id) = &ids.0 { Some(id) } else { None }
}

impl Reader {
    pub(super) fn start(
        &mut self,
        number: usize,
        values: &[Value<'_>],
        list: Option<&Row>,
        shared: &Shared,
    ) -> Result<()> {
        self.stop();
        let access = match self.access.take().filter(|it| it.number == number) {
            Some(access) => access,
            None => {
                let access = shared.access(number)?;
                let position = |at| access.plan.used.binary_search(&at).unwrap_or(usize::MAX);
                self.positions = (0..access.table.columns.len()).map(position).collect();
                access
            }
        };
        self.waiting = self.access.insert(access).stretches(values, list, shared)?;
        self.advance(shared)
    }

    #[inline]
    pub(super) fn advance(&mut self, shared: &Shared) -> Result<()> {
        while !self.step(shared)? {
            self.stop();
            self.state = match (self.waiting.pop(), &self.access) {
                (Some(Stretch::Ids(ids)), Some(it)) => {
                    State::Scanning(it.table.rows(&it.plan.used, ids)?, 0)
                }
                (Some(Stretch::Blank), Some(it)) => {
                    it.table.blank_rows()?.map_or(State::Done, |rows| State::Scanning(rows, 0))
                }
                (Some(Stretch::Entries(entries)), _) => State::Indexed(entries),
                _ => break,
            };
        }
        Ok(())
    }

    /// Moves to the next row of the current stretch, and says whether there is one.
    #[inline]
    fn step(&mut self, shared: &Shared) -> Result<bool> {
        let Some(access) = &self.access else { return Ok(false) };
        Ok(match &mut self.state {
            State::Scanning(rows, count) => {
                let before = self.seen;
                let has_row = rows.advance(&mut self.seen)?;
                if self.seen != before {
                    shared.note(&access.table, self.seen);
                }
                *count += 1;
                has_row
            }
            State::Indexed(entries) => {
                let next = entries.next().zip(access.index.get());
                next.map(|(entry, index)| index.read(entry, &mut self.row)).transpose()?.is_some()
            }
            State::Done => false,
        })
    }

    fn stop(&mut self) {
        if let (State::Scanning(_, count), Some(access)) =
            (std::mem::take(&mut self.state), &self.access)
        {
            access.spent.fetch_add(count, Ordering::Relaxed);
        }
    }

    pub(super) fn is_done(&self) -> bool {
        matches!(self.state, State::Done)
    }

    #[inline]
    pub(super) fn get(&self, column: usize) -> Value<'_> {
        let position = self.positions.get(column).copied().unwrap_or(usize::MAX);
        match &self.state {
            State::Scanning(rows, _) => rows.get(position),
            _ => self.row.get(position),
        }
    }
}
