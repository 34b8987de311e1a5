//! Makes private each row of a draft that is, or may be, a private or a withheld one.
//!
//! [`Changes::set`] keeps a private id private. This covers the rows that an id alone does not give
//! away: those under another key or a respelled id, and data that comes later under a withheld id. Every draft passes
//! through it before it becomes a version.

use attestory_formats::advice::{Advice, step};
use attestory_formats::{ColumnMap, advise};
use std::collections::{BTreeMap, BTreeSet};

use attestory_store::{Changed, Row, Rows, pipeline};

use super::closed;
use super::spellings::Spellings;
use crate::model::{Access, Doubt, Error, Fate, FormerKeys, Result, RowKey};
use crate::read::Revision;
use crate::table::{Batch, Changes, Coverage, Records, rows_among};
use crate::write::draft::Draft;

/// A revision that the draft follows, and whose private rows must stay private in it.
#[derive(Clone)]
pub(crate) struct Predecessor {
    pub(crate) revision: Revision,
    /// In a merge, the other side. Its rows have been through this guard already.
    pub(crate) other: Option<OtherSide>,
    /// The types whose records a merge has given the draft's key, and those records.
    pub(crate) rekeyed: BTreeMap<String, Records>,
}

#[derive(Clone)]
pub(crate) struct OtherSide {
    pub(crate) revision: Revision,
    /// The merge base. The other side knew of every record that is private in it.
    pub(crate) base: Revision,
}

impl Predecessor {
    pub(crate) fn new(revision: &Revision, other: Option<OtherSide>) -> Self {
        Self { revision: revision.clone(), other, rekeyed: BTreeMap::new() }
    }
}

/// The reasons to think that a row which is new to a predecessor is one of its private rows.
struct Suspicion {
    /// The predecessor's records, under the draft's key if they have been given it.
    before: Records,
    /// The key of `before`, if it is not the draft's.
    other_key: Option<RowKey>,
    /// Why every new row is in doubt, if it is.
    reason_for_all: Option<&'static str>,
    /// The ids that are withheld, and the private ones that the draft removes.
    spellings: Spellings,
    /// The former keys, and whether a row that one cannot identify is in doubt.
    former: Vec<(RowKey, bool)>,
    /// The predecessor's own records, and those of the merge base.
    own: Records,
    known: Option<Records>,
}

impl Suspicion {
    /// Why a public row of the draft must be private, if it must.
    fn of(&self, old: Row<'_>, new: Row<'_>, data: &str) -> Result<Option<&'static str>> {
        let keeps_its_id =
            |key: &RowKey| key.id_for(data).map_or(!key.has_columns(), |id| id == new.id);
        if old.is_present() && self.other_key.as_ref().is_none_or(keeps_its_id) {
            return Ok(None);
        }
        if self.reason_for_all.is_some() {
            return Ok(self.reason_for_all);
        }
        if self.spellings.has_other_than(new.id) {
            return Ok(Some(
                "they have the ids of private or withheld records in another spelling",
            ));
        }
        for (key, is_doubtful) in &self.former {
            let id = key.id_for(data);
            if id.as_ref().map(|id| self.is_secret(id)).transpose()? == Some(true) {
                return Ok(Some("under a former key they have the ids of private records"));
            }
            if *is_doubtful && (id.is_none() || key.is_keyless()) {
                return Ok(Some("a former key cannot tell them from private or withheld ones"));
            }
        }
        Ok(None)
    }

    /// Whether an id was private when it was removed, and was not already private in the merge
    /// base.
    fn is_secret(&self, id: &str) -> Result<bool> {
        let was_known = |known: &Records| known.slot(id).map(|slot| slot.is_private());
        Ok(self.own.tables.remembered.get(id)?.is_some()
            && self.known.as_ref().map(was_known).transpose()? != Some(true))
    }
}

/// Guards every type that has changed since it was last guarded.
pub(crate) fn guard_all(draft: &mut Draft) -> Result<()> {
    let before = draft.secrets.predecessors.iter().flat_map(|it| it.revision.version.types());
    for slug in
        BTreeSet::from_iter(before.map(|info| info.slug).chain(draft.types.slugs().cloned()))
    {
        let (state, trees) = (draft.types.get(&slug), draft.types.trees(&slug));
        let is_unchanged = |it: &Predecessor| {
            let info = it.revision.version.find_type(&slug);
            info.map(|it| (it.schema, it.public)) == state.map(|it| (it.schema, trees.public))
        };
        if !draft.secrets.predecessors.iter().all(is_unchanged) {
            guard(draft, &slug, draft.types.key(&slug)?.as_ref())?;
        }
    }
    Ok(())
}

/// Guards a type whose rows have their ids from `key`. It has none if it has been removed.
pub(crate) fn guard(draft: &mut Draft, slug: &str, key: Option<&RowKey>) -> Result<()> {
    let state = |draft: &Draft| (key.cloned(), draft.types.trees(slug));
    // A type that this clone does not hold is taken unchanged from one side, which guarded it.
    let is_left_out = matches!(draft.records(slug), Err(Error::NotHeld(_)));
    if !draft.has_private_set()
        || is_left_out
        || draft.secrets.guarded.get(slug) == Some(&state(draft))
    {
        return Ok(());
    }
    for (position, predecessor) in draft.secrets.predecessors.clone().iter().enumerate() {
        if !predecessor.revision.holds(slug)? {
            continue;
        }
        retire_key(draft, slug, key, predecessor)?;
        let Some(key) = key else { continue };
        if position == 0 {
            hide_later_data(draft, slug, key, &predecessor.revision)?;
        }
        if let Some(suspicion) = suspicion(draft, slug, key, predecessor)? {
            hide_suspects(draft, slug, suspicion)?;
        }
    }
    draft.secrets.guarded.insert(slug.into(), state(draft));
    Ok(())
}

/// A predecessor's key under the draft's names for its columns. A rename changes no id.
fn key_in(draft: &Draft, revision: &Revision, slug: &str) -> Result<Option<RowKey>> {
    let Some(old) = revision.version.find_type(slug) else { return Ok(None) };
    let (old, now) = (revision.version.description(&old.slug)?, draft.types.description(slug)?);
    Ok(Some(RowKey(ColumnMap::between(&old, now.as_ref().unwrap_or(&old)).key(&old.key))))
}

/// Adds a predecessor's key to the former ones, if it is not the draft's.
fn retire_key(
    draft: &mut Draft,
    slug: &str,
    key: Option<&RowKey>,
    predecessor: &Predecessor,
) -> Result<()> {
    let Some(old) = key_in(draft, &predecessor.revision, slug)?.filter(|old| Some(old) != key)
    else {
        return Ok(());
    };
    let has_lost_rows =
        draft.types.trees(slug).remembered.count > 0 || has_lost_withheld_rows(draft, slug, None)?;
    let is_dismissed = predecessor.other.as_ref().is_some_and(|other| {
        other.revision.former_keys(slug).0.get(&old) == Some(&Doubt::Dismissed)
    });
    let doubt = match has_lost_rows {
        _ if is_dismissed => Doubt::Dismissed,
        true => Doubt::Open,
        false => Doubt::None,
    };
    draft.secrets.former_keys.entry(slug.into()).or_default().0.insert(old, doubt);
    Ok(())
}

/// Whether the draft has no row under some withheld id. If `before` is given, only the ids that it
/// had a row under count.
fn has_lost_withheld_rows(draft: &Draft, slug: &str, before: Option<&Revision>) -> Result<bool> {
    let held_by = |records: Records, ids: BTreeSet<String>| {
        let mut held = BTreeSet::new();
        for rows in rows_among([records.tables.public, records.tables.private], ids)? {
            held.extend(rows?.iter().map(|row| row.id.to_owned()));
        }
        Ok::<_, Error>(held)
    };
    let withholdings = draft.view.withholdings.get()?;
    let closed = withholdings.of_type(slug).filter(|it| it.is_closed());
    let mut ids = closed.filter_map(|it| it.id.clone()).collect();
    if let Some(before) = before {
        ids = held_by(before.records(slug)?, ids)?;
    }
    Ok(held_by(draft.records(slug)?, ids.clone())? != ids)
}

fn hide_later_data(draft: &mut Draft, slug: &str, key: &RowKey, before: &Revision) -> Result<()> {
    let (now, before) = (draft.records(slug)?, before.records(slug)?);
    let mut ids = Rows::default();
    for row in closed(draft, slug, key)?.rows_in(now.table())?.iter() {
        if before.table().get(row.id)?.as_deref() != Some(row.body) {
            draft.report.returns.add(slug, row.id, Fate::Private);
            ids.push(Row::absent(row.id));
        }
    }
    hide(draft, slug, [Ok(ids)].into_iter())
}

fn suspicion(
    draft: &Draft,
    slug: &str,
    key: &RowKey,
    predecessor: &Predecessor,
) -> Result<Option<Suspicion>> {
    let (revision, other) = (&predecessor.revision, predecessor.other.as_ref());
    let (own, old_key) = (revision.records(slug)?, key_in(draft, revision, slug)?);
    let known = other.map(|it| it.base.records(slug)).transpose()?;
    let [has_private, has_remembered] = own.hidden().map(|tree| tree.count > 0);
    let has_secrets = (has_private || has_remembered)
        && known.as_ref().is_none_or(|it| it.hidden() != own.hidden());

    let of_other_side = other.map(|it| it.revision.former_keys(slug)).unwrap_or_default();
    let FormerKeys(former) = draft.secrets.former_keys.get(slug).cloned().unwrap_or_default();
    let former = Vec::from_iter(former.into_iter().filter(|(former, _)| former != key).map(
        |(former, doubt)| {
            let was_guarded_there =
                of_other_side.0.get(&former).is_some_and(|it| *it != Doubt::None);
            (former, doubt == Doubt::Open && (has_secrets || !was_guarded_there))
        },
    ));
    let is_in_doubt = former.iter().any(|(_, is_doubtful)| *is_doubtful);

    let rekeyed = predecessor.rekeyed.get(slug).filter(|_| !key.is_keyless());
    let other_key = old_key.clone().filter(|old| old != key && rekeyed.is_none());
    let has_other_ids = match &old_key {
        Some(old) => old != key && (has_remembered || rekeyed.is_none()),
        None => is_in_doubt,
    };
    let reason_for_all = if key.is_keyless()
        && (has_secrets || has_lost_withheld_rows(draft, slug, Some(revision))?)
    {
        Some("without a key, an edited private or withheld row looks like a new one")
    } else {
        (has_secrets && has_other_ids).then_some("the key has changed")
    };
    let spellings = if key.has_columns() { spellings(draft, &own)? } else { Spellings::default() };
    let has_reason = reason_for_all.is_some()
        || !spellings.is_empty()
        || is_in_doubt
        || has_secrets && has_remembered && !former.is_empty();
    let before = rekeyed.unwrap_or(&own).clone();
    Ok(has_reason.then_some(Suspicion {
        before,
        other_key,
        reason_for_all,
        spellings,
        former,
        own,
        known,
    }))
}

fn spellings(draft: &Draft, before: &Records) -> Result<Spellings> {
    let (withholdings, mut spellings) = (draft.view.withholdings.get()?, Spellings::default());
    let closed = withholdings.of_type(before.slug()).filter(|it| it.is_closed());
    closed.filter_map(|it| it.id.as_deref()).for_each(|id| spellings.add(id));
    for changed in before.tables.remembered.diff(&draft.records(before.slug())?.tables.remembered) {
        changed?
            .iter()
            .filter(|(_, new)| new.is_present())
            .for_each(|(_, new)| spellings.add(new.id));
    }
    Ok(spellings)
}

/// Whether a type has, or has had, a private or a withheld record.
pub(crate) fn has_secrets(draft: &Draft, slug: &str) -> Result<bool> {
    let trees = draft.types.trees(slug);
    Ok(trees.private.count + trees.remembered.count > 0
        || draft.view.withholdings.get()?.of_type(slug).any(|it| it.is_closed()))
}

fn hide_suspects(draft: &mut Draft, slug: &str, suspicion: Suspicion) -> Result<()> {
    let (now, told_public) = (draft.records(slug)?.table().clone(), draft.moves.told_public(slug));
    let changes = suspicion.before.table().diff(&now).map(|changed| Ok(changed?));
    let suspects = pipeline::try_map(
        changes,
        |_| 1 << 20,
        move |changed: Changed| {
            let (mut ids, mut reason) = (Rows::default(), None);
            // Under an unchanged key, an edited row is the same record, so its data need not be read.
            let may_be_other = |old: &Row| !old.is_present() || suspicion.other_key.is_some();
            for (old, new) in changed.iter().filter(|(old, _)| may_be_other(old)) {
                let Some(data) = now.data(new)? else { continue };
                if let Some(why) = suspicion.of(old, new, &data)?
                    && told_public.get(new.id)?.is_none()
                {
                    ids.push(Row::absent(new.id));
                    reason = Some(why);
                }
            }
            Ok::<_, Error>((ids, reason))
        },
    );
    let mut reason = None;
    hide(
        draft,
        slug,
        suspects.map(|part| {
            part.map(|(ids, why)| {
                reason = reason.or(why);
                ids
            })
        }),
    )?;
    draft.report.notes.extend(reason.map(|reason| private_by_default(slug, reason)));
    Ok(())
}

/// Moves the records of these ids, which ascend, to the private set.
fn hide(draft: &mut Draft, slug: &str, ids: impl Iterator<Item = Result<Rows>>) -> Result<()> {
    let mut ids = ids.filter(|rows| !rows.as_ref().is_ok_and(Rows::is_empty)).peekable();
    if ids.peek().is_none() {
        return Ok(());
    }
    let batches = ids.map(|rows| rows.map(|rows| Batch { extras: vec![(); rows.len()], rows }));
    let changes =
        draft.records(slug)?.compare(batches, Coverage::Sparse, |records, loaded, batch| {
            let mut changes = Changes::default();
            for (Row { id, .. }, ()) in batch.iter() {
                let slot = loaded.slot(id);
                changes.set(records, id, slot, slot.moved_to(Access::Private));
            }
            // These were not made private by anyone's choice, so no note on earlier releases is due.
            changes.made_private = Rows::default();
            Ok(changes)
        });
    draft.write(slug, changes).map(drop)
}

/// The note on new records that were made private for this reason.
pub(crate) fn private_by_default(slug: &str, reason: &str) -> Advice {
    advise!(
        "{}, so the new records of {} are private unless they say otherwise; {} changes that",
        reason,
        slug,
        step("set_access").on("public")
    )
}
