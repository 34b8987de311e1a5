use std::path::PathBuf;

use attestory_repo::{ErrorKind, Proof, Proved};
use attestory_tree::json::{Rules, parse};
use serde_json::json;

use crate::arguments::TrustArgs;
use crate::context::{Context, read_text};
use crate::failure::{Failure, Result};
use crate::output::{ADDED, PLAIN};

/// Check a proof offline, and print what it proves
///
/// It needs no data set and no network: only the proof, and a key that you trust.
#[derive(clap::Args)]
pub(crate) struct Args {
    /// The proof's file, or - for standard input
    proof: PathBuf,

    #[command(flatten)]
    trust: TrustArgs,
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let (policy, out) = (args.trust.required_policy()?, &mut context.out);
    let proved = Proof::parse(&read_text(&args.proof, Proof::MAX_BYTES)?)
        .and_then(|proof| proof.verify(&policy));
    let Proved { slug, id, record, release, checkpoint, keys, .. } = proved.map_err(|error| {
        Failure::refusal(ErrorKind::Untrusted, format_args!("{}: {error}", args.proof.display()))
    })?;
    policy.logs().iter().filter_map(|key| keys.note_since(key)).for_each(|note| out.note(note));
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
