//! Compares a site's log with a data set's, and stores what the site lacks.

use std::collections::BTreeSet;
use std::sync::Arc;

use attestory_store::{Snapshot, Staging};
use attestory_tlog::{KeyChain, Note, TreeHead};

use super::gate::{Gate, Inspected};
use super::site::Site;
use crate::model::{
    Commit, CommitId, Error, LogLeaf, Release, Result, Role, SiteRefs, Unit, Withholdings,
    open_seal,
};
use crate::read::{BUNDLE_LEAVES, FOLDER, Log, Version, View, head_of, read_checkpoint};
use crate::write::{Transfer, stage_leaves};

/// A log's leaves, and how many of them a site has.
#[derive(Clone)]
pub(super) struct Leaves {
    pub(super) texts: Vec<Arc<str>>,
    parsed: Vec<LogLeaf>,
    pub(super) keys: KeyChain,
    pub(super) on_site: usize,
    /// The commit that is being published. No new release may show what it keeps private.
    pub(super) head_commit: Option<CommitId>,
}

impl Leaves {
    /// The leaves that a data set has, for a site that has none.
    pub(super) fn of(view: &View) -> Result<Self> {
        let mut leaves = Self {
            texts: Vec::new(),
            parsed: Vec::new(),
            keys: view.keys.before(0),
            on_site: 0,
            head_commit: None,
        };
        leaves.extend(view.log.texts(0..view.log.size())?).map(|()| leaves)
    }

    pub(super) fn extend(&mut self, texts: impl IntoIterator<Item = Arc<str>>) -> Result<()> {
        for text in texts {
            let leaf = LogLeaf::parse(self.texts.len() as u64, &text)?;
            if let LogLeaf::KeyChange(change) = &leaf {
                self.keys.push((**change).clone())?;
            }
            self.parsed.push(leaf);
            self.texts.push(text);
        }
        Ok(())
    }

    pub(super) fn truncate(&mut self, count: u64) {
        self.texts.truncate(count as usize);
        self.parsed.truncate(count as usize);
        self.keys = self.keys.before(count);
    }

    /// Whether `head` is of the first so many leaves.
    pub(super) fn start_with(&self, head: TreeHead) -> bool {
        self.texts.get(..head.size as usize).is_some_and(|texts| head_of(texts) == head)
    }

    /// The withholdings from this leaf on.
    pub(super) fn withholdings_from(&self, start: u64) -> Withholdings {
        let leaves = self.parsed.iter().skip(start as usize).cloned();
        Withholdings::new(leaves.filter_map(LogLeaf::into_withholding))
    }

    /// The bundles that have withholdings.
    fn withheld_in(&self) -> BTreeSet<u64> {
        let withheld =
            (0..).zip(&self.parsed).filter(|(_, leaf)| matches!(leaf, LogLeaf::Withheld(_)));
        withheld.map(|(index, _)| index / BUNDLE_LEAVES).collect()
    }

    pub(super) fn head(&self) -> TreeHead {
        head_of(&self.texts)
    }
}

impl Site {
    pub(super) fn check_is_ours(&self, view: &View) -> Result<()> {
        match &self.snapshot {
            Some(snapshot) if snapshot.refs().collection != view.collection => {
                Err(Error::OtherCollection(self.name()))
            }
            Some(_) => Ok(()),
            None => {
                // Publishing must not overwrite a page or a log that is something else's.
                let is_taken = |name: &String| {
                    ["index.html", "index.json", "checkpoint", "manifest", "tile", "latest", FOLDER]
                        .contains(&name.as_str())
                };
                let has_state = || Ok::<_, Error>(Role::of(self.storage())?.is_some());
                let names = self.storage().list("")?;
                if names.iter().any(is_taken) && !has_state()? {
                    Err(Error::NotEmpty(self.name()))
                } else {
                    Ok(())
                }
            }
        }
    }

    /// Gives the longer of the data set's log and the site's. The shorter must be a prefix of it.
    pub(super) fn compare_logs(&self, view: &View) -> Result<Leaves> {
        self.check_is_ours(view)?;
        let mut leaves = Leaves::of(view)?;
        let Some(snapshot) = &self.snapshot else { return Ok(leaves) };
        self.check_segments(snapshot)?;
        let sealed = snapshot.refs().sealed_head(&view.keys);
        let sealed = sealed.ok_or_else(|| {
            Error::damaged(self.storage().locate("state"), "is not signed by this data set's key")
        })?;
        let on_site = Log::stored(snapshot.objects(), sealed.size, None)?;
        let shared = sealed.size.min(view.log.size());
        if !snapshot.refs().keys()?.before(shared).extends(&view.keys.before(shared)) {
            if view.keys.outranks(&snapshot.refs().keys()?) {
                return Err(Error::Outranked(self.name()));
            }
            return Err(self.fork("it lacks a change of key, so a retired key has signed it"));
        }
        leaves.extend(on_site.texts(view.log.size()..sealed.size)?)?;
        leaves.on_site = sealed.size as usize;
        let is_sealed =
            snapshot.refs().seal.as_deref().and_then(|it| open_seal(it, &leaves.keys)).is_some();
        if !leaves.start_with(sealed) || !is_sealed {
            return Err(self.fork("it has other leaves"));
        }
        // Nothing may be added to a state that has been rolled back behind its own checkpoint.
        if let Some((note, _)) = read_checkpoint(&**self.storage())?
            && !leaves.start_with(self.verify(&note, &leaves.keys)?)
        {
            return Err(
                self.unless_overtaken(snapshot, self.fork("its checkpoint covers other leaves"))
            );
        }
        Ok(leaves)
    }

    /// A release must not build on segments that have gone, or that are damaged.
    fn check_segments(&self, snapshot: &Snapshot<SiteRefs>) -> Result<()> {
        let present = self.segments()?;
        let missing = snapshot.files().find(|path| !present.contains(path));
        match missing {
            Some(path) => Err(self.unless_overtaken(
                snapshot,
                Error::damaged(self.storage().locate(&path), "is missing"),
            )),
            None => Ok(snapshot.spot_check()?),
        }
    }

    /// What looks wrong with a site is only a race if its state has moved on since `snapshot`.
    pub(super) fn unless_overtaken(&self, snapshot: &Snapshot<SiteRefs>, error: Error) -> Error {
        match self.store.snapshot() {
            Ok(Some(now)) if !now.is_same_as(snapshot) => {
                attestory_store::Error::Changed(self.name()).into()
            }
            _ => error,
        }
    }

    pub(super) fn fork(&self, what: &str) -> Error {
        Error::Fork { site: self.name(), what: what.into(), evidence: None }
    }

    /// The refs of a site that is about to get `leaves`, and has nothing yet.
    pub(super) fn first_refs(view: &View, leaves: &Leaves, is_home: bool) -> SiteRefs {
        SiteRefs {
            role: Role::Site,
            collection: view.collection.clone(),
            key: view.keys.first().to_string(),
            key_changes: Vec::new(),
            is_home,
            seal: None,
            erased: leaves.texts.len() as u64,
            is_swept: true,
            withheld_in: Some(leaves.withheld_in()),
            is_made_under_rules: false,
        }
    }

    /// Stores what the site lacks of `leaves`, and swaps in the state that `seal` vouches for.
    pub(super) fn catch_up(
        &mut self,
        view: &View,
        leaves: &Leaves,
        seal: &Note,
        is_home: bool,
    ) -> Result<Inspected> {
        let empty = || self.store.empty(Self::first_refs(view, leaves, is_home));
        let base = self.snapshot.clone().unwrap_or_else(empty);
        // A publish that died can leave segments that the state does not name. They may hold data
        // that is now withheld or was never released, so they are dropped.
        let has_strays = self.segments()?.len() > base.size().0;
        let is_done = leaves.on_site == leaves.texts.len() && base.refs().is_home == is_home;
        if is_done && !has_strays && !base.must_be_upgraded() {
            return Ok(Inspected::default());
        }
        let mut transaction = self.store.begin(&base);
        if has_strays {
            transaction.retain(|_| true);
        }
        let (staging, gate) = (transaction.staging(), Gate::new(view)?);
        let copied = stage_releases(staging, &gate, view, leaves);
        stage_leaves(staging, leaves.on_site as u64, &leaves.texts[leaves.on_site..])?;
        gate.check_rows().and(copied)?;
        let inspected = gate.check_objects(staging)?;

        let last =
            leaves.parsed[leaves.on_site..].iter().rev().cloned().find_map(LogLeaf::into_release);
        let is_made_under_rules = match last.map(|it| view.commit(it.commit)).transpose()? {
            Some(commit) => commit.content.map_or(view.is_made_under_rules, |it| it.has_rules()),
            None => base.refs().is_made_under_rules,
        };
        let snapshot: Snapshot<_> = transaction.commit(|refs| {
            if refs.seal != base.refs().seal {
                return Err(attestory_store::Error::Changed(self.name()));
            }
            if !is_done {
                (refs.seal, refs.is_home) = (Some(seal.to_string()), is_home);
                refs.withheld_in = Some(leaves.withheld_in());
                (refs.key_changes, refs.is_made_under_rules) =
                    (leaves.keys.texts(), is_made_under_rules);
            }
            Ok(())
        })?;
        self.snapshot = Some(snapshot);
        Ok(inspected)
    }
}

/// Stages the commits' headers and the public sets of the releases that a site lacks.
fn stage_releases(staging: &Staging, gate: &Gate, view: &View, leaves: &Leaves) -> Result<()> {
    let (old, new) = leaves.parsed.split_at(leaves.on_site);
    let new = Vec::from_iter(new.iter().cloned().filter_map(LogLeaf::into_release));
    let withholdings = Arc::new(leaves.withholdings_from(0));
    let public = |release: &Release| view.public_version(release);
    let last =
        old.iter().rev().cloned().find_map(LogLeaf::into_release).filter(|_| !new.is_empty());
    let mut previous = last.as_ref().map_or(Ok(Version::empty(view)), public)?;
    for release in new {
        let is_missing = |id| Ok(!Commit::is_held(staging.objects(), id)?);
        for commit in view.missing_commits(&[release.commit], is_missing)? {
            commit.copy_to(staging, commit.parents.is_empty())?;
        }
        let version = public(&release)?;
        let count = version.types().iter().map(|info| info.count()).sum();
        view.progress.start("Publishing", count, Unit::Items);
        let inspected = gate.inspect(staging, &release, &previous, leaves.head_commit)?;
        Transfer::new(&inspected, withholdings.clone(), &view.objects, &view.progress)
            .version(&version, &previous)?;
        previous = version;
    }
    Ok(())
}
