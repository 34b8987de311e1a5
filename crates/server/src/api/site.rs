//! The collection's site, for `clone`, `pull` and any tlog-tiles client.

use std::io;
use std::ops::Range;
use std::sync::Arc;

use attestory_repo::Error;
use attestory_store::storage::{Fetched, FileReader, Storage, web_headers};
use axum::http::{HeaderMap, StatusCode, header};

use crate::browsers::CONTENT_POLICY;
use crate::call::{Call, Scene};
use crate::reply::{Answer, Refusal, Reply};

/// A longer range is answered with the whole file, which streams.
const MAX_RANGE_BYTES: u64 = 5 << 20;

/// What a download holds of a segment at a time.
const PART_BYTES: u64 = 1 << 20;

pub(crate) fn range(headers: &HeaderMap) -> Option<Range<u64>> {
    let (first, last) =
        headers.get(header::RANGE)?.to_str().ok()?.strip_prefix("bytes=")?.split_once('-')?;
    let range = first.parse().ok()?..last.parse::<u32>().ok().map(u64::from)? + 1;
    (!range.is_empty() && range.end - range.start <= MAX_RANGE_BYTES).then_some(range)
}

pub(crate) fn file(call: &Call<'_>, scene: &Scene) -> Answer {
    let path = call.parameter("rest");
    if let Some(text) = attestory_pages::explorer_file(path, &scene.view.key().to_string()) {
        // `verify.html` states its own policy, and a header's would be added to that.
        let policy =
            if path.ends_with(".html") { "frame-ancestors 'none'" } else { CONTENT_POLICY };
        return Ok(Reply::new(web_headers(path).0, text).header("content-security-policy", policy));
    }
    let is_plain = |part: &str| {
        part.starts_with(|c: char| c.is_ascii_alphanumeric())
            && part.bytes().all(|b| b.is_ascii_alphanumeric() || b".-".contains(&b))
    };
    let is_of_site = match Vec::from_iter(path.split('/'))[..] {
        ["checkpoint" | "state" | "manifest"] => true,
        ["segments", name] => is_segment_name(name),
        ["tile", .., last] => {
            path.split('/').all(is_plain) && last.bytes().all(|byte| byte.is_ascii_digit())
        }
        _ => false,
    };
    let site = scene
        .open
        .site()?
        .filter(|_| is_of_site && path.len() < 200)
        .ok_or_else(Refusal::not_found)?;
    if path.starts_with("segments/") && attestory_repo::internal::is_site_behind(&scene.view)? {
        return Err(Refusal::new(
            StatusCode::UNAVAILABLE_FOR_LEGAL_REASONS,
            "The site has a record that has been withheld, and is not served until that is erased from it",
        ));
    }
    send(call, site, path)
}

pub(super) fn is_segment_name(name: &str) -> bool {
    let is_plain = name.bytes().all(|byte| byte.is_ascii_hexdigit() || byte == b'-');
    is_plain && name.len() < 100 && name.starts_with(|c: char| c.is_ascii_digit())
}

/// A file of a store, or the range of it that was asked for.
pub(super) fn send(call: &Call<'_>, storage: &Arc<dyn Storage>, path: &str) -> Answer {
    let (content_type, cache_control) = web_headers(path);
    let reply = match range(&call.request.headers)
        .map(|range| Ok::<_, Error>((range.start, storage.read_range(path, range)?)))
        .transpose()?
    {
        Some((_, None)) => return Err(Refusal::not_found()),
        Some((_, Some(Fetched::Whole(bytes)))) => Reply::new(content_type, bytes),
        Some((_, Some(Fetched::Range(bytes)))) if bytes.is_empty() => {
            return Err(Refusal::new(StatusCode::RANGE_NOT_SATISFIABLE, "The file is shorter"));
        }
        Some((start, Some(Fetched::Range(bytes)))) => {
            let span = format!("bytes {start}-{}/*", start + bytes.len() as u64 - 1);
            Reply::new(content_type, bytes)
                .status(StatusCode::PARTIAL_CONTENT)
                .header("content-range", span)
        }
        None if path.starts_with("segments/") => {
            storage.read_range(path, 0..1)?.ok_or_else(Refusal::not_found)?;
            let (storage, path) = (storage.clone(), path.to_owned());
            Reply::stream(content_type, move |out| {
                let file = FileReader::open_in_parts(&storage, &path, PART_BYTES)?;
                let mut file = file.ok_or(Error::NotHeld(path))?;
                io::copy(&mut file, out).map(drop).map_err(Error::Output)
            })
        }
        None => Reply::new(
            content_type,
            storage.read(path, 32 << 20)?.ok_or_else(Refusal::not_found)?.bytes,
        ),
    };
    Ok(reply.header("cache-control", cache_control))
}
