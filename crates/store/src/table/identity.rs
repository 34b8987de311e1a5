//! The hashes of records, and of the leaves that they are in.

use attestory_tree::record::{write_canonical, write_canonical_with};
use attestory_tree::{Child, Hash, LeafEncoder};

use crate::columns::RowWriter;
use crate::{Body, BodyRef, Leaf, MAX_INLINE_BYTES, Row, Table};

impl Table {
    /// Whether the leaf under `hash` holds records of this table's type. A stored leaf does not
    /// name its type, but no other type gives its rows that hash.
    pub fn is_type_of(&self, hash: &Hash, leaf: &Leaf) -> bool {
        self.summary(&leaf.contents.row_writer()).hash == *hash
    }

    /// The hash and size of a row's record or file.
    pub fn identity(&self, row: Row<'_>) -> (Hash, u64) {
        if let Body::Stub(stub) = row.read() {
            return (stub.hash, stub.size);
        }
        let mut text = String::new();
        write_canonical(&mut text, row.id, self.slug().unwrap_or(""), row.body);
        (Hash::of(&text), text.len() as u64)
    }

    /// Gives `take` each row's head with its hash and size. A record is written out only to be
    /// hashed, and two are hashed at a time.
    #[inline]
    pub(super) fn identify_each(
        &self,
        rows: &RowWriter<'_>,
        mut take: impl FnMut(Row<'_>, Hash, u64),
    ) {
        let (slug, [mut first, mut second]) =
            (self.slug().unwrap_or(""), [String::new(), String::new()]);
        let write = |text: &mut String, (position, head): (usize, Row<'_>)| {
            text.clear();
            write_canonical_with(text, head.id, slug, |out| match head.body {
                "" => rows.write_object(position, out),
                whole => out.push_str(whole),
            });
        };
        let mut heads = rows.heads().iter().enumerate().peekable();
        while let Some(row) = heads.next() {
            if row.1.is_stub() {
                let (hash, size) = self.identity(row.1);
                take(row.1, hash, size);
                continue;
            }
            write(&mut first, row);
            let Some(next) = heads.next_if(|(_, head)| !head.is_stub()) else {
                take(row.1, Hash::of(&first), first.len() as u64);
                continue;
            };
            write(&mut second, next);
            let hashes = Hash::of_two([first.as_bytes(), second.as_bytes()]);
            take(row.1, hashes[0], first.len() as u64);
            take(next.1, hashes[1], second.len() as u64);
        }
    }

    /// Whether two rows of one id hold the same record, though one may be a stub of it.
    #[inline]
    pub fn same(&self, a: Row<'_>, b: Row<'_>) -> bool {
        a.body == b.body
            || (a.is_stub() || b.is_stub())
                && a.is_present()
                && b.is_present()
                && self.identity(a) == self.identity(b)
    }

    /// The same, for two bodies of one id that may be cells.
    #[inline]
    pub fn same_body(&self, id: &str, a: BodyRef<'_>, b: BodyRef<'_>) -> bool {
        match (a.is_present(), b.is_present()) {
            (true, true) => a
                .has_same_cells(b)
                .unwrap_or_else(|| self.same(Row::new(id, &a.text()), Row::new(id, &b.text()))),
            (first, second) => first == second,
        }
    }

    /// What a parent says of the leaf of these rows.
    pub(super) fn summary(&self, rows: &RowWriter<'_>) -> Child {
        self.summarise(rows).0
    }

    /// The same, or else the id of a row that is too large for a leaf.
    pub(super) fn summary_if_storable(&self, rows: &RowWriter<'_>) -> Result<Child, String> {
        let (child, too_large) = self.summarise(rows);
        too_large.map_or(Ok(child), Err)
    }

    fn summarise(&self, rows: &RowWriter<'_>) -> (Child, Option<String>) {
        let last_key: String = rows.heads().last().map_or("", |row| row.id).into();
        let (mut encoder, mut bytes, mut too_large) = (LeafEncoder::default(), 0_u64, None);
        encoder.reserve(rows.heads().len(), last_key.len());
        self.identify_each(rows, |head, hash, size| {
            encoder.push(head.id, self.slug.is_some().then_some(&hash), size);
            bytes = bytes.saturating_add(size);
            let limit = MAX_INLINE_BYTES as u64;
            if size > limit
                && !head.is_stub()
                && size - self.identity(Row::absent(head.id)).1 > limit
            {
                too_large = Some(head.id.into());
            }
        });
        let count = rows.heads().len() as u64;
        (Child { last_key, hash: Hash::of(encoder.finish()), count, bytes }, too_large)
    }
}
