//! The request that opens a push.

use std::collections::BTreeMap;

use attestory_repo::internal::{Delta, MAX_MESSAGE_BYTES};
use attestory_repo::{Access, Release, View};
use attestory_tree::json::{Code, Rules, parse};
use attestory_tree::record::check_type;
use attestory_tree::{Hash, Schema};
use axum::http::StatusCode;
use serde::Deserialize;
use serde_json::{Map, Value};

use crate::reply::{Answer, Refusal};

#[derive(Default, Deserialize)]
#[serde(default)]
struct Request {
    base: Option<String>,
    schemas: Option<BTreeMap<String, Value>>,
    metadata: Option<Map<String, Value>>,
    metadata_patch: Map<String, Value>,
    files: Option<Files>,
    message: Option<String>,
    app_id: Option<String>,
    strip_unknown_fields: Option<bool>,
    new_rows: Option<Access>,
    public_columns: Option<bool>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct Files {
    add: Vec<String>,
    remove: Vec<String>,
}

pub(crate) struct Opening {
    pub(crate) base: Option<Release>,
    pub(crate) delta: Delta,
    pub(super) message: Option<String>,
    pub(super) app_id: Option<String>,
    pub(super) new_rows: Option<Access>,
}

impl Opening {
    /// `head` is the release that the push must be against.
    pub(crate) fn read(bytes: &[u8], view: &View, head: Option<Release>) -> Answer<Self> {
        let malformed = |problem: &dyn std::fmt::Display| {
            Refusal::bad_request(format!("The body is malformed: {problem}"))
        };
        let text = str::from_utf8(bytes)
            .map_err(|error| malformed(&error))?
            .trim_start_matches('\u{feff}');
        let value = parse(if text.trim().is_empty() { "{}" } else { text }, Rules::Document)
            .map_err(|error| match error.code {
                Code::Syntax => malformed(&error),
                _ => Refusal::new(
                    StatusCode::UNPROCESSABLE_ENTITY,
                    format!("The body breaks an input rule: {error}"),
                ),
            })?;
        value.as_object().ok_or_else(|| malformed(&"it is not an object"))?;
        let request = Request::deserialize(&value).map_err(|error| malformed(&error))?;

        let current = head.as_ref().map(|release| release.entry.semver);
        if request.base.is_some_and(|base| current.is_none() || base.parse().ok() != current) {
            return Err(Refusal::new(StatusCode::CONFLICT, "The base is not the head")
                .with("currentVersion", current));
        }
        if request.message.iter().chain(&request.app_id).map(String::len).sum::<usize>()
            > MAX_MESSAGE_BYTES - 200
        {
            return Err(malformed(&format_args!(
                "message and app_id are at most {} bytes",
                MAX_MESSAGE_BYTES - 200
            )));
        }
        let mut delta = Delta::of(
            &head
                .as_ref()
                .map_or(Ok(view.empty_version()), |it| view.version(it.entry.version_hash))?,
        )?;
        if let Some(schemas) = request.schemas {
            let accept = |(slug, schema): (String, Value)| {
                let refused = |problem: String| {
                    Refusal::new(
                        StatusCode::UNPROCESSABLE_ENTITY,
                        format!("The schema of {slug:?} is refused: {problem}"),
                    )
                };
                check_type(&slug).map_err(|error| refused(error.to_string()))?;
                Schema::new(schema)
                    .map_err(|error| refused(error.to_string()))
                    .map(|schema| (slug.clone(), schema.into()))
            };
            delta.schemas = schemas.into_iter().map(accept).collect::<Answer<_>>()?;
        }
        if value.get("metadata").is_some() {
            delta.metadata = request.metadata;
        } else if !request.metadata_patch.is_empty() {
            delta.metadata.get_or_insert_default().extend(request.metadata_patch);
        }
        let hash = |text: &String| {
            text.trim_start_matches("sha256:")
                .parse::<Hash>()
                .map_err(|_| malformed(&"a file's hash is 64 hex digits"))
        };
        let files = request.files.unwrap_or_default();
        (delta.add_files, delta.remove_files) = (
            files.add.iter().map(hash).collect::<Answer<_>>()?,
            files.remove.iter().map(hash).collect::<Answer<_>>()?,
        );
        delta.strip_unknown_fields = request.strip_unknown_fields == Some(true);
        delta.public_columns = request.public_columns == Some(true);
        delta.check()?;
        Ok(Self {
            base: head,
            delta,
            message: request.message,
            app_id: request.app_id,
            new_rows: request.new_rows,
        })
    }
}
