//! The columns that a type leaves out now, and that some of its records may still have.

use std::collections::{BTreeSet, HashMap};

use attestory_formats::{Rule, Shaping};
use attestory_store::{BodyRef, Row, Table};
use attestory_tree::json::{Parser, Rules};

use crate::model::Result;
use crate::read::Version;

/// The ignored columns that a release's inferred schema would be the first to name.
pub(super) fn newly_named(
    shaping: &Shaping,
    slug: &str,
    version: &Version,
    previous: &Version,
) -> Result<Vec<String>> {
    let shown = previous.find_type(slug).map(|_| previous.description(slug)).transpose()?;
    let (shown, now) = (shown.unwrap_or_default().shape, version.description(slug)?);
    let is_news = |name: &&str| now.inferred && !shown.has(name) && shaping.ignores(name);
    Ok(now.shape.columns().filter(is_news).map(String::from).collect())
}

/// The ignored columns in which these rows have a cell that the release before does not.
pub(super) fn newly_filled(
    shaping: &Shaping,
    rows: &[(&str, BodyRef<'_>)],
    previous: &Table,
) -> Result<BTreeSet<String>> {
    let (mut found, mut is_ignored) = (BTreeSet::new(), HashMap::<String, bool>::new());
    if !shaping.rules().any(|rule| matches!(rule, Rule::Ignore(_))) {
        return Ok(found);
    }
    let (mut parser, mut old_parser) = (Parser::default(), Parser::default());
    for &(id, body) in rows {
        let text = body.text();
        let row = Row::new(id, &text);
        let data = previous.data(row)?.unwrap_or_default();
        let Ok(json) = parser.parse(&data, Rules::Stored) else { continue };
        for (name, cell) in json.sorted_members() {
            if !is_ignored.contains_key(name) {
                is_ignored.insert(name.into(), shaping.ignores(name));
            }
            if !is_ignored[name] || found.contains(name) {
                continue;
            }
            let body = previous.get(row.id)?;
            let old = body.as_deref().map(|body| previous.data(Row::new(row.id, body)));
            let old = old.transpose()?.flatten().unwrap_or_default();
            let old_cell = old_parser.parse(&old, Rules::Stored).ok().and_then(|it| it.get(name));
            if old_cell.is_none_or(|old| old.canonical() != cell.canonical()) {
                found.insert(name.into());
            }
        }
    }
    Ok(found)
}
