//! A data set and its site in memory, with short names for what tests do to them.

use std::collections::BTreeMap;
use std::io::Write;

use attestory_formats::{Format, Input, Key};
use attestory_repo::{
    Access, Author, Choice, CloneOptions, CommitId, Conflict, Edited, ExportOptions, ImportOptions,
    MergeOptions, Merged, Published, PullOptions, Pulled, Repo, Result, Scope, Subject, Version,
};
use attestory_store::storage::Memory;
use attestory_tree::{Hash, Schema};
use serde_json::Value;

use crate::fixture::{at, copy_of, new_repo, publish, repo_in, saying, withhold_here};
use crate::stored_bytes::holds;

pub(crate) struct Desk {
    pub(crate) repo: Repo,
    pub(crate) store: Memory,
    pub(crate) site: Memory,
}

pub(crate) fn author() -> Author {
    Author::named("Tester")
}

pub(crate) fn has(place: &Memory, needle: impl AsRef<[u8]>) -> bool {
    place.files().values().any(|bytes| holds(bytes, &needle))
}

pub(crate) fn key(column: &str) -> Option<Key> {
    Some(Key::Columns(vec![column.into()]))
}

pub(crate) fn schema(value: Value) -> Schema {
    Schema::new(value).unwrap()
}

impl Desk {
    /// A clone of `source`, which publishes to `site`.
    pub(crate) fn clone_of(source: &Memory, site: &Memory) -> Self {
        Self::clone_with(source, site, &CloneOptions::default())
    }

    pub(crate) fn clone_with(source: &Memory, site: &Memory, options: &CloneOptions) -> Self {
        let store = Memory::default();
        let repo = repo_in(store.clone());
        repo.become_clone(&at(source.clone()), options).unwrap();
        Self { repo, store, site: site.clone() }
    }

    /// A copy of the data set as it is now, such as a backup is.
    pub(crate) fn backup(&self) -> Self {
        let store = copy_of(&self.store);
        Self { repo: repo_in(store.clone()), store, site: self.site.clone() }
    }

    pub(crate) fn try_pull(&self, source: &Memory) -> Result<Pulled> {
        let mut options = PullOptions::default();
        options.drafts = true;
        self.repo.pull(&at(source.clone()), &options, &author())
    }

    #[track_caller]
    pub(crate) fn pull(&self, source: &Memory) {
        assert!(!matches!(self.try_pull(source).unwrap().merged, Some(Merged::Stopped(_))));
    }

    pub(crate) fn new() -> Self {
        let (repo, store) = new_repo();
        Self { repo, store, site: Memory::default() }
    }

    /// Imports CSV or lines of JSON. Rows that name no type are of `t`.
    pub(crate) fn try_import(
        &self,
        text: &str,
        set: impl FnOnce(&mut ImportOptions),
    ) -> Result<Edited> {
        self.try_import_as(&author(), text, set)
    }

    /// Imports rows, and says which set the new ones are in.
    #[track_caller]
    pub(crate) fn import_saying(
        &self,
        new_rows: Access,
        text: &str,
        set: impl FnOnce(&mut ImportOptions),
    ) {
        self.try_import_as(&saying(new_rows), text, set).unwrap();
    }

    fn try_import_as(
        &self,
        author: &Author,
        text: &str,
        set: impl FnOnce(&mut ImportOptions),
    ) -> Result<Edited> {
        let mut options = ImportOptions::default();
        set(&mut options);
        let input = Input::from_reader("t", text.as_bytes(), &options.read)?;
        Ok(self.repo.import(&[input], &options, author)?.edited)
    }

    #[track_caller]
    pub(crate) fn import_with(&self, text: &str, set: impl FnOnce(&mut ImportOptions)) -> Edited {
        self.try_import(text, set).unwrap()
    }

    #[track_caller]
    pub(crate) fn import(&self, text: &str) -> Edited {
        self.import_with(text, |_| {})
    }

    pub(crate) fn at(&self, rev: &str) -> Version {
        self.repo.view().unwrap().resolve(rev).unwrap().version
    }

    pub(crate) fn head(&self) -> Version {
        self.at("HEAD")
    }

    pub(crate) fn commit(&self) -> CommitId {
        self.repo.view().unwrap().head().unwrap().commit.id
    }

    pub(crate) fn export(&self, version: &Version, format: Format, slug: Option<&str>) -> String {
        let (mut options, mut out) = (ExportOptions::default(), Vec::new());
        (options.format, options.slug, options.private) = (format, slug.map(String::from), true);
        self.repo.view().unwrap().export(version, &options, &mut out).unwrap();
        String::from_utf8(out).unwrap()
    }

    pub(crate) fn csv(&self) -> String {
        self.export(&self.head(), Format::Csv, None)
    }

    pub(crate) fn lines(&self) -> String {
        self.export(&self.head(), Format::Records, None)
    }

    pub(crate) fn public_lines(&self) -> String {
        self.export(&self.head().public_only(), Format::Records, None)
    }

    /// A record of `t`.
    pub(crate) fn data(&self, id: &str) -> Value {
        serde_json::from_str(&self.head().find_record("t", id).unwrap().unwrap().data.unwrap())
            .unwrap()
    }

    #[track_caller]
    pub(crate) fn set_access(&self, access: Access, id: &str) {
        self.repo.set_record_access(access, "t", &[id.into()], &author()).unwrap();
    }

    #[track_caller]
    pub(crate) fn remove(&self, id: &str) {
        self.repo.remove_records("t", &[id.into()], &author()).unwrap();
    }

    pub(crate) fn remove_type(&self) {
        self.repo.remove_type("t", &author()).unwrap();
    }

    #[track_caller]
    pub(crate) fn set_schema(&self, value: Value) {
        self.repo.set_schema("t", &schema(value), &author()).unwrap();
    }

    pub(crate) fn add_file(&self, bytes: impl AsRef<[u8]>) -> Result<Hash> {
        let mut file = tempfile::tempfile().unwrap();
        file.write_all(bytes.as_ref()).unwrap();
        self.repo.add_files(&[self.repo.hash_file("file", file)?], &author())?;
        Ok(Hash::of(bytes))
    }

    pub(crate) fn read_file(&self, hash: Hash) -> Result<Vec<u8>> {
        let head = self.head();
        Ok(head.read_file(&head.file(hash)?.unwrap())?.collect::<Result<Vec<_>>>()?.concat())
    }

    #[track_caller]
    pub(crate) fn withhold(&self, id: &str, reason: &str) {
        withhold_here(&self.repo, &Subject::Record { slug: "t".into(), id: id.into() }, reason)
            .unwrap();
    }

    #[track_caller]
    pub(crate) fn publish(&self) -> Published {
        publish(&self.repo, self.site.clone()).unwrap()
    }

    #[track_caller]
    pub(crate) fn assert_is_sound(&self) {
        assert_eq!(self.repo.fsck().unwrap().problems, [""; 0]);
    }

    /// Does `work` on the branch `other`, which is made at the head if need be.
    pub(crate) fn on_other<T>(&self, work: impl FnOnce() -> T) {
        if !self.repo.view().unwrap().branches().contains_key("other") {
            self.repo.create_branch("other", "HEAD").unwrap();
        }
        self.repo.switch("other").unwrap();
        work();
        self.repo.switch("main").unwrap();
    }

    /// Says whether it was clean.
    #[track_caller]
    pub(crate) fn merge(&self, rev: &str) -> bool {
        is_done(self.repo.merge(rev, &MergeOptions::default(), &author()))
    }

    /// Says whether it was clean.
    #[track_caller]
    pub(crate) fn revert(&self, rev: &str) -> bool {
        is_done(self.repo.revert(rev, &MergeOptions::default(), &author()))
    }

    pub(crate) fn try_resolve(&self, scope: Scope, choice: Choice) -> Result<Merged> {
        self.repo.resolve(&BTreeMap::from([(scope, choice)]), &author())
    }

    /// Says whether that completed the merge.
    #[track_caller]
    pub(crate) fn resolve(&self, scope: Scope, choice: Choice) -> bool {
        is_done(self.try_resolve(scope, choice))
    }

    #[track_caller]
    pub(crate) fn only_conflict(&self) -> Conflict {
        let mut open = Vec::new();
        let list = |conflict| {
            open.push(conflict);
            Ok(())
        };
        self.repo.conflicts(list).unwrap();
        assert_eq!(open.len(), 1, "{open:?}");
        open.remove(0)
    }
}

#[track_caller]
fn is_done(merged: Result<Merged>) -> bool {
    matches!(merged.unwrap(), Merged::Done(_))
}
