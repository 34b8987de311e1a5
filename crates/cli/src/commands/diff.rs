use crate::arguments::SourceArgs;
use crate::context::Context;
use crate::failure::Result;
use crate::render;

/// Show what changed, by record and field
///
/// With no REV it shows the last commit, and with one it compares that with HEAD.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The old version
    #[arg(value_name = "A")]
    old: Option<String>,

    /// The new version
    #[arg(value_name = "B", default_value = "HEAD")]
    new: String,

    /// Only count the records
    #[arg(long)]
    stat: bool,

    /// Only this type
    #[arg(long = "type", value_name = "T")]
    slug: Option<String>,

    #[command(flatten)]
    source: SourceArgs,
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let view = args.source.view(context)?;
    let new = view.resolve(&args.new)?;
    if args.old.is_none()
        && new.commit.parents.len() > 1
        && view.branch().is_some()
        && let Some(parent) = view.parent(&new.commit)?
    {
        context.out.note(format_args!("this is a merge, and is compared with {parent:.12}"));
    }
    let old = args
        .old
        .map_or_else(|| view.version_before(&new), |old| Ok(view.resolve(&old)?.version))?;
    let (diff, only) = (old.diff(&new.version), args.slug.as_deref());
    if let Some(slug) = only.filter(|slug| old.find_type(slug).is_none()) {
        new.version.type_info(slug)?;
    }
    if args.stat {
        render::stat(&mut context.out, &diff, only)
    } else {
        render::diff(&mut context.out, &diff, only)
    }
}
