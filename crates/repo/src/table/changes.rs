//! Changes to records. This is where a private id is kept private.

use std::collections::BTreeMap;

use attestory_store::{BodyRef, Edits, Picks, Row, Rows};
use attestory_tree::Hash;

use super::records::Records;
use super::slot::{AnyBody, REMEMBERED, Slot};
use crate::model::{Access, Change, Stat, Trees};

/// How many records of each set reference a file, or by how many that changes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) struct References {
    pub(crate) public: i64,
    pub(crate) private: i64,
}

impl References {
    /// Reads the body of a row in a version's tree of counts.
    pub(crate) fn parse(body: &str) -> Self {
        let (public, private) = serde_json::from_str(body).unwrap_or_default();
        Self { public, private }
    }

    /// The body of its row, which is empty if nothing references the file.
    pub(crate) fn body(self) -> String {
        if self.public + self.private > 0 {
            format!("[{},{}]", self.public, self.private)
        } else {
            String::new()
        }
    }
}

impl std::ops::AddAssign for References {
    fn add_assign(&mut self, other: Self) {
        *self = Self { public: self.public + other.public, private: self.private + other.private };
    }
}

/// How the number of records that reference each file changes.
#[derive(Clone, Debug, Default)]
pub(crate) struct ReferenceChanges {
    pub(crate) counts: BTreeMap<Hash, References>,
    /// A record that newly references each file, to name if the file is not held.
    pub(crate) referrers: BTreeMap<Hash, String>,
}

impl ReferenceChanges {
    pub(crate) fn add(&mut self, slug: &str, row: Row<'_>, access: Access, step: i64) {
        self.add_files(slug, row.id, row.files(), access, step);
    }

    #[inline]
    fn add_files(&mut self, slug: &str, id: &str, files: Vec<Hash>, access: Access, step: i64) {
        for file in files {
            let references = self.counts.entry(file).or_default();
            match access {
                Access::Public => references.public += step,
                Access::Private => references.private += step,
            }
            if step > 0 {
                self.referrers.entry(file).or_insert_with(|| format!("{slug} {id:?}"));
            }
        }
    }

    #[inline]
    pub(crate) fn replace<'a, B: AnyBody<'a>>(
        &mut self,
        slug: &str,
        id: &str,
        old: Slot<B>,
        new: Slot<B>,
    ) {
        for (slot, step) in [(old.by_ref(), -1), (new.by_ref(), 1)] {
            if let Slot::Held(access, body) = slot {
                self.add_files(slug, id, body.files(), access, step);
            }
        }
    }

    pub(crate) fn absorb(&mut self, other: Self) {
        for (file, references) in other.counts {
            *self.counts.entry(file).or_default() += references;
        }
        for (file, record) in other.referrers {
            self.referrers.entry(file).or_insert(record);
        }
    }
}

/// Changes to some of a type's records, as any thread can work them out.
#[derive(Clone, Debug, Default)]
pub(crate) struct Changes {
    pub(crate) rows: Trees<Edits>,
    pub(crate) references: ReferenceChanges,
    pub(crate) stat: Stat,
    /// The ids that became private, and those that ceased to be.
    pub(crate) made_private: Rows,
    pub(crate) made_public: Rows,
    /// The ids of the public rows that change, where no one has said that they are public. The body
    /// is empty unless the id is new.
    pub(crate) unsaid: Rows,
    /// The rows that are replaced or removed, as they were.
    pub(crate) left_public: Picks,
    pub(crate) left_private: Picks,
    /// How many ids were looked at.
    pub(crate) seen: u64,
}

impl Changes {
    /// Gives the next id, in order, its new slot. A private id stays private, whatever `new` says.
    #[inline]
    pub(crate) fn set<'a, B: AnyBody<'a>>(
        &mut self,
        records: &Records,
        id: &str,
        old: Slot<B>,
        new: Slot<B>,
    ) {
        let new = if old.is_private() { Slot::new(new.body(), true) } else { new };
        let known = self.rows.public.rows().len();
        self.record(records, id, old.by_ref(), new.by_ref());
        if self.rows.public.rows().len() > known && matches!(new, Slot::Held(Access::Public, _)) {
            self.unsaid.push(Row::new(id, if old.is_empty() { REMEMBERED } else { "" }));
        }
    }

    /// Like [`set`](Self::set), where someone has said which set the id is to be in. Nothing else
    /// makes a private id public.
    #[inline]
    pub(crate) fn set_as_told<'a, B: AnyBody<'a>>(
        &mut self,
        records: &Records,
        id: &str,
        old: Slot<B>,
        new: Slot<B>,
    ) {
        self.record(records, id, old.by_ref(), new.by_ref());
    }

    #[inline]
    fn record<'a>(
        &mut self,
        records: &Records,
        id: &str,
        old: Slot<BodyRef<'a>>,
        new: Slot<BodyRef<'a>>,
    ) {
        self.seen += 1;
        if new.body().is_some_and(|body| body.is(KEPT_OUT)) {
            return;
        }
        let mut differs = false;
        for ((rows, old), new) in self.rows.each_mut().zip(old.bodies()).zip(new.bodies()) {
            if !records.table().same_body(id, old, new) {
                rows.push(id, new);
                differs = true;
            }
        }
        if !differs || old.body().or(new.body()).is_none() {
            return;
        }
        self.stat.count(Change::between(old.body().is_some(), new.body().is_some()));
        self.references.replace(records.slug(), id, old, new);
        match old {
            Slot::Held(Access::Public, body) => self.left_public.push(id, body),
            Slot::Held(Access::Private, body) => self.left_private.push(id, body),
            _ => {}
        }
        match (old.is_private(), new) {
            (false, Slot::Held(Access::Private, _)) => self.made_private.push(Row::absent(id)),
            (true, Slot::Held(Access::Public, _)) => self.made_public.push(Row::absent(id)),
            _ => {}
        }
    }
}

/// Stands for data that must not be stored. A row with this body changes nothing.
pub(crate) const KEPT_OUT: &str = "#";
