//! Checks a new release against the data set's list of secrets, whichever branch it is of.

use std::collections::{BTreeSet, HashSet};

use attestory_formats::Key;
use attestory_store::{Row, Table};

use super::Gate;
use crate::model::{Access, Entry, Fingerprint, Mark, Result, Trace, id_table};
use crate::read::{Revision, Version};
use crate::table::{entries, rows_among, rows_of};

/// What an earlier commit must not add to a site, because the head keeps it secret under another id.
#[derive(Clone)]
pub(super) struct SecretData {
    key: Key,
    fingerprints: HashSet<Fingerprint>,
    /// It reads large records.
    public: Table,
}

impl SecretData {
    pub(super) fn is_in(&self, row: Row<'_>) -> Result<bool> {
        let data = self.public.data(row)?.filter(|_| !self.fingerprints.is_empty());
        let fingerprint = data.and_then(|data| Fingerprint::of(&self.key, row.id, &data));
        Ok(fingerprint.is_some_and(|it| self.fingerprints.contains(&it)))
    }
}

impl Gate {
    fn marks(&self, slug: &str) -> Table {
        id_table(&self.view.objects, self.secrets.of_type(slug).marks)
    }

    /// Those of some ids that the list says are private.
    pub(super) fn listed_among(&self, slug: &str, rows: &[Row<'_>]) -> Result<Vec<String>> {
        let (marks, mut listed) = (self.marks(slug), Vec::new());
        let (Some(first), Some(last)) = (rows.first(), rows.last()) else { return Ok(listed) };
        for place in marks.leaves_from(first.id) {
            let place = place?;
            let leaf = marks.leaf(&place)?.only(rows.iter().map(|row| row.id));
            for row in leaf.rows().iter() {
                listed.extend(Mark::read(row.body)?.secret.then(|| row.id.to_owned()));
            }
            if place.child.last_key.as_str() >= last.id {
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
        for marks in rows_of(&self.marks(slug)) {
            let mut ids = BTreeSet::new();
            for row in marks?.iter() {
                ids.extend(Mark::read(row.body)?.secret.then(|| row.id.to_owned()));
            }
            for rows in rows_among([public.clone()], ids)? {
                let rows = rows?;
                self.findings()
                    .refusals
                    .extend(rows.iter().map(|it| format!("{slug} {:?} is private", it.id)));
            }
        }
        Ok(())
    }

    /// A sentence for each withheld record that a version still has, though with no data.
    pub(super) fn withheld_in(&self, slug: &str, version: &Version) -> Result<Vec<String>> {
        // A clone that has left out a type releases it as it came.
        let rows = if version.holds(slug)? { self.erased_rows(version, slug)? } else { Vec::new() };
        Ok(rows.into_iter().map(|(id, _)| format!("{slug} {id:?} is withheld now")).collect())
    }

    pub(super) fn secret_data(&self, slug: &str, head: &Revision) -> Result<SecretData> {
        let (key, private) =
            (head.key(slug)?.unwrap_or_default().0, head.version.table(slug, Access::Private));
        let traces = id_table(&self.view.objects, self.secrets.of_type(slug).traces);
        let traces = entries(&traces, |_: &Trace| true)?;
        let mut fingerprints = HashSet::from_iter(traces.values().flat_map(Trace::data));
        for rows in rows_of(&private) {
            for row in rows?.iter() {
                fingerprints
                    .extend(private.data(row)?.and_then(|it| Fingerprint::of(&key, row.id, &it)));
            }
        }
        // Data that a public record has too is no secret.
        let public = head.version.table(slug, Access::Public);
        let is_any = !fingerprints.is_empty();
        for rows in rows_of(&public).take_while(|_| is_any) {
            for row in rows?.iter() {
                let data = public.data(row)?.and_then(|it| Fingerprint::of(&key, row.id, &it));
                data.map(|it| fingerprints.remove(&it));
            }
        }
        Ok(SecretData { key, fingerprints, public })
    }
}
