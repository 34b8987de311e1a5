//! The keys that a revision's types have had before.

use std::collections::{BTreeMap, HashMap};

use attestory_formats::Description;

use super::revision::Revision;
use crate::model::{Access, Doubt, Fate, FormerKeys, Result, Returned, RowKey};
use crate::read::version::load_schema;
use crate::read::view::View;
use crate::table::Matcher;

impl Revision {
    /// A type's key, if the type is there.
    pub(crate) fn key(&self, slug: &str) -> Result<Option<RowKey>> {
        let description = self.version.find_type(slug).map(|_| self.version.description(slug));
        Ok(description.transpose()?.map(|it| RowKey(it.key)))
    }

    /// What is known of a type's former keys, once [`View::with_former_keys`] has filled that in.
    pub(crate) fn former_keys(&self, slug: &str) -> FormerKeys {
        self.content.former_keys.iter().find_map(|all| all.get(slug)).cloned().unwrap_or_default()
    }
}

impl View {
    /// Fills in the former keys of a commit that does not list them, from the commits behind it.
    pub(crate) fn with_former_keys(&self, mut revision: Revision) -> Result<Revision> {
        if revision.content.former_keys.is_some() {
            return Ok(revision);
        }
        let lists_none =
            |id| Ok(self.commit(id)?.content.is_none_or(|it| it.former_keys.is_none()));
        let unlisted = self.missing_commits(&[revision.commit.id], lists_none)?;
        let (mut all, mut keys) = (BTreeMap::<String, FormerKeys>::new(), HashMap::new());
        let mut add = |slug: &str, key: &RowKey, doubt: Doubt| {
            let known = all.entry(slug.into()).or_default().0.entry(key.clone()).or_insert(doubt);
            *known = doubt.max(*known);
        };
        for &parent in unlisted.iter().flat_map(|commit| &commit.parents) {
            let Some(content) = self.content_of(&self.commit(parent)?)? else { continue };
            for (slug, former) in content.former_keys.iter().flatten() {
                former.0.iter().for_each(|(key, doubt)| add(slug, key, *doubt));
            }
            for info in self.version_if_held(content.version)?.iter().flat_map(|it| it.types()) {
                if let std::collections::hash_map::Entry::Vacant(e) = keys.entry(info.schema) {
                    let key = Description::of(&load_schema(&self.objects, info.schema)?).key;
                    e.insert(RowKey(key));
                }
                let has_private =
                    info.private.count > 0 || content.private_ids.contains_key(&info.slug);
                let is_open = has_private && revision.content.private_ids.contains_key(&info.slug);
                add(
                    &info.slug,
                    &keys[&info.schema],
                    if is_open { Doubt::Open } else { Doubt::None },
                );
            }
        }
        for (slug, former) in &mut all {
            revision.key(slug)?.and_then(|key| former.0.remove(&key));
        }
        all.retain(|_, former| !former.0.is_empty());
        revision.content.former_keys = Some(all);
        Ok(revision)
    }
}

impl Revision {
    /// The rows that have data under withheld ids, where the owner has not allowed that to be public.
    pub(crate) fn returned(&self) -> Result<Vec<Returned>> {
        let (withholdings, mut returned) = (self.version.withholdings.get()?, Vec::new());
        for slug in withholdings.types().filter(|slug| self.version.find_type(slug).is_some()) {
            if !self.version.holds(slug)? {
                continue;
            }
            let closed =
                Matcher::closed(&withholdings, slug, &RowKey(self.version.description(slug)?.key))
                    .with_former_keys(self.former_keys(slug).keys());
            for (access, fate) in [(Access::Private, Fate::Private), (Access::Public, Fate::Public)]
            {
                let rows = closed.rows_in(&self.version.table(slug, access))?;
                returned.extend(rows.iter().map(|row| Returned {
                    slug: slug.into(),
                    id: row.id.into(),
                    fate,
                }));
            }
        }
        Ok(returned)
    }
}
