//! Looks through an archive before importing it, to choose keys and column types that hold throughout.

use std::collections::BTreeMap;

use attestory_formats::{Fault, Place, ReadOptions, SeriesSurvey};

use super::run::Run;
use crate::model::{Error, Result, Unit};
use crate::read::Revision;

/// So many snapshots are looked at, evenly spread from the first to the last.
const SAMPLED: usize = 40;

impl Run<'_> {
    /// Adds what it finds to the options. It also refuses a column's name that no snapshot has, which
    /// a single snapshot cannot, since columns come and go.
    pub(super) fn survey(&mut self, head: &Revision) -> Result<()> {
        let is_known = |slug: &str| head.version.find_type(slug).is_some();
        let has_names = self.options.read.named_columns().next().is_some();
        let mut all = Vec::new();
        for name in Vec::from_iter(self.series.keys().copied()) {
            if is_known(name) && !has_names {
                continue;
            }
            for (slug, survey) in self.survey_series(name, head)? {
                if !is_known(&slug) && self.options.schema.is_none() {
                    adopt(&mut self.series.entry(name).or_default().read, slug, &survey);
                }
                all.push(survey);
            }
        }
        self.check_names(&all, head)
    }

    /// A survey of each type that the new snapshots of a series have.
    fn survey_series(
        &mut self,
        name: &str,
        head: &Revision,
    ) -> Result<BTreeMap<String, SeriesSurvey>> {
        let (all, mut surveys) = (self.snapshots, BTreeMap::<String, SeriesSurvey>::new());
        let snapshots = Vec::from_iter(
            self.pending().into_iter().map(|at| &all[at]).filter(|it| it.series == name),
        );
        let count = snapshots.len().min(SAMPLED);
        self.data_set.progress.start("Surveying", count as u64, Unit::Items);
        for step in 0..count {
            self.data_set.cancel.check()?;
            let snapshot = snapshots[step * (snapshots.len() - 1) / (count - 1).max(1)];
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
        Ok(surveys)
    }

    fn check_names(&self, surveys: &[SeriesSurvey], head: &Revision) -> Result<()> {
        // A rule that one series has already may be given again on a night when only another is new.
        let has_rule = |name: &str| {
            head.shapings().flat_map(|(_, it)| it.rules()).any(|it| it.column() == Some(name))
        };
        let is_missing = |name: &&str| {
            !surveys.is_empty() && !has_rule(name) && surveys.iter().all(|it| it.lacks(name))
        };
        let Some(name) = self.options.read.named_columns().find(is_missing) else { return Ok(()) };
        let fault = Fault::new(
            "missing_column",
            format!("no snapshot that was looked at has a column {name:?}"),
        );
        Err(Error::Refused(
            [fault
                .hint("check its spelling")
                .at(Place::new(&self.snapshots[0].series.as_str().into(), 0))]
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
