use attestory_repo::{ErrorKind, Location, SiteMemory};
use serde_json::json;

use crate::context::Context;
use crate::failure::{Failure, Result};

/// List or forget what you have seen of the sites that you read with --from
///
/// A site whose history has been rewritten since, or a web address that has another key, is refused.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,
}

#[derive(clap::Subcommand)]
enum Action {
    /// List each site, with its key and the size of its log. This is the default
    Ls,
    /// Forget a site and its log, so that whatever is there next is accepted
    Forget {
        /// Its address or its path
        site: String,
    },
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let (memory, out) = (SiteMemory::of_user(), &mut context.out);
    let Some(Action::Forget { site }) = args.action else {
        let mut sites = memory.sites()?.into_iter();
        return sites.try_for_each(|it| {
            out.result(json!(it), format_args!("{}  {}  {}", it.site, it.key, it.size))
        });
    };
    let site: Location = site.parse()?;
    if memory.forget(&site)? {
        out.result(json!({"site": site.to_string()}), format_args!("Forgot {site}."))
    } else {
        Err(Failure::refusal(ErrorKind::NotFound, format_args!("nothing is remembered of {site}"))
            .hint("`attestory trust ls` lists what is"))
    }
}
