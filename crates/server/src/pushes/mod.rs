//! Pushes in progress. They live in the store, so any server can take any of their requests.
//!
//! `pushes/SID` is the state of one, changed by compare-and-swap, and `batches/SID-open` is the
//! request that opened it.

mod commit;
mod legacy;
mod opening;
mod uploads;

use std::collections::HashSet;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use attestory_repo::internal::Upload;
use attestory_repo::internal::{self, PUSH_BRANCHES};
use attestory_repo::{Error, Location, PublishOptions, Published, Repo, Result};
use attestory_store::storage::Storage;
use attestory_tree::Semver;
use axum::http::StatusCode;
pub(crate) use opening::Opening;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use tokio::runtime::Handle;
use tokio::sync::Semaphore;

use self::uploads::Uploads;
pub(crate) use self::uploads::parcels_folder;
use crate::budget::{Share, wait_for};
use crate::documents::{random_hex, read_json, update_json};
use crate::reply::{Answer, Refusal};

pub(crate) const IDLE_SECONDS: i64 = 12 * 3600;
pub(crate) const BATCH_BYTES: usize = 16 << 20;
pub(crate) const FILE_BYTES: usize = 64 << 20;

/// How the name of the request that opened a push ends.
const OPENING: &str = "-open";

fn seconds_now() -> i64 {
    jiff::Timestamp::now().as_second()
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum Status {
    Open,
    Committing,
    Committed,
    Failed,
    Expired,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Push {
    pub(crate) id: String,
    /// The id of the token that opened it.
    pub(crate) token: String,
    author: String,
    pub(crate) base: Option<Semver>,
    status: Status,
    /// When it last had an upload or changed its status, in seconds since 1970.
    touched: i64,
    batches: Vec<String>,
    /// The body of its 201.
    pub(crate) result: Option<Value>,
    /// The body of its last refusal, with `statusCode`.
    pub(crate) error: Option<Value>,
}

impl Push {
    fn has_expired(&self) -> bool {
        self.touched + IDLE_SECONDS < seconds_now()
    }

    pub(crate) fn status(&self) -> Status {
        if self.status == Status::Open && self.has_expired() {
            Status::Expired
        } else {
            self.status
        }
    }

    pub(crate) fn expires_at(&self) -> String {
        format!(
            "{:.3}",
            jiff::Timestamp::from_second(self.touched + IDLE_SECONDS).unwrap_or_default()
        )
    }

    pub(crate) fn check_open(&self) -> Answer<()> {
        let refusal = Refusal::new(StatusCode::CONFLICT, "The push is not open")
            .with("status", self.status());
        if self.status() == Status::Open { Ok(()) } else { Err(refusal) }
    }
}

pub(crate) struct Pushes {
    pub(crate) repo: Repo,
    site: Location,
    storage: Arc<dyn Storage>,
    /// The pushes that this server is committing.
    running: Mutex<HashSet<String>>,
    last_change: Mutex<Option<Instant>>,
    turn: Arc<Semaphore>,
}

impl Pushes {
    pub(crate) fn new(
        repo: Repo,
        site: Arc<dyn Storage>,
        storage: Arc<dyn Storage>,
    ) -> Result<Self> {
        legacy::move_uploads_into_transit(&repo, &*storage)?;
        Ok(Self {
            repo,
            site: Location::Storage(site),
            storage,
            running: Mutex::default(),
            last_change: Mutex::default(),
            turn: Semaphore::new(1).into(),
        })
    }

    /// When this server last made a release, or erased something.
    pub(crate) fn last_change(&self) -> Option<Instant> {
        *self.last_change.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(crate) fn note_change(&self) {
        *self.last_change.lock().unwrap_or_else(PoisonError::into_inner) = Some(Instant::now());
    }

    /// A server works on one change to a collection's drafts at a time, so that retries do not pile up.
    pub(crate) fn take_turn(&self) -> Answer<Share> {
        Handle::current().block_on(wait_for(&self.turn, 1))
    }

    pub(crate) fn publish(&self, mut options: PublishOptions) -> Result<Published> {
        options.site = Some(self.site.clone());
        self.repo.publish(&options)
    }

    /// Logs what has been withheld, and erases it from the site. Unless `always`, it does so only if
    /// the log lacks some of it.
    pub(crate) fn erase_from_site(&self, always: bool) -> Result<()> {
        let (view, mut options) = (self.repo.view()?, PublishOptions::default());
        options.no_release = true;
        let is_due =
            view.latest_release()?.is_some() && (always || internal::is_site_behind(&view)?);
        if is_due { self.publish(options).map(drop) } else { Ok(()) }
    }

    pub(crate) fn uploads(&self) -> Result<Uploads> {
        internal::transit(&self.repo).map(Uploads)
    }

    pub(crate) fn get(&self, id: &str) -> Result<Option<Push>> {
        let is_id = id.len() == 32 && id.bytes().all(|byte| byte.is_ascii_hexdigit());
        Ok(if is_id {
            read_json(&*self.storage, &format!("pushes/{id}"))?.map(|(push, _)| push)
        } else {
            None
        })
    }

    fn update(&self, id: &str, change: impl Fn(&mut Push) -> Answer<()>) -> Answer<Push> {
        update_json(&*self.storage, &format!("pushes/{id}"), |old: Option<Push>| {
            let mut push = old.ok_or_else(Refusal::not_found)?;
            change(&mut push).map(|()| Push { touched: seconds_now(), ..push })
        })
    }

    pub(crate) fn open(
        &self,
        token: &crate::Token,
        base: Option<Semver>,
        request: &[u8],
    ) -> Result<Push> {
        let (id, author) = (
            random_hex(32)?,
            if token.label.is_empty() { &token.id } else { &token.label }.clone(),
        );
        let push = Push {
            id,
            token: token.id.clone(),
            author,
            base,
            status: Status::Open,
            touched: seconds_now(),
            batches: Vec::new(),
            result: None,
            error: None,
        };
        // The state comes first, since a sweep removes the batches of a push that has none.
        update_json(&*self.storage, &format!("pushes/{}", push.id), |_| {
            Ok::<_, Error>(push.clone())
        })?;
        self.storage.write(&format!("batches/{}{OPENING}", push.id), request)?;
        Ok(push)
    }

    pub(crate) fn opening(&self, push: &Push) -> Answer<Opening> {
        let (view, path) = (self.repo.view()?, format!("batches/{}{OPENING}", push.id));
        let base = push.base.map(|base| view.find_release(base)).transpose()?.flatten();
        let missing =
            || attestory_store::storage::Error::damaged(self.storage.locate(&path), "is missing");
        let request = self.storage.read(&path, BATCH_BYTES as u64)?.ok_or_else(missing)?;
        Opening::read(&request.bytes, &view, base)
    }

    pub(crate) fn add(&self, push: &Push, upload: &Upload) -> Answer<Push> {
        let name = format!(
            "{}-{}",
            if let Upload::Records(_) = upload { "records" } else { "deletes" },
            random_hex(16)?
        );
        self.uploads()?.put_batch(push, &name, upload.bytes())?;
        self.update(&push.id, |push| {
            if !push.batches.contains(&name) {
                push.check_open()?;
                push.batches.push(name.clone());
            }
            Ok(())
        })
    }

    pub(crate) fn abandon(&self, push: &Push) -> Answer<()> {
        let abandoned = self.update(&push.id, |push| {
            if push.status != Status::Expired && push.status != Status::Failed {
                Push { touched: seconds_now(), ..push.clone() }.check_open()?;
            }
            push.status = Status::Expired;
            Ok(())
        })?;
        self.tidy(&abandoned)?;
        Ok(self.storage.delete(&format!("pushes/{}", push.id))?)
    }

    /// Removes the branch and the uploads of a push that is over.
    fn tidy(&self, push: &Push) -> Result<()> {
        internal::end_delta(&self.repo, &branch(push))?;
        self.remove_batches(self.batches()?, |name| name.starts_with(&push.id))
    }

    /// The names of all opening requests and uploaded batches. Each starts with its push's id.
    fn batches(&self) -> Result<Vec<String>> {
        Ok([self.storage.list("batches")?, self.uploads()?.0.list("batches")?].concat())
    }

    fn remove_batches(&self, names: Vec<String>, is_chosen: impl Fn(&str) -> bool) -> Result<()> {
        let Uploads(transit) = self.uploads()?;
        for name in names.iter().filter(|name| is_chosen(name)) {
            let place = if name.ends_with(OPENING) { &*self.storage } else { &transit };
            place.delete(&format!("batches/{name}"))?;
        }
        Ok(())
    }

    /// Removes what has expired, and gives the pushes that are left.
    pub(crate) fn sweep(&self) -> Result<Vec<Push>> {
        internal::finish_publishing(&self.repo, &self.site)?;
        let (batches, mut pushes) = (self.batches()?, Vec::new());
        for id in self.storage.list("pushes")? {
            match self.get(&id)? {
                Some(push) if push.has_expired() => self
                    .tidy(&push)
                    .and_then(|()| Ok(self.storage.delete(&format!("pushes/{id}"))?))?,
                push => pushes.extend(push),
            }
        }
        self.remove_batches(batches, |name| !pushes.iter().any(|it| name.starts_with(&it.id)))?;
        self.uploads()?.remove_old_files()?;
        Ok(pushes)
    }
}

fn branch(push: &Push) -> String {
    format!("{PUSH_BRANCHES}{}", push.id)
}
