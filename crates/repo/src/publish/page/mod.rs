//! What a site shows to people: its page, explorer, feed, data package and downloads.
//!
//! No reader of the data depends on any of it, so it is written last.

mod figures;
mod notices;
mod overview;
mod types;

use attestory_pages::{
    Notice, OWN_MARK, PAGE_DURING_ERASURE, SitePage, explorer_file, explorer_files, has_first_row,
};
use attestory_tlog::Policy;

use self::figures::FIGURES;
pub use self::figures::ReleaseFigures;
pub use self::overview::Overview;
pub use self::types::{grid_of, types_of};
use super::downloads::{Downloads, Ledger, PageSettings, presented};
use super::gate::Gate;
use super::site::Site;
use crate::model::{Result, Withholding, Withholdings};
use crate::read::{Location, View, read_checkpoint};

const PAGE: &str = "index.html";
const MAX_OWN_FILE_BYTES: u64 = 256 << 20;

impl Site {
    /// Shows the last release under the checkpoint that `view` has, and gives notes for the user.
    pub(super) fn write_page_and_downloads(
        &self,
        view: &View,
        settings: &PageSettings,
    ) -> Result<Vec<String>> {
        let storage = self.storage();
        let mut shown = self.whole_view(view)?;
        loop {
            let notes = self.show_last_release(&shown, settings)?;
            // If another publisher has overtaken this one, what was just written may show a record
            // that it has erased. So all is written again from the site's newest release.
            if read_checkpoint(&**storage)?.map(|(note, _)| note.text().to_owned())
                == shown.log.checkpoint.as_ref().map(|it| it.text().into())
            {
                return Ok(storage.purge().map(|()| notes)?);
            }
            self.forget_downloads()?;
            shown = self.own_view(view)?;
        }
    }

    /// The site as a reader with the first key of `view` has it.
    fn own_view(&self, view: &View) -> Result<View> {
        let policy = Policy::of_log(view.keys.first().clone());
        View::of_site(&Location::Storage(self.storage().clone()), &policy)
    }

    /// A view that has every release, which a partial clone's does not.
    fn whole_view(&self, view: &View) -> Result<View> {
        if view.is_partial { self.own_view(view) } else { Ok(view.clone()) }
    }

    /// Removes the downloads, and the page if it shows a withheld record. This is quick, and the
    /// publish then writes both again.
    pub(super) fn withdraw_page_and_downloads(
        &self,
        view: &View,
        withheld: &Withholdings,
    ) -> Result<()> {
        let page = self.storage().read(PAGE, MAX_OWN_FILE_BYTES)?;
        let page = String::from_utf8_lossy(page.as_ref().map_or(&[], |it| &it.bytes));
        let mut records = withheld.all().iter().filter_map(Withholding::record);
        if records.any(|(slug, id)| has_first_row(&page, slug, id)) {
            self.storage().write(PAGE, PAGE_DURING_ERASURE.as_bytes())?;
        }
        let view = self.whole_view(view)?;
        let releases = view.releases().collect::<Result<Vec<_>>>()?;
        Downloads::open(self, &view, &releases, &PageSettings::default())?
            .remove_outdated()
            .map(drop)
    }

    fn show_last_release(&self, view: &View, settings: &PageSettings) -> Result<Vec<String>> {
        let (storage, signed) = (self.storage(), view.log.signed_size()?);
        let mut releases = view.releases().collect::<Result<Vec<_>>>()?;
        releases.retain(|it| it.index < signed);
        let Some(last) = presented(view, &releases)? else { return Ok(Vec::new()) };
        let notices = notices::notices(view)?;

        // What may show an erased record goes before anything slow is started, or can fail.
        let mut downloads = Downloads::open(self, view, &releases, settings)?;
        let are_outdated = downloads.remove_outdated()?;
        let overview = Overview::of(view, last, &ReleaseFigures::on_site(&**storage)?, usize::MAX)?;
        Gate::new(view)?.check_page(&overview.version, &overview.first_records)?;
        if are_outdated {
            self.write_pages(&overview, &notices, downloads.ledger())?;
        }
        let written = downloads.write_missing();
        let mut notes = self.write_pages(&overview, &notices, downloads.ledger())?;
        notes.extend(written?);
        let figures = format!("{}\n", serde_json::json!(overview.figures()));
        storage.write(FIGURES, figures.as_bytes())?;
        Ok(notes)
    }

    fn write_pages(
        &self,
        overview: &Overview,
        notices: &[Notice],
        ledger: &Ledger,
    ) -> Result<Vec<String>> {
        let mut overview = overview.page();
        overview.notices = notices.into();
        for of_type in &mut overview.types {
            of_type.downloads = ledger.latest_of(&of_type.slug);
        }
        let page = SitePage {
            overview: &overview,
            address: ledger.url.as_deref(),
            with_changes: ledger.with_changes(),
            release_files: ledger.release_files(),
        };
        self.storage().write(PAGE, page.to_html().as_bytes())?;

        let mut files = vec![("feed.xml", page.feed()), ("datapackage.json", page.data_package())];
        let of_explorer = |name| Some((name, explorer_file(name, &overview.key)?));
        files.extend(explorer_files().into_iter().filter_map(of_explorer));
        files.extend((!self.storage().is_remote()).then(|| (".gitattributes", git_attributes())));
        let mut notes = Vec::new();
        for (path, text) in files {
            if !self.write_own(path, &text)? && path != ".gitattributes" {
                let path = self.storage().locate(path);
                notes.push(format!("{path} is a file of your own, so the site's is not written"));
            }
        }
        Ok(notes)
    }

    /// Brings a file up to date, unless the publisher has put another of that name there.
    fn write_own(&self, path: &str, text: &str) -> Result<bool> {
        let old = self.storage().read(path, MAX_OWN_FILE_BYTES)?;
        let old = old.as_ref().map(|file| String::from_utf8_lossy(&file.bytes));
        let is_ours = old.as_ref().is_none_or(|old| old.is_empty() || old.contains(OWN_MARK));
        if is_ours && old.as_deref() != Some(text) {
            self.storage().write(path, text.as_bytes())?;
        }
        Ok(is_ours)
    }
}

/// Keeps git from changing the line ends in a site that is checked out.
fn git_attributes() -> String {
    let paths = "checkpoint manifest state tile/** segments/** latest/** changes/** releases/**";
    let lines = String::from_iter(paths.split(' ').map(|path| format!("/{path} -text\n")));
    format!("# {OWN_MARK}, so that git keeps these files byte for byte.\n{lines}")
}
