//! Every way to read a table of several leaves, against a plain model, through histories that are
//! long enough for chains of patches to reach their limit.

use std::collections::{BTreeMap, BTreeSet};

use attestory_repo::{
    CloneOptions, CommitId, PullOptions, Record, Repo, ScanOptions, Version, View,
};
use attestory_store::storage::Memory;
use attestory_tree::shape::ends_node;
use fastrand::Rng;
use serde_json::{Value, json};

use crate::desk::{Desk, author};
use crate::fixture::{at, repo_in, sound_site, update};
use crate::scanning::rows;

const COLUMNS: [&str; 3] = ["a", "b", "c"];
const BRANCHES: [&str; 3] = ["main", "left", "right"];

/// The cells of each row, by id.
type Model = BTreeMap<String, [u32; 3]>;

fn is_boundary(id: &str) -> bool {
    ends_node(0, id, 1)
}

/// The ids of five leaves. All but the last end at one of Underlay's boundaries.
fn all_ids() -> Vec<String> {
    let spell = |number: usize| format!("r{number:06}");
    let boundaries = (0..).filter(|&number| is_boundary(&spell(number))).skip(1).take(5);
    let numbers = boundaries.flat_map(|last| last.saturating_sub(30)..=last);
    let mut ids = Vec::from_iter(BTreeSet::from_iter(numbers.map(spell)));
    ids.pop();
    ids
}

/// A commit, with the rows that it must have.
#[derive(Clone)]
struct Step {
    commit: CommitId,
    rows: Model,
}

struct World {
    desk: Desk,
    rng: Rng,
    ids: Vec<String>,
    /// Each branch's commits, oldest first.
    branches: BTreeMap<&'static str, Vec<Step>>,
    /// The rows of each release, by its semver.
    releases: BTreeMap<String, Model>,
    /// A clone of the site, which pulls now and then.
    follower: Repo,
}

impl World {
    fn new(seed: u64) -> Self {
        let (desk, mut rng, ids) = (Desk::new(), Rng::with_seed(seed), all_ids());
        let rows = Model::from_iter(ids.iter().map(|id| (id.clone(), [0; 3].map(|_| rng.u32(..)))));
        upsert(&desk, &rows);
        desk.publish();
        let follower = repo_in(Memory::default());
        follower.become_clone(&at(desk.site.clone()), &CloneOptions::default()).unwrap();
        let releases = [("v1.0.0".into(), rows.clone())].into();
        let branches = [("main", vec![Step { commit: desk.commit(), rows }])].into();
        Self { desk, rng, ids, branches, releases, follower }
    }

    /// An id of `rows` that is most often at the edge of the table or of a leaf.
    fn id_at_an_edge(&mut self, rows: &Model) -> String {
        let ids = Vec::from_iter(rows.keys());
        let ends = Vec::from_iter((1..ids.len() - 1).filter(|&at| is_boundary(ids[at])));
        let end = self.rng.choice(ends).unwrap_or(1);
        let any = self.rng.usize(..ids.len());
        let positions = [0, ids.len() - 1, ids.len() - 1, end - 1, end, end + 1, any];
        ids[self.rng.choice(positions).unwrap()].clone()
    }

    /// Makes one commit on the current branch, and gives the rows that it should have.
    fn edit(&mut self, mut rows: Model) -> Model {
        let mut changed = Model::new();
        match self.rng.u8(..10) {
            0..3 => {
                let id = self.id_at_an_edge(&rows);
                self.desk.remove(&id);
                rows.remove(&id);
                return rows;
            }
            3 => {
                let absent = Vec::from_iter(self.ids.iter().filter(|id| !rows.contains_key(*id)));
                let id = self.rng.choice(absent).unwrap_or(&self.ids[0]);
                changed.insert(id.clone(), [0; 3].map(|_| self.rng.u32(..)));
            }
            // One cell changes in about every leaf, so that all their chains grow.
            _ => {
                let (column, first) = (self.rng.usize(..3), self.rng.usize(..25));
                for (id, &(mut cells)) in rows.iter().skip(first).step_by(25) {
                    cells[column] = self.rng.u32(..);
                    changed.insert(id.clone(), cells);
                }
            }
        }
        upsert(&self.desk, &changed);
        rows.extend(changed);
        rows
    }

    fn take_a_step(&mut self) {
        let branch = self.rng.choice(["main"; 2].into_iter().chain(BRANCHES).collect::<Vec<_>>());
        let branch = branch.unwrap();
        if !self.branches.contains_key(branch) {
            self.desk.repo.create_branch(branch, "main").unwrap();
            self.branches.insert(branch, self.branches["main"].clone());
        }
        self.desk.repo.switch(branch).unwrap();
        let rows = self.edit(self.branches[branch].last().unwrap().rows.clone());
        if branch == "main" && self.rng.u8(..3) == 0 {
            let release = self.desk.publish().latest.unwrap();
            self.releases.insert(release.entry.semver.to_string(), rows.clone());
            if self.rng.bool() {
                let site = at(self.desk.site.clone());
                self.follower.pull(&site, &PullOptions::default(), &author()).unwrap();
            }
        }
        if self.rng.u8(..40) == 0 {
            self.desk.repo.gc().unwrap();
        }
        self.branches.get_mut(branch).unwrap().push(Step { commit: self.desk.commit(), rows });
    }

    /// Reads each version, and compares it with the one before it and with any other.
    fn check_versions(&mut self, versions: &[(Version, &Model)]) {
        for (position, (version, rows)) in versions.iter().enumerate() {
            check_rows(version, rows, &self.id_at_an_edge(&versions[0].1.clone()));
            for other in [position.saturating_sub(1), self.rng.usize(..versions.len())] {
                check_diff(&versions[other], &versions[position]);
            }
        }
    }

    fn check_branches(&mut self) {
        let (view, branches) = (self.desk.repo.view().unwrap(), self.branches.clone());
        let steps =
            BTreeMap::from_iter(branches.values().flatten().map(|it| (it.commit, &it.rows)));
        let in_order = branches.values().flatten().map(|step| step.commit);
        let version = |commit| (view.revision(commit).unwrap().version, steps[&commit]);
        self.check_versions(&Vec::from_iter(in_order.map(version)));
        for steps in branches.values() {
            for _ in 0..3 {
                check_history(&view, steps, &self.id_at_an_edge(&steps[0].rows));
            }
        }
        self.desk.assert_is_sound();
    }

    fn check_releases(&mut self) {
        let (site, clone) = (at(self.desk.site.clone()), repo_in(Memory::default()));
        clone.become_clone(&site, &CloneOptions::default()).unwrap();
        self.follower.pull(&site, &PullOptions::default(), &author()).unwrap();
        let releases = self.releases.clone();
        let copies = [&clone, &self.follower].map(|copy| copy.view().unwrap());
        for view in copies.into_iter().chain([sound_site(&self.desk.site)]) {
            let version =
                |(semver, rows): (&String, _)| (view.resolve(semver).unwrap().version, rows);
            self.check_versions(&Vec::from_iter(releases.iter().map(version)));
        }
    }
}

fn upsert(desk: &Desk, rows: &Model) {
    let lines = rows.iter().map(|(id, [a, b, c])| format!("{id},{a},{b},{c}\n"));
    update(&desk.repo, &format!("id,a,b,c\n{}", String::from_iter(lines)));
}

fn cells(record: Record) -> [u32; 3] {
    let data: Value = record.data.unwrap().parse().unwrap();
    COLUMNS.map(|name| data[name].as_u64().unwrap() as u32)
}

fn check_rows(version: &Version, model: &Model, id: &str) {
    assert_eq!(version.find_record("t", id).unwrap().map(cells).as_ref(), model.get(id));
    let listed = version.list_records("t", None).unwrap().map(Result::unwrap);
    assert!(Model::from_iter(listed.map(|it| (it.id.clone(), cells(it)))) == *model);

    let mut options = ScanOptions::default();
    options.columns = Some(vec!["id".into(), "b".into()]);
    let (scanned, _) = rows(&version.scan("t", &options).unwrap()).unwrap();
    assert!(scanned.into_iter().eq(model.iter().map(|(id, [_, b, _])| json!([id, b]))));
}

fn check_diff((old, old_rows): &(Version, &Model), (new, new_rows): &(Version, &Model)) {
    let ids = BTreeSet::from_iter(old_rows.keys().chain(new_rows.keys()));
    let pairs = ids
        .into_iter()
        .map(|id| (id.clone(), old_rows.get(id).copied(), new_rows.get(id).copied()));
    let expected = Vec::from_iter(pairs.filter(|(_, old, new)| old != new));
    let diff = old.diff(new);
    let changes = diff.records("t", None).unwrap().map(Result::unwrap);
    assert_eq!(
        Vec::from_iter(changes.map(|it| (it.id, it.old.map(cells), it.new.map(cells)))),
        expected
    );

    let count = |was_there, is_there| {
        expected
            .iter()
            .filter(|it| (it.1.is_some(), it.2.is_some()) == (was_there, is_there))
            .count() as u64
    };
    let stat = diff.stat("t").unwrap();
    assert_eq!(
        [stat.added, stat.removed, stat.changed],
        [count(false, true), count(true, false), count(true, true)]
    );
    let mut by_column = BTreeMap::<String, u64>::new();
    for (old, new) in expected.iter().filter_map(|it| it.1.zip(it.2)) {
        for column in (0..3).filter(|&column| old[column] != new[column]) {
            *by_column.entry(COLUMNS[column].into()).or_default() += 1;
        }
    }
    assert_eq!(diff.column_counts("t").unwrap(), by_column);
}

fn check_history(view: &View, steps: &[Step], id: &str) {
    let mut expected = Vec::from_iter(steps.iter().map(|it| (it.commit, it.rows.get(id).copied())));
    expected.dedup_by_key(|(_, cells)| *cells);
    let events = view.history("t", id, steps.last().unwrap().commit).unwrap();
    let events = events.into_iter().map(|it| (it.commit.id, it.change.new.map(cells)));
    assert_eq!(Vec::from_iter(events), expected);
}

#[test]
fn every_way_to_read_agrees_with_a_model_through_long_histories_and_branches() {
    for seed in 0..4 {
        println!("seed {seed}");
        let mut world = World::new(seed);
        (0..90).for_each(|_| world.take_a_step());
        world.check_branches();
        world.check_releases();
    }
}

/// A table of one leaf, whose rows are large enough for an edit to be stored as a patch.
fn small_table() -> Desk {
    let desk = Desk::new();
    let line = |n: u32| format!("k{n},{n},{:.3}\n", f64::from(n * 7919 % 1000) / 7.0);
    desk.import(&format!("id,a,b\n{}", String::from_iter((101..=125).map(line))));
    desk
}

/// Both versions come from one view, since only then can a diff take its shortcut.
fn changes_by_column(desk: &Desk, old: &str) -> BTreeMap<String, u64> {
    let view = desk.repo.view().unwrap();
    let [old, new] = [old, "HEAD"].map(|rev| view.resolve(rev).unwrap().version);
    old.diff(&new).column_counts("t").unwrap()
}

#[test]
fn edits_go_on_after_the_last_row_is_removed() {
    let desk = small_table();
    desk.remove("k125");
    for value in 1..40 {
        update(&desk.repo, &format!("id,a,b\nk101,{value},117\n"));
        assert_eq!(changes_by_column(&desk, "HEAD~"), [("a".into(), 1)].into());
    }
    desk.publish();
}

#[test]
fn branches_that_both_lack_the_last_row_can_be_compared() {
    let desk = small_table();
    let shorten = |value: u32| {
        let kept = desk.csv().replace("k101,101,", &format!("k101,{value},"));
        desk.import(&kept[..kept.find("k125").unwrap()]);
    };
    desk.on_other(|| shorten(1));
    shorten(2);
    assert_eq!(changes_by_column(&desk, "other"), [("a".into(), 1)].into());
}
