//! What happens to every request: limits, a thread to work on, headers, the log and the metrics.

use std::convert::Infallible;
use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::time::{Duration, Instant};

use axum::body::{Body, Bytes};
use axum::http::{HeaderName, HeaderValue, Method, Request, StatusCode, header};
use axum::response::Response;
use hyper::body::Incoming;
use quick_cache::sync::Cache;
use tokio::runtime::Builder;

use crate::api::site;
use crate::browsers;
use crate::budget::{Budget, Turn};
use crate::call::{Call, Outcome};
use crate::metrics::Metrics;
use crate::rate::{RateLimit, network};
use crate::reply::{Answer, Content, JSON, Refusal, Reply};
use crate::routes::{PUSH_ROUTE, RECORD_ROUTE};
use crate::workers::Workers;
use crate::{Host, Server, routes, stream};

/// Until a response starts. An upload has this long for its body too.
pub(crate) const DEADLINE: Duration = Duration::from_secs(300);
const SWEEP_EVERY: Duration = Duration::from_secs(600);
const RECENT_RECORDS: usize = 4096;
const MAX_RECENT_BYTES: usize = 4096;

/// Most of their time goes in waiting for bodies and commits.
const WRITING_THREADS: usize = 32;
/// A longer range counts as a download.
const MAX_SHORT_RANGE_BYTES: u64 = 256 << 10;

type Log = Arc<dyn Fn(&str) + Send + Sync>;

/// How to serve.
#[derive(Clone, Default)]
#[non_exhaustive]
pub struct ServeOptions {
    /// The most requests a second from one client, if there is a limit.
    pub rate_limit: Option<u32>,
    /// The address of the proxy that the server is behind. Pages link to it, and clients are told
    /// apart by the last address in `X-Forwarded-For`.
    pub public_url: Option<String>,
    /// The megabytes to share out among caches, downloads, replies and uploads, if not the default.
    pub memory: Option<u32>,
    /// Takes a line for each request.
    pub request_log: Option<Log>,
    /// Takes a line for each failure.
    pub error_log: Option<Log>,
}

impl ServeOptions {
    /// The megabytes of [`memory`](Self::memory) that it has unless told.
    pub const DEFAULT_MEMORY: u32 = 512;
    /// A smaller setting counts as this.
    pub const LEAST_MEMORY: u32 = 128;
}

pub(crate) struct Service {
    pub(crate) host: Host,
    pub(crate) options: ServeOptions,
    pub(crate) metrics: Metrics,
    rate: Option<RateLimit>,
    pub(crate) budget: Budget,
    /// Few threads read, since each holds on to memory that it has freed. Single records have their
    /// own, so that they do not wait behind long answers.
    lookups: Workers,
    reads: Workers,
    writes: Workers,
    /// Records that strangers have just asked for, by path. Answering those takes no thread.
    recent: Cache<String, Recent>,
}

#[derive(Clone)]
struct Recent {
    route: &'static str,
    collection: String,
    body: Bytes,
    until: Instant,
}

impl Server {
    /// Serves the API and the pages until SIGINT or SIGTERM, and then finishes what is under way.
    pub fn run_host(self, mut host: Host, options: ServeOptions) -> std::io::Result<()> {
        let threads =
            if host.is_in_a_bucket() { 32 } else { std::thread::available_parallelism()?.get() };
        let readers = threads.clamp(4, 8);
        let pool = |threads| Builder::new_current_thread().max_blocking_threads(threads).build();
        let (lookups, reads) = (pool(threads)?, pool(readers)?);
        let budget = Budget::new(options.memory.unwrap_or(ServeOptions::DEFAULT_MEMORY));
        let rate = options.rate_limit.map(RateLimit::new);
        host.cache_bytes = budget.cache_bytes();
        let service = Arc::new(Service {
            host,
            options,
            metrics: Metrics::default(),
            rate,
            budget,
            lookups: Workers::new(lookups.handle(), threads),
            reads: Workers::new(reads.handle(), readers),
            writes: Workers::new(self.runtime().handle(), WRITING_THREADS),
            recent: Cache::new(RECENT_RECORDS),
        });
        let sweeper = service.clone();
        self.runtime().spawn(async move {
            loop {
                let service = sweeper.clone();
                let _ = tokio::task::spawn_blocking(move || {
                    service.host.sweep().into_iter().for_each(|it| service.report(&it.into()))
                })
                .await;
                tokio::time::sleep(SWEEP_EVERY).await;
            }
        });
        self.run(service.budget.connections(), |peer| {
            let service = service.clone();
            hyper::service::service_fn(move |request| service.clone().respond(request, peer))
        });
        Ok(())
    }
}

impl Service {
    pub(crate) fn report(&self, refusal: &Refusal) {
        self.options.error_log.iter().zip(&refusal.cause).for_each(|(log, cause)| log(cause));
    }

    pub(crate) fn forget_recent(&self) {
        self.recent.clear();
    }

    fn client(&self, request: &Request<Incoming>, peer: SocketAddr) -> IpAddr {
        let forwarded = || {
            request
                .headers()
                .get_all("x-forwarded-for")
                .iter()
                .next_back()?
                .to_str()
                .ok()?
                .rsplit(',')
                .next()?
                .trim()
                .parse()
                .ok()
        };
        self.options.public_url.as_ref().and_then(|_| forwarded()).unwrap_or(peer.ip())
    }

    async fn respond(
        self: Arc<Self>,
        request: Request<Incoming>,
        peer: SocketAddr,
    ) -> Result<Response, Infallible> {
        let (started, client) = (Instant::now(), self.client(&request, peer));
        let (method, uri) = (request.method().clone(), request.uri().clone());
        let has_token = request.headers().contains_key(header::AUTHORIZATION);
        let mut turn = None;
        let Outcome { route, collection, reply, .. } = if let Some(reply) =
            browsers::preflight(&method, request.headers())
        {
            Outcome::of(reply)
        } else if uri.path() == "/health"
            || self.rate.as_ref().is_none_or(|rate| rate.allows(network(client)))
        {
            let answer = async {
                if site::range(request.headers())
                    .is_some_and(|it| it.end - it.start > MAX_SHORT_RANGE_BYTES)
                {
                    turn = Some(self.budget.download(network(client)).await?);
                }
                self.clone().answer(request, !has_token && method == Method::GET).await
            };
            answer.await.unwrap_or_else(|refusal| Outcome::of(refusal.to_json()))
        } else {
            Outcome::of(Refusal::new(StatusCode::TOO_MANY_REQUESTS, "Too many requests").to_json())
        };

        let mut response = self.clone().send(reply, network(client), turn).await;
        let headers = response.headers_mut();
        headers.extend(collection.and_then(|id| {
            Some((HeaderName::from_static("x-underlay-collection"), id.try_into().ok()?))
        }));
        browsers::add_headers(headers, has_token);
        if has_token {
            headers.insert(header::CACHE_CONTROL, HeaderValue::from_static("private, no-store"));
        }
        headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-cache"));

        let (status, time) = (response.status().as_u16(), started.elapsed());
        self.metrics.record(route, status, time);
        if let Some(log) = &self.options.request_log {
            log(&format!(
                "{:.3} {client} {method} {} {status} {:.1}ms",
                jiff::Timestamp::now(),
                uri.path(),
                1000.0 * time.as_secs_f64()
            ));
        }
        Ok(response)
    }

    async fn answer(
        self: Arc<Self>,
        request: Request<Incoming>,
        is_anonymous_get: bool,
    ) -> Answer<Outcome> {
        let recent = is_anonymous_get.then(|| self.recent.get(request.uri().path())).flatten();
        if let Some(Recent { route, collection, body, .. }) =
            recent.filter(|it| Instant::now() < it.until)
        {
            return Ok(Outcome {
                route,
                collection: Some(collection),
                ..Outcome::of(Reply::new(JSON, body))
            });
        }
        let route = routes::find(request.method(), request.uri().path());
        let name = route.as_ref().map_or("", |(route, _)| route.name);
        let workers = match name {
            RECORD_ROUTE | "health" => &self.lookups,
            _ if request.method().is_safe() && name != PUSH_ROUTE => &self.reads,
            _ => &self.writes,
        };
        let (service, is_lookup) = (self.clone(), name == RECORD_ROUTE);
        let work = workers.start(move || {
            let (path, outcome) =
                (request.uri().path().to_owned(), Call::dispatch(&service, request, route));
            if let Outcome {
                route,
                collection: Some(collection),
                keep_until: Some(until),
                reply: Reply { body: Content::Whole(body), .. },
            } = &outcome
                && is_anonymous_get
                && is_lookup
                && body.len() <= MAX_RECENT_BYTES
            {
                service.recent.insert(
                    path,
                    Recent {
                        route,
                        collection: collection.clone(),
                        body: body.clone(),
                        until: *until,
                    },
                );
            }
            outcome
        });
        match tokio::time::timeout(DEADLINE, work.await?).await {
            Ok(done) => done
                .map_err(|_| Refusal::new(StatusCode::INTERNAL_SERVER_ERROR, "The server failed")),
            Err(_) => Err(Refusal::new(StatusCode::SERVICE_UNAVAILABLE, "This took too long")),
        }
    }

    async fn body(
        self: Arc<Self>,
        content: Content,
        client: IpAddr,
        turn: Option<Turn>,
    ) -> Answer<Body> {
        match (content, turn) {
            (Content::Whole(bytes), turn) => self.budget.hold(bytes, turn).map(Body::from),
            (Content::Stream(write), turn) => {
                let turn = match turn {
                    Some(turn) => turn,
                    None => self.budget.download(client).await?,
                };
                stream::start(write, turn, move |refusal| self.report(refusal)).await
            }
        }
    }

    async fn send(
        self: Arc<Self>,
        mut reply: Reply,
        client: IpAddr,
        mut turn: Option<Turn>,
    ) -> Response {
        let body = loop {
            match self.clone().body(reply.body, client, turn.take()).await {
                Ok(body) => break body,
                Err(refusal) => {
                    self.report(&refusal);
                    reply = refusal.to_json();
                }
            }
        };
        let mut response = Response::new(body);
        *response.status_mut() = reply.status;
        let headers = reply.headers.into_iter().filter_map(|(name, value)| {
            Some((HeaderName::from_static(name), HeaderValue::try_from(value).ok()?))
        });
        response.headers_mut().extend(headers);
        response
    }
}
