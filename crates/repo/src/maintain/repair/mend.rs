//! Walks all that a store's refs reach, and stages each object that is missing or unreadable.

use std::collections::{HashMap, HashSet};

use attestory_store::{Body, Key, Kind, Objects, Row, Rows, Salvage, Staging, Table};
use attestory_tlog::Note;
use attestory_tree::{Hash, Nodes, Tree};

use crate::model::{Access, Commit, CommitId, Content, Error, LogLeaf, Refs, Result, Withholdings};
use crate::read::{DataSet, Log, Peer, Version, View, head_of, leaf_key};
use crate::table::rows_of;
use crate::write::copy_file;

pub(super) struct Mender {
    data_set: DataSet,
    staging: Staging,
    pub(super) refs: Refs,
    withholdings: Withholdings,
    /// What the segments hold with no index.
    loose: Objects,
    pub(super) peers: Vec<Peer>,
    /// The nodes and leaves that have been visited, and whether each can be read now.
    visited: HashMap<Hash, bool>,
    /// The stubs of each withheld record, by type and id.
    stubs: HashMap<(String, String), HashSet<String>>,
    pub(super) notes: Vec<String>,
}

/// Gives `None` for any refusal, such as what is damaged or not held.
fn sound<T>(result: Result<T, impl Into<Error>>) -> Result<Option<T>> {
    match result.map_err(Into::into) {
        Err(error) if error.is_refusal() => Ok(None),
        result => result.map(Some),
    }
}

impl Mender {
    pub(super) fn new(
        data_set: &DataSet,
        salvage: &Salvage<Refs>,
        staging: &Staging,
    ) -> Result<Self> {
        let mut mender = Self {
            data_set: data_set.clone(),
            staging: staging.clone(),
            refs: salvage.sound.refs().clone(),
            withholdings: Withholdings::default(),
            loose: salvage.loose_objects(),
            peers: Vec::new(),
            visited: HashMap::new(),
            stubs: HashMap::new(),
            notes: Vec::new(),
        };
        for place in data_set.other_copies(&mender.refs) {
            match mender.view()?.open_copy(&place) {
                Ok(peer) => mender.peers.push(peer),
                Err(error) => {
                    mender.notes.push(format!("nothing could be taken from {place}: {error}"))
                }
            }
        }
        mender.mend_withholdings()?;
        mender.collect_stubs(&salvage.sound.keys()?)?;
        Ok(mender)
    }

    pub(super) fn view(&self) -> Result<View> {
        View::of_refs(&self.refs, self.staging.objects().clone(), self.data_set.progress.clone())
    }

    /// Where to look for what the store lacks.
    fn sources(&self) -> Vec<Objects> {
        let of_peers = self.peers.iter().map(|peer| peer.view.objects.clone());
        [self.loose.clone()].into_iter().chain(of_peers).collect()
    }

    /// If the list is lost, those of the team's copies and of the log take its place.
    fn mend_withholdings(&mut self) -> Result<()> {
        let Some(hash) = self.refs.withholdings else { return Ok(()) };
        if self.hashed(Kind::Withholdings, hash)? {
            self.withholdings = Withholdings::load(self.staging.objects(), Some(hash))?;
            return Ok(());
        }
        self.refs.withholdings = None;
        let trusted =
            self.peers.iter().filter(|it| it.refs.is_none() || it.salt() == self.refs.salt);
        let mut lists = Vec::from_iter(sound(self.view()?.log.withholdings())?.map(Into::into));
        for peer in trusted {
            lists.extend(sound(peer.view.withholdings.get())?);
        }
        self.notes.push("the list of withholdings was lost, and has been made again from the other copies; withhold again whatever they had not heard of".into());
        lists.iter().try_for_each(|list| self.add_withholdings(list))
    }

    fn collect_stubs(&mut self, stored: &[Key]) -> Result<()> {
        let table = Table::files(self.staging.objects(), Tree::EMPTY);
        for key in stored
            .iter()
            .filter(|key| key.kind == Kind::Leaf && !self.withholdings.all().is_empty())
        {
            for stub in sound(table.own_stubs(key.hash))?.into_iter().flatten() {
                if let Some((slug, id)) =
                    self.withholdings.find(&stub.hash).and_then(|it| it.record())
                {
                    self.stubs
                        .entry((slug.into(), id.into()))
                        .or_default()
                        .insert(stub.to_string());
                }
            }
        }
        Ok(())
    }

    pub(super) fn add_withholdings(&mut self, more: &Withholdings) -> Result<()> {
        if more.all().iter().any(|it| self.withholdings.lacks(it)) {
            more.all().iter().for_each(|it| self.withholdings.add(it.clone()));
            (self.refs.withholdings, self.refs.checked_leaves) =
                (Some(self.withholdings.stage(&self.staging)?), 0);
        }
        Ok(())
    }

    pub(super) fn mend_all(&mut self) -> Result<()> {
        self.log()?;
        self.key_changes()?;
        if let Some(choices) = self.refs.merging.as_ref().and_then(|it| it.choices)
            && !self.hashed(Kind::Choices, choices)?
        {
            self.refs.merging.iter_mut().for_each(|merging| merging.choices = None);
            self.notes.push(
                "the choices made in the merge were lost, so its conflicts are open again".into(),
            );
        }
        let view = self.view()?;
        let latest = sound(view.latest_release())?.flatten().map(|release| release.commit);
        let branches = view.branches.values().chain(view.remote_branches.values());
        let heads = HashSet::<_>::from_iter(branches.copied().chain(view.merging).chain(latest));
        let (mut waiting, mut commits) = (Vec::from_iter(heads.clone()), HashMap::new());
        while let Some(id) = waiting.pop() {
            if !commits.contains_key(&id)
                && let Some(commit) = self.commit(id)?
            {
                waiting.extend(&commit.parents);
                commits.insert(id, commit);
            }
        }
        // Oldest first, since a leaf is a patch to an older one.
        let mut commits = Vec::from_iter(commits.into_values());
        commits.sort_by_key(|commit| commit.height);
        for commit in &commits {
            if let Some(content) = sound(view.content_of(commit))?.flatten() {
                self.version(&view, &content, heads.contains(&commit.id))?;
            }
        }
        self.secrets()
    }

    /// A list of secrets that cannot be mended is dropped. The next write makes it again from the branches.
    fn secrets(&mut self) -> Result<()> {
        for table in self.refs.secrets.clone().unwrap_or_default().tables(self.staging.objects()) {
            self.tree(&table)?;
            if sound(rows_of(&table).try_for_each(|rows| rows.map(drop)))?.is_none() {
                self.refs.secrets = None;
                self.notes.push("the list of secrets was lost, and is made again from the branches; a pull brings back what only other copies knew".into());
                break;
            }
        }
        Ok(())
    }

    /// A state that has been rebuilt lacks the changes of key that its log has.
    fn key_changes(&mut self) -> Result<()> {
        let log = Log::stored(self.staging.objects(), self.refs.log_size, None)?;
        if let Some(texts) = sound(log.texts(0..log.size()))? {
            self.refs.key_changes =
                LogLeaf::key_changes(0, &texts)?.iter().map(ToString::to_string).collect();
        }
        Ok(())
    }

    fn log(&self) -> Result<()> {
        let own = self.view()?.log.checkpoint.as_ref().map(Note::checkpoint).transpose()?;
        let has_our_head = |peer: &&Peer| {
            let Some(head) =
                own.as_ref().map(|it| it.head).filter(|it| it.size <= peer.view.log.size())
            else {
                return true;
            };
            peer.view.log.texts(0..head.size).is_ok_and(|it| head_of(&it) == head)
        };
        let mut peers = None;
        for index in 0..self.refs.log_size {
            if self.staging.objects().contains(&leaf_key(index))? {
                continue;
            }
            let peers = peers.get_or_insert_with(|| {
                let is_signed = |peer: &&Peer| {
                    peer.view.keys.first().to_string() == self.refs.key
                        && peer.view.check_checkpoint().is_ok()
                };
                Vec::from_iter(self.peers.iter().filter(is_signed).filter(has_our_head))
            });
            let mut found = sound(self.loose.get(&leaf_key(index)))?.flatten();
            for peer in peers.iter() {
                let is_trusted =
                    index < peer.view.log.signed_size()? || peer.salt() == self.refs.salt;
                if found.is_none() && is_trusted && index < peer.view.log.size() {
                    found = sound(peer.view.log.text(index))?.map(|text| text.as_bytes().into());
                }
            }
            found.map(|bytes| self.staging.put(leaf_key(index), &bytes)).transpose()?;
        }
        Ok(())
    }

    /// The commit, with any missing commits behind it mended too, unless one of those is lost.
    pub(super) fn commit(&self, id: CommitId) -> Result<Option<Commit>> {
        let (objects, sources) = (self.staging.objects(), self.sources());
        // Only an owner holds the payloads of the owners' commits.
        let may_hold = |commit: &Commit| {
            self.refs.salt.is_some()
                || commit.parents.is_empty()
                || commit.content.as_ref().is_some_and(|it| it.public_only)
        };
        let mut waiting = vec![id];
        while let Some(&next) = waiting.last() {
            let mut best = sound(Commit::load(objects, next))?;
            for source in &sources {
                if best.as_ref().is_none_or(Commit::is_header_only) {
                    best = sound(Commit::load(&source.verified_beside(objects), next))?.or(best);
                }
            }
            let Some(commit) = best else { return Ok(None) };
            let count = waiting.len();
            for &parent in &commit.parents {
                waiting.extend((!Commit::is_held(objects, parent)?).then_some(parent));
            }
            if waiting.len() == count {
                commit.copy_to(&self.staging, may_hold(&commit))?;
                waiting.pop();
            }
        }
        sound(Commit::load(objects, id))
    }

    /// Says whether an object that is stored under the hash of its bytes is there now.
    fn hashed(&self, kind: Kind, hash: Hash) -> Result<bool> {
        let key = kind.key(hash);
        for source in self.sources() {
            if self.staging.objects().contains(&key)? {
                break;
            }
            if let Some(bytes) =
                sound(source.get(&key))?.flatten().filter(|it| Hash::of(it) == hash)
            {
                self.staging.put(key, &bytes)?;
            }
        }
        Ok(self.staging.objects().contains(&key)?)
    }

    fn version(&mut self, view: &View, content: &Content, is_head: bool) -> Result<()> {
        let root = Kind::Root.key(content.version.0);
        let is_left_out =
            self.refs.extent.depth.is_some() && !is_head && !view.objects.contains(&root)?;
        if is_left_out
            || content.version == Version::empty_hash()
            || !self.hashed(Kind::Root, root.hash)?
        {
            return Ok(());
        }
        if let Some(commitment) =
            view.version(content.version)?.root.private.filter(|_| !content.public_only)
        {
            self.hashed(Kind::PrivateSet, commitment)?;
        }
        let version = view.version(content.version)?;
        for info in version.types() {
            self.hashed(Kind::Schema, info.schema)?;
        }
        let of_set = |access| version.set(access).types.keys().map(move |slug| (slug, access));
        let records = Access::BOTH
            .into_iter()
            .flat_map(of_set)
            .map(|(slug, access)| version.table(slug, access));
        let files = Access::BOTH.map(|access| version.file_table(access));
        let declared = Table::files(&view.objects, content.declared);
        for table in records.chain(content.id_tables(&view.objects)).chain(files).chain([declared])
        {
            if table.slug().is_none_or(|slug| self.refs.extent.has_type(slug)) {
                self.tree(&table)?;
            }
        }
        Ok(())
    }

    fn tree(&mut self, table: &Table) -> Result<()> {
        let mut waiting = Vec::from_iter(table.tree().root);
        while let Some(hash) = waiting.pop() {
            if self.visited.contains_key(&hash) {
                continue;
            }
            let is_leaf = self.staging.objects().contains(&Kind::Leaf.key(hash))?;
            if !is_leaf && self.hashed(Kind::Node, hash)? {
                self.visited.insert(hash, true);
                waiting.extend(table.node(&hash)?.children().iter().map(|child| child.hash));
            } else {
                self.leaf(table, hash)?;
            }
        }
        Ok(())
    }

    /// Mends a leaf, its bases, and the records and files that it stands for. Says whether it can be read.
    fn leaf(&mut self, table: &Table, hash: Hash) -> Result<bool> {
        if let Some(&is_readable) = self.visited.get(&hash) {
            return Ok(is_readable);
        }
        self.visited.insert(hash, false);
        let is_listed = self.staging.objects().contains(&Kind::Leaf.key(hash))?;
        let own = if is_listed { table.clone() } else { table.within(&self.loose) };
        let mut is_readable = false;
        if let Some(bases) = sound(own.bases_of(hash))? {
            is_readable = true;
            for base in bases {
                is_readable &= self.leaf(table, base)?;
            }
            if is_readable && !is_listed {
                own.copy_leaf(&self.staging, hash)?;
            }
        }
        let stored = if is_readable { sound(table.leaf_by_hash(&hash))? } else { None };
        let rows = match stored {
            Some(leaf) => leaf.rows().clone(),
            None => {
                let Some(rows) = self.rows_of(table, hash, is_readable)? else { return Ok(false) };
                table.restore_leaf(&self.staging, hash, &rows)?;
                rows
            }
        };
        self.visited.insert(hash, true);
        rows.iter().try_for_each(|row| self.objects_of(table, row)).map(|()| true)
    }

    /// A leaf's rows, from another copy or else from what is left of it here.
    fn rows_of(&self, table: &Table, hash: Hash, has_bases: bool) -> Result<Option<Rows>> {
        let slug = table.slug().unwrap_or_default();
        for peer in &self.peers {
            let theirs = table.within(&peer.view.objects);
            let Some(leaf) = sound(theirs.leaf_by_hash(&hash))? else { continue };
            let (mut rows, mut lacks_data) = (Rows::default(), false);
            for row in leaf.rows().iter() {
                let stub = self.withholdings.stub_for(slug, row);
                lacks_data |= stub.is_none()
                    && table.slug().is_some()
                    && sound(theirs.data(row))?.flatten().is_none();
                rows.push(Row::new(row.id, stub.as_deref().unwrap_or(row.body)));
            }
            // A leaf with erased rows is taken only from a site or a teammate, whose withholdings
            // the next pull brings.
            if !lacks_data || peer.refs.is_none() || peer.salt() == self.refs.salt {
                return Ok(Some(rows));
            }
        }
        let stubs_of = |id: &str| {
            Vec::from_iter(self.stubs.get(&(slug.into(), id.into())).into_iter().flatten().cloned())
        };
        Ok(if has_bases {
            sound(table.rows_over_erased_base(hash, stubs_of))?.flatten()
        } else {
            None
        })
    }

    /// Mends the large record or the files that a row needs.
    fn objects_of(&mut self, table: &Table, row: Row<'_>) -> Result<()> {
        let has_all_files = self.refs.extent.types.is_empty();
        if !has_all_files {
            row.files().into_iter().try_for_each(|file| self.file(file))?;
        }
        let Body::Stub(stub) = row.read() else { return Ok(()) };
        if table.slug().is_none() {
            return if has_all_files { self.file(stub.hash) } else { Ok(()) };
        }
        if self.withholdings.find(&stub.hash).is_some() || self.has_record(stub.hash)? {
            return Ok(());
        }
        for source in self.sources() {
            if let Some(data) = sound(table.within(&source).data(row))?.flatten() {
                return Ok(table.restore_record(&self.staging, row, &data)?);
            }
        }
        Ok(())
    }

    /// A record that is listed can still be a patch to one that is lost.
    fn has_record(&self, hash: Hash) -> Result<bool> {
        Ok(sound(self.staging.objects().get(&Kind::Record.key(hash)))?.flatten().is_some())
    }

    fn file(&self, hash: Hash) -> Result<()> {
        for source in self.sources() {
            if self.withholdings.find(&hash).is_some()
                || self.staging.objects().contains(&Kind::File.key(hash))?
            {
                break;
            }
            // It is read twice, since a file that turns out wrong cannot be taken out of the staging.
            let (mut hasher, mut size) = (attestory_tree::Hasher::default(), 0);
            let measured = source.stream(Kind::File.key(hash)).try_for_each(|part| {
                part.map(|part| {
                    hasher.update(&part);
                    size += part.len() as u64;
                })
            });
            if sound(measured)?.is_some() && hasher.finish() == hash {
                copy_file(
                    &self.staging,
                    hash,
                    size,
                    source.stream(Kind::File.key(hash)).map(|it| Ok(it?)),
                )?;
            }
        }
        Ok(())
    }

    /// The objects that must go: the leaves and records that still cannot be read, and the counts of file
    /// references, which are worked out again when they are needed.
    pub(super) fn unreadable(&self, stored: &[Key]) -> Result<HashSet<Key>> {
        let (table, mut unreadable) =
            (Table::files(self.staging.objects(), Tree::EMPTY), HashSet::new());
        for &key in stored.iter().chain(&self.staging.keys()?) {
            let is_unreadable = match (key.kind, self.visited.get(&key.hash)) {
                (Kind::Leaf, Some(is_readable)) => !is_readable,
                (Kind::Leaf, None) => sound(table.leaf_by_hash(&key.hash))?.is_none(),
                (Kind::Record, _) => !self.has_record(key.hash)?,
                (kind, _) => kind == Kind::References,
            };
            unreadable.extend(is_unreadable.then_some(key));
        }
        Ok(unreadable)
    }
}
