use attestory_repo::{PushOptions, Pushed};
use serde_json::json;

use crate::context::Context;
use crate::failure::Result;
use crate::render;

/// Send a branch to a remote, with its drafts and private records
///
/// An empty folder or bucket prefix becomes a remote. Only the team should be able to read it.
/// A server takes pushes at its collection's address with /drafts added, and needs a write token in ATTESTORY_TOKEN.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A remote's name, a path, an s3:// address or a server's drafts [default: origin]
    remote: Option<String>,
    /// The branch to push. It can be repeated [default: the current one]
    #[arg(long = "branch", value_name = "NAME")]
    branches: Vec<String>,
    /// Push every branch
    #[arg(long, conflicts_with = "branches")]
    all: bool,
    /// Check all of the remote first, and mend it from this copy
    #[arg(long)]
    repair: bool,
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let (repo, out, mut options) = (context.repo()?, &mut context.out, PushOptions::default());
    options.branches =
        if args.all { repo.view()?.branches().keys().cloned().collect() } else { args.branches };
    options.repair = args.repair;
    let remote = repo.find_remote(args.remote.as_deref())?;
    let Pushed { sent, moved, withholdings, .. } = repo.push(&remote, &options)?;
    withholdings.iter().take(20).for_each(|it| {
        out.note(format_args!("{} is withheld there, and now here too", render::subject(it)))
    });
    let mut value = render::fetched(out, &sent);
    value["branches"] = json!(moved);
    let names = Vec::from_iter(moved.into_keys()).join(", ");
    match (names.is_empty(), sent.releases.is_empty() && sent.commits == 0) {
        (true, true) if !sent.withholdings.is_empty() => {
            out.result(value, format_args!("Pushed what is withheld, and no commits, to {remote}"))
        }
        (true, true) => out.result(value, format_args!("{remote} has these commits already.")),
        (true, false) => {
            out.result(value, format_args!("Pushed {} to {remote}", render::fetched_counts(&sent)))
        }
        _ => out.result(
            value,
            format_args!("Pushed {names}, with {}, to {remote}", render::fetched_counts(&sent)),
        ),
    }
}
