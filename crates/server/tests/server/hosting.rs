//! A root in a temporary folder, and a server of it.

use std::fs;
use std::path::Path;
use std::sync::Arc;

use attestory_repo::{CloneOptions, Location, Repo};
use attestory_server::{Host, Root, Scope, ServeOptions, Server};
use attestory_store::storage::Memory;
use attestory_tlog::Signer;

use crate::caller::Caller;
use crate::stored_bytes::holds;

fn signer() -> Signer {
    Signer::from_seed("data.example.org", &[7; 32]).unwrap()
}

pub(crate) struct Hosting {
    folder: tempfile::TempDir,
    root: Root,
    port: u16,
}

impl Hosting {
    /// Serves collections, each with its name and whether it is public, until the tests end.
    pub(crate) fn of(collections: &[(&str, bool)]) -> Self {
        let folder = tempfile::tempdir().unwrap();
        let root = Root::open(&Location::Folder(folder.path().into())).unwrap();
        for (name, is_public) in collections {
            root.create_collection(name, *is_public, &signer()).unwrap();
        }
        let host = Host::of_root(root.clone(), vec![signer()]).unwrap();
        let server = Server::bind("127.0.0.1:0".parse().unwrap()).unwrap();
        let port = server.address().port();
        std::thread::spawn(|| server.run_host(host, ServeOptions::default()));
        Self { folder, root, port }
    }

    /// A caller with a new token of this scope, or else a stranger.
    pub(crate) fn caller(&self, name: &str, scope: Option<Scope>) -> Caller {
        let token = scope.map(|scope| self.root.create_token(name, scope, "").unwrap().1);
        Caller::new(self.port, name, token.as_deref())
    }

    /// The first collection's data set, as its operator has it.
    pub(crate) fn data_set(&self) -> Repo {
        Repo::open(&self.first_folder()).unwrap().with_signer(signer())
    }

    /// Whether `needle` is anywhere below a folder of the first collection.
    pub(crate) fn has(&self, folder: &str, needle: &str) -> bool {
        fn search(path: &Path, needle: &str) -> bool {
            match fs::read_dir(path) {
                Ok(mut entries) => entries.any(|entry| search(&entry.unwrap().path(), needle)),
                Err(_) => fs::read(path).is_ok_and(|bytes| holds(&bytes, needle)),
            }
        }
        search(&self.first_folder().join(folder), needle)
    }

    pub(crate) fn first_folder(&self) -> std::path::PathBuf {
        self.folder.path().join(&self.root.collections().unwrap()[0].id)
    }
}

/// A server of one public collection, and its writer.
pub(crate) fn hosted() -> (Hosting, Caller) {
    let hosting = Hosting::of(&[("city/trees", true)]);
    let writer = hosting.caller("city/trees", Some(Scope::Write));
    (hosting, writer)
}

/// Clones a collection, verified against the key that the server gives.
pub(crate) fn clone_of(caller: &Caller) -> Memory {
    let (copy, mut options) = (Memory::default(), CloneOptions::default());
    options.key = Some(caller.json("")["verifierKey"].as_str().unwrap().parse().unwrap());
    Repo::in_storage(Arc::new(copy.clone()))
        .become_clone(&Location::Web(caller.url()), &options)
        .unwrap();
    copy
}
