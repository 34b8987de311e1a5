use std::net::SocketAddr;
use std::path::PathBuf;

use attestory_server::Server;
use attestory_tlog::witness::Witness;
use attestory_tlog::{Cosigner, DirectoryStore};
use serde_json::json;

use crate::arguments::{parse_key, read_signer};
use crate::context::Context;
use crate::failure::{Failure, Result};

/// Run a witness, which cosigns a log's checkpoints only while its history is never rewritten
///
/// It speaks C2SP tlog-witness. As it starts, it prints its line for a tlog-policy file.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A file that has its key, from `attestory tlog keygen`
    #[arg(long, value_name = "FILE")]
    signer: PathBuf,

    /// The folder where it keeps the last checkpoint that it cosigned for each log
    #[arg(long, value_name = "DIR")]
    state: PathBuf,

    /// The verifier key of a log to witness. It can be repeated
    #[arg(long = "log", value_name = "VKEY", required = true)]
    logs: Vec<String>,

    /// Where to listen
    #[arg(long, value_name = "ADDR:PORT", default_value = "127.0.0.1:7380")]
    listen: SocketAddr,
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let logs = args.logs.iter().map(|key| parse_key(key)).collect::<Result<_>>()?;
    let cosigner = Cosigner::from(read_signer(&args.signer)?);
    let key = cosigner.verifier();
    let witness = Witness::open(DirectoryStore::open(args.state), cosigner, logs)?;
    let server = Server::bind(args.listen).map_err(Failure::io(args.listen))?;
    let url = format!("http://{}", server.address());
    context.out.result(
        json!({"key": key.to_string(), "url": url}),
        format_args!("witness {} {key} {url}", key.name()),
    )?;
    context.out.finish()?;
    server.run_witness(witness);
    Ok(())
}
