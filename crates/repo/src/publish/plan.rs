//! What the next publish adds to the log.

use attestory_tlog::Signer;
use attestory_tree::{Bump, LogEntry, Semver};

use super::release::PublishOptions;
use crate::model::{
    Access, Change, CommitId, Error, Release, Result, Returned, Withholding, Withholdings, now,
    path_name,
};
use crate::read::{DataSet, Diff, Revision, TypeChange, Version, View};
use crate::write::shown_in;

/// The longest message of a release, with its application id. A leaf of the log is at most 65,535
/// bytes, even with every character escaped.
pub const MAX_MESSAGE_BYTES: usize = 10_000;
const MADE_PUBLIC_SHOWN: usize = 100;
const MAX_HASHES_PER_LEAF: usize = 500;

/// What publishing the head would add to the log.
#[derive(Clone)]
#[non_exhaustive]
pub struct Plan {
    /// The last release.
    pub base: Option<Release>,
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
    /// What would be logged as withheld, and erased from the site.
    pub withholdings: Vec<Withholding>,
    /// The head's rows that have data under withheld ids. None of it would be added to the site.
    pub returned: Vec<Returned>,
    commit: CommitId,
}

pub(crate) fn plan_release(data_set: &DataSet) -> Result<Plan> {
    let snapshot = data_set.snapshot()?;
    let view = data_set.view_of(&snapshot)?;
    view.or_borrowing(|view| {
        let plan = plan_for(view, view.head_id()?, view, snapshot.refs().checked_leaves)?;
        Ok(Plan { returned: view.head()?.returned()?, ..plan })
    })
}

/// The earlier releases are read from `released`.
pub(super) fn plan_for(
    view: &View,
    commit: CommitId,
    released: &View,
    checked_leaves: u64,
) -> Result<Plan> {
    let (base, revision) = (view.latest_release()?, view.revision(commit)?);
    let head = revision.version.clone();
    let old = base
        .as_ref()
        .map_or(Ok(Version::empty(view)), |base| view.version(base.entry.version_hash))?;
    let (mut semver, mut reasons) = (None, Vec::new());
    match &base {
        None if head.hash() == old.hash() => return Err(Error::NothingToPublish),
        None => (semver, reasons) = (Some(Semver::FIRST), vec!["it is the first release".into()]),
        Some(_) if head.hash() == old.hash() => {}
        Some(base) if !view.descend([commit], base.commit)? => {
            return Err(Error::Diverged { semver: base.entry.semver, commit: base.commit });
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
            semver = Some(base.entry.semver.next(bump));
        }
    }
    let last = base.as_ref().map(|base| view.revision(base.commit)).transpose()?;
    let made_public = last.map_or(Ok(Vec::new()), |it| made_public(&it, &revision))?;
    let public = old.public_only().diff(&head.public_only());
    let new_names = new_names(&public)?;
    let withholdings = unlogged_withholdings(view, released, checked_leaves, head)?;
    Ok(Plan {
        base,
        semver,
        reasons,
        public,
        made_public,
        new_names,
        withholdings,
        returned: Vec::new(),
        commit,
    })
}

/// The withheld hashes that a release shows, or that `head` is about to, and that the log lacks.
/// No other hash may go there: it would let a guess at private data be checked.
fn unlogged_withholdings(
    view: &View,
    released: &View,
    checked: u64,
    head: Version,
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
    // A clone that has left out a type cannot tell whether the head shows its records.
    for slug in unlogged.types() {
        head.records(slug)?;
    }
    let mut versions = released.released_versions(checked)?;
    versions.push(head);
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
    /// The signed release, if there is one, to go at `index` in the log.
    pub(super) fn sign(
        &self,
        view: &View,
        signer: &Signer,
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
        let base = self.base.as_ref().map(|base| &base.entry);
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
        Ok(Some(Release { index, commit: self.commit, entry }))
    }
}
