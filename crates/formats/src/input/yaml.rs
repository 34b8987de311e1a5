//! Turns YAML into the JSON that it stands for, with each mapping's keys in their order.

use std::fmt;
use std::sync::Arc;

use attestory_tree::json::write_string;
use serde::de::{self, Deserialize, DeserializeSeed, Deserializer, MapAccess, SeqAccess, Visitor};

use super::spool::{Converted, Spool};
use super::text::bad_encoding;
use crate::{Fault, Place, ReadOptions, Result};

/// A file is parsed in memory.
const MAX_BYTES: usize = 128 << 20;
const MAX_DEPTH: usize = 64;
/// How many values all of a file's aliases may stand for.
const MAX_ALIASED_VALUES: usize = 1_000_000;

/// Each document is a line of the result.
pub(super) fn to_json(
    name: &Arc<str>,
    yaml: Converted,
    options: &ReadOptions,
) -> Result<Converted> {
    let refusal = |fault: Fault, line| fault.at(Place::new(name, line));
    let mut bytes = Vec::new();
    if yaml.text.reader()?.fill(&mut bytes, MAX_BYTES)? {
        let fault = Fault::new("too_large", format!("YAML is at most {} MiB", MAX_BYTES >> 20));
        return Err(refusal(fault.hint("convert it to NDJSON"), 0).into());
    }
    let text = str::from_utf8(&bytes).map_err(|_| refusal(bad_encoding("UTF-8"), 0))?;
    let documents = serde_saphyr::from_multiple_with_options::<Document>(text, parser_options());
    let documents = documents.map_err(|error| {
        let line = error.location().map_or(0, |it| it.line());
        refusal(
            Fault::new("syntax", format!("it is not YAML that JSON can stand for: {error}")),
            line,
        )
    })?;
    let mut spool = Spool::new(name, bytes.len() as u64, options)?;
    documents
        .iter()
        .try_for_each(|it| spool.write(it.0.as_bytes()).and_then(|()| spool.write(b"\n")))?;
    Ok(Converted { text: spool.finish()?, notes: yaml.notes })
}

/// `no` and `007` stay text, and only depth and aliases have limits of their own.
fn parser_options() -> serde_saphyr::Options {
    let mut budget = serde_saphyr::Budget::default();
    [budget.max_events, budget.max_nodes, budget.max_documents, budget.max_merge_keys] =
        [MAX_BYTES; 4];
    [budget.max_aliases, budget.max_anchors, budget.max_recorded_anchor_events] =
        [MAX_ALIASED_VALUES; 3];
    budget.max_total_scalar_bytes = 2 * MAX_BYTES;
    (budget.max_depth, budget.enforce_alias_anchor_ratio) = (MAX_DEPTH, false);
    let mut options = serde_saphyr::Options::default();
    options.alias_limits.max_total_replayed_events = MAX_ALIASED_VALUES;
    (options.strict_booleans, options.leading_zero_numbers_as_strings) = (true, true);
    (options.allow_numeric_underscores, options.with_snippet) = (false, false);
    options.budget = Some(budget);
    options
}

/// One document, as JSON.
struct Document(String);

impl<'de> Deserialize<'de> for Document {
    fn deserialize<D: Deserializer<'de>>(yaml: D) -> Result<Self, D::Error> {
        let mut json = String::new();
        Value(&mut json).deserialize(yaml).map(|()| Self(json))
    }
}

/// Appends the next value as JSON.
struct Value<'a>(&'a mut String);

impl Value<'_> {
    fn put<E>(self, text: impl ToString) -> Result<(), E> {
        self.0.push_str(&text.to_string());
        Ok(())
    }

    /// Ends a list or a mapping, each of whose items has a comma after it.
    fn close<E>(self, bracket: char) -> Result<(), E> {
        self.0.truncate(self.0.len() - usize::from(self.0.ends_with(',')));
        self.put(bracket)
    }
}

impl<'de> DeserializeSeed<'de> for Value<'_> {
    type Value = ();

    fn deserialize<D: Deserializer<'de>>(self, yaml: D) -> Result<(), D::Error> {
        yaml.deserialize_any(self)
    }
}

impl<'de> Visitor<'de> for Value<'_> {
    type Value = ();

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON has")
    }

    fn visit_unit<E>(self) -> Result<(), E> {
        self.put("null")
    }

    fn visit_bool<E>(self, flag: bool) -> Result<(), E> {
        self.put(flag)
    }

    fn visit_i64<E>(self, number: i64) -> Result<(), E> {
        self.put(number)
    }

    fn visit_u64<E>(self, number: u64) -> Result<(), E> {
        self.put(number)
    }

    fn visit_i128<E>(self, number: i128) -> Result<(), E> {
        self.put(number)
    }

    fn visit_u128<E>(self, number: u128) -> Result<(), E> {
        self.put(number)
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<(), E> {
        if !number.is_finite() {
            return Err(E::custom("JSON has no NaN or infinity"));
        }
        // A whole number keeps its point, or a large one would be taken for an integer that is too long.
        self.put(format!("{number:?}"))
    }

    fn visit_str<E>(self, text: &str) -> Result<(), E> {
        write_string(self.0, text);
        Ok(())
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<(), A::Error> {
        self.0.push('[');
        while items.next_element_seed(Value(self.0))?.is_some() {
            self.0.push(',');
        }
        self.close(']')
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<(), A::Error> {
        self.0.push('{');
        while let Some(name) = members.next_key::<String>()? {
            write_string(self.0, &name);
            self.0.push(':');
            members.next_value_seed(Value(self.0))?;
            self.0.push(',');
        }
        self.close('}')
    }
}
