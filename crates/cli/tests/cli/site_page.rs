//! What a site's front page says with no script. The tests in `web/` show it in browsers.

use std::fs;

use crate::shell::Shell;

fn page(shell: &Shell) -> String {
    fs::read_to_string(shell.path("site/index.html")).unwrap()
}

#[track_caller]
fn assert_says(shell: &Shell, texts: &[&str]) {
    let page = page(shell);
    let main = page.split_once("<main>").unwrap().1;
    texts.iter().for_each(|text| assert!(main.contains(text), "{text} is not in {main}"));
}

#[test]
fn a_data_set_with_no_name_goes_by_its_types_and_is_told_how_to_get_one() {
    let shell = Shell::new();
    shell.ok("init own");
    shell.write("trees.csv", "id,n\n-a,1\n").ok("-C own import trees.csv");
    let notes = String::from_utf8(shell.run("-C own publish site").stderr).unwrap();
    assert!(notes.contains("`attestory meta set name TEXT` and `attestory meta set licence TEXT`"));
    assert_says(&shell, &["<h1>trees</h1>", "<cite>trees</cite>", "<var class=\"address\">"]);

    shell.ok("-C own meta set name Trees");
    shell.ok("-C own meta set license MIT");
    assert!(
        shell.run("-C own publish --url https://example.org/trees/index.html").stderr.is_empty()
    );
    assert_eq!(
        shell.run("-C own publish --url https://me:secret@example.org").status.code(),
        Some(2)
    );
    shell.ok("-C own publish");
    let prove = "prove --at v1.0.1 --from 'https://example.org/trees/' --key";
    assert_says(
        &shell,
        &[prove, "-- 'trees' '-a'", "https://example.org/trees/#view=table&amp;at=v1.0.1"],
    );
    assert!(!page(&shell).contains("<var"));
}

#[test]
fn each_release_is_told_in_words_and_a_withholding_changes_the_counts() {
    let shell = Shell::new();
    shell.import("id,n\na,FIRST-ROW\nb,two\nc,3\n");
    shell.ok("publish site");
    assert_says(&shell, &["FIRST-ROW", "The first release, with 3 records."]);
    shell
        .write("hidden.csv", "id,m\nz,9\n")
        .write("wider.csv", "id,m,size\na,FIRST-ROW,\nb,2,5\nd,4,\n");
    for (command, words) in [
        (
            "meta set licence CC0-1.0",
            "No public record changed. Changed the licence. The licence is now CC0-1.0.",
        ),
        ("column rename t n m", "No public record changed. Renamed the column n to m of t."),
        (
            "import hidden.csv --type t --update --private",
            "No public record changed. Only private data changed.",
        ),
        (
            "import wider.csv --type t --new-rows public",
            "1 record added, 1 removed, 1 changed. Added the column size of t.",
        ),
    ] {
        shell.ok(command);
        shell.ok("publish");
        assert_says(&shell, &[words]);
    }
    assert!(shell.has("site", "FIRST-ROW"));
    shell.ok("withhold t a --reason Asked --yes");
    assert_says(&shell, &["<dt>Records</dt><dd>2</dd>", "2 records. 1 more is withheld"]);
    assert!(!shell.has("site", "FIRST-ROW"));
}

#[test]
fn a_long_history_is_counted_rightly_and_the_feed_has_all_of_it() {
    let shell = Shell::new();
    let days = Vec::from_iter((1890..2020).map(|year| format!("{year}-01-01.csv")));
    for name in &days {
        shell.write(name, format!("id,n\na,{name}\n"));
    }
    shell.ok(&format!("import --type t --each {}", days.join(" ")));
    shell.ok("publish site --each");
    assert_says(&shell, &["Of 130 releases in all, this page leaves out the oldest 30."]);
    let feed = fs::read_to_string(shell.path("site/feed.xml")).unwrap();
    assert_eq!(feed.matches("<entry>").count(), 130);
}

#[test]
fn metadata_and_a_readme_are_read_as_publishers_write_them() {
    let shell = Shell::new();
    shell.import("id\na\n");
    shell.ok(
        r#"meta set licenses --parse '[{"name":"ODbL-1.0","path":"https://example.org/odbl"}]'"#,
    );
    shell.ok(r#"meta set authors --parse '["The parks office",{"name":"The survey","url":"https://example.org/s"}]'"#);
    let readme = "# Use it\n\n[![Built](https://example.org/b.svg)](https://example.org/ci) [up](#use-it)\n\n\
        <!-- a comment\nof two lines -->\n\n[paper](doi:10.1000/182), [files](ftp://example.org/x) <!-- another -->\n\n\
        # Use it\n\n[run](javascript:alert(1)) <b>";
    shell.write("readme", readme).ok("meta set readme --file readme");
    shell.ok("publish site");
    assert_says(
        &shell,
        &[
            r#"<a href="https://example.org/odbl">ODbL-1.0</a>"#,
            r#"The parks office; <a href="https://example.org/s">The survey</a>"#,
            "The parks office; The survey. <cite>",
            r#"<h2 id="readme-use-it">Use it</h2>"#,
            r#"<h2 id="readme-use-it-1">"#,
            r##"<a href="https://example.org/ci">Built</a> <a href="#readme-use-it">up</a>"##,
            r#"<a href="https://doi.org/10.1000/182">paper</a>, <a href="ftp://example.org/x">files</a> </p>"#,
            "<p>run &lt;b&gt;</p>",
        ],
    );
    assert!(!page(&shell).split_once("<main>").unwrap().1.contains("comment"));
}

#[test]
fn the_page_says_which_download_is_exact_and_names_each_for_its_release() {
    let shell = Shell::new();
    shell.import("id,phone\na,+44 20\n");
    shell.ok("publish site --downloads");
    assert_says(
        &shell,
        &[r#"download="t-v1.0.0.csv""#, "has an apostrophe before text", "The NDJSON is exact."],
    );
}
