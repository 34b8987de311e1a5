use std::io::{self, Read};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use flate2::read::GzDecoder;
use reqwest::blocking::{Client, RequestBuilder, Response};
use reqwest::header::{
    ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_RANGE, CONTENT_TYPE, HeaderName,
    RANGE,
};
use reqwest::{Method, StatusCode, Url};

use super::network::{choose_tls, outside_runtime, root_cause, wait_for};
use super::patience::{Patience, describe};
use super::{Fetched, Storage, Tagged, check_size};
use crate::layer::MAX_SEGMENT_BYTES;
use crate::{Error, Result};

/// For connecting, and for each read. A slow download goes on for as long as bytes arrive.
const TIMEOUT: Duration = Duration::from_secs(30);
/// For the whole of a request that a server has to work on. Our own gives up after five minutes.
const WORK_TIMEOUT: Duration = Duration::from_secs(330);
const MAX_ANSWER_BYTES: u64 = 16 << 20;
/// A bucket, or a CDN in front of one, answers 403 for a missing file to whoever may not list it.
const ABSENT: [u16; 3] = [403, 404, 410];
/// The files of a site that are replaced, and so can be stale in a cache.
const CHANGING: [&str; 2] = ["checkpoint", "state"];

/// Files on a web host, which can only be read.
#[derive(Clone)]
pub struct Http {
    base: Url,
    client: Client,
    token: Option<String>,
    bypasses_caches: Arc<AtomicBool>,
}

impl Http {
    /// The files below `url`. Any user name, password and query in it are sent, and never shown.
    pub fn new(url: &str) -> Result<Self> {
        let invalid = |problem: String| Error::io("the address")(io::Error::other(problem));
        let mut base = Url::parse(url).map_err(|error| invalid(error.to_string()))?;
        base.set_fragment(None);
        base.path_segments_mut().map_err(|()| invalid("it has no path".into()))?.pop_if_empty();
        choose_tls();
        let client = Client::builder()
            .timeout(TIMEOUT)
            .user_agent(concat!("attestory/", env!("CARGO_PKG_VERSION")));
        let client = outside_runtime(|| client.build());
        let client = client.map_err(|error| invalid(root_cause(&error)))?;
        Ok(Self { base, client, token: None, bypasses_caches: Arc::default() })
    }

    /// Sends this bearer token with each request, unless the address has a password.
    #[must_use]
    pub fn with_token(self, token: Option<String>) -> Self {
        Self { token: token.filter(|_| self.base.password().is_none()), ..self }
    }

    /// Posts `body` to `path`, and again if the host is busy or the connection breaks. So the
    /// request must be safe to repeat.
    pub fn post(&self, path: &str, body: &[u8]) -> Result<Answer> {
        self.send(Method::POST, path, body)
    }

    /// Like [`post`](Self::post), with the method PUT.
    pub fn put(&self, path: &str, body: &[u8]) -> Result<Answer> {
        self.send(Method::PUT, path, body)
    }

    fn send(&self, method: Method, path: &str, body: &[u8]) -> Result<Answer> {
        let (name, mut patience) = (self.locate(path), Patience::default());
        let with_retries = || loop {
            let request = self.request(method.clone(), self.url(path)).timeout(WORK_TIMEOUT);
            match request.body(body.to_vec()).send() {
                Ok(response) if has_moved(&response, &self.url(path)) => {
                    return Err(moved(&response));
                }
                Ok(response) if patience.after_answer(&response) => {}
                Ok(response) => return Answer::read(response, MAX_ANSWER_BYTES),
                Err(error) if !error.is_timeout() && patience.after_break() => {}
                Err(error) => return Err(io::Error::other(root_cause(&error))),
            }
        };
        wait_for(&name, with_retries).map_err(Error::io(name))
    }

    fn request(&self, method: Method, url: Url) -> RequestBuilder {
        self.token.iter().fold(self.client.request(method, url), RequestBuilder::bearer_auth)
    }

    fn url(&self, path: &str) -> Url {
        let mut url = self.base.clone();
        if let Ok(mut segments) = url.path_segments_mut() {
            segments.extend(path.split('/').filter(|part| !part.is_empty()));
        }
        url
    }

    fn get<T: Send>(
        &self,
        path: &str,
        headers: &[(HeaderName, &str)],
        read: impl Fn(Response) -> io::Result<T> + Send,
    ) -> Result<Option<T>> {
        let mut url = self.url(path);
        // A CDN ignores a reader's `Cache-Control`, but most keep each query apart.
        if CHANGING.contains(&path) && self.bypasses_caches.load(Relaxed) && url.query().is_none() {
            url.set_query(Some(&format!("fresh={:.12}", crate::random_hash()?)));
        }
        self.get_url(url, &self.locate(path), headers, &ABSENT, read)
    }

    /// Sends a request, and again if the host is busy or the connection breaks. `name` is what an
    /// error calls it, and the statuses in `absent` give `None`.
    pub(super) fn get_url<T: Send>(
        &self,
        url: Url,
        name: &str,
        headers: &[(HeaderName, &str)],
        absent: &[u16],
        read: impl Fn(Response) -> io::Result<T> + Send,
    ) -> Result<Option<T>> {
        let mut patience = Patience::default();
        let with_retries = move || loop {
            let request = self.request(Method::GET, url.clone());
            let request = headers.iter().fold(request, |it, (name, value)| it.header(name, *value));
            let (problem, may_retry) = match request.send() {
                // A token does not follow a redirect to another host.
                Ok(response) if self.token.is_some() && has_moved(&response, &url) => {
                    return Err(moved(&response));
                }
                Ok(response) => match response.status().as_u16() {
                    401 => {
                        return Err(io::Error::new(
                            io::ErrorKind::PermissionDenied,
                            describe(&response),
                        ));
                    }
                    status if absent.contains(&status) => return Ok(None),
                    200 | 206 | 416 => match read(response) {
                        Ok(value) => return Ok(Some(value)),
                        Err(error) => (root_cause(&error), patience.after_break()),
                    },
                    _ => (describe(&response), patience.after_answer(&response)),
                },
                Err(error) => (root_cause(&error), !error.is_timeout() && patience.after_break()),
            };
            if !may_retry {
                return Err(io::Error::other(problem));
            }
        };
        wait_for(name, with_retries).map_err(Error::io(name))
    }

    fn read_only<T>(&self) -> Result<T> {
        let problem = "a web host can only be read; use its folder, or its s3:// address";
        Err(Error::io(self.locate(""))(io::Error::new(io::ErrorKind::Unsupported, problem)))
    }
}

/// A host's answer to a [`post`].
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Answer {
    /// Its status code.
    pub status: u16,
    /// Its `Content-Type`, or else nothing.
    pub content_type: String,
    /// Its body.
    pub body: String,
}

impl Answer {
    fn read(response: Response, limit: u64) -> io::Result<Self> {
        let content_type =
            response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let (status, content_type) =
            (response.status().as_u16(), content_type.unwrap_or("").to_owned());
        Ok(Self { status, content_type, body: io::read_to_string(response.take(limit))? })
    }
}

/// Sends text to `url`, and again while it answers 429. It follows no redirect, and reads at most
/// `limit` bytes of the answer.
pub fn post(url: &str, body: &str, timeout: Duration, limit: u64) -> io::Result<Answer> {
    choose_tls();
    wait_for(url, || {
        let client = Client::builder().timeout(timeout).redirect(reqwest::redirect::Policy::none());
        let failed = |error| io::Error::other(format!("{url}: {}", root_cause(&error)));
        let (client, mut patience) = (client.build().map_err(failed)?, Patience::default());
        let response = loop {
            let response = client.post(url).body(body.to_owned()).send().map_err(failed)?;
            if response.status() != StatusCode::TOO_MANY_REQUESTS
                || !patience.after_answer(&response)
            {
                break response;
            }
        };
        Answer::read(response, limit)
    })
}

fn has_moved(response: &Response, asked: &Url) -> bool {
    (response.url().origin(), response.url().path()) != (asked.origin(), asked.path())
}

fn moved(response: &Response) -> io::Error {
    let (origin, path) = (response.url().origin().ascii_serialization(), response.url().path());
    io::Error::other(format!(
        "the host redirects to {origin}{path}; use the address that it has there"
    ))
}

fn read_up_to(reader: impl Read, most: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(most).read_to_end(&mut bytes).map(|_| bytes)
}

fn is_gzipped(response: &Response) -> bool {
    response.headers().get(CONTENT_ENCODING).is_some_and(|it| it == "gzip")
}

/// The file that a response has. A host may compress it unasked, or send a page in place of a
/// file that it lacks, which gives `None`.
fn file_in(response: Response) -> io::Result<Option<Box<dyn Read>>> {
    let content_type = response.headers().get(CONTENT_TYPE).map_or(&b""[..], |it| it.as_bytes());
    let may_be_page = content_type.starts_with(b"text/html");
    let mut body: Box<dyn Read> =
        if is_gzipped(&response) { Box::new(GzDecoder::new(response)) } else { Box::new(response) };
    let start = read_up_to(&mut body, 200)?;
    let text = String::from_utf8_lossy(&start)
        .trim_start_matches(['\u{feff}', ' ', '\r', '\n', '\t'])
        .to_lowercase();
    let is_page = may_be_page && ["<!doctype", "<html"].iter().any(|it| text.starts_with(it));
    Ok((!is_page).then(|| Box::new(io::Cursor::new(start).chain(body)) as _))
}

/// What a host does with a request for a range.
enum Part {
    Given(Option<Fetched>),
    /// It is a range of the file's compressed form, or of a page that may stand in for the file.
    Unusable,
}

fn read_part(response: Response, range: &Range<u64>) -> io::Result<Part> {
    let (length, headers) = (range.end - range.start, response.headers());
    let is_html =
        headers.get(CONTENT_TYPE).is_some_and(|it| it.as_bytes().starts_with(b"text/html"));
    Ok(Part::Given(match response.status() {
        StatusCode::RANGE_NOT_SATISFIABLE if is_html => return Ok(Part::Unusable),
        StatusCode::RANGE_NOT_SATISFIABLE => Some(Fetched::Range(Vec::new())),
        StatusCode::PARTIAL_CONTENT if is_html || is_gzipped(&response) => {
            return Ok(Part::Unusable);
        }
        StatusCode::PARTIAL_CONTENT => {
            let given = headers.get(CONTENT_RANGE).map_or(&b""[..], |it| it.as_bytes());
            if !given.starts_with(format!("bytes {}-", range.start).as_bytes()) {
                return Err(io::Error::other("the host sent another range"));
            }
            Some(Fetched::Range(read_up_to(response, length)?))
        }
        _ => whole_or_part(response, range)?,
    }))
}

/// The whole file that a response has, or only the range if it is larger than any segment.
fn whole_or_part(response: Response, range: &Range<u64>) -> io::Result<Option<Fetched>> {
    let Some(mut file) = file_in(response)? else { return Ok(None) };
    let start = read_up_to(&mut file, MAX_SEGMENT_BYTES + 1)?;
    if start.len() as u64 <= MAX_SEGMENT_BYTES {
        return Ok(Some(Fetched::Whole(start)));
    }
    let mut whole = start.as_slice().chain(file);
    io::copy(&mut (&mut whole).take(range.start), &mut io::sink())?;
    Ok(Some(Fetched::Range(read_up_to(whole, range.end - range.start)?)))
}

impl Storage for Http {
    fn locate(&self, path: &str) -> String {
        let mut url = self.url(path);
        let _ = (url.set_username(""), url.set_password(None), url.set_query(None));
        url.into()
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn bypass_caches(&self) -> bool {
        self.bypasses_caches.store(true, Relaxed);
        true
    }

    fn read(&self, path: &str, limit: u64) -> Result<Option<Tagged>> {
        let headers = [(CACHE_CONTROL, "no-cache"), (ACCEPT_ENCODING, "gzip, identity")];
        let read =
            |it| file_in(it)?.map(|file| read_up_to(file, limit.saturating_add(1))).transpose();
        let bytes = self.get(path, &headers, read)?.flatten();
        check_size(self, path, bytes.as_ref().map_or(0, Vec::len) as u64, limit)?;
        Ok(bytes.map(Tagged::by_hash))
    }

    fn read_range(&self, path: &str, range: Range<u64>) -> Result<Option<Fetched>> {
        let wanted = format!("bytes={}-{}", range.start, range.end.saturating_sub(1));
        let headers = [(ACCEPT_ENCODING, "identity"), (RANGE, &wanted)];
        let fetched = match self.get(path, &headers, |response| read_part(response, &range))? {
            Some(Part::Given(fetched)) => fetched,
            Some(Part::Unusable) => {
                self.get(path, &headers[..1], |it| whole_or_part(it, &range))?.flatten()
            }
            None => None,
        };
        // The state that named a missing file may have come from a cache.
        self.bypasses_caches.fetch_or(fetched.is_none(), Relaxed);
        Ok(fetched)
    }

    fn write(&self, _: &str, _: &[u8]) -> Result<()> {
        self.read_only()
    }

    fn swap(&self, _: &str, _: Option<&str>, _: &[u8]) -> Result<Option<String>> {
        self.read_only()
    }

    fn delete(&self, _: &str) -> Result<()> {
        self.read_only()
    }

    fn list(&self, _: &str) -> Result<Vec<String>> {
        self.read_only()
    }
}
