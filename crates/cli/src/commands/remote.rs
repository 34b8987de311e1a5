use attestory_repo::Location;
use serde_json::json;

use crate::context::Context;
use crate::failure::Result;

/// List, add or forget the places to pull from and push to
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Give a place a name
    Add {
        /// The name. `origin` is the default for `pull` and `push`
        name: String,
        /// A folder, a .pack file, or an http(s):// or s3:// address
        place: String,
    },
    /// List them. This is the default
    Ls,
    /// Forget a remote, or a copy of the site that is gone. Nothing changes there
    Rm {
        /// Its name, or its path or address
        name: String,
    },
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let (repo, out) = (context.repo()?, &mut context.out);
    let mut show = |name: &str, place: &str| {
        out.result(json!({"name": name, "place": place}), format_args!("{name}  {place}"))
    };
    match args.action {
        None | Some(Action::Ls) => {
            repo.remotes()?.iter().try_for_each(|(name, place)| show(name, &place.to_string()))
        }
        Some(Action::Add { name, place }) => {
            let place: Location = place.parse()?;
            repo.add_remote(&name, &place)?;
            show(&name, &place.to_string())
        }
        Some(Action::Rm { name }) => {
            repo.remove_remote(&name)?;
            let name =
                if name.contains("://") { name.parse::<Location>()?.to_string() } else { name };
            out.result(json!({"name": name}), format_args!("Forgot the remote {name}."))
        }
    }
}
