use attestory_tlog::witness::{Refusal, Witness, collect};
use attestory_tlog::{Checkpoint, Cosigner, Error, Note, Policy, TreeHead};

use crate::*;

fn cosigner(name: &str) -> Cosigner {
    Signer::from_seed(name, &merkle::leaf_hash(name.as_bytes())).unwrap().into()
}

fn policy(rules: &str) -> Result<Policy, Error> {
    let witnesses = ["a", "b", "c"]
        .map(|name| format!("witness {name} {} {name}\n", cosigner(name).verifier()));
    format!("# A comment\nlog {}\n{}{rules}\n", signer().verifier(), witnesses.concat()).parse()
}

fn checkpoint(signer: &Signer, leaves: &[Hash]) -> Note {
    signer.sign(&Checkpoint::new("example.org/log", TreeHead::of(leaves)).to_string()).unwrap()
}

#[test]
fn a_witness_refuses_a_history_rewritten_with_the_logs_own_key() {
    let (state, policy) = (MemoryStore::new(), policy("quorum a").unwrap());
    let ask = |signer: &Signer, leaves: &[Hash]| {
        // It starts afresh each time, with only what it has stored.
        let witness = Witness::open(&state, cosigner("a"), policy.logs().into()).unwrap();
        let post = |url: &str, body: &str| match url {
            "a/add-checkpoint" => Ok(witness.add_checkpoint(body, 1000)),
            _ => Err(std::io::Error::other("down")),
        };
        let mut note = checkpoint(signer, leaves);
        let refusals =
            collect(&mut note, &policy, |old| merkle::consistency_proof(leaves, old), post);
        let refusal =
            refusals.into_iter().find(|(name, _)| name == "a").map(|(_, refusal)| refusal);
        assert_eq!(policy.verify(&note).is_ok(), refusal.is_none());
        refusal
    };
    assert!(ask(&signer(), &leaves(3)).is_none() && ask(&signer(), &leaves(9)).is_none());
    for size in [5, 9, 12] {
        let mut rewritten = leaves(size);
        rewritten[1] = [0; 32];
        assert!(matches!(ask(&signer(), &rewritten), Some(Refusal::Inconsistent)));
    }
    let impostor = Signer::from_seed("example.org/log", &[2; 32]).unwrap();
    assert!(matches!(ask(&impostor, &leaves(12)), Some(Refusal::UnknownKey)));
    assert!(ask(&signer(), &leaves(12)).is_none());

    let (path, stored) = files(&state).remove(0);
    state
        .put(&path, String::from_utf8(stored).unwrap().replacen("\n12\n", "\n0\n", 1).as_bytes())
        .unwrap();
    assert!(matches!(ask(&signer(), &leaves(13)), Some(Refusal::Status(500))));
}

#[test]
fn a_quorum_counts_through_its_groups() {
    let policy = policy("group either any a b\ngroup both 2 either c\nquorum both").unwrap();
    for (names, passes) in
        [("", false), ("a b", false), ("c c", false), ("b c", true), ("a b c stranger", true)]
    {
        let mut note = checkpoint(&signer(), &leaves(1));
        names.split_whitespace().for_each(|name| note.add(cosigner(name).cosign(&note, 1)));
        assert_eq!(policy.verify(&note).is_ok(), passes, "{names}");
    }
}

#[test]
fn a_policy_that_could_count_a_witness_twice_or_means_nothing_is_refused() {
    let same_key = format!("witness d {}\nquorum d", cosigner("a").verifier());
    for rules in [
        "",
        "quorum x",
        "quorum a\nquorum b",
        "group g 2 a a\nquorum g",
        "group g 0 a\nquorum g",
        "group a any b\nquorum a",
        &same_key,
    ] {
        assert!(policy(rules).is_err(), "{rules}");
    }
}

#[test]
fn a_checkpoint_that_missed_its_quorum_keeps_its_partial_tiles() {
    for is_reopened in [false, true] {
        let store = log_of(5);
        let mut writer = Writer::open(&store, Keys::none()).unwrap();
        writer
            .checkpoint_with(&signer(), |_, _| Err(Error::NoQuorum { missing: Vec::new() }))
            .unwrap_err();
        if is_reopened {
            drop(writer);
            writer = Writer::open(&store, Keys::none()).unwrap();
        }
        writer.append(b"another").unwrap();
        assert_eq!(file(&store, "tile/0/000.p/5"), leaves(5).concat());
    }
}
