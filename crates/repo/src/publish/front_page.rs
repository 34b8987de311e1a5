//! What a site shows to people: `index.html`, the figures behind it, and the downloads.
//!
//! No reader of the data depends on any of it, so it is written last.

use attestory_tlog::Policy;

use super::gate::Gate;
use super::overview::{FIGURES, Overview, ReleaseFigures};
use super::site::Site;
use crate::model::Result;
use crate::read::{Location, View, read_checkpoint};

impl Site {
    /// Shows the last release under the checkpoint that `view` has.
    pub(super) fn write_page_and_downloads(
        &self,
        view: &View,
        downloads: Option<bool>,
    ) -> Result<()> {
        let storage = self.storage();
        let of_site = || {
            View::of_site(&Location::Storage(storage.clone()), &Policy::of_log(view.key.clone()))
        };
        let mut shown = if view.is_partial { of_site()? } else { view.clone() };
        loop {
            self.show_last_release(&shown, downloads)?;
            // If another publisher has overtaken this one, what was just written may show a record
            // that it has erased. So it is written again from the site's newest release.
            if read_checkpoint(&**storage)?.map(|(note, _)| note.text().to_owned())
                == shown.log.checkpoint.as_ref().map(|it| it.text().into())
            {
                return Ok(storage.purge()?);
            }
            shown = of_site()?;
        }
    }

    fn show_last_release(&self, view: &View, downloads: Option<bool>) -> Result<()> {
        let (storage, signed) = (self.storage(), view.log.signed_size()?);
        let Some(release) = view
            .releases()
            .rev()
            .find(|it| it.as_ref().map_or(true, |it| it.index < signed))
            .transpose()?
        else {
            return Ok(());
        };
        let downloads = self.update_downloads(view, &release, downloads)?;
        let overview = Overview::new(view, &release, &ReleaseFigures::on_site(&**storage)?)?;
        Gate::new(view)?.check_page(&overview.version)?;
        storage
            .write(FIGURES, format!("{}\n", serde_json::json!(overview.figures())).as_bytes())?;
        Ok(storage.write("index.html", overview.page().on_site(&downloads).as_bytes())?)
    }
}
