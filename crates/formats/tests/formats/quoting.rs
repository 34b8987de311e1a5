//! Any cells come back from delimited text, however they are quoted and the lines end.

use attestory_formats::{Error, Key, ReadOptions};
use proptest::prelude::*;
use proptest::test_runner::{Config, RngSeed};
use serde_json::{Map, Value};

use crate::table::Table;

fn spell(cell: &str, must_quote: bool) -> String {
    match must_quote || cell.starts_with('"') || cell.contains([',', '\r', '\n']) {
        true => format!("\"{}\"", cell.replace('"', "\"\"")),
        false => cell.into(),
    }
}

fn options() -> ReadOptions {
    let mut options = ReadOptions::default();
    (options.all_text, options.delimiter, options.header_row) = (true, Some(b','), Some(1));
    options.key = Some(Key::Columns(vec!["id".into()]));
    options
}

proptest! {
    #![proptest_config(Config { cases: 200, rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..Config::default() })]

    #[test]
    fn cells_and_line_numbers_are_read_as_they_were_written(
        rows in prop::collection::vec(
            (prop::array::uniform2(("[a\",\r\né]{0,6}", any::<bool>())), prop::sample::select(vec!["\n", "\r\n", "\r", "\n\n"])),
            1..8,
        ),
    ) {
        let (mut text, mut expected) = (String::from("id,a,b\n"), Vec::new());
        for (id, ([a, b], end)) in rows.iter().enumerate() {
            text += &format!("{id},{},{}{end}", spell(&a.0, a.1), spell(&b.0, b.1));
            let cells = [("id", &id.to_string()), ("a", &a.0), ("b", &b.0)];
            let filled = cells.into_iter().filter(|(_, cell)| !cell.is_empty());
            expected.push(Value::Object(Map::from_iter(filled.map(|(name, cell)| (name.into(), cell.as_str().into())))));
        }
        for text in [&text, text.trim_end_matches(['\r', '\n'])] {
            let records = Table::read(text, None, options()).unwrap().records;
            let read = Vec::from_iter(records.values().map(|it| it.parse::<Value>().unwrap()));
            prop_assert_eq!(&read, &expected);
        }

        let lines = text.replace("\r\n", "\n").matches(['\r', '\n']).count() as u64;
        let refused = Table::read([text.as_bytes(), b"9,\xFF,x\n"].concat(), None, options());
        let Err(Error::Refused(problems)) = refused else { panic!("{refused:?}") };
        prop_assert_eq!((problems.total(), problems.first()[0].place.line), (1, lines + 1));
    }
}
