//! Imports one type's sorted rows. The modules beside this one do each step.

use attestory_formats::advice::{setting, step};
use attestory_formats::{Description, Fault, Key, Place, Reading, Rule, Shaping, Survey, advise};

use super::corrections::check_none_is_undone;
use super::duplicates::Distinct;
use super::losses::check_losses;
use super::rejects::{LateFaults, Rejects};
use super::remarks::remarks;
use super::rows::{AlsoPrivate, write_rows};
use super::schema::NewSchema;
use super::{ImportOptions, ImportedType};
use crate::model::{Access, Error, Result};
use crate::table::{Coverage, Sorter};
use crate::write::draft::Draft;
use crate::write::edit::hide_any_of;
use crate::write::guard::{Origin, Source, secret_columns};

/// What is known of one type's rows once the inputs have been read.
pub(super) struct TypeImport<'a> {
    pub(super) reading: &'a Reading,
    pub(super) survey: &'a Survey,
    pub(super) options: &'a ImportOptions,
    pub(super) rejects: Option<&'a Rejects>,
    pub(super) late: Option<&'a LateFaults>,
    pub(super) slug: &'a str,
}

impl TypeImport<'_> {
    /// Which of the type's records the rows replace.
    pub(super) fn coverage(&self) -> Coverage {
        let may_be_any = self.rejects.is_some_and(|it| it.may_be_any_of(self.slug));
        if self.options.is_update() || may_be_any { Coverage::Sparse } else { Coverage::Whole }
    }

    /// Whether some records stay though the inputs lack them, as the record of a refused row does.
    pub(super) fn keeps_records(&self) -> bool {
        self.options.is_update() || self.rejects.is_some_and(|it| it.has_any_of(self.slug))
    }

    pub(super) fn run(&self, draft: &mut Draft, sorter: &mut Sorter) -> Result<ImportedType> {
        let slug = self.slug;
        let new = NewSchema::plan(draft, self)?;
        self.check_key(draft, &new.old, &new.description)?;
        self.check_footer(draft)?;
        self.check_has_no_mark_as_data(draft, &new)?;
        self.check_unpivots_no_secret(draft)?;
        let via = Shaping::from_iter(self.options.branch.clone().map(Rule::Via));
        draft.rules.remember(
            slug,
            &self.options.read.shaping.with(&via),
            self.reading.found_rule(slug),
        );

        self.check_patch_names()?;
        draft.guard.sources.insert(slug.into(), self.source(draft, &new));
        draft.guard.public_columns |= self.options.public_columns;
        let privacy = match draft.guard.answer {
            _ if self.options.private || new.schema.is_private() => AlsoPrivate::All,
            Some(Access::Private) => AlsoPrivate::NewIds,
            _ => AlsoPrivate::None,
        };
        let rows = Distinct::new(sorter.take(slug)?, self.reading, slug, self.late);
        let before = draft.records(slug)?.count();
        let stat = write_rows(draft, self, rows, privacy, new.enforced())?;

        check_losses(draft, self, &new.old, stat, before)?;
        if !self.options.is_update() {
            let may_undo = !self.options.force && self.options.branch.is_none() && !new.is_new_type;
            if may_undo && !stat.is_empty() {
                check_none_is_undone(draft, slug)?;
            }
            draft.links.entry(slug.into()).or_default().is_snapshot = true;
        } else if self.options.patch && self.options.branch.is_none() && !stat.is_empty() {
            draft.links.entry(slug.into()).or_default().is_by_hand = true;
        }
        draft.rules.habits.insert(slug.into(), self.reading.habits(slug, self.survey));
        let remarks = remarks(draft, self, &new.old, &new.description, stat, before)?;
        draft.report.notes.extend(remarks);
        // The schema is public, so the rows that become private here must have no say in it.
        hide_any_of(draft, slug, self.rejects.map_or(&[], |it| it.private_ids(slug)))?;
        new.apply(draft, self, stat)
    }

    /// A column called `private` must not be published with the rows that it marks.
    fn check_has_no_mark_as_data(&self, draft: &Draft, new: &NewSchema) -> Result<()> {
        let is_settled = self.options.public_columns
            || self.options.private
            || new.schema.is_private()
            || draft.guard.origin == Origin::Person;
        match self.reading.mark_among_data(self.slug, self.survey).filter(|_| !is_settled) {
            Some(name)
                if new.is_new_type
                    || !new.old.shape.has(name)
                        && !draft.base.version.shape(self.slug)?.has(name) =>
            {
                Err(Error::MarkAsData { slug: self.slug.into(), name: name.into() })
            }
            _ => Ok(()),
        }
    }

    /// An ignored column that comes back under another name would become rows, and so be no new column to the guard.
    fn check_unpivots_no_secret(&self, draft: &Draft) -> Result<()> {
        let slug = self.slug;
        let mut missing = secret_columns(draft, slug);
        missing.retain(|name| !self.reading.has_source_column(slug, self.survey, name));
        let is_settled = self.options.public_columns || self.options.read.shaping.ignores_any();
        if missing.is_empty() || is_settled || !self.reading.is_unpivoted(slug) {
            return Ok(());
        }
        let message = format!(
            "it lacks the ignored column {:?}, which could be among those that become rows",
            missing[0]
        );
        let fault = Fault::new("ignored_column", message).remedy(advise!(
            "if that has another name now, add {}; if all can be public, add {}",
            setting("ignore").of("COL"),
            setting("public_columns")
        ));
        Err(Error::Refused(
            [fault.at(Place::new(&self.reading.name_of_type(slug), 0))].into_iter().collect(),
        ))
    }

    /// What the guard needs to know of where the rows came from.
    fn source(&self, draft: &Draft, new: &NewSchema) -> Source {
        let (slug, reading, listed) =
            (self.slug, self.reading, draft.guard.list.of_type(self.slug));
        let is_there = |name: &&String| reading.has_source_column(slug, self.survey, name);
        Source {
            is_snapshot: self.coverage() == Coverage::Whole,
            is_patch: self.options.patch,
            has_rejects: self.late.is_some(),
            is_forced: self.options.force,
            has_other_key: draft.types.has(slug) && new.old.key != new.description.key,
            missing_private_column: reading
                .missing_private_column(slug, self.survey)
                .map(String::from),
            ignored_columns: listed.ignored_columns().filter(is_there).cloned().collect(),
            columns: self.survey.columns(slug).map(String::from).collect(),
        }
    }

    /// Refuses a key by which the rows cannot be matched with the records that stay.
    fn check_key(&self, draft: &Draft, old: &Description, new: &Description) -> Result<()> {
        let slug = self.slug;
        if self.coverage() == Coverage::Sparse
            && new.key != old.key
            && draft.records(slug)?.count() > 0
        {
            return Err(Error::KeyChange(slug.into()));
        }
        if self.options.patch && new.key == Key::Keyless {
            return Err(Error::BadArgument(format!(
                "{slug} has no key, so a patch cannot tell which record a row is of"
            )));
        }
        Ok(())
    }

    /// A whole table can go on using a column's first name, but a patch may mean a new column by it.
    fn check_patch_names(&self) -> Result<()> {
        let found =
            self.reading.under_former_name(self.slug, self.survey).filter(|_| self.options.patch);
        let Some((old, new)) = found else { return Ok(()) };
        let fault = Fault::new(
            "column",
            format!("the type's rule rename={old}={new} would make this overwrite {new:?}"),
        )
        .in_column(old);
        let forget = step("shaping")
            .on(self.slug)
            .with(setting("forget").of(format_args!("rename={old}={new}")));
        let remedy = advise!(
            "if that is right, add {}; if it is a new column, first run {}",
            setting("rename").of(format_args!("{old}={new}")),
            forget
        );
        Err(Error::Refused(
            [fault.remedy(remedy).at(Place::new(&self.reading.name(0), 0))].into_iter().collect(),
        ))
    }

    /// A source that has lost its footer would otherwise lose its last records.
    fn check_footer(&self, draft: &Draft) -> Result<()> {
        if self.options.read.shaping.rules().any(|rule| matches!(rule, Rule::Footer(_))) {
            return Ok(());
        }
        for (id, place) in self.survey.footer_ids(self.slug) {
            if draft.records(self.slug)?.slot(id)?.body().is_some() {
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
}
