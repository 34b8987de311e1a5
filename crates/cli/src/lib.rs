//! The `attestory` command, which the binary and the Python package both run.
//!
//! As a library it serves only those two, and is no part of the stable interface.

mod arguments;
mod commands;
mod context;
mod failure;
mod log_store;
mod output;
mod progress;
mod render;
mod waits;
mod web_log;
mod wording;

use std::ffi::OsString;
use std::path::PathBuf;

use clap::Parser;
use clap::error::ErrorKind;

use crate::context::Context;
use crate::failure::Failure;
use crate::output::Output;
pub use crate::waits::show as show_waits;
pub use crate::wording::CommandLine;

/// Version control for data sets that anyone can verify.
#[derive(Parser)]
#[command(name = "attestory", version, max_term_width = 100, after_help = AFTER_HELP)]
struct Cli {
    /// The data set to use, if not the one in or above the current folder
    #[arg(short = 'C', global = true, value_name = "DIR", help_heading = "Global options")]
    directory: Option<PathBuf>,

    /// Write JSON alone to standard output: one value, or one a line for a list
    #[arg(long, global = true, help_heading = "Global options")]
    json: bool,

    #[command(subcommand)]
    command: commands::Command,
}

const AFTER_HELP: &str = "\
A REV is HEAD, HEAD~2, a branch, a semver such as v1.2.0, latest, a date such as 2020-03-14, or the start of a version hash or commit id.

Exit status: 0 for success, 1 for a \"no\" (refused input, not found, conflict, failed check), 2 for a wrong call or a failure to run.";

/// Runs the command, whose first argument is its own name, and gives its exit status.
pub fn run(arguments: Vec<OsString>) -> u8 {
    let cli = match Cli::try_parse_from(&arguments) {
        Ok(cli) => cli,
        Err(error) => return refuse_arguments(&error, &arguments),
    };
    show_waits();
    let mut context = Context::new(cli.directory, cli.json);
    let result = cli.command.run(&mut context);
    let flushed = context.out.finish();
    result.and(flushed).map_or_else(|failure| failure.report(&mut context.out), |()| 0)
}

fn refuse_arguments(error: &clap::Error, arguments: &[OsString]) -> u8 {
    if error.use_stderr() {
        let json = arguments.iter().take_while(|it| *it != "--").any(|it| it == "--json");
        let text = error.render().to_string();
        let cause = match error.kind() {
            ErrorKind::DisplayHelpOnMissingArgumentOrSubcommand => "a subcommand is needed",
            // clap gives its message only as it is shown on a terminal, with a label and the usage.
            _ => text.trim_start_matches("error: ").split("\n\n").next().unwrap_or_default(),
        };
        Failure::usage(cause)
            .hint("add --help to see the usage")
            .report_as_json(&mut Output::new(json));
    }
    // There is no one to tell if the help cannot be printed.
    let _ = error.print();
    error.exit_code() as u8
}
