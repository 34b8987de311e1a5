//! Records: by page, one at a time, as a stream, and with a proof.

use std::io::Write;

use attestory_repo::{Access, Error, Record, Version};
use attestory_tree::json::write_string;
use flate2::Compression;
use flate2::write::GzEncoder;

use super::paging::{self, Cursor};
use crate::call::{Call, Scene};
use crate::reply::{Answer, JSON, NDJSON, Refusal, Reply};

/// A Record object without its closing brace. The data goes out just as it was hashed.
fn open_object(record: &Record) -> Option<String> {
    let mut text = record.canonical()?;
    text.pop();
    text.push_str(r#","hash":"#);
    write_string(&mut text, &record.hash.to_string());
    text.push_str(if record.access == Access::Private { r#","private":true"# } else { "" });
    Some(text)
}

/// Writes a line for each record that is not withheld.
pub(super) fn write_lines(
    records: impl Iterator<Item = attestory_repo::Result<Record>>,
    out: &mut dyn Write,
) -> attestory_repo::Result<()> {
    for record in records {
        open_object(&record?)
            .map(|text| out.write_all((text + "}\n").as_bytes()))
            .transpose()
            .map_err(Error::Output)?;
    }
    Ok(())
}

/// Where a listing starts if it skips so many records.
pub(crate) fn skipping(version: &Version, only: Option<&str>, mut offset: u64) -> Answer<Cursor> {
    let mut cursor = Cursor::default();
    for slug in paging::slugs(version, only) {
        let count = version.type_info(&slug)?.count().min(offset);
        if count > 0 {
            cursor = Cursor { after: version.id_after_skipping(&slug, count)?, slug };
        }
        offset -= count;
    }
    Ok(cursor)
}

pub(crate) fn page(call: &Call<'_>, scene: &Scene) -> Answer {
    let ((_, version), only) = (call.release(scene)?, call.query::<String>("type")?);
    let (only, offset) = (only.as_deref(), call.query("offset")?.unwrap_or(0));
    let from = call.query("cursor")?.map_or_else(|| skipping(&version, only, offset), Ok)?;
    let (records, mut pagination) =
        paging::page(paging::records(&version, only, &from), call.limit(100, 5000)?)?;
    pagination["total"] = version
        .types()
        .iter()
        .filter(|it| only.is_none_or(|only| only == it.slug))
        .map(|it| it.count())
        .sum::<u64>()
        .into();
    let objects = Vec::from_iter(records.iter().filter_map(open_object).map(|text| text + "}"));
    Ok(Reply::new(
        JSON,
        format!(r#"{{"records":[{}],"pagination":{pagination}}}"#, objects.join(",")),
    ))
}

pub(crate) fn one(call: &Call<'_>, scene: &Scene) -> Answer {
    let (release, version) = call.release(scene)?;
    let record = version
        .find_record(call.parameter("type"), call.parameter("id"))?
        .ok_or_else(Refusal::not_found)?;
    let text = open_object(&record).map_or_else(|| version.require_data(&record), Ok)?;
    Ok(Reply::new(JSON, format!(r#"{text},"semver":"{}"}}"#, release.entry.semver)))
}

pub(crate) fn stream(call: &Call<'_>, scene: &Scene) -> Answer {
    let ((_, version), only) = (call.release(scene)?, call.query::<String>("type")?);
    let from = match (call.query("after_type")?.or(only.clone()), call.query("after")?) {
        (None, Some(_)) => {
            return Err(Refusal::bad_request("The parameter after needs after_type or type"));
        }
        (slug, after) => Cursor { slug: slug.unwrap_or_default(), after },
    };
    let mut count = 0;
    for (slug, after) in from.remaining(paging::slugs(&version, only.as_deref())) {
        let withheld =
            version.withheld_ids(&slug)?.into_iter().filter(|id| Some(id) > after.as_ref()).count()
                as u64;
        count += version.type_info(&slug)?.count()
            - after.map_or(Ok(0), |id| version.count_through(&slug, &id))?
            - withheld;
    }
    let records = paging::records(&version, only.as_deref(), &from);
    Ok(Reply::stream(NDJSON, |out| write_lines(records, out))
        .header("x-underlay-record-count", count))
}

pub(crate) fn stream_public(call: &Call<'_>, scene: &Scene) -> Answer {
    let (version, only) = (call.release(scene)?.1.public_only(), call.query::<String>("type")?);
    if only
        .as_ref()
        .is_some_and(|slug| version.find_type(slug).is_none_or(|info| info.count() == 0))
    {
        return Err(Refusal::not_found());
    }
    let records = paging::records(&version, only.as_deref(), &Cursor::default());
    Ok(Reply::stream("application/gzip", |out| {
        let mut gzip =
            std::io::BufWriter::with_capacity(1 << 16, GzEncoder::new(out, Compression::fast()));
        for record in records {
            record?
                .canonical()
                .map(|line| writeln!(gzip, "{line}"))
                .transpose()
                .map_err(Error::Output)?;
        }
        gzip.into_inner()
            .map_err(Into::into)
            .and_then(GzEncoder::finish)
            .map(drop)
            .map_err(Error::Output)
    }))
}

pub(crate) fn proof(call: &Call<'_>, scene: &Scene) -> Answer {
    // An id such as `..` cannot be part of a path that a browser sends.
    let id = call.query("id")?.unwrap_or(call.parameter("id").to_owned());
    let revision = scene.view.revision(call.release(scene)?.0.commit)?;
    let proof = scene.view.prove(call.parameter("type"), &id, Some(&revision))?;
    Ok(Reply::new(JSON, proof.to_json() + "\n").attachment("proof.json"))
}
