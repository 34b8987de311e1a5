//! Keeps a reading from showing private records as if they were public.

use attestory_store::Table;

use super::version::Version;
use crate::model::{Access, Entry, Error, Mark, Result, SomeIds, id_table};
use crate::table::{rows_of, secret_ids_in};

impl Version {
    /// Fails if a table of a type's records would have private ones with nothing to mark them. It
    /// has the chosen `columns`, or else all.
    pub fn check_private_is_marked(&self, slug: &str, columns: Option<&[String]>) -> Result<()> {
        let mark = self.description(slug)?.private_column;
        let is_marked = mark.is_some_and(|mark| columns.is_none_or(|it| it.contains(&mark)));
        // The mark of a draft does not show what has been made private since.
        let has_unmarked = self.type_info(slug)?.private.count > 0 && !is_marked;
        match has_unmarked || self.reads_private && self.private_since(slug)?.count > 0 {
            true => Err(Error::UnmarkedPrivate(slug.into())),
            false => Ok(()),
        }
    }

    /// Fails if this is the public part of a draft, and has records that were made private later.
    pub fn check_has_nothing_private_now(&self, slug: &str) -> Result<()> {
        let ids = if self.reads_private { SomeIds::default() } else { self.private_since(slug)? };
        match ids.count {
            0 => Ok(()),
            _ => Err(Error::PrivateNow { slug: slug.into(), rows: ids.described("record") }),
        }
    }

    /// The public records of a draft that were made private later.
    fn private_since(&self, slug: &str) -> Result<SomeIds> {
        let (public, mut ids) = (self.table(slug, Access::Public), SomeIds::default());
        let Some(listed) = self.later_secrets.as_ref().and_then(|it| it.0.get(slug)) else {
            return Ok(ids);
        };
        if !listed.whole.secret {
            return Ok(secret_ids_in(&public, &self.marks(slug))?.iter().collect());
        }
        for rows in rows_of(&public) {
            rows?.iter().for_each(|row| ids.push(row.id));
        }
        Ok(ids)
    }

    /// Whether this is the public part of a draft, and the id was made private later.
    pub(crate) fn is_private_now(&self, slug: &str, id: &str) -> Result<bool> {
        let Some(listed) = self
            .later_secrets
            .as_ref()
            .filter(|_| !self.reads_private)
            .and_then(|it| it.0.get(slug))
        else {
            return Ok(false);
        };
        Ok(listed.whole.secret
            || Mark::read(&self.marks(slug).get(id)?.unwrap_or_default())?.secret)
    }

    fn marks(&self, slug: &str) -> Table {
        let marks = self.later_secrets.as_ref().and_then(|it| Some(it.0.get(slug)?.marks));
        id_table(&self.objects, marks.unwrap_or_default())
    }
}
