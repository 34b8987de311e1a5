use attestory_repo::{Conflicts, ErrorKind, MergeOptions, Merged};
use serde_json::json;

use crate::arguments::CommitArgs;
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
    /// Let a public schema name columns that only private records have
    #[arg(long)]
    public_columns: bool,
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
    options.public_columns = args.public_columns;
    report(out, &repo.merge(&rev, &options, &args.commit.author())?)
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

/// Conflicts are an answer of "no".
pub(super) fn refusal(Conflicts { count, first, .. }: &Conflicts) -> Failure {
    let list: String = first.iter().map(|conflict| format!("\n  {conflict}")).collect();
    let more = if *count > first.len() as u64 { "\n  …" } else { "" };
    Failure::refusal(ErrorKind::NotReady, format_args!("{}, so the branch has not moved{list}{more}", counted(*count, "conflict")))
        .hint("`attestory conflicts` shows both sides, `attestory resolve` settles them, and `attestory merge --abort` gives up")
}
