//! The prompt, which runs each statement as it is typed.

use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, PoisonError};

use attestory_repo::{Cancel, SiteMemory};
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;
use rustyline::history::{FileHistory, History};

use super::{Args, Target};
use crate::failure::{Failure, Result};
use crate::output::Output;

fn history_file() -> Option<PathBuf> {
    let memory = SiteMemory::of_user();
    attestory_disk::make_private_folder(memory.folder())
        .ok()
        .map(|()| memory.folder().join("sql-history"))
}

/// No erasure reaches the history's file, so that keeps no edit and no statement with text in it.
fn can_be_kept(statement: &str) -> bool {
    let is_edit = |word: &str| {
        ["insert", "replace", "update", "delete"].iter().any(|it| word.eq_ignore_ascii_case(it))
    };
    !statement.contains('\'')
        && !statement.split(|c: char| !c.is_alphanumeric() && c != '_').any(is_edit)
}

/// Adds any statement to the history's file, and leaves there only those that can be kept.
fn update_history(file: &Path, statement: Option<&str>) -> rustyline::Result<()> {
    let (mut stored, mut kept) = (FileHistory::new(), FileHistory::new());
    // There is no file on the first use.
    let _ = stored.load(file);
    for entry in stored.iter().map(String::as_str).chain(statement).filter(|it| can_be_kept(it)) {
        kept.add(entry)?;
    }
    if kept.is_empty() { Ok(std::fs::remove_file(file)?) } else { kept.save(file) }
}

pub(super) fn run(args: &Args, target: &Target, out: &mut Output) -> Result {
    let failed = |error| Failure::io("the terminal")(std::io::Error::other(error));
    let (mut editor, history) = (DefaultEditor::new().map_err(failed)?, history_file());
    // The prompt works without a history, as on its first use.
    history
        .iter()
        .for_each(|file| drop(update_history(file, None).and_then(|()| editor.load_history(file))));
    let running = Arc::new(Mutex::new(Cancel::default()));
    let watched = running.clone();
    ctrlc::set_handler(move || watched.lock().unwrap_or_else(PoisonError::into_inner).cancel())
        .map_err(|error| Failure::io("the terminal")(std::io::Error::other(error)))?;

    let (view, at) = (target.view(args)?, args.at.as_deref().unwrap_or("HEAD"));
    let version = view.last_commit_by(at)?.map_or_else(|| view.resolve(at), Ok)?.version;
    let tables =
        Vec::from_iter(version.types().into_iter().map(|it| it.slug).chain(["_log".into()]));
    let help = format!(
        "the tables are {}; end a statement with a semicolon, which commits any edit, and leave with Ctrl-D",
        tables.join(", ")
    );
    out.note(&help);
    let mut sql = String::new();
    loop {
        match editor.readline(if sql.is_empty() { "sql> " } else { "...> " }) {
            Ok(line)
                if sql.is_empty()
                    && ["exit", "quit", ".exit", ".quit"]
                        .contains(&line.trim().trim_end_matches(';')) =>
            {
                return Ok(());
            }
            Ok(line) if sql.is_empty() && line.starts_with('.') => out.note(&help),
            Ok(line) => sql += &(line + "\n"),
            Err(ReadlineError::Interrupted) => sql.clear(),
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(failed(error)),
        }
        if sql.is_empty() || !attestory_sql::is_complete(&sql) {
            continue;
        }
        editor.add_history_entry(sql.trim_end()).map_err(failed)?;
        history.iter().for_each(|file| drop(update_history(file, Some(sql.trim_end()))));
        let cancel = Cancel::default();
        running.lock().unwrap_or_else(PoisonError::into_inner).clone_from(&cancel);
        out.has_written = false;
        let outcome = args.run_text(&std::mem::take(&mut sql), target, &cancel, out);
        out.finish()?;
        if let Err(failure) = outcome {
            failure.report(out);
        }
    }
}
