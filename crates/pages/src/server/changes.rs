//! What a release changed.

use attestory_tree::LogEntry;
use maud::{Markup, html};

use super::paging::{PAGE_ITEMS, Position};
use crate::edits::edit_list;
use crate::frame::Document;
use crate::{Edit, Links, ShownChange, grouped};

/// A note with more edits than this is folded away.
const EDITS_UNFOLDED: usize = 6;

/// A change to something other than a record.
pub struct Note {
    /// A sentence.
    pub text: String,
    /// What differs, if the sentence does not say it all.
    pub edits: Vec<Edit>,
}

/// One page of a release's changes.
pub struct ChangesPage {
    /// The release.
    pub entry: LogEntry,
    /// How many records it added, removed and changed.
    pub counts: [u64; 3],
    /// What changed besides records.
    pub notes: Vec<Note>,
    /// How many changes come before this page.
    pub offset: u64,
    /// The changes on it, each with its record's type and id.
    pub changes: Vec<(String, String, ShownChange)>,
}

impl ChangesPage {
    /// The most changes on one page.
    pub const CHANGES: u64 = PAGE_ITEMS;

    /// The whole page.
    pub fn to_html(&self, links: Links<'_>) -> String {
        let (semver, total) = (self.entry.semver, self.counts.iter().sum());
        let title = match self.entry.base_semver {
            Some(base) => format!("Changes from {base} to {semver}"),
            None => format!("The first release, {semver}"),
        };
        let position =
            Position { offset: self.offset.min(total), count: self.changes.len() as u64, total };
        let [added, removed, changed] = self.counts.map(grouped);
        let content = html! {
            h1 { (title) }
            p.lead { (added) " added, " (removed) " removed, " (changed) " changed" }
            @if let Some(message) = &self.entry.message { p { (message) } }
            (links.newer_notice(Links::changes))
            @if links.has_explorer {
                p.actions { a.button href={ (links.release()) "#view=changes&at=" (semver) } { "Compare with any release" } }
            }
            @for note in &self.notes { (note.markup()) }
            @if total > 0 { p.actions { span { "Changes " (position.in_words()) } (position.links("")) } }
            @for of_type in self.changes.chunk_by(|a, b| a.0 == b.0) {
                h2 { (of_type[0].0) }
                ol.releases { @for (slug, id, change) in of_type { li { a.id href=(links.record(slug, id)) { (id) } (change.markup()) } } }
            }
            p.actions { (position.links("")) }
        };
        Document { is_wide: true, ..links.document(&title, &html! {}, content) }.into_html()
    }
}

impl Note {
    fn markup(&self) -> Markup {
        html! {
            @if self.edits.is_empty() {
                p { (self.text) }
            } @else {
                details open[self.edits.len() <= EDITS_UNFOLDED] { summary { (self.text) } (edit_list(&self.edits)) }
            }
        }
    }
}
