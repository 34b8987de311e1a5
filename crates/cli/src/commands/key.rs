use std::io;
use std::path::{Path, PathBuf};

use attestory_repo::internal;
use attestory_repo::{Error, KeyOptions, KeysChanged, Repo};
use attestory_tlog::Signer;
use serde_json::json;

use crate::arguments::{open_root, read_signer};
use crate::context::{Context, signers_from_environment};
use crate::failure::{Failure, Result};

/// Print the verifier key, which readers check proofs with, or change the keys
#[derive(clap::Args)]
#[command(args_conflicts_with_subcommands = true)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Option<Action>,

    /// Print the secret signing key instead, for a backup or for ATTESTORY_SIGNING_KEY
    #[arg(long)]
    secret: bool,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Retire the signing key, and log the next one on the home site
    ///
    /// A reader who has any earlier key follows the change.
    Rotate {
        /// A file that has the next key, from `attestory tlog keygen` [default: a new one, kept in the data set's folder]
        #[arg(long, value_name = "FILE")]
        new: Option<PathBuf>,

        #[command(flatten)]
        logs: LogArgs,
    },

    /// Make a recovery key, which can replace a lost or stolen signing key
    ///
    /// It prints the secret, once, and logs the public half on the home site. Keep the secret offline.
    Recovery {
        /// Write the secret to this new file, which only you can read, and do not print it
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,

        #[command(flatten)]
        logs: LogArgs,
    },

    /// List the keys that the log has had
    Ls,
}

#[derive(clap::Args)]
struct LogArgs {
    /// A file that has the present recovery key. A rotation then needs no signing key
    #[arg(long, value_name = "FILE")]
    recovery: Option<PathBuf>,

    /// Log the change on this site, and make it the home
    #[arg(long, value_name = "SITE", conflicts_with = "root")]
    site: Option<String>,

    /// Change the key of each collection that `serve --root` hosts there, and not this data set's
    #[arg(long, value_name = "ROOT")]
    root: Option<String>,

    /// With --root, change the key of this collection alone
    #[arg(long, value_name = "OWNER/SLUG", requires = "root")]
    collection: Option<String>,
}

impl LogArgs {
    /// Each data set whose key is to change, with its options.
    fn logs(&self, context: &Context) -> Result<Vec<(Repo, KeyOptions)>> {
        let mut options = KeyOptions::default();
        options.recovery = self.recovery.as_deref().map(read_signer).transpose()?;
        let Some(root) = &self.root else {
            options.site = self.site.as_deref().map(str::parse).transpose()?;
            return Ok(vec![(context.signing_repo()?, options)]);
        };
        let (place, root, signers) = (root, open_root(root)?, signers_from_environment()?);
        let all = || Ok::<_, Failure>(root.collections()?.iter().map(|it| it.name()).collect());
        let names = self.collection.clone().map_or_else(all, |name| Ok(vec![name]))?;
        if names.is_empty() {
            return Err(attestory_server::Error::NoRoot(place.clone()).into());
        }
        let log = |name: &String| {
            let ((repo, site), mut options) = (root.open_collection(name)?, options.clone());
            options.site = Some(site);
            Ok((repo.with_signers(signers.clone()), options))
        };
        names.iter().map(log).collect()
    }
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    match args.action {
        None => show(args.secret, context),
        Some(Action::Ls) => list(context),
        Some(Action::Rotate { new, logs }) => rotate(new.as_deref(), &logs, context),
        Some(Action::Recovery { output, logs }) => {
            name_recovery_key(output.as_deref(), &logs, context)
        }
    }
}

fn rotate(new: Option<&Path>, args: &LogArgs, context: &mut Context) -> Result {
    let (next, mut has_changed) = (new.map(read_signer).transpose()?, false);
    for (repo, options) in args.logs(context)? {
        let old = repo.view()?.key().clone();
        let rotated = repo.rotate_key(next.as_ref(), &options).map_err(|error| match error {
            Error::NoQuorum(..) => Failure::refusal(error.kind(), &error).hint("the change is saved, and `attestory publish` finishes it once the witnesses answer"),
            _ if args.root.is_some() => Failure::from(error).hint(format_args!("it stopped at {}; --collection changes one at a time", old.name())),
            _ => error.into(),
        });
        let KeysChanged { keys, notes, .. } = rotated?;
        notes.iter().for_each(|note| context.out.note(note));
        let (key, is_new) = (keys.signer().to_string(), *keys.signer() != old);
        context.out.result(
            json!({"key": key}),
            format_args!("The key is {} {key}", if is_new { "now" } else { "still" }),
        )?;
        has_changed |= is_new;
    }
    if has_changed {
        context.out.note("replace every backup and secret that has the old signing key, which can sign nothing more");
    }
    Ok(())
}

/// The secret is given out first. If it were logged and then lost, no other could ever be named.
fn name_recovery_key(output: Option<&Path>, args: &LogArgs, context: &mut Context) -> Result {
    let (logs, next) = (args.logs(context)?, Signer::generate("recovery")?);
    logs.iter()
        .try_for_each(|(repo, options)| internal::check_can_name_recovery_key(repo, options))?;
    match output {
        Some(path) => write_secret(path, &next).map_err(Failure::io(path.display()))?,
        None => {
            context.out.result(json!({"recovery": next.to_secret()}), next.to_secret())?;
            context.out.finish()?;
        }
    }
    for (repo, options) in logs {
        let changed = repo.name_recovery_key(&next, &options).map_err(|error| {
            Failure::from(error).hint("keep the new secret, in case it has been logged: the next publish, and then `attestory key ls`, will tell")
        })?;
        changed.notes.iter().for_each(|note| context.out.note(note));
        if let Some(key) = changed.keys.recovery() {
            if context.out.json && output.is_some() {
                context.out.data(json!({"key": key.to_string()}))?;
            }
            context
                .out
                .note(format_args!("the recovery key is now {key}; keep its secret offline"));
        }
    }
    Ok(())
}

/// It never replaces a file, which may have the only copy of the present recovery key.
fn write_secret(path: &Path, key: &Signer) -> io::Result<()> {
    attestory_disk::secret_file_for(path, &key.to_secret())?.persist_noclobber(path)?;
    attestory_disk::sync_parent(path)
}

fn show(is_secret: bool, context: &mut Context) -> Result {
    let key = match is_secret {
        true => context.signing_repo()?.signer()?.to_secret(),
        false => {
            let repo = context.repo()?;
            let of_state = repo.view().map(|view| view.key().clone());
            of_state
                .or_else(|error| repo.signer().map(|it| it.verifier()).map_err(|_| error))?
                .to_string()
        }
    };
    context.out.result(json!({if is_secret { "signer" } else { "key" }: key}), &key)
}

fn list(context: &mut Context) -> Result {
    let view = context.repo()?.view()?;
    let keys = view.keys();
    let changes = keys.signers().zip(keys.changes()).map(|(old, change)| match change.recovery() {
        Some(key) if old == change.signer() => ("recovery", key, change.index()),
        _ => ("signing", change.signer(), change.index()),
    });
    for (role, key, index) in [("signing", keys.first(), 0)].into_iter().chain(changes) {
        let is_current = key == keys.signer() || Some(key) == keys.recovery();
        let state = if is_current { "current" } else { "retired" };
        let value =
            json!({"role": role, "key": key.to_string(), "index": index, "current": is_current});
        context.out.result(value, format_args!("{role:8}  {state}  from leaf {index}  {key}"))?;
    }
    Ok(())
}
