//! An erasure leaves a trace of each record, by which a source that still has its data is known.

use std::collections::{BTreeSet, HashSet};

use attestory_store::Staging;
use attestory_tree::Hash;

use crate::model::{Access, Error, Fingerprint, Layout, Result, Trace, TypeSecrets, id_table};
use crate::read::View;
use crate::table::{entries_among, put_entries, rows_among};

/// One version of a record.
pub(super) struct ErasedData {
    /// The id by which the record was named.
    pub(super) record: String,
    pub(super) hash: Hash,
    pub(super) fingerprint: Option<(Fingerprint, Layout)>,
}

/// A trace keeps only its last versions, so those that the head has are added after the others.
pub(super) fn with_traces(
    mut listed: TypeSecrets,
    view: &View,
    slug: &str,
    erased: &[ErasedData],
    staging: &Staging,
) -> Result<TypeSecrets> {
    let ids = BTreeSet::from_iter(erased.iter().map(|it| it.record.clone()));
    let (table, in_head) =
        (id_table(staging.objects(), listed.traces), hashes_in_head(view, slug, &ids)?);
    let (current, earlier): (Vec<_>, Vec<_>) =
        erased.iter().partition(|it| in_head.contains(&it.hash));
    let has_current = HashSet::<_>::from_iter(current.iter().map(|it| &it.record));
    let mut traces = entries_among::<Trace>(&table, ids)?;
    for ErasedData { record, hash, fingerprint } in earlier.into_iter().chain(current) {
        let trace = traces.entry(record.clone()).or_default();
        let Some((fingerprint, layout)) = fingerprint else { continue };
        let may_be_last = in_head.contains(hash) || !has_current.contains(record);
        *trace = trace.after(|trace| {
            trace.add(Some(*fingerprint));
            trace.layouts.extend(may_be_last.then(|| layout.number()));
        });
        listed.layouts.insert(layout.clone());
    }
    Ok(TypeSecrets { traces: put_entries(&table, staging, &traces)?, ..listed })
}

fn hashes_in_head(view: &View, slug: &str, ids: &BTreeSet<String>) -> Result<HashSet<Hash>> {
    let head = match view.head() {
        Err(Error::CloneUnfinished) => return Ok(HashSet::new()),
        head => head?.version,
    };
    let (tables, mut hashes) = (Access::BOTH.map(|it| head.table(slug, it)), HashSet::new());
    if head.holds(slug)? {
        for rows in rows_among(tables.clone(), ids.clone())? {
            hashes.extend(rows?.iter().map(|row| tables[0].identity(row).0));
        }
    }
    Ok(hashes)
}
