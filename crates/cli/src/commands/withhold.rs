use attestory_repo::Subject;
use serde_json::json;

use crate::arguments::file_hash;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::render::counted;

/// Erase every version of a record, or a file, for good
///
/// The data goes from this store at once, and from the site at the next `publish`. Its id, hashes
/// and sizes stay, so every version hash and every other proof holds. If a release has it, now or
/// later, its id and the reason go into the public log.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The record's type
    #[arg(value_name = "TYPE", required_unless_present = "file", requires = "id")]
    slug: Option<String>,

    /// Its id
    #[arg(allow_negative_numbers = true)]
    id: Option<String>,

    /// Withhold this file instead
    #[arg(long, value_name = "HASH", conflicts_with = "slug")]
    file: Option<String>,

    /// Why. It may become public, and cannot be changed
    #[arg(long, value_name = "TEXT")]
    reason: String,

    /// Do not ask first
    #[arg(short, long)]
    yes: bool,
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let repo = context.repo()?;
    let (subject, name) = match args.slug.zip(args.id) {
        Some((slug, id)) => {
            (Subject::Record { slug: slug.clone(), id: id.clone() }, format!("{slug} {id:?}"))
        }
        None => {
            let hash = file_hash(&repo.view()?.head()?.version, &args.file.unwrap_or_default())?;
            (Subject::File(hash), format!("the file sha256:{hash}"))
        }
    };
    let what = |count: usize| match subject {
        Subject::Record { .. } => format!("{} of {name}", counted(count as u64, "version")),
        _ => name.clone(),
    };
    let count = if args.yes { 0 } else { repo.plan_withholding(&subject)?.hashes.len() };
    match (count > 0)
        .then(|| context.confirm(&format!("This erases {}, and cannot be undone.", what(count))))
    {
        Some(None) => {
            return Err(Failure::usage(format_args!("erasing {} cannot be undone", what(count)))
                .hint("add --yes to go on"));
        }
        Some(Some(false)) => return Err(Failure::refusal("nothing was erased")),
        None | Some(Some(true)) => {}
    }

    let (withheld, out) = (repo.withhold(&subject, &args.reason)?, &mut context.out);
    let text = if withheld.hashes.is_empty() {
        format!("Already withheld: {name}.")
    } else {
        format!("Withheld {}.", what(withheld.hashes.len()))
    };
    out.result(
        json!({"hashes": withheld.hashes, "isPublic": withheld.is_public, "files": withheld.files}),
        text,
    )?;
    if withheld.is_public {
        out.note("`attestory publish` erases it from the site, and logs its id and the reason for all to see; publish to each copy too");
    }
    for file in &withheld.files {
        out.note(format_args!(
            "it referenced a file, which stays; to erase that too, withhold --file {file}"
        ));
    }
    Ok(())
}
