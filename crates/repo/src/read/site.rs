//! Reads a site, and checks all of it against its checkpoint.

use attestory_store::Cancel;
use std::cmp::Ordering;
use std::sync::Arc;

use attestory_store::Snapshot;
use attestory_store::storage::Storage;
use attestory_tlog::{KeyChain, Note, Policy};

use super::lazy_withholdings::LazyWithholdings;
use super::location::Location;
use super::log::{BUNDLE_LEAVES, Log, head_of};
use super::view::View;
use crate::model::{Error, Result, Role, Silent, SiteRefs};

pub(crate) const CHECKPOINT: &str = "checkpoint";

/// The site with all the leaves that its keys have sealed, if its checkpoint does not cover them yet.
pub(crate) fn pending_view(storage: &Arc<dyn Storage>, own: &KeyChain) -> Result<Option<View>> {
    let Some(snapshot) = site_snapshot(storage)? else { return Ok(None) };
    let sealed = snapshot.refs().sealed_head(own);
    let checkpoint = read_checkpoint(&**storage)?.map(|(note, _)| note.to_string());
    let log =
        Log::stored(snapshot.objects(), sealed.map_or(0, |it| it.size), checkpoint.as_deref())?;
    if log.size() <= log.signed_size()? {
        return Ok(None);
    }
    if Some(head_of(&log.texts(0..log.size())?)) != sealed {
        return Err(Error::damaged(
            storage.locate("state"),
            "is not signed by this data set's key",
        ));
    }
    site_view(storage, &snapshot, log, &snapshot.refs().keys()?).map(Some)
}

fn site_view(
    storage: &Arc<dyn Storage>,
    snapshot: &Snapshot<SiteRefs>,
    log: Log,
    keys: &KeyChain,
) -> Result<View> {
    let keys = keys.before(log.size());
    let latest =
        log.releases().next_back().ok_or_else(|| Error::SiteMissing(storage.locate("")))??;
    if !latest.entry.is_signed_by(keys.signer_for(latest.index).public_key()) {
        return Err(Error::damaged(
            format_args!("the release {}", latest.entry.semver),
            "is not signed by the log's key",
        ));
    }
    let (log, place) = (Arc::new(log), storage.clone());
    let (known, policy) = (log.clone(), Policy::of_log(keys.signer().clone()));
    let mut withholdings = LazyWithholdings::new(move || known.withholdings());
    if let Some(bundles) = snapshot.refs().withheld_in.clone() {
        let log = log.clone();
        withholdings = withholdings.with_shortcut(move || log.withholdings_in(&bundles));
    }
    let withholdings = withholdings.following(move || {
        let newest = View::of_site(&Location::Storage(place.clone()), &policy)?;
        // A checkpoint from before an erasure cannot explain it.
        if newest.erased_leaves > Some(newest.log.size()) && is_stale(&place) {
            return Err(Error::StaleHost(place.locate("")));
        }
        newest.log.withholdings()
    });
    let view = View {
        objects: snapshot.objects().verified(),
        log,
        withholdings,
        dates: Default::default(),
        secrets: Some(Default::default()),
        collection: latest.entry.collection_id,
        keys,
        branches: Default::default(),
        branch: None,
        merging: None,
        remote_branches: Default::default(),
        is_partial: false,
        is_owners: false,
        hides_private: false,
        is_private_upstream: false,
        other_keys: Default::default(),
        progress: Arc::new(Silent),
        cancel: Cancel::default(),
        lenders: Vec::new(),
        folder: None,
        has_new_withholdings: false,
        is_site_behind: Arc::default(),
        is_made_under_rules: snapshot.refs().is_made_under_rules,
        erased_leaves: Some(snapshot.refs().erased),
    };
    // The last bundle has been read already, and a clone or a check reads the rest.
    view.check_keys_from((view.log.size() - 1) / BUNDLE_LEAVES * BUNDLE_LEAVES).map(|()| view)
}

/// A site's signed checkpoint, unverified, and the file's tag.
pub(crate) fn read_checkpoint(storage: &dyn Storage) -> Result<Option<(Note, String)>> {
    let Some(file) = storage.read(CHECKPOINT, Note::MAX_BYTES)? else { return Ok(None) };
    let note = Note::of_checkpoint_file(&file.bytes)
        .ok_or_else(|| Error::damaged(storage.locate(CHECKPOINT), "is not a signed checkpoint"))?;
    Ok(Some((note, file.tag)))
}

/// The two files of a site that are replaced.
struct Head {
    note: Note,
    snapshot: Snapshot<SiteRefs>,
}

impl Head {
    fn read(storage: &Arc<dyn Storage>) -> Result<Self> {
        // The checkpoint is written after the state, so reading it first finds all that it covers.
        match (read_checkpoint(&**storage)?, site_snapshot(storage)?) {
            (Some((note, _)), Some(snapshot)) => Ok(Self { note, snapshot }),
            _ => Err(Error::SiteMissing(storage.locate(""))),
        }
    }

    /// How the log that the state has compares in size with the checkpoint's. It is longer for a
    /// moment during a publish, and otherwise they differ only if one came from a cache.
    fn ages(&self) -> Ordering {
        let refs = self.snapshot.refs();
        let sealed = || refs.sealed_head(&refs.keys().ok()?);
        let sizes = sealed().zip(self.note.checkpoint().ok());
        sizes.map_or(Ordering::Equal, |(sealed, signed)| sealed.size.cmp(&signed.head.size))
    }
}

/// Whether a web host gives a checkpoint and a state of different ages, even past its caches.
pub(crate) fn is_stale(storage: &Arc<dyn Storage>) -> bool {
    storage.bypass_caches() && Head::read(storage).is_ok_and(|head| head.ages().is_ne())
}

impl View {
    /// A site's releases. All that is read through it is checked against the site's checkpoint,
    /// which must meet `policy`. That may name any key that the log has had.
    ///
    /// If the policy names no log, the key that the site gives is taken on trust: see [`key`](Self::key).
    pub fn of_site(location: &Location, policy: &Policy) -> Result<Self> {
        let storage = location.open()?;
        let mut head = Head::read(&storage)?;
        if head.ages().is_ne() && storage.bypass_caches() {
            head = Head::read(&storage)?;
            if head.ages().is_lt() {
                return Err(Error::StaleHost(storage.locate("")));
            }
        }
        let Head { note, snapshot } = head;
        let keys = match snapshot.refs() {
            refs if refs.key_changes.is_empty() && !policy.logs().is_empty() => {
                KeyChain::new(policy.verify(&note)?.log)
            }
            refs => refs.keys()?,
        };
        let head = keys.verify(&note, policy)?.head;
        site_view(
            &storage,
            &snapshot,
            Log::tiled(storage.clone(), snapshot.objects(), head, note)?,
            &keys,
        )
    }
}

pub(crate) fn site_snapshot(storage: &Arc<dyn Storage>) -> Result<Option<Snapshot<SiteRefs>>> {
    Role::Site.snapshot(&SiteRefs::store(storage.clone()))
}
