use indicatif::DecimalBytes;
use serde_json::json;

use crate::context::Context;
use crate::failure::Result;

/// Compact the store, and drop what no branch or release reaches
///
/// Commits keep the number of segments small by themselves, so this is seldom needed.
#[derive(clap::Args)]
pub(crate) struct Args {}

pub(super) fn run(_: Args, context: &mut Context) -> Result {
    let collected = context.repo()?.gc()?;
    let [before, after] = [collected.before, collected.after]
        .map(|size| format!("{} in {} files", DecimalBytes(size.bytes), size.files));
    context.out.result(json!(collected), format_args!("The store had {before}, and has {after}."))
}
