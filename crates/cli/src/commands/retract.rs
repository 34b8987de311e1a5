use attestory_repo::Retracted;
use serde_json::json;

use crate::context::Context;
use crate::failure::Result;

/// Take back a release that is wrong
///
/// It adds a signed notice to the log, on the site and its copies. The release stays readable by its
/// name, with the notice, and dates and `latest` pass over it. A retraction cannot be undone, and it
/// erases nothing: `withhold` does that.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The release, such as v1.2.0
    rev: String,

    /// What is wrong with it. This is public, and stays for good
    #[arg(long, value_name = "TEXT")]
    reason: String,

    /// The home site, if this copy has not published there
    #[arg(long, value_name = "SITE")]
    site: Option<String>,
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let (repo, out) = (context.signing_repo()?, &mut context.out);
    let site = args.site.as_deref().map(str::parse).transpose()?;
    let Retracted { retraction, sites, notes, .. } =
        repo.retract(&args.rev, &args.reason, site.as_ref())?;
    notes.iter().for_each(|note| out.note(note));
    let latest = repo.view()?.standing_release()?.map(|it| it.entry.semver);
    let now = latest.map_or("No release stands".into(), |it| format!("The latest release is {it}"));
    out.result(
        json!({"semver": retraction.semver, "reason": retraction.reason, "latest": latest, "sites": sites}),
        format_args!("Retracted {} at {}. {now}.", retraction.semver, sites.join(" and ")),
    )
}
