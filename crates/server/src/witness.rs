//! The routes of C2SP tlog-witness.

use std::sync::Arc;
use std::time::UNIX_EPOCH;

use attestory_tlog::witness::{self, Witness};
use attestory_tlog::{Note, TileStore};
use axum::Router;
use axum::body::{Body, to_bytes};
use axum::extract::Path;
use axum::http::{StatusCode, header};
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};

use hyper_util::service::TowerToHyperService;

use crate::Server;
use crate::listen::PATIENCE;

const MAX_CONNECTIONS: usize = 512;

impl Server {
    /// Serves a witness until SIGINT or SIGTERM.
    pub fn run_witness<S: TileStore + Send + 'static>(self, witness: Witness<S>) {
        let witness = Arc::new(witness);
        let [adding, rekeying, monitoring] = [(); 3].map(|()| witness.clone());
        let add = async move |body: Body| {
            let now = UNIX_EPOCH.elapsed().unwrap_or_default().as_secs();
            answer_body(body, move |text| adding.add_checkpoint(text, now)).await
        };
        let add_keys =
            async move |body: Body| answer_body(body, move |text| rekeying.add_keys(text)).await;
        let latest = async move |Path(origin_hash): Path<String>| {
            answer(move || monitoring.checkpoint(&origin_hash)).await
        };
        let routes = Router::new()
            .route("/add-checkpoint", post(add))
            .route("/add-keys", post(add_keys))
            .route("/{origin_hash}/checkpoint", get(latest));
        self.run(MAX_CONNECTIONS, |_| TowerToHyperService::new(routes.clone()));
    }
}

async fn answer_body(
    body: Body,
    work: impl FnOnce(&str) -> witness::Response + Send + 'static,
) -> Response {
    match tokio::time::timeout(PATIENCE, to_bytes(body, Note::MAX_BYTES as usize)).await {
        Ok(Ok(bytes)) => answer(move || work(str::from_utf8(&bytes).unwrap_or_default())).await,
        Ok(Err(_)) => StatusCode::PAYLOAD_TOO_LARGE.into_response(),
        Err(_) => StatusCode::REQUEST_TIMEOUT.into_response(),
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
