use crate::arguments::SourceArgs;
use crate::context::Context;
use crate::failure::{Failure, Result};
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
    #[arg(long = "type", value_name = "TYPE")]
    slug: Option<String>,

    /// Write the records' changes for programs
    #[arg(long, value_name = "FORMAT", conflicts_with = "stat")]
    format: Option<DiffFormat>,
    /// In CSV, put an apostrophe before text that a spreadsheet would run as a formula
    #[arg(long, requires = "format")]
    escape_formulas: bool,
    #[command(flatten)]
    source: SourceArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum DiffFormat {
    /// A row for each field: type, id, change, field, old, new
    Csv,
    /// A line for each record, as with --json
    Ndjson,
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
    let out = &mut context.out;
    match args.format {
        None if args.stat => render::stat(out, &diff, only),
        Some(DiffFormat::Csv) if out.json => {
            Err(Failure::usage("with --json, standard output has JSON alone"))
        }
        Some(DiffFormat::Csv) => {
            let warnings = diff.write_csv(only, args.escape_formulas, out)?;
            super::export::warn_of_csv(out, warnings);
            Ok(())
        }
        format => {
            out.json |= format.is_some();
            render::diff(out, &diff, only)
        }
    }
}
