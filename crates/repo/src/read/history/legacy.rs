//! Works out from history what the commits of format 1 did not record.

use std::collections::{BTreeMap, HashMap};

use attestory_formats::Description;

use super::revision::Revision;
use crate::model::{Doubt, FormerKeys, Result, RowKey};
use crate::read::version::load_schema;
use crate::read::view::View;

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
