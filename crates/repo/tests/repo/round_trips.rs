//! Export and then import gives the same version, in every format that can hold the data.

use attestory_formats::{Format, Input};
use attestory_repo::{Author, ExportOptions, Exported, ImportOptions, Repo};
use proptest::collection::{btree_map, vec};
use proptest::prelude::*;
use serde_json::{Map, Value, json};

use crate::fixture::{new_repo, seeded};

const FORMATS: [Format; 5] =
    [Format::Records, Format::Ndjson, Format::Csv, Format::Tsv, Format::Parquet];

fn text() -> impl Strategy<Value = String> {
    prop_oneof!["[ -~\t\r\né😀\u{feff}]{1,8}", "[0-9+.,eE/-]{1,10}", "true|NA|null|\\[1\\]| "]
}

fn number() -> impl Strategy<Value = Value> {
    let doubles = any::<f64>().prop_filter("JSON has it", |it| it.is_finite());
    prop_oneof![
        doubles.prop_map(Value::from),
        (-99_999..99_999).prop_map(|n| json!(f64::from(n) / 1000.0))
    ]
}

fn any_value() -> impl Strategy<Value = Value> {
    let plain =
        prop_oneof![Just(Value::Null), Just(json!("")), text().prop_map(Value::from), number()];
    plain.prop_recursive(2, 6, 3, |inner| {
        prop_oneof![
            vec(inner.clone(), 0..3).prop_map(Value::from),
            btree_map("[a-c]", inner, 0..3).prop_map(Value::from_iter),
        ]
    })
}

/// The cells of a column of some kind, any of which may be absent.
fn column(rows: usize) -> impl Strategy<Value = Vec<Option<Value>>> {
    let kinds = vec![
        text().prop_map(Value::from).boxed(),
        number().boxed(),
        (-(1_i64 << 53) + 1..1 << 53).prop_map(Value::from).boxed(),
        any::<bool>().prop_map(Value::from).boxed(),
        "[0-9]{3}[1-9]-0[1-9]-1[0-9]".prop_map(Value::from).boxed(),
        vec(text(), 0..3).prop_map(Value::from).boxed(),
        btree_map("[a-c]", number(), 0..3).prop_map(Value::from_iter).boxed(),
        any_value().boxed(),
    ];
    proptest::sample::select(kinds)
        .prop_flat_map(move |cell| vec(proptest::option::weighted(0.8, cell), rows))
}

/// Rows of NDJSON with distinct ids.
fn table() -> impl Strategy<Value = String> {
    proptest::collection::btree_set("[a-z0-9][ -~]{0,4}", 1..5).prop_flat_map(|ids| {
        btree_map("[a-h]([ ,;.\"é]?[a-h0-9]){0,2}", column(ids.len()), 0..4).prop_map(
            move |columns| {
                let row = |(n, id): (usize, &String)| {
                    let cells = columns
                        .iter()
                        .filter_map(|(name, it)| Some((name.clone(), it[n].clone()?)));
                    format!("{}\n", json!(Map::from_iter(cells.chain([("id".into(), json!(id))]))))
                };
                ids.iter().enumerate().map(row).collect()
            },
        )
    })
}

fn import(repo: &Repo, bytes: &[u8], format: Format) -> Result<(), TestCaseError> {
    let mut options = ImportOptions::default();
    options.read.format = Some(format);
    let input = Input::from_reader("t", bytes, &options.read)?;
    Ok(repo.import(&[input], &options, &Author::named("Tester")).map(drop)?)
}

fn export(repo: &Repo, format: Format) -> (Vec<u8>, Exported) {
    let (view, mut options, mut bytes) =
        (repo.view().unwrap(), ExportOptions::default(), Vec::new());
    options.format = format;
    let exported = view.export(&view.head().unwrap().version, &options, &mut bytes).unwrap();
    (bytes, exported)
}

proptest! {
    #![proptest_config(seeded(200))]

    #[test]
    fn an_export_imports_to_the_same_version_unless_it_warned(rows in table()) {
        let (repo, _) = new_repo();
        import(&repo, rows.as_bytes(), Format::Ndjson)?;
        let version = |repo: &Repo| repo.view().unwrap().head().unwrap().version.hash();
        let before = version(&repo);
        for format in FORMATS {
            let (bytes, exported) = export(&repo, format);
            if exported.is_ambiguous || exported.csv.blanks + exported.nulls > 0 {
                continue;
            }
            import(&repo, &bytes, format)?;
            prop_assert_eq!(version(&repo), before, "{:?}", format);
            if format == Format::Parquet {
                let (fresh, _) = new_repo();
                import(&fresh, &bytes, format)?;
                prop_assert_eq!(version(&fresh), before, "Parquet, into a new data set");
            }
        }
    }
}
