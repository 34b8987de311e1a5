use attestory_server::{Scope, Token};
use serde_json::{Value, json};

use crate::arguments::RootArgs;
use crate::context::Context;
use crate::failure::Result;
use crate::render::short_time;

/// Make, list and revoke the bearer tokens of hosted collections
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
    #[command(flatten)]
    root: RootArgs,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print a new token, which can read the public sets of one collection's releases. It is shown only this once
    Add {
        /// The collection
        #[arg(value_name = "OWNER/SLUG")]
        collection: String,
        /// Let it also read private records and drafts
        #[arg(long)]
        private: bool,
        /// Let it read all of that, and push, publish, and erase records for good
        #[arg(long)]
        write: bool,
        /// Whose it is
        #[arg(long, value_name = "TEXT")]
        label: Option<String>,
    },
    /// List them, without their secrets
    Ls,
    /// Revoke one
    Rm {
        /// Its id, as `token ls` shows it
        id: String,
    },
}

fn describe(token: &Token) -> Value {
    json!({"id": token.id, "collection": token.collection, "scope": token.scope, "label": token.label, "createdAt": token.created_at})
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let (root, out) = (args.root.open()?, &mut context.out);
    match args.action {
        Action::Add { collection, private, write, label } => {
            let scope = if private { Scope::Read } else { Scope::Releases };
            let (token, secret) = root.create_token(
                &collection,
                if write { Scope::Write } else { scope },
                &label.unwrap_or_default(),
            )?;
            let mut value = describe(&token);
            value["token"] = json!(secret);
            out.result(value, secret)
        }
        Action::Ls => root.tokens()?.iter().try_for_each(|token| {
            let (scope, time) = (
                json!(token.scope).as_str().unwrap_or_default().to_owned(),
                short_time(&token.created_at),
            );
            out.result(
                describe(token),
                format_args!(
                    "{}  {scope:8}  {time}  {}  {}",
                    token.id, token.collection, token.label
                ),
            )
        }),
        Action::Rm { id } => {
            root.revoke_token(&id)?;
            out.result(json!({"id": id}), format_args!("Revoked the token {id}."))
        }
    }
}
