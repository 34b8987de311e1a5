use std::path::PathBuf;

use attestory_repo::{CloneOptions, Location, Repo};

use crate::arguments::TrustArgs;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::render;

/// Copy a site, a data set, a remote or an Underlay repository, checking all of it
///
/// If it is interrupted, the same command goes on from where it stopped. A server has a collection's
/// branches at its address with /drafts added, for whoever has a token in ATTESTORY_TOKEN.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A folder, a .pack file, or an http(s):// or s3:// address
    source: String,
    /// The folder for the copy
    dir: PathBuf,
    #[command(flatten)]
    trust: TrustArgs,
    /// Take a remote's unsigned drafts, even with --key or --policy, or from a static web host
    #[arg(long)]
    drafts: bool,
    /// Fetch only the newest N versions, now and in each pull
    #[arg(long, value_name = "N", value_parser = clap::value_parser!(u64).range(1..))]
    depth: Option<u64>,
    /// Fetch only this type's records. It can be repeated
    #[arg(long = "type", value_name = "TYPE")]
    types: Vec<String>,
    /// Which collection of an Underlay repository [default: its only one]
    #[arg(long, value_name = "ID")]
    collection: Option<String>,
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let (out, mut options) = (&mut context.out, CloneOptions::default());
    (options.key, options.policy) = args.trust.parts()?;
    (options.depth, options.types, options.collection) =
        (args.depth, args.types.into_iter().collect(), args.collection);
    options.drafts = args.drafts;
    Location::check_is_no_address(&args.dir.to_string_lossy())?;
    let repo = Repo::in_directory(&args.dir).with_progress(out.bar.clone());
    let fetched = repo.become_clone(&args.source.parse()?, &options).map_err(|error| {
        let can_resume = !error.is_refusal() && repo.view().is_ok();
        can_resume
            .then_some("run the command again to go on from here")
            .into_iter()
            .fold(Failure::from(error), Failure::hint)
    })?;

    let view = repo.view()?;
    let mut value = render::fetched(out, &fetched);
    (value["key"], value["commit"]) =
        (view.key().to_string().into(), view.head()?.commit.id.to_string().into());
    if args.trust.policy()?.logs().is_empty() {
        out.note(format_args!("the key {} is pinned; compare it with the publisher's", view.key()));
    }
    let latest =
        view.latest_release()?.map_or(String::new(), |it| format!(", up to {}", it.entry.semver));
    out.result(
        value,
        format_args!(
            "Cloned {}{latest}, into {}",
            render::fetched_counts(&fetched),
            args.dir.display()
        ),
    )
}
