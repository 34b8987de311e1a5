//! What would stop planned releases: the data set's checks, and the last check of their rows.

use std::collections::BTreeMap;

use super::PublishOptions;
use super::gate::Gate;
use super::plan::Plan;
use crate::model::{Check, CommitId, Error, ErrorKind, Result, Verdict};
use crate::read::{Candidate, DataSet, View};
use crate::write::secrets_of;

/// The errors with which a publish of these plans would be refused.
pub(crate) fn objections(
    data_set: &DataSet,
    plans: &[Plan],
    options: &PublishOptions,
) -> Result<Vec<Error>> {
    let (view, mut errors) = (data_set.view()?, Vec::new());
    let of_checks =
        (!options.skip_checks).then(|| view.or_borrowing(|view| check_head(data_set, view, plans)));
    let scratch = data_set.store.begin(&data_set.snapshot()?);
    let secrets = Some(secrets_of(&view, scratch.staging())?);
    let view = View { secrets, ..view.within(scratch.staging().objects()) };
    let of_rows = view.or_borrowing(|view| check_rows(view, plans));
    let of_doubts = plans.last().map(|head| head.check_doubts(data_set, &view));
    for outcome in of_checks.into_iter().chain(of_doubts).chain([of_rows]) {
        match outcome {
            Err(error @ (Error::ChecksFailed { .. } | Error::NewRows(_))) => errors.push(error),
            // A publish commits their removal first.
            Err(Error::WithheldSince(_)) => {}
            Err(error) if error.kind() == ErrorKind::Forbidden => errors.push(error),
            // A partial clone cannot tell, and its server may hold the rest.
            Err(Error::NotHeld(_)) => {}
            outcome => outcome?,
        }
    }
    Ok(errors)
}

/// The checks that a publish of one commit must pass, with each release on the way to it.
pub(super) struct Judge<'a> {
    data_set: &'a DataSet,
    view: &'a View,
    checks: BTreeMap<String, Check>,
    /// The release that the first is compared with. A retracted one is no measure of the next.
    standing: Option<CommitId>,
}

impl<'a> Judge<'a> {
    pub(super) fn new(data_set: &'a DataSet, view: &'a View, head: CommitId) -> Result<Self> {
        // A push to a server builds on the last release, so it lacks the checks added to the branch since.
        let branch = view.head_id()?;
        let ruling = view.commit(if view.descend([head], branch)? { head } else { branch })?;
        let checks = ruling.content.map(|it| it.checks).unwrap_or_default();
        Ok(Self { data_set, view, checks, standing: view.standing_release()?.map(|it| it.commit) })
    }

    /// The checks that a plan's release fails, if it comes after those of the `earlier` plans.
    pub(super) fn failures(&self, plan: &Plan, earlier: &[Plan]) -> Result<Vec<Verdict>> {
        if self.checks.is_empty() || plan.semver.is_none() {
            return Ok(Vec::new());
        }
        let last = earlier.last().map(|it| it.commit).or(self.standing);
        let candidate = Candidate::new(self.view, plan.commit, last)?;
        let verdicts = self.data_set.verdicts(&self.checks, &candidate)?;
        Ok(verdicts.into_iter().filter(|it| it.offence.is_some()).collect())
    }
}

/// Refuses the last of the plans unless its release passes the checks.
fn check_head(data_set: &DataSet, view: &View, plans: &[Plan]) -> Result<()> {
    let Some((head, earlier)) = plans.split_last() else { return Ok(()) };
    let failed = Judge::new(data_set, view, head.commit)?.failures(head, earlier)?;
    let released = earlier.last().and_then(|it| it.semver);
    if failed.is_empty() {
        Ok(())
    } else {
        Err(Error::ChecksFailed { failed, erased: 0, released })
    }
}

fn check_rows(view: &View, plans: &[Plan]) -> Result<()> {
    let Some(head) = plans.last() else { return Ok(()) };
    let gate = Gate::new(view)?;
    let mut previous = head
        .base
        .as_ref()
        .map_or_else(|| Ok(view.empty_version()), |it| view.public_version(it))?;
    for plan in plans.iter().filter(|it| it.semver.is_some()) {
        gate.rehearse(plan.commit, &previous, head.commit)?;
        previous = view.revision(plan.commit)?.version.public_only();
    }
    gate.check_rows()
}
