use attestory_repo::internal::path_name;
use attestory_repo::{Diff, Error, Revision, Version, View};
use serde_json::json;

use crate::arguments::{CsvArgs, SourceArgs};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::output::Output;
use crate::render;

/// Show what changed, by record and field
///
/// With no REV it shows the last commit, and with one it compares that with HEAD. A...B shows what B
/// has changed since it parted from A, which is what merging it would bring. A renamed column is followed.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The old version, or both as A..B or A...B
    #[arg(value_name = "A")]
    old: Option<String>,

    /// The new version [default: HEAD]
    #[arg(value_name = "B")]
    new: Option<String>,

    /// Only count the records, and the changes in each column
    #[arg(long)]
    stat: bool,

    /// Only this type
    #[arg(long = "type", value_name = "TYPE")]
    slug: Option<String>,

    /// Only these columns, and the records that differ in them
    #[arg(long, value_name = "COL,…", value_delimiter = ',')]
    columns: Vec<String>,

    /// In JSON, add a line for any change to the metadata
    #[arg(long)]
    metadata: bool,

    /// Write the records' changes for programs
    #[arg(long, value_name = "FORMAT", conflicts_with = "stat")]
    format: Option<DiffFormat>,
    #[command(flatten)]
    csv: CsvArgs,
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
    let (old, new) = revisions(&args, &view, &mut context.out)?;
    if old.misses_private_records() || new.version.misses_private_records() {
        context.out.note("this copy lacks the private records of one version, so only public records are compared");
    }
    let (mut diff, only) = (old.diff(&new.version).following_renames(), args.slug.as_deref());
    if let Some(slug) = only.filter(|slug| old.find_type(slug).is_none()) {
        new.version.type_info(slug)?;
    }
    if !args.columns.is_empty() {
        check_columns(&diff, only, &args.columns)?;
        diff = diff.of_columns(&args.columns);
    }
    let out = &mut context.out;
    match args.format {
        None if args.stat => stat(out, &diff, only),
        Some(DiffFormat::Csv) if out.json => {
            Err(Failure::usage("with --json, standard output has JSON alone"))
        }
        Some(DiffFormat::Csv) => {
            let warnings = diff.write_csv(only, args.csv.escapes_formulas(), out)?;
            super::export::warn_of_csv(out, warnings);
            Ok(())
        }
        format => {
            out.json |= format.is_some();
            match &diff.metadata()[..] {
                [_, ..] if out.json && args.metadata => out.data(metadata_json(&diff))?,
                [_, ..] if out.json => {
                    out.note("the metadata changed too, and --metadata adds a line for that")
                }
                _ => {}
            }
            render::diff(out, &diff, only)
        }
    }
}

fn revisions(args: &Args, view: &View, out: &mut Output) -> Result<(Version, Revision)> {
    let Some(old) = &args.old else {
        let new = render::revision(out, view, "HEAD", None)?;
        if let Some(parent) = view
            .parent(&new.commit)?
            .filter(|_| new.commit.parents.len() > 1 && view.branch().is_some())
        {
            out.note(format_args!("this is a merge, and is compared with {parent:.12}"));
        }
        return Ok((view.version_before(&new)?, new));
    };
    let side = |rev: &str| view.resolve_side(rev, args.slug.as_deref());
    // A branch's name can have dots in it.
    let is_range = args.new.is_none() && side(old).is_err();
    let [old, new] = match is_range.then(|| view.resolve_range(old, side)).transpose()?.flatten() {
        Some(ends) => ends,
        None => [side(old)?, side(args.new.as_deref().unwrap_or("HEAD"))?],
    };
    [&old, &new].into_iter().try_for_each(|it| render::warn_if_retracted(out, view, it))?;
    Ok((old.version, new))
}

/// A misspelt name would show no changes.
fn check_columns(diff: &Diff, only: Option<&str>, columns: &[String]) -> Result {
    let (mut known, [_, new]) = (Vec::new(), diff.versions());
    for version in diff.versions() {
        for info in version.types().iter().filter(|it| only.is_none_or(|only| only == it.slug)) {
            let mut description = version.description(&info.slug)?;
            if !description.inferred && !columns.iter().all(|it| description.shape.has(it)) {
                description.shape.absorb(&version.shape(&info.slug)?);
            }
            let renamed = version.column_map(&info.slug, new)?.description(&description);
            let names = Vec::from_iter(
                renamed.shape.columns().map(String::from).filter(|it| !known.contains(it)),
            );
            known.extend(names);
        }
    }
    let Some(name) = columns.iter().find(|name| !known.contains(name)) else { return Ok(()) };
    Err(Error::NoColumn { slug: only.unwrap_or("the data set").into(), name: name.clone(), known }
        .into())
}

fn metadata_json(diff: &Diff) -> serde_json::Value {
    let [old, new] = diff.versions().map(|it| it.root().metadata.clone().unwrap_or_default());
    let fields = render::fields_json(&diff.metadata());
    json!({"metadata": true, "change": "changed", "old": old, "new": new, "fields": fields})
}

fn stat(out: &mut Output, diff: &Diff, only: Option<&str>) -> Result {
    if out.json {
        let mut value = render::stat_json(diff, only)?;
        value["columns"] = json!({});
        for slug in render::changed_types(diff, only) {
            if value["types"][&slug]["changed"] != 0 {
                value["columns"][&slug] = json!(diff.column_counts(&slug)?);
            }
        }
        return out.data(value);
    }
    render::surroundings(out, diff, only, false)?;
    render::totals_with(out, diff, only, |out, slug| {
        let mut counts = diff.column_counts(slug)?.into_iter();
        counts.try_for_each(|(name, count)| {
            out.line(format_args!("    {}: {count} changed", path_name(&[name])))
        })
    })
}
