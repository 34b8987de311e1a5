use crate::arguments::CommitArgs;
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

    /// The records' ids [default: the type itself, with all its records]
    #[arg(value_name = "ID", allow_negative_numbers = true)]
    ids: Vec<String>,

    #[command(flatten)]
    commit: CommitArgs,
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let (repo, author) = (context.repo()?, args.commit.author());
    let edited = match &args.ids[..] {
        [] => repo.remove_type(&args.slug, &author)?,
        ids => repo.remove_records(&args.slug, ids, &author)?,
    };
    render::edited(&mut context.out, &edited)
}
