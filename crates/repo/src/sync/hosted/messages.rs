//! The bodies that a clone and a server exchange, as JSON.

use std::collections::BTreeMap;
use std::time::Duration;

use attestory_store::Parcel;
use attestory_tree::Semver;
use serde::{Deserialize, Serialize};

use crate::model::{CommitId, Error, Question, Verdict, Withholding};
use crate::publish::{Inspected, PublishOptions, Published, RetractionRequest};
use crate::write::Listing;

/// A push. The server takes its secrets and withholdings first, and then its commits.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Offer {
    pub(super) secrets: Vec<Listing>,
    pub(super) withholdings: Vec<Withholding>,
    pub(super) branches: BTreeMap<String, CommitId>,
    pub(super) parcel: Parcel,
}

impl Offer {
    /// Whether it asks for anything to be erased.
    pub fn has_withholdings(&self) -> bool {
        !self.withholdings.is_empty()
    }
}

/// The answer to an [`Offer`].
#[derive(Debug, Default, Serialize, Deserialize)]
pub struct Receipt {
    /// The files of its parcel that must be uploaded first. With none, the branches have moved.
    pub(super) needed: Vec<String>,
}

/// A request to release a commit.
#[derive(Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "camelCase")]
pub struct ReleaseRequest {
    /// A branch or a commit, if not the collection's current branch.
    pub rev: Option<String>,
    pub(super) message: Option<String>,
    pub(super) app_id: Option<String>,
    pub(super) each: bool,
    pub(super) no_release: bool,
    pub(super) skip_checks: bool,
}

impl From<ReleaseRequest> for PublishOptions {
    fn from(request: ReleaseRequest) -> Self {
        let ReleaseRequest { message, app_id, each, no_release, skip_checks, .. } = request;
        Self { message, app_id, each, no_release, skip_checks, ..Self::default() }
    }
}

impl From<RetractionRequest> for PublishOptions {
    fn from(request: RetractionRequest) -> Self {
        Self { retraction: Some(request), no_release: true, ..Self::default() }
    }
}

/// The answer to a [`ReleaseRequest`], or to a request to retract one.
#[derive(Debug, Serialize, Deserialize)]
pub struct Released {
    released: bool,
    /// The last release, new or not.
    semver: Option<Semver>,
    /// The new releases, oldest first.
    pub(super) semvers: Vec<Semver>,
    withholdings: Vec<Withholding>,
    pub(super) inspected: Inspection,
}

/// What is [`Inspected`], as the command shows it.
#[derive(Debug, Serialize, Deserialize)]
pub(super) struct Inspection {
    objects: u64,
    rows: u64,
    seconds: f64,
}

impl From<Inspection> for Inspected {
    fn from(Inspection { objects, rows, seconds }: Inspection) -> Self {
        Self { objects, rows, time: Duration::try_from_secs_f64(seconds).unwrap_or_default() }
    }
}

impl From<Published> for Released {
    fn from(published: Published) -> Self {
        let Published { earlier, release, latest, withholdings, inspected, .. } = published;
        let (released, semver) = (release.is_some(), latest.map(|it| it.entry.semver));
        let semvers = earlier.into_iter().chain(release).map(|it| it.entry.semver).collect();
        let Inspected { objects, rows, time } = inspected;
        let inspected = Inspection { objects, rows, seconds: time.as_secs_f64() };
        Self { released, semver, semvers, withholdings, inspected }
    }
}

/// Why a server has refused a release, so that the caller gets the error that it would get locally.
#[derive(Debug, Serialize, Deserialize)]
#[serde(tag = "code", rename_all = "camelCase", rename_all_fields = "camelCase")]
#[allow(missing_docs, reason = "each is the error of the same name")]
pub enum Cause {
    NothingToPublish,
    Diverged {
        semver: Semver,
        commit: CommitId,
    },
    ChecksFailed {
        failed: Vec<Verdict>,
        erased: usize,
        #[serde(default)]
        released: Option<Semver>,
    },
    Unpublishable {
        problems: Vec<String>,
    },
    PrivateSince {
        problems: Vec<String>,
    },
    WithheldSince {
        problems: Vec<String>,
    },
    NewRows {
        question: Box<Question>,
    },
    IgnoredColumns {
        slug: String,
        columns: Vec<String>,
    },
}

impl Cause {
    /// The cause that stands for `error`, if one does.
    pub fn of(error: Error) -> Option<Self> {
        Some(match error {
            Error::NothingToPublish => Self::NothingToPublish,
            Error::Diverged { semver, commit } => Self::Diverged { semver, commit },
            Error::ChecksFailed { failed, erased, released } => {
                Self::ChecksFailed { failed, erased, released }
            }
            Error::Unpublishable(problems) => Self::Unpublishable { problems },
            Error::PrivateSince(problems) => Self::PrivateSince { problems },
            Error::WithheldSince(problems) => Self::WithheldSince { problems },
            Error::NewRows(question) => Self::NewRows { question },
            Error::IgnoredColumns { slug, columns } => Self::IgnoredColumns { slug, columns },
            _ => return None,
        })
    }
}

impl From<Cause> for Error {
    fn from(cause: Cause) -> Self {
        match cause {
            Cause::NothingToPublish => Self::NothingToPublish,
            Cause::Diverged { semver, commit } => Self::Diverged { semver, commit },
            Cause::ChecksFailed { failed, erased, released } => {
                Self::ChecksFailed { failed, erased, released }
            }
            Cause::Unpublishable { problems } => Self::Unpublishable(problems),
            Cause::PrivateSince { problems } => Self::PrivateSince(problems),
            Cause::WithheldSince { problems } => Self::WithheldSince(problems),
            Cause::NewRows { question } => Self::NewRows(question),
            Cause::IgnoredColumns { slug, columns } => Self::IgnoredColumns { slug, columns },
        }
    }
}
