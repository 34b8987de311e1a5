//! The rules by which each type's sources are read. They are in commits, and so never on a site.

use std::collections::{BTreeMap, BTreeSet};

use attestory_formats::{Rule, Shaping};
use attestory_store::Layout;

use super::{Author, Draft, Edited, Then, edit};
use crate::model::{Result, Sides, merge_flag};
use crate::read::DataSet;

impl Draft {
    pub(crate) fn shaping(&self, slug: &str) -> Shaping {
        self.shapings.get(slug).cloned().unwrap_or_default()
    }

    /// Adds the rules that were given, and one that was found. Format 1 can keep none, so there it
    /// adds only those that the user would miss, and the commit is refused for them.
    pub(crate) fn remember(&mut self, slug: &str, given: &Shaping, found: Option<&Rule>) {
        let (mut shaping, can_keep) = (self.shaping(slug), self.staging.layout() != Layout::Rows);
        let given = given.rules().filter(|rule| can_keep || !rule.is_neutral());
        shaping.extend(found.filter(|_| can_keep).into_iter().chain(given).cloned());
        self.set_shaping(slug, shaping);
    }

    pub(super) fn set_shaping(&mut self, slug: &str, shaping: Shaping) {
        self.shapings.insert(slug.into(), shaping);
        self.shapings.retain(|_, shaping| !shaping.is_empty());
    }

    /// Takes the rules that they added or dropped. Where both sides gave a rule another value, ours stays.
    pub(crate) fn merge_shapings(&mut self, sides: Sides<&BTreeMap<String, Shaping>>) {
        for slug in BTreeSet::from_iter(sides.iter().flat_map(|side| side.keys())) {
            let of_type = sides.map(|side| side.get(slug).cloned().unwrap_or_default());
            let stays = |rule: &&Rule| merge_flag(of_type.each_ref().map(|side| side.has(rule)));
            let rules = of_type.theirs.rules().chain(of_type.ours.rules());
            self.set_shaping(slug, rules.filter(stays).cloned().collect());
        }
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
