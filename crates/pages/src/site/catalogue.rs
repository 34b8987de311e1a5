//! A site as catalogues and search engines read it: a Frictionless data package, and schema.org markup.

use maud::{Markup, PreEscaped, html};
use serde_json::{Value, json};

use super::OWN_MARK;
use crate::about::Named;
use crate::{Download, OverviewPage, ReleaseSummary, TypeSummary, counted};

/// Search engines take no longer description.
const DESCRIPTION_CHARACTERS: usize = 4000;

fn offered(page: &OverviewPage) -> impl Iterator<Item = (&TypeSummary, &Download)> {
    let all = page.types.iter().flat_map(|it| it.downloads.iter().map(move |file| (it, file)));
    all.filter(|(_, file)| file.is_offered)
}

fn media_type(download: &Download) -> &'static str {
    match download.format {
        "csv" => "text/csv",
        "ndjson" => "application/x-ndjson",
        _ => "application/vnd.apache.parquet",
    }
}

/// The value without its members that are null or empty lists, at any depth.
fn pruned(value: Value) -> Value {
    let is_empty = |it: &Value| it.is_null() || it.as_array().is_some_and(Vec::is_empty);
    match value {
        Value::Object(members) => members
            .into_iter()
            .filter(|(_, it)| !is_empty(it))
            .map(|(name, it)| (name, pruned(it)))
            .collect(),
        Value::Array(items) => items.into_iter().map(pruned).collect(),
        other => other,
    }
}

/// A `Dataset` in JSON-LD. It is a block of data, which no browser runs.
pub(super) fn markup(page: &OverviewPage, address: Option<&str>) -> Markup {
    let (about, Some(ReleaseSummary { entry, .. })) = (&page.about, page.releases.first()) else {
        return html! {};
    };
    let records = counted(page.types.iter().map(|it| it.records).sum(), "record");
    let plain = format!(
        "{}: a data set of {records}, with signed releases that anyone can verify.",
        about.name
    );
    let description = about.description.as_ref().or(about.readme.as_ref()).unwrap_or(&plain);
    let named = |kind, it: &Named| json!({"@type": kind, "name": it.name, "url": it.address});
    let distribution = offered(page).map(|(of_type, file)| {
        let url = format!("{}{}", address.unwrap_or(""), file.address);
        json!({"@type": "DataDownload", "name": of_type.slug, "encodingFormat": media_type(file), "contentUrl": url})
    });
    let columns = page.types.iter().flat_map(|it| &it.columns).take(100);
    let dataset = pruned(json!({
        "@context": "https://schema.org/",
        "@type": "Dataset",
        "name": about.name,
        "description": crate::text::clipped(description, DESCRIPTION_CHARACTERS),
        "url": address,
        "identifier": entry.version_hash,
        "version": entry.semver,
        "dateModified": entry.created_at,
        "keywords": about.keywords,
        "license": Vec::from_iter(about.licences.iter().map(|it| named("CreativeWork", it))),
        "creator": Vec::from_iter(about.authors.iter().map(|it| named("Organization", it))),
        "variableMeasured": Vec::from_iter(columns.map(|it| &it.name)),
        "distribution": Vec::from_iter(distribution),
    }));
    // With no `<` in it, no text can end the element.
    let json = dataset.to_string().replace('<', "\\u003c");
    html! { script type="application/ld+json" { (PreEscaped(json)) } }
}

/// Lower-case letters, digits and dashes, as the names in a package must be.
fn package_name(text: &str) -> String {
    let lower = text.to_lowercase();
    let words = lower.split(|c: char| !c.is_ascii_alphanumeric()).filter(|it| !it.is_empty());
    Some(Vec::from_iter(words).join("-")).filter(|it| !it.is_empty()).unwrap_or("data".into())
}

pub(super) fn data_package(page: &OverviewPage, address: Option<&str>) -> Value {
    let (about, latest) = (&page.about, page.releases.first().map(|it| &it.entry));
    let licence = |Named { name, address }: &Named| {
        let id = name.replace(|c: char| !c.is_ascii_alphanumeric() && !"._".contains(c), "-");
        json!({"name": id, "title": name, "path": address})
    };
    let (mut resources, mut names) = (Vec::new(), vec!["releases".to_owned()]);
    // Readers of packages refuse a path that a shell could expand.
    for (of_type, file) in offered(page).filter(|(_, file)| !file.path.contains(['$', '%'])) {
        let mut name = format!("{}.{}", package_name(&of_type.slug), file.format);
        if names.contains(&name) {
            name = format!("{}-{name}", names.len());
        }
        resources.push(resource(&name, of_type, file));
        names.push(name);
    }
    resources.push(releases_resource(&page.releases));
    pruned(json!({
        "x-attestory": {"note": OWN_MARK, "key": page.key, "version": latest.map(|it| it.version_hash)},
        "name": package_name(&about.name),
        "title": about.name,
        "description": about.description,
        "homepage": address,
        "version": latest.map(|it| it.semver.to_string().replace('v', "")),
        "created": latest.map(|it| &it.created_at),
        "keywords": about.keywords,
        "licenses": Vec::from_iter(about.licences.iter().map(licence)),
        "contributors": Vec::from_iter(about.authors.iter().map(|it| json!({"title": it.name, "path": it.address}))),
        "resources": resources,
    }))
}

fn resource(name: &str, of_type: &TypeSummary, file: &Download) -> Value {
    let mut resource = json!({
        "name": name, "title": of_type.slug, "type": "file", "path": file.path,
        "format": file.format, "mediatype": media_type(file), "bytes": file.bytes,
    });
    if let Some(schema) = table_schema(of_type).filter(|_| file.format == "csv") {
        (resource["type"], resource["encoding"]) = ("table".into(), "utf-8".into());
        (resource["dialect"], resource["schema"]) = (json!({"delimiter": ","}), schema);
    }
    resource
}

/// There is none unless the columns are all known, and a header of CSV gives each name back.
fn table_schema(
    TypeSummary { columns, key, id_column, has_all_columns, .. }: &TypeSummary,
) -> Option<Value> {
    let is_plain = |name: &str| {
        !name.is_empty()
            && name.trim() == name
            && !name.starts_with(['=', '+', '-', '@'])
            && !name.contains(char::is_control)
    };
    (*has_all_columns && columns.iter().all(|it| is_plain(&it.name))).then_some(())?;
    let fields = columns.iter().map(|column| {
        let kind = match column.kind.trim_end_matches(" or null").trim_start_matches("null or ") {
            "text" => "string",
            kind @ ("integer" | "number" | "boolean" | "date") => kind,
            _ => "any",
        };
        json!({"name": column.name, "type": kind, "description": column.description})
    });
    let id = id_column.iter().map(|name| json!({"name": name, "type": "string"}));
    let key = Vec::from_iter(id_column.iter().chain(key));
    Some(json!({"fields": Vec::from_iter(id.chain(fields)), "primaryKey": key}))
}

/// A package must have a resource, and a site with no downloads still has its releases.
fn releases_resource(releases: &[ReleaseSummary]) -> Value {
    let rows = releases.iter().take(ReleaseSummary::LISTED).map(|release| {
        let entry = &release.entry;
        json!({"semver": entry.semver, "createdAt": entry.created_at, "asOf": release.as_of.as_ref().unwrap_or(&entry.created_at), "version": entry.version_hash, "changes": release.in_words()})
    });
    json!({"name": "releases", "title": "The latest releases", "type": "table", "data": Vec::from_iter(rows)})
}
