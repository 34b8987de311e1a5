//! Merges layers into one: to keep their number small, and to drop objects.

use crate::index::Entry;
use crate::layer::{Layer, LayerWriter, Segment};
use crate::layer_reader::{LayerReader, newest_entries};
use crate::layers::Fixed;
use crate::{Cancel, Key, Result};

/// Where the layers that are due to be merged start, if there are more than `most`.
///
/// A layer joins only if it is not much larger than those after it together. The allowed ratio
/// grows with the store, so that `most` layers can hold it all and each byte is copied few times.
pub(crate) fn due(layers: &[Layer], most: usize) -> Option<usize> {
    let work = |layer: &Layer| {
        let small = layer.segments.iter().filter(|segment| segment.is_small());
        layer.shape().bytes() + small.map(|segment| segment.bytes).sum::<u64>()
    };
    let mut start = layers.len().checked_sub(2).filter(|_| layers.len() > most)?;
    let work_from = |start: usize| layers[start..].iter().map(work).sum::<u64>() as f64;
    let ratio = (work_from(0) / work_from(start + 1)).powf(1.0 / most as f64).max(2.0);
    let is_worth_it = |start: usize| work(&layers[start - 1]) as f64 <= ratio * work_from(start);
    while start > 0 && (start >= most || is_worth_it(start)) {
        start -= 1;
    }
    Some(start)
}

/// The blocks that are kept of one old segment.
#[derive(Clone, Default)]
struct Kept {
    /// Each block's offset in the old segment, with its length at first, and then its new offset.
    blocks: Vec<(u32, u32)>,
    /// The position of the new segment that has them.
    segment: u32,
}

impl Kept {
    fn bytes(&self) -> u64 {
        self.blocks.iter().map(|&(_, length)| u64::from(length)).sum()
    }

    fn adopt(&mut self, segment: &Segment, writer: &mut LayerWriter) {
        self.segment = writer.adopt(segment.clone());
        self.blocks.iter_mut().for_each(|(offset, new)| *new = *offset);
    }

    fn copy(&mut self, from: &LayerReader, segment: &Segment, to: &mut LayerWriter) -> Result<()> {
        if self.bytes() > segment.bytes {
            return Err(from.damaged_at(&from.layer.index[0], 0));
        }
        let bytes = from.read(&segment.name, segment.bytes, 0..segment.bytes)?;
        let mut next;
        (self.segment, next) = to.make_room(self.bytes() as usize)?;
        for (offset, length) in &mut self.blocks {
            to.extend(&bytes[*offset as usize..][..*length as usize]);
            next += std::mem::replace(length, next);
        }
        Ok(())
    }

    /// The entry in the new layer, if its block is kept.
    fn moved(&self, entry: Entry) -> Option<Entry> {
        let at = self.blocks.binary_search_by_key(&entry.offset, |&(offset, _)| offset).ok()?;
        Some(Entry { segment: self.segment, offset: self.blocks[at].1, ..entry })
    }
}

/// Writes one layer with the objects of `layers` that `keep` accepts. It reads their indexes twice,
/// and holds eight bytes for each block.
///
/// A segment is taken over as it stands only if it is large and all of it is still wanted. So no
/// segment ever holds bytes that its index does not list, which erasure depends on.
pub(crate) fn merge(
    layers: &[Layer],
    keep: &dyn Fn(&Key) -> Result<bool>,
    cancel: &Cancel,
    writer: &mut LayerWriter,
) -> Result<Option<Layer>> {
    let readers = Fixed::new(writer.storage.clone(), layers).readers;
    let mut kept = Vec::from_iter(layers.iter().map(|it| vec![Kept::default(); it.segments.len()]));
    for listed in newest_entries(&readers) {
        let (layer, entry) = listed?;
        let blocks = &mut kept[layer][entry.segment as usize].blocks;
        blocks.extend(keep(&entry.key)?.then_some((entry.offset, entry.length)));
    }
    let mut to_copy = Vec::new();
    for (reader, kept) in readers.iter().zip(&mut kept) {
        for (segment, kept) in reader.layer.segments.iter().zip(kept) {
            kept.blocks.sort_unstable();
            if kept.bytes() == segment.bytes && !segment.is_small() {
                kept.adopt(segment, writer);
            } else if !kept.blocks.is_empty() {
                to_copy.push((reader, segment, kept));
            }
        }
    }
    for (reader, segment, kept) in to_copy {
        cancel.check()?;
        kept.copy(reader, segment, writer)?;
    }
    writer.finish_with(newest_entries(&readers).filter_map(|listed| {
        listed.map(|(layer, entry)| kept[layer][entry.segment as usize].moved(entry)).transpose()
    }))
}
