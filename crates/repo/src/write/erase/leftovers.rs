//! Finds withheld data that is still stored.

use std::collections::BTreeSet;

use attestory_store::Kind;

use super::amend::{Amendment, amend_withholdings};
use super::legacy::versions_from_before_withholding;
use super::search::Found;
use crate::model::{Error, Result, Withholding};
use crate::read::DataSet;

impl Amendment {
    /// The stored versions of withheld records, but for data that came later under their ids.
    pub(super) fn leftovers(&self) -> Result<Vec<Found>> {
        let is_listed = |found: &Found| self.list.find(&found.hash).is_some();
        let (mut leftovers, unlisted): (Vec<_>, _) =
            self.search(self.list.all().iter())?.into_iter().partition(is_listed);
        leftovers.extend(versions_from_before_withholding(self, unlisted)?);
        Ok(leftovers)
    }
}

/// A sentence for each withheld record or file whose data is still stored.
pub(crate) fn describe_leftovers(data_set: &DataSet) -> Result<BTreeSet<String>> {
    let amendment = Amendment::new(data_set)?;
    let (list, mut sentences) = (&amendment.list, BTreeSet::new());
    let is_unswept = amendment.snapshot.refs().may_have_leftovers();
    for found in amendment.leftovers()? {
        if found.data.is_some() && (is_unswept || list.find(&found.hash).is_some()) {
            let Withholding { slug, .. } = &found.withholding;
            let id = found.withholding.named_id().unwrap_or_default();
            sentences.insert(Error::still_stored(slug.as_deref().unwrap_or(""), id).to_string());
        }
    }
    for &hash in list.all().iter().filter(|it| it.record().is_none()).flat_map(|it| &it.hashes) {
        if amendment.view.objects.contains(&Kind::File.key(hash))? {
            sentences.insert(Error::file_still_stored(hash).to_string());
        }
    }
    Ok(sentences)
}

/// Erases any withheld data that is still stored, if the state says that there may be some.
pub(crate) fn erase_leftovers(data_set: &DataSet) -> Result<()> {
    amend_withholdings(data_set, |_| Ok(())).map(drop)
}
