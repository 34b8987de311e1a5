use attestory_repo::{Access, Error};

use crate::arguments::SourceArgs;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::render;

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
    let view = args.source.view(context)?;
    let version = render::revision(&mut context.out, &view, &args.at, Some(&args.slug))?.version;
    let Some(record) = version.find_record(&args.slug, &args.id)? else {
        // A site would have to give all of its log to say why.
        let known = if args.source.from.is_none() { view.withholdings()? } else { Vec::new() };
        let erasure = known.into_iter().rfind(|it| it.record() == Some((&args.slug, &args.id)));
        return Err(Failure::from(match erasure {
            Some(it) => {
                Error::Withheld { what: format!("{} {:?}", args.slug, args.id), reason: it.reason }
            }
            None => Error::NoRecord { slug: args.slug, id: args.id },
        }));
    };
    context.out.data(version.require_data(&record)?)?;
    if record.access == Access::Private {
        context.out.note("this record is private");
    }
    Ok(())
}
