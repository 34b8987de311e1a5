//! Reads a pack's records into a table of its live paths, and tells a torn tail from damage.

use std::fs::File;
use std::io::{self, Read, Seek, SeekFrom};

use same_file::Handle;

use super::pack_record::{self, HEADER_BYTES, Header, Kind, MAGIC, OLD_MAGIC, Record, Table};

/// An open pack, and what is known of it up to `end`.
pub(super) struct Scanned {
    pub(super) file: Handle,
    pub(super) table: Table,
    pub(super) end: u64,
    /// The file's length when it was last scanned. Past `end` is a torn tail.
    pub(super) length: u64,
    /// Then nothing says where the compacted part ends, so no bad record can pass for a torn one.
    index_is_damaged: bool,
}

fn damage(problem: String) -> io::Error {
    io::Error::new(io::ErrorKind::InvalidData, problem)
}

impl Scanned {
    pub(super) fn open(file: File) -> io::Result<Self> {
        let length = file.metadata()?.len();
        let (file, end) = (Handle::from_file(file)?, MAGIC.len() as u64);
        let mut pack = Self { file, table: Table::new(), end, length, index_is_damaged: false };
        if ![&MAGIC[..], OLD_MAGIC].contains(&pack.read(0, end)?.as_slice()) {
            return Err(damage("is not a pack".into()));
        }
        pack.load_index()?;
        pack.scan()?;
        Ok(pack)
    }

    /// Up to `length` bytes.
    pub(super) fn read(&self, offset: u64, length: u64) -> io::Result<Vec<u8>> {
        let (mut file, mut bytes) = (self.file.as_file(), Vec::new());
        bytes.reserve(length.min(self.length.saturating_sub(offset)) as usize);
        file.seek(SeekFrom::Start(offset))?;
        file.take(length).read_to_end(&mut bytes)?;
        Ok(bytes)
    }

    /// The bytes that the header at `offset` claims for its record, if they are all there.
    fn claimed(&self, offset: u64) -> io::Result<Option<Vec<u8>>> {
        let header = Header::parse(&self.read(offset, HEADER_BYTES as u64)?);
        let header = header.filter(|header| offset + header.length() <= self.length);
        header.map(|header| self.read(offset, header.length())).transpose()
    }

    fn load_index(&mut self) -> io::Result<()> {
        let Some(bytes) = self.claimed(self.end)?.filter(|it| it[0] == Kind::Index as u8) else {
            return Ok(());
        };
        // The records after a damaged index say all that it did.
        self.end += bytes.len() as u64;
        match Record::parse(&bytes).and_then(|record| pack_record::parse_index(record.stored)) {
            Some((covered, _)) if covered > self.length => {
                return Err(damage("is cut short".into()));
            }
            Some((covered, table)) => (self.end, self.table) = (covered.max(self.end), table),
            None => self.index_is_damaged = true,
        }
        Ok(())
    }

    /// Checks every record, live or not, and counts a torn tail as damage.
    pub(super) fn check(&self) -> io::Result<()> {
        let mut offset = MAGIC.len() as u64;
        while offset < self.length {
            let bytes = self.claimed(offset)?.filter(|bytes| Record::parse(bytes).is_some());
            offset += bytes
                .ok_or_else(|| damage(format!("has a damaged or torn record at byte {offset}")))?
                .len() as u64;
        }
        Ok(())
    }

    /// Takes in the records past `end`.
    pub(super) fn scan(&mut self) -> io::Result<()> {
        self.length = self.file.as_file().metadata()?.len();
        while self.end < self.length {
            let bytes = self.claimed(self.end)?.unwrap_or_default();
            match Record::parse(&bytes) {
                Some(record) => self.apply(&record),
                None if self.cannot_be_torn(&bytes)? => {
                    return Err(damage(format!("has a damaged record at byte {}", self.end)));
                }
                None => break,
            }
        }
        Ok(())
    }

    /// Takes in the record at `end`.
    pub(super) fn apply(&mut self, record: &Record<'_>) {
        match record.header.kind {
            Kind::Put => drop(self.table.insert(record.path.into(), (self.end, record.header))),
            Kind::Delete => drop(self.table.remove(record.path)),
            Kind::Rename => {
                let moved = self.table.remove(record.path);
                self.table
                    .extend(moved.map(|it| (String::from_utf8_lossy(record.stored).into(), it)));
            }
            Kind::Index => {}
        }
        self.end += record.header.length();
    }

    /// Each record is synced before the next begins, so nothing can follow a torn one.
    fn cannot_be_torn(&self, claimed: &[u8]) -> io::Result<bool> {
        let ends_early = !claimed.is_empty() && self.end + (claimed.len() as u64) < self.length;
        Ok(self.index_is_damaged || ends_early || self.has_record_after(self.end)?)
    }

    fn has_record_after(&self, start: u64) -> io::Result<bool> {
        const WINDOW: u64 = 1 << 20;
        // Bytes made to look like many long records could keep this hashing for hours.
        let mut budget = 16 * (self.length - start) + WINDOW;
        for base in (start + 1..self.length).step_by(WINDOW as usize) {
            let window = self.read(base, WINDOW + HEADER_BYTES as u64 - 1)?;
            for (bytes, offset) in window.windows(HEADER_BYTES).zip(base..) {
                let is_plausible =
                    |it: &Header| offset + it.length() <= self.length && it.could_be_written();
                let Some(header) = Header::parse(bytes).filter(is_plausible) else { continue };
                budget = budget.saturating_sub(header.length());
                if budget == 0 || Record::parse(&self.read(offset, header.length())?).is_some() {
                    return Ok(true);
                }
            }
        }
        Ok(false)
    }
}
