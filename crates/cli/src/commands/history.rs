use attestory_repo::{Error, Event};
use serde_json::json;

use crate::arguments::SourceArgs;
use crate::context::Context;
use crate::failure::Result;
use crate::output::{ADDED, CHANGED, FAINT, PLAIN, REMOVED};
use crate::render;

/// Show when a record was added, changed or removed, oldest first
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Its type
    #[arg(value_name = "TYPE")]
    slug: String,
    /// Its id
    #[arg(allow_negative_numbers = true)]
    id: String,
    /// Where the history ends
    #[arg(long, value_name = "REV", default_value = "HEAD")]
    at: String,
    #[command(flatten)]
    source: SourceArgs,
}

pub(super) fn run(Args { slug, id, at, source }: Args, context: &mut Context) -> Result {
    let (view, out) = (source.view(context)?, &mut context.out);
    let head = view.resolve_for(&at, Some(&slug))?;
    let events = view.history(&slug, &id, head.commit.id)?;
    if events.is_empty() {
        head.version.type_info(&slug)?;
        return Err(Error::NoRecord { slug, id }.into());
    }
    let retractions = view.retractions()?;
    for Event { commit, semver, as_of, until, change, .. } in events {
        let retraction = retractions.iter().find(|it| Some(it.semver) == semver);
        if out.json {
            let mut line = render::record_json(&slug, &change);
            (line["commit"], line["semver"]) = (json!(commit.id), json!(semver));
            (line["asOf"], line["until"]) = (json!(as_of), json!(until));
            line["retracted"] = json!(retraction.map(|it| &it.reason));
            [line["author"], line["time"], line["message"]] =
                [commit.author, commit.time, commit.message].map(|it| json!(it));
            out.data(line)?;
            continue;
        }
        let (_, text, byline) =
            super::log::describe(&view, &commit, view.release_of(&commit)?.as_ref());
        out.styled(&[
            (
                render::mark(change.change()).0.bold(),
                &format_args!("{:8}", change.change().as_str()),
            ),
            (CHANGED, &format_args!("{:.12} ", commit.id)),
            (ADDED, &semver.map_or("(not released) ".into(), |semver| format!("({semver}) "))),
            (PLAIN, &text),
            (FAINT, &byline),
        ])?;
        retraction
            .iter()
            .try_for_each(|notice| out.styled(&[(REMOVED, &format_args!("    {notice}"))]))?;
        if let (None, Some(added)) = (&change.old, &change.new) {
            out.line(format_args!("    {}", render::record_summary(added)))?;
        }
        render::record_details(out, &change)?;
    }
    Ok(())
}
