//! The names that a type's columns have had, under which a row may be a version that was erased.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use attestory_formats::{ColumnMap, Description, Shaping};

use crate::model::Result;
use crate::write::draft::Draft;

/// A type's columns in some commit, and the rules that its source was read by.
type Naming = (Description, Shaping);

/// Each type's namings in all of history. Clones share them, so a run of drafts reads history once.
/// The run's own commits add none that matter, since they come after every erasure.
#[derive(Clone, Default)]
pub(crate) struct Namings(Arc<Mutex<HashMap<String, Vec<Naming>>>>);

/// The maps from the names of a type's columns back to those that they had before each rename.
/// `given` has the rules that this draft's source is read by, beyond those remembered.
pub(super) fn former_names(draft: &Draft, slug: &str, given: &Shaping) -> Result<Vec<ColumnMap>> {
    let (now, rules) = (draft.types.description(slug)?, draft.rules.shaping(slug).with(given));
    let (now, mut maps) = (now.unwrap_or_default(), Vec::new());
    if now.origins.is_empty() && !rules.has_renames() {
        return Ok(maps);
    }
    let mut namings = draft.guard.namings.0.lock().unwrap_or_else(PoisonError::into_inner);
    if !namings.contains_key(slug) {
        namings.insert(slug.into(), read_namings(draft, slug)?);
    }
    for (then, rules_then) in &namings[slug] {
        for map in [ColumnMap::between(then, &now), rules_then.map_to(&rules, &then.shape)] {
            let map = map.reversed();
            maps.extend((!map.is_empty() && !maps.contains(&map)).then_some(map));
        }
    }
    Ok(maps)
}

fn read_namings(draft: &Draft, slug: &str) -> Result<Vec<Naming>> {
    let (mut namings, mut seen) = (Vec::new(), BTreeSet::new());
    let heads = draft.view.branches.values().copied().chain([draft.base.commit.id]);
    for commit in draft.view.commits(heads) {
        let Some(mut content) = draft.view.content_of(&commit?)? else { continue };
        let rules = content.shapings.remove(slug).unwrap_or_default();
        if let Some(version) = draft.view.version_if_held(content.version)?
            && let Some(info) = version.find_type(slug)
            && version.holds(slug)?
            && seen.insert((info.schema, Vec::from_iter(rules.rules().cloned())))
        {
            namings.push((version.description(slug)?, rules));
        }
    }
    Ok(namings)
}
