//! Collects cosignatures over HTTP.

use std::time::Duration;

use attestory_store::storage::{Answer, post};
use attestory_tlog::witness::{self, Response};
use attestory_tlog::{Hash, Note, Policy};

use crate::{Error, Result};

const TIMEOUT: Duration = Duration::from_secs(15);

/// Has the policy's witnesses cosign `checkpoint`, and fails unless they make its quorum.
/// Gives a sentence on each that did not. `consistency` proves the tree from an older size.
pub fn cosign(
    checkpoint: &mut Note,
    policy: &Policy,
    consistency: impl Fn(u64) -> Option<Vec<Hash>>,
) -> Result<Vec<String>> {
    let refusals = witness::collect(checkpoint, policy, consistency, |url, body| {
        let Answer { status, content_type, body, .. } = post(url, body, TIMEOUT, Note::MAX_BYTES)?;
        Ok(Response { status, content_type, body })
    });
    let refusals = refusals
        .iter()
        .map(|(name, why)| format!("the witness {name} did not cosign: {why}"))
        .collect();
    match policy.verify(checkpoint) {
        Err(attestory_tlog::Error::NoQuorum { .. }) => Err(Error::NoQuorum(refusals)),
        verified => Ok(verified.map(|_| refusals)?),
    }
}
