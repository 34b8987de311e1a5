//! Withholding: erasing data while its id, hash and size stay, so that every version keeps its hash.

use std::collections::{BTreeSet, HashSet};

use attestory_store::{Key, Kind, Objects, Row, Snapshot, Store, Table, Transaction};
use attestory_tree::{AccessSet, Hash, PrivateSet, Root, Subtree, VersionHash, leaf_for};
use serde::Serialize;
use serde::de::DeserializeOwned;

use crate::error::retry;
use crate::history::now;
use crate::refs::Refs;
use crate::withheld::WithheldList;
use crate::{Access, Error, Repo, Result, Version, View, Withholding};

/// It goes into the log, whose leaves are at most 65,535 bytes.
const MAX_REASON_BYTES: usize = 2000;

/// What to withhold.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Subject {
    /// Every version of a record.
    Record {
        /// Its type.
        slug: String,
        /// Its id.
        id: String,
    },
    /// A file.
    File(Hash),
}

/// What withholding does, or did.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Withheld {
    /// The hashes of the versions erased. It is empty if all were withheld already.
    pub hashes: BTreeSet<Hash>,
    /// Whether a release or the head has any of them in its public set, so that the next publish
    /// logs the withholding.
    pub is_public: bool,
    /// The files that the record references. They stay unless they are withheld too.
    pub files: BTreeSet<Hash>,
}

/// Every access set that a store holds, whether or not a commit still reaches it.
fn stored_sets<R>(snapshot: &Snapshot<R>) -> Result<Vec<AccessSet>> {
    let mut sets = Vec::new();
    for key in
        snapshot.keys()?.into_iter().filter(|key| matches!(key.kind, Kind::Root | Kind::PrivateSet))
    {
        let bytes = snapshot.objects().require(&key)?;
        let set = match key.kind {
            Kind::Root => Root::decode(&bytes, &VersionHash(key.hash)).map(|root| root.public),
            _ => PrivateSet::decode(&bytes, &key.hash).map(|private| private.set),
        };
        sets.push(set.map_err(|problem| Error::damaged(key, problem))?);
    }
    Ok(sets)
}

/// The different leaves of these sets in which the record is or would be.
fn leaves_for<'a>(
    objects: &Objects,
    sets: impl Iterator<Item = &'a AccessSet>,
    slug: &str,
    id: &str,
) -> Result<Vec<(Table, Subtree)>> {
    let (mut leaves, mut seen) = (Vec::new(), HashSet::new());
    for tree in sets.map(|set| set.tree(slug)).collect::<HashSet<_>>() {
        let table = Table::records(objects, slug, tree);
        if table.is_held()? {
            leaves.extend(
                leaf_for(&table, &tree, id)?
                    .filter(|leaf| seen.insert(leaf.child.hash))
                    .map(|leaf| (table, leaf)),
            );
        }
    }
    Ok(leaves)
}

/// The hashes of every stored version of a record, and the files that those reference.
fn stored_versions(
    snapshot: &Snapshot<Refs>,
    slug: &str,
    id: &str,
) -> Result<(BTreeSet<Hash>, BTreeSet<Hash>)> {
    let (mut hashes, mut files) = (BTreeSet::new(), BTreeSet::new());
    for (table, leaf) in leaves_for(snapshot.objects(), stored_sets(snapshot)?.iter(), slug, id)? {
        if let Some(row) = Some(table.leaf(&leaf)?.rows().find(id)).filter(Row::is_present) {
            hashes.insert(table.identity(row).0);
            files.extend(row.files());
        }
    }
    Ok((hashes, files))
}

/// Makes the transaction erase from `snapshot` all that `news` names.
pub(crate) fn stage_erasure<R: Clone + Serialize + DeserializeOwned>(
    transaction: &mut Transaction<R>,
    snapshot: &Snapshot<R>,
    news: &WithheldList,
) -> Result<()> {
    let sets = stored_sets(snapshot)?;
    for (slug, id) in news.all().iter().filter_map(Withholding::record) {
        for (table, leaf) in leaves_for(snapshot.objects(), sets.iter(), slug, id)? {
            if table.leaf(&leaf)?.rows().find(id).is_present() {
                table.erase(transaction.staging(), &leaf, |row| Ok(news.stub_for(slug, row)))?;
            }
        }
    }
    let news = news.clone();
    transaction.retain(move |key: &Key| {
        !matches!(key.kind, Kind::Record | Kind::File) || news.find(&key.hash).is_none()
    });
    Ok(())
}

/// Adds withholdings to the list of a data set or remote, and erases what is new in them.
fn apply_withholdings(store: &Store<Refs>, withholdings: &[Withholding]) -> Result<()> {
    retry(|| {
        let Some(snapshot) = store.snapshot()? else { return Ok(()) };
        let mut list = WithheldList::load(snapshot.objects(), snapshot.refs().withheld)?;
        let news = WithheldList::new(
            withholdings.iter().filter_map(|withholding| list.news_in(withholding)),
        );
        if news.all().is_empty() {
            // An earlier run may have stopped between its commit and removing the old files.
            return Ok(store.sweep(&snapshot)?);
        }
        let mut transaction = store.begin(&snapshot);
        stage_erasure(&mut transaction, &snapshot, &news)?;
        news.all().iter().for_each(|withholding| list.add(withholding.clone()));
        let hash = list.stage(transaction.staging())?;
        let record = |refs: &mut Refs| {
            (refs.withheld, refs.withheld_checked) = (Some(hash), 0);
            Ok(())
        };
        transaction.commit(record).map(drop)
    })
}

impl View {
    /// Those of a withholding's hashes that the public set of one of `versions` has.
    pub(crate) fn shown_in(
        &self,
        versions: &[Version],
        withholding: &Withholding,
    ) -> Result<BTreeSet<Hash>> {
        let mut shown = BTreeSet::new();
        if let Some((slug, id)) = withholding.record() {
            let sets = versions.iter().map(|version| version.set(Access::Public));
            for (table, leaf) in leaves_for(&self.objects, sets, slug, id)? {
                let leaf = table.leaf(&leaf)?;
                shown.extend(
                    Some(leaf.rows().find(id))
                        .filter(Row::is_present)
                        .map(|row| table.identity(row).0),
                );
            }
            return Ok(&shown & &withholding.hashes);
        }
        for (version, &file) in versions
            .iter()
            .flat_map(|version| withholding.hashes.iter().map(move |it| (version, it)))
        {
            shown.extend(version.public_only().file(file)?.map(|_| file));
        }
        Ok(shown)
    }

    /// The versions of the releases from this leaf of the log on, as far as they are held.
    pub(crate) fn released_versions(&self, from: u64) -> Result<Vec<Version>> {
        let releases = self
            .releases()
            .rev()
            .take_while(|release| release.as_ref().map_or(true, |it| it.index >= from));
        let versions = releases.map(|release| self.version(release?.entry.version_hash));
        versions.filter(|version| !matches!(version, Err(Error::NotHeld(_)))).collect()
    }
}

impl Repo {
    /// Erases what another copy has withheld, and gives what of it was news.
    pub(crate) fn follow_withholdings(
        &self,
        withholdings: &[Withholding],
    ) -> Result<Vec<Withholding>> {
        if withholdings.is_empty() {
            return Ok(Vec::new());
        }
        let snapshot = self.snapshot()?;
        let mut known = WithheldList::load(snapshot.objects(), snapshot.refs().withheld)?;
        let count = known.all().len();
        for withholding in withholdings {
            let mut widened = withholding.clone();
            // An owner's other versions of the record are from before it heard, so they are meant too.
            if let Some((slug, id)) = withholding
                .record()
                .filter(|(slug, id)| snapshot.refs().salt.is_some() && !known.names(slug, id))
            {
                widened.hashes.extend(stored_versions(&snapshot, slug, id)?.0);
            }
            known.add(widened);
        }
        let news = known.all()[count..].to_vec();
        apply_withholdings(&self.store, &news)?;
        if !news.is_empty() {
            self.gc()?;
        }
        Ok(news)
    }

    /// What [`withhold`](Self::withhold) would erase.
    pub fn plan_withholding(&self, subject: &Subject) -> Result<Withheld> {
        let snapshot = self.snapshot()?;
        let (view, mut hashes, mut files) =
            (self.view_of(&snapshot)?, BTreeSet::new(), BTreeSet::new());
        if view.is_partial {
            return Err(Error::NotHeld("every version, as withholding needs".into()));
        }
        let list = view.withheld.get()?;
        match subject {
            Subject::File(hash)
                if view.objects.contains(&Kind::File.key(*hash))? || list.find(hash).is_some() =>
            {
                hashes.extend([hash])
            }
            Subject::File(hash) => return Err(Error::NoFile(hash.to_string())),
            Subject::Record { slug, id } => {
                (hashes, files) = stored_versions(&snapshot, slug, id)?;
                if hashes.is_empty() {
                    return Err(Error::NoRecord { slug: slug.clone(), id: id.clone() });
                }
            }
        }
        hashes.retain(|hash| list.find(hash).is_none());
        files.retain(|hash| list.find(hash).is_none());
        let shown = view.shown_in(
            &[view.released_versions(0)?, vec![view.head()?.version]].concat(),
            &withholding(subject, &hashes, ""),
        )?;
        Ok(Withheld { hashes, is_public: !shown.is_empty(), files })
    }

    /// Erases every version of a record, or a file, from this store for good. The next publish
    /// erases it from the site. What no branch or release reaches is dropped too, as by `gc`.
    pub fn withhold(&self, subject: &Subject, reason: &str) -> Result<Withheld> {
        if reason.trim().is_empty() || reason.len() > MAX_REASON_BYTES {
            return Err(Error::BadArgument(format!(
                "a reason is from 1 to {MAX_REASON_BYTES} bytes of text"
            )));
        }
        // A record supplied to settle a conflict is stored where erasure does not look.
        self.snapshot()?.refs().check_not_merging()?;
        let withheld = self.plan_withholding(subject)?;
        let mut hashes = withheld.hashes.clone();
        loop {
            apply_withholdings(&self.store, &[withholding(subject, &hashes, reason)])?;
            self.gc()?;
            // A writer may have committed another version of the record meanwhile.
            hashes = self.plan_withholding(subject).map(|rest| rest.hashes).unwrap_or_default();
            if hashes.is_empty() {
                return Ok(withheld);
            }
        }
    }
}

fn withholding(subject: &Subject, hashes: &BTreeSet<Hash>, reason: &str) -> Withholding {
    let (slug, id) = match subject {
        Subject::Record { slug, id } => (Some(slug.clone()), Some(id.clone())),
        Subject::File(_) => (None, None),
    };
    Withholding { created_at: now(), slug, id, hashes: hashes.clone(), reason: reason.into() }
}
