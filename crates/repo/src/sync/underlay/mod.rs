//! Underlay's own forms: the repository layout (§11) and the Underlay pack (§11.2).

mod archive;
mod pack;
mod receive;
mod repository;
mod send;

use attestory_tree::Hash;

pub(crate) use self::archive::{export_underlay, underlay_collection};
pub(crate) use self::pack::{receive_underlay_pack, write_underlay_pack};
pub(crate) use self::repository::{Repository, receive_releases};
use crate::model::{CommitId, Result, Withholding};
use crate::read::{DataSet, View};
use crate::write::erase_arrivals;

/// An object's place in a repository, and its name in an Underlay pack.
#[derive(Clone, Copy, PartialEq, Eq)]
enum Object {
    Node,
    Body,
    Record,
    Schema,
    Root,
    PrivateSet,
    File,
}

impl Object {
    fn affixes(self) -> (&'static str, &'static str) {
        match self {
            Self::Node => ("nodes/", ""),
            Self::Body => ("bodies/", ".ndjson.gz"),
            Self::Record => ("records/", ".json.gz"),
            Self::Schema => ("schemas/", ".json"),
            Self::Root => ("roots/", ".json"),
            Self::PrivateSet => ("private/", ".json"),
            Self::File => ("files/", ""),
        }
    }

    fn path(self, hash: Hash) -> String {
        let (folder, extension) = self.affixes();
        format!("{folder}{hash}{extension}")
    }

    fn hash_in(self, path: &str) -> Option<Hash> {
        let (folder, extension) = self.affixes();
        path.strip_prefix(folder)?.strip_suffix(extension)?.parse().ok()
    }
}

/// The line that stands in a body for a record that is stored apart.
fn pointer(record: Hash) -> String {
    format!(r#"{{"$ref":"{record}"}}"#)
}

/// Underlay's forms say nothing of withholdings, so whatever a staged commit has under a closed id is
/// added to `erased`. This then fails as a race does, and the next attempt takes those rows as stubs.
fn check_for_withheld_ids(
    data_set: &DataSet,
    staged: &View,
    commit: CommitId,
    erased: &mut Vec<Withholding>,
) -> Result<()> {
    let closed = Vec::from_iter(
        staged.withholdings.get()?.all().iter().filter(|it| it.is_closed()).cloned(),
    );
    let news = erase_arrivals(data_set, staged, &[commit], &closed)?;
    if news.is_empty() {
        return Ok(());
    }
    erased.extend(news);
    Err(attestory_store::Error::Changed("the list of withholdings".into()).into())
}
