use std::io::Write;
use std::path::PathBuf;

use attestory_repo::ErrorKind;
use attestory_tlog::{Proof, Reader, Signer, TreeHead};
use attestory_tree::Hash;
use serde_json::{Value, json};

use crate::arguments::{TrustArgs, read_policy, read_signer};
use crate::context::{Context, read_text};
use crate::failure::{Failure, Result};
use crate::log_store::{LogPath, LogStore, input_batches, next_line};
use crate::output::Output;
use crate::render::counted;

/// Use a C2SP tiled log on its own, with no data set
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Print a new signer key, and then its verifier key
    Keygen {
        /// The key's name, which is the origin of a log that it signs
        name: String,
    },

    /// Append each line of standard input as an entry, and make the log if there is none
    Append(LogPath),

    /// Sign, store and print a checkpoint of all that has been appended
    Checkpoint {
        #[command(flatten)]
        log: LogPath,

        /// A file that has the signer key
        #[arg(long, value_name = "FILE")]
        signer: PathBuf,

        /// A tlog-policy file whose witnesses must cosign
        #[arg(long, value_name = "FILE")]
        policy: Option<PathBuf>,
    },

    /// Print an entry and a newline
    Get(EntryArgs),

    /// Print the indexes of the entries that have a key
    Find {
        #[command(flatten)]
        log: LogPath,

        /// An entry's SHA-256. In a site's log, also the text of a semver or version hash, in hex
        #[arg(value_name = "HEXKEY")]
        key: String,
    },

    /// Print a tlog-proof that an entry is under the checkpoint
    Prove(EntryArgs),

    /// Check a tlog-proof offline
    Verify {
        /// The proof's file
        proof: PathBuf,

        /// The entry [default: a line of standard input]
        #[arg(long, value_name = "TEXT")]
        entry: Option<String>,

        #[command(flatten)]
        trust: TrustArgs,
    },

    /// Check the checkpoint's signature, and rehash everything
    Audit {
        #[command(flatten)]
        log: LogPath,

        #[command(flatten)]
        trust: TrustArgs,
    },

    /// Rewrite a pack without what has been replaced
    Compact(LogPath),
}

#[derive(clap::Args)]
struct EntryArgs {
    #[command(flatten)]
    log: LogPath,

    /// The entry's position, from 0
    index: u64,
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let out = &mut context.out;
    match args.action {
        Action::Keygen { name } => keygen(out, &name),
        Action::Append(log) => append(out, &log),
        Action::Checkpoint { log, signer, policy } => {
            checkpoint(out, &log, &read_signer(&signer)?, policy)
        }
        Action::Get(entry) => get(out, &entry),
        Action::Find { log, key } => find(out, &log.open_to_read()?, &key),
        Action::Prove(entry) => prove(out, &entry),
        Action::Verify { proof, entry, trust } => {
            verify(out, &read_text(&proof, 2 << 20)?, entry, &trust)
        }
        Action::Audit { log, trust } => audit(out, &log, &trust),
        Action::Compact(log) => compact(out, &log),
    }
}

fn head_json(head: TreeHead) -> Value {
    json!({"size": head.size, "root": Hash(head.root)})
}

/// Writes text that ends with a newline as it is, or under `--json` as a member of an object.
fn document(out: &mut Output, name: &str, text: String) -> Result {
    if out.json {
        out.data(json!({name: text}))
    } else {
        out.write_all(text.as_bytes()).map_err(Failure::output)
    }
}

fn keygen(out: &mut Output, name: &str) -> Result {
    let signer = Signer::generate(name).map_err(Failure::usage)?;
    let (secret, verifier) = (signer.to_secret(), signer.verifier().to_string());
    if out.json {
        out.data(json!({"signer": secret, "key": verifier}))
    } else {
        out.data(format_args!("{secret}\n{verifier}"))
    }
}

fn append(out: &mut Output, log: &LogPath) -> Result {
    let (mut batches, store) = (input_batches()?, log.open_to_write()?);
    let mut writer = store.writer(out)?;
    let first = writer.head().size;
    batches.try_for_each(|batch| Ok::<_, Failure>(writer.append_batch(batch?).map(drop)?))?;
    let (mut value, size) = (head_json(writer.head()), writer.head().size);
    value["first"] = first.into();
    out.result(
        value,
        format_args!(
            "Appended {} from index {first}; the log has {size}.",
            counted(size - first, "line")
        ),
    )
}

fn checkpoint(out: &mut Output, log: &LogPath, signer: &Signer, policy: Option<PathBuf>) -> Result {
    let policy = policy.as_deref().map(read_policy).transpose()?.map(|(_, policy)| policy);
    let (policy, store) =
        (policy.unwrap_or_default().for_log(signer.verifier()), log.open_to_write()?);
    let note = store.writer(out)?.checkpoint_with(signer, |note, reader| {
        let refusals =
            attestory_repo::internal::cosign(note, &policy, |old| reader.consistency(old).ok())?;
        refusals.iter().for_each(|refusal| out.note(refusal));
        Ok::<_, Failure>(())
    })?;
    document(out, "checkpoint", note.to_string())
}

fn get(out: &mut Output, EntryArgs { log, index }: &EntryArgs) -> Result {
    let store = log.open_to_read()?;
    let entry = Reader::open(store.files(), store.keys()?)?.get(*index)?;
    if out.json {
        return out.data(json!({"index": index, "text": str::from_utf8(&entry).ok(), "hex": const_hex::encode(&entry)}));
    }
    out.write_all(&[&entry[..], b"\n"].concat()).map_err(Failure::output)
}

fn find(out: &mut Output, store: &LogStore, key: &str) -> Result {
    let bytes = const_hex::decode(key)
        .map_err(|_| Failure::usage("a key is written in hex, two digits for each byte"))?;
    match &Reader::open(store.files(), store.keys()?)?.find(&bytes)?[..] {
        [] => {
            Err(Failure::refusal(ErrorKind::NotFound, format_args!("no entry has the key {key}")))
        }
        indexes => indexes.iter().try_for_each(|index| out.result(json!({"index": index}), index)),
    }
}

fn prove(out: &mut Output, EntryArgs { log, index }: &EntryArgs) -> Result {
    let store = log.open_to_read()?;
    let note = store.checkpoint()?;
    let head = note.checkpoint()?.head;
    if *index >= head.size {
        let failure = Failure::refusal(
            ErrorKind::NotReady,
            format_args!("the checkpoint covers only the first {} of the entries", head.size),
        );
        return Err(failure
            .hint("if more have been appended, sign another with `attestory tlog checkpoint`"));
    }
    let path = Reader::at(store.files(), head, store.keys()?)?.inclusion(*index)?;
    document(out, "proof", Proof::new(*index, path, note).to_string())
}

fn verify(out: &mut Output, proof: &str, entry: Option<String>, trust: &TrustArgs) -> Result {
    let (policy, proof) = (trust.required_policy()?, proof.parse::<Proof>()?);
    let entry = entry
        .map_or_else(|| next_line(&mut std::io::stdin().lock()), |entry| Ok(Some(entry.into())));
    let entry = entry
        .map_err(Failure::io("standard input"))?
        .ok_or_else(|| Failure::usage("give the entry with --entry, or on standard input"))?;
    let verified = proof.verify(&entry, &policy)?;
    let (index, origin, size) = (proof.index, verified.log.name(), verified.head.size);
    let value =
        json!({"index": index, "origin": origin, "size": size, "witnesses": verified.witnesses});
    out.result(
        value,
        format_args!("Verified: the entry is at index {index} of the {size} in {origin}"),
    )
}

fn audit(out: &mut Output, log: &LogPath, trust: &TrustArgs) -> Result {
    let (policy, store) = (trust.required_policy()?, log.open_to_read()?);
    if let LogStore::Pack(pack) = &store {
        pack.check()?;
    }
    let audited = attestory_tlog::audit(&store.files(), &policy, &store.keys()?).map_err(
        |error| match &error {
            attestory_tlog::Error::Damaged { path, .. } if path.starts_with("tile/index/") => {
                Failure::from(error).hint("`attestory tlog append` rebuilds it, even with no input")
            }
            _ => error.into(),
        },
    )?;
    if audited.files_beyond > 0 {
        let files = counted(audited.files_beyond, "file");
        out.warn(format_args!("nothing vouches for {files} past the tree: a write is unfinished, or the tree state is lost"));
    }
    let value =
        json!({"signed": head_json(audited.signed), "committed": head_json(audited.committed)});
    out.result(
        value,
        format_args!(
            "No damage. The checkpoint covers {} of {}.",
            audited.signed.size, audited.committed.size
        ),
    )
}

fn compact(out: &mut Output, log: &LogPath) -> Result {
    log.check_exists()?;
    let LogStore::Pack(pack) = log.open_to_write()? else {
        return out.result(json!(null), "A folder needs no compacting.");
    };
    let attestory_tlog::Compacted { before, after, paths, .. } = pack.compact()?;
    let value = json!({"before": before, "after": after, "paths": paths});
    out.result(
        value,
        format_args!(
            "The pack had {before} bytes, and has {after}, in {}.",
            counted(paths as u64, "path")
        ),
    )
}
