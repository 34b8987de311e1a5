//! What is accepted is JSON to another parser too, and its canonical form is a fixed point.

#![no_main]

use attestory_dag::Literal;
use attestory_tree::Record;

libfuzzer_sys::fuzz_target!(|text: &str| {
    if let Ok(record) = Record::parse(text) {
        serde_json::from_str::<serde_json::Value>(&record.data).unwrap();
        assert_eq!(Record::from_canonical(&record.canonical()).unwrap(), record);
    }
    if let Ok(literal) = text.parse::<Literal>() {
        literal.canonical();
    }
});
