//! Semantic versions (§10.1).

use std::collections::BTreeMap;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use crate::hash::string_conversions;
use crate::{AccessSet, Hash};

/// A version's number, written `v1.2.0`.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Semver {
    /// Rises when a type or a schema changes.
    pub major: u32,
    /// Rises when records change.
    pub minor: u32,
    /// Rises when only metadata or files change.
    pub patch: u32,
}

/// Which part of a [`Semver`] a change raises.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Bump {
    /// Only the metadata or the files changed.
    Patch,
    /// A record was added, removed, changed or moved between sets.
    Minor,
    /// A type was added or removed, or a schema changed.
    Major,
}

impl Bump {
    /// The bump between two different versions, each given as its public and its private set.
    pub fn between(base: [&AccessSet; 2], new: [&AccessSet; 2]) -> Self {
        fn schemas(sets: [&AccessSet; 2]) -> BTreeMap<&str, Hash> {
            let types = sets.into_iter().flat_map(|set| &set.types);
            types.map(|(slug, entry)| (slug.as_str(), entry.schema)).collect()
        }
        let types = schemas(new);
        let records_differ =
            |slug: &&str| base.iter().zip(new).any(|(base, new)| base.tree(slug) != new.tree(slug));
        if schemas(base) != types {
            Self::Major
        } else if types.keys().any(records_differ) {
            Self::Minor
        } else {
            Self::Patch
        }
    }
}

impl Semver {
    /// The first version of a collection.
    pub const FIRST: Self = Self { major: 1, minor: 0, patch: 0 };

    /// The version after this one.
    #[must_use]
    pub fn next(self, bump: Bump) -> Self {
        match bump {
            Bump::Major => Self { major: self.major.saturating_add(1), minor: 0, patch: 0 },
            Bump::Minor => Self { minor: self.minor.saturating_add(1), patch: 0, ..self },
            Bump::Patch => Self { patch: self.patch.saturating_add(1), ..self },
        }
    }
}

impl fmt::Display for Semver {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("v{}.{}.{}", self.major, self.minor, self.patch))
    }
}

/// Text that does not spell a [`Semver`].
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("a semver is written like v1.2.0")]
#[non_exhaustive]
pub struct ParseSemverError;

impl FromStr for Semver {
    type Err = ParseSemverError;

    /// The leading `v` is optional.
    fn from_str(text: &str) -> Result<Self, ParseSemverError> {
        let number = |part: &str| part.parse().ok().filter(|n: &u32| n.to_string() == part);
        let parts = text.strip_prefix('v').unwrap_or(text).splitn(3, '.').map(number);
        match parts.collect::<Option<Vec<_>>>().as_deref() {
            Some(&[major, minor, patch]) => Ok(Self { major, minor, patch }),
            _ => Err(ParseSemverError),
        }
    }
}

string_conversions!(Semver);
