//! Takes withheld data out of a store's bytes. Every erasure, in any place, ends here.

use std::collections::HashSet;
use std::sync::Arc;

use attestory_store::{Key, Kind, Table, Transaction, pipeline};
use attestory_tree::Hash;
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::inventory::{Inventory, StoredLeaf};
use crate::model::{Result, Withholdings};

impl Inventory {
    /// Makes the transaction erase all that `withholdings` names. It also drops any object that
    /// `is_stale` picks, and the large records that no leaf has, since nothing says whose they are.
    pub(crate) fn erase<R: Clone + Serialize + DeserializeOwned>(
        &self,
        transaction: &mut Transaction<R>,
        withholdings: Withholdings,
        is_stale: impl Fn(&Key) -> bool + Send + 'static,
    ) -> Result<()> {
        let withholdings = Arc::new(withholdings);
        for slug in withholdings.types() {
            let (staging, list) = (transaction.staging().clone(), withholdings.clone());
            let rewrite = move |table: &Table, stored: StoredLeaf| {
                let slug = table.slug().unwrap_or_default();
                // A patch holds part of its row's earlier version, so any version of the id counts.
                if stored.leaf.rows().iter().any(|row| list.names(slug, row.id))
                    && stored.is_of(table)
                {
                    table
                        .erase_by_hash(&staging, stored.hash, |row| Ok(list.stub_for(slug, row)))?;
                }
                Ok(())
            };
            self.scan(slug, Some(&withholdings.ids(slug)), rewrite).collect::<Result<()>>()?;
        }
        let in_leaves = self.records_in_leaves()?;
        transaction.retain(move |key| match key.kind {
            Kind::Record => in_leaves.contains(&key.hash) && withholdings.find(&key.hash).is_none(),
            Kind::File => withholdings.find(&key.hash).is_none(),
            _ => !is_stale(key),
        });
        Ok(())
    }

    /// The hashes of the large records that any leaf has.
    fn records_in_leaves(&self) -> Result<HashSet<Hash>> {
        let has_records = self.keys.iter().any(|key| key.kind == Kind::Record);
        let leaves = self.keys.iter().filter(|key| has_records && key.kind == Kind::Leaf);
        let (table, mut hashes) = (self.table(""), HashSet::new());
        for stubs in pipeline::try_map(
            leaves.map(|key| Ok(key.hash)),
            |_| 1 << 20,
            move |it| table.own_stubs(it),
        ) {
            hashes.extend(stubs?.iter().map(|stub| stub.hash));
        }
        Ok(hashes)
    }
}
