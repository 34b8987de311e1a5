//! What a site's feed says of the leaves of its log that are not releases.

use attestory_pages::{Notice, counted};

use crate::model::{LogLeaf, Result, Withholding};
use crate::read::View;

/// The notices under the checkpoint, newest first. An erasure's notice names no id, since feed readers keep what they fetch.
pub(super) fn notices(view: &View) -> Result<Vec<Notice>> {
    let leaves =
        view.log_leaves().take(view.log.signed_size()? as usize).collect::<Result<Vec<_>>>()?;
    let is_same_request = |a: &LogLeaf, b: &LogLeaf| match (a, b) {
        (LogLeaf::Withheld(a), LogLeaf::Withheld(b)) => {
            (&a.created_at, &a.reason) == (&b.created_at, &b.reason)
        }
        _ => false,
    };
    // A change of key has no time of its own, and takes that of the leaf before it.
    let (mut notices, mut time, mut next) = (Vec::new(), String::new(), 0);
    for run in leaves.chunk_by(is_same_request) {
        let index = next;
        next += run.len() as u64;
        let (title, text) = match &run[0] {
            LogLeaf::Release(release) => {
                time.clone_from(&release.entry.created_at);
                continue;
            }
            LogLeaf::Retracted(it) => {
                time.clone_from(&it.created_at);
                (format!("{} is retracted", it.semver), it.to_string())
            }
            LogLeaf::Withheld(Withholding { created_at, reason, .. }) => {
                time.clone_from(created_at);
                let mut subjects =
                    Vec::from_iter(run.iter().cloned().filter_map(LogLeaf::into_withholding));
                subjects.dedup_by(|a, b| a.record().is_some() && a.record() == b.record());
                let files = subjects.iter().filter(|it| it.record().is_none()).count() as u64;
                let counts = [(subjects.len() as u64 - files, "record"), (files, "file")];
                let erased = Vec::from_iter(
                    counts.iter().filter(|it| it.0 > 0).map(|it| counted(it.0, it.1)),
                )
                .join(" and ");
                (
                    format!("{erased} erased"),
                    format!(
                        "The publisher has erased {erased} from every release: {reason}\nIf you keep a copy, erase there too. The table _withheld has the ids."
                    ),
                )
            }
            LogLeaf::KeyChange(_) => {
                let signer = view.keys.before(index + 1).signer().to_string();
                (
                    "a change of key".into(),
                    format!("The log has a new key. Releases are now signed by {signer}"),
                )
            }
            LogLeaf::Unknown(_) => continue,
        };
        notices.push(Notice { index, time: time.clone(), title, text });
    }
    notices.reverse();
    Ok(notices)
}
