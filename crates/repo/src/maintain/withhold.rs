//! `withhold`: finds what a request names, erases it, and commits its removal.

use std::collections::{BTreeMap, BTreeSet};

use attestory_formats::advice::{Advice, setting, step};
use attestory_formats::advise;
use attestory_store::Kind;
use attestory_tree::Hash;

use super::places::{erase_elsewhere, known_places};
use crate::model::{CommitId, Error, Result, Withholding, Withholdings, now, without_password};
use crate::read::DataSet;
use crate::write::{
    Amendment, Author, Found, OtherId, Transit, amend_withholdings, remove_erased, shown_in,
};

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
    /// Whether to leave the sites and remotes for later.
    pub local: bool,
    /// The author of the commit that removes the records.
    pub author: Author,
}

/// What withholding does, or did.
#[derive(Clone, Debug, Default, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub struct Withheld {
    /// The hashes of the versions erased, or of the file. It is empty if all were withheld already.
    pub hashes: BTreeSet<Hash>,
    /// Whether a release has any of them, so that the log names them.
    pub is_public: bool,
    /// The files that only these records referenced, and that are erased with them.
    pub erased_files: BTreeSet<Hash>,
    /// The files that they reference and that stay, since other records do too.
    pub files: BTreeSet<Hash>,
    /// The other ids that the records have had, under which they are erased too.
    pub other_ids: BTreeSet<OtherId>,
    /// The ids of rows that are like the records, and to which no link leads. Those are not erased.
    pub candidates: BTreeSet<OtherId>,
    /// The commit that removes the records from the current branch.
    pub commit: Option<CommitId>,
    /// The sites and remotes from which they are erased.
    pub places: Vec<String>,
    /// What the user should know, a sentence each.
    #[serde(skip)]
    pub notes: Vec<String>,
}

impl Withheld {
    /// A sentence for each candidate, each other id and each file. `verb` says whether those
    /// "would also be" erased, or each "was also".
    pub fn others(&self, verb: &str) -> Vec<Advice> {
        let candidates = self.candidates.iter().map(|OtherId { slug, of, id }| {
            if self.other_ids.iter().any(|it| (&it.slug, &it.id) == (slug, id)) {
                let fact = format!("{slug} {id:?} has also had data that nothing links to {of:?}, which may be someone else's, and is not erased");
                return advise!("{}; {} shows it", fact, step("history").on(slug).on(id));
            }
            let fact = format!(
                "{slug} {id:?} is like {of:?}, but nothing links the two, so it is not erased"
            );
            advise!("{}; if it is the same record, run {}", fact, step("withhold").on(slug).on(id))
        });
        let other_ids = self.other_ids.iter().map(|OtherId { slug, of, id }| {
            format!("{slug} {of:?} {verb} erased under its other id, {id:?}").into()
        });
        let erased = self.erased_files.iter().map(|file| {
            format!("the file sha256:{file} {verb} erased, since no other record references it")
                .into()
        });
        let files = self.files.iter().map(|file| {
            advise!(
                "a file stays, since other records reference it too; {} erases it",
                step("withhold").with(setting("file").of(file))
            )
        });
        candidates.chain(other_ids).chain(erased).chain(files).collect()
    }
}

pub(crate) fn plan_withholding(data_set: &DataSet, subjects: &[Subject]) -> Result<Withheld> {
    let (withheld, _) =
        add_requests(&mut Amendment::new(data_set)?, subjects, &Withholding::default())?;
    let places = known_places(data_set)?.iter().map(|it| without_password(&it.address)).collect();
    Ok(Withheld { places, ..withheld })
}

pub(crate) fn withhold_all(
    data_set: &DataSet,
    subjects: &[Subject],
    reason: &str,
    options: &WithholdOptions,
) -> Result<Withheld> {
    let places = known_places(data_set)?.iter().map(|it| it.address.clone()).collect();
    let (mut withheld, erased) = erase_here(data_set, subjects, reason, &places)?;
    // The erasure has taken effect, so it is finished even if the caller cancels.
    let data_set = &data_set.past_cancelling();
    // A merge that has conflicts removes them when it ends, and a remote has no branch of its own.
    let refs = data_set.snapshot()?.refs().clone();
    if refs.merging.is_none() && refs.role == crate::model::Role::DataSet {
        let edited = remove_erased(data_set, &erased, &options.author)?;
        withheld.commit = edited.commit;
        withheld.notes.extend(edited.notes);
    }
    if options.local { Ok(withheld) } else { erase_elsewhere(data_set, withheld) }
}

/// Erases the subjects from this store alone, and gives their withholdings. `places` are left to do.
pub(crate) fn erase_here(
    data_set: &DataSet,
    subjects: &[Subject],
    reason: &str,
    places: &BTreeSet<String>,
) -> Result<(Withheld, Vec<Withholding>)> {
    Withholding::check_reason(reason)?;
    let (outcome, _) = amend_withholdings(data_set, |amendment| {
        // A block that cannot be read might hold the record, so a damaged store refuses.
        amendment.snapshot.check()?.into_iter().try_for_each(Err)?;
        amendment.places.clone_from(places);
        let (created_at, reason) = (now(), reason.into());
        add_requests(amendment, subjects, &Withholding { created_at, reason, ..Default::default() })
    })?;
    // The amendment has done this only if the list has changed.
    Transit::of(data_set, &data_set.snapshot()?).clear()?;
    Ok(outcome)
}

/// Adds a withholding like `request` for each subject, and gives those of all that the subjects name.
fn add_requests(
    amendment: &mut Amendment,
    subjects: &[Subject],
    request: &Withholding,
) -> Result<(Withheld, Vec<Withholding>)> {
    if amendment.view.is_partial {
        return Err(Error::NotHeld("every version, as withholding needs".into()));
    }
    let (mut requests, mut outcome) = (BTreeMap::new(), Withheld::default());
    for subject in subjects {
        match subject {
            Subject::File(hash) => outcome.hashes.extend(withhold_file(amendment, *hash, request)?),
            Subject::Record { slug, id } => {
                let named = Withholding {
                    slug: Some(slug.clone()),
                    id: Some(id.clone()),
                    keep_out: true,
                    ..request.clone()
                };
                requests.insert((slug.as_str(), id.as_str()), named);
            }
        }
    }
    let mut found = amendment.search(requests.values())?;
    check_all_are_found(amendment, requests.keys().copied().collect(), &found)?;
    amendment.mark_ambiguous(&mut found)?;
    found.extend(amendment.unlinked(found.iter().map(|it| &it.withholding), &found)?);
    let mut erased = Vec::from_iter(found.iter().map(|it| it.withholding.clone()));
    for slug in BTreeSet::from_iter(requests.keys().map(|(slug, _)| *slug)) {
        let of_type = Vec::from_iter(found.iter().filter(|it| record_of(it).0 == slug));
        // The other rows under an id that was followed are known to be other records.
        let is_unlinked = |it: &OtherId| of_type.iter().all(|own| record_of(own).1 != it.id);
        let candidates = amendment.inventory()?.candidates(slug, &of_type)?;
        outcome.candidates.extend(candidates.into_iter().filter(is_unlinked));
    }

    // A request that changes nothing is not recorded again.
    let is_done = |list: &Withholdings, found: &Found| {
        let is_closed =
            list.is_closed(record_of(found).0, found.id()) || found.withholding.reopened;
        is_closed
            && list.find(&found.hash).is_some()
            && found.files.iter().all(|it| list.find(it).is_some())
    };
    let undone = found.iter().filter(|it| !is_done(&amendment.list, it)).map(record_of);
    let undone = BTreeSet::from_iter(undone.map(|(slug, id)| (slug.to_owned(), id.to_owned())));
    found.retain(|it| undone.contains(&(record_of(it).0.into(), record_of(it).1.into())));
    for found in found.iter().filter(|it| amendment.list.find(&it.hash).is_none()) {
        let ((slug, of), id) = (record_of(found), found.id());
        outcome.hashes.insert(found.hash);
        outcome.other_ids.extend((id != of).then(|| OtherId {
            slug: slug.into(),
            of: of.into(),
            id: id.into(),
        }));
    }
    outcome.files = amendment.erase(&found)?;
    let files = amendment.news.all().iter().filter(|it| it.record().is_none());
    let files = Vec::from_iter(files.filter(|it| it.hashes.is_disjoint(&outcome.hashes)).cloned());
    outcome.erased_files = files.iter().flat_map(|it| it.hashes.clone()).collect();
    erased.extend(files);
    outcome.is_public =
        !shown_in(&amendment.news, &amendment.view.released_versions(0)?)?.is_empty();
    Ok((outcome, erased))
}

/// The type of a version's record, and the id that the record was named by.
fn record_of(found: &Found) -> (&str, &str) {
    let withholding = &found.withholding;
    (withholding.slug.as_deref().unwrap_or_default(), withholding.named_id().unwrap_or_default())
}

/// Gives the file's hash, unless it is withheld already.
fn withhold_file(
    amendment: &mut Amendment,
    hash: Hash,
    request: &Withholding,
) -> Result<Option<Hash>> {
    let is_new = amendment.list.find(&hash).is_none();
    if is_new && !amendment.view.objects.contains(&Kind::File.key(hash))? {
        return Err(Error::NoFile(hash.to_string()));
    }
    amendment.add(Withholding { hashes: [hash].into(), ..request.clone() });
    Ok(is_new.then_some(hash))
}

/// Refuses the requests for which nothing was found, unless they are withheld already.
fn check_all_are_found(
    amendment: &Amendment,
    mut named: BTreeSet<(&str, &str)>,
    found: &[Found],
) -> Result<()> {
    let ids = found.iter().flat_map(|it| [record_of(it), (record_of(it).0, it.id())]);
    let ids = BTreeSet::from_iter(ids);
    named.retain(|&(slug, id)| !ids.contains(&(slug, id)) && !amendment.list.is_closed(slug, id));
    let Some(&(slug, _)) = named.first() else { return Ok(()) };
    if amendment.inventory()?.keys_of(slug).is_empty() {
        amendment.view.head()?.version.type_info(slug)?;
    }
    let mut ids = Vec::from_iter(named.iter().filter(|it| it.0 == slug).map(|it| it.1.to_owned()));
    Err(match ids.len() {
        1 => Error::NoRecord { slug: slug.into(), id: ids.remove(0) },
        _ => Error::NoRecords { slug: slug.into(), ids },
    })
}
