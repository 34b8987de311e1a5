//! How one merge treats its sides.

use serde_json::Value;

use super::conflict::{Choice, Choices, ConflictKind};
use crate::model::{DISPUTED, Sides};

pub(super) struct Terms {
    pub(super) purpose: Purpose,
    pub(super) choices: Choices,
    /// Whether a public schema may come to name columns that only private records have.
    pub(super) public_columns: bool,
    pub(super) base_sight: Sight,
    pub(super) their_sight: Sight,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Purpose {
    Merge,
    /// It makes nothing public.
    Revert,
    /// The sides are merge bases, whose conflicts no one is asked about.
    Bases,
}

/// How much of the data a side shows, in a copy that has the private set.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Sight {
    Whole,
    /// Its maker could not see the private set.
    Blind,
    /// It is the public set of an owner's release, so what it lacks may have been made private.
    PublicPart,
}

impl Terms {
    pub(super) fn new(purpose: Purpose, choices: Choices) -> Self {
        Self {
            purpose,
            choices,
            public_columns: true,
            base_sight: Sight::Whole,
            their_sight: Sight::Whole,
        }
    }

    /// The choice for a type or its schema. Merge bases are merged in the same order on every copy,
    /// so taking ours gives all of them the same result.
    pub(super) fn choice(&self, kind: ConflictKind, slug: &str) -> Option<&Choice> {
        if self.purpose == Purpose::Bases {
            Some(&Choice::Ours)
        } else {
            self.choices.first(kind, slug, "")
        }
    }

    /// What goes in a field on which the sides conflict. With no choice, its path joins `open`.
    pub(super) fn settle_field(
        &self,
        choice: Option<&Choice>,
        path: &[String],
        sides: Sides<Option<&Value>>,
        open: &mut Vec<Vec<String>>,
    ) -> Option<Value> {
        match choice {
            _ if self.purpose == Purpose::Bases => Some(DISPUTED.into()),
            Some(choice) => choice.pick(sides)?.cloned(),
            None => {
                open.push(path.into());
                None
            }
        }
    }
}
