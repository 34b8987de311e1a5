//! The LOG of `attestory tlog`: a folder, or one file if its name ends in `.pack`.

use std::io::{self, BufRead, BufReader, Read, Seek};
use std::path::PathBuf;

use attestory_repo::ErrorKind;
use attestory_tlog::{DirectoryStore, Keys, MAX_ENTRY_BYTES, Note, PackStore, TileStore, Writer};

use crate::failure::{Failure, Result};
use crate::output::Output;
use crate::web_log::WebLog;

/// Entries are appended in batches of about this size, so that any amount of input fits in memory.
const BATCH_BYTES: usize = 160 << 20;

#[derive(clap::Args)]
pub(crate) struct LogPath {
    /// A folder, or one file if its name ends in .pack. To read, it can be an http(s) address
    log: PathBuf,
}

pub(crate) enum LogStore {
    Directory(DirectoryStore),
    Pack(PackStore),
    Web(WebLog),
}

impl LogPath {
    fn is_pack(&self) -> bool {
        self.log.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("pack"))
    }

    fn address(&self) -> Option<&str> {
        self.log.to_str().filter(|it| it.starts_with("http://") || it.starts_with("https://"))
    }

    fn check_is_local(&self) -> Result {
        self.address()
            .map_or(Ok(()), |_| Err(Failure::usage("a log on a web host can only be read")))
    }

    pub(crate) fn check_exists(&self) -> Result {
        self.check_is_local()?;
        self.log.metadata().map(drop).map_err(Failure::io(self.log.display()))
    }

    pub(crate) fn open_to_read(&self) -> Result<LogStore> {
        if let Some(address) = self.address() {
            return Ok(LogStore::Web(WebLog::open(address)?));
        }
        self.check_exists()?;
        Ok(if self.is_pack() {
            LogStore::Pack(PackStore::open_read(&self.log)?)
        } else {
            LogStore::Directory(DirectoryStore::open(&self.log))
        })
    }

    pub(crate) fn open_to_write(&self) -> Result<LogStore> {
        self.check_is_local()?;
        Ok(if self.is_pack() {
            LogStore::Pack(PackStore::open(&self.log)?)
        } else {
            LogStore::Directory(DirectoryStore::open(&self.log))
        })
    }
}

impl LogStore {
    pub(crate) fn files(&self) -> &dyn TileStore {
        match self {
            Self::Directory(store) => store,
            Self::Pack(store) => store,
            Self::Web(store) => store,
        }
    }

    fn is_site(&self) -> Result<bool> {
        Ok(self.files().get("state", u64::MAX)?.is_some())
    }

    /// A site's releases also have their semver and version hash as keys.
    pub(crate) fn keys(&self) -> Result<Keys> {
        Ok(if self.is_site()? { attestory_repo::internal::log_keys() } else { Keys::none() })
    }

    pub(crate) fn writer(&self, out: &mut Output) -> Result<Writer<&dyn TileStore>> {
        if self.is_site()? {
            return Err(Failure::refusal(ErrorKind::Call, "this is a data set's site")
                .hint("only `attestory publish` adds to its log"));
        }
        if let Self::Pack(pack) = self
            && let torn @ 1.. = pack.torn_bytes()?
        {
            out.warn(format_args!(
                "the pack ends with a torn or damaged record of {torn} bytes, which is dropped"
            ));
        }
        let writer = Writer::open(self.files(), Keys::none())?;
        if let Some(torn) = writer.quarantined() {
            out.warn(format_args!(
                "{} files past the committed tree were moved to {}",
                torn.paths.len(),
                torn.folder
            ));
        }
        Ok(writer)
    }

    /// The checkpoint, whoever signed it.
    pub(crate) fn checkpoint(&self) -> Result<Note> {
        let missing = || {
            Failure::refusal(ErrorKind::NotReady, "the log has no checkpoint")
                .hint("sign one with `attestory tlog checkpoint`")
        };
        Note::read(&self.files())?.ok_or_else(missing)
    }
}

/// The next line without its LF or CRLF. It reads no more of a long one than shows it to be so.
pub(crate) fn next_line(reader: &mut impl BufRead) -> io::Result<Option<Vec<u8>>> {
    let mut line = Vec::new();
    let count = reader.take(MAX_ENTRY_BYTES as u64 + 3).read_until(b'\n', &mut line)?;
    if line.pop_if(|last| *last == b'\n').is_some() {
        line.pop_if(|last| *last == b'\r');
    }
    Ok((count > 0).then_some(line))
}

/// The lines of standard input in batches. All are checked before the first batch is given.
pub(crate) fn input_batches() -> Result<impl Iterator<Item = Result<Vec<Vec<u8>>>>> {
    let failed = || Failure::io("standard input");
    let spool = || {
        let mut file = tempfile::tempfile()?;
        io::copy(&mut io::stdin(), &mut file)?;
        file.rewind().map(|()| BufReader::new(file))
    };
    let (mut reader, mut number) = (spool().map_err(failed())?, 1);
    while let Some(line) = next_line(&mut reader).map_err(failed())? {
        if line.len() > MAX_ENTRY_BYTES {
            return Err(Failure::refusal(
                ErrorKind::Input,
                format_args!(
                    "line {number} is over the limit of {MAX_ENTRY_BYTES} bytes, so nothing was appended"
                ),
            ));
        }
        number += 1;
    }
    reader.rewind().map_err(failed())?;
    let mut next_batch = move || {
        let (mut batch, mut bytes) = (Vec::new(), 0);
        while bytes < BATCH_BYTES
            && let Some(line) = next_line(&mut reader)?
        {
            bytes += line.len() + 48;
            batch.push(line);
        }
        Ok((!batch.is_empty()).then_some(batch))
    };
    Ok(std::iter::from_fn(move || next_batch().map_err(failed()).transpose()))
}
