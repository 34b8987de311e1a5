//! A new column is not public, while an ignored one is missing, until someone says so.

use attestory_formats::{ColumnMap, Habits, Rule, Shaping};

use super::Origin;
use crate::model::{Error, Result};
use crate::write::draft::Draft;

/// The ignored columns of a type, but for those that only counted its source's rows, and so hide nothing.
/// Where its own sources have not had a column, another type's may have.
pub(crate) fn secret_columns(draft: &Draft, slug: &str) -> Vec<String> {
    let (listed, habits) = (draft.guard.list.of_type(slug), &draft.rules.habits);
    let is_secret = |name: &&String| {
        let rule = Shaping::from_iter([Rule::Ignore((*name).clone())]);
        let counts =
            |it: &Habits| it.counts_rows.iter().find(|it| rule.ignores(it.0)).map(|it| *it.1);
        habits.get(slug).and_then(counts).or_else(|| habits.values().filter_map(counts).min())
            != Some(true)
    };
    listed.ignored_columns().filter(is_secret).cloned().collect()
}

pub(super) fn check_new_columns(draft: &Draft, slug: &str) -> Result<()> {
    let (source, mut missing) = (draft.guard.source(slug), secret_columns(draft, slug));
    let is_said = draft.guard.public_columns || draft.guard.origin == Origin::Person;
    missing.retain(|name| !source.ignored_columns.contains(name));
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
