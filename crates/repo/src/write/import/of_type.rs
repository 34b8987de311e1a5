//! Imports one type's sorted rows: its schema, and the records that differ.

use std::sync::Arc;

use attestory_formats::advice::{Advice, setting};
use attestory_formats::{Description, Fault, Key, Place, Reading, Rule, Survey, advise};
use attestory_tree::Schema;
use attestory_tree::schema::MAX_SCHEMA_BYTES;

use super::duplicates::Distinct;
use super::patch::Patcher;
use super::rejects::{LateFaults, Rejects};
use super::respelled::respelled_ids;
use super::{ImportOptions, ImportedType};
use crate::model::{Access, Error, Result, RowKey, Stat};
use crate::table::{Batch, Changes, Coverage, Loaded, Records, RowSource, Slot, Sorter};
use crate::write::archive::has_day;
use crate::write::edit::{Draft, private_by_default};

/// A snapshot that removes more than half of at least this many records looks like a cut-off file.
const GUARDED_COUNT: u64 = 100;

pub(super) struct TypeImport<'a> {
    pub(super) draft: &'a mut Draft,
    pub(super) reading: &'a Reading,
    pub(super) survey: &'a Survey,
    pub(super) options: &'a ImportOptions,
    pub(super) rejects: Option<&'a Rejects>,
    pub(super) late: Option<&'a LateFaults>,
    pub(super) slug: &'a str,
}

impl TypeImport<'_> {
    /// Which of the type's records the rows replace.
    fn coverage(&self) -> Coverage {
        let may_be_any = self.rejects.is_some_and(|it| it.may_be_any_of(self.slug));
        if self.options.is_update() || may_be_any { Coverage::Sparse } else { Coverage::Whole }
    }

    pub(super) fn run(&mut self, sorter: &mut Sorter) -> Result<ImportedType> {
        let (slug, options) = (self.slug, self.options);
        let is_new = !self.draft.types.contains_key(slug);
        let old = if is_new {
            Description::default()
        } else {
            self.draft.base.version.description(slug)?
        };
        // The record of a refused row stays, and so must its columns.
        let keeps_records =
            options.is_update() || self.rejects.is_some_and(|it| it.has_any_of(slug));
        let inferred = self.reading.describe(slug, self.survey, !keeps_records)?;
        let (mut description, schema_changes) = (inferred.description, inferred.changes);
        if self.coverage() == Coverage::Sparse
            && description.key != old.key
            && self.draft.records(slug)?.count() > 0
        {
            return Err(Error::KeyChange(slug.into()));
        }
        if options.patch && description.key == Key::Keyless {
            return Err(Error::BadArgument(format!(
                "{slug} has no key, so a patch cannot tell which record a row is of"
            )));
        }
        self.draft.notes.extend(inferred.notes);
        if !keeps_records && description.inferred && self.reading.has_own_types(slug) {
            self.draft.typed.insert(slug.into());
        }
        self.check_footer()?;
        self.draft.remember(slug, &options.read.shaping, self.reading.found_rule(slug));
        description.private |= self.draft.is_private_type(slug) || is_new && options.private;
        let schema = Arc::new(self.schema(&mut description, &old)?);

        let all = options.private || schema.is_private();
        // A clone of a site has no private set, and its exports lack the private column.
        let may_expose = !all && self.draft.has_private_set();
        let missing_column = self.reading.missing_private_column(slug).filter(|_| may_expose);
        let doubt = match missing_column {
            Some(column) => Some(format!("the private column {column:?} is missing")),
            None => (may_expose
                && self.reading.changes_key_type(slug)
                && self.draft.has_secrets(slug)?)
            .then(|| "the key comes with another type".into()),
        };
        let privacy = match doubt {
            _ if all => AlsoPrivate::All,
            Some(_) => AlsoPrivate::NewIds,
            None => AlsoPrivate::None,
        };
        let (rows, before) = (
            Distinct::new(sorter.take(slug)?, self.reading, slug, self.late),
            self.draft.records(slug)?.count(),
        );
        let stat = self.write(rows, privacy, (!description.inferred).then(|| schema.clone()))?;
        self.draft.hide_any_of(slug, self.rejects.map_or(&[], |it| it.private_ids(slug)))?;
        self.draft.notes.extend(self.remarks(&old, &description, stat, before)?);
        self.draft
            .notes
            .extend(doubt.filter(|_| stat.added > 0).map(|it| private_by_default(slug, &it)));
        // The columns of rows that this makes private must not be named either.
        self.draft.guard(slug, Some(&RowKey(description.key.clone())))?;
        // JSON cannot show a column that has no values, so the same records keep their schema.
        let is_read_alike =
            description.key == old.key && description.private_column == old.private_column;
        if stat.is_empty()
            && is_read_alike
            && old.inferred
            && options.schema.is_none()
            && !self.reading.has_header(slug)
        {
            return Ok(ImportedType {
                slug: slug.into(),
                is_new,
                description: old,
                schema_changes: Vec::new(),
            });
        }
        self.check_levels(&old, &description)?;
        if !options.public_columns {
            // The names in a schema that the user gave are the user's to make public.
            let mut known = old;
            options
                .schema
                .iter()
                .for_each(|given| known.shape.absorb(&Description::of(given.value()).shape));
            self.draft.check_public_columns(
                slug,
                &known,
                &Description::of(schema.value()),
                options.private,
            )?;
        }
        if options.schema.is_some() && keeps_records {
            self.draft.change_schema(slug, schema)?;
        } else {
            self.draft.set_schema(slug, &schema)?;
        }
        Ok(ImportedType { slug: slug.into(), is_new, description, schema_changes })
    }

    /// A column's ordered categories go into the schema, which both sets share and no erasure reaches.
    fn check_levels(&mut self, old: &Description, new: &Description) -> Result<()> {
        let has_more =
            |name: &&str| new.levels(name).iter().any(|it| !old.levels(name).contains(it));
        for name in new.shape.columns().filter(|_| new.inferred && !new.private).filter(has_more) {
            if !self.options.public_columns && self.draft.has_secrets(self.slug)? {
                let fault = Fault::new(
                    "private_categories",
                    "its ordered categories would be public, and the type has private or withheld records",
                );
                let remedy = advise!(
                    "take their order away, or if they give nothing away add {}",
                    setting("public_columns")
                );
                let place = Place::new(&self.reading.name(0), 0);
                return Err(Error::Refused(
                    [fault.in_column(name).remedy(remedy).at(place)].into_iter().collect(),
                ));
            }
            self.draft.notes.push(format!("the ordered categories of {name:?} are kept in the schema, which is public and cannot be erased").into());
        }
        Ok(())
    }

    /// A source that has lost its footer would otherwise lose its last records.
    fn check_footer(&self) -> Result<()> {
        if self.options.read.shaping.rules().any(|rule| matches!(rule, Rule::Footer(_))) {
            return Ok(());
        }
        for (id, place) in self.survey.footer_ids(self.slug) {
            if self.draft.records(self.slug)?.slot(id)?.body().is_some() {
                let message = format!("the footer that is left out has the record {id:?}");
                let fault = Fault::new("footer", message).remedy(advise!(
                    "say how many rows it has now with {}, which can be 0",
                    setting("footer").of("N")
                ));
                return Err(Error::Refused([fault.at(place.clone())].into_iter().collect()));
            }
        }
        Ok(())
    }

    fn schema(&self, description: &mut Description, old: &Description) -> Result<Schema> {
        let mut value = match &self.options.schema {
            Some(given) => given.value().clone(),
            None if description.inferred => return self.inferred_schema(description),
            None => self.draft.base.version.schema(self.slug)?,
        };
        self.draft.keep_private(self.slug, &mut value)?;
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
            || self.options.schema.is_some();
        description.inferred = false;
        let has_nothing_to_note = description.key == Key::Given
            && description.private_column.is_none()
            && description.origins.is_empty();
        let is_untouched =
            self.reading.is_record_lines(self.slug) && has_nothing_to_note || !is_news;
        Ok(Schema::new(if is_untouched { value } else { description.annotate(value) })?)
    }

    fn inferred_schema(&self, description: &Description) -> Result<Schema> {
        let value = description.to_schema();
        if attestory_tree::json::canonical(&value).len() > MAX_SCHEMA_BYTES {
            return Err(Error::TooManyColumns {
                slug: self.slug.into(),
                count: description.shape.columns().len(),
            });
        }
        Ok(Schema::new(value)?)
    }

    /// What the user may not have meant.
    fn remarks(
        &self,
        old: &Description,
        new: &Description,
        stat: Stat,
        before: u64,
    ) -> Result<Vec<Advice>> {
        let (slug, options, mut notes) = (self.slug, self.options, Vec::new());
        if !self.draft.types.contains_key(slug) && options.read.slug.is_none() && has_day(slug) {
            let fact = format!(
                "the type {slug} has a date in its name, so the next file would make another type"
            );
            notes.push(advise!(
                "{}; name it with {}, or import the files as its history with {}",
                fact,
                setting("slug"),
                setting("each")
            ));
        }
        if 2 * stat.removed > before && stat.added > 0 && new.key == old.key {
            notes.extend(respelled_ids(
                &self.draft.base.records(slug)?,
                &self.draft.records(slug)?,
            )?);
        }
        let lacking = self.reading.lacking_columns(slug, old);
        if options.update && !options.patch && stat.changed > 0 && !lacking.is_empty() {
            let names =
                Vec::from_iter(lacking.iter().take(5).map(|name| format!("{name:?}"))).join(", ");
            let fact =
                format!("the file lacks {names}, which the records that it replaced have now lost");
            notes.push(advise!(
                "{}; {} sets only the columns that a file has",
                fact,
                setting("patch")
            ));
        }
        let shaping = self.draft.shaping(slug);
        let kept = new.shape.columns().find(|name| new.inferred && shaping.ignores(name));
        notes.extend(kept.map(|name| {
            format!("the records of {slug} that were not replaced still have {name:?}; import the whole type to leave it out of those too").into()
        }));
        if before > 0 && !options.is_update() && self.coverage() == Coverage::Sparse {
            notes.push(format!("no record of {slug} was removed, since a refused row is too garbled to tell whose it is").into());
        }
        Ok(notes)
    }

    fn write(
        &mut self,
        rows: Distinct,
        privacy: AlsoPrivate,
        enforced: Option<Arc<Schema>>,
    ) -> Result<Stat> {
        let (records, coverage, reading) =
            (self.draft.records(self.slug)?, self.coverage(), self.reading);
        let intake = self
            .options
            .patch
            .then(|| self.draft.intake(|slug| RowKey(reading.key(slug).clone())))
            .transpose()?;
        let patcher = intake.map(|intake| Patcher {
            reading: reading.clone(),
            intake,
            enforced,
            late: self.late.cloned(),
        });
        let changes = records.compare(rows, coverage, move |records, loaded, batch| {
            let whole =
                patcher.as_ref().map(|it| it.complete(records, loaded, batch)).transpose()?;
            Ok(compare(records, loaded, whole.as_ref().unwrap_or(batch), coverage, privacy))
        });
        let (before, stat) = (records.count(), self.draft.write(self.slug, changes)?);
        if self.options.is_update() || self.options.force {
            return Ok(stat);
        }
        let problem = if before + stat.added == stat.removed {
            Error::EmptySnapshot(self.slug.into())
        } else if before >= GUARDED_COUNT && 2 * stat.removed > before {
            Error::ShrinkingSnapshot { slug: self.slug.into(), removed: stat.removed, before }
        } else {
            return Ok(stat);
        };
        if !self.options.dry_run {
            return Err(problem);
        }
        self.draft.notes.push(advise!(
            "{}, so it will need {}",
            problem.to_string(),
            setting("force")
        ));
        Ok(stat)
    }
}

/// Which rows are private beyond those that say so or were before.
#[derive(Clone, Copy, PartialEq, Eq)]
enum AlsoPrivate {
    None,
    /// A new id may be that of a private row.
    NewIds,
    All,
}

/// A row is private if it says so, and otherwise stays in the set that its id was last in.
fn compare(
    records: &Records,
    loaded: &Loaded,
    batch: &Batch<RowSource>,
    coverage: Coverage,
    privacy: AlsoPrivate,
) -> Changes {
    let mut changes =
        Changes::with_capacity(if records.count() == 0 { batch.rows.bytes() } else { 0 });
    let mut old_slots = loaded.slots().take_while(|_| coverage == Coverage::Whole).peekable();
    for (row, source) in batch.iter() {
        while let Some((id, old)) = old_slots.next_if(|(id, _)| *id < row.id) {
            changes.set(records, id, old, old.removed());
        }
        let old = match coverage {
            Coverage::Whole => {
                old_slots.next_if(|(id, _)| *id == row.id).map_or(Slot::Empty, |(_, slot)| slot)
            }
            Coverage::Sparse => loaded.slot(row.id),
        };
        let told = source.private().filter(|_| privacy != AlsoPrivate::All);
        let private = told.unwrap_or(
            privacy == AlsoPrivate::All || privacy == AlsoPrivate::NewIds && old == Slot::Empty,
        );
        let new = if row.is_present() {
            Slot::Held(Access::private_if(private), row.body)
        } else {
            old.removed()
        };
        match told {
            Some(_) => changes.set_as_told(records, row.id, old, new),
            None => changes.set(records, row.id, old, new),
        }
    }
    old_slots.for_each(|(id, old)| changes.set(records, id, old, old.removed()));
    changes
}
