//! How one copy's list of secrets joins another's.

use std::collections::{BTreeMap, BTreeSet};

use attestory_store::{Changed, Objects, Row, Rows, Staging};
use attestory_tree::Tree;
use attestory_tree::record::{check_id, check_type};
use serde::{Deserialize, Serialize};

use super::legacy::secrets_of;
use crate::model::{Entry, Error, Layout, Mark, Result, Secrets, Trace, id_table, retry};
use crate::read::{DataSet, View};
use crate::table::change_entries;

/// A listing has about so many bytes of ids and entries, which fits in one request to a server.
const LISTING_BYTES: usize = 1 << 20;

/// Some entries of one type that are later in one list than in another.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub(crate) struct Listing {
    #[serde(rename = "type")]
    slug: String,
    whole: Mark,
    ignored: BTreeMap<String, Mark>,
    marks: BTreeMap<String, Mark>,
    traces: BTreeMap<String, Trace>,
    layouts: BTreeSet<Layout>,
}

/// Gives `send` all that the list `theirs` lacks of `own`, a part at a time.
pub(crate) fn listings_for(
    (own, own_objects): (&Secrets, &Objects),
    (theirs, their_objects): (&Secrets, &Objects),
    mut send: impl FnMut(Listing) -> Result<()>,
) -> Result<()> {
    for (slug, own) in &own.0 {
        let (known, empty) =
            (theirs.of_type(slug), Listing { slug: slug.clone(), ..Listing::default() });
        let is_later = |(name, mark): &(String, Mark)| known.ignored.get(name) < Some(mark);
        let ignored = BTreeMap::from_iter(own.ignored.clone().into_iter().filter(is_later));
        if own.whole > known.whole || !ignored.is_empty() {
            send(Listing { whole: own.whole, ignored, ..empty.clone() })?;
        }
        for layout in own.layouts.difference(&known.layouts) {
            send(Listing { layouts: [layout.clone()].into(), ..empty.clone() })?;
        }
        let changes = |old, new| id_table(their_objects, old).diff(&id_table(own_objects, new));
        later_entries(changes(known.marks, own.marks), |marks| {
            send(Listing { marks, ..empty.clone() })
        })?;
        later_entries(changes(known.traces, own.traces), |traces| {
            send(Listing { traces, ..empty.clone() })
        })?;
    }
    Ok(())
}

fn later_entries<E: Entry>(
    changes: impl Iterator<Item = attestory_store::Result<Changed>>,
    mut send: impl FnMut(BTreeMap<String, E>) -> Result<()>,
) -> Result<()> {
    let (mut later, mut bytes) = (BTreeMap::new(), 0);
    for changed in changes {
        for (old, new) in changed?.iter() {
            let (entry, known) = (E::read(new.body)?, E::read(old.body)?);
            if known.clone().join(entry.clone()) != known {
                later.insert(new.id.to_owned(), entry);
                bytes += new.id.len() + new.body.len();
            }
            if bytes > LISTING_BYTES {
                send(std::mem::take(&mut later))?;
                bytes = 0;
            }
        }
    }
    if later.is_empty() { Ok(()) } else { send(later) }
}

impl Listing {
    /// Keeps the later of each of its entries and the list's.
    fn join(&self, list: &mut Secrets, staging: &Staging) -> Result<()> {
        let mut ids = self.marks.keys().chain(self.traces.keys());
        let is_traced = |trace: &Trace| trace.after(|_| {}) == *trace;
        if check_type(&self.slug).and_then(|()| ids.try_for_each(|id| check_id(id))).is_err()
            || !self.traces.values().all(is_traced)
        {
            return Err(Error::BadArgument("a secret's type, id or trace is not valid".into()));
        }
        let mut own = list.of_type(&self.slug);
        own.whole = own.whole.max(self.whole);
        own.layouts.extend(self.layouts.iter().cloned());
        for (name, mark) in &self.ignored {
            let known = own.ignored.entry(name.clone()).or_default();
            *known = *mark.max(known);
        }
        own.marks = join_entries(own.marks, &self.marks, staging)?;
        own.traces = join_entries(own.traces, &self.traces, staging)?;
        list.set(&self.slug, own);
        Ok(())
    }
}

fn join_entries<E: Entry>(
    tree: Tree,
    entries: &BTreeMap<String, E>,
    staging: &Staging,
) -> Result<Tree> {
    let mut rows = Rows::default();
    entries.iter().for_each(|(id, entry)| rows.push(Row::new(id, &entry.body())));
    let table = id_table(staging.objects(), tree);
    change_entries(&table, staging, [Ok(rows)].into_iter(), |row, own: E| {
        Ok(own.join(E::read(row.body)?))
    })
}

/// Takes in the secrets that a teammate's copy knows.
pub(crate) fn hear_secrets(data_set: &DataSet, teammate: &View) -> Result<()> {
    change_list(data_set, |list, staging| {
        let scratch = staging.scratch();
        let objects =
            if teammate.secrets.is_some() { &teammate.objects } else { scratch.objects() };
        let (theirs, known) = (secrets_of(teammate, &scratch)?, list.clone());
        listings_for((&theirs, objects), (&known, staging.objects()), |it| it.join(list, staging))
    })
}

/// Takes in the secrets that a teammate has sent.
pub(crate) fn take_listings(data_set: &DataSet, listings: &[Listing]) -> Result<()> {
    change_list(data_set, |list, staging| listings.iter().try_for_each(|it| it.join(list, staging)))
}

fn change_list(
    data_set: &DataSet,
    change: impl Fn(&mut Secrets, &Staging) -> Result<()>,
) -> Result<()> {
    retry(|| {
        let snapshot = data_set.snapshot()?;
        let (transaction, before) = (data_set.store.begin(&snapshot), snapshot.refs());
        let known = secrets_of(&data_set.view_of(&snapshot)?, transaction.staging())?;
        let mut list = known.clone();
        change(&mut list, transaction.staging())?;
        if list != known || before.secrets.is_none() && list != Secrets::default() {
            transaction.commit(|refs| refs.replace_secrets(before, &list))?;
        }
        Ok(())
    })
}
