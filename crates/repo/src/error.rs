use std::io;

use attestory_formats::Problems;
use attestory_tree::schema::SchemaError;
use attestory_tree::{Hash, Semver};

use crate::CommitId;

/// The result of anything in this crate that can fail.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What went wrong. [`hints`](Self::hints) says what to try next.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
#[allow(missing_docs, reason = "the messages say it")]
pub enum Error {
    #[error(transparent)]
    Store(#[from] attestory_store::Error),
    #[error(transparent)]
    Log(#[from] attestory_tlog::Error),
    #[error("{name}: {source}")]
    Io { name: String, source: io::Error },
    #[error("writing the output: {0}")]
    Output(io::Error),

    #[error("there is no data set in {0}")]
    NoDataSet(String),
    #[error("the file state is missing from {0}")]
    LostState(String),
    #[error("{0} has no state file that can be read, and no spare one")]
    NoSpareState(String),
    #[error("{0} is a data set already")]
    Exists(String),
    #[error("{place} is {found}, not {expected}")]
    WrongPlace { place: String, found: &'static str, expected: &'static str },
    #[error("{0} belongs to another data set")]
    OtherCollection(String),
    #[error("{0} is not a folder, a .pack file, an s3:// address or an http(s):// address")]
    BadLocation(String),
    #[error("the branch {0} moved while this command ran")]
    BranchMoved(String),

    #[error("no commit, branch or release is called {0}")]
    NoRevision(String),
    #[error("{0} is the start of more than one commit or version")]
    AmbiguousRevision(String),
    #[error("there is no branch {0}")]
    NoBranch(String),
    #[error("there is a branch {0} already")]
    BranchExists(String),
    #[error("{0} is the current branch")]
    CurrentBranch(String),
    #[error("the branch {0} has commits that no other branch or release has")]
    Unmerged(String),
    #[error(
        "{0} was made without sight of the private set, so nothing can be built on it as it stands"
    )]
    Blind(String),
    #[error("a merge has conflicts that are not resolved yet")]
    Merging,
    #[error("no merge is waiting for its conflicts to be resolved")]
    NotMerging,
    #[error("no conflict is open in {0}")]
    NoConflict(String),
    #[error("the record given for {slug} {id:?} is refused: {problem}")]
    BadRecord { slug: String, id: String, problem: String },
    #[error("the two sides parted at commit {0:.12}, whose version this copy does not hold")]
    BaseNotHeld(CommitId),
    #[error("the first commit changed nothing, so there is nothing to revert")]
    FirstCommit,
    #[error("commit {0:.12} is not behind this branch, so there is nothing to revert")]
    NotOnBranch(CommitId),
    #[error("name the parent whose side is to stay")]
    ChooseParent(Vec<CommitId>),
    #[error("this copy does not hold {0}")]
    NotHeld(String),
    #[error("there is no type {slug}")]
    NoType { slug: String, known: Vec<String> },
    #[error("{slug} has no record {id:?}")]
    NoRecord { slug: String, id: String },
    #[error("{slug} has no records under {} of these ids, such as {}", .ids.len(), first_few(.ids))]
    NoRecords { slug: String, ids: Vec<String> },
    #[error("there is no file {0}")]
    NoFile(String),
    #[error("{what} is withheld: {reason}")]
    Withheld { what: String, reason: String },

    /// Rows of the input, or stored records, are at fault.
    #[error("{0}")]
    Refused(Problems),
    #[error("the schema is refused: {0}")]
    Schema(#[from] SchemaError),
    #[error("{0}")]
    BadArgument(String),
    #[error("this snapshot of {0} has no records")]
    EmptySnapshot(String),
    #[error("this snapshot would remove {removed} of the {before} records of {slug}")]
    ShrinkingSnapshot { slug: String, removed: u64, before: u64 },
    #[error("an update cannot change the key of {0}")]
    KeyChange(String),
    #[error("only private records of {slug} have {}, and its schema is public", .columns.join(", "))]
    PrivateColumns { slug: String, columns: Vec<String> },
    #[error("{0} is a private type")]
    PrivateType(String),
    #[error("this copy came from a site, so it has no private set to put anything in")]
    PublicCopy,
    #[error("{record} references the file {hash}, which this data set does not hold")]
    MissingFile { record: String, hash: Hash },
    #[error("{} of the files that the version needs have not been uploaded", .0.len())]
    FilesNeeded(Vec<Hash>),
    #[error("the file {0} is there only because records reference it")]
    FileNotDeclared(Hash),
    #[error("a table holds one type, and this version has {}", .0.len())]
    ChooseType(Vec<String>),
    #[error(
        "the records of {0} are not all objects with a few fields, so they do not make a table"
    )]
    NotTabular(String),

    #[error("this data set has not been published yet")]
    NoSite,
    #[error("there is no site at {0}")]
    SiteMissing(String),
    #[error("the home site, {0}, is not there")]
    HomeMissing(String),
    #[error("{0} has other files in it, and is not a site")]
    NotEmpty(String),
    #[error("{0} is a copy of the site that orders this data set's releases")]
    NotHome(String),
    #[error("this copy does not have the signing key")]
    NoSigningKey,
    #[error("the signing key is not this data set's, whose verifier key is {0}")]
    WrongSigningKey(String),
    #[error("there is nothing to publish")]
    NothingToPublish,
    #[error(
        "the last release, {semver}, is of commit {commit:.12}, which is not behind this branch"
    )]
    Diverged { semver: Semver, commit: CommitId },
    #[error("{site} has the release {semver}, which this copy lacks")]
    Behind { site: String, semver: Semver },
    #[error("the log at {0} is longer than the one that this copy has")]
    Ahead(String),
    #[error("the log at {site} is not the one that this data set knows: {what}")]
    Fork { site: String, what: String, evidence: Option<String> },
    #[error("too few witnesses cosigned, so the checkpoint stays as it was\n  {}", .0.join("\n  "))]
    NoQuorum(Vec<String>),
    /// The last check before a site is changed has found what must not go there.
    #[error("nothing more was added to the site, because{}", .0.iter().map(|it| format!("\n  {it}")).collect::<String>())]
    Unpublishable(Vec<String>),
    #[error("{0} has not been released")]
    NotReleased(String),
    #[error("{slug} {id:?} is private, and a proof would show the ids beside it")]
    PrivateRecord { slug: String, id: String },
    #[error("the clone of this data set was interrupted")]
    CloneUnfinished,
    #[error("there is no site, data set, remote or Underlay repository at {0}")]
    NoSource(String),
    #[error("there is no remote{}", .name.as_ref().map_or(" to use by default".into(), |name| format!(" called {name}")))]
    NoRemote { name: Option<String>, known: Vec<String> },
    #[error("there is a remote {0} already")]
    RemoteExists(String),
    #[error("{0} has other files in it, and is not a remote")]
    NotRemote(String),
    #[error("{place} is signed by {found}, which is not the trusted key")]
    WrongKey { place: String, found: String },
    #[error("{0} is refused: {1}")]
    BadSource(String, Box<Error>),
    #[error("the branch {branch} at {remote} has commits that this one lacks")]
    WouldDropCommits { remote: String, branch: String },
    #[error("only one of this copy and {0} has the private set")]
    UnequalAccess(String),
    #[error("{0} is not a site: it offers drafts, which no signature covers")]
    Unsigned(String),
    #[error("the remote {0} is not there any more")]
    RemoteGone(String),
    #[error("{private} is for private data, and would be within the site {site}")]
    WouldExpose { private: String, site: String },
    #[error("{0} has private sets in it")]
    HasPrivateSets(String),
    #[error("the repository has {} collections", .0.len())]
    ChooseCollection(Vec<String>),
    #[error("the proof does not hold: {0}")]
    BadProof(String),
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

    /// Whether starting again from the new state may succeed.
    pub(crate) fn is_race(&self) -> bool {
        matches!(self, Self::BranchMoved(_) | Self::Store(attestory_store::Error::Changed(_)))
    }

    /// Whether something stored is missing or is not what it should be.
    pub fn is_damage(&self) -> bool {
        matches!(
            self,
            Self::Store(attestory_store::Error::Damaged { .. })
                | Self::Log(attestory_tlog::Error::Damaged { .. })
        )
    }

    /// Whether this is an answer of "no", as opposed to a wrong call or a failure to run.
    pub fn is_refusal(&self) -> bool {
        use attestory_tlog::Error as Log;
        match self {
            Self::Store(_) => self.is_damage(),
            Self::Log(error) => {
                !matches!(error, Log::Io { .. } | Log::Locked { .. } | Log::Poisoned)
            }
            Self::Io { .. }
            | Self::Output(_)
            | Self::NoDataSet(_)
            | Self::BadLocation(_)
            | Self::BadArgument(_) => false,
            Self::BranchMoved(_)
            | Self::NoSite
            | Self::NoRemote { .. }
            | Self::ChooseCollection(_)
            | Self::NoSigningKey
            | Self::ChooseType(_) => false,
            _ => true,
        }
    }

    /// What to try next.
    pub fn hints(&self) -> Vec<String> {
        let hint = match self {
            Self::Refused(problems) => return problems.hints().into_iter().map(String::from).collect(),
            _ if self.is_damage() => "`attestory fsck --repair` mends a data set; `attestory publish --repair` mends its site, and `attestory push --repair` a remote".into(),
            _ if self.is_race() => "nothing was changed; run the command again".into(),
            Self::Store(attestory_store::Error::NewerFormat { .. }) => "upgrade attestory".into(),
            Self::NoDataSet(_) => "start one with `attestory init`, or point to one with -C DIR".into(),
            Self::LostState(_) => "`attestory fsck --repair` rebuilds it, and keeps the signing key and the commits".into(),
            Self::NoSpareState(_) => "name a remote or the site with --from PLACE, to say which data set this is".into(),
            Self::NoRevision(_) => "`attestory log` lists commits and releases".into(),
            Self::NoBranch(_) => "`attestory branch` lists the branches, and `attestory switch -c NAME` makes one".into(),
            Self::CurrentBranch(_) => "switch to another first".into(),
            Self::Unmerged(_) => "merge it first, or add --force to let those commits go".into(),
            Self::Blind(rev) => format!("start the branch elsewhere, and `attestory merge {rev}` into it"),
            Self::Merging => "`attestory conflicts` lists them; settle them with `attestory resolve`, or drop the merge with `attestory merge --abort`".into(),
            Self::ChooseParent(parents) => {
                let flags = Vec::from_iter(parents.iter().map(|id| format!("--parent {id:.12}")));
                format!("add {}; `attestory log --graph` shows which is which", flags.join(" or "))
            }
            Self::NoConflict(_) => "`attestory conflicts` lists those that are".into(),
            Self::BaseNotHeld(_) => "`attestory pull` fetches the base of its own merge; for any other, merge in a clone made without --depth".into(),
            Self::AmbiguousRevision(_) => "type more of it".into(),
            Self::NotHeld(_) => "use a copy that has it, such as a clone made without --depth or --type".into(),
            Self::WrongPlace { .. } => "a site is public, and `publish` writes it; a remote is private, and `push` writes it".into(),
            Self::NoType { known, .. } if known.is_empty() => "add one with `attestory import FILE`".into(),
            Self::NoType { known, .. } => format!("the types are {}", known.join(", ")),
            Self::NoFile(_) => "`attestory file ls` lists the files".into(),
            Self::EmptySnapshot(_) | Self::ShrinkingSnapshot { .. } => {
                "check that the file is whole; then add --force, or --update to keep the other records".into()
            }
            Self::KeyChange(_) => "import the whole type, without --update".into(),
            Self::PrivateColumns { .. } => "to let those names become public, add --public-columns".into(),
            Self::PrivateType(slug) => format!("`attestory access public {slug}` makes it public, with all its records"),
            Self::PublicCopy => "make the change in the owner's data set, or in a clone of its remote".into(),
            Self::MissingFile { .. } => "add it first, with `attestory file add PATH`".into(),
            Self::FileNotDeclared(_) => "change those records, or erase it with `attestory withhold --file`".into(),
            Self::ChooseType(types) => format!("choose one with --type: {}", types.join(", ")),
            Self::NotTabular(_) => "use --format records".into(),
            Self::NoSite => "name a site: `attestory publish SITE`".into(),
            Self::SiteMissing(site) => format!("check the address, and that there has been a release; `attestory publish {site}` makes a site there, but if there was one, first pull from a copy that has its last release"),
            Self::NotEmpty(_) => "publish to a new or empty folder; if this is what is left of this data set's site, add --repair".into(),
            Self::NotHome(_) | Self::HomeMissing(_) => "publish to the home site; if that is gone for good, pull from a copy that has its last release, and then add --home".into(),
            Self::NoSigningKey | Self::WrongSigningKey(_) => {
                "set ATTESTORY_SIGNING_KEY to what `attestory key --secret` prints in the original".into()
            }
            Self::CloneUnfinished => "`attestory pull` finishes it".into(),
            Self::NoSource(_) => "check the address, and that there has been a release; from a web host, download a .pack first, and give an Underlay repository --collection ID".into(),
            Self::NoRemote { known, .. } if known.is_empty() => "add one with `attestory remote add NAME PLACE`, or give a path or an address".into(),
            Self::NoRemote { known, .. } => format!("name one of {}, or give a path or an address", known.join(", ")),
            Self::Unsigned(_) => "if it should be a site, do not trust it; if you trust whoever can write to it, add --drafts".into(),
            Self::RemoteGone(_) => "if it is gone for good, forget it with `attestory remote rm`, and push again".into(),
            Self::WouldExpose { .. } => "keep the two apart, so that a host of the site cannot serve both".into(),
            Self::HasPrivateSets(_) => "export to a new folder, or add --private".into(),
            Self::NotRemote(_) => "push to a new or empty place that only the team can read; if this is what is left of a remote, add --repair".into(),
            Self::WrongKey { .. } => "check the address and the key with the publisher".into(),
            Self::BadSource(..) => "no branch has moved; try again in case it was being written, and then tell whoever runs it, or pull from another copy".into(),
            Self::WouldDropCommits { .. } => "`attestory pull` merges them; then push again".into(),
            Self::UnequalAccess(_) => "an owner can pull from a clone of the site; nothing else passes between the two, but for what is published".into(),
            Self::ChooseCollection(ids) => format!("choose one with --collection: {}", ids.join(", ")),
            Self::NothingToPublish => "import something first".into(),
            Self::Diverged { semver, .. } => format!("`attestory merge {semver}` brings it in, so that nothing is undone unseen"),
            Self::Behind { site, .. } => format!("pull from a remote that has it, or else run `attestory pull {site}`, which keeps your drafts and private records; then publish again"),
            Self::Ahead(site) => format!("pull from a remote or a clone that has its last release, or else run `attestory pull {site}`; then try again"),
            Self::Fork { evidence: Some(folder), .. } => format!("both signed checkpoints are kept in {folder}; show them to the publisher"),
            Self::Fork { .. } => "find out who else has the signing key before you publish again".into(),
            Self::NoQuorum(_) => "nothing is lost: run the command again when they can cosign, or give another --policy".into(),
            Self::Unpublishable(_) => "for each record, `attestory withhold` erases it, `attestory access private` keeps it off the site, and `attestory access public` allows it".into(),
            Self::NotReleased(_) => "only what `attestory publish` has released can be proved or copied".into(),
            _ => return Vec::new(),
        };
        vec![hint]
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

/// Runs `attempt` again whenever another writer gets in first.
pub(crate) fn retry<T>(mut attempt: impl FnMut() -> Result<T>) -> Result<T> {
    let mut results = std::iter::repeat_with(&mut attempt).take(100);
    results.find(|result| !result.as_ref().is_err_and(Error::is_race)).unwrap_or_else(attempt)
}
