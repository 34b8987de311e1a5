use std::path::PathBuf;

use attestory_repo::{InitOptions, Location, Repo};
use serde_json::json;

use crate::context::{Context, signer_from_environment};
use crate::failure::Result;

/// Start a data set
///
/// It lives in DIR/.attestory, with a new signing key unless ATTESTORY_SIGNING_KEY has one.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The folder, which is made if need be [default: the current one]
    dir: Option<PathBuf>,

    /// The name of its log, such as example.org/airports [default: made from the collection id]
    #[arg(long, value_name = "NAME")]
    origin: Option<String>,
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let mut options = InitOptions::default();
    (options.origin, options.signer) = (args.origin, signer_from_environment()?);
    let directory = args.dir.unwrap_or(context.directory.clone());
    Location::check_is_no_address(&directory.to_string_lossy())?;
    let view = Repo::init(&directory, options)?.view()?;
    let value = json!({"collection": view.collection(), "key": view.key().to_string()});
    context.out.result(
        value,
        format_args!("Started a data set in {}", directory.join(".attestory").display()),
    )
}
