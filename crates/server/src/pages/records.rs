use attestory_repo::page::{grouped, url_part};
use attestory_repo::{Access, Release};
use maud::html;

use super::cells::{self, LONG, SHORT};
use super::{Links, page};
use crate::api::changes::events;
use crate::api::paging;
use crate::api::records::skipping;
use crate::call::{Call, Scene};
use crate::reply::{Answer, Refusal};

const RECORDS_PER_PAGE: u64 = 50;
const COLUMNS_SHOWN: usize = 60;
/// A history shows the changed fields of so much of its newest data.
const HISTORY_BYTES: usize = 512 << 10;

pub(crate) fn records(call: &Call<'_>, scene: &Scene) -> Answer {
    let ((release, version), slug) = (call.release(scene)?, call.parameter("type"));
    let (total, links, from) = (
        version.type_info(slug)?.count(),
        Links::new(call, scene, &release),
        call.query::<String>("from")?,
    );
    let is_found = from.as_ref().map(|id| version.get(slug, id)).transpose()?.flatten().is_some();
    let offset = match &from {
        Some(id) => version.count_through(slug, id)? - u64::from(is_found),
        None => call.query("offset")?.unwrap_or(0),
    };
    let offset = offset.min(total.saturating_sub(1));
    let (records, _) = paging::page(
        paging::records(&version, Some(slug), &skipping(&version, Some(slug), offset)?),
        RECORDS_PER_PAGE as usize,
    )?;
    let (mut columns, end) =
        (cells::columns(&version, slug, records.iter())?, offset + records.len() as u64);
    columns.truncate(COLUMNS_SHOWN);
    let rows = Vec::from_iter(records.iter().map(|record| (record, cells::fields(record))));
    let is_numeric = |name: &String| {
        rows.iter().all(|(_, fields)| {
            fields
                .get(name)
                .is_none_or(|it| it.starts_with(|c: char| c == '-' || c.is_ascii_digit()))
        })
    };
    let columns = Vec::from_iter(columns.iter().map(|name| (name, is_numeric(name))));

    let turn = html! {
        @if offset > 0 { a.button href={ "?offset=" (offset.saturating_sub(RECORDS_PER_PAGE)) } rel="prev" { "Previous" } }
        @if end < total { a.button href={ "?offset=" (end) } rel="next" { "Next" } }
    };
    let content = html! {
        header.title {
            h1 { (slug) }
            p.lead { "Records " (grouped(total.min(offset + 1))) " to " (grouped(end)) " of " (grouped(total)) ", in " (release.entry.semver) }
        }
        form.actions { input name="from" value=[&from] placeholder="Jump to an id" aria-label="Jump to an id"; button { "Go" } (turn) }
        @if let Some(id) = from.as_ref().filter(|_| !is_found) {
            p { "No record has the id “" (id) "”, so this starts at the nearest. " a href={ (links.release) "/proof/" (url_part(slug)) "?id=" (url_part(id)) } { "Download a proof of its absence" } "." }
        }
        div.scroll { table {
            thead { tr { th { "id" } @for (name, is_numeric) in &columns { th.number[*is_numeric] { (name) } } } }
            tbody { @for (record, fields) in &rows { tr {
                td { a href=(links.record(slug, &record.id)) { (record.id) } @if record.access == Access::Private { " " span.faint { "private" } } }
                @if record.data.is_none() { td.faint colspan=(columns.len().max(1)) { "Withheld" } }
                @else { @for (name, is_numeric) in &columns { td.number[*is_numeric] { span { @if let Some(value) = fields.get(*name) { (cells::text(value, SHORT)) } } } } }
            } } }
        } }
        p.actions { (turn) }
    };
    Ok(page(call.service, slug, &links.trail, true, &content))
}

pub(crate) fn record(call: &Call<'_>, scene: &Scene) -> Answer {
    let ((release, version), slug) = (call.release(scene)?, call.parameter("type"));
    let (id, mut links) = (
        call.query::<String>("id")?.ok_or_else(Refusal::not_found)?,
        Links::new(call, scene, &release),
    );
    let (record, (events, is_truncated)) =
        (version.get(slug, &id)?, events(scene, slug, &id, release.index, HISTORY_BYTES)?);
    if record.is_none() && events.is_empty() {
        return Err(Refusal::not_found());
    }
    let fields = record.as_ref().map(cells::fields).unwrap_or_default();
    let columns =
        if record.is_some() { cells::columns(&version, slug, record.iter())? } else { Vec::new() };
    let withheld = record
        .as_ref()
        .filter(|it| it.data.is_none())
        .map(|it| version.withheld_reason(&it.hash))
        .transpose()?
        .flatten();
    let is_provable =
        withheld.is_none() && record.as_ref().is_none_or(|it| it.access == Access::Public);
    let file = |name: &String| cells::file(fields.get(name)?);
    let content = html! {
        header.title {
            h1 { (id) }
            p.lead { @if record.is_some() { "A record of " } @else { "No longer a record of " } (slug) ", in " (release.entry.semver) }
        }
        @if let Some(reason) = withheld { p { "Its data has been withheld: " (reason) } }
        table.fields { @for name in &columns { tr { th { (name) } td {
            @if let Some(file) = file(name) { a href={ (links.api) "/files/" (url_part(&file)) } { "Download the file" } }
            @else if let Some(value) = fields.get(name) { (cells::text(value, LONG)) }
        } } } }
        @if is_provable {
            h2 { "Proof" }
            p { "This file shows that the record is " @if record.is_none() { "not " } "in " (release.entry.semver) ". Anyone can check it offline, with the verifier key." }
            p.actions { a.button href={ (links.release) "/proof/" (url_part(slug)) "?id=" (url_part(&id)) } { "Download the proof" } }
            pre { "attestory verify proof.json --key '" (scene.view.key().to_string().replace('\'', r"'\''")) "'" }
        }
        h2 { "History" }
        ol.releases { @for (Release { entry, .. }, change) in events.iter().rev() { li {
            a.semver href={ (links.collection) "/releases/" (entry.semver) "/record/" (url_part(slug)) "?id=" (url_part(&id)) } { (entry.semver) }
            time { (format!("{:.10}", entry.created_at)) }
            span { (change.change().as_str()) }
            (cells::changed_fields(&change.fields()))
        } } }
        @if is_truncated { p.faint { "Earlier releases are not shown." } }
    };
    links.trail.extend(version.find_type(slug).map(|_| (slug.to_owned(), links.records(slug))));
    Ok(page(call.service, &id, &links.trail, false, &content))
}
