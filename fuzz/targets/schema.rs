//! A schema on the first line, and a document to validate after it.

#![no_main]

use attestory_formats::Description;
use attestory_tree::Schema;
use attestory_tree::json::{Parser, Rules};

libfuzzer_sys::fuzz_target!(|text: &str| {
    let (schema, data) = text.split_once('\n').unwrap_or((text, "{}"));
    if let Ok(schema) = Schema::parse(schema) {
        Description::of(schema.value()).to_schema();
        let _ = Parser::default().parse(data, Rules::Data).map(|json| schema.validate(json));
    }
});
