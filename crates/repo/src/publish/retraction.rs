//! The notice that takes a release back.

use attestory_tree::Semver;
use serde::{Deserialize, Serialize};

use super::plan::MAX_MESSAGE_BYTES;
use crate::model::{Error, Result, Retraction, now};
use crate::read::View;

/// A release that is to be retracted, and why.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct RetractionRequest {
    /// The release.
    pub semver: Semver,
    /// The reason, which is public.
    pub reason: String,
}

/// The leaf to add to the log, unless the release has been retracted already.
pub(super) fn new_retraction(
    view: &View,
    request: &RetractionRequest,
) -> Result<Option<Retraction>> {
    let (semver, reason) = (request.semver, request.reason.trim());
    if reason.is_empty() || reason.len() > MAX_MESSAGE_BYTES {
        return Err(Error::BadArgument(format!(
            "a retraction needs a reason, of at most {MAX_MESSAGE_BYTES} bytes"
        )));
    }
    let release =
        view.find_release(semver)?.ok_or_else(|| Error::NoRevision(semver.to_string()))?;
    let previous = view.log.last_retraction_before(view.log.size())?;
    let notice = Retraction { semver, reason: reason.into(), created_at: now(), previous };
    Ok(view.retraction(&release)?.is_none().then_some(notice))
}
