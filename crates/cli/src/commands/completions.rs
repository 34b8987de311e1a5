use std::io::Write;

use clap::CommandFactory;

use crate::context::Context;
use crate::failure::{Failure, Result};

/// Print a script that completes commands and flags in a shell
///
/// For bash, add this to ~/.bashrc: source <(attestory completions bash)
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The shell
    shell: clap_complete::Shell,
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    // The generator panics if it cannot write, as to a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut crate::Cli::command(), "attestory", &mut script);
    context.out.write_all(&script).map_err(Failure::output)
}
