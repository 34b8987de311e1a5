//! The pages of a type's records, and of one record.

use std::collections::BTreeMap;

use attestory_pages::{Jump, RecordEvent, RecordPage, RecordsPage, Standing};
use attestory_repo::internal::grid_of;
use attestory_repo::{Access, Error, Record, RecordChange, Release, Version};
use attestory_tree::Hash;
use attestory_tree::json::{Parser, Rules};
use attestory_tree::record::file_references;

use super::rows::{described, shown};
use super::within_release;
use crate::api::changes::events;
use crate::api::paging;
use crate::api::records::skipping;
use crate::call::{Call, Scene};
use crate::reply::{Answer, Refusal};

/// A history shows the changed fields of so much of its newest data.
const HISTORY_BYTES: usize = 16 << 20;

pub(crate) fn records(call: &Call<'_>, scene: &Scene) -> Answer {
    let ((release, version), slug) = (call.release(scene)?, call.parameter("type"));
    let total = version.type_info(slug)?.count();
    let jump = call.query::<String>("from")?.map(|id| jump(&version, slug, &id)).transpose()?;
    let offset = match &jump {
        Some(jump) => version.count_through(slug, &jump.id)? - u64::from(jump.is_found),
        None => call.query("offset")?.unwrap_or(0),
    };
    let offset = offset.min(total.saturating_sub(1));
    let all = paging::records(&version, Some(slug), &skipping(&version, Some(slug), offset)?);
    let grid = grid_of(&version, slug, all.take(RecordsPage::ROWS as usize))?;
    let first_column = call.query("column")?.unwrap_or(0);
    let page = RecordsPage { slug, grid, offset, total, first_column, jump };
    within_release(call, scene, &release, |links| page.to_html(links))
}

/// Finds an id as it was typed, or else without spaces around it and in either case.
fn jump(version: &Version, slug: &str, typed: &str) -> Answer<Jump> {
    let trimmed = typed.trim();
    for id in [typed.into(), trimmed.into(), trimmed.to_uppercase(), trimmed.to_lowercase()] {
        if version.find_record(slug, &id)?.is_some() {
            return Ok(Jump { id, is_found: true });
        }
    }
    Ok(Jump { id: trimmed.into(), is_found: false })
}

pub(crate) fn record(call: &Call<'_>, scene: &Scene) -> Answer {
    let ((release, version), slug) = (call.release(scene)?, call.parameter("type"));
    let id = call.query::<String>("id")?.ok_or_else(Refusal::not_found)?;
    let (record, table) = (version.find_record(slug, &id)?, described(&version, slug)?);
    let (events, has_older_history) =
        events(scene, (slug, &id), release.index, Some(&version), HISTORY_BYTES)?;
    if record.is_none() && events.is_empty() {
        return Err(Refusal::not_found());
    }
    let event = |(release, change): (Release, RecordChange)| {
        Ok(RecordEvent {
            as_of: release.other_date().map(ToString::to_string),
            entry: release.entry,
            change: shown(&version, &table, &change)?,
        })
    };
    let history = events.into_iter().map(event).collect::<Answer<_>>()?;
    let standing = standing(&version, slug, record.as_ref())?;
    let data = record.and_then(|record| record.data);
    let page = RecordPage {
        slug,
        id: &id,
        standing,
        columns: table.shape.columns().map(String::from).collect(),
        files: files(&version, data.as_deref().unwrap_or("null"))?,
        data,
        is_whole: call.query("whole")?.unwrap_or(false),
        history,
        has_older_history,
        key: scene.view.key().to_string(),
    };
    within_release(call, scene, &release, |links| page.to_html(links))
}

/// The files that some data references, each with the end of a sentence on why it cannot be had.
fn files(version: &Version, data: &str) -> Answer<BTreeMap<Hash, Option<String>>> {
    let hashes =
        Parser::default().parse(data, Rules::Stored).map(file_references).unwrap_or_default();
    let obstacle = |hash| match version.file(hash)?.map(|file| version.read_file(&file).map(drop)) {
        Some(Ok(())) => Ok((hash, None)),
        Some(Err(Error::Withheld { reason, .. })) => {
            Ok((hash, Some(format!("is withheld: {reason}"))))
        }
        None | Some(Err(Error::NotHeld(_))) => Ok((hash, Some("is not in this copy.".into()))),
        Some(Err(error)) => Err(error.into()),
    };
    hashes.into_iter().map(obstacle).collect()
}

fn standing(version: &Version, slug: &str, record: Option<&Record>) -> Answer<Standing> {
    Ok(match record {
        None if version.find_type(slug).is_none() => Standing::TypeRemoved,
        None => Standing::Removed,
        Some(Record { data: None, hash, .. }) => {
            Standing::Withheld(version.withheld_reason(hash)?.unwrap_or_default())
        }
        Some(Record { access: Access::Private, .. }) => Standing::Private,
        Some(_) => Standing::Public,
    })
}
