//! A compiled schema.

use std::collections::HashSet;

use super::pattern::Pattern;

/// A subschema's position in [`Program::schemas`].
pub(super) type Id = usize;

/// Bit `n` of a [`Keyword::Type`] allows the type named here at `n`.
pub(super) const TYPE_NAMES: [&str; 7] =
    ["null", "boolean", "number", "integer", "string", "array", "object"];

#[derive(Debug)]
pub(super) struct Program {
    /// The keywords of each subschema. The root comes first.
    pub(super) schemas: Vec<Vec<Keyword>>,
    /// Those of a bare `type` again, by far the commonest subschema, to check without a call.
    pub(super) bare_types: Vec<u8>,
}

#[derive(Debug)]
pub(super) enum Keyword {
    False,
    Type(u8),
    /// Canonical forms, which are equal just when the values are.
    Enum(HashSet<String>),
    Bound {
        limit: f64,
        relation: &'static str,
        holds: fn(&f64, &f64) -> bool,
    },
    MultipleOf(f64),
    Size {
        of: Measure,
        limit: f64,
        is_minimum: bool,
    },
    Pattern(Pattern),
    Format {
        name: String,
        check: fn(&str) -> bool,
    },
    Items {
        first: Vec<Id>,
        rest: Option<Id>,
    },
    Contains(Id),
    UniqueItems,
    Required {
        names: Vec<String>,
        if_present: Option<String>,
    },
    Properties {
        named: foldhash::HashMap<String, Id>,
        patterns: Vec<(Pattern, Id)>,
        rest: Option<Id>,
    },
    PropertyNames(Id),
    DependentSchema {
        if_present: String,
        schema: Id,
    },
    /// `allOf` or `$ref`.
    All(Vec<Id>),
    Any(Vec<Id>),
    One(Vec<Id>),
    Not(Id),
    If {
        condition: Id,
        then: Option<Id>,
        otherwise: Option<Id>,
    },
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Measure {
    Characters,
    Items,
    Properties,
}
