//! The tree state, which says how much of a log is committed, and what to do with the rest.

use crate::store::read_note;
use crate::text::decimal;
use crate::{Error, Layout, Result, Tile, TileSource, TileStore, TreeHead, checkpoint};

const STATE_PATH: &str = ".state/treeState";
/// The head of a checkpoint that has been signed and perhaps shown to witnesses, but not stored.
pub(crate) const SIGNING_PATH: &str = ".state/signing";

/// Files that an interrupted write left past the tree state, moved aside when the log was opened.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Quarantined {
    /// Where they are now: `.state/torn-<utc>`.
    pub folder: String,
    /// Their old paths.
    pub paths: Vec<String>,
}

pub(crate) fn write_state(store: &impl TileStore, head: &TreeHead) -> Result<()> {
    write_head(store, STATE_PATH, head)
}

pub(crate) fn write_head(store: &impl TileStore, path: &str, head: &TreeHead) -> Result<()> {
    store.put(path, format!("{}\n{}\n", head.size, const_hex::encode(head.root)).as_bytes())
}

fn parse_state(bytes: &[u8]) -> Option<TreeHead> {
    let (size, root) = str::from_utf8(bytes).ok()?.strip_suffix('\n')?.split_once('\n')?;
    Some(TreeHead { size: decimal(size)?, root: const_hex::decode_to_array(root).ok()? })
}

/// The largest head that has been signed, whether or not its checkpoint was then stored.
pub(crate) fn signed_head(source: &impl TileSource) -> Result<Option<TreeHead>> {
    let signing = source.get(SIGNING_PATH, 1 << 16)?.as_deref().and_then(parse_state);
    let stored = read_note(source, checkpoint::PATH)?.map(|note| note.checkpoint()).transpose()?;
    Ok(signing.into_iter().chain(stored.map(|it| it.head)).max_by_key(|head| head.size))
}

/// The committed head, and whether it had to be recovered from the checkpoint because the tree
/// state is lost, unreadable or behind. `None` if there is neither file.
pub(crate) fn committed_head(source: &impl TileSource) -> Result<Option<(TreeHead, bool)>> {
    // Read in this order, so that a writer at work cannot make the state seem to be behind.
    let signed = signed_head(source)?;
    let stored = source.get(STATE_PATH, 1 << 16)?;
    match (stored.as_deref().and_then(parse_state), signed) {
        (Some(state), signed) if signed.is_none_or(|it| it.size <= state.size) => {
            Ok(Some((state, false)))
        }
        (_, Some(signed)) => Ok(Some((signed, true))),
        _ if stored.is_some() => Err(lost_state()),
        _ => Ok(None),
    }
}

/// Refuses a tree state that recovery would pass over. Tessera's, which is JSON, is no damage.
pub(crate) fn check_state(source: &impl TileSource) -> Result<()> {
    let is_tesseras = |bytes: &[u8]| {
        serde_json::from_slice::<serde_json::Value>(bytes)
            .is_ok_and(|it| it["size"].is_u64() && it["root"].is_string())
    };
    let is_passed_over = committed_head(source)?.is_some_and(|(_, recovered)| recovered);
    match source.get(STATE_PATH, 1 << 16)? {
        Some(bytes) if is_passed_over && !is_tesseras(&bytes) => {
            Err(Error::damaged(STATE_PATH, "is unreadable, or behind the checkpoint"))
        }
        _ => Ok(()),
    }
}

pub(crate) fn lost_state() -> Error {
    Error::damaged(
        STATE_PATH,
        "is missing or unreadable, and there is no checkpoint to recover from",
    )
}

/// Moves aside every file under `tile/` that neither this tree nor an earlier one can need.
pub(crate) fn quarantine(store: &impl TileStore, layout: Layout) -> Result<Option<Quarantined>> {
    let belongs = |tile: Tile| {
        let current = layout.tile(tile.level, tile.index);
        current.is_some_and(|now| now == tile || tile.width < now.width && !now.is_full())
    };
    let mut paths = store.list("tile")?;
    paths.retain(|path| !Tile::parse(path).is_some_and(belongs));
    if paths.is_empty() {
        return Ok(None);
    }
    // Two recoveries within a second must not overwrite each other's files.
    let name = format!(".state/torn-{}", jiff::Timestamp::now().strftime("%Y%m%dT%H%M%SZ"));
    let mut folder = name.clone();
    for attempt in 2.. {
        if store.list(&folder)?.is_empty() {
            break;
        }
        folder = format!("{name}-{attempt}");
    }
    paths.iter().try_for_each(|path| store.rename(path, &format!("{folder}/{path}")))?;
    Ok(Some(Quarantined { folder, paths }))
}
