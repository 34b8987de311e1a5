//! Commits a push. Each step can be repeated, by any server, so one that dies leaves nothing stuck.
//!
//! The commit goes on a branch of the push's own. The one commit point is then the publish of it.

use std::io::{Cursor, Read};
use std::sync::PoisonError;

use attestory_repo::internal;
use attestory_repo::internal::{CommittedPush, Upload, Uploads};
use attestory_repo::{Author, Error, PublishOptions, Release, Result};
use attestory_tree::Hash;
use axum::http::StatusCode;
use serde_json::{Value, json};

use super::{Opening, Push, Pushes, Status, branch, seconds_now};
use crate::api::releases::summary;
use crate::reply::{Answer, Refusal};

/// After so long, a commit that another server began is taken to have died with it.
const ABANDONED_SECONDS: i64 = 15;

struct Stored<'a>(&'a super::Uploads, &'a Push);

impl Uploads for Stored<'_> {
    fn batches(&self) -> impl Iterator<Item = Result<Upload>> {
        self.1.batches.iter().map(|name| {
            let missing = || attestory_store::storage::Error::damaged(name, "is missing");
            let bytes = self.0.batch(self.1, name)?.ok_or_else(missing)?;
            Ok(if name.starts_with("records") {
                Upload::Records(bytes)
            } else {
                Upload::Deletes(bytes)
            })
        })
    }

    fn file(&self, hash: Hash) -> Result<Option<(u64, impl Read)>> {
        Ok(self.0.file(hash)?.map(|bytes| (bytes.len() as u64, Cursor::new(bytes))))
    }
}

impl Push {
    pub(crate) fn may_be_abandoned(&self) -> bool {
        self.status == Status::Committing && self.touched + ABANDONED_SECONDS < seconds_now()
    }
}

impl Pushes {
    /// Closes the push to uploads. One that failed through no fault of its own can be tried again.
    pub(crate) fn begin_commit(&self, push: &Push) -> Answer<Push> {
        self.update(&push.id, |push| {
            let is_our_fault =
                push.error.as_ref().is_some_and(|error| error["statusCode"].as_u64() >= Some(500));
            match push.status() {
                Status::Committed | Status::Committing => return Ok(()),
                Status::Failed if is_our_fault => {}
                Status::Failed => {
                    let body = push.error.clone().unwrap_or_default();
                    return Err(Refusal {
                        status: StatusCode::CONFLICT,
                        body,
                        cause: None,
                        is_left_out: false,
                    }
                    .with("statusCode", 409)
                    .with("status", push.status));
                }
                _ => push.check_open()?,
            }
            (push.status, push.error) = (Status::Committing, None);
            Ok(())
        })
    }

    /// Commits the push and records the outcome, unless this server is at it already.
    pub(crate) fn run_commit(&self, push: &Push, report: impl Fn(&Refusal)) {
        let running = || self.running.lock().unwrap_or_else(PoisonError::into_inner);
        if push.status != Status::Committing || !running().insert(push.id.clone()) {
            return;
        }
        let outcome = self.release(push).inspect_err(&report);
        self.note_change();
        let recorded = self.update(&push.id, |push| {
            match &outcome {
                Ok(result) => {
                    (push.status, push.result, push.error) =
                        (Status::Committed, Some(result.clone()), None)
                }
                Err(refusal) if push.status == Status::Committing => {
                    push.status = if refusal.body.get("filesNeeded").is_some() {
                        Status::Open
                    } else {
                        Status::Failed
                    };
                    push.error.insert(refusal.body.clone())["statusCode"] =
                        refusal.status.as_u16().into();
                }
                Err(_) => {}
            }
            Ok(())
        });
        running().remove(&push.id);
        let is_over = |push: &Push| {
            push.status == Status::Committed
                || push.status == Status::Failed
                    && outcome.as_ref().is_err_and(|it| it.cause.is_none())
        };
        let tidied =
            recorded.and_then(|push| Ok(is_over(&push).then(|| self.tidy(&push)).transpose()?));
        tidied.err().inspect(|refusal| report(refusal));
    }

    fn release(&self, push: &Push) -> Answer<Value> {
        internal::finish_publishing(&self.repo, &self.site)?;
        let Opening { base, delta, message, app_id, new_rows } = self.opening(push)?;
        let moved = || {
            let current = self
                .repo
                .view()
                .and_then(|view| view.latest_release())
                .ok()
                .flatten()
                .map(|it| it.entry.semver);
            Refusal::new(StatusCode::CONFLICT, "The head changed before the commit")
                .with("currentVersion", current)
        };
        let view = self.repo.view()?;
        if view.latest_release()? != base && !view.branches().contains_key(&branch(push)) {
            return Err(moved());
        }
        let mut author = Author::named(&push.author);
        (author.message, author.new_rows) = (message.clone(), new_rows);
        let CommittedPush { commit, returned, .. } = match internal::commit_delta(
            &self.repo,
            &branch(push),
            base.as_ref().map(|it| it.commit),
            &delta,
            &Stored(&self.uploads()?, push),
            &author,
        ) {
            Err(Error::NothingToPublish) => {
                return Err(Refusal::new(StatusCode::CONFLICT, "The push changes nothing")
                    .with("hash", base.map(|it| it.entry.version_hash)));
            }
            Err(_) if !self.uploads()?.has_batches_of(push)? => {
                let message = "A withholding has erased the push's uploads; open another, and send them again";
                return Err(Refusal::new(StatusCode::CONFLICT, message));
            }
            commit => commit?,
        };
        let mut options = PublishOptions::default();
        (options.commit, options.message, options.app_id) = (Some(commit), message, app_id);
        match self.publish(options) {
            // Another server may have released this very commit, and others since.
            Ok(_) | Err(Error::Diverged { .. }) => {
                internal::finish_publishing(&self.repo, &self.site)?
            }
            Err(error) => return Err(error.into()),
        }
        let view = self.repo.view()?;
        let release = view.release_of(&view.commit(commit)?)?.ok_or_else(moved)?;
        let mut body = self.conclude(&view, base.as_ref(), &release)?;
        if !returned.is_empty() {
            body["returned"] = json!(returned);
        }
        Ok(body)
    }

    /// Gives the body of the 201.
    fn conclude(
        &self,
        view: &attestory_repo::View,
        base: Option<&Release>,
        release: &Release,
    ) -> Result<Value> {
        let old =
            base.map_or(Ok(view.empty_version()), |base| view.version(base.entry.version_hash))?;
        let new = view.version(release.entry.version_hash)?;
        let (diff, summary) = (old.diff(&new), summary(view, release, &new)?);
        // The data set has these files now.
        let uploads = self.uploads()?;
        diff.files()?.iter().try_for_each(|change| uploads.remove_file(change.file.hash))?;
        let total = diff.total()?;
        Ok(json!({
            "semver": summary["semver"], "hash": summary["hash"], "recordCount": summary["recordCount"], "fileCount": summary["fileCount"],
            "changes": {"added": total.added, "removed": total.removed, "updated": total.changed},
        }))
    }
}
