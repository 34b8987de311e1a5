use attestory_server::Collection;
use serde_json::json;

use crate::arguments::RootArgs;
use crate::context::{Context, signer_from_environment};
use crate::failure::{Failure, Result};
use crate::output::Output;

/// Make and list the collections that `serve --root` hosts
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    root: RootArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Make an empty one, which ATTESTORY_SIGNING_KEY will sign
    Add {
        /// Its name
        #[arg(value_name = "OWNER/SLUG")]
        name: String,
        /// Show it only to the holders of its tokens
        #[arg(long)]
        private: bool,
    },
    /// List them
    Ls,
    /// Show one to everyone
    Public {
        /// Its name
        #[arg(value_name = "OWNER/SLUG")]
        name: String,
    },
    /// Show one only to the holders of its tokens
    Private {
        /// Its name
        #[arg(value_name = "OWNER/SLUG")]
        name: String,
    },
}

fn show(out: &mut Output, collection: &Collection) -> Result {
    let visibility = if collection.is_public { "public" } else { "private" };
    out.result(
        json!(collection),
        format_args!("{}  {visibility:7}  {}", collection.id, collection.name()),
    )
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let (root, out) = (args.root.open()?, &mut context.out);
    let only = match &args.action {
        Action::Add { name, private } => {
            let missing = || {
                Failure::usage("ATTESTORY_SIGNING_KEY is not set")
                    .hint("set it to the first line of `attestory tlog keygen YOUR.HOST`")
            };
            let signer = signer_from_environment()?.ok_or_else(missing)?;
            let collection = root.create_collection(name, !private, &signer)?;
            let view = root.open_collection(name)?.0.view()?;
            out.note(format_args!("its verifier key, for its readers, is {}", view.key()));
            return show(out, &collection);
        }
        Action::Ls => None,
        Action::Public { name } | Action::Private { name } => {
            root.set_public(name, matches!(args.action, Action::Public { .. }))?;
            Some(name)
        }
    };
    root.collections()?
        .iter()
        .filter(|it| only.is_none_or(|name| *name == it.name()))
        .try_for_each(|it| show(out, it))
}
