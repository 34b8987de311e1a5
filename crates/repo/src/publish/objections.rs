//! What would stop planned releases: the data set's checks, and the last check of their rows.

use super::PublishOptions;
use super::gate::Gate;
use super::plan::Plan;
use crate::model::{Error, ErrorKind, Result, Verdict};
use crate::read::{Candidate, DataSet, View};
use crate::write::secrets_of;

/// The errors with which a publish of these plans would be refused.
pub(crate) fn objections(
    data_set: &DataSet,
    plans: &[Plan],
    options: &PublishOptions,
) -> Result<Vec<Error>> {
    let (view, plans, mut errors) = (data_set.view()?, Vec::from_iter(plans), Vec::new());
    let of_checks = (!options.skip_checks)
        .then(|| view.or_borrowing(|view| check_releases(data_set, view, &plans)));
    let scratch = data_set.store.begin(&data_set.snapshot()?);
    let secrets = Some(secrets_of(&view, scratch.staging())?);
    let view = View { secrets, ..view.within(scratch.staging().objects()) };
    let of_rows = view.or_borrowing(|view| check_rows(view, &plans));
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

/// Refuses the plans unless each release passes the head's checks. The error has each check's first failure.
pub(super) fn check_releases(data_set: &DataSet, view: &View, plans: &[&Plan]) -> Result<()> {
    let Some(head) = plans.last() else { return Ok(()) };
    // A push to a server builds on the last release, so it lacks the checks added to the branch since.
    let (own, branch) = (head.commit, view.head_id()?);
    let ruling = view.commit(if view.descend([own], branch)? { own } else { branch })?;
    let checks = ruling.content.map(|it| it.checks).unwrap_or_default();
    let (mut last, mut is_earlier) = (head.base.as_ref().map(|it| it.commit), false);
    // Each check that has failed, and how many later releases fail it too.
    let mut failures = Vec::<(Verdict, u64)>::new();
    for plan in plans.iter().filter(|_| !checks.is_empty()) {
        let Some(semver) = plan.semver else { continue };
        let candidate = Candidate::new(view, plan.commit, last.replace(plan.commit))?;
        for mut verdict in data_set.verdicts(&checks, &candidate)? {
            let Some(offence) = &mut verdict.offence else { continue };
            if plans.len() > 1 {
                offence.problem +=
                    &format!(", in commit {:.12}, which would be {semver}", plan.commit);
            }
            is_earlier |= plan.commit != own;
            match failures.iter_mut().find(|(known, _)| known.name == verdict.name) {
                Some((_, later)) => *later += 1,
                None => failures.push((verdict, 0)),
            }
        }
    }
    for (verdict, later) in failures.iter_mut().filter(|(_, later)| *later > 0) {
        if let Some(offence) = &mut verdict.offence {
            offence.problem += &format!(", and in {later} of the later commits");
        }
    }
    let failed = Vec::from_iter(failures.into_iter().map(|(verdict, _)| verdict));
    if failed.is_empty() {
        Ok(())
    } else {
        Err(Error::ChecksFailed { failed, erased: 0, is_earlier })
    }
}

fn check_rows(view: &View, plans: &[&Plan]) -> Result<()> {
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
