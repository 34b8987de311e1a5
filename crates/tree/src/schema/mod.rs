//! Schemas and their validation dialect (§5): JSON Schema draft-07, with Underlay's refinements.
//!
//! Nothing is ever fetched, and no schema can make validation hang or overflow the stack: past a
//! generous budget it stops with [`Violation::gave_up`].

mod compile;
mod formats;
mod keyword;
mod meta;
mod pattern;
mod survey;
mod validate;

use serde_json::Value;

pub use validate::Violation;

use crate::Hash;
use crate::json::{InputError, Json, Rules, canonical, parse};

/// The longest canonical form, in bytes.
pub const MAX_SCHEMA_BYTES: usize = 256 << 10;
/// The longest pattern, in UTF-16 code units.
pub const MAX_PATTERN_LENGTH: usize = 256;

/// Whether `text` satisfies the `format` of this name. An unknown name constrains nothing.
pub fn has_format(name: &str, text: &str) -> bool {
    formats::by_name(name).is_none_or(|check| check(text))
}

/// A schema that the protocol accepts, ready to validate records.
#[derive(Debug)]
pub struct Schema {
    value: Value,
    canonical: String,
    program: keyword::Program,
}

/// Why a schema is refused. Places are JSON pointers into it.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum SchemaError {
    #[error("{} ({})", .0, .0.code)]
    Input(#[from] InputError),
    #[error("a schema is a JSON object")]
    NotAnObject,
    #[error("a schema is at most {MAX_SCHEMA_BYTES} bytes")]
    TooLarge,
    #[error("\"private\" is true or false")]
    BadPrivate,
    #[error("{at} is marked private, but only whole records and types can be")]
    PrivateField { at: String },
    #[error("\"$schema\" must be {}#, or be left out", meta::URI)]
    OtherDialect,
    #[error("it is not a draft-07 schema: {0}")]
    NotDraft07(Violation),
    #[error("the pattern at {at} is longer than {MAX_PATTERN_LENGTH} characters")]
    LongPattern { at: String },
    #[error("the pattern at {at} is not an ECMAScript regular expression: {reason}")]
    BadPattern { at: String, reason: String },
    #[error("the $ref at {at} does not lead to a part of this schema")]
    UnresolvedReference { at: String },
}

impl Schema {
    /// Reads a schema's text under the input rules.
    pub fn parse(text: &str) -> Result<Self, SchemaError> {
        Self::new(parse(text, Rules::Document)?)
    }

    /// Checks and compiles a schema.
    pub fn new(value: Value) -> Result<Self, SchemaError> {
        let members = value.as_object().ok_or(SchemaError::NotAnObject)?;
        let canonical = canonical(&value);
        if canonical.len() > MAX_SCHEMA_BYTES {
            return Err(SchemaError::TooLarge);
        }
        if members.get("private").is_some_and(|private| !private.is_boolean()) {
            return Err(SchemaError::BadPrivate);
        }
        let is_draft_07 = |uri: &str| uri.strip_suffix('#').unwrap_or(uri) == meta::URI;
        if members.get("$schema").is_some_and(|uri| !uri.as_str().is_some_and(is_draft_07)) {
            return Err(SchemaError::OtherDialect);
        }
        meta::check(&canonical)?;
        let program = compile::compile(&value)?;
        Ok(Self { value, canonical, program })
    }

    /// The schema as JSON.
    pub fn value(&self) -> &Value {
        &self.value
    }

    /// The canonical form.
    pub fn canonical(&self) -> &str {
        &self.canonical
    }

    /// The schema hash.
    pub fn hash(&self) -> Hash {
        Hash::of(&self.canonical)
    }

    /// Whether the schema makes its type private.
    pub fn is_private(&self) -> bool {
        self.value["private"] == true
    }

    /// Checks a record's data, and gives the first violation.
    pub fn validate(&self, data: Json<'_>) -> Result<(), Violation> {
        validate::validate(&self.program, data)
    }
}
