//! Finds a data set, and takes views of it.

use attestory_formats::advice::{Neutral, Wording};
use attestory_store::Cancel;
use std::borrow::Cow;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use attestory_store::storage::{Folder, Storage};
use attestory_store::{Objects, Snapshot, Store};
use attestory_tlog::Signer;

use super::location::Location;
use super::verdicts::CheckRunner;
use super::view::View;
use crate::model::{DEFAULT_REMOTE, Error, Progress, Refs, Result, Role, Silent, Withholdings};

pub(crate) const FOLDER: &str = ".attestory";
pub(crate) const KEY_FILE: &str = "signing-key";

/// A data set or a remote, with the settings of the program that uses it.
#[derive(Clone)]
pub(crate) struct DataSet {
    pub(crate) store: Store<Refs>,
    /// Its `.attestory` folder, if it is on this machine.
    pub(crate) folder: Option<PathBuf>,
    /// The secret keys that it has been given. With none, it uses those in its folder.
    pub(crate) signers: Vec<Signer>,
    pub(crate) progress: Arc<dyn Progress>,
    pub(crate) wording: Arc<dyn Wording>,
    pub(crate) cancel: Cancel,
    /// Other copies to read from, besides its remotes and its home site.
    pub(crate) sources: Vec<Location>,
    pub(crate) bytes_per_commit: u64,
    pub(crate) check_runner: Option<Arc<dyn CheckRunner>>,
    /// The branch that an import takes for the current one.
    pub(crate) branch: Option<String>,
}

impl DataSet {
    /// A folder that has lost only its state file must not be taken for an empty one.
    pub(crate) fn check_nothing_is_left(&self) -> Result<()> {
        let has_key = self.folder.iter().any(|folder| folder.join(KEY_FILE).exists());
        let has_segments =
            self.folder.is_some() && !self.store.storage().list("segments")?.is_empty();
        if has_key || has_segments { Err(self.lost_state()) } else { Ok(()) }
    }

    pub(crate) fn open(directory: &Path) -> Result<Self> {
        let start = directory
            .canonicalize()
            .map_err(|_| Error::NoDataSet(directory.display().to_string()))?;
        let remote = Self {
            folder: Some(start.clone()),
            ..Self::in_storage(Arc::new(Folder::private(&start)))
        };
        if Role::of(remote.store.storage()).is_ok_and(|role| role == Some(Role::Remote)) {
            return Ok(remote);
        }
        let found =
            start.ancestors().map(|above| above.join(FOLDER)).find(|folder| folder.is_dir());
        found.map(Self::in_folder).ok_or_else(|| Error::NoDataSet(start.display().to_string()))
    }

    pub(crate) fn in_storage(storage: Arc<dyn Storage>) -> Self {
        Self {
            store: Store::shared(storage),
            folder: None,
            signers: Vec::new(),
            progress: Arc::new(Silent),
            wording: Arc::new(Neutral),
            cancel: Cancel::default(),
            sources: Vec::new(),
            bytes_per_commit: 96 << 20,
            check_runner: None,
            branch: None,
        }
    }

    pub(crate) fn in_directory(directory: &Path) -> Self {
        Self::in_folder(directory.join(FOLDER))
    }

    pub(crate) fn in_folder(folder: PathBuf) -> Self {
        let storage = Arc::new(Folder::private(&folder).keeping_spares());
        let store = Store::shared(storage.clone()).with_cache_in(&folder.join("cache"));
        Self { store, folder: Some(folder), ..Self::in_storage(storage) }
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

    pub(crate) fn view(&self) -> Result<View> {
        self.view_of(&self.snapshot()?)
    }

    pub(crate) fn released(&self, known: Option<&View>, cache_bytes: u64) -> Result<View> {
        // The view may be kept and given to other callers.
        let data_set = self.past_cancelling();
        let snapshot = data_set.snapshot()?;
        let mut refs = snapshot.refs().clone();
        if refs.underlay_keys.is_empty() {
            refs.log_size = self.view_of(&snapshot)?.log.signed_size()?;
        }
        (refs.branches, refs.remote_branches, refs.merging) = Default::default();
        let objects = snapshot.objects().with_cache(cache_bytes);
        let view = View { branch: None, ..data_set.view_with(&refs, objects)? };
        let identity = |view: &View| {
            Ok::<_, Error>((
                view.log.size(),
                view.log.checkpoint.clone(),
                view.has_new_withholdings,
                view.withholdings.get()?.hash_count(),
            ))
        };
        Ok(match known {
            Some(known)
                if identity(known)? == identity(&view)? && !known.withholdings.has_moved_on() =>
            {
                known.clone()
            }
            _ => view,
        })
    }

    pub(crate) fn home(&self) -> Result<Option<Location>> {
        self.snapshot()?.refs().home.as_deref().map(str::parse).transpose()
    }

    /// The hosted collection that makes its releases: `origin`, or with no home site any other remote.
    pub(crate) fn server(&self) -> Result<Option<Location>> {
        let refs = self.snapshot()?.refs().clone();
        let others = refs.remotes.values().filter(|_| refs.home.is_none());
        let places = refs.remotes.get(DEFAULT_REMOTE).into_iter().chain(others);
        Ok(places.flat_map(|place| place.parse()).find(Location::is_hosted))
    }

    pub(crate) fn view_of(&self, snapshot: &Snapshot<Refs>) -> Result<View> {
        self.view_with(&self.refs_of(snapshot), snapshot.objects().clone())
    }

    pub(crate) fn refs_of<'a>(&self, snapshot: &'a Snapshot<Refs>) -> Cow<'a, Refs> {
        match self.branch.clone() {
            Some(branch) => Cow::Owned(Refs { branch, ..snapshot.refs().clone() }),
            None => Cow::Borrowed(snapshot.refs()),
        }
    }

    pub(crate) fn view_with(&self, refs: &Refs, objects: Objects) -> Result<View> {
        let (mut view, data_set) =
            (View::of_refs(refs, objects, self.progress.clone())?, self.clone());
        view.withholdings = view.withholdings.following(move || {
            let now = data_set.snapshot()?;
            Withholdings::load(now.objects(), now.refs().withholdings)
        });
        (view.cancel, view.folder) = (self.cancel.clone(), self.folder.clone());
        if view.is_partial {
            view.lenders = self.other_copies(refs);
        }
        Ok(view)
    }

    /// The place that is remembered by this text. A program's own storage can be opened again only
    /// if the program has given it as a source.
    pub(crate) fn place(&self, remembered: &str) -> Result<Location> {
        match self.sources.iter().find(|it| it.remembered() == remembered) {
            Some(source) => Ok(source.clone()),
            None if remembered.contains("://") || Path::new(remembered).is_absolute() => {
                remembered.parse()
            }
            None => Err(Error::NoSource(remembered.into())),
        }
    }

    /// The places that may hold what this copy lacks. The last source that was given comes first.
    pub(crate) fn other_copies(&self, refs: &Refs) -> Vec<Location> {
        let known = refs.home.iter().chain(refs.remotes.values()).filter_map(|it| it.parse().ok());
        let mut places: Vec<Location> = Vec::new();
        for place in self.sources.iter().rev().cloned().chain(known) {
            if places.iter().all(|it| it.to_string() != place.to_string()) {
                places.push(place);
            }
        }
        places
    }

    /// Another store, whose work reports to the same program.
    pub(crate) fn other(&self, storage: Arc<dyn Storage>) -> Self {
        let (progress, wording) = (self.progress.clone(), self.wording.clone());
        let other = Self { progress, wording, ..Self::in_storage(storage) };
        other.with_cancel(&self.cancel)
    }

    pub(crate) fn with_cancel(self, cancel: &Cancel) -> Self {
        Self { store: self.store.with_cancel(cancel), cancel: cancel.clone(), ..self }
    }

    /// For the steps after a commit point. Work that has taken effect is never reported as cancelled.
    pub(crate) fn past_cancelling(&self) -> Self {
        self.clone().with_cancel(&Cancel::default())
    }

    pub(crate) fn with_source(mut self, source: Location) -> Self {
        self.sources.push(source);
        self
    }
}
