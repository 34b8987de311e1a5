//! The simulation's edits in place, and its queries.

use attestory_formats::{Description, Key};
use attestory_repo::{Error, Result};
use attestory_sql::{ArrowResults, ExecuteOptions, Results, Row, execute, query};

use super::World;
use super::commands::{Prepared, author, refused_if};
use super::people::{self, Marker, PEOPLE};

/// The markers in a query's result.
#[derive(Default)]
struct Markers(Vec<Marker>);

impl Results for Markers {
    fn start(&mut self, _: &[String]) -> Result<()> {
        Ok(())
    }

    fn row(&mut self, row: &Row) -> Result<()> {
        for text in row.values().map(|value| value.to_string()) {
            self.0
                .extend(text.split_once("<<").and_then(|(_, rest)| Marker::parse(rest.as_bytes())));
        }
        Ok(())
    }
}

/// What the column of secrets is called, unless a merge has left it under both names.
fn secrets_column(description: &Description) -> Option<&'static str> {
    match ["secret", "renamed"].map(|name| description.shape.has(name)) {
        [true, false] => Some("secret"),
        [false, true] => Some("renamed"),
        _ => None,
    }
}

impl World {
    pub(super) fn edit_by_sql(
        &mut self,
        copy: usize,
        description: &Description,
    ) -> Option<Prepared> {
        // Only there does each person have at most one row, with all its columns.
        (![Key::Keyless, people::new_numbers()].contains(&description.key)).then_some(())?;
        let (column, person) = (secrets_column(description)?, self.rng.usize(..PEOPLE));
        let old = people::rows(&self.view(copy).head().unwrap().version)
            .remove(&person)
            .and_then(|it| it.cells);
        let cells = self.new_cells(copy, person, old.clone());
        let (text, secret, b) = (cells.text, cells.secret, cells.numbers[1]);
        // An INSERT of literal values is someone saying which set the row is in.
        let private = if secret == "none" { "null" } else { "true" };
        (!self.model.withheld.contains(&person)).then_some(())?;
        let sql = match old {
            Some(_) if self.rng.u8(..4) == 0 => format!("delete from t where id = 'ix{person}'"),
            Some(_) => format!(
                "update t set text = '{text}', {column} = '{secret}', b = {b} where code = 'cx{person}'"
            ),
            None => format!(
                "insert into t(id, code, text, {column}, a, b, _private) values ('ix{person}', 'cx{person}', '{text}', '{secret}', 0, {b}, {private})"
            ),
        };
        let detail = sql.clone();
        let run = move |repo: &_| {
            execute(repo, &sql, &ExecuteOptions::default(), &author(), &mut ArrowResults::default())
        };
        Some(Prepared { detail, ..Prepared::new(self.repo(copy), run) })
    }

    pub(super) fn rename(&mut self, copy: usize, description: &Description) -> Option<Prepared> {
        let old = secrets_column(description)?;
        let new = if old == "secret" { "renamed" } else { "secret" };
        // Records can have a column that a schema which was set does not list.
        let is_taken = self.view(copy).head().unwrap().version.shape("t").unwrap().has(new);
        let foretold = refused_if(description.key == Key::Keyless || is_taken, |it| {
            matches!(it, Error::Refused(_))
        });
        let names = [(old.to_owned(), new.to_owned())];
        Some(Prepared {
            foretold,
            ..Prepared::new(self.repo(copy), move |repo| {
                repo.rename_columns("t", &names, &author())
            })
        })
    }

    /// No query on a site, or on a clone of one, gives what is private.
    pub(super) fn check_queries(&self, copy: usize) {
        let (view, mut found) = (self.view(copy), Markers::default());
        if view.head().unwrap().version.find_type("t").is_some() {
            query(&view, "HEAD", r#"select * from t; select * from "t@*""#, &mut found).unwrap();
        }
        for marker in found.0 {
            assert!(
                !matches!(marker, Marker::Secret(_)) || self.model.allowed.contains(&marker),
                "a query gives {marker:?}"
            );
        }
    }
}
