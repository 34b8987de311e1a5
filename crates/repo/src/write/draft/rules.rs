//! A draft's checks, and the rules by which its sources are read. Both are kept in commits, and so
//! are never on a site.

use std::collections::BTreeMap;

use attestory_formats::{Habits, Rule, Shaping};

use crate::model::{Check, Content};

pub(crate) struct Rules {
    /// By type. A type with no rules has no entry.
    pub(super) shapings: BTreeMap<String, Shaping>,
    /// By type, how its sources have been written.
    pub(crate) habits: BTreeMap<String, Habits>,
    /// By name.
    pub(crate) checks: BTreeMap<String, Check>,
}

impl Rules {
    pub(crate) fn of(content: &Content) -> Self {
        Self {
            shapings: content.shapings.clone(),
            habits: content.habits.clone(),
            checks: content.checks.clone(),
        }
    }

    pub(crate) fn shapings(&self) -> impl Iterator<Item = (&String, &Shaping)> {
        self.shapings.iter()
    }

    pub(crate) fn shaping(&self, slug: &str) -> Shaping {
        self.shapings.get(slug).cloned().unwrap_or_default()
    }

    /// Adds the rules that were given, and one that was found.
    pub(crate) fn remember(&mut self, slug: &str, given: &Shaping, found: Option<&Rule>) {
        let mut shaping = self.shaping(slug);
        // The next file may be one of our own, whose formulas are escaped.
        let lasting = given.rules().filter(|rule| **rule != Rule::Exact);
        shaping.extend(found.into_iter().chain(lasting).cloned());
        self.set_shaping(slug, shaping);
    }

    pub(crate) fn set_shaping(&mut self, slug: &str, shaping: Shaping) {
        self.shapings.insert(slug.into(), shaping);
        self.shapings.retain(|_, shaping| !shaping.is_empty());
    }
}
