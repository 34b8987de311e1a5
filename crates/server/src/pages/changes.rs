use attestory_repo::{Change, RecordChange, Version};
use maud::{Markup, html};

use super::cells::{self, SHORT};
use super::{Links, page};
use crate::api::paging::{self, Cursor};
use crate::call::{Call, Scene};
use crate::reply::Answer;

const CHANGES_PER_PAGE: usize = 50;
const COLUMNS_SHOWN: usize = 60;

pub(crate) fn changes(call: &Call<'_>, scene: &Scene) -> Answer {
    let ((release, version), cursor) = (call.release(scene)?, call.query::<Cursor>("cursor")?);
    let ((base, old), links, semver) =
        (scene.before(&release)?, Links::new(call, scene, &release), release.entry.semver);
    let diff = old.diff(&version);
    let (changes, pagination) = paging::page(
        paging::changes(&diff, &cursor.clone().unwrap_or_default()),
        CHANGES_PER_PAGE,
    )?;

    let mut parts = Vec::new();
    if cursor.is_none() {
        for changed in diff.types() {
            parts.extend(match changed.schema_change() {
                Some(Change::Changed) => Some(html! { h2 { "The schema of " (changed.slug) } (cells::changed_fields(&diff.schema(&changed.slug)?)) }),
                change => change.map(|change| html! { p { "The type " b { (changed.slug) } " was " (change.as_str()) "." } }),
            });
        }
        parts.extend(
            Some(diff.metadata())
                .filter(|it| !it.is_empty())
                .map(|it| html! { h2 { "Metadata" } (cells::changed_fields(&it)) }),
        );
        parts.extend(
            Some(diff.files()?.len())
                .filter(|&count| count > 0)
                .map(|count| html! { p { "Files added or removed: " (count) "." } }),
        );
    }
    for of_type in changes.chunk_by(|a, b| a.0 == b.0) {
        parts.push(table(
            if version.find_type(&of_type[0].0).is_some() { &version } else { &old },
            of_type,
            &links,
        )?);
    }
    let title = format!("Changes in {semver}");
    let content = html! {
        header.title {
            h1 { (title) }
            p.lead { @if let Some(base) = base { "Since " (base) ". " } @else { "The first release. " } (release.entry.message.as_deref().unwrap_or("")) }
        }
        @if parts.is_empty() { p { "Nothing that is shown here changed." } }
        @for part in parts { (part) }
        @if let Some(next) = pagination["nextCursor"].as_str() { p.actions { a.button href={ "?cursor=" (next) } rel="next" { "Next" } } }
    };
    Ok(page(call.service, &title, &links.trail, true, &content))
}

fn table(version: &Version, changes: &[(String, RecordChange)], links: &Links) -> Answer<Markup> {
    let slug = &changes[0].0;
    let mut columns = cells::columns(
        version,
        slug,
        changes.iter().flat_map(|(_, it)| it.old.iter().chain(&it.new)),
    )?;
    if columns.len() > COLUMNS_SHOWN {
        let mut edited = std::collections::HashSet::new();
        for (old, new) in changes.iter().filter_map(|(_, it)| it.old.as_ref().zip(it.new.as_ref()))
        {
            let [old, new] = [old, new].map(cells::fields);
            edited.extend(
                old.keys()
                    .chain(new.keys())
                    .filter(|name| old.get(*name) != new.get(*name))
                    .cloned(),
            );
        }
        columns.sort_by_key(|name| !edited.contains(name));
        columns.truncate(COLUMNS_SHOWN);
    }
    let row = |change: &RecordChange| {
        let [old, new] = [&change.old, &change.new]
            .map(|side| side.as_ref().map(cells::fields).unwrap_or_default());
        let is_withheld = change.old.iter().chain(&change.new).any(|it| it.data.is_none());
        html! { tr {
            td { span { @match change.change() { Change::Added => ins { "added" }, Change::Removed => span.removed { "removed" }, Change::Changed => "changed" } } }
            td { a href=(links.record(slug, &change.id)) { (change.id) } }
            @if is_withheld { td.faint colspan=(columns.len().max(1)) { "Withheld" } }
            @else { @for name in &columns { td { @match (old.get(name).map(String::as_str), new.get(name).map(String::as_str)) {
                (Some(old), Some(new)) if old == new => span.faint { (cells::text(new, SHORT)) },
                (old, new) => span.marked { (cells::change(old, new, SHORT)) },
            } } } }
        } }
    };
    Ok(html! {
        h2 { (slug) }
        div.scroll { table { thead { tr { th { "Change" } th { "id" } @for name in &columns { th { (name) } } } } tbody { @for (_, change) in changes { (row(change)) } } } }
    })
}
