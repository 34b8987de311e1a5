//! The places where a site or a remote can be.

use std::fmt;
use std::net::Ipv4Addr;
use std::path::{Component, Path, PathBuf};
use std::str::FromStr;
use std::sync::Arc;

use attestory_store::storage::{Folder, Storage};

use super::data_set::FOLDER;
use super::pack_storage::Pack;
use crate::model::{Error, Result, Role, is_address_of_drafts, without_password};

/// Where a site or a remote is.
#[derive(Clone)]
#[non_exhaustive]
pub enum Location {
    /// A folder.
    Folder(PathBuf),
    /// A site in one file.
    Pack(PathBuf),
    /// An `s3://` address. It is reached with the usual `AWS_*` environment variables.
    Bucket(String),
    /// An `http://` or `https://` address. Only a server's drafts can be written there. The token in
    /// the environment variable `ATTESTORY_TOKEN` goes only to a server that shows it to be its own.
    Web(String),
    /// Any storage. A data set can remember it only by what the storage calls itself.
    Storage(Arc<dyn Storage>),
}

impl Location {
    /// Refuses a path within a data set's own folder, where a write could destroy it.
    pub fn check_outside_store(path: &Path) -> Result<()> {
        if resolve(path).is_ok_and(|path| path.iter().any(|part| part == FOLDER)) {
            return Err(Error::BadArgument(format!(
                "{} is inside a data set's own folder",
                path.display()
            )));
        }
        Ok(())
    }

    /// Refuses a relative path that reads as the address of another machine, as `git@host:repo`,
    /// `10.0.0.7/data` and `example.org/data` do, or that starts with a `~` which no shell has
    /// expanded. Writing there would make a folder of that name. A folder that is there already is
    /// taken for what it is, unless its name has a user and a host.
    pub fn check_is_no_address(text: &str) -> Result<()> {
        let mut parts = Path::new(text).components();
        let Some(Component::Normal(first)) = parts.next() else { return Ok(()) };
        let (name, has_path) = (first.to_string_lossy(), parts.next().is_some());
        let is_domain = |ending: &str| ending.len() > 1 && ending.chars().all(char::is_alphabetic);
        let is_host = name == "localhost"
            || name.contains('@')
            || name.parse::<Ipv4Addr>().is_ok()
            || name.rsplit_once('.').is_some_and(|(host, end)| !host.is_empty() && is_domain(end));
        let is_address =
            name.contains(':') || name == "~" || name.starts_with("www.") || is_host && has_path;
        let has_user = name.split_once(':').is_some_and(|(host, _)| host.contains('@'));
        if has_user || is_address && !Path::new(first).exists() {
            return Err(Error::AddressOrPath(text.into()));
        }
        Ok(())
    }

    /// Refuses a folder for a data set that is within a site.
    pub(crate) fn check_is_in_no_site(folder: &Path) -> Result<()> {
        Self::Folder(resolve(folder).map_err(Error::io(folder.display()))?).check_outside_sites()
    }

    /// Refuses a place for private data that is within a site, which a web host would serve.
    pub(crate) fn check_outside_sites(&self) -> Result<()> {
        let above = match self {
            Self::Folder(path) => {
                Vec::from_iter(path.ancestors().map(|it| Self::Folder(it.into())))
            }
            Self::Bucket(url) => url
                .match_indices('/')
                .skip(2)
                .map(|(at, _)| Self::Bucket(url[..at].into()))
                .collect(),
            _ => Vec::new(),
        };
        // A place that this user may not read cannot be this user's site.
        let is_site = |it: &Self| {
            it.open()
                .and_then(|storage| Role::of(&storage))
                .is_ok_and(|role| role == Some(Role::Site))
        };
        above.into_iter().find(is_site).map_or(Ok(()), |site| {
            Err(Error::WouldExpose { private: self.to_string(), site: site.to_string() })
        })
    }

    /// A sentence on what git keeps, if this is a site in a git work tree.
    pub(crate) fn git_warning(&self) -> Option<String> {
        let (Self::Folder(path) | Self::Pack(path)) = self else { return None };
        let tree = path.ancestors().find(|above| above.join(".git").exists())?;
        Some(format!(
            "{self} is in the git work tree {}; whatever is committed there stays in git's history, where no withholding reaches it",
            tree.display()
        ))
    }

    /// How a data set keeps it: as it is shown, but with any password.
    pub(crate) fn remembered(&self) -> String {
        if let Self::Web(url) = self { url.clone() } else { self.to_string() }
    }

    /// Whether what is [remembered](Self::remembered) of it is enough to open it again.
    pub(crate) fn can_be_remembered(&self) -> bool {
        !matches!(self, Self::Storage(_))
    }

    /// Whether it is the address of a hosted collection's drafts.
    pub(crate) fn is_hosted(&self) -> bool {
        matches!(self, Self::Web(url) if is_address_of_drafts(url))
    }

    /// The storage there, for what only the data set's owners may read.
    pub(crate) fn open_private(&self) -> Result<Arc<dyn Storage>> {
        if let Self::Folder(path) = self {
            Ok(Arc::new(Folder::private(path)))
        } else {
            self.open()
        }
    }

    /// The storage there.
    pub fn open(&self) -> Result<Arc<dyn Storage>> {
        Ok(match self {
            Self::Folder(path) => Arc::new(Folder::new(path)),
            Self::Pack(path) => Arc::new(Pack::new(path.clone())),
            #[cfg(feature = "s3")]
            Self::Bucket(url) => Arc::new(attestory_store::storage::Bucket::from_env(url)?),
            #[cfg(not(feature = "s3"))]
            Self::Bucket(_) => return Err(Error::Unsupported("S3")),
            #[cfg(feature = "http")]
            Self::Web(url) => {
                let host = super::token::web_host(url)?;
                match super::web_pack::WebPack::open(&host)? {
                    Some(pack) => Arc::new(pack),
                    None => Arc::new(host),
                }
            }
            #[cfg(not(feature = "http"))]
            Self::Web(_) => return Err(Error::Unsupported("HTTP")),
            Self::Storage(storage) => storage.clone(),
        })
    }
}

impl FromStr for Location {
    type Err = Error;

    /// A path is made absolute, so that it can be remembered.
    fn from_str(text: &str) -> Result<Self> {
        let url = || text.trim_end_matches("/index.html").trim_end_matches('/').to_owned();
        // To drop the rest of such an address would silently drop its release and its key.
        if let Some((page, view)) = text.split_once("#view=").filter(|_| text.starts_with("http")) {
            let mut settings = url::form_urlencoded::parse(view.as_bytes());
            let at = settings.find(|(name, _)| name == "at").map(|(_, value)| value.into());
            return Err(Error::ViewAddress { site: page.parse::<Self>()?.to_string(), at });
        }
        match text.split_once("://") {
            Some(("s3", _)) => return Ok(Self::Bucket(url())),
            Some(("http" | "https", _)) => return Ok(Self::Web(url())),
            None if !text.is_empty() => {}
            _ => return Err(Error::BadLocation(without_password(text))),
        }
        Self::check_is_no_address(text)?;
        let path = resolve(text.as_ref()).map_err(Error::io(text))?;
        Self::check_outside_store(&path)?;
        let is_pack =
            path.extension().is_some_and(|it| it.eq_ignore_ascii_case("pack")) && !path.is_dir();
        Ok(if is_pack { Self::Pack(path) } else { Self::Folder(path) })
    }
}

/// The one spelling of a path, which need not exist yet.
fn resolve(path: &Path) -> std::io::Result<PathBuf> {
    let path = std::path::absolute(path)?;
    match (path.canonicalize(), path.parent(), path.file_name()) {
        (Err(_), Some(parent), Some(name)) => Ok(resolve(parent)?.join(name)),
        (resolved, ..) => resolved,
    }
}

impl fmt::Display for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Folder(path) | Self::Pack(path) => path.display().fmt(f),
            Self::Bucket(url) => f.write_str(url),
            Self::Web(url) => f.write_str(&without_password(url)),
            Self::Storage(storage) => f.write_str(&storage.locate("")),
        }
    }
}

impl fmt::Debug for Location {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
