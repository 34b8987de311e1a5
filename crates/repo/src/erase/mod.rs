//! Withholding: erasing data while its id, hash and size stay, so that every version keeps its hash.

mod amend;
mod hearing;
mod inventory;
mod leftovers;
mod rewrite;
mod search;
mod shown;

use std::collections::{BTreeMap, BTreeSet};

use attestory_store::Kind;
use attestory_tree::Hash;

use self::amend::Amendment;
pub(crate) use self::hearing::{Arrivals, Word};
pub(crate) use self::inventory::Inventory;
pub(crate) use self::leftovers::{file_still_stored, still_stored};
use crate::history::now;
use crate::{Error, Location, Repo, Result, Withholding};

/// It goes into the log, whose leaves are at most 65,535 bytes.
const MAX_REASON_BYTES: usize = 2000;

/// What to withhold.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Subject {
    /// Every version of a record.
    Record {
        /// Its type.
        slug: String,
        /// Its id.
        id: String,
    },
    /// A file.
    File(Hash),
}

/// How to withhold.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct WithholdOptions {
    /// Whether data that comes later under the same ids is left out, rather than kept private.
    pub keep_out: bool,
}

/// What withholding does, or did.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Withheld {
    /// The hashes of the versions erased. It is empty if all were withheld already.
    pub hashes: BTreeSet<Hash>,
    /// Whether a release or the head has any of them in its public set, so that the next publish
    /// logs the withholding.
    pub is_public: bool,
    /// The files that the record references. They stay unless they are withheld too.
    pub files: BTreeSet<Hash>,
    /// The other ids under which the same rows are erased.
    pub other_ids: BTreeSet<OtherId>,
    /// What the user should know, a sentence each.
    pub notes: Vec<String>,
}

/// An id that a withheld row had under another key, or as a repeat in a type with no key.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, serde::Serialize)]
#[non_exhaustive]
pub struct OtherId {
    /// The row's type.
    #[serde(rename = "type")]
    pub slug: String,
    /// The id that was named.
    pub of: String,
    /// The other id.
    pub id: String,
}

impl Repo {
    /// What [`withhold`](Self::withhold) would erase.
    pub fn plan_withholding(&self, subject: &Subject) -> Result<Withheld> {
        self.plan_withholding_all(std::slice::from_ref(subject))
    }

    /// What [`withhold_all`](Self::withhold_all) would erase.
    pub fn plan_withholding_all(&self, subjects: &[Subject]) -> Result<Withheld> {
        Amendment::new(self)?.withhold(subjects, &Withholding::default())
    }

    /// Erases every version of a record, or a file, from this store for good. The next publish
    /// erases it from the site.
    pub fn withhold(&self, subject: &Subject, reason: &str) -> Result<Withheld> {
        self.withhold_all(std::slice::from_ref(subject), reason, &WithholdOptions::default())
    }

    /// Like [`withhold`](Self::withhold), for many at once. If one is refused, none is withheld.
    pub fn withhold_all(
        &self,
        subjects: &[Subject],
        reason: &str,
        options: &WithholdOptions,
    ) -> Result<Withheld> {
        if reason.trim().is_empty() || reason.len() > MAX_REASON_BYTES {
            return Err(Error::BadArgument(format!(
                "a reason is from 1 to {MAX_REASON_BYTES} bytes of text"
            )));
        }
        let (mut withheld, _) = self.amend_withheld(|amendment| {
            // Nothing can be promised of bytes that cannot be read.
            amendment.snapshot.check()?.into_iter().try_for_each(Err)?;
            let (created_at, reason, keep_out) = (now(), reason.into(), options.keep_out);
            amendment.withhold(
                subjects,
                &Withholding { created_at, reason, keep_out, ..Default::default() },
            )
        })?;
        let home = self.home().ok().flatten().filter(|_| withheld.is_public);
        withheld.notes.extend(home.as_ref().and_then(Location::git_warning));
        Ok(withheld)
    }
}

impl Amendment {
    /// Adds a withholding like `request` for each subject.
    fn withhold(&mut self, subjects: &[Subject], request: &Withholding) -> Result<Withheld> {
        if self.view.is_partial {
            return Err(Error::NotHeld("every version, as withholding needs".into()));
        }
        let (mut requests, mut withheld) = (BTreeMap::new(), Withheld::default());
        for subject in subjects {
            match subject {
                Subject::File(hash) => self.withhold_file(*hash, request)?,
                Subject::Record { slug, id } => {
                    let (slug, id) = (Some(slug.clone()), Some(id.clone()));
                    requests.insert(
                        (slug.clone(), id.clone()),
                        Withholding { slug, id, ..request.clone() },
                    );
                }
            }
        }
        let found = self.search(requests.values())?;
        for found in &found {
            let Withholding { slug, id, .. } = &found.withholding;
            requests.remove(&(slug.clone(), id.clone()));
            requests.remove(&(slug.clone(), Some(found.named_id.clone())));
        }
        check_none_is_left(requests.into_values())?;

        // A request that changes nothing is not recorded again.
        let is_done = |found: &search::Found| {
            let (slug, id) = found.withholding.record().unwrap_or_default();
            self.list.find(&found.sighting.hash).is_some()
                && self
                    .list
                    .of_record(slug, id)
                    .any(|it| it.is_closed() && it.keep_out >= request.keep_out)
        };
        let name = |found: &search::Found| (found.withholding.slug.clone(), found.named_id.clone());
        let open = BTreeSet::from_iter(found.iter().filter(|it| !is_done(it)).map(name));
        for found in found.into_iter().filter(|it| open.contains(&name(it))) {
            if self.list.find(&found.sighting.hash).is_none() && found.sighting.id != found.named_id
            {
                let slug = found.withholding.slug.clone().unwrap_or_default();
                withheld.other_ids.insert(OtherId {
                    slug,
                    of: found.named_id,
                    id: found.sighting.id,
                });
            }
            withheld.files.extend(found.sighting.files);
            self.add(found.withholding);
        }
        withheld.files.retain(|file| self.list.find(file).is_none());
        withheld.hashes = self.news.all().iter().flat_map(|it| it.hashes.clone()).collect();
        let mut public = self.view.released_versions(0)?;
        public.push(self.view.head()?.version);
        withheld.is_public = !self.news.shown_in(&public)?.is_empty();
        Ok(withheld)
    }

    fn withhold_file(&mut self, hash: Hash, request: &Withholding) -> Result<()> {
        if !self.view.objects.contains(&Kind::File.key(hash))? && self.list.find(&hash).is_none() {
            return Err(Error::NoFile(hash.to_string()));
        }
        self.add(Withholding { hashes: [hash].into(), keep_out: false, ..request.clone() });
        Ok(())
    }
}

/// Refuses the requests for which nothing was found.
fn check_none_is_left(requests: impl Iterator<Item = Withholding>) -> Result<()> {
    let mut requests = requests.peekable();
    let Some(slug) = requests.peek().and_then(|it| it.slug.clone()) else { return Ok(()) };
    let mut ids = Vec::from_iter(
        requests.filter(|it| it.slug.as_ref() == Some(&slug)).filter_map(|it| it.id),
    );
    Err(match ids.len() {
        1 => Error::NoRecord { slug, id: ids.remove(0) },
        _ => Error::NoRecords { slug, ids },
    })
}
