//! Turns YAML into the JSON that it stands for, with each mapping's keys in their order.

use std::fmt;
use std::ops::Range;
use std::sync::Arc;

use attestory_tree::json::write_string;
use serde::de::{self, Deserialize, Deserializer, MapAccess, SeqAccess, Visitor};
use serde_saphyr::{Spanned, UserMessageFormatter};

use super::spool::{Converted, Spool};
use super::text::bad_encoding;
use crate::{Fault, Place, ReadOptions, Result};

/// A file is parsed in memory.
const MAX_BYTES: usize = 128 << 20;
const MAX_DEPTH: usize = 64;
/// How many values all of a file's aliases may stand for.
const MAX_ALIASED_VALUES: usize = 1_000_000;

/// Each row starts on the line that it has in the YAML, and a number is spelled as it is there.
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
    let text = text.trim_start_matches('\u{feff}');
    let documents =
        serde_saphyr::from_multiple_with_options::<Spanned<Json>>(text, parser_options());
    let documents = documents.map_err(|error| {
        let line = error.location().map_or(0, |it| it.line());
        let error = error.render_with_formatter(&UserMessageFormatter);
        let fault =
            Fault::new("syntax", format!("it is not YAML that JSON can stand for: {error}"));
        refusal(fault.hint("text that could be read as something else needs quotes"), line)
    })?;
    let mut spool = Spool::new(name, bytes.len() as u64, options)?;
    // Several documents are read as a row on each line, so none of them may have a line break.
    let (mut line, is_alone) = (1, documents.len() == 1);
    for document in documents {
        let (mut whole, mut done) = (Json::default(), 0);
        whole.append(document, true);
        for (place, mark) in whole.marks {
            spool.write(&whole.text.as_bytes()[done..place.start])?;
            done = place.end;
            match mark {
                Mark::Line(_) if !is_alone && place.start > 0 => {}
                Mark::Line(own) => {
                    spool.write(&b"\n".repeat(own.saturating_sub(line) as usize))?;
                    line = line.max(own);
                }
                Mark::Number(source) => {
                    let (value, typed) = (&whole.text[place], text.get(source).unwrap_or(""));
                    let is_json = serde_json::from_str::<de::IgnoredAny>(typed).is_ok()
                        && typed.parse::<f64>() == value.parse();
                    if !is_json && (options.all_text || !options.text.is_empty()) {
                        let fault = Fault::new(
                            "format",
                            format!("{typed} is a number in YAML, whose spelling cannot be kept"),
                        );
                        return Err(refusal(fault.hint("put it in quotes"), line).into());
                    }
                    spool.write(if is_json { typed } else { value }.as_bytes())?;
                }
            }
        }
        spool.write(&whole.text.as_bytes()[done..]).and_then(|()| spool.write(b"\n"))?;
        line += 1;
    }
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

/// A value as JSON on one line, with the places in that which the YAML says more about.
#[derive(Default)]
struct Json {
    text: String,
    marks: Vec<(Range<usize>, Mark)>,
}

enum Mark {
    /// A number, with its bytes in the YAML.
    Number(Range<usize>),
    /// The start of what may be a row, with its line in the YAML.
    Line(u64),
}

impl Json {
    fn of<E>(text: impl ToString) -> Result<Self, E> {
        Ok(Self { text: text.to_string(), marks: Vec::new() })
    }

    fn append(&mut self, Spanned { value, referenced, defined }: Spanned<Self>, is_item: bool) {
        let (start, span) = (self.text.len(), defined.span());
        if value.text.starts_with(|first: char| first == '-' || first.is_ascii_digit()) {
            let [at, length] =
                [span.byte_offset(), span.byte_len()].map(|it| it.unwrap_or(0) as usize);
            self.marks.push((start..start + value.text.len(), Mark::Number(at..at + length)));
        } else if is_item && value.text.starts_with('{') {
            self.marks.push((start..start, Mark::Line(referenced.line())));
        }
        let moved = |(at, mark): (Range<usize>, _)| (start + at.start..start + at.end, mark);
        self.marks.extend(value.marks.into_iter().map(moved));
        self.text.push_str(&value.text);
    }

    /// Ends a list or a mapping, each of whose items has a comma after it.
    fn close<E>(mut self, bracket: char) -> Result<Self, E> {
        self.text.truncate(self.text.len() - usize::from(self.text.ends_with(',')));
        self.text.push(bracket);
        Ok(self)
    }
}

impl<'de> Deserialize<'de> for Json {
    fn deserialize<D: Deserializer<'de>>(yaml: D) -> Result<Self, D::Error> {
        yaml.deserialize_any(AnyValue)
    }
}

struct AnyValue;

impl<'de> Visitor<'de> for AnyValue {
    type Value = Json;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("a value that JSON has")
    }

    fn visit_unit<E>(self) -> Result<Json, E> {
        Json::of("null")
    }

    fn visit_bool<E>(self, flag: bool) -> Result<Json, E> {
        Json::of(flag)
    }

    fn visit_i64<E>(self, number: i64) -> Result<Json, E> {
        Json::of(number)
    }

    fn visit_u64<E>(self, number: u64) -> Result<Json, E> {
        Json::of(number)
    }

    fn visit_i128<E>(self, number: i128) -> Result<Json, E> {
        Json::of(number)
    }

    fn visit_u128<E>(self, number: u128) -> Result<Json, E> {
        Json::of(number)
    }

    fn visit_f64<E: de::Error>(self, number: f64) -> Result<Json, E> {
        if !number.is_finite() {
            return Err(E::custom("JSON has no NaN or infinity"));
        }
        // A whole number keeps its point, or a large one would be taken for an integer that is too long.
        Json::of(format!("{number:?}"))
    }

    fn visit_str<E>(self, text: &str) -> Result<Json, E> {
        let mut json = Json::default();
        write_string(&mut json.text, text);
        Ok(json)
    }

    fn visit_seq<A: SeqAccess<'de>>(self, mut items: A) -> Result<Json, A::Error> {
        let mut json = Json::of::<A::Error>('[')?;
        while let Some(item) = items.next_element()? {
            json.append(item, true);
            json.text.push(',');
        }
        json.close(']')
    }

    fn visit_map<A: MapAccess<'de>>(self, mut members: A) -> Result<Json, A::Error> {
        let mut json = Json::of::<A::Error>('{')?;
        while let Some(name) = members.next_key::<String>()? {
            write_string(&mut json.text, &name);
            json.text.push(':');
            json.append(members.next_value()?, false);
            json.text.push(',');
        }
        json.close('}')
    }
}
