use attestory_repo::{Access, Revision, TypeInfo};
use serde_json::json;

use crate::arguments::SourceArgs;
use crate::context::Context;
use crate::failure::Result;
use crate::output::{FAINT, Output, PLAIN};
use crate::render::{counted, short_time};

/// Summarise a commit and its version
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The commit
    #[arg(default_value = "HEAD")]
    rev: String,

    /// The one type to show, for which a date is looked up
    #[arg(long = "type", value_name = "TYPE")]
    slug: Option<String>,

    /// Add the private set object, salt included, to the JSON
    #[arg(long)]
    private: bool,

    #[command(flatten)]
    source: SourceArgs,
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let (view, out) = (args.source.view(context)?, &mut context.out);
    let Revision { commit, version, .. } = view.resolve_for(&args.rev, args.slug.as_deref())?;
    args.slug.iter().try_for_each(|slug| version.type_info(slug).map(drop))?;
    let release = view.release_of(&commit)?;
    if view.merging().is_some() {
        out.note("a merge has conflicts; `attestory conflicts` lists them");
    }
    if version.misses_private_records() {
        out.note("this copy lacks the private records of that version, so only public records are counted");
    }
    if out.json {
        let mut value = super::log::commit_json(&view, &commit, release.as_ref())?;
        value["root"] = version.root().to_value();
        if args.private {
            value["private"] = json!(version.private_set());
        }
        return out.data(value);
    }

    row(out, "commit", &commit.id)?;
    row(out, "version", &version.hash())?;
    row(out, "release", &release.as_ref().map_or("none".into(), |it| it.entry.semver.to_string()))?;
    let as_of = super::log::claimed_date(&commit, release.as_ref());
    let notice = view.retraction_of(&commit)?.map(|it| it.to_string());
    let details = [
        ("author", commit.author),
        ("time", commit.time.as_deref().map(short_time)),
        ("as of", as_of.map(|date| format!("{date} (as claimed)"))),
        ("message", commit.message),
        ("notice", notice),
    ];
    for (label, text) in details {
        text.iter().flat_map(|text| text.lines()).try_for_each(|line| row(out, label, &line))?;
    }
    for info in version
        .types()
        .into_iter()
        .filter(|it| args.slug.as_ref().is_none_or(|only| *only == it.slug))
    {
        let withheld = version.count_withheld(&info.slug).ok().filter(|&count| count > 0);
        let withheld = withheld.map(|count| format!(", of which {count} withheld"));
        row(out, "type", &(describe(&info) + &withheld.unwrap_or_default()))?;
    }
    let files = version.files()?.len() as u64;
    if files > 0 {
        row(out, "files", &files)?;
    }
    if let Some(private) = version.private_set().filter(|_| args.private) {
        row(out, "private", &private.encode())?;
    }
    Ok(())
}

fn row(out: &mut Output, label: &str, text: &dyn std::fmt::Display) -> Result {
    out.styled(&[(FAINT, &format_args!("{label:9}")), (PLAIN, text)])
}

fn describe(info: &TypeInfo) -> String {
    let privacy = match (info.access, info.private.count) {
        (Access::Private, _) => " (a private type)".into(),
        (_, 0) => String::new(),
        (_, count) => format!(" ({count} private)"),
    };
    format!("{}: {}{privacy}", info.slug, counted(info.count(), "record"))
}
