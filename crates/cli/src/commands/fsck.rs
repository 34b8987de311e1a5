use attestory_repo::internal;
use attestory_repo::{Checked, ErrorKind, Repaired, View};
use serde_json::json;

use crate::arguments::SourceArgs;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::render::{counted, subject};

/// Check everything against its hashes and signatures, and that no withheld data is left
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Mend this data set from its remotes, its home site and any place given with --from
    #[arg(long, conflicts_with_all = ["key", "policy"])]
    repair: bool,

    #[command(flatten)]
    source: SourceArgs,
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let (mut mended, hint) = (None, hint(&args));
    let checked = if args.repair {
        let mut repo = context.repo()?;
        if let Some(place) = &args.source.from {
            let place = repo.find_remote(Some(place)).or_else(|_| place.parse())?;
            repo = repo.with_source(place);
        }
        let Repaired { found, checked, .. } = repo.repair()?;
        mended = Some(found);
        checked
    } else {
        match args.source.site(context)? {
            Some(site) => {
                let mut checked = site.check()?;
                checked.problems.extend(unheard(context, &site));
                checked
            }
            None => context.repo()?.fsck()?,
        }
    };
    let (Checked { commits, versions, releases, withheld, notes, problems, .. }, out) =
        (checked, &mut context.out);
    notes.iter().for_each(|note| out.note(note));
    if out.json {
        let mut value = json!({"ok": problems.is_empty(), "commits": commits, "versions": versions, "releases": releases, "withheldCount": withheld, "problems": problems});
        if let Some(mended) = mended {
            value["mended"] = json!(mended);
        }
        out.data(value)?;
    } else {
        mended
            .iter()
            .flatten()
            .try_for_each(|problem| out.line(format_args!("Mended: {problem}")))?;
        if problems.is_empty() {
            let counts = [
                counted(commits, "commit"),
                counted(versions, "version"),
                counted(releases, "release"),
            ];
            let withheld =
                if withheld > 0 { format!("; {withheld} withheld") } else { String::new() };
            out.line(format_args!("No damage in {}{withheld}.", counts.join(", ")))?;
        }
    }
    if problems.is_empty() {
        return Ok(());
    }
    let list: String = problems.iter().map(|problem| format!("\n  {problem}")).collect();
    let left = if args.repair { " could not be mended" } else { "" };
    Err(Failure::refusal(
        ErrorKind::Damage,
        format_args!("{}{left}{list}", counted(problems.len() as u64, "problem")),
    )
    .hint(hint))
}

fn hint(args: &Args) -> &'static str {
    match (args.repair, &args.source.from) {
        (true, _) => {
            "the rest can be read; if another copy has what is missing, run this again with --from PLACE"
        }
        (false, None) => {
            "`attestory fsck --repair` mends it, and keeps the signing key and your commits"
        }
        (false, Some(_)) => {
            "the owner's `attestory publish --repair` mends it, and erases any withheld data"
        }
    }
}

/// A site can be checked from anywhere, so having no data set to compare it with is no failure.
fn unheard(context: &Context, site: &View) -> Vec<String> {
    let unheard =
        context.repo().and_then(|repo| Ok(internal::unheard_at(&repo, site)?)).unwrap_or_default();
    let problem = |it| {
        format!(
            "{} is withheld here, and the site still has it; publish to it with --no-release",
            subject(it)
        )
    };
    unheard.iter().take(20).map(problem).collect()
}
