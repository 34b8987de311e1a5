//! Settles a type's key, and guesses its column types, from the first chunk of each input.

use std::collections::HashSet;

use super::sample::Sample;
use super::source::{Layout, Source};
use super::{Reading, Survey};
use crate::advice::setting;
use crate::advise;
use crate::error::no_rows;
use crate::key::{self, no_such_column};
use crate::options::same_name;
use crate::{Chunk, Fault, Key, Place, Result, Shape};

/// Each failed key costs a pass over the input.
const MAX_KEYS_TRIED: usize = 6;

/// How a key did on a sample.
struct Trial {
    survey: Survey,
    rows: usize,
    /// Whether every row got an id of its own.
    fits: bool,
}

impl Reading {
    pub(super) fn plan_from_sample(&mut self, slug: &str) -> Result<()> {
        let is_of_type = |(_, it): &(usize, &Source)| {
            it.slug.as_deref() == Some(slug) && !matches!(it.layout, Layout::RecordLines)
        };
        let first_chunk = |(at, source): (usize, &Source)| {
            source.input.chunks(at, source.framing)?.next().transpose()
        };
        let sources = self.sources.iter().enumerate().filter(is_of_type).take(8);
        let chunks =
            sources.filter_map(|it| first_chunk(it).transpose()).collect::<Result<Vec<_>>>()?;
        let place = Place::new(&self.name(chunks.first().map_or(0, |chunk| chunk.input)), 0);

        let Some(wanted) = self.plans.get(slug).map(|plan| plan.wanted_key.clone()) else {
            return Ok(());
        };
        let is_new = self.known.get(slug).is_none_or(|known| known.is_new);
        let is_guessed = wanted.is_none();
        let keys = match wanted {
            Some(key)
                if !is_new
                    && self.known.get(slug).is_some_and(|known| known.key == key)
                    && self.has_columns_of(slug, &key) =>
            {
                vec![key]
            }
            wanted => self.find_keys(slug, wanted, &chunks, &place)?,
        };
        // With no key, the pass still runs, since a broken row is the better thing to report.
        let key = keys.first().cloned().unwrap_or(Key::Keyless);
        self.take_key(slug, key.clone(), &chunks);
        if let ([column], true) = (key.columns(), is_new && is_guessed) {
            self.judge_key(slug, &key, column, &chunks);
        }
        self.plans.entry(slug.into()).and_modify(|plan| plan.set_candidates(keys, place));
        Ok(())
    }

    /// Whether every input of the type has a header that names the key's columns.
    fn has_columns_of(&self, slug: &str, key: &Key) -> bool {
        self.sources_of(slug).all(|it| {
            it.header()
                .is_some_and(|header| key.columns().iter().all(|name| header.names.contains(name)))
        })
    }

    /// The wanted key as the input spells it, or else the guesses that fit the sample.
    fn find_keys(
        &mut self,
        slug: &str,
        wanted: Option<Key>,
        chunks: &[Chunk],
        place: &Place,
    ) -> Result<Vec<Key>> {
        let plain = wanted.clone().filter(|key| *key == Key::Given).unwrap_or(Key::Keyless);
        self.take_key(slug, plain.clone(), chunks);
        let Trial { mut survey, rows, .. } = self.try_key(slug, plain, chunks);
        let is_empty =
            rows == 0 && survey.problems.total() == 0 && survey.take_rejects().is_empty();
        let shape = survey.types.remove(slug).unwrap_or_default().shape;
        let columns = Vec::from_iter(shape.columns().map(String::from));
        match wanted {
            Some(Key::Columns(names)) if !columns.is_empty() => {
                let find = |name: &String| {
                    let found = columns
                        .iter()
                        .find(|it| *it == name)
                        .or_else(|| columns.iter().find(|it| same_name(it, name)));
                    let inner = columns.iter().any(|it| key::is_inside(name, it)).then_some(name);
                    found
                        .or(inner)
                        .cloned()
                        .ok_or_else(|| no_such_column(name, &columns).at(place.clone()))
                };
                Ok(vec![Key::Columns(names.iter().map(find).collect::<Result<_, _>>()?)])
            }
            Some(key) => Ok(vec![key]),
            None if is_empty && columns.is_empty() => Err(no_rows().at(place.clone()).into()),
            None => match self.key_candidates(slug, &shape) {
                candidates if key::is_id(&candidates) => Ok(candidates),
                _ if is_empty => Err(no_rows_below_header().at(place.clone()).into()),
                candidates => {
                    let fitting = candidates
                        .into_iter()
                        .filter(|key| self.try_key(slug, key.clone(), chunks).fits);
                    Ok(fitting.take(MAX_KEYS_TRIED).collect())
                }
            },
        }
    }

    /// The name of the column that only counts a table's rows, if it has one.
    pub fn row_numbers<'a>(&'a self, slug: &'a str) -> Option<&'a str> {
        let header =
            self.sources_of(slug).find_map(Source::header).filter(|it| it.has_row_numbers)?;
        header.names.first().map(String::as_str).filter(|name| !name.is_empty())
    }

    /// The keys to try, the likeliest first. A row's number changes whenever one above it goes, so it is last.
    pub(super) fn key_candidates(&self, slug: &str, shape: &Shape) -> Vec<Key> {
        if let Some(unpivot) = self.sources_of(slug).find_map(|it| it.unpivot.as_ref()) {
            return unpivot.keys(shape);
        }
        let Some(numbers) = self.row_numbers(slug) else { return key::candidates(shape) };
        let mut others = shape.clone();
        others.fields.shift_remove(numbers);
        let mut keys = key::candidates(&others);
        keys.extend((!key::is_id(&keys)).then(|| Key::Columns(vec![numbers.into()])));
        keys
    }

    /// Makes `key` the type's. Only a table of text has column types that the sample can revise.
    fn take_key(&mut self, slug: &str, key: Key, chunks: &[Chunk]) {
        if self.dialect(slug).is_some() {
            self.try_key(slug, key, chunks);
        } else {
            self.plans.entry(slug.into()).and_modify(|plan| plan.set_key(key));
        }
    }

    /// Reads the sample with `key`, and revises the column types by it.
    fn try_key(&mut self, slug: &str, key: Key, chunks: &[Chunk]) -> Trial {
        self.plans.entry(slug.into()).and_modify(|plan| plan.set_key(key));
        let (mut survey, mut ids, mut rows) = (Survey::default(), HashSet::new(), 0);
        for chunk in chunks {
            survey.absorb(self.convert(chunk, &mut |record| {
                ids.insert(record.id.to_owned());
                rows += 1;
                Ok(())
            }));
        }
        self.revise_columns(slug, &survey);
        let fits =
            ids.len() == rows && !survey.types.get(slug).is_some_and(|seen| seen.has_bad_ids);
        Trial { survey, rows, fits }
    }

    pub(super) fn sample(&self, chunks: &[Chunk]) -> (Survey, Sample) {
        let (mut survey, mut sample) = (Survey::default(), Sample::default());
        for chunk in chunks {
            survey.absorb(self.convert(chunk, &mut |record| {
                sample.push(&record);
                Ok(())
            }));
        }
        (survey, sample)
    }

    /// Notes what may go wrong later with a guessed key of one column.
    fn judge_key(&mut self, slug: &str, key: &Key, column: &str, chunks: &[Chunk]) {
        let (survey, sample) = self.sample(&chunks[..chunks.len().min(1)]);
        let (Some(plan), Some(seen)) = (self.plans.get_mut(slug), survey.types.get(slug)) else {
            return;
        };
        let steadier = sample.steadier_key(column, &seen.shape);
        plan.key_notes.extend(steadier.map(|note| (key.clone(), note)));
    }
}

fn no_rows_below_header() -> Fault {
    Fault::new("empty", "it has a header and no rows").remedy(advise!(
        "check that the export or download finished; to start an empty type, add {} and {}",
        setting("key").of("A,B"),
        setting("force")
    ))
}
