use attestory_repo::Access;

use crate::arguments::{CommitArgs, Set, require_ids_or_all};
use crate::context::Context;
use crate::failure::Result;
use crate::render;

/// Make records, or a whole type, public or private
///
/// Private records never go to a site. A record stays private until someone says otherwise.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The set to move them to
    set: Set,

    /// The type
    #[arg(value_name = "TYPE")]
    slug: String,

    /// The records' ids
    #[arg(value_name = "ID", allow_negative_numbers = true)]
    ids: Vec<String>,

    /// Move the type itself, with all its records
    #[arg(long, conflicts_with = "ids")]
    all: bool,

    #[command(flatten)]
    commit: CommitArgs,
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let access = Access::from(args.set);
    require_ids_or_all(&args.ids, args.all)?;
    let (repo, author) = (context.repo()?, args.commit.author());
    let edited = if args.all {
        repo.set_type_access(access, &args.slug, &author)?
    } else {
        repo.set_record_access(access, &args.slug, &args.ids, &author)?
    };
    render::edited(&mut context.out, &edited)
}
