//! Follows a type's columns through the renames and drops of both sides of a merge.

use std::collections::{BTreeMap, HashSet};

use attestory_formats::{ColumnMap, Description};

use super::conflict::Choice;
use crate::model::{Sides, changed_side};

/// For each side, the map from its columns' names to the merged ones. There is none if the sides
/// renamed a column differently, or gave two columns one name, and no side has been chosen.
/// A column whose merged name `is_left_out` goes from every side.
pub(super) fn merged_columns(
    sides: &Sides<Description>,
    choice: Option<&Choice>,
    is_left_out: impl Fn(&str) -> bool,
) -> Option<Sides<ColumnMap>> {
    let from_base = sides.each_ref().map(|side| ColumnMap::between(&sides.base, side));
    let maps = |choice: Option<&Choice>| {
        let mut merged = BTreeMap::new();
        for name in sides.base.shape.columns() {
            let names = from_base.each_ref().map(|map| map.name_for(name));
            merged.insert(name, choice.map_or_else(|| changed_side(names), |it| it.pick(names))?);
        }
        let of_side = |(side, from_base): (&Description, &ColumnMap)| {
            let inherited = merged.iter().filter_map(|(name, now)| {
                Some((from_base.name_for(name).filter(|own| side.shape.has(own))?, *now))
            });
            let mut names = BTreeMap::from_iter(inherited);
            let mut taken = HashSet::new();
            if !names.values().flatten().all(|name| taken.insert(*name)) {
                return Err(());
            }
            for added in
                side.shape.columns().filter(|it| !names.contains_key(it)).collect::<Vec<_>>()
            {
                let is_free = !taken.contains(added);
                (is_free || choice.is_some()).then_some(()).ok_or(())?;
                names.insert(added, is_free.then_some(added));
            }
            let stays = |(own, now): (&str, Option<&str>)| {
                (own.to_owned(), now.filter(|it| !is_left_out(it)).map(String::from))
            };
            Ok(names.into_iter().map(stays).collect())
        };
        sides.each_ref().zip(from_base.each_ref()).map(of_side).transpose().ok()
    };
    maps(None).or_else(|| maps(Some(choice?)))
}
