use attestory_repo::{Conflict, Conflicts, ErrorKind, MergeOptions, Merged};
use serde_json::json;

use crate::arguments::{CommitArgs, NewRowsArgs};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::output::Output;
use crate::render::{self, counted};

/// Bring another branch's changes into this one
///
/// It merges by record, and then by field. If the sides conflict, the branch stays where it is
/// until `resolve` has settled every conflict.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// What to merge
    #[arg(required_unless_present = "abort")]
    rev: Option<String>,
    /// Drop the merge or revert that has conflicts
    #[arg(long, conflicts_with = "rev")]
    abort: bool,
    /// Let new columns be public: those that only private records have, or that come as an ignored one goes
    #[arg(long)]
    public_columns: bool,
    /// Show what would change, or the conflicts, and change nothing
    #[arg(long, conflicts_with = "abort")]
    dry_run: bool,
    #[command(flatten)]
    new_rows: NewRowsArgs,
    #[command(flatten)]
    commit: CommitArgs,
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let (repo, out) = (context.repo()?, &mut context.out);
    let Some(rev) = args.rev else {
        repo.abort_merge()?;
        return out.result(json!({"aborted": true}), "Dropped the merge. The branch is as it was.");
    };
    let mut options = MergeOptions::default();
    (options.public_columns, options.dry_run) = (args.public_columns, args.dry_run);
    match repo.merge(&rev, &options, &args.new_rows.answered_by(args.commit.author()))? {
        Merged::Done(edited) if args.dry_run => render::dry_run(out, &edited),
        Merged::Stopped(conflicts) if args.dry_run => {
            if out.json {
                out.data(
                    json!({"commit": null, "conflicts": conflicts.count, "first": conflicts.first}),
                )?;
            }
            let list = listed(&conflicts, |it| it.in_detail(&rev));
            Err(Failure::refusal(
                ErrorKind::NotReady,
                format_args!("it would stop at {}{list}", counted(conflicts.count, "conflict")),
            ))
        }
        merged => report(out, &merged),
    }
}

pub(super) fn report(out: &mut Output, merged: &Merged) -> Result {
    match merged {
        Merged::Done(edited) => render::edited(out, edited),
        Merged::Stopped(conflicts) => {
            if out.json {
                out.data(json!({"commit": null, "conflicts": conflicts.count}))?;
            }
            Err(refusal(conflicts))
        }
    }
}

fn listed(
    Conflicts { count, first, .. }: &Conflicts,
    describe: impl Fn(&Conflict) -> String,
) -> String {
    let list: String = first.iter().map(|conflict| format!("\n  {}", describe(conflict))).collect();
    list + if *count > first.len() as u64 { "\n  …" } else { "" }
}

/// Conflicts are an answer of "no".
pub(super) fn refusal(conflicts: &Conflicts) -> Failure {
    refusal_with(conflicts, Conflict::to_string)
}

pub(super) fn refusal_with(
    conflicts: &Conflicts,
    describe: impl Fn(&Conflict) -> String,
) -> Failure {
    let (count, list) = (counted(conflicts.count, "conflict"), listed(conflicts, describe));
    Failure::refusal(ErrorKind::NotReady, format_args!("{count}, so the branch has not moved{list}"))
        .hint("`attestory conflicts` shows both sides, `attestory resolve` settles them, and `attestory merge --abort` gives up")
}
