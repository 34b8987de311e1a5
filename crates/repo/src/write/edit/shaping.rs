//! The rules by which each type's sources are read. They are in commits, and so never on a site.

use std::collections::BTreeSet;

use attestory_formats::{ColumnMap, Rule, Shaping, advise};

use super::{Author, Draft, Edited, Then, edit};
use crate::model::{Result, Sides, merge_flag};
use crate::read::{DataSet, Revision};

impl Draft {
    pub(crate) fn shaping(&self, slug: &str) -> Shaping {
        self.shapings.get(slug).cloned().unwrap_or_default()
    }

    /// Adds the rules that were given, and one that was found.
    pub(crate) fn remember(&mut self, slug: &str, given: &Shaping, found: Option<&Rule>) {
        let mut shaping = self.shaping(slug);
        shaping.extend(found.into_iter().chain(given.rules()).cloned());
        self.set_shaping(slug, shaping);
    }

    pub(super) fn set_shaping(&mut self, slug: &str, shaping: Shaping) {
        self.shapings.insert(slug.into(), shaping);
        self.shapings.retain(|_, shaping| !shaping.is_empty());
    }

    /// A side's rules, with those that rename a column led on to the name that it has here.
    fn rules_followed(&self, side: &Revision, slug: &str) -> Result<Shaping> {
        let mut shaping = side.shaping(slug);
        let renaming = side.version.find_type(slug).filter(|_| shaping.has_renames());
        if let Some((_, now)) = renaming.zip(self.description(slug)?) {
            shaping.follow(&ColumnMap::between(&side.version.description(slug)?, &now), &now.shape);
        }
        Ok(shaping)
    }

    /// Takes the rules that they added or dropped. Where both sides gave a rule another value, ours stays.
    pub(crate) fn merge_shapings(&mut self, sides: Sides<&Revision>) -> Result<()> {
        for slug in BTreeSet::from_iter(sides.iter().flat_map(|side| side.content.shapings.keys()))
        {
            let (ours, theirs) =
                (self.rules_followed(sides.ours, slug)?, self.rules_followed(sides.theirs, slug)?);
            let of_type = Sides { base: sides.base.shaping(slug), ours, theirs };
            let stays = |rule: &&Rule| merge_flag(of_type.each_ref().map(|side| side.has(rule)));
            let rules = of_type.theirs.rules().chain(of_type.ours.rules());
            self.set_shaping(slug, rules.filter(stays).cloned().collect());
        }
        Ok(())
    }

    /// A revert keeps the rules, so that undoing an import does not let an ignored column in unasked.
    pub(crate) fn keep_shapings(&mut self, ours: &Revision) -> Result<()> {
        for slug in ours.content.shapings.keys() {
            let (shaping, now) =
                (self.rules_followed(ours, slug)?, self.description(slug)?.unwrap_or_default());
            for name in now.shape.columns().filter(|name| now.inferred && shaping.ignores(name)) {
                let fact = format!("{slug} has {name:?}, which its imports leave out");
                self.notes.push(advise!("{}; {} keeps it", fact, Shaping::forgetting(slug, name)));
            }
            self.set_shaping(slug, shaping);
        }
        Ok(())
    }
}

pub(crate) fn forget_rules(
    data_set: &DataSet,
    slug: &str,
    rules: &[Rule],
    author: &Author,
) -> Result<Edited> {
    edit(data_set, author, |draft| {
        let mut shaping = draft.shaping(slug);
        shaping.retain(|rule| !rules.contains(rule));
        draft.set_shaping(slug, shaping);
        Then::commit(format!("Change how {slug} is read"))
    })
}
