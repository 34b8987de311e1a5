use attestory_repo::{AsOf, Commit, Release, View};
use renderdag::{Ancestor, GraphRowRenderer, Renderer};
use serde_json::{Value, json};

use crate::arguments::SourceArgs;
use crate::context::Context;
use crate::failure::Result;
use crate::output::{ADDED, CHANGED, FAINT, PLAIN, REMOVED};
use crate::render::short_time;

/// Shows where the graph leaves room for a commit's text.
const TEXT_MARK: &str = "@";

/// List commits and their releases, newest first
#[derive(clap::Args)]
pub(crate) struct Args {
    /// Where to start
    #[arg(default_value = "HEAD")]
    rev: String,

    /// At most this many
    #[arg(short = 'n', long, value_name = "N")]
    max_count: Option<usize>,
    /// Start from every branch
    #[arg(long, conflicts_with = "rev")]
    all: bool,
    /// Draw the lines of history
    #[arg(long)]
    graph: bool,
    #[command(flatten)]
    source: SourceArgs,
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let (view, out) = (args.source.view(context)?, &mut context.out);
    let heads = match args.rev.as_str() {
        _ if args.all => view.heads()?,
        // On a site, resolving HEAD would pass over the retracted releases, which the log must list.
        "HEAD" => vec![view.head()?.commit.id],
        rev => vec![view.last_commit_by(rev)?.map_or_else(|| view.resolve(rev), Ok)?.commit.id],
    };
    let mut graph = GraphRowRenderer::new().output().with_min_row_height(1).build_box_drawing();
    for commit in view.commits(heads).take(args.max_count.unwrap_or(usize::MAX)) {
        let commit = commit?;
        let release = view.release_of(&commit)?;
        if out.json {
            out.data(commit_json(&view, &commit, release.as_ref())?)?;
        } else {
            let (names, text, byline) = describe(&view, &commit, release.as_ref());
            // The newer parent is listed first, so it keeps the lane.
            let mut parents = commit.parents.clone();
            parents.sort_by_cached_key(|&id| {
                std::cmp::Reverse(view.commit(id).ok().map(|it| it.time))
            });
            let parents = parents.into_iter().map(Ancestor::Parent).collect();
            let row = args
                .graph
                .then(|| graph.next_row(commit.id, parents, "*".into(), TEXT_MARK.into()));
            let row = row.unwrap_or_default();
            let (lanes, below) = row.split_once(TEXT_MARK).unwrap_or_default();
            out.styled(&[
                (FAINT, &lanes),
                (CHANGED, &format_args!("{:.12} ", commit.id)),
                (ADDED.bold(), &names),
                (PLAIN, &text),
                (FAINT, &byline),
                (
                    REMOVED,
                    &view.retraction_of(&commit)?.map(|it| format!("  [{it}]")).unwrap_or_default(),
                ),
            ])?;
            below.lines().skip(1).try_for_each(|line| out.styled(&[(FAINT, &line)]))?;
        }
    }
    Ok(())
}

/// A commit's release and branches, the first line of its message, and who made it when.
pub(super) fn describe(
    view: &View,
    commit: &Commit,
    release: Option<&Release>,
) -> (String, String, String) {
    let branches = view
        .branches()
        .iter()
        .chain(view.remote_branches())
        .filter(|(_, head)| **head == commit.id)
        .map(|(name, _)| name.clone());
    let names: Vec<_> =
        release.map(|it| it.entry.semver.to_string()).into_iter().chain(branches).collect();
    let text = match (
        commit.message.as_ref().or(release
            .filter(|_| commit.is_header_only())
            .and_then(|it| it.entry.message.as_ref())),
        commit.parents.len(),
    ) {
        (Some(message), _) => message.lines().next().unwrap_or(""),
        (None, 0) => "Start the data set",
        (None, _) if commit.is_header_only() => "(not published)",
        (None, _) => "Merge",
    };
    let time = commit
        .time
        .as_ref()
        .or(release.map(|it| &it.entry.created_at))
        .map(|time| short_time(time));
    let claim = claimed_date(commit, release).map(|date| format!("said to be as of {date}"));
    let byline: Vec<_> = commit.author.clone().into_iter().chain(time).chain(claim).collect();
    let names = if names.is_empty() { String::new() } else { format!("({}) ", names.join(", ")) };
    (
        names,
        text.into(),
        if byline.is_empty() { String::new() } else { format!("  {}", byline.join(", ")) },
    )
}

/// The as-of date, if it says more than the time of the commit or of its release does.
pub(super) fn claimed_date(commit: &Commit, release: Option<&Release>) -> Option<AsOf> {
    let published = release.filter(|_| commit.is_header_only()).and_then(Release::other_date);
    // A commit that changes no record has the very time of the one before as its date.
    let is_other = |date: &&AsOf| {
        commit
            .time
            .as_ref()
            .is_none_or(|time| !time.starts_with(date.day()) || date.to_string() == date.day())
    };
    commit.as_of.as_ref().filter(is_other).or(published).cloned()
}

pub(super) fn commit_json(
    view: &View,
    commit: &Commit,
    release: Option<&Release>,
) -> Result<Value> {
    Ok(json!({
        "commit": commit.id,
        "parents": commit.parents,
        "version": view.version_of(commit)?,
        "semver": release.map(|it| it.entry.semver),
        "author": commit.author,
        "time": commit.time,
        "asOf": view.as_of(commit)?,
        "message": commit.message,
        "retracted": view.retraction_of(commit)?.map(|it| it.reason),
    }))
}
