//! Notes, checkpoints, keys, changes of key, policies, tlog-proofs and requests to a witness.

#![no_main]

use attestory_tlog::witness::Witness;
use attestory_tlog::{
    Checkpoint, KeyChain, KeyChange, MemoryStore, Note, Policy, Proof, Signer, Verifier,
};

fn has_one_spelling<T: std::str::FromStr + ToString>(text: &str) {
    assert!(text.parse::<T>().map_or(true, |parsed| parsed.to_string() == text));
}

libfuzzer_sys::fuzz_target!(|text: &str| {
    has_one_spelling::<Note>(text);
    has_one_spelling::<Checkpoint>(text);
    has_one_spelling::<Proof>(text);
    has_one_spelling::<Verifier>(text);
    has_one_spelling::<KeyChange>(text);
    let _ = KeyChain::of_changes(&[text]);
    let signed: Note = str::from_utf8(&fuzz::FIXTURE["site/checkpoint"]).unwrap().parse().unwrap();
    let _ = (text.parse::<Signer>(), text.parse::<Policy>().map(|policy| policy.verify(&signed)));
    let _ = text.parse::<Proof>().map(|proof| proof.verify(b"1", &fuzz::policy()));
    if text.starts_with("old") {
        let (key, logs) =
            (Signer::from_seed("witness", &[0; 32]).unwrap(), fuzz::policy().logs().into());
        Witness::open(MemoryStore::new(), key.into(), logs).unwrap().add_checkpoint(text, 1);
    }
});
