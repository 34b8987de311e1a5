//! Which of an import's rows are private, beyond those that say so or were before.

use attestory_formats::Key;

use super::of_type::TypeImport;
use crate::model::{Result, RowKey, Stat};
use crate::write::draft::Draft;
use crate::write::edit::hide_any_of;
use crate::write::guard::{guard, has_secrets, private_by_default};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum AlsoPrivate {
    None,
    NewIds,
    All,
}

pub(super) struct Privacy {
    are_all_private: bool,
    /// Why a new id may be that of a private row, if it may.
    doubt: Option<String>,
}

impl Privacy {
    pub(super) fn of(
        draft: &Draft,
        import: &TypeImport<'_>,
        is_private_type: bool,
    ) -> Result<Self> {
        let (reading, slug) = (import.reading, import.slug);
        let are_all_private = import.options.private || is_private_type;
        // A clone of a site has no private set, and its exports lack the private column.
        let doubt = if are_all_private || !draft.has_private_set() {
            None
        } else if let Some(column) = reading.missing_private_column(slug) {
            Some(format!("the private column {column:?} is missing"))
        } else {
            let is_respelled = reading.changes_key_type(slug) && has_secrets(draft, slug)?;
            is_respelled.then(|| "the key comes with another type".into())
        };
        Ok(Self { are_all_private, doubt })
    }

    pub(super) fn also_private(&self) -> AlsoPrivate {
        match self.doubt {
            _ if self.are_all_private => AlsoPrivate::All,
            Some(_) => AlsoPrivate::NewIds,
            None => AlsoPrivate::None,
        }
    }

    /// Once the rows are written, hides those that the guard suspects, and the records whose
    /// refused rows were marked as private.
    pub(super) fn finish(
        self,
        draft: &mut Draft,
        import: &TypeImport<'_>,
        key: &Key,
        stat: Stat,
    ) -> Result<()> {
        let slug = import.slug;
        hide_any_of(draft, slug, import.rejects.map_or(&[], |it| it.private_ids(slug)))?;
        let doubt = self.doubt.filter(|_| stat.added > 0);
        draft.report.notes.extend(doubt.map(|reason| private_by_default(slug, &reason)));
        guard(draft, slug, Some(&RowKey(key.clone())))
    }
}
