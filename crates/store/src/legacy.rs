//! What is particular to stores of an older format.
//!
//! Every object says how it is stored, so most of them need nothing: the first commit writes the
//! state in the newest format, and the old objects stay as they are.

use crate::{Layout, Snapshot};

impl<R> Snapshot<R> {
    /// Whether the next commit must also store every object again. Format 1 compressed a site with
    /// zstd, and a newer state promises browsers that there is none.
    pub fn must_be_upgraded(&self) -> bool {
        self.layout == Layout::WebColumns && self.oldest_format() == 1
    }
}
