//! Turns inputs into records.

mod objects;
mod plan;
mod table;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use attestory_tree::json::Json;
use attestory_tree::record::check_type;

use self::plan::TypePlan;
use crate::advice::{Advice, Neutral, setting};
use crate::advise;
use crate::cell::Evidence;
use crate::input::{ArrayPart, Chunker, Framing, Header};
use crate::key::{self, no_such_column};
use crate::options::{plain_name, same_name};
use crate::{
    Chunk, Description, Error, Fault, Format, Inferred, Input, Key, Place, Problems, ReadOptions,
    Result, Shape, drift,
};

/// Each failed key costs a pass over the input.
const MAX_KEYS_TRIED: usize = 6;

/// A record that has been read. Its id and size are within Underlay's limits.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Record<'a> {
    /// Its type.
    pub slug: &'a str,
    /// Its id. The repeats of a keyless row all have the first one's.
    pub id: &'a str,
    /// Its canonical data.
    pub data: &'a str,
    /// The same, parsed, if the input was JSON.
    pub json: Option<Json<'a>>,
    /// Whether the input says that it is private, or that it is public.
    pub private: Option<bool>,
    /// The input's position among all the inputs.
    pub input: usize,
    /// The line on which it starts.
    pub line: u64,
}

/// Takes a record, or says why it is refused.
pub type Sink<'a> = dyn FnMut(Record<'_>) -> Result<(), Fault> + 'a;

/// What was seen in some rows.
#[derive(Clone, Debug, Default)]
pub struct Survey {
    types: BTreeMap<String, TypeSurvey>,
    problems: Problems,
    notes: Vec<String>,
    /// The first member of a record line that is not part of its record.
    ignored_member: Option<(Place, String)>,
}

#[derive(Clone, Debug, Default)]
struct TypeSurvey {
    shape: Shape,
    evidence: BTreeMap<String, Evidence>,
    has_bad_ids: bool,
}

impl Survey {
    /// Takes in the survey of the next chunk.
    pub fn absorb(&mut self, later: Self) {
        for (slug, seen) in later.types {
            let own = self.types.entry(slug).or_default();
            own.shape.absorb(&seen.shape);
            own.has_bad_ids |= seen.has_bad_ids;
            seen.evidence
                .into_iter()
                .for_each(|(name, it)| own.evidence.entry(name).or_default().absorb(it));
        }
        self.problems.absorb(later.problems);
        self.notes.extend(later.notes);
        self.ignored_member = self.ignored_member.take().or(later.ignored_member);
    }

    /// The types that the rows have.
    pub fn types(&self) -> impl Iterator<Item = &str> {
        self.types.keys().map(String::as_str)
    }

    /// The rows that were refused.
    pub fn problems(&self) -> &Problems {
        &self.problems
    }
}

#[derive(Clone)]
enum Layout {
    /// With the names of the header, spelled as the type has them.
    Table(Arc<Header>),
    Objects,
    RecordLines,
}

#[derive(Clone)]
struct Source {
    input: Input,
    /// The type of its rows. Record lines name their own, and need have none.
    slug: Option<String>,
    layout: Layout,
    framing: Framing,
    /// The columns of a Parquet file, spelled as the type has them.
    columns: Vec<String>,
}

/// Inputs, and the current plan for turning them into records. Clones are cheap enough to give
/// one to each pass.
#[derive(Clone)]
pub struct Reading {
    sources: Vec<Source>,
    known: Arc<BTreeMap<String, Description>>,
    plans: BTreeMap<String, TypePlan>,
    options: ReadOptions,
}

impl Reading {
    /// Plans the reading of `inputs` into a data set that has the `known` types.
    pub fn new(
        inputs: Vec<Input>,
        known: BTreeMap<String, Description>,
        options: ReadOptions,
    ) -> Result<Self> {
        let mut reading =
            Self { sources: Vec::new(), known: Arc::new(known), plans: BTreeMap::new(), options };
        inputs.into_iter().try_for_each(|input| reading.add(input))?;
        for slug in reading.plans.keys().cloned().collect::<Vec<_>>() {
            reading.plan_from_sample(&slug)?;
        }
        Ok(reading)
    }

    fn add(&mut self, input: Input) -> Result<()> {
        let refuse = |fault: Fault| Error::from(fault.at(Place::new(&input.name, 0)));
        let slug = input.slug(&self.options);
        let known = slug.as_ref().and_then(|slug| self.known.get(slug));
        let (layout, framing) = if input.is_table {
            let names =
                known.iter().flat_map(|known| known.shape.columns()).map(plain_name).collect();
            let mut header =
                Header::find(&input, &names, &self.options)?.ok_or_else(|| refuse(no_rows()))?;
            known.inspect(|known| table::respell(&mut header.names, known));
            let framing = header.framing();
            (Layout::Table(header.into()), framing)
        } else {
            let framing =
                if input.is_array()? { Framing::Array(ArrayPart::Start) } else { Framing::Lines };
            let has_envelope_columns = known.is_some_and(|it| {
                ["id", "type", "data"].iter().all(|name| it.shape.field(name).is_some())
            });
            let is_lines = input.format == Some(Format::Records)
                || self.options.key.is_none()
                    && input.columns.is_empty()
                    && !has_envelope_columns
                    && objects::has_envelopes(&input, framing)?;
            (if is_lines { Layout::RecordLines } else { Layout::Objects }, framing)
        };
        let slug = if matches!(layout, Layout::RecordLines) {
            self.options.slug.clone()
        } else {
            let remedy = || advise!("name the records' type with {}", setting("slug"));
            let slug = slug.ok_or_else(|| {
                refuse(Fault::new("bad_type", "it has no name to give the type").remedy(remedy()))
            })?;
            check_type(&slug).map_err(|error| refuse(Fault::from(error).remedy(remedy())))?;
            self.plans.entry(slug.clone()).or_insert_with(|| TypePlan::new(known, &self.options));
            Some(slug)
        };
        let mut columns = input.columns.clone();
        known.inspect(|known| table::respell(&mut columns, known));
        self.sources.push(Source { input, slug, layout, framing, columns });
        Ok(())
    }

    /// Settles the key, and guesses the column types, from the first chunk of each input.
    fn plan_from_sample(&mut self, slug: &str) -> Result<()> {
        let is_of_type = |at: &usize| {
            self.sources[*at].slug.as_deref() == Some(slug)
                && !matches!(self.sources[*at].layout, Layout::RecordLines)
        };
        let first_chunk = |at: usize| {
            Chunker::new(&self.sources[at].input, at, self.sources[at].framing)?.next().transpose()
        };
        let sample = (0..self.sources.len())
            .filter(is_of_type)
            .take(8)
            .filter_map(|at| first_chunk(at).transpose());
        let sample = sample.collect::<Result<Vec<_>>>()?;
        let place =
            Place::new(&self.sources[sample.first().map_or(0, |chunk| chunk.input)].input.name, 0);

        let Some(wanted) = self.plans.get(slug).map(|plan| plan.wanted_key.clone()) else {
            return Ok(());
        };
        self.try_key(
            slug,
            wanted.clone().filter(|key| *key == Key::Given).unwrap_or(Key::Keyless),
            &sample,
        );
        let (survey, _) = self.try_key(slug, self.plans[slug].key.clone(), &sample);
        let shape = survey.types.get(slug).map(|seen| seen.shape.clone()).unwrap_or_default();
        let columns: Vec<_> = shape.columns().map(String::from).collect();
        let keys = match wanted {
            Some(Key::Columns(names)) if !columns.is_empty() => {
                let find = |name: &String| {
                    let found = columns
                        .iter()
                        .find(|it| *it == name)
                        .or_else(|| columns.iter().find(|it| same_name(it, name)));
                    found.cloned().ok_or_else(|| no_such_column(name, &columns).at(place.clone()))
                };
                vec![Key::Columns(names.iter().map(find).collect::<Result<_, _>>()?)]
            }
            Some(key) => vec![key],
            None if columns.is_empty() && survey.problems.total() == 0 => {
                return Err(no_rows().at(place).into());
            }
            None => {
                let candidates = key::candidates(&shape);
                let is_only_one =
                    candidates.len() == 1 && plain_name(&candidates[0].columns().concat()) == "id";
                let fitting = candidates
                    .into_iter()
                    .filter(|key| is_only_one || self.try_key(slug, key.clone(), &sample).1);
                fitting.take(MAX_KEYS_TRIED).collect()
            }
        };
        // With no key, the pass still runs, since a broken row is the better thing to report.
        self.try_key(slug, keys.first().cloned().unwrap_or(Key::Keyless), &sample);
        self.plans.entry(slug.into()).and_modify(|plan| plan.set_candidates(keys, place));
        Ok(())
    }

    /// Reads the sample with `key`, and revises the column types by it. Says whether every row
    /// got an id of its own.
    fn try_key(&mut self, slug: &str, key: Key, sample: &[Chunk]) -> (Survey, bool) {
        self.plans.entry(slug.into()).and_modify(|plan| plan.set_key(key));
        let (mut survey, mut ids, mut distinct) = (Survey::default(), HashSet::new(), true);
        for chunk in sample {
            survey.absorb(self.convert(chunk, &mut |record| {
                distinct &= ids.insert(record.id.to_owned());
                Ok(())
            }));
        }
        self.revise_columns(slug, &survey);
        let fits = distinct && !survey.types.get(slug).is_some_and(|seen| seen.has_bad_ids);
        (survey, fits)
    }

    /// Whether any column is now read differently, and the ambiguities that remain.
    fn revise_columns(&mut self, slug: &str, survey: &Survey) -> (bool, Problems) {
        let dialect = self.sources.iter().find_map(|source| match &source.layout {
            Layout::Table(header) if source.slug.as_deref() == Some(slug) => Some(header.dialect),
            _ => None,
        });
        match (self.plans.get_mut(slug), survey.types.get(slug), dialect) {
            (Some(plan), Some(seen), Some(dialect)) => {
                plan.revise(&seen.evidence, dialect, &self.options)
            }
            _ => Default::default(),
        }
    }

    /// The inputs' names, by position.
    pub fn name(&self, input: usize) -> Arc<str> {
        self.sources.get(input).map_or_else(Arc::default, |source| source.input.name.clone())
    }

    /// The inputs' size in all.
    pub fn size(&self) -> u64 {
        self.sources.iter().map(|source| source.input.size()).sum()
    }

    /// One pass over the inputs.
    pub fn chunks(&self) -> impl Iterator<Item = Result<Chunk>> + Send + use<> {
        self.sources.clone().into_iter().enumerate().flat_map(|(position, source)| {
            let (chunker, error) = match Chunker::new(&source.input, position, source.framing) {
                Ok(chunker) => (Some(chunker), None),
                Err(error) => (None, Some(Err(error))),
            };
            chunker.into_iter().flatten().chain(error)
        })
    }

    /// Gives each record of a chunk to `sink`.
    pub fn convert(&self, chunk: &Chunk, sink: &mut Sink<'_>) -> Survey {
        let source = &self.sources[chunk.input];
        let plan = source.slug.as_ref().and_then(|slug| self.plans.get_key_value(slug));
        let mut survey = Survey::default();
        match (&source.layout, plan) {
            (Layout::Table(header), Some(plan)) => {
                table::convert(self, header, plan, chunk, &mut survey, sink)
            }
            (Layout::Objects, Some(plan)) => {
                objects::convert_rows(self, plan, chunk, &mut survey, sink)
            }
            _ => objects::convert_lines(self, chunk, &mut survey, sink),
        }
        survey
    }

    /// Takes in the survey of a whole pass. Says whether the plan changed, so that the pass must
    /// be made again. Otherwise its records stand, unless rows were refused.
    pub fn revise(&mut self, survey: &Survey) -> Result<bool> {
        let (mut again, mut problems) = (false, survey.problems.clone());
        for slug in self.plans.keys().cloned().collect::<Vec<_>>() {
            let (changed, ambiguities) = self.revise_columns(&slug, survey);
            again |= changed
                || survey.types.get(&slug).is_some_and(|seen| seen.has_bad_ids)
                    && self.try_next_key(&slug);
            problems.absorb(ambiguities);
        }
        if again {
            return Ok(true);
        }
        problems.into_result()?;
        self.plans.values().try_for_each(TypePlan::check_key)?;
        self.check_named_columns(survey).map(|()| false)
    }

    /// A misspelt flag must not pass unnoticed.
    fn check_named_columns(&self, survey: &Survey) -> Result<()> {
        let columns: Vec<_> =
            survey.types.values().flat_map(|seen| seen.shape.columns()).map(String::from).collect();
        let mut named = self.options.text.iter().chain(&self.options.retype);
        match named.find(|name| !columns.iter().any(|column| same_name(column, name))) {
            Some(name) => {
                Err(no_such_column(name, &columns).at(Place::new(&self.name(0), 0)).into())
            }
            None => Ok(()),
        }
    }

    /// If the type's key was only a guess, moves on from it, and the pass must be made again.
    pub fn try_next_key(&mut self, slug: &str) -> bool {
        self.plans.get_mut(slug).is_some_and(TypePlan::try_next_key)
    }

    /// The key of a type that was read.
    pub fn key(&self, slug: &str) -> &Key {
        let planned = self.plans.get(slug).map(|plan| &plan.key);
        planned.or(self.known.get(slug).map(|known| &known.key)).unwrap_or(&Key::Given)
    }

    /// Whether the input lists the type's columns, so that one without values is still there.
    pub fn has_header(&self, slug: &str) -> bool {
        self.sources
            .iter()
            .filter(|it| it.slug.as_deref() == Some(slug))
            .any(|it| it.input.is_table || !it.input.columns.is_empty())
    }

    /// The type's private column, if a table of its rows lacks it.
    pub fn missing_private_column(&self, slug: &str) -> Option<&str> {
        let column = self.plans.get(slug)?.private_column.as_deref()?;
        let lacks_it = |source: &Source| match &source.layout {
            Layout::Table(header) => !header.names.iter().any(|name| same_name(name, column)),
            _ => false,
        };
        self.sources
            .iter()
            .any(|it| it.slug.as_deref() == Some(slug) && lacks_it(it))
            .then_some(column)
    }

    /// Whether any input can have records of this type.
    pub fn may_have(&self, slug: &str) -> bool {
        self.sources.iter().any(|source| source.slug.as_deref().is_none_or(|own| own == slug))
    }

    /// Whether the type's records came as record lines alone.
    pub fn is_record_lines(&self, slug: &str) -> bool {
        !self.plans.contains_key(slug)
    }

    /// The type's description after the surveyed rows have joined it, or `replace` all it had.
    pub fn describe(&self, slug: &str, survey: &Survey, replace: bool) -> Result<Inferred> {
        let seen = survey.types.get(slug).map(|seen| seen.shape.clone()).unwrap_or_default();
        let known = self.known.get(slug);
        let mut description =
            known.cloned().unwrap_or(Description { inferred: true, ..Description::default() });
        let mut changes = Vec::new();
        if !description.inferred {
            // The schema stands. Only the order of the columns can be learned.
            let listed = std::mem::replace(&mut description.shape, seen);
            description.shape.absorb(&listed);
        } else if known.is_some() {
            (description.shape, changes) =
                drift::follow(&description.shape, &seen, replace, &self.options)?;
        } else {
            description.shape = seen;
        }
        description.key = self.key(slug).clone();
        description.private_column = self
            .plans
            .get(slug)
            .map_or(description.private_column, |plan| plan.private_column.clone());
        Ok(Inferred { description, changes })
    }

    /// What the user should know about how the inputs were read, a sentence each.
    pub fn notes(&self, survey: &Survey) -> Vec<String> {
        self.advice(survey).iter().map(|note| note.worded(&Neutral)).collect()
    }

    /// The same [notes](Self::notes) as data, which a program can put in its own words.
    pub fn advice(&self, survey: &Survey) -> Vec<Advice> {
        let titles = self.sources.iter().filter_map(|source| match &source.layout {
            Layout::Table(header) if header.has_title => Some(advise!("{}: took line {} for the header and passed over what is above it; if that is wrong, add {}", &*source.input.name, header.line.to_string(), setting("header_row"))),
_ => None,
        });
        let plans = self
            .plans
            .iter()
            .filter_map(|(slug, plan)| Some(plan.notes(&survey.types.get(slug)?.evidence)));
        let ignored = survey.ignored_member.iter().map(|(place, name)| {
advise!("{}: {} is not part of a record line, and is ignored; with {}, whole lines are data", place.to_string(), name.as_str(), setting("key"))
});
        let sheets = self.sources.iter().flat_map(|source| source.input.notes.clone());
        sheets
            .chain(titles)
            .chain(ignored)
            .chain(plans.flatten())
            .chain(survey.notes.iter().map(|note| note.as_str().into()))
            .collect()
    }
}

pub(crate) fn no_rows() -> Fault {
    Fault::new("empty", "it has no header and no rows")
        .hint("check that the export or download finished")
}
