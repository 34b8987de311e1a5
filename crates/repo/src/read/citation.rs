//! How to name and cite a version.

use attestory_pages::{About, Citation};

use super::history::Revision;
use super::version::Version;
use super::view::View;
use crate::model::Result;

/// A longer list of types makes no name.
const TYPES_IN_NAME: usize = 4;

impl Version {
    pub(crate) fn about(&self, default_name: &str) -> About {
        About::new(self.root.metadata.as_ref(), default_name)
    }
}

impl View {
    /// What to call a version that has no name: the log's origin if someone chose that, or else its public types.
    pub(crate) fn default_name(&self, version: &Version) -> String {
        let (origin, types) = (self.key().name(), &version.root.public.types);
        if !origin.contains(&self.collection) {
            return origin.into();
        } else if types.is_empty() {
            return "A data set".into();
        }
        let names = Vec::from_iter(types.keys().take(TYPES_IN_NAME).map(String::as_str)).join(", ");
        if types.len() > TYPES_IN_NAME { names + " and more" } else { names }
    }

    /// A sentence that names a revision, as found at `address`, in the form that a site's page has.
    pub fn citation(&self, revision: &Revision, address: &str) -> Result<String> {
        let Revision { version, commit, .. } = revision;
        let about = version.about(&self.default_name(version));
        let (number, time, date) = match self.release_of(commit)? {
            Some(it) => (it.entry.semver.to_string(), Some(it.entry.created_at.clone()), it.date()),
            None => (format!("commit {:.12}", commit.id), commit.time.clone(), self.as_of(commit)?),
        };
        Ok(Citation {
            about: &about,
            number,
            as_of: date.map(|it| it.day().into()),
            published: time.as_deref(),
            version: version.hash(),
            key: &self.key().to_string(),
            retraction: self.retraction_of(commit)?.map(|it| it.to_string()),
        }
        .to_text(address))
    }
}
