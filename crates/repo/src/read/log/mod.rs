//! The release log. A site has it as tiles, and a data set keeps its leaves as objects.

mod chain;
mod retractions;
mod tiles;

use std::cmp::Ordering;
use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex, PoisonError};

use attestory_store::storage::Storage;
use attestory_store::{Key, Kind, Objects};
use attestory_tlog::{self as tlog, Note, Reader, TreeHead, merkle};
use attestory_tree::{Hash, Semver};

pub(crate) use self::chain::check_leaves;
pub(crate) use self::tiles::Tiles;
use self::tiles::TilesAt;
use crate::model::{Commit, Error, LogLeaf, Release, Result, Withholdings, log_keys};

/// How many leaves a full bundle of a tiled log has.
pub(crate) const BUNDLE_LEAVES: u64 = 256;

pub(crate) struct Log {
    size: u64,
    /// The last checkpoint, which may cover fewer leaves than the log has.
    pub(crate) checkpoint: Option<Note>,
    source: Source,
    read: Mutex<HashMap<u64, Arc<str>>>,
    /// For each leaf that a search has passed, the height of its commit if it is a release.
    heights: Mutex<HashMap<u64, Option<u64>>>,
}

enum Source {
    Objects(Objects),
    Tiles(Box<Reader<TilesAt>>, Arc<dyn Storage>),
}

pub(crate) fn leaf_key(index: u64) -> Key {
    Kind::LogLeaf.key(Hash::of(index.to_be_bytes()))
}

pub(crate) fn leaf_hashes(leaves: &[Arc<str>]) -> Vec<tlog::Hash> {
    leaves.iter().map(|leaf| merkle::leaf_hash(leaf.as_bytes())).collect()
}

/// The head of a log that has these leaves.
pub(crate) fn head_of(leaves: &[Arc<str>]) -> TreeHead {
    TreeHead::of(&leaf_hashes(leaves))
}

impl Log {
    pub(crate) fn stored(objects: &Objects, size: u64, checkpoint: Option<&str>) -> Result<Self> {
        let checkpoint = checkpoint.map(str::parse).transpose()?;
        Ok(Self {
            size,
            checkpoint,
            source: Source::Objects(objects.clone()),
            read: Mutex::default(),
            heights: Mutex::default(),
        })
    }

    /// The log of a site, whose checkpoint has been found to have this head.
    pub(crate) fn tiled(
        site: Arc<dyn Storage>,
        objects: &Objects,
        head: TreeHead,
        checkpoint: Note,
    ) -> Result<Self> {
        let tiles =
            TilesAt { tiles: Tiles(site.clone()), size: head.size, objects: objects.clone() };
        let reader = Reader::at(tiles, head, log_keys())?;
        Ok(Self {
            size: head.size,
            checkpoint: Some(checkpoint),
            source: Source::Tiles(reader.into(), site),
            read: Mutex::default(),
            heights: Mutex::default(),
        })
    }

    pub(crate) fn size(&self) -> u64 {
        self.size
    }

    /// How many leaves the checkpoint covers.
    pub(crate) fn signed_size(&self) -> Result<u64> {
        Ok(self.checkpoint.as_ref().map(Note::checkpoint).transpose()?.map_or(0, |it| it.head.size))
    }

    pub(crate) fn text(&self, index: u64) -> Result<Arc<str>> {
        let read = || self.read.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(text) = read().get(&index) {
            return Ok(text.clone());
        }
        let (first, entries) = match &self.source {
            Source::Objects(objects) => (index, vec![objects.require(&leaf_key(index))?]),
            Source::Tiles(reader, _) => {
                (index - index % BUNDLE_LEAVES, reader.bundle(index / BUNDLE_LEAVES)?)
            }
        };
        let not_text =
            |index| Error::damaged(format_args!("leaf {index} of the log"), "is not text");
        for (entry, index) in entries.into_iter().zip(first..) {
            read().insert(index, String::from_utf8(entry).map_err(|_| not_text(index))?.into());
        }
        read().get(&index).cloned().ok_or_else(|| not_text(index))
    }

    /// If it is tiled and starts with the `known` leaves, takes those, so that they need not be fetched.
    pub(crate) fn take_known(&self, known: &[Arc<str>]) -> Result<()> {
        if let Source::Tiles(reader, _) = &self.source
            && (1..=self.size).contains(&(known.len() as u64))
            && reader.extends(&head_of(known))?
        {
            self.read
                .lock()
                .unwrap_or_else(PoisonError::into_inner)
                .extend((0..).zip(known.to_vec()));
        }
        Ok(())
    }

    /// The hashes of its leaves from `start` on.
    pub(crate) fn hashes_from(&self, start: u64) -> Result<Vec<tlog::Hash>> {
        match &self.source {
            Source::Objects(_) => Ok(leaf_hashes(&self.texts(start..self.size)?)),
            Source::Tiles(reader, _) => Ok(reader.leaf_hashes(start)?),
        }
    }

    pub(crate) fn texts(&self, indexes: std::ops::Range<u64>) -> Result<Vec<Arc<str>>> {
        indexes.map(|index| self.text(index)).collect()
    }

    pub(crate) fn leaves(&self) -> impl DoubleEndedIterator<Item = Result<LogLeaf>> {
        (0..self.size).map(|index| self.leaf(index))
    }

    fn leaf(&self, index: u64) -> Result<LogLeaf> {
        LogLeaf::parse(index, &self.text(index)?)
    }

    pub(crate) fn releases(&self) -> impl DoubleEndedIterator<Item = Result<Release>> {
        self.leaves().filter_map(|leaf| leaf.map(LogLeaf::into_release).transpose())
    }

    pub(crate) fn withholdings(&self) -> Result<Withholdings> {
        self.withholdings_before(self.size)
    }

    /// The withholdings among the first `count` leaves.
    pub(crate) fn withholdings_before(&self, count: u64) -> Result<Withholdings> {
        self.withholdings_among(0..count)
    }

    /// The withholdings in these bundles.
    pub(crate) fn withholdings_in(&self, bundles: &BTreeSet<u64>) -> Result<Withholdings> {
        let bundles = bundles.range(..=self.size / BUNDLE_LEAVES);
        self.withholdings_among(bundles.flat_map(|it| it * BUNDLE_LEAVES..(it + 1) * BUNDLE_LEAVES))
    }

    fn withholdings_among(&self, indexes: impl Iterator<Item = u64>) -> Result<Withholdings> {
        let leaves = indexes.take_while(|&index| index < self.size).map(|index| self.leaf(index));
        let withholdings =
            leaves.filter_map(|leaf| leaf.map(LogLeaf::into_withholding).transpose());
        Ok(Withholdings::new(withholdings.collect::<Result<Vec<_>>>()?))
    }

    /// The release that has this number.
    pub(crate) fn find_by_semver(&self, semver: Semver) -> Result<Option<Release>> {
        self.search(|index| Ok(self.release(index)?.map(|it| it.entry.semver.cmp(&semver))))
    }

    /// The release of a commit. Each release descends from the one before, so their heights ascend.
    pub(crate) fn find_by_commit(
        &self,
        commit: &Commit,
        objects: &Objects,
    ) -> Result<Option<Release>> {
        let heights = || self.heights.lock().unwrap_or_else(PoisonError::into_inner);
        let height_at = |index| {
            if let Some(&known) = heights().get(&index) {
                return Ok(known);
            }
            let commit = self.release(index)?.map(|it| Commit::load(objects, it.commit));
            let height = commit.transpose()?.map(|it| it.height);
            heights().insert(index, height);
            Ok::<_, Error>(height)
        };
        let found = self.search(|index| Ok(height_at(index)?.map(|it| it.cmp(&commit.height))))?;
        Ok(found.filter(|release| release.commit == commit.id))
    }

    fn release(&self, index: u64) -> Result<Option<Release>> {
        self.leaf(index).map(LogLeaf::into_release)
    }

    /// Finds a release by any value that ascends with the releases. `compare` is given a leaf's index,
    /// and gives nothing if that is no release. It starts from the end, so recent ones cost the fewest reads.
    fn search(&self, compare: impl Fn(u64) -> Result<Option<Ordering>>) -> Result<Option<Release>> {
        let (mut low, mut high, mut stride) = (0, self.size, 1_u64);
        while low < high {
            let probe = high.saturating_sub(stride).max(low.midpoint(high));
            let compared = |index| compare(index).map(|it| Some((index, it?))).transpose();
            match (low..=probe).rev().find_map(compared).transpose()? {
                Some((index, Ordering::Equal)) => return self.release(index),
                Some((index, Ordering::Greater)) => high = index,
                Some((_, Ordering::Less)) | None => low = probe + 1,
            }
            stride = stride.saturating_mul(2);
        }
        Ok(None)
    }

    /// The proof that a leaf is under the checkpoint, if it is yet.
    pub(crate) fn prove(&self, index: u64) -> Result<Option<tlog::Proof>> {
        let path = match &self.source {
            Source::Objects(_) => {
                merkle::inclusion_proof(&leaf_hashes(&self.texts(0..self.signed_size()?)?), index)
            }
            Source::Tiles(reader, _) => Some(reader.inclusion(index)?),
        };
        Ok(path
            .zip(self.checkpoint.clone())
            .map(|(path, checkpoint)| tlog::Proof::new(index, path, checkpoint)))
    }

    /// The site that it is read from, if it is tiled.
    pub(crate) fn site(&self) -> Option<&Arc<dyn Storage>> {
        if let Source::Tiles(_, site) = &self.source { Some(site) } else { None }
    }

    /// Rehashes every tile, if the log is tiled.
    pub(crate) fn audit(&self) -> Result<()> {
        if let Source::Tiles(reader, _) = &self.source { Ok(reader.audit()?) } else { Ok(()) }
    }
}
