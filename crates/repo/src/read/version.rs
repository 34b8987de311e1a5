//! One state of the data: its types, records and files.

use std::borrow::Cow;

use attestory_formats::Description;
use attestory_store::{Body, Kind, Objects, Row, Table};
use attestory_tree::json::{Rules, parse};
use attestory_tree::{AccessSet, Hash, Hasher, PrivateSet, Root, Tree, VersionHash, record};
use serde_json::Value;

use super::lazy_withholdings::LazyWithholdings;
use super::view::View;
use crate::model::{Access, Content, Error, Result, Secrets, Trees};
use crate::table::{Records, Slot, rows_among};
use std::sync::Arc;

/// A record of a version.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Record {
    /// Its type.
    pub slug: String,
    /// Its id.
    pub id: String,
    /// Its canonical data, unless it is withheld.
    pub data: Option<String>,
    /// Its hash.
    pub hash: Hash,
    /// The set that it is in.
    pub access: Access,
}

impl Record {
    /// Its canonical form, unless it is withheld.
    pub fn canonical(&self) -> Option<String> {
        self.data.as_ref().map(|data| record::canonical(&self.id, &self.slug, data))
    }
}

/// A type of a version.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct TypeInfo {
    /// Its name.
    pub slug: String,
    /// Its schema's hash.
    pub schema: Hash,
    /// Private if the whole type is.
    pub access: Access,
    /// Its public records.
    pub public: Tree,
    /// Its private records.
    pub private: Tree,
}

impl TypeInfo {
    /// How many records it has in both sets.
    pub fn count(&self) -> u64 {
        self.public.count + self.private.count
    }
}

/// A file of a version.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct FileEntry {
    /// Its hash.
    pub hash: Hash,
    /// Its size in bytes.
    pub size: u64,
    /// Public if a public record references it.
    pub access: Access,
}

/// One state of the data. It is cheap to clone.
#[derive(Clone)]
pub struct Version {
    hash: VersionHash,
    pub(crate) root: Root,
    /// None if there is no private set, or if this reader does not have it.
    pub(crate) private: Option<PrivateSet>,
    pub(crate) objects: Objects,
    pub(crate) withholdings: LazyWithholdings,
    pub(crate) is_partial: bool,
    /// Whether its reader expects the private records too.
    pub(super) reads_private: bool,
    /// The data set's list of secrets, if this is of a draft that may not agree with it.
    pub(super) later_secrets: Option<Arc<Secrets>>,
}

static NO_SET: AccessSet =
    AccessSet { types: std::collections::BTreeMap::new(), files: Tree::EMPTY };

impl Version {
    pub(crate) fn empty_hash() -> VersionHash {
        Root::default().hash()
    }

    pub(crate) fn empty(view: &View) -> Self {
        let (objects, withholdings) = (view.objects.clone(), view.withholdings.clone());
        Self {
            hash: Self::empty_hash(),
            root: Root::default(),
            private: None,
            objects,
            withholdings,
            is_partial: view.is_partial,
            reads_private: view.is_owners && !view.hides_private,
            later_secrets: None,
        }
    }

    pub(crate) fn load(view: &View, hash: VersionHash) -> Result<Self> {
        let empty = Self::empty(view);
        if hash == empty.hash {
            return Ok(empty);
        }
        let key = Kind::Root.key(hash.0);
        let bytes =
            view.objects.get(&key)?.ok_or_else(|| Error::NotHeld(format!("the version {hash}")))?;
        let root = Root::decode(&bytes, &hash).map_err(|problem| Error::damaged(key, problem))?;
        let mut private = None;
        if let Some(key) = root
            .private
            .filter(|_| !view.hides_private)
            .map(|commitment| Kind::PrivateSet.key(commitment))
            && let Some(bytes) = view.objects.get(&key)?
        {
            private = Some(
                PrivateSet::decode(&bytes, &key.hash)
                    .map_err(|problem| Error::damaged(key, problem))?,
            );
        }
        Ok(Self { hash, root, private, ..empty })
    }

    /// The version hash.
    pub fn hash(&self) -> VersionHash {
        self.hash
    }

    /// The Underlay root.
    pub fn root(&self) -> &Root {
        &self.root
    }

    /// The private set, if there is one and this reader has it.
    pub fn private_set(&self) -> Option<&PrivateSet> {
        self.private.as_ref()
    }

    /// The version as a reader of the site has it.
    #[must_use]
    pub fn public_only(&self) -> Self {
        Self { private: None, reads_private: false, ..self.clone() }
    }

    /// Whether this is an owner's copy that holds only the public records of this version, as it
    /// does after a pull from the site. Its records can then be read only as its
    /// [public part](Self::public_only).
    pub fn misses_private_records(&self) -> bool {
        self.reads_private && self.lacks_private_set()
    }

    /// Fails if it [misses private records](Self::misses_private_records), so that the public ones
    /// cannot pass for all of them.
    pub fn check_is_whole(&self) -> Result<()> {
        if self.misses_private_records() { Err(Error::PrivateSetMissing) } else { Ok(()) }
    }

    /// The empty version, in the same store.
    #[must_use]
    pub fn emptied(&self) -> Self {
        Self { hash: Self::empty_hash(), root: Root::default(), private: None, ..self.clone() }
    }

    /// Whether the private set is all that differs. Anyone can tell that from the two roots.
    pub fn differs_only_privately_from(&self, other: &Self) -> bool {
        let (own, other) = (&self.root, &other.root);
        own.private != other.private
            && (&own.public, &own.metadata) == (&other.public, &other.metadata)
    }

    pub(crate) fn within(&self, objects: &Objects) -> Self {
        Self { objects: objects.clone(), ..self.clone() }
    }

    pub(crate) fn set(&self, access: Access) -> &AccessSet {
        match access {
            Access::Public => &self.root.public,
            Access::Private => self.private.as_ref().map_or(&NO_SET, |private| &private.set),
        }
    }

    pub(crate) fn sets(&self) -> [&AccessSet; 2] {
        Access::BOTH.map(|access| self.set(access))
    }

    /// The types, in order.
    pub fn types(&self) -> Vec<TypeInfo> {
        let slugs: std::collections::BTreeSet<_> =
            self.sets().into_iter().flat_map(|set| set.types.keys()).collect();
        slugs.into_iter().filter_map(|slug| self.find_type(slug)).collect()
    }

    /// The type of this name, if there is one.
    pub fn find_type(&self, slug: &str) -> Option<TypeInfo> {
        let (access, entry) =
            Access::BOTH.into_iter().find_map(|it| Some((it, self.set(it).types.get(slug)?)))?;
        let [public, private] = self.sets().map(|set| set.tree(slug));
        Some(TypeInfo { slug: slug.into(), schema: entry.schema, access, public, private })
    }

    /// The type of this name.
    pub fn type_info(&self, slug: &str) -> Result<TypeInfo> {
        let known = || self.types().into_iter().map(|info| info.slug).collect();
        self.find_type(slug).ok_or_else(|| Error::NoType { slug: slug.into(), known: known() })
    }

    /// A type's schema.
    pub fn schema(&self, slug: &str) -> Result<Value> {
        load_schema(&self.objects, self.type_info(slug)?.schema)
    }

    /// A type's key and columns.
    pub fn description(&self, slug: &str) -> Result<Description> {
        Ok(Description::of(&self.schema(slug)?))
    }

    pub(crate) fn table(&self, slug: &str, access: Access) -> Table {
        Table::records(&self.objects, slug, self.set(access).tree(slug))
    }

    pub(crate) fn file_table(&self, access: Access) -> Table {
        Table::files(&self.objects, self.set(access).files)
    }

    /// A type's records in both sets. A type that the version lacks has none.
    pub(crate) fn records(&self, slug: &str) -> Result<Records> {
        let [public, private] = self.sets().map(|set| set.tree(slug));
        Records::new(&self.objects, slug, Trees { public, private, remembered: Tree::EMPTY })
    }

    /// Whether this copy has a type's records. A clone can leave some types out.
    pub fn holds(&self, slug: &str) -> Result<bool> {
        Ok(!self.is_partial
            || self.table(slug, Access::Public).is_held()?
                && self.table(slug, Access::Private).is_held()?)
    }

    /// The record of this type and id, if there is one. A type that the version lacks is an error.
    pub fn find_record(&self, slug: &str, id: &str) -> Result<Option<Record>> {
        let record = self.get(slug, id)?;
        if record.is_none() {
            self.check_is_whole()?;
            self.type_info(slug)?;
        }
        Ok(record)
    }

    /// The record of this type and id among those that are held. A missing type has none.
    pub(crate) fn get(&self, slug: &str, id: &str) -> Result<Option<Record>> {
        let slot = self.records(slug)?.slot(id)?;
        self.record(slug, id, slot.borrowed())
    }

    pub(crate) fn record(&self, slug: &str, id: &str, slot: Slot<&str>) -> Result<Option<Record>> {
        let Slot::Held(access, body) = slot else { return Ok(None) };
        let (table, row) = (self.table(slug, access), Row::new(id, body));
        let data = self.data(&table, row)?.map(String::from);
        Ok(Some(Record {
            slug: slug.into(),
            id: id.into(),
            data,
            hash: table.identity(row).0,
            access,
        }))
    }

    /// A row's data, or `None` if it is withheld. Data that is missing for no stated reason is
    /// damage, or else a host could censor unseen.
    #[inline]
    pub(crate) fn data<'a>(&self, table: &Table, row: Row<'a>) -> Result<Option<Cow<'a, str>>> {
        // Once a reader has learned of an erasure, it stops giving what it has cached too.
        if self.withholdings.has_moved_on()
            && self.withholdings.get()?.stub_for(table.slug().unwrap_or(""), row).is_some()
        {
            return Ok(None);
        }
        let data = table.data(row)?;
        if data.is_none() && !self.is_withheld_by_now(&table.identity(row).0)? {
            let record = format!("the record {} {:?}", table.slug().unwrap_or(""), row.id);
            return Err(Error::damaged(record, "has no data, and no withholding names it"));
        }
        Ok(data)
    }

    /// Whether missing data is withheld, which it may have been since this reader began.
    fn is_withheld_by_now(&self, hash: &Hash) -> Result<bool> {
        Ok(self.withholdings.admitted()?.find(hash).is_some()
            || self.withholdings.refresh()?.find(hash).is_some())
    }

    /// The record's canonical form, or an error that says why it is withheld.
    pub fn require_data(&self, record: &Record) -> Result<String> {
        if let Some(canonical) = record.canonical() {
            return Ok(canonical);
        }
        let reason = self.withheld_reason(&record.hash)?.unwrap_or_default();
        Err(Error::Withheld { what: format!("{} {:?}", record.slug, record.id), reason })
    }

    /// How many of a type's records are withheld. It reads only the leaves that have those.
    pub fn count_withheld(&self, slug: &str) -> Result<u64> {
        let (withholdings, Trees { public, private, .. }, mut count) =
            (self.withholdings.admitted()?, self.records(slug)?.tables, 0);
        for rows in rows_among([public.clone(), private], withholdings.ids(slug))? {
            count += rows?
                .iter()
                .filter(|row| withholdings.find(&public.identity(*row).0).is_some())
                .count() as u64;
        }
        Ok(count)
    }

    /// Whether a record with this id has been withheld, whether or not this version has the id.
    pub fn was_withheld(&self, slug: &str, id: &str) -> Result<bool> {
        Ok(self.withholdings.get()?.names(slug, id))
    }

    /// Why the record or file with this hash is withheld, if it is.
    pub fn withheld_reason(&self, hash: &Hash) -> Result<Option<String>> {
        Ok(self.withholdings.admitted()?.find(hash).map(|withholding| withholding.reason.clone()))
    }

    /// The files, in order of hash.
    pub fn files(&self) -> Result<Vec<FileEntry>> {
        let mut files = std::collections::BTreeMap::new();
        for access in Access::BOTH {
            let table = self.file_table(access);
            for leaf in table.leaves() {
                for row in table.leaf(&leaf?)?.rows().iter() {
                    let (hash, size) = table.identity(row);
                    files.entry(hash).or_insert(FileEntry { hash, size, access });
                }
            }
        }
        Ok(files.into_values().collect())
    }

    /// How many files it has, and their size in bytes. One that is in both sets counts once.
    pub fn file_totals(&self) -> Result<(u64, u64)> {
        let [public, private] = self.sets().map(|set| set.files);
        if public.count.min(private.count) == 0 {
            return Ok((public.count + private.count, public.bytes + private.bytes));
        }
        Ok(self.files()?.iter().fold((0, 0), |(count, bytes), file| (count + 1, bytes + file.size)))
    }

    /// The file with this hash, if the version has it.
    pub fn file(&self, hash: Hash) -> Result<Option<FileEntry>> {
        let id = hash.to_string();
        for access in Access::BOTH {
            if let Some(body) = self.file_table(access).get(&id)?
                && let Body::Stub(stub) = Row::new(&id, &body).read()
            {
                return Ok(Some(FileEntry { hash, size: stub.size, access }));
            }
        }
        Ok(None)
    }

    /// A file's bytes, in parts. If they do not have its hash, the last part is an error instead.
    pub fn read_file(
        &self,
        file: &FileEntry,
    ) -> Result<impl Iterator<Item = Result<Vec<u8>>> + Send + use<>> {
        let (key, size) = (Kind::File.key(file.hash), file.size);
        if !self.objects.contains(&key)? {
            self.is_withheld_by_now(&file.hash)?;
            match self.withheld_reason(&file.hash)? {
                Some(reason) => return Err(Error::Withheld { what: format!("the {key}"), reason }),
                None if self.is_partial => return Err(Error::NotHeld(format!("the {key}"))),
                None => {}
            }
        }
        let (mut parts, mut hasher, mut length) =
            (self.objects.stream(key).peekable(), Hasher::default(), 0);
        Ok(std::iter::from_fn(move || {
            let checked = parts.next()?.map_err(Error::from).and_then(|part| {
                hasher.update(&part);
                length += part.len() as u64;
                let is_wrong =
                    length > size || parts.peek().is_none() && hasher.clone().finish() != key.hash;
                if is_wrong {
                    Err(Error::damaged(key, "does not match its hash"))
                } else {
                    Ok(part)
                }
            });
            Some(checked)
        }))
    }

    /// Every tree that the version and its commit's `content` name, but for those that a clone left out.
    pub(crate) fn all_tables(&self, content: &Content) -> Result<Vec<Table>> {
        let of_set = |access| {
            self.set(access)
                .types
                .keys()
                .map(move |slug| self.table(slug, access))
                .chain([self.file_table(access)])
        };
        // The declared files are in the private set, which a shallow clone can lack.
        let is_left_out = self.is_partial && self.lacks_private_set();
        let declared = (!is_left_out).then(|| Table::files(&self.objects, content.declared));
        let tables = Access::BOTH
            .into_iter()
            .flat_map(of_set)
            .chain(content.id_tables(&self.objects))
            .chain(declared)
            .chain(self.reference_table()?);
        let mut held = Vec::new();
        for table in tables.filter(|table| table.tree() != Tree::EMPTY) {
            held.extend((!self.is_partial || table.is_held()?).then_some(table));
        }
        Ok(held)
    }

    /// Whether it has a private set that this reader lacks.
    pub(crate) fn lacks_private_set(&self) -> bool {
        self.root.private.is_some() && self.private.is_none()
    }
}

pub(crate) fn load_schema(objects: &Objects, hash: Hash) -> Result<Value> {
    let key = Kind::Schema.key(hash);
    let text = String::from_utf8(objects.require(&key)?).ok().filter(|text| Hash::of(text) == hash);
    let schema = text.and_then(|text| parse(&text, Rules::Stored).ok());
    schema.ok_or_else(|| Error::damaged(key, "does not match its hash"))
}
