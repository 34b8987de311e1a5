use std::io::IsTerminal;
use std::path::PathBuf;

use attestory_formats::{CsvWarnings, Format};
use attestory_repo::{ExportOptions, Exported, View};

use crate::arguments::{CsvArgs, SourceArgs};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::output::Output;
use crate::render::{self, counted};

/// Write a version's records
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The version to read, or the last release of an Underlay repository [default: HEAD, or all]
    #[arg(long, value_name = "REV")]
    at: Option<String>,

    /// One type. A table needs it if there are several
    #[arg(long = "type", value_name = "TYPE")]
    slug: Option<String>,

    /// The format [default: records, unless FILE ends in .csv, .tsv or .parquet]
    #[arg(long, value_name = "FORMAT")]
    format: Option<OutputFormat>,

    /// Leave out what is private
    #[arg(long)]
    public: bool,

    /// Include what is private, in a format that cannot mark it or in an Underlay repository
    #[arg(long, conflicts_with = "public")]
    private: bool,
    #[command(flatten)]
    csv: CsvArgs,

    /// Where to write [default: standard output]
    #[arg(short, long, value_name = "FILE")]
    output: Option<PathBuf>,

    #[command(flatten)]
    source: SourceArgs,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum OutputFormat {
    /// Underlay record lines in key order, with private ones marked
    Records,
    /// The columns in their original order
    Csv,
    /// Likewise, with tabs
    Tsv,
    /// Each record's data on a line
    Ndjson,
    /// Typed columns
    Parquet,
    /// An Underlay repository of the releases and their signed log, in the folder or bucket that -o names
    Underlay,
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let view = args.source.view(context)?;
    if let Some(OutputFormat::Underlay) = args.format {
        return export_underlay(&view, &args, &mut context.out);
    }
    let view = if args.public { view.public_only() } else { view };
    let at = args.at.as_deref().unwrap_or("HEAD");
    let version = render::revision(&mut context.out, &view, at, args.slug.as_deref())?.version;
    let implied = args.output.as_ref().and_then(|path| Format::of_name(&path.to_string_lossy()));
    let mut options = ExportOptions::default();
    options.format = match args.format {
        Some(OutputFormat::Records) => Format::Records,
        Some(OutputFormat::Csv) => Format::Csv,
        Some(OutputFormat::Tsv) => Format::Tsv,
        Some(OutputFormat::Ndjson) => Format::Ndjson,
        Some(OutputFormat::Parquet) => Format::Parquet,
        Some(OutputFormat::Underlay) | None => implied
            .filter(|it| !matches!(it, Format::Ndjson | Format::Json))
            .unwrap_or(Format::Records),
    };
    let is_parquet = args.format.map(|_| options.format == Format::Parquet);
    Failure::check_ending(args.output.as_deref(), is_parquet)?;
    if context.out.json
        && args.output.is_none()
        && !matches!(options.format, Format::Records | Format::Ndjson)
    {
        return Err(Failure::usage("with --json, standard output has JSON alone")
            .hint("add -o FILE, or leave out --json"));
    }
    if options.format == Format::Parquet && args.output.is_none() && std::io::stdout().is_terminal()
    {
        return Err(Failure::usage("Parquet is not text").hint("add -o FILE"));
    }
    (options.slug, options.escape_formulas) = (args.slug, args.csv.escapes_formulas());
    options.private = args.private;
    let is_exported = |slug: &String| options.slug.as_ref().is_none_or(|only| only == slug);
    let has_private =
        version.types().iter().any(|it| it.private.count > 0 && is_exported(&it.slug));
    let exported = context.out.stream(args.output.as_deref(), has_private, |out| {
        Ok(view.export(&version, &options, out)?)
    })?;
    warn(&mut context.out, &exported);
    Ok(())
}

fn export_underlay(view: &View, args: &Args, out: &mut Output) -> Result {
    let (Some(place), None) = (args.output.as_ref().filter(|it| it.as_os_str() != "-"), &args.slug)
    else {
        return Err(Failure::usage("an Underlay repository is a folder of whole versions")
            .hint("give -o DIR, and no --type"));
    };
    let (place, last) = (
        place.to_string_lossy().parse()?,
        args.at.as_ref().map(|at| view.resolve(at)).transpose()?,
    );
    let count = view.export_underlay(&place, last.as_ref(), args.private)?;
    let sets = if args.private { "both sets" } else { "the public sets" };
    out.result(
        serde_json::json!({"releases": count}),
        format_args!("Wrote {sets} of {} to {place}", counted(count as u64, "release")),
    )
}

fn warn(out: &mut Output, exported: &Exported) {
    if exported.types_not_held > 0 {
        out.note(format_args!(
            "left out {} that this clone does not hold",
            counted(exported.types_not_held, "type")
        ));
    }
    if exported.withheld > 0 {
        out.note(format_args!("left out {}", counted(exported.withheld, "withheld record")));
    }
    if exported.nulls > 0 {
        let values = counted(exported.nulls, "value");
        out.warn(format_args!(
            "Parquet cannot tell a null from an absent field ({values}); --format ndjson can"
        ));
    }
    if exported.is_ambiguous {
        out.warn("a column has no name, has spaces around its name, or mixes text with other values, which CSV cannot tell apart; --format ndjson can");
    }
    warn_of_csv(out, exported.csv);
}

pub(super) fn warn_of_csv(out: &mut Output, warnings: CsvWarnings) {
    if warnings.blanks > 0 {
        let values = counted(warnings.blanks, "value");
        out.warn(format_args!("CSV cannot tell an empty string or a null from an absent field ({values}); --format ndjson can"));
    }
    if warnings.empty_rows > 0 {
        let records = counted(warnings.empty_rows, "record");
        out.warn(format_args!("a record with no values is a blank row in CSV, which an import passes over ({records}); --format ndjson keeps it"));
    }
}
