//! Collects cosignatures over HTTP.

use std::cell::LazyCell;
use std::io::{self, Read};
use std::time::Duration;

use attestory_tlog::witness::{self, Response};
use attestory_tlog::{Hash, Note, Policy};
use reqwest::blocking::Client;

use crate::{Error, Result};

const TIMEOUT: Duration = Duration::from_secs(15);

/// Has the policy's witnesses cosign `checkpoint`, and fails unless they make its quorum.
/// Gives a sentence on each that did not. `consistency` proves the tree from an older size.
pub fn cosign(
    checkpoint: &mut Note,
    policy: &Policy,
    consistency: impl Fn(u64) -> Option<Vec<Hash>>,
) -> Result<Vec<String>> {
    let client = LazyCell::new(|| {
        Client::builder().timeout(TIMEOUT).redirect(reqwest::redirect::Policy::none()).build()
    });
    let refusals = witness::collect(checkpoint, policy, consistency, |url, body| {
        post(client.as_ref().map_err(|error| io::Error::other(error.to_string()))?, url, body)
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

fn post(client: &Client, url: &str, body: &str) -> io::Result<Response> {
    let response = client.post(url).body(body.to_owned()).send().map_err(|error| {
        let causes =
            std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
        io::Error::other(format!("{url}: {}", causes.last().unwrap_or(&error)))
    })?;
    let content_type = response.headers().get("content-type").and_then(|value| value.to_str().ok());
    let (status, content_type) =
        (response.status().as_u16(), content_type.unwrap_or("").to_owned());
    Ok(Response { status, content_type, body: io::read_to_string(response.take(Note::MAX_BYTES))? })
}
