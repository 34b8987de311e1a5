//! A version's types and records, as the pages take them.

use attestory_pages::{Column, Grid, RecordsPage, Row, TypeSummary};

use crate::model::{Access, Result};
use crate::read::{Record, TypeInfo, Version};

/// What a page says of each of a version's types.
pub fn types_of(version: &Version) -> Result<Vec<TypeSummary>> {
    Ok(summarise(version)?.0)
}

/// The same, and the records that those show.
pub(super) fn summarise(version: &Version) -> Result<(Vec<TypeSummary>, Vec<Record>)> {
    let (mut types, mut shown) = (Vec::new(), Vec::new());
    for info in version.types() {
        let (mut summary, mut first) = (from_schema(version, &info)?, Vec::new());
        if summary.is_held {
            summary.withheld = version.count_withheld(&info.slug)?;
            summary.records -= summary.withheld;
            // A front page is no place for the id of someone who has asked to be erased.
            let records = version.list_records(&info.slug, None)?.take(RecordsPage::ROWS as usize);
            let records = records.filter(|it| it.as_ref().map_or(true, |it| it.data.is_some()));
            first = records.take(TypeSummary::FIRST_ROWS).collect::<Result<_>>()?;
            summary.is_tabular &=
                first.iter().flat_map(|it| &it.data).all(|it| it.starts_with('{'));
        }
        if !first.is_empty() && types.len() < TypeSummary::TYPES_WITH_ROWS {
            summary.first_rows = Some(grid_of(version, &info.slug, first.iter().cloned().map(Ok))?);
            shown.extend(first);
        }
        types.push(summary);
    }
    Ok((types, shown))
}

fn from_schema(version: &Version, info: &TypeInfo) -> Result<TypeSummary> {
    let (schema, description) = (version.schema(&info.slug)?, version.description(&info.slug)?);
    let column = |(name, kind): (&str, String)| {
        let said = schema["properties"][name]["description"].as_str();
        Column { name: name.into(), kind, description: said.map(String::from) }
    };
    Ok(TypeSummary {
        slug: info.slug.clone(),
        records: info.count(),
        private: info.private.count,
        is_held: version.holds(&info.slug)?,
        is_tabular: description.shape.is_tabular(),
        has_all_columns: description.inferred,
        key: description.key.columns().into(),
        id_column: description.id_column(),
        columns: description.column_types().map(column).collect(),
        ..TypeSummary::default()
    })
}

/// Some of a type's records as a table. It holds only one of them whole at a time.
pub fn grid_of(
    version: &Version,
    slug: &str,
    records: impl Iterator<Item = Result<Record>>,
) -> Result<Grid> {
    let row = |record: Result<Record>| {
        let Record { id, data, hash, access, .. } = record?;
        let data = match &data {
            Some(data) => Ok(data.as_str()),
            None => Err(version.withheld_reason(&hash)?.unwrap_or_default()),
        };
        Ok(Row::new(&id, data, access == Access::Private))
    };
    let (description, rows) =
        (version.description(slug)?, records.map(row).collect::<Result<_>>()?);
    Ok(Grid::new(description.key.columns(), description.shape.columns(), rows))
}
