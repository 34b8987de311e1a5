//! Looks through the snapshots of one table before any is imported, to choose what holds for them all.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use indexmap::IndexMap;

use super::sample::Sample;
use super::{Reading, Survey};
use crate::shape::{DATE, INTEGER, NULL, NUMBER, STRING};
use crate::{Input, Key, ReadOptions, Result, Shape};

/// Only so much of each snapshot is read.
const SAMPLE_CHUNKS: usize = 4;
const MAX_KEYS: usize = 80;

/// What some snapshots of a table say about its key and its columns.
#[derive(Default)]
pub struct SeriesSurvey {
    last: Sample,
    /// The likeliest come first.
    keys: IndexMap<Vec<String>, Score>,
    /// The column called `id`, if there is one.
    id: Option<Key>,
    /// The sets of types that each column has had.
    types: BTreeMap<String, BTreeSet<u8>>,
    /// The columns that the options name, and that every snapshot has lacked.
    unseen: Option<BTreeSet<String>>,
}

#[derive(Default)]
struct Score {
    /// In how many snapshots each row has an id of its own.
    holds: usize,
    /// How many cells stay the same from each snapshot to the next, when rows are matched by this key.
    steady_cells: usize,
}

impl SeriesSurvey {
    /// Takes in the next snapshot.
    pub fn add(&mut self, input: &Input, options: &ReadOptions) -> Result<()> {
        let slug = input.slug(options).unwrap_or_default();
        let options =
            ReadOptions { key: Some(Key::Keyless), keys: BTreeMap::new(), ..options.clone() };
        let mut reading = Reading::new(vec![input.clone()], BTreeMap::new(), options)?;
        let chunks = reading.chunks().take(SAMPLE_CHUNKS).collect::<Result<Vec<_>>>()?;
        let (mut survey, mut sample) = reading.sample(&chunks);
        if reading.revise_columns(&slug, &survey).0 {
            (survey, sample) = reading.sample(&chunks);
        }
        self.note_columns(&reading, &survey, &slug);
        let Some(shape) = survey.types.get(&slug).map(|seen| &seen.shape) else { return Ok(()) };
        let likely = reading.key_candidates(&slug, shape);
        let could_be_key = |name: &&str| {
            let is_plain = shape.field(name).is_some_and(|it| it.is_only(STRING | DATE | INTEGER));
            is_plain && reading.row_numbers(&slug) != Some(name)
        };
        if crate::key::is_id(&likely) {
            self.id = Some(likely[0].clone());
        }
        // The keys that there would be with no column called `id`.
        let mut without_id = shape.clone();
        without_id.fields.retain(|name, _| self.id.as_ref().is_none_or(|id| !id.involves(name)));
        let likely = [likely, reading.key_candidates(&slug, &without_id)].concat();
        let others = shape.columns().filter(could_be_key).map(|name| vec![name.to_owned()]);
        for key in likely.iter().map(|key| key.columns().to_vec()).chain(others) {
            if self.keys.len() < MAX_KEYS && 10 * rows_by_id(&sample, &key).len() > 9 * sample.rows
            {
                self.keys.entry(key).or_default();
            }
        }
        self.score(&sample);
        self.last = sample;
        Ok(())
    }

    fn note_columns(&mut self, reading: &Reading, survey: &Survey, slug: &str) {
        let missing = BTreeSet::from_iter(reading.missing_names(survey).map(String::from));
        self.unseen =
            Some(self.unseen.take().map_or_else(|| missing.clone(), |unseen| &unseen & &missing));
        let fields = survey.types.get(slug).into_iter().flat_map(|seen| &seen.shape.fields);
        for (name, Shape { types, .. }) in fields.filter(|(_, shape)| shape.types & !NULL != 0) {
            // A column of integers takes fractions unasked.
            let types = types & !NULL | if types & INTEGER != 0 { NUMBER } else { 0 };
            self.types.entry(name.clone()).or_default().insert(types);
        }
    }

    fn score(&mut self, sample: &Sample) {
        let columns = Vec::from_iter(
            sample.names().map(|name| [&self.last, sample].map(|it| column(it, name))),
        );
        for (key, score) in &mut self.keys {
            let (before, now) = (rows_by_id(&self.last, key), rows_by_id(sample, key));
            score.holds += usize::from(now.len() == sample.rows);
            for (old, new) in now.iter().filter_map(|(id, &row)| Some((*before.get(id)?, row))) {
                let is_steady = |[before, now]: &&[Vec<&str>; 2]| {
                    before[old] == now[new] && !now[new].is_empty()
                };
                score.steady_cells += columns.iter().filter(is_steady).count();
            }
        }
    }

    /// The key under which the snapshots differ least. Of those that come close, it is the one that
    /// gives each row an id in the most snapshots.
    pub fn key(&self) -> Option<Key> {
        let usable = || self.keys.iter().filter(|(_, score)| score.holds > 0);
        let best = usable().map(|(_, score)| score.steady_cells).max()?;
        // A column that is called `id` is the key, unless nearly every row is new under it and not under another.
        if let Some(id) = &self.id
            && self.keys.get(id.columns()).is_none_or(|it| 10 * it.steady_cells >= best)
        {
            return Some(id.clone());
        }
        let close = usable().filter(|(_, score)| 100 * score.steady_cells >= 98 * best);
        close
            .rev()
            .max_by_key(|(_, score)| score.holds)
            .map(|(columns, _)| Key::Columns(columns.clone()))
    }

    /// The columns that are text in one snapshot, and of another type in another.
    pub fn mixed_columns(&self) -> impl Iterator<Item = &str> {
        let is_mixed = |all: &BTreeSet<u8>| all.len() > 1 && all.contains(&(STRING | DATE));
        self.types.iter().filter(move |(_, all)| is_mixed(all)).map(|(name, _)| name.as_str())
    }

    /// Whether the options name this column, and no snapshot has it.
    pub fn lacks(&self, name: &str) -> bool {
        self.unseen.as_ref().is_some_and(|unseen| unseen.contains(name))
    }
}

fn column<'a>(sample: &'a Sample, name: &str) -> Vec<&'a str> {
    let mut cells = vec![""; sample.rows];
    sample.cells(name).for_each(|(row, text)| cells[row] = text);
    cells
}

/// The position of each row that has an id under this key, which no other row has.
fn rows_by_id<'a>(sample: &'a Sample, key: &[String]) -> HashMap<Vec<&'a str>, usize> {
    let (columns, mut rows) =
        (Vec::from_iter(key.iter().map(|name| column(sample, name))), HashMap::new());
    for row in 0..sample.rows {
        let id = Vec::from_iter(columns.iter().map(|cells| cells[row]));
        if !id.contains(&"") {
            rows.entry(id).and_modify(|repeated| *repeated = None).or_insert(Some(row));
        }
    }
    rows.into_iter().filter_map(|(id, row)| Some((id, row?))).collect()
}
