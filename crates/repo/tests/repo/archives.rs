//! A history from dated files.

use std::fs;
use std::sync::Arc;

use attestory_formats::{Key, Rule};
use attestory_repo::{
    Archive, ArchiveOptions, Cancel, Error, ImportedArchive, Outcome, Progress, Result, Unit,
};
use tempfile::TempDir;

use crate::desk::{Desk, author, has};

struct Folder(TempDir);

impl Folder {
    fn of(files: &[(&str, &str)]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        files.iter().for_each(|(name, text)| folder.write(name, text));
        folder
    }

    fn write(&self, name: &str, text: &str) {
        let path = self.0.path().join("files").join(name);
        fs::create_dir_all(path.parent().unwrap()).and_then(|()| fs::write(path, text)).unwrap();
    }

    fn import(
        &self,
        desk: &Desk,
        set: impl FnOnce(&mut ArchiveOptions),
    ) -> Result<ImportedArchive> {
        let mut options = ArchiveOptions::default();
        options.import.read.slug = Some("t".into());
        set(&mut options);
        desk.repo.import_archive(
            &Archive::Files(vec![self.0.path().join("files")]),
            &options,
            &author(),
        )
    }

    /// The first letter of each outcome.
    fn outcomes(&self, desk: &Desk) -> String {
        let imported = self.import(desk, |it| it.skip_refused = true).unwrap();
        imported.snapshots.iter().map(|it| format!("{:?}", it.outcome).remove(0)).collect()
    }
}

#[test]
fn a_name_gives_its_one_date_or_is_refused() {
    let date_of = |names: &[&str]| {
        let folder = Folder::of(&Vec::from_iter(names.iter().map(|name| (*name, "id\na\n"))));
        match folder.import(&Desk::new(), |_| {}) {
            Ok(imported) => imported.snapshots[0].as_of.to_string(),
            Err(Error::Refused(problems)) => problems.first()[0].fault.code.into(),
            Err(error) => panic!("{error}"),
        }
    };
    let cases: [(&[&str], &str); 28] = [
        (&["t-2020-03-14.csv"], "2020-03-14"),
        (&["v2_20200314.csv"], "2020-03-14"),
        (&["t.2020.3.4.csv"], "2020-03-04"),
        (&["t-2020-03-14T10-30-00Z.csv"], "2020-03-14 10:30 UTC"),
        (&["t_20200314_1030.csv"], "2020-03-14 10:30 UTC"),
        (&["t20200314103000.csv"], "2020-03-14 10:30 UTC"),
        (&["t-2020-03-14T10:30:00.123Z.csv"], "2020-03-14 10:30 UTC"),
        (&["t-2020-03-14T10:30:00+01:00.csv"], "2020-03-14 09:30 UTC"),
        (&["t-20200314T103000-0500.csv"], "2020-03-14 15:30 UTC"),
        (&["t-20200314-103000-0001.csv"], "2020-03-14 10:30 UTC"),
        (&["t 2020-03-14 at 9.30.00 PM.csv"], "2020-03-14 21:30 UTC"),
        (&["t 2020-03-14 12.30 am.csv"], "2020-03-14 00:30 UTC"),
        (&["2020-03-14/t.csv"], "2020-03-14"),
        (&["2020-03-14/census-2010.csv"], "2020-03-14"),
        (&["t-1024.csv"], "date"),
        (&["t-2220-03-14.csv"], "date"),
        (&["01-13-2020_02-14-2020.csv"], "date"),
        (&["20200101-20200201.csv"], "date"),
        (&["t-2020-03.csv"], "2020-03-01"),
        (&["t 2020.csv"], "2020-01-01"),
        (&["03-14-2020.csv"], "2020-03-14"),
        (&["01-02-2020.csv", "14-03-2020.csv"], "2020-02-01"),
        (&["01-02-2020.csv"], "ambiguous"),
        (&["t.csv"], "date"),
        (&["t-2020-02-30.csv"], "date"),
        (&["March 2020.csv"], "date"),
        (&["2020-01-01_2020-02-01.csv"], "date"),
        (&["a-2020-03-14.csv", "b-20200314.csv"], "date"),
    ];
    for (names, expected) in cases {
        assert_eq!(date_of(names), expected, "{names:?}");
    }
}

#[test]
fn another_run_adds_only_what_is_new_and_undoes_no_correction() {
    let (desk, same) = (Desk::new(), "id,n\na,1\nb,2\n");
    let folder = Folder::of(&[
        ("2020-01-01.csv", "id,n\na,1\n"),
        ("2020-01-02.csv", "n,id\n1,a\n"),
        ("2020-01-03.csv", "id,n\na,1\na,2\n"),
        ("2020-01-04.csv", same),
        ("2020-01-05.csv", same),
    ]);
    assert_eq!(folder.outcomes(&desk), "AURAU");
    desk.import("id,n\na,1\nb,99\n");
    let corrected = desk.commit();
    assert_eq!((folder.outcomes(&desk).as_str(), desk.commit()), ("KKOKU", corrected));

    folder.write("2019-12-31.csv", same);
    folder.write("2020-01-06.csv", "id,n,new\na,1,x\n");
    assert_eq!(folder.outcomes(&desk), "OKKOKUA");
    folder.write("2020-01-06.csv", "id,new\na,y\n");
    assert_eq!(
        (folder.outcomes(&desk).as_str(), desk.csv().as_str()),
        ("OKKOKKA", "id,new\na,y\n")
    );
    desk.assert_is_sound();
}

#[test]
fn a_refusal_keeps_the_commits_before_it() {
    let (desk, folder) = (
        Desk::new(),
        Folder::of(&[("2020.csv", "id\na\n"), ("2021.csv", "<html>"), ("2022.csv", "id\nb\n")]),
    );
    let Err(Error::SnapshotRefused { name, added: 1, .. }) = folder.import(&desk, |_| {}) else {
        panic!()
    };
    assert!(name.ends_with("2021.csv") && desk.csv() == "id\na\n");
    folder.write("2021.csv", "id\na\nc\n");
    assert_eq!(folder.outcomes(&desk), "KAA");
}

#[test]
fn a_run_that_is_stopped_anywhere_is_finished_by_the_next() {
    struct StopAfter(std::sync::atomic::AtomicU64, Cancel);
    impl Progress for StopAfter {
        fn start(&self, _: &str, _: u64, _: Unit) {}
        fn advance(&self, _: u64) {
            if self.0.fetch_sub(1, std::sync::atomic::Ordering::SeqCst) == 1 {
                self.1.cancel();
            }
        }
    }
    let folder =
        Folder::of(&[("2020.csv", "id\na\n"), ("2021.csv", "id\na\nb\n"), ("2022.csv", "id\nb\n")]);
    for steps in 1..6 {
        let (desk, cancel) = (Desk::new(), Cancel::default());
        let repo = desk
            .repo
            .clone()
            .with_cancel(&cancel)
            .with_progress(Arc::new(StopAfter(steps.into(), cancel)));
        assert!(folder.import(&Desk { repo, ..Desk::new() }, |it| it.skip_refused = true).is_err());
        folder.outcomes(&desk);
        assert_eq!(desk.repo.view().unwrap().commits([desk.commit()]).count(), 4);
    }
}

#[test]
fn the_key_and_the_column_types_are_those_that_hold_throughout() {
    let table = |year: usize| {
        let row = |n: usize| {
            format!(
                "{},Town {n} {},{}{n},{}\n",
                (n + year) % 20,
                if n < 5 { year } else { 0 },
                "T",
                if year == 2 && n == 3 { "1-2".into() } else { (n * n % 7).to_string() }
            )
        };
        String::from_iter(["rank,name,sign,zone\n".into()].into_iter().chain((0..20).map(row)))
    };
    let (desk, folder) = (
        Desk::new(),
        Folder::of(&[("2020.csv", &table(0)), ("2021.csv", &table(1)), ("2022.csv", &table(2))]),
    );
    assert_eq!(folder.outcomes(&desk), "AAA");
    assert_eq!(desk.head().description("t").unwrap().key, Key::Columns(vec!["sign".into()]));
    assert_eq!(desk.data("T3")["zone"], "1-2");
}

#[test]
fn a_column_that_only_some_snapshots_have_can_be_ignored_but_not_one_that_none_has() {
    let folder = Folder::of(&[("2020.csv", "id\na\n"), ("2021.csv", "id,mail\na,SECRET\nb,x\n")]);
    let ignore = |desk: &Desk, name: &str| {
        folder.import(desk, |it| it.import.read.shaping.extend([Rule::Ignore(name.into())]))
    };
    let desk = Desk::new();
    assert!(ignore(&desk, "mial").unwrap_err().to_string().contains("mial"));
    assert!(
        ignore(&desk, "mail")
            .unwrap()
            .snapshots
            .iter()
            .all(|it| matches!(it.outcome, Outcome::Added { .. }))
    );
    assert!(!has(&desk.store, "SECRET"));
}

#[test]
fn a_withheld_or_private_record_stays_so_through_later_snapshots() {
    let (desk, folder) =
        (Desk::new(), Folder::of(&[("2020.csv", "id,v\na,GONE\nb,HIDDEN\nc,1\n")]));
    folder.outcomes(&desk);
    assert!(has(&desk.store, "GONE") && has(&desk.store, "HIDDEN"));
    desk.withhold("a", "Asked");
    desk.set_access(attestory_repo::Access::Private, "b");
    folder.write("2021.csv", "id,v\na,GONE\nc,2\n");
    folder.write("2022.csv", "id,v\na,BACK\nb,HIDDEN\nc,3\n");
    assert_eq!(folder.outcomes(&desk), "KAA");
    desk.publish();
    assert!(!has(&desk.store, "GONE") && !has(&desk.site, "HIDDEN") && !has(&desk.site, "BACK"));
}

#[test]
fn two_series_of_files_are_not_taken_for_one() {
    let folder = Folder::of(&[("oaks-2020.csv", "id\na\n"), ("elms-2021.csv", "id\nb\n")]);
    let untyped = folder.import(&Desk::new(), |it| it.import.read.slug = None);
    assert!(matches!(untyped, Err(Error::Refused(it)) if it.first()[0].fault.code == "bad_type"));
    assert_eq!(folder.outcomes(&Desk::new()), "AA");
}

#[test]
fn the_last_folder_is_imported_again_once_it_has_changed() {
    let (desk, folder) = (Desk::new(), Folder::of(&[("2020-01-01/t.csv", "id\na\n")]));
    assert_eq!([folder.outcomes(&desk), folder.outcomes(&desk)], ["A", "K"]);
    folder.write("2020-01-01/t.csv", "id\na\nb\n");
    assert_eq!((folder.outcomes(&desk).as_str(), desk.csv().as_str()), ("A", "id\na\nb\n"));
}

#[test]
fn a_run_with_nothing_new_does_not_seem_to_have_hidden_anything() {
    let (desk, folder) = (Desk::new(), Folder::of(&[("2020.csv", "id,mail\na,x\n")]));
    folder.outcomes(&desk);
    let ignoring =
        folder.import(&desk, |it| it.import.read.shaping.extend([Rule::Ignore("mail".into())]));
    assert!(ignoring.unwrap_err().to_string().contains("not left out"));
    let notes = folder.import(&desk, |it| it.import.private = true).unwrap().notes;
    assert!(notes.concat().contains("stay public"));
}
