//! Takes withheld data out of a store's bytes. Every erasure, in any place, ends here.

use std::sync::Arc;

use attestory_store::{Key, Kind, Marks, Table, Transaction, pipeline};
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
                if stored.leaf.ids().iter().any(|row| list.names(slug, row.id))
                    && stored.is_of(table)
                {
                    table.erase(&staging, stored.hash, |row| Ok(list.stub_for(slug, row)))?;
                }
                Ok(())
            };
            self.scan(slug, Some(&withholdings.ids(slug)), rewrite).collect::<Result<()>>()?;
        }
        let in_leaves = self.records_in_leaves()?;
        transaction.try_retain(move |key| {
            Ok(match key.kind {
                Kind::Record => {
                    withholdings.find(&key.hash).is_none() && in_leaves.contains(key)?
                }
                Kind::File => withholdings.find(&key.hash).is_none(),
                _ => !is_stale(key),
            })
        });
        Ok(())
    }

    /// The large records that any leaf has.
    fn records_in_leaves(&self) -> Result<Marks> {
        let (table, records) = (self.table(""), self.named.emptied());
        if self.stored(Kind::Record).next().transpose()?.is_some() {
            let stubs = move |hash| Ok(table.own_stubs(hash)?);
            for stubs in pipeline::try_map(self.stored(Kind::Leaf), |_| 1 << 20, stubs) {
                for stub in stubs? {
                    records.insert(&Kind::Record.key(stub.hash))?;
                }
            }
        }
        Ok(records)
    }
}
