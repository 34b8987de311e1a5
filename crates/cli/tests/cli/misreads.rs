//! Ordinary files that are easy to misread. Each gives the right records, a note, or a refusal that
//! names the flag which settles it.

use insta::assert_snapshot;

use crate::shell::Shell;

/// Each step is the bytes of `t.csv` and the flags to import it with. An export ends the case.
fn case(steps: &[(&str, &str)]) -> String {
    let shell = Shell::new();
    let mut text = String::new();
    for (file, flags) in steps {
        text += &format!("# {file:?}\n");
        text += &shell.write("t.csv", file).transcript(&format!("import t.csv {flags}"));
    }
    let is_told = |line: &&str| {
        !line.starts_with("Committed") && (!line.starts_with("  ") || line.contains("line"))
    };
    let told = Vec::from_iter(text.lines().filter(is_told)).join("\n");
    format!(
        "{told}\n{}\n",
        shell
            .transcript("export --format ndjson --type t")
            .replace("$ attestory export --format ndjson --type t\n", "")
    )
}

fn cases(all: &[&[(&str, &str)]]) -> String {
    all.iter().map(|steps| case(steps)).collect()
}

#[test]
fn quotes() {
    let (open, closed) = (
        "id\ttitle\n1\t\"Open start\n2\tPlain\n3\tNail 6\"\n4\tLast\n",
        "id\ttitle\n1\t\"Big\" Day\n",
    );
    let escaped = "id,t\n1,\"say \\\"hi\\\" now\"\n";
    assert_snapshot!(cases(&[
        &[(open, ""), (open, "--quote none")],
        &[(open, "--quote double")],
        &[(closed, ""), (closed, "--quote none")],
        &[(escaped, ""), (escaped, "--quote backslash")],
    ]));
}

#[test]
fn keys() {
    let towns = String::from_iter((10..22).map(|n| format!("Town no. {n},T{n}\n")));
    let parents = "id,parent_id\n1,1\n2,10\n";
    assert_snapshot!(cases(&[
        &[("invoice,customer,paid,isValid\nA1,Alby,10,1\nA2,Brill,20,2\n", "")],
        &[(",name,kg\n0,ash,3\n1,elm,4\n", "")],
        &[("price,name\n1.5,Alby\n2.5,Brill\n", "")],
        &[(&format!("name,sign\n{towns}"), "--dry-run --json")],
        &[(parents, ""), (parents, "--retype id")],
        &[("date,v\n14/03/2026,1\n", ""), ("date,v\n2026-03-14,1\n", "")],
    ]));
}

#[test]
fn headers_and_footers() {
    let (bare, comment) =
        ("1,oak,30\n2,ash,25\n3,elm,20\n", "# Exported 2026-01-02, 10:00\nid,kg\na,1\nb,2\n");
    let preamble = "Station,Alby\nUnits,mm\n\ndate,rain\n2026-01-01,3\n2026-01-02,4\n";
    let towns = "code,town,pop\nA1,Alby,120\nA2,Brill,340\n";
    let (padded, ragged) = (
        format!("{towns},,\nSource: Office of Counts,,\n"),
        format!("{towns}\nSource: Office of Counts\n"),
    );
    let (tiers, twins) =
        ("Region,2024,,2025,\n,Men,Women,Men,Women\nNorth,1,2,3,4\n", "id,x,x\n1,2,3\n");
    assert_snapshot!(cases(&[
        &[(bare, ""), (bare, "--no-header --columns id,tree,height")],
        &[("Region,2024,2025\nNorth,1,2\nSouth,3,4\n", "")],
        &[(comment, ""), (comment, "--header-row 2"), (comment, "")],
        &[(preamble, ""), (preamble, "--header-row 4")],
        &[(&padded, ""), (&ragged, ""), (&padded, "--footer 1"), (&ragged, "")],
        &[(tiers, ""), (tiers, "--header-row 1-2")],
        &[(twins, ""), (twins, "--columns id,x,x_3")],
        &[("<!DOCTYPE html>\n<html>\n<h1>502</h1>\n</html>\n", ""), ("name,kg\n", "")],
    ]));
}

#[test]
fn cells() {
    assert_snapshot!(cases(&[
        &[
            ("id,n,h\na,1200,30.5\nb,42000,2.25\n", ""),
            ("id,n,h\na,1.200,\"30,5\"\nb,42.000,\"2,25\"\n", "")
        ],
        &[("id,kg\na,1.5\n", ""), ("id,kg\na,NA\nb,-\n", ""), ("id,kg\na,NA\nb,-\n", "--null -")],
        &[("id,kg\na,1.5\nb,NA\nc,?\n", ""), ("id,kg\na,1.5\nb,NA\nc,?\n", "--null ? --retype kg")],
        &[("id,day\na,2026-03-14\n", ""), ("id,day\na,2026-03-14 10:30\n", "")],
        &[("id,word\na,naïve\n", "--encoding windows-1252")],
    ]));
}

#[test]
fn columns() {
    let (first, relabelled) = ("id,Full Name,age\n1,a,3\n", "id,label,age\n1,a,3\n");
    assert_snapshot!(cases(&[
        &[("id,a,b\n1,x,y\n", ""), ("id,a\n1,z\n", "--patch"), ("id,a\n1,w\n", "--update")],
        &[(first, ""), (relabelled, "--rename 'label=Full Name'")],
        &[(first, ""), ("id,full_name,age\n1,a,3\n", "")],
    ]));
    let shell = Shell::new();
    shell.import(first);
    let notes = shell.write("t.csv", relabelled).run("import t.csv").stderr;
    assert!(String::from_utf8(notes).unwrap().contains("--rename 'label=Full Name'"));
    assert_eq!(shell.ok("export --format csv"), relabelled);
}

#[test]
fn names_blanks_and_widths() {
    let shell = Shell::new();
    let header = String::from_iter((1..9074).map(|n| format!(",column{n}")));
    shell.write("wide.csv", format!("id{header}\na{}\n", ",1".repeat(9073)));
    shell.write("prices-2026-08-07.csv", "id\na\n").write("t.ndjson", "{\"a\":1}\n{}\n");
    shell.write("commas.csv", format!("id,n\na,1{}\n", ",".repeat(100_000)));
    shell.write("stray.csv", format!("id,n\na,1{}x,,\n", ",".repeat(100_000)));
    assert_snapshot!(shell.transcript(
        "import prices-2026-08-07.csv
         import t.ndjson --keyless
         export --type t --format csv
         import wide.csv
         import commas.csv
         import stray.csv"
    ));
}
