//! Makes a commit of a draft, and moves the branch to it.

use std::collections::BTreeMap;

use attestory_store::{Cancel, Transaction};

use super::Draft;
use crate::model::{
    Access, AsOf, Authorship, Commit, CommitId, Content, Error, Refs, Result, Returned, Stat, now,
    retry,
};
use crate::read::{DataSet, Diff, Version};
use crate::write::guard::Origin;
use crate::write::import::corrections::later_given_date;

/// Who makes a commit, and why.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Author {
    /// The author's name.
    pub name: String,
    /// The message. The default says what was done.
    pub message: Option<String>,
    /// When the data was true. The default is the time of the commit, or if that changes no record,
    /// the date of the one before.
    pub as_of: Option<AsOf>,
    /// The set for new rows that could be private or withheld records under other ids. Without it,
    /// a change that brings such rows is refused. It also records that missing secret ids are gone.
    pub new_rows: Option<Access>,
}

impl Author {
    /// An author with no message.
    pub fn named(name: &str) -> Self {
        Self { name: name.into(), ..Self::default() }
    }

    pub(crate) fn stamp(&self, default_message: &str) -> Authorship {
        let message = self.message.clone().unwrap_or_else(|| default_message.into());
        let (author, as_of) = (self.name.clone(), self.as_of.clone());
        Authorship { author, time: now(), message, as_of, ..Authorship::default() }
    }

    /// Whether it has a message or a date, which even a clean merge must then keep.
    pub(crate) fn has_remarks(&self) -> bool {
        self.message.is_some() || self.as_of.is_some()
    }
}

/// What a change did.
#[non_exhaustive]
pub struct Edited {
    /// The new commit. There is none if nothing changed, or in a dry run.
    pub commit: Option<CommitId>,
    /// The branch.
    pub branch: String,
    /// From the old version to the new.
    pub diff: Diff,
    /// How many records of each type changed.
    pub stats: BTreeMap<String, Stat>,
    /// What the user should know, a sentence each.
    pub notes: Vec<String>,
    /// The rows that came under withheld ids.
    pub returned: Vec<Returned>,
    /// Keeps a dry run's objects readable.
    _uncommitted: Option<Transaction<Refs>>,
}

/// What a change asks for once its draft is ready.
pub(crate) enum Then {
    Commit {
        default_message: String,
    },
    DryRun,
    /// Start again with a new draft.
    Again,
}

impl Then {
    pub(crate) fn commit(default_message: impl Into<String>) -> Result<Self> {
        Ok(Self::Commit { default_message: default_message.into() })
    }
}

impl Draft {
    /// A commit that changes no record has its parent's date, unless it is given one.
    pub(crate) fn dated(
        &self,
        mut authorship: Authorship,
        content: &Content,
    ) -> Result<Authorship> {
        if let Some(date) = &authorship.as_of {
            self.check_date(date, content)?;
        } else if self.keeps_dates || self.changed_rows(content)?.is_empty() {
            authorship.as_of = self.date_before(content)?;
        }
        Ok(authorship)
    }

    /// The latest date that the base has for the types that change, or if none does, its own.
    pub(crate) fn date_before(&self, content: &Content) -> Result<Option<AsOf>> {
        let (view, base) = (&self.view, &self.base.commit);
        let dates =
            self.changed_rows(content)?.into_iter().map(|slug| view.type_as_of(base, &slug));
        let latest = dates.collect::<Result<Vec<_>>>()?.into_iter().max();
        latest.map_or_else(|| view.as_of(base), Ok)
    }

    /// An edit keeps the type's other rows, so an earlier date than theirs would give rows from after it.
    fn check_date(&self, date: &AsOf, content: &Content) -> Result<()> {
        let (view, base) = (&self.view, &self.base.commit);
        for slug in self.changed_rows(content)? {
            if !content.links.get(&slug).is_some_and(|it| it.is_snapshot)
                && view.type_as_of(base, &slug)?.is_some_and(|own| own > *date)
                && let Some(later) = later_given_date(view, base.id, &slug, date)?
            {
                return Err(Error::BadArgument(format!(
                    "{slug} has rows as of {later}, so an edit of it cannot be as of {date}; give a later date, or none"
                )));
            }
        }
        Ok(())
    }

    fn changed_rows(&self, content: &Content) -> Result<Vec<String>> {
        Ok(self.base.version.types_with_other_rows(&Version::load(&self.view, content.version)?))
    }
}

/// Like [`edit`], for a change whose every value a person has given.
pub(crate) fn edit_by_hand(
    data_set: &DataSet,
    author: &Author,
    mut change: impl FnMut(&mut Draft) -> Result<Then>,
) -> Result<Edited> {
    edit(data_set, author, |draft| {
        draft.guard.origin = Origin::Person;
        change(draft)
    })
}

/// Drafts a change on the current branch and commits it, starting again if the branch moves.
pub(crate) fn edit(
    data_set: &DataSet,
    author: &Author,
    mut change: impl FnMut(&mut Draft) -> Result<Then>,
) -> Result<Edited> {
    retry(|| {
        loop {
            let snapshot = data_set.snapshot()?;
            let (transaction, refs) =
                (data_set.store.begin(&snapshot), &data_set.refs_of(&snapshot));
            refs.check_not_merging()?;
            let mut draft = Draft::new(
                &data_set.view_of(&snapshot)?,
                transaction.staging(),
                refs.head()?,
                refs.salt,
            )?;
            draft.guard.answer = author.new_rows;
            let authorship = match change(&mut draft)? {
                Then::Again => continue,
                Then::DryRun => None,
                Then::Commit { default_message } => Some(Authorship {
                    uncorrected: data_set.branch.is_some(),
                    ..author.stamp(&default_message)
                }),
            };
            let content = draft.finish()?;
            let mut commit = None;
            if authorship.is_none() {
                return describe(data_set, draft, &content, refs, Some(transaction));
            } else if content.is_news_after(&draft.base.content) {
                commit = Some(Commit::stage(
                    &draft.staging,
                    &[draft.base.commit.clone()],
                    &content,
                    authorship.map(|it| draft.dated(it, &content)).transpose()?,
                )?);
            }
            return conclude(data_set, transaction, draft, &content, refs, commit);
        }
    })
}

/// Stores the draft's list of secrets, and moves the branch that was current in `before` to
/// `commit` if there is one.
pub(crate) fn conclude(
    data_set: &DataSet,
    transaction: Transaction<Refs>,
    mut draft: Draft,
    content: &Content,
    before: &Refs,
    commit: Option<CommitId>,
) -> Result<Edited> {
    let is_other_list = before.secrets.as_ref().is_some_and(|it| *it != draft.guard.list);
    if commit.is_none() && !is_other_list && draft.guard.new_withholdings.is_none() {
        return describe(data_set, draft, content, before, Some(transaction));
    }
    let snapshot = transaction.commit(|refs| {
        draft.guard.store_lists(refs, before)?;
        commit.map_or(Ok(()), |commit| refs.advance(before, commit))
    })?;
    // What has been committed can no longer be cancelled.
    draft.view =
        data_set.view_with(snapshot.refs(), snapshot.objects().with_cancel(&Cancel::default()))?;
    Ok(Edited { commit, ..describe(data_set, draft, content, before, None)? })
}

/// What a draft has done, or would do. A transaction that is not to be committed keeps it readable.
pub(crate) fn describe(
    data_set: &DataSet,
    draft: Draft,
    content: &Content,
    before: &Refs,
    uncommitted: Option<Transaction<Refs>>,
) -> Result<Edited> {
    let old = draft.base.version.within(&draft.view.objects);
    Ok(Edited {
        commit: None,
        branch: before.branch.clone(),
        diff: old.diff(&Version::load(&draft.view, content.version)?),
        stats: draft.report.stats,
        notes: draft.report.notes.iter().map(|note| note.worded(&*data_set.wording)).collect(),
        returned: draft.report.returned,
        _uncommitted: uncommitted,
    })
}
