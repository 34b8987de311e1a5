use insta::assert_snapshot;
use serde_json::{Value, json};

use crate::shell::Shell;

/// Imports `base`, then `theirs` on the branch `other`, then `ours` on `main`.
fn parted(base: &str, ours: &str, theirs: &str) -> Shell {
    let shell = Shell::new();
    shell.import(base);
    shell.ok("switch -c other");
    shell.import(theirs);
    shell.ok("switch main");
    shell.import(ours);
    shell
}

fn on_other(shell: &Shell, command: &str) {
    for line in ["switch other", command, "switch main"] {
        shell.ok(line);
    }
}

fn json_lines(shell: &Shell, command: &str) -> Vec<Value> {
    let text = shell.ok(&format!("--json {command}"));
    text.lines().map(|line| serde_json::from_str(line).unwrap()).collect()
}

fn table(shell: &Shell) -> String {
    shell.ok("export --type t --format csv")
}

#[test]
fn a_branch_a_conflict_and_its_resolution() {
    let shell = Shell::new();
    shell.write("base.csv", "id,name,height\n1,oak,30\n2,ash,25\n3,elm,20\n");
    shell.write("survey.csv", "id,name,height\n1,oak,32\n2,ash,27\n3,elm,20\n4,yew,12\n");
    shell.write("names.csv", "id,name,height\n1,English oak,30\n2,ash,26\n");
    assert_snapshot!(shell.transcript(
        "import base.csv --type trees -m Start
         publish site
         switch -c survey
         import survey.csv --type trees -m Survey
         switch main
         import names.csv --type trees -m Names
         publish
         merge survey
         conflicts
         --json conflicts
         import base.csv --type trees
         switch survey
         resolve trees 1 --ours
         resolve trees 2 --theirs
         export --format csv
         log --graph
         history trees 2
         branch -d survey
         revert v1.1.0
         merge --abort
         branch
         branch v2.0.0"
    ));
}

#[test]
fn edits_of_different_fields_merge_to_one_commit_from_either_side() {
    let shell = parted("id,a,b\n1,p,q\n", "id,a,b\n1,P,q\n", "id,a,b\n1,p,Q\n");
    shell.ok("branch before");
    let commit = shell.json("merge other")["commit"].clone();
    assert_eq!(table(&shell), "id,a,b\n1,P,Q\n");
    shell.ok("switch other");
    assert_eq!(shell.json("merge before")["commit"], commit);
    assert_eq!(shell.json("merge main")["commit"], Value::Null);
}

#[test]
fn a_dropped_column_conflicts_with_an_edit_of_it() {
    for (side, expected) in [("ours", "id\n1\n2\n"), ("theirs", "id,fax\n1,22\n2,\n")] {
        let shell = parted("id,fax\n1,11\n2,5\n", "id\n1\n2\n", "id,fax\n1,22\n2,5\n");
        let head = shell.json("show")["commit"].clone();
        shell.refused("merge other");
        assert_eq!(shell.json("show")["commit"], head);
        let conflict = shell.json("conflicts");
        assert_eq!((&conflict["id"], &conflict["paths"]), (&json!("1"), &json!([["fax"]])));
        shell.ok(&format!("resolve --{side}"));
        assert_eq!(table(&shell), expected);
    }
}

#[test]
fn a_new_column_is_not_an_edit_of_each_row() {
    let shell = parted("id,a\n1,p\n2,q\n", "id,a,b\n1,p,x\n2,q,y\n", "id,a,c\n1,P,7\n3,r,8\n");
    shell.ok("merge other");
    assert_eq!(table(&shell), "id,a,b,c\n1,P,x,7\n3,r,,8\n");
}

#[test]
fn resolving_a_schema_for_either_side_keeps_a_new_record() {
    for (side, limit) in [("ours", 10), ("theirs", 20)] {
        let shell = parted("id,n\n1,1\n", "id,n\n1,1\n", "id,n\n1,1\n2,2\n");
        for limit in [10, 20] {
            let schema = json!({"properties": {"n": {"type": "integer", "maximum": limit}}});
            shell.write(&limit.to_string(), schema.to_string());
        }
        shell.ok("schema set t 10");
        on_other(&shell, "schema set t 20");
        assert!(shell.refused("merge other").contains("the schema of t"));
        shell.ok(&format!("resolve t --schema --{side}"));
        assert_eq!(shell.json("schema t")["properties"]["n"]["maximum"], limit);
        assert_eq!(table(&shell), "id,n\n1,1\n2,2\n");
    }
}

#[test]
fn a_record_that_fails_the_merged_schema_is_a_conflict() {
    let shell = parted("id,n\n1,1\n", "id,n\n1,1\n", "id,n\n1,1\n2,99\n");
    shell.write("s", r#"{"properties":{"n":{"maximum":10}}}"#).ok("schema set t s");
    shell.refused("merge other");
    assert_eq!(shell.json("conflicts")["kind"], "invalid");
    shell.refused("resolve --theirs");
    for bad in [r#"{"id":"2","n":11}"#, r#"{"id":"3","n":1}"#, r#"{"id":"2","n":1e400}"#] {
        shell.write("r", bad).refused("resolve t 2 --record r");
    }
    shell.write("r", r#"{"id":"2","n":9}"#).ok("resolve t 2 --record r");
    assert_eq!(table(&shell), "id,n\n1,1\n2,9\n");
}

#[test]
fn changing_a_type_conflicts_with_removing_it() {
    for (side, lines) in [("ours", 2), ("theirs", 0)] {
        let shell = parted("id\n1\n", "id\n1\n2\n", "id\n1\n");
        on_other(&shell, "rm t");
        assert!(shell.refused("merge other").contains("the type t"));
        assert_eq!(shell.json("conflicts")["type"], "t");
        shell.ok(&format!("resolve t --{side}"));
        assert_eq!(shell.ok("export").lines().count(), lines);
    }
}

#[test]
fn inferred_schemas_conflict_on_a_columns_type_and_on_the_key() {
    let shell = parted("id\n1\n2\n", "id,x\n1,5\n2,\n", "id,x\n1,\n2,five\n");
    shell.refused("merge other");
    assert_eq!(shell.json("conflicts")["paths"], json!([["properties", "x"]]));

    let shell = parted("id,c,n\n1,a,1\n", "id,c,n\n1,a,2\n", "id,c,n\n1,a,1\n2,b,3\n");
    on_other(&shell, "import t.csv --key c");
    shell.refused("merge other");
    shell.ok("resolve --theirs");
    assert_eq!(shell.json("get t a")["data"]["n"], 2);
    shell.ok("fsck");
}

#[test]
fn metadata_files_and_access_merge_too() {
    let shell = parted("id,n\n1,1\n2,2\n", "id,n\n1,5\n2,2\n", "id,n\n1,1\n2,2\n");
    shell.write("scan", "bytes").ok("meta set name Trees");
    for command in ["access private t 1", "meta set licence CC0", "file add scan"] {
        on_other(&shell, command);
    }
    shell.ok("merge other");
    assert_eq!(shell.json("meta"), json!({"licence": "CC0", "name": "Trees"}));
    assert_eq!(shell.json("file ls")["size"], 5);
    let first = &json_lines(&shell, "export")[0];
    assert_eq!((&first["data"]["n"], &first["private"]), (&json!(5), &json!(true)));

    shell.ok("revert other~2");
    assert_eq!(json_lines(&shell, "export")[0]["private"], true);
}

#[test]
fn a_withheld_record_stays_withheld_through_a_merge() {
    let shell = parted("id,a,b\n1,p,q\n", "id,a,b\n1,p,q\n2,r,s\n", "id,a,b\n1,SECRET,q\n");
    shell.ok("withhold t 1 --reason Asked --yes");
    shell.ok("merge other");
    assert!(shell.refused("get t 1").contains("withheld: Asked"));
    assert!(!shell.has(".attestory", "SECRET"));
    shell.ok("fsck");
}

#[test]
fn sides_that_settled_a_conflict_differently_conflict_again() {
    let shell = parted("id,n\n1,0\n", "id,n\n1,1\n", "id,n\n1,2\n");
    shell.ok("branch before");
    shell.ok("branch kept other");
    for (branch, rev) in [("other", "before"), ("main", "kept")] {
        shell.ok(&format!("switch {branch}"));
        shell.refused(&format!("merge {rev}"));
        shell.ok("resolve --ours");
    }
    shell.refused("merge other");
}

#[test]
fn the_history_of_a_record_that_came_back() {
    let shell = Shell::new();
    for csv in ["id\nm\nn\n", "id\nm\n", "id\nm\nn\n"] {
        shell.import(csv);
    }
    let changes = json_lines(&shell, "history t n").into_iter().map(|line| line["change"].clone());
    assert_eq!(Vec::from_iter(changes), ["added", "removed", "added"]);
}

/// Runs each step. One that starts with a table imports it as the type `t`, with the flags after it.
fn after(steps: &[&str]) -> Shell {
    let shell = Shell::new();
    for step in steps {
        match step.rsplit_once('\n') {
            Some((csv, flags)) => {
                drop(shell.write("t.csv", csv).ok(&format!("import t.csv {flags}")))
            }
            None => drop(shell.run(step)),
        }
    }
    shell
}

#[test]
fn a_private_row_does_not_come_back_public_under_another_id() {
    let keyless = "a,b\nx,SECRET\ny,2\n--keyless";
    let marked = "a,b,p\nx,SECRET,true\ny,2,false\n--private-column p";
    let keyed = "id,c,v\n1,a,SECRET\n2,b,y\n";
    for steps in [
        &[
            keyed,
            "id,c,v,p\n1,a,SECRET,true\n2,b,y,false\n--key c --private-column p",
            "revert HEAD",
        ][..],
        &[keyless, "switch -c b", "a,b\nz,SECRET\ny,2\n", "switch main", marked, "merge b"],
        &["a,b\nz,SECRET\ny,2\n--keyless", keyless, marked, "revert HEAD~"],
        &[
            keyed,
            "switch -c b",
            "id,c,v\n1,a,SECRET!\n2,b,y\n--key c",
            "switch main",
            "access private t 1",
            "rm t 1",
            "merge b",
            "resolve --theirs",
            "resolve --theirs",
        ],
    ] {
        let shell = after(steps);
        assert!(shell.ok("export").contains("SECRET"), "{steps:?}");
        assert!(!shell.ok("export --public").contains("SECRET"), "{steps:?}");
        assert!(["Merge", "Revert"].iter().any(|it| shell.ok("log -n 1").contains(it)));
    }
}

#[test]
fn a_merge_needs_a_flag_to_make_a_private_columns_name_public() {
    let shell = after(&[
        "id,v\n1,a\n--private",
        "switch -c b",
        "id,v,ill\n1,a,\n2,b,yes\n",
        "switch main",
        "access public t",
    ]);
    assert!(shell.refused("merge b").contains("--public-columns"));
    shell.ok("merge b --public-columns");
}

#[test]
fn repeats_of_a_keyless_row_merge_to_what_an_import_gives() {
    let shell = after(&[
        "a\nx\nx\nx\n--keyless",
        "switch -c b",
        "a\nx\nx\n",
        "switch main",
        "a\nx\nx\nx\nx\n",
        "merge b",
    ]);
    assert!(shell.import("a\nx\nx\nx\n").contains("Nothing changed"));
}

#[test]
fn a_supplied_record_keeps_the_columns_types() {
    let shell = parted("id,v\n1,1\n", "id,v\n1,2\n", "id,v\n1,3\n");
    shell.refused("merge other");
    let refusal = shell.write("r", r#"{"id":"1","v":"4"}"#).refused("resolve t 1 --record r");
    assert!(refusal.contains("has been integer"), "{refusal}");
    shell.write("r", r#"{"id":"1","v":4}"#).ok("resolve t 1 --record r");
}

#[test]
fn a_merge_repeats_no_change_in_history_and_is_reverted_to_a_named_parent() {
    let shell = parted("id,a,b\n1,p,q\n", "id,a,b\n1,P,q\n", "id,a,b\n1,p,Q\n");
    shell.refused("revert other");
    shell.ok("merge other");
    assert_eq!(json_lines(&shell, "history t 1").len(), 3);
    assert!(shell.refused("revert HEAD").contains("--parent"));
    shell.ok("revert HEAD --parent other");
    assert_eq!(table(&shell), "id,a,b\n1,p,Q\n");
}
