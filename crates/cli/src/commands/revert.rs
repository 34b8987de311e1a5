use crate::arguments::CommitArgs;
use crate::context::Context;
use crate::failure::Result;

/// Commit the undoing of an earlier commit
///
/// Later changes stay, and any that collide are conflicts, as in a merge. What is private stays so.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The commit to undo
    rev: String,
    #[command(flatten)]
    commit: CommitArgs,
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let reverted = context.repo()?.revert(&args.rev, &args.commit.author())?;
    super::merge::report(&mut context.out, &reverted)
}
