//! An inferred schema is public, so it keeps nothing that only private or withheld rows have.
//!
//! The names within an object and the categories of a column are often data themselves.

use std::collections::{BTreeMap, BTreeSet};

use attestory_store::Table;
use attestory_tree::Schema;
use serde_json::Value;

use super::new_rows::has_secrets;
use crate::model::{Result, Trees, value_of};
use crate::table::{Records, rows_of};
use crate::write::draft::Draft;

pub(super) fn keep_schema_public(draft: &mut Draft, slug: &str) -> Result<()> {
    let description = draft.types.description(slug)?.filter(|it| it.inferred && !it.private);
    let Some(mut description) = description else { return Ok(()) };
    let ordered = description.shape.columns().filter(|name| !description.levels(name).is_empty());
    let ordered = Vec::from_iter(ordered.map(String::from));
    let (trees, has_erased) = (draft.types.trees(slug), draft.guard.purged.contains(slug));
    let has_hidden = has_erased || draft.moves.made_private(slug).tree().count > 0;
    let schema_before = draft.base.version.find_type(slug).map(|info| info.schema);
    let is_other_schema = schema_before != draft.types.get(slug).map(|it| it.schema);
    let may_differ =
        has_hidden || is_other_schema && (trees.private.count > 0 || has_secrets(draft, slug)?);
    if !may_differ || description.shape.is_flat() && ordered.is_empty() {
        return Ok(());
    }

    let before = description.to_schema();
    if !description.shape.is_flat() {
        let public = Trees { public: trees.public, ..Trees::default() };
        let shown =
            draft.base.version.shape_of(&Records::new(&draft.view.objects, slug, public)?)?;
        description.keep_nested_names_of(&shown);
    }
    if !ordered.is_empty() {
        let base = &draft.base.version;
        let known = schema_before.map(|_| base.description(slug)).transpose()?.unwrap_or_default();
        let tables = draft.records(slug)?.tables;
        let (public, private) =
            (values_in(&tables.public, &ordered)?, values_in(&tables.private, &ordered)?);
        for name in &ordered {
            let has = |values: &BTreeMap<_, BTreeSet<_>>, level: &Value| {
                values.get(name).is_some_and(|it| it.contains(&level.to_string()))
            };
            let mut levels = description.levels(name).to_vec();
            if levels.iter().any(|it| has(&private, it) && !has(&public, it)) {
                levels.clear();
                draft.report.notes.push(format!("only private records of {slug} have some categories of {name:?}, so the schema no longer lists them or their order").into());
            }
            // An erased record's category is not known, so each one that no record has may be it.
            let is_known = |level: &Value| !has_erased && known.levels(name).contains(level);
            levels.retain(|level| is_known(level) || has(&public, level));
            description.set_levels(name, levels);
        }
    }
    let schema = description.to_schema();
    if schema == before { Ok(()) } else { draft.types.set_schema(slug, &Schema::new(schema)?) }
}

/// For each of these columns, the values that a table has in it, as JSON.
fn values_in(table: &Table, columns: &[String]) -> Result<BTreeMap<String, BTreeSet<String>>> {
    let mut values = BTreeMap::<_, BTreeSet<_>>::new();
    for rows in rows_of(table) {
        for row in rows?.iter() {
            let data = table.data(row)?.map(|data| value_of(&data)).unwrap_or_default();
            for name in columns {
                values.entry(name.clone()).or_default().insert(data[name].to_string());
            }
        }
    }
    Ok(values)
}
