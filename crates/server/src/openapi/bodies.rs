//! What the routes take and give, in a shorthand that expands to JSON Schema.
//!
//! A string is types with `|` between, or the name of a component. An array holds the shorthand of
//! its items. An object has that of each member, and a name that ends in `?` is optional.

use serde_json::{Map, Value, json};

use crate::reply::{BYTES, JSON, NDJSON};

fn expand(short: &Value) -> Value {
    match short {
        Value::String(name) if name.starts_with(char::is_uppercase) => {
            json!({"$ref": format!("#/components/schemas/{name}")})
        }
        Value::String(types) if types != "any" => json!({"type": Vec::from_iter(types.split('|'))}),
        Value::Array(items) => json!({"type": "array", "items": items.first().map(expand)}),
        Value::Object(members) => {
            let properties =
                members.iter().map(|(name, it)| (name.trim_end_matches('?'), expand(it)));
            let required = Vec::from_iter(members.keys().filter(|name| !name.ends_with('?')));
            json!({"type": "object", "properties": Value::from_iter(properties), "required": required})
        }
        _ => json!({}),
    }
}

fn with(mut object: Value, more: &Value) -> Value {
    more.as_object().into_iter().flatten().for_each(|(name, it)| object[name] = it.clone());
    object
}

fn description() -> Value {
    json!({
        "id": "string", "slug": "string", "name": "string", "description": "string|null",
        "visibility": "string", "ark": "null",
        "owner": {"id": "string", "did": "null", "handle": "string", "name": "string"},
        "keys": [{"id": "string", "alg": "string", "publicKey": "string"}],
    })
}

fn summary() -> Value {
    json!({
        "semver": "string", "hash": "string", "baseSemver": "string|null",
        "message": "string|null", "appId": "string|null", "createdAt": "string", "ark": "null",
        "retracted": "object|null", "recordCount": "integer", "fileCount": "integer", "totalBytes": "integer",
        "typeCounts": "object", "asOf": "string",
    })
}

fn record() -> Value {
    json!({"id": "string", "type": "string", "data": "any", "hash": "string", "private?": "boolean"})
}

pub(super) fn components() -> Map<String, Value> {
    let all = [
        ("Description", description()),
        ("Summary", summary()),
        ("Record", record()),
        (
            "Pagination",
            json!({
                "limit": "integer", "hasMore": "boolean", "nextCursor": "string|null",
                "total?": "integer",
            }),
        ),
        (
            "Change",
            json!({"id": "string", "type": "string", "data?": "any", "withheld?": "boolean"}),
        ),
        (
            "Listed",
            json!({
                "id": "string", "type": "string", "hash": "string", "private?": "boolean",
                "previousHash?": "string", "previousPrivate?": "boolean",
            }),
        ),
        (
            "Committed",
            json!({
                "semver": "string", "hash": "string", "recordCount": "integer", "fileCount": "integer",
                "changes": {"added": "integer", "removed": "integer", "updated": "integer"},
                "returned?": [{"type": "string", "id": "string", "fate": "string"}],
            }),
        ),
        (
            "Withholding",
            json!({
                "createdAt": "string", "type?": "string", "id?": "string", "hashes": ["string"],
                "reason": "string", "keepOut?": "boolean",
            }),
        ),
        (
            "Error",
            json!({
                "error": "string", "hint?": "string", "allow?": "string", "currentVersion?": "string|null",
                "hash?": "string|null", "status?": "string", "statusCode?": "integer",
                "cause?": "object", "filesNeeded?": ["string"], "totalErrors?": "integer",
                "validationErrors?": [
                    {"message": "string", "line?": "integer", "code?": "string", "record?": "string"}
                ],
            }),
        ),
    ];
    all.iter().map(|(name, short)| (name.to_string(), expand(short))).collect()
}

fn content(media_type: &str, short: &Value) -> Value {
    json!({media_type: {"schema": expand(short)}})
}

/// The content of a route's request, if it takes one. For NDJSON it is that of a line.
pub(super) fn request(route: &str) -> Option<Value> {
    let (media_type, short) = match route {
        "openPush" => (
            JSON,
            json!({
                "base?": "string|null", "schemas?": "object", "metadata?": "object|null",
                "metadata_patch?": "object", "files?": {"add?": ["string"], "remove?": ["string"]},
                "message?": "string", "app_id?": "string", "strip_unknown_fields?": "boolean",
                "new_rows?": "string", "public_columns?": "boolean",
            }),
        ),
        "pushRecords" => (
            NDJSON,
            json!({"id": "string", "type": "string", "data": "any", "private?": "boolean"}),
        ),
        "proveToken" => (JSON, json!({"token": "string", "origin": "string", "nonce": "string"})),
        "pushDeletes" => (NDJSON, json!({"id": "string", "type": "string"})),
        "putFile" | "putDraftsSegment" => (BYTES, Value::Null),
        "pushBranches" => (
            JSON,
            json!({
                "secrets?": ["object"], "withholdings?": ["Withholding"], "branches?": "object",
                "parcel?": {"epoch": "integer", "layers": [{
                    "entries": "integer", "index": ["string"],
                    "segments": [{"name": "string", "bytes": "integer"}],
                }]},
            }),
        ),
        "release" => (
            JSON,
            json!({
                "rev?": "string|null", "message?": "string|null", "appId?": "string|null",
                "each?": "boolean", "noRelease?": "boolean", "skipChecks?": "boolean",
            }),
        ),
        "retract" => ("application/json", json!({"semver": "string", "reason": "string"})),
        "withhold" => (
            JSON,
            json!({
                "records?": [{"type": "string", "id": "string"}], "files?": ["string"],
                "reason": "string", "keepOut?": "boolean",
            }),
        ),
        _ => return None,
    };
    Some(content(media_type, &short))
}

/// The statuses with which a route succeeds, and the content of each.
pub(super) fn responses(route: &str) -> Vec<(u16, Value)> {
    let any_of =
        |media_types: &[&str]| Value::from_iter(media_types.iter().map(|&it| (it, json!({}))));
    let push = json!({"session_id": "string", "status": "string"});
    let content = match route {
        "commitPush" => {
            return vec![(201, content(JSON, &json!("Committed"))), (202, content(JSON, &push))];
        }
        "putFile" => {
            return vec![(201, content(JSON, &json!({"hash": "string", "size": "integer"})))];
        }
        "putDraftsSegment" => return vec![(201, content(JSON, &json!({"size": "integer"})))],
        "getSiteFile" | "pageSiteFile" | "getDraftsSegment" => {
            return vec![(200, any_of(&["*/*"])), (206, any_of(&["*/*"]))];
        }
        "abandonPush" => content(JSON, &push),
        "streamRecords" => content(NDJSON, &json!("Record")),
        "metrics" => any_of(&["text/plain"]),
        "streamPublicRecords" => any_of(&["application/gzip"]),
        "getFile" => any_of(&[BYTES]),
        "getExport" => any_of(&["application/gzip", "application/x-tar"]),
        "getPack" => any_of(&["application/x-tar"]),
        "getTable" => any_of(&["text/csv", NDJSON, "application/vnd.apache.parquet"]),
        page if page.ends_with("Page") => any_of(&["text/html"]),
        other => content(JSON, &json_body(other)),
    };
    vec![(200, content)]
}

fn json_body(route: &str) -> Value {
    match route {
        "health" => json!({"status": "string"}),
        "proveToken" => json!({"proof": "string"}),
        "listCollections" => json!([{"id": "string", "owner": "string", "slug": "string"}]),
        "getCollection" => with(
            description(),
            &json!({
                "createdAt": "string", "updatedAt": "string", "versionCount": "integer",
                "head": "object|null", "verifierKey": "string",
            }),
        ),
        "listVersions" => json!(["Summary"]),
        "getVersion" => with(summary(), &json!({"metadata": "object|null", "schemas": "object"})),
        "getSchemas" => json!({
            "semver": "string",
            "schemas": [{"slug": "string", "schemaHash": "string", "schema": "any"}],
        }),
        "getLog" => {
            json!({"collection": "Description", "head": "object|null", "entries": ["object"]})
        }
        "listRecords" => json!({"records": ["Record"], "pagination": "Pagination"}),
        "getRecord" => with(record(), &json!({"semver": "string"})),
        "getProof" | "proofDownload" => json!({
            "format": "string", "type": "string", "id": "string", "record": "string|null",
            "nodes": ["string"], "root": "string", "leaf": "string", "inclusion": "string",
        }),
        "getHistory" => json!({
            "type": "string", "id": "string", "truncated": "boolean",
            "changes": [{
                "seq": "integer", "semver": "string", "createdAt": "string", "change": "string",
                "hash": "string|null",
            }],
        }),
        "getDiff" => json!({
            "from": "string|null", "to": "string", "pagination": "Pagination",
            "added": ["Change"], "updated": ["Change"], "removed": ["Change"],
            "meta": {
                "schemaChanged": "boolean", "metadataChanged": "boolean",
                "filesAdded": "integer", "filesRemoved": "integer",
            },
        }),
        "getManifest" => json!({
            "semver": "string", "hash": "string", "schemas": "object", "files": ["string"],
            "filesTruncated": "boolean", "pagination": "Pagination",
            "records?": ["Listed"], "since?": "string",
            "delta?": {"added": ["Listed"], "updated": ["Listed"], "removed": ["Listed"]},
        }),
        "listFiles" => json!([
            {"hash": "string", "size": "integer", "mediaType": "string", "referenceCount": "integer"}
        ]),
        "openPush" => json!({
            "session_id": "string", "base": "string|null", "needed_files": ["string"],
            "expires_at": "string", "in_key_order": "boolean", "limits": "object",
        }),
        "pushRecords" | "pushDeletes" => json!({"received": "integer", "expires_at": "string"}),
        "getPush" => json!({
            "session_id": "string", "status": "string", "base": "string|null",
            "expires_at": "string", "result": "object|null", "error": "object|null",
        }),
        "getDraftsState" => json!({"format": "integer", "layers": ["object"], "refs": "object"}),
        "pushBranches" => json!({"needed": ["string"]}),
        "release" | "retract" => json!({
            "released": "boolean", "semver": "string|null", "semvers": ["string"],
            "withholdings": ["Withholding"],
            "inspected": {"objects": "integer", "rows": "integer", "seconds": "number"},
        }),
        "withhold" => json!({
            "hashes": ["string"], "isPublic": "boolean", "files": ["string"],
            "otherIds": [{"type": "string", "of": "string", "id": "string"}],
            "candidates": [{"type": "string", "of": "string", "id": "string"}],
            "erasedFiles": ["string"], "commit": "null", "places": ["string"],
        }),
        _ => json!("object"),
    }
}
