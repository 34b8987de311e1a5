//! Three-way merges of plain values. Each takes base, ours and theirs, in that order.

use std::collections::BTreeSet;

use serde_json::Value;

/// Stands in a merge of merge bases for what they conflict on. It differs from both sides, so
/// sides that settled that conflict differently conflict again.
pub(crate) const DISPUTED: &str = "(the merge bases disagree)";

/// The side that changed, unless both did and differently.
pub(crate) fn changed_side<T: PartialEq>([base, ours, theirs]: [T; 3]) -> Option<T> {
    if ours == theirs || base == theirs { Some(ours) } else { (base == ours).then_some(theirs) }
}

/// Two truth values cannot conflict.
pub(crate) fn merge_flag([base, ours, theirs]: [bool; 3]) -> bool {
    if ours == theirs { ours } else { !base }
}

type Settle<'a> = dyn FnMut(&[String], [Option<&Value>; 3]) -> Option<Value> + 'a;

/// Merges by field, at any depth of objects. An array is one value. Where the sides conflict,
/// `settle` gets the path and the three values, and says what goes there.
pub(crate) fn merge_fields(sides: [Option<&Value>; 3], settle: &mut Settle<'_>) -> Option<Value> {
    merge_at(&mut Vec::new(), sides, settle)
}

fn merge_at(
    path: &mut Vec<String>,
    sides: [Option<&Value>; 3],
    settle: &mut Settle<'_>,
) -> Option<Value> {
    if let Some(side) = changed_side(sides) {
        return side.cloned();
    }
    let [None | Some(Value::Object(_)), Some(Value::Object(ours)), Some(Value::Object(theirs))] =
        sides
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
