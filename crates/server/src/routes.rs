//! Every route. Requests are matched against this table, and the OpenAPI document is made from it.

use std::collections::BTreeMap;
use std::sync::LazyLock;

use Handler::{Collection, Server};
use attestory_pages::url_part;
use axum::http::Method;
use matchit::Router;
use percent_encoding::percent_decode_str;

use crate::api::{changes, downloads, drafts, operations, push, records, releases, site};
use crate::call::{Call, Scene};
use crate::reply::{Answer, Refusal};
use crate::{openapi, pages};

#[derive(Clone, Copy)]
pub(crate) enum Handler {
    Server(fn(&Call<'_>) -> Answer),
    /// It is reached only if the caller may read the collection.
    Collection(fn(&Call<'_>, &Scene) -> Answer),
}

pub(crate) struct Route {
    pub(crate) name: &'static str,
    pub(crate) method: &'static str,
    pub(crate) path: &'static str,
    pub(crate) handler: Handler,
    /// The names of its query parameters, with spaces between.
    pub(crate) query: &'static str,
    pub(crate) summary: &'static str,
}

const fn route(
    name: &'static str,
    method: &'static str,
    path: &'static str,
    handler: Handler,
    query: &'static str,
    summary: &'static str,
) -> Route {
    Route { name, method, path, handler, query, summary }
}

pub(crate) const RECORD_ROUTE: &str = "getRecord";
pub(crate) const PUSH_ROUTE: &str = "getPush";

/// A route, and the parameters in a request's path.
pub(crate) type Match = (&'static Route, Vec<(&'static str, String)>);

/// The routes of each path. A fixed part of a path goes before a parameter.
static ROUTER: LazyLock<Router<Vec<&'static Route>>> = LazyLock::new(|| {
    let (mut by_path, mut router) = (BTreeMap::<_, Vec<_>>::new(), Router::new());
    ROUTES.iter().for_each(|route| by_path.entry(route.path).or_default().push(route));
    for (path, routes) in by_path {
        let inserted = router.insert(path, routes);
        assert!(inserted.is_ok(), "{path} clashes with another route");
    }
    router
});

fn decode(text: &str) -> Answer<String> {
    let decoded = percent_decode_str(text).decode_utf8();
    decoded.map(String::from).map_err(|_| Refusal::bad_request("The path is not UTF-8"))
}

pub(crate) fn find(method: &Method, path: &str) -> Answer<Match> {
    // Each part gets one spelling, so that an escaped letter matches a fixed part of a route.
    let parts = path.split('/').map(|part| Ok(url_part(&decode(part)?)));
    let path = parts.collect::<Answer<Vec<_>>>()?.join("/");
    let path = path.strip_suffix('/').filter(|rest| !rest.is_empty()).unwrap_or(&path);
    let found = ROUTER.at(path).map_err(|_| Refusal::not_found())?;
    // An owner cannot be called api, so no page has such a path.
    let is_api = |path: &str| path.split('/').nth(1) == Some("api");
    let routes =
        Vec::from_iter(found.value.iter().filter(|route| is_api(route.path) == is_api(path)));
    if routes.is_empty() || found.params.iter().any(|(_, value)| value.is_empty()) {
        return Err(Refusal::not_found());
    }
    let method = if *method == Method::HEAD { "GET" } else { method.as_str() };
    let Some(route) = routes.iter().find(|route| route.method == method) else {
        return Err(match found.params.get("rest") {
            Some(_) => Refusal::not_found(),
            None => Refusal::wrong_method(&Vec::from_iter(routes.iter().map(|it| it.method))),
        });
    };
    let parameters = found.params.iter().map(|(name, value)| Ok((name, decode(value)?)));
    Ok((route, parameters.collect::<Answer<_>>()?))
}

macro_rules! api {
    ($path:literal) => {
        concat!("/api/collections/{owner}/{slug}", $path)
    };
}

#[rustfmt::skip]
pub(crate) const ROUTES: &[Route] = &[
    route("health", "GET", "/health", Server(operations::health), "",
        "Whether the server can read its store"),
    route("metrics", "GET", "/metrics", Server(operations::metrics), "",
        "Prometheus metrics"),
    route("openApi", "GET", "/openapi.json", Server(openapi::document), "",
        "This document"),
    route("proveToken", "POST", "/api/token-proof", Server(operations::token_proof), "",
        "Show a client that a token is this server's, before the client sends it"),
    route("listCollections", "GET", "/api/collections", Server(releases::collections), "",
        "The collections that the caller may read"),
    route("getCollection", "GET", api!(""), Collection(releases::collection), "",
        "The collection"),
    route("listVersions", "GET", api!("/versions"), Collection(releases::versions), "limit offset",
        "Its versions, newest first"),
    route("getVersion", "GET", api!("/versions/{v}"), Collection(releases::version), "",
        "One version, with its metadata and schemas"),
    route("getSchemas", "GET", api!("/schemas"), Collection(releases::schemas), "version raw",
        "A version's type set"),
    route("getLog", "GET", api!("/log"), Collection(releases::log), "after limit",
        "The signed version log"),
    route("listRecords", "GET", api!("/versions/{v}/records"), Collection(records::page), "type limit cursor offset",
        "A page of records"),
    route(RECORD_ROUTE, "GET", api!("/versions/{v}/records/{type}/{id}"), Collection(records::one), "",
        "One record"),
    route("streamRecords", "GET", api!("/versions/{v}/records.ndjson"), Collection(records::stream), "type after_type after",
        "Every record, as NDJSON"),
    route("streamPublicRecords", "GET", api!("/versions/{v}/records.ndjson.gz"), Collection(records::stream_public), "type",
        "The public records' canonical forms, in gzip"),
    route("getProof", "GET", api!("/versions/{v}/proof/{type}/{id}"), Collection(records::proof), "",
        "A proof that a record is in the public set, or is not"),
    route("getHistory", "GET", api!("/records/{type}/{id}/history"), Collection(changes::history), "",
        "One record across versions"),
    route("getDiff", "GET", api!("/versions/{v}/diff"), Collection(changes::diff), "from limit cursor",
        "The records that two versions differ by"),
    route("getManifest", "GET", api!("/versions/{v}/manifest"), Collection(changes::manifest), "since limit cursor",
        "A version's ids and hashes, or their changes"),
    route("listFiles", "GET", api!("/versions/{v}/files"), Collection(downloads::files), "",
        "A version's files"),
    route("getFile", "GET", api!("/files/{hash}"), Collection(downloads::file), "",
        "A file's bytes"),
    route("getExport", "GET", api!("/export"), Collection(downloads::export), "version format",
        "A version as a tar archive"),
    route("getPack", "GET", api!("/versions/{v}/pack"), Collection(downloads::pack), "base sets",
        "A version's objects, as an Underlay pack"),
    route("getTable", "GET", api!("/versions/{v}/table/{type}"), Collection(downloads::table), "format sets",
        "One type as csv, ndjson or parquet"),
    route("openPush", "POST", api!("/push"), Collection(push::open), "",
        "Open a push against a base"),
    route("pushRecords", "POST", api!("/push/{sid}/records"), Collection(push::records), "",
        "Upload record lines"),
    route("pushDeletes", "POST", api!("/push/{sid}/deletes"), Collection(push::deletes), "",
        "Upload lines of type and id to delete"),
    route("putFile", "PUT", api!("/files/{hash}"), Collection(push::file), "",
        "Upload a file"),
    route("commitPush", "POST", api!("/push/{sid}/commit"), Collection(push::commit), "async",
        "Commit the push as the next release"),
    route(PUSH_ROUTE, "GET", api!("/push/{sid}"), Collection(push::status), "",
        "The push's status"),
    route("abandonPush", "DELETE", api!("/push/{sid}"), Collection(push::abandon), "",
        "Abandon the push"),
    route("getDraftsState", "GET", api!("/drafts/state"), Collection(drafts::state), "",
        "The state file of the team's store, with its branches"),
    route("getDraftsSegment", "GET", api!("/drafts/segments/{name}"), Collection(drafts::segment), "",
        "A segment or an index of that store, or a range of it"),
    route("putDraftsSegment", "PUT", api!("/drafts/segments/{name}"), Collection(drafts::upload), "",
        "Upload a file of a parcel"),
    route("pushBranches", "POST", api!("/drafts/branches"), Collection(drafts::push), "",
        "Pass on withholdings, and move branches forward to the commits in a parcel"),
    route("release", "POST", api!("/drafts/releases"), Collection(drafts::release), "",
        "Release a branch or a commit"),
    route("retract", "POST", api!("/drafts/retractions"), Collection(drafts::retract), "",
        "Log that a release is wrong"),
    route("withhold", "POST", api!("/drafts/withholdings"), Collection(drafts::withhold), "",
        "Erase records or files from the collection and its site"),
    route("getSiteFile", "GET", api!("/{*rest}"), Collection(site::file), "",
        "The site: checkpoint, state, manifest, tile/… and segments/…"),
    route("homePage", "GET", "/", Server(pages::home), "offset",
        "The page of collections"),
    route("collectionPage", "GET", "/{owner}/{slug}", Collection(pages::collection), "",
        "The page of the last release"),
    route("releasePage", "GET", "/{owner}/{slug}/releases/{v}", Collection(pages::collection), "",
        "The page of a release"),
    route("recordsPage", "GET", "/{owner}/{slug}/releases/{v}/records/{type}", Collection(pages::records), "offset from column",
        "A table of records"),
    route("recordPage", "GET", "/{owner}/{slug}/releases/{v}/record/{type}", Collection(pages::record), "id whole",
        "A record, with its history"),
    route("proofDownload", "GET", "/{owner}/{slug}/releases/{v}/proof/{type}", Collection(records::proof), "id",
        "A proof, for any id"),
    route("changesPage", "GET", "/{owner}/{slug}/releases/{v}/changes", Collection(pages::changes), "offset cursor",
        "What a release changed"),
    route("pageSiteFile", "GET", "/{owner}/{slug}/{*rest}", Collection(site::file), "",
        "The site again, with its explorer, so that the address of a page can be cloned"),
];
