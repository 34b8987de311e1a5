//! `clone`, `pull` and `push`, over folders and packs.

use std::fs;

use insta::assert_snapshot;

use crate::shell::Shell;

/// Two releases on `site`, of two types, with one private record.
fn published() -> Shell {
    let shell = Shell::new();
    shell.write("other.csv", "id\nx\n").ok("import other.csv");
    shell.import("id,n,m\na,1,1\nb,2,2\nhidden,3,3\n");
    shell.ok("access private t hidden");
    shell.ok("publish site");
    shell.import("id,n,m\na,10,1\nb,2,2\nhidden,3,3\n");
    shell.ok("publish");
    shell
}

#[test]
fn a_reader_clones_edits_and_the_owner_merges() {
    let shell = published();
    shell.write("edit.csv", "id,n,m\nb,20,2\nhidden,7,7\n").write("own.csv", "id,n,m\nb,2,22\n");
    assert_snapshot!(shell.transcript(
        "clone site reader --key $KEY
         -C reader log
         -C reader pull
         -C reader import edit.csv --type t --update -m Mine
         -C reader access private t b
         -C reader push site
         -C reader push ./
         import own.csv --type t --update
         pull reader
         resolve --ours
         publish
         -C reader pull
         -C reader export --type t --format csv
         -C reader fsck
         fsck"
    ));
}

#[test]
fn a_team_shares_drafts_and_private_rows() {
    let shell = published();
    shell.write("one.csv", "id,n,m\na,11,1\n").write("two.csv", "id,n,m\nhidden,33,3\n");
    assert_snapshot!(shell.transcript(
        "push
         push team
         push ./team
         publish team
         clone team mate --key $KEY
         clone team mate --key $KEY --drafts
         -C mate import two.csv --type t --update
         -C mate switch -c idea
         -C mate push --all
         import one.csv --type t --update
         push
         pull
         push
         push
         -C mate switch main
         -C mate pull
         -C mate get t hidden
         switch idea
         branch
         remote
         -C mate publish"
    ));
}

#[test]
fn a_pull_refuses_a_log_that_is_rolled_back_or_forked_and_keeps_the_evidence() {
    let shell = published();
    shell.copy(".attestory", "rogue/.attestory");
    shell.copy("site", "stale");
    shell.import("id,n,m\na,4,4\n");
    shell.ok("publish");
    shell.ok("clone site reader");
    let before = shell.ok("-C reader show");
    assert!(shell.refused("-C reader pull stale").contains("rolled back"));

    shell.ok("-C rogue rm t a");
    shell.ok("-C rogue publish stale --home");
    assert!(shell.refused("-C reader pull stale").contains("rewritten"));
    let kept = Vec::from_iter(
        shell.files("reader/.attestory/evidence").iter().map(|it| fs::read(it).unwrap()),
    );
    for site in ["site", "stale"] {
        assert!(kept.contains(&fs::read(shell.path(site).join("checkpoint")).unwrap()));
    }
    assert_eq!(shell.ok("-C reader show"), before);
}

#[test]
fn a_clone_needs_the_trusted_key_and_the_policys_witnesses() {
    let shell = published();
    let other = shell.ok("tlog keygen example.org/test");
    shell.refused(&format!("clone site copy --key {}", other.lines().nth(1).unwrap()));
    let signer = attestory_tlog::Signer::generate("example.org/witness").unwrap();
    let witness = attestory_tlog::Cosigner::from(signer).verifier();
    shell.write("policy", format!("witness w {witness}\nquorum w\n"));
    assert!(shell.refused("clone site copy --policy policy").contains("witness"));
    assert!(!shell.path("copy").exists());
}

#[test]
fn a_withholding_reaches_every_copy_and_no_push_brings_it_back() {
    let (shell, secret) = (published(), "a-very-private-value");
    shell
        .write("people.csv", format!("id,note\np,{secret}\nq,plain\n"))
        .ok("import people.csv --new-rows public");
    for line in [
        "publish --downloads",
        "publish site.pack --downloads",
        "push ./team",
        "clone team mate",
        "clone site reader",
    ] {
        shell.ok(line);
    }
    let places = ["site", "site.pack", "team", "mate", "reader", ".attestory"];
    assert!(places.iter().all(|place| shell.has(place, secret)));
    shell.ok("withhold people p --reason Asked --yes");
    for line in [
        "push",
        "publish site.pack",
        "-C mate switch -c late",
        "-C mate rm people q",
        "-C mate push",
        "-C reader pull",
    ] {
        shell.ok(line);
    }
    shell.ok("clone site.pack late");
    for place in places {
        assert!(!shell.has(place, secret), "{place}");
    }
    for copy in ["mate", "reader", "late"] {
        assert!(shell.refused(&format!("-C {copy} get people p")).contains("Asked"));
        shell.ok(&format!("-C {copy} fsck"));
    }
    assert_eq!(
        fs::read_to_string(shell.path("site/latest/people.csv")).unwrap(),
        "id,note\nq,plain\n"
    );
}

#[test]
fn a_strangers_withholding_erases_nothing_of_the_owners() {
    let shell = published();
    for line in [
        "clone site reader",
        "-C reader withhold t b --reason Spite --yes",
        "-C reader rm t a",
        "pull reader",
    ] {
        shell.ok(line);
    }
    assert_eq!(
        shell.ok("export --type t --format csv --public --at latest"),
        "id,n,m\na,10,1\nb,2,2\n"
    );
}

#[test]
fn a_partial_clone_holds_only_what_was_asked_for() {
    let shell = published();
    shell.write("edit.csv", "id,n,m\nc,3,3\n").write("other.csv", "id\nelsewhere\n");
    assert_snapshot!(shell.transcript(
        "clone site none --type nothing
         clone site part --depth 1 --type t --key $KEY
         -C part export
         -C part get other x
         -C part get t a --at v1.0.0
         -C part import edit.csv --type t --update
         import other.csv
         publish
         -C part pull
         -C part withhold t a --reason No --yes
         -C part fsck
         pull part
         export --public"
    ));
    shell.ok("-C part gc");
    assert!(!shell.has("part", "elsewhere") && shell.has("site", "elsewhere"));
}

#[test]
fn a_merge_whose_base_is_not_held_is_refused_with_the_way_out() {
    let shell = published();
    for line in [
        "branch side",
        "rm t a",
        "switch side",
        "rm t b",
        "push ./team --all",
        "clone team shallow --depth 1",
    ] {
        shell.ok(line);
    }
    shell.ok("-C shallow switch main");
    shell.ok("-C shallow merge side");
    shell.import("id,n,m\nc,1,1\nhidden,3,3\n");
    for line in [
        "branch far",
        "rm t c",
        "switch far",
        "rm other x",
        "push --all",
        "clone team cut --depth 1",
    ] {
        shell.ok(line);
    }
    shell.ok("-C cut switch far");
    assert!(shell.refused("-C cut merge side").contains("without --depth"));
}

#[test]
fn downloads_are_plain_files_of_the_public_set() {
    let shell = published();
    shell
        .write("nested.ndjson", r#"{"id":"a","tags":["x"]}"#)
        .write("sums.csv", "id,sum\na,=1+1\n");
    shell.ok("import nested.ndjson sums.csv --new-rows public");
    shell.ok("publish --downloads");
    shell.ok("rm other --all");
    shell.ok("publish");
    let mut files = shell.files("site/latest");
    files.sort();
    files.retain(|it| it.extension().is_some_and(|it| it == "csv" || it == "ndjson"));
    let shown = files.iter().map(|it| {
        format!("{}:\n{}", it.file_name().unwrap().display(), fs::read_to_string(it).unwrap())
    });
    assert_snapshot!(String::from_iter(shown));
    shell.ok("publish --no-downloads");
    assert_eq!(shell.files("site/latest").len(), 0);
}

#[test]
fn an_underlay_repository_holds_the_releases_and_clones_back() {
    let shell = published();
    shell.write("scan.bin", "bytes").ok("file add scan.bin");
    let file = shell.json("file ls")["hash"].as_str().unwrap().to_owned();
    let large = "x".repeat(70_000);
    shell.write(
        "scans.ndjson",
        format!(r#"{{"id":"s","text":"{large}","scan":{{"$file":"sha256:{file}"}}}}"#),
    );
    shell.ok("import scans.ndjson --new-rows public");
    shell.ok("export --format underlay -o archive");
    shell.ok(&format!("clone archive copy --key {}", shell.ok("key")));
    shell.ok("publish");
    shell.ok("export --format underlay -o archive");
    shell.ok("-C copy pull");
    shell.ok("clone copy again");
    assert_eq!(shell.ok("-C again export --at v2.0.0"), shell.ok("export --public"));
    assert_eq!(shell.ok(&format!("-C copy file cat {file}")), "bytes");
    assert!(!shell.path("archive/private").exists());

    shell.ok("export --format underlay -o archive --private");
    shell.refused("export --format underlay -o archive");
    shell.ok("clone archive restored");
    assert_eq!(shell.ok("-C restored export"), shell.ok("export"));
    for copy in ["copy", "restored"] {
        shell.ok(&format!("-C {copy} fsck"));
    }
    shell.ok("withhold t b --reason Asked --yes");
    assert!(shell.refused("export --format underlay -o later").contains(r#"t "b" is withheld"#));
    assert!(!shell.path("later").exists());
}

#[test]
fn the_nightly_job_in_the_docs_runs_on_a_fresh_machine() {
    let page = include_str!("../../../../docs/nightly.md");
    let [setup, job] =
        [1, 2].map(|block| page.split("```sh\n").nth(block).unwrap().split("```").next().unwrap());
    let shell = Shell::new();
    let run = |script: &str, folder: &str, table: &str, key: &str| {
        fs::create_dir(shell.path(folder)).unwrap();
        shell.write(&format!("{folder}/stations.csv"), table);
        let mut command = shell.script(script, folder);
        command
            .env("REMOTE", shell.path("remote"))
            .env("SITE", shell.path("site"))
            .env("ATTESTORY_SIGNING_KEY", key);
        let output = command.output().unwrap();
        assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    };
    let key = run(setup, "laptop", "id,bikes\na,1\n", "").lines().last().unwrap().to_owned();
    for (night, table) in
        ["id,bikes\na,2\n", "id,bikes\na,2\n", "id,bikes\na,3\nb,1\n"].iter().enumerate()
    {
        run(job, &format!("night{night}"), table, &key);
    }
    shell.ok("clone site reader");
    assert_eq!(shell.json("-C reader show")["semver"], "v1.2.0");
    assert_eq!(
        fs::read_to_string(shell.path("site/latest/stations.csv")).unwrap(),
        "id,bikes\na,3\nb,1\n"
    );
}

#[test]
fn a_site_cannot_pass_off_commits_by_calling_itself_a_remote() {
    let shell = published();
    for line in
        ["clone site reader", "clone site forger", "-C forger rm t a", "-C forger push ./fake"]
    {
        shell.ok(line);
    }
    fs::remove_dir_all(shell.path("site")).unwrap();
    shell.copy("fake", "site");
    for line in [
        "-C reader pull",
        "-C reader pull fake",
        "pull site",
        &format!("clone site fresh --key {}", shell.ok("key")),
    ] {
        assert!(shell.refused(line).contains("no signature covers"), "{line}");
    }
    shell.ok("-C reader get t a");
    shell.ok("-C reader pull fake --drafts");
    shell.refused("-C reader get t a");
}

#[test]
fn a_withholding_also_erases_the_versions_that_its_maker_had_not_seen() {
    let shell = published();
    shell.write("pushed.csv", "id,n,m\na,7070707,1\n").write("kept.csv", "id,n,m\na,8080808,1\n");
    for line in [
        "push ./team",
        "clone team mate",
        "-C mate import pushed.csv --type t --update",
        "-C mate push",
        "-C mate import kept.csv --type t --update",
    ] {
        shell.ok(line);
    }
    assert!(shell.has("team", "7070707") && shell.has("mate", "8080808"));
    shell.ok("withhold t a --reason Asked --yes --local");
    shell.ok("switch -c redacted");
    shell.ok("access public t a");
    shell.add_public("id,n,m\na,0,0\n");
    for line in ["push", "-C mate push", "switch main", "pull", "publish"] {
        shell.ok(line);
    }
    assert!(!shell.has("team", "7070707") && !shell.has("mate", "8080808"));
    for rev in ["HEAD", "HEAD~"] {
        shell.refused(&format!("get t a --at {rev}"));
    }
    shell.ok("-C team get t a --at redacted");
}

#[test]
fn private_data_is_never_written_within_a_site() {
    let shell = published();
    shell.ok("push ./www/team");
    for line in
        ["push site/team", "export --format underlay --private -o site/archive", "publish www"]
    {
        assert!(shell.refused(line).contains("within the site"), "{line}");
    }
    fs::remove_dir_all(shell.path("www")).unwrap();
    assert!(shell.refused("push").contains("not there any more"));
}

#[test]
fn a_sources_branch_goes_on_from_a_colleagues_snapshot() {
    let shell = Shell::new();
    let import = |copy: &str, rows: &str| {
        shell
            .write("t.csv", format!("id,v\n{rows}"))
            .run(&format!("-C {copy} import t.csv --via upstream"))
    };
    import(".", "1,a\n2,a\n");
    shell.ok("push ./team --all");
    shell.ok("clone team other");
    import("other", "1,wrong\n2,a\n3,bogus\n");
    shell.ok("-C other push --all");
    assert!(shell.ends_with(0, "pull").contains("have not moved here: upstream"));
    import(".", "1,a\n2,b\n");
    assert_eq!(shell.ok("export --format csv"), "id,v\n1,a\n2,b\n");
    shell.ok("push --all");

    import("other", "1,wrong\n2,a\n3,bogus\n4,own\n");
    shell.ok("-C other pull");
    let refusal = String::from_utf8(import("other", "1,a\n2,c\n").stderr).unwrap();
    assert!(refusal.contains("`attestory merge origin/upstream`"), "{refusal}");
}

#[test]
fn a_remote_of_another_branch_is_sound_and_so_is_a_contributor_with_a_check() {
    let shell = Shell::new();
    shell.import("id,n\na,1\n");
    for line in [
        "branch other",
        "push ./team --branch other",
        "-C team fsck",
        "publish site",
        "clone site contributor",
        "-C contributor check add size --max-removed 5",
        "pull ./contributor",
    ] {
        shell.ok(line);
    }
    assert_eq!(shell.ok("check ls"), "");
}
