use std::path::PathBuf;

use attestory_repo::{Fate, Plan, PublishOptions, Published, Repo, Returned, Withholding};
use attestory_tree::Semver;
use bytesize::ByteSize;
use serde_json::{Value, json};

use crate::arguments::{NewRowsArgs, default_author, read_policy};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::output::{Output, STRONG};
use crate::render;

const LISTED: usize = 20;

/// Release the head to a site
///
/// The release gets its semver, is signed, and goes into the site's log. Only its public set is
/// written. The first site becomes the home, which orders the releases. Any other gets copies.
/// In a clone of a server's drafts, it pushes the branch and the server makes the release.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// A folder, a .pack file or an s3:// address [default: the home site]
    site: Option<String>,

    /// The release's message, which can never be erased [default: the counts of its public changes]
    #[arg(short, long, value_name = "MSG")]
    message: Option<String>,

    /// Release each unreleased commit, with its own date, under one checkpoint
    #[arg(long, conflicts_with_all = ["message", "no_release"])]
    each: bool,

    /// Say what the release would be, and write nothing
    #[arg(long)]
    dry_run: bool,

    /// Release even if a check fails
    #[arg(long)]
    skip_checks: bool,

    /// Erase what has been withheld from the site, and leave the drafts unreleased
    #[arg(long, conflicts_with_all = ["dry_run", "message"])]
    no_release: bool,
    /// A tlog-policy file whose witnesses must cosign. It is remembered
    #[arg(long, value_name = "FILE")]
    policy: Option<PathBuf>,

    /// Also keep the last release on the site as CSV and Parquet, and each release's changes as CSV.
    /// With =all, keep every release as Parquet too. It is remembered
    #[arg(long, value_name = "WHICH", num_args = 0..=1, require_equals = true)]
    downloads: Option<Option<Which>>,
    /// Remove those files, and stop keeping them
    #[arg(long, conflicts_with = "downloads")]
    no_downloads: bool,
    /// Leave out any download over this size, such as 25MiB, or with 0 none. It is remembered
    #[arg(long, value_name = "SIZE")]
    max_download_size: Option<ByteSize>,
    /// The site's public address, for its citation, examples and feed. It is remembered
    #[arg(long, value_name = "URL")]
    url: Option<String>,
    /// Make SITE the home, in place of one that is gone for good
    #[arg(long, requires = "site")]
    home: bool,
    /// Write all of the site again first, to mend any damage there
    #[arg(long, conflicts_with = "dry_run")]
    repair: bool,
    /// Do not first hear from the remotes what has been made private or withheld
    #[arg(long)]
    offline: bool,
    /// In a clone of a site, release with no checks or shaping rules, though the site had some. It is remembered
    #[arg(long)]
    without_rules: bool,
    #[command(flatten)]
    new_rows: NewRowsArgs,
}

#[derive(Clone, Copy, PartialEq, clap::ValueEnum)]
enum Which {
    Latest,
    All,
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let (repo, out) = (context.signing_repo()?, &mut context.out);
    let mut options = PublishOptions::default();
    options.site = args.site.as_deref().map(str::parse).transpose()?;
    options.policy = args.policy.as_deref().map(read_policy).transpose()?.map(|(text, _)| text);
    options.downloads = args.downloads.map(|_| true).or(args.no_downloads.then_some(false));
    options.downloads_of_every_release = args.downloads.flatten().map(|it| it == Which::All);
    (options.max_download_bytes, options.url) = (args.max_download_size.map(|it| it.0), args.url);
    (options.message, options.make_home, options.no_release) =
        (args.message, args.home, args.no_release);
    (options.repair, options.each, options.skip_checks) =
        (args.repair, args.each, args.skip_checks);
    (options.offline, options.without_rules) = (args.offline, args.without_rules);
    options.author = args.new_rows.answered_by(default_author());
    if args.dry_run {
        return dry_run(&repo, &options, out);
    }
    let Published {
        earlier,
        release,
        latest,
        withholdings,
        sites,
        notes,
        inspected,
        missing_metadata,
        ..
    } = repo.publish(&options)?;

    notes.iter().for_each(|note| out.note(note));
    if !missing_metadata.is_empty() {
        let commands = missing_metadata.iter().map(|it| format!("`attestory meta set {it} TEXT`"));
        out.note(format_args!(
            "the site's page has no {} for the data set; run {}, and publish again",
            missing_metadata.join(" or "),
            Vec::from_iter(commands).join(" and ")
        ));
    }
    let entry = release.as_ref().or(latest.as_ref()).map(|release| &release.entry);
    if out.json {
        let (semver, version) = (entry.map(|it| it.semver), entry.map(|it| it.version_hash));
        let inspected = json!({"objects": inspected.objects, "rows": inspected.rows, "seconds": inspected.time.as_secs_f64()});
        let mut value = json!({"inspected": inspected, "released": release.is_some(), "semver": semver, "version": version, "withholdings": withholdings, "sites": sites});
        if args.each {
            value["semvers"] =
                earlier.iter().chain(&release).map(|it| json!(it.entry.semver)).collect();
        }
        return out.data(value);
    }
    list_withheld(out, &withholdings, |what| {
        format!("Logged {what} as withheld; the site has none of its data.")
    })?;
    let retraction = latest.as_ref().map(|it| repo.view()?.retraction(it)).transpose()?.flatten();
    entry.map_or(Ok(()), |entry| match (release.is_some(), earlier.first()) {
        (true, Some(first)) => out.line(format_args!(
            "Published {} releases, from {} to {}, at {}",
            earlier.len() + 1,
            first.entry.semver,
            entry.semver,
            sites.join(" and ")
        )),
        (true, None) => {
            out.line(format_args!("Published {} to {}", entry.semver, sites.join(" and ")))
        }
        (false, _) => out.line(format_args!(
            "No new release: {} is the {}, at {}",
            entry.semver,
            retraction.map_or("latest", |_| "last, and is retracted"),
            sites.join(" and ")
        )),
    })
}

/// Writes a `sentence` for each of the first few records or files, and one for all the rest.
fn list_withheld(
    out: &mut Output,
    withholdings: &[Withholding],
    sentence: impl Fn(&str) -> String,
) -> Result {
    let mut subjects = Vec::from_iter(withholdings.iter().map(render::subject));
    subjects.dedup();
    let rest = subjects
        .len()
        .checked_sub(LISTED)
        .filter(|&more| more > 0)
        .map(|more| format!("each of {more} more"));
    subjects.into_iter().take(LISTED).chain(rest).try_for_each(|what| out.line(sentence(&what)))
}

fn dry_run(repo: &Repo, options: &PublishOptions, out: &mut Output) -> Result {
    let plans = repo.plan_releases(options)?;
    let refusals = Vec::from_iter(repo.objections(&plans, options)?.into_iter().map(Failure::from));
    refusals.iter().for_each(|refusal| refusal.foretell(out));
    if !options.offline && !repo.status()?.unpushed.is_empty() {
        out.note("a dry run does not hear from the remotes, which may know of more secrets; `attestory pull` does");
    }

    let mut base = plans.first().and_then(|it| it.base.as_ref()).map(|it| it.entry.semver);
    for (plan, number) in plans.iter().zip(1..) {
        if out.json {
            let mut value = plan_json(plan, base)?;
            if number == plans.len() && !refusals.is_empty() {
                value["refusals"] = refusals.iter().map(Failure::to_json).collect();
            }
            out.data(value)?;
        } else {
            show_plan(out, plan, options.each)?;
        }
        plan.passed_over.iter().for_each(|note| out.note(note));
        plan.passing_notes().for_each(|note| out.note(note));
        base = plan.semver;
    }
    Ok(())
}

fn plan_json(plan: &Plan, base: Option<Semver>) -> Result<Value> {
    let by_type = |lists: &[(String, Vec<String>)]| Value::from_iter(lists.to_vec());
    Ok(json!({
        "commit": plan.commit,
        "asOf": plan.as_of,
        "semver": plan.semver,
        "base": base,
        "reasons": plan.reasons,
        "public": render::stat_json(&plan.public, None)?,
        "madePublic": by_type(&plan.made_public),
        "newNames": by_type(&plan.new_names),
        "withholdings": plan.withholdings,
        "returned": plan.returned,
    }))
}

fn show_plan(out: &mut Output, plan: &Plan, is_one_of_many: bool) -> Result {
    if let Some(date) = plan.as_of.as_ref().filter(|_| is_one_of_many) {
        out.styled(&[(STRONG, &format_args!("Commit {:.12}, as of {date}", plan.commit))])?;
    }
    list_withheld(out, &plan.withholdings, |what| {
        format!("This would log {what} as withheld, and leave none of its data on the site.")
    })?;
    for Returned { slug, id, fate, .. } in plan.returned.iter().take(LISTED) {
        let outcome = match fate {
            Fate::Private => "is private, and would stay off the site",
            _ => {
                "is public though no one has allowed that, and a publish that adds it would be refused"
            }
        };
        out.line(format_args!("{slug} {id:?} was withheld; the data now under its id {outcome}."))?;
    }
    if let Some(more @ 1..) = plan.returned.len().checked_sub(LISTED) {
        out.line(format_args!("{more} more withheld ids have data again, and --json lists them."))?;
    }
    let Some(semver) = plan.semver else {
        return out
            .line("There would be no new release: the head's version is the last release's.");
    };
    out.line(format_args!("This would be {semver}, because {}.", plan.reasons.join(", and ")))?;
    out.line("What the public would see change:")?;
    render::stat(out, &plan.public, None)?;
    for (slug, names) in &plan.new_names {
        out.line(format_args!("New names in the schema of {slug}: {}", names.join(", ")))?;
    }
    for (slug, ids) in &plan.made_public {
        let more = if ids.len() > 20 { ", …" } else { "" };
        out.line(format_args!(
            "Private until now, in {slug}: {}{more}",
            ids[..ids.len().min(20)].join(", ")
        ))?;
    }
    Ok(())
}
