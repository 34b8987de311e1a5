use std::collections::BTreeSet;
use std::path::PathBuf;

use attestory_repo::{ErrorKind, Subject, Withheld, WithholdOptions};
use serde_json::json;

use crate::arguments::{default_author, file_hash};
use crate::context::{Context, read_text};
use crate::failure::{Failure, Result};
use crate::output::Output;
use crate::render::counted;
use crate::wording::CommandLine;

const MAX_IDS_BYTES: u64 = 64 << 20;
const LISTED: usize = 20;

/// Erase every version of some records, or a file, for good
///
/// It erases them from this store, commits their removal, and erases them from every site and remote
/// that this data set has written to. If one of those is left, it exits 1, and can be run again.
/// Their ids, hashes and sizes stay, so every version hash and every other proof holds. If a release
/// has a record, its id and the reason go into the public log. Nothing is stored under the id again,
/// until `access` opens it.
#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("records").args(["ids", "ids_file"]).multiple(true))]
pub(crate) struct Args {
    /// The records' type
    #[arg(value_name = "TYPE", required_unless_present = "file", requires = "records")]
    slug: Option<String>,

    /// Their ids
    #[arg(value_name = "ID", allow_negative_numbers = true)]
    ids: Vec<String>,

    /// A file with an id on each line, or - for standard input
    #[arg(long = "ids", value_name = "FILE", requires = "slug")]
    ids_file: Option<PathBuf>,

    /// Withhold this file instead
    #[arg(long, value_name = "HASH", conflicts_with_all = ["slug", "ids_file"])]
    file: Option<String>,

    /// Why. It may become public, and cannot be changed
    #[arg(long, value_name = "TEXT")]
    reason: String,

    /// Leave the sites and remotes for later
    #[arg(long)]
    local: bool,
    /// Keep out data that comes later under these ids, as is always done
    #[arg(long = "keep-out")]
    _keep_out: bool,

    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
}

impl Args {
    fn all_ids(&self) -> Result<BTreeSet<String>> {
        let mut ids = BTreeSet::from_iter(self.ids.clone());
        if let Some(path) = &self.ids_file {
            let text = read_text(path, MAX_IDS_BYTES)?;
            ids.extend(
                text.split(['\r', '\n']).filter(|line| !line.trim().is_empty()).map(String::from),
            );
            if ids.is_empty() {
                return Err(Failure::refusal(
                    ErrorKind::Input,
                    format_args!("{} has no ids", path.display()),
                ));
            }
        }
        Ok(ids)
    }
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let (repo, ids) = (context.signing_repo()?, args.all_ids()?);
    let (subjects, name) = match &args.slug {
        Some(slug) => {
            let name = match ids.first() {
                Some(id) if ids.len() == 1 => format!("{slug} {id:?}"),
                _ => format!("{} records of {slug}", ids.len()),
            };
            (ids.into_iter().map(|id| Subject::Record { slug: slug.clone(), id }).collect(), name)
        }
        None => {
            let hash =
                file_hash(&repo.view()?.head()?.version, args.file.as_deref().unwrap_or(""))?;
            (vec![Subject::File(hash)], format!("the file sha256:{hash}"))
        }
    };
    let what = |withheld: &Withheld| match args.slug {
        Some(_) => format!("{} of {name}", counted(withheld.hashes.len() as u64, "version")),
        None => name.clone(),
    };
    let plan = if args.yes { Withheld::default() } else { repo.plan_withholding(&subjects)? };
    if !plan.hashes.is_empty() {
        note_others(&mut context.out, &plan, "would also be");
        plan.notes.iter().for_each(|note| context.out.warn(note));
        match context.confirm(&format!("This erases {}, and cannot be undone.", what(&plan))) {
            None => {
                return Err(Failure::usage(format_args!(
                    "erasing {} cannot be undone",
                    what(&plan)
                ))
                .of_kind(ErrorKind::Unconfirmed)
                .hint("add --yes to go on"));
            }
            Some(false) => {
                return Err(Failure::refusal(ErrorKind::Cancelled, "nothing was erased"));
            }
            Some(true) => {}
        }
    }

    let mut options = WithholdOptions::default();
    (options.local, options.author) = (args.local, default_author());
    let (withheld, out) = (repo.withhold_all(&subjects, &args.reason, &options)?, &mut context.out);
    let text = if withheld.hashes.is_empty() {
        format!("Already withheld: {name}.")
    } else {
        format!("Withheld {}.", what(&withheld))
    };
    out.result(json!(withheld), text)?;
    for place in withheld.places.iter().filter(|_| !out.json).collect::<Vec<_>>() {
        out.line(format_args!("Erased from {place}."))?;
    }
    if withheld.is_public {
        out.note("a release has it, so the site's log names it and the reason for all to see");
    }
    note_others(out, &withheld, "was also");
    withheld.notes.iter().for_each(|note| out.note(note));
    for place in repo.status()?.unerased {
        out.note(format_args!(
            "{place} may still have it; this command without --local erases it there"
        ));
    }
    Ok(())
}

/// Lists what is erased besides the records, and what is not.
fn note_others(out: &mut Output, withheld: &Withheld, verb: &str) {
    let notes = withheld.others(verb);
    notes.iter().take(LISTED).for_each(|note| out.note(note.worded(&CommandLine)));
    if let Some(more @ 1..) = notes.len().checked_sub(LISTED) {
        out.note(format_args!("there are {more} more such ids and files, which --json lists"));
    }
}
