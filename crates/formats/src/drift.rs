//! How an inferred schema follows the data.

use crate::advice::{Advice, setting};
use crate::advise;
use crate::error::quoted;
use crate::shape::{INTEGER, NULL, NUMBER};
use crate::{Description, Fault, Problem, ReadOptions, Result, Shape};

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
}

/// The shape of a type that was `known` and now has rows like `seen`: in place of its old rows if
/// `replaces`, and otherwise beside them.
pub(crate) fn follow(
    known: &Shape,
    seen: &Shape,
    replaces: bool,
    options: &ReadOptions,
) -> Result<(Shape, Vec<String>)> {
    let (mut shape, mut changes, mut problems) =
        (known.clone(), Vec::new(), crate::Problems::default());
    shape.absorb(seen);
    for (name, old) in &known.fields {
        let column = quoted(name);
        let Some(new) = seen.field(name) else {
            if replaces && seen.types != 0 && shape.fields.shift_remove(name).is_some() {
                changes.push(format!("dropped the column {column}"));
            }
            continue;
        };
        let Some(merged) = shape.fields.get_mut(name) else { continue };
        if !options.may_retype(name) {
            if options.widened.contains(name) {
                continue;
            }
            type_change(old, new, name, name)
                .into_iter()
                .for_each(|problem| problems.push(problem));
        } else if replaces && new.types != 0 {
            *merged = new.clone();
        }
        if merged.types != old.types {
            changes.push(format!(
                "the column {column} was {}, and is now {}",
                old.describe(),
                merged.describe()
            ));
        }
    }
    let added = seen.fields.iter().filter(|(name, _)| known.field(name).is_none());
    changes.extend(
        added.map(|(name, field)| format!("new column {} ({})", quoted(name), field.describe())),
    );
    problems.into_result().map(|()| (shape, changes))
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

        let remedy = advise!(
            "to change the column's type, add {}; to make it text, {}",
            setting("retype").of(column),
            setting("text").of(column)
        );
        return Some(
            Fault::new("type_change", message).in_column(column).remedy(remedy).at(place.clone()),
        );
    }
    let items = old.items.as_ref().zip(new.items.as_ref());
    items.and_then(|(old, new)| type_change(old, new, column, &format!("{path}[]"))).or_else(|| {
        let mut fields = new.fields.iter();
        fields.find_map(|(name, new)| {
            type_change(old.field(name)?, new, column, &format!("{path}.{name}"))
        })
    })
}
