//! The keys that a revision's types have had before.

use super::revision::Revision;
use crate::model::{Access, Fate, FormerKeys, Result, Returned, RowKey};
use crate::table::Matcher;

impl Revision {
    /// A type's key, if the type is there.
    pub(crate) fn key(&self, slug: &str) -> Result<Option<RowKey>> {
        let description = self.version.find_type(slug).map(|_| self.version.description(slug));
        Ok(description.transpose()?.map(|it| RowKey(it.key)))
    }

    /// What is known of a type's former keys, once [`with_former_keys`](crate::View::with_former_keys) has filled that in.
    pub(crate) fn former_keys(&self, slug: &str) -> FormerKeys {
        self.content.former_keys.iter().find_map(|all| all.get(slug)).cloned().unwrap_or_default()
    }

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
