//! One request: its route, who is calling, and what they may see.

use std::cell::Cell;
use std::str::FromStr;
use std::sync::Arc;
use std::time::Instant;

use attestory_repo::{AsOf, Release, Version, View};
use attestory_tree::{Hash, Semver, VersionHash};
use axum::body::{Body, HttpBody, to_bytes};
use axum::http::request::Parts;
use axum::http::{Request, StatusCode, header};
use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use hyper::body::Incoming;
use tokio::runtime::Handle;

use crate::budget::Share;
use crate::catalog::Catalog;
use crate::host::Open;
use crate::reply::{Answer, Refusal, Reply};
use crate::routes::{Handler, Match};
use crate::service::{DEADLINE, Service};
use crate::{Collection, Scope, Token, pages};

pub(crate) struct Outcome {
    pub(crate) route: &'static str,
    /// Its id, if the caller may read it.
    pub(crate) collection: Option<String>,
    /// Until when what it was read from counts as fresh.
    pub(crate) keep_until: Option<Instant>,
    pub(crate) reply: Reply,
}

impl Outcome {
    pub(crate) fn of(reply: Reply) -> Self {
        Self { route: "none", collection: None, keep_until: None, reply }
    }
}

pub(crate) struct Call<'a> {
    pub(crate) service: &'a Arc<Service>,
    pub(crate) catalog: Arc<Catalog>,
    pub(crate) token: Option<Token>,
    pub(crate) request: Parts,
    started: Instant,
    parameters: Vec<(&'static str, String)>,
    body: Cell<Body>,
    /// What the body takes of the server's memory, once it is read.
    share: Cell<Option<Share>>,
}

/// A collection as the caller may see it.
pub(crate) struct Scene {
    pub(crate) collection: Collection,
    pub(crate) open: Arc<Open>,
    /// There is none for a caller who may read only the public sets of releases.
    pub(crate) scope: Option<Scope>,
    /// A stranger's has no way to a private set.
    pub(crate) view: View,
    started: Instant,
    fresh_until: Instant,
}

/// A bearer token, or the password of Basic, which is what a URL with one in it sends.
fn secret(request: &Parts) -> Option<Vec<u8>> {
    let (scheme, text) =
        request.headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    match &*scheme.to_ascii_lowercase() {
        "bearer" => Some(text.trim().into()),
        "basic" => Some(
            BASE64_STANDARD
                .decode(text.trim())
                .ok()?
                .splitn(2, |&byte| byte == b':')
                .last()?
                .into(),
        ),
        _ => None,
    }
}

impl<'a> Call<'a> {
    pub(crate) fn dispatch(
        service: &'a Arc<Service>,
        request: Request<Incoming>,
        route: Answer<Match>,
    ) -> Outcome {
        let (request, body) = request.into_parts();
        let (path, mut outcome) = (request.uri.path().to_owned(), Outcome::of(Reply::new("", "")));
        let answer = route.and_then(|(route, parameters)| {
            outcome.route = route.name;
            let (call, fresh_until) = Self::new(service, request, parameters, Body::new(body))?;
            match route.handler {
                Handler::Server(respond) => respond(&call),
                Handler::Collection(respond) => {
                    // The released routes call a collection's handle its slug. Elsewhere that word is a type.
                    let handle = call.parameter("slug");
                    let scene = call.scene(call.parameter("owner"), handle)?;
                    outcome.collection = Some(scene.collection.id.clone());
                    let reply = respond(&call, &scene)?;
                    outcome.keep_until = Some(fresh_until.min(scene.fresh_until));
                    Ok(reply)
                }
            }
        });
        let reply = answer.unwrap_or_else(|refusal| {
            service.report(&refusal);
            if path.starts_with("/api/") {
                refusal.to_json()
            } else {
                refusal.dress(pages::refusal(service, &refusal))
            }
        });
        Outcome { reply, ..outcome }
    }

    fn new(
        service: &'a Arc<Service>,
        request: Parts,
        parameters: Vec<(&'static str, String)>,
        body: Body,
    ) -> Answer<(Self, Instant)> {
        let (started, mut token) = (Instant::now(), None);
        let (mut catalog, mut fresh_until) = service.host.catalog(None)?;
        if request.headers.contains_key(header::AUTHORIZATION) {
            let hash = secret(&request).map(Hash::of);
            let find = |catalog: &Catalog| {
                catalog.tokens.iter().find(|token| Some(token.hash) == hash).cloned()
            };
            if find(&catalog).is_none() {
                (catalog, fresh_until) = service.host.catalog(Some(started))?;
            }
            token =
                Some(find(&catalog).ok_or_else(|| {
                    Refusal::new(StatusCode::UNAUTHORIZED, "The token is not valid")
                })?);
        }
        Ok((
            Self {
                service,
                catalog,
                token,
                request,
                started,
                parameters,
                body: body.into(),
                share: Cell::default(),
            },
            fresh_until,
        ))
    }

    fn scope(&self, collection: &Collection) -> Option<Scope> {
        self.token
            .as_ref()
            .filter(|token| token.collection == collection.name())
            .map(|token| token.scope)
    }

    /// The collections that the caller may read.
    pub(crate) fn collections(&self) -> impl Iterator<Item = &Collection> {
        self.catalog.collections.iter().filter(|it| it.is_public || self.scope(it).is_some())
    }

    /// `handle` is the second part of a collection's name, or its id if `owner` is `_`.
    pub(crate) fn scene(&self, owner: &str, handle: &str) -> Answer<Scene> {
        let is_it = |it: &&Collection| {
            if owner == "_" { it.id == handle } else { it.owner == owner && it.slug == handle }
        };
        let collection = self.collections().find(is_it).ok_or_else(Refusal::not_found)?.clone();
        let scope = self.scope(&collection).filter(|it| *it > Scope::Releases);
        let open = self.service.host.open(&collection.id)?;
        // A writer builds on what it reads, so it gets the newest, whichever server took the last push.
        let (view, fresh_until) =
            open.releases((scope == Some(Scope::Write)).then_some(self.started))?;
        let view = if scope.is_some() { View::clone(&view) } else { view.public_only() };
        Ok(Scene { collection, open, scope, view, started: self.started, fresh_until })
    }

    pub(crate) fn parameter(&self, name: &str) -> &str {
        self.parameters.iter().find(|(known, _)| *known == name).map_or("", |(_, value)| value)
    }

    /// A query parameter. An empty one is absent.
    pub(crate) fn query<T: FromStr>(&self, name: &str) -> Answer<Option<T>> {
        let mut pairs =
            url::form_urlencoded::parse(self.request.uri.query().unwrap_or("").as_bytes());
        let value = pairs.find(|(key, value)| key == name && !value.is_empty());
        value
            .map(|(_, value)| {
                value
                    .parse()
                    .map_err(|_| Refusal::bad_request(format!("The parameter {name} is malformed")))
            })
            .transpose()
    }

    pub(crate) fn limit(&self, default: usize, most: usize) -> Answer<usize> {
        Ok(self
            .query::<std::num::NonZeroU64>("limit")?
            .map_or(default, |limit| limit.get().min(most as u64) as usize))
    }

    /// The release that the path names, and its version.
    pub(crate) fn release(&self, scene: &Scene) -> Answer<(Release, Version)> {
        scene.release_for(self.parameter("v"), self.slug()?.as_deref())
    }

    /// The one type that the call is about, if it is about one.
    fn slug(&self) -> Answer<Option<String>> {
        let in_path = Some(self.parameter("type")).filter(|it| !it.is_empty());
        Ok(in_path.map(String::from).or(self.query("type")?))
    }

    /// The release that a query parameter names, if it is given.
    pub(crate) fn release_in_query(
        &self,
        scene: &Scene,
        name: &str,
    ) -> Answer<Option<(Release, Version)>> {
        let Some(selector) = self.query::<String>(name)? else { return Ok(None) };
        if selector != "latest"
            && selector.parse::<Semver>().is_err()
            && selector.parse::<VersionHash>().is_err()
            && selector.parse::<AsOf>().is_err()
        {
            return Err(Refusal::bad_request(format!(
                "The parameter {name} is a semver, a version hash, a date or latest"
            )));
        }
        scene.release_for(&selector, self.slug()?.as_deref()).map(Some)
    }

    /// Reads the body, which nothing does until the caller is known to be allowed to send one.
    pub(crate) fn body(&self, limit: usize) -> Answer<Vec<u8>> {
        let (body, too_large) = (
            self.body.take(),
            Refusal::new(
                StatusCode::PAYLOAD_TOO_LARGE,
                format!("The body is cut short, or over the limit of {limit} bytes"),
            ),
        );
        if body.size_hint().lower() > limit as u64 {
            return Err(too_large);
        }
        let most = body.size_hint().upper().map_or(limit, |it| it as usize);
        self.share.set(Handle::current().block_on(self.service.budget.upload(most))?);
        let read = Handle::current()
            .block_on(async { tokio::time::timeout(DEADLINE, to_bytes(body, limit)).await });
        read.map_err(|_| Refusal::new(StatusCode::REQUEST_TIMEOUT, "The body took too long"))?
            .map(Vec::from)
            .map_err(|_| too_large)
    }
}

impl Scene {
    /// Reads a semver, a version hash, a date or `latest`.
    pub(crate) fn release(&self, selector: &str) -> Answer<(Release, Version)> {
        self.release_for(selector, None)
    }

    /// The same, with a date looked up for one type, if one is given.
    fn release_for(&self, selector: &str, slug: Option<&str>) -> Answer<(Release, Version)> {
        let find = |view: &View| {
            let release = match (selector.parse::<Semver>(), selector.parse::<VersionHash>()) {
                (Ok(semver), _) => view.find_release(semver)?,
                (_, Ok(hash)) => view
                    .releases()
                    .rev()
                    .find(|it| it.as_ref().map_or(true, |it| it.entry.version_hash == hash))
                    .transpose()?,
                _ if selector == "latest" => view.standing_release()?,
                _ if selector.parse::<AsOf>().is_ok() => {
                    view.release_of(&view.releases_only().resolve_for(selector, slug)?.commit)?
                }
                _ => return Err(Refusal::not_found()),
            };
            Ok(release
                .map(|it| view.version(it.entry.version_hash).map(|version| (it, version)))
                .transpose()?)
        };
        if let Some(found) = find(&self.view)? {
            return Ok(found);
        }
        // Another server may have just released it.
        let (view, _) = self.open.releases(Some(self.started))?;
        find(&if self.scope.is_some() { View::clone(&view) } else { view.public_only() })?
            .ok_or_else(Refusal::not_found)
    }

    /// The release before this one, and its version. Before the first is the empty version.
    pub(crate) fn before(&self, release: &Release) -> Answer<(Option<Semver>, Version)> {
        let base = release.entry.base_semver;
        Ok((
            base,
            base.map_or(Ok(self.view.empty_version()), |base| {
                self.release(&base.to_string()).map(|(_, version)| version)
            })?,
        ))
    }

    pub(crate) fn latest_version(&self) -> Answer<Option<Version>> {
        Ok(self
            .view
            .standing_release()?
            .map(|release| self.view.version(release.entry.version_hash))
            .transpose()?)
    }
}
