//! The publisher's signature on a log's head, before that head has won its place.
//!
//! Two publishers may race with different leaves. If each signed a checkpoint, the loser's would be
//! a signed fork. So each signs this text, which cannot be read as a checkpoint, and only the one
//! that is swapped into the site's state goes on to get a checkpoint.

use attestory_tlog::{Note, Signer, TreeHead, Verifier};
use attestory_tree::Hash;

use super::error::Result;

pub(crate) fn seal(signer: &Signer, head: TreeHead) -> Result<Note> {
    let text = format!(
        "attestory pending {} {} {}\n",
        signer.verifier().name(),
        head.size,
        Hash(head.root)
    );
    Ok(signer.sign(&text)?)
}

/// The head that `key` vouches for in a seal. A copy of a site is written without the signing key,
/// so its seal is the checkpoint itself.
pub(crate) fn open_seal(seal: &str, key: &Verifier) -> Option<TreeHead> {
    let note: Note = seal.parse().ok()?;
    note.signature_by(key).ok()??;
    if let Ok(checkpoint) = note.checkpoint() {
        return (checkpoint.origin == key.name()).then_some(checkpoint.head);
    }
    let fields = note.text().strip_prefix("attestory pending ")?.strip_prefix(key.name())?;
    let (size, root) = fields.trim().split_once(' ')?;
    Some(TreeHead { size: size.parse().ok()?, root: root.parse::<Hash>().ok()?.0 })
}
