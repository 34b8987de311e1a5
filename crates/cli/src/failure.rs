use std::fmt::Display;
use std::io::{self, ErrorKind};
use std::process::ExitCode;

use attestory_repo::Error;

use crate::output::{ERROR, Output};

pub(crate) type Result<T = (), E = Failure> = std::result::Result<T, E>;

/// Why a command stops, and with what exit status.
pub(crate) struct Failure {
    status: u8,
    message: String,
    hints: Vec<String>,
}

impl Failure {
    /// The answer is "no".
    pub(crate) fn refusal(message: impl Display) -> Self {
        Self { status: 1, message: message.to_string(), hints: Vec::new() }
    }

    /// The call was wrong, or could not be carried out.
    pub(crate) fn usage(message: impl Display) -> Self {
        Self { status: 2, ..Self::refusal(message) }
    }

    pub(crate) fn io(name: impl Display) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::usage(format_args!("{name}: {error}"))
    }

    /// A closed pipe means that the reader has all that it wants.
    pub(crate) fn output(error: io::Error) -> Self {
        match error.kind() {
            ErrorKind::BrokenPipe => Self { status: 0, ..Self::refusal("") },
            _ => Self::io("writing the output")(error),
        }
    }

    pub(crate) fn hint(mut self, hint: impl Display) -> Self {
        self.hints.push(hint.to_string());
        self
    }

    pub(crate) fn report(self, out: &Output) -> ExitCode {
        if self.status != 0 {
            out.remark(ERROR, "error", &self.message);
            self.hints.iter().for_each(|hint| out.hint(hint));
        }
        ExitCode::from(self.status)
    }
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Output(error) => Self::output(error),
            error => Self {
                status: if error.is_refusal() { 1 } else { 2 },
                message: error.to_string(),
                hints: error.hints(),
            },
        }
    }
}

impl From<attestory_repo::formats::Error> for Failure {
    fn from(error: attestory_repo::formats::Error) -> Self {
        Error::from(error).into()
    }
}

impl From<attestory_repo::tlog::Error> for Failure {
    fn from(error: attestory_repo::tlog::Error) -> Self {
        Self { hints: Vec::new(), ..Error::from(error).into() }
    }
}

impl From<attestory_server::Error> for Failure {
    fn from(error: attestory_server::Error) -> Self {
        match error {
            attestory_server::Error::Repo(error) => error.into(),
            attestory_server::Error::BadName(_) => Self::usage(error),
            attestory_server::Error::NoRoot(_) => Self::usage(error)
                .hint("check the address, or make the first with `attestory collection add`"),
            _ => Self::refusal(error),
        }
    }
}
