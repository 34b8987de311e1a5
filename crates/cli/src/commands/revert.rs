use attestory_repo::MergeOptions;

use crate::arguments::{CommitArgs, NewRowsArgs};
use crate::context::Context;
use crate::failure::Result;

/// Commit the undoing of an earlier commit
///
/// Later changes stay, and any that collide are conflicts, as in a merge. What is private stays so.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The commit to undo
    rev: String,
    /// If it is a merge, the parent whose side stays
    #[arg(long, value_name = "REV")]
    parent: Option<String>,
    /// Let new columns be public: those that only private records have, or that come as an ignored one goes
    #[arg(long)]
    public_columns: bool,
    #[command(flatten)]
    new_rows: NewRowsArgs,
    #[command(flatten)]
    commit: CommitArgs,
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let mut options = MergeOptions::default();
    (options.parent, options.public_columns) = (args.parent, args.public_columns);
    let reverted = context.repo()?.revert(
        &args.rev,
        &options,
        &args.new_rows.answered_by(args.commit.author()),
    )?;
    super::merge::report(&mut context.out, &reverted)
}
