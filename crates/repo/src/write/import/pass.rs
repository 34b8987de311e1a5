//! One pass over the inputs, on every core: parse, validate and hand to the sorter.

use std::collections::BTreeMap;
use std::sync::Arc;

use attestory_formats::{Chunk, Description, Fault, Reading, Record, Reject, Survey};
use attestory_store::{BodyRef, pipeline};
use attestory_tree::Schema;
use attestory_tree::json::{Json, Parser, Rules};

use super::ImportOptions;
use super::given::{Given, PART_BYTES};
use super::rejects::{LateFaults, Rejects};
use crate::model::{Error, Result, RowKey, Unit};
use crate::read::Version;
use crate::table::{KEPT_OUT, RowSource, Sorted, Sorter, Unsorted};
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

/// One job's share of the inputs.
enum Piece {
    Chunk(Chunk),
    /// With the version that it edits.
    Given(Arc<Given>, Box<Version>),
}

struct Converted {
    batches: Vec<(String, Sorted)>,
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
        given: &[Arc<Given>],
        mut sorter: Sorter,
        mut rejects: Option<&mut Rejects>,
    ) -> Result<(Sorter, Survey)> {
        draft.view.progress.start("Reading", self.reading.size(), Unit::Bytes);
        let mut survey = Survey::default();
        let chunks = self.reading.chunks().map(|chunk| Ok(Piece::Chunk(chunk?)));
        let given =
            given.iter().map(|it| Ok(Piece::Given(it.clone(), draft.base.version.clone().into())));
        let bytes = |piece: &Piece| {
            3 * if let Piece::Chunk(chunk) = piece { chunk.size() } else { PART_BYTES as usize }
        };
        for converted in
            pipeline::try_map(chunks.chain(given), bytes, move |piece| self.convert(&piece))
        {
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

    fn convert(&self, piece: &Piece) -> Result<Converted> {
        let (input, bytes, progress) = match piece {
            Piece::Chunk(chunk) => (chunk.input(), chunk.text_bytes(), chunk.progress()),
            Piece::Given(..) => (0, 0, 0),
        };
        let (mut rows, mut parser) = (ByType { batches: Vec::new(), bytes }, Parser::default());
        let (mut gave_up, mut failure) = (false, None);
        let sink = &mut |record: Record<'_>| {
            if !gave_up && failure.is_none() {
                self.check(&record, &mut parser, &mut gave_up)?;
                failure = self.take(&record, &mut rows).err();
            }
            Ok(())
        };
        let mut survey = match piece {
            Piece::Chunk(chunk) => self.reading.convert(chunk, sink),
            Piece::Given(given, version) => {
                let records = given.records(version)?;
                let origin =
                    |at: usize| (records.sources[at].line(), records.sources[at].private());
                self.reading.convert_given(&given.slug, &records.columns, origin, sink)
            }
        };
        let mut rejects = survey.take_rejects();
        for Reject { slug, id, problem, .. } in &rejects {
            if let (Some(slug), Some(id)) = (slug, id) {
                rows.of_type(slug).push(
                    id,
                    KEPT_OUT.into(),
                    RowSource::new(input, problem.place.line, None),
                );
            }
        }
        rejects.retain_mut(|reject| self.intake.screen(reject));
        let batches = rows.batches.into_iter().map(|(slug, rows)| (slug, rows.sort())).collect();
        failure.map_or(Ok(Converted { batches, survey, rejects, progress, gave_up }), Err)
    }

    /// A record is written out and parsed only if a schema or a type must judge it.
    #[inline]
    fn check(
        &self,
        record: &Record<'_>,
        parser: &mut Parser,
        gave_up: &mut bool,
    ) -> Result<(), Fault> {
        if let Some(fault) = self.late.get(record.slug).and_then(|faults| faults.get(record.id)) {
            return Err(fault.clone());
        }
        let schema = self
            .given
            .as_deref()
            .or_else(|| self.enforced.get(record.slug))
            .filter(|_| !self.is_patch);
        // A table of text has had its cells checked against their types as it was read.
        let inferred =
            self.inferred.get(record.slug).filter(|_| !self.reading.is_table_of_text(record.input));
        if schema.is_none() && inferred.is_none() {
            return Ok(());
        }
        let data = record.body.text();
        let json: Json<'_> = record.json.map_or_else(|| parser.parse(&data, Rules::Stored), Ok)?;
        // This fault would otherwise refuse all the rows together.
        if let Some(message) = inferred.and_then(|known| known.type_change(json)) {
            return Err(Fault::new("type_change", message));
        }
        match schema.map_or(Ok(()), |schema| schema.validate(json)) {
            // A withheld version is left out, so it need not pass the schema.
            Err(failure) if !self.intake.is_erased(record.slug, record.id, &data) => {
                *gave_up = failure.gave_up;
                Err(violation(failure))
            }
            _ => Ok(()),
        }
    }

    #[inline]
    fn take(&self, record: &Record<'_>, rows: &mut ByType) -> Result<()> {
        let &Record { slug, id, body, .. } = record;
        let stub = if self.is_patch { None } else { self.intake.stub_of_body(slug, id, body)? };
        let source = RowSource::new(record.input, record.line, record.private);
        rows.of_type(slug).push(id, stub.as_deref().map_or(body, BodyRef::Text), source);
        Ok(())
    }
}

/// A chunk's rows so far.
struct ByType {
    batches: Vec<(String, Unsorted)>,
    /// The size of the chunk's text.
    bytes: usize,
}

impl ByType {
    #[inline]
    fn of_type(&mut self, slug: &str) -> &mut Unsorted {
        let position =
            self.batches.iter().rposition(|(known, _)| known == slug).unwrap_or_else(|| {
                let room = if self.batches.is_empty() { self.bytes.min(4 << 20) } else { 0 };
                self.batches.push((slug.into(), Unsorted::with_capacity(room / 256, room)));
                self.batches.len() - 1
            });
        &mut self.batches[position].1
    }
}
