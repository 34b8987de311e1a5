//! One table, saved in the ways that people save it.

use std::io::Write;

use attestory_formats::{Error, ReadOptions};

use crate::table::Table;

const CLEAN: &str = "id,tree name,height,planted,protected\n\
    007,\"Oak, red\",1234.5,2026-03-14,true\n\
    8,Émile's elm,0.25,2026-01-02,false\n";

fn gzip(text: &str) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(text.as_bytes()).unwrap();
    encoder.finish().unwrap()
}

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

#[test]
fn a_table_is_read_alike_however_the_table_was_saved() {
    let tabs = CLEAN.replace(',', "\t").replace("\"Oak\t red\"", "Oak, red");
    let saved: [Vec<u8>; 11] = [
        CLEAN.replace('\n', "\r\n").into(),
        CLEAN.replace('\n', "\r").into(),
        CLEAN.replace('\n', ",,\n,,,,,,\n\n").into(),
        format!("Street trees of 2026\n\n{CLEAN}").into(),
        CLEAN.replace("1234.5", "\"1,234.5\"").replace("true", "\"TRUE\"").into(),
        "id;tree name;height;planted;protected\n007;Oak, red;1.234,5;14.03.2026;true\n\
         8;Émile's elm;0,25;02.01.2026;false"
            .into(),
        utf16(&tabs),
        tabs.into(),
        gzip(CLEAN),
        zstd::encode_all(CLEAN.as_bytes(), 1).unwrap(),
        r#"[{"id":"007","tree name":"Oak, red","height":1234.5,"planted":"2026-03-14","protected":true},
            {"id":"8","tree name":"Émile's elm","height":0.25,"planted":"2026-01-02","protected":false}]"#
            .into(),
    ];
    let clean = Table::of(CLEAN);
    for bytes in saved {
        assert_eq!(Table::of(&bytes), clean, "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn a_known_type_takes_other_spellings_of_its_header_and_cells() {
    let (clean, mut options) = (Table::of(CLEAN), ReadOptions::default());
    let respelled = "Protected,ID, Tree_Name ,HEIGHT,Planted\n\
        yes,007,\"Oak, red\",1 234.50,3/14/2026\nNO,8,Émile's elm,.25,1/2/2026 0:00\n";
    assert_eq!(Table::read(respelled, Some(&clean), options.clone()).unwrap(), clean);
    options.encoding = Some("windows-1252".into());
    let windows = Vec::from_iter(CLEAN.chars().map(|c| c as u8));
    assert_eq!(Table::read(windows, Some(&clean), options).unwrap(), clean);
}

#[test]
fn a_title_is_passed_over_and_a_header_is_never_taken_for_one() {
    for csv in [
        "Trees\nid,n\na,1\n",
        "Trees, 2026\n\nid,n\na,1\n",
        "Street trees,\n,\nid,n\na,1\n",
        "sep=;\nid;n\na;1\n",
    ] {
        assert_eq!(Table::of(csv).csv(), "id,n\na,1\n", "{csv}");
    }
    for csv in [
        "name\nLee, Ann\nRoe, Bo\n",
        "url\na;x\nb;y\n",
        "id,note\na,b,c,d,e\nf,g,h,i,j\n",
        "First name,\nann,x\nbob,y\n",
    ] {
        let read = Table::read(csv, None, ReadOptions::default());
        assert!(
            matches!(read, Err(Error::Refused(it)) if it.hints().concat().contains("header_row")),
            "{csv}"
        );
    }
}

#[test]
fn numbers_in_a_first_row_are_names_only_if_they_are_periods_or_a_scale() {
    let is_read = |first: &str, below: &str| {
        Table::read(format!("{first}\nash,{below}\nelm,{below}\n"), None, ReadOptions::default())
            .is_ok()
    };
    assert!(is_read("name,2019,2020", "1800,1900") && is_read("name,1990,2020", "3,4"));
    assert!(is_read("name,25,50,75", "1,2,3") && is_read("name,1,5,10,20,50", "1,2,3,4,5"));
    assert!(!is_read("oak,30,40", "25,35") && !is_read("oak,30,40,55", "1,2,3"));
    assert!(!is_read("oak,2020-01-01,2001", "2020-02-01,1999"));
}

#[test]
fn a_last_row_with_a_colon_is_data_unless_it_is_labelled_as_a_note() {
    let read = |last: &str| {
        Table::read(format!("title,year\nAlien,1979\n{last},\n"), None, ReadOptions::default())
    };
    assert!(read("Dune: Part Three").is_ok() && read("Source: a survey").is_err());
}
