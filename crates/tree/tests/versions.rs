//! Roots, semvers and log entries.

#![allow(clippy::unwrap_used)]

use attestory_tree::*;

fn set(types: &[(&str, &str, &str)]) -> AccessSet {
    let entry = |&(slug, schema, rows): &(&str, &str, &str)| {
        let tree = Tree { root: Some(Hash::of(rows)), count: 1, bytes: 40 };
        let tree = if rows.is_empty() { Tree::EMPTY } else { tree };
        (slug.to_owned(), TypeEntry { schema: Hash::of(schema), tree })
    };
    AccessSet { types: types.iter().map(entry).collect(), files: Tree::EMPTY }
}

#[test]
fn semver_follows_the_four_rules() {
    let (none, base) = (set(&[]), set(&[("T", "s", "rows")]));
    let next = |public: AccessSet, private: AccessSet| {
        let bump = Bump::between([&base, &none], [&public, &private]);
        "3.4.5".parse::<Semver>().unwrap().next(bump).to_string()
    };
    assert_eq!(Semver::FIRST.to_string(), "v1.0.0");
    assert_eq!(next(set(&[]), set(&[])), "v4.0.0");
    assert_eq!(next(set(&[("T", "other", "rows")]), set(&[])), "v4.0.0");
    assert_eq!(next(base.clone(), set(&[("U", "s", "")])), "v4.0.0");
    assert_eq!(next(set(&[("T", "s", "other")]), set(&[])), "v3.5.0");
    assert_eq!(next(set(&[("T", "s", "")]), base.clone()), "v3.5.0");
    assert_eq!(next(AccessSet { files: base.tree("T"), ..base.clone() }, set(&[])), "v3.4.6");
    for text in ["v1.2", "1.2.3.4", "v01.2.3", "v+1.2.3", ""] {
        assert!(text.parse::<Semver>().is_err(), "{text}");
    }
}

#[test]
fn a_receiver_refuses_a_root_with_anything_amiss() {
    let root = Root { public: set(&[("T", "s", "")]), ..Root::default() };
    let text = root.encode();
    assert_eq!(Root::decode(text.as_bytes(), &root.hash()), Ok(root.clone()));
    for (from, to) in [
        ("\"underlay\":2", "\"underlay\":3"),
        ("\"underlay\":2", "\"underlay\":2,\"x\":1"),
        ("\"metadata\":null,", ""),
        ("\"metadata\":null", "\"metadata\":[]"),
        ("\"count\":0", "\"count\":1"),
        ("\"T\"", "\"a/b\""),
        (":", ": "),
    ] {
        let changed = text.replacen(from, to, 1);
        assert!(
            Root::decode(changed.as_bytes(), &VersionHash(Hash::of(&changed))).is_err(),
            "{to}"
        );
        assert!(Root::decode(changed.as_bytes(), &root.hash()).is_err());
    }
}

#[test]
fn only_a_private_set_with_contents_has_a_commitment() {
    let empty = PrivateSet { set: set(&[]), salt: Hash::of("salt") };
    assert_eq!(empty.commitment(), None);
    assert!(PrivateSet::decode(empty.encode().as_bytes(), &Hash::of(empty.encode())).is_err());

    let full = PrivateSet { set: set(&[("T", "s", "rows")]), ..empty };
    let commitment = full.commitment().unwrap();
    assert_eq!(PrivateSet::decode(full.encode().as_bytes(), &commitment), Ok(full.clone()));
    assert_ne!(PrivateSet { salt: Hash::of("pepper"), ..full }.commitment(), Some(commitment));
}

#[test]
fn a_log_entry_is_bound_to_its_key_and_its_place() {
    let public_key = |seed| ed25519_dalek::SigningKey::from_bytes(seed).verifying_key().to_bytes();
    let mut first = LogEntry {
        collection_id: "c".into(),
        seq: 1,
        semver: Semver::FIRST,
        version_hash: Root::default().hash(),
        base_semver: None,
        prev: None,
        created_at: "2026-01-01T00:00:00.000Z".into(),
        message: None,
        app_id: None,
        actor_id: None,
        key_id: String::new(),
        sig: String::new(),
    };
    first.sign(&[1; 32]);
    assert!(
        first.is_signed_by(&public_key(&[1; 32])) && !first.is_signed_by(&public_key(&[2; 32]))
    );
    assert!(
        !LogEntry { message: Some("x".into()), ..first.clone() }
            .is_signed_by(&public_key(&[1; 32]))
    );

    let second = LogEntry {
        seq: 2,
        semver: Semver::FIRST.next(Bump::Patch),
        base_semver: Some(Semver::FIRST),
        prev: Some(first.hash()),
        ..first.clone()
    };
    assert!(first.follows(None) && second.follows(Some(&first)) && !second.follows(None));
    for broken in [
        LogEntry { seq: 3, ..second.clone() },
        LogEntry { semver: Semver::FIRST, ..second.clone() },
        LogEntry { prev: Some(Hash::of("")), ..second.clone() },
        LogEntry { collection_id: "d".into(), ..second.clone() },
    ] {
        assert!(!broken.follows(Some(&first)));
    }
}

#[test]
fn two_messages_of_any_lengths_hash_together_as_they_do_alone() {
    let bytes = Vec::from_iter((0..400_u32).map(|n| (n * n / 7) as u8));
    for (first, second) in (0..200).flat_map(|a| (0..200).step_by(11).map(move |b| (a, b))) {
        for messages in
            [[&bytes[..first], &bytes[9..][..second]], [&bytes[..second], &bytes[9..][..first]]]
        {
            assert_eq!(Hash::of_two(messages), messages.map(Hash::of));
        }
    }
}
