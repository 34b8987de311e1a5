//! The rows of a revision that have data under withheld ids.

use super::revision::Revision;
use crate::model::{Access, Fate, Result, Returned};
use crate::table::Matcher;

impl Revision {
    /// The rows that have data under withheld ids which no one has opened again.
    pub(crate) fn returned(&self) -> Result<Vec<Returned>> {
        let (withholdings, mut returned) = (self.version.withholdings.get()?, Vec::new());
        for slug in withholdings.types() {
            let Some(key) = self.key(slug)? else { continue };
            if !self.version.holds(slug)? {
                continue;
            }
            for (access, fate) in [(Access::Private, Fate::Private), (Access::Public, Fate::Public)]
            {
                let rows = Matcher::closed(&withholdings, slug, &key)
                    .rows_in(&self.version.table(slug, access))?;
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
