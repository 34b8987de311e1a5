//! One table, saved in the ways that people save it.

use insta::assert_snapshot;

use crate::shell::Shell;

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

#[test]
fn a_table_can_come_from_standard_input_in_another_encoding() {
    let shell = Shell::new();
    let file =
        std::fs::File::open(shell.write("saved", b"id,name\n1,\xC9mile\n").path("saved")).unwrap();
    let status = shell
        .command("import - --type t --encoding windows-1252")
        .stdin(file)
        .output()
        .unwrap()
        .status;
    assert!(status.success() && shell.ok("get t 1").contains("Émile"));
}
