//! What commands take from their surroundings.

use std::io::{IsTerminal, Read};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use attestory_repo::{ErrorKind, Repo};
use attestory_sql::Checks;
use attestory_tlog::Signer;

use crate::failure::{Failure, Result};
use crate::output::Output;
use crate::wording::CommandLine;

pub(crate) const SIGNING_KEY: &str = "ATTESTORY_SIGNING_KEY";
const CHECK_SECONDS: &str = "ATTESTORY_CHECK_SECONDS";

pub(crate) struct Context {
    pub(crate) directory: PathBuf,
    pub(crate) out: Output,
}

impl Context {
    pub(crate) fn new(directory: Option<PathBuf>, json: bool) -> Self {
        Self { directory: directory.unwrap_or_else(|| ".".into()), out: Output::new(json) }
    }

    pub(crate) fn repo(&self) -> Result<Repo> {
        Ok(Repo::open(&self.directory)?
            .with_check_runner(Arc::new(checks_from_environment()?))
            .with_progress(self.out.bar.clone())
            .with_wording(Arc::new(CommandLine)))
    }

    /// The data set, with the signing key from the environment if that has one.
    pub(crate) fn signing_repo(&self) -> Result<Repo> {
        Ok(self.repo()?.with_signers(signers_from_environment()?))
    }

    /// Asks a question on the terminal. Without one there is no answer.
    pub(crate) fn confirm(&mut self, question: &str) -> Option<bool> {
        std::io::stdin().is_terminal().then(|| {
            self.out.warn(format_args!("{question} Type yes to go on."));
            std::io::stdin()
                .lines()
                .next()
                .is_some_and(|line| line.is_ok_and(|line| line.trim().eq_ignore_ascii_case("yes")))
        })
    }
}

fn checks_from_environment() -> Result<Checks> {
    let (mut checks, text) = (Checks::default(), std::env::var(CHECK_SECONDS).unwrap_or_default());
    if !text.is_empty() {
        let seconds = text.parse::<u32>().map_err(|_| {
            Failure::usage(format_args!("{CHECK_SECONDS} is not a number of seconds"))
        })?;
        checks.time_limit = Duration::from_secs(seconds.into());
    }
    Ok(checks)
}

/// There can be several, with space between, while a key is being changed.
pub(crate) fn signers_from_environment() -> Result<Vec<Signer>> {
    let text = std::env::var(SIGNING_KEY).unwrap_or_default();
    let signers = text.split_whitespace().map(str::parse).collect::<std::result::Result<_, _>>();
    signers.map_err(|error| Failure::usage(format_args!("{SIGNING_KEY}: {error}")))
}

/// The first of those, which a new log starts with.
pub(crate) fn signer_from_environment() -> Result<Option<Signer>> {
    Ok(signers_from_environment()?.into_iter().next())
}

/// Reads a text file, or standard input for `-`.
pub(crate) fn read_text(path: &Path, limit: u64) -> Result<String> {
    let source: Box<dyn Read> = match path.to_str() {
        Some("-") => Box::new(std::io::stdin()),
        _ => Box::new(std::fs::File::open(path).map_err(Failure::io(path.display()))?),
    };
    let mut bytes = Vec::new();
    source.take(limit + 1).read_to_end(&mut bytes).map_err(Failure::io(path.display()))?;
    if bytes.len() as u64 > limit {
        return Err(Failure::refusal(
            ErrorKind::Input,
            format_args!("{} is over the limit of {limit} bytes", path.display()),
        ));
    }
    let text = attestory_formats::decode_text(&bytes);
    text.ok_or_else(|| {
        Failure::refusal(ErrorKind::Input, format_args!("{} is not UTF-8 text", path.display()))
    })
}
