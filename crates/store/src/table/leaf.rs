//! Reads a leaf through its chain of patches.

use std::sync::{Arc, OnceLock};

use attestory_tree::Hash;

use super::MAX_COST;
use super::stored::{Base, Contents, Stored, malformed};
use crate::block::Block;
use crate::objects::unpack;
use crate::read_ahead::Weigh;
use crate::{BodyRef, Columns, Error, Kind, Layout, Objects, Result, Rows, Selection};

/// Racing writers can leave a chain longer than either of them meant, though never by this much.
const MAX_READS: usize = 4 * MAX_COST;

/// The most memory for the bases that wait while others are read. The largest leaf fits.
const MAX_WAITING_BYTES: usize = 640 << 20;

/// A leaf's rows.
#[derive(Clone, Debug, Default)]
pub struct Leaf {
    pub(super) contents: Contents,
    /// Its rows, if it was read by column and someone has asked for them.
    written_out: OnceLock<Rows>,
    row_bytes: OnceLock<usize>,
    pub(super) bases: Vec<Hash>,
    /// The full leaves at the far ends of its chain, in key order.
    pub(super) origins: Vec<Hash>,
    /// The blocks of a full leaf, so that a copy of it need not be encoded again.
    pub(super) blocks: Vec<Block>,
    /// The layouts that can take those blocks as they are.
    pub(super) layouts: Vec<Layout>,
}

impl Weigh for Leaf {
    fn bytes(&self) -> usize {
        let blocks = self.blocks.iter().map(|block| block.bytes().len());
        self.row_bytes() + self.columns().map_or(0, Columns::bytes) + blocks.sum::<usize>()
    }
}

impl Leaf {
    /// The rows, in order of id.
    pub fn rows(&self) -> &Rows {
        match &self.contents {
            Contents::Rows(rows) => rows,
            Contents::Columns(it) => self.written_out.get_or_init(|| it.rows(self.row_bytes())),
        }
    }

    /// The rows in order of id, some of which may lack their bodies. It takes no work.
    pub fn ids(&self) -> &Rows {
        self.columns().map_or_else(|| self.rows(), Columns::heads)
    }

    /// A leaf with only those of its rows that have these ids, which ascend. It writes out no others.
    #[must_use]
    pub fn only<'a>(&self, ids: impl Iterator<Item = &'a str>) -> Self {
        let positions = ids.filter_map(|id| self.ids().position(id));
        let mut rows = Rows::default();
        match self.unwritten_columns().map(Columns::row_writer) {
            Some(writer) => positions.for_each(|position| writer.push(position, &mut rows)),
            None => rows.extend(positions.filter_map(|position| self.rows().get(position))),
        }
        Self::of(Contents::Rows(rows.into()))
    }

    /// A leaf that is not from a store.
    pub(super) fn of(contents: Contents) -> Self {
        Self { contents, ..Self::default() }
    }

    /// Its columns, unless its rows are at hand.
    fn unwritten_columns(&self) -> Option<&Columns> {
        self.columns().filter(|_| self.written_out.get().is_none())
    }

    pub(super) fn columns(&self) -> Option<&Columns> {
        self.contents.columns().map(|it| &**it)
    }

    /// The ids above `after`, up to and including `through`, with their bodies. None is written out.
    pub fn bodies(
        &self,
        after: Option<&str>,
        through: Option<&str>,
    ) -> impl Iterator<Item = (&str, BodyRef<'_>)> + use<'_> {
        let positions = self.ids().positions(after, through);
        positions
            .filter_map(|position| Some((self.ids().get(position)?.id, self.body_at(position))))
    }

    /// The body of `id`, which may be absent. It is not written out.
    pub fn body(&self, id: &str) -> BodyRef<'_> {
        self.ids().position(id).map_or(BodyRef::ABSENT, |position| self.body_at(position))
    }

    #[inline]
    fn body_at(&self, position: usize) -> BodyRef<'_> {
        match &self.contents {
            Contents::Rows(rows) => BodyRef::Text(rows.get(position).map_or("", |row| row.body)),
            Contents::Columns(columns) => columns.body(position),
        }
    }

    /// About how much memory its rows take.
    pub(super) fn row_bytes(&self) -> usize {
        let measure = || self.columns().map_or_else(|| self.rows().bytes(), Columns::row_bytes);
        *self.row_bytes.get_or_init(measure)
    }

    pub(super) fn as_base(&self, hash: Hash) -> Base {
        Base { hash, contents: self.contents.clone() }
    }

    /// Reads the rows stored under `hash`, without checking that they have that hash.
    pub(super) fn load(objects: &Objects, hash: &Hash) -> Result<Arc<Self>> {
        Loader::read(objects, hash, &Selection::default(), Bases::Cached)
    }

    /// Like [`load`](Self::load), for one pass over a table. It may lack the other columns.
    pub(super) fn load_selected(
        objects: &Objects,
        hash: &Hash,
        selection: &Selection,
    ) -> Result<Arc<Self>> {
        Loader::read(objects, hash, selection, Bases::Dropped)
    }
}

/// What becomes of the full leaves that a chain starts from.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Bases {
    /// Another version of the leaf is often read next, and it then shares their columns.
    Cached,
    Dropped,
}

struct Loader<'a> {
    objects: &'a Objects,
    bases: Bases,
    reads_left: usize,
    waiting_bytes: usize,
}

impl Loader<'_> {
    fn read(
        objects: &Objects,
        hash: &Hash,
        selection: &Selection,
        bases: Bases,
    ) -> Result<Arc<Leaf>> {
        let attempt = || {
            Loader { objects, bases, reads_left: MAX_READS, waiting_bytes: 0 }.leaf(hash, selection)
        };
        // An erasure can replace a leaf and its bases between the reads of the two.
        let leaf = match attempt() {
            Err(Error::Damaged { .. }) => attempt(),
            first => first,
        }?;
        let may_be_too_large = |it: &Columns| !Columns::is_within_limit(it.most_row_bytes());
        if leaf.columns().is_some_and(may_be_too_large)
            && !Columns::is_within_limit(leaf.row_bytes())
        {
            return Err(Error::damaged(Kind::Leaf.key(*hash), "is too large"));
        }
        Ok(leaf)
    }

    fn leaf(&mut self, hash: &Hash, selection: &Selection) -> Result<Arc<Leaf>> {
        let (key, objects) = (Kind::Leaf.key(*hash), self.objects);
        if let Some(cached) = objects.leaves().peek(hash).or_else(|| objects.bases().get(hash)) {
            return Ok(cached);
        }
        self.reads_left = (self.reads_left.checked_sub(1))
            .ok_or_else(|| Error::damaged(key, "ends too long a chain of patches"))?;
        let blocks = objects.blocks(&key)?.ok_or_else(|| Error::damaged(key, "is missing"))?;
        let bytes = unpack(&key, &blocks)?;
        let stored = Stored::parse(key, &bytes)?;

        let (mut leaf, mut bases) = (Leaf::default(), Vec::new());
        for hash in stored.bases() {
            let base = self.leaf(hash, &stored.needs(selection))?;
            self.waiting_bytes += base.contents.bytes();
            if self.waiting_bytes > MAX_WAITING_BYTES {
                return Err(Error::damaged(key, "is too large"));
            }
            bases.push(base.contents.clone());
            leaf.origins.extend(&base.origins);
            if self.bases == Bases::Cached && base.bases.is_empty() {
                objects.bases().insert(*hash, base);
            }
        }
        self.waiting_bytes -= bases.iter().map(Contents::bytes).sum::<usize>();
        leaf.contents = stored.apply(bases, selection).ok_or_else(|| malformed(key))?;
        leaf.origins.dedup();
        leaf.bases = stored.bases().into();
        if leaf.bases.is_empty() {
            leaf.layouts =
                Layout::ALL.into_iter().filter(|&it| stored.suits(it, &blocks)).collect();
            (leaf.origins, leaf.blocks) = (vec![*hash], blocks);
        }
        Ok(leaf.into())
    }
}
