//! The pages of a type's records, and of one record.

use attestory_pages::{Jump, RecordEvent, RecordPage, RecordsPage, Standing};
use attestory_repo::{Access, Record, RecordChange, Release, Version};

use super::rows::{columns, edits, row};
use super::within_release;
use crate::api::changes::events;
use crate::api::paging;
use crate::api::records::skipping;
use crate::call::{Call, Scene};
use crate::reply::{Answer, Refusal};

/// A history shows the changed fields of so much of its newest data.
const HISTORY_BYTES: usize = 512 << 10;

pub(crate) fn records(call: &Call<'_>, scene: &Scene) -> Answer {
    let ((release, version), slug) = (call.release(scene)?, call.parameter("type"));
    let total = version.type_info(slug)?.count();
    let jump = call
        .query::<String>("from")?
        .map(|id| version.get(slug, &id).map(|found| Jump { id, is_found: found.is_some() }))
        .transpose()?;
    let offset = match &jump {
        Some(jump) => version.count_through(slug, &jump.id)? - u64::from(jump.is_found),
        None => call.query("offset")?.unwrap_or(0),
    };
    let offset = offset.min(total.saturating_sub(1));
    let all = paging::records(&version, Some(slug), &skipping(&version, Some(slug), offset)?);
    let rows = Vec::from_iter(paging::page(all, RecordsPage::ROWS as usize)?.0.iter().map(row));
    let page = RecordsPage {
        slug,
        columns: columns(&version, slug, rows.iter())?,
        rows,
        offset,
        total,
        jump,
    };
    within_release(call, scene, &release, |links| page.to_html(links))
}

pub(crate) fn record(call: &Call<'_>, scene: &Scene) -> Answer {
    let ((release, version), slug) = (call.release(scene)?, call.parameter("type"));
    let id = call.query::<String>("id")?.ok_or_else(Refusal::not_found)?;
    let record = version.get(slug, &id)?;
    let (events, has_older_history) = events(scene, slug, &id, release.index, HISTORY_BYTES)?;
    if record.is_none() && events.is_empty() {
        return Err(Refusal::not_found());
    }
    let event = |(release, it): (Release, RecordChange)| RecordEvent {
        as_of: release.other_date().map(ToString::to_string),
        entry: release.entry,
        change: it.change().as_str(),
        edits: edits(&it.fields()),
    };
    let row = record.as_ref().map(row);
    let page = RecordPage {
        slug,
        id: &id,
        standing: standing(&version, slug, record.as_ref())?,
        columns: if row.is_some() { columns(&version, slug, row.iter())? } else { Vec::new() },
        fields: row.and_then(|row| row.fields).unwrap_or_default(),
        history: events.into_iter().map(event).collect(),
        has_older_history,
        key: scene.view.key().to_string(),
    };
    within_release(call, scene, &release, |links| page.to_html(links))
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
