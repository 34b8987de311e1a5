use insta::assert_snapshot;

use crate::shell::Shell;

#[test]
fn refused_lines_are_named_and_nothing_is_committed() {
    let shell = Shell::new();
    let lines = [
        r#"{"id":"a","type":"T","data":1}"#,
        r#"{"id":"b","type":"T","data":{"k":1,"k":2}}"#,
        "",
        r#"{"id":"c","type":"T","data":9007199254740993}"#,
        r#"{"id":"","type":"T","data":1}"#,
        r#"{"id":"a","type":"T","data":2}"#,
    ];
    shell.write("bad.ndjson", lines.join("\n") + &"\noops".repeat(30));
    shell
        .write("latin.csv", b"id,word\n1,ok\n2,na\xEFve\n")
        .write("blank.csv", "id,bird\nw1,wren\n,rook\n");
    shell
        .write("twice.csv", "id,hue\n5,red\n6,tan\n5,jade\n")
        .write("ragged.csv", "id,a\n1,\"x\ny\"\n2\n3,x,y\n");
    shell.write("open.csv", "id,a\n1,x\n2,\"y\n3,z\n").write("empty.csv", "");
    let before = (shell.files(".attestory").len(), shell.ok("show"));
    assert_snapshot!(shell.transcript(
        "import bad.ndjson
         import latin.csv
         import blank.csv
         import twice.csv
         import twice.csv --key colour
         import ragged.csv
         import open.csv
         import empty.csv
         import missing.csv"
    ));
    assert_eq!((shell.files(".attestory").len(), shell.ok("show")), before);
}

#[test]
fn input_past_a_limit_is_refused() {
    let shell = Shell::new();
    let names = Vec::from_iter((0..100_000).map(|n| format!("c{n}")));
    let members = Vec::from_iter(names.iter().map(|name| format!("\"{name}\":1")));
    let packed = |start: &str, part: &str| {
        let frame = |text: &str| zstd::encode_all(text.as_bytes(), 1).unwrap();
        [frame(start), frame(&part.repeat((1 << 20) / part.len())).repeat(1024)].concat()
    };
    shell
        .write("wide.csv", names.join(","))
        .write("wide.ndjson", format!("{{{}}}", members.join(",")));
    shell
        .write("line.csv.zst", packed("id\n", "x"))
        .write("bomb.ndjson.zst", packed("{\"id\":1}\n", "\n"));
    shell.write("cut.csv.zst", &packed("id\n", "a\n")[..40]);
    assert_snapshot!(shell.transcript(
        "import wide.csv
         import wide.ndjson
         import line.csv.zst
         import bomb.ndjson.zst
         import cut.csv.zst"
    ));
}
