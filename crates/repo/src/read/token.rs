//! Sends a token only to its own server, which first shows that it knows the token's hash.

use std::collections::BTreeSet;
use std::sync::{Mutex, PoisonError};

use attestory_store::random_hash;
use attestory_store::storage::Http;
use attestory_tree::Hash;
use serde_json::{Value, json};
use url::Url;

use crate::model::{
    Error, Result, is_address_of_drafts, is_loopback, token_proof, without_password,
};

/// The servers that have shown this process a token to be theirs, each with that token's hash.
static PROVED: Mutex<BTreeSet<(String, Hash)>> = Mutex::new(BTreeSet::new());

/// The files at a web address. A hosted collection gets the token in `ATTESTORY_TOKEN` if that is its server's.
pub(crate) fn web_host(address: &str) -> Result<Http> {
    let (host, shown) = (Http::new(address)?, without_password(address));
    let Ok(url) = Url::parse(address) else { return Ok(host) };
    let refusal =
        |problem: &str| Error::TokenNotSent { place: shown.clone(), problem: problem.into() };
    let check_is_safe = || match url.scheme() == "https" || is_loopback(&url) {
        true => Ok(()),
        false => Err(refusal("anyone on the way could read it over plain HTTP")),
    };
    if url.password().unwrap_or(url.username()).starts_with("att_") {
        check_is_safe()?;
    }

    let token = std::env::var("ATTESTORY_TOKEN").unwrap_or_default().trim().to_owned();
    let server = shown.rsplit_once("/api/collections/").map(|(server, _)| server);
    let Some(server) = server.filter(|_| !token.is_empty() && url.password().is_none()) else {
        return Ok(host);
    };
    if !token.bytes().all(|byte| byte.is_ascii_graphic()) {
        return Err(Error::BadArgument("ATTESTORY_TOKEN has more in it than one token".into()));
    }
    let outcome = check_is_safe().and_then(|()| {
        why_not_own(server, &url, &token)?.map_or(Ok(()), |problem| Err(refusal(&problem)))
    });
    match outcome {
        Ok(()) => Ok(host.with_token(Some(token))),
        // Another server's releases may well be public.
        Err(Error::TokenNotSent { .. }) if !is_address_of_drafts(&shown) => Ok(host),
        Err(error) => Err(error),
    }
}

/// What keeps a server from showing that a token is its own, if anything does.
fn why_not_own(server: &str, url: &Url, token: &str) -> Result<Option<String>> {
    let proved = || PROVED.lock().unwrap_or_else(PoisonError::into_inner);
    let (hash, origin) = (Hash::of(token), url.origin().ascii_serialization());
    if proved().contains(&(server.into(), hash)) {
        return Ok(None);
    }
    let ["att", id, _] = Vec::from_iter(token.split('_'))[..] else {
        return Ok(Some("ATTESTORY_TOKEN does not have the form of a token".into()));
    };
    let nonce = random_hash()?;
    let challenge = json!({"token": id, "origin": origin, "nonce": nonce}).to_string();
    let answer = Http::new(server)?.post("api/token-proof", challenge.as_bytes())?;
    let body: Value = serde_json::from_str(&answer.body).unwrap_or_default();
    if body["proof"] == json!(token_proof(hash, &origin, nonce)) {
        proved().insert((server.into(), hash));
        return Ok(None);
    }
    let fact = "the server has not shown that the token is its own";
    Ok(Some(
        body["error"]
            .as_str()
            .map_or(fact.into(), |cause| format!("{fact}; it says: {cause:.200}")),
    ))
}
