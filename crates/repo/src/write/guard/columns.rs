//! A new column is not public, while an ignored one is missing, until someone says so.

use attestory_formats::ColumnMap;

use super::Origin;
use crate::model::{Error, Result};
use crate::write::draft::Draft;

pub(super) fn check_new_columns(draft: &Draft, slug: &str) -> Result<()> {
    let (source, listed) = (draft.guard.source(slug), draft.guard.list.of_type(slug));
    let is_said = draft.guard.public_columns || draft.guard.origin == Origin::Person;
    let missing = listed.ignored_columns().filter(|name| !source.ignored_columns.contains(*name));
    let missing = Vec::from_iter(missing.cloned());
    let now = draft.types.description(slug)?.filter(|it| !it.private);
    let Some(now) = now.filter(|_| !is_said && !missing.is_empty()) else { return Ok(()) };

    let base = &draft.base.version;
    let before = base.find_type(slug).map(|_| base.description(slug)).transpose()?;
    let (before, ignoring) = (before.unwrap_or_default(), draft.rules.shaping(slug));
    let former_names = ColumnMap::between(&before, &now).reversed();
    let is_new = |name: &&str| {
        !before.shape.has(former_names.name_for(name).unwrap_or(name)) && !ignoring.ignores(name)
    };
    let given = source.columns.iter().map(String::as_str).filter(|name| !now.shape.has(name));
    let mut columns =
        Vec::from_iter(now.shape.columns().chain(given).filter(is_new).map(String::from));
    // A schema that was set need not list every column that the records have.
    if !columns.is_empty() && !before.inferred && base.find_type(slug).is_some() {
        let held = base.shape(slug)?;
        columns.retain(|name| !held.has(name));
    }
    match columns.is_empty() {
        true => Ok(()),
        false => Err(Error::NewColumns { slug: slug.into(), columns, missing }),
    }
}
