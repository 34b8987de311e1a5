//! As-of dates, and dates as revisions.

use attestory_formats::Input;
use attestory_repo::{AsOf, Error, ImportOptions, View};

use crate::desk::{Desk, author};

fn try_import(desk: &Desk, date: &str, csv: &str, is_update: bool) -> Result<(), Error> {
    let (mut author, mut options) = (author(), ImportOptions::default());
    (author.as_of, options.update) = (Some(date.parse().unwrap()), is_update);
    let input = Input::from_reader("t", csv.as_bytes(), &options.read).unwrap();
    desk.repo.import(&[input], &options, &author).map(drop)
}

fn import(desk: &Desk, date: &str, csv: &str) {
    try_import(desk, date, csv, true).unwrap();
}

fn ids_at(view: &View, rev: &str) -> String {
    let version = view.resolve(rev).unwrap().version;
    String::from_iter(
        ["a", "b", "c", "d"]
            .into_iter()
            .filter(|id| version.find_record("t", id).unwrap().is_some()),
    )
}

#[test]
fn a_date_is_a_day_or_a_time_with_its_zone() {
    let read = |text: &str| text.parse::<AsOf>().ok().map(|it| it.as_str().to_owned());
    assert_eq!(read("2020-03-14").unwrap(), "2020-03-14T00:00:00.000Z");
    assert_eq!(read("2020-03-14T23:30:00-05:00").unwrap(), "2020-03-15T04:30:00.000Z");
    assert_eq!(read("1850-01-02T03:04:05.678Z").unwrap(), "1850-01-02T03:04:05.678Z");
    for text in
        ["", "2020-02-30", "20200314", "14/03/2020", "2020-03-14T10:30", "2020-03", "é020-03-14"]
    {
        assert_eq!(read(text), None, "{text}");
    }
}

#[test]
fn a_day_names_the_last_commit_as_of_its_end_and_on_a_site_the_last_release() {
    let desk = Desk::new();
    import(&desk, "2020-03-14", "id\na\n");
    desk.publish();
    import(&desk, "2020-03-15T23:59:59Z", "id\nb\n");
    import(&desk, "2020-03-16", "id\nc\n");
    desk.publish();
    let (own, site) = (desk.repo.view().unwrap(), crate::fixture::sound_site(&desk.site));
    let revs = [
        "2020-03-14",
        "2020-03-15",
        "2020-03-15T12:00:00Z",
        "2020-03-16",
        "2020-03-16~",
        "2999-01-01",
    ];
    assert_eq!(revs.map(|rev| ids_at(&own, rev)), ["a", "ab", "a", "abc", "ab", "abc"]);
    assert_eq!(revs.map(|rev| ids_at(&site, rev)), ["a", "a", "a", "abc", "a", "abc"]);
    for view in [own, site] {
        let Err(Error::NothingAsOf { earliest, .. }) = view.resolve("2020-03-13") else { panic!() };
        assert_eq!(earliest.unwrap().day(), "2020-03-14");
        let proved = view.prove("t", "a", None).unwrap().verify(&crate::fixture::policy()).unwrap();
        assert_eq!(proved.release.as_of.unwrap().day(), "2020-03-16");
    }
}

#[test]
fn a_later_snapshot_with_an_earlier_date_stands_for_every_day_from_its_own() {
    let desk = Desk::new();
    import(&desk, "2020-01-01", "id\na\n");
    import(&desk, "2022-01-01", "id\nb\n");
    // An update would keep b, and so give a row of 2022 for a day of 2021.
    assert!(try_import(&desk, "2021-01-01", "id\nc\n", true).is_err());
    try_import(&desk, "2021-01-01", "id\na\nc\n", false).unwrap();
    let view = desk.repo.view().unwrap();
    assert_eq!(
        ["2020-06-01", "2021-06-01", "2022-06-01"].map(|rev| ids_at(&view, rev)),
        ["a", "ac", "ac"]
    );
}

#[test]
fn where_branches_meet_the_later_side_counts_until_the_merge_does() {
    let desk = Desk::new();
    import(&desk, "2020-01-01", "id\na\n");
    desk.on_other(|| import(&desk, "2020-03-01", "id\nc\n"));
    import(&desk, "2020-02-01", "id\nb\n");
    import(&desk, "2020-04-01", "id\nd\n");
    assert!(desk.merge("other"));
    let view = desk.repo.view().unwrap();
    let revs = ["2020-01-15", "2020-02-15", "2020-03-15", "2020-04-15"];
    assert_eq!(revs.map(|rev| ids_at(&view, rev)), ["a", "ab", "ac", "abcd"]);
    assert_eq!(desk.publish().release.unwrap().as_of.unwrap().day(), "2020-04-01");
}
