use crate::arguments::{CommitArgs, require_ids_or_all};
use crate::context::Context;
use crate::failure::Result;
use crate::render;

/// Remove records, or a whole type
///
/// Earlier versions keep them. To erase a record from those too, see `withhold`.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The type
    #[arg(value_name = "TYPE")]
    slug: String,

    /// The records' ids
    #[arg(value_name = "ID", allow_negative_numbers = true)]
    ids: Vec<String>,

    /// Remove the type itself, with all its records
    #[arg(long, conflicts_with = "ids")]
    all: bool,

    #[command(flatten)]
    commit: CommitArgs,
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    require_ids_or_all(&args.ids, args.all)?;
    let (repo, author) = (context.repo()?, args.commit.author());
    let edited = if args.all {
        repo.remove_type(&args.slug, &author)?
    } else {
        repo.remove_records(&args.slug, &args.ids, &author)?
    };
    render::edited(&mut context.out, &edited)
}
