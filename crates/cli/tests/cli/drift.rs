//! Later imports that do not match the type.

use insta::assert_snapshot;

use crate::shell::Shell;

#[test]
fn columns_come_and_go_and_a_change_of_type_needs_a_flag() {
    let shell = Shell::new();
    shell.import("id,kg\na,3\n");
    shell.write("new.csv", "id,kg,bin\na,,east\n").write("half.csv", "id,kg\na,3.5\n");
    shell
        .write("heavy.csv", "id,kg\na,heavy\n")
        .write("heavy.json", r#"[{"id":"a","kg":"heavy"}]"#);
    assert_snapshot!(shell.transcript(
        "import new.csv --type t
         --json schema t
         import half.csv --type t
         import heavy.csv --type t
         import heavy.json --type t
         import heavy.csv --type t --text kg --dry-run
         get t a
         import heavy.csv --type t --text kg"
    ));
}
