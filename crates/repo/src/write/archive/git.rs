//! A file's history in git, through the user's own `git`.
//!
//! A repository's settings can name programs to run for diffs, signatures and fetching. Each of those
//! is turned off, and no name from a repository is ever passed as an argument.

use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::Path;
use std::process::{Child, ChildStdout, Command, Stdio};

use attestory_formats::{Input, ReadOptions};

use super::{Content, Listing, Snapshot};
use crate::model::{AsOf, Error, Result};

/// What `git log` prints of a commit. With `-z`, its changes follow, each part ended by a zero byte too.
const LOG_FORMAT: &str = "--format=%x00%H%x00%at%x00%an%x00%B";

/// One version of the file.
pub(super) struct Blob {
    pub(super) commit: String,
    pub(super) author: String,
    pub(super) message: String,
    id: String,
    /// The file's path in that commit.
    path: String,
}

pub(crate) fn git(repository: &Path) -> Command {
    let mut git = Command::new("git");
    // A hook that runs this command has these set for its own repository.
    for name in
        ["GIT_DIR", "GIT_WORK_TREE", "GIT_INDEX_FILE", "GIT_OBJECT_DIRECTORY", "GIT_COMMON_DIR"]
    {
        git.env_remove(name);
    }
    // With no protocol allowed, a partial clone cannot start a fetch.
    git.current_dir(repository).env("GIT_ALLOW_PROTOCOL", "").env("GIT_NO_LAZY_FETCH", "1");
    git.args(["--no-pager", "--literal-pathspecs", "-c", "core.fsmonitor=false"])
        .stdin(Stdio::null());
    git
}

fn failure(repository: &Path, problem: impl std::fmt::Display) -> Error {
    Error::Git { repository: repository.display().to_string(), problem: problem.to_string() }
}

pub(crate) fn output(repository: &Path, git: &mut Command) -> Result<String> {
    if !repository.is_dir() {
        return Err(failure(repository, "it is not a folder; clone it first"));
    }
    let output = git
        .output()
        .map_err(|error| failure(repository, format_args!("git cannot be run: {error}")))?;
    match output.status.success() {
        true => Ok(String::from_utf8_lossy(&output.stdout).into()),
        false => Err(failure(repository, String::from_utf8_lossy(&output.stderr).trim())),
    }
}

/// The versions of a file on the current branch's main line, oldest first, through its renames.
pub(super) fn list(repository: &Path, path: &Path) -> Result<Listing> {
    let mut log = git(repository);
    log.args([
        "log",
        "--follow",
        "--first-parent",
        "--diff-merges=first-parent",
        "--root",
        "--raw",
        "--no-abbrev",
        "-z",
    ]);
    log.args([
        "--no-show-signature",
        "--no-ext-diff",
        "--no-textconv",
        "--no-notes",
        "--no-color",
        "--no-relative",
    ]);
    log.args(["--encoding=UTF-8", LOG_FORMAT, "HEAD", "--"]).arg(path);
    let snapshots = parse_log(&output(repository, &mut log)?, path);
    let snapshots = snapshots.filter(|it| !it.is_empty());
    let snapshots = snapshots.ok_or_else(|| {
        failure(repository, format_args!("its history has no file {}", path.display()))
    })?;

    let is_shallow =
        output(repository, git(repository).args(["rev-parse", "--is-shallow-repository"]))?.trim()
            == "true";
    let note = is_shallow.then(|| {
        format!("{} is a shallow clone, so it may lack older versions", repository.display())
    });
    let name = path.file_name().unwrap_or_default().to_string_lossy();
    Ok(Listing {
        snapshots,
        stem: name.split('.').next().unwrap_or("").into(),
        notes: note.into_iter().collect(),
    })
}

/// Gives `None` if the log is not that of one file.
fn parse_log(log: &str, path: &Path) -> Option<Vec<Snapshot>> {
    let (mut parts, mut snapshots) = (log.split('\0').peekable(), Vec::new());
    while let (Some(""), Some(commit)) = (parts.next(), parts.next()) {
        let (seconds, author, message) =
            (parts.next()?.parse().ok()?, parts.next()?, parts.next()?);
        let as_of = AsOf::of_timestamp(jiff::Timestamp::from_second(seconds).ok()?)?;
        let Some(change) = parts.next_if(|part| !part.is_empty()) else { continue };
        let [_, mode, _, id, status] = Vec::from_iter(change.trim().split(' '))[..] else {
            return None;
        };
        let file = parts.nth(usize::from(status.starts_with(['R', 'C'])))?;
        let is_another_file =
            snapshots.is_empty() && Path::new(file).file_name() != path.file_name();
        (parts.peek() == Some(&"") && !is_another_file).then_some(())?;
        // A deletion or a link has no table.
        if mode.starts_with("100") {
            let [commit, author, message, id, path] =
                [commit, author, message.trim_end(), id, file].map(String::from);
            let name = format!("{path} at {commit:.12}");
            snapshots.push(Snapshot {
                name,
                as_of,
                content: Content::Git(Blob { commit, author, message, id, path }),
            });
        }
        // What it was copied from is another file.
        if status.starts_with('C') {
            break;
        }
    }
    snapshots.reverse();
    Some(snapshots)
}

/// One `git cat-file`, which gives every version that is asked for.
pub(super) struct Blobs {
    child: Child,
    replies: BufReader<ChildStdout>,
}

impl Blobs {
    pub(super) fn open(repository: &Path) -> Result<Self> {
        let mut git = git(repository);
        git.args(["cat-file", "--batch"])
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::null());
        let mut child = git.spawn().map_err(|error| failure(repository, error))?;
        let replies =
            child.stdout.take().ok_or_else(|| failure(repository, "git gives no output"))?;
        Ok(Self { child, replies: BufReader::new(replies) })
    }

    pub(super) fn tables(&mut self, blob: &Blob, options: &ReadOptions) -> Result<Vec<Input>> {
        let mut file = options.scratch_file().map_err(Error::io("a temporary file"))?;
        self.copy(&blob.id, &mut file)
            .map_err(Error::io(format_args!("{} at {:.12}", blob.path, blob.commit)))?;
        Ok(Input::all_from_file(&blob.path, file, options)?)
    }

    fn copy(&mut self, id: &str, out: &mut impl Write) -> io::Result<()> {
        let missing = || {
            io::Error::other(
                "git cannot give it; if this is a partial clone, fetch all of it first",
            )
        };
        self.child.stdin.as_ref().ok_or_else(missing)?.write_all(format!("{id}\n").as_bytes())?;
        let mut line = String::new();
        self.replies.read_line(&mut line)?;
        let size = line
            .trim_end()
            .split_once(" blob ")
            .and_then(|(_, size)| size.parse().ok())
            .ok_or_else(missing)?;
        if io::copy(&mut (&mut self.replies).take(size), out)? < size {
            return Err(missing());
        }
        self.replies.read_exact(&mut [0])
    }
}

impl Drop for Blobs {
    /// No process outlives the work that started it.
    fn drop(&mut self) {
        let _ = (self.child.kill(), self.child.wait());
    }
}
