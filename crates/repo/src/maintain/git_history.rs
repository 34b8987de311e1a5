//! Looks in git's history for a site as it was before an erasure, where no withholding can reach it.

use std::path::Path;

use crate::model::{Error, LogLeaf, Result};
use crate::read::{Location, View};
use crate::write::{git_in, git_output};

/// The git work tree whose history has the site from before its last erasure, if there is one.
pub(super) fn git_has_older_site(location: &Location, site: &View) -> Result<Option<String>> {
    let (file, is_pack) = match location {
        Location::Folder(folder) => (folder.join("state"), false),
        Location::Pack(file) => (file.clone(), true),
        _ => return Ok(None),
    };
    let tree = file.ancestors().find(|above| above.join(".git").exists());
    let is_erasure = |leaf: &Result<LogLeaf>| matches!(leaf, Ok(LogLeaf::Withheld(_)));
    let later_leaves = site.log_leaves().rev().position(|leaf| is_erasure(&leaf));
    let Some((tree, later_leaves)) = tree.zip(later_leaves) else { return Ok(None) };
    let path = file.strip_prefix(tree).unwrap_or(&file).to_string_lossy();

    // Each line of a raw log has the hashes of the file before and after a commit, as its third and fourth words.
    let log = git(
        tree,
        &[
            "log",
            "--all",
            "--reflog",
            "-m",
            "--raw",
            "--no-abbrev",
            "--no-renames",
            "--no-show-signature",
            "--format=",
            "--",
            &path,
        ],
    )?;
    let blobs = log.lines().filter_map(|line| line.split_whitespace().nth(3));
    let current = git(tree, &["hash-object", "--no-filters", "--", &path])?;
    for blob in blobs.filter(|it| *it != current.trim() && it.bytes().any(|digit| digit != b'0')) {
        let erased_leaves = || {
            let state =
                serde_json::from_str::<serde_json::Value>(&git(tree, &["cat-file", "blob", blob])?);
            Ok::<_, Error>(state.ok().and_then(|state| state["refs"]["erased"].as_u64()))
        };
        if is_pack || erased_leaves()? < Some(site.log.size() - later_leaves as u64) {
            return Ok(Some(tree.display().to_string()));
        }
    }
    Ok(None)
}

fn git(tree: &Path, arguments: &[&str]) -> Result<String> {
    git_output(tree, git_in(tree).args(arguments))
}
