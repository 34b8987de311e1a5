//! The collections that a server has, and what it keeps of them in memory.

use std::sync::{Arc, Mutex, OnceLock};
use std::time::Instant;

use attestory_repo::internal;
use attestory_repo::internal::ReleaseFigures;
use attestory_repo::internal::now;
use attestory_repo::{Repo, Result, View};
use attestory_sql::Checks;
use attestory_store::storage::Storage;
use attestory_tlog::Signer;
use quick_cache::sync::Cache;

use crate::catalog::Catalog;
use crate::fresh::Fresh;
use crate::pushes::Pushes;
use crate::{Collection, Error, Root};

/// Each holds caches of its own.
const OPEN_COLLECTIONS: usize = 32;

/// What a server serves.
pub struct Host {
    backing: Backing,
    catalog: Fresh<Catalog>,
    open: Cache<String, Arc<Open>>,
    /// For decoded records, shared out among the collections.
    pub(crate) cache_bytes: u64,
}

enum Backing {
    DataSet(Box<Repo>, Arc<Catalog>),
    Root(Root, Vec<Signer>),
}

pub(crate) struct Open {
    pub(crate) repo: Repo,
    site: OnceLock<Arc<dyn Storage>>,
    /// A server that cannot sign takes none.
    pub(crate) pushes: Option<Arc<Pushes>>,
    pub(crate) figures: Mutex<Vec<ReleaseFigures>>,
    releases: Fresh<View>,
    cache_bytes: u64,
}

impl Host {
    /// The public sets of one data set's releases, to read, as the collection `local/NAME`.
    pub fn of_data_set(repo: Repo) -> Result<Self, Error> {
        let view = repo.view()?;
        if view.is_private() {
            return Err(Error::Private);
        }
        let name = view
            .key()
            .name()
            .rsplit('/')
            .next()
            .filter(|name| *name != view.collection())
            .unwrap_or("data");
        let handle = name.to_lowercase().replace(|c: char| !c.is_ascii_alphanumeric(), "-");
        let created_at =
            view.releases().next().transpose()?.map_or_else(now, |first| first.entry.created_at);
        let collection = Collection {
            id: view.collection().into(),
            owner: "local".into(),
            slug: if handle.is_empty() { "data".into() } else { handle },
            is_public: true,
            created_at,
        };
        Ok(Self::new(Backing::DataSet(repo.into(), Catalog::of(vec![collection]).into())))
    }

    /// A root's collections. Each is signed by whichever of these keys is its own, and with no keys
    /// they can only be read.
    pub fn of_root(root: Root, signers: Vec<Signer>) -> Result<Self, Error> {
        let collections = root.collections()?;
        let first =
            collections.first().ok_or_else(|| Error::NoRoot(root.storage("").locate("")))?;
        if !signers.is_empty() {
            Repo::in_storage(root.data_set(&first.id)).with_signers(signers.clone()).signer()?;
        }
        Ok(Self::new(Backing::Root(root, signers)))
    }

    fn new(backing: Backing) -> Self {
        Self {
            backing,
            catalog: Fresh::default(),
            open: Cache::new(OPEN_COLLECTIONS),
            cache_bytes: 0,
        }
    }

    pub(crate) fn is_one_data_set(&self) -> bool {
        matches!(self.backing, Backing::DataSet(..))
    }

    pub(crate) fn is_in_a_bucket(&self) -> bool {
        matches!(&self.backing, Backing::Root(root, _) if root.storage("").is_remote())
    }

    pub(crate) fn catalog(&self, since: Option<Instant>) -> Result<(Arc<Catalog>, Instant)> {
        self.catalog.get(since, |_| match &self.backing {
            Backing::DataSet(_, catalog) => Ok(catalog.clone()),
            Backing::Root(root, _) => root.served_catalog().map(Arc::new),
        })
    }

    pub(crate) fn open(&self, id: &str) -> Result<Arc<Open>> {
        self.open.get_or_insert_with(id, || self.open_afresh(id).map(Arc::new))
    }

    fn open_afresh(&self, id: &str) -> Result<Open> {
        let (repo, site, pushes) = match &self.backing {
            Backing::DataSet(repo, _) => (Repo::clone(repo), OnceLock::new(), None),
            Backing::Root(root, signers) => {
                let (repo, site) = (Repo::in_storage(root.data_set(id)), root.site(id));
                let pushes = (!signers.is_empty()).then(|| {
                    let repo = repo.clone().with_check_runner(Arc::new(Checks::default()));
                    Pushes::new(repo.with_signers(signers.clone()), site.clone(), root.storage(id))
                });
                let pushes = pushes.transpose()?.map(Arc::new);
                (repo, site.into(), pushes)
            }
        };
        let cache_bytes = self.cache_bytes
            / self.catalog(None)?.0.collections.len().clamp(1, OPEN_COLLECTIONS / 2) as u64;
        Ok(Open {
            repo,
            site,
            pushes,
            cache_bytes,
            figures: Mutex::default(),
            releases: Fresh::default(),
        })
    }

    /// Removes expired uploads, and finishes any publish that a dead server left.
    pub(crate) fn sweep(&self) -> Vec<attestory_repo::Error> {
        let sweep = |collection: &Collection| {
            self.open_afresh(&collection.id)?
                .pushes
                .map_or(Ok(()), |pushes| pushes.sweep().map(drop))
        };
        self.catalog(None).map_or_else(
            |error| vec![error],
            |(catalog, _)| catalog.collections.iter().filter_map(|it| sweep(it).err()).collect(),
        )
    }
}

impl Open {
    /// A data set has none until it is first published.
    pub(crate) fn site(&self) -> Result<Option<&Arc<dyn Storage>>> {
        if self.site.get().is_none()
            && let Some(home) = self.repo.home()?
        {
            let _ = self.site.set(home.open()?);
        }
        Ok(self.site.get())
    }

    pub(crate) fn releases(&self, since: Option<Instant>) -> Result<(Arc<View>, Instant)> {
        let since = since.max(self.pushes.as_ref().and_then(|pushes| pushes.last_change()));
        self.releases.get(since, |old| {
            internal::released(&self.repo, old.as_deref(), self.cache_bytes).map(Arc::new)
        })
    }
}
