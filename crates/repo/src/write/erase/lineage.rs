//! Which ids a record has had, by the links that commits recorded when its id changed.
//!
//! An id can pass from one record to another, so a record has an id only in some commits. Those that
//! have the same links behind them form a stage, and the record has one id throughout each stage.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use attestory_store::Table;

use crate::model::{Access, CommitId, Content, Result, RowKey, id_table};
use crate::read::{Version, View};
use crate::table::{rows_among, rows_of};

/// The history of one type, as far as this copy holds it.
pub(super) struct History {
    pub(super) slug: String,
    /// Oldest first.
    pub(super) commits: Vec<TypeAt>,
    /// Whether any commit has given a record another id.
    pub(super) has_links: bool,
}

/// A type in one commit.
pub(super) struct TypeAt {
    pub(super) id: CommitId,
    /// Positions in the history.
    parents: Vec<usize>,
    /// It has none if the commit lacks the type, or if this copy lacks its records.
    pub(super) key: Option<RowKey>,
    pub(super) tables: Vec<Table>,
    /// The new ids that a person gave, each with the former one.
    moved: Option<Table>,
    has_new_key: bool,
}

/// The ids that one commit changed.
#[derive(Default)]
struct Step {
    forward: HashMap<String, String>,
    backward: HashMap<String, String>,
}

/// The commits that have the same steps behind them.
pub(super) struct Stage {
    /// Positions in the history, of the commits that made those steps.
    steps: BTreeSet<usize>,
    pub(super) commits: Vec<usize>,
    /// Each id that one of the records has here, with the id that the record was named by.
    pub(super) ids: BTreeMap<String, String>,
}

impl History {
    pub(super) fn of_type(view: &View, heads: &[CommitId], slug: &str) -> Result<Self> {
        let (mut commits, mut positions, mut keys) = (Vec::new(), HashMap::new(), HashMap::new());
        for commit in
            view.commits(heads.iter().copied()).collect::<Result<Vec<_>>>()?.into_iter().rev()
        {
            let content = view.content_of(&commit)?;
            let version =
                content.as_ref().map(|it| held_version(view, it, slug)).transpose()?.flatten();
            let (mut key, mut tables) = (None, Vec::new());
            if let Some(version) = version {
                let schema = version.type_info(slug)?.schema;
                if let std::collections::hash_map::Entry::Vacant(entry) = keys.entry(schema) {
                    entry.insert(RowKey(version.description(slug)?.key));
                }
                key = Some(keys[&schema].clone());
                tables.extend(Access::BOTH.map(|access| version.table(slug, access)));
            }
            let links = content.and_then(|mut it| it.links.remove(slug)).unwrap_or_default();
            let moved =
                Some(id_table(&view.objects, links.moved)).filter(|_| links.moved.count > 0);
            let parents =
                commit.parents.iter().filter_map(|it| positions.get(it).copied()).collect();
            positions.insert(commit.id, commits.len());
            commits.push(TypeAt {
                id: commit.id,
                parents,
                key,
                tables,
                moved,
                has_new_key: links.has_new_key,
            });
        }
        let has_links = commits.iter().any(|it| it.moved.is_some() || it.has_new_key);
        Ok(Self { slug: slug.into(), commits, has_links })
    }

    /// The tables of some commits.
    pub(super) fn tables(&self, commits: impl IntoIterator<Item = usize>) -> Vec<Table> {
        commits.into_iter().flat_map(|at| self.commits[at].tables.clone()).collect()
    }

    /// The stages of the history, with the ids that some records have in each. `starts` has each
    /// record's id in one commit.
    pub(super) fn follow(&self, starts: &BTreeMap<String, usize>) -> Result<Vec<Stage>> {
        let steps = self.steps_near(starts.keys().cloned().collect())?;
        let (mut stages, mut stage_of) = (Vec::<Stage>::new(), Vec::<usize>::new());
        for (at, commit) in self.commits.iter().enumerate() {
            let behind = commit.parents.iter().flat_map(|&it| stages[stage_of[it]].steps.clone());
            let own = BTreeSet::from_iter(behind.chain(steps.contains_key(&at).then_some(at)));
            let position = stages.iter().rposition(|it| it.steps == own).unwrap_or_else(|| {
                stages.push(Stage { steps: own, commits: Vec::new(), ids: BTreeMap::new() });
                stages.len() - 1
            });
            stages[position].commits.push(at);
            stage_of.push(position);
        }
        for (named, &start) in starts {
            let from = stages[stage_of[start]].steps.clone();
            for stage in &mut stages {
                let undone = from.iter().rev().filter(|it| !stage.steps.contains(it));
                let undone = undone.map(|at| (&steps[at].backward, &steps[at].forward));
                let done = stage
                    .steps
                    .difference(&from)
                    .map(|at| (&steps[at].forward, &steps[at].backward));
                // An id that the step gave to another record, or took from one, is not this record's beyond it.
                let id = undone.chain(done).try_fold(named, |id, (onward, back)| {
                    onward.get(id).or((!back.contains_key(id)).then_some(id))
                });
                stage.ids.extend(id.map(|id| (id.clone(), named.clone())));
                // A row that had the named id earlier, and that no link leads on from, can be named in no other way.
                let moves_on = |at: &usize| steps[at].forward.contains_key(named);
                if stage.steps.is_subset(&from) && !from.difference(&stage.steps).any(moves_on) {
                    stage.ids.entry(named.clone()).or_insert_with(|| named.clone());
                }
            }
        }
        Ok(stages)
    }

    /// The links that any chain leads to from these ids, by the position of their commit.
    fn steps_near(&self, mut ids: BTreeSet<String>) -> Result<BTreeMap<usize, Step>> {
        let mut steps = BTreeMap::<usize, Step>::new();
        loop {
            let known = ids.len();
            for (at, commit) in self.commits.iter().enumerate() {
                for (old, new) in self.links_of(commit, &ids)? {
                    let step = steps.entry(at).or_default();
                    step.forward.insert(old.clone(), new.clone());
                    step.backward.insert(new.clone(), old.clone());
                    ids.extend([old, new]);
                }
            }
            if ids.len() == known {
                return Ok(steps);
            }
        }
    }

    /// The pairs of a former and a new id that a commit links, of which one is among `ids`.
    fn links_of(&self, commit: &TypeAt, ids: &BTreeSet<String>) -> Result<Vec<(String, String)>> {
        let mut links = Vec::new();
        for rows in commit.moved.iter().flat_map(rows_of) {
            for row in rows?.iter() {
                let old: String = serde_json::from_str(row.body).unwrap_or_default();
                links.extend(
                    (ids.contains(&old) || ids.contains(row.id)).then(|| (old, row.id.into())),
                );
            }
        }
        if let [parent] = commit.parents[..]
            && commit.has_new_key
        {
            links.extend(links_of_new_key(&self.commits[parent], commit, ids)?);
        }
        Ok(links)
    }
}

/// A row is linked to the id that the new key gives its former data. If that data lacks the new
/// key's columns, it is linked to the row whose data the former key gives its id.
fn links_of_new_key(
    before: &TypeAt,
    after: &TypeAt,
    ids: &BTreeSet<String>,
) -> Result<Vec<(String, String)>> {
    let (Some(old_key), Some(new_key)) = (&before.key, &after.key) else { return Ok(Vec::new()) };
    let under = |side: &TypeAt, key: &RowKey| {
        let mut pairs = BTreeMap::new();
        for table in &side.tables {
            for rows in rows_of(table) {
                for row in rows?.iter() {
                    let other = table.data(row)?.and_then(|data| key.id_for(&data));
                    let is_near = |other: &String| ids.contains(other) || ids.contains(row.id);
                    pairs.extend(other.filter(is_near).map(|other| (row.id.to_owned(), other)));
                }
            }
        }
        Ok::<_, crate::model::Error>(pairs)
    };
    let (forward, backward) = (under(before, new_key)?, under(after, old_key)?);
    let (mut arrived, mut lacks_new_key) = (BTreeSet::new(), BTreeSet::new());
    for rows in rows_among(after.tables.clone(), forward.values().cloned().collect())? {
        arrived.extend(rows?.iter().map(|row| row.id.to_owned()));
    }
    for rows in rows_among(before.tables.clone(), backward.values().cloned().collect())? {
        for row in rows?.iter() {
            let data = before.tables[0].data(row)?.filter(|_| new_key.has_columns());
            let new_id = data.and_then(|data| new_key.id_for(&data));
            lacks_new_key.extend(new_id.is_none().then(|| row.id.to_owned()));
        }
    }
    let backward = backward.into_iter().map(|(new, old)| (old, new));
    let forward = forward.into_iter().filter(|(_, new)| arrived.contains(new));
    Ok(backward.filter(|(old, _)| lacks_new_key.contains(old)).chain(forward).collect())
}

fn held_version(view: &View, content: &Content, slug: &str) -> Result<Option<Version>> {
    let Some(version) = view.version_if_held(content.version)? else { return Ok(None) };
    Ok((version.find_type(slug).is_some() && version.holds(slug)?).then_some(version))
}
