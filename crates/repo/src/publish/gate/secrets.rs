//! Checks a new release against the data set's list of secrets, whichever branch it is of.

use std::collections::HashSet;

use attestory_formats::Key;
use attestory_store::{BodyRef, Row, Table};

use super::Gate;
use crate::model::{Access, Entry, Fingerprint, Layout, Mark, Result, Trace, id_table};
use crate::read::{Revision, Version};
use crate::table::{entries, rows_of, secret_ids_in};

/// What an earlier commit must not add to a site, because the head keeps it secret under another id.
#[derive(Clone)]
pub(super) struct SecretData {
    key: Key,
    /// The other sets of columns on which rows are compared.
    layouts: Vec<Layout>,
    fingerprints: HashSet<Fingerprint>,
    /// It reads large records.
    public: Table,
}

impl SecretData {
    pub(super) fn is_in(&self, id: &str, body: BodyRef<'_>) -> Result<bool> {
        Ok(!self.fingerprints.is_empty()
            && self
                .of_row(Row::new(id, &body.text()))?
                .iter()
                .any(|it| self.fingerprints.contains(it)))
    }

    fn of_row(&self, row: Row<'_>) -> Result<Vec<Fingerprint>> {
        let data = self.public.data(row)?;
        Ok(data
            .map_or(Vec::new(), |it| Fingerprint::in_each(&self.layouts, &self.key, row.id, &it)))
    }
}

impl Gate {
    fn marks(&self, slug: &str) -> Table {
        id_table(&self.view.objects, self.secrets.of_type(slug).marks)
    }

    /// Those of some ids that the list says are private.
    pub(super) fn listed_among(&self, slug: &str, ids: &[&str]) -> Result<Vec<String>> {
        let (marks, mut listed) = (self.marks(slug), Vec::new());
        let (Some(first), Some(last)) = (ids.first(), ids.last()) else { return Ok(listed) };
        for place in marks.leaves_from(first) {
            let place = place?;
            let leaf = marks.leaf(&place)?.only(ids.iter().copied());
            for row in leaf.rows().iter() {
                listed.extend(Mark::read(row.body)?.secret.then(|| row.id.to_owned()));
            }
            if place.child.last_key.as_str() >= *last {
                break;
            }
        }
        Ok(listed)
    }

    /// Refuses a head that has any listed record in its public set, even one that an earlier release showed.
    pub(super) fn check_whole_type(&self, slug: &str, head: &Revision) -> Result<()> {
        let public = head.version.table(slug, Access::Public);
        if self.secrets.of_type(slug).whole.secret {
            self.findings().refusals.insert(format!("the type {slug} is private"));
        }
        // The rows that the release adds are looked up in any case.
        if head.content.secrets == self.secrets.name(&*self.view.withholdings.get()?) {
            return Ok(());
        }
        let listed = secret_ids_in(&public, &self.marks(slug))?;
        self.findings()
            .refusals
            .extend(listed.iter().map(|id| format!("{slug} {id:?} is private")));
        Ok(())
    }

    /// A sentence for each withheld record that a version still has, though with no data.
    pub(super) fn withheld_in(&self, slug: &str, version: &Version) -> Result<Vec<String>> {
        // A clone that has left out a type releases it as it came.
        let rows = if version.holds(slug)? { self.erased_rows(version, slug)? } else { Vec::new() };
        Ok(rows.into_iter().map(|(id, _)| format!("{slug} {id:?} is withheld now")).collect())
    }

    /// `shared` has the columns that both the head and the earlier commit have.
    pub(super) fn secret_data(
        &self,
        slug: &str,
        head: &Revision,
        shared: Layout,
    ) -> Result<SecretData> {
        let (listed, key) = (self.secrets.of_type(slug), head.key(slug)?.unwrap_or_default().0);
        let traces = entries(&id_table(&self.view.objects, listed.traces), |_: &Trace| true)?;
        let mut secret = SecretData {
            key,
            layouts: listed.layouts.into_iter().chain([shared]).collect(),
            fingerprints: traces.values().flat_map(Trace::data).collect(),
            public: head.version.table(slug, Access::Public),
        };
        for rows in rows_of(&head.version.table(slug, Access::Private)) {
            for row in rows?.iter() {
                secret.fingerprints.extend(secret.of_row(row)?);
            }
        }
        // Data that a public record has too is no secret.
        let is_any = !secret.fingerprints.is_empty();
        for rows in rows_of(&secret.public).take_while(|_| is_any) {
            for row in rows?.iter() {
                secret.of_row(row)?.iter().for_each(|it| _ = secret.fingerprints.remove(it));
            }
        }
        Ok(secret)
    }
}
