//! The list of releases, with what each changed.

use attestory_tree::LogEntry;
use maud::{Markup, html};

use super::{Venue, chart};
use crate::text::{clipped, dates};
use crate::{counted, grouped};

const UNFOLDED: usize = 10;
const MESSAGE_CHARACTERS: usize = 300;

/// The size of a release's public set, and what changed in it.
#[derive(Clone)]
pub struct Figures {
    /// How many records it has.
    pub records: u64,
    /// How many it added.
    pub added: u64,
    /// How many it removed.
    pub removed: u64,
    /// How many it changed.
    pub changed: u64,
    /// What else it changed, a sentence each.
    pub notes: Vec<String>,
}

/// A release, and what it changed for the public.
#[derive(Clone)]
pub struct ReleaseSummary {
    /// Its entry in the log. A message that only repeats the counts is left out.
    pub entry: LogEntry,
    /// When its data was true, if that is not the day of its publication.
    pub as_of: Option<String>,
    /// The notice that retracts it, if there is one.
    pub retraction: Option<String>,
    /// There are none in a clone that lacks what it takes to count them.
    pub figures: Option<Figures>,
}

impl ReleaseSummary {
    /// The most releases that a page lists.
    pub const LISTED: usize = 100;

    /// What it changed, in whole sentences.
    pub(crate) fn in_words(&self) -> String {
        let Some(Figures { records, added, removed, changed, notes }) = &self.figures else {
            return "This copy lacks what it takes to count its changes.".into();
        };
        if self.entry.base_semver.is_none() {
            return format!("The first release, with {}.", counted(*records, "record"));
        }
        let counts = [(added, "added"), (removed, "removed"), (changed, "changed")];
        let counts = counts.iter().filter(|(count, _)| **count > 0).enumerate();
        let counts = Vec::from_iter(counts.map(|(position, &(&count, verb))| match position {
            0 => format!("{} {verb}", counted(count, "record")),
            _ => format!("{} {verb}", grouped(count)),
        }));
        let first = match counts.is_empty() {
            true => "No public record changed.".into(),
            false => counts.join(", ") + ".",
        };
        [&[first], &notes[..]].concat().join(" ")
    }
}

pub(super) fn section(releases: &[ReleaseSummary], venue: &dyn Venue) -> Markup {
    let listed = &releases[..releases.len().min(ReleaseSummary::LISTED)];
    let (recent, older) = listed.split_at(listed.len().min(UNFOLDED));
    let unlisted = listed.last().and_then(|it| Some((it.entry.base_semver?, it.entry.seq - 1)));
    html! {
        (chart::of_changes(listed))
        ol.releases { @for release in recent { (item(release, venue)) } }
        @if !older.is_empty() {
            details {
                summary { (counted(older.len() as u64, "earlier release")) }
                ol.releases { @for release in older { (item(release, venue)) } }
            }
        }
        @if let Some((semver, count)) = unlisted {
            p { "Of " (counted(listed[0].entry.seq, "release")) " in all, this page leaves out the oldest " (grouped(count)) ". " (venue.older_link(semver)) }
        }
    }
}

fn item(release: &ReleaseSummary, venue: &dyn Venue) -> Markup {
    let ReleaseSummary { entry, as_of, retraction, figures } = release;
    html! {
        li {
            @match venue.release_link(entry.semver) { Some(link) => a.semver href=(link) { (entry.semver) }, None => b.semver { (entry.semver) } }
            (dates(entry, as_of.as_deref()))
            @if figures.is_some() { (venue.change_links(entry.semver)) }
            @if let Some(notice) = retraction { p.notice { (notice) } }
            @if let Some(message) = &entry.message { p { (clipped(message, MESSAGE_CHARACTERS)) } }
            p.faint { (release.in_words()) }
        }
    }
}
