//! Imports one type's sorted rows. The modules beside this one do each step.

use attestory_formats::advice::setting;
use attestory_formats::{Description, Fault, Key, Reading, Rule, Survey, advise};

use super::duplicates::Distinct;
use super::privacy::Privacy;
use super::rejects::{LateFaults, Rejects};
use super::remarks::remarks;
use super::rows::write_rows;
use super::schema::NewSchema;
use super::{ImportOptions, ImportedType};
use crate::model::{Error, Result};
use crate::table::{Coverage, Sorter};
use crate::write::draft::Draft;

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
        draft.rules.remember(slug, &self.options.read.shaping, self.reading.found_rule(slug));

        let privacy = Privacy::of(draft, self, new.schema.is_private())?;
        let rows = Distinct::new(sorter.take(slug)?, self.reading, slug, self.late);
        let before = draft.records(slug)?.count();
        let stat = write_rows(draft, self, rows, privacy.also_private(), new.enforced())?;

        let remarks = remarks(draft, self, &new.old, &new.description, stat, before)?;
        draft.report.notes.extend(remarks);
        // The schema is public, so the rows that become private here must have no say in it.
        privacy.finish(draft, self, &new.description.key, stat)?;
        new.apply(draft, self, stat)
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
