//! The Underlay pack: a tar of the objects that a version has and its base lacks.

use std::collections::HashMap;
use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom, Write};
use std::sync::{Arc, Mutex, PoisonError};

use attestory_tree::{Hash, VersionHash};

use super::Object;
use super::check_for_withheld_ids;
use super::receive::{Open, Receiver};
use super::send::{check_nothing_is_withheld, send};
use crate::model::{Commit, CommitId, Error, Result, retry};
use crate::read::{DataSet, Revision, Version};
use crate::write::{AddedFile, Author, Draft, Transfer, guard_received_version};

pub(crate) fn write_underlay_pack(
    version: &Version,
    base: Option<&Version>,
    out: &mut dyn Write,
) -> Result<()> {
    check_nothing_is_withheld(version, &version.hash(), false)?;
    let base = base.map_or_else(
        || version.emptied(),
        |base| if version.private.is_some() { base.clone() } else { base.public_only() },
    );
    let mut tar = tar::Builder::new(out);
    send(version, &base, &mut |object, hash, bytes, _| {
        let mut header = tar::Header::new_ustar();
        header.set_size(bytes.len() as u64);
        header.set_mode(0o644);
        tar.append_data(&mut header, object.path(hash), &bytes[..]).map_err(Error::Output)
    })?;
    tar.finish().map_err(Error::Output)
}

/// A part of a file that threads share.
struct Member {
    file: Arc<Mutex<File>>,
    position: u64,
}

impl Read for Member {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let mut file = self.file.lock().unwrap_or_else(PoisonError::into_inner);
        file.seek(SeekFrom::Start(self.position))?;
        file.read(buffer).inspect(|&count| self.position += count as u64)
    }
}

/// Gives the version that a pack is of, and its objects. No name in it is ever used as a path.
fn open_pack(mut file: File) -> io::Result<(VersionHash, Open)> {
    let (mut members, mut root) = (HashMap::new(), None);
    file.rewind()?;
    for entry in tar::Archive::new(&file).entries_with_seek()? {
        let entry = entry?;
        let path = String::from_utf8_lossy(&entry.path_bytes()).into_owned();
        let is_early = Object::Body
            .hash_in(&path)
            .is_some_and(|leaf| !members.contains_key(&Object::Node.path(leaf)));
        if root.is_some() || is_early {
            return Err(io::Error::other(format!("{path} is out of order")));
        }
        root = Object::Root.hash_in(&path);
        members.insert(path, (entry.raw_file_position(), entry.size()));
    }
    let (root, file) = (
        root.ok_or_else(|| io::Error::other("it does not end with a root"))?,
        Arc::new(Mutex::new(file)),
    );
    let open = move |path: &str| {
        Ok(members.get(path).map(|&(position, size)| {
            Box::new(Member { file: file.clone(), position }.take(size)) as Box<dyn Read>
        }))
    };
    Ok((VersionHash(root), Arc::new(open)))
}

pub(crate) fn receive_underlay_pack(
    data_set: &DataSet,
    mut pack: impl Read,
    files: &[AddedFile],
    author: &Author,
) -> Result<CommitId> {
    let mut spool = data_set.scratch_file()?;
    io::copy(&mut pack, &mut spool).map_err(Error::io("the Underlay pack"))?;
    let (hash, open) = open_pack(spool).map_err(|error| {
        Error::damaged("the Underlay pack", format_args!("is damaged: {error}"))
    })?;
    let open_file = |hash: Hash| {
        let missing = || Error::MissingFile { record: "the Underlay pack".into(), hash };
        Ok(Box::new(files.iter().find(|file| file.hash == hash).ok_or_else(missing)?.reopen()?)
            as Box<dyn Read>)
    };
    retry(|| {
        let snapshot = data_set.snapshot()?;
        let (refs, transaction, scratch) =
            (snapshot.refs(), data_set.store.begin(&snapshot), data_set.store.begin(&snapshot));
        refs.check_not_merging()?;
        let (staging, with_private) = (transaction.staging(), refs.salt.is_some());
        let view = data_set.view_of(&snapshot)?.within(staging.objects());
        let (head, mut transfer) = (
            view.head()?,
            Transfer::new(staging, view.withholdings.get()?, &view.objects, &data_set.progress),
        );
        transfer.open_file = Some(&open_file);
        let receiver = Receiver { open: open.clone(), scratch: scratch.staging().clone() };
        let content = receiver.receive(&view, hash, &head.version, with_private, &mut transfer)?;

        if with_private && content.public_only {
            return Err(Error::Blind(hash.to_string()));
        }
        if view.version(hash)?.private.is_some_and(|set| Some(set.salt) != refs.salt) {
            return Err(Error::OtherCollection("the Underlay pack's private set".into()));
        }
        view.checker(Default::default()).require(&content)?;
        let received =
            Revision { version: view.version(hash)?, content, commit: head.commit.clone() };

        let mut draft = Draft::on(view, staging, received, refs.salt)?;
        let content = guard_received_version(&mut draft, &head)?;
        let authorship = Some(author.stamp("Receive an Underlay pack"));
        let commit = Commit::stage(staging, &[head.commit], &content, authorship)?;
        check_for_withheld_ids(data_set, &draft.view, commit, &mut Vec::new())?;
        transaction.commit(|now| {
            draft.guard.store_lists(now, refs).and_then(|()| now.advance(refs, commit))
        })?;
        Ok(commit)
    })
}
