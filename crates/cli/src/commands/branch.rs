use serde_json::json;

use crate::context::Context;
use crate::failure::Result;
use crate::output::{ADDED, CHANGED, PLAIN};

/// List, make or delete branches
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The branch to make [default: list them]
    name: Option<String>,
    /// Where it starts
    #[arg(default_value = "HEAD")]
    rev: String,
    /// Delete the branch instead
    #[arg(short, long, requires = "name", conflicts_with = "rev")]
    delete: bool,
    /// Delete it even if nothing else has its commits
    #[arg(long, requires = "delete")]
    force: bool,
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let (repo, out) = (context.repo()?, &mut context.out);
    if let Some(name) = args.name {
        let (verb, head) = match args.delete {
            true => ("Deleted", repo.delete_branch(&name, args.force)?),
            false => ("Made", repo.create_branch(&name, &args.rev)?),
        };
        return out.result(
            json!({"branch": name, "commit": head}),
            format_args!("{verb} the branch {name}, at {head:.12}."),
        );
    }
    let view = repo.view()?;
    for (name, head) in view.branches().iter().chain(view.remote_branches()) {
        let is_current = view.branch() == Some(name);
        let (style, mark) = if is_current { (ADDED, '*') } else { (PLAIN, ' ') };
        if out.json {
            out.data(json!({"branch": name, "commit": head, "current": is_current}))?;
        } else {
            out.styled(&[
                (style, &format_args!("{mark} {name} ")),
                (CHANGED, &format_args!("{head:.12}")),
            ])?;
        }
    }
    Ok(())
}
