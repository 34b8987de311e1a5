//! One table, saved in the ways that people save it.

use std::io::Write;

use insta::assert_snapshot;

use crate::shell::Shell;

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

fn clean_version() -> String {
    let shell = Shell::new();
    shell.import(CLEAN);
    shell.version()
}

#[test]
fn a_first_import_gives_the_same_version_however_the_table_was_saved() {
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
    let version = clean_version();
    for bytes in saved {
        let shell = Shell::new();
        let file = std::fs::File::open(shell.write("saved", &bytes).path("saved")).unwrap();
        let output = shell.command("import - --type t").stdin(file).output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        assert_eq!(shell.version(), version, "{}", String::from_utf8_lossy(&bytes));
    }
}

#[test]
fn a_known_type_takes_other_spellings_of_its_header_and_cells() {
    let shell = Shell::new();
    shell.import(CLEAN);
    let before = shell.ok("show");
    shell.import(
        "Protected,ID, Tree_Name ,HEIGHT,Planted\n\
         yes,007,\"Oak, red\",1 234.50,3/14/2026\nNO,8,Émile's elm,.25,1/2/2026 0:00\n",
    );
    let windows = CLEAN.chars().map(|c| c as u8).collect::<Vec<_>>();
    shell.write("t.csv", windows).ok("import t.csv --encoding windows-1252");
    assert_eq!(shell.ok("show"), before);
}

#[test]
fn an_ambiguous_cell_is_refused_until_a_flag_or_another_cell_settles_it() {
    let shell = Shell::new();
    shell.write("days.csv", "id,day\na,03/04/2026\n").write("sums.csv", "id;sum\na;1,234\n");
    shell.write("settled.csv", "id;day;sum\na;03/04/2026;1,234\nb;03/14/2026;0,5\n");
    shell.write("prices.csv", "sku,price,release\nx1,19.90,1.10\n");
    assert_snapshot!(shell.transcript(
        "import days.csv
         import days.csv --dates dmy
         import sums.csv
         import sums.csv --decimal point
         import settled.csv
         import prices.csv --text release
         export"
    ));
}

#[test]
fn keys_are_chosen_combined_or_done_without() {
    let shell = Shell::new();
    shell.write("visits.csv", "town,year,visits\nAyr,2025,3\nAyr,2026,3\n");
    shell.write("pairs.csv", "a,b\n\"x,y\",z\nx,\"y,z\"\n").write("taps.csv", "n\n1\n1\n2\n");
    assert_snapshot!(shell.transcript(
        "import visits.csv
         import pairs.csv --key a,b
         import taps.csv --header-row 1
         import taps.csv --keyless
         export"
    ));
}
