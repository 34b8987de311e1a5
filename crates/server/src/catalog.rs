//! What a server hosts, and who may use it. It is one file, changed by compare-and-swap.

use std::path::PathBuf;
use std::sync::Arc;

use attestory_repo::internal::now;
use attestory_repo::{InitOptions, Location, Repo, UpgradeOptions, Upgraded};
use attestory_store::FORMAT;
use attestory_store::storage::{self, Bucket, Folder, Storage};
use attestory_tlog::Signer;
use attestory_tree::Hash;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::documents::{random_hex, read_json, update_json};

const CATALOG: &str = "catalog";

/// Why a root could not be read or changed.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error(transparent)]
    Repo(#[from] attestory_repo::Error),
    #[error(
        "{0:?} is not OWNER/SLUG, each of up to 64 small letters, digits and inner hyphens, with an owner other than api"
    )]
    BadName(String),
    #[error("there is a collection {0} already")]
    Exists(String),
    #[error("there is no collection {0}")]
    NoCollection(String),
    #[error("there are no collections at {0}")]
    NoRoot(String),
    #[error("this is a copy of a private collection, and serving it would show it to anyone")]
    Private,
    #[error("there is no token {0}")]
    NoToken(String),
}

/// A hosted data set.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Collection {
    /// Its collection id.
    pub id: String,
    /// The first part of its name.
    pub owner: String,
    /// The second.
    pub slug: String,
    /// Whether anyone may read the public sets of its releases.
    pub is_public: bool,
    /// When it was made, as an ISO 8601 time in UTC.
    pub created_at: String,
}

impl Collection {
    /// `OWNER/SLUG`.
    pub fn name(&self) -> String {
        format!("{}/{}", self.owner, self.slug)
    }
}

/// What a token allows in its collection.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Scope {
    /// Reading the public set of every release.
    Releases,
    /// Reading both sets, and the drafts.
    Read,
    /// That, and publishing.
    Write,
}

/// A bearer token. Only the hash of its secret is kept.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Token {
    /// What it is listed and revoked by.
    pub id: String,
    /// The name of its collection.
    pub collection: String,
    /// What it allows.
    pub scope: Scope,
    /// Whose it is. It is the author of its commits.
    pub label: String,
    /// When it was made, as an ISO 8601 time in UTC.
    pub created_at: String,
    pub(crate) hash: Hash,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub(crate) struct Catalog {
    pub(crate) collections: Vec<Collection>,
    pub(crate) tokens: Vec<Token>,
}

impl Catalog {
    pub(crate) fn of(collections: Vec<Collection>) -> Self {
        Self { collections, tokens: Vec::new() }
    }

    fn find(&mut self, name: &str) -> Result<&mut Collection, Error> {
        self.collections
            .iter_mut()
            .find(|it| it.name() == name)
            .ok_or_else(|| Error::NoCollection(name.into()))
    }
}

/// A folder or a bucket prefix that holds collections and their tokens.
#[derive(Clone)]
pub struct Root(Place);

#[derive(Clone)]
enum Place {
    Folder(PathBuf),
    Bucket(Bucket),
}

impl Root {
    /// The root at `location`, which is made with its first collection.
    pub fn open(location: &Location) -> Result<Self, Error> {
        Ok(Self(match location {
            Location::Folder(path) => Place::Folder(path.clone()),
            Location::Bucket(url) => {
                Place::Bucket(Bucket::from_env(url).map_err(attestory_repo::Error::from)?)
            }
            _ => {
                return Err(attestory_repo::Error::BadArgument(format!(
                    "{location} is not a folder or an s3:// address"
                ))
                .into());
            }
        }))
    }

    /// The root at `location`, if there is one.
    pub fn find(location: &Location) -> Result<Option<Self>, Error> {
        let Ok(root) = Self::open(location) else { return Ok(None) };
        Ok((!root.collections()?.is_empty()).then_some(root))
    }

    /// Upgrades each collection's data set and site. Servers can go on running.
    pub fn upgrade(&self, options: &UpgradeOptions) -> Result<Vec<Upgraded>, Error> {
        // The catalog is stored again too.
        self.update(|_| Ok(()))?;
        let mut upgraded = Vec::new();
        for Collection { id, .. } in self.collections()? {
            for storage in [self.data_set(&id), self.site(&id)] {
                match attestory_repo::upgrade(&Location::Storage(storage), options) {
                    // A collection has no site until its first release.
                    Err(attestory_repo::Error::NoStore(_)) => {}
                    result => upgraded.push(result?),
                }
            }
        }
        Ok(upgraded)
    }

    pub(crate) fn site(&self, id: &str) -> Arc<dyn Storage> {
        let folder = format!("{id}/site");
        match &self.0 {
            Place::Folder(path) => Arc::new(Folder::new(path.join(folder))),
            Place::Bucket(_) => self.storage(&folder),
        }
    }

    pub(crate) fn storage(&self, folder: &str) -> Arc<dyn Storage> {
        match &self.0 {
            Place::Folder(path) => Arc::new(Folder::private(path.join(folder))),
            Place::Bucket(bucket) if folder.is_empty() => Arc::new(bucket.clone()),
            Place::Bucket(bucket) => Arc::new(bucket.below(folder)),
        }
    }

    pub(crate) fn data_set(&self, id: &str) -> Arc<dyn Storage> {
        self.storage(&format!("{id}/.attestory"))
    }

    /// The format is looked at first, since a newer one may have any other members.
    fn parse_catalog(&self, stored: Option<Value>) -> attestory_repo::Result<Catalog> {
        let Some(stored) = stored else { return Ok(Catalog::of(Vec::new())) };
        let path = self.storage("").locate(CATALOG);
        Ok(match stored["format"].as_u64() {
            Some(found) if found > FORMAT => Err(storage::Error::NewerFormat { path, found }),
            _ => serde_json::from_value(stored)
                .map_err(|_| storage::Error::damaged(path, "is malformed")),
        }?)
    }

    pub(crate) fn catalog(&self) -> attestory_repo::Result<Catalog> {
        self.parse_catalog(read_json(&*self.storage(""), CATALOG)?.unzip().0)
    }

    /// A server must not take a share that is not mounted for an empty one.
    pub(crate) fn served_catalog(&self) -> attestory_repo::Result<Catalog> {
        let catalog = self.catalog()?;
        if catalog.collections.is_empty() {
            return Err(
                storage::Error::damaged(self.storage("").locate(CATALOG), "is missing").into()
            );
        }
        Ok(catalog)
    }

    fn update(
        &self,
        mut change: impl FnMut(&mut Catalog) -> Result<(), Error>,
    ) -> Result<(), Error> {
        let update = |old| {
            let mut catalog = self.parse_catalog(old)?;
            change(&mut catalog)?;
            let mut stored = json!(catalog);
            stored["format"] = FORMAT.into();
            Ok(stored)
        };
        update_json(&*self.storage(""), CATALOG, update).map(drop)
    }

    /// The collections, oldest first.
    pub fn collections(&self) -> Result<Vec<Collection>, Error> {
        Ok(self.catalog()?.collections)
    }

    /// A collection's data set, and its home site.
    pub fn open_collection(&self, name: &str) -> Result<(Repo, Location), Error> {
        let id = self.catalog()?.find(name)?.id.clone();
        Ok((Repo::in_storage(self.data_set(&id)), Location::Storage(self.site(&id))))
    }

    /// Makes an empty collection called `OWNER/SLUG`. Its log is named after `signer`'s and itself.
    pub fn create_collection(
        &self,
        name: &str,
        is_public: bool,
        signer: &Signer,
    ) -> Result<Collection, Error> {
        let is_word = |word: &str| {
            !word.is_empty() && word.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9'))
        };
        let is_handle = |part: &str| part.len() <= 64 && part.split('-').all(is_word);
        let parts = name
            .split_once('/')
            .filter(|&(owner, handle)| is_handle(owner) && is_handle(handle) && owner != "api");
        let (owner, handle) = parts.ok_or_else(|| Error::BadName(name.into()))?;
        let mut catalog = self.catalog()?;
        if catalog.find(name).is_ok() {
            return Err(Error::Exists(name.into()));
        }
        let (id, mut options) =
            (attestory_repo::internal::new_collection_id()?, InitOptions::default());
        options.origin = Some(format!("{}/{name}", signer.verifier().name()));
        (options.collection, options.signer) = (Some(id.clone()), Some(signer.clone()));
        Repo::init_in(self.data_set(&id), options)?;

        let collection = Collection {
            id,
            owner: owner.into(),
            slug: handle.into(),
            is_public,
            created_at: now(),
        };
        self.update(|catalog| {
            match catalog.find(name) {
                Ok(found) if found.id != collection.id => return Err(Error::Exists(name.into())),
                Ok(_) => {}
                Err(_) => catalog.collections.push(collection.clone()),
            }
            Ok(())
        })?;
        Ok(collection)
    }

    /// Shows a collection to everyone, or only to the holders of its tokens.
    pub fn set_public(&self, name: &str, is_public: bool) -> Result<(), Error> {
        self.update(|catalog| catalog.find(name).map(|found| found.is_public = is_public))
    }

    /// The tokens, oldest first.
    pub fn tokens(&self) -> Result<Vec<Token>, Error> {
        Ok(self.catalog()?.tokens)
    }

    /// Makes a token for a collection, and gives it with its secret, which cannot be had again.
    pub fn create_token(
        &self,
        collection: &str,
        scope: Scope,
        label: &str,
    ) -> Result<(Token, String), Error> {
        let (id, collection) = (random_hex(8)?, collection.to_owned());
        let secret = format!("att_{id}_{}", random_hex(48)?);
        let token = Token {
            id,
            collection,
            scope,
            label: label.into(),
            created_at: now(),
            hash: Hash::of(&secret),
        };
        self.update(|catalog| {
            catalog.find(&token.collection)?;
            catalog.tokens.retain(|other| *other != token);
            catalog.tokens.push(token.clone());
            Ok(())
        })?;
        Ok((token, secret))
    }

    /// Ends a token. Running servers notice within a second.
    pub fn revoke_token(&self, id: &str) -> Result<(), Error> {
        if !self.tokens()?.iter().any(|token| token.id == id) {
            return Err(Error::NoToken(id.into()));
        }
        self.update(|catalog| {
            catalog.tokens.retain(|token| token.id != id);
            Ok(())
        })
    }
}
