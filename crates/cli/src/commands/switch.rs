use serde_json::json;

use crate::context::Context;
use crate::failure::Result;

/// Choose the branch that commands read and commit to
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The branch
    name: String,
    /// Make it first, at the head
    #[arg(short, long)]
    create: bool,
}

pub(super) fn run(Args { name, create }: Args, context: &mut Context) -> Result {
    let repo = context.repo()?;
    if create && repo.view()?.merging().is_none() {
        repo.create_branch(&name, "HEAD")?;
    }
    repo.switch(&name)?;
    context.out.result(json!({"branch": name}), format_args!("On the branch {name}."))
}
