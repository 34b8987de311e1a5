//! A file's history in git, through the user's own `git`.
//!
//! A repository's settings can name programs to run for diffs, signatures and fetching. Each of those
//! is turned off, and a name from a repository is passed only after `--`, as a literal path.

use std::collections::{BTreeSet, HashMap};
use std::io::{self, BufRead, BufReader, Read, Write};
use std::path::{Path, PathBuf};
use std::process::{Child, ChildStdout, Command, Stdio};

use attestory_formats::{Input, ReadOptions, may_be_table};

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

/// The versions of some files on the current branch's main line, oldest first, through their renames.
pub(super) fn list(
    repository: &Path,
    paths: &[PathBuf],
    read: &ReadOptions,
    blobs: &mut Blobs,
) -> Result<Listing> {
    let (mut listing, mut names) =
        (Listing { snapshots: Vec::new(), notes: Vec::new() }, BTreeSet::new());
    for path in paths {
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        let series =
            read.slug.clone().unwrap_or_else(|| name.split('.').next().unwrap_or("").into());
        if !names.insert(series.clone()) {
            return Err(Error::BadArgument(format!(
                "two of the files would be the type {series}, so import them apart"
            )));
        }
        History { repository, series: &series, blobs }.add(path, &mut listing)?;
    }
    if paths.len() > 1 {
        let commits =
            output(repository, git(repository).args(["rev-list", "--first-parent", "HEAD", "--"]))?;
        let order = HashMap::<_, _>::from_iter(commits.lines().rev().zip(0..));
        let place = |it: &Snapshot| {
            if let Content::Git(blob) = &it.content {
                order.get(&*blob.commit).copied()
            } else {
                None
            }
        };
        listing.snapshots.sort_by_key(place);
    }
    if output(repository, git(repository).args(["rev-parse", "--is-shallow-repository"]))?.trim()
        == "true"
    {
        listing.notes.push(format!(
            "{} is a shallow clone, so it may lack older versions",
            repository.display()
        ));
    }
    Ok(listing)
}

/// What one commit did to one file.
struct FileChange {
    blob: Blob,
    as_of: AsOf,
    is_file: bool,
    /// For a file that was deleted or renamed, its last id and path.
    former: Option<(String, String)>,
}

/// Follows one file back. git's own `--follow` takes a file that returns for a copy, and stops there.
struct History<'a> {
    repository: &'a Path,
    series: &'a str,
    blobs: &'a mut Blobs,
}

impl History<'_> {
    fn add(&mut self, path: &Path, listing: &mut Listing) -> Result<()> {
        let (mut versions, mut changes) =
            (Vec::new(), self.log(&["--no-renames", "HEAD", "--"], Some(path))?);
        let is_other = |it: &FileChange| {
            Path::new(&it.blob.path).file_name() != path.file_name()
                || it.blob.path != changes[0].blob.path
        };
        if changes.iter().any(is_other) || !changes.iter().any(|it| it.is_file) {
            return Err(failure(
                self.repository,
                format_args!("its history has no file {}", path.display()),
            ));
        }
        while let Some(first) = changes.last() {
            let former = self.former_name(&first.blob, &mut listing.notes)?;
            let before = format!("{}^", first.blob.commit);
            versions.extend(changes.into_iter().filter(|it| it.is_file));
            let earlier = former.map(|it| {
                self.log(
                    &["--no-renames", &before, "--"],
                    Some(Path::new(&format!("{}{it}", self.way_up()?))),
                )
            });
            changes = earlier.transpose()?.unwrap_or_default();
        }
        listing.snapshots.extend(versions.into_iter().rev().map(
            |FileChange { blob, as_of, .. }| Snapshot {
                name: format!("{} at {:.12}", blob.path, blob.commit),
                series: self.series.into(),
                as_of,
                content: Content::Git(blob),
            },
        ));
        Ok(())
    }

    /// The way from the folder that was named to the top of its repository, where git's paths start.
    fn way_up(&self) -> Result<String> {
        Ok(output(self.repository, git(self.repository).args(["rev-parse", "--show-cdup"]))?
            .trim()
            .into())
    }

    /// The name that a file had before the commit which added it: that of a file which git takes for the
    /// same, or else of the only one that the commit deleted with the same first line.
    fn former_name(&mut self, added: &Blob, notes: &mut Vec<String>) -> Result<Option<String>> {
        let mut deleted = Vec::new();
        for change in self.log(&["--find-renames", "--max-count=1", &added.commit, "--"], None)? {
            match change.former {
                Some((_, path)) if change.blob.path == added.path => return Ok(Some(path)),
                Some(former) if !change.is_file && may_be_table(&former.1) => deleted.push(former),
                _ => {}
            }
        }
        let Some((_, first)) = deleted.first().cloned() else { return Ok(None) };
        let header = self.blobs.first_line(&added.id);
        deleted.retain(|(id, _)| {
            header.as_ref().is_some_and(|own| self.blobs.first_line(id).as_ref() == Some(own))
        });
        if deleted.len() != 1 {
            notes.push(format!(
                "the history of {} starts at {:.12}, which also deleted {first}; if that was its former name, import that first, as the same type",
                added.path, added.commit
            ));
        }
        Ok(deleted.pop().filter(|_| deleted.is_empty()).map(|(_, path)| path))
    }

    /// The changes along the first parents, newest first.
    fn log(&self, arguments: &[&str], path: Option<&Path>) -> Result<Vec<FileChange>> {
        let mut log = git(self.repository);
        log.args([
            "log",
            "--no-follow",
            "--first-parent",
            "--diff-merges=first-parent",
            "--root",
            "--raw",
        ]);
        log.args([
            "--no-abbrev",
            "-z",
            "--no-show-signature",
            "--no-ext-diff",
            "--no-textconv",
            "--no-notes",
        ]);
        log.args(["--no-color", "--no-relative", "--encoding=UTF-8", LOG_FORMAT])
            .args(arguments)
            .args(path);
        parse_log(&output(self.repository, &mut log)?)
            .ok_or_else(|| failure(self.repository, "git's log cannot be read"))
    }
}

fn parse_log(log: &str) -> Option<Vec<FileChange>> {
    let (mut parts, mut changes) = (log.split('\0').peekable(), Vec::new());
    while let (Some(""), Some(commit)) = (parts.next(), parts.next()) {
        let (seconds, author, message) =
            (parts.next()?.parse().ok()?, parts.next()?, parts.next()?);
        let as_of = AsOf::of_timestamp(jiff::Timestamp::from_second(seconds).ok()?)?;
        while let Some(change) = parts.next_if(|part| !part.is_empty()) {
            let [_, mode, former_id, id, status] = Vec::from_iter(change.trim().split(' '))[..]
            else {
                return None;
            };
            let first = parts.next()?;
            let path = if status.starts_with(['R', 'C']) { parts.next()? } else { first };
            let former = status.starts_with(['R', 'D']).then(|| (former_id.into(), first.into()));
            let [commit, author, message, id, path] =
                [commit, author, message.trim_end(), id, path].map(String::from);
            // A deletion or a link has no table.
            let is_file = mode.starts_with("100");
            changes.push(FileChange {
                blob: Blob { commit, author, message, id, path },
                as_of: as_of.clone(),
                is_file,
                former,
            });
        }
    }
    Some(changes)
}

/// One `git cat-file`, which gives every version that is asked for.
pub(super) struct Blobs {
    child: Child,
    replies: BufReader<ChildStdout>,
}

impl Blobs {
    pub(super) fn open(repository: &Path) -> Result<Self> {
        output(repository, git(repository).args(["rev-parse", "--git-dir"]))?;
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

    fn first_line(&mut self, id: &str) -> Option<Vec<u8>> {
        let mut bytes = Vec::new();
        self.copy(id, &mut bytes).ok()?;
        // The first line of JSON is only a bracket, and says nothing.
        bytes
            .split(|&byte| byte == b'\n')
            .next()
            .map(|it| it.trim_ascii().to_vec())
            .filter(|it| it.len() > 1)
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
