//! Sorted streams of rows: aligning them with leaves, sorting them, and the changes between them.

mod align;
mod block;
mod changes;
mod differences;
mod entries;
mod matcher;
mod parts;
mod records;
mod slot;
mod sort;
mod sorted;
mod stash;

pub(crate) use self::align::{BATCH_BYTES, Batch, Coverage, Ids, batches};
pub(crate) use self::block::Block;
pub(crate) use self::changes::{Changes, KEPT_OUT, ReferenceChanges, References};
pub(crate) use self::differences::SlotChange;
pub(crate) use self::entries::{
    added_ids, change_entries, entries, entries_among, ids_in, marked_ids, put_entries, rows_of,
    secret_ids_in,
};
pub(crate) use self::matcher::Matcher;
pub(crate) use self::parts::{IdRange, Stretch};
pub(crate) use self::records::{Loaded, Records, Span, ids_between, rows_among};
pub(crate) use self::slot::{REMEMBERED, Slot};
pub(crate) use self::sort::Sorter;
pub(crate) use self::sorted::{REMOVAL, RowSource, Sorted, Unsorted};
pub(crate) use self::stash::Stash;
