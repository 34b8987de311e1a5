//! Starts a data set.

use attestory_disk::{persist, secret_file_for, sync_parent};
use attestory_store::random_hash;
use attestory_store::storage::{Folder, Storage};
use attestory_tlog::Signer;
use std::fs;
use std::path::Path;
use std::sync::Arc;

use crate::model::{Commit, Error, FIRST_BRANCH, Refs, Result, Role};
use crate::read::{DataSet, FOLDER, KEY_FILE, Location};

/// How to start a data set.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct InitOptions {
    /// The log's name. The default is made from the collection id.
    pub origin: Option<String>,
    /// The collection id, in place of a [new one](new_collection_id).
    pub collection: Option<String>,
    /// The key to sign with, in place of a new one. It is not written anywhere.
    pub signer: Option<Signer>,
}

pub(crate) fn init(directory: &Path, options: InitOptions) -> Result<DataSet> {
    let (mut data_set, folder) = (DataSet::in_directory(directory), directory.join(FOLDER));
    let check_is_free = || match Role::of(data_set.store.storage())? {
        Some(_) => Err(Error::Exists(directory.display().to_string())),
        None => data_set.check_nothing_is_left(),
    };
    check_is_free()?;
    Location::check_is_in_no_site(directory)?;
    // The folder is made under another name and then renamed. A half-made data set would look like
    // one that has lost its state.
    let failed = || Error::io(folder.display());
    let aside = fs::create_dir_all(directory)
        .and_then(|()| tempfile::Builder::new().prefix(FOLDER).tempdir_in(directory))
        .map_err(failed())?;
    let made = create(DataSet::in_folder(aside.path().join(FOLDER)), options)?;
    let rename = || fs::rename(aside.path().join(FOLDER), &folder);
    if rename().is_err() {
        // Either another init has won, or a clone died before it had anything.
        check_is_free()?;
        fs::remove_dir_all(&folder).and_then(|()| rename()).map_err(failed())?;
    }
    sync_parent(&folder).map_err(failed())?;
    data_set.signers = made.signers;
    Ok(data_set)
}

pub(crate) fn init_in(storage: Arc<dyn Storage>, options: InitOptions) -> Result<DataSet> {
    create(DataSet::in_storage(storage), options)
}

fn create(mut data_set: DataSet, options: InitOptions) -> Result<DataSet> {
    let collection = options.collection.clone().map_or_else(new_collection_id, Ok)?;
    let origin =
        options.origin.or(options.signer.as_ref().map(|signer| signer.verifier().name().into()));
    let origin = origin.unwrap_or_else(|| format!("attestory/{collection}"));
    let signer = match &options.signer {
        Some(given) => Signer::from_seed(&origin, given.seed()),
        None => Signer::generate(&origin),
    };
    let signer =
        signer.map_err(|error| Error::BadArgument(format!("the origin {origin:?}: {error}")))?;
    if let Some(folder) = &data_set.folder {
        make_folder(folder)?;
        if options.signer.is_none() {
            write_key(&folder.join(KEY_FILE), &signer)?;
        }
    }

    let refs = Refs::new(Role::DataSet, &collection, &signer.verifier(), Some(random_hash()?));
    let store = &data_set.store;
    let transaction = store.begin(&store.empty(refs));
    let first = Commit::stage_first(transaction.staging(), &collection)?;
    let committed = transaction.commit(|refs| {
        refs.branches.insert(FIRST_BRANCH.into(), first);
        Ok::<_, Error>(())
    });
    committed.map_err(|error| {
        if error.is_race() { Error::Exists(data_set.store.storage().locate("")) } else { error }
    })?;
    data_set
        .signers
        .extend((options.signer.is_some() || data_set.folder.is_none()).then_some(signer));
    Ok(data_set)
}

/// A random UUID.
pub fn new_collection_id() -> Result<String> {
    let random = random_hash()?;
    let bytes = std::array::from_fn(|at| random.0[at]);
    Ok(uuid::Builder::from_random_bytes(bytes).into_uuid().to_string())
}

/// Makes a data set's own folder, which must be in no site.
pub(crate) fn make_folder(folder: &Path) -> Result<()> {
    Location::check_is_in_no_site(folder)?;
    Folder::private(folder).make_root().map_err(Error::io(folder.display()))
}

pub(crate) fn write_key(path: &Path, signer: &Signer) -> Result<()> {
    let written = secret_file_for(path, &signer.to_secret()).and_then(|file| persist(file, path));
    written.and_then(|()| sync_parent(path)).map_err(Error::io(path.display()))
}
