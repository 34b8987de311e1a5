//! Errors, grouped by what a caller can do about them.

use attestory_store::Error as StoreError;
use attestory_tlog::Error as LogError;
use serde::Serialize;

use super::Error;

/// What a caller can do about an error.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "camelCase")]
#[non_exhaustive]
pub enum ErrorKind {
    /// The call is wrong. Change its arguments.
    Call,
    /// What was named is not there. Name something else, or make it.
    NotFound,
    /// The data or the schema is at fault. Correct it.
    Input,
    /// It looks like a mistake. If it is meant, call again with the setting that says so.
    Unconfirmed,
    /// Another step must come first, such as a pull, a merge or a resolution.
    NotReady,
    /// This copy lacks what it takes. Use one that has it, or give it the key.
    OtherCopy,
    /// It would give away what is withheld or private. Only the owner can change that.
    Forbidden,
    /// A source or a proof fails its checks. Do not rely on it.
    Untrusted,
    /// Something stored is missing or wrong. Repair it.
    Damage,
    /// Nothing is wrong with the call, and it may work later. Try again.
    Transient,
    /// A disk, a host or the output failed. Put that right, and try again.
    Io,
    /// The caller cancelled the work. Nothing is lost.
    Cancelled,
    /// This library has a fault. Report it.
    Bug,
}

impl ErrorKind {
    fn of_store(error: &StoreError) -> Self {
        match error {
            StoreError::Damaged { .. } => Self::Damage,
            StoreError::NewerFormat { .. } => Self::NotReady,
            StoreError::Changed(_) => Self::Transient,
            StoreError::TooLarge(_) => Self::Input,
            StoreError::Cancelled => Self::Cancelled,
            StoreError::Panicked(_) => Self::Bug,
            _ => Self::Io,
        }
    }

    fn of_log(error: &LogError) -> Self {
        match error {
            LogError::Io { .. } | LogError::Poisoned => Self::Io,
            LogError::Locked { .. } => Self::Transient,
            LogError::Damaged { .. } => Self::Damage,
            LogError::Format { .. } | LogError::EntryTooLong(_) | LogError::KeysTooLarge(_) => {
                Self::Input
            }
            LogError::OutOfRange { .. } => Self::NotFound,
            _ => Self::Untrusted,
        }
    }
}

impl Error {
    /// What a caller can do about it.
    pub fn kind(&self) -> ErrorKind {
        match self {
            Self::Store(error) => ErrorKind::of_store(error),
            Self::Log(error) => ErrorKind::of_log(error),
            Self::SnapshotRefused { cause, .. } => cause.kind(),
            Self::Server { status, .. } => match status {
                401 | 403 => ErrorKind::OtherCopy,
                404 => ErrorKind::NotFound,
                422 => ErrorKind::Input,
                408 | 429 | 503 => ErrorKind::Transient,
                500.. => ErrorKind::Io,
                _ => ErrorKind::Call,
            },
            Self::BadArgument(..)
            | Self::NotOnServer(..)
            | Self::Query { .. }
            | Self::TextAsNumber { .. }
            | Self::BadLocation(..)
            | Self::AddressOrPath(_)
            | Self::ViewAddress { .. }
            | Self::WrongPlace { .. }
            | Self::OtherCollection(..)
            | Self::Exists(..)
            | Self::BranchExists(..)
            | Self::RemoteExists(..)
            | Self::NotEmpty(..)
            | Self::NotRemote(..)
            | Self::NotHome(..)
            | Self::AmbiguousRevision(..)
            | Self::NoWholeVersion { .. }
            | Self::ChooseParent(..)
            | Self::ChooseType(..)
            | Self::ChooseCollection(..)
            | Self::NotTabular(..)
            | Self::Misfit { .. }
            | Self::KeyChange(..)
            | Self::FirstCommit
            | Self::NotOnBranch(..)
            | Self::FileNotDeclared(..)
            | Self::NotMerging
            | Self::NoConflict(..)
            | Self::Unsupported(..) => ErrorKind::Call,
            Self::NoDataSet(..)
            | Self::NoSourceBranch(..)
            | Self::NoCheck(..)
            | Self::NoRevision(..)
            | Self::NothingAsOf { .. }
            | Self::AllRetracted(..)
            | Self::NoBranch(..)
            | Self::NoType { .. }
            | Self::NoColumn { .. }
            | Self::NoRecord { .. }
            | Self::NoRecords { .. }
            | Self::NoFile(..)
            | Self::NoSite
            | Self::SiteMissing(..)
            | Self::HomeMissing(..)
            | Self::NoSource(..)
            | Self::NoStore(..)
            | Self::NoRemote { .. }
            | Self::RemoteGone(..)
            | Self::NotReleased(..) => ErrorKind::NotFound,
            Self::Refused(..)
            | Self::ChecksFailed { .. }
            | Self::Schema(..)
            | Self::TooManyColumns { .. }
            | Self::BadRecord { .. }
            | Self::MissingFile { .. }
            | Self::FilesNeeded(..) => ErrorKind::Input,
            Self::EmptySnapshot(..)
            | Self::ShrinkingSnapshot { .. }
            | Self::PrivateColumns { .. }
            | Self::NewRows(..)
            | Self::MarkAsData { .. }
            | Self::UnmarkedPrivate(..)
            | Self::PrivateToPublic(..)
            | Self::NoRules
            | Self::UndoesCorrections { .. }
            | Self::PrivacyUnsaid(..)
            | Self::NewColumns { .. }
            | Self::IgnoredElsewhere { .. }
            | Self::NoPrivateRecordsLeft { .. }
            | Self::Unmerged(..)
            | Self::Unsigned(..) => ErrorKind::Unconfirmed,
            Self::Merging
            | Self::CurrentBranch(..)
            | Self::CloneUnfinished
            | Self::NowhereForKey
            | Self::NoRecoveryKey
            | Self::NothingToPublish
            | Self::Diverged { .. }
            | Self::Behind { .. }
            | Self::Ahead(..)
            | Self::RemoteUnheard { .. }
            | Self::ErasureUnfinished { .. }
            | Self::InGitHistory(..)
            | Self::WithheldMeanwhile(..)
            | Self::SourceBranchParted { .. }
            | Self::WouldDropCommits { .. } => ErrorKind::NotReady,
            Self::NotHeld(..)
            | Self::PrivateSetMissing
            | Self::BaseNotHeld(..)
            | Self::Blind(..)
            | Self::PublicCopy
            | Self::UnequalAccess(..)
            | Self::NoSigningKey
            | Self::RetiredSigningKey(..)
            | Self::NeedsRecoveryKey(..)
            | Self::WrongSigningKey(..) => ErrorKind::OtherCopy,
            Self::Withheld { .. }
            | Self::PrivateRecord { .. }
            | Self::PrivateType(..)
            | Self::Unpublishable(..)
            | Self::PrivateSince(..)
            | Self::WithheldSince(..)
            | Self::PrivateNow { .. }
            | Self::WithheldId { .. }
            | Self::TokenNotSent { .. }
            | Self::IgnoredColumns { .. }
            | Self::WouldExpose { .. }
            | Self::HasPrivateSets(..) => ErrorKind::Forbidden,
            Self::Fork { .. }
            | Self::WrongKey { .. }
            | Self::NotAsRemembered { .. }
            | Self::BadSource(..)
            | Self::Recovered { .. }
            | Self::Outranked(..)
            | Self::UnheardWithholdings { .. }
            | Self::BadProof(..) => ErrorKind::Untrusted,
            Self::LostState(..) | Self::NoSpareState(..) => ErrorKind::Damage,
            Self::BranchMoved(..) | Self::NoQuorum(..) | Self::StaleHost(..) => {
                ErrorKind::Transient
            }
            Self::Io { .. } | Self::Git { .. } | Self::Output(..) => ErrorKind::Io,
        }
    }

    /// Whether starting again from the new state may succeed.
    pub fn is_race(&self) -> bool {
        matches!(self, Self::BranchMoved(_) | Self::Store(StoreError::Changed(_)))
    }

    /// Whether something stored is missing or is not what it should be.
    pub fn is_damage(&self) -> bool {
        matches!(
            self,
            Self::Store(StoreError::Damaged { .. }) | Self::Log(LogError::Damaged { .. })
        )
    }

    /// Whether this is an answer of "no", as opposed to a wrong call or a failure to run.
    pub fn is_refusal(&self) -> bool {
        match self {
            Self::Store(_) => self.is_damage(),
            Self::Log(error) => {
                !matches!(error, LogError::Io { .. } | LogError::Locked { .. } | LogError::Poisoned)
            }
            Self::Io { .. }
            | Self::Git { .. }
            | Self::Output(_)
            | Self::NoDataSet(_)
            | Self::BadLocation(_)
            | Self::AddressOrPath(_)
            | Self::ViewAddress { .. }
            | Self::BadArgument(_)
            | Self::NotOnServer(_)
            | Self::Server { status: 408 | 429 | 500.., .. }
            | Self::Query { .. }
            | Self::TextAsNumber { .. }
            | Self::Unsupported(_) => false,
            Self::BranchMoved(_)
            | Self::StaleHost(_)
            | Self::NoSite
            | Self::NoRemote { .. }
            | Self::ChooseCollection(_)
            | Self::NoSigningKey
            | Self::ChooseType(_) => false,
            _ => true,
        }
    }
}
