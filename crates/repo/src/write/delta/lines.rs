//! The lines of a push's uploads.

use attestory_formats::check_privacy_is_spelled;
use attestory_tree::json::{Json, Parser, Rules, View, write_string};
use attestory_tree::record::{Line, check_id, check_size, check_type};
use serde::Serialize;

use super::Delta;
use crate::model::Result;

/// The body of one request of a push.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub enum Upload {
    /// Record lines.
    Records(Vec<u8>),
    /// Lines of `{"type", "id"}`.
    Deletes(Vec<u8>),
}

/// Why a line of an upload is refused.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct BadLine {
    /// Its number among the lines that are not empty, from 1.
    pub line: u64,
    /// Underlay's name for the broken input rule, or `schema`.
    pub code: &'static str,
    /// What is wrong.
    pub message: String,
}

pub(super) struct UploadedRow {
    pub(super) slug: String,
    pub(super) id: String,
    /// Canonical, or empty for a delete.
    pub(super) data: String,
    pub(super) private: Option<bool>,
}

struct Refusal {
    code: &'static str,
    message: String,
    /// The schema is too costly to check, so the other lines should not be tried.
    gave_up: bool,
}

fn refusal(code: &'static str, message: impl ToString) -> Refusal {
    Refusal { code, message: message.to_string(), gave_up: false }
}

impl From<attestory_tree::json::InputError> for Refusal {
    fn from(error: attestory_tree::json::InputError) -> Self {
        refusal(error.code.as_str(), error)
    }
}

impl Upload {
    /// Its bytes.
    pub fn bytes(&self) -> &[u8] {
        let (Self::Records(bytes) | Self::Deletes(bytes)) = self;
        bytes
    }

    /// Its lines that are not empty.
    pub fn lines(&self) -> impl Iterator<Item = &[u8]> {
        let bytes = self.bytes().strip_prefix("\u{feff}".as_bytes()).unwrap_or(self.bytes());
        bytes.split(|&byte| byte == b'\n').filter(|line| !line.trim_ascii().is_empty())
    }
}

impl Delta {
    /// The lines of an upload that break an input rule or their type's schema.
    pub fn bad_lines(&self, upload: &Upload) -> Vec<BadLine> {
        self.read(upload).err().unwrap_or_default()
    }

    pub(super) fn read(&self, upload: &Upload) -> Result<Vec<UploadedRow>, Vec<BadLine>> {
        let (mut changes, mut bad, mut parser) = (Vec::new(), Vec::new(), Parser::default());
        for (bytes, line) in upload.lines().zip(1..) {
            let text = simdutf8::basic::from_utf8(bytes)
                .map_err(|_| refusal("syntax", "this is not UTF-8 text"));
            let json = text.and_then(|text| {
                Ok(parser.parse(
                    text,
                    if let Upload::Records(_) = upload { Rules::Line } else { Rules::Document },
                )?)
            });
            let change = json.and_then(|json| {
                if let Upload::Records(_) = upload { self.record(json) } else { self.delete(json) }
            });
            match change {
                Ok(change) => changes.push(change),
                Err(Refusal { code, message, gave_up }) => {
                    bad.push(BadLine { line, code, message });
                    if gave_up {
                        break;
                    }
                }
            }
        }
        if bad.is_empty() { Ok(changes) } else { Err(bad) }
    }

    fn schema(&self, slug: &str) -> Result<&attestory_tree::Schema, Refusal> {
        self.schemas
            .get(slug)
            .map(|schema| &**schema)
            .ok_or_else(|| refusal("bad_type", format!("this push has no type {slug:?}")))
    }

    fn delete(&self, line: Json<'_>) -> Result<UploadedRow, Refusal> {
        let [id, slug] =
            ["id", "type"].map(|name| line.get(name).and_then(Json::as_str).unwrap_or(""));
        check_id(id).and_then(|()| check_type(slug))?;
        self.schema(slug).map(|_| UploadedRow {
            slug: slug.into(),
            id: id.into(),
            data: String::new(),
            private: None,
        })
    }

    fn record(&self, line: Json<'_>) -> Result<UploadedRow, Refusal> {
        let Line { id, slug, data: json, private } = Line::read(line)?;
        check_privacy_is_spelled(line).map_err(|fault| refusal(fault.code, fault.message))?;
        let mut data = json.canonical();
        check_size(id, slug, &data)?;
        let schema = self.schema(slug)?;
        let listed = schema.value()["properties"]
            .as_object()
            .filter(|_| matches!(json.view(), View::Object(_)));
        let is_listed = |name: &str| listed.is_none_or(|listed| listed.contains_key(name));
        let verdict = match json.sorted_members().find(|(name, _)| !is_listed(name)) {
            None => schema.validate(json),
            Some((name, _)) if !self.strip_unknown_fields => {
                return Err(refusal(
                    "schema",
                    format!(
                        "the schema does not list the field {name:?}; strip_unknown_fields drops such fields"
                    ),
                ));
            }
            Some(_) => {
                "{".clone_into(&mut data);
                for (name, value) in json.sorted_members().filter(|(name, _)| is_listed(name)) {
                    data.extend((data.len() > 1).then_some(','));
                    write_string(&mut data, name);
                    data.push(':');
                    value.write_canonical(&mut data);
                }
                data.push('}');
                schema.validate(Parser::default().parse(&data, Rules::Stored)?)
            }
        };
        verdict.map_err(|violation| Refusal {
            gave_up: violation.gave_up,
            ..refusal("schema", violation)
        })?;
        Ok(UploadedRow { slug: slug.into(), id: id.into(), data, private })
    }
}
