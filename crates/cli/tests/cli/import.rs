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
fn inference_loses_no_value() {
    for csv in [
        "id,p,q\n7, ,\n",
        "id,shelf\n007,0040\n7,40\n",
        "id,code,word\na,0E0,NA\nb,1E2,NAN\nc,X7,INF\n",
        "id,code,phone,card,exact\na,0E0,+441234,4111111111111111,0.12345678901234567890\nb,1E2,+1555,1,1\n",
        "id,text\n\"a\nb\",\"say \"\"hi\"\",\r\n\u{feff}twice\"\n\u{feff}z,5 inch\n",
    ] {
        let shell = Shell::new();
        shell.import(csv);
        assert_eq!(shell.ok("export --format csv"), csv);
    }
}

#[test]
fn inference_reads_every_row() {
    let shell = Shell::new();
    let rows: String = (0..100_000).map(|n| format!("r{n},4,4,4\n")).collect();
    shell.import(format!("id,depth,size,shelf\n{rows}x,-2,4.5,04\ny,,4,4\n"));
    let types = ["depth", "size", "shelf"]
        .map(|name| shell.json("schema t")["properties"][name]["type"].clone());
    assert_eq!(types, ["integer", "number", "string"]);
    assert!(shell.ok("get t r0").contains(r#"{"depth":4,"id":"r0","shelf":"4","size":4}"#));
}

#[test]
fn an_update_keeps_the_other_records_and_a_snapshot_does_not() {
    let shell = Shell::new();
    shell.import("id,n\na,1\nb,2\n");
    shell.write("t.csv", "id,n\nb,3\nc,4\n").ok("import t.csv --update");
    assert_eq!(shell.ok("export --format csv"), "id,n\na,1\nb,3\nc,4\n");
    shell.ok("import t.csv");
    assert_eq!(shell.ok("export --format csv"), "id,n\nb,3\nc,4\n");
}

#[test]
fn the_same_table_in_any_order_makes_no_commit() {
    let shell = Shell::new();
    shell.import("id,a,b\n1,p,q\n2,r,s\n");
    let before = shell.ok("show");
    for csv in
        ["\u{feff}id,a,b\n1,p,q\n2,r,s\n", "id,a,b\r\n2,r,s\r\n1,p,q", "b,id,a\nq,1,p\ns,2,r\n"]
    {
        shell.import(csv);
        assert_eq!(shell.ok("show"), before);
    }
}

#[test]
fn what_is_exported_imports_to_the_same_version() {
    let shell = Shell::new();
    let large = "x".repeat(10_000);
    shell.write(
        "rows.ndjson",
        format!(
            "{{\"n\":1,\"big\":1e16,\"list\":[{{\"a\":\"{large}\"}}]}}\n{{\"n\":2,\"big\":0.5}}\n"
        ),
    );
    shell
        .write("lines.ndjson", r#"{"id":"k","type":"lines","data":{"id":5,"big":1e20}}"#)
        .ok("import rows.ndjson lines.ndjson");
    let version = shell.version();
    for (slug, format) in ["rows", "lines"]
        .into_iter()
        .flat_map(|slug| ["records", "ndjson", "csv"].map(|format| (slug, format)))
    {
        shell.ok(&format!("export --type {slug} --format {format} -o out"));
        shell.ok(&format!("import out --type {slug}"));
        assert_eq!(shell.version(), version, "{slug} as {format}");
    }
}

#[test]
fn a_title_is_passed_over_and_a_header_is_never_taken_for_one() {
    for csv in [
        "Trees\nid,n\na,1\n",
        "Trees, 2026\n\nid,n\na,1\n",
        "Street trees,\n,\nid,n\na,1\n",
        "sep=;\nid;n\na;1\n",
    ] {
        let shell = Shell::new();
        shell.import(csv);
        assert_eq!(shell.ok("export --format csv"), "id,n\na,1\n", "{csv}");
    }
    for csv in [
        "name\nLee, Ann\nRoe, Bo\n",
        "url\na;x\nb;y\n",
        "id,note\na,b,c,d,e\nf,g,h,i,j\n",
        "First name,\nann,x\nbob,y\n",
    ] {
        assert!(
            Shell::new().write("t.csv", csv).refused("import t.csv").contains("--header-row"),
            "{csv}"
        );
    }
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
