//! The prompt, which runs each statement as it is typed.

use std::path::PathBuf;
use std::sync::{Arc, Mutex, PoisonError};

use attestory_repo::Cancel;
use rustyline::DefaultEditor;
use rustyline::error::ReadlineError;

use super::{Args, Target};
use crate::failure::{Failure, Result};
use crate::output::Output;

fn history_file() -> Option<PathBuf> {
    let state = std::env::var_os("XDG_STATE_HOME").filter(|it| !it.is_empty()).map(PathBuf::from);
    let folder =
        state.or_else(|| Some(std::env::home_dir()?.join(".local/state")))?.join("attestory");
    std::fs::create_dir_all(&folder).ok().map(|()| folder.join("sql-history"))
}

pub(super) fn run(args: &Args, target: &Target, out: &mut Output) -> Result {
    let failed = |error| Failure::io("the terminal")(std::io::Error::other(error));
    let (mut editor, history) = (DefaultEditor::new().map_err(failed)?, history_file());
    // The prompt works without a history, as on its first use.
    history.iter().for_each(|file| drop(editor.load_history(file)));
    let running = Arc::new(Mutex::new(Cancel::default()));
    let watched = running.clone();
    ctrlc::set_handler(move || watched.lock().unwrap_or_else(PoisonError::into_inner).cancel())
        .map_err(|error| Failure::io("the terminal")(std::io::Error::other(error)))?;

    let version = target.view(args)?.resolve(args.at.as_deref().unwrap_or("HEAD"))?.version;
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
        history.iter().for_each(|file| drop(editor.append_history(file)));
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
