use std::net::IpAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, Ordering::Relaxed};
use std::time::Instant;

use quick_cache::sync::Cache;

/// Counts each client's requests in each second.
pub(crate) struct RateLimit {
    most: u32,
    started: Instant,
    counts: Cache<(IpAddr, u64), Arc<AtomicU32>>,
}

impl RateLimit {
    pub(crate) fn new(most: u32) -> Self {
        Self { most, started: Instant::now(), counts: Cache::new(100_000) }
    }

    pub(crate) fn allows(&self, client: IpAddr) -> bool {
        let count =
            self.counts.get_or_insert_with(&(client, self.started.elapsed().as_secs()), || {
                Ok::<_, ()>(Arc::default())
            });
        count.is_ok_and(|count| count.fetch_add(1, Relaxed) < self.most)
    }
}

/// What counts as one client. In IPv6, one has a whole /64.
pub(crate) fn network(address: IpAddr) -> IpAddr {
    match address.to_canonical() {
        IpAddr::V6(address) => IpAddr::V6((address.to_bits() >> 64 << 64).into()),
        address => address,
    }
}
