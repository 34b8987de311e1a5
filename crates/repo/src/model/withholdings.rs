//! The list of withholdings that a data set, a remote or a site's log has.

use std::collections::{BTreeMap, BTreeSet};

use attestory_store::{Body, Kind, Objects, Row, Staging, Stub};
use attestory_tree::Hash;
use attestory_tree::json::canonical;
use foldhash::HashMap;
use serde_json::json;

use super::error::{Error, Result};
use super::withholding::Withholding;

#[derive(Clone, Debug, Default)]
pub(crate) struct Withholdings {
    all: Vec<Withholding>,
    /// Positions in `all`, by hash, and by type and id.
    by_hash: HashMap<Hash, usize>,
    by_id: BTreeMap<String, HashMap<String, Vec<usize>>>,
    /// The times at which records of each type were withheld.
    times: BTreeSet<(String, String)>,
}

impl Withholdings {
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

    /// The hashes of `withholding` that this list lacks, if it has any.
    pub(crate) fn news_in(&self, withholding: &Withholding) -> Option<Withholding> {
        let hashes: BTreeSet<_> =
            withholding.hashes.iter().filter(|it| self.find(it).is_none()).copied().collect();
        (!hashes.is_empty()).then(|| Withholding { hashes, ..withholding.clone() })
    }

    /// Whether this list has the request behind `withholding`, though maybe not all its hashes.
    /// A request is known by its type and its time, which are never compared with any clock.
    ///
    /// A log has only the ids that were released, so an id that the request closes can still be news.
    pub(crate) fn has_request(&self, withholding: &Withholding) -> bool {
        let Some((slug, id)) = withholding.record() else {
            return self.news_in(withholding).is_none();
        };
        let closes_id = withholding.keep_out && withholding.is_closed();
        self.times.contains(&(slug.into(), withholding.created_at.clone()))
            && (!closes_id || self.names(slug, id))
    }

    /// What stands for its erased versions and its closed ids, in whatever order they came.
    pub(crate) fn name(&self) -> Hash {
        let closed = self.all.iter().filter(|it| it.is_closed()).filter_map(Withholding::record);
        let mut hasher = attestory_tree::Hasher::default();
        BTreeSet::from_iter(self.by_hash.keys()).iter().for_each(|hash| hasher.update(hash.0));
        hasher.update(json!(BTreeSet::from_iter(closed)).to_string().as_bytes());
        hasher.finish()
    }

    /// Whether no data may be stored under this id.
    pub(crate) fn is_closed(&self, slug: &str, id: &str) -> bool {
        self.of_record(slug, id).any(Withholding::is_closed)
    }

    fn position_of(&self, withholding: &Withholding) -> Option<usize> {
        let (slug, id) = withholding.record()?;
        self.by_id.get(slug)?.get(id)?.iter().copied().find(|&position| {
            let own = &self.all[position];
            (&own.created_at, own.followed) == (&withholding.created_at, withholding.followed)
                && own.key.as_ref().zip(withholding.key.as_ref()).is_none_or(|(a, b)| a == b)
        })
    }

    /// Whether adding `withholding` would change this list.
    pub(crate) fn lacks(&self, withholding: &Withholding) -> bool {
        let lacks_more = |own: &Withholding| {
            withholding.reopened && !own.reopened
                || withholding.keep_out && !own.keep_out
                || withholding.key.is_some() && own.key.is_none()
        };
        self.news_in(withholding).is_some()
            || withholding.record().is_some()
                && self.position_of(withholding).is_none_or(|at| lacks_more(&self.all[at]))
    }

    pub(crate) fn add(&mut self, mut withholding: Withholding) {
        if !self.lacks(&withholding) {
            return;
        }
        withholding.hashes.retain(|hash| self.find(hash).is_none());
        let position = self.position_of(&withholding).unwrap_or(self.all.len());
        self.by_hash.extend(withholding.hashes.iter().map(|&hash| (hash, position)));
        if let Some(own) = self.all.get_mut(position) {
            own.hashes.extend(withholding.hashes);
            own.reopened |= withholding.reopened;
            own.keep_out |= withholding.keep_out;
            own.key = own.key.take().or(withholding.key);
            return;
        }
        if let Some((slug, id)) = withholding.record() {
            self.by_id.entry(slug.into()).or_default().entry(id.into()).or_default().push(position);
            self.times.insert((slug.into(), withholding.created_at.clone()));
        }
        self.all.push(withholding);
    }

    pub(crate) fn all(&self) -> &[Withholding] {
        &self.all
    }

    /// The withholdings of one type's records.
    pub(crate) fn of_type<'a>(&'a self, slug: &'a str) -> impl Iterator<Item = &'a Withholding> {
        self.all.iter().filter(move |it| it.slug.as_deref() == Some(slug))
    }

    /// The withholdings of one record.
    pub(crate) fn of_record(&self, slug: &str, id: &str) -> impl Iterator<Item = &Withholding> {
        let positions = self.by_id.get(slug).and_then(|ids| ids.get(id));
        positions.into_iter().flatten().map(|&position| &self.all[position])
    }

    /// The types that have withheld records.
    pub(crate) fn types(&self) -> impl Iterator<Item = &str> {
        self.by_id.keys().map(String::as_str)
    }

    /// The withheld ids of a type.
    pub(crate) fn ids(&self, slug: &str) -> BTreeSet<String> {
        self.by_id.get(slug).into_iter().flat_map(HashMap::keys).cloned().collect()
    }

    /// The ids of a type by which records were withheld, and that have not been opened again.
    pub(crate) fn closed_ids(&self, slug: &str) -> BTreeSet<String> {
        let named = self.of_type(slug).filter(|it| it.is_closed() && !it.followed);
        named.filter_map(|it| it.id.clone()).collect()
    }

    /// How many different records and files it names.
    pub(crate) fn count(&self) -> usize {
        let files = self.all.iter().filter(|it| it.record().is_none());
        files.count() + self.by_id.values().map(HashMap::len).sum::<usize>()
    }

    /// How many versions of records, and files, it names.
    pub(crate) fn hash_count(&self) -> usize {
        self.by_hash.len()
    }

    pub(crate) fn find(&self, hash: &Hash) -> Option<&Withholding> {
        self.by_hash.get(hash).map(|&position| &self.all[position])
    }

    /// Whether any version of this record is withheld.
    #[inline]
    pub(crate) fn names(&self, slug: &str, id: &str) -> bool {
        !self.by_id.is_empty() && self.by_id.get(slug).is_some_and(|ids| ids.contains_key(id))
    }

    /// The body to keep in place of the row's, if its record is withheld.
    #[inline]
    pub(crate) fn stub_for(&self, slug: &str, row: Row<'_>) -> Option<String> {
        let stub = match self.names(slug, row.id).then(|| row.read())? {
            Body::Data(data) => Stub::of_record(slug, row.id, data),
            Body::Stub(stub) => stub,
            Body::Absent => return None,
        };
        self.find(&stub.hash).map(|_| stub.to_string())
    }
}
