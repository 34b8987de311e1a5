//! Refuses a site whose host would also serve a data set or a remote.

use std::fs;
use std::path::Path;

use attestory_store::storage::Storage;

use crate::model::{Error, Result};
use crate::read::{FOLDER, Location};

/// A site fills these folders itself, and they can have a great many files.
const OWN_FOLDERS: [&str; 2] = ["segments", "tile"];
/// Each name in a bucket takes requests to look into.
const BUCKET_NAMES: usize = 50;

/// A folder is searched to any depth. A bucket is searched one level down, when the site is new.
pub(super) fn check_nothing_private_is_within(site: &Location, is_new: bool) -> Result<()> {
    let found = match site {
        Location::Folder(folder) => private_folder_below(folder),
        _ if is_new => {
            let storage = site.open()?;
            let mut names = storage.list("")?.into_iter().take(BUCKET_NAMES);
            let is_private = |name: &String| {
                ["state", ".attestory/state"]
                    .iter()
                    .any(|it| has_salt(&*storage, &format!("{name}/{it}")))
            };
            names.find(is_private).map(|name| storage.locate(&name))
        }
        _ => None,
    };
    found.map_or(Ok(()), |private| Err(Error::WouldExpose { private, site: site.to_string() }))
}

fn private_folder_below(site: &Path) -> Option<String> {
    let mut waiting = vec![site.to_owned()];
    while let Some(folder) = waiting.pop() {
        // What this user cannot read is not this user's.
        for entry in fs::read_dir(&folder).into_iter().flatten().flatten() {
            let (path, name) = (entry.path(), entry.file_name());
            if folder == site && OWN_FOLDERS.iter().any(|own| name == *own) || !path.is_dir() {
                continue;
            }
            let storage = attestory_store::storage::Folder::new(&path);
            if name == FOLDER || path.join(FOLDER).is_dir() || has_salt(&storage, "state") {
                return Some(path.display().to_string());
            }
            // A link is looked at and not followed, since it can lead in a circle.
            waiting.extend(entry.file_type().is_ok_and(|it| it.is_dir()).then_some(path));
        }
    }
    None
}

/// Whether a file is the state of a store with private sets.
fn has_salt(storage: &dyn Storage, path: &str) -> bool {
    let file = storage.read(path, 16 << 20).ok().flatten();
    let state = file.and_then(|it| serde_json::from_slice::<serde_json::Value>(&it.bytes).ok());
    state.is_some_and(|it| it["refs"]["salt"].is_string())
}
