//! A site: a store of the released public sets, and the tiled log that vouches for them.

mod catch_up;
mod checkpoint;
mod downloads;
mod erasure;
mod front;
mod plan;
mod publish;
mod seal;

use std::sync::Arc;

use attestory_store::storage::Storage;
use attestory_store::{Snapshot, Store};
use attestory_tlog::{Note, Policy, Reader, Verifier};
use serde::{Deserialize, Serialize};

pub use plan::{MAX_MESSAGE_BYTES, Plan};
pub use publish::{PublishOptions, Published};

use crate::log::{Log, Tiles, log_keys};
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
    /// What the withholdings among so many leaves name is gone from the segments.
    erased: u64,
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

        let log =
            Arc::new(Log::tiled(Reader::at(Tiles(storage), verified.head, log_keys())?, note));
        let latest =
            log.releases().next_back().ok_or_else(|| Error::SiteMissing(site.name()))??;
        if !latest.entry.is_signed_by(verified.log.public_key()) {
            return Err(Error::damaged(
                format_args!("the release {}", latest.entry.semver),
                "is not signed by the log's key",
            ));
        }
        let withheld = LazyWithheld::new({
            let log = log.clone();
            move || log.withheld()
        });
        let (objects, collection, branches) =
            (snapshot.objects().verified(), latest.entry.collection_id, Default::default());
        Ok(Self {
            objects,
            log,
            withheld,
            collection,
            key: verified.log,
            branches,
            branch: None,
            merging: None,
            remote_branches: Default::default(),
            is_partial: false,
            hides_private: false,
            is_private: false,
            other_keys: Default::default(),
            progress: Arc::new(Silent),
        })
    }

    /// Reports long work to `progress`.
    #[must_use]
    pub fn with_progress(self, progress: Arc<dyn Progress>) -> Self {
        Self { progress, ..self }
    }
}
