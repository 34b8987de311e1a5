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
use crate::refs::Role;
use crate::{Change, Error, Location, Release, Result, Revision, Unit, Version, View};

impl View {
    /// The `collection.json` of §11.1, with the name and description that `version`'s metadata gives.
    pub fn underlay_collection(&self, version: Option<&Version>) -> Value {
        let metadata = |name| version.and_then(|it| it.root.metadata.as_ref()?.get(name)?.as_str());
        let (owner, slug) =
            self.key.name().rsplit_once('/').unwrap_or((self.key.name(), &self.collection));
        let mut keys = self.other_keys.clone();
        keys.insert(Hash(*self.key.public_key()));
        let key = |key: &Hash| json!({"id": LogEntry::key_id(&key.0), "alg": "Ed25519", "publicKey": URL_SAFE_NO_PAD.encode(key.0)});
        json!({
            "id": self.collection,
            "owner": {"id": owner, "did": null, "handle": null, "name": owner},
            "slug": slug.replace(['.', ':'], "-"),
            "name": metadata("name").unwrap_or(slug),
            "description": metadata("description"),
            "visibility": if self.is_private { "private" } else { "public" },
            "ark": null,
            "keys": Vec::from_iter(keys.iter().map(key)),
        })
    }

    /// Writes the releases, up to that of `last` or else all, as an Underlay repository with its
    /// signed log. It adds to one that it wrote before. Gives how many releases it has.
    pub fn export_underlay(
        &self,
        location: &Location,
        last: Option<&Revision>,
        with_private: bool,
    ) -> Result<usize> {
        let mut releases = self.releases().collect::<Result<Vec<_>>>()?;
        while last
            .zip(releases.last())
            .is_some_and(|(last, release)| release.commit != last.commit.id)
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
            let version = self.version(release.entry.version_hash)?;
            if with_private && version.root.private.is_some() && version.private.is_none() {
                return Err(Error::NotHeld(format!("the private set of {}", release.entry.semver)));
            }
            let version = if with_private { version } else { version.public_only() };
            version.check_nothing_is_withheld(&release.entry.semver, true).map(|()| version)
        };
        let versions = releases.iter().map(version).collect::<Result<Vec<_>>>()?;

        let storage = location.open()?;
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
        let written = Repository::open(storage.clone(), Some(&self.collection))?.map(|it| it.last);
        if written.as_ref().is_some_and(|last| !releases.iter().any(|it| it.entry == *last)) {
            return Err(Error::Fork {
                site: location.to_string(),
                what: "it has a release that this export lacks".into(),
                evidence: None,
            });
        }
        let folder = format!("collections/{}", self.collection);
        storage.write(
            &format!("{folder}/collection.json"),
            format!("{:#}\n", self.underlay_collection(versions.last())).as_bytes(),
        )?;
        self.progress.start("Exporting", releases.len() as u64, Unit::Items);
        let mut base = Version::empty(self);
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
                write_version(&storage, &version, &base)?;
                storage.write(&log_path(&self.collection, entry.seq), entry.encode().as_bytes())?;
            }
            base = version;
            self.progress.advance(1);
        }
        storage.write(&format!("{folder}/head.json"), head.head().as_bytes())?;
        Ok(releases.len())
    }
}

fn write_version(storage: &Arc<dyn Storage>, version: &Version, base: &Version) -> Result<()> {
    for change in base.diff(version).files()?.iter().filter(|it| it.change == Change::Added) {
        let failed = || Error::io("a temporary file");
        let mut spool = tempfile::tempfile().map_err(failed())?;
        version
            .read_file(&change.file)?
            .try_for_each(|part| spool.write_all(&part?).map_err(failed()))?;
        spool.rewind().map_err(failed())?;
        storage.write_file(&Object::File.path(change.file.hash), spool)?;
    }
    // In a repository, a node comes after all that it reaches.
    let mut parents = Vec::new();
    version.send(base, &mut |object, hash, bytes, is_interior| {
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
