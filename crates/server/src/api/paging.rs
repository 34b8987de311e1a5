//! Walks records, or their changes, in order of type and id, from a cursor on.

use std::str::FromStr;

use attestory_repo::{Diff, Record, RecordChange, Result, Version};
use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::{Value, json};

/// A page ends early once its records are this large.
const PAGE_BYTES: usize = 4 << 20;

/// Where a listing goes on.
#[derive(Clone, Default)]
pub(crate) struct Cursor {
    pub(crate) slug: String,
    /// The last id of that type that has been listed, if any has.
    pub(crate) after: Option<String>,
}

impl FromStr for Cursor {
    type Err = ();

    fn from_str(text: &str) -> Result<Self, ()> {
        let (slug, id) =
            serde_json::from_slice(&BASE64_URL_SAFE_NO_PAD.decode(text).map_err(drop)?)
                .map_err(drop)?;
        Ok(Self { slug, after: Some(id) })
    }
}

impl Cursor {
    /// The types that are not behind it, each with the id to go on after.
    pub(crate) fn remaining(
        &self,
        slugs: impl IntoIterator<Item = String>,
    ) -> Vec<(String, Option<String>)> {
        slugs
            .into_iter()
            .filter(|slug| *slug >= self.slug)
            .map(|slug| (slug.clone(), self.after.clone().filter(|_| slug == self.slug)))
            .collect()
    }
}

fn flatten<T>(part: Result<impl Iterator<Item = Result<T>>>) -> impl Iterator<Item = Result<T>> {
    let (items, error) =
        part.map_or_else(|error| (None, Some(Err(error))), |items| (Some(items), None));
    items.into_iter().flatten().chain(error)
}

pub(crate) fn slugs(version: &Version, only: Option<&str>) -> Vec<String> {
    version
        .types()
        .into_iter()
        .map(|info| info.slug)
        .filter(|slug| only.is_none_or(|only| only == slug))
        .collect()
}

pub(crate) fn records(
    version: &Version,
    only: Option<&str>,
    from: &Cursor,
) -> impl Iterator<Item = Result<Record>> + Send + use<> {
    let (types, version) = (from.remaining(slugs(version, only)), version.clone());
    types
        .into_iter()
        .flat_map(move |(slug, after)| flatten(version.list_records(&slug, after.as_deref())))
}

pub(crate) fn changes<'a>(
    diff: &'a Diff,
    from: &Cursor,
) -> impl Iterator<Item = Result<(String, RecordChange)>> + use<'a> {
    from.remaining(diff.types().into_iter().map(|it| it.slug)).into_iter().flat_map(
        |(slug, after)| {
            flatten(diff.records(&slug, after.as_deref()))
                .map(move |change| Ok((slug.clone(), change?)))
        },
    )
}

pub(crate) trait Listed {
    fn place(&self) -> [&str; 2];
    fn bytes(&self) -> usize;
}

impl Listed for Record {
    fn place(&self) -> [&str; 2] {
        [&self.slug, &self.id]
    }

    fn bytes(&self) -> usize {
        self.data.as_ref().map_or(0, String::len)
    }
}

impl Listed for (String, RecordChange) {
    fn place(&self) -> [&str; 2] {
        [&self.0, &self.1.id]
    }

    fn bytes(&self) -> usize {
        self.1.old.iter().chain(&self.1.new).map(Record::bytes).sum()
    }
}

/// A page of items, and its `pagination`.
pub(crate) fn page<T: Listed>(
    items: impl Iterator<Item = Result<T>>,
    limit: usize,
) -> Result<(Vec<T>, Value)> {
    let (mut items, mut page, mut bytes) = (items.peekable(), Vec::<T>::new(), 0);
    while page.len() < limit
        && bytes < PAGE_BYTES
        && let Some(item) = items.next().transpose()?
    {
        bytes += item.bytes();
        page.push(item);
    }
    let cursor = page
        .last()
        .filter(|_| items.peek().is_some())
        .map(|last| BASE64_URL_SAFE_NO_PAD.encode(json!(last.place()).to_string()));
    Ok((page, json!({"limit": limit, "hasMore": cursor.is_some(), "nextCursor": cursor})))
}
