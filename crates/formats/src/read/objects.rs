//! Turns JSON values into records: plain rows, and Underlay's record lines.

use attestory_tree::json::{InputError, Json, Parser, Rules, View, write_string};
use attestory_tree::record::{Line, check_id, check_size};

use super::plan::TypePlan;
use super::{Reading, Record, Sink, Survey, TypeSurvey};
use crate::advice::setting;
use crate::advise;
use crate::cell::read_privacy;
use crate::error::quoted;
use crate::input::{Chunker, Framing, bad_encoding, line_ends};
use crate::key::{no_key, write_id, write_keyless_id};
use crate::{Chunk, Fault, Input, Key, MAX_COLUMNS, Place, Problems, ReadOptions, Result, Shape};

/// For some of a row's names, the type's own, and whether the value becomes text.
type Adapted<'a> = std::collections::HashMap<&'a str, (&'a str, bool)>;

/// The text of each value, and its line.
fn values(chunk: &Chunk) -> impl Iterator<Item = (&[u8], u64)> {
    let (mut line, mut counted, mut start) = (chunk.first_line, 0, 0);
    let items = chunk.items.iter().flatten().map(move |item| {
        line += line_ends(&chunk.bytes[counted..item.start]);
        counted = item.start;
        (&chunk.bytes[item.clone()], line)
    });
    let text = if chunk.items.is_none() { &chunk.bytes[..] } else { &[] };
    let lines = memchr::memchr_iter(b'\n', text)
        .chain([text.len()])
        .map(move |end| &text[std::mem::replace(&mut start, end + 1)..end]);
    items.chain(lines.zip(chunk.first_line..).filter(|(text, _)| !text.trim_ascii().is_empty()))
}

/// Calls `convert` with each value's text, and collects what it refuses.
fn for_each_value(
    reading: &Reading,
    chunk: &Chunk,
    mut convert: impl FnMut(&str, &Place) -> Result<(), Fault>,
) -> Problems {
    let (mut place, mut problems) =
        (Place::new(&reading.name(chunk.input), 0), Problems::default());
    for (bytes, line) in values(chunk) {
        place.line = line;
        let text = simdutf8::basic::from_utf8(bytes).map_err(|_| bad_encoding("UTF-8"));
        if let Err(fault) = text.and_then(|text| convert(text, &place)) {
            problems.push(fault.at(place.clone()));
        }
    }
    problems
}

fn locate(error: InputError, text: &str) -> Fault {
    let before = error
        .offset
        .map(|offset| &text[..text.floor_char_boundary(offset)])
        .filter(|it| !it.contains('\n'));
    let mut fault = Fault::from(error);
    fault.column = before.map(|before| (before.chars().count() + 1).to_string());
    match text.trim() {
        "{" => fault.hint("put each object on one line, or all of them in one array"),
        text if text.contains("}\r{") => {
            fault.hint("end the lines with LF or CRLF, not with CR alone")
        }
        text if fault.code == "syntax"
            && ["NaN", "Infinity"].iter().any(|word| text.contains(word)) =>
        {
            fault.hint("JSON has no NaN or Infinity; write null, or put them in quotes")
        }
        _ => fault,
    }
}

/// Whether the input is record lines. A few are tried, since the first may be the broken one.
pub(super) fn has_envelopes(input: &Input, framing: Framing) -> Result<bool> {
    let Some(chunk) = Chunker::new(input, 0, framing)?.next().transpose()? else {
        return Ok(false);
    };
    let mut parser = Parser::default();
    let has_envelope = |text: &str| match parser.parse(text, Rules::Stored) {
        Ok(line) => ["id", "type", "data"].iter().all(|name| line.get(name).is_some()),
        Err(_) => ["\"id\"", "\"type\"", "\"data\""].iter().all(|name| text.contains(name)),
    };
    let votes: Vec<_> = values(&chunk)
        .take(20)
        .map(|(text, _)| str::from_utf8(text).unwrap_or(""))
        .map(has_envelope)
        .collect();
    Ok(votes.first() == Some(&true)
        || 2 * votes.iter().filter(|&&vote| vote).count() >= votes.len().max(1))
}

pub(super) fn convert_lines(
    reading: &Reading,
    chunk: &Chunk,
    survey: &mut Survey,
    sink: &mut Sink<'_>,
) {
    let (mut parser, mut data) = (Parser::default(), String::new());
    let only_type = reading.sources[chunk.input].slug.as_deref();
    survey.problems = for_each_value(reading, chunk, |text, place| {
        let whole = parser.parse(text, Rules::Line).map_err(|error| locate(error, text))?;
        let line = Line::read(whole).map_err(|error| locate(error, text))?;
        if survey.ignored_member.is_none() {
            let other = whole
                .sorted_members()
                .find(|(name, _)| !matches!(*name, "id" | "type" | "data" | "private"));
            survey.ignored_member = other.map(|(name, _)| (place.clone(), quoted(name)));
        }
        let Line { id, slug, data: json, private } = line;
        data.clear();
        json.write_canonical(&mut data);
        check_size(id, slug, &data)?;
        if let Some(other) = only_type.filter(|&only| only != slug) {
            let fault = Fault::new(
                "bad_type",
                format!("this record's type is {}, not {}", quoted(slug), quoted(other)),
            );
            return Err(fault.remedy(advise!("record lines name their own types, so leave out {}, or add {} to read them as plain rows", setting("slug"), setting("key"))));
        }
        if let Some(expected) =
            reading.key(slug).id_of(json).transpose()?.filter(|expected| expected != id)
        {
            return Err(Fault::new(
                "bad_id",
                format!(
                    "the type's key makes this record's id {}, not {}",
                    quoted(&expected),
                    quoted(id)
                ),
            ));
        }
        match survey.types.get_mut(slug) {
            Some(seen) => seen.shape.observe(json, place),
            None => survey.types.entry(slug.into()).or_default().shape.observe(json, place),
        }
        sink(Record {
            slug,
            id,
            data: &data,
            json: Some(json),
            private,
            input: chunk.input,
            line: place.line,
        })
    });
}

pub(super) fn convert_rows(
    reading: &Reading,
    (slug, plan): (&String, &TypePlan),
    chunk: &Chunk,
    survey: &mut Survey,
    sink: &mut Sink<'_>,
) {
    let options = &reading.options;
    let source = &reading.sources[chunk.input];
    // A Parquet file is a table, so it is read by the type's names, and with its key as text if that was.
    let is_text_key =
        |name: &String| plan.key.columns().contains(name) && plan.is_known_as_text(name);
    let pairs = source
        .input
        .columns
        .iter()
        .zip(&source.columns)
        .filter(|(own, known)| own != known || is_text_key(known));
    let adapted = Adapted::from_iter(
        pairs.map(|(own, known)| (own.as_str(), (known.as_str(), is_text_key(known)))),
    );
    let needs_rewriting = !adapted.is_empty()
        || options.all_text
        || !options.text.is_empty()
        || plan.private_column.is_some()
        || plan.key == Key::Given;
    let (mut parser, mut seen) = (Parser::default(), TypeSurvey::default());
    let is_data = |name: &&String| {
        let id_column = plan.id_column.as_ref().filter(|_| plan.key == Key::Given);
        ![id_column, plan.private_column.as_ref()].contains(&Some(name))
    };
    seen.shape = Shape::of_columns(source.columns.iter().filter(is_data).cloned());
    let (mut id, mut data, mut rewritten) = (String::new(), String::new(), String::new());
    let mut convert = |text: &str, place: &Place, seen: &mut TypeSurvey| {
        let mut private = None;
        id.clear();
        let text = if needs_rewriting {
            let row = parser.parse(text, Rules::StoredData).map_err(|error| locate(error, text))?;
            private = rewrite(row, plan, options, &adapted, &mut rewritten, &mut id)?;
            &rewritten
        } else {
            text
        };
        let json = parser.parse(text, Rules::Data).map_err(|error| match error.code.as_str() {
            "unsafe_integer" => locate(error, text).remedy(advise!(
                "to keep a column's long numbers as text, name it with {}",
                setting("text")
            )),
            _ => locate(error, text),
        })?;
        check_object(json)?;
        if json.get("private").is_some_and(|it| matches!(it.view(), View::Bool(true)))
            && json.get("data").is_some()
        {
            let fault = Fault::new(
                "bad_envelope",
                "this looks like a private record line, and as a plain row it would be public",
            );
            return Err(fault.remedy(advise!(
                "leave out {}, or add {}",
                setting("key"),
                setting("private_column").of("private")
            )));
        }
        data.clear();
        json.write_canonical(&mut data);
        seen.shape.observe(json, place);
        match &plan.key {
            Key::Keyless => write_keyless_id(&data, &mut id),
            key => write_id(key.columns(), json, &mut id)?,
        }
        check_id(&id).and_then(|()| check_size(&id, slug, &data))?;
        sink(Record {
            slug,
            id: &id,
            data: &data,
            json: Some(json),
            private,
            input: chunk.input,
            line: place.line,
        })
    };
    survey.problems = for_each_value(reading, chunk, |text, place| {
        convert(text, place, &mut seen)
            .inspect_err(|fault| seen.has_bad_ids |= fault.code == "bad_id")
    });
    survey.types.insert(slug.clone(), seen);
}

fn check_object(row: Json<'_>) -> Result<attestory_tree::json::Members<'_>, Fault> {
    match row.view() {
        View::Object(members) if members.len() <= MAX_COLUMNS => Ok(members),
        View::Object(_) => {
            Err(Fault::new("too_large", format!("a row has at most {MAX_COLUMNS} columns")))
        }
        _ => Err(Fault::new("not_an_object", "a row must be a JSON object")),
    }
}

/// Writes the row with the chosen columns as text, and without those that are not data.
/// Gives what it says of its privacy.
fn rewrite(
    row: Json<'_>,
    plan: &TypePlan,
    options: &ReadOptions,
    adapted: &Adapted<'_>,
    out: &mut String,
    id: &mut String,
) -> Result<Option<bool>, Fault> {
    let as_text = |value: Json<'_>| {
        value.as_str().or(value.number_literal()).map_or_else(|| value.canonical(), String::from)
    };
    let id_column = plan.id_column.as_deref().filter(|_| plan.key == Key::Given);
    let mut private = None;
    out.clear();
    for (name, value) in check_object(row)? {
        let is_null = matches!(value.view(), View::Null);
        let (name, is_text) = adapted.get(name).copied().unwrap_or((name, false));
        if Some(name) == id_column {
            id.extend((!is_null).then(|| as_text(value)));
        } else if Some(name) == plan.private_column.as_deref() {
            let unclear =
                || Fault::new("bad_envelope", "this must be true, false or null").in_column(name);
            private = (!is_null)
                .then(|| read_privacy(&as_text(value)).ok_or_else(unclear))
                .transpose()?;
        } else {
            out.push(if out.is_empty() { '{' } else { ',' });
            write_string(out, name);
            out.push(':');
            match (is_text || options.keeps_as_text(name)) && !is_null {
                true => write_string(out, &as_text(value)),
                false => value.write_as_typed(out),
            }
        }
    }
    out.push_str(if out.is_empty() { "{}" } else { "}" });
    id_column.filter(|_| id.is_empty()).map_or(Ok(private), |name| Err(no_key(name)))
}
