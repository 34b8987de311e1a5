//! The last check of all that a publish is about to add to a site.
//!
//! It relies on none of the code that keeps withheld and private data out of a release. It looks at
//! the rows and objects that have been staged, works out their hashes and ids itself, and costs in
//! proportion to them.

mod files;
mod ignored;
mod secrets;

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use attestory_formats::{ColumnMap, Key, Shaping};
use attestory_store::{AddedLeaf, Body, BodyRef, Kind, Objects, Row, Staging, Table};
use attestory_tree::json::{Parser, Rules};
use attestory_tree::{Hash, Nodes, record};

use self::secrets::SecretData;
use crate::model::{
    Access, Commit, CommitId, Error, Layout, Release, Result, Secrets, Withholding,
};
use crate::read::{Revision, Version, View};

const REFUSALS_NAMED: usize = 20;

/// How much the last check of a publish looked at.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Inspected {
    /// The objects that were added to the site.
    pub objects: u64,
    /// The rows that those hold.
    pub rows: u64,
    /// The time that it took, summed over all threads.
    pub time: Duration,
}

#[derive(Clone)]
pub(super) struct Gate {
    view: View,
    secrets: Secrets,
    erased: Arc<HashSet<Hash>>,
    findings: Arc<Mutex<Findings>>,
}

#[derive(Default)]
struct Findings {
    refusals: BTreeSet<String>,
    /// What an earlier commit would show, though the head does not.
    private_since: BTreeSet<String>,
    /// The withheld records that the head still has.
    withheld_since: BTreeSet<String>,
    /// What the head keeps secret of each type, by the columns that it shares with an earlier commit.
    secret_data: BTreeMap<(String, Layout), Arc<SecretData>>,
    /// The first type whose release would show columns that its rules ignore, and their names.
    ignored: Option<(String, Vec<String>)>,
    /// The first error that kept a leaf from being checked.
    failure: Option<Error>,
    /// The public sets that are being released.
    versions: Vec<Version>,
    /// The leaves that have passed, and the large records and files that their rows have.
    passed: HashSet<attestory_store::Key>,
    totals: Inspected,
}

/// What the rows of one type of a release must not be.
struct TypeRules {
    /// For each withheld id, the keys of its withholdings that have not been reopened.
    withheld_ids: HashMap<String, Vec<Option<Key>>>,
    /// The keys other than the type's own under which ids are closed, and those ids.
    other_keys: Vec<(Key, HashSet<String>)>,
    key: Key,
    /// The private records, and the ids that were private when they were removed.
    hidden: Vec<Table>,
    /// What the head keeps secret, if this is a release of an earlier commit.
    secret_data: Option<Arc<SecretData>>,
    is_new: bool,
    /// The head's rules for reading the type, and all that the list ignores, if the release is new.
    shaping: Shaping,
    is_of_head: bool,
    /// The release before. What that has is on the site already.
    previous: Table,
}

impl Gate {
    pub(super) fn new(view: &View) -> Result<Self> {
        let (started, list) = (Instant::now(), view.withholdings.get()?);
        let erased = list.all().iter().flat_map(|it| it.hashes.iter().copied()).collect();
        let secrets = view.secrets.clone().unwrap_or_default();
        let gate = Self {
            view: view.clone(),
            secrets,
            erased: Arc::new(erased),
            findings: Arc::default(),
        };
        gate.findings().totals.time += started.elapsed();
        Ok(gate)
    }

    fn findings(&self) -> MutexGuard<'_, Findings> {
        self.findings.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// The staging through which a release's leaves must go. Any other leaf is refused.
    pub(super) fn inspect(
        &self,
        staging: &Staging,
        release: &Release,
        previous: &Version,
        head: Option<CommitId>,
    ) -> Result<Staging> {
        let (started, version) = (Instant::now(), self.view.version(release.entry.version_hash)?);
        // A release that is in the log already was judged by what was known when it was made.
        let is_new = release.index >= self.view.log.size();
        let head = is_new.then_some(head.unwrap_or(release.commit));
        let rules = self.rules_by_type(release.commit, &version, previous, head)?;
        let (gate, mut findings) = (self.clone(), self.findings());
        findings.versions.push(version.public_only());
        findings.totals.time += started.elapsed();
        Ok(staging.inspected(move |leaf| gate.admits(leaf, &rules, is_new)))
    }

    /// Inspects the rows that a new release of `commit` would add, with nothing staged.
    pub(super) fn rehearse(
        &self,
        commit: CommitId,
        previous: &Version,
        head: CommitId,
    ) -> Result<()> {
        let version = self.view.revision(commit)?.version;
        for (slug, rules) in self.rules_by_type(commit, &version, previous, Some(head))? {
            for changed in rules.previous.diff(&version.table(&slug, Access::Public)) {
                let changed = changed?;
                let added = changed.iter().map(|it| it.1).filter(Row::is_present);
                let added = Vec::from_iter(added.map(|row| (row.id, row.body.into())));
                let refusals = self.refusals(&slug, &added, &rules)?;
                self.findings().refusals.extend(refusals);
            }
        }
        Ok(())
    }

    /// There is no `head` for a release that is in the log already.
    fn rules_by_type(
        &self,
        commit: CommitId,
        version: &Version,
        previous: &Version,
        head: Option<CommitId>,
    ) -> Result<HashMap<String, TypeRules>> {
        let (head, mut rules) =
            (head.map(|it| self.view.revision(it)).transpose()?, HashMap::new());
        for slug in version.root.public.types.keys() {
            let mut of_type = self.rules(slug, commit, version, previous, head.is_some())?;
            if let Some(head) = &head {
                of_type.shaping = head.shaping(slug).with(&self.secrets.of_type(slug).ignoring());
                of_type.is_of_head = head.commit.id == commit;
                let named = ignored::newly_named(&of_type.shaping, slug, version, previous)?;
                self.refuse_columns(slug, named, &of_type);
                let withheld = self.withheld_in(slug, version)?;
                if of_type.is_of_head {
                    self.check_whole_type(slug, head)?;
                    self.findings().withheld_since.extend(withheld);
                } else {
                    self.findings().private_since.extend(withheld);
                    of_type.secret_data = self.secret_since(slug, version, previous, head)?;
                }
            }
            rules.insert(slug.clone(), of_type);
        }
        Ok(rules)
    }

    fn rules(
        &self,
        slug: &str,
        commit: CommitId,
        version: &Version,
        previous: &Version,
        is_new: bool,
    ) -> Result<TypeRules> {
        let (key, previous) =
            (version.description(slug)?.key, previous.table(slug, Access::Public));
        let (withheld_ids, other_keys, hidden, secret_data) = Default::default();
        let mut rules = TypeRules {
            withheld_ids,
            other_keys,
            key,
            hidden,
            secret_data,
            is_new,
            shaping: Shaping::default(),
            is_of_head: false,
            previous,
        };
        for Withholding { id, key, reopened, followed, .. } in
            self.view.withholdings.get()?.of_type(slug)
        {
            let (id, key) = (id.clone().unwrap_or_default(), key.clone().map(|it| it.0));
            let keys = rules.withheld_ids.entry(id.clone()).or_default();
            if *reopened || !is_new {
                continue;
            }
            keys.push(key.clone());
            let Some(key) = key.filter(|key| *key != rules.key && !followed) else { continue };
            match rules.other_keys.iter_mut().find(|(known, _)| *known == key) {
                Some((_, ids)) => drop(ids.insert(id)),
                None => rules.other_keys.push((key, [id].into())),
            }
        }
        if is_new {
            let content = self.view.commit(commit)?.content;
            let remembered = content.and_then(|it| it.private_ids.get(slug).copied());
            let private = version.table(slug, Access::Private);
            rules.hidden = [private.at(remembered.unwrap_or_default()), private].into();
        }
        Ok(rules)
    }

    /// What the head keeps secret of a type that an earlier version changes. Where ids cannot tell
    /// which of that version's rows those are, the change is refused.
    fn secret_since(
        &self,
        slug: &str,
        version: &Version,
        previous: &Version,
        head: &Revision,
    ) -> Result<Option<Arc<SecretData>>> {
        let listed = self.secrets.of_type(slug);
        if version.root.public.types.get(slug) == previous.root.public.types.get(slug) {
            return Ok(None);
        }
        let has_hidden = head.records(slug)?.hidden().iter().any(|tree| tree.count > 0);
        let (then, now) = (
            version.description(slug)?,
            head.key(slug)?.map(|_| head.version.description(slug)).transpose()?,
        );
        let has_other_key = now
            .as_ref()
            .is_some_and(|now| ColumnMap::between(&then, now).key(&then.key) != now.key);
        let problem = match listed.whole.secret {
            true => Some(format!("the type {slug} is private now")),
            false => (has_other_key && has_hidden)
                .then(|| format!("{slug} has secret records now, and had another key then")),
        };
        self.findings().private_since.extend(problem);
        let is_kept = |name: &&str| now.iter().any(|now| now.shape.columns().any(|it| it == *name));
        let shared = Layout::of_columns(&then.key, then.shape.columns().filter(is_kept));
        let place = (slug.to_owned(), shared.clone());
        if has_hidden && !self.findings().secret_data.contains_key(&place) {
            let data = self.secret_data(slug, head, shared)?.into();
            self.findings().secret_data.insert(place.clone(), data);
        }
        Ok(self.findings().secret_data.get(&place).cloned())
    }

    fn refuse_columns(&self, slug: &str, ignored: Vec<String>, rules: &TypeRules) {
        let mut findings = self.findings();
        if !rules.is_of_head {
            let problem = |name| format!("{slug} leaves out the column {name:?} now");
            findings.private_since.extend(ignored.iter().map(problem));
        } else if !ignored.is_empty() {
            findings.ignored.get_or_insert((slug.into(), ignored));
        }
    }

    fn admits(
        &self,
        leaf: &AddedLeaf<'_>,
        rules: &HashMap<String, TypeRules>,
        is_new: bool,
    ) -> bool {
        let started = Instant::now();
        let refusals = match leaf.slug.map(|slug| (slug, rules.get(slug))) {
            Some((slug, Some(rules))) => self.refusals(slug, &leaf.rows, rules),
            Some((slug, None)) => Ok(vec![format!("{slug} is not a public type")]),
            None => Ok(Vec::new()),
        };
        let mut needed = vec![Kind::Leaf.key(leaf.hash)];
        for &(id, body) in &leaf.rows {
            // In a new release, only a public record makes a file public.
            if let BodyRef::Text(text) = body {
                match (Row::new(id, text).read(), leaf.slug) {
                    (Body::Stub(stub), Some(_)) => needed.push(Kind::Record.key(stub.hash)),
                    (Body::Stub(stub), None) if !is_new => needed.push(Kind::File.key(stub.hash)),
                    _ => {}
                }
            }
            needed.extend(body.files().into_iter().map(|file| Kind::File.key(file)));
        }
        let mut findings = self.findings();
        let has_passed = refusals.as_ref().is_ok_and(Vec::is_empty);
        match refusals {
            Ok(refusals) => findings.refusals.extend(refusals),
            Err(error) => findings.failure = findings.failure.take().or(Some(error)),
        }
        findings.passed.extend(needed);
        findings.totals.rows += leaf.rows.len() as u64;
        findings.totals.time += started.elapsed();
        has_passed
    }

    fn refusals(
        &self,
        slug: &str,
        rows: &[(&str, BodyRef<'_>)],
        rules: &TypeRules,
    ) -> Result<Vec<String>> {
        let (mut refusals, ids) = (Vec::new(), Vec::from_iter(rows.iter().map(|row| row.0)));
        for &(id, body) in rows.iter().filter(|_| !rules.withheld_ids.is_empty()) {
            let closed = rules.withheld_ids.get(id);
            if closed.is_none() && rules.other_keys.is_empty() {
                continue;
            }
            let text = body.text();
            let row = Row::new(id, &text);
            let Some(data) = rules.previous.data(row)? else { continue };
            let is_this_row = |key: &Option<Key>| {
                let other =
                    key.as_ref().filter(|key| **key != rules.key && !key.columns().is_empty());
                other.and_then(|key| id_under(key, &data)).is_none_or(|id| id == row.id)
            };
            let has_closed_id = |(key, ids): &(Key, HashSet<String>)| {
                id_under(key, &data).is_some_and(|id| ids.contains(&id))
            };
            // A clone of a site learns that an id is open again from the release that has data under it.
            let is_allowed = || {
                let shown = rules.previous.get(row.id)?.unwrap_or_default();
                let has_data = rules.previous.data(Row::new(row.id, &shown))?.is_some();
                Ok::<_, Error>(shown == row.body || has_data && !self.view.is_owners)
            };
            if self.erased.contains(&Hash::of(record::canonical(row.id, slug, &data))) {
                refusals
                    .push(format!("{slug} {:?} is withheld, and its data is still there", row.id));
            } else if (closed.into_iter().flatten().any(is_this_row)
                || rules.other_keys.iter().any(has_closed_id))
                && !is_allowed()?
            {
                refusals.push(format!(
                    "{slug} {:?} was withheld, and has other data that no one has allowed",
                    row.id
                ));
            }
        }
        for id in ids_among(&rules.hidden, &ids)? {
            refusals.push(format!("{slug} {id:?} is private"));
        }
        let is_added = |id: &str| {
            let row = ids.binary_search(&id).ok().map(|at| rows[at].1.text());
            Ok::<_, Error>(rules.previous.get(id)?.as_deref() != row.as_deref())
        };
        for id in if rules.is_new { self.listed_among(slug, &ids)? } else { Vec::new() } {
            if rules.is_of_head {
                refusals.push(format!("{slug} {id:?} is private"));
            } else if is_added(&id)? {
                self.findings().private_since.insert(format!("{slug} {id:?} is private now"));
            }
        }
        for (secret, &(id, body)) in
            rules.secret_data.iter().flat_map(|it| rows.iter().map(move |row| (it, row)))
        {
            if secret.is_in(id, body)? && is_added(id)? {
                let problem = format!("{slug} {id:?} has the data of a record that is secret now");
                self.findings().private_since.insert(problem);
            }
        }
        let filled = ignored::newly_filled(&rules.shaping, rows, &rules.previous)?;
        self.refuse_columns(slug, filled.into_iter().collect(), rules);
        Ok(refusals)
    }

    /// Refuses the publish if any row that has been inspected must not go to a site.
    pub(super) fn check_rows(&self) -> Result<()> {
        let mut findings = self.findings();
        findings.failure.take().map_or(Ok(()), Err)?;
        refuse(std::mem::take(&mut findings.refusals))?;
        if let Some((slug, columns)) = findings.ignored.take() {
            return Err(Error::IgnoredColumns { slug, columns });
        }
        refuse_as(Error::PrivateSince, std::mem::take(&mut findings.private_since))?;
        refuse_as(Error::WithheldSince, std::mem::take(&mut findings.withheld_since))
    }

    /// Refuses the publish unless each staged object belongs to the public set of a release.
    pub(super) fn check_objects(&self, staging: &Staging) -> Result<Inspected> {
        let (started, findings, keys) = (Instant::now(), self.findings(), staging.keys()?);
        let staged = HashSet::from_iter(keys.iter().copied());
        let public = public_objects(&findings.versions, staging.objects(), &staged)?;
        let first = Commit::first_id(&self.view.collection)?;
        let is_allowed = |key: &&attestory_store::Key| match key.kind {
            Kind::Header | Kind::LogLeaf => true,
            Kind::Payload => key.hash == first.0,
            Kind::Root | Kind::Schema | Kind::Node => public.contains(key),
            Kind::Leaf => public.contains(key) && findings.passed.contains(key),
            Kind::Record | Kind::File => {
                findings.passed.contains(key) && !self.erased.contains(&key.hash)
            }
            _ => false,
        };
        let refused = keys.iter().filter(|key| !is_allowed(key));
        refuse(
            refused
                .map(|key| format!("the {key} is withheld, or is in no release's public set"))
                .collect(),
        )?;
        Ok(Inspected {
            objects: keys.len() as u64,
            time: findings.totals.time + started.elapsed(),
            ..findings.totals
        })
    }
}

fn id_under(key: &Key, data: &str) -> Option<String> {
    if *key == Key::Keyless {
        return Some(Key::keyless_id(data));
    }
    key.id_of(Parser::default().parse(data, Rules::Stored).ok()?)?.ok()
}

/// The roots and schemas of these public sets, and those of their nodes and leaves that are `staged`.
fn public_objects(
    versions: &[Version],
    objects: &Objects,
    staged: &HashSet<attestory_store::Key>,
) -> Result<HashSet<attestory_store::Key>> {
    let mut public = HashSet::new();
    for version in versions {
        let set = &version.root.public;
        public.insert(Kind::Root.key(version.hash().0));
        public.extend(set.types.values().map(|entry| Kind::Schema.key(entry.schema)));
        let records =
            set.types.iter().map(|(slug, entry)| Table::records(objects, slug, entry.tree));
        for table in records.chain([Table::files(objects, set.files)]) {
            let mut waiting = Vec::from_iter(table.tree().root);
            while let Some(hash) = waiting.pop() {
                public.insert(Kind::Leaf.key(hash));
                if staged.contains(&Kind::Node.key(hash)) && public.insert(Kind::Node.key(hash)) {
                    waiting.extend(table.node(&hash)?.children().iter().map(|child| child.hash));
                }
            }
        }
    }
    Ok(public)
}

/// Those of some rows, which are in order, whose ids are in any of the tables.
fn ids_among<'r>(tables: &[Table], ids: &[&'r str]) -> Result<Vec<&'r str>> {
    let mut found = Vec::new();
    let (Some(first), Some(last)) = (ids.first(), ids.last()) else { return Ok(found) };
    for table in tables.iter().filter(|table| table.tree().count > 0) {
        if !table.is_held()? {
            return Err(Error::NotHeld(format!(
                "the private records of {}",
                table.slug().unwrap_or("")
            )));
        }
        for place in table.leaves_from(first) {
            let place = place?;
            let id_of = |private: Row<'_>| Some(ids[ids.binary_search(&private.id).ok()?]);
            found.extend(table.leaf(&place)?.ids().between(None, Some(last)).filter_map(id_of));
            if place.child.last_key.as_str() >= *last {
                break;
            }
        }
    }
    Ok(found)
}

fn refuse(refusals: BTreeSet<String>) -> Result<()> {
    refuse_as(Error::Unpublishable, refusals)
}

fn refuse_as(error: fn(Vec<String>) -> Error, refusals: BTreeSet<String>) -> Result<()> {
    let more = refusals.len().saturating_sub(REFUSALS_NAMED);
    let named = refusals.into_iter().take(REFUSALS_NAMED);
    let named = Vec::from_iter(named.chain((more > 0).then(|| format!("and {more} more"))));
    if named.is_empty() { Ok(()) } else { Err(error(named)) }
}
