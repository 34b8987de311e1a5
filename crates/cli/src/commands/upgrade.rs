use attestory_repo::{Location, UpgradeOptions, Upgraded};
use attestory_server::Root;
use attestory_store::FORMAT;
use indicatif::DecimalBytes;
use serde_json::json;

use crate::context::Context;
use crate::failure::Result;

/// Store all of a data set, remote, site or server root again, in the newest format
///
/// You never need this in order to go on working, but the newest format is smaller and quicker to
/// read. No hash, proof or address changes. It needs free space of up to twice the place's size.
/// If it is stopped, the place is whole, and running it again does only what is left.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A remote's name, a folder, a .pack file or an s3:// address [default: this data set]
    place: Option<String>,
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let mut options = UpgradeOptions::default();
    options.progress = context.out.bar.clone();
    let all = match args.place.map(|text| locate(&text, context)).transpose()? {
        None => vec![context.repo()?.upgrade()?],
        Some(location) => match Root::find(&location)? {
            Some(root) => root.upgrade(&options)?,
            None => vec![attestory_repo::upgrade(&location, &options)?],
        },
    };
    all.iter().try_for_each(|upgraded| context.out.result(json!(upgraded), describe(upgraded)))
}

/// Outside a data set there are no remotes, so the text can only be a path or an address.
fn locate(text: &str, context: &Context) -> Result<Location> {
    let remote = context.repo().ok().and_then(|repo| repo.remotes().ok()?.remove(text));
    Ok(remote.map_or_else(|| text.parse(), Ok)?)
}

fn describe(Upgraded { place, from, before, after, .. }: &Upgraded) -> String {
    let [before, after] = [before, after].map(|size| DecimalBytes(size.bytes));
    if *from == FORMAT {
        format!("{place} is in format {FORMAT} already.")
    } else {
        format!("Upgraded {place} to format {FORMAT}. It had {before}, and has {after}.")
    }
}
