use std::io::Write;
use std::net::SocketAddr;
use std::sync::Arc;

use attestory_server::{Host, ServeOptions, Server};
use serde_json::json;

use crate::arguments::open_root;
use crate::context::{Context, signers_from_environment};
use crate::failure::{Failure, Result};
use crate::output::escape;

/// Serve the Underlay HTTP API, and pages to browse
///
/// By default it serves the public sets of this data set's releases, read-only. With --root it hosts
/// many collections, and takes pushes if ATTESTORY_SIGNING_KEY is set.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to listen
    #[arg(long, value_name = "ADDR:PORT", default_value = "127.0.0.1:8080")]
    listen: SocketAddr,
    /// The folder or s3:// address of the collections. So that none is served by accident, ATTESTORY_ROOT is not read
    #[arg(long, value_name = "ROOT")]
    root: Option<String>,
    /// The address of the proxy in front, whose X-Forwarded-For is then trusted
    #[arg(long, value_name = "URL")]
    public_url: Option<String>,
    /// The most requests a second from one client, or 0 for no limit [default: 200 with --root, else 0]
    #[arg(long, value_name = "N")]
    rate_limit: Option<u32>,
    /// The memory to share out among caches, downloads, replies and uploads. Past it, clients are told to try again
    #[arg(long, value_name = "MB", default_value_t = ServeOptions::DEFAULT_MEMORY, value_parser = clap::value_parser!(u32).range(i64::from(ServeOptions::LEAST_MEMORY)..))]
    memory: u32,
    /// Log failures alone, and not each request
    #[arg(short, long)]
    quiet: bool,
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let host = match &args.root {
        Some(root) => {
            let signers = signers_from_environment()?;
            if signers.is_empty() {
                context
                    .out
                    .note("ATTESTORY_SIGNING_KEY is not set, so this server takes no pushes");
            }
            Host::of_root(open_root(root)?, signers)?
        }
        None => Host::of_data_set(attestory_repo::Repo::open(&context.directory)?)?,
    };
    let log = |label: &'static str| {
        Arc::new(move |line: &str| {
            drop(std::io::stderr().write_all(format!("{label}{}\n", escape(line, "")).as_bytes()))
        })
    };
    let mut options = ServeOptions::default();
    options.rate_limit = args.rate_limit.or(args.root.map(|_| 200)).filter(|&limit| limit > 0);
    (options.public_url, options.memory) = (args.public_url, Some(args.memory));
    options.error_log = Some(log("error: "));
    if !args.quiet {
        options.request_log = Some(log(""));
    }
    let server = Server::bind(args.listen).map_err(|error| {
        Failure::io(args.listen)(error).hint("choose another address with --listen")
    })?;
    let url = format!("http://{}", server.address());
    context.out.result(json!({"url": url}), format_args!("Serving at {url}"))?;
    context.out.finish()?;
    server.run_host(host, options).map_err(Failure::io("starting threads"))
}
