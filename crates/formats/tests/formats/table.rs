//! Reads a whole file, as an import does.

use std::collections::BTreeMap;

use attestory_formats::{CsvEncoder, Description, Input, ReadOptions, Reading, Result, Survey};
use serde_json::Value;

/// All that makes a version of one type.
#[derive(Debug, PartialEq)]
pub(crate) struct Table {
    pub(crate) schema: Value,
    /// Each record's data, by id.
    pub(crate) records: BTreeMap<String, String>,
}

impl Table {
    /// `known` is the type as it was before.
    pub(crate) fn read(
        bytes: impl AsRef<[u8]>,
        known: Option<&Self>,
        options: ReadOptions,
    ) -> Result<Self> {
        let input = Input::from_reader("t", bytes.as_ref(), &options)?;
        let known = known.iter().map(|it| ("t".into(), Description::of(&it.schema))).collect();
        let mut reading = Reading::new(vec![input], known, options)?;
        loop {
            let (mut survey, mut records) = (Survey::default(), BTreeMap::new());
            for chunk in reading.chunks() {
                survey.absorb(reading.convert(&chunk?, &mut |record| {
                    records.insert(record.id.into(), record.body.text().into());
                    Ok(())
                }));
            }
            if !reading.revise(&survey)? {
                let schema = reading.describe("t", &survey, true)?.description.to_schema();
                return Ok(Self { schema, records });
            }
        }
    }

    #[track_caller]
    pub(crate) fn of(bytes: impl AsRef<[u8]>) -> Self {
        Self::read(bytes, None, ReadOptions::default()).unwrap()
    }

    pub(crate) fn csv(&self) -> String {
        let shape = Description::of(&self.schema).shape;
        let mut csv = CsvEncoder::new(shape.columns(), b',', false);
        csv.row(shape.columns(), None).unwrap();
        self.records.values().for_each(|data| csv.row([], Some(data)).unwrap());
        csv.finish().unwrap().0
    }
}
