//! How to cite a version.

use super::history::Revision;
use super::view::View;
use crate::model::Result;

impl View {
    /// A sentence that names a revision, as found at `address`, in the form that a site's page has.
    pub fn citation(&self, revision: &Revision, address: &str) -> Result<String> {
        let (metadata, release) =
            (&revision.version.root.metadata, self.release_of(&revision.commit)?);
        let text =
            |names: &[&str]| names.iter().find_map(|name| metadata.as_ref()?.get(*name)?.as_str());
        let author =
            text(&["author", "creator", "publisher"]).map_or(String::new(), |it| format!("{it}. "));
        let (number, time) = match release {
            Some(release) => (release.entry.semver.to_string(), Some(release.entry.created_at)),
            None => (format!("commit {:.12}", revision.commit.id), revision.commit.time.clone()),
        };
        let (name, day) = (
            text(&["name", "title"]).unwrap_or(self.key.name()),
            time.map_or(String::new(), |it| format!("{it:.10}. ")),
        );
        Ok(format!(
            "{author}{name}, {number} [data set]. {day}{address}. Version {}.",
            revision.version.hash()
        ))
    }
}
