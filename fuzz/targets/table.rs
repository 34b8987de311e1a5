//! CSV, NDJSON or a JSON document, after a byte that picks the rules for reading it.

#![no_main]

use attestory_formats::{Quoting, ReadOptions, Rule};

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let Some((&choice, text)) = bytes.split_first() else { return };
    let rules = [
        Rule::Quote(if choice & 128 == 0 { Quoting::Backslash } else { Quoting::None }),
        Rule::HeaderRows { first: 1, last: 2 },
        Rule::NoHeader,
        Rule::Footer(1),
        Rule::Null { column: None, text: "NA".into() },
        Rule::Rename { old: "n".into(), new: "m".into() },
        Rule::Rows("a.b".into()),
    ];
    let mut options = ReadOptions::default();
    options.shaping.extend(
        rules.into_iter().zip(0..).filter(|(_, bit)| choice >> bit & 1 == 1).map(|it| it.0),
    );
    options.keeps_rejects = choice & 128 != 0;
    let _ = fuzz::read_source("t", text, options);
});
