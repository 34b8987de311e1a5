//! Runs a text of any number of statements.

use std::collections::BTreeSet;

use attestory_repo::{Author, Edited, Editor, Error, Repo, Result, View};

use crate::collected::Collected;
use crate::engine::{Effect, Engine, Limits, ends_statement};
use crate::names::quoted;
use crate::row::Results;
use crate::tables::Catalog;

/// The longest text that is run.
pub const MAX_SCRIPT_BYTES: usize = 64 << 20;
/// An edit starts again so many times at most, if other writers keep moving the branch.
const MAX_ATTEMPTS: usize = 100;

/// How to run statements that may edit.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct ExecuteOptions {
    /// Whether to stop short of committing.
    pub dry_run: bool,
}

/// What came of some statements, apart from their results.
#[derive(Default)]
#[non_exhaustive]
pub struct Ran {
    /// What the user should know, a sentence each.
    pub notes: Vec<String>,
    /// The commit and its changes, if any statement was an edit.
    pub edited: Option<Edited>,
}

/// Whether a text ends with a whole statement and its semicolon.
pub fn is_complete(text: &str) -> bool {
    ends_statement(text)
}

fn statements(mut script: &str) -> Result<impl Iterator<Item = &str>> {
    if script.len() > MAX_SCRIPT_BYTES || script.contains('\0') {
        let problem =
            format!("SQL is text of at most {} MiB, with no zero byte", MAX_SCRIPT_BYTES >> 20);
        return Err(Error::Query { problem, hint: None });
    }
    Ok(std::iter::from_fn(move || {
        let mut ends = script.match_indices(';').map(|(at, _)| at + 1);
        let end = ends.find(|&end| ends_statement(&script[..end])).unwrap_or(script.len());
        let statement;
        (statement, script) = script.split_at(end);
        Some(statement).filter(|it| !it.is_empty())
    }))
}

/// Runs queries on a data set or a site. A table whose name has no `@` is read at the `REV` `at`.
pub fn query(view: &View, at: &str, sql: &str, results: &mut dyn Results) -> Result<Ran> {
    read(Catalog::new(view, &view.resolve(at)?), None, sql, results)
}

pub(crate) fn read(
    catalog: Catalog,
    limits: Option<Limits>,
    sql: &str,
    results: &mut dyn Results,
) -> Result<Ran> {
    let mut script = Script::new(Engine::new(catalog, limits)?, None);
    script.run(sql, results)?;
    Ok(Ran { notes: script.notes(), edited: None })
}

/// Runs statements on the head of the current branch. Each sees the edits of those before it. The
/// edits make one commit, or if any statement fails, none.
pub fn execute(
    repo: &Repo,
    sql: &str,
    options: &ExecuteOptions,
    author: &Author,
    results: &mut dyn Results,
) -> Result<Ran> {
    let mut attempts = 0;
    loop {
        let view = repo.view()?;
        let mut script =
            Script::new(Engine::new(Catalog::new(&view, &view.head()?), None)?, Some(repo));
        attempts += 1;
        match script.run(sql, results).and_then(|()| script.finish(options, author)) {
            Err(error) if error.is_race() && !script.has_results && attempts < MAX_ATTEMPTS => {}
            edited => return Ok(Ran { edited: edited?, notes: script.notes() }),
        }
    }
}

/// Sets some cells of one record, as one commit. Each text is read by its column's type, and an
/// empty one leaves the cell with no value.
pub fn set(
    repo: &Repo,
    slug: &str,
    id: &str,
    cells: &[(String, String)],
    options: &ExecuteOptions,
    author: &Author,
) -> Result<Ran> {
    let view = repo.view()?;
    let head = view.head()?;
    let missing = || Error::NoRecord { slug: slug.into(), id: id.into() };
    head.version.require_data(&head.version.find_record(slug, id)?.ok_or_else(missing)?)?;
    let table = Catalog::new(&view, &head).of_type(slug)?;
    let literal = |text: &str| format!("CAST(x'{}' AS TEXT)", const_hex::encode(text));
    let assignment = |(name, text): &(String, String)| {
        let column = table.columns.iter().find(|it| it.member() == Some(name));
        let value = if text.is_empty() { "NULL".into() } else { literal(text) };
        format!("{} = {value}", quoted(column.map_or(name, |it| &it.sql_name)))
    };
    let assignments = Vec::from_iter(cells.iter().map(assignment)).join(", ");
    let sql =
        format!("UPDATE {} SET {assignments} WHERE _id = {}", quoted(&table.name), literal(id));
    execute(repo, &sql, options, author, &mut Collected::default())
}

struct Script<'a> {
    engine: Engine,
    /// There is none if nothing may be changed.
    repo: Option<&'a Repo>,
    /// There is none until a statement edits.
    editor: Option<Editor>,
    has_results: bool,
    withheld: BTreeSet<String>,
    kept_private: BTreeSet<String>,
}

impl<'a> Script<'a> {
    fn new(engine: Engine, repo: Option<&'a Repo>) -> Self {
        let (withheld, kept_private) = Default::default();
        Self { engine, repo, editor: None, has_results: false, withheld, kept_private }
    }

    fn run(&mut self, sql: &str, results: &mut dyn Results) -> Result<()> {
        for statement in statements(sql)? {
            let Some(effect) = self.engine.examine(statement)? else { continue };
            let starts_editing = effect != Effect::Reads && self.editor.is_none();
            if starts_editing {
                let problem =
                    "this can only read: an edit is made on the head of a data set's branch".into();
                self.editor =
                    Some(self.repo.ok_or(Error::Query { problem, hint: None })?.editor()?);
            }
            // A run of plain insertions is taken in one step.
            if starts_editing || effect != Effect::OnlyInserts && self.engine.has_edits() {
                self.apply_edits()?;
                self.engine.examine(statement)?;
            }
            self.has_results |= self.engine.run(statement, results)?;
        }
        Ok(())
    }

    /// Gives the editor the edits so far, and goes on from the version that they make.
    fn apply_edits(&mut self) -> Result<()> {
        let Some(editor) = &mut self.editor else { return Ok(()) };
        let edits = self.engine.take_edits();
        self.withheld.extend(self.engine.withheld());
        self.kept_private.extend(edits.kept_private);
        edits.pending.map(|pending| pending.apply_to(editor)).transpose()?;
        self.engine = Engine::new(Catalog::new(editor.view(), editor.revision()), None)?;
        Ok(())
    }

    fn finish(&mut self, options: &ExecuteOptions, author: &Author) -> Result<Option<Edited>> {
        self.apply_edits()?;
        let conclude = |editor: Editor| match options.dry_run {
            true => editor.dry_run(),
            false => editor.commit(author),
        };
        self.editor.take().map(conclude).transpose()
    }

    fn notes(&self) -> Vec<String> {
        let withheld =
            BTreeSet::from_iter(self.withheld.iter().cloned().chain(self.engine.withheld()));
        let withheld =
            withheld.into_iter().map(|slug| format!("left out what is withheld of {slug}"));
        let private = self.kept_private.iter().map(|slug| {
            format!("the new records of {slug} are private, since the statement read private ones; setting _private says otherwise")
        });
        withheld.chain(private).collect()
    }
}
