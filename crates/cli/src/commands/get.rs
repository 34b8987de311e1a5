use attestory_repo::{Access, Error};

use crate::arguments::SourceArgs;
use crate::context::Context;
use crate::failure::Result;

/// Print one record in its canonical form
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Its type
    #[arg(value_name = "TYPE")]
    slug: String,

    /// Its id
    #[arg(allow_negative_numbers = true)]
    id: String,

    /// The version to read
    #[arg(long, value_name = "REV", default_value = "HEAD")]
    at: String,

    #[command(flatten)]
    source: SourceArgs,
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let version = args.source.view(context)?.resolve(&args.at)?.version;

    let record = version
        .find_record(&args.slug, &args.id)?
        .ok_or(Error::NoRecord { slug: args.slug, id: args.id })?;
    context.out.data(version.require_data(&record)?)?;
    if record.access == Access::Private {
        context.out.note("this record is private");
    }
    Ok(())
}
