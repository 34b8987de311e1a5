mod archive;
mod reading;

use std::path::PathBuf;

use attestory_formats::{Input, Key, ReadOptions};
use attestory_repo::internal;
use attestory_repo::{
    Archive, ArchiveOptions, Edited, ImportOptions, ImportedType, Merged, open_source,
};

use self::reading::ReadingArgs;
pub(super) use self::reading::SpellingArgs;
use crate::arguments::{CommitArgs, NewRowsArgs, read_schema};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::output::Output;
use crate::render;

/// Commit files as the whole of their types, as an update to them, or as their history
///
/// It reads xlsx, ods, Parquet and SQLite; and CSV, TSV, NDJSON, Underlay record lines, JSON or YAML, plain
/// or in gzip, zstd, xz or bzip2. A zip file, a folder or a database gives a type for each table. It
/// works out the delimiter, the header, the key and the column types, and refuses what is ambiguous.
/// If any row is refused, nothing is committed, unless --rejects is given.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The files, folders or http(s) addresses, or - for standard input
    #[arg(required = true, value_name = "FILE")]
    files: Vec<PathBuf>,

    /// The records' type [default: each file's stem]
    #[arg(long = "type", value_name = "TYPE")]
    slug: Option<String>,

    /// The columns that identify a row. They are remembered. With several tables, repeat it as TYPE=COL,… [default: chosen from the data]
    #[arg(long, value_name = "COL,…")]
    key: Vec<String>,

    /// The rows have no key, and may repeat
    #[arg(long, conflicts_with = "key")]
    keyless: bool,

    /// A JSON Schema to enforce from now on, in place of an inferred one
    #[arg(long, value_name = "FILE")]
    schema: Option<PathBuf>,

    /// Add and replace records, and keep the others
    #[arg(long)]
    update: bool,

    /// Like --update, but set only the columns that the file has
    #[arg(long)]
    patch: bool,

    /// Write the refused rows there with their causes, and commit the rest. Their records stay as they were
    #[arg(long, value_name = "FILE")]
    rejects: Option<PathBuf>,

    /// Accept a source that looks cut short, or that would remove most records, a column, a table or a correction
    #[arg(long)]
    force: bool,

    /// Show the diff, and commit nothing
    #[arg(long)]
    dry_run: bool,

    #[command(flatten)]
    new_rows: NewRowsArgs,
    #[command(flatten)]
    commit: CommitArgs,

    /// Make a commit for each date in the files' names, with a type for each series of files. Run again, it adds only what is new
    #[arg(long, group = "archive", conflicts_with_all = ["date", "rejects"], help_heading = "History")]
    each: bool,

    /// With --each, take one long table whose column says which snapshot each row is from
    #[arg(long, value_name = "COL", requires = "each", help_heading = "History")]
    date_column: Option<String>,

    /// The same from the history of each FILE in this git repository, with its authors and messages
    #[arg(long, value_name = "REPO", group = "archive", conflicts_with_all = ["date", "rejects"], help_heading = "History")]
    git: Option<PathBuf>,

    /// Pass over a snapshot that is refused, and list it
    #[arg(long, requires = "archive", help_heading = "History")]
    skip_refused: bool,

    /// Commit to this branch, which has the source as it comes, and then merge that, so that corrections stay. It is remembered
    #[arg(long, value_name = "BRANCH", help_heading = "Corrections")]
    via: Option<String>,

    /// Where the source has changed a corrected cell, keep the correction with a note, and do not stop
    #[arg(long, help_heading = "Corrections")]
    keep_corrections: bool,

    /// Make the rows private, and a new type private as a whole
    #[arg(long, help_heading = "Privacy")]
    private: bool,

    /// The column that says whether a row is private. It is remembered, and does not become data
    #[arg(long, value_name = "COL", help_heading = "Privacy")]
    private_column: Option<String>,

    /// Let new columns be public: those that only private rows have, or that come as an ignored one goes
    #[arg(long, help_heading = "Privacy")]
    public_columns: bool,

    #[command(flatten)]
    reading: ReadingArgs,
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let (repo, author, mut options) = (
        context.repo()?,
        args.new_rows.answered_by(args.commit.author()),
        ImportOptions::default(),
    );
    options.read = args.reading.into_options();
    (options.read.slug, options.read.private_column, options.read.scratch) =
        (args.slug, args.private_column, internal::scratch_folder(&repo).map(PathBuf::from));
    options.read.key = args.keyless.then_some(Key::Keyless);
    (options.update, options.patch, options.force, options.dry_run) =
        (args.update, args.patch, args.force, args.dry_run);
    (options.private, options.public_columns, options.rejects) =
        (args.private, args.public_columns, args.rejects);
    options.schema = args.schema.as_deref().map(read_schema).transpose()?.map(Into::into);
    (options.branch, options.keep_corrections) = (args.via, args.keep_corrections);

    let archive = match (args.git, args.date_column, &args.files[..]) {
        (Some(repository), _, paths) => Some(Archive::GitFiles { repository, paths: paths.into() }),
        (_, Some(column), [path]) => Some(Archive::Column { path: path.clone(), column }),
        (_, Some(_), _) => return Err(Failure::usage("--date-column takes one file")),
        _ => args.each.then(|| Archive::Files(args.files.clone())),
    };
    if let Some(archive) = archive {
        let has_many_types = options.read.slug.is_none();
        add_keys(&mut options.read, &args.key, |_| has_many_types);
        let mut all = ArchiveOptions::default();
        (all.import, all.skip_refused) = (options, args.skip_refused);
        let mut imported = repo.import_archive(&archive, &all, &author)?;
        archive::report(&mut context.out, &imported, args.dry_run)?;
        return imported
            .merged
            .take()
            .map_or(Ok(()), |it| report_merge(&mut context.out, it, "the source"));
    }
    let mut inputs = Vec::new();
    for path in &args.files {
        inputs.extend(match path.to_str() {
            Some("-") => Input::all_from_reader("-", std::io::stdin().lock(), &options.read)?,
            _ => open_source(path, &options.read)?,
        });
    }
    let slugs = Vec::from_iter(inputs.iter().filter_map(|input| input.slug(&options.read)));
    add_keys(&mut options.read, &args.key, |name| {
        inputs.len() > 1 || slugs.iter().any(|slug| slug == name)
    });
    let (imported, out) = (repo.import(&inputs, &options, &author)?, &mut context.out);
    imported.types.iter().try_for_each(|it| describe(out, it, args.dry_run))?;
    match imported.merged {
        None if args.dry_run => render::dry_run(out, &imported.edited),
        None => render::edited(out, &imported.edited),
        Some(merged) => {
            let Edited { notes, commit, branch, .. } = &imported.edited;
            notes.iter().for_each(|note| out.note(note));
            commit.inspect(|it| out.note(format_args!("committed {it:.12} on {branch}")));
            report_merge(out, merged, branch)
        }
    }
}

/// What came of merging the source's branch.
fn report_merge(out: &mut Output, merged: Merged, branch: &str) -> Result {
    match merged {
        Merged::Done(edited) => render::edited(out, &edited),
        Merged::Stopped(conflicts) => {
            let failure = super::merge::refusal_with(&conflicts, |it| it.in_detail(branch));
            Err(failure.hint("`attestory resolve --ours` keeps your corrections, as --keep-corrections would have"))
        }
    }
}

/// Reads each `COL,…` or `TYPE=COL,…`. A column's name can have `=` in it too, so `is_type` tells them apart.
fn add_keys(options: &mut ReadOptions, texts: &[String], is_type: impl Fn(&str) -> bool) {
    let (split, mut shared) =
        (|text: &str| Vec::from_iter(text.split(',').map(String::from)), Vec::new());
    for text in texts {
        match text.split_once('=').filter(|(slug, _)| is_type(slug)) {
            Some((slug, "")) => drop(options.keys.insert(slug.into(), Key::Keyless)),
            Some((slug, columns)) => {
                drop(options.keys.insert(slug.into(), Key::Columns(split(columns))))
            }
            None => shared.extend(split(text)),
        }
    }
    if !shared.is_empty() {
        options.key = Some(Key::Columns(shared));
    }
}

fn describe(out: &mut Output, imported: &ImportedType, is_dry_run: bool) -> Result {
    let ImportedType { slug, description, .. } = imported;
    let mut lines: Vec<_> =
        imported.schema_changes.iter().map(|change| format!("{slug}: {change}")).collect();
    if imported.is_new {
        let key = match &description.key {
            Key::Columns(columns) => format!(", with the key {}", columns.join(", ")),
            Key::Keyless => ", with no key".into(),
            _ => String::new(),
        };
        lines = vec![format!(
            "New {}type {slug}{key}",
            if description.private { "private " } else { "" }
        )];
        let width = description
            .column_types()
            .map(|(name, _)| name.chars().count())
            .max()
            .unwrap_or(0)
            .min(30);
        lines.extend(
            description.column_types().map(|(name, kind)| format!("  {name:width$}  {kind}")),
        );
    }
    for line in lines {
        if out.json || is_dry_run { out.note(line) } else { out.line(line)? }
    }
    Ok(())
}
