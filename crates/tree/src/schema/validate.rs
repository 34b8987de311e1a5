//! Runs a compiled schema over a value.

use std::collections::HashSet;
use std::fmt;

use super::keyword::{Id, Keyword, Measure, Program, TYPE_NAMES};
use super::pattern::Pattern;
use super::survey::pointer;
use crate::json::{Json, Parser, Rules, View, write_number, write_string};

/// How deeply subschemas may apply within one another. Only a loop of `$ref`s comes near it.
const MAX_NESTING: usize = 700;
const MULTIPLE_OF_TOLERANCE: f64 = 1.192_092_9e-7;

/// The first way in which a value fails its schema.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Violation {
    /// The JSON pointer of the part at fault. It is empty for the whole value.
    pub at: String,
    /// What is wrong with that part, as the end of a sentence.
    pub problem: String,
    /// Whether validation ran out of its budget before it had a verdict. Other values are likely
    /// to do the same, so a caller with many should stop.
    pub gave_up: bool,
}

impl fmt::Display for Violation {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self.at.strip_prefix('/') {
            Some(field) => write!(f, "\"{field}\" {}", self.problem),
            None => write!(f, "the value {}", self.problem),
        }
    }
}

impl std::error::Error for Violation {}

pub(super) fn validate(program: &Program, value: Json<'_>) -> Result<(), Violation> {
    // Without references, no subschema meets any part of the value twice.
    let steps_left = (16 * program.schemas.len()).saturating_mul(value.weight()).max(1 << 20);
    let mut run = Run { program, steps_left, nesting: 0, explain: true };
    run.schema(0, value).map_err(|violation| *violation)
}

type Verdict<T = ()> = Result<T, Box<Violation>>;

struct Run<'a> {
    program: &'a Program,
    steps_left: usize,
    nesting: usize,
    /// False where a failure is only an answer, as in `anyOf`, and needs no words.
    explain: bool,
}

impl Run<'_> {
    #[inline]
    fn schema(&mut self, id: Id, value: Json<'_>) -> Verdict {
        if has_type(value, self.program.bare_types[id]) {
            return Ok(());
        }
        if self.steps_left == 0 || self.nesting == MAX_NESTING {
            return Err(give_up("cannot be checked: the schema's $refs loop or multiply".into()));
        }
        self.steps_left -= 1;
        self.nesting += 1;
        let keywords = &self.program.schemas[id];
        let verdict = keywords.iter().try_for_each(|keyword| self.keyword(keyword, value));
        self.nesting -= 1;
        verdict
    }

    fn part(&mut self, id: Id, value: Json<'_>, name: impl fmt::Display) -> Verdict {
        self.schema(id, value).map_err(|mut violation| {
            if self.explain {
                violation.at.insert_str(0, &pointer("", &name.to_string()));
            }
            violation
        })
    }

    fn passes(&mut self, id: Id, value: Json<'_>) -> Verdict<bool> {
        let explain = std::mem::replace(&mut self.explain, false);
        let verdict = self.schema(id, value);
        self.explain = explain;
        match verdict {
            Err(violation) if violation.gave_up => Err(violation),
            verdict => Ok(verdict.is_ok()),
        }
    }

    /// Counts the pairs that pass, up to `enough`.
    fn count<'v>(
        &mut self,
        pairs: impl Iterator<Item = (Id, Json<'v>)>,
        enough: usize,
    ) -> Verdict<usize> {
        let mut count = 0;
        for (id, value) in pairs {
            count += usize::from(self.passes(id, value)?);
            if count == enough {
                break;
            }
        }
        Ok(count)
    }

    fn keyword(&mut self, keyword: &Keyword, value: Json<'_>) -> Verdict {
        let holds = match keyword {
            Keyword::Type(allowed) => has_type(value, *allowed),
            Keyword::All(ids) => return ids.iter().try_for_each(|&id| self.schema(id, value)),
            Keyword::Any(ids) => self.count(ids.iter().map(|&id| (id, value)), 1)? == 1,
            Keyword::One(ids) => self.count(ids.iter().map(|&id| (id, value)), 2)? == 1,
            Keyword::Not(id) => !self.passes(*id, value)?,
            Keyword::If { condition, then, otherwise } => {
                let branch = if self.passes(*condition, value)? { then } else { otherwise };
                return branch.map_or(Ok(()), |id| self.schema(id, value));
            }
            Keyword::DependentSchema { if_present, schema } => {
                return value.get(if_present).map_or(Ok(()), |_| self.schema(*schema, value));
            }
            Keyword::Items { first, rest } => {
                let View::Array(items) = value.view() else { return Ok(()) };
                let ids = first.iter().chain(rest.iter().cycle());
                let mut pairs = ids.zip(items).enumerate();
                return pairs.try_for_each(|(position, (&id, item))| self.part(id, item, position));
            }
            Keyword::Contains(id) => match value.view() {
                View::Array(items) => self.count(items.map(|item| (*id, item)), 1)? == 1,
                _ => true,
            },
            Keyword::Properties { named, patterns, rest } => {
                for (name, member) in value.sorted_members() {
                    let own = named.get(name).copied();
                    self.member(name, member, own, patterns, *rest)?;
                }
                true
            }
            Keyword::PropertyNames(id) => self.names_pass(*id, value)?,
            _ => holds_alone(keyword, value)?,
        };
        if holds {
            return Ok(());
        }
        let problem = if self.explain { problem(keyword, value) } else { String::new() };
        Err(Box::new(Violation { at: String::new(), problem, gave_up: false }))
    }

    fn member(
        &mut self,
        name: &str,
        value: Json<'_>,
        own: Option<Id>,
        patterns: &[(Pattern, Id)],
        mut rest: Option<Id>,
    ) -> Verdict {
        for (pattern, id) in patterns {
            if matches(pattern, name)? {
                rest = None;
                self.part(*id, value, name)?;
            }
        }
        own.or(rest).map_or(Ok(()), |id| self.part(id, value, name))
    }

    #[inline(never)]
    fn names_pass(&mut self, id: Id, object: Json<'_>) -> Verdict<bool> {
        let (mut parser, mut text) = (Parser::default(), String::new());
        for (name, _) in object.sorted_members() {
            text.clear();
            write_string(&mut text, name);
            let Ok(name) = parser.parse(&text, Rules::Stored) else { return Ok(false) };
            if !self.passes(id, name)? {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

#[inline]
fn has_type(value: Json<'_>, allowed: u8) -> bool {
    let bits = match value.number_literal() {
        Some(literal) if allowed & 0b100 != 0 || literal.bytes().all(|b| b.is_ascii_digit()) => {
            0b1100
        }
        _ => match value.view() {
            View::Null => 0b1,
            View::Bool(_) => 0b10,
            View::Number(number) if number.fract() == 0.0 => 0b1100,
            View::Number(_) => 0b100,
            View::String(_) => 0b1_0000,
            View::Array(_) => 0b10_0000,
            View::Object(_) => 0b100_0000,
        },
    };
    bits & allowed != 0
}

/// Checks a keyword that has no subschema. It holds for values of the kinds it is not about.
#[inline(never)]
fn holds_alone(keyword: &Keyword, value: Json<'_>) -> Verdict<bool> {
    Ok(match (keyword, value.view()) {
        (Keyword::False, _) => false,
        (Keyword::Enum(values), _) => values.contains(&value.canonical()),
        (Keyword::Bound { limit, holds, .. }, View::Number(number)) => holds(&number, limit),
        (Keyword::MultipleOf(factor), View::Number(number)) => {
            let remainder = number % factor;
            remainder.abs().min((factor - remainder).abs()) < MULTIPLE_OF_TOLERANCE
        }
        (Keyword::Size { of, limit, is_minimum }, view) => {
            let size = match (of, view) {
                (Measure::Characters, View::String(text)) => text.chars().count(),
                (Measure::Items, View::Array(items)) => items.len(),
                (Measure::Properties, View::Object(members)) => members.len(),
                _ => return Ok(true),
            };
            if *is_minimum { size as f64 >= *limit } else { size as f64 <= *limit }
        }
        (Keyword::Pattern(pattern), View::String(text)) => matches(pattern, text)?,
        (Keyword::Format { check, .. }, View::String(text)) => check(text),
        (Keyword::UniqueItems, View::Array(mut items)) => {
            let mut seen = HashSet::new();
            items.all(|item| seen.insert(item.canonical()))
        }
        (Keyword::Required { names, if_present }, View::Object(_)) => {
            if_present.as_ref().is_some_and(|name| value.get(name).is_none())
                || names.iter().all(|name| value.get(name).is_some())
        }
        _ => true,
    })
}

fn matches(pattern: &Pattern, text: &str) -> Verdict<bool> {
    pattern.is_match(text).ok_or_else(|| {
        give_up(format!("cannot be checked: the pattern {pattern} backtracks too much on it"))
    })
}

fn give_up(problem: String) -> Box<Violation> {
    Box::new(Violation { at: String::new(), problem, gave_up: true })
}

#[cold]
fn problem(keyword: &Keyword, value: Json<'_>) -> String {
    let number = |number: &f64| {
        let mut text = String::new();
        write_number(&mut text, *number);
        text
    };
    match keyword {
        Keyword::Type(allowed) => {
            let names = TYPE_NAMES.iter().enumerate().filter(|(bit, _)| allowed >> bit & 1 == 1);
            let names: Vec<_> = names.map(|(_, name)| *name).collect();
            format!("must be of type {}", names.join(" or "))
        }
        Keyword::Enum(values) if values.len() <= 8 => {
            let mut values: Vec<_> = values.iter().map(|value| format!("{value:.40}")).collect();
            values.sort();
            format!("must be {}", values.join(" or "))
        }
        Keyword::Enum(_) => "must be one of the values that the schema lists".into(),
        Keyword::Bound { limit, relation, .. } => format!("must be {relation} {}", number(limit)),
        Keyword::MultipleOf(factor) => format!("must be a multiple of {}", number(factor)),
        Keyword::Size { of, limit, is_minimum } => {
            let relation = if *is_minimum { "at least" } else { "at most" };
            format!("must have {relation} {} {}", number(limit), format!("{of:?}").to_lowercase())
        }
        Keyword::Pattern(pattern) => format!("must match the pattern {pattern}"),
        Keyword::Format { name, .. } => format!("must have the format {name}"),
        Keyword::UniqueItems => "must not have the same item twice".into(),
        Keyword::Contains(_) => "must have an item that matches \"contains\"".into(),
        Keyword::Required { names, .. } => {
            let missing = names.iter().find(|name| value.get(name).is_none());
            format!("must have the field \"{}\"", missing.map_or("", String::as_str))
        }
        Keyword::PropertyNames(_) => "has a field whose name \"propertyNames\" refuses".into(),
        Keyword::Any(_) => "must match one of the choices in \"anyOf\"".into(),
        Keyword::One(_) => "must match exactly one of the choices in \"oneOf\"".into(),
        _ => "is not allowed by the schema".into(),
    }
}
