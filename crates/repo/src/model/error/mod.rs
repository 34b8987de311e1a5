//! Everything that can go wrong.

mod kind;
mod remedy;

use std::io;

use attestory_formats::Problems;
use attestory_tree::schema::{MAX_SCHEMA_BYTES, SchemaError};
use attestory_tree::{Hash, Semver};

pub use self::kind::ErrorKind;
use super::check::Verdict;
use super::commit::CommitId;
use super::question::Question;
use super::time::AsOf;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. Its [`kind`](Self::kind) says what a caller can do about it, and its
/// [`remedies`](Self::remedies) what to try next.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error(transparent)]
    Store(#[from] attestory_store::Error),
    #[error(transparent)]
    Log(#[from] attestory_tlog::Error),

    // The call is wrong. Change its arguments.
    #[error("{0}")]
    BadArgument(String),
    #[error("{0} is not a folder, a .pack file, an s3:// address or an http(s):// address")]
    BadLocation(String),
    #[error("{0} looks like an address, and only s3:// and http(s):// addresses can be used")]
    AddressOrPath(String),
    #[error("this is the address of a view in the explorer, and the site's own is {site}")]
    ViewAddress { site: String, at: Option<String> },
    #[error("{place} is {found}, not {expected}")]
    WrongPlace { place: String, found: &'static str, expected: &'static str },
    #[error("{0} belongs to another data set")]
    OtherCollection(String),
    #[error("{0} is a data set already")]
    Exists(String),
    #[error("there is a branch {0} already")]
    BranchExists(String),
    #[error("there is a remote {0} already")]
    RemoteExists(String),
    #[error("{0} has other files in it, and is not a site")]
    NotEmpty(String),
    #[error("{0} has other files in it, and is not a remote")]
    NotRemote(String),
    #[error("{0} is a copy of the site that orders this data set's releases")]
    NotHome(String),
    #[error("{0} is the start of more than one commit or version")]
    AmbiguousRevision(String),
    #[error("name the parent whose side is to stay")]
    ChooseParent(Vec<CommitId>),
    #[error("a table holds one type, and this version has {}", .0.len())]
    ChooseType(Vec<String>),
    #[error("the repository has {} collections", .0.len())]
    ChooseCollection(Vec<String>),
    #[error(
        "the records of {0} are not all objects with a few fields, so they do not make a table"
    )]
    NotTabular(String),
    #[error("in {slug}, {problem}")]
    Misfit { slug: String, problem: String },
    #[error("an update cannot change the key of {0}")]
    KeyChange(String),
    #[error("the first commit changed nothing, so there is nothing to revert")]
    FirstCommit,
    #[error("commit {0:.12} is not behind this branch, so there is nothing to revert")]
    NotOnBranch(CommitId),
    #[error("the file {0} is there only because records reference it")]
    FileNotDeclared(Hash),
    #[error("no merge is waiting for its conflicts to be resolved")]
    NotMerging,
    #[error("no conflict is open in {0}")]
    NoConflict(String),
    /// SQL that cannot be run.
    #[error("{problem}")]
    Query { problem: String, hint: Option<String> },
    #[error("only whoever runs the server can {0} of a hosted collection")]
    NotOnServer(&'static str),
    #[error("this build has no support for {0}")]
    Unsupported(&'static str),

    // What was named is not there. Name something else, or make it.
    #[error("there is no data set in {0}")]
    NoDataSet(String),
    #[error("no commit, branch or release is called {0}")]
    NoRevision(String),
    #[error("no commit or release has {} as of {date}", .slug.as_deref().unwrap_or("data"))]
    NothingAsOf { date: String, slug: Option<String>, earliest: Option<AsOf> },
    #[error(
        "no one version has every type as it was on {date}, since their histories were added apart"
    )]
    NoWholeVersion { date: String, types: Vec<String> },
    /// It has the last release.
    #[error("every release has been retracted")]
    AllRetracted(Semver),
    #[error("this snapshot would undo an edit of {slug} that was made by hand, in {}", first_few(.ids))]
    UndoesCorrections { slug: String, ids: Vec<String> },
    #[error("there is no branch {0}")]
    NoBranch(String),
    #[error(
        "there is no branch {0}, and a new one would take any corrections so far for the source's own rows"
    )]
    NoSourceBranch(String),
    #[error("there is no check {0}")]
    NoCheck(String),
    #[error("there is no type {slug}")]
    NoType { slug: String, known: Vec<String> },
    #[error("{slug} has no column {name:?}")]
    NoColumn { slug: String, name: String, known: Vec<String> },
    #[error("{slug} has no record {id:?}")]
    NoRecord { slug: String, id: String },
    #[error("{slug} has no records under {} of these ids, such as {}", .ids.len(), first_few(.ids))]
    NoRecords { slug: String, ids: Vec<String> },
    #[error("there is no file {0}")]
    NoFile(String),
    #[error("this data set has not been published yet")]
    NoSite,
    #[error("there is no site at {0}")]
    SiteMissing(String),
    #[error("the home site, {0}, is not there")]
    HomeMissing(String),
    #[error("there is no site, data set, remote or Underlay repository at {0}")]
    NoSource(String),
    #[error("there is no site, data set or remote at {0}")]
    NoStore(String),
    #[error("there is no remote{}", .name.as_ref().map_or(" to use by default".into(), |name| format!(" called {name}")))]
    NoRemote { name: Option<String>, known: Vec<String> },
    #[error("the remote {0} is not there any more")]
    RemoteGone(String),
    #[error("{0} has not been released")]
    NotReleased(String),

    // The data or the schema is at fault. Correct it.
    /// Rows of the input, or stored records, are at fault.
    #[error("{0}")]
    Refused(Problems),
    #[error("{name} is refused, after {added} of the snapshots were committed: {cause}")]
    SnapshotRefused { name: String, added: usize, cause: Box<Error> },
    /// `erased` counts the withholdings that reached the site all the same. `released` is the last
    /// of any releases that were made of the commits before the head.
    #[error("{}{}, because a check fails{}", .released.map_or("nothing was released".into(), |it| format!("the earlier commits were released, up to {it}, but not the newest")), if *.erased > 0 { ", though what is withheld was erased from the site" } else { "" }, .failed.iter().map(|it| format!("\n  {it}")).collect::<String>())]
    ChecksFailed { failed: Vec<Verdict>, erased: usize, released: Option<Semver> },
    #[error("{slug} has {count} columns, and their names and types take more than the {} KiB that a schema can have", MAX_SCHEMA_BYTES >> 10)]
    TooManyColumns { slug: String, count: usize },
    #[error("the schema is refused: {0}")]
    Schema(#[from] SchemaError),
    #[error("the record given for {slug} {id:?} is refused: {problem}")]
    BadRecord { slug: String, id: String, problem: String },
    #[error("{record} references the file {hash}, which this data set does not hold")]
    MissingFile { record: String, hash: Hash },
    #[error("{} of the files that the version needs have not been uploaded", .0.len())]
    FilesNeeded(Vec<Hash>),

    // It looks like a mistake. If it is meant, call again with the setting that says so.
    #[error("this snapshot of {0} has no records")]
    EmptySnapshot(String),
    #[error("this snapshot would remove {removed} of the {before} records of {slug}")]
    ShrinkingSnapshot { slug: String, removed: u64, before: u64 },
    #[error("only private records of {slug} have {}, and its schema is public", .columns.join(", "))]
    PrivateColumns { slug: String, columns: Vec<String> },
    #[error("{0} is private, and the push does not say whether it is to stay so")]
    PrivacyUnsaid(String),
    #[error("{slug} would gain the public column {name:?}, which may say which rows are private")]
    MarkAsData { slug: String, name: String },
    /// It names the type, and a format that has no mark for a private record.
    #[error("this would have private records of {0}, and cannot mark them as private")]
    UnmarkedPrivate(String),
    #[error("this would give {slug} columns that {other} leaves out: {}", columns.join(", "))]
    IgnoredElsewhere { slug: String, other: String, columns: Vec<String> },
    #[error("the column {column:?} of {slug} is text, so it cannot be {what}")]
    TextAsNumber { slug: String, column: String, what: &'static str },
    #[error("the statement has read a private record, and would write to the public {0}")]
    PrivateToPublic(String),
    #[error("this version has {rows} of {slug} in its public set, private now and never released")]
    PrivateNow { slug: String, rows: String },
    #[error("{slug} {id:?} is withheld, so this cannot be stored")]
    WithheldId { slug: String, id: String },
    #[error(
        "a record of {0} has been withheld since this reading was planned, so its counts are no longer true"
    )]
    WithheldMeanwhile(String),
    #[error(
        "the site's releases were made under checks or shaping rules, and this clone of it has none"
    )]
    NoRules,
    #[error("the token was not sent to {place}, because {problem}")]
    TokenNotSent { place: String, problem: String },
    #[error("{site} is not what this user has seen before: {what}")]
    NotAsRemembered { site: String, what: String },
    #[error("{0}")]
    NewRows(Box<Question>),
    #[error("{slug} would gain the public {}, while its source lacks the ignored {}", columns_named(.columns), columns_named(.missing))]
    NewColumns { slug: String, columns: Vec<String>, missing: Vec<String> },
    #[error(
        "this snapshot would remove every private record of {slug} ({count}), as an export of the public ones would"
    )]
    NoPrivateRecordsLeft { slug: String, count: u64 },
    #[error("the branch {0} has commits that no other branch or release has")]
    Unmerged(String),
    #[error("{0} is not a site: it offers drafts, which no signature covers")]
    Unsigned(String),

    // Another step must come first, such as a pull, a merge or a resolution.
    #[error("a merge has conflicts that are not resolved yet")]
    Merging,
    #[error("{0} is the current branch")]
    CurrentBranch(String),
    #[error("the clone of this data set was interrupted")]
    CloneUnfinished,
    #[error("there is nothing to publish")]
    NothingToPublish,
    #[error(
        "the last release, {semver}, is of commit {commit:.12}, which is not behind this branch"
    )]
    Diverged { semver: Semver, commit: CommitId },
    #[error("{site} has the release {semver}, which this copy lacks")]
    Behind { site: String, semver: Semver },
    #[error("{branch} and {other} each have snapshots of the source that the other lacks")]
    SourceBranchParted { branch: String, other: String },
    #[error(
        "the remote {remote} cannot be reached, so the secrets that it knows of are not known here: {cause}"
    )]
    RemoteUnheard { remote: String, cause: Box<Error> },
    /// `left` has each place with what is wrong there, and `candidates` the types and ids of rows that are like the records.
    #[error("it is erased here, but the erasure is not finished{}", .left.iter().map(|(place, problem)| format!("\n  {place}: {problem}")).chain(.candidates.iter().map(|(slug, id)| format!("\n  {slug} {id:?} may be the same record, and was not erased"))).collect::<String>())]
    ErasureUnfinished { left: Vec<(String, String)>, candidates: Vec<(String, String)> },
    #[error(
        "the history of the git repository {0} has the site from before the erasure; start that history again, and then run `git reflog expire --expire=now --all` and `git gc --prune=now`"
    )]
    InGitHistory(String),
    #[error("the log at {0} is longer than the one that this copy has")]
    Ahead(String),
    #[error("the branch {branch} at {remote} has commits that this one lacks")]
    WouldDropCommits { remote: String, branch: String },

    // This copy lacks what it takes. Use one that has it, or give it the key.
    #[error("this copy does not hold {0}")]
    NotHeld(String),
    #[error("this copy holds only the public records of that version, as a site gives them")]
    PrivateSetMissing,
    #[error("the two sides parted at commit {0:.12}, whose version this copy does not hold")]
    BaseNotHeld(CommitId),
    #[error(
        "{0} was made without sight of the private set, so nothing can be built on it as it stands"
    )]
    Blind(String),
    #[error("this copy came from a site, so it has no private set to put anything in")]
    PublicCopy,
    #[error("only one of this copy and {0} has the private set")]
    UnequalAccess(String),
    #[error("this copy does not have the signing key")]
    NoSigningKey,
    #[error("the signing key is not this data set's, whose verifier key is {0}")]
    WrongSigningKey(String),
    #[error("the signing key has been retired, and the verifier key is now {0}")]
    RetiredSigningKey(String),
    #[error("there is no folder to keep a new key in, since the present key is given from outside")]
    NowhereForKey,
    #[error("this log has no recovery key")]
    NoRecoveryKey,
    #[error("this needs the secret of the log's recovery key, which is {0}")]
    NeedsRecoveryKey(String),
    #[error(
        "the recovery key has replaced the history that this copy has followed, from leaf {index} of the log on, so a thief probably signed that"
    )]
    Recovered { site: String, index: u64 },
    #[error(
        "{0} has followed a history that the recovery key has replaced, so a thief probably signed that"
    )]
    Outranked(String),
    #[error(
        "{site} has withholdings that this copy has not heard of ({count}), and going on would erase their records here for good"
    )]
    UnheardWithholdings { site: String, count: u64 },

    // It would give away what is withheld or private. Only the owner can change that.
    #[error("{what} is withheld: {reason}")]
    Withheld { what: String, reason: String },
    #[error("{slug} {id:?} is private, and a proof would show the ids beside it")]
    PrivateRecord { slug: String, id: String },
    #[error("{0} is a private type")]
    PrivateType(String),
    /// The last check before a site is changed has found what must not go there.
    #[error("nothing more was added to the site, because{}", .0.iter().map(|it| format!("\n  {it}")).collect::<String>())]
    Unpublishable(Vec<String>),
    /// The commit to release has records that have been withheld since it was made.
    #[error("nothing was added to the site, because the commit still has withheld records{}", .0.iter().map(|it| format!("\n  {it}")).collect::<String>())]
    WithheldSince(Vec<String>),
    /// Releasing each commit would show what has been made private or left out since.
    #[error("nothing was added to the site, because earlier commits show what the head does not{}", .0.iter().map(|it| format!("\n  {it}")).collect::<String>())]
    PrivateSince(Vec<String>),
    /// Records that no import has replaced still have columns which their type leaves out.
    #[error("nothing was added to the site, because records of {slug} still have what it leaves out: {}", .columns.join(", "))]
    IgnoredColumns { slug: String, columns: Vec<String> },
    #[error("{private} is for private data, and would be within the site {site}")]
    WouldExpose { private: String, site: String },
    #[error("{0} has private sets in it")]
    HasPrivateSets(String),

    // A source or a proof fails its checks. Do not rely on it.
    #[error("the log at {site} is not the one that this data set knows: {what}")]
    Fork { site: String, what: String, evidence: Option<String> },
    #[error("{place} is signed by {found}, which is not the trusted key")]
    WrongKey { place: String, found: String },
    #[error("{0} is refused: {1}")]
    BadSource(String, Box<Error>),
    #[error("the proof does not hold: {0}")]
    BadProof(String),

    // Something stored is missing or wrong. Repair it.
    #[error("the file state is missing from {0}")]
    LostState(String),
    #[error("{0} has no state file that can be read, and no spare one")]
    NoSpareState(String),

    // Nothing is wrong with the call, and it may work later. Try again.
    #[error("the branch {0} moved while this command ran")]
    BranchMoved(String),
    #[error("the checkpoint and the state that {0} gives are of different ages")]
    StaleHost(String),
    #[error("too few witnesses cosigned, so the checkpoint stays as it was\n  {}", .0.join("\n  "))]
    NoQuorum(Vec<String>),

    // A server has refused the request. Its status says whose fault that is.
    #[error("{place} answers {status}: {message}")]
    Server { place: String, status: u16, message: String },

    // A disk, a host or the output failed. Put that right, and try again.
    #[error("{name}: {source}")]
    Io { name: String, source: io::Error },
    #[error("the git repository {repository}: {problem}")]
    Git { repository: String, problem: String },
    #[error("writing the output: {0}")]
    Output(io::Error),
}

fn columns_named(names: &[String]) -> String {
    format!("column{} {}", if names.len() == 1 { "" } else { "s" }, first_few(names))
}

fn first_few(ids: &[String]) -> String {
    Vec::from_iter(ids.iter().take(5).map(|id| format!("{id:?}"))).join(", ")
}

impl Error {
    pub(crate) fn io(name: impl std::fmt::Display) -> impl FnOnce(io::Error) -> Self {
        move |source| Self::Io { name: name.to_string(), source }
    }

    pub(crate) fn damaged(what: impl std::fmt::Display, problem: impl std::fmt::Display) -> Self {
        attestory_store::Error::damaged(what, problem).into()
    }

    pub(crate) fn still_stored(slug: &str, id: &str) -> Self {
        Self::damaged(format_args!("{slug} {id:?}"), "is withheld, and data of it is still stored")
    }

    pub(crate) fn file_still_stored(hash: Hash) -> Self {
        Self::damaged(format_args!("the file {hash}"), "is withheld, and is still stored")
    }
}

impl From<attestory_formats::Error> for Error {
    fn from(error: attestory_formats::Error) -> Self {
        match error {
            attestory_formats::Error::Refused(problems) => Self::Refused(problems),
            attestory_formats::Error::Io { name, source } => Self::Io { name, source },
            other => Self::BadArgument(other.to_string()),
        }
    }
}

impl From<attestory_tree::Invalid> for Error {
    fn from(invalid: attestory_tree::Invalid) -> Self {
        Self::Store(invalid.into())
    }
}
