//! Three-way merges of plain values.

use std::collections::BTreeSet;

use serde_json::Value;

use super::triples::Sides;

/// The value of a field on which several merge bases conflict. It equals neither side's value, so
/// two sides that settled that conflict differently conflict again.
pub(crate) const DISPUTED: &str = "(the merge bases disagree)";

/// The side that changed, unless both did and differently.
pub(crate) fn changed_side<T: PartialEq>(Sides { base, ours, theirs }: Sides<T>) -> Option<T> {
    if ours == theirs || base == theirs { Some(ours) } else { (base == ours).then_some(theirs) }
}

/// Merges a truth value, which cannot conflict: if the sides differ, only one has changed it.
pub(crate) fn merge_flag(Sides { base, ours, theirs }: Sides<bool>) -> bool {
    if ours == theirs { ours } else { !base }
}

type Settle<'a> = dyn FnMut(&[String], Sides<Option<&Value>>) -> Option<Value> + 'a;

/// Merges by field, at any depth of objects. An array is one value. Where the sides conflict,
/// `settle` gets the path and the three values, and says what goes there.
pub(crate) fn merge_fields(sides: Sides<Option<&Value>>, settle: &mut Settle<'_>) -> Option<Value> {
    merge_at(&mut Vec::new(), sides, settle)
}

fn merge_at(
    path: &mut Vec<String>,
    sides: Sides<Option<&Value>>,
    settle: &mut Settle<'_>,
) -> Option<Value> {
    if let Some(side) = changed_side(sides) {
        return side.cloned();
    }
    let Sides {
        base: None | Some(Value::Object(_)),
        ours: Some(Value::Object(ours)),
        theirs: Some(Value::Object(theirs)),
    } = sides
    else {
        return settle(path, sides);
    };
    let merge_member = |name: &String| {
        path.push(name.clone());
        let merged = merge_at(path, sides.map(|side| side?.get(name)), settle);
        path.pop().zip(merged)
    };
    Some(
        BTreeSet::from_iter(ours.keys().chain(theirs.keys()))
            .into_iter()
            .filter_map(merge_member)
            .collect(),
    )
}
