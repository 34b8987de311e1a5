//! Merges a type's schema.

use attestory_formats::{Description, Reconciliation};
use attestory_tree::Schema;
use serde_json::{Value, json};

use super::conflict::Choice;
use crate::model::{Sides, changed_side, merge_fields};

pub(super) enum MergedSchema {
    /// The merged records must pass it.
    Enforced(Value),
    /// It follows the merged records.
    Inferred(Box<Reconciliation>),
    /// The paths on which the sides conflict.
    Open(Vec<Vec<String>>),
}

/// If the base lacks the type, its schema is null.
pub(super) fn merge_schemas(
    schemas: Sides<&Value>,
    descriptions: &Sides<Description>,
    choice: Option<&Choice>,
) -> MergedSchema {
    let Sides { base, ours, theirs } = descriptions;
    if ours.inferred && theirs.inferred {
        let preferred = choice.and_then(|it| it.pick(descriptions.each_ref())).unwrap_or(ours);
        return MergedSchema::Inferred(Reconciliation::new(base, [ours, theirs], preferred).into());
    }
    let is_alike = ours.key == theirs.key;
    let unasked = match (base.inferred, ours.inferred, theirs.inferred) {
        _ if !is_alike => None,
        // A schema that only followed its rows gives way to one that was set.
        (true, true, false) => Some(schemas.theirs),
        (true, false, true) => Some(schemas.ours),
        _ => changed_side(schemas),
    };
    let mut open = Vec::new();
    let by_field = || {
        let has_fields = is_alike && !ours.inferred && !theirs.inferred && !schemas.base.is_null();
        has_fields.then_some(())?;
        let merged = merge_fields(schemas.map(Some), &mut |path, sides| match choice {
            _ if path == ["x-attestory", "columns"] => Some(all_columns(sides)),
            Some(choice) => choice.pick(sides)?.cloned(),
            None => {
                open.push(path.into());
                None
            }
        });
        merged.filter(|merged| open.is_empty() && Schema::new(merged.clone()).is_ok())
    };
    let Some(schema) =
        unasked.cloned().or_else(by_field).or_else(|| choice?.pick(schemas).cloned())
    else {
        return MergedSchema::Open(open);
    };
    match Description::of(&schema) {
        it if it.inferred => {
            MergedSchema::Inferred(Reconciliation::new(&it, [&it, &it], &it).into())
        }
        _ => MergedSchema::Enforced(schema),
    }
}

/// Both sides' columns, in an order that does not depend on which side is which.
fn all_columns(Sides { ours, theirs, .. }: Sides<Option<&Value>>) -> Value {
    let mut lists = [ours, theirs].map(|list| {
        Vec::from_iter(
            list.and_then(Value::as_array).into_iter().flatten().filter_map(Value::as_str),
        )
    });
    lists.sort_unstable();
    let mut seen = std::collections::HashSet::new();
    json!(Vec::from_iter(lists.concat().into_iter().filter(|name| seen.insert(*name))))
}
