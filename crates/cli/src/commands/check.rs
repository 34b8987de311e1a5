use attestory_formats::advice::Wording;
use attestory_repo::{Check, ErrorKind, Verdict};
use serde_json::json;

use crate::arguments::{CommitArgs, name_and_value};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::output::{ADDED, ERROR, Output, PLAIN};
use crate::render::{self, counted, excerpt};
use crate::wording::CommandLine;

/// Run the checks that a release must pass, or add, list and remove them
///
/// They are run on the head's public records, against the last release. `publish` refuses while one
/// fails. They travel with push and clone, and never reach a site.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Add a check, or replace the one of that name
    Add {
        /// What to call it
        name: String,

        #[command(flatten)]
        kind: Kind,

        /// Only this type [default: every type of the last release]
        #[arg(long = "type", value_name = "TYPE", conflicts_with_all = ["sql", "references"])]
        slug: Option<String>,

        #[command(flatten)]
        commit: CommitArgs,
    },

    /// List the checks
    Ls,

    /// Remove a check
    Rm {
        /// Its name
        name: String,

        #[command(flatten)]
        commit: CommitArgs,
    },
}

#[derive(clap::Args)]
#[group(required = true, multiple = false)]
struct Kind {
    /// A query that must give no rows. "TYPE@latest" is the type in the last release
    #[arg(long, value_name = "QUERY", allow_hyphen_values = true)]
    sql: Option<String>,

    /// The largest share of the last release's records that a type may lose
    #[arg(long, value_name = "PERCENT", value_parser = basis_points)]
    max_removed: Option<u16>,

    /// Every column of the last release must still be there
    #[arg(long)]
    keep_columns: bool,

    /// Each value in the column must be the id of a record of PARENT
    #[arg(long, value_name = "CHILD.COL=PARENT", value_parser = name_and_value)]
    references: Option<(String, String)>,
}

fn basis_points(text: &str) -> Result<u16, &'static str> {
    let points = text.trim_end_matches('%').parse::<f64>().map(|percent| percent * 100.0).ok();
    let points =
        points.filter(|it| (0.0..=10_000.0).contains(it) && (it - it.round()).abs() < 1e-6);
    points
        .map(|it| it.round() as u16)
        .ok_or("it is a number from 0 to 100, with at most two decimals")
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let (repo, out) = (context.repo()?, &mut context.out);
    match args.action {
        None => report(out, &repo.run_checks()?),
        Some(Action::Ls) => repo.view()?.head()?.checks().iter().try_for_each(|(name, check)| {
            let mut value = check.to_json();
            value["name"] = json!(name);
            out.result(value, format_args!("{name}  {}", flags(check)))
        }),
        Some(Action::Rm { name, commit }) => {
            render::edited(out, &repo.remove_check(&name, &commit.author())?)
        }
        Some(Action::Add { name, kind, slug, commit }) => {
            let check = match kind {
                Kind { sql: Some(query), .. } => Check::Sql(query),
                Kind { max_removed: Some(basis_points), .. } => {
                    Check::MaxRemoved { basis_points, slug }
                }
                Kind { references: Some((both, parent)), .. } => {
                    // A type's name can have a dot in it too.
                    let version = repo.view()?.head()?.version;
                    let mut parts =
                        both.rmatch_indices('.').map(|(at, _)| (&both[..at], &both[at + 1..]));
                    let parts = parts
                        .find(|(child, _)| version.find_type(child).is_some())
                        .or(both.split_once('.'));
                    let (child, column) = parts
                        .ok_or_else(|| Failure::usage("--references takes CHILD.COL=PARENT"))?;
                    Check::References { child: child.into(), column: column.into(), parent }
                }
                _ => Check::KeepColumns { slug },
            };
            render::edited(out, &repo.add_check(&name, &check, &commit.author())?)
        }
    }
}

fn flags(check: &Check) -> String {
    let of_type = |slug: &Option<String>| {
        slug.iter().map(|it| format!(" --type {}", CommandLine.value(it))).collect::<String>()
    };
    match check {
        Check::Sql(query) => format!("--sql {}", CommandLine.value(query)),
        Check::MaxRemoved { basis_points, slug } => {
            format!("--max-removed {}{}", f64::from(*basis_points) / 100.0, of_type(slug))
        }
        Check::KeepColumns { slug } => format!("--keep-columns{}", of_type(slug)),
        Check::References { child, column, parent } => {
            format!("--references {}", CommandLine.value(&format!("{child}.{column}={parent}")))
        }
        other => format!("{other:?}"),
    }
}

fn report(out: &mut Output, verdicts: &[Verdict]) -> Result {
    if verdicts.is_empty() {
        out.note("there are no checks; `attestory check add` makes one");
    }
    for verdict @ Verdict { name, offence, .. } in verdicts {
        match offence {
            _ if out.json => out.data(verdict.to_json())?,
            None => out.styled(&[(ADDED, &"passed  "), (PLAIN, name)])?,
            Some(offence) => {
                out.styled(&[
                    (ERROR, &"failed  "),
                    (PLAIN, &format_args!("{name}: {}", offence.problem)),
                ])?;
                offence
                    .rows
                    .iter()
                    .try_for_each(|row| out.line(format_args!("    {}", excerpt(row, 0))))?;
            }
        }
    }
    match verdicts.iter().filter(|it| it.offence.is_some()).count() {
        0 => Ok(()),
        count => Err(Failure::refusal(
            ErrorKind::Input,
            format_args!("{} failed", counted(count as u64, "check")),
        )),
    }
}
