//! Reads the downloads that version 0.1.0 wrote.

use crate::model::{LogLeaf, Result};
use crate::read::View;

/// The readme's last line as it was written then.
pub(super) fn former_withheld_line(view: &View) -> Result<String> {
    let leaves = view.log.leaves().collect::<Result<Vec<_>>>()?;
    let count = leaves.iter().filter(|leaf| matches!(leaf, LogLeaf::Withheld(_))).count();
    Ok(format!("Withholdings in the log: {count}.\n"))
}
