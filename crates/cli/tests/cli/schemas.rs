use insta::assert_snapshot;

use crate::shell::Shell;

#[test]
fn a_schema_that_is_set_is_enforced_as_it_stands() {
    let shell = Shell::new();
    shell.import("id,seats\n1,12\n2,400\n3,500\n");
    let schema = |most: u32| {
        format!(r#"{{"properties": {{"seats": {{"type": "integer", "maximum": {most}}}}}}}"#)
    };
    shell
        .write("small.json", schema(100))
        .write("large.json", schema(1000))
        .write("loop.json", r##"{"$ref": "#"}"##);
    shell
        .write("broken.json", "{\n\"type\": }")
        .write("next.csv", "id,seats\n1,12.0\n2,12.5\n")
        .write("extra.csv", "id,seats,note\n1,+12,x\n");
    assert_snapshot!(shell.transcript(
        "schema t --json
         schema set t small.json
         schema set t loop.json
         schema set t broken.json
         schema set t large.json
         schema show t --json
         import next.csv --type t
         import extra.csv --type t --update --schema small.json
         import extra.csv --type t --update
         export --format csv
         schema infer t
         diff"
    ));
}

#[test]
fn an_inferred_schema_follows_the_data() {
    let shell = Shell::new();
    shell.import("id,kg\na,3\n");
    shell
        .write("bin.csv", "id,kg,bin\na,,east\n")
        .write("heavy.csv", "id,kg\na,heavy\n")
        .write("half.csv", "id,kg\na,3.5\n");
    shell.write("list.ndjson", r#"{"id": "a", "kg": [1]}"#);
    assert_snapshot!(shell.transcript(
        "import bin.csv --type t
         import half.csv --type t
         import heavy.csv --type t
         import heavy.csv --type t --text kg
         import list.ndjson --type t
         import list.ndjson --type t --retype kg
         schema t --json"
    ));
}
