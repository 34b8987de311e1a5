//! Runs a data set's checks. They see only the public set, since that is what a release shows.

use std::collections::BTreeMap;

use super::data_set::DataSet;
use super::history::Revision;
use super::view::View;
use crate::model::{Check, CommitId, ErrorKind, Offence, Result, Verdict};

/// What a check is run on. Nothing private can be reached from it.
#[derive(Clone)]
#[non_exhaustive]
pub struct Candidate {
    /// The data set.
    pub view: View,
    /// What would be released.
    pub revision: Revision,
    /// The release before it, if there is one.
    pub last: Option<Revision>,
}

/// Evaluates checks. The crate `attestory-sql` has one.
pub trait CheckRunner: Send + Sync {
    /// Gives `None` if the check passes.
    fn run(&self, check: &Check, candidate: &Candidate) -> Result<Option<Offence>>;
}

impl Candidate {
    pub(crate) fn new(view: &View, commit: CommitId, last: Option<CommitId>) -> Result<Self> {
        let view = view.public_only();
        let last = last.map(|id| view.revision(id)).transpose()?;
        Ok(Self { revision: view.revision(commit)?, last, view })
    }

    /// The head, after the last release that stands.
    pub(crate) fn of_head(view: &View) -> Result<Self> {
        Self::new(view, view.head_id()?, view.standing_release()?.map(|it| it.commit))
    }
}

impl DataSet {
    /// With no runner every check fails, so that no program publishes past one unawares.
    pub(crate) fn run_check(
        &self,
        check: &Check,
        candidate: &Candidate,
    ) -> Result<Option<Offence>> {
        let problem = "this program has not been given a runner for checks".into();
        let unrun = || Ok(Some(Offence { problem, rows: Vec::new() }));
        self.check_runner.as_ref().map_or_else(unrun, |runner| runner.run(check, candidate))
    }

    /// A check that cannot be run on this data, as when its column has gone, fails.
    pub(crate) fn verdicts(
        &self,
        checks: &BTreeMap<String, Check>,
        candidate: &Candidate,
    ) -> Result<Vec<Verdict>> {
        let judge = |(name, check): (&String, &Check)| {
            let offence = match self.run_check(check, candidate) {
                Err(error) if matches!(error.kind(), ErrorKind::Call | ErrorKind::NotFound) => {
                    Some(Offence {
                        problem: format!("it cannot be run: {error}"),
                        rows: Vec::new(),
                    })
                }
                offence => offence?,
            };
            Ok(Verdict { name: name.clone(), offence })
        };
        checks.iter().map(judge).collect()
    }

    pub(crate) fn run_checks(&self) -> Result<Vec<Verdict>> {
        self.view()?
            .or_borrowing(|view| self.verdicts(view.head()?.checks(), &Candidate::of_head(view)?))
    }
}
