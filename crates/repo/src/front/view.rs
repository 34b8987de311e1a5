//! The methods of [`View`] and [`Version`] that need a layer above their own.

use std::io::Write;

use serde_json::Value;

use crate::maintain;
use crate::model::Result;
use crate::read::{Checked, Location, Revision, Version, View};
use crate::sync;

impl View {
    /// Checks the log, every commit, and every tree, record and file that they reach.
    pub fn check(&self) -> Result<Checked> {
        maintain::check(self)
    }

    /// The `collection.json` of §11.1, with the name and description that `version`'s metadata gives.
    pub fn underlay_collection(&self, version: Option<&Version>) -> Value {
        sync::underlay_collection(self, version)
    }

    /// Writes the releases, up to that of `last` or else all, as an Underlay repository with its
    /// signed log. It adds to one that it wrote before. Gives how many releases it has.
    pub fn export_underlay(
        &self,
        location: &Location,
        last: Option<&Revision>,
        with_private: bool,
    ) -> Result<usize> {
        sync::export_underlay(self, location, last, with_private)
    }
}

impl Version {
    /// Writes the Underlay pack of this version against `base`, or else of all that it reaches.
    /// It has the private set, unless this is [`public_only`](Self::public_only).
    pub fn write_underlay_pack(&self, base: Option<&Self>, out: &mut dyn Write) -> Result<()> {
        sync::write_underlay_pack(self, base, out)
    }
}
