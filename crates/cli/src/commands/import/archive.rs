//! Reports the import of an archive.

use std::collections::HashSet;

use attestory_repo::{ImportedArchive, ImportedSnapshot, Outcome, Stat};
use serde_json::json;

use crate::failure::Result;
use crate::output::{CHANGED, Output, PLAIN};
use crate::render::counted;
use crate::wording::CommandLine;

/// Of a long archive, only so many of the first commits are listed.
const LISTED: usize = 50;
const MAX_NOTES: usize = 20;

fn word(outcome: &Outcome) -> &'static str {
    match outcome {
        Outcome::Added { .. } => "committed",
        Outcome::Unchanged => "unchanged",
        Outcome::Known => "known",
        Outcome::Refused(_) => "refused",
        _ => "older",
    }
}

pub(super) fn report(out: &mut Output, archive: &ImportedArchive, is_dry_run: bool) -> Result {
    archive.notes.iter().for_each(|note| out.note(note));
    let (mut listed, mut noted, mut hinted) = (0, HashSet::new(), HashSet::new());
    let types = archive.snapshots.iter().flat_map(|it| match &it.outcome {
        Outcome::Added { types, .. } => &types[..],
        _ => &[],
    });
    let slugs = HashSet::<_>::from_iter(types.map(|it| &it.slug));
    for ImportedSnapshot { name, as_of, outcome, .. } in &archive.snapshots {
        match outcome {
            Outcome::Added { commit, stats, types, notes, .. } => {
                types
                    .iter()
                    .filter(|it| it.is_new)
                    .try_for_each(|it| super::describe(out, it, false))?;
                for note in notes {
                    if noted.len() < MAX_NOTES && noted.insert(note) {
                        out.note(format_args!("as of {as_of}, {note}"));
                    }
                }
                listed += 1;
                if !out.json && (listed <= LISTED || is_dry_run) {
                    let mut total = Stat::default();
                    stats.values().for_each(|stat| total += *stat);
                    let changes = types.iter().map(|it| it.schema_changes.len() as u64).sum();
                    let columns = if changes > 0 {
                        format!("; {} to columns", counted(changes, "change"))
                    } else {
                        String::new()
                    };
                    let slug = match &types[..] {
                        [only] if slugs.len() > 1 => format!("{}: ", only.slug),
                        _ => String::new(),
                    };
                    let commit = if is_dry_run { String::new() } else { format!("{commit:.12} ") };
                    out.styled(&[
                        (CHANGED, &commit),
                        (PLAIN, &format_args!("{as_of}  {slug}{total}{columns}")),
                    ])?;
                }
            }
            Outcome::Refused(error) => {
                let cause = error.to_string();
                let subject =
                    if cause.starts_with(name) { String::new() } else { format!("{name}: ") };
                out.warn(format_args!("passed over {subject}{cause}"));
                let hints = error.remedies().into_iter().filter(|it| hinted.insert(it.clone()));
                hints.for_each(|hint| out.note(hint.worded(&CommandLine)));
            }
            _ => {}
        }
    }
    summarise(out, &archive.snapshots, is_dry_run)
}

fn summarise(out: &mut Output, snapshots: &[ImportedSnapshot], is_dry_run: bool) -> Result {
    let with =
        |wanted: &'static str| snapshots.iter().filter(move |it| word(&it.outcome) == wanted);
    let [added, unchanged, known, refused, older] =
        ["committed", "unchanged", "known", "refused", "older"].map(|it| with(it).count());
    if let Some(first) = with("older").next() {
        let count = counted(older as u64, "snapshot");
        out.note(format_args!("passed over {count} dated before the last one imported, starting with {}; a snapshot that was refused, or came late, cannot be added in between", first.name));
    }
    if out.json {
        let describe = |ImportedSnapshot { name, as_of, outcome, .. }: &ImportedSnapshot| {
            let mut value = json!({"name": name, "asOf": as_of, "outcome": word(outcome)});
            match outcome {
                Outcome::Added { commit, stats, .. } => {
                    (value["commit"], value["types"]) =
                        (json!((!is_dry_run).then_some(commit)), json!(stats))
                }
                Outcome::Refused(error) => value["cause"] = json!(error.to_string()),
                _ => {}
            }
            value
        };
        let snapshots = Vec::from_iter(snapshots.iter().map(describe));
        return out.data(json!({"committed": added, "unchanged": unchanged, "known": known, "refused": refused, "older": older, "snapshots": snapshots}));
    }
    let others = [
        (unchanged, "changed nothing"),
        (known, "had been imported before"),
        (refused, "refused"),
        (older, "too old"),
    ];
    let others = Vec::from_iter(
        others
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{count} {what}")),
    );
    let others = if others.is_empty() {
        String::new()
    } else {
        format!(" Passed over: {}.", others.join(", "))
    };
    let commit_of = |it: &ImportedSnapshot| {
        if let Outcome::Added { commit, .. } = it.outcome { Some(commit) } else { None }
    };
    let commits = HashSet::<_>::from_iter(snapshots.iter().filter_map(commit_of)).len();
    out.line(format_args!(
        "{} {} from {}.{others}",
        if is_dry_run { "This would add" } else { "Added" },
        counted(commits as u64, "commit"),
        counted(snapshots.len() as u64, "snapshot")
    ))
}
