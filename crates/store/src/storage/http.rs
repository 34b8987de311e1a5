use std::io::{self, Read};
use std::ops::Range;
use std::time::Duration;

use flate2::read::GzDecoder;
use reqwest::blocking::{Client, Response};
use reqwest::header::{
    ACCEPT_ENCODING, CACHE_CONTROL, CONTENT_ENCODING, CONTENT_RANGE, CONTENT_TYPE, HeaderName,
    RANGE, RETRY_AFTER,
};
use reqwest::{StatusCode, Url};

use super::network::{choose_tls, outside_runtime, root_cause};
use super::{Fetched, Storage, Tagged, check_size};
use crate::layer::MAX_SEGMENT_BYTES;
use crate::{Error, Result};

/// For connecting, and for each read. A slow download goes on for as long as bytes arrive.
const PATIENCE: Duration = Duration::from_secs(30);
const ATTEMPTS: u32 = 3;

/// Files on a web host, which can only be read.
#[derive(Clone)]
pub struct Http {
    base: Url,
    client: Client,
}

impl Http {
    /// The files below `url`. Any user name and password in it are sent, and never shown.
    pub fn new(url: &str) -> Result<Self> {
        let invalid = |problem: String| Error::io(url)(io::Error::other(problem));
        let mut base = Url::parse(url).map_err(|error| invalid(error.to_string()))?;
        base.set_fragment(None);
        base.path_segments_mut().map_err(|()| invalid("it has no path".into()))?.pop_if_empty();
        choose_tls();
        let client = Client::builder()
            .timeout(PATIENCE)
            .user_agent(concat!("attestory/", env!("CARGO_PKG_VERSION")));
        let client = outside_runtime(|| client.build());
        Ok(Self { base, client: client.map_err(|error| invalid(root_cause(&error)))? })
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
        self.get_url(self.url(path), &self.locate(path), headers, read)
    }

    /// `name` is what an error calls it.
    pub(super) fn get_url<T: Send>(
        &self,
        url: Url,
        name: &str,
        headers: &[(HeaderName, &str)],
        read: impl Fn(Response) -> io::Result<T> + Send,
    ) -> Result<Option<T>> {
        outside_runtime(move || self.get_with_retries(&url, headers, read)).map_err(Error::io(name))
    }

    /// Sends a request, and again if the host is busy or the connection breaks.
    fn get_with_retries<T>(
        &self,
        url: &Url,
        headers: &[(HeaderName, &str)],
        read: impl Fn(Response) -> io::Result<T>,
    ) -> io::Result<Option<T>> {
        let mut attempt = 1;
        loop {
            let request = self.client.get(url.clone());
            let response =
                headers.iter().fold(request, |it, (name, value)| it.header(name, *value)).send();
            let asked_wait = response.as_ref().ok().and_then(retry_after).unwrap_or_default();
            let (problem, may_pass) = match response {
                Ok(response) if is_absence(&response) => return Ok(None),
                Ok(response) => match response.status() {
                    StatusCode::OK
                    | StatusCode::PARTIAL_CONTENT
                    | StatusCode::RANGE_NOT_SATISFIABLE => match read(response) {
                        Ok(value) => return Ok(Some(value)),
                        Err(error) => (root_cause(&error), true),
                    },
                    status => (
                        format!("the host answers {status}"),
                        status.is_server_error() || status == StatusCode::TOO_MANY_REQUESTS,
                    ),
                },
                Err(error) => (root_cause(&error), !error.is_timeout()),
            };
            if !may_pass || attempt == ATTEMPTS {
                return Err(io::Error::other(problem));
            }
            std::thread::sleep(
                asked_wait.min(PATIENCE).max(Duration::from_millis(250) * attempt * attempt),
            );
            attempt += 1;
        }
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

/// Sends text to `url`, follows no redirect, and reads at most `limit` bytes of the answer.
pub fn post(url: &str, body: &str, timeout: Duration, limit: u64) -> io::Result<Answer> {
    choose_tls();
    outside_runtime(|| {
        let client = Client::builder().timeout(timeout).redirect(reqwest::redirect::Policy::none());
        let response =
            client.build().and_then(|client| client.post(url).body(body.to_owned()).send());
        let response =
            response.map_err(|error| io::Error::other(format!("{url}: {}", root_cause(&error))))?;
        let content_type =
            response.headers().get(CONTENT_TYPE).and_then(|value| value.to_str().ok());
        let (status, content_type) =
            (response.status().as_u16(), content_type.unwrap_or("").to_owned());
        Ok(Answer { status, content_type, body: io::read_to_string(response.take(limit))? })
    })
}

/// How long a busy host asks for, if it says so in seconds.
fn retry_after(response: &Response) -> Option<Duration> {
    response.headers().get(RETRY_AFTER)?.to_str().ok()?.parse().ok().map(Duration::from_secs)
}

/// S3 answers 403 for a missing file to whoever may not list the bucket.
fn is_absence(response: &Response) -> bool {
    let is_s3 = response.headers().get("server").is_some_and(|server| server == "AmazonS3");
    matches!((response.status().as_u16(), is_s3), (404 | 410, _) | (403, true))
}

fn read_up_to(reader: impl Read, most: u64) -> io::Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(most).read_to_end(&mut bytes).map(|_| bytes)
}

fn read_part(mut response: Response, range: &Range<u64>) -> io::Result<Fetched> {
    let length = range.end - range.start;
    match response.status() {
        StatusCode::RANGE_NOT_SATISFIABLE => Ok(Fetched::Range(Vec::new())),
        StatusCode::PARTIAL_CONTENT => {
            let given = response.headers().get(CONTENT_RANGE).map_or(&b""[..], |it| it.as_bytes());
            if !given.starts_with(format!("bytes {}-", range.start).as_bytes()) {
                return Err(io::Error::other("the host sent another range"));
            }
            read_up_to(response, length).map(Fetched::Range)
        }
        _ => {
            let start = read_up_to(&mut response, MAX_SEGMENT_BYTES + 1)?;
            if start.len() as u64 <= MAX_SEGMENT_BYTES {
                return Ok(Fetched::Whole(start));
            }
            let mut whole = start.as_slice().chain(response);
            io::copy(&mut (&mut whole).take(range.start), &mut io::sink())?;
            read_up_to(whole, length).map(Fetched::Range)
        }
    }
}

impl Storage for Http {
    fn locate(&self, path: &str) -> String {
        let mut url = self.url(path);
        let _ = (url.set_username(""), url.set_password(None));
        url.into()
    }

    fn is_remote(&self) -> bool {
        true
    }

    fn read(&self, path: &str, limit: u64) -> Result<Option<Tagged>> {
        // A tiled log's host may answer in gzip even unasked.
        let (headers, most) = (
            [(CACHE_CONTROL, "no-cache"), (ACCEPT_ENCODING, "gzip, identity")],
            limit.saturating_add(1),
        );
        let bytes =
            self.get(path, &headers, |body| match body.headers().get(CONTENT_ENCODING) {
                Some(encoding) if encoding == "gzip" => {
                    read_up_to(GzDecoder::new(body.take(most.saturating_add(1 << 16))), most)
                }
                _ => read_up_to(body, most),
            })?;
        check_size(self, path, bytes.as_ref().map_or(0, Vec::len) as u64, limit)?;
        Ok(bytes.map(Tagged::by_hash))
    }

    fn read_range(&self, path: &str, range: Range<u64>) -> Result<Option<Fetched>> {
        let wanted = format!("bytes={}-{}", range.start, range.end.saturating_sub(1));
        self.get(path, &[(RANGE, &wanted), (ACCEPT_ENCODING, "identity")], |response| {
            read_part(response, &range)
        })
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
