use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use attestory_repo::{Choice, ErrorKind, Merged, Scope};
use attestory_tree::json::{Rules, parse};
use serde_json::{Value, json};

use crate::arguments::{CommitArgs, NewRowsArgs};
use crate::context::{Context, read_text};
use crate::failure::{Failure, Result};
use crate::render::counted;

const MAX_FILE_BYTES: u64 = 64 << 20;

/// Settle conflicts: all of them, a type's, or one record's
///
/// A side is taken only for the fields in question, and the others still merge. Settling the last
/// conflict completes the merge.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Only this type's conflicts
    #[arg(value_name = "TYPE")]
    slug: Option<String>,
    /// Only these records'
    #[arg(value_name = "ID", allow_negative_numbers = true)]
    ids: Vec<String>,
    /// Only that of the type's schema
    #[arg(long, requires = "slug", conflicts_with_all = ["ids", "record", "remove"])]
    schema: bool,
    /// Only that of the metadata
    #[arg(long, conflicts_with_all = ["slug", "record", "remove"])]
    metadata: bool,
    #[command(flatten)]
    how: How,
    #[command(flatten)]
    new_rows: NewRowsArgs,
    #[command(flatten)]
    commit: CommitArgs,
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct How {
    /// Keep this branch's side
    #[arg(long)]
    ours: bool,
    /// Take the other side
    #[arg(long)]
    theirs: bool,
    /// Use the record lines in this file, or in - for standard input. With one ID, its data alone will do
    #[arg(long, value_name = "FILE")]
    record: Option<PathBuf>,
    /// Remove the records
    #[arg(long, requires = "ids")]
    remove: bool,
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let scopes = match args.slug {
        None if args.metadata => vec![Scope::Metadata],
        None => vec![Scope::All],
        Some(slug) if args.schema => vec![Scope::Schema(slug)],
        Some(slug) if args.ids.is_empty() => vec![Scope::Type(slug)],
        Some(slug) => args.ids.into_iter().map(|id| Scope::Record(slug.clone(), id)).collect(),
    };
    let for_each =
        |choice: Choice| scopes.iter().map(|scope| (scope.clone(), choice.clone())).collect();
    let chosen = match args.how {
        How { record: Some(path), .. } => supplied(&path, &scopes)?,
        How { ours: true, .. } => for_each(Choice::Ours),
        How { theirs: true, .. } => for_each(Choice::Theirs),
        How { .. } => for_each(Choice::Remove),
    };
    match context.repo()?.resolve(&chosen, &args.new_rows.answered_by(args.commit.author()))? {
        Merged::Stopped(left) if left.in_scope == 0 => context.out.result(
            json!({"commit": null, "conflicts": left.count}),
            format_args!("Resolved, with {} to go.", counted(left.count, "conflict")),
        ),
        merged => super::merge::report(&mut context.out, &merged),
    }
}

fn supplied(path: &Path, scopes: &[Scope]) -> Result<BTreeMap<Scope, Choice>> {
    let (text, name) = (read_text(path, MAX_FILE_BYTES)?, path.display());
    let values: Box<dyn Iterator<Item = _>> = match parse(&text, Rules::Document) {
        Ok(only) => Box::new(std::iter::once((1, Ok(only)))),
        Err(error) if matches!(scopes, [Scope::Record(..)]) => {
            Box::new(std::iter::once((1, Err(error))))
        }
        Err(_) => {
            let lines = (1..).zip(text.lines()).filter(|(_, line)| !line.trim().is_empty());
            Box::new(lines.map(|(number, line)| (number, parse(line, Rules::Document))))
        }
    };
    let mut chosen = BTreeMap::new();
    for (number, value) in values {
        let refused = |problem: &dyn std::fmt::Display| {
            Failure::refusal(ErrorKind::Input, format_args!("{name}, line {number}: {problem}"))
        };
        let (scope, choice) = match (record_line(&value.map_err(|error| refused(&error))?), scopes)
        {
            (Ok(line), _) => line,
            (Err(data), [only @ Scope::Record(..)]) => {
                (only.clone(), Choice::Record { data, private: false })
            }
            (Err(_), _) => {
                return Err(refused(&"this is not a record line, with id, type and data"));
            }
        };
        let is_asked = |asked: &Scope| match (asked, &scope) {
            (Scope::Type(asked), Scope::Record(slug, _)) => asked == slug,
            _ => *asked == Scope::All || *asked == scope,
        };
        if !scopes.iter().any(is_asked) || chosen.insert(scope.clone(), choice).is_some() {
            return Err(refused(&format_args!("{scope} was not asked for, or stands twice")));
        }
    }
    if chosen.is_empty() {
        Err(Failure::refusal(ErrorKind::Input, format_args!("{name} has no records")))
    } else {
        Ok(chosen)
    }
}

/// Gives back a value that is not a record line.
fn record_line(value: &Value) -> Result<(Scope, Choice), Value> {
    let (Some(slug), Some(id), Some(data)) =
        (value["type"].as_str(), value["id"].as_str(), value.get("data"))
    else {
        return Err(value.clone());
    };
    let private = value.get("private").is_some_and(|flag| flag != false);
    Ok((Scope::Record(slug.into(), id.into()), Choice::Record { data: data.clone(), private }))
}
