//! Releases as plain files, for readers without the tool: `latest/`, `changes/` and `releases/`.
//!
//! The last line of `latest/README.txt` counts the withheld versions that the files were written
//! without. Whenever the log has another count, all of them are removed before any is written.

mod audit;
mod files;
mod ledger;
mod legacy;
mod names;

use std::collections::BTreeSet;

use attestory_pages::{OWN_MARK, file_size};
use attestory_store::storage::Storage;

pub(crate) use self::audit::check_downloads;
use self::files::FileWriter;
use self::ledger::Written;
pub use self::ledger::public_address;
pub(super) use self::ledger::{Ledger, PageSettings};
use self::names::{CHANGES, LATEST, RELEASES, present_on};
use super::gate::Gate;
use super::site::Site;
use crate::model::{Release, Result};
use crate::read::View;

const README: &str = "latest/README.txt";
const README_START: &str = "These files have the public records of";
const MAX_README_BYTES: u64 = 16 << 20;
/// It shows that a site keeps downloads even if `latest/` and the ledger have been removed.
const ARCHIVE_NOTE: &str = "changes/README.txt";
const BEING_WRITTEN: &str = "These files are being written.\n";
/// Cloudflare Pages takes no larger file.
const COMMON_LIMIT_BYTES: u64 = 25 << 20;

pub(super) struct Downloads<'a> {
    site: &'a dyn Storage,
    view: &'a View,
    /// Oldest first. There is at least one.
    releases: &'a [Release],
    /// The one that `latest/` has.
    latest: Option<&'a Release>,
    /// Whether it had downloads before this publish.
    kept_any: bool,
    ledger: Ledger,
    /// The ledger and the readme as the site has them.
    stored: Ledger,
    readme: Option<String>,
    present: BTreeSet<String>,
}

/// Downloads that are written together.
enum Group<'a> {
    Latest(&'a Release),
    Changes(&'a Release, &'a Release),
    Whole(&'a Release),
}

impl Group<'_> {
    fn name(&self) -> String {
        match self {
            Self::Latest(_) => LATEST.into(),
            Self::Changes(_, new) => format!("{CHANGES}/{}", new.entry.semver),
            Self::Whole(release) => format!("{RELEASES}/{}", release.entry.semver),
        }
    }
}

/// The release that a site presents: the last that has not been retracted, or if all have, the last.
pub(super) fn presented<'a>(view: &View, releases: &'a [Release]) -> Result<Option<&'a Release>> {
    let retracted = view.retracted()?;
    Ok(releases.iter().rfind(|it| !retracted.contains(&it.entry.semver)).or(releases.last()))
}

impl<'a> Downloads<'a> {
    pub(super) fn open(
        site: &'a Site,
        view: &'a View,
        releases: &'a [Release],
        settings: &PageSettings,
    ) -> Result<Self> {
        let site = &**site.storage();
        let (stored, readme) = (Ledger::read(site)?, read_readme(site)?);
        let mut ledger = stored.clone();
        let kept_any = readme.is_some() || stored.keeps_downloads || has_archive_note(site)?;
        ledger.keeps_downloads = kept_any;
        ledger.take_settings(settings);
        let present = match kept_any || ledger.keeps_downloads {
            true => present_on(site, view, releases)?,
            false => BTreeSet::new(),
        };
        let latest = presented(view, releases)?;
        Ok(Self { site, view, releases, latest, kept_any, ledger, stored, readme, present })
    }

    pub(super) fn ledger(&self) -> &Ledger {
        &self.ledger
    }

    fn wanted_groups(&self) -> Vec<Group<'a>> {
        let (releases, ledger) = (self.releases, &self.ledger);
        let latest = self.latest.filter(|_| ledger.keeps_downloads).map(Group::Latest);
        let changes = releases.windows(2).filter(|_| ledger.keeps_downloads);
        let whole =
            releases.iter().filter(|_| ledger.keeps_downloads && ledger.keeps_every_release);
        let changes = changes.map(|pair| Group::Changes(&pair[0], &pair[1]));
        latest.into_iter().chain(changes).chain(whole.map(Group::Whole)).collect()
    }

    fn finished_readme(&self) -> Result<String> {
        let entry = self.latest.map(|it| &it.entry);
        let release =
            entry.map_or(String::new(), |it| format!("{}, {}", it.semver, it.version_hash));
        Ok(format!(
            "{README_START} {release}.\n\
             Where a type has NDJSON too, that is exact, and its CSV is not: there an empty string or a null is an\n\
             empty cell, and text that a spreadsheet would run as a formula has an apostrophe before it.\n{}",
            withheld_line(self.view)?
        ))
    }

    fn set_readme(&mut self, text: String) -> Result<()> {
        if self.readme.as_ref() != Some(&text) {
            self.site.write(README, text.as_bytes())?;
        }
        self.readme = Some(text);
        Ok(())
    }

    fn store_ledger(&mut self) -> Result<()> {
        if self.ledger != self.stored {
            self.ledger.write(self.site)?;
            self.stored = self.ledger.clone();
        }
        Ok(())
    }

    /// Removes every download if any may have a withheld record, and says whether the site's page may
    /// link to downloads that are gone.
    pub(super) fn remove_outdated(&mut self) -> Result<bool> {
        let last_line = withheld_line(self.view)?;
        let is_outdated = !self.readme.as_ref().is_some_and(|it| it.ends_with(&last_line));
        if is_outdated {
            self.ledger.groups.clear();
            self.remove_unlisted()?;
        } else if self.readme != Some(self.finished_readme()?) {
            self.ledger.groups.remove(LATEST);
        }
        Ok(is_outdated && self.kept_any)
    }

    /// Removes the files that the ledger does not offer.
    fn remove_unlisted(&mut self) -> Result<()> {
        let offered =
            self.ledger.groups.values().flatten().filter(|it| self.ledger.allows(it.bytes));
        let offered = BTreeSet::from_iter(offered.map(|it| it.path.clone()));
        self.present.difference(&offered).try_for_each(|path| self.site.delete(path))?;
        self.present.retain(|path| offered.contains(path));
        Ok(())
    }

    /// Makes the site have just the downloads that it should, and gives notes for the user.
    pub(super) fn write_missing(&mut self) -> Result<Vec<String>> {
        let wanted = self.wanted_groups();
        let names = BTreeSet::from_iter(wanted.iter().map(Group::name));
        let mut groups = std::mem::take(&mut self.ledger.groups);
        let is_there =
            |it: &Written| !self.ledger.allows(it.bytes) || self.present.contains(&it.path);
        groups.retain(|name, files| names.contains(name) && files.iter().all(is_there));
        self.ledger.groups = groups;

        let missing =
            Vec::from_iter(wanted.iter().filter(|it| !self.ledger.groups.contains_key(&it.name())));
        let (gate, mut notes) = (Gate::new(self.view)?, Vec::new());
        if !missing.is_empty() {
            // A ledger that lists a file must never outlast the readme that it was written under.
            self.store_ledger()?;
            self.set_readme(format!("{BEING_WRITTEN}{}", withheld_line(self.view)?))?;
        }
        if !missing.is_empty() && !has_archive_note(self.site)? {
            let text = format!(
                "{OWN_MARK}. Each file here has a row for each field that a release changed.\n"
            );
            self.site.write(ARCHIVE_NOTE, text.as_bytes())?;
        }
        for group in missing {
            let files = self.write_group(group, &gate)?;
            notes.extend(files.iter().filter_map(|it| self.size_note(it)));
            self.ledger.groups.insert(group.name(), files);
        }
        self.remove_unlisted()?;
        self.store_ledger()?;
        if self.ledger.keeps_downloads {
            self.set_readme(self.finished_readme()?)?;
        } else if self.kept_any {
            self.site.delete(ARCHIVE_NOTE)?;
            self.readme.iter().try_for_each(|_| self.site.delete(README))?;
        }
        notes.truncate(5);
        Ok(notes)
    }

    fn write_group(&self, group: &Group<'_>, gate: &Gate) -> Result<Vec<Written>> {
        let writer = FileWriter { site: self.site, view: self.view, ledger: &self.ledger, gate };
        let public = |release: &Release| self.view.public_version(release);
        match *group {
            Group::Latest(release) => writer.tables(LATEST, &public(release)?, true),
            Group::Whole(release) => writer.tables(&group.name(), &public(release)?, false),
            Group::Changes(old, new) => {
                Ok(vec![writer.changes(group.name() + ".csv", &public(old)?, &public(new)?)?])
            }
        }
    }

    fn size_note(&self, Written { path, bytes, .. }: &Written) -> Option<String> {
        let size = file_size(*bytes);
        if !self.ledger.allows(*bytes) {
            return Some(format!(
                "{path} is left out, since at {size} it is over the site's limit"
            ));
        }
        (self.ledger.max_download_bytes.is_none() && *bytes > COMMON_LIMIT_BYTES).then(|| {
            format!("{path} is {size}, which some hosts refuse; a limit on the size of downloads would leave it out")
        })
    }
}

impl Site {
    /// Makes the next publish write the downloads again, if the site keeps any.
    pub(super) fn forget_downloads(&self) -> Result<()> {
        if read_readme(&**self.storage())?.is_some() {
            self.storage().write(README, BEING_WRITTEN.as_bytes())?;
        }
        Ok(())
    }
}

/// The site's `latest/README.txt`, unless the publisher has put another there.
fn read_readme(site: &dyn Storage) -> Result<Option<String>> {
    let text = site
        .read(README, MAX_README_BYTES)?
        .map(|it| String::from_utf8_lossy(&it.bytes).into_owned());
    Ok(text.filter(|it| it.starts_with(README_START) || it.starts_with(BEING_WRITTEN.trim_end())))
}

fn has_archive_note(site: &dyn Storage) -> Result<bool> {
    let file = site.read(ARCHIVE_NOTE, MAX_README_BYTES)?;
    Ok(file.is_some_and(|it| it.bytes.starts_with(OWN_MARK.as_bytes())))
}

/// The last line of the readme, which changes whenever the downloads must lose a record.
fn withheld_line(view: &View) -> Result<String> {
    Ok(format!("Withheld versions in the log: {}.\n", view.log.withholdings()?.hash_count()))
}
