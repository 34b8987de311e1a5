//! Runs a text of any number of statements.

use std::collections::BTreeSet;

use attestory_repo::{Access, Author, Edited, Editor, Error, Repo, Result, Revision, View};

use crate::arrow_results::ArrowResults;
use crate::engine::{Effect, Engine, Limits};
use crate::names::quoted;
use crate::row::{Parameters, Results, Value};
use crate::statements::statements;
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
    /// The values of their parameters.
    pub parameters: Parameters,
    /// Whether a text that looks like a number or a boolean is one, in any column that can take it.
    reads_text: bool,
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

/// Runs queries on a data set or a site. A table whose name has no `@` is read at the `REV` `at`.
pub fn query(view: &View, at: &str, sql: &str, results: &mut dyn Results) -> Result<Ran> {
    query_with(view, at, sql, &Parameters::default(), results)
}

/// Like [`query`], with the values of any parameters.
pub fn query_with(
    view: &View,
    at: &str,
    sql: &str,
    parameters: &Parameters,
    results: &mut dyn Results,
) -> Result<Ran> {
    read_with(Engine::new(Catalog::at(view, at)?, None)?, sql, parameters, results)
}

/// Like [`query_with`], for a revision that has been resolved.
pub fn query_at(
    view: &View,
    at: &Revision,
    sql: &str,
    parameters: &Parameters,
    results: &mut dyn Results,
) -> Result<Ran> {
    read_with(Engine::new(Catalog::new(view, at), None)?, sql, parameters, results)
}

pub(crate) fn read(
    catalog: Catalog,
    limits: Option<Limits>,
    sql: &str,
    results: &mut dyn Results,
) -> Result<Ran> {
    read_with(Engine::new(catalog, limits)?, sql, &Parameters::default(), results)
}

fn read_with(
    engine: Engine,
    sql: &str,
    parameters: &Parameters,
    results: &mut dyn Results,
) -> Result<Ran> {
    let mut script = Script::new(engine, None);
    script.run(sql, parameters, results)?;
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
        (script.reads_text, script.new_rows) = (options.reads_text, author.new_rows);
        match script
            .run(sql, &options.parameters, results)
            .and_then(|()| script.finish(options, author))
        {
            Err(error) if error.is_race() && !script.has_results && attempts < MAX_ATTEMPTS => {}
            // A reader that closes the pipe has all that it wants only if no edit is lost by that.
            Err(Error::Output(source))
                if statements(sql).filter(|it| !it.trim().is_empty()).count() > 1 =>
            {
                return Err(Error::Io {
                    name: "nothing was committed, since the output failed".into(),
                    source,
                });
            }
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
    if cells.is_empty() {
        return Err(Error::BadArgument("no cell is given to set".into()));
    }
    let view = repo.view()?;
    let head = view.head()?;
    let missing = || Error::NoRecord { slug: slug.into(), id: id.into() };
    head.version.require_data(&head.version.find_record(slug, id)?.ok_or_else(missing)?)?;
    let table = Catalog::new(&view, &head).of_type(slug)?;
    if let Some((name, _)) =
        cells.iter().find(|it| cells.iter().filter(|other| other.0 == it.0).count() > 1)
    {
        return Err(Error::BadArgument(format!("the column {name:?} is set twice")));
    }
    let mut options = ExecuteOptions { reads_text: true, ..options.clone() };
    options.parameters.set("id", Value::Text(id));
    let assignment = |(at, (name, text)): (usize, &(String, String))| {
        let column = table.columns.iter().find(|it| it.member() == Some(name));
        options.parameters.set(
            &format!("cell{at}"),
            if text.is_empty() { Value::Null } else { Value::Text(text) },
        );
        format!("{} = :cell{at}", quoted(column.map_or(name, |it| &it.sql_name)))
    };
    let assignments = Vec::from_iter(cells.iter().enumerate().map(assignment)).join(", ");
    let sql = format!("UPDATE {} SET {assignments} WHERE _id = :id", quoted(&table.name));
    execute(repo, &sql, &options, author, &mut ArrowResults::default())
}

struct Script<'a> {
    engine: Engine,
    /// There is none if nothing may be changed.
    repo: Option<&'a Repo>,
    /// There is none until a statement edits.
    editor: Option<Editor>,
    has_results: bool,
    reads_text: bool,
    /// The set for derived rows that are in question.
    new_rows: Option<Access>,
    withheld: BTreeSet<String>,
}

impl<'a> Script<'a> {
    fn new(engine: Engine, repo: Option<&'a Repo>) -> Self {
        let (editor, has_results, reads_text, new_rows, withheld) = Default::default();
        Self { engine, repo, editor, has_results, reads_text, new_rows, withheld }
    }

    fn run(&mut self, sql: &str, parameters: &Parameters, results: &mut dyn Results) -> Result<()> {
        if sql.len() > MAX_SCRIPT_BYTES || sql.contains('\0') {
            let problem =
                format!("SQL is text of at most {} MiB, with no zero byte", MAX_SCRIPT_BYTES >> 20);
            return Err(Error::Query { problem, hint: None });
        }
        for statement in statements(sql) {
            let Some(effect) = self.engine.examine(statement)? else { continue };
            let starts_editing = effect != Effect::Reads && self.editor.is_none();
            if starts_editing {
                let problem = "this can only read: no edit is made in a check, on a site, at another version or on the public set alone".into();
                self.editor =
                    Some(self.repo.ok_or(Error::Query { problem, hint: None })?.editor()?);
            }
            // A run of plain insertions is taken in one step.
            let can_join = effect == Effect::OnlyInserts && !self.engine.edits().are_derived;
            let has_updates = self.engine.edits().updates.is_some();
            if starts_editing || has_updates || !can_join && self.engine.edits().pending.is_some() {
                self.apply_edits()?;
                self.engine.examine(statement)?;
            }
            self.engine.edits().reads_text = self.reads_text;
            self.engine.edits().are_derived = effect == Effect::Derives;
            self.has_results |= self.engine.run(statement, parameters, results)?;
        }
        Ok(())
    }

    /// Gives the editor the edits so far, and goes on from the version that they make.
    fn apply_edits(&mut self) -> Result<()> {
        let Some(editor) = &mut self.editor else { return Ok(()) };
        let edits = std::mem::take(&mut *self.engine.edits());
        self.withheld.extend(self.engine.withheld());
        edits.updates.map_or(Ok(()), |updates| editor.set_cells(updates.edits))?;
        if let Some(pending) = edits.pending {
            pending.give_to(|records| match edits.are_derived {
                true => editor.apply_derived(records, self.new_rows),
                false => editor.apply(records),
            })?;
        }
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
        withheld
            .into_iter()
            .map(|slug| format!("left out the withheld records of {slug}"))
            .chain(self.engine.notices())
            .collect()
    }
}
