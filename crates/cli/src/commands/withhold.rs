use std::collections::BTreeSet;
use std::path::PathBuf;

use attestory_repo::internal;
use attestory_repo::{ErrorKind, Subject, Withheld, WithholdOptions};
use serde_json::json;

use crate::arguments::file_hash;
use crate::context::{Context, read_text};
use crate::failure::{Failure, Result};
use crate::output::Output;
use crate::render::counted;

const MAX_IDS_BYTES: u64 = 64 << 20;
const LISTED: usize = 20;

/// Erase every version of some records, or a file, for good
///
/// The data goes from this store at once, and from the site at the next `publish`. Its id, hashes
/// and sizes stay, so every version hash and every other proof holds. If a release has it, now or
/// later, its id and the reason go into the public log. Data that comes later under the same id is
/// kept private.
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
    #[arg(long, value_name = "HASH", conflicts_with_all = ["slug", "ids_file", "keep_out"])]
    file: Option<String>,

    /// Why. It may become public, and cannot be changed
    #[arg(long, value_name = "TEXT")]
    reason: String,

    /// Do not even store data that comes later under these ids
    #[arg(long)]
    keep_out: bool,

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
    let (repo, ids) = (context.repo()?, args.all_ids()?);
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
        note_other_ids(&mut context.out, &plan, "would also be");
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
    options.keep_out = args.keep_out;
    let (withheld, out) = (repo.withhold_all(&subjects, &args.reason, &options)?, &mut context.out);
    let text = if withheld.hashes.is_empty() {
        format!("Already withheld: {name}.")
    } else {
        format!("Withheld {}.", what(&withheld))
    };
    let Withheld { hashes, is_public, files, other_ids, notes, .. } = &withheld;
    out.result(
        json!({"hashes": hashes, "isPublic": is_public, "files": files, "otherIds": other_ids}),
        text,
    )?;
    note_other_ids(out, &withheld, "was also");
    if args.keep_out {
        out.note("data that comes later under the same id will not be stored");
    }
    if *is_public && internal::server_of(&repo)?.is_some() {
        out.note("`attestory push` erases it from the server and its site, and logs its id and the reason for all to see");
    } else if *is_public {
        out.note("`attestory publish` erases it from the site, and logs its id and the reason for all to see; publish to each copy too");
    }
    for file in files {
        out.note(format_args!(
            "it referenced a file, which stays; to erase that too, withhold --file {file}"
        ));
    }
    notes.iter().for_each(|note| out.warn(note));
    Ok(())
}

fn note_other_ids(out: &mut Output, withheld: &Withheld, verb: &str) {
    for other in withheld.other_ids.iter().take(LISTED) {
        let (slug, id, of) = (&other.slug, &other.id, &other.of);
        out.note(format_args!("{slug} {of:?} {verb} erased under its other id, {id:?}"));
    }
    if let Some(more @ 1..) = withheld.other_ids.len().checked_sub(LISTED) {
        out.note(format_args!("there are {more} more such ids, which --json lists"));
    }
}
