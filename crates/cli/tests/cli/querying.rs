//! `sql`, `set`, `column`, `check`, and reviewing a merge.

use std::fs;
use std::process::Output;

use insta::assert_snapshot;

use crate::shell::Shell;

const TREES: &str =
    "id,height,name,evergreen\na,30,Ash,false\nb,25.5,\"=Be\u{1b}[2Jech\",false\nc,,杉,true\n";

fn planted() -> Shell {
    let shell = Shell::new();
    shell.import(TREES);
    shell
}

#[test]
fn queries_and_edits() {
    let shell = planted();
    shell.write(
        "script.sql",
        "\u{feff}-- Two steps;\r\ndelete from t where id = 'b';\r\nselect count(*) n from t;\r\n",
    );
    assert_snapshot!(shell.transcript(
        r#"sql 'select * from t'
           sql 'select id, name, evergreen from t where id>char(97)' --json
           sql 'select id, height, evergreen from t' --format csv
           sql 'select heigth from t'
           set t a height=31 name= --dry-run
           set t a height=tall
           sql 'update t set height = height + 1' -m Growth
           sql --file script.sql
           sql 'select count(*) from t' --at HEAD~2
           sql 'delete from t' --public
           publish site
           sql 'select _change, _id, _semver from [t@*]' --from site --key $KEY"#
    ));
    shell.ok(r#"sql 'select * from t' -o t.parquet"#);
    assert_eq!(shell.json("import t.parquet")["changed"], 0);
}

#[test]
fn reviewing_a_merge_across_a_rename() {
    let shell = planted();
    assert_snapshot!(shell.transcript(
        "switch -c survey
         set t a height=32 name=Alder
         set t c height=50
         meta set name Trees
         switch main
         column rename t height metres
         column drop t evergreen
         diff main...survey --stat
         diff main...survey --columns name --json --metadata
         diff --columns nme
         merge survey --dry-run
         set t c metres=49
         merge survey --dry-run
         history t c"
    ));
}

/// The job in a page of the manual, and what sets it up. Each run has a folder of its own.
struct Job {
    shell: Shell,
    nightly: String,
    nights: usize,
}

impl Job {
    fn of(page: &str, table: &str, more_setup: &str) -> Self {
        let block =
            |number| page.split("```sh\n").nth(number).unwrap().split("```").next().unwrap();
        let mut job = Self { shell: Shell::new(), nightly: block(2).into(), nights: 0 };
        let output =
            job.run(&format!("{}{more_setup}\nattestory key --secret > ../key", block(1)), table);
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        job
    }

    fn run(&mut self, script: &str, table: &str) -> Output {
        self.nights += 1;
        let (folder, shell) = (format!("night{}", self.nights), &self.shell);
        fs::create_dir(shell.path(&folder)).unwrap();
        shell.write(&format!("{folder}/stations.csv"), table);
        let mut command = shell.script(script, &folder);
        command.env("REMOTE", shell.path("remote")).env("SITE", shell.path("site"));
        command
            .env("ATTESTORY_SIGNING_KEY", fs::read_to_string(shell.path("key")).unwrap_or_default())
            .output()
            .unwrap()
    }

    /// Its exit status, and its notes and errors.
    fn night(&mut self, table: &str) -> (i32, String) {
        let output = self.run(&self.nightly.clone(), table);
        (output.status.code().unwrap(), String::from_utf8(output.stderr).unwrap())
    }

    fn site_files(&self) -> Vec<Vec<u8>> {
        self.shell.files("site").iter().map(|path| fs::read(path).unwrap()).collect()
    }
}

#[test]
fn checks_stop_the_nightly_job_and_an_erasure_still_goes_out() {
    let good = "id,town,bikes\na,alby,1\nb,alby,2\nc,brill,SECRET\nd,brill,4\n";
    let setup = r#"printf 'id\nalby\nbrill\n' | attestory import - --type towns
        attestory check add towns --references stations.town=towns
        attestory publish && attestory push"#;
    let mut job = Job::of(include_str!("../../../../docs/nightly.md"), good, setup);
    let before = job.site_files();
    for (bad, rows) in [
        (
            "id,town,bikes\na,alby,1\nb,alby,2\n",
            r#"{"_id":"d","bikes":"4","id":"d","town":"brill"}"#,
        ),
        ("id,town\na,alby\nb,alby\nc,brill\nd,brill\n", r#"{"column":"bikes","type":"stations"}"#),
        (&good.replace("a,alby", "a,albi"), r#"{"_id":"a","town":"albi"}"#),
    ] {
        let (status, remarks) = job.night(bad);
        assert!(status == 1 && remarks.contains(rows) && job.site_files() == before, "{remarks}");
    }
    let erase = r#"attestory clone "$REMOTE" data && attestory -C data withhold stations c --reason Asked --yes --local && attestory -C data push"#;
    assert!(job.run(erase, "").status.success() && job.shell.has("site", "SECRET"));
    assert!(job.night("id,town,bikes\na,alby,1\n").0 == 1 && !job.shell.has("site", "SECRET"));
    assert_eq!(job.night(&good.replace(",1", ",9")).0, 0);
    assert!(job.shell.has("site/latest/stations.csv", "a,alby,9"));
}

#[test]
fn corrections_outlive_the_nightly_snapshots() {
    let table = |name: &str, bikes: u8| format!("id,name,bikes\nalby,{name},{bikes}\n");
    let mut job =
        Job::of(include_str!("../../../../docs/corrections.md"), &table("Alby Gren", 0), "");
    for (name, bikes, is_told) in
        [("Alby Gren", 1, false), ("Alby Gren", 1, false), ("Alby", 2, true), ("Alby", 3, false)]
    {
        let (status, remarks) = job.night(&table(name, bikes));
        let told =
            r#"name is "Alby Green" here, and upstream changed it from "Alby Gren" to "Alby""#;
        assert!(status == 0 && remarks.contains(told) == is_told, "{remarks}");
        assert_eq!(job.shell.ok("export --from site --format csv"), table("Alby Green", bikes));
    }
}

#[test]
fn checks_and_a_source_that_changes_a_corrected_cell() {
    let shell = Shell::new();
    shell.write("t.csv", "id,n\na,1\nb,2\n").write("next.csv", "id,n\na,3\n");
    assert_snapshot!(shell.transcript(
        r#"import t.csv
           publish site
           import t.csv --via upstream
           set t a n=10
           import next.csv --type t --via upstream
           resolve --ours
           check add size --max-removed 2.5
           check add small --sql 'select * from t where n>9'
           check add broken --sql 'select m from t'
           check ls
           check
           check rm small
           publish --json
           publish --skip-checks"#
    ));
}

#[test]
fn an_edit_that_is_lost_to_a_closed_pipe_is_no_success() {
    let shell = Shell::new();
    shell.import((0..50_000).fold("id,n\n".to_owned(), |csv, n| csv + &format!("r{n},1\n")));
    let script = "(attestory sql 'update t set n = 2 where id = char(114, 49); select * from t' --format csv || echo $? >status) | head -1";
    assert!(shell.script(script, "").output().unwrap().status.success());
    assert_eq!(std::fs::read_to_string(shell.path("status")).unwrap(), "2\n");
}

#[test]
fn a_dry_run_checks_each_release_that_it_plans() {
    let shell = planted();
    shell.ok("check add low --sql 'select _id from t where height > 40'");
    shell.ok("check add all --max-removed 0");
    for edit in ["set t a height=50", "set t a height=60", "set t a height=31", "rm t b"] {
        shell.ok(edit);
    }
    let warning = |line| String::from_utf8(shell.run(line).stderr).unwrap();
    assert_eq!(warning("publish --dry-run"), "");
    let of_each = warning("publish --each --dry-run");
    assert_eq!(of_each.matches("which fails the check low").count(), 2, "{of_each}");
    assert!(of_each.contains("up to v1.1.0, but not the newest"), "{of_each}");
    assert!(!warning("publish --each --dry-run --skip-checks").contains("warning"));

    let lines = shell.ok("publish --each --dry-run --json");
    let last: serde_json::Value = lines.lines().last().unwrap().parse().unwrap();
    assert_eq!(last["base"], "v1.1.0");
    let refused = shell.run("publish site --each --json").stdout;
    let refused: serde_json::Value = serde_json::from_slice(&refused).unwrap();
    assert_eq!(last["refusals"][0], refused["error"]);
}

#[test]
fn a_release_counts_a_rename_as_diff_does() {
    let shell = planted();
    shell.ok("publish site");
    shell.ok("column rename t height metres");
    let planned = &shell.json("publish --dry-run")["public"];
    assert_eq!(
        (&planned["changed"], &planned["renamed"]["t"]["height"]),
        (&0.into(), &"metres".into())
    );
    shell.ok("publish");
    assert!(shell.ok("log --from site -n 1").contains("0 changed"));
}

#[test]
fn an_erased_row_stays_erased_under_each_new_name_of_its_columns() {
    let shell = Shell::new();
    shell.import("id,first\na,x\n");
    shell.ok("column rename t first second");
    let source = "id,first\na,x\nb,SECRET\n";
    shell.import(source);
    shell.ok("withhold t b --reason Asked --yes");
    shell.ok("column rename t second third");
    shell.write("t.csv", source);
    let imported = shell.json("import t.csv");
    assert_eq!(imported["returned"][0]["fate"], "erased");
    assert!(imported["commit"].is_null(), "{imported}");
    for flags in ["--rename first=fourth", "", "--rename First=fifth"] {
        let imported = shell.json(&format!("import t.csv {flags}"));
        assert_eq!(imported["returned"][0]["fate"], "erased", "{flags}");
    }
    shell.ok("fsck");
}

#[test]
fn an_erased_row_stays_erased_in_an_archive_that_renames_its_columns() {
    let shell = Shell::new();
    for day in 1..=3 {
        shell.write(&format!("t-2020-01-0{day}.csv"), format!("id,first\na,{day}\nb,SECRET\n"));
    }
    shell.ok("import --each t-2020-01-01.csv --type t --key id");
    shell.ok("withhold t b --reason Asked --yes");
    shell.ok("import --each t-2020-01-02.csv t-2020-01-03.csv --type t --rename first=second");
    for rev in ["HEAD~", "HEAD"] {
        let rows = shell.ok(&format!("export --type t --format csv --at {rev}"));
        assert!(rows.contains("second") && !rows.contains("SECRET"), "{rows}");
    }
}

#[test]
fn a_rename_is_no_change_to_a_record_that_was_withheld_since() {
    let shell = planted();
    shell.ok("column rename t height metres");
    shell.ok("set t a metres=31");
    shell.ok("withhold t a --reason Asked --yes");
    assert_eq!(shell.ok("diff HEAD~3 HEAD~2 --json"), "");
    assert_eq!(shell.json("diff HEAD~2 HEAD~ --json")["id"], "a");
    assert_eq!(shell.ok("history t a --json").lines().count(), 3);
}

#[test]
fn a_site_is_described_as_its_data_set_is() {
    let shell = planted();
    shell.ok("meta set name Trees");
    shell.ok("publish site");
    for line in ["meta", "meta name", "schema", "schema show t"] {
        assert_eq!(shell.ok(&format!("{line} --from site")), shell.ok(line));
    }
    assert_eq!(shell.json("show --from site")["root"], shell.json("show")["root"]);
}
