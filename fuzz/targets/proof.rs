//! A proof that verifies says what is true.

#![no_main]

use attestory_repo::Proof;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(proved) = Proof::parse(text).and_then(|proof| proof.verify(&fuzz::policy())) {
        let records = str::from_utf8(&fuzz::FIXTURE["expected/v1.0.0"]).unwrap();
        let start = attestory_tree::record::canonical(&proved.id, &proved.slug, "");
        let is_it =
            |line: &&str| line.starts_with(&start[..start.len() - 1]) && !line.ends_with("true}");
        // The withheld record is in the release, though not in its export.
        assert!(
            proved.record.as_deref() == records.lines().find(is_it)
                || proved.id == "r9"
                    && proved.record.is_some_and(|it| it.contains(r#""n":9,"note":"row 9 é""#))
        );
    }
});
