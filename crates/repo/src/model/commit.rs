//! A commit is an HHS DAG entry. Its header and its payload are stored apart, since a site gets
//! only the header.

use attestory_tree::Root;
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use attestory_dag::{Algorithm, B64Hash, Header, Literal};
use attestory_formats::{Habits, Rule, Shaping};
use attestory_store::{Kind, Objects, Staging, Table, random_hash};
use attestory_tree::json::canonical;
use attestory_tree::{Hash, Tree, VersionHash};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::check::Check;
use super::error::{Error, Result};
use super::secrets::id_table;
use super::time::AsOf;

pub(crate) const ALGORITHM: Algorithm = Algorithm::Sha256;

/// A commit's id, which people see in hex.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub struct CommitId(pub Hash);

impl fmt::Display for CommitId {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

impl From<B64Hash> for CommitId {
    fn from(hash: B64Hash) -> Self {
        Self(Hash(hash.0))
    }
}

impl From<CommitId> for B64Hash {
    fn from(id: CommitId) -> Self {
        Self(id.0.0)
    }
}

/// What a commit says of its data: the version, and the facts that only its owners may know.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Content {
    pub(crate) version: VersionHash,
    /// The files that stay whether or not records reference them.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) declared: Tree,
    /// For each type, the secret ids that have no record: those that were removed, and those that are withheld.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) private_ids: BTreeMap<String, Tree>,
    /// The types that were private when they were removed.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) private_types: BTreeSet<String>,
    /// Whether its maker could not see the private set, and so carried its commitment over
    /// unchanged.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) public_only: bool,
    /// The [name](super::Secrets::name) of the list of secrets that its author knew, if its version agrees with all of that.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) secrets: Option<Hash>,
    /// For each type, how this very commit changed it.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) links: BTreeMap<String, Links>,
    /// The releases that were merged from their public sets alone. Each maps to the commit since
    /// which its private changes have not been merged.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) unseen: BTreeMap<CommitId, CommitId>,
    /// For each type, the rules by which its sources are read.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) shapings: BTreeMap<String, Shaping>,
    /// For each type, how its sources have been written.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) habits: BTreeMap<String, Habits>,
    /// What a release must pass, by name.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) checks: BTreeMap<String, Check>,
}

/// How one commit changed the records of one type, and how they came by other ids.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(crate) struct Links {
    /// A row for each new id that an edit gave a record, with its former id as JSON.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) moved: Tree,
    /// Whether the type got another key. The two keys then say which row became which.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) has_new_key: bool,
    /// Whether a source that was no snapshot brought new ids, and no one said which set they are in.
    /// Any of them could be another record's, and nothing says which.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) has_unsaid_ids: bool,
    /// Whether the commit is of `column drop`, so that undoing it lets those columns in again.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) drops_columns: bool,
    /// Whether a source gave all of the records.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) is_snapshot: bool,
    /// Whether a person set or removed some, so that a snapshot must not undo that unasked.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) is_by_hand: bool,
}

pub(crate) fn is_default<T: Default + PartialEq>(value: &T) -> bool {
    *value == T::default()
}

impl Content {
    /// What a version alone says.
    pub(crate) fn of_version(version: VersionHash, public_only: bool) -> Self {
        let (declared, private_ids, private_types, secrets, links, unseen, shapings, checks) =
            Default::default();
        Self {
            version,
            declared,
            private_ids,
            private_types,
            public_only,
            secrets,
            links,
            unseen,
            shapings,
            habits: BTreeMap::new(),
            checks,
        }
    }

    /// Whether it differs from the content of its commit's parent in anything worth a commit.
    pub(crate) fn is_news_after(&self, parent: &Self) -> bool {
        let (links, habits) = (parent.links.clone(), parent.habits.clone());
        *parent != Self { secrets: parent.secrets, links, habits, ..self.clone() }
    }

    /// Whether someone has given it any check or shaping rule. An import finds a document's rows by itself.
    pub(crate) fn has_rules(&self) -> bool {
        let mut rules = self.shapings.values().flat_map(Shaping::rules);
        !self.checks.is_empty() || rules.any(|rule| !matches!(rule, Rule::Rows(_) | Rule::Via(_)))
    }

    /// The trees of its removed ids and of its links.
    pub(crate) fn id_tables(&self, objects: &Objects) -> Vec<Table> {
        let removed =
            self.private_ids.iter().map(|(slug, &ids)| Table::records(objects, slug, ids));
        removed.chain(self.links.values().map(|links| id_table(objects, links.moved))).collect()
    }
}

/// Who made a commit, when and why. A clean automatic merge has none.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(rename_all = "camelCase")]
pub(crate) struct Authorship {
    pub(crate) author: String,
    pub(crate) time: String,
    pub(crate) message: String,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) as_of: Option<AsOf>,
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) snapshots: Vec<Taken>,
    /// Whether it is on a branch that has a source's rows without anyone's corrections.
    #[serde(skip_serializing_if = "is_default")]
    pub(crate) uncorrected: bool,
    /// A fixed nonce, for when every copy must make the same commit. Otherwise it is random.
    #[serde(skip)]
    pub(crate) nonce: Option<Hash>,
}

/// The snapshot of an archive that a commit was made from, by which the next import goes on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Taken {
    /// What the archive is called.
    pub(crate) series: String,
    /// The file's hash, or its commit in git.
    pub(crate) id: String,
    /// The dates of the snapshots just before it that changed nothing.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) unchanged: Vec<AsOf>,
    /// Whether the archive had no later snapshot then.
    #[serde(default, skip_serializing_if = "is_default")]
    pub(crate) newest: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct StoredHeader {
    /// The length of the longest path to the first commit. It orders a walk without loading the DAG.
    height: u64,
    payload_hash: B64Hash,
    prev_entry_hashes: BTreeSet<B64Hash>,
}

/// A commit. One that is held as a header alone has only its id and its parents.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Commit {
    /// Its id.
    pub id: CommitId,
    /// Its parents, by id.
    pub parents: Vec<CommitId>,
    /// Who made it.
    pub author: Option<String>,
    /// When, as an ISO 8601 time in UTC.
    pub time: Option<String>,
    /// Why.
    pub message: Option<String>,
    /// When its data was true, if its author said. [`View::as_of`](crate::View::as_of) gives the others a date too.
    pub as_of: Option<AsOf>,
    pub(crate) height: u64,
    pub(crate) header: Header,
    pub(crate) payload: Option<Value>,
    pub(crate) content: Option<Content>,
}

fn literal(payload: &Value) -> Option<Literal> {
    Literal::deserialize(payload).ok()
}

impl Commit {
    pub(crate) fn is_held(objects: &Objects, id: CommitId) -> Result<bool> {
        Ok(objects.contains(&Kind::Header.key(id.0))?)
    }

    pub(crate) fn load(objects: &Objects, id: CommitId) -> Result<Self> {
        let (key, payload_key) = (Kind::Header.key(id.0), Kind::Payload.key(id.0));
        let stored: StoredHeader = serde_json::from_slice(&objects.require(&key)?)
            .map_err(|_| Error::damaged(key, "is malformed"))?;
        let header =
            Header { payload_hash: stored.payload_hash, predecessors: stored.prev_entry_hashes };
        if header.hash(ALGORITHM) != id.into() {
            return Err(Error::damaged(key, "does not match its hash"));
        }
        let mut commit = Self::of_header(header, stored.height);
        if let Some(bytes) = objects.get(&payload_key)? {
            let matches = |payload: &Value| {
                literal(payload)
                    .is_some_and(|it| ALGORITHM.hash(&it.canonical()) == stored.payload_hash)
            };
            let payload = serde_json::from_slice(&bytes).ok().filter(matches);
            commit.fill(
                payload.ok_or_else(|| Error::damaged(payload_key, "does not match its hash"))?,
            )?;
        }
        Ok(commit)
    }

    /// The id of the commit whose stored header these bytes are, if they are one.
    pub(crate) fn id_of_header(bytes: &[u8]) -> Option<CommitId> {
        let stored: StoredHeader = serde_json::from_slice(bytes).ok()?;
        let header =
            Header { payload_hash: stored.payload_hash, predecessors: stored.prev_entry_hashes };
        Some(header.hash(ALGORITHM).into())
    }

    fn of_header(header: Header, height: u64) -> Self {
        let (id, parents) = (
            header.hash(ALGORITHM).into(),
            header.predecessors.iter().map(|&it| it.into()).collect(),
        );
        Self {
            id,
            parents,
            author: None,
            time: None,
            message: None,
            as_of: None,
            height,
            header,
            payload: None,
            content: None,
        }
    }

    fn fill(&mut self, payload: Value) -> Result<()> {
        [self.author, self.time, self.message] =
            ["author", "time", "message"].map(|name| payload[name].as_str().map(String::from));
        self.as_of = AsOf::deserialize(&payload["asOf"]).ok();
        self.content = Some(match self.parents[..] {
            [] => Content::of_version(Root::default().hash(), false),
            _ => Content::deserialize(&payload)
                .map_err(|_| Error::damaged(Kind::Payload.key(self.id.0), "is malformed"))?,
        });
        self.payload = Some(payload);
        Ok(())
    }

    /// The snapshots of archives that it was made from. An earlier version named just one.
    pub(crate) fn taken(&self) -> Vec<Taken> {
        let Some(payload) = &self.payload else { return Vec::new() };
        let all =
            payload["snapshots"].as_array().into_iter().flatten().chain([&payload["snapshot"]]);
        all.filter_map(|it| Taken::deserialize(it).ok()).collect()
    }

    /// How it changed a type.
    pub(crate) fn links(&self, slug: &str) -> Links {
        self.content.as_ref().and_then(|it| it.links.get(slug).copied()).unwrap_or_default()
    }

    pub(crate) fn is_uncorrected(&self) -> bool {
        self.payload.as_ref().is_some_and(|payload| payload["uncorrected"] == true)
    }

    /// Whether it is held as a header alone.
    pub fn is_header_only(&self) -> bool {
        self.payload.is_none()
    }

    /// Stages the entry that starts a collection. It stands for the empty version.
    pub(crate) fn stage_first(staging: &Staging, collection: &str) -> Result<CommitId> {
        Self::first(collection)?.stage_whole(staging)
    }

    pub(crate) fn first_id(collection: &str) -> Result<CommitId> {
        Ok(Self::first(collection)?.id)
    }

    fn first(collection: &str) -> Result<Self> {
        Self::new(&[], json!({"collection": collection, "hashAlgorithm": "sha256"}))
    }

    /// Stages a commit on `parents`, none of which may be behind another.
    pub(crate) fn stage(
        staging: &Staging,
        parents: &[Self],
        content: &Content,
        authorship: Option<Authorship>,
    ) -> Result<CommitId> {
        let mut payload = json!(content);
        // A site has each commit's header. Without a nonce, its hash could confirm a guess at a
        // draft.
        payload["nonce"] = match authorship {
            Some(authorship) => {
                json!(authorship)
                    .as_object()
                    .into_iter()
                    .flatten()
                    .for_each(|(name, value)| payload[name] = value.clone());
                json!(authorship.nonce.map_or_else(random_hash, Ok)?)
            }
            None => {
                let mut nonces: Vec<_> = parents.iter().map(Self::nonce).collect();
                nonces.sort_unstable();
                json!(Hash::of(nonces.concat()))
            }
        };
        Self::new(parents, payload)?.stage_whole(staging)
    }

    fn nonce(&self) -> String {
        let own = self.payload.as_ref().and_then(|payload| payload["nonce"].as_str());
        own.map_or_else(|| self.id.to_string(), String::from)
    }

    fn new(parents: &[Self], payload: Value) -> Result<Self> {
        let literal =
            literal(&payload).ok_or_else(|| Error::damaged("a new commit", "is not a literal"))?;
        let header = Header::new(
            ALGORITHM,
            &literal,
            parents.iter().map(|parent| parent.id.into()).collect(),
        );
        Ok(Self { payload: Some(payload), ..Self::of_header(header, 0) })
    }

    fn stage_whole(&self, staging: &Staging) -> Result<CommitId> {
        self.copy_to(staging, true).map(|()| self.id)
    }

    /// Stages this commit, whose parents must be there already.
    pub(crate) fn copy_to(&self, staging: &Staging, with_payload: bool) -> Result<()> {
        let mut height = 0;
        for &parent in &self.parents {
            height = height.max(Self::load(staging.objects(), parent)?.height + 1);
        }
        let Header { payload_hash, predecessors } = self.header.clone();
        let stored = StoredHeader { height, payload_hash, prev_entry_hashes: predecessors };
        staging.put(Kind::Header.key(self.id.0), canonical(&json!(stored)).as_bytes())?;
        if let Some(payload) = self.payload.as_ref().filter(|_| with_payload) {
            staging.put(Kind::Payload.key(self.id.0), canonical(payload).as_bytes())?;
        }
        Ok(())
    }
}
