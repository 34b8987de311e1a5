//! Refuses an import that looks as if it would lose something by accident. `force` allows each of these.

use std::collections::{BTreeSet, HashMap};

use attestory_formats::advice::{Advice, setting};
use attestory_formats::{Description, Fault, Input, Kind, Place, Scale, advise};
use attestory_store::Row;
use attestory_tree::json::canonical;
use attestory_tree::schema::has_format;
use serde_json::Value;

use super::ImportOptions;
use super::of_type::TypeImport;
use crate::model::{Error, Result, Stat, value_of};
use crate::table::{Records, Slot, rows_of};
use crate::write::draft::Draft;
use crate::write::edit::drop_type;

/// A snapshot looks cut off if it removes over half of a type and over so many records.
const MANY_RECORDS: u64 = 50;

/// A dry run only notes the problem.
fn refuse(draft: &mut Draft, options: &ImportOptions, problem: Option<Error>) -> Result<()> {
    match problem {
        Some(problem) if options.dry_run => {
            draft.report.notes.push(advise!(
                "{}, so it will need {}",
                problem.to_string(),
                setting("force")
            ));
            Ok(())
        }
        problem => problem.map_or(Ok(()), Err),
    }
}

fn refusal(code: &'static str, message: String, remedy: Advice, place: Place) -> Error {
    Error::Refused([Fault::new(code, message).remedy(remedy).at(place)].into_iter().collect())
}

/// Looks at a type whose rows have been written, and which had `before` records.
pub(super) fn check_losses(
    draft: &mut Draft,
    import: &TypeImport<'_>,
    old: &Description,
    stat: Stat,
    before: u64,
) -> Result<()> {
    if import.options.force {
        return Ok(());
    }
    let records = [draft.base.records(import.slug)?, draft.records(import.slug)?];
    let written = Written { draft, import, records, stat };
    let mut problem = written.shrinking(before);
    for check in [
        Written::cut_row,
        Written::erased_column,
        Written::shifted_row_numbers,
        Written::swapped_dates,
        Written::respelled_times,
    ] {
        problem = if problem.is_none() && before > 0 { check(&written, old)? } else { problem };
    }
    refuse(draft, import.options, problem)
}

struct Written<'a> {
    draft: &'a Draft,
    import: &'a TypeImport<'a>,
    /// Before and after.
    records: [Records; 2],
    stat: Stat,
}

impl Written<'_> {
    fn data(&self, id: &str, slot: &Slot<String>) -> Result<Option<Value>> {
        let Some(body) = slot.borrowed().body() else { return Ok(None) };
        Ok(self
            .draft
            .base
            .version
            .data(self.records[1].table(), Row::new(id, body))?
            .map(|it| value_of(&it)))
    }

    /// What `find` first makes of a changed record's old and new data.
    fn in_changes<T>(&self, find: impl Fn(&Value, &Value) -> Option<T>) -> Result<Option<T>> {
        for change in
            self.records[0].changes(&self.records[1], None).take_while(|_| self.stat.changed > 0)
        {
            let change = change?;
            let both = self.data(&change.id, &change.old)?.zip(self.data(&change.id, &change.new)?);
            if let Some(found) = both.and_then(|(old, new)| find(&old, &new)) {
                return Ok(Some(found));
            }
        }
        Ok(None)
    }

    fn place(&self) -> Place {
        Place::new(&self.import.reading.name_of_type(self.import.slug), 0)
    }

    /// A snapshot that leaves none or few of the records.
    fn shrinking(&self, before: u64) -> Option<Error> {
        let (slug, Stat { added, removed, .. }) = (self.import.slug.into(), self.stat);
        let left = before + added - removed;
        let has_shrunk = 2 * removed > before && removed > MANY_RECORDS || 10 * left < before;
        match left {
            _ if self.import.options.is_update() => None,
            0 => Some(Error::EmptySnapshot(slug)),
            _ => has_shrunk.then_some(Error::ShrinkingSnapshot { slug, removed, before }),
        }
    }

    /// A last row with no line end, whose last cell is the start of what it was. If the source has
    /// ended its last line until now, any change in that row is enough beside a removal.
    fn cut_row(&self, _: &Description) -> Result<Option<Error>> {
        let was_ended =
            self.draft.rules.habits.get(self.import.slug).is_some_and(|it| it.ends_last_line);
        for row in self.import.survey.open_rows(self.import.slug) {
            let [old, new] = [self.records[0].slot(&row.id)?, self.records[1].slot(&row.id)?];
            let cell = self
                .data(&row.id, &old)?
                .and_then(|mut it| it.get_mut(&row.column).map(Value::take));
            let cell = cell.map(|it| it.as_str().map_or_else(|| canonical(&it), String::from));
            let is_start =
                cell.is_some_and(|it| it.len() > row.cell.len() && it.starts_with(&row.cell));
            if old != new && (is_start || was_ended && self.stat.removed > 0) {
                let message =
                    "the file stops in this row with no line end, as if it had been cut short"
                        .into();
                let remedy = advise!(
                    "check that the export or download finished; if the file is whole, add {}",
                    setting("force")
                );
                return Ok(Some(refusal("cut_short", message, remedy, row.place.clone())));
            }
        }
        Ok(None)
    }

    /// An update from a table that lacks a column which a record that it replaces has.
    fn erased_column(&self, old: &Description) -> Result<Option<Error>> {
        let (options, shaping) = (self.import.options, self.draft.rules.shaping(self.import.slug));
        let mut lacking = self.import.reading.lacking_columns(self.import.slug, old);
        lacking.retain(|name| options.update && !options.patch && !shaping.ignores(name));
        if lacking.is_empty() {
            return Ok(None);
        }
        let erased = self.in_changes(|old, new| {
            lacking.iter().find(|name| !old[**name].is_null() && new[**name].is_null())
        })?;
        Ok(erased.map(|name| {
            let message = format!(
                "it lacks the column {name:?}, which the records that it replaces would lose"
            );
            let remedy = advise!(
                "to set only the columns that it has, use {}; to erase the others, add {}",
                setting("patch"),
                setting("force")
            );
            refusal("missing_column", message, remedy, self.place())
        }))
    }

    /// The first source to show an order of day and month, if it swaps those in a stored date. An
    /// earlier version did not record the order.
    fn swapped_dates(&self, _: &Description) -> Result<Option<Error>> {
        let TypeImport { slug, reading, survey, options, .. } = self.import;
        let earlier = self.draft.rules.habits.get(*slug).cloned().unwrap_or_default();
        if options.read.dates.is_some() || reading.habits(slug, survey).dates == earlier.dates {
            return Ok(None);
        }
        let swapped =
            |date: &str| Some(format!("{}-{}-{}", date.get(..4)?, date.get(8..)?, date.get(5..7)?));
        let found = self.in_changes(|old, new| {
            let is_swapped = |(name, was): &(&String, &Value)| {
                let date = was.as_str().filter(|it| has_format("date", it));
                new[name] != **was && date.and_then(swapped).is_some_and(|it| new[name] == it)
            };
            old.as_object()?.iter().find(is_swapped).map(|(name, was)| (name.clone(), was.clone()))
        })?;
        Ok(found.map(|(name, was)| {
            let message =
                format!("its dates would swap the day and the month of {was} in {name:?}");
            let remedy = advise!(
                "say which comes first with {} or {}",
                setting("dates").of("dmy"),
                setting("dates").of("mdy")
            );
            refusal("ambiguous", message, remedy, self.place())
        }))
    }

    /// An update that adds an id which differs from one that is there only in how it spells a time.
    fn respelled_times(&self, old: &Description) -> Result<Option<Error>> {
        let is_text = |name: &String| old.receiving_kind(name) == Kind::TEXT;
        if !self.import.options.is_update()
            || self.stat.added == 0
            || !old.key.columns().iter().any(is_text)
        {
            return Ok(None);
        }
        let mut added = HashMap::new();
        for change in self.records[0].changes(&self.records[1], None) {
            let change = change?;
            let Some(instant) = with_instants(&change.id) else { return Ok(None) };
            added.extend(change.old.borrowed().body().is_none().then_some((instant, change.id)));
        }
        let tables = &self.records[0].tables;
        for rows in [&tables.public, &tables.private].into_iter().flat_map(rows_of) {
            for row in rows?.iter() {
                if let Some(new) = with_instants(row.id).and_then(|it| added.get(&it)) {
                    let message = format!(
                        "the new id {new:?} has the same time as {:?}, and the type has its key as text",
                        row.id
                    );
                    let remedy = advise!(
                        "give the times as they were spelled before, or import the whole table as a snapshot; to keep both, add {}",
                        setting("force")
                    );
                    return Ok(Some(refusal("duplicate_id", message, remedy, self.place())));
                }
            }
        }
        Ok(None)
    }

    /// An unnamed column that counts the rows, and has given a record another number.
    fn shifted_row_numbers(&self, old: &Description) -> Result<Option<Error>> {
        let Some(name) =
            self.import.reading.row_numbers(self.import.slug).filter(|it| old.shape.has(it))
        else {
            return Ok(None);
        };
        let shifted =
            self.in_changes(|old, new| (old.get(name)? != new.get(name)?).then_some(()))?;
        Ok(shifted.map(|()| {
            let message = format!("its first column, {name:?}, only counts the rows, and would change each record that has moved");
            let remedy = advise!("leave it out with {}, or if it is data, add {}", setting("ignore").of(name), setting("force"));
            refusal("row_numbers", message, remedy, self.place())
        }))
    }
}

/// An id with each of its times of day in one spelling. There is none if it has no such time.
fn with_instants(id: &str) -> Option<String> {
    let instant = |text: &str| Scale::Moment.nanos(text).filter(|_| text.contains(':'));
    let parts = id.split('"').map(|part| instant(part).map_or(part.into(), |it| it.to_string()));
    Some(Vec::from_iter(parts).join("\"")).filter(|it| it != id)
}

/// A source of many tables is a snapshot of them all, so one that it no longer has is asked about, or
/// with `force` removed. In an archive it is removed unasked, since that is what happened.
pub(super) fn settle_missing_tables(
    draft: &mut Draft,
    inputs: &[Input],
    options: &ImportOptions,
) -> Result<()> {
    if options.is_update() || options.read.slug.is_some() {
        return Ok(());
    }
    let tables = inputs.iter().filter(|it| it.is_in_container());
    let slugs = BTreeSet::from_iter(tables.filter_map(|it| it.slug(&options.read)));
    let habits = &mut draft.rules.habits;
    let groups =
        BTreeSet::from_iter(slugs.iter().filter_map(|slug| habits.get(slug)?.came_with.clone()));
    let is_missing =
        |slug: &String| inputs.iter().all(|it| it.slug(&options.read).as_ref() != Some(slug));
    let of_groups =
        habits.iter().filter(|(_, it)| it.came_with.as_ref().is_some_and(|it| groups.contains(it)));
    let missing = Vec::from_iter(of_groups.map(|(slug, _)| slug.clone()).filter(is_missing));
    let group =
        groups.first().or(slugs.first()).cloned().filter(|_| slugs.len() + missing.len() > 1);
    for slug in &slugs {
        habits.entry(slug.clone()).or_default().came_with.clone_from(&group);
    }
    for slug in missing {
        if !options.force && !options.is_of_archive {
            let message = format!("it no longer has the table {slug}, which came with its others");
            let remedy = advise!(
                "to remove that type, add {}; to keep it, import the others one at a time with {}",
                setting("force"),
                setting("slug")
            );
            let source = inputs
                .first()
                .map_or("", |it| it.name().rsplit_once(['/', '\\']).map_or(it.name(), |it| it.0));
            refuse(
                draft,
                options,
                Some(refusal("missing_table", message, remedy, Place::new(&source.into(), 0))),
            )?;
        }
        drop_type(draft, &slug)?;
    }
    Ok(())
}
