//! A site's downloads, and the files that its publisher keeps beside them.

use std::fs;

use crate::shell::Shell;

/// Four releases. The record `a` is added, changed and removed.
fn released(flags: &str) -> Shell {
    let shell = Shell::new();
    for rows in ["b,0\nc,0", "a,MARKER-1\nb,0\nc,0", "a,MARKER-2\nb,1\nc,0", "b,2\nc,0"] {
        shell.import(format!("id,note\n{}\n", rows.replace(",0", ",x")));
        shell.ok(&format!("publish site {flags}"));
    }
    shell
}

fn downloads(shell: &Shell) -> Vec<String> {
    let files = shell.files("site").into_iter();
    let names = files.map(|it| it.strip_prefix(shell.path("site")).unwrap().display().to_string());
    let is_download = |it: &String| {
        ["latest/", "changes/", "releases/"].iter().any(|folder| it.starts_with(folder))
    };
    let mut names = Vec::from_iter(names.filter(is_download));
    names.sort();
    names
}

fn read(shell: &Shell, name: &str) -> String {
    fs::read_to_string(shell.path(name)).unwrap()
}

#[test]
fn every_release_has_its_files_and_erasure_reaches_them_all() {
    let shell = released("--downloads=all");
    let all = downloads(&shell);
    assert_eq!(all.len(), 3 + 4 + 4, "{all:?}");
    assert_eq!(
        read(&shell, "site/changes/v1.2.0.csv"),
        shell.ok("diff v1.1.0 v1.2.0 --format csv")
    );
    let in_parquet = || {
        shell.ok(
            "import site/releases/v1.1.0/t.parquet --type again --key id --force --new-rows public",
        );
        shell.ok("export --type again --format csv")
    };
    assert_eq!(in_parquet(), "id,note\na,MARKER-1\nb,x\nc,x\n");
    shell.ok("rm again --all");

    // A write that a crash cut short leaves such a file.
    let before = read(&shell, "site/changes/v1.1.0.csv");
    shell.write("site/changes/v1.1.0.csv.tmpAbc123", &before);
    assert!(shell.has("site", "MARKER"));
    shell.ok("withhold t a --reason Asked --yes");
    shell.ok("publish --no-release");
    assert_eq!(downloads(&shell), all);
    assert!(!shell.has("site", "MARKER"));
    assert!(read(&shell, "site/changes/v1.1.0.csv").ends_with("t,a,added,(data),,(withheld)\n"));
    shell.ok("fsck --from site");
    shell.write("site/changes/v1.1.0.csv", before);
    let found = shell.run("fsck --from site");
    let said = String::from_utf8([found.stdout, found.stderr].concat()).unwrap();
    assert!(said.contains(r#"changes/v1.1.0.csv has t "a", which is withheld"#), "{said}");
    assert!(!in_parquet().contains("MARKER"));
}

#[test]
fn a_check_tells_of_the_page_and_the_downloads_that_a_stopped_publish_left() {
    let shell = Shell::new();
    shell.import("id,note\na,MARKER\nb,x\n");
    shell.ok("publish site --downloads");
    let old = ["site/index.html", "site/latest/README.txt"].map(|name| (name, read(&shell, name)));
    assert!(shell.has("site", "MARKER"));
    shell.ok("withhold t a --reason Asked --yes");
    shell.ok("publish --no-release");
    for (name, text) in old {
        shell.write(name, text);
    }

    let found = shell.run("fsck --from site");
    let said = String::from_utf8([found.stdout, found.stderr].concat()).unwrap();
    assert!(!found.status.success(), "{said}");
    for text in [r#"index.html has t "a""#, "before it had replaced the downloads"] {
        assert!(said.contains(text), "{said}");
    }
    shell.ok("publish --no-release");
    let mended = shell.run("fsck --from site");
    assert!(mended.status.success() && !shell.has("site", "MARKER"));
    assert!(!String::from_utf8(mended.stderr).unwrap().contains("downloads"));
}

#[test]
fn erasure_reaches_the_changes_though_the_latest_folder_and_the_ledger_have_been_removed() {
    let shell = released("--downloads");
    fs::remove_dir_all(shell.path("site/latest")).unwrap();
    fs::remove_file(shell.path("site/attestory.json")).unwrap();
    assert!(shell.has("site/changes", "MARKER"));
    shell.ok("withhold t a --reason Asked --yes");
    shell.ok("publish");
    assert!(!shell.has("site", "MARKER") && shell.path("site/latest/t.csv").exists());
}

#[test]
fn the_choice_of_downloads_is_remembered_and_a_deleted_one_comes_back() {
    let shell = released("--downloads=all");
    let all = downloads(&shell);
    for name in ["latest/t.csv", "changes/v1.2.0.csv", "releases/v1.0.0/t.parquet"] {
        fs::remove_file(shell.path("site").join(name)).unwrap();
    }
    shell.ok("publish --downloads");
    assert_eq!(downloads(&shell), all);
    shell.ok("publish --downloads=latest");
    assert_eq!(downloads(&shell), all[..7]);
    shell.ok("publish --no-downloads");
    shell.ok("publish");
    assert!(downloads(&shell).is_empty() && !shell.has("site/index.html", "Download CSV"));
}

#[test]
fn the_publishers_own_files_are_neither_touched_nor_offered() {
    let shell = released("--downloads");
    let own = ["latest/notes.csv", "changes/notes.csv", "feed.xml", "datapackage.json"];
    for name in own {
        shell.write(&format!("site/{name}"), "mine");
    }
    shell.ok("withhold t a --reason Asked --yes");
    let notes = String::from_utf8(shell.run("publish").stderr).unwrap();
    assert!(notes.contains("feed.xml is a file of your own"), "{notes}");
    assert!(!shell.has("site/index.html", "notes.csv"));
    shell.ok("publish --no-downloads");
    assert_eq!(own.map(|name| read(&shell, &format!("site/{name}"))), ["mine"; 4]);
}

#[test]
fn a_download_over_the_limit_is_left_out_with_a_word() {
    let shell = released("--downloads");
    shell.ok("publish --max-download-size 100B");
    assert!(
        shell.path("site/latest/t.csv").exists() && !shell.path("site/latest/t.parquet").exists()
    );
    assert!(shell.has("site/index.html", "is too large for this site"));
    assert!(!shell.has("site/datapackage.json", "parquet"));
    shell.import("id,note\nb,3\nc,x\n");
    let notes = String::from_utf8(shell.run("publish").stderr).unwrap();
    assert!(notes.contains("latest/t.parquet is left out"), "{notes}");
    shell.ok("publish --max-download-size 0");
    assert!(shell.path("site/latest/t.parquet").exists());
}

#[test]
fn a_site_survives_a_checkout_that_converts_line_ends() {
    let shell = released("--downloads");
    let git = "git -c user.name=T -c user.email=t@example.org -c core.autocrlf=true";
    let script = format!(
        "cd site; {git} init -q; {git} add -A; {git} commit -qm Site; {git} clone -q . ../out"
    );
    assert!(shell.script(&script, "").output().unwrap().status.success());
    assert!(read(&shell, "out/feed.xml").contains("\r\n"));
    for name in ["checkpoint", "state", "latest/t.csv"] {
        assert_eq!(read(&shell, &format!("out/{name}")), read(&shell, &format!("site/{name}")));
    }
    shell.ok("fsck --from out");
}

#[test]
fn a_readme_of_the_publishers_own_starts_no_downloads() {
    let shell = released("");
    fs::create_dir(shell.path("site/latest")).unwrap();
    shell.write("site/latest/README.txt", "mine").write("site/latest/t.csv", "mine").ok("publish");
    assert_eq!(
        downloads(&shell).iter().map(|it| read(&shell, &format!("site/{it}"))).collect::<String>(),
        "minemine"
    );
}

#[test]
fn a_check_of_the_site_finds_a_front_page_from_before_an_erasure() {
    let shell = released("");
    let before = read(&shell, "site/index.html");
    shell.ok("withhold t b --reason Asked --yes");
    assert!(!shell.write("site/index.html", before).run("fsck --from site").status.success());
    shell.ok("publish");
    shell.ok("fsck --from site");
}
