//! The secret keys that a copy has, and which of them signs.

use std::fs;
use std::io::ErrorKind;
use std::path::{Path, PathBuf};

use attestory_disk::Lock;
use attestory_tlog::{KeyChain, Signer, Verifier};
use attestory_tree::Hash;

use crate::model::{Error, Result};
use crate::read::{DataSet, KEY_FILE};
use crate::write::write_key;

pub(crate) fn signer(data_set: &DataSet) -> Result<Signer> {
    let secrets = secrets(data_set)?;
    match data_set.view() {
        Err(error) if error.is_damage() || matches!(error, Error::LostState(_)) => {
            Ok(secrets[0].clone())
        }
        view => signer_in(&view?.keys, &secrets),
    }
}

/// The keys that were given, or else those in the data set's folder. There is at least one.
pub(crate) fn secrets(data_set: &DataSet) -> Result<Vec<Signer>> {
    let mut secrets = data_set.signers.clone();
    if let Some(folder) = data_set.folder.as_ref().filter(|_| secrets.is_empty()) {
        secrets.extend(read_key(&folder.join(KEY_FILE))?);
        secrets.extend(next_keys(folder)?.into_iter().map(|(_, secret)| secret));
    }
    if secrets.is_empty() { Err(Error::NoSigningKey) } else { Ok(secrets) }
}

/// The same secret can sign several logs, so a key takes its name from the log.
pub(super) fn secret_of(key: &Verifier, secrets: &[Signer]) -> Option<Signer> {
    let secret = secrets.iter().find(|it| it.verifier().public_key() == key.public_key())?;
    Signer::from_seed(key.name(), secret.seed()).ok()
}

pub(super) fn signer_in(keys: &KeyChain, secrets: &[Signer]) -> Result<Signer> {
    secret_of(keys.signer(), secrets).ok_or_else(|| {
        let current = keys.signer().to_string();
        match keys.signers().any(|key| secret_of(key, secrets).is_some()) {
            true => Error::RetiredSigningKey(current),
            false => Error::WrongSigningKey(current),
        }
    })
}

/// Puts a new key on disk under a name of its own, before any log names it, so that no crash can lose it.
pub(super) fn write_next_key(folder: &Path, next: &Signer) -> Result<()> {
    write_key(&folder.join(format!("{KEY_FILE}.{:.12}", Hash(*next.verifier().public_key()))), next)
}

fn next_keys(folder: &Path) -> Result<Vec<(PathBuf, Signer)>> {
    let entries = fs::read_dir(folder).map_err(Error::io(folder.display()))?.flatten();
    let files =
        entries.filter(|it| it.file_name().to_string_lossy().starts_with(&format!("{KEY_FILE}.")));
    Ok(files.filter_map(|it| Some((it.path(), read_key(&it.path()).ok()??))).collect())
}

/// Puts the key that the log now names in the place of the retired one. A key that the log has never
/// named stays, since a site that this copy has not heard from may have it.
pub(super) fn settle_key_files(data_set: &DataSet) -> Result<()> {
    let Some(folder) = &data_set.folder else { return Ok(()) };
    if next_keys(folder)?.is_empty() {
        return Ok(());
    }
    // Without the lock, a slow rotation could put its key over that of a later one.
    let path = folder.join(".key-lock");
    let _lock = Lock::take(&path, Lock::USUAL_WAIT).map_err(Error::io(path.display()))?;
    let keys = data_set.view()?.keys;
    for (path, secret) in next_keys(folder)? {
        let settled = match secret.verifier() {
            key if key == *keys.signer() => fs::rename(&path, folder.join(KEY_FILE)),
            key if keys.has(&key) => fs::remove_file(&path),
            _ => Ok(()),
        };
        settled.map_err(Error::io(path.display()))?;
    }
    Ok(())
}

/// Refuses a key file that is damaged. A copy need not have one, nor a reader be allowed to open it.
pub(crate) fn check_key_file(data_set: &DataSet) -> Result<()> {
    let read = data_set.folder.as_ref().map(|folder| read_key(&folder.join(KEY_FILE)));
    read.and_then(Result::err).filter(Error::is_damage).map_or(Ok(()), Err)
}

fn read_key(path: &Path) -> Result<Option<Signer>> {
    match fs::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned()) {
        Ok(text) => text
            .trim_start_matches('\u{feff}')
            .split_whitespace()
            .next()
            .unwrap_or("")
            .parse()
            .map(Some)
            .map_err(|_| {
                let problem =
                    "is not a signing key; only a backup, or the recovery key, can replace it";
                Error::damaged(path.display(), problem)
            }),
        Err(error) if error.kind() == ErrorKind::NotFound => Ok(None),
        Err(error) => Err(Error::io(path.display())(error)),
    }
}
