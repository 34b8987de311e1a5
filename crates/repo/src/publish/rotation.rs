//! Changes a log's signing key or its recovery key.
//!
//! A change is a leaf like any other, so the home site orders it, and whoever has the new key can
//! finish one that was cut short.

use attestory_tlog::{KeyChain, KeyChange, Signer};

use super::downloads::PageSettings;
use super::key::{secret_of, secrets, signer_in, write_next_key};
use super::release::{Addition, PublishOptions, Published, release_on_home};
use super::site::Site;
use crate::model::{Error, Result};
use crate::read::{DataSet, KEY_FILE, Location};

/// How to change a key.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct KeyOptions {
    /// The present recovery key. With it a rotation needs no signing key, and only it can name
    /// another recovery key.
    pub recovery: Option<Signer>,
    /// The site that is to log the change, and be the home from now on, if not the present home.
    pub site: Option<Location>,
}

/// What a change of key did.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct KeysChanged {
    /// The log's keys now.
    pub keys: KeyChain,
    /// What the user should know, a sentence each.
    pub notes: Vec<String>,
}

/// With no `next` key it makes one, which only a data set's own folder can keep.
pub(crate) fn rotate_key(
    data_set: &DataSet,
    next: Option<&Signer>,
    options: &KeyOptions,
) -> Result<KeysChanged> {
    let (home, origin) = (home_for(data_set, options)?, data_set.view()?.key().name().to_owned());
    let old = match secrets(data_set) {
        Err(_) if options.recovery.is_some() => Vec::new(),
        secrets => secrets?,
    };
    let folder = data_set
        .folder
        .as_ref()
        .filter(|it| data_set.signers.is_empty() || it.join(KEY_FILE).exists());
    let next = match (next, folder) {
        (Some(next), _) => Signer::from_seed(&origin, next.seed())?,
        (None, Some(_)) => Signer::generate(&origin)?,
        (None, None) => return Err(Error::NowhereForKey),
    };
    let change = |keys: &KeyChain, index| {
        let mut change = None;
        if *keys.signer() != next.verifier() {
            if keys.has(&next.verifier()) {
                return Err(Error::BadArgument(
                    "the new key is one that this log has had already".into(),
                ));
            }
            let authority = match &options.recovery {
                Some(given) => recovery_key_in(keys, Some(given))?,
                None => signer_in(keys, &old)?,
            };
            change = Some(keys.rotation(index, &authority, &next)?);
        }
        folder.map_or(Ok(()), |folder| write_next_key(folder, &next)).map(|()| change)
    };
    let signers = [&old[..], std::slice::from_ref(&next)].concat();
    log_change(&DataSet { signers, ..data_set.clone() }, &home, options, &change)
}

pub(crate) fn name_recovery_key(
    data_set: &DataSet,
    next: &Signer,
    options: &KeyOptions,
) -> Result<KeysChanged> {
    let (home, secrets) = (home_for(data_set, options)?, secrets(data_set)?);
    let change = |keys: &KeyChain, index| {
        let (signer, next) =
            (signer_in(keys, &secrets)?, Signer::from_seed(keys.first().name(), next.seed())?);
        let authority = match keys.recovery() {
            Some(key) if *key == next.verifier() => return Ok(None),
            Some(_) => recovery_key_in(keys, options.recovery.as_ref())?,
            None => signer,
        };
        Ok(Some(keys.new_recovery(index, &authority, &next)?))
    };
    log_change(data_set, &home, options, &change)
}

/// Finds what would stop [`name_recovery_key`], as far as this copy knows the log.
pub(crate) fn check_can_name_recovery_key(data_set: &DataSet, options: &KeyOptions) -> Result<()> {
    let (_, keys) = (home_for(data_set, options)?, data_set.view()?.keys);
    signer_in(&keys, &secrets(data_set)?)?;
    keys.recovery().map_or(Ok(()), |_| recovery_key_in(&keys, options.recovery.as_ref()).map(drop))
}

fn recovery_key_in(keys: &KeyChain, given: Option<&Signer>) -> Result<Signer> {
    let key = keys.recovery().ok_or(Error::NoRecoveryKey)?;
    let secret = given.and_then(|given| secret_of(key, std::slice::from_ref(given)));
    secret.ok_or_else(|| Error::NeedsRecoveryKey(key.to_string()))
}

fn home_for(data_set: &DataSet, options: &KeyOptions) -> Result<Location> {
    let Some(site) = &options.site else {
        let home = data_set.home()?.ok_or(Error::NoSite)?;
        let found = Site::open(&home)?.snapshot;
        return match found.map(|it| it.refs().is_home) {
            Some(true) => Ok(home),
            Some(false) => Err(Error::NotHome(home.to_string())),
            None => Err(Error::HomeMissing(home.to_string())),
        };
    };
    // Only a recovery may leave behind what the old home has.
    if options.recovery.is_none() {
        check_old_home(data_set, site)?;
    }
    Ok(site.clone())
}

/// Refuses to leave a home that can still be read, and has leaves that this copy lacks.
fn check_old_home(data_set: &DataSet, new: &Location) -> Result<()> {
    let old = data_set.home().ok().flatten().filter(|it| it.to_string() != new.to_string());
    let (Some(old), view) = (old, data_set.view()?) else { return Ok(()) };
    let state = Site::open(&old).ok().and_then(|it| it.snapshot);
    match state.and_then(|it| it.refs().sealed_head(&view.keys)) {
        Some(head) if head.size > view.log.size() => Err(Error::Ahead(old.to_string())),
        _ => Ok(()),
    }
}

/// `change` gives the change that is to stand at an index, unless it has been made already.
fn log_change(
    data_set: &DataSet,
    home: &Location,
    options: &KeyOptions,
    change: &dyn Fn(&KeyChain, u64) -> Result<Option<KeyChange>>,
) -> Result<KeysChanged> {
    let (site, mut published) = (Site::open(home)?, Published::default());
    let addition = Addition::KeyChange { change, is_recovery: options.recovery.is_some() };
    let old_home = data_set.snapshot()?.refs().home.clone().filter(|old| *old != home.to_string());
    published.notes.extend(old_home.map(|old| format!("the home site is now {home}, and {old} has not heard of this; tell whoever publishes or reads there")));
    let (options, settings) = (PublishOptions::default(), PageSettings::default());
    release_on_home(data_set, home, site, addition, &options, &settings, &mut published)?;
    Ok(KeysChanged { keys: data_set.view()?.keys.clone(), notes: published.notes })
}
