//! Publishing, in this order: segments, the swap of the site's state, tiles, the checkpoint.
//!
//! The swap is the commit point. All that follows it can be derived from it, so whoever publishes
//! next finishes what was interrupted.

use std::sync::Arc;

use attestory_store::Snapshot;
use attestory_tlog::{Checkpoint, Note, Policy, Signer, TreeHead, merkle};

use super::{Site, SiteRefs, read_checkpoint, seal};
use crate::erase::{apply_withholdings, stage_erasure};
use crate::error::retry;
use crate::log::{Log, check_leaves, leaf_hashes, stage_leaves};
use crate::refs::Role;
use crate::transfer::Transfer;
use crate::withheld::WithheldList;
use crate::{
    Commit, CommitId, Error, Location, LogLeaf, Release, Repo, Result, Unit, Version, View,
    Withholding, cosign,
};

/// How to publish.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct PublishOptions {
    /// Where. The first site becomes the home, and the default. Any other gets copies.
    pub site: Option<Location>,
    /// Whether the site becomes the home in place of one that is gone.
    pub make_home: bool,
    /// The release's message. The default is the counts of its public changes.
    pub message: Option<String>,
    /// The application to name in the release.
    pub app_id: Option<String>,
    /// The commit to release, if not the current branch's head.
    pub commit: Option<CommitId>,
    /// A tlog-policy whose witnesses must cosign, from now on.
    pub policy: Option<String>,
}

/// What a publish did.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Published {
    /// The new release, if the head's version was not the last release's.
    pub release: Option<Release>,
    /// The last release, new or not.
    pub latest: Option<Release>,
    /// What was erased from the site.
    pub withholdings: Vec<Withholding>,
    /// The sites that were brought up to date.
    pub sites: Vec<String>,
    /// What the user should know, a sentence each.
    pub notes: Vec<String>,
}

/// A log's leaves, and how many of them a site has.
pub(super) struct Leaves {
    pub(super) texts: Vec<Arc<str>>,
    on_site: usize,
}

impl Leaves {
    /// Whether `head` is of the first so many leaves.
    pub(super) fn start_with(&self, head: TreeHead) -> bool {
        self.texts
            .get(..head.size as usize)
            .is_some_and(|texts| TreeHead::of(&leaf_hashes(texts)) == head)
    }

    pub(super) fn head(&self) -> TreeHead {
        TreeHead::of(&leaf_hashes(&self.texts))
    }
}

impl Repo {
    /// Releases the head on the home site, and copies the releases to the given site if it is another.
    pub fn publish(&self, options: &PublishOptions) -> Result<Published> {
        let refs = self.snapshot()?.refs().clone();

        options.policy.as_deref().map(str::parse::<Policy>).transpose()?;
        let remembered = refs.home.as_deref().map(str::parse::<Location>);
        let target = options.site.clone().map(Ok).or(remembered).ok_or(Error::NoSite)??;
        let site = Site::open(&target)?;
        let is_remembered = refs.home == Some(target.to_string());
        let is_home = match &site.snapshot {
            None if options.site.is_none() => return Err(Error::SiteMissing(site.name())),
            None => is_remembered || refs.home.is_none() && refs.log_size == 0,
            Some(snapshot) if is_remembered && !snapshot.refs().is_home && !options.make_home => {
                return Err(Error::NotHome(site.name()));
            }
            Some(snapshot) => snapshot.refs().is_home,
        };

        let (mut published, signed_before) =
            (Published::default(), self.view()?.log.signed_size()?);
        if is_home || options.make_home {
            self.release(&target, site, options, &mut published)?;
        } else {
            site.check_is_ours(&self.view()?)?;
            match (refs.home.as_deref().map(str::parse::<Location>), self.signer()) {
                (Some(home), Ok(_)) => {
                    let home = home?;
                    let site = Site::open(&home)?;
                    site.snapshot.as_ref().ok_or_else(|| Error::HomeMissing(site.name()))?;
                    self.release(&home, site, options, &mut published)?;
                }
                (_, Ok(_) | Err(Error::NoSigningKey)) => published.notes.push(
                    "only the existing releases are copied; new ones are made on the home site"
                        .into(),
                ),
                (_, Err(error)) => return Err(error),
            }
            retry(|| self.copy_releases(Site::open(&target)?))?;
            published.sites.push(target.to_string());
        }
        published.latest = self.view()?.latest_release()?;
        // One that was waiting for its checkpoint is released only now.
        let waiting = published
            .latest
            .clone()
            .filter(|latest| latest.index >= signed_before && latest.index < refs.log_size);
        published.release = published.release.take().or(waiting);
        Ok(published)
    }

    fn release(
        &self,
        home: &Location,
        site: Site,
        options: &PublishOptions,
        published: &mut Published,
    ) -> Result<()> {
        let (signer, mut first_look) = (self.signer()?, Some(site));
        let (site, leaves, withheld) = retry(|| {
            let mut site = first_look.take().map_or_else(|| Site::open(home), Ok)?;
            let (leaves, withheld) = self.append_to_home(&mut site, &signer, options, published)?;
            Ok((site, leaves, withheld))
        })?;
        // The leaves are kept before they are signed, so that no later checkpoint can contradict them.
        self.record_leaves(&leaves.texts, |refs| {
            refs.home = Some(home.to_string());
            refs.policy = options.policy.clone().or(refs.policy.take());

            if refs.withheld == withheld {
                refs.withheld_checked = leaves.texts.len() as u64;
            }
        })?;
        let policy =
            self.snapshot()?.refs().policy.as_deref().map(str::parse::<Policy>).transpose()?;
        let (policy, hashes) =
            (policy.unwrap_or_default().for_log(signer.verifier()), leaf_hashes(&leaves.texts));
        let checkpoint = site.advance_checkpoint(&leaves, &policy, |head| {
            let mut note =
                signer.sign(&Checkpoint::new(signer.verifier().name(), head).to_string())?;
            published
                .notes
                .extend(cosign(&mut note, &policy, |old| merkle::consistency_proof(&hashes, old))?);
            Ok(note)
        })?;
        self.record_checkpoint(&checkpoint)?;
        published.sites.push(site.name());
        Ok(())
    }

    /// Gives the log as the site now has it, and the list of withholdings that went into it.
    fn append_to_home(
        &self,
        site: &mut Site,
        signer: &Signer,
        options: &PublishOptions,
        published: &mut Published,
    ) -> Result<(Leaves, Option<attestory_tree::Hash>)> {
        let mut leaves = site.compare_logs(&self.view()?)?;
        self.learn_leaves(site, &leaves.texts)?;
        let snapshot = self.snapshot()?;
        let view = self.view_of(&snapshot)?;
        if view.log.size() != leaves.texts.len() as u64 {
            return Err(attestory_store::Error::Changed(site.name()).into());
        }
        let plan = view.plan_release(
            options.commit.map_or_else(|| view.head_id(), Ok)?,
            snapshot.refs().withheld_checked,
        )?;
        let release = plan.sign(&view, signer, view.log.size(), options)?;
        leaves.texts.extend(
            release
                .iter()
                .map(Release::encode)
                .chain(plan.withholdings.iter().map(Withholding::encode))
                .map(Arc::from),
        );
        site.catch_up(&view, &leaves, &seal::seal(signer, leaves.head())?, true)?;
        (published.release, published.withholdings) = (release, plan.withholdings);
        Ok((leaves, snapshot.refs().withheld))
    }

    /// Takes in the leaves that another publisher has added to the home site.
    fn learn_leaves(&self, site: &Site, texts: &[Arc<str>]) -> Result<()> {
        let view = self.view()?;
        let Some(new) = texts.get(view.log.size() as usize..).filter(|new| !new.is_empty()) else {
            return Ok(());
        };
        let mut withholdings = Vec::new();
        for leaf in check_leaves(&view, view.log.size(), new, view.latest_release()?)? {
            match leaf {
                LogLeaf::Release(release) if !Commit::is_held(&view.objects, release.commit)? => {
                    return Err(Error::Behind { site: site.name(), semver: release.entry.semver });
                }
                leaf => withholdings.extend(leaf.into_withholding()),
            }
        }
        apply_withholdings(&self.store, &withholdings)?;
        self.record_leaves(texts, |_| {})
    }

    /// Extends the data set's log to `texts`, which start with the leaves that it has.
    pub(crate) fn record_leaves(
        &self,
        texts: &[Arc<str>],
        also: impl Fn(&mut crate::refs::Refs),
    ) -> Result<()> {
        retry(|| {
            let snapshot = self.snapshot()?;
            let (transaction, known) = (self.store.begin(&snapshot), snapshot.refs().log_size);
            stage_leaves(
                transaction.staging(),
                known,
                texts.get(known as usize..).unwrap_or_default(),
            )?;
            let extend = |refs: &mut crate::refs::Refs| {
                if refs.log_size != known {
                    return Err(Error::BranchMoved("of the log".into()));
                }
                refs.log_size = known.max(texts.len() as u64);
                also(refs);
                Ok(())
            };
            transaction.commit(extend).map(drop)
        })
    }

    pub(crate) fn record_checkpoint(&self, note: &Note) -> Result<()> {
        let size = note.checkpoint()?.head.size;
        self.update_refs(|refs| {
            let known = refs
                .checkpoint
                .as_deref()
                .map(|text| text.parse::<Note>()?.checkpoint())
                .transpose()?;
            if (known.map_or(0, |it| it.head.size)..=refs.log_size).contains(&size) {
                refs.checkpoint = Some(note.to_string());
            }
            Ok(())
        })
    }

    /// Gives a site that is not the home all that the data set's checkpoint covers. It needs no key.
    fn copy_releases(&self, mut site: Site) -> Result<()> {
        let view = self.view()?;
        let checkpoint = view
            .log
            .checkpoint
            .clone()
            .ok_or_else(|| Error::NotReleased("this data set".into()))?;
        let mut leaves = site.compare_logs(&view)?;
        let signed = view.log.signed_size()? as usize;
        if leaves.on_site <= signed {
            leaves.texts.truncate(signed);
            site.catch_up(&view, &leaves, &checkpoint, false)?;
            site.advance_checkpoint(&leaves, &Policy::of_log(view.key.clone()), |_| {
                Ok(checkpoint.clone())
            })?;
        }
        Ok(())
    }
}

impl Site {
    fn check_is_ours(&self, view: &View) -> Result<()> {
        match &self.snapshot {
            Some(snapshot) if snapshot.refs().collection != view.collection => {
                Err(Error::OtherCollection(self.name()))
            }
            Some(_) => Ok(()),
            None => {
                // Publishing must not overwrite a page or a log that is something else's.
                let is_taken = |name: &String| {
                    ["index.html", "checkpoint", "manifest", "tile", "latest", crate::repo::FOLDER]
                        .contains(&name.as_str())
                };
                let has_state = || Ok::<_, Error>(Role::of(self.storage())?.is_some());
                if self.storage().list("")?.iter().any(is_taken) && !has_state()? {
                    Err(Error::NotEmpty(self.name()))
                } else {
                    Ok(())
                }
            }
        }
    }

    /// The longer of the data set's log and the site's, which must be a start of the other.
    fn compare_logs(&self, view: &View) -> Result<Leaves> {
        self.check_is_ours(view)?;
        let mut leaves = Leaves { texts: view.log.texts(0..view.log.size())?, on_site: 0 };
        let Some(snapshot) = &self.snapshot else { return Ok(leaves) };
        self.check_segments(snapshot)?;
        let sealed = snapshot.refs().seal.as_deref().and_then(|text| seal::open(text, &view.key));
        let sealed = sealed.ok_or_else(|| {
            Error::damaged(self.storage().locate("state"), "is not signed by this data set's key")
        })?;
        leaves.texts.extend(
            Log::stored(snapshot.objects(), sealed.size, None)?
                .texts(view.log.size()..sealed.size)?,
        );
        leaves.on_site = sealed.size as usize;
        if !leaves.start_with(sealed) {
            return Err(self.fork("it has other leaves"));
        }
        // Nothing may be added to a state that has been rolled back behind its own checkpoint.
        if let Some((note, _)) = read_checkpoint(&**self.storage())?
            && !leaves.start_with(self.verify(&note, &Policy::of_log(view.key.clone()))?)
        {
            return Err(
                self.unless_overtaken(snapshot, self.fork("its checkpoint covers other leaves"))
            );
        }
        Ok(leaves)
    }

    /// A release must not build on segments that have gone.
    fn check_segments(&self, snapshot: &Snapshot<SiteRefs>) -> Result<()> {
        let present: std::collections::HashSet<_> = self
            .storage()
            .list("segments")?
            .into_iter()
            .map(|name| format!("segments/{name}"))
            .collect();
        let missing = snapshot.files().find(|path| !present.contains(path));
        missing.map_or(Ok(()), |path| {
            Err(self.unless_overtaken(
                snapshot,
                Error::damaged(self.storage().locate(&path), "is missing"),
            ))
        })
    }

    /// What looks wrong with a site is only a race if its state has moved on since `snapshot`.
    fn unless_overtaken(&self, snapshot: &Snapshot<SiteRefs>, error: Error) -> Error {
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

    /// Stores what the site lacks of `leaves`, and swaps in the state that `seal` vouches for.
    fn catch_up(&mut self, view: &View, leaves: &Leaves, seal: &Note, is_home: bool) -> Result<()> {
        let empty = || {
            let (collection, key) = (view.collection.clone(), view.key.to_string());
            self.store.empty(SiteRefs {
                role: Role::Site,
                collection,
                key,
                is_home,
                seal: None,
                downloads: false,
            })
        };
        let base = self.snapshot.clone().unwrap_or_else(empty);
        if leaves.on_site == leaves.texts.len() && base.refs().is_home == is_home {
            return Ok(self.store.sweep(&base)?);
        }
        let all = leaves
            .texts
            .iter()
            .zip(0..)
            .map(|(text, index)| LogLeaf::parse(index, text))
            .collect::<Result<Vec<_>>>()?;
        let (old, new) = all.split_at(leaves.on_site);
        let withheld_in = |leaves: &[LogLeaf]| {
            WithheldList::new(leaves.iter().cloned().filter_map(LogLeaf::into_withholding))
        };

        let mut transaction = self.store.begin(&base);
        if self.snapshot.is_some() && !withheld_in(new).all().is_empty() {
            stage_erasure(&mut transaction, &base, &withheld_in(new))?;
        }
        let staging = transaction.staging();
        let transfer =
            Transfer::new(staging, withheld_in(&all).into(), &view.objects, &view.progress);
        let public = |release: Release| {
            view.version(release.entry.version_hash).map(|version| version.public_only())
        };
        let mut previous = old
            .iter()
            .rev()
            .cloned()
            .find_map(LogLeaf::into_release)
            .map_or(Ok(Version::empty(view)), public)?;
        for release in new.iter().cloned().filter_map(LogLeaf::into_release) {
            for commit in view.missing_commits(&[release.commit], |id| {
                Ok(!Commit::is_held(staging.objects(), id)?)
            })? {
                commit.copy_to(staging, commit.parents.is_empty())?;
            }
            let version = public(release)?;
            view.progress.start(
                "Publishing",
                version.types().iter().map(|info| info.count()).sum(),
                Unit::Items,
            );
            transfer.version(&version, &previous, |_| true)?;
            previous = version;
        }
        stage_leaves(staging, leaves.on_site as u64, &leaves.texts[leaves.on_site..])?;

        let snapshot: Snapshot<_> = transaction.commit(|refs| {
            if refs.seal != base.refs().seal {
                return Err(attestory_store::Error::Changed(self.name()));
            }
            (refs.seal, refs.is_home) = (Some(seal.to_string()), is_home);
            Ok(())
        })?;
        self.snapshot = Some(snapshot);
        Ok(())
    }
}
