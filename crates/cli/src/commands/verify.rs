use std::path::PathBuf;

use attestory_repo::{ErrorKind, Proof, Proved, Release, Retraction, View};
use attestory_tree::json::{Rules, parse};
use serde_json::json;

use crate::arguments::SourceArgs;
use crate::context::{Context, read_text};
use crate::failure::{Failure, Result};
use crate::output::{ADDED, PLAIN, REMOVED};

/// Check a proof offline, and print what it proves
///
/// It needs no data set and no network: only the proof, and a key that you trust. With --from, it
/// also asks the site whether the release has been retracted.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The proof's file, or - for standard input
    proof: PathBuf,

    #[command(flatten)]
    source: SourceArgs,
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let site = args.source.from.is_some().then(|| args.source.view(context)).transpose()?;
    let policy = match (&site, args.source.trust.policy()?) {
        (Some(site), policy) if policy.logs().is_empty() => {
            policy.for_log(site.keys().first().clone())
        }
        _ => args.source.trust.required_policy()?,
    };
    let out = &mut context.out;
    let proved = Proof::parse(&read_text(&args.proof, Proof::MAX_BYTES)?)
        .and_then(|proof| proof.verify(&policy));
    let Proved { slug, id, record, release, checkpoint, keys, .. } = proved.map_err(|error| {
        Failure::refusal(ErrorKind::Untrusted, format_args!("{}: {error}", args.proof.display()))
    })?;
    policy.logs().iter().filter_map(|key| keys.note_since(key)).for_each(|note| out.note(note));
    let retraction = site.map(|site| retraction_on(&site, &release)).transpose()?.flatten();
    let (entry, origin) = (&release.entry, checkpoint.log.name());
    if out.json {
        return out.data(json!({
            "type": slug,
            "id": id,
            "present": record.is_some(),
            "record": record.and_then(|record| parse(&record, Rules::Stored).ok()),
            "semver": entry.semver,
            "version": entry.version_hash,
            "createdAt": entry.created_at,
            "asOf": release.date(),
            "retracted": retraction.map(|it| it.reason),
            "collection": entry.collection_id,
            "origin": origin,
            "key": checkpoint.log.to_string(),
            "logSize": checkpoint.head.size,
            "witnesses": checkpoint.witnesses,
        }));
    }
    let verb = if record.is_some() { "is in" } else { "is absent from the public set of" };
    out.styled(&[
        (ADDED.bold(), &"Verified: "),
        (PLAIN, &format_args!("{slug} {id:?} {verb} {} of {origin}", entry.semver)),
    ])?;
    retraction
        .iter()
        .try_for_each(|it| out.styled(&[(REMOVED.bold(), &"Retracted: "), (PLAIN, it)]))?;
    out.line(format_args!("version   {}", entry.version_hash))?;
    out.line(format_args!("released  {}", entry.created_at))?;
    if let Some(date) = release.other_date() {
        out.line(format_args!("as of     {date} (the publisher's claim, which nothing proves)"))?;
    }
    if !checkpoint.witnesses.is_empty() {
        out.line(format_args!("cosigned  {}", checkpoint.witnesses.join(", ")))?;
    }
    record.map_or(Ok(()), |record| out.line(format_args!("record    {record}")))
}

fn retraction_on(site: &View, release: &Release) -> Result<Option<Retraction>> {
    if site.find_release(release.entry.semver)?.as_ref() != Some(release) {
        let problem = format_args!(
            "the site's log does not have the proof's release, {}",
            release.entry.semver
        );
        return Err(Failure::refusal(ErrorKind::Untrusted, problem));
    }
    Ok(site.retraction(release)?)
}
