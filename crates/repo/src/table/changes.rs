//! Changes to records. This is where a private id is kept private.

use std::collections::BTreeMap;

use attestory_store::{Row, Rows};
use attestory_tree::Hash;

use super::records::Records;
use super::slot::Slot;
use crate::model::{Access, Change, Stat};

/// For each file, by how many the records that reference it change in each set.
#[derive(Clone, Debug, Default)]
pub(crate) struct ReferenceChanges {
    pub(crate) counts: BTreeMap<Hash, [i64; 2]>,
    /// A record that newly references each file, to name if the file is not held.
    pub(crate) referrers: BTreeMap<Hash, String>,
}

impl ReferenceChanges {
    pub(crate) fn add(&mut self, slug: &str, row: Row<'_>, access: Access, step: i64) {
        for file in row.files() {
            self.counts.entry(file).or_default()[access as usize] += step;
            if step > 0 {
                self.referrers.entry(file).or_insert_with(|| format!("{slug} {:?}", row.id));
            }
        }
    }

    #[inline]
    pub(crate) fn replace(&mut self, slug: &str, id: &str, old: Slot<&str>, new: Slot<&str>) {
        for (slot, step) in [(old, -1), (new, 1)] {
            if let Slot::Held(access, body) = slot {
                self.add(slug, Row::new(id, body), access, step);
            }
        }
    }

    pub(crate) fn absorb(&mut self, other: Self) {
        for (file, [public, private]) in other.counts {
            let own = self.counts.entry(file).or_default();
            *own = [own[0] + public, own[1] + private];
        }
        for (file, record) in other.referrers {
            self.referrers.entry(file).or_insert(record);
        }
    }
}

/// Changes to some of a type's records, as any thread can work them out.
#[derive(Clone, Debug, Default)]
pub(crate) struct Changes {
    /// For each of the type's three trees.
    pub(crate) rows: [Rows; 3],
    pub(crate) references: ReferenceChanges,
    pub(crate) stat: Stat,
    /// The ids that became private, and those that ceased to be.
    pub(crate) made_private: Rows,
    pub(crate) made_public: Rows,
    /// The ids that someone has said are public.
    pub(crate) told_public: Rows,
    /// How many ids were looked at.
    pub(crate) seen: u64,
}

impl Changes {
    /// With room for so many bytes of public rows.
    pub(crate) fn with_capacity(bytes: usize) -> Self {
        Self {
            rows: [Rows::with_capacity(bytes), Rows::default(), Rows::default()],
            ..Self::default()
        }
    }

    /// Says what becomes of the next id. One that is private stays so, whatever `new` says.
    #[inline]
    pub(crate) fn set(&mut self, records: &Records, id: &str, old: Slot<&str>, new: Slot<&str>) {
        let new = if old.is_private() { Slot::new(new.body(), true) } else { new };
        self.record(records, id, old, new);
    }

    /// Like [`set`](Self::set), where someone has said which set the id is to be in. Nothing else
    /// makes a private id public.
    #[inline]
    pub(crate) fn set_as_told(
        &mut self,
        records: &Records,
        id: &str,
        old: Slot<&str>,
        new: Slot<&str>,
    ) {
        if matches!(new, Slot::Held(Access::Public, _)) && new != old {
            self.told_public.push(Row::absent(id));
        }
        self.record(records, id, old, new);
    }

    #[inline]
    fn record(&mut self, records: &Records, id: &str, old: Slot<&str>, new: Slot<&str>) {
        self.seen += 1;
        if new.body() == Some(KEPT_OUT) {
            return;
        }
        let mut differs = false;
        for ((rows, old), new) in self.rows.iter_mut().zip(old.bodies()).zip(new.bodies()) {
            if !(old.is_empty() && new.is_empty()
                || records.table().same(Row::new(id, old), Row::new(id, new)))
            {
                rows.push(Row::new(id, new));
                differs = true;
            }
        }
        if !differs || old.body().or(new.body()).is_none() {
            return;
        }
        self.stat.count(Change::between(old.body().is_some(), new.body().is_some()));
        self.references.replace(records.slug(), id, old, new);
        match (old.is_private(), new) {
            (false, Slot::Held(Access::Private, _)) => self.made_private.push(Row::absent(id)),
            (true, Slot::Held(Access::Public, _)) => self.made_public.push(Row::absent(id)),
            _ => {}
        }
    }
}

/// Stands for data that must not be stored. A row with this body changes nothing.
pub(crate) const KEPT_OUT: &str = "#";
