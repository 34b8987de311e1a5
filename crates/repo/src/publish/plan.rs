//! What the next publish adds to the log.

use attestory_tlog::Signer;
use attestory_tree::{Bump, LogEntry, Semver};

use super::objections::Judge;
use super::release::PublishOptions;
use super::series::unreleased_line;
use crate::model::{
    Access, AsOf, Change, CommitId, Error, Release, Result, Returned, SomeIds, Unit, Verdict,
    Withholding, Withholdings, now, path_name,
};
use crate::read::{DataSet, Diff, Revision, TypeChange, Version, View};
use crate::write::check_doubts;
use crate::write::shown_in;
use attestory_store::Detail;

/// The longest message of a release, with its application id. A leaf of the log is at most 65,535
/// bytes, even with every character escaped.
pub const MAX_MESSAGE_BYTES: usize = 10_000;
const NOTES_GIVEN: usize = 10;
const MADE_PUBLIC_SHOWN: usize = 100;
const MAX_HASHES_PER_LEAF: usize = 500;

/// What publishing the head would add to the log.
#[derive(Clone)]
#[non_exhaustive]
pub struct Plan {
    /// The last release in the log.
    pub base: Option<Release>,
    /// When the data was true, as the release would claim.
    pub as_of: Option<AsOf>,
    /// The new release's number. There is none if the head's version is the last release's.
    pub semver: Option<Semver>,
    /// Why it has that number, a clause each.
    pub reasons: Vec<String>,
    /// What would change for readers of the site.
    pub public: Diff,
    /// By type, the first ids that are private in the last release and would be public.
    pub made_public: Vec<(String, Vec<String>)>,
    /// By type, the names of fields that its public schema would gain.
    pub new_names: Vec<(String, Vec<String>)>,
    /// By type, the first ids of rows that this release of an earlier commit would add, and that the
    /// head no longer has. Those of an archive's snapshots are not listed, since rows come and go there.
    pub passing: Vec<(String, Vec<String>)>,
    /// What would be logged as withheld, and erased from the site.
    pub withholdings: Vec<Withholding>,
    /// The head's rows that have data under withheld ids. None of it would be added to the site.
    pub returned: Vec<Returned>,
    /// The commits just before it that fail a check, and so get no release: a sentence for each.
    pub passed_over: Vec<String>,
    /// The commit to release.
    pub commit: CommitId,
}

/// The release that a plan builds on, which may itself be only planned.
#[derive(Clone, Copy)]
struct Previous {
    semver: Semver,
    commit: CommitId,
}

/// The plans of one publish.
pub(super) struct Plans {
    /// Those of the commits before the head that get releases, oldest first.
    earlier: Vec<Plan>,
    /// The head's plan, which also has the withholdings of the earlier ones.
    pub(super) head: Plan,
    /// The checks that the head fails, if any were run. It then gets no release.
    pub(super) failed: Vec<Verdict>,
}

pub(crate) fn plan_release(data_set: &DataSet) -> Result<Plan> {
    Ok(plan_head(data_set, &PublishOptions::default())?.head)
}

pub(crate) fn plan_releases(data_set: &DataSet, options: &PublishOptions) -> Result<Vec<Plan>> {
    let Plans { earlier, head, .. } = plan_head(data_set, options)?;
    Ok(earlier.into_iter().chain([head]).collect())
}

fn plan_head(data_set: &DataSet, options: &PublishOptions) -> Result<Plans> {
    let each = options.each;
    let snapshot = data_set.snapshot()?;
    let view = data_set.view_of(&snapshot)?;
    view.or_borrowing(|view| {
        let (head, checked) = (view.head_id()?, snapshot.refs().checked_leaves);
        let judge =
            (each && !options.skip_checks).then(|| Judge::new(data_set, view, head)).transpose()?;
        let mut plans = Plans::new(view, head, each, judge.as_ref(), view, checked)?;
        add_unlisted_names(&mut plans.head)?;
        plans.head.returned = view.head()?.returned()?;
        Ok(plans)
    })
}

impl Plans {
    /// Plans the release of `head`, and if asked, of `each` commit on the way to it. The earlier
    /// releases are read from `released`. An earlier commit that the `judge` fails is passed over.
    pub(super) fn new(
        view: &View,
        head: CommitId,
        each: bool,
        judge: Option<&Judge<'_>>,
        released: &View,
        checked_leaves: u64,
    ) -> Result<Self> {
        let base = view.latest_release()?;
        let mut previous =
            base.as_ref().map(|it| Previous { semver: it.entry.semver, commit: it.commit });
        let line =
            if each { unreleased_line(view, previous.map(|it| it.commit), head)? } else { vec![] };
        let (mut earlier, mut versions, mut passed_over) = (Vec::new(), Vec::new(), Vec::new());
        let failures = |plan: &Plan, earlier: &[Plan]| {
            judge.map_or(Ok(Vec::new()), |it| it.failures(plan, earlier))
        };
        view.progress.start("Planning", line.len() as u64, Unit::Items);
        for commit in line.into_iter().filter(|&commit| commit != head) {
            view.progress.advance(1);
            let plan = match plan_for(view, commit, &base, previous) {
                Err(Error::NothingToPublish) => continue,
                plan => plan?,
            };
            let Some(semver) = plan.semver else { continue };
            if let Some(verdict) = failures(&plan, &earlier)?.first() {
                let date = plan.as_of.map(|it| format!(", as of {it}")).unwrap_or_default();
                let problem = verdict.offence.as_ref().map_or("", |it| &it.problem);
                passed_over.push(format!(
                    "passed over commit {commit:.12}{date}, which fails the check {}: {problem}",
                    verdict.name
                ));
                continue;
            }
            previous = Some(Previous { semver, commit });
            versions.push(view.revision(commit)?.version);
            let is_snapshot = !view.commit(commit)?.taken().is_empty();
            let passing = if is_snapshot {
                Vec::new()
            } else {
                passing_rows(&plan.public, &view.revision(head)?.version)?
            };
            earlier.push(Plan { passing, passed_over: std::mem::take(&mut passed_over), ..plan });
        }
        let plan = plan_for(view, head, &base, previous)?;
        let failed = failures(&plan, &earlier)?;
        versions.extend(
            failed.is_empty().then(|| view.revision(head)).transpose()?.map(|it| it.version),
        );
        let withholdings = unlogged_withholdings(view, released, checked_leaves, versions)?;
        Ok(Self { earlier, head: Plan { withholdings, passed_over, ..plan }, failed })
    }

    /// The plans that get releases, if they have anything new.
    fn passing(&self) -> impl Iterator<Item = &Plan> {
        self.earlier.iter().chain(self.failed.is_empty().then_some(&self.head))
    }

    /// What the user should know of the earlier commits.
    pub(super) fn notes(&self) -> Vec<String> {
        let passed_over =
            self.earlier.iter().chain([&self.head]).flat_map(|it| it.passed_over.clone());
        passed_over
            .chain(self.earlier.iter().flat_map(Plan::passing_notes).take(NOTES_GIVEN))
            .collect()
    }

    /// The signed releases, to go at the end of the log.
    pub(super) fn sign(
        &self,
        view: &View,
        signer: &Signer,
        options: &PublishOptions,
    ) -> Result<Vec<Release>> {
        let mut releases = Vec::<Release>::new();
        for plan in self.passing() {
            let (previous, index) =
                (releases.last().or(plan.base.as_ref()), view.log.size() + releases.len() as u64);
            let release = plan.sign(view, signer, previous, index, options)?;
            releases.extend(release);
        }
        Ok(releases)
    }
}

fn plan_for(
    view: &View,
    commit: CommitId,
    base: &Option<Release>,
    previous: Option<Previous>,
) -> Result<Plan> {
    let revision = view.revision(commit)?;
    let last = previous.map(|it| view.revision(it.commit)).transpose()?;
    let head = revision.version.clone();
    let old = last.as_ref().map_or_else(|| Version::empty(view), |last| last.version.clone());
    let (mut semver, mut reasons) = (None, Vec::new());
    match previous {
        None if head.hash() == old.hash() => return Err(Error::NothingToPublish),
        None => (semver, reasons) = (Some(Semver::FIRST), vec!["it is the first release".into()]),
        Some(_) if head.hash() == old.hash() => {}
        Some(base) if !view.descend([commit], base.commit)? => {
            return Err(Error::Diverged { semver: base.semver, commit: base.commit });
        }
        Some(base) => {
            let is_blind = old.root.private != head.root.private
                && (old.lacks_private_set() || head.lacks_private_set());
            // Only the head's private set is required, since the last release's may be gone for good.
            if is_blind && head.lacks_private_set() {
                return Err(Error::NotHeld(
                    "the private sets, which the release's number depends on".into(),
                ));
            }
            let [old, new] =
                [&old, &head].map(|it| if is_blind { it.public_only() } else { it.clone() });
            let mut bump = Bump::between(old.sets(), new.sets());
            reasons = explain(bump, &old.diff(&new));
            if is_blind && bump == Bump::Patch {
                (bump, reasons) = (Bump::Minor, vec!["the private set changed".into()]);
            }
            semver = Some(base.semver.next(bump));
        }
    }
    let made_public = last.map_or(Ok(Vec::new()), |it| made_public(&it, &revision))?;
    let public = old.public_only().diff(&head.public_only()).following_renames();
    let new_names = new_names(&public)?;
    Ok(Plan {
        base: base.clone(),
        as_of: view.release_date(&revision.commit, &old)?,
        semver,
        reasons,
        public,
        made_public,
        new_names,
        passing: Vec::new(),
        withholdings: Vec::new(),
        returned: Vec::new(),
        passed_over: Vec::new(),
        commit,
    })
}

/// The withheld hashes that a release shows, or that a `new` one is about to, and that the log lacks.
/// No other hash may go there: it would let a guess at private data be checked.
fn unlogged_withholdings(
    view: &View,
    released: &View,
    checked: u64,
    new: Vec<Version>,
) -> Result<Vec<Withholding>> {
    let (own, mut leaves) = (view.withholdings.get()?, Vec::new());
    if own.all().is_empty() {
        return Ok(leaves);
    }
    let logged = view.log.withholdings()?;
    let unlogged = Withholdings::new(own.all().iter().filter_map(|it| logged.news_in(it)));
    if unlogged.all().is_empty() {
        return Ok(leaves);
    }
    // A clone that has left out a type cannot tell whether a version shows its records.
    for slug in unlogged.types() {
        new.iter().try_for_each(|version| version.records(slug).map(drop))?;
    }
    let mut versions = released.released_versions(checked)?;
    versions.extend(new);
    let shown = shown_in(&unlogged, &versions)?;
    for withholding in unlogged.all() {
        let hashes =
            Vec::from_iter(withholding.hashes.iter().filter(|it| shown.contains(it)).copied());
        leaves.extend(hashes.chunks(MAX_HASHES_PER_LEAF).map(|hashes| Withholding {
            hashes: hashes.iter().copied().collect(),
            ..withholding.clone().published()
        }));
    }
    Ok(leaves)
}

/// The ids that have left the private set or the remembered ones, and are in the public set.
fn made_public(old: &Revision, new: &Revision) -> Result<Vec<(String, Vec<String>)>> {
    let mut types = Vec::new();
    for slug in new.version.set(Access::Public).types.keys() {
        let (public, mut ids) = (new.version.table(slug, Access::Public), Vec::new());
        let [old, new] = [old, new].map(|it| {
            [
                it.version.set(Access::Private).tree(slug),
                it.content.private_ids.get(slug).copied().unwrap_or_default(),
            ]
        });
        for tree in old.into_iter().chain(new).chain([public.tree()]).filter(|_| old != new) {
            if !public.at(tree).is_held()? {
                return Err(Error::NotHeld(format!("the records of {slug}")));
            }
        }
        for changed in
            old.into_iter().zip(new).flat_map(|(old, new)| public.at(old).diff(&public.at(new)))
        {
            for (row, _) in changed?.iter().filter(|(_, now)| !now.is_present()) {
                if ids.len() < MADE_PUBLIC_SHOWN && public.get(row.id)?.is_some() {
                    ids.push(row.id.to_owned());
                }
            }
        }
        types.extend((!ids.is_empty()).then(|| (slug.clone(), ids)));
    }
    Ok(types)
}

/// The names of fields, at any depth, that public schemas gain.
fn new_names(public: &Diff) -> Result<Vec<(String, Vec<String>)>> {
    let mut types = Vec::new();
    for change in
        public.types().into_iter().filter(|it| it.new.is_some() && it.schema_change().is_some())
    {
        let [old, new] = public.versions();
        let known =
            change.old.map(|_| old.description(&change.slug)).transpose()?.unwrap_or_default();
        let names = Vec::from_iter(
            (&new.description(&change.slug)?.shape.paths() - &known.shape.paths())
                .iter()
                .map(|it| path_name(it)),
        );
        types.extend((!names.is_empty()).then_some((change.slug, names)));
    }
    Ok(types)
}

/// The ids that a diff adds, and that the public set of `head` lacks.
fn passing_rows(diff: &Diff, head: &Version) -> Result<Vec<(String, Vec<String>)>> {
    let ([old, new], mut types) = (diff.versions(), Vec::new());
    for TypeChange { slug, .. } in diff.types() {
        let [old, new, head] = [old, new, head].map(|it| it.table(&slug, Access::Public));
        let mut ids = Vec::new();
        for changed in new.diff_in(Detail::Touched, &head, None) {
            for (row, _) in changed?.iter().filter(|(_, in_head)| !in_head.is_present()) {
                let is_added = ids.len() < MADE_PUBLIC_SHOWN && old.get(row.id)?.is_none();
                ids.extend(is_added.then(|| row.id.to_owned()));
            }
        }
        types.extend((!ids.is_empty()).then_some((slug, ids)));
    }
    Ok(types)
}

/// Adds the columns that a release's records would be the first to have, under a schema that does not list them.
fn add_unlisted_names(plan: &mut Plan) -> Result<()> {
    let [old, new] = plan.public.versions();
    for TypeChange { slug, .. } in plan.public.types() {
        if new.find_type(&slug).is_some() && !new.description(&slug)?.inferred {
            let shown =
                old.find_type(&slug).map(|_| old.shape(&slug)).transpose()?.unwrap_or_default();
            let (listed, held) = (new.description(&slug)?.shape, new.shape(&slug)?);
            let names = held.columns().filter(|name| !shown.has(name) && !listed.has(name));
            let names = Vec::from_iter(names.map(String::from));
            match plan.new_names.iter_mut().find(|(known, _)| *known == slug) {
                Some((_, known)) => known.extend(names),
                None => plan.new_names.extend((!names.is_empty()).then_some((slug, names))),
            }
        }
    }
    Ok(())
}

fn explain(bump: Bump, diff: &Diff) -> Vec<String> {
    let types = diff.types();
    let of_schema = |change: &TypeChange| {
        Some(match change.schema_change()? {
            Change::Changed => format!("the schema of {} changed", change.slug),
            other => format!("the type {} was {}", change.slug, other.as_str()),
        })
    };
    match bump {
        Bump::Major => types.iter().filter_map(of_schema).collect(),
        Bump::Minor => {
            types.iter().map(|change| format!("records of {} changed", change.slug)).collect()
        }
        Bump::Patch => vec!["only metadata or files changed".into()],
    }
}

impl Plan {
    pub(super) fn check_doubts(&self, data_set: &DataSet, view: &View) -> Result<()> {
        let snapshot = data_set.snapshot()?;
        let (scratch, salt) = (data_set.store.begin(&snapshot), snapshot.refs().salt);
        self.semver.map_or(Ok(()), |_| check_doubts(view, scratch.staging(), self.commit, salt))
    }

    /// A sentence for each type with [`passing`](Self::passing) rows.
    pub fn passing_notes(&self) -> impl Iterator<Item = String> {
        self.semver.into_iter().flat_map(|semver| self.passing.iter().map(move |(slug, ids)| {
            let rows = SomeIds::from_iter(ids).described("row");
            format!("{semver} has {rows} of {slug} that a later commit removed; if that was to correct a mistake, only withholding takes them out of a release")
        }))
    }

    /// The signed release, if there is one, to go at `index` in the log.
    fn sign(
        &self,
        view: &View,
        signer: &Signer,
        previous: Option<&Release>,
        index: u64,
        options: &PublishOptions,
    ) -> Result<Option<Release>> {
        let Some(semver) = self.semver else { return Ok(None) };
        // A release can never be erased, so no draft's message is reused.
        let message = options
            .message
            .clone()
            .map_or_else(|| self.public.total().map(|stat| stat.to_string()), Ok)?;
        if message.len() + options.app_id.as_ref().map_or(0, String::len) > MAX_MESSAGE_BYTES {
            return Err(Error::BadArgument(format!(
                "a release's message is at most {MAX_MESSAGE_BYTES} bytes"
            )));
        }
        let base = previous.map(|release| &release.entry);
        let [_, new] = self.public.versions();
        let mut entry = LogEntry {
            collection_id: view.collection.clone(),
            seq: base.map_or(0, |base| base.seq) + 1,
            semver,
            version_hash: new.hash(),
            base_semver: base.map(|base| base.semver),
            prev: base.map(LogEntry::hash),
            created_at: now(),
            message: Some(message),
            app_id: options.app_id.clone(),
            actor_id: None,
            key_id: String::new(),
            sig: String::new(),
        };
        entry.sign(signer.seed());
        let integer_ids = view.integer_ids_after(previous, &view.version(entry.version_hash)?)?;
        Ok(Some(Release {
            index,
            commit: self.commit,
            entry,
            as_of: self.as_of.clone(),
            integer_ids,
            last_retraction: view.log.last_retraction_before(view.log.size())?,
        }))
    }
}
