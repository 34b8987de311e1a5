//! Turns inputs into records.

mod footer;
mod given;
mod key_choice;
mod objects;
mod odd_rows;
mod plan;
mod rewrite;
mod sample;
mod series;
mod source;
mod split;
mod survey;
mod table;
mod targets;
#[cfg(feature = "parquet")]
mod typed;
mod unpivot;

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use attestory_store::BodyRef;
use attestory_tree::json::Json;

pub use self::objects::check_privacy_is_spelled;
use self::plan::TypePlan;
pub use self::series::SeriesSurvey;
use self::source::{Layout, Source};
pub use self::split::{Portion, split_by};
use self::survey::TypeSurvey;
pub use self::survey::{OpenRow, Reject, Survey};
use self::targets::Targets;
use crate::advice::{Advice, Neutral, setting};
use crate::advise;
use crate::input::Dialect;
use crate::key::no_such_column;
use crate::options::same_name;
use crate::{
    Chunk, Description, Fault, Habits, Input, Key, Place, Problems, ReadOptions, Result, Rule,
    Shaping,
};

/// The column in which SQL says whether a record is private. Any source can have it.
const OWN_MARK: &str = "_private";

/// A record that has been read. Its id and size are within Underlay's limits.
#[derive(Clone, Copy)]
#[non_exhaustive]
pub struct Record<'a> {
    /// Its type.
    pub slug: &'a str,
    /// Its id. The repeats of a keyless row all have the first one's.
    pub id: &'a str,
    /// Its canonical data, or from a typed source its cells, if those are sure to fit in a leaf.
    pub body: BodyRef<'a>,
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

/// Inputs, and the current plan for turning them into records. Clones are cheap enough to give
/// one to each pass.
#[derive(Clone)]
pub struct Reading {
    sources: Vec<Source>,
    known: Arc<BTreeMap<String, Description>>,
    plans: BTreeMap<String, TypePlan>,
    targets: Arc<BTreeMap<String, Targets>>,
    options: ReadOptions,
    /// What the user should know about inputs that are not read.
    notes: Vec<Advice>,
}

impl Reading {
    /// Plans the reading of `inputs` into a data set that has the `known` types.
    pub fn new(
        inputs: Vec<Input>,
        known: BTreeMap<String, Description>,
        options: ReadOptions,
    ) -> Result<Self> {
        let mut reading = Self {
            sources: Vec::new(),
            known: Arc::new(known),
            plans: BTreeMap::new(),
            targets: Arc::default(),
            options,
            notes: Vec::new(),
        };
        inputs.into_iter().try_for_each(|input| reading.add(input))?;
        reading.check_keys_have_tables()?;
        reading.aim()?;
        for slug in reading.plans.keys().cloned().collect::<Vec<_>>() {
            reading.plan_from_sample(&slug)?;
        }
        Ok(reading)
    }

    fn add(&mut self, input: Input) -> Result<()> {
        let known = input.slug(&self.options).and_then(|slug| self.known.get(&slug));
        let source = Source::new(input, known, &self.options)?;
        let first = || source.input.chunks(0, source.framing)?.next().transpose();
        if known.is_none()
            && source.input.is_one_of_many
            && first()?.is_none_or(|chunk| chunk.is_last && chunk.is_blank())
        {
            self.notes.extend(source.input.notes);
            self.notes.push(
                format!("{}: passed it over, since it has no rows", source.input.name).into(),
            );
            return Ok(());
        }
        if let Some(slug) =
            source.slug.as_ref().filter(|_| !matches!(source.layout, Layout::RecordLines))
        {
            self.plans
                .entry(slug.clone())
                .or_insert_with(|| TypePlan::new(slug, &source.input, known, &self.options));
        }
        self.sources.push(source);
        Ok(())
    }

    /// Works out the kinds that each type's values are brought into.
    fn aim(&mut self) -> Result<()> {
        let known = self.known.iter().filter(|(slug, _)| self.may_have(slug));
        #[allow(unused_mut, reason = "a build with no typed sources adds nothing")]
        let mut targets = BTreeMap::from_iter(
            known.map(|(slug, it)| (slug.clone(), Targets::of(it, &self.options))),
        );
        #[cfg(feature = "parquet")]
        {
            for source in &mut self.sources {
                let Some(slug) = source.slug.clone() else { continue };
                source.give_types(
                    targets.entry(slug.clone()).or_default(),
                    self.known.get(&slug),
                    &self.options,
                )?;
            }
            for source in &mut self.sources {
                source
                    .slug
                    .as_ref()
                    .and_then(|slug| targets.get(slug))
                    .into_iter()
                    .for_each(|it| source.aim_at(it));
            }
        }
        for (slug, targets) in &targets {
            let dialect = self.dialect(slug);
            self.plans
                .get_mut(slug)
                .into_iter()
                .for_each(|plan| plan.aim_at(&targets.kinds, dialect));
        }
        self.targets = targets.into();
        Ok(())
    }

    fn dialect(&self, slug: &str) -> Option<Dialect> {
        self.sources_of(slug).find_map(Source::header).map(|header| header.dialect)
    }

    fn check_keys_have_tables(&self) -> Result<()> {
        let is_unused =
            |slug: &&String| !self.plans.contains_key(*slug) && !self.options.may_lack_columns;
        let Some(slug) = self.options.keys.keys().find(is_unused) else { return Ok(()) };
        let fault = Fault::new(
            "bad_type",
            format!("a key is given for {slug}, and no table with rows is called that"),
        );
        let tables = Vec::from_iter(self.plans.keys().map(String::as_str)).join(", ");
        Err(fault.hint(format!("the tables are {tables}")).at(Place::new(&self.name(0), 0)).into())
    }

    fn sources_of<'a>(&'a self, slug: &'a str) -> impl Iterator<Item = &'a Source> {
        self.sources.iter().filter(move |source| source.slug.as_deref() == Some(slug))
    }

    /// Whether any column is now read differently, and the ambiguities that remain.
    fn revise_columns(&mut self, slug: &str, survey: &Survey) -> (bool, Problems) {
        let dialect = self.dialect(slug);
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

    /// The name of the first input that has a type's rows.
    pub fn name_of_type(&self, slug: &str) -> Arc<str> {
        self.sources_of(slug).next().map_or_else(Arc::default, |source| source.input.name.clone())
    }

    /// The inputs' size in all.
    pub fn size(&self) -> u64 {
        self.sources.iter().map(|source| source.input.size()).sum()
    }

    /// One pass over the inputs.
    pub fn chunks(&self) -> impl Iterator<Item = Result<Chunk>> + Send + use<> {
        self.sources.clone().into_iter().enumerate().flat_map(|(position, source)| {
            let (chunker, error) = match source.input.chunks(position, source.framing) {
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
            (Layout::Table(header), Some(plan)) => table::convert(
                self,
                (header, source.long.as_deref()),
                plan,
                chunk,
                &mut survey,
                sink,
            ),
            #[cfg(feature = "parquet")]
            (_, Some(plan)) if source.input.batches().is_some() => {
                typed::convert(self, plan, chunk, &mut survey, sink)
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
            again |= self.take_own_mark(&slug, survey)
                || changed
                || survey.types.get(&slug).is_some_and(|seen| seen.has_bad_ids)
                    && self.try_next_key(&slug);
            problems.absorb(ambiguities);
        }
        for (slug, targets) in Arc::make_mut(&mut self.targets) {
            // A table of text spells such numbers as it reads them.
            let is_json = self
                .sources
                .iter()
                .any(|it| !it.input.is_table && it.slug.as_ref().is_none_or(|own| own == slug));
            if let (Some(known), Some(seen), true) =
                (self.known.get(slug), survey.types.get(slug), is_json)
            {
                again |= targets.watch_numbers(known, &seen.shape, &self.options);
            }
        }
        if again {
            return Ok(true);
        }
        problems.into_result()?;
        self.plans.values().try_for_each(TypePlan::check_key)?;
        self.check_named_columns(survey).map(|()| false)
    }

    /// Makes the column that SQL has for it say which rows are private, unless the rows have
    /// another that does. Says whether it has just done so.
    fn take_own_mark(&mut self, slug: &str, survey: &Survey) -> bool {
        let lacks_other = self.missing_private_column(slug, survey).is_some();
        let Some(plan) = self.plans.get_mut(slug) else { return false };
        let is_free = plan.private_column.as_deref().is_none_or(|it| it != OWN_MARK && lacks_other);
        let is_taken = is_free
            && self.options.private_column.is_none()
            && survey.columns(slug).any(|it| it == OWN_MARK);
        if is_taken {
            plan.private_column = Some(OWN_MARK.into());
        }
        is_taken
    }

    /// A column of a type's rows that is data, though its name says that it marks the private ones.
    pub fn mark_among_data<'a>(&self, slug: &str, survey: &'a Survey) -> Option<&'a str> {
        survey.columns(slug).find(|name| same_name(name, OWN_MARK))
    }

    /// A misspelt flag must not pass unnoticed.
    fn check_named_columns(&self, survey: &Survey) -> Result<()> {
        let refuse = |fault: Fault| Err(fault.at(Place::new(&self.name(0), 0)).into());
        if self.options.may_lack_columns {
            return Ok(());
        }
        let columns = Vec::from_iter(
            survey.types.values().flat_map(|seen| seen.shape.columns()).map(String::from),
        );
        self.missing_names(survey)
            .next()
            .map_or(Ok(()), |name| refuse(no_such_column(name, &columns)))
    }

    /// The columns that the options name and the inputs lack, other than those that a type has rules for already.
    fn missing_names<'a>(&'a self, survey: &'a Survey) -> impl Iterator<Item = &'a str> {
        self.options.named_columns().filter(|name| {
            let listed = self.sources.iter().flat_map(|it| {
                it.header().map_or(&it.input.columns, |header| &header.source_names)
            });
            let listed = listed.chain(self.sources.iter().flat_map(|it| &it.wide_columns));
            let in_sources = listed.chain(&survey.source_names).map(String::as_str);
            let remembered = self
                .options
                .remembered
                .values()
                .flat_map(|shaping| shaping.rules())
                .filter_map(Rule::column);
            let shapings = self.options.remembered.values().chain([&self.options.shaping]);
            let renamed = shapings.flat_map(Shaping::renames).map(|(_, new)| new);
            let seen = survey.types.values().flat_map(|seen| seen.shape.columns());
            !seen
                .chain(in_sources)
                .chain(remembered)
                .chain(renamed)
                .any(|column| same_name(column, name))
        })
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

    /// The rule that says where a type's rows were found in a JSON document, if none was given.
    pub fn found_rule<'a>(&'a self, slug: &'a str) -> Option<&'a Rule> {
        self.sources_of(slug).find_map(|source| source.found_rule.as_ref())
    }

    /// Whether the input lists the type's columns, so that one without values is still there.
    pub fn has_header(&self, slug: &str) -> bool {
        self.sources_of(slug).any(|it| it.input.is_table || !it.input.columns.is_empty())
    }

    /// The columns that an input lists, by the type's names for them. JSON lists none.
    pub fn columns(&self, input: usize) -> Option<&[String]> {
        let source = self.sources.get(input)?;
        let header = source.long.as_ref().map(|it| &it.header).or(source.header());
        Some(header.map_or(&source.columns[..], |header| &header.names)).filter(|it| !it.is_empty())
    }

    /// The columns of a type that one of its tables does not list.
    pub fn lacking_columns<'a>(&self, slug: &str, known: &'a Description) -> Vec<&'a str> {
        let of_type =
            (0..self.sources.len()).filter(|&at| self.sources[at].slug.as_deref() == Some(slug));
        let lists = Vec::from_iter(
            of_type.filter_map(|at| self.columns(at)).map(HashSet::<&String>::from_iter),
        );
        known
            .shape
            .fields
            .keys()
            .filter(|name| lists.iter().any(|listed| !listed.contains(name)))
            .map(String::as_str)
            .collect()
    }

    /// The type's private column, if a source of its rows lacks it.
    pub fn missing_private_column(&self, slug: &str, survey: &Survey) -> Option<&str> {
        let column = self.plans.get(slug)?.private_column.as_deref()?;
        let shaping = self.options.shaping_of(Some(slug));
        let is_it = |name: &str| shaping.name_for(name).is_some_and(|it| same_name(it, column));
        (!self.every_source_has(slug, survey, is_it)).then_some(column)
    }

    /// Whether every source of a type's rows has a column that a rule for this name would leave out.
    pub fn has_source_column(&self, slug: &str, survey: &Survey, ignored: &str) -> bool {
        let mut shaping = self.options.shaping_of(Some(slug));
        shaping.retain(|rule| matches!(rule, Rule::Rename { .. }));
        shaping.extend([Rule::Ignore(ignored.into())]);
        self.every_source_has(slug, survey, |name| shaping.name_for(name).is_none())
    }

    /// Record lines have no columns apart from their data.
    fn every_source_has(&self, slug: &str, survey: &Survey, is_it: impl Fn(&str) -> bool) -> bool {
        let has_it = |source: &Source| match source.header() {
            Some(header) => header.source_names.iter().any(|name| is_it(name)),
            None => {
                let seen = source
                    .input
                    .columns
                    .iter()
                    .chain(&source.wide_columns)
                    .chain(&survey.source_names)
                    .map(String::as_str);
                seen.chain(survey.columns(slug)).any(&is_it)
            }
        };
        !self.is_record_lines(slug) && self.sources_of(slug).all(has_it)
    }

    /// Whether a type's rows are unpivoted from its sources.
    pub fn is_unpivoted(&self, slug: &str) -> bool {
        self.sources_of(slug).any(|source| source.unpivot.is_some())
    }

    /// Whether any input can have records of this type.
    pub fn may_have(&self, slug: &str) -> bool {
        self.sources.iter().any(|source| source.slug.as_deref().is_none_or(|own| own == slug))
    }

    /// Whether an input is a table of text, such as CSV or a sheet.
    pub fn is_table_of_text(&self, input: usize) -> bool {
        self.sources.get(input).is_some_and(|source| source.header().is_some())
    }

    /// Whether the type's records came as record lines alone.
    pub fn is_record_lines(&self, slug: &str) -> bool {
        !self.plans.contains_key(slug)
    }

    /// What a type should remember of how its sources are written.
    pub fn habits(&self, slug: &str, survey: &Survey) -> Habits {
        match (self.plans.get(slug), survey.types.get(slug), self.dialect(slug)) {
            (Some(plan), Some(seen), Some(dialect)) => Habits {
                ends_last_line: seen.open_rows.is_empty() && !dialect.is_sheet,
                counts_rows: (self.options.habits.get(slug).into_iter())
                    .flat_map(|it| it.counts_rows.clone())
                    .chain(seen.counts_rows.clone())
                    .collect(),
                ..plan.habits(&seen.evidence, dialect)
            },
            _ => self.options.habits.get(slug).cloned().unwrap_or_default(),
        }
    }

    /// A column of a type's rows that has come under the first name of one that has since been renamed,
    /// and the name that a remembered rule therefore gives it.
    pub fn under_former_name<'a>(
        &'a self,
        slug: &str,
        survey: &Survey,
    ) -> Option<(&'a str, &'a str)> {
        let (known, mut renames) =
            (self.known.get(slug)?, self.options.remembered.get(slug)?.renames());
        renames.find(|&(old, new)| {
            let is_given = self.options.shaping.renames().any(|it| same_name(it.0, old));
            !is_given
                && known.origin(new) == old
                && self.every_source_has(slug, survey, |it| same_name(it, old))
        })
    }

    /// What the user should know about how the inputs were read, a sentence each.
    pub fn notes(&self, survey: &Survey) -> Vec<String> {
        self.advice(survey).iter().map(|note| note.worded(&Neutral)).collect()
    }

    /// The same [notes](Self::notes) as data, which a program can put in its own words.
    pub fn advice(&self, survey: &Survey) -> Vec<Advice> {
        let plans = self
            .plans
            .iter()
            .filter_map(|(slug, plan)| Some(plan.notes(&survey.types.get(slug)?.evidence)));
        let ignored = survey.ignored_member.iter().map(|(place, name)| {
            let fact = format!("{place}: {name} is not part of a record line, and is ignored");
            advise!("{}; with {}, whole lines are data", fact, setting("key"))
        });
        let of_inputs =
            self.sources.iter().flat_map(|source| &source.input.notes).chain(&self.notes);
        of_inputs
            .cloned()
            .chain(ignored)
            .chain(plans.flatten())
            .chain(survey.notes.iter().map(|note| note.as_str().into()))
            .collect()
    }
}
