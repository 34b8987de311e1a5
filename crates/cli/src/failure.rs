use std::fmt::Display;
use std::io;
use std::path::Path;

use attestory_formats::{Format, Problem, Problems};
use attestory_repo::{Error, ErrorKind, Verdict};
use serde_json::{Value, json};

use crate::output::{ERROR, Output};
use crate::wording::CommandLine;

pub(crate) type Result<T = (), E = Failure> = std::result::Result<T, E>;

/// Why a command stops, and with what exit status.
pub(crate) struct Failure {
    status: u8,
    kind: ErrorKind,
    message: String,
    hints: Vec<String>,
    problems: Problems,
    failed_checks: Vec<Verdict>,
}

impl Failure {
    /// The answer is "no".
    pub(crate) fn refusal(kind: ErrorKind, message: impl Display) -> Self {
        Self {
            status: 1,
            kind,
            message: message.to_string(),
            hints: Vec::new(),
            problems: Problems::default(),
            failed_checks: Vec::new(),
        }
    }

    /// The call was wrong.
    pub(crate) fn usage(message: impl Display) -> Self {
        Self { status: 2, ..Self::refusal(ErrorKind::Call, message) }
    }

    /// Refuses an output whose name would make others take it for what it is not. If a format was
    /// asked for, `is_parquet` says whether it is Parquet or text.
    pub(crate) fn check_ending(output: Option<&Path>, is_parquet: Option<bool>) -> Result {
        let Some(name) = output.map(Path::to_string_lossy) else { return Ok(()) };
        let is_misnamed = match (Format::of_name(&name), is_parquet) {
            (Some(Format::Json), None) => true,
            (Some(named), Some(is_parquet)) => (named == Format::Parquet) != is_parquet,
            _ => false,
        };
        if is_misnamed || Format::foreign_ending(&name).is_some() {
            let ending = name.rsplit('.').next().unwrap_or_default();
            let problem = if is_misnamed && is_parquet.is_some() { " in that format" } else { "" };
            return Err(Self::usage(format_args!("a .{ending} file cannot be written{problem}"))
                .hint("use a name that ends in .csv, .ndjson or .parquet, or leave out -o and pipe the output to another program"));
        }
        Ok(())
    }

    pub(crate) fn io(name: impl Display) -> impl FnOnce(io::Error) -> Self {
        move |error| Self::usage(format_args!("{name}: {error}")).of_kind(ErrorKind::Io)
    }

    /// A closed pipe means that the reader has all that it wants.
    pub(crate) fn output(error: io::Error) -> Self {
        match error.kind() {
            io::ErrorKind::BrokenPipe => Self { status: 0, ..Self::usage("") },
            _ => Self::io("writing the output")(error),
        }
    }

    pub(crate) fn of_kind(self, kind: ErrorKind) -> Self {
        Self { kind, ..self }
    }

    pub(crate) fn hint(mut self, hint: impl Display) -> Self {
        self.hints.push(hint.to_string());
        self
    }

    pub(crate) fn report(self, out: &mut Output) -> u8 {
        if self.status != 0 {
            out.remark(ERROR, "error", &self.message);
            self.hints.iter().for_each(|hint| out.hint(hint));
            self.report_as_json(out);
        }
        self.status
    }

    /// A command that has written something has its own shape of output, which nothing is added to.
    pub(crate) fn report_as_json(&self, out: &mut Output) {
        if !out.json || out.has_written {
            return;
        }
        let _ = out.data(json!({"error": self.to_json()})).and_then(|()| out.finish());
    }

    /// Prints it as a warning, for a dry run that has found that the real command would fail.
    pub(crate) fn foretell(&self, out: &mut Output) {
        out.warn(format_args!("a real run would stop with this error: {}", self.message));
        self.hints.iter().for_each(|hint| out.hint(hint));
    }

    pub(crate) fn to_json(&self) -> Value {
        let mut error = json!({"kind": self.kind, "message": self.message, "hints": self.hints});
        if self.problems.total() > 0 {
            error["problems"] = self.problems.first().iter().map(problem_json).collect();
            error["problemCount"] = self.problems.total().into();
        }
        if !self.failed_checks.is_empty() {
            error["failedChecks"] = self.failed_checks.iter().map(Verdict::to_json).collect();
        }
        error
    }
}

fn problem_json(Problem { place, fault, .. }: &Problem) -> Value {
    let line = Some(place.line).filter(|&line| line > 0);
    json!({"file": *place.file, "line": line, "column": fault.column_name, "code": fault.code, "message": fault.message})
}

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        match error {
            Error::Output(error) => Self::output(error),
            error => Self {
                status: if error.is_refusal() { 1 } else { 2 },
                hints: error.remedies().iter().map(|remedy| remedy.worded(&CommandLine)).collect(),
                problems: if let Error::Refused(all) = &error {
                    all.clone()
                } else {
                    Problems::default()
                },
                failed_checks: if let Error::ChecksFailed { failed, .. } = &error {
                    failed.clone()
                } else {
                    Vec::new()
                },
                ..Self::refusal(error.kind(), &error)
            },
        }
    }
}

impl From<attestory_formats::Error> for Failure {
    fn from(error: attestory_formats::Error) -> Self {
        Error::from(error).into()
    }
}

impl From<attestory_tlog::Error> for Failure {
    fn from(error: attestory_tlog::Error) -> Self {
        Self { hints: Vec::new(), ..Error::from(error).into() }
    }
}

impl From<attestory_server::Error> for Failure {
    fn from(error: attestory_server::Error) -> Self {
        match error {
            attestory_server::Error::Repo(error) => error.into(),
            attestory_server::Error::BadName(_) => Self::usage(error),
            attestory_server::Error::NoRoot(_) => Self::usage(error)
                .of_kind(ErrorKind::NotFound)
                .hint("check the address, or make the first with `attestory collection add`"),
            attestory_server::Error::NoCollection(_) | attestory_server::Error::NoToken(_) => {
                Self::refusal(ErrorKind::NotFound, error)
            }
            attestory_server::Error::Private => Self::refusal(ErrorKind::Forbidden, error),
            _ => Self::refusal(ErrorKind::Call, error),
        }
    }
}
