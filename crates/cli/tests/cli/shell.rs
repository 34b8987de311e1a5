use std::collections::HashMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::{Command, Output, Stdio};

use serde_json::Value;

use crate::stored_bytes::holds;

/// A temporary folder with a data set in it, where commands run.
pub(crate) struct Shell {
    folder: tempfile::TempDir,
    /// The user's state folder.
    pub(crate) state: tempfile::TempDir,
    pub(crate) environment: Vec<(&'static str, String)>,
}

/// Splits at spaces, except within single quotes.
fn words(line: &str) -> Vec<&str> {
    let parts = line.split('\'').enumerate();
    parts
        .flat_map(
            |(n, part)| if n % 2 == 1 { vec![part] } else { part.split_whitespace().collect() },
        )
        .collect()
}

impl Shell {
    pub(crate) fn new() -> Self {
        let [folder, state] = [(); 2].map(|()| tempfile::tempdir().unwrap());
        let shell = Self { folder, state, environment: Vec::new() };
        shell.ok("init --origin example.org/test");
        shell
    }

    /// A shell whose folder also has the files of a tar.gz.
    pub(crate) fn unpacked(archive: &[u8]) -> Self {
        let shell = Self::new();
        tar::Archive::new(flate2::read::GzDecoder::new(archive)).unpack(shell.path("")).unwrap();
        shell
    }

    pub(crate) fn path(&self, name: &str) -> PathBuf {
        self.folder.path().canonicalize().unwrap().join(name)
    }

    pub(crate) fn write(&self, name: &str, bytes: impl AsRef<[u8]>) -> &Self {
        fs::write(self.path(name), bytes).unwrap();
        self
    }

    pub(crate) fn command(&self, line: &str) -> Command {
        let mut command = Command::new(env!("CARGO_BIN_EXE_attestory"));
        command
            .args(words(line))
            .current_dir(self.path(""))
            .env_clear()
            .env("ATTESTORY_AUTHOR", "Tester")
            .env("XDG_STATE_HOME", self.state.path())
            .envs(self.environment.clone())
            .stdin(Stdio::null());
        command
    }

    /// A shell script that runs in `folder`, with the command on its path.
    pub(crate) fn script(&self, script: &str, folder: &str) -> Command {
        let binaries = Path::new(env!("CARGO_BIN_EXE_attestory")).parent().unwrap();
        let mut command = Command::new("sh");
        command.args(["-ec", script]).current_dir(self.path(folder)).env_clear();
        command.env("XDG_STATE_HOME", self.state.path());
        command.env("PATH", format!("{}:{}", binaries.display(), std::env::var("PATH").unwrap()));
        command
    }

    pub(crate) fn copy(&self, from: &str, to: &str) {
        for file in self.files(from) {
            let target = self.path(to).join(file.strip_prefix(self.path(from)).unwrap());
            fs::create_dir_all(target.parent().unwrap()).unwrap();
            fs::copy(file, target).unwrap();
        }
    }

    pub(crate) fn run(&self, line: &str) -> Output {
        self.command(line).output().unwrap()
    }

    /// The standard output of a command that must succeed.
    #[track_caller]
    pub(crate) fn ok(&self, line: &str) -> String {
        let output = self.run(line);
        assert!(output.status.success(), "{line}: {}", String::from_utf8_lossy(&output.stderr));
        String::from_utf8(output.stdout).unwrap()
    }

    /// The standard error of a command that must answer "no".
    #[track_caller]
    pub(crate) fn refused(&self, line: &str) -> String {
        self.ends_with(1, line)
    }

    /// Runs a line that must fail with this status, and gives its standard error.
    #[track_caller]
    pub(crate) fn ends_with(&self, status: i32, line: &str) -> String {
        let output = self.run(line);
        let message = String::from_utf8(output.stderr).unwrap();
        assert_eq!(output.status.code(), Some(status), "{line}: {message}");
        message
    }

    #[track_caller]
    pub(crate) fn all_ok(&self, lines: &[&str]) {
        for line in lines {
            self.ok(line);
        }
    }

    pub(crate) fn json(&self, line: &str) -> Value {
        serde_json::from_str(&self.ok(&format!("--json {line}"))).unwrap()
    }

    pub(crate) fn version(&self) -> String {
        self.json("show")["version"].as_str().unwrap().into()
    }

    /// Imports `bytes` as the CSV file of the type `t`.
    #[track_caller]
    pub(crate) fn import(&self, bytes: impl AsRef<[u8]>) -> String {
        self.write("t.csv", bytes).ok("import t.csv")
    }

    /// Imports CSV as an update to the type `t`.
    #[track_caller]
    pub(crate) fn update(&self, bytes: impl AsRef<[u8]>) -> String {
        self.write("update.csv", bytes).ok("import update.csv --type t --update")
    }

    /// Like [`update`](Self::update), and says that its new rows are public.
    #[track_caller]
    pub(crate) fn add_public(&self, bytes: impl AsRef<[u8]>) -> String {
        self.write("update.csv", bytes).ok("import update.csv --type t --update --new-rows public")
    }

    /// Damages a file in its middle, and gives what it had.
    pub(crate) fn flip_a_byte(&self, path: &Path) -> Vec<u8> {
        let (sound, path) = (fs::read(path).unwrap(), self.path("").join(path));
        let mut flipped = sound.clone();
        flipped[sound.len() / 2] ^= 1;
        fs::write(path, flipped).unwrap();
        sound
    }

    pub(crate) fn verify(&self, proof: &str) -> Output {
        self.run(&format!("verify {proof} --key {}", self.ok("key")))
    }

    /// Runs each line, and gives all that a user would see. Hashes are numbered as they appear.
    pub(crate) fn transcript(&self, script: &str) -> String {
        let mut text = String::new();
        for line in script.lines().map(str::trim).filter(|line| !line.is_empty()) {
            let (command, file) = line
                .split_once(" > ")
                .map_or((line, None), |(command, file)| (command, Some(file)));
            let mut output = self.run(&command.replace("$KEY", self.ok("key").trim()));
            if let Some(file) = file {
                self.write(file, std::mem::take(&mut output.stdout));
            }
            text += &format!(
                "$ attestory {line}\n{}{}",
                String::from_utf8_lossy(&output.stdout),
                String::from_utf8_lossy(&output.stderr)
            );
            text.extend(
                output
                    .status
                    .code()
                    .filter(|&code| code != 0)
                    .map(|code| format!("[exit {code}]\n")),
            );
        }
        steady(&text.replace(self.path("").to_str().unwrap(), "/folder/"))
    }

    /// The paths of the files below `name`.
    pub(crate) fn files(&self, name: &str) -> Vec<PathBuf> {
        fn walk(path: &Path) -> Vec<PathBuf> {
            match fs::read_dir(path) {
                Ok(entries) => entries.flat_map(|entry| walk(&entry.unwrap().path())).collect(),
                Err(_) => vec![path.into()],
            }
        }
        walk(&self.path(name))
    }

    /// Whether `needle` is anywhere below `name`, once each file is decoded.
    pub(crate) fn has(&self, name: &str, needle: impl AsRef<[u8]>) -> bool {
        self.files(name).iter().any(|path| holds(&fs::read(path).unwrap(), &needle))
    }
}

/// Replaces what differs from run to run: times, and hex strings of 12 digits or more.
fn steady(text: &str) -> String {
    let (mut out, mut rest, mut numbers) = (String::new(), text, HashMap::new());
    let fits = |rest: &str, shape: &str| {
        rest.len() >= shape.len()
            && rest
                .bytes()
                .zip(shape.bytes())
                .all(|(c, s)| c == s || s == b'0' && c.is_ascii_digit())
    };
    while let Some(first) = rest.chars().next() {
        let hex = rest.bytes().take_while(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f')).count();
        let time = ["0000-00-00T00:00:00.000Z", "0000-00-00 00:00 UTC"]
            .into_iter()
            .find(|shape| fits(rest, shape));
        let length = if let Some(shape) = time {
            out += "[time]";
            shape.len()
        } else if hex == 12 || hex == 64 {
            let next = numbers.len() + 1;
            out += &format!("[hash {}]", numbers.entry(&rest[..12]).or_insert(next));
            hex
        } else {
            let length = hex.max(first.len_utf8());
            out += &rest[..length];
            length
        };
        rest = &rest[length..];
    }
    out
}
