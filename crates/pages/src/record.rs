//! One record, with its proof and its history.

use attestory_tree::LogEntry;
use maud::{Markup, html};

use crate::cells::{self, LONG};
use crate::frame::Width;
use crate::links::Link;
use crate::text::{dates, shell_word};
use crate::{FieldEdit, Fields, Links, url_part};

/// What a release has under an id.
#[derive(PartialEq, Eq)]
pub enum Standing {
    /// A record of the public set.
    Public,
    /// A record of the private set.
    Private,
    /// A record that is withheld, for this reason.
    Withheld(String),
    /// No record, though an earlier release had one.
    Removed,
    /// Not even its type any more.
    TypeRemoved,
}

/// A release that changed the record.
pub struct RecordEvent {
    /// The release.
    pub entry: LogEntry,
    /// When its data was true, if that is not the day of its publication.
    pub as_of: Option<String>,
    /// The word for what it did.
    pub change: &'static str,
    /// The fields that it changed.
    pub edits: Vec<FieldEdit>,
}

/// The page of one record.
pub struct RecordPage<'a> {
    /// Its type.
    pub slug: &'a str,
    /// Its id.
    pub id: &'a str,
    /// What the release has of it.
    pub standing: Standing,
    /// The names of the fields to show, in order.
    pub columns: Vec<String>,
    /// Its fields.
    pub fields: Fields,
    /// The releases that changed it, oldest first.
    pub history: Vec<RecordEvent>,
    /// Whether older releases may have changed it too.
    pub has_older_history: bool,
    /// The verifier key.
    pub key: String,
}

impl RecordPage<'_> {
    /// The whole page.
    pub fn to_html(&self, links: Links<'_>) -> String {
        let content = html! {
            header.title {
                h1 { (self.id) }
                p.lead { @if self.is_gone() { "No longer a record of " } @else { "A record of " } (self.slug) ", in " (links.semver) }
            }
            @if let Standing::Withheld(reason) = &self.standing { p { "Its data has been withheld: " (reason) } }
            table.fields { @for name in &self.columns { tr { th { (name) } td { (self.value(name, links)) } } } }
            @if self.is_gone() || self.standing == Standing::Public { (self.proof(links)) }
            h2 { "History" }
            ol.releases {
                @for RecordEvent { entry, as_of, change, edits } in self.history.iter().rev() {
                    li {
                        a.semver href=(links.at(entry.semver).record(self.slug, self.id)) { (entry.semver) }
                        (dates(entry, as_of.as_deref()))
                        span { (change) }
                        (cells::edits(edits))
                    }
                }
            }
            @if self.has_older_history { p.faint { "Earlier releases are not shown." } }
        };
        let mut trail = links.trail();
        if self.standing != Standing::TypeRemoved {
            trail.push(Link { text: self.slug.into(), address: links.records(self.slug) });
        }
        links.frame.page(self.id, &trail, Width::Text, &content)
    }

    fn is_gone(&self) -> bool {
        matches!(self.standing, Standing::Removed | Standing::TypeRemoved)
    }

    fn value(&self, name: &str, links: Links<'_>) -> Markup {
        let value = self.fields.get(name);
        html! {
            @if let Some(file) = value.and_then(cells::file) {
                a href={ (links.api()) "/files/" (url_part(&file)) } { "Download the file" }
            } @else if let Some(value) = value {
                (cells::text(value, LONG))
            }
        }
    }

    fn proof(&self, links: Links<'_>) -> Markup {
        html! {
            h2 { "Proof" }
            p {
                "This file shows that the record is " @if self.is_gone() { "not " } "in " (links.semver)
                ". Anyone can check it offline, with the verifier key."
            }
            p.actions { a.button href=(links.proof(self.slug, self.id)) { "Download the proof" } }
            pre { "attestory verify proof.json --key " (shell_word(&self.key)) }
        }
    }
}
