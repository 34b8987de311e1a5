//! A draft's types, each with its schema and the trees of its records.

use std::collections::{BTreeMap, BTreeSet};

use attestory_formats::Description;
use attestory_store::{Kind, Objects, Staging};
use attestory_tree::{AccessSet, Hash, Schema, Tree, TypeEntry};
use serde_json::Value;

use crate::model::{Access, Error, Result, RowKey, Trees};
use crate::read::{Revision, load_schema};
use crate::table::Records;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct TypeState {
    pub(crate) schema: Hash,
    pub(crate) access: Access,
}

pub(crate) struct Types {
    objects: Objects,
    staging: Staging,
    states: BTreeMap<String, TypeState>,
    /// A removed type keeps its entry, for the ids that were private when they were removed.
    pub(crate) trees: BTreeMap<String, Trees<Tree>>,
    /// The types that were private when they were removed.
    pub(crate) removed_as_private: BTreeSet<String>,
    /// The types that a merge has taken from the other side without reading their records.
    pub(super) unread: BTreeSet<String>,
    /// The types whose records an import has seen to fit the types that their schemas keep.
    pub(crate) typed: BTreeSet<String>,
}

impl Types {
    /// The types of `base`, read from `objects`. New schemas go to `staging`.
    pub(super) fn of(base: &Revision, objects: &Objects, staging: &Staging) -> Self {
        let mut types = Self {
            objects: objects.clone(),
            staging: staging.clone(),
            states: BTreeMap::new(),
            trees: BTreeMap::new(),
            removed_as_private: base.content.private_types.clone(),
            unread: BTreeSet::new(),
            typed: BTreeSet::new(),
        };
        let present = base.version.types().into_iter().map(|info| info.slug);
        for slug in present.chain(base.content.private_ids.keys().cloned()) {
            types.copy_from(&slug, base);
        }
        types
    }

    fn copy_from(&mut self, slug: &str, source: &Revision) {
        let [public, private] = source.version.sets().map(|set| set.tree(slug));
        let remembered = source.content.private_ids.get(slug).copied().unwrap_or_default();
        self.trees.insert(slug.into(), Trees { public, private, remembered });
        self.states.remove(slug);
        if let Some(info) = source.version.find_type(slug) {
            self.states.insert(info.slug, TypeState { schema: info.schema, access: info.access });
        }
    }

    /// Takes a type as `other` has it, without reading its records.
    pub(crate) fn take(&mut self, slug: &str, other: &Revision) {
        self.copy_from(slug, other);
        self.unread.insert(slug.into());
    }

    pub(crate) fn slugs(&self) -> impl Iterator<Item = &String> {
        self.states.keys()
    }

    pub(crate) fn has(&self, slug: &str) -> bool {
        self.states.contains_key(slug)
    }

    pub(crate) fn get(&self, slug: &str) -> Option<TypeState> {
        self.states.get(slug).copied()
    }

    pub(crate) fn trees(&self, slug: &str) -> Trees<Tree> {
        self.trees.get(slug).copied().unwrap_or_default()
    }

    pub(super) fn records(&self, slug: &str) -> Result<Records> {
        Records::new(&self.objects, slug, self.trees(slug))
    }

    pub(crate) fn schema(&self, slug: &str) -> Result<Option<Value>> {
        self.get(slug).map(|state| load_schema(&self.objects, state.schema)).transpose()
    }

    /// A type's key and columns, if the type is there.
    pub(crate) fn description(&self, slug: &str) -> Result<Option<Description>> {
        Ok(self.schema(slug)?.as_ref().map(Description::of))
    }

    pub(crate) fn key(&self, slug: &str) -> Result<Option<RowKey>> {
        Ok(self.description(slug)?.map(|it| RowKey(it.key)))
    }

    /// Gives a type its schema, and makes it if need be. Its records must already fit.
    pub(crate) fn set_schema(&mut self, slug: &str, schema: &Schema) -> Result<()> {
        let state = TypeState {
            schema: self.staging.put_hashed(Kind::Schema, schema.canonical())?,
            access: Access::private_if(schema.is_private()),
        };
        self.states.insert(slug.into(), state);
        self.removed_as_private.remove(slug);
        Ok(())
    }

    /// Removes a type whose records are gone. If it `was_private`, it is private if it returns.
    pub(crate) fn remove(&mut self, slug: &str, was_private: bool) {
        self.states.remove(slug);
        self.removed_as_private.extend(was_private.then(|| slug.into()));
    }

    /// Drops the mark of each removed private type that is there again.
    pub(crate) fn unmark_those_that_returned(&mut self) {
        self.removed_as_private.retain(|slug| !self.states.contains_key(slug));
    }

    /// Whether the type is private, or was when it was removed.
    pub(crate) fn is_private(&self, slug: &str) -> bool {
        self.removed_as_private.contains(slug)
            || self.get(slug).is_some_and(|state| state.access == Access::Private)
    }

    /// A private type stays so under a schema that is silent on it, and refuses one that says no.
    pub(crate) fn keep_private(&self, slug: &str, schema: &mut Value) -> Result<()> {
        if self.is_private(slug) {
            if schema["private"] == false {
                return Err(Error::PrivateType(slug.into()));
            }
            schema["private"] = true.into();
        }
        Ok(())
    }

    /// The public and the private set, with no files yet.
    pub(crate) fn access_sets(&self) -> [AccessSet; 2] {
        let [mut public, mut private] = <[AccessSet; 2]>::default();
        for (slug, state) in &self.states {
            let trees = self.trees(slug);
            let entry = |tree| (slug.clone(), TypeEntry { schema: state.schema, tree });
            public.types.extend((state.access == Access::Public).then(|| entry(trees.public)));
            let is_listed = state.access == Access::Private || trees.private.count > 0;
            private.types.extend(is_listed.then(|| entry(trees.private)));
        }
        [public, private]
    }

    /// For each type that has any, the ids that were private when they were removed.
    pub(super) fn removed_private_ids(&self) -> BTreeMap<String, Tree> {
        let with_any = self.trees.iter().filter(|(_, trees)| trees.remembered.count > 0);
        with_any.map(|(slug, trees)| (slug.clone(), trees.remembered)).collect()
    }
}
