//! The DAG against a brute-force reading of its definitions.

#![allow(clippy::unwrap_used)]

use std::collections::BTreeSet;

use attestory_dag::*;
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed, TestRng};

type Set = BTreeSet<usize>;

#[derive(Default)]
struct Model {
    predecessors: Vec<Set>,
    histories: Vec<Set>,
}

impl Model {
    fn history(&self, position: &Set) -> Set {
        position.iter().flat_map(|&n| &self.histories[n]).copied().collect()
    }

    fn cover(&self, set: &Set) -> Set {
        let earlier = set.iter().flat_map(|&n| &self.predecessors[n]).copied().collect();
        set - &self.history(&earlier)
    }

    fn append(&mut self, position: &Set) {
        self.histories.push(&self.history(position) | &[self.histories.len()].into());
        self.predecessors.push(self.cover(position));
    }

    fn fork(&self, a: &Set, b: &Set) -> [Set; 4] {
        let (a, b) = (self.history(a), self.history(b));
        let shared = &a & &b;
        let first = |side: &Set| {
            let starts = |&n: &usize| {
                self.predecessors[n].is_empty() || !self.predecessors[n].is_disjoint(&shared)
            };
            (side - &shared).into_iter().filter(starts).collect()
        };
        let before_unshared =
            (&a ^ &b).iter().flat_map(|&n| self.predecessors[n].clone()).collect();
        [self.cover(&shared), &shared & &before_unshared, first(&a), first(&b)]
    }
}

fn some_of(rng: &mut TestRng, range: std::ops::Range<usize>, most: usize) -> Set {
    let count = if range.is_empty() { 0 } else { rng.random_range(0..=most) };
    (0..count).map(|_| rng.random_range(range.clone())).collect()
}

#[derive(Clone, Copy, Debug)]
enum Shape {
    Random,
    CrissCross,
    Wide,
    ManyRoots,
}

impl Shape {
    fn position(self, rng: &mut TestRng, n: usize) -> Set {
        match self {
            Self::Random => &some_of(rng, 0..n, 1) | &some_of(rng, n.saturating_sub(8)..n, 4),
            Self::CrissCross => ((n / 3 * 3).saturating_sub(3)..n / 3 * 3).collect(),
            Self::Wide if n < 90 => (0..n.min(1)).collect(),
            Self::Wide => some_of(rng, n - 89..n, 3),
            Self::ManyRoots => some_of(rng, 0..n, 2),
        }
    }
}

fn meta(rng: &mut TestRng, most: usize) -> Meta {
    let names = |set: Set| set.into_iter().map(|n| n.to_string()).collect::<BTreeSet<_>>();
    names(some_of(rng, 0..4, most))
        .into_iter()
        .map(|key| (key, names(some_of(rng, 0..3, most))))
        .collect()
}

proptest! {
    #![proptest_config(Config { cases: 60, rng_seed: RngSeed::Fixed(2), failure_persistence: None, ..Config::default() })]

    #[test]
    fn every_query_agrees_with_its_definition(
        shape in prop::sample::select(vec![Shape::Random, Shape::CrissCross, Shape::Wide, Shape::ManyRoots]),
        size in 1..300_usize,
        mut rng in Just(()).prop_perturb(|(), rng| rng),
    ) {
        let (mut dag, mut model) = (Dag::new(Algorithm::Blake3), Model::default());
        let hashes = |dag: &Dag, set: &Set| set.iter().map(|&n| dag.entries()[n].hash).collect::<Position>();
        for n in 0..size {
            let position = shape.position(&mut rng, n);
            dag.append((n as u32).into(), &hashes(&dag, &position), meta(&mut rng, 2)).unwrap();
            model.append(&position);
            prop_assert_eq!(&dag.entries()[n].header.predecessors, &hashes(&dag, &model.predecessors[n]));
        }
        let hashes = |set: &Set| hashes(&dag, set);
        prop_assert_eq!(dag.frontier(), hashes(&model.cover(&(0..size).collect())));

        for _ in 0..40 {
            let [a, b, c] = [6, 3, 9].map(|most| some_of(&mut rng, 0..size, most));
            prop_assert_eq!(dag.cover(&hashes(&c)).unwrap(), hashes(&model.cover(&c)));

            let fork = dag.fork(&hashes(&a), &hashes(&b)).unwrap();
            let fields = [fork.common_frontier, fork.common, fork.fork_a, fork.fork_b];
            prop_assert_eq!(fields, model.fork(&a, &b).map(|set| hashes(&set)));

            let shared = &(&model.history(&a) & &model.history(&b)) & &model.history(&c);
            prop_assert_eq!(dag.meet(&[&a, &b, &c].map(hashes)).unwrap(), hashes(&model.cover(&shared)));

            let filter = Filter { keys: meta(&mut rng, 1).into_keys().collect(), values: meta(&mut rng, 1) };
            let matching = model.history(&c).into_iter().filter(|&n| filter.matches(&dag.entries()[n].meta));
            let expected = hashes(&model.cover(&matching.collect()));
            prop_assert_eq!(dag.cover_matching(&hashes(&c), &filter).unwrap(), expected);
        }
    }
}

#[test]
fn literals_have_their_own_canonical_form() {
    let canonical = |json: &str| json.parse::<Literal>().map(|literal| literal.canonical()).ok();
    assert_eq!(
        canonical(r#"{"\uffff": -0.0, "😀": [1e21, 42.0], "a": "\"\\\n"}"#).unwrap(),
        "{\"a\":\"\\\"\\\\\n\",\"😀\":[1e+21,42],\"\u{ffff}\":0}"
    );
    assert_eq!(Literal::set(["b", "a"]).canonical(), r#"{"a":"","b":""}"#);
    assert_eq!(["[null]", "1e400", r#""\ud800""#].map(canonical), [None, None, None]);
    assert!(Number::try_from(f64::NAN).is_err());
    let nested = |levels| "{\"a\":".repeat(levels) + "1" + &"}".repeat(levels);
    assert_eq!([1024, 1025].map(|levels| canonical(&nested(levels))), [Some(nested(1024)), None]);
}

#[test]
fn a_received_entry_is_checked_and_may_be_a_header_alone() {
    let algorithm = "sha256".parse().unwrap();
    let entry = |payload: u32, predecessors: &[&Entry]| {
        let header =
            Header::new(algorithm, &payload.into(), predecessors.iter().map(|e| e.hash).collect());
        let meta = [("tag".to_owned(), BTreeSet::new())].into();
        Entry { hash: header.hash(algorithm), header, payload: Some(payload.into()), meta }
    };
    let first = entry(1, &[]);
    let second = entry(2, &[&first]);
    let redundant = entry(3, &[&first, &second]);
    let mut dag = Dag::new(algorithm);

    assert_eq!(dag.receive(second.clone()), Err(Error::Unknown(first.hash)));
    assert_eq!(dag.cover(&[first.hash].into()), Err(Error::Unknown(first.hash)));
    assert_eq!(
        dag.receive(Entry { hash: second.hash, ..first.clone() }),
        Err(Error::WrongHash(second.hash))
    );
    let swapped = Entry { payload: second.payload.clone(), ..first.clone() };
    assert_eq!(dag.receive(swapped), Err(Error::WrongPayload(first.hash)));

    let header_of = |entry: &Entry| Entry { payload: None, meta: Meta::new(), ..entry.clone() };
    dag.receive(header_of(&first)).unwrap();
    dag.receive(header_of(&second)).unwrap();
    assert_eq!(dag.receive(redundant.clone()), Err(Error::NotMinimal(redundant.hash)));
    let tagged = Filter { keys: ["tag".into()].into(), ..Filter::default() };
    assert_eq!(dag.cover_matching(&dag.frontier(), &tagged), Ok(Position::new()));

    dag.receive(first.clone()).unwrap();
    dag.receive(header_of(&first)).unwrap();
    assert_eq!(dag.append(1.into(), &Position::new(), Meta::new()), Ok(first.hash));
    assert_eq!(dag.entries(), [first.clone(), header_of(&second)]);
    assert_eq!(dag.cover_matching(&dag.frontier(), &tagged), Ok([first.hash].into()));
}
