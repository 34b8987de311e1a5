use std::fs;
use std::io::{ErrorKind, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use attestory_store::storage::{Folder, Storage};
use attestory_store::{Objects, Snapshot, Store, random_hash};
use attestory_tlog::Signer;

use crate::progress::Silent;
use crate::refs::{FIRST_BRANCH, Refs, Role};
use crate::withheld::WithheldList;
use crate::{Commit, Error, Location, Progress, Result, View};

pub(crate) const FOLDER: &str = ".attestory";
const KEY_FILE: &str = "signing-key";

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

/// A data set. Any number of processes may use one at a time.
#[derive(Clone)]
pub struct Repo {
    pub(crate) store: Store<Refs>,
    /// Its `.attestory` folder, if it is on this machine.
    pub(crate) folder: Option<PathBuf>,
    signer: Option<Signer>,
    pub(crate) progress: Arc<dyn Progress>,
    /// Other copies to read from, besides its remotes and its home site.
    pub(crate) sources: Vec<Location>,
    pub(crate) bytes_per_commit: u64,
}

impl Repo {
    /// Starts a data set in `directory`, which is made if need be.
    pub fn init(directory: &Path, options: InitOptions) -> Result<Self> {
        let (repo, folder) = (Self::in_directory(directory), directory.join(FOLDER));
        let check_is_free = || match Role::of(repo.store.storage())? {
            Some(_) => Err(Error::Exists(directory.display().to_string())),
            None => repo.check_nothing_is_left(),
        };
        check_is_free()?;
        // It is made aside and renamed, since half of one would look like one that has lost its state.
        let failed = || Error::io(folder.display());
        let aside = fs::create_dir_all(directory)
            .and_then(|()| tempfile::Builder::new().prefix(FOLDER).tempdir_in(directory))
            .map_err(failed())?;
        let made = Self::in_folder(aside.path().join(FOLDER)).create(options)?;
        let rename = || fs::rename(aside.path().join(FOLDER), &folder);
        if rename().is_err() {
            // Either another init has won, or a clone died before it had anything.
            check_is_free()?;
            fs::remove_dir_all(&folder).and_then(|()| rename()).map_err(failed())?;
        }
        if cfg!(unix) {
            fs::File::open(folder.join("..")).and_then(|it| it.sync_all()).map_err(failed())?;
        }
        Ok(Self { signer: made.signer, ..repo })
    }

    /// A folder that has lost only its state file must not be taken for an empty one.
    pub(crate) fn check_nothing_is_left(&self) -> Result<()> {
        let has_key = self.folder.iter().any(|folder| folder.join(KEY_FILE).exists());
        let has_segments =
            self.folder.is_some() && !self.store.storage().list("segments")?.is_empty();
        if has_key || has_segments { Err(self.lost_state()) } else { Ok(()) }
    }

    /// Starts a data set in any storage. Unless the options give a signing key, the only copy of
    /// the new one is in the value returned.
    pub fn init_in(storage: Arc<dyn Storage>, options: InitOptions) -> Result<Self> {
        Self::in_storage(storage).create(options)
    }

    fn create(mut self, options: InitOptions) -> Result<Self> {
        let collection = options.collection.clone().map_or_else(new_collection_id, Ok)?;
        let origin = options
            .origin
            .or(options.signer.as_ref().map(|signer| signer.verifier().name().into()));
        let origin = origin.unwrap_or_else(|| format!("attestory/{collection}"));
        let signer = match &options.signer {
            Some(given) => Signer::from_seed(&origin, given.seed()),
            None => Signer::generate(&origin),
        };
        let signer = signer
            .map_err(|error| Error::BadArgument(format!("the origin {origin:?}: {error}")))?;
        if let Some(folder) = &self.folder {
            make_folder(folder)?;
            if options.signer.is_none() {
                write_key(&folder.join(KEY_FILE), &signer)?;
            }
        }

        let refs = Refs::new(Role::DataSet, &collection, &signer.verifier(), Some(random_hash()?));
        let transaction = self.store.begin(&self.store.empty(refs));
        let first = Commit::stage_first(transaction.staging(), &collection)?;
        let committed = transaction.commit(|refs| {
            refs.branches.insert(FIRST_BRANCH.into(), first);
            Ok::<_, Error>(())
        });
        committed.map_err(|error| {
            if error.is_race() { Error::Exists(self.store.storage().locate("")) } else { error }
        })?;
        self.signer = Some(signer);
        Ok(self)
    }

    /// Opens the data set or remote in `directory`, or the data set in the nearest folder above it that has one.
    pub fn open(directory: &Path) -> Result<Self> {
        let start = directory
            .canonicalize()
            .map_err(|_| Error::NoDataSet(directory.display().to_string()))?;
        let remote =
            Self { folder: Some(start.clone()), ..Self::in_storage(Arc::new(Folder::new(&start))) };
        if Role::of(remote.store.storage()).is_ok_and(|role| role == Some(Role::Remote)) {
            return Ok(remote);
        }
        let found =
            start.ancestors().map(|above| above.join(FOLDER)).find(|folder| folder.is_dir());
        found.map(Self::in_folder).ok_or_else(|| Error::NoDataSet(start.display().to_string()))
    }

    /// The data set in any storage.
    pub fn in_storage(storage: Arc<dyn Storage>) -> Self {
        Self {
            store: Store::shared(storage),
            folder: None,
            signer: None,
            progress: Arc::new(Silent),
            sources: Vec::new(),
            bytes_per_commit: 96 << 20,
        }
    }

    /// The data set in `directory` itself, which need not exist until it [becomes a clone](Self::become_clone).
    pub fn in_directory(directory: &Path) -> Self {
        Self::in_folder(directory.join(FOLDER))
    }

    fn in_folder(folder: PathBuf) -> Self {
        let storage = Arc::new(Folder::new(&folder).keeping_spares());
        Self { folder: Some(folder), ..Self::in_storage(storage) }
    }

    /// Signs with this key, and not with the one in the data set's folder.
    #[must_use]
    pub fn with_signer(self, signer: Signer) -> Self {
        Self { signer: Some(signer), ..self }
    }

    /// Reports long work to `progress`.
    #[must_use]
    pub fn with_progress(self, progress: Arc<dyn Progress>) -> Self {
        Self { progress, ..self }
    }

    /// Reads from `source` too, and not only from the remotes and the home site, when it needs
    /// what a partial clone has left out or what a [repair](Self::repair) must mend.
    #[must_use]
    pub fn with_source(mut self, source: Location) -> Self {
        self.sources.push(source);
        self
    }

    /// Makes a clone or a pull save its work after each so many bytes of records, which is the
    /// most that an interruption can lose. The default is 96 MiB.
    #[must_use]
    pub fn saving_every(self, bytes: u64) -> Self {
        Self { bytes_per_commit: bytes.max(1), ..self }
    }

    /// Where temporary files belong: on the data set's own disk, and as private as it is.
    pub fn scratch_folder(&self) -> Option<&Path> {
        self.folder.as_deref()
    }

    pub(crate) fn scratch_file(&self) -> Result<fs::File> {
        self.folder
            .as_ref()
            .map_or_else(tempfile::tempfile, tempfile::tempfile_in)
            .map_err(Error::io("a temporary file"))
    }

    pub(crate) fn snapshot(&self) -> Result<Snapshot<Refs>> {
        Role::DataSet.snapshot(&self.store)?.ok_or_else(|| self.lost_state())
    }

    fn lost_state(&self) -> Error {
        Error::LostState(self.store.storage().locate(""))
    }

    /// The data set as it is now.
    pub fn view(&self) -> Result<View> {
        self.view_of(&self.snapshot()?)
    }

    /// The releases that are under the checkpoint, with no branch or draft. If `known`
    /// still has them as they are, that is given back, with all that it has cached.
    pub fn released(&self, known: Option<&View>, cache_bytes: u64) -> Result<View> {
        let snapshot = self.snapshot()?;
        let mut refs = snapshot.refs().clone();
        if refs.underlay_keys.is_empty() {
            refs.log_size = self.view_of(&snapshot)?.log.signed_size()?;
        }
        (refs.branches, refs.remote_branches, refs.merging) = Default::default();
        let objects = snapshot.objects().with_cache(cache_bytes);
        let view = View { branch: None, ..self.view_with(&refs, objects)? };
        let identity = |view: &View| {
            Ok::<_, Error>((
                view.log.size(),
                view.log.checkpoint.clone(),
                view.withheld.get()?.hash_count(),
            ))
        };
        Ok(match known {
            Some(known)
                if identity(known)? == identity(&view)? && !known.withheld.has_moved_on() =>
            {
                known.clone()
            }
            _ => view,
        })
    }

    /// The site that orders the releases, if there is one.
    pub fn home(&self) -> Result<Option<Location>> {
        self.snapshot()?.refs().home.as_deref().map(str::parse).transpose()
    }

    pub(crate) fn view_of(&self, snapshot: &Snapshot<Refs>) -> Result<View> {
        self.view_with(snapshot.refs(), snapshot.objects().clone())
    }

    pub(crate) fn view_with(&self, refs: &Refs, objects: Objects) -> Result<View> {
        let (mut view, repo) = (View::of_refs(refs, objects, self.progress.clone())?, self.clone());
        view.withheld = view.withheld.following(move || {
            let now = repo.snapshot()?;
            WithheldList::load(now.objects(), now.refs().withheld)
        });
        if view.is_partial {
            view.lenders = self.other_copies(refs);
        }
        Ok(view)
    }

    /// Changes the refs alone.
    pub(crate) fn update_refs(
        &self,
        mut update: impl FnMut(&mut Refs) -> Result<()>,
    ) -> Result<()> {
        crate::error::retry(|| self.store.begin(&self.snapshot()?).commit(&mut update).map(drop))
    }

    /// The key that signs this data set's releases. If the state is too damaged to say which key
    /// that is, it is the one that this copy has.
    pub fn signer(&self) -> Result<Signer> {
        let signer = match (&self.signer, &self.folder) {
            (Some(signer), _) => signer.clone(),
            (None, Some(folder)) => read_key(&folder.join(KEY_FILE))?,
            (None, None) => return Err(Error::NoSigningKey),
        };
        // One secret may serve many logs, each under its own name.
        let key = match self.view() {
            Err(error) if error.is_damage() || matches!(error, Error::LostState(_)) => {
                return Ok(signer);
            }
            view => view?.key().clone(),
        };
        let signer = Signer::from_seed(key.name(), signer.seed())?;
        if signer.verifier() == key {
            Ok(signer)
        } else {
            Err(Error::WrongSigningKey(key.to_string()))
        }
    }
}

/// A random UUID.
pub fn new_collection_id() -> Result<String> {
    let hex = random_hash()?.to_string();
    Ok(format!(
        "{}-{}-4{}-a{}-{}",
        &hex[..8],
        &hex[8..12],
        &hex[12..15],
        &hex[15..18],
        &hex[18..30]
    ))
}

pub(crate) fn make_folder(folder: &Path) -> Result<()> {
    // Neither the key nor the private set should get into a git repository around the data set.
    Ok(Folder::new(folder).write(".gitignore", b"*\n")?)
}

fn write_key(path: &Path, signer: &Signer) -> Result<()> {
    let write = || {
        // A temporary file is made with mode 0600.
        let mut file = tempfile::NamedTempFile::new_in(path.parent().unwrap_or(path))?;
        writeln!(file, "{}", signer.to_secret())?;
        file.as_file().sync_all()?;
        Ok(file.persist_noclobber(path).map(drop)?)
    };
    write().map_err(Error::io(path.display()))
}

fn read_key(path: &Path) -> Result<Signer> {
    match fs::read_to_string(path) {
        Ok(text) => {
            text.trim().parse().map_err(|_| Error::damaged(path.display(), "is not a signing key"))
        }
        Err(error) if error.kind() == ErrorKind::NotFound => Err(Error::NoSigningKey),
        Err(error) => Err(Error::io(path.display())(error)),
    }
}
