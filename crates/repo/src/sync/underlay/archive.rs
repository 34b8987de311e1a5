//! Writes the releases as an Underlay repository.

use std::io::{Seek, Write};
use std::sync::Arc;

use attestory_store::storage::Storage;
use attestory_tree::{Hash, LogEntry};
use base64::Engine;
use base64::engine::general_purpose::URL_SAFE_NO_PAD;
use serde_json::{Value, json};

use super::Object;
use super::repository::{Repository, log_path};
use super::send::{check_nothing_is_withheld, send};
use crate::model::{Change, Error, Release, Result, Role, Unit};
use crate::read::{Location, Revision, Version, View};

pub(crate) fn underlay_collection(view: &View, version: Option<&Version>) -> Value {
    let metadata = |name| version.and_then(|it| it.root.metadata.as_ref()?.get(name)?.as_str());
    let (owner, handle) =
        view.key().name().rsplit_once('/').unwrap_or((view.key().name(), &view.collection));
    let mut keys = view.other_keys.clone();
    keys.extend(view.keys.signers().map(|key| Hash(*key.public_key())));
    let key = |key: &Hash| json!({"id": LogEntry::key_id(&key.0), "alg": "Ed25519", "publicKey": URL_SAFE_NO_PAD.encode(key.0)});
    json!({
        "id": view.collection,
        "owner": {"id": owner, "did": null, "handle": null, "name": owner},
        "slug": handle.replace(['.', ':'], "-"),
        "name": metadata("name").unwrap_or(handle),
        "description": metadata("description"),
        "visibility": if view.is_private_upstream { "private" } else { "public" },
        "ark": null,
        "keys": Vec::from_iter(keys.iter().map(key)),
    })
}

pub(crate) fn export_underlay(
    view: &View,
    location: &Location,
    last: Option<&Revision>,
    with_private: bool,
) -> Result<usize> {
    let mut releases = view.releases().collect::<Result<Vec<_>>>()?;
    while last.zip(releases.last()).is_some_and(|(last, release)| release.commit != last.commit.id)
    {
        releases.pop();
    }
    let unreleased = || {
        Error::NotReleased(
            last.map_or("this data set".into(), |it| format!("commit {:.12}", it.commit.id)),
        )
    };
    let head = &releases.last().ok_or_else(unreleased)?.entry;
    let version = |release: &Release| {
        let version = view.version(release.entry.version_hash)?;
        if with_private && version.lacks_private_set() {
            return Err(Error::NotHeld(format!("the private set of {}", release.entry.semver)));
        }
        let version = if with_private { version } else { version.public_only() };
        check_nothing_is_withheld(&version, &release.entry.semver, true).map(|()| version)
    };
    let versions = releases.iter().map(version).collect::<Result<Vec<_>>>()?;

    let storage = if with_private { location.open_private()? } else { location.open()? };
    if let Some(role) = Role::of(&storage)? {
        return Err(Error::WrongPlace {
            place: location.to_string(),
            found: role.described(),
            expected: "an Underlay repository",
        });
    }
    if with_private {
        location.check_outside_sites()?;
    } else if !storage.list("private")?.is_empty() {
        return Err(Error::HasPrivateSets(location.to_string()));
    }
    let written = Repository::open(storage.clone(), Some(&view.collection))?.map(|it| it.last);
    if written.as_ref().is_some_and(|last| !releases.iter().any(|it| it.entry == *last)) {
        return Err(Error::Fork {
            site: location.to_string(),
            what: "it has a release that this export lacks".into(),
            evidence: None,
        });
    }
    let folder = format!("collections/{}", view.collection);
    storage.write(
        &format!("{folder}/collection.json"),
        format!("{:#}\n", underlay_collection(view, versions.last())).as_bytes(),
    )?;
    view.progress.start("Exporting", releases.len() as u64, Unit::Items);
    let mut base = Version::empty(view);
    for (Release { entry, .. }, version) in releases.iter().zip(versions) {
        let is_logged = written.as_ref().is_some_and(|last| entry.seq <= last.seq);
        let private = version
            .private
            .as_ref()
            .and(version.root.private)
            .map(|it| Object::PrivateSet.path(it));
        if !is_logged
            || private
                .map(|path| storage.read_range(&path, 0..1))
                .transpose()?
                .is_some_and(|it| it.is_none())
        {
            write_version(view, &storage, &version, &base)?;
            storage.write(&log_path(&view.collection, entry.seq), entry.encode().as_bytes())?;
        }
        base = version;
        view.progress.advance(1);
    }
    storage.write(&format!("{folder}/head.json"), head.head().as_bytes())?;
    Ok(releases.len())
}

fn write_version(
    view: &View,
    storage: &Arc<dyn Storage>,
    version: &Version,
    base: &Version,
) -> Result<()> {
    for change in base.diff(version).files()?.iter().filter(|it| it.change == Change::Added) {
        let failed = || Error::io("a temporary file");
        let mut spool = view.scratch_file()?;
        version
            .read_file(&change.file)?
            .try_for_each(|part| spool.write_all(&part?).map_err(failed()))?;
        spool.rewind().map_err(failed())?;
        storage.write_file(&Object::File.path(change.file.hash), spool)?;
    }
    // In a repository, a node comes after all that it reaches.
    let mut parents = Vec::new();
    send(version, base, &mut |object, hash, bytes, is_interior| {
        if matches!(object, Object::PrivateSet | Object::Root) {
            parents
                .drain(..)
                .rev()
                .try_for_each(|(path, bytes): (String, Vec<u8>)| storage.write(&path, &bytes))?;
        }
        if is_interior {
            parents.push((object.path(hash), bytes))
        } else {
            storage.write(&object.path(hash), &bytes)?
        }
        Ok(())
    })
}
