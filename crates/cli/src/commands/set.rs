use attestory_sql::ExecuteOptions;

use crate::arguments::{CommitArgs, name_and_value};
use crate::context::Context;
use crate::failure::Result;

/// Set some cells of one record
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Its type
    #[arg(value_name = "TYPE")]
    slug: String,

    /// Its id
    #[arg(allow_negative_numbers = true)]
    id: String,

    /// Each value is read by its column's type, and an empty one empties the cell
    #[arg(required = true, value_name = "COL=VALUE", value_parser = name_and_value)]
    cells: Vec<(String, String)>,

    /// Show the diff, and commit nothing
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    commit: CommitArgs,
}

pub(super) fn run(
    Args { slug, id, cells, dry_run, commit }: Args,
    context: &mut Context,
) -> Result {
    let mut options = ExecuteOptions::default();
    options.dry_run = dry_run;
    let ran = attestory_sql::set(&context.repo()?, &slug, &id, &cells, &options, &commit.author())?;
    super::sql::report(&mut context.out, &ran, dry_run)
}
