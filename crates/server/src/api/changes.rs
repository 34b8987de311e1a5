//! What differs between versions, and manifests.

use std::collections::BTreeMap;

use attestory_repo::{Access, Change, Record, RecordChange, Release, Version};
use serde_json::{Value, json};

use super::paging::{self, Cursor};
use crate::call::{Call, Scene};
use crate::reply::{Answer, JSON, Refusal, Reply};

const RELEASES_IN_HISTORY: usize = 500;
const FILES_IN_MANIFEST: usize = 25_000;

fn word(change: Change) -> &'static str {
    if change == Change::Changed { "updated" } else { change.as_str() }
}

/// The releases up to `last` that changed a record, oldest first, and whether older ones may have.
/// The newest keep their data, up to `data_bytes` in all. Given `names`, columns are called as they
/// are in that version, and a rename is no change.
pub(crate) fn events(
    scene: &Scene,
    (slug, id): (&str, &str),
    last: u64,
    names: Option<&Version>,
    mut data_bytes: usize,
) -> Answer<(Vec<(Release, RecordChange)>, bool)> {
    let releases =
        scene.view.releases().rev().filter(|it| it.as_ref().map_or(true, |it| it.index <= last));
    let mut states = releases.map(|release| {
        let release = release?;
        let version = scene.view.version(release.entry.version_hash)?;
        record_in(&version, slug, id).map(|record| (release, version, record.map(|it| it.hash)))
    });
    let (mut events, mut later) = (Vec::new(), states.next().transpose()?);
    for _ in 0..RELEASES_IN_HISTORY {
        let Some((release, new, hash)) = later else { break };
        later = match states.next().transpose() {
            // A shallow clone cannot tell what its oldest release changed.
            Err(attestory_repo::Error::NotHeld(_)) => {
                later = Some((release, new, hash));
                break;
            }
            earlier => earlier?,
        };
        if later.as_ref().and_then(|(.., hash)| *hash) == hash {
            continue;
        }
        let diff = later.as_ref().map_or(new.emptied(), |(_, old, _)| old.clone()).diff(&new);
        let diff = names.map_or(diff.clone(), |names| diff.in_names_of(names));
        let Some(mut change) = diff.record(slug, id)? else { continue };
        for record in change.old.iter_mut().chain(&mut change.new) {
            data_bytes = data_bytes.saturating_sub(record.data.as_ref().map_or(0, String::len));
            record.data.take_if(|_| data_bytes == 0);
        }
        events.push((release, change));
    }
    events.reverse();
    Ok((events, later.is_some()))
}

/// A record's history goes through versions that lack its type, which is no error there.
fn record_in(version: &Version, slug: &str, id: &str) -> attestory_repo::Result<Option<Record>> {
    version.find_type(slug).map_or(Ok(None), |_| version.find_record(slug, id))
}

pub(crate) fn history(call: &Call<'_>, scene: &Scene) -> Answer {
    let (slug, id) = (call.parameter("type"), call.parameter("id"));
    let (events, truncated) = events(scene, (slug, id), u64::MAX, None, 0)?;
    if events.is_empty() && record_in(&scene.release("latest")?.1, slug, id)?.is_none() {
        return Err(Refusal::not_found());
    }
    let changes = events.iter().map(|(Release { entry, .. }, change)| {
        let hash = change.new.as_ref().map(|it| it.hash);
        json!({"seq": entry.seq, "semver": entry.semver, "createdAt": entry.created_at, "change": word(change.change()), "hash": hash})
    });
    Ok(Reply::json(
        &json!({"type": slug, "id": id, "changes": Vec::from_iter(changes), "truncated": truncated}),
    ))
}

/// The arrays `added`, `updated` and `removed`.
fn sort_by_change<T>(
    changes: &[(String, RecordChange)],
    describe: impl Fn(&RecordChange, Value) -> T,
) -> BTreeMap<&'static str, Vec<T>> {
    let mut lists = BTreeMap::from(["added", "updated", "removed"].map(|word| (word, Vec::new())));
    for (slug, change) in changes {
        let item = describe(change, json!({"id": change.id, "type": slug}));
        lists.entry(word(change.change())).or_default().push(item);
    }
    lists
}

/// An object that has members, with one more, whose value is JSON text. As a `Value`, a record's
/// data could take a hundred times its size.
fn with_member(mut object: String, name: &str, value: &str) -> String {
    object.pop();
    format!(r#"{object},"{name}":{value}}}"#)
}

pub(crate) fn diff(call: &Call<'_>, scene: &Scene) -> Answer {
    let ((release, version), cursor) = (call.release(scene)?, call.query::<Cursor>("cursor")?);
    let (from, old) = call
        .release_in_query(scene, "from")?
        .map_or_else(|| scene.before(&release), |(it, old)| Ok((Some(it.entry.semver), old)))?;
    let diff = old.diff(&version);
    let is_move = |it: &RecordChange| {
        it.old.as_ref().zip(it.new.as_ref()).is_some_and(|(old, new)| old.hash == new.hash)
    };
    let start = cursor.clone().unwrap_or_default();
    let changes =
        paging::changes(&diff, &start).filter(|it| !it.as_ref().is_ok_and(|(_, it)| is_move(it)));
    let (changes, pagination) = paging::page(changes, call.limit(500, 5000)?)?;
    let lists =
        sort_by_change(&changes, |change, item| match change.new.as_ref().map(|it| &it.data) {
            Some(Some(data)) => with_member(item.to_string(), "data", data),
            Some(None) => {
                with_member(with_member(item.to_string(), "data", "null"), "withheld", "true")
            }
            None => item.to_string(),
        });
    let files = if cursor.is_none() { diff.files()? } else { Vec::new() };
    let [added, removed] = [Change::Added, Change::Removed]
        .map(|kind| files.iter().filter(|it| it.change == kind).count());
    let meta = json!({
        "schemaChanged": diff.types().iter().any(|it| it.schema_change().is_some()),
        "metadataChanged": old.root().metadata != version.root().metadata,
        "filesAdded": added, "filesRemoved": removed,
    });
    let rest =
        json!({"from": from, "to": release.entry.semver, "meta": meta, "pagination": pagination});
    let add = |object, (word, items): (_, Vec<_>)| {
        with_member(object, word, &format!("[{}]", items.join(",")))
    };
    Ok(Reply::new(JSON, lists.into_iter().fold(rest.to_string(), add)))
}

fn identify(record: &Record, item: &mut Value) {
    item["hash"] = json!(record.hash);
    if record.access == Access::Private {
        item["private"] = true.into();
    }
}

pub(crate) fn manifest(call: &Call<'_>, scene: &Scene) -> Answer {
    let ((release, version), cursor, limit) =
        (call.release(scene)?, call.query::<Cursor>("cursor")?, call.limit(10_000, 25_000)?);
    let files = if cursor.is_none() { version.files()? } else { Vec::new() };
    let mut value = json!({
        "semver": release.entry.semver, "hash": version.hash(),
        "schemas": Value::from_iter(version.types().into_iter().map(|it| (it.slug, json!(it.schema)))),
        "files": Vec::from_iter(files.iter().take(FILES_IN_MANIFEST).map(|it| it.hash)),
        "filesTruncated": files.len() > FILES_IN_MANIFEST,
    });
    let cursor = cursor.unwrap_or_default();
    let Some((since, old)) = call.release_in_query(scene, "since")? else {
        let (records, pagination) = paging::page(paging::records(&version, None, &cursor), limit)?;
        let describe = |record: &Record| {
            let mut item = json!({"id": record.id, "type": record.slug});
            identify(record, &mut item);
            item
        };
        (value["records"], value["pagination"]) =
            (records.iter().map(describe).collect(), pagination);
        return Ok(Reply::json(&value));
    };
    let (changes, pagination) = paging::page(paging::changes(&old.diff(&version), &cursor), limit)?;
    let delta = sort_by_change(&changes, |RecordChange { old, new, .. }, mut item| {
        new.iter().chain(old).take(1).for_each(|record| identify(record, &mut item));
        if let (Some(old), Some(new)) = (old, new) {
            item["previousHash"] = json!(old.hash);
            if old.access != new.access {
                item["previousPrivate"] = (old.access == Access::Private).into();
            }
        }
        item
    });
    (value["since"], value["delta"], value["pagination"]) =
        (json!(since.entry.semver), json!(delta), pagination);
    Ok(Reply::json(&value))
}
