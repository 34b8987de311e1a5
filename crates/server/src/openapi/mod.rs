//! The OpenAPI document.

mod bodies;

use serde_json::{Value, json};

use crate::call::Call;
use crate::reply::{Answer, JSON, Reply};
use crate::routes::{ROUTES, Route};

const REFUSALS: &str = "400: a malformed request. 401: a bad token. 403: one that may not do this. \
    404: what does not exist, or the caller may not read. 409: the head moved, or the push is not \
    open. 413: too large. 422: refused records, missing files or a failed check. 429: too many. 451: withheld.";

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
        "responses": { "default": {"$ref": "#/components/responses/Error"}},
    });
    for (status, content) in bodies::responses(route.name) {
        operation["responses"][status.to_string()] =
            json!({"description": route.summary, "content": content});
    }
    if let Some(content) = bodies::request(route.name) {
        operation["requestBody"] = json!({"content": content});
    }
    operation
}

pub(crate) fn document(call: &Call<'_>) -> Answer {
    let mut paths = json!({});
    for route in ROUTES {
        let path = route.path.replace('*', "");
        paths[&path][route.method.to_lowercase()] = operation(route, &path);
    }
    let error = json!({"$ref": "#/components/schemas/Error"});
    Ok(Reply::json(&json!({
        "openapi": "3.1.0",
        "info": {
            "title": "Attestory",
            "version": env!("CARGO_PKG_VERSION"),
            "description": "The bodies under /api are those of Underlay v2, sections 11.3 and 11.4, apart from the routes of drafts.",
        },
        "servers": [{"url": call.service.options.public_url.as_deref().unwrap_or("/")}],
        "security": [{}, {"token": []}],
        "paths": paths,
        "components": {
            "schemas": bodies::components(),
            "securitySchemes": {"token": {"type": "http", "scheme": "bearer"}},
            "responses": {"Error": {
                "description": REFUSALS,
                "content": {JSON: {"schema": error}, "text/html": {}},
            }},
        },
    })))
}
