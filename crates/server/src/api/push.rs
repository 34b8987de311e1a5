//! Delta push (§11.4).

use std::sync::Arc;
use std::time::{Duration, Instant};

use attestory_repo::internal::Upload;
use attestory_tree::Hash;
use axum::http::StatusCode;
use serde_json::json;

use super::downloads::{file_hash, find_file};
use crate::call::{Call, Scene};
use crate::pushes::{BATCH_BYTES, FILE_BYTES, IDLE_SECONDS, Opening, Push, Pushes, Status};
use crate::reply::{Answer, Refusal, Reply};
use crate::{Scope, Token};

const OPEN_BYTES: usize = 8 << 20;
const BATCH_LINES: usize = 100_000;
const OPEN_PUSHES: usize = 20;
const ERRORS_LISTED: usize = 100;
/// A commit that takes longer goes on in the background.
const COMMIT_WAIT: Duration = Duration::from_secs(25);

pub(super) fn writer<'a>(
    call: &'a Call<'_>,
    scene: &'a Scene,
) -> Answer<(&'a Token, &'a Arc<Pushes>)> {
    let token = call.token.as_ref().filter(|_| scene.scope == Some(Scope::Write));
    let token = token.ok_or_else(|| {
        Refusal::new(
            StatusCode::FORBIDDEN,
            "Pushing and publishing need a write token for this collection",
        )
    })?;
    Ok((
        token,
        scene.open.pushes.as_ref().ok_or_else(|| {
            Refusal::new(
                StatusCode::FORBIDDEN,
                "This server has no signing key, so it is read-only",
            )
        })?,
    ))
}

fn own_push<'a>(call: &'a Call<'_>, scene: &'a Scene) -> Answer<(Push, &'a Arc<Pushes>)> {
    let (token, pushes) = writer(call, scene)?;
    let push = pushes.get(call.parameter("sid"))?.ok_or_else(Refusal::not_found)?;
    if push.token == token.id {
        Ok((push, pushes))
    } else {
        Err(Refusal::new(StatusCode::FORBIDDEN, "The push belongs to another token"))
    }
}

pub(crate) fn open(call: &Call<'_>, scene: &Scene) -> Answer {
    let (token, pushes) = writer(call, scene)?;
    let (body, others, view) = (call.body(OPEN_BYTES)?, pushes.sweep()?, pushes.repo.view()?);
    let Opening { base, delta, .. } = Opening::read(&body, &view, view.latest_release()?)?;
    if others
        .iter()
        .filter(|it| {
            it.token == token.id && matches!(it.status(), Status::Open | Status::Committing)
        })
        .count()
        >= OPEN_PUSHES
    {
        return Err(Refusal::new(
            StatusCode::TOO_MANY_REQUESTS,
            format!("This token has {OPEN_PUSHES} pushes open; commit or abandon one"),
        ));
    }
    let (mut needed, uploads) = (Vec::new(), pushes.uploads()?);
    for &hash in &delta.add_files {
        needed.extend(
            (!uploads.has_file(hash)? && find_file(scene, hash)?.is_none()).then_some(hash),
        );
    }
    let push = pushes.open(token, base.map(|release| release.entry.semver), &body)?;
    Ok(Reply::json(&json!({
        "session_id": push.id, "base": push.base, "needed_files": needed, "expires_at": push.expires_at(), "in_key_order": false,
        "limits": {
            "open_bytes": OPEN_BYTES, "batch_bytes": BATCH_BYTES, "batch_lines": BATCH_LINES,
            "session_idle_seconds": IDLE_SECONDS, "open_sessions": OPEN_PUSHES, "file_bytes": FILE_BYTES,
        },
    })))
}

pub(crate) fn records(call: &Call<'_>, scene: &Scene) -> Answer {
    upload(call, scene, Upload::Records)
}

pub(crate) fn deletes(call: &Call<'_>, scene: &Scene) -> Answer {
    upload(call, scene, Upload::Deletes)
}

fn upload(call: &Call<'_>, scene: &Scene, kind: fn(Vec<u8>) -> Upload) -> Answer {
    let (push, pushes) = own_push(call, scene)?;
    push.check_open()?;
    let upload = kind(call.body(BATCH_BYTES)?);
    let count = match upload.lines().count() {
        0 => return Err(Refusal::bad_request("The request has no lines")),
        count @ ..=BATCH_LINES => count,
        _ => {
            return Err(Refusal::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("A request has at most {BATCH_LINES} lines"),
            ));
        }
    };
    let bad = pushes.opening(&push)?.delta.bad_lines(&upload);
    if !bad.is_empty() {
        let refusal = Refusal::new(
            StatusCode::UNPROCESSABLE_ENTITY,
            "Lines are refused, so nothing of this request is stored",
        );
        return Err(refusal
            .with("validationErrors", &bad[..bad.len().min(ERRORS_LISTED)])
            .with("totalErrors", bad.len()));
    }
    Ok(Reply::json(
        &json!({"received": count, "expires_at": pushes.add(&push, &upload)?.expires_at()}),
    ))
}

pub(crate) fn file(call: &Call<'_>, scene: &Scene) -> Answer {
    let ((_, pushes), hash) = (writer(call, scene)?, file_hash(call.parameter("hash"))?);
    let bytes = call.body(FILE_BYTES)?;
    if Hash::of(&bytes) != hash {
        return Err(Refusal::bad_request("The bytes do not have that hash"));
    }
    if let Some(reason) = scene.view.empty_version().withheld_reason(&hash)? {
        return Err(attestory_repo::Error::Withheld { what: "The file".into(), reason }.into());
    }
    if find_file(scene, hash)?.is_none() {
        pushes.uploads()?.put_file(hash, &bytes)?;
    }
    Ok(Reply::json(&json!({"hash": hash, "size": bytes.len()})).status(StatusCode::CREATED))
}

/// A shutdown waits for it. The receiver hears when it has ended.
fn start_commit(
    call: &Call<'_>,
    pushes: &Arc<Pushes>,
    push: &Push,
) -> std::sync::mpsc::Receiver<()> {
    let ((sender, receiver), service, pushes, push) =
        (std::sync::mpsc::channel(), call.service.clone(), pushes.clone(), push.clone());
    tokio::task::spawn_blocking(move || {
        pushes.run_commit(&push, |refusal| service.report(refusal));
        service.forget_recent();
        drop(sender);
    });
    receiver
}

pub(crate) fn commit(call: &Call<'_>, scene: &Scene) -> Answer {
    let ((push, pushes), is_async) = (own_push(call, scene)?, call.query("async")? == Some(true));
    let (mut push, deadline) = (pushes.begin_commit(&push)?, Instant::now() + COMMIT_WAIT);
    let ended = start_commit(call, pushes, &push);
    while !is_async && push.status() == Status::Committing && Instant::now() < deadline {
        // It ends at once if another request is at the same work.
        let _ = ended.recv_timeout(COMMIT_WAIT);
        push = own_push(call, scene)?.0;
        std::thread::sleep(Duration::from_millis(if push.status() == Status::Committing {
            200
        } else {
            0
        }));
    }
    match (push.result, push.error) {
        (Some(result), _) => Ok(Reply::json(&result).status(StatusCode::CREATED)),
        (None, Some(body)) => {
            let status =
                body["statusCode"].as_u64().and_then(|code| StatusCode::from_u16(code as u16).ok());
            Err(Refusal {
                is_left_out: false,
                status: status.unwrap_or(StatusCode::INTERNAL_SERVER_ERROR),
                body,
                cause: None,
            })
        }
        (None, None) => {
            Ok(Reply::json(&json!({"session_id": push.id, "status": Status::Committing}))
                .status(StatusCode::ACCEPTED))
        }
    }
}

pub(crate) fn status(call: &Call<'_>, scene: &Scene) -> Answer {
    let (push, pushes) = own_push(call, scene)?;
    if push.may_be_abandoned() {
        start_commit(call, pushes, &push);
    }
    Ok(Reply::json(&json!({
        "session_id": push.id, "status": push.status(), "base": push.base, "expires_at": push.expires_at(),
        "result": push.result, "error": push.error,
    })))
}

pub(crate) fn abandon(call: &Call<'_>, scene: &Scene) -> Answer {
    let (push, pushes) = own_push(call, scene)?;
    pushes.abandon(&push)?;
    Ok(Reply::json(&json!({"session_id": push.id, "status": "abandoned"})))
}
