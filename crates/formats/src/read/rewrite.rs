//! Changes a JSON row before it is read: its names, its nulls, and the columns that are not data.

use std::collections::HashMap;

use attestory_tree::json::{Json, View, write_string};

use super::objects::check_object;
use super::plan::TypePlan;
use super::source::Source;
use super::survey::Privacy;
use super::targets::{Kinds, Targets, respelled};
use crate::cell::read_privacy;
use crate::key::no_key;
use crate::{Fault, Key, MAX_COLUMNS, ReadOptions};

/// What becomes of a member.
#[derive(Clone)]
pub(super) enum Fate<'a> {
    Ignored,
    Id,
    Privacy,
    Data(DataColumn<'a>),
}

#[derive(Clone)]
pub(super) struct DataColumn<'a> {
    pub(super) name: String,
    is_text: bool,
    /// The texts that stand for no value.
    nulls: Vec<&'a str>,
}

impl DataColumn<'_> {
    /// Whether each value is kept as it stands.
    #[cfg(feature = "parquet")]
    pub(super) fn is_verbatim(&self, kinds: &Kinds) -> bool {
        !self.is_text && self.nulls.is_empty() && !kinds.contains_key(&self.name)
    }

    pub(super) fn is_null(&self, value: Json<'_>) -> bool {
        self.nulls.iter().any(|null| is_spelled(value, null))
    }

    /// Appends a value as the column is to have it.
    pub(super) fn write(
        &self,
        value: Json<'_>,
        kinds: &mut Kinds,
        out: &mut String,
    ) -> Result<(), Fault> {
        match kinds.get_mut(&self.name) {
            _ if self.is_text && !matches!(value.view(), View::Null) => {
                write_string(out, &as_text(value))
            }
            Some(kind) => out.push_str(&respelled(&self.name, kind, value)?),
            None => value.write_as_typed(out),
        }
        Ok(())
    }
}

/// The id that a column of ids gives, which is empty for a null.
pub(super) fn read_id(value: Json<'_>) -> String {
    if matches!(value.view(), View::Null) { String::new() } else { as_text(value) }
}

/// What the column that marks private rows says.
pub(super) fn read_mark(column: &str, value: Json<'_>) -> Privacy {
    let unclear =
        || Fault::new("bad_envelope", "this must be true, false or null").in_column(column);
    (!matches!(value.view(), View::Null))
        .then(|| read_privacy(&as_text(value)).ok_or_else(unclear))
        .transpose()
}

pub(super) struct Rewriter<'a> {
    source: &'a Source,
    plan: &'a TypePlan,
    options: &'a ReadOptions,
    /// By the source's name for the member.
    fates: HashMap<String, Fate<'a>>,
    /// The kinds that values are brought into, as those have widened them.
    pub(super) kinds: Kinds,
    /// The last row, as it is to be read.
    pub(super) out: String,
}

fn as_text(value: Json<'_>) -> String {
    value.as_str().or(value.number_literal()).map_or_else(|| value.canonical(), String::from)
}

/// The members of a GeoJSON feature as a row: its id, its properties and its geometry.
fn feature_members(feature: Json<'_>) -> Option<Vec<(&str, Json<'_>)>> {
    (feature.get("type")?.as_str()? == "Feature").then_some(())?;
    let properties = feature.get("properties");
    let id = feature.get("id").and_then(|id| match properties.and_then(|it| it.get("id")) {
        None => Some(("id", id)),
        Some(own) => (as_text(own) != as_text(id)).then_some(("feature_id", id)),
    });
    let properties = properties.and_then(|it| check_object(it).ok()).into_iter().flatten();
    Some(
        id.into_iter()
            .chain(properties)
            .chain(feature.get("geometry").map(|it| ("geometry", it)))
            .collect(),
    )
}

/// A number is matched by its value, since a column of doubles has -999 as -999.0.
fn is_spelled(value: Json<'_>, text: &str) -> bool {
    match value.view() {
        View::Number(number) => text.parse() == Ok(number),
        View::String(string) => string.trim() == text,
        _ => false,
    }
}

impl<'a> Rewriter<'a> {
    pub(super) fn new(
        source: &'a Source,
        plan: &'a TypePlan,
        options: &'a ReadOptions,
        targets: Option<&Targets>,
    ) -> Self {
        let kinds = source.kinds_to_take(targets);
        Self { source, plan, options, fates: HashMap::new(), kinds, out: String::new() }
    }

    /// Whether any row may be read otherwise than as it stands.
    pub(super) fn is_needed(&self) -> bool {
        let Self { source, plan, options, .. } = self;
        source.has_features
            || plan.shaping.changes_rows()
            || source.input.columns != source.columns
            || !self.kinds.is_empty()
            || options.all_text
            || !options.text.is_empty()
            || plan.private_column.is_some()
            || plan.key == Key::Given
    }

    pub(super) fn fate(&self, member: &str) -> Fate<'a> {
        let (plan, source) = (self.plan, self.source);
        let Some(name) = plan.shaping.name_for(member) else { return Fate::Ignored };
        // A table's columns are read by the type's spelling of their names.
        let name = source.respelled.get(name).map_or(name, String::as_str).to_owned();
        if plan.key == Key::Given && plan.id_column.as_ref() == Some(&name) {
            return Fate::Id;
        }
        if plan.private_column.as_ref() == Some(&name) {
            return Fate::Privacy;
        }
        let nulls = if plan.key.columns().contains(&name) {
            Vec::new()
        } else {
            plan.shaping.nulls_in(&name)
        };
        Fate::Data(DataColumn { is_text: self.options.keeps_as_text(&name), name, nulls })
    }

    /// Sets `out`, and `id` if a member has it. Gives what the row says of its privacy.
    pub(super) fn rewrite(&mut self, row: Json<'_>, id: &mut String) -> Result<Privacy, Fault> {
        let members = match self.source.has_features.then(|| feature_members(row)).flatten() {
            Some(members) => members,
            None => check_object(row)?.collect(),
        };
        if self.fates.len() > MAX_COLUMNS {
            self.fates.clear();
        }
        let mut private = Ok(None);
        self.out.clear();
        for (member, value) in members {
            if !self.fates.contains_key(member) {
                self.fates.insert(member.into(), self.fate(member));
            }
            let out = &mut self.out;
            match &self.fates[member] {
                Fate::Ignored => {}
                Fate::Id => id.push_str(&read_id(value)),
                Fate::Privacy => private = read_mark(member, value),
                Fate::Data(column) if column.is_null(value) => {}
                Fate::Data(column) => {
                    out.push(if out.is_empty() { '{' } else { ',' });
                    write_string(out, &column.name);
                    out.push(':');
                    column.write(value, &mut self.kinds, out)?;
                }
            }
        }
        self.out.push_str(if self.out.is_empty() { "{}" } else { "}" });
        let id_column = self.plan.id_column.as_deref().filter(|_| self.plan.key == Key::Given);
        id_column.filter(|_| id.is_empty()).map_or(Ok(private), |name| Err(no_key(name)))
    }

    /// The names that the rows have had.
    pub(super) fn source_names(self) -> impl Iterator<Item = String> {
        self.fates.into_keys()
    }
}
