use std::collections::{BTreeMap, BTreeSet};

use foldhash::HashMap;

use crate::graph::Id;

/// An entry's local metadata: a set of values under each key.
pub type Meta = BTreeMap<String, BTreeSet<String>>;

/// A condition on metadata. The empty filter matches every entry.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Filter {
    /// Keys that must be there.
    pub keys: BTreeSet<String>,
    /// Values that must be there, under each key.
    pub values: Meta,
}

/// A key, or one value under it.
type Term = (String, Option<String>);

fn value_terms(meta: &Meta) -> impl Iterator<Item = Term> {
    meta.iter().flat_map(|(key, values)| values.iter().map(|v| (key.clone(), Some(v.clone()))))
}

impl Filter {
    /// Whether `meta` meets the condition.
    pub fn matches(&self, meta: &Meta) -> bool {
        let none = BTreeSet::new();
        self.keys.iter().all(|key| meta.contains_key(key))
            && self.values.iter().all(|(key, all)| all.is_subset(meta.get(key).unwrap_or(&none)))
    }
}

/// The entries that have one term, in order of appending, for each chain.
pub(crate) type Postings = BTreeMap<Option<u8>, Vec<Id>>;

#[derive(Clone, Debug, Default)]
pub(crate) struct MetaIndex(HashMap<Term, Postings>);

impl MetaIndex {
    pub(crate) fn add(&mut self, id: Id, chain: Option<u8>, meta: &Meta) {
        for term in meta.keys().map(|key| (key.clone(), None)).chain(value_terms(meta)) {
            let ids = self.0.entry(term).or_default().entry(chain).or_default();
            ids.insert(ids.partition_point(|&other| other < id), id);
        }
    }

    /// The postings of the filter's rarest term, unless it demands nothing.
    pub(crate) fn rarest(&self, filter: &Filter) -> Option<&Postings> {
        static NONE: Postings = Postings::new();
        let terms = filter.keys.iter().map(|key| (key.clone(), None));
        terms
            .chain(value_terms(&filter.values))
            .map(|term| self.0.get(&term).unwrap_or(&NONE))
            .min_by_key(|postings| postings.values().map(Vec::len).sum::<usize>())
    }
}
