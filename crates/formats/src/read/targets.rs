//! The types that a type's columns are to have, and what an import makes of its description.
//!
//! A column that has values keeps its type. A source's values are brought into that, which may widen it.

use std::collections::BTreeMap;

use attestory_tree::json::{Json, canonical};
use serde_json::Value;

use super::Reading;
use super::survey::{Survey, TypeSurvey};
use crate::drift::{self, Drift, retyping};
use crate::error::quoted;
use crate::shape::STRING;
use crate::{ColumnType, Description, Fault, Inferred, Kind, Place, ReadOptions, Result, Shape};

/// By the type's names for its columns.
pub(super) type Kinds = BTreeMap<String, Kind>;

#[derive(Clone, Default)]
pub(super) struct Targets {
    /// The kinds that values are brought into. Any other column goes by the shape of its JSON.
    pub(super) kinds: Kinds,
    /// The types that typed sources have given.
    given: BTreeMap<String, ColumnType>,
}

/// Whether the values of a column must fit the type that it has.
fn is_fixed(known: &Description, name: &str, options: &ReadOptions) -> bool {
    known.has_values(name) && !(known.inferred && options.may_retype(name))
}

impl Targets {
    pub(super) fn of(known: &Description, options: &ReadOptions) -> Self {
        let kept =
            known.kept.keys().filter(|name| known.inferred && is_fixed(known, name, options));
        Self {
            kinds: kept.map(|name| (name.clone(), known.receiving_kind(name))).collect(),
            ..Self::default()
        }
    }

    /// Takes in the type that a source gives a column.
    #[cfg(feature = "parquet")]
    pub(super) fn add(
        &mut self,
        name: &str,
        given: ColumnType,
        known: Option<&Description>,
        options: &ReadOptions,
    ) -> Result<(), Fault> {
        let earlier = self.given.get(name);
        let given = earlier
            .map_or(Some(given.clone()), |it| it.joined(&given))
            .or(earlier.cloned())
            .unwrap_or(given);
        let kind = match known {
            Some(known) if is_fixed(known, name, options) => {
                let own = known.receiving_kind(name);
                let message = || match (&own, &given.kind) {
                    (Kind::Extension { name, .. }, Kind::Extension { name: its, .. })
                        if name == its =>
                    {
                        format!(
                            "it comes as {name} with other metadata than the column has, such as another coordinate system or frequency"
                        )
                    }
                    (_, kind) => format!(
                        "it comes as {kind}, and cannot be kept as the {own} that the column has"
                    ),
                };
                // A schema that was set judges the values as they come.
                let is_converted = known.inferred
                    || own == Kind::TEXT
                    || known.key.columns().iter().any(|it| it == name);
                is_converted
                    .then(|| own.receiving(&given.kind).ok_or_else(|| retyping(message(), name)))
                    .transpose()?
            }
            _ if options.keeps_as_text(name) => Some(Kind::TEXT),
            _ => Some(given.kind.clone()),
        };
        self.kinds.extend(kind.map(|it| (name.into(), it)));
        self.given.insert(name.into(), given);
        Ok(())
    }

    /// JSON that has text among a column's numbers may be spelling one that no double holds. Says
    /// whether it has found such a column, whose values must then be read again.
    pub(super) fn watch_numbers(
        &mut self,
        known: &Description,
        seen: &Shape,
        options: &ReadOptions,
    ) -> bool {
        let count = self.kinds.len();
        for (name, _) in
            seen.fields.iter().filter(|(_, it)| it.types & STRING != 0 && known.inferred)
        {
            let kind = known.receiving_kind(name);
            if is_fixed(known, name, options) && kind.plain().is_some_and(|it| it.is_numeric()) {
                self.kinds.entry(name.clone()).or_insert(kind);
            }
        }
        self.kinds.len() > count
    }
}

fn misfit(name: &str, kind: &Kind, value: &Value) -> Fault {
    let text = value.as_str().map_or_else(|| canonical(value), String::from);
    retyping(format!("{} cannot be kept as the {kind} that the column has", quoted(&text)), name)
}

/// A value as a column of this kind spells it, in JSON that passes the input rules.
pub(super) fn respelled(name: &str, kind: &mut Kind, value: Json<'_>) -> Result<String, Fault> {
    let (mut new, old) = (value.to_value(), kind.clone());
    if kind.take(&mut new).is_none() {
        *kind = old;
        return Err(misfit(name, kind, &value.to_value()));
    }
    Ok(crate::write::acceptable(&canonical(&new)).into())
}

/// Widens the kinds to hold a record line's data, which is never respelled.
pub(super) fn admit(name: &str, kind: &mut Kind, value: Json<'_>) -> Result<(), Fault> {
    let (value, mut wider) = (value.to_value(), kind.clone());
    let mut respelled = value.clone();
    if wider.take(&mut respelled).is_none()
        || canonical(&respelled) != canonical(&value)
            && wider.admit(&value).is_none_or(|()| !respelled.is_string())
    {
        return Err(misfit(name, kind, &value));
    }
    *kind = wider;
    Ok(())
}

impl Reading {
    /// The kinds that a type's columns have, as the records that have been `seen` leave them.
    pub(super) fn kinds_so_far<'a>(&self, slug: &str, seen: &'a mut TypeSurvey) -> &'a mut Kinds {
        if let Some(targets) = self.targets.get(slug).filter(|it| seen.kinds.len() < it.kinds.len())
        {
            seen.kinds = targets.kinds.clone();
        }
        &mut seen.kinds
    }

    /// The type's description after the surveyed rows have joined it, or `replace` all it had.
    pub fn describe(&self, slug: &str, survey: &Survey, replace: bool) -> Result<Inferred> {
        let (nothing, no_type) =
            (TypeSurvey::default(), Description { inferred: true, ..Description::default() });
        let (seen, known) = (survey.types.get(slug).unwrap_or(&nothing), self.known.get(slug));
        let (old, targets) =
            (known.unwrap_or(&no_type), self.targets.get(slug).cloned().unwrap_or_default());
        let (mut description, mut notes, mut is_checked) = (old.clone(), Vec::new(), false);
        if old.inferred {
            let mut kinds = targets.kinds.clone();
            kinds.extend(seen.kinds.clone());
            let drift = |name: &str| match kinds.get(name) {
                _ if self.options.may_retype(name) => Drift::Allowed,
                Some(kind) if *kind != Kind::Json || old.kept.contains_key(name) => Drift::Widens,
                _ => Drift::Refused,
            };
            description.shape = drift::follow(&old.shape, &seen.shape, replace, drift)?;
            if replace && known.is_some() && self.has_header(slug) {
                drift::place_new_columns(&mut description.shape, &old.shape, &seen.shape);
                notes = drift::possible_renames(&old.shape, &seen.shape);
                notes.retain(|_| self.options.shaping.is_empty());
            }
            is_checked = kinds == targets.kinds;
            for name in seen.shape.columns() {
                is_checked &= self.give_type(
                    &mut description,
                    old,
                    name,
                    (kinds.get(name), targets.given.get(name)),
                    replace,
                );
            }
            self.give_coordinates(&mut description, slug, replace)?;
        } else {
            // The schema stands. Only the order of the columns can be learned.
            description.shape = seen.shape.clone();
            description.shape.absorb(&old.shape);
        }
        description.key = self.key(slug).clone();
        let planned = self.plans.get(slug).and_then(|plan| plan.private_column.clone());
        let is_remembered =
            |name: &String| name != super::OWN_MARK || self.options.private_column.is_some();
        description.private_column = planned.filter(is_remembered).or(description.private_column);
        let changes = known
            .filter(|it| it.inferred)
            .map(|it| drift::changes(it, &description))
            .unwrap_or_default();
        Ok(Inferred { description, changes, notes, is_checked })
    }

    /// Gives a column the kind that its values were brought into, with what a typed source has said
    /// of it. Says whether all its records are then known to fit.
    fn give_type(
        &self,
        new: &mut Description,
        old: &Description,
        name: &str,
        (kind, given): (Option<&Kind>, Option<&ColumnType>),
        replace: bool,
    ) -> bool {
        if !is_fixed(old, name, &self.options) {
            let given = given.filter(|_| !self.options.keeps_as_text(name));
            match kind.filter(|it| **it != Kind::NULL || !old.shape.has(name)) {
                // The records that stay have values of the old type.
                _ if old.has_values(name) && !replace => drop(new.kept.remove(name)),
                Some(kind) => new.set_type(
                    name,
                    ColumnType {
                        kind: kind.clone(),
                        ..given.cloned().unwrap_or(Kind::NULL.into())
                    },
                ),
                None if self.options.may_retype(name) => drop(new.kept.remove(name)),
                None => return !new.kept.contains_key(name),
            }
            return true;
        }
        let (Some(kind), Some(mut own)) = (kind, old.column_type(name)) else { return true };
        let is_own_spelling =
            old.kept.get(name).is_none_or(|it| it.kind == old.receiving_kind(name));
        if !is_own_spelling || *kind == Kind::Json && !old.kept.contains_key(name) {
            return is_own_spelling;
        }
        let ordered = given.filter(|it| it.levels.is_some() && matches!(kind, Kind::Category(_)));
        match ordered {
            Some(given) if replace => own.levels.clone_from(&given.levels),
            Some(given) => own.levels = own.joined(given).and_then(|it| it.levels).or(own.levels),
            None => {}
        }
        let has_every_level = own.levels.is_none() || replace && ordered.is_some();
        // A column that its JSON describes needs no more said, though that calls a large double an integer.
        let is_described = !new.kept.contains_key(name)
            && new.receiving_kind(name).with_doubles() == kind.with_doubles();
        if !is_described {
            new.set_type(name, ColumnType { kind: kind.clone(), ..own });
        }
        has_every_level
    }

    /// Keeps the coordinate system that a GeoJSON file names.
    fn give_coordinates(
        &self,
        description: &mut Description,
        slug: &str,
        replace: bool,
    ) -> Result<()> {
        let shaping = self.options.shaping_of(Some(slug));
        let Some(name) = shaping.name_for("geometry") else { return Ok(()) };
        let had_any = self.known.get(slug).is_some_and(|it| it.has_values(name));
        for (position, source) in self.sources_of(slug).filter(|it| it.has_features).enumerate() {
            if source.crs == description.kept.get(name).and_then(|it| it.crs.clone()) {
                continue;
            } else if position > 0 || had_any && !replace {
                let fault = Fault::new(
                    "type_change",
                    "its coordinate system is not that of the other records",
                )
                .in_column(name);
                return Err(fault
                    .hint("convert it to theirs")
                    .at(Place::new(&source.input.name, 0))
                    .into());
            }
            description.set_type(name, ColumnType { crs: source.crs.clone(), ..Kind::Json.into() });
        }
        Ok(())
    }
}
