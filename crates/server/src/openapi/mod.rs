use serde_json::{Value, json};

use crate::call::Call;
use crate::reply::{Answer, BYTES, JSON, NDJSON, Reply};
use crate::routes::{ROUTES, Route};

fn parameter(name: &str, place: &str) -> Value {
    let (kind, description) = match name {
        "owner" => ("string", "The owner, or _ to name the collection by its id"),
        "v" | "version" | "base" | "since" => ("string", "A semver, a version hash, or latest"),
        "cursor" => ("string", "The last page's nextCursor"),
        "limit" | "offset" => ("integer", ""),
        "raw" | "async" => ("boolean", ""),
        _ => ("string", ""),
    };
    json!({"name": name, "in": place, "required": place == "path", "schema": {"type": kind}, "description": description})
}

fn operation(route: &Route, path: &str) -> Value {
    let in_path = path
        .split('/')
        .filter_map(|part| part.strip_prefix('{')?.strip_suffix('}'))
        .map(|name| parameter(name, "path"));
    let in_query = route.query.split_whitespace().map(|name| parameter(name, "query"));
    let mut operation = json!({
        "operationId": route.name,
        "summary": route.summary,
        "parameters": Vec::from_iter(in_path.chain(in_query)),
        "responses": {"2XX": {"description": route.summary}, "default": {"$ref": "#/components/responses/Error"}},
    });
    let body = match route.name {
        "openPush" => JSON,
        "pushRecords" | "pushDeletes" => NDJSON,
        "putFile" => BYTES,
        _ => return operation,
    };
    operation["requestBody"] = json!({"content": {body: {}}});
    operation
}

pub(crate) fn document(call: &Call<'_>) -> Answer {
    let mut paths = json!({});
    for route in ROUTES {
        let path = route.path.replace('*', "");
        paths[&path][route.method.to_lowercase()] = operation(route, &path);
    }
    let error = json!({"type": "object", "required": ["error"], "properties": {"error": {"type": "string"}}});
    Ok(Reply::json(&json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Attestory",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "The bodies under /api are those of Underlay v2, sections 11.3 and 11.4.",
        },
        "servers": [{"url": call.service.options.public_url.as_deref().unwrap_or("/")}],
        "security": [{}, {"token": []}],
        "paths": paths,
        "components": {
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": {"Error": {
                "description": "What does not exist, and what the caller may not read, are the same 404",
                "content": {JSON: {"schema": error}, "text/html": {}},
            }},
        },
    })))
}
