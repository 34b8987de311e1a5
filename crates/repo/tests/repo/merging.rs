//! Merges against a model of cells.

use std::collections::{BTreeMap, BTreeSet};

use attestory_formats::{Input, ReadOptions};
use attestory_repo::{Author, Choice, CommitId, ImportOptions, Merged, Repo, Scope};
use attestory_tree::Schema;
use proptest::prelude::*;
use serde_json::{Value, json};

use crate::fixture::{copy_of, export, new_repo, repo_in, seeded};

/// Each id's three cells, of which 0 is absent. One of them is in a nested object.
type Table = BTreeMap<u8, [u8; 3]>;
/// Sets a cell, or with no value removes the record.
type Edit = (u8, usize, Option<u8>);

fn author() -> Author {
    Author::named("Tester")
}

fn edits() -> impl Strategy<Value = Vec<Edit>> {
    prop::collection::vec((0..8_u8, 0..3_usize, prop::option::weighted(0.85, 0..4_u8)), 1..5)
}

fn base() -> Table {
    (0..8).map(|id| (id, [1, id % 2, 1])).collect()
}

fn edited(mut table: Table, edits: &[Edit]) -> Table {
    for &(id, column, value) in edits {
        match value {
            Some(value) => table.entry(id).or_default()[column] = value,
            None => drop(table.remove(&id)),
        }
    }
    table
}

fn lines(table: &Table) -> String {
    let line = |(id, cells): (&u8, &[u8; 3])| {
        let object = |names: &[&str], cells: &[u8]| {
            Value::from_iter(names.iter().zip(cells).filter(|it| *it.1 > 0).map(|(a, b)| (*a, *b)))
        };
        let mut data = object(&["a", "b"], cells);
        data["nested"] = object(&["c"], &cells[2..]);
        format!("{{\"id\":\"{id}\",\"type\":\"t\",\"data\":{data}}}\n")
    };
    table.iter().map(line).collect()
}

fn commit(repo: &Repo, table: &Table, has_schema: bool) {
    let mut options = ImportOptions::default();
    options.schema = has_schema.then(|| Schema::new(json!({})).unwrap().into());
    let input = Input::from_reader("t.ndjson", lines(table).as_bytes(), &ReadOptions::default());
    repo.import(
        &[input.unwrap()],
        &options,
        &crate::fixture::saying(attestory_repo::Access::Public),
    )
    .unwrap();
}

/// The merged table with our side of each conflict, and the ids in conflict.
fn model(base: &Table, ours: &Table, theirs: &Table) -> (Table, BTreeSet<String>) {
    let (mut merged, mut conflicts) = (Table::new(), BTreeSet::new());
    for (&id, old) in base {
        let (cells, clashes) = match (ours.get(&id), theirs.get(&id)) {
            (Some(a), Some(b)) => (
                Some([0, 1, 2].map(|n| if a[n] == old[n] { b[n] } else { a[n] })),
                (0..3).any(|n| a[n] != old[n] && b[n] != old[n] && a[n] != b[n]),
            ),
            (a, b) => (a.filter(|a| *a != old).copied(), a.or(b).is_some_and(|kept| kept != old)),
        };
        merged.extend(cells.map(|cells| (id, cells)));
        conflicts.extend(clashes.then(|| id.to_string()));
    }
    (merged, conflicts)
}

/// Merges `rev` into `branch`. Gives the ids that were in conflict, and the new head.
fn merge(repo: &Repo, branch: &str, rev: &str, choice: Choice) -> (BTreeSet<String>, CommitId) {
    repo.switch(branch).unwrap();
    let (mut merged, mut ids) = (
        repo.merge(
            rev,
            &Default::default(),
            &crate::fixture::saying(attestory_repo::Access::Public),
        )
        .unwrap(),
        BTreeSet::new(),
    );
    while let Merged::Stopped(conflicts) = merged {
        ids.extend(conflicts.first.into_iter().filter_map(|conflict| conflict.id));
        merged = repo
            .resolve(
                &[(Scope::All, choice.clone())].into(),
                &crate::fixture::saying(attestory_repo::Access::Public),
            )
            .unwrap();
    }
    (ids, repo.view().unwrap().head().unwrap().commit.id)
}

proptest! {
    #![proptest_config(seeded(100))]

    #[test]
    fn a_merge_agrees_with_the_model(ours in edits(), theirs in edits()) {
        let ((repo, _), [ours, theirs]) = (new_repo(), [ours, theirs].map(|it| edited(base(), &it)));
        commit(&repo, &base(), true);
        repo.create_branch("other", "HEAD").unwrap();
        commit(&repo, &ours, true);
        repo.switch("other").unwrap();
        commit(&repo, &theirs, true);

        let (table, conflicts) = model(&base(), &ours, &theirs);
        prop_assert_eq!(merge(&repo, "main", "other", Choice::Ours).0, conflicts);
        prop_assert_eq!(export(&repo.view().unwrap(), "HEAD").unwrap(), lines(&table));
    }

    /// Each round merges the two heads crosswise, so later ones can have several bases.
    #[test]
    fn either_direction_gives_one_version_and_if_clean_one_commit(
        rounds in prop::collection::vec([(edits(), 0..24_u8), (edits(), 0..24_u8)], 1..4),
        has_schema: bool,
    ) {
        let ((repo, storage), mut tables) = (new_repo(), [base(), base()]);
        commit(&repo, &base(), has_schema);
        repo.create_branch("other", "HEAD").unwrap();
        for (round, sides) in rounds.iter().enumerate() {
            for ((branch, table), (edits, hidden)) in ["main", "other"].iter().zip(&mut tables).zip(sides) {
                *table = edited(table.clone(), edits);
                table.insert(9, [1, 1, 1]);
                repo.switch(branch).unwrap();
                commit(&repo, table, has_schema);
                if table.contains_key(hidden) {
                    repo.set_record_access(attestory_repo::Access::Private, "t", &[hidden.to_string()], &author()).unwrap();
                }
            }
            let mirror = repo_in(copy_of(&storage));
            repo.create_branch(&format!("main{round}"), "main").unwrap();
            let (conflicts, head) = merge(&repo, "main", "other", Choice::Ours);
            let (mirrored, mirrored_head) = merge(&mirror, "other", "main", Choice::Theirs);
            let versions = [&repo, &mirror].map(|it| it.view().unwrap().head().unwrap().version.hash());
            prop_assert_eq!(versions[0], versions[1]);
            prop_assert_eq!(&conflicts, &mirrored);
            prop_assert!(!conflicts.is_empty() || head == mirrored_head);
            merge(&repo, "other", &format!("main{round}"), Choice::Ours);
        }
        prop_assert_eq!(repo.fsck().unwrap().problems, [""; 0]);
    }

    #[test]
    fn reverting_the_last_commit_gives_the_version_before_it(edits in edits(), has_schema: bool) {
        let ((repo, _), table) = (new_repo(), edited(base(), &edits));
        prop_assume!(table != base());
        commit(&repo, &base(), has_schema);
        commit(&repo, &table, has_schema);
        repo.revert("HEAD", &Default::default(), &author()).unwrap();
        let view = repo.view().unwrap();
        prop_assert_eq!(view.head().unwrap().version.hash(), view.resolve("HEAD~2").unwrap().version.hash());
    }
}
