//! The key that signs releases.

use attestory_tlog::Signer;
use std::fs;
use std::io::ErrorKind;
use std::path::Path;

use crate::model::{Error, Result};
use crate::read::{DataSet, KEY_FILE};

pub(crate) fn signer(data_set: &DataSet) -> Result<Signer> {
    let signer = match (&data_set.signer, &data_set.folder) {
        (Some(signer), _) => signer.clone(),
        (None, Some(folder)) => read_key(&folder.join(KEY_FILE))?,
        (None, None) => return Err(Error::NoSigningKey),
    };
    // The same secret can sign several logs, so the key takes its name from this data set.
    let key = match data_set.view() {
        Err(error) if error.is_damage() || matches!(error, Error::LostState(_)) => {
            return Ok(signer);
        }
        view => view?.key().clone(),
    };
    let signer = Signer::from_seed(key.name(), signer.seed())?;
    if signer.verifier() == key { Ok(signer) } else { Err(Error::WrongSigningKey(key.to_string())) }
}

/// Refuses a key file that is damaged. A copy need not have one, nor a reader be allowed to open it.
pub(crate) fn check_key_file(data_set: &DataSet) -> Result<()> {
    let read = data_set.folder.as_ref().map(|folder| read_key(&folder.join(KEY_FILE)));
    read.and_then(Result::err).filter(Error::is_damage).map_or(Ok(()), Err)
}

fn read_key(path: &Path) -> Result<Signer> {
    match fs::read(path).map(|bytes| String::from_utf8_lossy(&bytes).into_owned()) {
        Ok(text) => text.trim().parse().map_err(|_| {
            Error::damaged(
                path.display(),
                "is not a signing key; only a backup of the key can replace it",
            )
        }),
        Err(error) if error.kind() == ErrorKind::NotFound => Err(Error::NoSigningKey),
        Err(error) => Err(Error::io(path.display())(error)),
    }
}
