//! One pass over the inputs, on every core: parse, validate and hand to the sorter.

use std::collections::BTreeMap;
use std::sync::Arc;

use attestory_formats::{Chunk, Fault, Reading, Record, Survey};
use attestory_store::{Row, pipeline};
use attestory_tree::Schema;
use attestory_tree::json::{Parser, Rules};

use super::ImportOptions;
use crate::model::{Error, Result, RowKey, Unit};
use crate::table::{Batch, RowSource, Sorter};
use crate::write::edit::{Draft, Intake, violation};

pub(super) struct Pass {
    reading: Reading,
    intake: Intake,
    /// The schemas that users set. An inferred one holds by construction.
    enforced: BTreeMap<String, Schema>,
    given: Option<Arc<Schema>>,
}

#[derive(Default)]
struct Converted {
    batches: Vec<(String, Batch<RowSource>)>,
    survey: Survey,
    notes: Vec<String>,
    progress: u64,
    /// The schema is too costly to check, so the other rows should not be tried.
    gave_up: bool,
}

impl Pass {
    pub(super) fn new(draft: &Draft, reading: &Reading, options: &ImportOptions) -> Result<Self> {
        let mut enforced = BTreeMap::new();
        for slug in draft.types.keys().filter(|slug| reading.may_have(slug)) {
            let schema = draft.base.version.schema(slug)?;
            if !attestory_formats::Description::of(&schema).inferred {
                enforced.insert(slug.clone(), Schema::new(schema)?);
            }
        }
        Ok(Self {
            reading: reading.clone(),
            intake: draft.intake(|slug| RowKey(reading.key(slug).clone()))?,
            enforced,
            given: options.schema.clone(),
        })
    }

    pub(super) fn run(self, draft: &mut Draft, mut sorter: Sorter) -> Result<(Sorter, Survey)> {
        draft.view.progress.start("Reading", self.reading.size(), Unit::Bytes);
        let mut survey = Survey::default();
        let chunks = self.reading.chunks().map(|chunk| Ok(chunk?));
        for converted in pipeline::try_map(
            chunks,
            |chunk: &Chunk| 3 * chunk.size(),
            move |chunk| self.convert(&chunk),
        ) {
            let converted: Converted = converted?;
            draft.view.cancel.check()?;
            survey.absorb(converted.survey);
            if converted.gave_up {
                return Err(Error::Refused(survey.problems().clone()));
            }
            converted.batches.into_iter().try_for_each(|(slug, batch)| sorter.push(slug, batch))?;
            draft.notes.extend(
                converted
                    .notes
                    .into_iter()
                    .map(Into::into)
                    .take(20_usize.saturating_sub(draft.notes.len())),
            );
            draft.view.progress.advance(converted.progress);
        }
        Ok((sorter, survey))
    }

    fn convert(&self, chunk: &Chunk) -> Result<Converted> {
        let (mut converted, mut parser, mut failure) =
            (Converted::default(), Parser::default(), None);
        let survey = self.reading.convert(chunk, &mut |record| {
            if !converted.gave_up && failure.is_none() {
                self.validate(&record, &mut parser, &mut converted.gave_up)?;
                failure = self.take(&record, chunk, &mut converted).err();
            }
            Ok(())
        });
        converted.batches.iter_mut().for_each(|(_, batch)| batch.rows.shrink_to_fit());
        failure.map_or(Ok(Converted { survey, progress: chunk.progress(), ..converted }), Err)
    }

    fn validate(
        &self,
        record: &Record<'_>,
        parser: &mut Parser,
        gave_up: &mut bool,
    ) -> Result<(), Fault> {
        let Some(schema) = self.given.as_deref().or_else(|| self.enforced.get(record.slug)) else {
            return Ok(());
        };
        let json = record.json.map_or_else(|| parser.parse(record.data, Rules::Stored), Ok)?;
        match schema.validate(json) {
            // A withheld version is stored as a stub, so it need not pass the schema.
            Err(failure)
                if self
                    .intake
                    .withholdings
                    .stub_for(record.slug, Row::new(record.id, record.data))
                    .is_none() =>
            {
                *gave_up = failure.gave_up;
                Err(violation(failure))
            }
            _ => Ok(()),
        }
    }

    fn take(&self, record: &Record<'_>, chunk: &Chunk, converted: &mut Converted) -> Result<()> {
        let &Record { slug, id, data, .. } = record;
        if self.intake.withholdings.stub_for(slug, Row::new(id, data)).is_some() {
            let place =
                attestory_formats::Place::new(&self.reading.name(record.input), record.line);
            converted.notes.push(format!(
                "{place}: {slug} {id:?} is withheld, and stays so; remove it from the source too"
            ));
        }
        let batches = &mut converted.batches;
        let position = batches.iter().rposition(|(known, _)| known == slug).unwrap_or_else(|| {
            batches.push((
                slug.into(),
                Batch::with_capacity(if batches.is_empty() { 2 * chunk.size() } else { 0 }),
            ));
            batches.len() - 1
        });
        let stub = self.intake.stub(slug, id, data)?;
        let source = RowSource::new(record.input, record.line, record.private);
        batches[position].1.push(Row::new(id, stub.as_deref().unwrap_or(data)), source);
        Ok(())
    }
}
