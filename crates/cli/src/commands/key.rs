use serde_json::json;

use crate::context::Context;
use crate::failure::Result;

/// Print the verifier key, which readers check proofs with
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Print the secret signing key instead, for a backup or for ATTESTORY_SIGNING_KEY
    #[arg(long)]
    secret: bool,
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let key = match args.secret {
        true => context.signing_repo()?.signer()?.to_secret(),
        false => {
            let repo = context.repo()?;
            let of_state = repo.view().map(|view| view.key().clone());
            of_state
                .or_else(|error| repo.signer().map(|it| it.verifier()).map_err(|_| error))?
                .to_string()
        }
    };
    context.out.result(json!({if args.secret { "signer" } else { "key" }: key}), &key)
}
