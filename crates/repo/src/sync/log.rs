//! Compares another copy's log with this one's.

use std::sync::Arc;

use attestory_tlog::{Note, Policy, TreeHead};

use crate::model::{Error, LogLeaf, Refs, Release, Result, Withholding};
use crate::read::{DataSet, Peer, View, check_leaves, head_of};

/// What a peer's log has beyond the one that is known, all of it checked.
#[derive(Default)]
pub(super) struct News {
    pub(super) texts: Vec<Arc<str>>,
    pub(super) checkpoint: Option<Note>,
    pub(super) releases: Vec<Release>,
    pub(super) withholdings: Vec<Withholding>,
    pub(super) notes: Vec<String>,
}

/// `view` and `refs` are the receiver's. If the logs disagree, `keeper` gets the evidence.
pub(super) fn news_from(peer: &Peer, view: &View, refs: &Refs, keeper: &DataSet) -> Result<News> {
    let (own, offered) = (&view.log, &peer.view.log);
    let is_owner = refs.salt.is_some() && refs.salt == peer.salt();
    let policy = if is_owner { Policy::default() } else { refs.policy()? };
    let (signed, own_signed) = (offered.signed_size()?, own.signed_size()?);
    if peer.refs.is_some()
        && own.size() == offered.size()
        && own.checkpoint.is_some()
        && own.checkpoint == offered.checkpoint
    {
        return Ok(News::default());
    }
    // Cosignatures are needed only on the checkpoint that this copy will rely on. They are not on
    // one that sealed leaves extend, nor on another data set's older one.
    let is_pending = peer.refs.is_none() && signed < offered.size();
    let policy = if is_pending || peer.refs.is_some() && signed <= own_signed {
        Policy::default()
    } else {
        policy
    };
    let head =
        offered.checkpoint.as_ref().map(|note| peer.view.keys.verify(note, &policy)).transpose()?;
    let head = head.map_or(TreeHead::of(&[]), |verified| verified.head);

    // An Underlay repository has no checkpoint, and so neither have its clones.
    let has_none = !refs.underlay_keys.is_empty() && own.checkpoint.is_none();
    // Only an owner reads a site beyond its checkpoint, as far as its own key has sealed it.
    let takes_all = is_owner || has_none || peer.refs.is_none();
    let known = own.texts(0..own.size())?;
    offered.take_known(&known)?;
    let texts = offered.texts(0..if takes_all { offered.size() } else { signed })?;
    if texts.get(..signed as usize).map(head_of) != Some(head) {
        return Err(Error::damaged("the checkpoint", "is not of this log"));
    }
    let parting = known.iter().zip(&texts).position(|(a, b)| a != b);
    let is_shorter = peer.refs.is_none() && signed < own_signed;
    if (parting.is_some() || is_shorter) && peer.view.keys.outranks(&view.keys) {
        let index = parting.unwrap_or(texts.len()) as u64;
        return Err(Error::Recovered { site: peer.name.clone(), index });
    }
    let what = match parting {
        Some(index) if view.keys.outranks(&peer.view.keys) => Some(format!(
            "from leaf {index} on it is signed by a key that the recovery key has retired, or by one that such a key named"
        )),
        Some(index) if !peer.view.keys.extends(&view.keys.before(texts.len() as u64)) => {
            Some(format!(
                "from leaf {index} on it lacks a change of key that has been seen, so a retired key has signed it"
            ))
        }
        Some(index) => Some(format!("history has been rewritten, from leaf {index} on")),
        None if is_shorter => Some(format!(
            "it has been rolled back, or is a stale copy: its checkpoint has size {signed}, and one of size {own_signed} has been seen"
        )),
        None => None,
    };
    if let Some(what) = what {
        let both = own.checkpoint.as_ref().zip(offered.checkpoint.as_ref());
        let evidence =
            both.map(|(own, offered)| keep_evidence(keeper, [own, offered])).transpose()?;
        return Err(Error::Fork { site: peer.name.clone(), what, evidence });
    }

    let texts = texts.get(known.len()..).unwrap_or_default().to_vec();
    // The keys that count are those in the log, whatever the peer's state says.
    let mut keys = view.keys.clone();
    LogLeaf::key_changes(own.size(), &texts)?
        .into_iter()
        .try_for_each(|change| keys.push(change))?;
    offered
        .checkpoint
        .iter()
        .try_for_each(|note| keys.verify(note, &Policy::default()).map(drop))?;
    let mut news = News {
        checkpoint: offered
            .checkpoint
            .clone()
            .filter(|_| signed > own_signed || peer.refs.is_none()),
        ..News::default()
    };
    for leaf in check_leaves(view, own.size(), &texts, view.latest_release()?)? {
        match leaf {
            LogLeaf::Release(release) => news.releases.push(*release),
            LogLeaf::Withheld(withholding) => news.withholdings.push(withholding),
            LogLeaf::Retracted(retraction) => news.notes.push(retraction.to_string()),
            LogLeaf::KeyChange(_) => {}
            LogLeaf::Unknown(kind) => news.notes.push(format!(
                "the log has a leaf of a kind that this version does not know: {kind}"
            )),
        }
    }
    news.notes.extend(keys.note_since(view.key()));
    Ok(News { texts, ..news })
}

/// Gives the folder that it keeps them in.
fn keep_evidence(data_set: &DataSet, checkpoints: [&Note; 2]) -> Result<String> {
    let storage = data_set.store.storage();
    for note in checkpoints {
        let TreeHead { size, root } = note.checkpoint()?.head;
        let path = format!("evidence/{size}-{:.12}.checkpoint", attestory_tree::Hash(root));
        storage.write(&path, note.to_string().as_bytes())?;
    }
    Ok(storage.locate("evidence"))
}
