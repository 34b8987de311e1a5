//! The schema that an import gives a type.

use std::sync::Arc;

use attestory_formats::{Description, Key};
use attestory_tree::Schema;
use attestory_tree::schema::MAX_SCHEMA_BYTES;

use super::ImportedType;
use super::of_type::TypeImport;
use crate::model::{Access, Error, Result, Stat};
use crate::write::draft::Draft;
use crate::write::edit::{change_schema, check_public_columns};
use crate::write::guard::has_secrets;

/// A schema that has been worked out from the rows, and that the type does not have yet.
pub(super) struct NewSchema {
    pub(super) is_new_type: bool,
    /// The type's key and columns before the import.
    pub(super) old: Description,
    pub(super) description: Description,
    pub(super) schema: Arc<Schema>,
    /// What changes in an inferred schema, a sentence each.
    changes: Vec<String>,
}

impl NewSchema {
    pub(super) fn plan(draft: &mut Draft, import: &TypeImport<'_>) -> Result<Self> {
        let (slug, replaces_all) = (import.slug, !import.keeps_records());
        let known = draft.types.description(slug)?;
        let (is_new_type, old) = (known.is_none(), known.unwrap_or_default());
        let inferred = import.reading.describe(slug, import.survey, replaces_all)?;
        let (mut description, changes) = (inferred.description, inferred.changes);
        draft.report.notes.extend(inferred.notes);
        if inferred.is_checked {
            draft.types.typed.insert(slug.into());
        }
        description.private |= draft.types.is_private(slug)
            || is_new_type
                && (import.options.private || draft.guard.answer == Some(Access::Private));
        let schema = schema_of(draft, import, &mut description, &old)?.into();
        Ok(Self { is_new_type, old, description, schema, changes })
    }

    /// The schema, if the user has set it. An inferred one holds by construction.
    pub(super) fn enforced(&self) -> Option<Arc<Schema>> {
        (!self.description.inferred).then(|| self.schema.clone())
    }

    /// Gives the type this schema, once its rows have been written with the counts in `stat`.
    pub(super) fn apply(
        self,
        draft: &mut Draft,
        import: &TypeImport<'_>,
        stat: Stat,
    ) -> Result<ImportedType> {
        let Self { is_new_type: is_new, old, description, schema, changes } = self;
        let (slug, options) = (import.slug, import.options);
        // JSON cannot show a column that has no values, so the same records keep their schema.
        let is_read_alike =
            description.key == old.key && description.private_column == old.private_column;
        let may_lack_columns = options.schema.is_none() && !import.reading.has_header(slug);
        if stat.is_empty() && is_read_alike && old.inferred && may_lack_columns {
            return Ok(ImportedType {
                slug: slug.into(),
                is_new,
                description: old,
                schema_changes: Vec::new(),
            });
        }
        note_levels(draft, import, &old, &description)?;
        if !options.public_columns {
            // The names in a schema that the user gave are the user's to make public.
            let mut known = old;
            if let Some(given) = &options.schema {
                known.shape.absorb(&Description::of(given.value()).shape);
            }
            check_public_columns(
                draft,
                slug,
                &known,
                &Description::of(schema.value()),
                options.private,
            )?;
        }
        if options.schema.is_some() && import.keeps_records() {
            change_schema(draft, slug, schema)?;
        } else {
            draft.types.set_schema(slug, &schema)?;
        }
        Ok(ImportedType { slug: slug.into(), is_new, description, schema_changes: changes })
    }
}

/// A column's ordered categories go into the schema, which both sets share and no erasure reaches.
fn note_levels(
    draft: &mut Draft,
    import: &TypeImport<'_>,
    old: &Description,
    new: &Description,
) -> Result<()> {
    let has_more = |name: &&str| new.levels(name).iter().any(|it| !old.levels(name).contains(it));
    for name in new.shape.columns().filter(|_| new.inferred && !new.private).filter(has_more) {
        // The guard leaves only the categories that public records have.
        if draft.types.trees(import.slug).private.count > 0 || has_secrets(draft, import.slug)? {
            break;
        }
        draft.report.notes.push(format!("the ordered categories of {name:?} are kept in the schema, which is public and cannot be erased").into());
    }
    Ok(())
}

fn schema_of(
    draft: &Draft,
    import: &TypeImport<'_>,
    description: &mut Description,
    old: &Description,
) -> Result<Schema> {
    let mut value = match &import.options.schema {
        Some(given) => given.value().clone(),
        None if description.inferred => return inferred_schema(import.slug, description),
        None => draft.base.version.schema(import.slug)?,
    };
    draft.types.keep_private(import.slug, &mut value)?;
    if description.private {
        value["private"] = true.into();
    }
    // A file that only reorders known columns changes nothing.
    let order: Vec<_> = old
        .shape
        .columns()
        .filter(|name| description.shape.columns().any(|it| it == *name))
        .map(String::from)
        .collect();
    let seen =
        std::mem::replace(&mut description.shape, attestory_formats::Shape::of_columns(order));
    description.shape.absorb(&seen);
    let is_news = description.key != old.key
        || description.private_column != old.private_column
        || import.options.schema.is_some();
    description.inferred = false;
    let has_nothing_to_note = description.key == Key::Given
        && description.private_column.is_none()
        && description.origins.is_empty();
    let is_untouched =
        import.reading.is_record_lines(import.slug) && has_nothing_to_note || !is_news;
    Ok(Schema::new(if is_untouched { value } else { description.annotate(value) })?)
}

fn inferred_schema(slug: &str, description: &Description) -> Result<Schema> {
    let value = description.to_schema();
    if attestory_tree::json::canonical(&value).len() > MAX_SCHEMA_BYTES {
        return Err(Error::TooManyColumns {
            slug: slug.into(),
            count: description.shape.columns().len(),
        });
    }
    Ok(Schema::new(value)?)
}
