//! Pushes in progress. They live in the store, so any server can take any of their requests.
//!
//! ```text
//! pushes/SID          its state, changed by compare-and-swap
//! batches/SID-open    the request that opened it
//! batches/SID-…       each upload of records or deletes
//! files/WEEK-HASH     uploaded files
//! ```

mod commit;
mod opening;

use std::collections::HashSet;
use std::io::{Cursor, Read};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Instant;

use attestory_repo::storage::Storage;
use attestory_repo::tree::{Hash, Semver};
use attestory_repo::{Error, Location, Repo, Result, Upload};
use axum::http::StatusCode;
pub(crate) use opening::Opening;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::documents::{random_hex, read_json, update_json};
use crate::reply::{Answer, Refusal};

pub(crate) const IDLE_SECONDS: i64 = 12 * 3600;
pub(crate) const BATCH_BYTES: usize = 16 << 20;
pub(crate) const FILE_BYTES: usize = 64 << 20;
const WEEK_SECONDS: i64 = 7 * 24 * 3600;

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
    last_release: Mutex<Option<Instant>>,
}

impl Pushes {
    pub(crate) fn new(repo: Repo, site: Arc<dyn Storage>, storage: Arc<dyn Storage>) -> Self {
        Self {
            repo,
            site: Location::Storage(site),
            storage,
            running: Mutex::default(),
            last_release: Mutex::default(),
        }
    }

    /// When this server last made a release.
    pub(crate) fn last_release(&self) -> Option<Instant> {
        *self.last_release.lock().unwrap_or_else(PoisonError::into_inner)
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
        self.storage.write(&format!("batches/{}-open", push.id), request)?;
        Ok(push)
    }

    fn batch(&self, push: &Push, name: &str) -> Result<Vec<u8>> {
        let path = format!("batches/{}-{name}", push.id);
        let file = self.storage.read(&path, BATCH_BYTES as u64)?;
        Ok(file
            .ok_or_else(|| {
                attestory_repo::storage::Error::damaged(self.storage.locate(&path), "is missing")
            })?
            .bytes)
    }

    pub(crate) fn opening(&self, push: &Push) -> Answer<Opening> {
        let view = self.repo.view()?;
        let base = push.base.map(|base| view.find_release(base)).transpose()?.flatten();
        Opening::read(&self.batch(push, "open")?, &view, base)
    }

    pub(crate) fn add(&self, push: &Push, upload: &Upload) -> Answer<Push> {
        let name = format!(
            "{}-{}",
            if let Upload::Records(_) = upload { "records" } else { "deletes" },
            random_hex(16)?
        );
        self.storage.write(&format!("batches/{}-{name}", push.id), upload.bytes())?;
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

    /// An upload lasts for the rest of its week, and the next.
    fn file_paths(hash: Hash) -> [String; 2] {
        [0, 1].map(|back| format!("files/{}-{hash}", seconds_now() / WEEK_SECONDS - back))
    }

    pub(crate) fn put_file(&self, hash: Hash, bytes: &[u8]) -> Result<()> {
        Ok(self.storage.write(&Self::file_paths(hash)[0], bytes)?)
    }

    pub(crate) fn has_file(&self, hash: Hash) -> Result<bool> {
        Self::file_paths(hash).iter().try_fold(false, |found, path| {
            Ok(found || self.storage.read_range(path, 0..1)?.is_some())
        })
    }

    fn file(&self, hash: Hash) -> Result<Option<(u64, impl Read + use<>)>> {
        let found = Self::file_paths(hash)
            .iter()
            .find_map(|path| self.storage.read(path, FILE_BYTES as u64).transpose())
            .transpose()?;
        Ok(found.map(|file| (file.bytes.len() as u64, Cursor::new(file.bytes))))
    }

    /// Removes the branch and the uploads of a push that is over.
    fn tidy(&self, push: &Push) -> Result<()> {
        self.repo.end_delta(&branch(push))?;
        let names = self.storage.list("batches")?;
        Ok(names
            .iter()
            .filter(|name| name.starts_with(&push.id))
            .try_for_each(|name| self.storage.delete(&format!("batches/{name}")))?)
    }

    /// Removes what has expired, and gives the pushes that are left.
    pub(crate) fn sweep(&self) -> Result<Vec<Push>> {
        self.repo.finish_publishing(&self.site)?;
        let (batches, mut pushes) = (self.storage.list("batches")?, Vec::new());
        for id in self.storage.list("pushes")? {
            match self.get(&id)? {
                Some(push) if push.has_expired() => self
                    .tidy(&push)
                    .and_then(|()| Ok(self.storage.delete(&format!("pushes/{id}"))?))?,
                push => pushes.extend(push),
            }
        }
        let is_orphan = |name: &&String| !pushes.iter().any(|push| name.starts_with(&push.id));
        batches
            .iter()
            .filter(is_orphan)
            .try_for_each(|name| self.storage.delete(&format!("batches/{name}")))?;
        let is_old = |name: &String| {
            name.split('-')
                .next()
                .and_then(|week| week.parse().ok())
                .is_some_and(|week: i64| week + 1 < seconds_now() / WEEK_SECONDS)
        };
        self.storage
            .list("files")?
            .into_iter()
            .filter(is_old)
            .try_for_each(|name| self.storage.delete(&format!("files/{name}")))?;
        Ok(pushes)
    }
}

fn branch(push: &Push) -> String {
    format!("push/{}", push.id)
}
