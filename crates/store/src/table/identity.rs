//! The hashes of records, and of the leaves that they are in.

use attestory_tree::record::{write_canonical, write_canonical_with};
use attestory_tree::{Child, Hash, LeafEncoder};

use crate::columns::RowWriter;
use crate::hash_cache::Identity;
use crate::{Body, BodyRef, Leaf, MAX_INLINE_BYTES, Row, Table};

impl Table {
    /// Whether the leaf under `hash` holds records of this table's type. A stored leaf does not
    /// name its type, but no other type gives its rows that hash.
    pub fn is_type_of(&self, hash: &Hash, leaf: &Leaf) -> bool {
        self.summarise(&leaf.contents.row_writer(), &[]).child.hash == *hash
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

    /// The hash and size of each row. Those that are `known` by position are not worked out again.
    /// A record is written out only to be hashed, and two are hashed at a time.
    pub(super) fn identities(
        &self,
        rows: &RowWriter<'_>,
        known: &[Option<Identity>],
    ) -> Vec<Identity> {
        let (slug, mut texts) = (self.slug().unwrap_or(""), [String::new(), String::new()]);
        // The position of the row whose text waits for another's.
        let (mut identities, mut waiting) = (Vec::with_capacity(rows.heads().len()), None::<usize>);
        for (position, head) in rows.heads().iter().enumerate() {
            let known = known.get(position).copied().flatten();
            if let Some(identity) = known.or_else(|| head.is_stub().then(|| self.identity(head))) {
                identities.push(identity);
                continue;
            }
            let text = &mut texts[usize::from(waiting.is_some())];
            text.clear();
            write_canonical_with(text, head.id, slug, |out| match head.body {
                "" => rows.write_object(position, out),
                whole => out.push_str(whole),
            });
            identities.push((Hash([0; 32]), text.len() as u64));
            match waiting.take() {
                Some(first) => {
                    [identities[first].0, identities[position].0] =
                        Hash::of_two([texts[0].as_bytes(), texts[1].as_bytes()]);
                }
                None => waiting = Some(position),
            }
        }
        waiting.inspect(|&last| identities[last].0 = Hash::of(&texts[0]));
        identities
    }

    /// The identities of a leaf's records, if the cache has them.
    pub(super) fn recall(&self, leaf: &Hash) -> Option<Vec<Identity>> {
        self.objects.hashes()?.get(self.slug()?, leaf)
    }

    /// Puts the identities of a sound leaf's records in the cache.
    pub(super) fn remember(&self, Summary { child, identities, .. }: &Summary) -> Option<()> {
        self.objects.hashes()?.put(self.slug()?, &child.hash, identities)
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

    pub(super) fn summarise(&self, rows: &RowWriter<'_>, known: &[Option<Identity>]) -> Summary {
        let last_key: String = rows.heads().last().map_or("", |row| row.id).into();
        let (mut encoder, mut bytes, mut too_large) = (LeafEncoder::default(), 0_u64, None);
        encoder.reserve(rows.heads().len(), last_key.len());
        let (identities, limit) = (self.identities(rows, known), MAX_INLINE_BYTES as u64);
        for (head, (hash, size)) in rows.heads().iter().zip(&identities) {
            encoder.push(head.id, self.slug.is_some().then_some(hash), *size);
            bytes = bytes.saturating_add(*size);
            if *size > limit
                && !head.is_stub()
                && size - self.identity(Row::absent(head.id)).1 > limit
            {
                too_large = Some(head.id.into());
            }
        }
        let (hash, count) = (Hash::of(encoder.finish()), identities.len() as u64);
        Summary { child: Child { last_key, hash, count, bytes }, identities, too_large }
    }
}

/// What comes of hashing a leaf's rows.
pub(super) struct Summary {
    /// What a parent says of the leaf.
    pub(super) child: Child,
    identities: Vec<Identity>,
    /// The id of a row that is too large for a leaf, if any is.
    pub(super) too_large: Option<String>,
}
