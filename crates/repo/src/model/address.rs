//! What can be told from the text of a web address.

/// Whether it is that of a hosted collection's drafts: `…/api/collections/OWNER/SLUG/drafts`.
pub(crate) fn is_address_of_drafts(address: &str) -> bool {
    let parts = Vec::from_iter(address.split('/'));
    matches!(parts[..], [.., "api", "collections", _, _, "drafts"])
}

/// The address as it may be shown, with no user name or password.
pub(crate) fn without_password(address: &str) -> String {
    let Some((scheme, rest)) = address.split_once("://") else { return address.into() };
    let authority = rest.split('/').next().unwrap_or(rest);
    format!("{scheme}://{}", &rest[authority.rfind('@').map_or(0, |at| at + 1)..])
}
