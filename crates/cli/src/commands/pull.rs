use std::path::PathBuf;

use attestory_repo::{Merged, PullOptions, Pulled};
use serde_json::json;

use crate::arguments::{CommitArgs, NewRowsArgs, read_policy};
use crate::context::Context;
use crate::failure::Result;
use crate::render;

/// Fetch and verify what is new at a site or a remote, and merge it
///
/// It refuses a log that has been rolled back or rewritten. What has been withheld there is erased here.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A remote's name, a path or an address [default: origin]
    remote: Option<String>,
    /// The branch to merge [default: the current one's namesake]
    #[arg(long, value_name = "NAME")]
    branch: Option<String>,
    /// Only fetch. The branches can then be read as REMOTE/BRANCH, or as pulled/BRANCH
    #[arg(long, conflicts_with = "branch")]
    no_merge: bool,
    /// Take unsigned drafts from a place that is not known to have them. It is remembered
    #[arg(long)]
    drafts: bool,
    /// A tlog-policy file whose witnesses must have cosigned. It is remembered
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,
    /// Let new columns be public: those that only private records have, or that come as an ignored one goes
    #[arg(long)]
    public_columns: bool,
    #[command(flatten)]
    new_rows: NewRowsArgs,
    #[command(flatten)]
    commit: CommitArgs,
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let (repo, out, mut options) = (context.repo()?, &mut context.out, PullOptions::default());
    (options.branch, options.fetch_only, options.merge.public_columns) =
        (args.branch, args.no_merge, args.public_columns);
    options.drafts = args.drafts;
    options.policy = args.policy.as_deref().map(read_policy).transpose()?.map(|(text, _)| text);
    let Pulled { fetched, merged, .. } = repo.pull(
        &repo.find_remote(args.remote.as_deref())?,
        &options,
        &args.new_rows.answered_by(args.commit.author()),
    )?;

    let mut value = render::fetched(out, &fetched);
    let edited =
        if let Some(Merged::Done(edited)) = &merged { edited.commit.map(|_| edited) } else { None };
    if out.json {
        value["commit"] = json!(edited.and_then(|it| it.commit));
        value["conflicts"] =
            json!(if let Some(Merged::Stopped(conflicts)) = &merged { conflicts.count } else { 0 });
        edited.iter().flat_map(|it| &it.notes).for_each(|note| out.note(note));
        out.data(edited.into_iter().fold(value, |value, it| render::with_returned(value, it)))?;
    } else {
        let latest = fetched
            .releases
            .last()
            .map_or(String::new(), |it| format!(", up to {}", it.entry.semver));
        match fetched.commits + fetched.releases.len() as u64 {
            0 => out.line("There are no new commits or releases.")?,
            _ => out.line(format_args!("Fetched {}{latest}.", render::fetched_counts(&fetched)))?,
        }
        edited.map(|edited| render::edited(out, edited)).transpose()?;
    }
    if let Some(Merged::Stopped(conflicts)) = &merged {
        Err(super::merge::refusal(conflicts))
    } else {
        Ok(())
    }
}
