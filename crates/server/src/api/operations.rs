use attestory_repo::internal;
use attestory_tree::Hash;
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::json;
use url::Url;

use crate::call::Call;
use crate::reply::{Answer, Refusal, Reply};

const CHALLENGE_BYTES: usize = 4096;

#[derive(Deserialize)]
struct Challenge {
    /// The token's id.
    token: String,
    /// Where the client takes this server to be.
    origin: String,
    nonce: Hash,
}

/// No call gets this far unless the catalog has been read within the last second.
pub(crate) fn health(_: &Call<'_>) -> Answer {
    Ok(Reply::json(&json!({"status": "ok"})))
}

pub(crate) fn metrics(call: &Call<'_>) -> Answer {
    Ok(Reply::new("text/plain; version=0.0.4", call.service.metrics.to_text()))
}

/// It answers only for its own origin, so that another host cannot pass on the answer as its own.
pub(crate) fn token_proof(call: &Call<'_>) -> Answer {
    let Challenge { token, origin, nonce } =
        serde_json::from_slice(&call.body(CHALLENGE_BYTES)?)
            .map_err(|error| Refusal::bad_request(format!("The body is malformed: {error}")))?;
    let public = call.service.options.public_url.as_deref().and_then(|it| Url::parse(it).ok());
    let is_own = |url: Url| {
        internal::is_loopback(&url) || public.is_some_and(|it| it.origin() == url.origin())
    };
    if !Url::parse(&origin).is_ok_and(is_own) {
        return Err(Refusal::new(
            StatusCode::FORBIDDEN,
            "This is not the address that the server was given with --public-url",
        ));
    }
    let find = |catalog: &crate::catalog::Catalog| {
        catalog.tokens.iter().find(|it| it.id == token).map(|it| it.hash)
    };
    let hash = match find(&call.catalog) {
        None => find(&call.service.host.catalog(Some(std::time::Instant::now()))?.0),
        hash => hash,
    };
    let hash = hash.ok_or_else(|| Refusal::new(StatusCode::NOT_FOUND, "The token is not valid"))?;
    Ok(Reply::json(&json!({"proof": internal::token_proof(hash, &origin, nonce)})))
}
