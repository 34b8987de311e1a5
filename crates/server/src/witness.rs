//! The routes of C2SP tlog-witness.

use std::sync::Arc;
use std::time::UNIX_EPOCH;

use attestory_repo::tlog::witness::{self, Witness};
use attestory_repo::tlog::{Note, TileStore};
use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};

use hyper_util::service::TowerToHyperService;

use crate::Server;
use crate::listen::PATIENCE;

impl Server {
    /// Serves a witness until SIGINT or SIGTERM.
    pub fn run_witness<S: TileStore + Send + 'static>(self, witness: Witness<S>) {
        let (adding, monitoring) = {
            let shared = Arc::new(witness);
            (shared.clone(), shared)
        };
        let add =
            async move |body: Body| {
                let text =
                    match tokio::time::timeout(PATIENCE, to_bytes(body, Note::MAX_BYTES as usize))
                        .await
                    {
                        Ok(Ok(bytes)) => String::from_utf8(bytes.into()).unwrap_or_default(),
                        Ok(Err(_)) => return StatusCode::PAYLOAD_TOO_LARGE.into_response(),
                        Err(_) => return StatusCode::REQUEST_TIMEOUT.into_response(),
                    };
                answer(move || {
                    adding.add_checkpoint(&text, UNIX_EPOCH.elapsed().unwrap_or_default().as_secs())
                })
                .await
            };
        let latest = async move |Path(origin_hash): Path<String>| {
            answer(move || monitoring.checkpoint(&origin_hash)).await
        };
        let routes = Router::new()
            .route("/add-checkpoint", post(add))
            .route("/{origin_hash}/checkpoint", get(latest));
        self.run(|_| TowerToHyperService::new(routes.clone()));
    }
}

/// The witness syncs its state to disk, which must not block the threads that serve sockets.
async fn answer(work: impl FnOnce() -> witness::Response + Send + 'static) -> Response {
    let Ok(witness::Response { status, content_type, body }) =
        tokio::task::spawn_blocking(work).await
    else {
        return StatusCode::INTERNAL_SERVER_ERROR.into_response();
    };
    let status = StatusCode::from_u16(status).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    (status, [(header::CONTENT_TYPE, content_type)], body).into_response()
}
