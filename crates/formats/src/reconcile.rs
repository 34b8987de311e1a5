//! Merges two inferred schemas that have drifted apart.

use serde_json::json;

use crate::drift::type_change;
use crate::{ColumnType, Description, Kind, Shape};

/// An inferred schema on its way from two sides' to the merged rows'.
#[derive(Clone, Debug)]
pub struct Reconciliation {
    description: Description,
    /// The columns that one side dropped. They stay only if merged rows have them.
    dropped: Vec<String>,
    clashes: Vec<String>,
    covers_both: bool,
}

impl Reconciliation {
    /// Merges the columns three ways. `preferred` is one of the sides: it gives the key, and the
    /// type of a column on which they clash. Nothing else depends on which side is which.
    pub fn new(base: &Description, sides: [&Description; 2], preferred: &Description) -> Self {
        let mut both = Shape::of_columns(column_order(&base.shape, sides.map(|it| &it.shape)));
        sides.iter().for_each(|side| both.absorb(&side.shape));
        let (mut shape, mut dropped, mut clashes) = (both.clone(), Vec::new(), Vec::new());
        let share_type = |name: &str| {
            let [first, second] = sides.map(|side| side.receiving_kind(name));
            first.joined(&second).is_some_and(|it| it != Kind::Json)
        };
        for (name, merged) in &mut shape.fields {
            let was = base.shape.field(name).map(Shape::to_schema);
            let is_unchanged = |side: &Shape| was == Some(side.to_schema());
            match sides.map(|side| side.shape.field(name)) {
                [Some(same), Some(other)] | [Some(other), Some(same)] if is_unchanged(same) => {
                    other.clone_into(merged);
                }
                [Some(_), Some(_)] if share_type(name) => {}
                [Some(a), Some(b)] if is_foreign(a, b) && is_foreign(b, a) => {
                    preferred.shape.field(name).into_iter().for_each(|it| it.clone_into(merged));
                    clashes.push(name.clone());
                }
                [None, _] | [_, None] if was.is_some() => dropped.push(name.clone()),
                _ => {}
            }
        }
        let covers_both = dropped.is_empty() && shape.to_schema() == both.to_schema();
        // Of two private columns the one that is new counts, and of two new ones either would do.
        let marks = sides.map(|side| side.private_column.clone());
        let private_column =
            marks.into_iter().max_by_key(|it| (*it != base.private_column, it.clone()));
        let mut origins = Vec::from_iter(sides.iter().flat_map(|side| side.origins.clone()));
        origins.sort_unstable();
        let (private_column, origins) = (private_column.flatten(), origins.into_iter().collect());
        // A side that has given a column another type decides. The merged rows may then widen that.
        let type_of = |name: &str| {
            let [first, second] = sides.map(|side| side.kept.get(name));
            let rank = |it: &Option<&ColumnType>| {
                (*it != base.kept.get(name), it.map(|it| json!(it).to_string()))
            };
            Some((name.into(), std::cmp::max_by_key(first, second, rank)?.clone()))
        };
        let kept = shape.columns().filter_map(type_of).collect();
        let description = Description { shape, private_column, origins, kept, ..preferred.clone() };
        Self { description, dropped, clashes, covers_both }
    }

    /// Whether every row of either side fits already, so that there is no need to [follow](Self::follow).
    pub fn covers_both(&self) -> bool {
        self.covers_both
    }

    /// Takes in the shape of all the merged rows, and gives the dropped columns that they keep.
    pub fn follow(&mut self, rows: &Shape) -> Vec<String> {
        let shape = &mut self.description.shape;
        for (name, column) in &shape.fields {
            if rows.field(name).is_some_and(|it| is_foreign(column, it))
                && !self.clashes.contains(name)
            {
                self.clashes.push(name.clone());
            }
        }
        shape.absorb(rows);
        let (kept, gone): (Vec<_>, Vec<_>) =
            self.dropped.drain(..).partition(|name| rows.field(name).is_some());
        shape.fields.retain(|name, _| !gone.contains(name));
        kept
    }

    /// The columns to which the sides, or their rows, give different types.
    pub fn clashes(&self) -> &[String] {
        &self.clashes
    }

    /// The merged description.
    pub fn description(&self) -> &Description {
        &self.description
    }
}

fn is_foreign(known: &Shape, other: &Shape) -> bool {
    type_change(known, other, "", "").is_some()
}

/// The base's order, and then each side's new columns.
fn column_order(base: &Shape, sides: [&Shape; 2]) -> Vec<String> {
    let mut lists = sides.map(|side| Vec::from_iter(side.columns()));
    lists.sort_unstable();
    let kept = base.columns().filter(|name| sides.iter().any(|side| side.field(name).is_some()));
    kept.chain(lists.concat()).map(String::from).collect()
}
