//! Turns JSON values into records: plain rows, and Underlay's record lines.

use std::collections::{BTreeMap, BTreeSet};

use attestory_tree::json::{InputError, Json, Parser, Rules, View, write_string};
use attestory_tree::record::{Line, check_id, check_size};

use super::plan::TypePlan;
use super::rewrite::Rewriter;
use super::source::Source;
use super::survey::{Identity, RefusedRow, may_be_private};
use super::targets::admit;
use super::{Reading, Record, Sink, Survey, TypeSurvey};
use crate::advice::setting;
use crate::advise;
use crate::error::quoted;
use crate::input::{Framing, bad_encoding, line_ends};
use crate::key::{write_id, write_keyless_id};
use crate::options::same_name;
use crate::{Chunk, Fault, Input, Key, MAX_COLUMNS, Place, Result, Shape, Shaping};

/// The text of each value, and its line.
pub(super) fn values(chunk: &Chunk) -> impl Iterator<Item = (&[u8], u64)> {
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

/// The type and the id of the current row, once they are known.
#[derive(Default)]
struct Current {
    slug: Option<String>,
    id: String,
    identity: Identity,
    is_private: bool,
}

/// Calls `convert` with each value's text, and collects what it refuses.
fn for_each_value(
    reading: &Reading,
    chunk: &Chunk,
    survey: &mut Survey,
    mut convert: impl FnMut(&str, &Place, &mut Survey, &mut Current) -> Result<(), Fault>,
) {
    let mut place = Place::new(&reading.name(chunk.input), 0);
    let mut current =
        Current { slug: reading.sources[chunk.input].slug.clone(), ..Current::default() };
    for (bytes, line) in values(chunk) {
        (place.line, current.identity) = (line, Identity::Unknown);
        current.id.clear();
        let text = simdutf8::basic::from_utf8(bytes).map_err(|_| bad_encoding("UTF-8"));
        if let Err(fault) = text.and_then(|text| convert(text, &place, survey, &mut current)) {
            let &Current { ref slug, ref id, identity, is_private } = &current;
            let slug =
                if identity == Identity::Known { slug } else { &reading.sources[chunk.input].slug };
            let text = || without_ignored(reading, slug.as_deref(), bytes);
            let row = RefusedRow { slug: slug.as_deref(), id, identity, is_private, text: &text };
            survey.refuse(&reading.options, row, fault.at(place.clone()));
        }
    }
}

/// A refused row's text. If any column is ignored, it has only what is known to be of the others.
pub(super) fn without_ignored(reading: &Reading, slug: Option<&str>, bytes: &[u8]) -> String {
    let (text, shaping) = (String::from_utf8_lossy(bytes), reading.options.shaping_of(slug));
    let could_be_any =
        slug.is_none() && reading.options.remembered.values().any(Shaping::ignores_any);
    if !shaping.ignores_any() && !could_be_any {
        return text.into();
    }
    let mut parser = Parser::default();
    let Some(members) =
        parser.parse(&text, Rules::StoredData).ok().and_then(|it| check_object(it).ok())
    else {
        return String::new();
    };
    // A record line and a feature have their columns further in.
    let is_kept = |(name, _): &(&str, _)| {
        shaping.name_for(name).is_some() && !["data", "properties"].contains(name)
    };
    let spell = |(name, value): (&str, Json<'_>)| {
        let mut member = String::new();
        write_string(&mut member, name);
        member.push(':');
        value.write_as_typed(&mut member);
        member
    };
    format!("{{{}}}", Vec::from_iter(members.filter(is_kept).map(spell)).join(","))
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
    let Some(chunk) = input.chunks(0, framing)?.next().transpose()? else {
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
    let mut types = BTreeMap::<String, TypeSurvey>::new();
    let only_type = reading.sources[chunk.input].slug.as_deref();
    for_each_value(reading, chunk, survey, |text, place, survey, current| {
        let whole = parser.parse(text, Rules::Line).map_err(|error| locate(error, text))?;
        let line = Line::read(whole).map_err(|error| locate(error, text))?;
        let other = whole
            .sorted_members()
            .find(|(name, _)| !matches!(*name, "id" | "type" | "data" | "private"));
        if let Some((name, _)) = other {
            survey.ignored_member.get_or_insert_with(|| (place.clone(), quoted(name)));
            check_privacy_is_spelled(whole)?;
        }
        let Line { id, slug, data: json, private } = line;
        if reading.options.keeps_rejects {
            let (slug, is_private) = (Some(slug.into()), private == Some(true));
            *current = Current { slug, id: id.into(), identity: Identity::Known, is_private };
        }
        data.clear();
        json.write_canonical(&mut data);
        if let Some(other) = only_type.filter(|&only| only != slug) {
            let fault = Fault::new(
                "bad_type",
                format!("this record's type is {}, not {}", quoted(slug), quoted(other)),
            );
            return Err(fault.remedy(advise!("record lines name their own types, so leave out {}, or add {} to read them as plain rows", setting("slug"), setting("key"))));
        }
        let record = Record {
            slug,
            id,
            body: data.as_str().into(),
            json: Some(json),
            private,
            input: chunk.input,
            line: place.line,
        };
        match types.get_mut(slug) {
            Some(seen) => take_as_it_is(reading, record, json, place, seen, sink),
            None => take_as_it_is(
                reading,
                record,
                json,
                place,
                types.entry(slug.to_owned()).or_default(),
                sink,
            ),
        }
    });
    survey.types.extend(types.into_iter().filter(|(_, seen)| seen.shape.types != 0));
}

/// Checks a record that names its own type and id, and gives it to `sink`.
pub(super) fn take_as_it_is(
    reading: &Reading,
    record: Record<'_>,
    json: Json<'_>,
    place: &Place,
    seen: &mut TypeSurvey,
    sink: &mut Sink<'_>,
) -> Result<(), Fault> {
    let Record { slug, id, .. } = record;
    check_size(id, slug, &record.body.text())?;
    check_none_is_ignored(reading, slug, json.sorted_members().map(|(name, _)| name))?;
    reading
        .key(slug)
        .id_of(json)
        .transpose()?
        .map_or(Ok(()), |expected| check_id_is(&expected, id))?;
    for (name, kind) in reading.kinds_so_far(slug, seen) {
        json.get(name).map_or(Ok(()), |value| admit(name, kind, value))?;
    }
    sink(record).map(|()| seen.shape.observe(json, place))
}

pub(super) fn check_id_is(expected: &str, id: &str) -> Result<(), Fault> {
    let problem = || {
        format!("the type's key makes this record's id {}, not {}", quoted(expected), quoted(id))
    };
    if expected == id { Ok(()) } else { Err(Fault::new("bad_id", problem())) }
}

/// Refuses a record line that spells its member `private` in another way, which would be passed over.
pub fn check_privacy_is_spelled(line: Json<'_>) -> Result<(), Fault> {
    match line.sorted_members().find(|(name, _)| *name != "private" && same_name(name, "private")) {
        Some((name, _)) => Err(Fault::new(
            "bad_envelope",
            format!(
                "{} is not part of a record line, so it would not make the record private",
                quoted(name)
            ),
        )
        .hint(r#"spell it "private""#)),
        None => Ok(()),
    }
}

/// A record line is taken as it stands, so it must not bring in what its type leaves out.
#[inline]
pub(super) fn check_none_is_ignored<'a>(
    reading: &Reading,
    slug: &str,
    mut names: impl Iterator<Item = &'a str>,
) -> Result<(), Fault> {
    let Some(shaping) = reading.options.remembered.get(slug) else { return Ok(()) };
    match names.find(|name| shaping.ignores(name)) {
        Some(name) => Err(Fault::new(
            "ignored_column",
            "this type leaves the column out, and a record line is never changed",
        )
        .in_column(name)
        .remedy(advise!(
            "remove it from the line, or stop ignoring it with {}",
            Shaping::forgetting(slug, name)
        ))),
        None => Ok(()),
    }
}

impl Source {
    /// The shape of no rows with the columns of data that it lists.
    pub(super) fn empty_shape(&self, plan: &TypePlan) -> Shape {
        let id_column = plan.id_column.as_ref().filter(|_| plan.key == Key::Given);
        let is_data =
            |name: &&String| ![id_column, plan.private_column.as_ref()].contains(&Some(name));
        Shape::of_columns(self.columns.iter().filter(is_data).cloned())
    }
}

pub(super) fn convert_rows(
    reading: &Reading,
    (slug, plan): (&String, &TypePlan),
    chunk: &Chunk,
    survey: &mut Survey,
    sink: &mut Sink<'_>,
) {
    let source = &reading.sources[chunk.input];
    let mut rewriter =
        Some(Rewriter::new(source, plan, &reading.options, reading.targets.get(slug)))
            .filter(Rewriter::is_needed);
    let (mut parser, mut seen, mut data) =
        (Parser::default(), TypeSurvey::default(), String::new());
    seen.shape = source.empty_shape(plan);
    let mut convert = |text: &str, place: &Place, seen: &mut TypeSurvey, current: &mut Current| {
        let (Current { id, identity, is_private, .. }, mut privacy) = (current, Ok(None));
        let text = match &mut rewriter {
            Some(rewriter) => {
                let row =
                    parser.parse(text, Rules::StoredData).map_err(|error| locate(error, text))?;
                privacy = rewriter.rewrite(row, id)?;
                &rewriter.out
            }
            None => text,
        };
        let json = parser.parse(text, Rules::Data).map_err(|error| match error.code.as_str() {
            "unsafe_integer" => locate(error, text).remedy(advise!(
                "to keep a column's long numbers as text, name it with {}",
                setting("text")
            )),
            _ => locate(error, text),
        })?;
        check_object(json)?;
        check_is_not_private_line(
            json.get("private").is_some_and(|it| matches!(it.view(), View::Bool(true))),
            || json.get("data").is_some(),
        )?;
        data.clear();
        json.write_canonical(&mut data);
        let identified = match &plan.key {
            Key::Keyless => {
                write_keyless_id(&data, id);
                Ok(Identity::Unknown)
            }
            key => write_id(key.columns(), json, id).map(|()| Identity::Known),
        };
        *identity = identified.as_ref().map_or(Identity::None, |it| *it);
        *is_private = may_be_private(&privacy);
        let record = Record {
            slug,
            id,
            body: data.as_str().into(),
            json: Some(json),
            private: privacy?,
            input: chunk.input,
            line: place.line,
        };
        let outcome = identified
            .and_then(|_| Ok(check_id(id).and_then(|()| check_size(id, slug, &data))?))
            .and_then(|()| sink(record));
        if outcome.is_ok() || !reading.options.keeps_rejects {
            seen.shape.observe(json, place);
        }
        outcome
    };
    let (mut wide_parser, mut wide_names) = (Parser::default(), BTreeSet::new());
    for_each_value(reading, chunk, survey, |text, place, _, current| {
        let mut long = None;
        if let Some(unpivot) = &source.unpivot {
            let row = wide_parser.parse(text, Rules::StoredData).map_err(|it| locate(it, text))?;
            wide_names.extend(row.sorted_members().map(|(name, _)| name.to_owned()));
            long = unpivot.objects(row)?;
        }
        let mut take = |text: &str| {
            current.id.clear();
            convert(text, place, &mut seen, current)
                .inspect_err(|fault| seen.has_bad_ids |= fault.code == "bad_id")
        };
        match long {
            Some(rows) => rows.iter().try_for_each(|row| take(row)),
            None => take(text),
        }
    });
    survey.source_names.extend(wide_names);
    seen.add_kinds(rewriter.iter().flat_map(|it| it.kinds.clone()));
    survey.source_names.extend(rewriter.into_iter().flat_map(Rewriter::source_names));
    survey.types.insert(slug.clone(), seen);
}

/// Refuses a row that has both `"private": true` and a member called `data`.
pub(super) fn check_is_not_private_line(
    says_private: bool,
    has_data: impl FnOnce() -> bool,
) -> Result<(), Fault> {
    if !(says_private && has_data()) {
        return Ok(());
    }
    let fault = Fault::new(
        "bad_envelope",
        "this looks like a private record line, and as a plain row it would be public",
    );
    Err(fault.remedy(advise!(
        "leave out {}, or add {}",
        setting("key"),
        setting("private_column").of("private")
    )))
}

pub(super) fn check_object(row: Json<'_>) -> Result<attestory_tree::json::Members<'_>, Fault> {
    match row.view() {
        View::Object(members) if members.len() <= MAX_COLUMNS => Ok(members),
        View::Object(_) => {
            Err(Fault::new("too_large", format!("a row has at most {MAX_COLUMNS} columns")))
        }
        _ => Err(Fault::new("not_an_object", "a row must be a JSON object")),
    }
}
