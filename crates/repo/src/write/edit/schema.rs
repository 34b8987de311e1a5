//! Changes to a type's schema.

use std::sync::Arc;

use attestory_formats::{Description, Fault, Key, Place, Problems, Shape};
use attestory_tree::Schema;
use attestory_tree::json::{Parser, Rules};
use attestory_tree::schema::Violation;
use serde_json::Value;

use super::{Author, Draft, Edited, Then, edit};
use crate::model::{Access, Error, Result, Unit};
use crate::read::DataSet;

pub(crate) fn violation(violation: Violation) -> Fault {
    Fault::new("schema", &violation)
}

impl Draft {
    /// The records of a type that fail `schema`, found on every core. A withheld one passes.
    pub(crate) fn failures(&self, slug: &str, schema: Arc<Schema>) -> Result<Problems> {
        let (records, version) = (self.records(slug)?, self.base.version.clone());
        self.view.progress.start("Validating", records.count(), Unit::Items);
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
            self.view.progress.advance(count);
        }
        Ok(all)
    }

    /// Gives a type another schema, which the records that it carries over must pass.
    pub(crate) fn change_schema(&mut self, slug: &str, schema: Arc<Schema>) -> Result<()> {
        if self.types.get(slug).is_some_and(|state| state.schema == schema.hash()) {
            return Ok(());
        }
        self.failures(slug, schema.clone())?.into_result()?;
        if schema.is_private() && self.records(slug)?.tables.public.tree().count > 0 {
            self.move_all(slug, Access::Private)?;
        }
        self.set_schema(slug, &schema)
    }

    /// Whether the type is private, or was when it was removed.
    pub(crate) fn is_private_type(&self, slug: &str) -> bool {
        self.private_types.contains(slug)
            || self.types.get(slug).is_some_and(|state| state.access == Access::Private)
    }

    /// A private type stays so under a schema that is silent on it, and refuses one that says no.
    pub(crate) fn keep_private(&self, slug: &str, schema: &mut Value) -> Result<()> {
        if self.is_private_type(slug) {
            if schema["private"] == false {
                return Err(Error::PrivateType(slug.into()));
            }
            schema["private"] = true.into();
        }
        Ok(())
    }
}

pub(crate) fn set_schema(
    data_set: &DataSet,
    slug: &str,
    schema: &Schema,
    author: &Author,
) -> Result<Edited> {
    attestory_tree::record::check_type(slug)
        .map_err(|error| Error::BadArgument(error.to_string()))?;
    edit(data_set, author, |draft| {
        let mut description = Description::of(schema.value());
        if draft.types.contains_key(slug) {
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
            (description.origins, description.arrow) = (known.origins, known.arrow);
        }
        let is_annotated = description.inferred
            || description.key != Key::Given
            || !description.origins.is_empty();
        description.inferred = false;
        let mut value = schema.value().clone();
        draft.keep_private(slug, &mut value)?;
        draft.change_schema(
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
    edit(data_set, author, |draft| {
        let version = draft.base.version.clone();
        let mut description = version.description(slug)?;
        description.shape =
            Shape::of_columns(description.shape.columns().map(String::from).collect::<Vec<_>>());
        description.shape.absorb(&version.shape_of(&draft.records(slug)?)?);
        description.inferred = true;
        if !public_columns {
            draft.check_public_columns(slug, &version.description(slug)?, &description, false)?;
        }
        draft.set_schema(slug, &Schema::new(description.to_schema())?)?;
        Then::commit(format!("Infer the schema of {slug}"))
    })
}
