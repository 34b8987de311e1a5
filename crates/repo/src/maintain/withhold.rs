//! `withhold`: finds what a request names, and erases it.

use attestory_formats::advice::setting;
use attestory_formats::advise;
use std::collections::{BTreeMap, BTreeSet};

use attestory_store::Kind;
use attestory_tree::Hash;

use crate::model::{Error, Result, RowKey, Withholding, now};
use crate::read::{DataSet, Location, Version};
use crate::write::{Amendment, Found, Transit, amend_withholdings, shown_in};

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

impl Subject {
    fn slug(&self) -> Option<&str> {
        if let Self::Record { slug, .. } = self { Some(slug) } else { None }
    }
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

pub(crate) fn plan_withholding(data_set: &DataSet, subjects: &[Subject]) -> Result<Withheld> {
    add_requests(&mut Amendment::new(data_set)?, subjects, &Withholding::default())
}

pub(crate) fn withhold_all(
    data_set: &DataSet,
    subjects: &[Subject],
    reason: &str,
    options: &WithholdOptions,
) -> Result<Withheld> {
    Withholding::check_reason(reason)?;
    let (mut outcome, _) = amend_withholdings(data_set, |amendment| {
        // A block that cannot be read might hold the record, so a damaged store refuses.
        amendment.snapshot.check()?.into_iter().try_for_each(Err)?;
        let (created_at, reason, keep_out) = (now(), reason.into(), options.keep_out);
        add_requests(
            amendment,
            subjects,
            &Withholding { created_at, reason, keep_out, ..Default::default() },
        )
    })?;
    // The amendment has done this only if the list has changed.
    Transit::of(data_set, &data_set.snapshot()?).clear()?;
    let home = data_set.home().ok().flatten().filter(|_| outcome.is_public);
    outcome.notes.extend(home.as_ref().and_then(Location::git_warning));
    let is_hosted = outcome.is_public && data_set.server().is_ok_and(|it| it.is_some());
    if (home.is_some() || is_hosted)
        && has_unreleased_changes(&data_set.past_cancelling()).unwrap_or(false)
    {
        let note = advise!(
            "the head has changes that are not released; to erase without releasing them, publish with {}",
            setting("no_release")
        );
        outcome.notes.push(note.worded(&*data_set.wording));
    }
    Ok(outcome)
}

/// Adds a withholding like `request` for each subject.
fn add_requests(
    amendment: &mut Amendment,
    subjects: &[Subject],
    request: &Withholding,
) -> Result<Withheld> {
    if amendment.view.is_partial {
        return Err(Error::NotHeld("every version, as withholding needs".into()));
    }
    let (mut requests, mut outcome) = (BTreeMap::new(), Withheld::default());
    for subject in subjects {
        match subject {
            Subject::File(hash) => withhold_file(amendment, *hash, request)?,
            Subject::Record { slug, id } => {
                let (slug, id) = (Some(slug.clone()), Some(id.clone()));
                requests.insert(
                    (slug.clone(), id.clone()),
                    Withholding { slug, id, ..request.clone() },
                );
            }
        }
    }
    let found = amendment.search(requests.values())?;
    for found in &found {
        let Withholding { slug, id, .. } = &found.withholding;
        requests.remove(&(slug.clone(), id.clone()));
        requests.remove(&(slug.clone(), Some(found.named_id.clone())));
    }
    for slug in BTreeSet::from_iter(subjects.iter().filter_map(Subject::slug)) {
        let inventory = amendment.inventory()?;
        if inventory.keys_of(slug).is_empty() {
            amendment.view.head()?.version.type_info(slug)?;
        }
        outcome.notes.extend(
            inventory
                .unsearched_keys(slug, &found)
                .into_iter()
                .map(|key| unsearched_note(slug, key)),
        );
        outcome.notes.extend(levels_note(&amendment.view.head()?.version, slug)?);
    }
    check_none_is_left(requests.into_values())?;

    // A request that changes nothing is not recorded again.
    let is_done = |found: &Found| {
        let (slug, id) = found.withholding.record().unwrap_or_default();
        amendment.list.find(&found.sighting.hash).is_some()
            && amendment
                .list
                .of_record(slug, id)
                .any(|it| it.is_closed() && it.keep_out >= request.keep_out)
    };
    let name = |found: &Found| (found.withholding.slug.clone(), found.named_id.clone());
    let open = BTreeSet::from_iter(found.iter().filter(|it| !is_done(it)).map(name));
    for found in found.into_iter().filter(|it| open.contains(&name(it))) {
        if amendment.list.find(&found.sighting.hash).is_none()
            && found.sighting.id != found.named_id
        {
            let slug = found.withholding.slug.clone().unwrap_or_default();
            outcome.other_ids.insert(OtherId { slug, of: found.named_id, id: found.sighting.id });
        }
        outcome.files.extend(found.sighting.files);
        amendment.add(found.withholding);
    }
    outcome.files.retain(|file| amendment.list.find(file).is_none());
    outcome.hashes = amendment.news.all().iter().flat_map(|it| it.hashes.clone()).collect();
    let mut public = amendment.view.released_versions(0)?;
    public.push(amendment.view.head()?.version);
    outcome.is_public = !shown_in(&amendment.news, &public)?.is_empty();
    Ok(outcome)
}

fn withhold_file(amendment: &mut Amendment, hash: Hash, request: &Withholding) -> Result<()> {
    if !amendment.view.objects.contains(&Kind::File.key(hash))?
        && amendment.list.find(&hash).is_none()
    {
        return Err(Error::NoFile(hash.to_string()));
    }
    amendment.add(Withholding { hashes: [hash].into(), keep_out: false, ..request.clone() });
    Ok(())
}

fn levels_note(head: &Version, slug: &str) -> Result<Option<String>> {
    let description =
        head.find_type(slug).map(|_| head.description(slug)).transpose()?.unwrap_or_default();
    let ordered = description.shape.columns().find(|name| !description.levels(name).is_empty());
    Ok(ordered.map(|name| {
        format!("the schema of {slug} lists the ordered categories of {name:?}, and those stay")
    }))
}

fn unsearched_note(slug: &str, key: &RowKey) -> String {
    let ids = match key.0.columns() {
        [] => "ids of their own".into(),
        columns => format!("the key {}", columns.join(", ")),
    };
    format!(
        "some versions of {slug} have {ids}, which the erased data does not give; if it is in those under another id, withhold that id too"
    )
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

fn has_unreleased_changes(data_set: &DataSet) -> Result<bool> {
    let view = data_set.view()?;
    Ok(view.latest_release()?.map(|it| it.entry.version_hash) != Some(view.head()?.version.hash()))
}
