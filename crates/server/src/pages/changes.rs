//! The page of what a release changed.

use attestory_pages::{ChangedRow, ChangedTable, ChangesPage, Note};
use attestory_repo::{Change, Diff, RecordChange};

use super::rows::{columns, edits, row};
use super::within_release;
use crate::api::paging::{self, Cursor};
use crate::call::{Call, Scene};
use crate::reply::Answer;

const CHANGES_PER_PAGE: usize = 50;

pub(crate) fn changes(call: &Call<'_>, scene: &Scene) -> Answer {
    let ((release, version), cursor) = (call.release(scene)?, call.query::<Cursor>("cursor")?);
    let diff = scene.before(&release)?.1.diff(&version);
    let all = paging::changes(&diff, &cursor.clone().unwrap_or_default());
    let (changes, pagination) = paging::page(all, CHANGES_PER_PAGE)?;
    let tables = changes.chunk_by(|(a, _), (b, _)| a == b).map(|of_type| table(&diff, of_type));
    let page = ChangesPage {
        entry: release.entry.clone(),
        notes: if cursor.is_none() { notes(&diff)? } else { Vec::new() },
        tables: tables.collect::<Answer<_>>()?,
        next: pagination["nextCursor"].as_str().map(String::from),
    };
    within_release(call, scene, &release, |links| page.to_html(links))
}

fn notes(diff: &Diff) -> Answer<Vec<Note>> {
    let mut notes = Vec::new();
    for changed in diff.types() {
        notes.extend(match changed.schema_change() {
            Some(Change::Changed) => Some(Note::Schema {
                edits: edits(&diff.schema(&changed.slug)?),
                slug: changed.slug,
            }),
            change => {
                change.map(|change| Note::Type { slug: changed.slug, change: change.as_str() })
            }
        });
    }
    let (metadata, files) = (diff.metadata(), diff.files()?.len());
    notes.extend((!metadata.is_empty()).then(|| Note::Metadata(edits(&metadata))));
    notes.extend((files > 0).then_some(Note::Files(files)));
    Ok(notes)
}

fn table(diff: &Diff, changes: &[(String, RecordChange)]) -> Answer<ChangedTable> {
    let ([old, new], slug) = (diff.versions(), changes[0].0.clone());
    let version = if new.find_type(&slug).is_some() { new } else { old };
    let rows = Vec::from_iter(changes.iter().map(|(_, it)| ChangedRow {
        old: it.old.as_ref().map(row),
        new: it.new.as_ref().map(row),
    }));
    Ok(ChangedTable {
        columns: columns(version, &slug, rows.iter().flat_map(ChangedRow::sides))?,
        slug,
        rows,
    })
}
