//! Files, archives, Underlay packs and tables.

use std::io::{self, Read, Seek, Write};

use attestory_formats::Format;
use attestory_repo::{Error, ExportOptions, FileEntry, Result, Version};
use attestory_tree::Hash;
use axum::http::StatusCode;
use flate2::Compression;
use flate2::write::GzEncoder;
use serde_json::{Value, json};

use super::paging::{self, Cursor};
use super::{records, releases};
use crate::call::{Call, Scene};
use crate::reply::{Answer, BYTES, NDJSON, Refusal, Reply};

const FILES_LISTED: usize = 25_000;
const TAR: &str = "application/x-tar";

pub(crate) fn files(call: &Call<'_>, scene: &Scene) -> Answer {
    let (_, version) = call.release(scene)?;
    let counts = version.reference_counts()?;
    let describe = |it: FileEntry| json!({"hash": it.hash, "size": it.size, "mediaType": BYTES, "referenceCount": counts.get(&it.hash).unwrap_or(&0)});
    Ok(Reply::json(&version.files()?.into_iter().take(FILES_LISTED).map(describe).collect()))
}

pub(super) fn file_hash(text: &str) -> Answer<Hash> {
    text.trim_start_matches("sha256:")
        .to_ascii_lowercase()
        .parse()
        .map_err(|_| Refusal::bad_request("A file's hash is 64 hex digits"))
}

/// The newest version in which the caller may read the file.
pub(super) fn find_file(scene: &Scene, hash: Hash) -> Answer<Option<(Version, FileEntry)>> {
    for release in scene.view.releases().rev() {
        let version = scene.view.version(release?.entry.version_hash)?;
        if let Some(file) = version.file(hash)? {
            return Ok(Some((version, file)));
        }
    }
    Ok(None)
}

fn write_file(version: &Version, file: &FileEntry, out: &mut dyn Write) -> Result<()> {
    version.read_file(file)?.try_for_each(|part| out.write_all(&part?).map_err(Error::Output))
}

pub(crate) fn file(call: &Call<'_>, scene: &Scene) -> Answer {
    let (version, file) =
        find_file(scene, file_hash(call.parameter("hash"))?)?.ok_or_else(Refusal::not_found)?;
    let (size, name) = (file.size, file.hash.to_string());
    Ok(Reply::stream(BYTES, move |out| write_file(&version, &file, out))
        .header("content-length", size)
        .attachment(&name))
}

/// A version with the sets that the parameter `sets` asks for.
fn in_sets(scene: &Scene, version: Version, sets: &str) -> Answer<Version> {
    match (sets, scene.scope) {
        ("public", _) => Ok(version.public_only()),
        ("all", Some(_)) => Ok(version),
        ("all", None) => {
            Err(Refusal::new(StatusCode::FORBIDDEN, "Only an owner may read the private set"))
        }
        _ => Err(Refusal::bad_request("The parameter sets is public or all")),
    }
}

pub(crate) fn pack(call: &Call<'_>, scene: &Scene) -> Answer {
    let ((_, version), base) =
        (call.release(scene)?, call.release_in_query(scene, "base")?.map(|(_, base)| base));
    let sets = call.query("sets")?.unwrap_or("public".to_owned());
    let version = in_sets(scene, version, &sets)?;
    let (hash, base_hash) =
        (version.hash(), base.as_ref().map_or(String::new(), |base| base.hash().to_string()));
    let reply = Reply::stream(TAR, move |out| version.write_underlay_pack(base.as_ref(), out));
    Ok(reply
        .header("x-underlay-version", hash)
        .header("x-underlay-base", base_hash)
        .header("x-underlay-sets", sets))
}

pub(crate) fn table(call: &Call<'_>, scene: &Scene) -> Answer {
    let ((release, version), slug, view) =
        (call.release(scene)?, call.parameter("type"), scene.view.clone());
    let (extension, mut options) =
        (call.query("format")?.unwrap_or("csv".to_owned()), ExportOptions::default());
    let content_type;
    (options.format, content_type) = match &*extension {
        "csv" => (Format::Csv, "text/csv; charset=utf-8"),
        "ndjson" => (Format::Ndjson, NDJSON),
        "parquet" => (Format::Parquet, "application/vnd.apache.parquet"),
        _ => return Err(Refusal::bad_request("The parameter format is csv, ndjson or parquet")),
    };
    let sets = call.query::<String>("sets")?;
    (options.slug, options.private) = (Some(slug.into()), sets.is_some());
    let version = match sets {
        Some(sets) => in_sets(scene, version, &sets)?,
        None => version,
    };
    let withheld = version.type_info(slug).and_then(|_| version.count_withheld(slug))?;
    let reply =
        Reply::stream(content_type, move |out| view.export(&version, &options, out).map(drop))
            .header("x-attestory-withheld", withheld);
    Ok(reply.attachment(&format!("{slug}-{}.{extension}", release.entry.semver)))
}

pub(crate) fn export(call: &Call<'_>, scene: &Scene) -> Answer {
    let (release, version) =
        call.release_in_query(scene, "version")?.map_or_else(|| scene.release("latest"), Ok)?;
    let format = call.query("format")?.unwrap_or("tar.gz".to_owned());
    let manifest = json!({
        "collection": releases::description(scene)?,
        "version": releases::summary(&scene.view, &release, &version)?,
        "schemas": releases::schemas_by_type(&version)?,
    });
    let reply = match &*format {
        "tar" => Reply::stream(TAR, move |out| write_archive(&version, manifest, out)),
        "tar.gz" => Reply::stream("application/gzip", move |out| {
            let mut gzip = GzEncoder::new(out, Compression::fast());
            write_archive(&version, manifest, &mut gzip)?;
            gzip.finish().map(drop).map_err(Error::Output)
        }),
        _ => return Err(Refusal::bad_request("The parameter format is tar or tar.gz")),
    };
    Ok(reply.attachment(&format!("{}-{}.{format}", scene.collection.slug, release.entry.semver)))
}

fn write_archive(version: &Version, mut manifest: Value, out: &mut dyn Write) -> Result<()> {
    let (mut held, mut missing, mut withheld) = (Vec::new(), Vec::new(), Vec::new());
    for file in version.files()? {
        match version.read_file(&file) {
            Err(Error::Withheld { .. }) => withheld.push(file.hash),
            Err(Error::NotHeld(_)) => missing.push(file.hash),
            opened => held.push(opened.map(|_| file)?),
        }
    }
    (manifest["files_missing"], manifest["files_withheld"]) = (json!(missing), json!(withheld));

    let mut tar = tar::Builder::new(out);
    // A member's size comes before it, so each is written to a temporary file first.
    let mut append = |path: &str, write: &dyn Fn(&mut dyn Write) -> Result<()>| {
        let mut spool = io::BufWriter::new(tempfile::tempfile().map_err(Error::Output)?);
        write(&mut spool)?;
        let copy = || {
            let (mut file, mut header) = (spool.into_inner()?, tar::Header::new_gnu());
            let size = file.stream_position()?;
            file.rewind()?;
            header.set_size(size);
            header.set_mode(0o644);
            tar.append_data(&mut header, path, file.take(size))
        };
        copy().map_err(Error::Output)
    };
    append("manifest.json", &|out| writeln!(out, "{manifest:#}").map_err(Error::Output))?;
    if let Some(readme) = version.root().metadata.as_ref().and_then(|it| it.get("readme")?.as_str())
    {
        append("README.md", &|out| out.write_all(readme.as_bytes()).map_err(Error::Output))?;
    }
    for slug in paging::slugs(version, None) {
        append(&format!("records/{slug}.ndjson"), &|out| {
            records::write_lines(paging::records(version, Some(&slug), &Cursor::default()), out)
        })?;
    }
    held.iter().try_for_each(|file| {
        append(&format!("files/{}", file.hash), &|out| write_file(version, file, out))
    })?;
    tar.finish().map_err(Error::Output)
}
