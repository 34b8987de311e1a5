//! A data set and its site in memory.

use std::sync::Arc;

use attestory_formats::{Input, Key};
use attestory_repo::{
    Access, Author, ImportOptions, InitOptions, Location, PublishOptions, Published, Repo, Result,
    Subject, View,
};
use attestory_sql::{Checks, ExecuteOptions, Ran, Results, Row, execute, query};
use attestory_store::storage::Memory;

pub(crate) struct Desk {
    pub(crate) repo: Repo,
    pub(crate) site: Memory,
}

/// The results, with a header, and with a bar between the JSON of each value and the next.
#[derive(Default)]
pub(crate) struct Lines(pub(crate) Vec<String>);

impl Results for Lines {
    fn start(&mut self, columns: &[String]) -> Result<()> {
        self.0.push(columns.join("|"));
        Ok(())
    }

    fn row(&mut self, row: &Row) -> Result<()> {
        let mut line = String::new();
        for value in row.values() {
            line.extend((!line.is_empty()).then_some('|'));
            value.write_json(&mut line);
        }
        self.0.push(line);
        Ok(())
    }
}

pub(crate) fn author() -> Author {
    Author::named("Tester")
}

pub(crate) fn try_rows(view: &View, sql: &str) -> Result<Vec<String>> {
    let mut lines = Lines::default();
    query(view, "HEAD", sql, &mut lines).map(|_| lines.0)
}

impl Desk {
    pub(crate) fn new() -> Self {
        let repo = Repo::init_in(Arc::new(Memory::default()), InitOptions::default()).unwrap();
        Self { repo: repo.with_check_runner(Arc::new(Checks::default())), site: Memory::default() }
    }

    /// With the type `t`.
    pub(crate) fn with(text: &str) -> Self {
        let desk = Self::new();
        desk.import("t", text);
        desk
    }

    pub(crate) fn import(&self, slug: &str, text: &str) {
        self.import_keyed(slug, None, text);
    }

    pub(crate) fn import_keyed(&self, slug: &str, key: Option<Key>, text: &str) {
        let mut options = ImportOptions::default();
        (options.read.key, options.force) = (key, true);
        let input =
            Input::from_reader(&format!("{slug}.txt"), text.as_bytes(), &options.read).unwrap();
        self.repo.import(&[input], &options, &author()).unwrap();
    }

    pub(crate) fn run(&self, sql: &str) -> Result<Ran> {
        execute(&self.repo, sql, &ExecuteOptions::default(), &author(), &mut Lines::default())
    }

    /// The lines of a result, with a space between each and the next.
    #[track_caller]
    pub(crate) fn rows(&self, sql: &str) -> String {
        try_rows(&self.repo.view().unwrap(), sql).unwrap().join(" ")
    }

    /// The error and its hints. The head must not have moved.
    #[track_caller]
    pub(crate) fn refusal(&self, sql: &str) -> String {
        let head = || self.repo.view().unwrap().head().unwrap().commit.id;
        let (before, error) = (head(), self.run(sql).map(drop).expect_err(sql));
        assert_eq!(head(), before);
        format!("{error}; {}", error.hints().join("; "))
    }

    pub(crate) fn data(&self, id: &str) -> String {
        self.repo
            .view()
            .unwrap()
            .head()
            .unwrap()
            .version
            .find_record("t", id)
            .unwrap()
            .unwrap()
            .data
            .unwrap()
    }

    pub(crate) fn hide(&self, slug: &str, id: &str) {
        self.repo.set_record_access(Access::Private, slug, &[id.into()], &author()).unwrap();
    }

    pub(crate) fn withhold(&self, slug: &str, id: &str) {
        let mut options = attestory_repo::WithholdOptions::default();
        options.local = true;
        self.repo
            .withhold_all(
                &[Subject::Record { slug: slug.into(), id: id.into() }],
                "Asked",
                &options,
            )
            .unwrap();
    }

    pub(crate) fn publish_with(&self, set: impl FnOnce(&mut PublishOptions)) -> Result<Published> {
        let mut options = PublishOptions::default();
        (options.site, options.offline) =
            (Some(Location::Storage(Arc::new(self.site.clone()))), true);
        set(&mut options);
        self.repo.publish(&options)
    }

    pub(crate) fn retract(&self, rev: &str) {
        self.repo
            .retract(rev, "Wrong", Some(&Location::Storage(Arc::new(self.site.clone()))))
            .unwrap();
    }

    pub(crate) fn publish(&self) -> Result<Published> {
        self.publish_with(|_| {})
    }

    pub(crate) fn site(&self) -> View {
        View::of_site(&Location::Storage(Arc::new(self.site.clone())), &Default::default()).unwrap()
    }
}
