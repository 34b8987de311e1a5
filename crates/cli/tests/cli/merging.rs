//! What branches and merges print, and their flags.

use insta::assert_snapshot;

use crate::shell::Shell;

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
fn a_record_is_supplied_from_a_file_and_a_merge_is_reverted_to_a_parent() {
    let shell = Shell::new();
    shell.import("id,n\n1,1\n");
    shell.ok("switch -c other");
    shell.import("id,n\n1,2\n");
    shell.ok("switch main");
    shell.import("id,n\n1,3\n");
    shell.refused("merge other");
    shell.write("r", r#"{"id":1,"n":1e400}"#).refused("resolve t 1 --record r");
    shell.write("r", r#"{"id":1,"n":4}"#).ok("resolve t 1 --record r");
    assert!(shell.refused("revert HEAD").contains("--parent"));
    shell.ok("revert HEAD --parent other");
    assert_eq!(shell.ok("export --format csv"), "id,n\n1,2\n");
}
