//! What can be told from the text of a web address.

use attestory_tree::Hash;
use url::{Host, Url};

/// Whether it is that of a hosted collection's drafts: `…/api/collections/OWNER/SLUG/drafts`.
pub(crate) fn is_address_of_drafts(address: &str) -> bool {
    let parts = Vec::from_iter(address.split('/'));
    matches!(parts[..], [.., "api", "collections", _, _, "drafts"])
}

/// The address as it may be shown, with no user name or password, and no query, which can be a token.
pub(crate) fn without_password(address: &str) -> String {
    let Some((scheme, rest)) = address.split_once("://") else { return address.into() };
    let authority = rest.split('/').next().unwrap_or(rest);
    let place = &rest[authority.rfind('@').map_or(0, |at| at + 1)..];
    format!("{scheme}://{}", place.split(['?', '#']).next().unwrap_or(place))
}

/// Whether an address is of this machine, so that nothing sent there crosses a network.
pub fn is_loopback(url: &Url) -> bool {
    match url.host() {
        Some(Host::Ipv4(address)) => address.is_loopback(),
        Some(Host::Ipv6(address)) => address.is_loopback(),
        host => host == Some(Host::Domain("localhost")),
    }
}

/// What a server at `origin` answers to `nonce`, to show that it knows a token's hash. The origin is
/// in it, so another host cannot pass the answer off as its own.
pub fn token_proof(token_hash: Hash, origin: &str, nonce: Hash) -> Hash {
    Hash::of(format!("attestory token proof\n{nonce}\n{origin}\n{token_hash}"))
}
