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
enum Fate<'a> {
    Ignored,
    Id,
    Privacy,
    Data { name: String, is_text: bool, nulls: Vec<&'a str> },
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
    /// There is none if every row is read as it stands.
    pub(super) fn new(
        source: &'a Source,
        plan: &'a TypePlan,
        options: &'a ReadOptions,
        targets: Option<&Targets>,
    ) -> Option<Self> {
        let kinds = source.kinds_to_take(targets);
        let rewriter =
            Self { source, plan, options, fates: HashMap::new(), kinds, out: String::new() };
        let is_needed = source.has_features
            || plan.shaping.changes_rows()
            || source.input.columns != source.columns
            || !rewriter.kinds.is_empty()
            || options.all_text
            || !options.text.is_empty()
            || plan.private_column.is_some()
            || plan.key == Key::Given;
        is_needed.then_some(rewriter)
    }

    fn fate(&self, member: &str) -> Fate<'a> {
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
        Fate::Data { is_text: self.options.keeps_as_text(&name), name, nulls }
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
            let (out, is_null) = (&mut self.out, matches!(value.view(), View::Null));
            match &self.fates[member] {
                Fate::Ignored => {}
                Fate::Id => id.extend((!is_null).then(|| as_text(value))),
                Fate::Privacy => {
                    let unclear = || {
                        Fault::new("bad_envelope", "this must be true, false or null")
                            .in_column(member)
                    };
                    private = (!is_null)
                        .then(|| read_privacy(&as_text(value)).ok_or_else(unclear))
                        .transpose();
                }
                Fate::Data { nulls, .. } if nulls.iter().any(|null| is_spelled(value, null)) => {}
                Fate::Data { name, is_text, .. } => {
                    out.push(if out.is_empty() { '{' } else { ',' });
                    write_string(out, name);
                    out.push(':');
                    match self.kinds.get_mut(name) {
                        _ if *is_text && !is_null => write_string(out, &as_text(value)),
                        Some(kind) => out.push_str(&respelled(name, kind, value)?),
                        None => value.write_as_typed(out),
                    }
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
