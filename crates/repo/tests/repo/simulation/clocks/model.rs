//! What every copy should hold, with no store, tree or merge.
//!
//! Each owner edits its own field of the shared rows, and rows of its own. So edits never conflict,
//! and a version is fixed by how many of each owner's edits it has.

use std::collections::{BTreeMap, BTreeSet};

use attestory_repo::{Access, Version};
use attestory_tree::json::canonical;
use attestory_tree::{Hash, record};
use fastrand::Rng;
use serde_json::{Value, json};

pub(super) const OWNERS: [&str; 3] = ["a", "b", "c"];

/// How many of each owner's edits. A version has it as the row `clock`.
pub(super) type Clock = [usize; 3];

pub(super) fn join(a: Clock, b: Clock) -> Clock {
    std::array::from_fn(|owner| a[owner].max(b[owner]))
}

#[derive(Default)]
struct Edit {
    shared: Vec<usize>,
    /// The owner's rows after it: their text, and whether they are private.
    own: BTreeMap<String, (String, bool)>,
}

pub(super) struct Model {
    shared_rows: usize,
    edits: [Vec<Edit>; 3],
    /// The rows that anyone has tried to withhold. They are not edited again.
    doomed: BTreeSet<String>,
}

/// Every version of an owner's row has this in its text.
pub(super) fn mark(id: &str) -> String {
    format!("<{id}>")
}

impl Model {
    pub(super) fn new(shared_rows: usize) -> Self {
        Self { shared_rows, edits: OWNERS.map(|_| vec![Edit::default()]), doomed: BTreeSet::new() }
    }

    /// Makes up the owner's next edit, in place of any that failed, and gives the clock after it.
    pub(super) fn edit(&mut self, owner: usize, mut clock: Clock, rng: &mut Rng) -> Clock {
        let edits = &mut self.edits[owner];
        edits.truncate(clock[owner] + 1);
        let mut own = edits[clock[owner]].own.clone();
        let old = rng.choice(own.keys().cloned().collect::<Vec<_>>());
        let removed = old.clone().filter(|_| rng.u8(..4) == 0);
        let new = format!("{}-{}", OWNERS[owner], rng.u32(..));
        for id in old.into_iter().chain([new]).filter(|id| !self.doomed.contains(id)) {
            // A long one is stored apart from its leaf.
            let filler = "x".repeat(if rng.u8(..5) == 0 { 5000 } else { 0 });
            let text = format!("{} {}{filler}", mark(&id), rng.u32(..));
            // Making a public row private reaches other copies ahead of its commit, so no clock
            // says when. The simulation of secrets does that.
            let (was_private, is_marked) = (own.get(&id).map(|row| row.1), rng.u8(..4) == 0);
            own.insert(id, (text, is_marked && was_private != Some(false)));
        }
        own.retain(|id, _| Some(id) != removed.as_ref());
        edits.push(Edit { shared: (0..5).map(|_| rng.usize(..self.shared_rows)).collect(), own });
        clock[owner] += 1;
        clock
    }

    /// One of the owner's rows, to withhold.
    pub(super) fn doom(&mut self, owner: usize, clock: Clock, rng: &mut Rng) -> Option<String> {
        let id = rng.choice(self.edits[owner][clock[owner]].own.keys())?;
        self.doomed.insert(id.clone());
        Some(id.clone())
    }

    pub(super) fn has_doomed(&self) -> bool {
        !self.doomed.is_empty()
    }

    fn rows(&self, clock: Clock) -> BTreeMap<String, (Value, bool)> {
        let row = |[a, b, c]: Clock, text: &str| json!({"a": a, "b": b, "c": c, "text": text});
        let (mut shared, mut rows) = (vec![Clock::default(); self.shared_rows], BTreeMap::new());
        for (owner, edits) in self.edits.iter().enumerate() {
            for (number, edit) in edits[..=clock[owner]].iter().enumerate() {
                edit.shared.iter().for_each(|&at| shared[at][owner] = number);
            }
            let own = edits[clock[owner]].own.iter();
            rows.extend(
                own.map(|(id, (text, private))| (id.clone(), (row([0; 3], text), *private))),
            );
        }
        let ids = (0..).map(|number| format!("shared-{number}"));
        let public = ids.zip(shared).chain([("clock".into(), clock)]);
        rows.extend(public.map(|(id, fields)| (id, (row(fields, ""), false))));
        rows
    }

    pub(super) fn record_lines(&self, clock: Clock) -> String {
        let line = |(id, (data, private))| {
            format!("{}\n", json!({"id": id, "type": "t", "data": data, "private": private}))
        };
        self.rows(clock).into_iter().map(line).collect()
    }

    fn clock_of(version: &Version) -> Clock {
        let data = version.find_record("t", "clock").unwrap().unwrap().data.unwrap();
        let fields: Value = serde_json::from_str(&data).unwrap();
        OWNERS.map(|owner| fields[owner].as_u64().unwrap() as usize)
    }

    /// Checks that a version has just the records that its clock calls for, and gives that.
    pub(super) fn check(&self, version: &Version, with_private: bool) -> Clock {
        let clock = Self::clock_of(version);

        let expected =
            self.rows(clock).into_iter().filter(|(_, (_, private))| with_private || !private);
        // A row that is withheld is removed as each copy hears of it.
        let is_held =
            |id: &str| !self.doomed.contains(id) || version.find_record("t", id).unwrap().is_some();
        let expected = expected.filter(|(id, _)| is_held(id)).map(|(id, (data, private))| {
            (Hash::of(record::canonical(&id, "t", &canonical(&data))), id, private)
        });
        let found = version.list_records("t", None).unwrap().map(Result::unwrap).map(|record| {
            assert!(record.data.is_some() || self.doomed.contains(&record.id), "{record:?}");
            (record.hash, record.id, record.access == Access::Private)
        });
        let (found, expected) = (BTreeSet::from_iter(found), BTreeSet::from_iter(expected));
        let differing = Vec::from_iter(found.symmetric_difference(&expected));
        assert!(differing.is_empty(), "at {clock:?}, the model differs in {differing:?}");
        clock
    }
}
