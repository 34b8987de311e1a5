//! Looks through an archive before importing it, to choose keys and column types that hold throughout.

use std::collections::BTreeMap;

use attestory_formats::{Fault, Place, ReadOptions, SeriesSurvey};

use super::{Run, Snapshot};
use crate::model::{Error, Result, Unit};
use crate::read::Revision;

/// So many snapshots are looked at, evenly spread from the first to the last.
const SAMPLED: usize = 40;

impl Run<'_> {
    /// Adds what it finds to the options. It also refuses a column's name that no snapshot has, which
    /// a single snapshot cannot, since columns come and go.
    pub(super) fn survey(&mut self, snapshots: &[Snapshot], head: &Revision) -> Result<()> {
        let is_known = |slug: &str| head.version.find_type(slug).is_some();
        let has_names = self.options.read.named_columns().next().is_some();
        if snapshots.is_empty() || is_known(&self.series) && !has_names {
            return Ok(());
        }
        let (mut surveys, count) =
            (BTreeMap::<String, SeriesSurvey>::new(), snapshots.len().min(SAMPLED));
        self.data_set.progress.start("Surveying", count as u64, Unit::Items);
        for step in 0..count {
            self.data_set.cancel.check()?;
            let snapshot = &snapshots[step * (snapshots.len() - 1) / (count - 1).max(1)];
            // A snapshot that cannot be read is reported when its turn comes.
            let (inputs, mut read) = self.open(snapshot).unwrap_or_default();
            read.remembered = head.content.shapings.clone();
            for input in inputs {
                let _ = surveys
                    .entry(input.slug(&read).unwrap_or_default())
                    .or_default()
                    .add(&input, &read);
            }
            self.data_set.progress.advance(1);
        }
        self.check_names(&surveys)?;
        surveys.retain(|slug, _| !is_known(slug) && self.options.schema.is_none());
        surveys.into_iter().for_each(|(slug, survey)| adopt(&mut self.options.read, slug, &survey));
        Ok(())
    }

    fn check_names(&self, surveys: &BTreeMap<String, SeriesSurvey>) -> Result<()> {
        let is_missing =
            |name: &&str| !surveys.is_empty() && surveys.values().all(|it| it.lacks(name));
        let Some(name) = self.options.read.named_columns().find(is_missing) else { return Ok(()) };
        let fault = Fault::new(
            "missing_column",
            format!("no snapshot that was looked at has a column {name:?}"),
        );
        Err(Error::Refused(
            [fault.hint("check its spelling").at(Place::new(&self.series.as_str().into(), 0))]
                .into_iter()
                .collect(),
        ))
    }
}

fn adopt(options: &mut ReadOptions, slug: String, survey: &SeriesSurvey) {
    options.text.extend(survey.mixed_columns().map(String::from));
    if let Some(key) = survey.key().filter(|_| options.key.is_none()) {
        options.keys.entry(slug).or_insert(key);
    }
}
