use std::fs::File;
use std::io::{self, Read};
use std::path::{Path, PathBuf};

use attestory_repo::internal;
use attestory_repo::{AddedFile, Error, Repo};
use serde_json::json;

use crate::arguments::{CommitArgs, file_hash};
use crate::context::Context;
use crate::failure::{Failure, Result};
use crate::render;

/// Add, list, read and remove files
///
/// A record references a file as {"$file": "sha256:HASH"}. A file is public if a public record
/// references it, and private otherwise.
#[derive(clap::Args)]
pub(crate) struct Args {
    #[command(subcommand)]
    action: Action,
}

#[derive(clap::Subcommand)]
enum Action {
    /// Store files, and print their hashes
    Add {
        /// The files, or - for standard input
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,

        #[command(flatten)]
        commit: CommitArgs,
    },

    /// Keep files only for as long as records reference them
    Rm {
        /// Their hashes, or the starts of them
        #[arg(required = true, value_name = "HASH")]
        hashes: Vec<String>,

        #[command(flatten)]
        commit: CommitArgs,
    },

    /// List the files
    Ls {
        /// The version to read
        #[arg(long, value_name = "REV", default_value = "HEAD")]
        at: String,
    },

    /// Write a file's bytes
    Cat {
        /// Its hash, or the start of it
        hash: String,

        /// The version to read
        #[arg(long, value_name = "REV", default_value = "HEAD")]
        at: String,

        /// Where to write them [default: standard output]
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
}

pub(super) fn run(args: Args, context: &mut Context) -> Result {
    let (repo, out) = (context.repo()?, &mut context.out);
    match args.action {
        Action::Add { paths, commit } => {
            let files = paths.iter().map(|path| hash(&repo, path)).collect::<Result<Vec<_>>>()?;
            let edited = repo.add_files(&files, &commit.author())?;
            for AddedFile { name, hash, size, .. } in &files {
                out.result(
                    json!({"hash": hash, "size": size, "name": name, "commit": edited.commit}),
                    format_args!("sha256:{hash}  {name}"),
                )?;
            }
            edited.commit.into_iter().for_each(|commit| {
                out.note(format_args!("committed {commit:.12} on {}", edited.branch))
            });
            Ok(())
        }
        Action::Rm { hashes, commit } => {
            let head = repo.view()?.head()?.version;
            let hashes =
                hashes.iter().map(|text| file_hash(&head, text)).collect::<Result<Vec<_>>>()?;
            render::edited(out, &repo.remove_files(&hashes, &commit.author())?)
        }
        Action::Ls { at } => {
            let version = repo.view()?.resolve(&at)?.version;
            version.files()?.iter().try_for_each(|file| {
                let (access, withheld) = (file.access.as_str(), version.withheld_reason(&file.hash)?.is_some());
                let value = json!({"hash": file.hash, "size": file.size, "access": access, "withheld": withheld});
                out.result(value, format_args!("sha256:{}  {:>12}  {access}{}", file.hash, file.size, if withheld { ", withheld" } else { "" }))
            })
        }
        Action::Cat { output: None, .. } if out.json => {
            Err(Failure::usage("with --json, standard output has JSON alone").hint("add -o FILE"))
        }
        Action::Cat { hash, at, output } => {
            let version = repo.view()?.resolve(&at)?.version;
            let file = version.file(file_hash(&version, &hash)?)?.ok_or(Error::NoFile(hash))?;
            out.stream(output.as_deref(), file.access == attestory_repo::Access::Private, |out| {
                version
                    .read_file(&file)?
                    .try_for_each(|part| out.write_all(&part?).map_err(Failure::output))
            })
        }
    }
}

/// A stream can be read only once, so it is copied to a temporary file first.
fn hash(repo: &Repo, path: &Path) -> Result<AddedFile> {
    let spool = |mut stream: Box<dyn Read>| {
        let mut file = internal::scratch_folder(repo)
            .map_or_else(tempfile::tempfile, tempfile::tempfile_in)?;
        io::copy(&mut stream, &mut file).map(|_| file)
    };
    let file = match path.to_str() {
        Some("-") => spool(Box::new(io::stdin())),
        _ if path.is_file() => File::open(path),
        _ => File::open(path).and_then(|stream| spool(Box::new(stream))),
    };
    Ok(repo.hash_file(&path.display().to_string(), file.map_err(Failure::io(path.display()))?)?)
}
