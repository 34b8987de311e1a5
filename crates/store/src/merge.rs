//! Merges layers into one: to keep their number small, and to drop objects.

use std::collections::HashSet;

use crate::index::Entry;
use crate::layer::{Layer, LayerWriter, Segment};
use crate::layers::{self, LayerReader};
use crate::read_ahead::ReadAhead;
use crate::{Cancel, Key, Result};

/// A lookup that misses tries each layer's index.
const MAX_LAYERS: usize = 8;

/// Where the layers that are due to be merged start, if there are too many.
///
/// A layer joins only if it is not much larger than those after it together, so each byte is
/// copied a logarithmic number of times.
pub(crate) fn due(layers: &[Layer]) -> Option<usize> {
    let work = |layer: &Layer| {
        let small = layer.segments.iter().filter(|segment| segment.is_small());
        layer.shape().bytes() + small.map(|segment| segment.bytes).sum::<u64>()
    };
    let mut start = layers.len().checked_sub(2).filter(|_| layers.len() > MAX_LAYERS)?;
    let is_worth_it = |start: usize| {
        work(&layers[start - 1]) <= 2 * layers[start..].iter().map(work).sum::<u64>()
    };
    while start > 0 && (start >= MAX_LAYERS || is_worth_it(start)) {
        start -= 1;
    }
    Some(start)
}

/// Writes one layer with the objects of `layers` that `keep` accepts.
///
/// A segment is taken over as it stands only if it is large and all of it is still wanted. So no
/// segment ever holds bytes that its index does not list, which erasure depends on.
pub(crate) fn merge(
    files: &ReadAhead,
    layers: &[Layer],
    keep: &dyn Fn(&Key) -> bool,
    cancel: &Cancel,
    writer: &mut LayerWriter,
) -> Result<Option<Layer>> {
    let (mut newer, mut to_copy) = (HashSet::new(), Vec::<(&Segment, Vec<Entry>)>::new());
    for layer in layers.iter().rev() {
        let mut entries = LayerReader::new(layer.clone()).entries(files)?;
        entries.retain(|entry| !newer.contains(&entry.key) && keep(&entry.key));
        newer.extend(entries.iter().map(|entry| entry.key));
        entries.sort_unstable_by_key(|entry| (entry.segment, entry.offset));
        for entries in entries.chunk_by(|a, b| a.segment == b.segment).rev() {
            let segment = &layer.segments[entries[0].segment as usize];
            let wanted: u64 = entries.iter().map(|entry| u64::from(entry.length)).sum();
            if wanted == segment.bytes && !segment.is_small() {
                writer.adopt(segment.clone(), entries.into());
            } else {
                to_copy.push((segment, entries.into()));
            }
        }
    }
    for (segment, entries) in to_copy.into_iter().rev() {
        cancel.check()?;
        let bytes = layers::read(files, &segment.name, segment.bytes, 0..segment.bytes)?;
        for entry in entries {
            let block = &bytes[entry.offset as usize..][..entry.length as usize];
            writer.append(entry.key, entry.number, entry.cost, block)?;
        }
    }
    writer.finish()
}
