//! Copies versions and commits from one store to another.
//!
//! A tree is copied by applying its differences to one that the destination has, and must come out
//! with the same root. That is Underlay's own check for a receiver. It also means that a patch only
//! ever names bases that the destination holds: on a site, released public leaves.

use std::io;
use std::sync::Arc;

use attestory_store::{
    BodyRef, Edits, Kind, MAX_INLINE_BYTES, Objects, Picks, Row, Staging, Table,
};
use attestory_tree::json::canonical;
use attestory_tree::{Hash, Schema, Tree};

use crate::model::{Access, Error, Extent, Progress, Result, Unfinished, Withholdings};
use crate::read::{FileEntry, Version};

/// Opens the bytes of a file.
pub(crate) type OpenFile<'a> = &'a dyn Fn(Hash) -> Result<Box<dyn io::Read>>;

pub(crate) struct Transfer<'a> {
    staging: Staging,
    withholdings: Arc<Withholdings>,
    /// Where to read the trees that the destination holds. A local copy saves fetching them.
    held: Objects,
    progress: Arc<dyn Progress>,
    pub(crate) extent: Extent,
    /// Where files come from, if not from the versions' own store.
    pub(crate) open_file: Option<OpenFile<'a>>,
    /// After so many more bytes it pauses, so that what it has done can be committed.
    pub(crate) budget: u64,
    pub(crate) unfinished: Option<Unfinished>,
    /// Whether the budget is used up. A paused transfer copies nothing more.
    pub(crate) is_paused: bool,
}

impl Transfer<'_> {
    /// `withholdings` is the destination's list, and `held` must have the same rows withheld.
    pub(crate) fn new(
        staging: &Staging,
        withholdings: Arc<Withholdings>,
        held: &Objects,
        progress: &Arc<dyn Progress>,
    ) -> Self {
        Self {
            staging: staging.clone(),
            withholdings,

            held: held.clone(),
            progress: progress.clone(),
            extent: Extent::default(),
            open_file: None,
            budget: u64::MAX,
            unfinished: None,
            is_paused: false,
        }
    }

    /// Copies the sets that `version` has, as changes from `base` where the destination holds that.
    pub(crate) fn version(&mut self, version: &Version, base: &Version) -> Result<()> {
        for access in Access::BOTH {
            for slug in version.set(access).types.keys() {
                self.schema(version, slug)?;
                let (table, base) = (version.table(slug, access), base.set(access).tree(slug));
                self.table(version, &table, base)?;
            }
            self.table(version, &version.file_table(access), base.set(access).files)?;
        }
        if self.is_paused {
            return Ok(());
        }
        if let Some(private) = &version.private {
            self.staging.put_hashed(Kind::PrivateSet, private.encode())?;
        }
        Ok(self.staging.put_hashed(Kind::Root, version.root.encode()).map(drop)?)
    }

    fn schema(&self, version: &Version, slug: &str) -> Result<()> {
        let info = version.type_info(slug)?;
        let key = Kind::Schema.key(info.schema);
        if !self.staging.objects().contains(&key)? {
            let value = version.schema(slug)?;
            let schema = Schema::new(value.clone())
                .map_err(|error| Error::damaged(key, format_args!("is refused: {error}")))?;
            if schema.hash() != info.schema
                || schema.is_private() != (info.access == Access::Private)
            {
                return Err(Error::damaged(key, "is not canonical, or is in the wrong set"));
            }
            self.staging.put(key, canonical(&value).as_bytes())?;
        }
        Ok(())
    }

    /// Copies a tree, with the files that it needs, unless the destination leaves its type out.
    pub(crate) fn table(&mut self, version: &Version, table: &Table, base: Tree) -> Result<()> {
        if self.is_paused || table.slug().is_some_and(|slug| !self.extent.has_type(slug)) {
            return Ok(());
        }
        let (here, name) = (table.within(self.staging.objects()), table.slug().unwrap_or("files"));
        match (here.is_held()?, table.is_held()?) {
            // The same root may be held as a tree of another type, or with other totals. Reading
            // one leaf checks that.
            (true, true) if base != table.tree() => {
                return Ok(table
                    .leaves()
                    .take(1)
                    .try_for_each(|leaf| table.leaf(&leaf?).map(drop))?);
            }
            (true, _) => return Ok(()),
            (false, false) => {
                return Err(Error::NotHeld(format!("the tree of {name} in {}", version.hash())));
            }
            (false, true) => {}
        }
        let resumed = self.unfinished.filter(|it| it.whole == table.tree()).map(|it| it.part);
        let base = table.within(&self.held).at(resumed.unwrap_or(base));
        let base = if here.at(base.tree()).is_held()? && base.is_held()? {
            base
        } else {
            base.at(Tree::EMPTY)
        };

        let mut writer = base.writer(&self.staging)?.copying(table);
        let admission = Admission {
            version: version.clone(),
            table: table.clone(),
            base: base.clone(),
            staging: self.staging.clone(),
            withholdings: self.withholdings.clone(),
        };
        // The sizes of rows that are cells are not known, so each counts as the average.
        let row_bytes = table.tree().bytes / table.tree().count.max(1);
        for edits in base.diff_with(table, move |old, new| admission.admit(old, new)) {
            let (edits, mut count) = (edits?, 0);
            for (id, body) in edits.rows().iter() {
                self.is_paused = self.budget == 0;
                if self.is_paused {
                    break;
                }
                self.files_of(version, table, id, body)?;
                self.budget = self.budget.saturating_sub(match body {
                    BodyRef::Text(body) if body.starts_with('#') => {
                        table.identity(Row::new(id, body)).1
                    }
                    BodyRef::Text(body) => body.len() as u64,
                    BodyRef::Cells(..) => row_bytes.min(MAX_INLINE_BYTES as u64),
                });
                count += 1;
            }
            writer.apply_first(edits, count)?;
            if self.is_paused {
                self.unfinished = Some(Unfinished { whole: table.tree(), part: writer.finish()? });
                return Ok(());
            }
            self.progress.advance(count as u64);
        }
        if writer.finish()? != table.tree() {
            return Err(Error::damaged(
                format_args!("the tree of {name} in {}", version.hash()),
                "is not the one that its entries build",
            ));
        }
        Ok(())
    }

    /// A copy that leaves types out gets only the files that its own records reference.
    #[inline]
    fn files_of(
        &self,
        version: &Version,
        table: &Table,
        id: &str,
        body: BodyRef<'_>,
    ) -> Result<()> {
        let hashes = match (table.slug(), self.extent.types.is_empty()) {
            (None, true) if body.is_present() => vec![table.identity(Row::new(id, &body.text())).0],
            (Some(_), false) => body.files(),
            _ => return Ok(()),
        };
        for hash in hashes {
            let unlisted =
                || Error::damaged(Kind::File.key(hash), "is referenced, and is not in the version");
            if self.withholdings.find(&hash).is_none()
                && !self.staging.objects().contains(&Kind::File.key(hash))?
            {
                self.file(version, &version.file(hash)?.ok_or_else(unlisted)?)?;
            }
        }
        Ok(())
    }

    fn file(&self, version: &Version, file: &FileEntry) -> Result<()> {
        if let Some(open) = self.open_file {
            return Ok(self.staging.put_file(file.hash, file.size, open(file.hash)?)?);
        }
        copy_file(&self.staging, file.hash, file.size, version.read_file(file)?)
    }
}

/// Stages a file from its parts.
pub(crate) fn copy_file(
    staging: &Staging,
    hash: Hash,
    size: u64,
    parts: impl Iterator<Item = Result<Vec<u8>>>,
) -> Result<()> {
    let mut reader = PartReader { parts, part: io::Cursor::default(), failure: None };
    let stored = staging.put_file(hash, size, &mut reader);
    reader.failure.map_or_else(|| Ok(stored?), Err)
}

/// Decides how the destination keeps the rows of one table, on any thread.
struct Admission {
    version: Version,
    table: Table,
    /// The tree that the destination has.
    base: Table,
    staging: Staging,
    withholdings: Arc<Withholdings>,
}

impl Admission {
    /// The new rows as the destination must keep them, with large records copied beside them.
    fn admit(&self, old: &Picks, new: &Picks) -> Result<Edits> {
        let mut edits = Edits::default();
        for ((_, earlier), (id, body)) in old.iter().zip(new.iter()) {
            // Cells go as they are, unless they may be of a withheld record.
            let may_change = |slug: &&str| match body {
                BodyRef::Text(text) => !text.is_empty(),
                BodyRef::Cells(..) => self.withholdings.names(slug, id),
            };
            let other = self
                .table
                .slug()
                .filter(may_change)
                .map(|slug| self.other_body(slug, earlier, Row::new(id, &body.text())));
            edits.push(id, other.transpose()?.flatten().as_deref().map_or(body, BodyRef::Text));
        }
        Ok(edits)
    }

    #[inline]
    fn other_body(&self, slug: &str, old: BodyRef<'_>, row: Row<'_>) -> Result<Option<String>> {
        let stub = self.withholdings.stub_for(slug, row);
        if stub.is_some() || !row.is_stub() {
            return Ok(stub);
        }
        let unlisted = || {
            Error::damaged(
                format_args!("the record {slug} {:?}", row.id),
                "is erased there, though neither copy's log says that it is withheld",
            )
        };
        let data = self.version.data(&self.table, row)?.ok_or_else(unlisted)?;
        let earlier = || Ok(Some(old.text().into()));
        let stub = self.base.detach(&self.staging, Row::new(row.id, &data), earlier)?;
        Ok(Some(stub.unwrap_or_else(|| data.into())))
    }
}

/// Reads a file's parts as a stream, and keeps the error that ended them.
struct PartReader<I> {
    parts: I,
    part: io::Cursor<Vec<u8>>,
    failure: Option<Error>,
}

impl<I: Iterator<Item = Result<Vec<u8>>>> io::Read for PartReader<I> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        loop {
            match (self.part.read(buffer)?, buffer.len()) {
                (0, 1..) => {}
                (count, _) => return Ok(count),
            }
            match self.parts.next() {
                Some(Ok(part)) => self.part = io::Cursor::new(part),
                last => {
                    self.failure = self.failure.take().or(last.and_then(Result::err));
                    return Ok(0);
                }
            }
        }
    }
}
