use maud::{Markup, html};

use crate::{ReleaseSummary, grouped};

/// A bar for each release, from zero. It takes them newest first.
pub(crate) fn of_sizes(releases: &[ReleaseSummary]) -> Markup {
    let [last, .., first] = releases else { return html! {} };
    let most = releases.iter().map(|it| it.records).max().unwrap_or(0);
    let height = |it: &ReleaseSummary| 100.0 * it.records as f64 / most.max(1) as f64;
    html! {
        figure.chart style=(format!("max-width:{}rem", 12 + 2 * releases.len())) {
            svg viewBox=(format!("0 0 {} 100", 10 * releases.len())) preserveAspectRatio="none" role="img" aria-label="Records in each release" {
                @for (position, release) in releases.iter().rev().enumerate() {
                    rect x=(10 * position + 1) width="8" y=(format!("{:.1}", 100.0 - height(release))) height=(format!("{:.1}", height(release))) {
                        title { (release.entry.semver) ": " (grouped(release.records)) " records" }
                    }
                }
            }
            figcaption { span { (first.entry.semver) br; (grouped(first.records)) " records" } span { (last.entry.semver) br; (grouped(last.records)) " records" } }
        }
    }
}
