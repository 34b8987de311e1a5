//! Keeps secrets out of the public set, whatever a draft does.
//!
//! A draft starts by [catching up](catch_up) with the data set's list of secrets. While it is
//! written, [`Intake`] keeps withheld data out and `Changes::set` keeps a private id private. As it
//! finishes, [`guard`] asks about whatever is new beside a secret, and records the draft's own
//! secrets in the list.

mod catch_up;
mod columns;
mod fingerprints;
mod former_data;
mod former_names;
mod intake;
mod legacy;
mod listing;
mod logged_data;
mod new_key;
mod new_rows;
mod other_columns;
mod other_types;
mod renumbering;
mod review;
mod schema;
mod sharing;
mod succession;

use std::collections::{BTreeMap, BTreeSet};

use attestory_store::{Kind, Row, Rows, Staging};
use attestory_tree::{AccessSet, Hash, PrivateSet};

pub(crate) use self::catch_up::{catch_up, keep_opened_rows_public};
pub(crate) use self::columns::secret_columns;
pub(crate) use self::former_names::Namings;
pub(crate) use self::intake::{Intake, LeftOut};
pub(crate) use self::legacy::secrets_of;
pub(crate) use self::listing::{decide, forget_column};
pub(crate) use self::new_rows::has_secrets;
use self::review::Doubt;
pub(crate) use self::review::{review_side, settle_new_types, settle_withheld};
pub(crate) use self::sharing::{Listing, hear_secrets, listings_for, take_listings};
pub(crate) use self::succession::{guard_received_version, guard_successor};
use crate::model::{Access, CommitId, Error, Refs, Result, Secrets};
use crate::read::{Revision, View};
use crate::table::{Batch, Changes, Coverage, Slot};
use crate::write::draft::Draft;

/// What a draft knows of the data set's secrets.
pub(crate) struct Guard {
    /// The private set's salt. A clone of a site has none.
    pub(crate) salt: Option<Hash>,
    /// What a clone of a site carries over unchanged, in place of the private set.
    pub(crate) carried_commitment: Option<Hash>,
    /// The next commit's [`unseen`](crate::model::Content::unseen) releases.
    pub(crate) unseen: BTreeMap<CommitId, CommitId>,
    /// The list of secrets, with the draft's changes.
    pub(crate) list: Secrets,
    /// The list of withholdings, if the draft has reopened an id in it. No other draft can follow
    /// before that is committed.
    pub(crate) new_withholdings: Option<Hash>,
    pub(crate) origin: Origin,
    /// The set that the author has named for any new rows that are in question.
    pub(crate) answer: Option<Access>,
    /// Whether the author has said that any new columns can be public.
    pub(crate) public_columns: bool,
    /// The rules that were given for all the series of an archive. What they leave out, a new series cannot bring in.
    pub(crate) archive_rules: attestory_formats::Shaping,
    /// Whether a doubt about earlier commits stops the draft, as it does a merge and a release.
    pub(crate) must_settle: bool,
    /// What is known of the source of each type's rows.
    pub(crate) sources: BTreeMap<String, Source>,
    pub(crate) left_out: LeftOut,
    pub(crate) namings: Namings,
    /// The questions about commits whose authors did not know all the secrets.
    doubts: Vec<Doubt>,
    /// The types from which a withheld record has been removed.
    purged: BTreeSet<String>,
    /// Whether the draft has applied the whole list, and can therefore name it.
    is_caught_up: bool,
}

/// Where a draft's changes come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Origin {
    /// A file, a frame, a query or a client, any of which may bring a secret under another name.
    Source,
    /// A person has given each value, which is saying that it belongs where it is put.
    Person,
    /// Commits of the data set's owners or its releases, which were guarded when they were made.
    Team,
    /// Commits that were made without sight of the secrets: a contributor's, or those before a reverted one.
    Stranger,
}

/// What is known of the source of one type's rows.
#[derive(Clone, Default)]
pub(crate) struct Source {
    /// Whether it has all the type's rows, so that a secret id which it lacks is missing.
    pub(crate) is_snapshot: bool,
    /// Whether its rows keep the cells that they lack.
    pub(crate) is_patch: bool,
    /// Whether its bad rows are set aside, which leaves their records as they were.
    pub(crate) has_rejects: bool,
    /// Whether the author has said that it is whole, however much it removes.
    pub(crate) is_forced: bool,
    /// Whether it gives the rows their ids by another key than the type has.
    pub(crate) has_other_key: bool,
    /// The type's private column, if the source lacks it.
    pub(crate) missing_private_column: Option<String>,
    /// The ignored columns that it has.
    pub(crate) ignored_columns: BTreeSet<String>,
    /// The columns that its rows have.
    pub(crate) columns: Vec<String>,
}

impl Guard {
    pub(crate) fn of(base: &Revision, salt: Option<Hash>, list: Secrets) -> Self {
        Self {
            salt,
            carried_commitment: base.version.root.private,
            unseen: base.content.unseen.clone(),
            list,
            new_withholdings: None,
            origin: Origin::Source,
            answer: None,
            public_columns: false,
            archive_rules: Default::default(),
            must_settle: false,
            sources: BTreeMap::new(),
            left_out: LeftOut::default(),
            namings: Namings::default(),
            doubts: Vec::new(),
            purged: BTreeSet::new(),
            is_caught_up: false,
        }
    }

    /// Whether a commit's author knew the whole list, and applied it.
    pub(crate) fn agrees_with_list(&self, revision: &Revision, view: &View) -> Result<bool> {
        Ok(revision.content.secrets == self.list.name(&*view.withholdings.get()?))
    }

    pub(crate) fn source(&self, slug: &str) -> Source {
        self.sources.get(slug).cloned().unwrap_or_default()
    }

    /// Puts the draft's lists in the refs, unless someone else has changed those since `before`.
    pub(crate) fn store_lists(&self, refs: &mut Refs, before: &Refs) -> Result<()> {
        if self.new_withholdings.is_some() {
            if refs.withholdings != before.withholdings {
                return Err(attestory_store::Error::Changed("the withholdings".into()).into());
            }
            refs.withholdings = self.new_withholdings;
        }
        refs.replace_secrets(before, &self.list)
    }

    /// Stages the private set, and gives what the version's root says of it.
    pub(crate) fn commit_to(&self, set: AccessSet, staging: &Staging) -> Result<Option<Hash>> {
        Ok(match self.salt {
            Some(_) if set.is_empty() => None,
            Some(salt) => {
                Some(staging.put_hashed(Kind::PrivateSet, PrivateSet { set, salt }.encode())?)
            }
            None if set.is_empty() => self.carried_commitment,
            None => return Err(Error::PublicCopy),
        })
    }
}

/// Applies every rule to a draft that is finishing. Gives the name of the list that its version
/// then agrees with, if it agrees with all of it.
pub(crate) fn guard(draft: &mut Draft) -> Result<Option<Hash>> {
    let changed = draft.changed_types()?;
    for slug in &changed {
        if draft.guard.origin == Origin::Source {
            // The source has given these ids to rows that are left out, so their old records go.
            let taken_over = id_rows(draft.guard.left_out.taken_over(slug));
            change_slots(draft, slug, taken_over, |_, slot| slot.removed())?;
        }
        new_key::keep_linked_rows_private(draft, slug)?;
        listing::note_traces(draft, slug)?;
        if matches!(draft.guard.origin, Origin::Source | Origin::Stranger) {
            other_columns::settle_blind_rows(draft, slug)?;
            new_rows::settle_new_ids(draft, slug)?;
            former_data::settle_former_data(draft, slug)?;
            renumbering::settle_renumbering(draft, slug)?;
            other_types::settle_other_types_secrets(draft, slug)?;
            new_rows::check_private_records_stay(draft, slug)?;
        }
        listing::note_made_public(draft, slug)?;
    }
    // A merge reads its own side as it was committed, and so catches up last.
    if draft.other_side.is_some() {
        catch_up::apply_list(draft)?;
    }
    review::settle_doubts(draft)?;
    for slug in &draft.changed_types()? {
        listing::note_made_private(draft, slug)?;
        columns::check_new_columns(draft, slug)?;
        schema::keep_schema_public(draft, slug)?;
    }
    listing::note_types_and_columns(draft);
    let erasures = draft.view.withholdings.get()?;
    Ok(draft.guard.list.name(&erasures).filter(|_| draft.guard.is_caught_up))
}

/// Gives each of these ids, which ascend, the slot that `change` makes of its own.
pub(crate) fn change_slots(
    draft: &mut Draft,
    slug: &str,
    ids: impl Iterator<Item = Result<Rows>>,
    change: impl for<'a> Fn(&str, Slot<&'a str>) -> Slot<&'a str> + Send + Sync + 'static,
) -> Result<()> {
    let mut ids = ids.filter(|rows| !rows.as_ref().is_ok_and(Rows::is_empty)).peekable();
    if ids.peek().is_none() {
        return Ok(());
    }
    let batches = ids.map(|rows| rows.map(|rows| Batch { extras: vec![(); rows.len()], rows }));
    let changes =
        draft.records(slug)?.compare(batches, Coverage::Sparse, move |records, loaded, batch| {
            let mut changes = Changes::default();
            for Row { id, .. } in batch.rows.iter() {
                changes.set_as_told(records, id, loaded.slot(id), change(id, loaded.slot(id)));
            }
            Ok(changes)
        });
    draft.write(slug, changes).map(drop)
}

/// Moves the records of these ids, which ascend, to the private set.
fn hide(draft: &mut Draft, slug: &str, ids: impl Iterator<Item = Result<Rows>>) -> Result<()> {
    change_slots(draft, slug, ids, |_, slot| slot.moved_to(Access::Private))
}

/// Some ids that ascend, as one part of a stream of rows.
pub(crate) fn id_rows<T: AsRef<str>>(
    ids: impl IntoIterator<Item = T>,
) -> std::iter::Once<Result<Rows>> {
    let mut rows = Rows::default();
    ids.into_iter().for_each(|id| rows.push(Row::absent(id.as_ref())));
    std::iter::once(Ok(rows))
}
