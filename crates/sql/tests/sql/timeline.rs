//! Random histories of two tables, whose changes must replay to their rows, and whose dates must be true.

use std::collections::BTreeMap;

use attestory_formats::Input;
use attestory_repo::{Author, Error, ImportOptions, MergeOptions, Merged, View};
use attestory_sql::{ExecuteOptions, execute, query};
use fastrand::Rng;

use crate::desk::{Desk, Lines, author, try_rows};

const TYPES: [&str; 2] = ["t", "u"];

fn date(day: u32) -> String {
    format!("2020-{:02}-{:02}", 1 + day / 28, 1 + day % 28)
}

/// Every row says on which day it was last written, so a row from the future shows.
struct Story {
    desk: Desk,
    random: Rng,
    /// Each type has its own clock, as when one archive is added after another.
    days: [u32; 2],
    /// What each type's source has, by id.
    sources: [BTreeMap<u32, (u32, u32)>; 2],
    value_column: &'static str,
    has_via: bool,
}

impl Story {
    fn author(&mut self, side: usize) -> Author {
        self.days[side] += 1;
        let mut author = author();
        author.as_of = Some(date(self.days[side]).parse().unwrap());
        author.new_rows = Some(attestory_repo::Access::Public);
        author
    }

    fn snapshot(&mut self, side: usize) {
        let (author, source) = (self.author(side), &mut self.sources[side]);
        for _ in 0..self.random.usize(1..5) {
            source.remove(&self.random.u32(..12));
            source.insert(self.random.u32(..12), (self.days[side], self.random.u32(..100)));
        }
        let rows = source.iter().map(|(id, (day, value))| format!("r{id},{day},{value}\n"));
        let csv = rows.fold("id,day,value\n".to_owned(), |csv, row| csv + &row);
        let mut options = ImportOptions::default();
        (options.force, options.keep_corrections) = (true, true);
        options.branch = (self.has_via && side == 0).then(|| "upstream".into());
        let input = Input::from_reader(TYPES[side], csv.as_bytes(), &options.read).unwrap();
        let imported = self.desk.repo.import(&[input], &options, &author).unwrap();
        assert!(!matches!(imported.merged, Some(Merged::Stopped(_))));
    }

    fn edit(&mut self) {
        let (author, id) = (self.author(0), self.random.u32(..12));
        let sql = match self.random.bool() {
            true => format!("update t set day = {} where id = 'r{id}'", self.days[0]),
            false => format!("delete from t where id = 'r{id}'"),
        };
        execute(&self.desk.repo, &sql, &ExecuteOptions::default(), &author, &mut Lines::default())
            .unwrap();
    }

    fn merge(&mut self, step: usize) {
        let (repo, name, mut options) =
            (self.desk.repo.clone(), format!("side{step}"), MergeOptions::default());
        repo.create_branch(&name, "HEAD").unwrap();
        self.edit();
        repo.switch(&name).unwrap();
        self.edit();
        repo.switch("main").unwrap();
        options.keep_ours = true;
        let mut settler = self.author(0);
        settler.as_of.take_if(|_| self.random.bool());
        assert!(matches!(repo.merge(&name, &options, &settler).unwrap(), Merged::Done(_)));
    }

    fn step(&mut self, step: usize) {
        let repo = self.desk.repo.clone();
        match self.random.usize(..12) {
            0..=2 => self.snapshot(0),
            3 | 4 => self.snapshot(1),
            5 => self.edit(),
            6 => self.merge(step),
            7 => {
                self.edit();
                // The last commit may be of either type, and its revert must not be dated before it.
                self.days = [self.days[0].max(self.days[1]); 2];
                match repo.revert("HEAD", &MergeOptions::default(), &self.author(0)) {
                    Ok(Merged::Stopped(_)) => repo.abort_merge().unwrap(),
                    Err(Error::ChooseParent(_)) | Ok(_) => {}
                    Err(error) => panic!("{error}"),
                }
            }
            8 if self.value_column == "value" => {
                self.value_column = "amount";
                repo.rename_columns("t", &[("value".into(), "amount".into())], &self.author(0))
                    .unwrap();
            }
            9 => {
                let id = format!("r{}", self.random.u32(..12));
                if repo
                    .view()
                    .unwrap()
                    .head()
                    .unwrap()
                    .version
                    .find_record("t", &id)
                    .unwrap()
                    .is_some()
                {
                    self.desk.withhold("t", &id);
                }
            }
            _ => self.publish(),
        }
    }

    fn publish(&mut self) {
        let each = self.random.bool();
        let published = match self.desk.publish_with(|it| it.each = each) {
            // An earlier draft has a record that has been withheld since, and so can have no release.
            Err(Error::PrivateSince(_)) if each => self.desk.publish().unwrap(),
            published => published.unwrap(),
        };
        let wrong = published.release.filter(|it| it.entry.seq > 1 && self.random.u8(..4) == 0);
        if let Some(release) = wrong {
            self.desk.retract(&release.entry.semver.to_string());
        }
    }
}

fn rows_at(view: &View, at: &str, sql: &str) -> attestory_repo::Result<Vec<String>> {
    let mut lines = Lines::default();
    query(view, at, sql, &mut lines).map(|_| lines.0.split_off(1))
}

fn assert_replays(view: &View, slug: &str) {
    let table = try_rows(view, &format!("select * from {slug}")).unwrap();
    let value = table[0].rsplit('|').next().unwrap();
    let sql =
        format!(r#"select _id, _change, _as_of, _until, old_day, day, {value} from "{slug}@*""#);
    let (mut rows, mut last) = (BTreeMap::new(), BTreeMap::<String, (String, String)>::new());
    let (withheld, history) =
        (rows_at(view, "HEAD", "select id from _withheld"), rows_at(view, "HEAD", &sql));
    for line in history.unwrap() {
        let [id, change, as_of, until, old_day, day, value] = Vec::from_iter(line.split('|'))[..]
        else {
            panic!("{line}")
        };
        if let Some((its_until, its_day)) = last.insert(id.into(), (until.into(), day.into())) {
            assert_eq!(its_until, as_of, "{line}");
            assert_eq!(old_day, if change == "\"added\"" { "null" } else { &its_day }, "{line}");
        }
        let before = match change {
            "\"removed\"" => rows.remove(id),
            _ => rows.insert(id.to_owned(), format!("{id}|{day}|{value}")),
        };
        assert_eq!(before.is_none(), change == "\"added\"", "{line}");
    }
    assert!(last.values().all(|(until, _)| until == "null"), "{last:?}");
    assert!(withheld.unwrap().iter().all(|id| slug != "t" || !last.contains_key(id)));
    assert_eq!(Vec::from_iter(rows.into_values()), table[1..]);
}

/// Gives how many of the dates had rows.
fn assert_dates_are_true(view: &View, slug: &str, days: u32) -> usize {
    let has_rows =
        |day: &u32| match rows_at(view, &date(*day), &format!("select max(day) from {slug}")) {
            Ok(rows) => {
                assert!(
                    rows[0] == "null" || rows[0].parse::<u32>().unwrap() <= *day,
                    "{slug} on day {day}: {rows:?}"
                );
                let revision = view.resolve_for(&date(*day), Some(slug)).unwrap();
                assert_eq!(view.retraction_of(&revision.commit).unwrap(), None);
                true
            }
            Err(Error::NothingAsOf { .. }) => false,
            Err(Error::Query { problem, .. }) if problem.contains("no table") => false,
            Err(error) => panic!("{error}"),
        };
    (0..=days).filter(has_rows).count()
}

#[test]
fn a_history_replays_to_its_table_and_no_date_gives_later_rows() {
    let mut answered = 0;
    let seeds = std::env::var("TIMELINE_SEEDS").map_or(12, |it| it.parse().unwrap());
    for seed in 0..seeds {
        println!("seed {seed}");
        let (desk, random, sources) = (Desk::new(), Rng::with_seed(seed), Default::default());
        let days = [[0, 0], [20, 0], [0, 20]][seed as usize % 3];
        let mut story =
            Story { desk, random, days, sources, value_column: "value", has_via: seed % 2 == 0 };
        story.snapshot(0);
        story.snapshot(1);
        story.snapshot(0);
        story.desk.publish_with(|it| it.each = true).unwrap();
        (0..20).for_each(|step| story.step(step));
        story.publish();
        for view in [story.desk.repo.view().unwrap(), story.desk.site()] {
            for (slug, days) in TYPES.into_iter().zip(story.days) {
                assert_replays(&view, slug);
                answered += assert_dates_are_true(&view, slug, days);
            }
        }
        story.desk.repo.fsck().unwrap();
        story.desk.site().check().unwrap();
    }
    assert!(answered > 20 * seeds as usize, "{answered}");
}
