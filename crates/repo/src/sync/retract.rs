//! `retract`: a notice on the home site or the server, and then on each copy of the site.

use attestory_formats::advice::step;
use attestory_formats::advise;

use super::hosted::publish_there;
use crate::model::{Error, Result, Retraction};
use crate::publish::{PublishOptions, RetractionRequest};
use crate::read::{DataSet, Location};

/// What a retraction did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Retracted {
    /// The notice. If the release had been retracted already, it is the earlier one.
    pub retraction: Retraction,
    /// The sites that have it.
    pub sites: Vec<String>,
    /// What the user should know, a sentence each.
    pub notes: Vec<String>,
}

/// `site` is the home site or the server, if that is not the one that is remembered.
pub(crate) fn retract(
    data_set: &DataSet,
    site: Option<&Location>,
    rev: &str,
    reason: &str,
) -> Result<Retracted> {
    let view = data_set.view()?;
    let commit = view.resolve(rev)?.commit;
    let release = view
        .release_of(&commit)?
        .ok_or_else(|| Error::NotReleased(format!("commit {:.12}", commit.id)))?;
    let retraction =
        Some(RetractionRequest { semver: release.entry.semver, reason: reason.into() });
    let options = PublishOptions { no_release: true, ..PublishOptions::default() };
    let mut published = publish_there(
        data_set,
        &PublishOptions { retraction, site: site.cloned(), ..options.clone() },
    )?;

    let data_set = &data_set.past_cancelling();
    for copy in &data_set.snapshot()?.refs().copies {
        let copied = copy.parse().and_then(|site| {
            publish_there(data_set, &PublishOptions { site: Some(site), ..options.clone() })
        });
        match copied {
            Ok(_) => published.sites.push(copy.clone()),
            Err(error) => {
                let fact = format!("the copy at {copy} lacks the notice: {error}");
                let note = advise!("{}; {} brings it", fact, step("publish").on(copy));
                published.notes.push(note.worded(&*data_set.wording));
            }
        }
    }
    let retraction = data_set.view()?.retraction(&release)?;
    let retraction =
        retraction.ok_or_else(|| Error::damaged("the server", "has not logged the retraction"))?;
    Ok(Retracted { retraction, sites: published.sites, notes: published.notes })
}
