//! Takes in a version from Underlay's objects.
//!
//! They become our own objects in a transaction that is never committed. The version is copied from
//! there like any other that is not trusted, which rebuilds each of its trees.

use std::collections::HashSet;
use std::io::{self, BufRead, BufReader, Read};
use std::sync::Arc;

use attestory_store::{Kind, Row, Rows, Staging, Stub, pipeline};
use attestory_tree::record::MAX_RECORD_BYTES;
use attestory_tree::{Entry, Hash, Node, Tree, TreeKind, VersionHash, verify_body_line};
use flate2::read::MultiGzDecoder;

use super::{Object, pointer};
use crate::model::{Access, Content, Error, Result};
use crate::read::{Version, View};
use crate::write::Transfer;

/// More than a leaf of the longest ids takes, or a root with the most metadata.
const MAX_OBJECT_BYTES: u64 = 64 << 20;

/// Opens an object, if it is there.
pub(super) type Open = Arc<dyn Fn(&str) -> Result<Option<Box<dyn Read>>> + Send + Sync>;

#[derive(Clone)]
pub(super) struct Receiver {
    pub(super) open: Open,
    pub(super) scratch: Staging,
}

fn unreadable(path: &str) -> impl Fn(io::Error) -> Error {
    move |error| match error.downcast::<attestory_store::Error>() {
        Ok(error) => error.into(),
        Err(error) => Error::damaged(path, format_args!("is damaged: {error}")),
    }
}

pub(super) fn read_small(reader: impl Read, path: &str) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    reader.take(MAX_OBJECT_BYTES + 1).read_to_end(&mut bytes).map_err(unreadable(path))?;
    if bytes.len() as u64 > MAX_OBJECT_BYTES {
        Err(Error::damaged(path, "is too large"))
    } else {
        Ok(bytes)
    }
}

impl Receiver {
    /// Copies a version into `transfer`'s store, which `view` sees, and gives the content for its
    /// commit.
    /// Its private set comes too if that is there and `with_private`.
    pub(super) fn receive(
        &self,
        view: &View,
        hash: VersionHash,
        base: &Version,
        with_private: bool,
        transfer: &mut Transfer<'_>,
    ) -> Result<Content> {
        let source = view.within(&self.scratch.objects().verified());
        self.take(Object::Root, Kind::Root, hash.0)?;
        if let Some(commitment) = source.version(hash)?.root.private.filter(|_| with_private)
            && (self.open)(&Object::PrivateSet.path(commitment))?.is_some()
        {
            self.take(Object::PrivateSet, Kind::PrivateSet, commitment)?;
        }
        let version = source.version(hash)?;
        for set in version.sets() {
            for (slug, entry) in &set.types {
                self.take(Object::Schema, Kind::Schema, entry.schema)?;
                if transfer.extent.has_type(slug) {
                    self.take_tree(Some(slug.clone()), entry.tree)?;
                }
            }
            self.take_tree(None, set.files)?;
        }
        transfer.version(&version, base)?;
        // Underlay does not say which private files were declared, so none is let go.
        let (declared, is_blind) =
            (version.set(Access::Private).files, version.lacks_private_set());
        Ok(Content { declared, ..Content::of_version(hash, is_blind || !with_private) })
    }

    fn require(&self, path: &str) -> Result<Box<dyn Read>> {
        (self.open)(path)?.ok_or_else(|| Error::damaged(path, "is missing"))
    }

    fn gunzip(&self, path: &str, most: u64) -> Result<impl Read + use<>> {
        // A gzip file can have endless empty members, so its compressed size is limited too.
        Ok(MultiGzDecoder::new(self.require(path)?.take(most.saturating_mul(2))))
    }

    /// Stages an object unchecked. It is checked against its hash when it is read.
    fn take(&self, object: Object, kind: Kind, hash: Hash) -> Result<()> {
        if !self.scratch.objects().contains(&kind.key(hash))? {
            let path = object.path(hash);
            self.scratch.put(kind.key(hash), &read_small(self.require(&path)?, &path)?)?;
        }
        Ok(())
    }

    /// Takes the nodes that are not held yet, a level at a time.
    fn take_tree(&self, slug: Option<String>, tree: Tree) -> Result<()> {
        let (mut level, mut seen) = (Vec::from_iter(tree.root), HashSet::new());
        while !level.is_empty() {
            level.retain(|&hash| seen.insert(hash));
            let (receiver, slug) = (self.clone(), slug.clone());
            let children = pipeline::try_map(
                level.into_iter().map(Ok),
                |_| 4 << 20,
                move |hash| receiver.take_node(slug.as_deref(), hash),
            );
            level = children.collect::<Result<Vec<_>>>()?.concat();
        }
        Ok(())
    }

    /// Gives the node's children.
    fn take_node(&self, slug: Option<&str>, hash: Hash) -> Result<Vec<Hash>> {
        let (objects, path) = (self.scratch.objects(), Object::Node.path(hash));
        if objects.contains(&Kind::Node.key(hash))? || objects.contains(&Kind::Leaf.key(hash))? {
            return Ok(Vec::new());
        }
        let bytes = read_small(self.gunzip(&path, MAX_OBJECT_BYTES)?, &path)?;
        let node = Node::decode(
            if slug.is_some() { TreeKind::Records } else { TreeKind::Files },
            &bytes,
            &hash,
        )?;
        match slug {
            _ if node.level() > 0 => self.scratch.put(Kind::Node.key(hash), &bytes)?,
            Some(slug) => self
                .scratch
                .put_unchecked_leaf(hash, &self.read_body(slug, hash, node.entries())?)?,
            None => {
                let mut rows = Rows::default();
                for entry in node.entries() {
                    let file = entry
                        .key
                        .parse()
                        .map_err(|_| Error::damaged(&path, "lists what is not a file"))?;
                    rows.push(Row::new(&entry.key, &Stub::new(file, entry.size).to_string()));
                }
                self.scratch.put_unchecked_leaf(hash, &rows)?;
            }
        }
        Ok(node.children().iter().map(|child| child.hash).collect())
    }

    fn read_body(&self, slug: &str, leaf: Hash, entries: &[Entry]) -> Result<Rows> {
        let (path, mut rows) = (Object::Body.path(leaf), Rows::default());
        let longest = |entry: &Entry| entry.size.min(MAX_RECORD_BYTES as u64) + 128;
        let mut body = BufReader::new(
            self.gunzip(&path, entries.iter().map(longest).sum::<u64>() + (1 << 20))?,
        );
        for entry in entries {
            let mut line = String::new();
            (&mut body).take(longest(entry)).read_line(&mut line).map_err(unreadable(&path))?;
            if line.pop() != Some('\n') {
                return Err(Error::damaged(
                    &path,
                    "does not have a line for each entry of its leaf",
                ));
            }
            if let Some(apart) =
                entry.hash.filter(|&hash| line.starts_with(r#"{"$"#) && line == pointer(hash))
            {
                let path = Object::Record.path(apart);
                line.clear();
                self.gunzip(&path, 1 << 24)?
                    .take(longest(entry))
                    .read_to_string(&mut line)
                    .map_err(unreadable(&path))?;
            }
            let record = verify_body_line(&leaf, slug, entry, &line)?;
            let stub = self.scratch.detach(slug, &record.id, &record.data)?;
            rows.push(Row::new(&record.id, stub.as_deref().unwrap_or(&record.data)));
            if rows.bytes() as u64 > 4 * MAX_OBJECT_BYTES {
                return Err(attestory_store::Error::TooLarge(path).into());
            }
        }
        match body.fill_buf().map_err(unreadable(&path))? {
            [] => Ok(rows),
            _ => Err(Error::damaged(&path, "has more lines than its leaf has entries")),
        }
    }
}
