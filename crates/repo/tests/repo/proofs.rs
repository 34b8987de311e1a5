use attestory_repo::{Proof, Result, View};
use attestory_store::storage::Memory;
use serde_json::{Value, json};

use crate::fixture::*;

fn released(rows: usize) -> View {
    let ((repo, _), site) = (new_repo(), Memory::default());
    for csv in [&numbered_rows(rows), "id,n\nr0,-1\n", "id,n\nr0,-2\n"] {
        update(&repo, csv);
        publish(&repo, site.clone()).unwrap();
    }
    repo.view().unwrap()
}

/// Whether the proof says that its record is there.
fn verify(proof: &str) -> Result<bool> {
    Ok(Proof::parse(proof)?.verify(&policy())?.record.is_some())
}

#[test]
fn changing_any_byte_of_a_proof_breaks_it() {
    let view = released(3);
    let proof = view.prove("t", "r1", Some(&view.resolve("v1.1.0").unwrap())).unwrap().to_json();
    let proof = serde_json::from_str::<Value>(&proof).unwrap().to_string();
    assert!(verify(&proof).unwrap());
    for (at, bit) in (0..proof.len()).flat_map(|at| [1, 2, 0x20].map(|bit| (at, bit))) {
        let mut bytes = proof.clone().into_bytes();
        bytes[at] ^= bit;
        assert!(
            !String::from_utf8(bytes).is_ok_and(|changed| verify(&changed).is_ok()),
            "byte {at} of {proof}"
        );
    }
    assert!(verify(&proof.replacen('{', r#"{"id":"r2","#, 1)).is_err());
}

#[test]
fn no_proof_passes_as_the_absence_of_a_record_that_is_there() {
    let view = released(4000);
    let present: Vec<_> = (0..4000).step_by(450).map(|n| format!("r{n}")).collect();
    for id in present.iter().map(String::as_str).chain(["a", "r2x", "z"]) {
        let text = view.prove("t", id, None).unwrap().to_json();
        assert_eq!(verify(&text).unwrap(), present.iter().any(|it| it == id));
        let proof: Value = serde_json::from_str(&text).unwrap();
        let nodes = proof["nodes"].as_array().unwrap();
        assert_eq!(nodes.len(), 2);
        for (other, kept) in present.iter().flat_map(|other| (0..=2).map(move |kept| (other, kept)))
        {
            let mut forged = proof.clone();
            (forged["id"], forged["record"], forged["nodes"]) =
                (json!(other), Value::Null, json!(nodes[..kept]));
            assert!(verify(&forged.to_string()).is_err(), "{id} hides {other}");
        }
    }
    assert!(!verify(&view.prove("other", "r0", None).unwrap().to_json()).unwrap());
}
