//! Trees against a direct reading of §8.

#![allow(clippy::unwrap_used)]

use std::cell::Cell;
use std::collections::BTreeMap;
use std::sync::{Arc, LazyLock};

use attestory_tree::shape::boundary_hash;
use attestory_tree::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};

type Model = BTreeMap<String, Entry>;

fn zeros(key: &str) -> u32 {
    boundary_hash(key).trailing_zeros()
}

fn entry(key: &str, edition: u64) -> Entry {
    Entry::record(key, Hash::of(format!("{key} {edition}")), 30 + edition)
}

/// Keys by what they end: nothing, a leaf, or a node of level 1 or more.
static KEYS: LazyLock<[Vec<String>; 3]> = LazyLock::new(|| {
    let mut keys = [Vec::new(), Vec::new(), Vec::new()];
    for n in 0..2_600_000 {
        let key = format!("{n:07}");
        match zeros(&key) {
            ..10 if n % 130 == 0 => keys[0].push(key),
            ..10 => {}
            10..16 => keys[1].push(key),
            _ => keys[2].push(key),
        }
    }
    keys
});

/// Builds every level in full, with its own statement of the rules.
fn fresh_root(model: &Model) -> Option<Hash> {
    fn cut<T>(items: Vec<T>, most: usize, ends: impl Fn(&T) -> bool) -> Vec<Vec<T>> {
        let mut nodes = vec![Vec::new()];
        for item in items {
            let ends = ends(&item);
            nodes.last_mut().unwrap().push(item);
            if ends || nodes.last().unwrap().len() == most {
                nodes.push(Vec::new());
            }
        }
        nodes.retain(|node| !node.is_empty());
        nodes
    }
    let summary = |node: Node| node.summary(Hash::of(node.encode()));
    let leaves = cut(model.values().cloned().collect(), 8192, |entry| zeros(&entry.key) >= 10);
    let mut nodes: Vec<_> = leaves.into_iter().map(Node::Leaf).map(summary).collect();
    let mut level = 0;
    while nodes.len() > 1 {
        level += 1;
        let groups = cut(nodes, 1024, |child| zeros(&child.last_key) >= 10 + 6 * u32::from(level));
        nodes = groups
            .into_iter()
            .map(|children| summary(Node::Interior { level, children }))
            .collect();
    }
    nodes.pop().map(|root| root.hash)
}

fn apply(nodes: &mut MemoryNodes, tree: &Tree, changes: Vec<Change>) -> Tree {
    let built = update(nodes, tree, changes).unwrap();
    nodes.extend(built.nodes);
    built.tree
}

fn build<'a>(keys: impl IntoIterator<Item = &'a String>) -> (MemoryNodes, Tree, Model) {
    let model: Model = keys.into_iter().map(|key| (key.clone(), entry(key, 0))).collect();
    let mut nodes = MemoryNodes::default();
    let tree = apply(&mut nodes, &Tree::EMPTY, model.values().cloned().map(Change::Put).collect());
    (nodes, tree, model)
}

/// Puts or removes a run of the keys of one class.
fn edits() -> impl Strategy<Value = Vec<(usize, prop::sample::Index, usize, Option<u64>)>> {
    let length = prop_oneof![4 => 1..3_usize, 1 => 1..30_000_usize];
    prop::collection::vec(
        (0..3_usize, any::<prop::sample::Index>(), length, prop::option::of(0..3_u64)),
        1..5,
    )
}

proptest! {
    #![proptest_config(Config { cases: 48, rng_seed: RngSeed::Fixed(8), failure_persistence: None, ..Config::default() })]

    #[test]
    fn updates_give_the_root_of_a_fresh_build(
        classes in 0..8_usize,
        rounds in prop::collection::vec(edits(), 1..5),
    ) {
        let chosen = KEYS.iter().enumerate().filter(|(class, _)| classes >> class & 1 == 1);
        let (mut nodes, mut tree, mut model) = build(chosen.flat_map(|(_, keys)| keys));
        prop_assert_eq!(tree.root, fresh_root(&model));
        for round in rounds {
            let (old_tree, old_model) = (tree, model.clone());
            let mut changes = Vec::new();
            for (class, start, length, edition) in round {
                for key in KEYS[class][start.index(KEYS[class].len())..].iter().take(length) {
                    let new = edition.map(|edition| entry(key, edition));
                    model.remove(key);
                    model.extend(new.clone().map(|entry| (key.clone(), entry)));
                    changes.push(new.map_or(Change::Remove(key.clone()), Change::Put));
                }
            }
            tree = apply(&mut nodes, &tree, changes);
            prop_assert_eq!(tree.root, fresh_root(&model));
            prop_assert_eq!(tree.count, model.len() as u64);
            prop_assert_eq!(verify_tree(&nodes, &tree), Ok(()));

            let keys: std::collections::BTreeSet<_> = old_model.keys().chain(model.keys()).collect();
            let pair = |key| Difference { old: old_model.get(key).cloned(), new: model.get(key).cloned() };
            let expected: Vec<_> = keys.into_iter().map(pair).filter(|pair| pair.old != pair.new).collect();
            prop_assert_eq!(diff(&nodes, &old_tree, &tree).unwrap(), expected);
        }
    }
}

#[test]
fn the_test_keys_force_splits_at_both_levels() {
    let widths = |keys| {
        let (nodes, tree, _) = build(keys);
        let root = nodes.node(&tree.root.unwrap()).unwrap();
        (root.level(), root.children().iter().map(|child| child.count).take(2).collect::<Vec<_>>())
    };
    assert_eq!(widths(&KEYS[0]), (1, vec![8192, 8192]));
    assert_eq!(widths(&KEYS[1]), (2, vec![1024, 1024]));
}

struct Counting<'a>(&'a MemoryNodes, Cell<usize>);

impl Nodes for Counting<'_> {
    type Error = Invalid;

    fn node(&self, hash: &Hash) -> Result<Arc<Node>, Invalid> {
        self.1.set(self.1.get() + 1);
        self.0.node(hash)
    }
}

#[test]
fn one_edit_opens_and_makes_one_path() {
    let (mut nodes, old, _) = build(KEYS.iter().flatten());
    let height = usize::from(nodes.node(&old.root.unwrap()).unwrap().level()) + 1;
    let counting = Counting(&nodes, Cell::new(0));
    let built = update(&counting, &old, [Change::Put(entry(&KEYS[0][9000], 1))]).unwrap();
    assert_eq!((built.nodes.len(), counting.1.get()), (height, height + 1));

    nodes.extend(built.nodes);
    let counting = Counting(&nodes, Cell::new(0));
    assert_eq!(diff(&counting, &old, &built.tree).unwrap().len(), 1);
    assert_eq!(counting.1.get(), 2 * (height + 1));
}

#[test]
fn a_path_proves_its_own_key_and_hides_no_other() {
    let (nodes, tree, model) = build(KEYS.iter().flatten());
    let check = |key: &str, path: &[String]| verify_path(TreeKind::Records, &tree, key, path);
    let present: Vec<_> = model.keys().step_by(1500).chain(&KEYS[2][..5]).cloned().collect();
    let absent = present.iter().map(|key| format!("{key}+")).chain(["!".into(), "~".into()]);
    for key in absent.chain(present.clone()) {
        let proof = path(&nodes, &tree, &key).unwrap();
        assert_eq!(check(&key, &proof), Ok(model.get(&key).cloned()));
        for other in &present {
            assert_ne!(check(other, &proof), Ok(None), "{key} hides {other}");
        }
        assert!(check(&key, &proof[1..]).is_err());
        assert!(check(&key, &proof[..proof.len() - 1]).is_err());
        assert!(check(&key, &[&proof[..], &proof[..1]].concat()).is_err());
    }
    assert_eq!(verify_path(TreeKind::Records, &Tree::EMPTY, "a", &[]), Ok(None));
}

/// Nodes as a receiver has them: bytes under a hash.
#[derive(Default)]
struct Received(BTreeMap<Hash, String>);

impl Received {
    fn add(&mut self, node: Node) -> Child {
        let hash = Hash::of(node.encode());
        self.0.insert(hash, node.encode());
        node.summary(hash)
    }

    fn leaf(&mut self, keys: &[&String]) -> Child {
        self.add(Node::Leaf(keys.iter().map(|key| entry(key, 0)).collect()))
    }

    fn parent(&mut self, level: u8, children: &[Child]) -> Child {
        self.add(Node::Interior { level, children: children.into() })
    }

    fn problem(&self, root: &Child) -> &'static str {
        let tree = Tree { root: Some(root.hash), count: root.count, bytes: root.bytes };
        verify_tree(self, &tree).map_or_else(|invalid| invalid.problem, |()| "none")
    }
}

impl Nodes for Received {
    type Error = Invalid;

    fn node(&self, hash: &Hash) -> Result<Arc<Node>, Invalid> {
        Node::decode(TreeKind::Records, self.0[hash].as_bytes(), hash).map(Arc::new)
    }
}

proptest! {
    #![proptest_config(Config { cases: 8, rng_seed: RngSeed::Fixed(3), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_broken_rule_is_refused(start in 0..1000_usize) {
        let after = |class: usize, key: &String| KEYS[class].iter().find(|k| *k > key).unwrap();
        let a = after(0, &KEYS[1][start]);
        let end = after(1, a);
        let b = after(0, end);
        let c = after(0, b);
        let high = after(2, c);
        let d = after(0, high);
        let mut nodes = Received::default();
        let (left, right) = (nodes.leaf(&[a, end]), nodes.leaf(&[b, c]));
        let under_root = |nodes: &mut Received, children: &[Child]| {
            let root = nodes.parent(1, children);
            nodes.problem(&root)
        };
        prop_assert_eq!(under_root(&mut nodes, &[left.clone(), right.clone()]), "none");

        let long = "x".repeat(1025);
        let many: Vec<_> = KEYS[0].iter().take(8193).collect();
        for (keys, problem) in [
            (&[][..], "is empty"),
            (&[c, b], "has keys out of order"),
            (&[b, b], "has keys out of order"),
            (&[&String::new()], "has an invalid key"),
            (&[&long], "has an invalid key"),
            (&[a, end, b], "runs past a boundary"),
            (&many, "has too many entries"),
        ] {
            let leaf = nodes.leaf(keys);
            prop_assert_eq!(nodes.problem(&leaf), problem);
        }

        let mismatch = "does not match its parent's entry";
        let wide: Vec<_> = KEYS[1].iter().take(1025).map(|key| nodes.leaf(&[key])).collect();
        for (children, problem) in [
            (vec![left.clone()], "is a root with only one child"),
            (vec![nodes.leaf(&[a]), right.clone()], "ends before a boundary"),
            (vec![nodes.leaf(&[high]), nodes.leaf(&[d])], "runs past a boundary"),
            (vec![left.clone(), nodes.leaf(&[a, c])], "has keys out of order with the node before it"),
            (vec![right.clone(), left.clone()], "has keys out of order"),
            (vec![left.clone(), Child { count: 3, ..right.clone() }], mismatch),
            (vec![left.clone(), Child { bytes: 3, ..right.clone() }], mismatch),
            (vec![left.clone(), Child { last_key: d.clone(), ..right.clone() }], mismatch),
            (vec![left.clone(), Child { count: 0, ..right.clone() }], "lists an empty child"),
            (wide, "has too many entries"),
        ] {
            prop_assert_eq!(under_root(&mut nodes, &children), problem);
        }

        let skips_a_level = nodes.parent(2, &[left.clone(), right.clone()]);
        prop_assert_eq!(nodes.problem(&skips_a_level), "is not one level below its parent");
        let halves = [nodes.parent(1, &[left]), nodes.parent(1, std::slice::from_ref(&right))];
        let split_early = nodes.parent(2, &halves);
        prop_assert_eq!(nodes.problem(&split_early), "ends before a boundary");
        let wrong_total = Child { bytes: 1, ..right.clone() };
        prop_assert_eq!(nodes.problem(&wrong_total), "does not have the totals that the version gives");

        let text = nodes.0[&right.hash].clone();
        for (from, to) in [
            (",", ", "), ("30]", "30.0]"), ("30]", "30,1]"), ("leaf", "node"), ("}", ",\"x\":1}"),
            ("],\"t", "],\"l\":0,\"t"), ("[[\"", "[[\"\\u0030"), ("30]", "-30]"),
        ] {
            let changed = text.replacen(from, to, 1);
            let decode = |hash| Node::decode(TreeKind::Records, changed.as_bytes(), hash).unwrap_err();
            let own_hash = Hash::of(&changed);
            prop_assert_eq!(decode(&own_hash).problem, "is not a canonically encoded node");
            prop_assert_eq!(decode(&right.hash).problem, "does not match its hash");
        }
    }
}

#[test]
fn a_body_line_must_match_its_entry_in_every_way() {
    let check = |slug, entry: &Entry, line: &str| {
        verify_body_line(&Hash::of(""), slug, entry, line).map(drop).map_err(|error| error.problem)
    };
    let line = r#"{"id":"a","type":"T","data":10000000000000000}"#;
    let entry_of = |key, line: &str| Entry::record(key, Hash::of(line), line.len() as u64);
    let good = entry_of("a", line);
    assert_eq!(check("T", &good, line), Ok(()));

    let mismatch = Err("has a record that does not match its hash and size");
    assert_eq!(check("T", &Entry { size: 1, ..good.clone() }, line), mismatch);
    assert_eq!(check("T", &good, &line.replace('1', "2")), mismatch);
    assert_eq!(check("U", &good, line), Err("has a record of another id or type"));
    assert_eq!(check("T", &entry_of("b", line), line), Err("has a record of another id or type"));
    let loose = r#"{"id":"a","type":"T","data":1.0}"#;
    assert_eq!(check("T", &entry_of("a", loose), loose), Err("has a record not in canonical form"));
}
