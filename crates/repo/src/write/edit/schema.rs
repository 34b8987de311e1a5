//! Changes to a type's schema.

use std::sync::Arc;

use attestory_formats::{Description, Fault, Key, Place, Problems, Shape};
use attestory_tree::Schema;
use attestory_tree::json::{Parser, Rules};
use attestory_tree::schema::Violation;

use super::{check_public_columns, move_all};
use crate::model::{Access, Error, Result, Unit};
use crate::read::DataSet;
use crate::write::draft::{Author, Draft, Edited, Then, edit_by_hand};

pub(crate) fn violation(violation: Violation) -> Fault {
    Fault::new("schema", &violation)
}

/// The records of a type that fail `schema`, found on every core. A withheld one passes.
pub(crate) fn failures(draft: &Draft, slug: &str, schema: Arc<Schema>) -> Result<Problems> {
    let (records, version) = (draft.records(slug)?, draft.base.version.clone());
    draft.view.progress.start("Validating", records.count(), Unit::Items);
    let parts = records.scan(None, move |records, loaded| {
        let (mut parser, mut problems, mut count) = (Parser::default(), Problems::default(), 0);
        for (row, _) in loaded.records() {
            count += 1;
            let Some(data) = version.data(records.table(), row)? else { continue };
            if let Ok(Err(failure)) =
                parser.parse(&data, Rules::Stored).map(|json| schema.validate(json))
            {
                let gave_up = failure.gave_up;
                problems.push(
                    violation(failure)
                        .hint("change or remove those records first, or loosen the schema")
                        .at(Place::new(&format!("{} {:?}", records.slug(), row.id).into(), 0)),
                );
                if gave_up {
                    return Err(Error::Refused(problems));
                }
            }
        }
        Ok((problems, count))
    });
    let mut all = Problems::default();
    for part in parts {
        let (problems, count) = part?;
        all.absorb(problems);
        draft.view.progress.advance(count);
    }
    Ok(all)
}

/// Gives a type another schema, which the records that it carries over must pass.
pub(crate) fn change_schema(draft: &mut Draft, slug: &str, schema: Arc<Schema>) -> Result<()> {
    if draft.types.get(slug).is_some_and(|state| state.schema == schema.hash()) {
        return Ok(());
    }
    failures(draft, slug, schema.clone())?.into_result()?;
    if schema.is_private() && draft.records(slug)?.tables.public.tree().count > 0 {
        move_all(draft, slug, Access::Private)?;
    }
    draft.types.set_schema(slug, &schema)
}

pub(crate) fn set_schema(
    data_set: &DataSet,
    slug: &str,
    schema: &Schema,
    author: &Author,
) -> Result<Edited> {
    attestory_tree::record::check_type(slug)
        .map_err(|error| Error::BadArgument(error.to_string()))?;
    edit_by_hand(data_set, author, |draft| {
        let mut description = Description::of(schema.value());
        if draft.types.has(slug) {
            let known = draft.base.version.description(slug)?;
            if description.key != Key::Given && description.key != known.key {
                return Err(Error::KeyChange(slug.into()));
            }
            let listed = description.shape;
            let is_open = schema.value()["additionalProperties"] != false;
            let kept = known
                .shape
                .columns()
                .filter(|name| is_open || listed.columns().any(|it| it == *name));
            description.shape = Shape::of_columns(kept.chain(listed.columns()).map(String::from));
            (description.key, description.private_column) = (known.key, known.private_column);
            (description.origins, description.kept) = (known.origins, known.kept);
        }
        let is_annotated = description.inferred
            || description.key != Key::Given
            || !description.origins.is_empty();
        description.inferred = false;
        let mut value = schema.value().clone();
        draft.types.keep_private(slug, &mut value)?;
        change_schema(
            draft,
            slug,
            Schema::new(if is_annotated { description.annotate(value) } else { value })?.into(),
        )?;
        Then::commit(format!("Set the schema of {slug}"))
    })
}

pub(crate) fn infer_schema(
    data_set: &DataSet,
    slug: &str,
    public_columns: bool,
    author: &Author,
) -> Result<Edited> {
    edit_by_hand(data_set, author, |draft| {
        let version = draft.base.version.clone();
        let mut description = version.description(slug)?;
        description.shape =
            Shape::of_columns(description.shape.columns().map(String::from).collect::<Vec<_>>());
        description.shape.absorb(&version.shape_of(&draft.records(slug)?)?);
        description.inferred = true;
        if !public_columns {
            check_public_columns(draft, slug, &version.description(slug)?, &description, false)?;
        }
        draft.types.set_schema(slug, &Schema::new(description.to_schema())?)?;
        Then::commit(format!("Infer the schema of {slug}"))
    })
}
