//! How an inferred schema follows the data.

use crate::advice::{Advice, setting};
use crate::advise;
use crate::error::quoted;
use crate::shape::{INTEGER, NULL, NUMBER};
use crate::{Description, Fault, Problem, Result, Shape};

/// What an import makes of a type's description.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Inferred {
    /// The new description.
    pub description: Description,
    /// What changed in it, a sentence each.
    pub changes: Vec<String>,
    /// What the user may want to do about those changes.
    pub notes: Vec<Advice>,
    /// Whether each record is known to fit the types that it keeps, with no need to read them again.
    pub is_checked: bool,
}

/// What becomes of a column whose rows have JSON of another type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Drift {
    Refused,
    /// Its values have been brought into its type, which spells some of them in that way.
    Widens,
    /// The user has allowed any change of its type.
    Allowed,
}

/// The shape of a type that was `known` and now has rows like `seen`: in place of its old rows if
/// `replaces`, and otherwise beside them.
pub(crate) fn follow(
    known: &Shape,
    seen: &Shape,
    replaces: bool,
    drift: impl Fn(&str) -> Drift,
) -> Result<Shape> {
    let (mut shape, mut problems) = (known.clone(), crate::Problems::default());
    shape.absorb(seen);
    for (name, old) in &known.fields {
        match (seen.field(name), drift(name)) {
            (None, _) if replaces && seen.types != 0 => drop(shape.fields.shift_remove(name)),
            (Some(new), Drift::Refused) => {
                type_change(old, new, name, name).into_iter().for_each(|it| problems.push(it))
            }
            (Some(new), Drift::Allowed) if replaces && new.types != 0 => {
                shape.fields.entry(name.clone()).and_modify(|it| it.clone_from(new));
            }
            _ => {}
        }
    }
    problems.into_result().map(|()| shape)
}

/// What has changed in a type's columns, a sentence each.
pub(crate) fn changes(old: &Description, new: &Description) -> Vec<String> {
    let of_old = old.column_types().filter_map(|(name, was)| match new.describe_column(name) {
        _ if new.shape.is_map => None,
        _ if !new.shape.has(name) => Some(format!("dropped the column {}", quoted(name))),
        now => {
            (now != was).then(|| format!("the column {} was {was}, and is now {now}", quoted(name)))
        }
    });
    let added = new.column_types().filter(|(name, _)| !old.shape.has(name));
    of_old
        .chain(added.map(|(name, kind)| format!("new column {} ({kind})", quoted(name))))
        .collect()
}

/// Puts each column that is new in `shape` after the one that it follows in a table's header.
pub(crate) fn place_new_columns(shape: &mut Shape, known: &Shape, seen: &Shape) {
    let mut next = 0;
    for name in seen.columns() {
        let Some(mut position) = shape.fields.get_index_of(name) else { continue };
        let is_last_of_file =
            || seen.columns().skip_while(|it| *it != name).all(|it| known.field(it).is_none());
        if known.field(name).is_none() && next < position && !is_last_of_file() {
            shape.fields.move_index(position, next);
            position = next;
        }
        next = position + 1;
    }
}

/// A note for each new column that stands where a dropped one did, if no other has moved.
pub(crate) fn possible_renames(known: &Shape, now: &Shape) -> Vec<Advice> {
    let is_swap =
        |(old, new): &(&str, &str)| now.field(old).is_none() && known.field(new).is_none();
    let note = |(old, new): (&str, &str)| {
        advise!(
            "{} has gone, and {} stands in its place; if it is the same column, {} keeps its name",
            quoted(old),
            quoted(new),
            setting("rename").of(format_args!("{new}={old}"))
        )
    };
    let differing = known.columns().zip(now.columns()).filter(|(old, new)| old != new);
    let differing = Vec::from_iter(differing);
    let are_swaps = known.fields.len() == now.fields.len() && differing.iter().all(is_swap);
    differing.into_iter().filter(|_| are_swaps).take(5).map(note).collect()
}

/// The first place where `new` has a type that `old` cannot take on unasked.
pub(crate) fn type_change(old: &Shape, new: &Shape, column: &str, path: &str) -> Option<Problem> {
    let widened = old.types | NULL | if old.types & INTEGER != 0 { NUMBER } else { 0 };
    let is_foreign = |types: u8| old.types & !NULL != 0 && types & !widened != 0;
    if let Some((types, place)) = new.firsts.iter().find(|(types, _)| is_foreign(*types)) {
        let found = Shape { types: *types, ..Shape::default() }.describe();
        let message = format!("this is {found}, but {} has been {}", quoted(path), old.describe());
        return Some(retyping(message, column).at(place.clone()));
    }
    let items = old.items.as_ref().zip(new.items.as_ref());
    items.and_then(|(old, new)| type_change(old, new, column, &format!("{path}[]"))).or_else(|| {
        let mut fields = new.fields.iter();
        fields.find_map(|(name, new)| {
            type_change(old.field(name)?, new, column, &format!("{path}.{name}"))
        })
    })
}

/// The refusal of a value that its column's type cannot take.
pub(crate) fn retyping(message: String, column: &str) -> Fault {
    Fault::new("type_change", message).in_column(column).remedy(advise!(
        "to change the column's type, add {}; to make it text, {}",
        setting("retype").of(column),
        setting("text").of(column)
    ))
}
