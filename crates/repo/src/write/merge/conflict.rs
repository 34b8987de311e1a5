//! What a merge cannot decide, and what users have decided for it.

use std::collections::BTreeMap;
use std::fmt;
use std::sync::Arc;

use attestory_store::{Kind, Objects, Staging};
use attestory_tree::Hash;
use attestory_tree::json::canonical;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use crate::model::{Error, FieldChange, Result, Sides, changed_fields, path_name};

/// What a conflict is about.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ConflictKind {
    /// The sides changed a record in ways that do not combine.
    Record,
    /// A record would fail the merged schema.
    Invalid,
    /// The sides changed a schema, a key or a column's type differently.
    Schema,
    /// Only one side's type can stay, with its records.
    Type,
    /// The sides changed a member of the metadata differently.
    Metadata,
}

/// Something that a merge leaves to the user.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[non_exhaustive]
pub struct Conflict {
    /// What it is about.
    pub kind: ConflictKind,
    /// The type, unless it is about the metadata.
    #[serde(rename = "type")]
    pub slug: Option<String>,
    /// The record's id, if it is about one.
    pub id: Option<String>,
    /// Why, as a clause.
    pub reason: String,
    /// The paths of the fields in question. There are none if the whole is.
    #[serde(rename = "paths")]
    pub fields: Vec<Vec<String>>,
    /// The data, schema or metadata in the merge base, unless it is absent there.
    pub base: Option<Value>,
    /// Likewise on the current branch.
    pub ours: Option<Value>,
    /// Likewise on the other side.
    pub theirs: Option<Value>,
}

impl Conflict {
    /// `slug` and `id` are empty where the conflict is not about a type or a record.
    pub(super) fn new(
        kind: ConflictKind,
        slug: &str,
        id: &str,
        reason: impl Into<String>,
        Sides { base, ours, theirs }: Sides<Option<Value>>,
    ) -> Self {
        let [slug, id] = [slug, id].map(|name| (!name.is_empty()).then(|| name.into()));
        Self { kind, slug, id, reason: reason.into(), fields: Vec::new(), base, ours, theirs }
    }

    pub(super) fn in_fields(self, fields: Vec<Vec<String>>) -> Self {
        Self { fields: fields.into_iter().filter(|path| !path.is_empty()).collect(), ..self }
    }
}

impl Conflict {
    /// It in one line, with the values of the fields in question. `theirs` names the other side.
    pub fn in_detail(&self, theirs: &str) -> String {
        let (Some(slug), Some(id), [_, ..]) = (&self.slug, &self.id, &self.fields[..]) else {
            let edits = self
                .base
                .as_ref()
                .zip(self.ours.as_ref())
                .filter(|_| self.kind == ConflictKind::Record);
            let edits = edits.map(|(base, ours)| changed_fields(base, ours)).unwrap_or_default();
            let describe = |it: &FieldChange| {
                format!(
                    "; {} was {}, and is {} here",
                    it.name(),
                    spell(it.old.as_ref()),
                    spell(it.new.as_ref())
                )
            };
            return self.to_string() + &edits.iter().take(10).map(describe).collect::<String>();
        };
        let describe = |path: &Vec<String>| {
            let [base, ours, other] = [&self.base, &self.ours, &self.theirs].map(|side| {
                let value = side
                    .as_ref()
                    .and_then(|all| path.iter().try_fold(all, |it, name| it.get(name)));
                spell(value)
            });
            format!(
                "{} is {ours} here, and {theirs} changed it from {base} to {other}",
                path_name(path)
            )
        };
        format!("{slug} {id:?}: {}", Vec::from_iter(self.fields.iter().map(describe)).join("; "))
    }
}

fn spell(value: Option<&Value>) -> String {
    value.map_or("absent".into(), |it| format!("{:.200}", canonical(it)))
}

impl fmt::Display for Conflict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.kind, &self.slug, &self.id) {
            (_, Some(slug), Some(id)) => write!(f, "{slug} {id:?}"),
            (ConflictKind::Schema, Some(slug), _) => write!(f, "the schema of {slug}"),
            (_, Some(slug), _) => write!(f, "the type {slug}"),
            (_, None, _) => write!(f, "the metadata"),
        }?;
        write!(f, ": {}", self.reason)
    }
}

/// Which conflicts a choice is for.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Scope {
    /// All that are open.
    All,
    /// All that are open in a type.
    Type(String),
    /// That of a type's schema.
    Schema(String),
    /// That of a type and id.
    Record(String, String),
    /// That of the metadata.
    Metadata,
}

impl Scope {
    /// The scopes that a conflict is in, the narrowest first.
    pub(super) fn around(kind: ConflictKind, slug: &str, id: &str) -> Vec<Self> {
        let narrowest = match kind {
            ConflictKind::Metadata => return vec![Self::Metadata, Self::All],
            ConflictKind::Type => None,
            ConflictKind::Schema => Some(Self::Schema(slug.into())),
            ConflictKind::Record | ConflictKind::Invalid => {
                Some(Self::Record(slug.into(), id.into()))
            }
        };
        narrowest.into_iter().chain([Self::Type(slug.into()), Self::All]).collect()
    }

    pub(super) fn of(conflict: &Conflict) -> Vec<Self> {
        let [slug, id] = [&conflict.slug, &conflict.id].map(|name| name.as_deref().unwrap_or(""));
        Self::around(conflict.kind, slug, id)
    }
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::All => write!(f, "this merge"),
            Self::Type(slug) => write!(f, "the type {slug}"),
            Self::Schema(slug) => write!(f, "the schema of {slug}"),
            Self::Record(slug, id) => write!(f, "{slug} {id:?}"),
            Self::Metadata => write!(f, "the metadata"),
        }
    }
}

/// How to settle a conflict. No choice makes a private record public.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Choice {
    /// The current branch's side of what is in question. Other fields still merge.
    Ours,
    /// Likewise the other side's.
    Theirs,
    /// No record.
    Remove,
    /// This record.
    Record {
        /// Its data.
        data: Value,
        /// Whether it is private, even where neither side's is.
        private: bool,
    },
}

impl Choice {
    /// The side that is chosen, if the choice is of a side.
    pub(super) fn pick<T>(&self, Sides { ours, theirs, .. }: Sides<T>) -> Option<T> {
        match self {
            Self::Ours => Some(ours),
            Self::Theirs => Some(theirs),
            Self::Remove | Self::Record { .. } => None,
        }
    }
}

/// The choices made so far. Settling one conflict can uncover another of a new kind in the same
/// scope, and the user must see that one. So each choice is kept with the kinds that were open.
#[derive(Clone, Debug, Default)]
pub(super) struct Choices(Arc<BTreeMap<(Scope, ConflictKind), Vec<Choice>>>);

impl Choices {
    pub(super) fn load(objects: &Objects, hash: Option<Hash>) -> Result<Self> {
        let Some(key) = hash.map(|hash| Kind::Choices.key(hash)) else {
            return Ok(Self::default());
        };
        let list: Vec<_> = serde_json::from_slice(&objects.require(&key)?)
            .map_err(|_| Error::damaged(key, "is malformed"))?;
        Ok(Self(Arc::new(list.into_iter().collect())))
    }

    pub(super) fn stage(&self, staging: &Staging) -> Result<Hash> {
        let items = Vec::from_iter(self.0.iter().map(|item| json!(item).to_string()));
        Ok(staging.put_hashed(Kind::Choices, format!("[{}]", items.join(",")))?)
    }

    pub(super) fn add(&mut self, scope: &Scope, kind: ConflictKind, choice: &Choice) {
        let choices = Arc::make_mut(&mut self.0).entry((scope.clone(), kind)).or_default();
        choices.reserve_exact(1);
        choices.push(choice.clone());
    }

    /// The choices for a conflict, the narrowest and oldest first.
    pub(super) fn all(
        &self,
        kind: ConflictKind,
        slug: &str,
        id: &str,
    ) -> impl Iterator<Item = &Choice> {
        let scopes = if self.0.is_empty() { Vec::new() } else { Scope::around(kind, slug, id) };
        scopes.into_iter().filter_map(move |scope| self.0.get(&(scope, kind))).flatten()
    }

    pub(super) fn first(&self, kind: ConflictKind, slug: &str, id: &str) -> Option<&Choice> {
        self.all(kind, slug, id).next()
    }

    pub(super) fn forget_records(&mut self, is_erased: impl Fn(&str, &str) -> bool) {
        for ((scope, _), choices) in Arc::make_mut(&mut self.0) {
            if matches!(scope, Scope::Record(slug, id) if is_erased(slug, id)) {
                choices.retain(|choice| !matches!(choice, Choice::Record { .. }));
            }
        }
    }

    pub(super) fn supply_records(&self) -> bool {
        self.0.values().flatten().any(|choice| matches!(choice, Choice::Record { .. }))
    }
}
