//! Checks everything that a data set or a site holds against its hashes and signatures.

use crate::model::{
    Error, Fate, LogLeaf, Result, Returned, Role, Withholding, Withholdings, retry,
};
use crate::publish::{check_downloads, check_key_file};
use crate::read::{Checked, Checker, DataSet, Version, View, check_leaves};
use crate::write::{describe_leftovers, shown_in};

pub(crate) fn fsck(data_set: &DataSet) -> Result<Checked> {
    let snapshot = data_set.snapshot()?;
    if snapshot.refs().role == Role::DataSet && snapshot.refs().branches.is_empty() {
        return Err(Error::CloneUnfinished);
    }
    let problems = snapshot.check()?.iter().map(ToString::to_string).collect();
    let mut checker =
        data_set.view_of(&snapshot)?.checker(Checked { problems, ..Checked::default() });
    checker.attempt(|checker| {
        checker.report.problems.extend(retry(|| describe_leftovers(data_set))?);
        Ok(())
    })?;
    checker.attempt(|_| check_key_file(data_set))?;
    check_everything(checker)
}

pub(crate) fn check(view: &View) -> Result<Checked> {
    check_everything(view.checker(Checked::default()))
}

fn check_everything(mut checker: Checker) -> Result<Checked> {
    checker.attempt(check_log)?;
    checker.attempt(check_erasures)?;
    checker.attempt(check_commits)?;
    checker.attempt(Checker::secrets)?;
    checker.attempt(check_returned_rows)?;
    checker.attempt(check_downloads)?;
    Ok(checker.report)
}

/// Finds which withholdings should have been applied. A publish erases only after its checkpoint
/// stands, so data that an interrupted publish has yet to erase is no damage.
fn check_erasures(checker: &mut Checker) -> Result<()> {
    let all = checker.view.withholdings.get()?;
    checker.erased = match checker.view.erased_leaves {
        None => all.clone(),
        Some(count) => checker.view.log.withholdings_before(count)?.into(),
    };
    if checker.erased.hash_count() < all.hash_count() {
        checker
            .report
            .notes
            .push("a publish has logged an erasure and not finished it; the next one will".into());
    }
    Ok(())
}

/// Notes the head's public data under withheld ids. It is no damage: it may have come later.
fn check_returned_rows(checker: &mut Checker) -> Result<()> {
    // A remote need not have the branch that it calls current.
    let view = &checker.view;
    if view
        .branch()
        .is_some_and(|it| !view.branches().is_empty() && !view.branches().contains_key(it))
    {
        return Ok(());
    }
    let returned = view.head()?.returned()?;
    for Returned { slug, id, .. } in returned.iter().filter(|it| it.fate == Fate::Public).take(20) {
        checker.report.notes.push(format!(
            "{slug} {id:?} was withheld, and has other data that is public; if the owner did not mean that, withholding it again erases it"
        ));
    }
    Ok(())
}

fn check_log(checker: &mut Checker) -> Result<()> {
    let (view, log) = (&checker.view, &checker.view.log);
    if view.withholdings.admitted()?.hash_count() < view.withholdings.get()?.hash_count() {
        return Err(Error::damaged("the state", "does not point to every withholding in the log"));
    }
    let texts = log.texts(0..log.size())?;
    let mut previous = None;
    for leaf in check_leaves(view, 0, &texts, None)? {
        match leaf {
            LogLeaf::Release(release) => {
                checker.report.releases += 1;
                view.check_release(&release, previous.as_ref())?;
                let version = view.version_if_held(release.entry.version_hash)?;
                if let Some(version) = version.as_ref().filter(|_| !release.integer_ids.is_empty())
                {
                    let found = view.integer_ids_after(previous.as_ref(), version)?;
                    let is_untrue =
                        |(slug, said)| found.get(slug).map_or(!view.is_partial, |it| it != said);
                    if release.integer_ids.iter().any(is_untrue) {
                        let what = format_args!("the release {}", release.entry.semver);
                        return Err(Error::damaged(
                            what,
                            "names other least and greatest ids than it has",
                        ));
                    }
                }
                if !view.is_partial && version.is_some_and(|it| it.misses_private_records()) {
                    checker.report.notes.push(format!(
                        "{} came from the site, without its private records; a pull from a copy that has them brings them",
                        release.entry.semver
                    ));
                }
                previous = Some(*release);
            }
            LogLeaf::Unknown(kind) => checker.report.notes.push(format!(
                "the log has a leaf of a kind that this version does not know: {kind}"
            )),
            LogLeaf::Retracted(retraction) => checker.report.notes.push(retraction.to_string()),
            LogLeaf::Withheld(_) | LogLeaf::KeyChange(_) => {}
        }
    }
    view.check_checkpoint()?;
    view.check_keys_from(0)?;
    checker.report.withheld = view.withholdings.get()?.count() as u64;
    log.audit()
}

fn check_commits(checker: &mut Checker) -> Result<()> {
    let commits = checker.view.commits(checker.view.heads()?).collect::<Result<Vec<_>>>()?;
    checker.report.commits = commits.len() as u64;

    for commit in commits.iter().rev() {
        if let Some(content) = checker.view.content_of(commit)? {
            checker.attempt(|checker| checker.version(&content))?;
        }
    }
    checker.report.versions =
        checker.versions.iter().filter(|&&hash| hash != Version::empty_hash().0).count() as u64;
    Ok(())
}

pub(crate) fn unheard_at(data_set: &DataSet, site: &View) -> Result<Vec<Withholding>> {
    unheard(&data_set.view()?, site)
}

pub(crate) fn is_site_behind(view: &View) -> Result<bool> {
    if let Some(&known) = view.is_site_behind.get() {
        return Ok(known);
    }
    let is_behind = view.has_new_withholdings && !unheard(view, view)?.is_empty();
    Ok(*view.is_site_behind.get_or_init(|| is_behind))
}

/// What `view` has withheld, and the releases of `site` have though its log does not name it.
fn unheard(view: &View, site: &View) -> Result<Vec<Withholding>> {
    let (own, logged) = (view.withholdings.get()?, site.log.withholdings()?);
    let unlogged = Withholdings::new(own.all().iter().filter_map(|it| logged.news_in(it)));
    if view.collection != site.collection || unlogged.all().is_empty() {
        return Ok(Vec::new());
    }
    let shown = shown_in(&unlogged, &site.released_versions(0)?)?;
    let is_shown = |it: &&Withholding| it.hashes.iter().any(|hash| shown.contains(hash));
    Ok(unlogged.all().iter().filter(is_shown).cloned().map(Withholding::published).collect())
}
