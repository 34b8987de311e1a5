//! Merges the checks, and the rules by which each type's sources are read.

use std::collections::{BTreeMap, BTreeSet};

use attestory_formats::{ColumnMap, Rule, Shaping, advise};

use crate::model::{Check, Result, Sides, changed_side, merge_flag};
use crate::read::Revision;
use crate::write::draft::Draft;
use crate::write::guard::forget_column;

/// A side's rules, with those that rename a column led on to the name that it has here.
fn rules_followed(draft: &Draft, side: &Revision, slug: &str) -> Result<Shaping> {
    let mut shaping = side.shaping(slug);
    let renaming = side.version.find_type(slug).filter(|_| shaping.has_renames());
    if let Some((_, now)) = renaming.zip(draft.types.description(slug)?) {
        shaping.follow(&ColumnMap::between(&side.version.description(slug)?, &now), &now.shape);
    }
    Ok(shaping)
}

/// Takes the rules that they added or dropped. Where both sides gave a rule another value, ours stays.
pub(super) fn merge_shapings(draft: &mut Draft, sides: Sides<&Revision>) -> Result<()> {
    for slug in BTreeSet::from_iter(sides.iter().flat_map(|side| side.content.shapings.keys())) {
        let (ours, theirs) =
            (rules_followed(draft, sides.ours, slug)?, rules_followed(draft, sides.theirs, slug)?);
        let of_type = Sides { base: sides.base.shaping(slug), ours, theirs };
        let stays = |rule: &&Rule| merge_flag(of_type.each_ref().map(|side| side.has(rule)));
        let rules = of_type.theirs.rules().chain(of_type.ours.rules());
        draft.rules.set_shaping(slug, rules.filter(stays).cloned().collect());
    }
    for slug in sides.theirs.content.habits.keys() {
        let own = sides.map(|side| side.content.habits.get(slug));
        let merged = changed_side(own).unwrap_or(own.ours.max(own.theirs));
        draft.rules.habits.extend(merged.map(|habits| (slug.clone(), habits.clone())));
    }
    Ok(())
}

/// A revert keeps the rules, so that undoing an import does not let an ignored column in unasked.
/// Only the rules of a `column drop` are undone with it. The base is the commit that is undone.
pub(super) fn keep_shapings(draft: &mut Draft, sides: Sides<&Revision>) -> Result<()> {
    let ours = sides.ours;
    for slug in ours.content.shapings.keys() {
        let (mut shaping, now) = (
            rules_followed(draft, ours, slug)?,
            draft.types.description(slug)?.unwrap_or_default(),
        );
        let is_drop = sides.base.content.links.get(slug).is_some_and(|it| it.drops_columns);
        let (after, before) = (sides.base.shaping(slug), sides.theirs.shaping(slug));
        for rule in after.rules().filter(|rule| is_drop && !before.has(rule)) {
            shaping.retain(|own| own != rule);
            rule.column().into_iter().for_each(|name| forget_column(draft, slug, name));
        }
        for name in now.shape.columns().filter(|name| now.inferred && shaping.ignores(name)) {
            let fact = format!("{slug} has {name:?}, which its imports leave out");
            draft.report.notes.push(advise!(
                "{}; {} keeps it",
                fact,
                Shaping::forgetting(slug, name)
            ));
        }
        draft.rules.set_shaping(slug, shaping);
    }
    Ok(())
}

/// Where the sides changed a check differently, the one that stays is the same from either side.
pub(super) fn merge_checks(draft: &mut Draft, sides: Sides<&BTreeMap<String, Check>>) {
    for name in BTreeSet::from_iter(sides.iter().flat_map(|side| side.keys())) {
        let own = sides.map(|side| side.get(name));
        let merged = changed_side(own).unwrap_or_else(|| {
            let note = format!("both sides changed the check {name}; see that it is as you want");
            draft.report.notes.push(note.into());
            own.ours.max(own.theirs)
        });
        draft.rules.checks.remove(name);
        draft.rules.checks.extend(merged.map(|check| (name.clone(), check.clone())));
    }
}
