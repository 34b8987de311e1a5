//! Ids that are integers. They sort as text, so 1000 lies between 100 and 101, and any leaf could hold
//! a longer one. Each release therefore records the least and the greatest of a type's.

use std::collections::BTreeMap;
use std::ops::{Bound, RangeInclusive};

use attestory_store::{Selection, Table, pipeline};
use attestory_tree::Tree;
use attestory_tree::json::MAX_SAFE_INTEGER;

use super::history::Revision;
use super::version::Version;
use super::view::View;
use crate::model::{Access, Error, Release, Result};

/// The least and the greatest of some integers.
type Extremes = [i64; 2];

const NONE: Extremes = [i64::MAX, i64::MIN];

fn joined(a: Extremes, b: Extremes) -> Extremes {
    [a[0].min(b[0]), a[1].max(b[1])]
}

/// The integer that has this id, if it is one that a double holds.
fn integer(id: &str) -> Option<i64> {
    let is_canonical =
        id == "0" || id.trim_start_matches('-').starts_with(|c| matches!(c, '1'..='9'));
    id.parse().ok().filter(|it: &i64| is_canonical && it.unsigned_abs() <= MAX_SAFE_INTEGER)
}

/// The extremes of a table's ids, unless one is no integer. It reads only the leaves that an earlier tree lacks,
/// as long as the table still has the extremes of that.
fn extremes(table: &Table, earlier: Option<(Tree, Extremes)>) -> Result<Option<Extremes>> {
    let (mut base, mut all) = (Tree::EMPTY, NONE);
    if let Some((tree, known)) = earlier {
        let has = |id: i64| Ok::<_, Error>(table.get(&id.to_string())?.is_some());
        if tree == table.tree() {
            return Ok(Some(known));
        } else if table.at(tree).is_held()? && table.is_held()? && has(known[0])? && has(known[1])?
        {
            (base, all) = (tree, known);
        }
    }
    if !table.is_held()? {
        return Ok(None);
    }
    let (source, leaves) = (table.clone(), table.at(base).new_leaves(table));
    let of_leaves = pipeline::try_map(leaves, Table::leaf_bytes, move |place| {
        let leaf = source.columns(&place, &Selection::only([]))?;
        Ok(leaf.heads().iter().try_fold(NONE, |all, row| Some(joined(all, [integer(row.id)?; 2]))))
    });
    for of_leaf in of_leaves {
        let Some(of_leaf) = of_leaf? else { return Ok(None) };
        all = joined(all, of_leaf);
    }
    Ok(Some(all).filter(|it| *it != NONE))
}

/// The least id above `after` among those of some integers.
fn next_id(integers: &RangeInclusive<i64>, after: &str) -> Option<String> {
    let (least, greatest) = (*integers.start(), *integers.end());
    // Integers of one sign and one length sort as their magnitudes do.
    let next_among = |sign: &str, low: i64, high: i64| {
        let (mut low, mut end) = (low, high.saturating_add(1));
        while low < end {
            let middle = low.midpoint(end);
            (low, end) = if format!("{sign}{middle}").as_str() > after {
                (low, middle)
            } else {
                (middle + 1, end)
            };
        }
        (low <= high).then(|| format!("{sign}{low}"))
    };
    let of_length = |digits: u32| {
        let (first, last) = (10_i64.pow(digits - 1), 10_i64.pow(digits) - 1);
        [
            next_among("", least.max(if digits == 1 { 0 } else { first }), greatest.min(last)),
            next_among("-", greatest.saturating_neg().max(first), least.saturating_neg().min(last)),
        ]
    };
    (1..=16).flat_map(of_length).flatten().min()
}

impl Version {
    /// Ranges of ids, in order, that have all those of some integers, which doubles must hold. They reach
    /// only the leaves that could hold one, and no leaf is read to find them.
    pub fn ranges_of_integers(
        &self,
        slug: &str,
        integers: RangeInclusive<i64>,
    ) -> Result<Vec<(Bound<String>, Bound<String>)>> {
        let (records, mut ranges) = (self.records(slug)?, Vec::<(_, Bound<String>)>::new());
        let mut next = next_id(&integers, "");
        while let Some(id) = next {
            let span = records.span_from(None, &id)?;
            let starts = span.starts_after();
            next = span.through.as_ref().and_then(|through| next_id(&integers, through));
            let end = span.through.map_or(Bound::Unbounded, Bound::Included);
            match ranges.last_mut() {
                Some((_, last)) if starts.is_some_and(|it| *last == Bound::Included(it)) => {
                    *last = end
                }
                _ => ranges.push((Bound::Included(id), end)),
            }
        }
        Ok(ranges)
    }

    /// Whether a type's key is one column of integers.
    fn has_integer_key(&self, slug: &str) -> Result<bool> {
        let description = self.description(slug)?;
        let is_key = |(name, types): (&str, Vec<&str>)| {
            description.key.columns() == [name] && types == ["integer"]
        };
        Ok(description.shape.field_types().any(is_key))
    }
}

impl View {
    /// What a release of `version` that follows `previous` says of the ids of its public records.
    pub(crate) fn integer_ids_after(
        &self,
        previous: Option<&Release>,
        version: &Version,
    ) -> Result<BTreeMap<String, Extremes>> {
        let mut all = BTreeMap::new();
        for slug in version.set(Access::Public).types.keys() {
            if version.has_integer_key(slug)? {
                let earlier = previous.map(|it| self.recorded(it, slug)).transpose()?.flatten();
                all.extend(
                    extremes(&version.table(slug, Access::Public), earlier)?
                        .map(|it| (slug.clone(), it)),
                );
            }
        }
        Ok(all)
    }

    /// A type's public tree in a release, with what the release says of its ids.
    fn recorded(&self, release: &Release, slug: &str) -> Result<Option<(Tree, Extremes)>> {
        let Some(&extremes) = release.integer_ids.get(slug) else { return Ok(None) };
        Ok(self
            .version_if_held(release.entry.version_hash)?
            .map(|it| (it.set(Access::Public).tree(slug), extremes)))
    }

    /// The least and the greatest of a type's ids, if they are all integers, and the revision's own release
    /// or the last one has the same records.
    pub fn integer_ids(
        &self,
        revision: &Revision,
        slug: &str,
    ) -> Result<Option<RangeInclusive<i64>>> {
        let info = revision.version.type_info(slug)?;
        let release = self
            .release_of(&revision.commit)?
            .map_or_else(|| self.latest_release(), |it| Ok(Some(it)))?;
        let recorded = release.map(|it| self.recorded(&it, slug)).transpose()?.flatten();
        let fitting = recorded.filter(|(tree, _)| *tree == info.public && info.private.count == 0);
        Ok(fitting.map(|(_, [least, greatest])| least..=greatest))
    }
}
