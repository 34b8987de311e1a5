//! The list of what has been withheld.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, OnceLock};

use attestory_store::{Kind, Objects, Row, Staging, Stub};
use attestory_tree::Hash;
use attestory_tree::json::canonical;
use serde::{Deserialize, Serialize};
use serde_json::json;

use crate::{Error, Result};

/// The erasure of some versions of one record, or of one file.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Withholding {
    /// When it was withheld, as an ISO 8601 time in UTC.
    pub created_at: String,
    /// The record's type. A file has none.
    #[serde(rename = "type", default, skip_serializing_if = "Option::is_none")]
    pub slug: Option<String>,
    /// The record's id. A file has none.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub id: Option<String>,
    /// The hashes of the record's versions, or the hash of the file.
    pub hashes: BTreeSet<Hash>,
    /// Why.
    pub reason: String,
}

impl Withholding {
    /// The record's type and id, unless it is of a file.
    pub fn record(&self) -> Option<(&str, &str)> {
        self.slug.as_deref().zip(self.id.as_deref())
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct WithheldList {
    all: Vec<Withholding>,
    by_hash: HashMap<Hash, usize>,
    ids: HashMap<String, BTreeSet<String>>,
}

impl WithheldList {
    pub(crate) fn new(withholdings: impl IntoIterator<Item = Withholding>) -> Self {
        let mut list = Self::default();
        withholdings.into_iter().for_each(|withholding| list.add(withholding));
        list
    }

    pub(crate) fn load(objects: &Objects, hash: Option<Hash>) -> Result<Self> {
        let Some(key) = hash.map(|hash| Kind::Withholdings.key(hash)) else {
            return Ok(Self::default());
        };
        let all: Vec<_> = serde_json::from_slice(&objects.require(&key)?)
            .map_err(|_| Error::damaged(key, "is malformed"))?;
        Ok(Self::new(all))
    }

    pub(crate) fn stage(&self, staging: &Staging) -> Result<Hash> {
        Ok(staging.put_hashed(Kind::Withholdings, canonical(&json!(self.all)))?)
    }

    /// What `withholding` names that this list does not, if anything.
    pub(crate) fn news_in(&self, withholding: &Withholding) -> Option<Withholding> {
        let hashes: BTreeSet<_> =
            withholding.hashes.iter().filter(|it| self.find(it).is_none()).copied().collect();
        (!hashes.is_empty()).then(|| Withholding { hashes, ..withholding.clone() })
    }

    pub(crate) fn add(&mut self, withholding: Withholding) {
        let Some(news) = self.news_in(&withholding) else { return };
        self.by_hash.extend(news.hashes.iter().map(|&hash| (hash, self.all.len())));
        if let Some((slug, id)) = news.record() {
            self.ids.entry(slug.into()).or_default().insert(id.into());
        }
        self.all.push(news);
    }

    pub(crate) fn all(&self) -> &[Withholding] {
        &self.all
    }

    pub(crate) fn find(&self, hash: &Hash) -> Option<&Withholding> {
        self.by_hash.get(hash).map(|&position| &self.all[position])
    }

    /// Whether any version of this record is withheld.
    #[inline]
    pub(crate) fn names(&self, slug: &str, id: &str) -> bool {
        !self.ids.is_empty() && self.ids.get(slug).is_some_and(|ids| ids.contains(id))
    }

    /// The body to keep in place of the row's, if its record is withheld.
    #[inline]
    pub(crate) fn stub_for(&self, slug: &str, row: Row<'_>) -> Option<String> {
        let stub = match self.names(slug, row.id).then(|| row.read())? {
            attestory_store::Body::Data(data) => Stub::of_record(slug, row.id, data),
            attestory_store::Body::Stub(stub) => stub,
            attestory_store::Body::Absent => return None,
        };
        self.find(&stub.hash).map(|_| stub.to_string())
    }
}

/// The list, read when it is first needed. On a site that means reading the whole log.
#[derive(Clone)]
pub(crate) struct LazyWithheld {
    list: Arc<OnceLock<Arc<WithheldList>>>,
    load: Arc<dyn Fn() -> Result<WithheldList> + Send + Sync>,
}

impl LazyWithheld {
    pub(crate) fn new(load: impl Fn() -> Result<WithheldList> + Send + Sync + 'static) -> Self {
        Self { list: Arc::default(), load: Arc::new(load) }
    }

    pub(crate) fn get(&self) -> Result<Arc<WithheldList>> {
        if let Some(list) = self.list.get() {
            return Ok(list.clone());
        }
        let loaded = (self.load)()?;
        Ok(self.list.get_or_init(|| loaded.into()).clone())
    }
}
