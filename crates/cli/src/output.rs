//! Results go to standard output. Notes, progress and errors go to standard error.

use std::borrow::Cow;
use std::fmt::Display;
use std::io::{self, BufWriter, IsTerminal, Stdout, Write};
use std::path::Path;
use std::sync::Arc;

use anstream::{AutoStream, ColorChoice};
use anstyle::{AnsiColor, Style};
use serde_json::Value;

use crate::failure::{Failure, Result};
use crate::progress::Bar;

pub(crate) const PLAIN: Style = Style::new();
pub(crate) const STRONG: Style = Style::new().bold();
pub(crate) const FAINT: Style = Style::new().dimmed();
pub(crate) const ADDED: Style = AnsiColor::Green.on_default();
pub(crate) const REMOVED: Style = AnsiColor::Red.on_default();
pub(crate) const CHANGED: Style = AnsiColor::Yellow.on_default();
pub(crate) const ERROR: Style = REMOVED.bold();
const NOTE: Style = AnsiColor::Cyan.on_default().bold();

/// `text` with what could steer a terminal written as a JSON escape, apart from what is `kept`.
pub(crate) fn escape<'a>(text: &'a str, kept: &str) -> Cow<'a, str> {
    let steers = |c: char| {
        (c.is_control() || matches!(c, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}'))
            && !kept.contains(c)
    };
    if !text.contains(steers) {
        return text.into();
    }
    text.chars()
        .map(|c| if steers(c) { format!("\\u{:04x}", u32::from(c)) } else { c.into() })
        .collect()
}

pub(crate) struct Output {
    pub(crate) json: bool,
    pub(crate) bar: Arc<Bar>,
    /// Whether any data has gone to standard output.
    pub(crate) has_written: bool,
    stdout: BufWriter<Stdout>,
    is_terminal: bool,
    has_colour: bool,
}

impl Output {
    pub(crate) fn new(json: bool) -> Self {
        let stdout = io::stdout();
        let (is_terminal, has_colour) =
            (stdout.is_terminal(), AutoStream::choice(&stdout) != ColorChoice::Never);
        Self {
            json,
            bar: Arc::default(),
            has_written: false,
            stdout: BufWriter::with_capacity(64 << 10, stdout),
            is_terminal,
            has_colour,
        }
    }

    /// Writes a line for people, in styled parts.
    pub(crate) fn styled(&mut self, parts: &[(Style, &dyn Display)]) -> Result {
        self.bar.hide();
        for (style, text) in parts {
            let style = if self.has_colour { *style } else { PLAIN };
            write!(self.stdout, "{style}{}{style:#}", escape(&text.to_string(), ""))
                .map_err(Failure::output)?;
        }
        writeln!(self.stdout).map_err(Failure::output)
    }

    /// Writes a line for people.
    pub(crate) fn line(&mut self, text: impl Display) -> Result {
        self.styled(&[(PLAIN, &text)])
    }

    /// Writes a line of data for programs.
    pub(crate) fn data(&mut self, text: impl Display) -> Result {
        self.write_all(format!("{text}\n").as_bytes()).map_err(Failure::output)
    }

    /// Writes `value` under `--json`, and otherwise `text`.
    pub(crate) fn result(&mut self, value: Value, text: impl Display) -> Result {
        if self.json { self.data(value) } else { self.line(text) }
    }

    /// Runs `write` on the file at `path`, which appears only once it is whole, or on standard output.
    /// Other users cannot read a file that is private.
    pub(crate) fn stream<T>(
        &mut self,
        path: Option<&Path>,
        is_private: bool,
        write: impl FnOnce(&mut dyn Write) -> Result<T>,
    ) -> Result<T> {
        let Some(path) = path.filter(|path| path.as_os_str() != "-") else { return write(self) };
        attestory_repo::Location::check_outside_store(path)?;
        let failed = || Failure::io(path.display());
        // A device or a pipe cannot be replaced, and a link should not be.
        if path.symlink_metadata().is_ok_and(|found| !found.is_file()) {
            return write(&mut std::fs::File::create(path).map_err(failed())?);
        }
        let folder = path.parent().unwrap_or(path).join(".");
        let mut file = tempfile::Builder::new()
            .make_in(folder, |path| attestory_disk::create_file(path, is_private))
            .map_err(failed())?;
        let value = write(file.as_file_mut())?;
        attestory_disk::persist(file.into_temp_path(), path).map_err(failed())?;
        Ok(value)
    }

    pub(crate) fn remark(&self, style: Style, label: &str, text: &dyn Display) {
        self.bar.hide();
        let _ = writeln!(
            anstream::stderr(),
            "{style}{label}:{style:#} {}",
            escape(&text.to_string(), "\n")
        );
    }

    pub(crate) fn note(&mut self, text: impl Display) {
        // On a terminal, what was written before should stay before.
        let _ = self.stdout.flush();
        self.remark(NOTE, "note", &text);
    }

    pub(crate) fn warn(&mut self, text: impl Display) {
        let _ = self.stdout.flush();
        self.remark(CHANGED.bold(), "warning", &text);
    }

    pub(crate) fn hint(&self, text: impl Display) {
        self.remark(NOTE, "hint", &text);
    }

    pub(crate) fn finish(&mut self) -> Result {
        self.bar.hide();
        self.stdout.flush().map_err(Failure::output)
    }
}

/// Data goes to a file or a pipe exactly, and to a terminal with its control characters escaped.
impl Write for Output {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.has_written |= !bytes.is_empty();
        if self.is_terminal {
            self.bar.hide();
            self.stdout.write_all(escape(&String::from_utf8_lossy(bytes), "\n\t").as_bytes())?;
        } else {
            self.stdout.write_all(bytes)?;
        }
        Ok(bytes.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        self.stdout.flush()
    }
}
