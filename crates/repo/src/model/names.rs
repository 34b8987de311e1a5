//! The names of branches and remotes.

use attestory_tree::Semver;

use super::error::{Error, Result};

const MAX_NAME_BYTES: usize = 200;

/// Refuses a name that a `REV` would read as something else.
pub(crate) fn check_name(name: &str) -> Result<()> {
    let is_allowed = |c: char| c.is_alphanumeric() || "-_./".contains(c);
    let problem = if name.len() > MAX_NAME_BYTES
        || !name.starts_with(char::is_alphanumeric)
        || !name.chars().all(is_allowed)
    {
        "it has up to 200 letters, digits and - _ . /, and starts with a letter or digit"
    } else if ["HEAD", "latest"].contains(&name) || name.parse::<Semver>().is_ok() {
        "it would be read as a release or as the head"
    } else {
        return Ok(());
    };
    Err(Error::BadArgument(format!("{name:?} cannot be a name: {problem}")))
}
