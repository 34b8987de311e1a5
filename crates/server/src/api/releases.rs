//! Collections, their versions, schemas and log.

use attestory_repo::{Release, Version, View};
use serde_json::{Value, json};

use crate::call::{Call, Scene};
use crate::reply::{Answer, Reply};

/// The collection's `collection.json`.
pub(crate) fn description(scene: &Scene) -> Answer<Value> {
    let (version, collection) = (scene.latest_version()?, &scene.collection);
    let mut value = scene.view.underlay_collection(version.as_ref());
    value["owner"] = json!({"id": collection.owner, "did": null, "handle": collection.owner, "name": collection.owner});
    (value["slug"], value["visibility"]) =
        (json!(collection.slug), json!(if collection.is_public { "public" } else { "private" }));
    Ok(value)
}

pub(crate) fn collections(call: &Call<'_>) -> Answer {
    let listed =
        call.collections().map(|it| json!({"id": it.id, "owner": it.owner, "slug": it.slug}));
    Ok(Reply::json(&listed.collect()))
}

pub(crate) fn collection(_: &Call<'_>, scene: &Scene) -> Answer {
    let (mut value, head) =
        (description(scene)?, scene.view.latest_release()?.map(|release| release.entry));
    value["createdAt"] = json!(scene.collection.created_at);
    value["updatedAt"] =
        json!(head.as_ref().map_or(&scene.collection.created_at, |entry| &entry.created_at));
    value["versionCount"] = json!(head.as_ref().map_or(0, |entry| entry.seq));
    value["head"] =
        json!(head.map(|entry| json!({"semver": entry.semver, "hash": entry.version_hash})));
    value["verifierKey"] = scene.view.key().to_string().into();
    Ok(Reply::json(&value))
}

pub(crate) fn summary(
    view: &View,
    release @ Release { entry, as_of, .. }: &Release,
    version: &Version,
) -> attestory_repo::Result<Value> {
    let (types, (file_count, file_bytes)) = (version.types(), version.file_totals()?);
    Ok(json!({
        "semver": entry.semver, "hash": entry.version_hash, "baseSemver": entry.base_semver,
        "message": entry.message, "appId": entry.app_id, "createdAt": entry.created_at, "ark": null,
        "asOf": as_of.as_ref().map_or(json!(entry.created_at), |date| json!(date)),
        "retracted": view.retraction(release)?.map(|it| json!({"reason": it.reason, "createdAt": it.created_at})),
        "recordCount": types.iter().map(|info| info.count()).sum::<u64>(),
        "fileCount": file_count,
        "totalBytes": file_bytes + types.iter().map(|info| info.public.bytes + info.private.bytes).sum::<u64>(),
        "typeCounts": Value::from_iter(types.iter().map(|info| (&info.slug, info.count()))),
    }))
}

pub(crate) fn versions(call: &Call<'_>, scene: &Scene) -> Answer {
    let releases = scene
        .view
        .releases()
        .rev()
        .skip(call.query("offset")?.unwrap_or(0))
        .take(call.limit(50, 500)?);
    let summaries = releases.map(|release| {
        release
            .and_then(|it| summary(&scene.view, &it, &scene.view.version(it.entry.version_hash)?))
    });
    Ok(Reply::json(&summaries.collect::<Result<_, _>>()?))
}

pub(crate) fn schemas_by_type(version: &Version) -> attestory_repo::Result<Value> {
    version
        .types()
        .into_iter()
        .map(|info| Ok((info.slug.clone(), version.schema(&info.slug)?)))
        .collect()
}

pub(crate) fn version(call: &Call<'_>, scene: &Scene) -> Answer {
    let (release, version) = call.release(scene)?;
    let mut value = summary(&scene.view, &release, &version)?;
    (value["metadata"], value["schemas"]) =
        (json!(version.root().metadata), schemas_by_type(&version)?);
    Ok(Reply::json(&value))
}

pub(crate) fn schemas(call: &Call<'_>, scene: &Scene) -> Answer {
    // Schemas are always given as they were published.
    call.query::<bool>("raw")?;
    let (release, version) =
        call.release_in_query(scene, "version")?.map_or_else(|| scene.release("latest"), Ok)?;
    let listed = version.types().into_iter().map(|it| {
        Ok(json!({"slug": it.slug, "schemaHash": it.schema, "schema": version.schema(&it.slug)?}))
    });
    Ok(Reply::json(
        &json!({"semver": release.entry.semver, "schemas": listed.collect::<Answer<Value>>()?}),
    ))
}

pub(crate) fn log(call: &Call<'_>, scene: &Scene) -> Answer {
    let after = call.query::<u64>("after")?.unwrap_or(0);
    let entries = scene.view.releases().map(|release| release.map(|it| it.entry));
    let entries = entries
        .filter(|entry| entry.as_ref().map_or(true, |it| it.seq > after))
        .take(call.limit(1000, 1000)?);
    let head = scene.view.latest_release()?.map(|Release { entry, .. }| json!({"entryHash": entry.hash(), "seq": entry.seq, "versionHash": entry.version_hash}));
    Ok(Reply::json(
        &json!({"collection": description(scene)?, "head": head, "entries": entries.collect::<Result<Vec<_>, _>>()?}),
    ))
}
