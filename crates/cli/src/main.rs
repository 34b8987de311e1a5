//! The `attestory` command.

use std::process::ExitCode;

/// Imports allocate on one thread and free on another, which the system allocator does slowly.
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    attestory_cli::run(std::env::args_os().collect()).into()
}
