//! One pass over the inputs, on every core: parse, validate and hand to the sorter.

use std::collections::BTreeMap;
use std::sync::Arc;

use attestory_formats::{Chunk, Description, Fault, Reading, Record, Reject, Survey};
use attestory_store::{Row, pipeline};
use attestory_tree::Schema;
use attestory_tree::json::{Parser, Rules};

use super::ImportOptions;
use super::rejects::{LateFaults, Rejects};
use crate::model::{Error, Result, RowKey, Unit};
use crate::table::{Batch, KEPT_OUT, RowSource, Sorter};
use crate::write::draft::Draft;
use crate::write::edit::violation;
use crate::write::guard::Intake;

pub(super) struct Pass {
    reading: Reading,
    intake: Intake,
    /// The schemas that users set. An inferred one holds by construction.
    enforced: BTreeMap<String, Schema>,
    given: Option<Arc<Schema>>,
    /// Whether the rows are only parts of records, which are checked and taken in once they are whole.
    is_patch: bool,
    /// If rejects are kept, the inferred types that a row of JSON must fit by itself.
    inferred: BTreeMap<String, Description>,
    /// The faults that an earlier pass found, by type and id.
    late: BTreeMap<String, BTreeMap<String, Fault>>,
}

#[derive(Default)]
struct Converted {
    batches: Vec<(String, Batch<RowSource>)>,
    survey: Survey,
    rejects: Vec<Reject>,
    progress: u64,
    /// The schema is too costly to check, so the other rows should not be tried.
    gave_up: bool,
}

impl Pass {
    pub(super) fn new(
        draft: &Draft,
        reading: &Reading,
        options: &ImportOptions,
        late: Option<&LateFaults>,
    ) -> Result<Self> {
        let (mut enforced, mut inferred) = (BTreeMap::new(), BTreeMap::new());
        let may_retype = options.schema.is_some()
            || options.read.all_text
            || !(options.read.text.is_empty() && options.read.retype.is_empty());
        for slug in draft.types.slugs().filter(|slug| reading.may_have(slug)) {
            let schema = draft.base.version.schema(slug)?;
            match Description::of(&schema) {
                Description { inferred: false, .. } => {
                    drop(enforced.insert(slug.clone(), Schema::new(schema)?))
                }
                known => {
                    inferred.extend((late.is_some() && !may_retype).then(|| (slug.clone(), known)))
                }
            }
        }
        Ok(Self {
            reading: reading.clone(),
            intake: Intake::under(draft, &options.read.shaping, |slug| {
                RowKey(reading.key(slug).clone())
            })?,
            enforced,
            given: options.schema.clone(),
            is_patch: options.patch,
            inferred,
            late: late.map(LateFaults::known).unwrap_or_default(),
        })
    }

    pub(super) fn run(
        self,
        draft: &mut Draft,
        mut sorter: Sorter,
        mut rejects: Option<&mut Rejects>,
    ) -> Result<(Sorter, Survey)> {
        draft.view.progress.start("Reading", self.reading.size(), Unit::Bytes);
        let mut survey = Survey::default();
        let chunks = self.reading.chunks().map(|chunk| Ok(chunk?));
        for converted in pipeline::try_map(
            chunks,
            |chunk: &Chunk| 3 * chunk.size(),
            move |chunk| self.convert(&chunk),
        ) {
            let converted: Converted = converted?;
            for reject in converted.rejects {
                rejects.iter_mut().try_for_each(|rejects| rejects.add(reject.clone()))?;
            }
            draft.view.cancel.check()?;
            survey.absorb(converted.survey);
            if converted.gave_up {
                return Err(Error::Refused(
                    rejects.map_or_else(|| survey.problems().clone(), |it| it.problems.clone()),
                ));
            }
            converted.batches.into_iter().try_for_each(|(slug, batch)| sorter.push(slug, batch))?;
            draft.view.progress.advance(converted.progress);
        }
        Ok((sorter, survey))
    }

    fn convert(&self, chunk: &Chunk) -> Result<Converted> {
        let (mut converted, mut parser, mut failure) =
            (Converted::default(), Parser::default(), None);
        let mut survey = self.reading.convert(chunk, &mut |record| {
            if !converted.gave_up && failure.is_none() {
                self.check_alone(&record)?;
                self.validate(&record, &mut parser, &mut converted.gave_up)?;
                failure = self.take(&record, chunk, &mut converted).err();
            }
            Ok(())
        });
        let mut rejects = survey.take_rejects();
        for Reject { slug, id, problem, .. } in &rejects {
            if let (Some(slug), Some(id)) = (slug, id) {
                let source = RowSource::new(chunk.input(), problem.place.line, None);
                converted.batch(slug, chunk).push(Row::new(id, KEPT_OUT), source);
            }
        }
        rejects.retain_mut(|reject| self.intake.screen(reject));
        converted.batches.iter_mut().for_each(|(_, batch)| batch.rows.shrink_to_fit());
        failure
            .map_or(Ok(Converted { survey, rejects, progress: chunk.progress(), ..converted }), Err)
    }

    /// Finds the faults that would otherwise refuse all the rows together.
    #[inline]
    fn check_alone(&self, record: &Record<'_>) -> Result<(), Fault> {
        if let Some(fault) = self.late.get(record.slug).and_then(|faults| faults.get(record.id)) {
            return Err(fault.clone());
        }
        let change = self
            .inferred
            .get(record.slug)
            .zip(record.json)
            .and_then(|(known, json)| known.type_change(json));
        change.map_or(Ok(()), |message| Err(Fault::new("type_change", message)))
    }

    fn validate(
        &self,
        record: &Record<'_>,
        parser: &mut Parser,
        gave_up: &mut bool,
    ) -> Result<(), Fault> {
        let Some(schema) = self
            .given
            .as_deref()
            .or_else(|| self.enforced.get(record.slug))
            .filter(|_| !self.is_patch)
        else {
            return Ok(());
        };
        let json = record.json.map_or_else(|| parser.parse(record.data, Rules::Stored), Ok)?;
        match schema.validate(json) {
            // A withheld version is left out, so it need not pass the schema.
            Err(failure) if !self.intake.is_erased(record.slug, record.id, record.data) => {
                *gave_up = failure.gave_up;
                Err(violation(failure))
            }
            _ => Ok(()),
        }
    }

    fn take(&self, record: &Record<'_>, chunk: &Chunk, converted: &mut Converted) -> Result<()> {
        let &Record { slug, id, data, .. } = record;
        let stub = if self.is_patch { None } else { self.intake.stub(slug, id, data)? };
        let source = RowSource::new(record.input, record.line, record.private);
        converted.batch(slug, chunk).push(Row::new(id, stub.as_deref().unwrap_or(data)), source);
        Ok(())
    }
}

impl Converted {
    #[inline]
    fn batch(&mut self, slug: &str, chunk: &Chunk) -> &mut Batch<RowSource> {
        let position =
            self.batches.iter().rposition(|(known, _)| known == slug).unwrap_or_else(|| {
                let room = if self.batches.is_empty() { 2 * chunk.size().min(4 << 20) } else { 0 };
                self.batches.push((slug.into(), Batch::with_capacity(room)));
                self.batches.len() - 1
            });
        &mut self.batches[position].1
    }
}
