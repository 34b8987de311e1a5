//! Turns the rows that a statement inserts, updates or deletes into edits of records.

use std::collections::{BTreeMap, HashMap};

use attestory_formats::{Fault, Key, Place};
use attestory_repo::{Access, Error, Record, RecordEdit, Result, Version};
use attestory_tree::json::{Parser, Rules, write_string};
use attestory_tree::record::check_id;

use super::flow::Flow;
use super::pending::Pending;
use super::updates::Updates;
use crate::row::Value;
use crate::tables::{Column, Holds, Kind, Source, Table};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OnConflict {
    Refuse,
    Ignore,
    Replace,
}

/// One row's change, as SQLite gives it.
pub(super) struct Change<'a> {
    /// There is none in an insertion.
    pub(super) old_id: Option<&'a str>,
    /// The row's values, unless it is deleted. One is `None` if it is a blob or is not UTF-8.
    pub(super) values: Option<Vec<Option<Value<'a>>>>,
    pub(super) on_conflict: OnConflict,
    /// Whether its values may come from a private record other than its own.
    pub(super) may_copy_private: bool,
    /// Whether the statement is an update that assigns to `_private`.
    pub(super) assigns_private: bool,
    pub(super) flow: &'a Flow,
}

#[derive(Default)]
pub(crate) struct Edits {
    pub(crate) pending: Option<Pending>,
    /// There are never both these and pending ones.
    pub(crate) updates: Option<Updates>,
    /// Whether they insert rows that were worked out from tables.
    pub(crate) are_derived: bool,
    /// Whether a text that looks like a number or a boolean is one, in any column that can take it.
    pub(crate) reads_text: bool,
    /// For the id of a keyless row that has repeats, the last number that one has been given.
    repeats: HashMap<String, u64>,
}

/// A row as a statement leaves it.
#[derive(Default)]
struct NewRow {
    data: String,
    /// The value of `_id`, if the statement set it.
    id: Option<String>,
    private: Option<bool>,
}

impl Edits {
    pub(super) fn take(&mut self, table: &Table, change: Change<'_>) -> Result<()> {
        let (Source::Records(version), slug) = (&table.source, &table.slug) else {
            return Err(Error::NotTabular(table.slug.clone()));
        };
        let removal =
            |id: &str| RecordEdit { slug: slug.clone(), id: id.into(), ..RecordEdit::default() };
        let Some(values) = &change.values else {
            return self.pending()?.put(&removal(change.old_id.unwrap_or("")));
        };
        let old = change.old_id.map(|id| version.find_record(slug, id)).transpose()?.flatten();
        // Under OR REPLACE, another row may have taken this one's place earlier in the statement.
        if let Some(id) = change.old_id
            && self.pending()?.has_record(slug, id)? == Some(true)
        {
            return Ok(());
        }
        let refusal = |fault| refusal_of(slug, change.old_id, fault);
        let new =
            new_row(table, old.as_ref(), values, change.flow, self.reads_text).map_err(refusal)?;
        let is_same = old.as_ref().is_some_and(|old| old.data.as_ref() == Some(&new.data))
            && new.id.is_none();
        if is_same && new.private.is_none() {
            return Ok(());
        }
        let mut id = match change.old_id.filter(|_| is_same) {
            Some(id) => id.to_owned(),
            None => id_of(&table.description.key, &new, change.old_id).map_err(refusal)?,
        };
        let is_moved = change.old_id != Some(&id);
        if is_moved && table.description.key == Key::Keyless {
            id = self.free_repeat(version, slug, id)?;
        } else if is_moved
            && change.on_conflict != OnConflict::Replace
            && self.is_taken(version, slug, &id)?
        {
            let fault = Fault::new("duplicate_id", format!("there is a record {id:?} already"));
            let fault = fault.hint("change that record instead, or add OR REPLACE or OR IGNORE");
            return if change.on_conflict == OnConflict::Ignore {
                Ok(())
            } else {
                Err(refusal(fault))
            };
        }
        if let Some(old_id) = change.old_id.filter(|_| is_moved) {
            self.pending()?.put(&removal(old_id))?;
        }
        let was_private = old.is_some_and(|old| old.access == Access::Private);
        let is_said = new.private.is_some() || change.assigns_private;
        if change.may_copy_private && !is_said && !was_private && !table.description.private {
            return Err(Error::PrivateToPublic(format!("{slug} {id:?}")));
        }
        let (private, data) = (new.private.or(was_private.then_some(true)), Some(new.data));
        let former_id = change.old_id.filter(|_| is_moved).map(String::from);
        self.pending()?.put(&RecordEdit { slug: slug.clone(), id, data, private, former_id })
    }

    fn pending(&mut self) -> Result<&Pending> {
        let pending = self.pending.take().map_or_else(Pending::new, Ok)?;
        Ok(self.pending.insert(pending))
    }

    /// No query shows a withheld record, so its id is left for the editor to refuse.
    fn is_taken(&mut self, version: &Version, slug: &str, id: &str) -> Result<bool> {
        match self.pending()?.has_record(slug, id)? {
            Some(has_record) => Ok(has_record),
            None => Ok(version.find_record(slug, id)?.is_some_and(|record| record.data.is_some())),
        }
    }

    fn free_repeat(&mut self, version: &Version, slug: &str, first: String) -> Result<String> {
        let (mut id, name) = (first.clone(), format!("{slug}/{first}"));
        while self.is_taken(version, slug, &id)? {
            let number = self.repeats.entry(name.clone()).or_insert(1);
            *number += 1;
            id = Key::repeat_id(&first, *number);
        }
        Ok(id)
    }
}

/// A fault in the row that has this id, or in a new one.
pub(super) fn refusal_of(slug: &str, id: Option<&str>, fault: Fault) -> Error {
    let subject = id.map_or_else(|| format!("a new row of {slug}"), |id| format!("{slug} {id:?}"));
    Error::Refused([fault.at(Place::new(&subject.into(), 0))].into_iter().collect())
}

/// What a statement makes of a cell.
pub(super) enum NewCell {
    Same,
    Absent,
    /// With its canonical form.
    Set(String),
}

fn bad_value(column: &Column, problem: String) -> Fault {
    Fault::new("bad_value", problem).in_column(&column.name)
}

fn read<'a>(
    column: &Column,
    value: Option<Value<'a>>,
    reads_text: bool,
) -> Result<Value<'a>, Fault> {
    let value = value
        .ok_or_else(|| bad_value(column, "JSON has no blobs, and its text is UTF-8".into()))?;
    Ok(if reads_text { column.types.read(value) } else { value })
}

/// What becomes of a cell in the column at a position, whose canonical form was `before`. It keeps
/// its bytes if its value in SQL stays the same.
pub(super) fn new_cell(
    table: &Table,
    at: usize,
    before: &str,
    value: Option<Value<'_>>,
    flow: &Flow,
    reads_text: bool,
) -> Result<NewCell, Fault> {
    let column @ Column { types, .. } = &table.columns[at];
    let value = read(column, value, reads_text)?;
    let was_given_as_null = || {
        types.kind == Kind::Real
            && before == r#""NaN""#
            && flow.computed.contains(&(table.name.clone(), at))
    };
    Ok(match value {
        _ if types.kind.is_given_as(before, value) => NewCell::Same,
        Value::Null if was_given_as_null() => NewCell::Same,
        // An inferred schema needs no null, and one that was set may require the field.
        Value::Null if table.description.inferred || !types.has_any(&["null"]) => NewCell::Absent,
        _ => NewCell::Set(types.encode(value).map_err(|problem| bad_value(column, problem))?),
    })
}

/// A cell that has no column keeps its bytes.
fn new_row(
    table: &Table,
    old: Option<&Record>,
    values: &[Option<Value<'_>>],
    flow: &Flow,
    reads_text: bool,
) -> Result<NewRow, Fault> {
    let (mut parser, mut new) = (Parser::default(), NewRow::default());
    let old_data =
        parser.parse(old.and_then(|it| it.data.as_deref()).unwrap_or("{}"), Rules::Stored)?;
    let mut cells =
        BTreeMap::from_iter(old_data.sorted_members().map(|(name, it)| (name, it.canonical())));
    for (at, (column, &given)) in table.columns.iter().zip(values).enumerate() {
        let value = read(column, given, reads_text)?;
        match (&column.holds, value) {
            (Holds::Id | Holds::Private, Value::Null) => {}
            (Holds::Id, _) => {
                new.id = Some(value.to_string()).filter(|id| old.is_none_or(|old| old.id != *id))
            }
            (Holds::Private, _) => {
                let is_private = column.types.encode(value).ok().and_then(|it| it.parse().ok());
                let is_private = is_private
                    .ok_or_else(|| bad_value(column, "it must be true or false".into()))?;
                new.private = Some(is_private)
                    .filter(|it| old.is_none_or(|old| *it != (old.access == Access::Private)));
            }
            (Holds::Data(_, Some(member)), _) => {
                let before = cells.get(member.as_str()).map_or("", String::as_str);
                match new_cell(table, at, before, given, flow, reads_text)? {
                    NewCell::Same => {}
                    NewCell::Absent => drop(cells.remove(member.as_str())),
                    NewCell::Set(canonical) => drop(cells.insert(member.as_str(), canonical)),
                }
            }
            _ => {}
        }
    }
    let mut text = String::from("{");
    for (name, cell) in cells {
        text.extend((text.len() > 1).then_some(','));
        write_string(&mut text, name);
        text.extend([":", cell.as_str()]);
    }
    new.data = Parser::default().parse(&(text + "}"), Rules::Stored)?.canonical();
    Ok(new)
}

fn id_of(key: &Key, new: &NewRow, old_id: Option<&str>) -> Result<String, Fault> {
    let id = match key {
        Key::Given => {
            let id = new.id.as_deref().or(old_id).map(String::from);
            id.ok_or_else(|| {
                Fault::new("bad_id", "it has no id").hint("give it one in the column _id")
            })?
        }
        Key::Keyless => Key::keyless_id(&new.data),
        _ => {
            let id = key.id_of(Parser::default().parse(&new.data, Rules::Stored)?).transpose();
            id.map_err(|fault| fault.hint("give each column of the key a value"))?
                .unwrap_or_default()
        }
    };
    check_id(&id)?;
    match &new.id {
        Some(given) if *given != id => Err(Fault::new(
            "bad_id",
            format!("its data makes its id {id:?}, so _id cannot be {given:?}"),
        )),
        _ => Ok(id),
    }
}
