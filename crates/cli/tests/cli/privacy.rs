//! What the commands say of private records.

use insta::assert_snapshot;

use crate::shell::Shell;

#[test]
fn access_and_the_four_rules_of_semver() {
    let shell = Shell::new();
    shell.import("id,n\na,1\nb,2\n");
    shell.write("more.csv", "id,n,phone\nc,3,555\n").write("open.json", "{}");
    assert_snapshot!(shell.transcript(
        "publish --dry-run
         publish site
         access private t b
         diff
         publish --dry-run
         publish
         prove t b
         import more.csv --type t --update --private
         import more.csv --type t --update --private --public-columns
         access public t b
         publish --dry-run
         publish
         meta set licence CC0-1.0
         meta
         publish --dry-run
         publish
         access private t --all
         access public t a
         schema set t open.json
         show
         export --format csv
         rm t nobody"
    ));
}

#[test]
fn an_empty_list_of_ids_changes_nothing_and_a_whole_type_takes_all() {
    let shell = Shell::new();
    shell.import("id,n\na,1\nb,2\n");
    shell.ok("access private t a");
    let before = shell.version();
    for line in ["access public t", "access private t", "rm t"] {
        assert!(shell.ends_with(2, line).contains("--all"), "{line}");
        shell.ends_with(2, &format!("{line} a --all"));
    }
    assert_eq!(shell.version(), before);
    shell.ok("access public t --all");
    assert_eq!(shell.ok("export --public --format csv"), "id,n\na,1\nb,2\n");
    shell.ok("rm t --all");
    assert_eq!(shell.ok("export"), "");
}
