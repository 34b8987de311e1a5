//! How changes look, to people and in JSON.

use anstyle::Style;
use attestory_repo::{
    Access, Change, Diff, Difference, Edited, Fetched, FieldChange, FileChange, Record,
    RecordChange, Revision, Stat, View, Withholding,
};
use attestory_tree::json::{Rules, canonical, parse};
use serde_json::{Value, json};

use crate::failure::Result;
use crate::output::{ADDED, CHANGED, FAINT, Output, PLAIN, REMOVED, STRONG};

/// A longer value is cut short for people. JSON output has it whole.
const LONGEST_VALUE: usize = 400;

pub(crate) fn counted(count: u64, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

/// An ISO 8601 time, to the minute.
pub(crate) fn short_time(time: &str) -> String {
    format!("{:.16} UTC", time.replacen('T', " ", 1))
}

pub(crate) fn mark(change: Change) -> (Style, &'static str) {
    match change {
        Change::Added => (ADDED, "+"),
        Change::Removed => (REMOVED, "-"),
        Change::Changed => (CHANGED, "~"),
    }
}

/// The part of `text` from a little before `focus`, if the whole is too long.
pub(crate) fn excerpt(text: &str, focus: usize) -> String {
    if text.len() <= LONGEST_VALUE {
        return text.into();
    }
    let start = text.floor_char_boundary(if focus < LONGEST_VALUE / 2 { 0 } else { focus - 40 });
    let end = text.floor_char_boundary(start + LONGEST_VALUE);
    format!(
        "{}{}{}",
        if start > 0 { "…" } else { "" },
        &text[start..end],
        if end < text.len() { "…" } else { "" }
    )
}

pub(crate) fn data_value(record: &Record) -> Value {
    record.data.as_deref().and_then(|data| parse(data, Rules::Stored).ok()).unwrap_or_default()
}

pub(crate) fn fields(out: &mut Output, changes: &[FieldChange]) -> Result {
    for change in changes {
        let [old, new] = [&change.old, &change.new]
            .map(|side| side.as_ref().map_or("(absent)".into(), canonical));
        let focus = old.bytes().zip(new.bytes()).take_while(|(a, b)| a == b).count();
        let name = format!("    {}: ", change.name());
        out.styled(&[
            (PLAIN, &name),
            (REMOVED, &excerpt(&old, focus)),
            (FAINT, &" → "),
            (ADDED, &excerpt(&new, focus)),
        ])?;
    }
    Ok(())
}

pub(crate) fn fields_json(changes: &[FieldChange]) -> Value {
    let field = |change: &FieldChange| {
        let sides = [("old", &change.old), ("new", &change.new)].into_iter();
        sides
            .filter_map(|(name, value)| Some((name, value.clone()?)))
            .chain([("path", json!(change.path))])
            .collect::<Value>()
    };
    changes.iter().map(field).collect()
}

/// What changed within a record, below its own line.
pub(crate) fn record_details(out: &mut Output, change: &RecordChange) -> Result {
    let (Some(old), Some(new)) = (&change.old, &change.new) else { return Ok(()) };
    if old.access != new.access {
        out.line(format_args!("    ({} → {})", old.access.as_str(), new.access.as_str()))?;
    }
    if old.hash != new.hash && (old.data.is_none() || new.data.is_none()) {
        let [old, new] = [old, new]
            .map(|side| side.data.as_deref().map_or("(withheld)".into(), |data| excerpt(data, 0)));
        out.styled(&[(PLAIN, &"    "), (REMOVED, &old), (FAINT, &" → "), (ADDED, &new)])?;
    }
    fields(out, &change.fields())
}

pub(crate) fn record_summary(record: &Record) -> String {
    let private = if record.access == Access::Private { "(private) " } else { "" };
    format!(
        "{private}{}",
        record.data.as_deref().map_or("(withheld)".into(), |data| excerpt(data, 0))
    )
}

fn record(out: &mut Output, slug: &str, difference: &Difference) -> Result {
    let mut heading = |change: Change, id: &str, data: &str| {
        let (style, mark) = mark(change);
        out.styled(&[(style.bold(), &format_args!("{mark} {slug} {id}")), (style, &data)])
    };
    match difference {
        Difference::Fields { id, fields: changes } => {
            heading(Change::Changed, id, "")?;
            fields(out, changes)
        }
        Difference::Whole(change) => {
            let only_side = change.old.as_ref().xor(change.new.as_ref());
            let data = only_side.map_or(String::new(), |it| format!(" {}", record_summary(it)));
            heading(change.change(), &change.id, &data)?;
            record_details(out, change)
        }
    }
}

pub(crate) fn record_json(slug: &str, change: &RecordChange) -> Value {
    let mut line = json!({"type": slug, "id": change.id, "change": change.change()});
    for (name, side) in [("old", &change.old), ("new", &change.new)] {
        let Some(record) = side else { continue };
        line[name] = data_value(record);
        let flags =
            [("Private", record.access == Access::Private), ("Withheld", record.data.is_none())];
        flags
            .into_iter()
            .filter(|(_, is_set)| *is_set)
            .for_each(|(flag, _)| line[format!("{name}{flag}")] = true.into());
    }
    if change.change() == Change::Changed {
        line["fields"] = fields_json(&change.fields());
    }
    line
}

/// What differs apart from records.
pub(crate) fn surroundings(
    out: &mut Output,
    diff: &Diff,
    only: Option<&str>,
    in_detail: bool,
) -> Result {
    let mut show = |change: Change, heading: String, details: Vec<FieldChange>| {
        let (style, mark) = mark(change);
        out.styled(&[(style.bold(), &format_args!("{mark} {heading}"))])?;
        fields(out, if in_detail { &details } else { &[] })
    };
    for changed in diff.types().iter().filter(|it| only.is_none_or(|slug| slug == it.slug)) {
        match changed.schema_change() {
            Some(Change::Changed) => {
                let [old, new] = diff.versions();
                for (was, now) in old.column_map(&changed.slug, new)?.renames() {
                    show(
                        Change::Changed,
                        format!("column {was} of {} is now {now}", changed.slug),
                        Vec::new(),
                    )?;
                }
                show(
                    Change::Changed,
                    format!("schema of {}", changed.slug),
                    diff.schema(&changed.slug)?,
                )?
            }
            Some(change) => show(change, format!("type {}", changed.slug), Vec::new())?,
            None => {}
        }
    }
    if only.is_some() {
        return Ok(());
    }
    if !diff.metadata().is_empty() {
        show(Change::Changed, "metadata".into(), diff.metadata())?;
    }
    for FileChange { change, file, .. } in diff.files()? {
        show(
            change,
            format!(
                "file sha256:{} ({}, {})",
                file.hash,
                counted(file.size, "byte"),
                file.access.as_str()
            ),
            Vec::new(),
        )?;
    }
    Ok(())
}

/// A clone that has left a type out passes over it, unless it is asked for.
pub(crate) fn changed_types(diff: &Diff, only: Option<&str>) -> Vec<String> {
    let is_wanted =
        |slug: &String| only.map_or_else(|| diff.holds(slug).unwrap_or(true), |only| only == slug);
    diff.types().into_iter().map(|change| change.slug).filter(is_wanted).collect()
}

pub(crate) fn diff(out: &mut Output, diff: &Diff, only: Option<&str>) -> Result {
    // A stream of JSON has records alone, so that a program can count its lines.
    if !out.json {
        surroundings(out, diff, only, true)?;
    }
    for slug in changed_types(diff, only) {
        if out.json {
            diff.records(&slug, None)?.try_for_each(|it| out.data(record_json(&slug, &it?)))?;
        } else {
            diff.differences(&slug)?.try_for_each(|it| record(out, &slug, &it?))?;
        }
    }
    Ok(())
}

fn stats_json<'a>(stats: impl Iterator<Item = (&'a String, &'a Stat)> + Clone) -> Value {
    let mut total = Stat::default();
    stats.clone().for_each(|(_, stat)| total += *stat);
    let mut value = json!(total);
    value["types"] = stats.map(|(slug, stat)| (slug, json!(stat))).collect();
    value
}

pub(crate) fn stat_json(diff: &Diff, only: Option<&str>) -> Result<Value> {
    let stats = changed_types(diff, only)
        .into_iter()
        .map(|slug| Ok((diff.stat(&slug)?, slug)))
        .collect::<Result<Vec<_>>>()?;
    let mut value = stats_json(stats.iter().map(|(stat, slug)| (slug, stat)));
    value["schemas"] =
        diff.types().iter().filter_map(|it| Some((&it.slug, json!(it.schema_change()?)))).collect();
    let [old, new] = diff.versions();
    for (_, slug) in &stats {
        for (was, now) in old.column_map(slug, new)?.renames() {
            value["renamed"][slug][was] = now.into();
        }
    }
    value["metadata"] = fields_json(&diff.metadata());
    value["files"] =
        diff.files()?.iter().map(|it| json!({"hash": it.file.hash, "change": it.change})).collect();
    Ok(value)
}

pub(crate) fn stat(out: &mut Output, diff: &Diff, only: Option<&str>) -> Result {
    if out.json {
        return out.data(stat_json(diff, only)?);
    }
    surroundings(out, diff, only, false)?;
    totals(out, diff, only)
}

pub(crate) fn totals(out: &mut Output, diff: &Diff, only: Option<&str>) -> Result {
    totals_with(out, diff, only, |_, _| Ok(()))
}

/// Calls `more` below the line of each type that has changed records.
pub(crate) fn totals_with(
    out: &mut Output,
    diff: &Diff,
    only: Option<&str>,
    more: impl Fn(&mut Output, &str) -> Result,
) -> Result {
    let (types, mut total) = (changed_types(diff, only), Stat::default());
    for slug in &types {
        let stat = diff.stat(slug)?;
        total += stat;
        out.styled(&[(STRONG, slug), (PLAIN, &format_args!(": {stat}"))])?;
        (stat.changed > 0).then(|| more(out, slug)).transpose()?;
    }
    if types.len() == 1 { Ok(()) } else { out.line(total) }
}

/// Adds the rows that came under withheld ids, if any did.
pub(crate) fn with_returned(mut value: Value, edited: &Edited) -> Value {
    if !edited.returned.is_empty() {
        value["returned"] = json!(edited.returned);
    }
    value
}

/// Reports a change that was committed, or found to change nothing.
pub(crate) fn edited(out: &mut Output, edited: &Edited) -> Result {
    edited.notes.iter().for_each(|note| out.note(note));
    if out.json {
        let mut value = stats_json(edited.stats.iter());
        (value["commit"], value["version"]) =
            (json!(edited.commit), json!(edited.diff.versions()[1].hash()));
        return out.data(with_returned(value, edited));
    }
    let Some(commit) = edited.commit else {
        return out.line("Nothing changed, so there is no new commit.");
    };
    for (slug, stat) in edited.stats.iter().filter(|(_, stat)| !stat.is_empty()) {
        out.styled(&[(STRONG, slug), (PLAIN, &format_args!(": {stat}"))])?;
    }
    out.line(format_args!("Committed {commit:.12} on {}.", edited.branch))
}

/// Reports a change that was worked out, and not committed.
pub(crate) fn dry_run(out: &mut Output, edited: &Edited) -> Result {
    edited.notes.iter().for_each(|note| out.note(note));
    let changes = edited.diff.following_renames();
    if out.json {
        out.data(with_returned(stat_json(&changes, None)?, edited))?;
    } else {
        diff(out, &changes, None)?;
        totals(out, &changes, None)?;
    }
    out.note("this was a dry run, so nothing was committed");
    Ok(())
}

pub(crate) fn subject(withholding: &Withholding) -> String {
    let file = || {
        format!(
            "the file {}",
            withholding.hashes.first().map_or(String::new(), |hash| format!("sha256:{hash}"))
        )
    };
    withholding.record().map_or_else(file, |(slug, id)| format!("{slug} {id:?}"))
}

/// Notes what else a clone, pull or push did, and gives its counts as JSON.
pub(crate) fn fetched(out: &mut Output, fetched: &Fetched) -> Value {
    fetched.notes.iter().for_each(|note| out.note(note));
    fetched
        .withholdings
        .iter()
        .take(20)
        .for_each(|it| out.note(format_args!("{} is withheld: {}", subject(it), it.reason)));
    let releases = Vec::from_iter(fetched.releases.iter().map(|release| release.entry.semver));
    json!({"commits": fetched.commits, "semvers": releases, "withholdings": fetched.withholdings})
}

pub(crate) fn fetched_counts(fetched: &Fetched) -> String {
    let (commits, releases) =
        (counted(fetched.commits, "commit"), counted(fetched.releases.len() as u64, "release"));
    if fetched.has_drafts {
        format!("{commits} and {releases}")
    } else {
        format!("and verified {releases}")
    }
}

/// The revision, for a reader of one type or of all, with a warning if it has been retracted.
pub(crate) fn revision(
    out: &mut Output,
    view: &View,
    rev: &str,
    slug: Option<&str>,
) -> Result<Revision> {
    let revision = view.resolve_for(rev, slug)?;
    warn_if_retracted(out, view, &revision).map(|()| revision)
}

pub(crate) fn warn_if_retracted(out: &mut Output, view: &View, revision: &Revision) -> Result {
    view.retraction_of(&revision.commit)?.inspect(|notice| out.warn(notice));
    Ok(())
}
