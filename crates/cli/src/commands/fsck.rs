use attestory_repo::Checked;
use serde_json::json;

use crate::arguments::SourceArgs;
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::render::counted;

/// Check everything against its hashes and signatures
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(flatten)]
    source: SourceArgs,
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let checked = match args.source.site(context)? {
        Some(site) => site.check()?,
        None => context.repo()?.fsck()?,
    };
    let (Checked { commits, versions, releases, withheld, notes, problems, .. }, out) =
        (checked, &mut context.out);
    notes.iter().for_each(|note| out.note(note));
    if out.json {
        out.data(json!({"ok": problems.is_empty(), "commits": commits, "versions": versions, "releases": releases, "withheldCount": withheld, "problems": problems}))?;
    } else if problems.is_empty() {
        let counts = [
            counted(commits, "commit"),
            counted(versions, "version"),
            counted(releases, "release"),
        ]
        .join(", ");
        out.line(format_args!(
            "No damage in {counts}{}.",
            if withheld > 0 { format!("; {withheld} withheld") } else { String::new() }
        ))?;
    }
    if problems.is_empty() {
        return Ok(());
    }
    let list: String = problems.iter().map(|problem| format!("\n  {problem}")).collect();
    Err(Failure::refusal(format_args!("{}{list}", counted(problems.len() as u64, "problem")))
        .hint("restore what is named from a backup, or clone another copy"))
}
