//! A site: a store of the released public sets, and the tiled log that vouches for them.

mod catch_up;
mod checkpoint;
mod downloads;
mod erasure;
mod front;
mod gate;
mod plan;
mod publish;
mod rebuild;
mod seal;

use std::sync::Arc;

use attestory_store::storage::Storage;
use attestory_store::{Snapshot, Store};
use attestory_tlog::{Note, Policy, TreeHead, Verifier};
use serde::{Deserialize, Serialize};

pub use gate::Inspected;
pub use plan::{MAX_MESSAGE_BYTES, Plan};
pub use publish::{PublishOptions, Published};

use crate::log::{Log, leaf_hashes};
use crate::progress::Silent;
use crate::refs::Role;
use crate::withheld::LazyWithheld;
use crate::{Error, Location, Progress, Result, View};

const CHECKPOINT: &str = "checkpoint";

/// What a site keeps in its state file. Readers trust none of it.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct SiteRefs {
    role: Role,
    collection: String,
    /// The verifier key, for a reader who has not been given one to pin.
    key: String,
    /// Whether this site orders the releases, rather than copies them.
    is_home: bool,
    /// The signed head of the log's leaves, which the tiles and the checkpoint follow.
    seal: Option<String>,
    /// How many leaves of the log have had their erasures applied to the segments.
    erased: u64,
    /// Whether those erasures reached every stored leaf. Version 0.1 could miss some, and it drops
    /// this member whenever it writes the state.
    #[serde(default)]
    is_swept: bool,
}

pub(crate) struct Site {
    store: Store<SiteRefs>,
    /// None if nothing has been published there.
    snapshot: Option<Snapshot<SiteRefs>>,
}

impl Site {
    pub(crate) fn open(location: &Location) -> Result<Self> {
        let store = Store::shared(location.open()?);
        Ok(Self { snapshot: Role::Site.snapshot(&store)?, store })
    }

    fn storage(&self) -> &Arc<dyn Storage> {
        self.store.storage()
    }

    fn name(&self) -> String {
        self.storage().locate("")
    }

    /// The site with all the leaves that `key` has sealed, if its checkpoint does not cover them yet.
    pub(crate) fn pending_view(&self, key: &Verifier) -> Result<Option<View>> {
        let Some(snapshot) = &self.snapshot else { return Ok(None) };
        let sealed = snapshot.refs().seal.as_deref().and_then(|text| seal::open(text, key));
        let checkpoint = read_checkpoint(&**self.storage())?.map(|(note, _)| note.to_string());
        let log =
            Log::stored(snapshot.objects(), sealed.map_or(0, |it| it.size), checkpoint.as_deref())?;
        if log.size() <= log.signed_size()? {
            return Ok(None);
        }
        if Some(TreeHead::of(&leaf_hashes(&log.texts(0..log.size())?))) != sealed {
            return Err(Error::damaged(
                self.storage().locate("state"),
                "is not signed by this data set's key",
            ));
        }
        self.view(snapshot, log, key.clone()).map(Some)
    }

    fn view(&self, snapshot: &Snapshot<SiteRefs>, log: Log, key: Verifier) -> Result<View> {
        let latest =
            log.releases().next_back().ok_or_else(|| Error::SiteMissing(self.name()))??;
        if !latest.entry.is_signed_by(key.public_key()) {
            return Err(Error::damaged(
                format_args!("the release {}", latest.entry.semver),
                "is not signed by the log's key",
            ));
        }
        let (log, place) = (Arc::new(log), Location::Storage(self.storage().clone()));
        let (known, policy) = (log.clone(), Policy::of_log(key.clone()));
        let withheld = LazyWithheld::new(move || known.withheld())
            .following(move || View::of_site(&place, &policy)?.log.withheld());
        Ok(View {
            objects: snapshot.objects().verified(),
            log,
            withheld,
            collection: latest.entry.collection_id,
            key,
            branches: Default::default(),
            branch: None,
            merging: None,
            remote_branches: Default::default(),
            is_partial: false,
            hides_private: false,
            is_private: false,
            other_keys: Default::default(),
            progress: Arc::new(Silent),
            lenders: Vec::new(),
            erased_leaves: Some(snapshot.refs().erased),
        })
    }
}

/// A site's signed checkpoint, unverified, and the file's tag.
fn read_checkpoint(storage: &dyn Storage) -> Result<Option<(Note, String)>> {
    let Some(file) = storage.read(CHECKPOINT, Note::MAX_BYTES)? else { return Ok(None) };
    let note = str::from_utf8(&file.bytes)
        .ok()
        .and_then(|text| text.parse::<Note>().ok())
        .filter(|it| it.checkpoint().is_ok());
    let note = note
        .ok_or_else(|| Error::damaged(storage.locate(CHECKPOINT), "is not a signed checkpoint"))?;
    Ok(Some((note, file.tag)))
}

impl View {
    /// A site's releases. All that is read through it is checked against the site's checkpoint,
    /// which must meet `policy`.
    ///
    /// If the policy names no log, the key that the site gives is taken on trust: see [`key`](Self::key).
    pub fn of_site(location: &Location, policy: &Policy) -> Result<Self> {
        // The checkpoint is written after the state, so reading it first finds all that it covers.
        let storage = location.open()?;
        let checkpoint = read_checkpoint(&*storage)?;
        let site = Site::open(&Location::Storage(storage.clone()))?;
        let (Some((note, _)), Some(snapshot)) = (checkpoint, &site.snapshot) else {
            return Err(Error::SiteMissing(site.name()));
        };
        let offered =
            || snapshot.refs().key.parse::<Verifier>().map(|key| policy.clone().for_log(key));
        let verified = if policy.logs().is_empty() {
            offered()?.verify(&note)?
        } else {
            policy.verify(&note)?
        };
        site.view(snapshot, Log::tiled(storage, verified.head, note)?, verified.log)
    }

    /// Reports long work to `progress`.
    #[must_use]
    pub fn with_progress(self, progress: Arc<dyn Progress>) -> Self {
        Self { progress, ..self }
    }
}
