//! Shares out the server's memory, so that its settings bound that and not its clients.
//!
//! Whatever holds much of it takes a share first. What cannot get one in time is answered with 503.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use axum::body::Bytes;
use axum::http::StatusCode;
use quick_cache::sync::Cache;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};
use tokio::time::timeout;

use crate::ServeOptions;
use crate::reply::{Answer, Refusal};

const LONGEST_WAIT: Duration = Duration::from_secs(10);
const MAX_DOWNLOADS_PER_CLIENT: usize = 8;
/// A reply or an upload that is no larger takes no share, since there are only so many connections.
const SMALL_BYTES: usize = 32 << 10;

pub(crate) type Share = OwnedSemaphorePermit;
/// A download's share of its client's turns, and of all.
pub(crate) type Turn = [Share; 2];

pub(crate) struct Budget {
    megabytes: u32,
    downloads: Arc<Semaphore>,
    downloads_by_client: Cache<IpAddr, Arc<Semaphore>>,
    replies: Kibibytes,
    uploads: Kibibytes,
}

struct Kibibytes {
    free: Arc<Semaphore>,
    total: u32,
}

impl Kibibytes {
    fn new(total: u32) -> Self {
        Self { free: Semaphore::new(total as usize).into(), total }
    }

    /// What is larger than all of them takes them all.
    fn needed_for(&self, bytes: usize) -> u32 {
        (bytes >> 10).min(self.total as usize) as u32
    }
}

/// A reply that keeps its shares until the client has taken it.
struct Held(Bytes, #[expect(dead_code, reason = "held for their drop")] (Share, Option<Turn>));

impl AsRef<[u8]> for Held {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

fn busy() -> Refusal {
    Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "The server is busy")
}

pub(crate) async fn wait_for(shares: &Arc<Semaphore>, count: u32) -> Answer<Share> {
    let share = timeout(LONGEST_WAIT, shares.clone().acquire_many_owned(count)).await;
    share.ok().and_then(Result::ok).ok_or_else(busy)
}

impl Budget {
    pub(crate) fn new(megabytes: u32) -> Self {
        let megabytes = megabytes.clamp(ServeOptions::LEAST_MEMORY, 1 << 20);
        Self {
            megabytes,
            downloads: Semaphore::new(megabytes as usize * 3 / 64).into(),
            downloads_by_client: Cache::new(10_000),
            replies: Kibibytes::new(megabytes * 1024 / 16),
            uploads: Kibibytes::new(megabytes * 1024 / 8),
        }
    }

    /// For decoded records.
    pub(crate) fn cache_bytes(&self) -> u64 {
        (u64::from(self.megabytes) << 20) * 3 / 16
    }

    pub(crate) fn connections(&self) -> usize {
        self.megabytes as usize * 4
    }

    /// No one client gets all the turns.
    pub(crate) async fn download(&self, client: IpAddr) -> Answer<Turn> {
        let own = self.downloads_by_client.get_or_insert_with(&client, || {
            Ok::<_, Refusal>(Semaphore::new(MAX_DOWNLOADS_PER_CLIENT).into())
        })?;
        let own = wait_for(&own, 1).await.map_err(|_| {
            Refusal::new(StatusCode::TOO_MANY_REQUESTS, "Too many downloads are under way")
        })?;
        Ok([own, wait_for(&self.downloads, 1).await?])
    }

    pub(crate) async fn upload(&self, bytes: usize) -> Answer<Option<Share>> {
        if bytes <= SMALL_BYTES {
            return Ok(None);
        }
        wait_for(&self.uploads.free, self.uploads.needed_for(bytes)).await.map(Some)
    }

    /// A reply cannot wait for its share, since it has its memory already.
    pub(crate) fn hold(&self, reply: Bytes, turn: Option<Turn>) -> Answer<Bytes> {
        if reply.len() <= SMALL_BYTES {
            return Ok(reply);
        }
        let share =
            self.replies.free.clone().try_acquire_many_owned(self.replies.needed_for(reply.len()));
        Ok(Bytes::from_owner(Held(reply, (share.map_err(|_| busy())?, turn))))
    }
}
