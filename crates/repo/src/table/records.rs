//! A type's records across its trees, as one sorted sequence.

use std::collections::{BTreeSet, HashSet};
use std::ops::Bound;
use std::sync::Arc;

use attestory_store::{Leaf, Objects, Row, Rows, Table, pipeline};
use attestory_tree::{Cursor, Subtree, Tree, leaf_for};

use super::slot::Slot;
use crate::model::{Access, Error, Result};

/// The public records, the private ones, and the remembered ids of one type.
#[derive(Clone)]
pub(crate) struct Records {
    pub(crate) tables: [Table; 3],
}

/// A range of ids that lies within one leaf of each tree.
#[derive(Clone, Debug)]
pub(crate) struct Span {
    pub(crate) after: Option<String>,
    /// None for the last span.
    pub(crate) through: Option<String>,
    leaves: [Option<Subtree>; 3],
}

impl Span {
    /// About how much memory its leaves take.
    pub(crate) fn bytes(&self) -> usize {
        self.leaves.iter().flatten().map(Table::leaf_bytes).sum()
    }

    /// How much its records take, those that are stored apart included.
    fn full_bytes(&self) -> u64 {
        self.leaves.iter().flatten().map(|leaf| leaf.child.bytes).sum()
    }
}

pub(crate) struct Loaded {
    span: Span,
    leaves: [Option<Arc<Leaf>>; 3],
}

impl Records {
    pub(crate) fn new(objects: &Objects, slug: &str, trees: [Tree; 3]) -> Result<Self> {
        let tables = trees.map(|tree| Table::records(objects, slug, tree));
        for table in &tables {
            if !table.is_held()? {
                return Err(Error::NotHeld(format!("the records of {slug}")));
            }
        }
        Ok(Self { tables })
    }

    /// Any of the tables, for what depends on the type alone.
    pub(crate) fn table(&self) -> &Table {
        &self.tables[0]
    }

    pub(crate) fn slug(&self) -> &str {
        self.table().slug().unwrap_or("")
    }

    pub(crate) fn count(&self) -> u64 {
        self.tables[..2].iter().map(|table| table.tree().count).sum()
    }

    /// The trees of the private records and of the remembered ids.
    pub(crate) fn hidden(&self) -> [Tree; 2] {
        [self.tables[1].tree(), self.tables[2].tree()]
    }

    pub(crate) fn slot(&self, id: &str) -> Result<Slot<String>> {
        let [a, b, c] = self.tables.each_ref().map(|table| table.get(id));
        Ok(Slot::of([a?, b?, c?].each_ref().map(|body| body.as_deref().unwrap_or(""))).owned())
    }

    /// The span that has `id` in it, starting above `after`.
    pub(crate) fn span_from(&self, after: Option<String>, id: &str) -> Result<Span> {
        let [a, b, c] = self.tables.each_ref().map(|table| leaf_for(table, &table.tree(), id));
        let leaves = [a?, b?, c?];
        let ends =
            leaves.iter().flatten().filter(|leaf| !leaf.last).map(|leaf| &leaf.child.last_key);
        Ok(Span { after, through: ends.min().cloned(), leaves })
    }

    pub(crate) fn span_after(&self, after: Option<String>) -> Result<Span> {
        let next_id = after.as_ref().map_or(String::new(), |after| format!("{after}\0"));
        self.span_from(after, &next_id)
    }

    pub(crate) fn spans(
        &self,
        after: Option<String>,
    ) -> impl Iterator<Item = Result<Span>> + Send + use<> {
        let (records, mut next) = (self.clone(), Some(after));
        std::iter::from_fn(move || {
            let span = records.span_after(next.take()?);
            Some(span.inspect(|span| next = span.through.clone().map(Some)))
        })
    }

    pub(crate) fn load(&self, span: Span) -> Result<Loaded> {
        let [a, b, c] = [0, 1, 2]
            .map(|n| span.leaves[n].as_ref().map(|leaf| self.tables[n].leaf(leaf)).transpose());
        Ok(Loaded { leaves: [a?, b?, c?], span })
    }

    /// Cuts a span of large records into parts whose data fits in memory many times over.
    fn split(&self, span: Span) -> Result<Vec<(Span, usize)>> {
        const PART_BYTES: u64 = 4 << 20;
        if span.full_bytes() <= 2 * PART_BYTES {
            return Ok(vec![(span.clone(), 2 * span.full_bytes() as usize)]);
        }
        let (mut parts, mut after, mut bytes) = (Vec::new(), span.after.clone(), 0);
        for (id, slot) in self.load(span.clone())?.slots() {
            bytes += slot.body().map(|body| Row::new(id, body)).map_or(0, |row| match row.read() {
                attestory_store::Body::Stub(stub) => stub.size,
                _ => row.body.len() as u64,
            });
            if bytes >= PART_BYTES {
                let part = Span {
                    after: after.replace(id.into()),
                    through: Some(id.into()),
                    ..span.clone()
                };
                parts.push((part, 2 * std::mem::take(&mut bytes) as usize));
            }
        }
        parts.push((Span { after, ..span }, 2 * bytes as usize));
        Ok(parts)
    }

    /// Runs `work` over the records above `after` on every core, a part at a time, in order.
    pub(crate) fn scan<T: Send + 'static, W>(
        &self,
        after: Option<String>,
        work: W,
    ) -> impl Iterator<Item = Result<T>> + Send + use<T, W>
    where
        W: Fn(&Records, &Loaded) -> Result<T> + Send + Sync + 'static,
    {
        let (splitter, records) = (self.clone(), self.clone());
        let parts = self.spans(after).flat_map(move |span| {
            match span.and_then(|span| splitter.split(span)) {
                Ok(parts) => parts.into_iter().map(Ok).collect(),
                Err(error) => vec![Err(error)],
            }
        });
        pipeline::try_map(
            parts,
            |(_, bytes)| *bytes,
            move |(span, _)| work(&records, &records.load(span)?),
        )
    }
}

/// The ids among `ids` that are above `after`, up to and including `through`.
pub(crate) fn ids_between<'a>(
    ids: &'a BTreeSet<String>,
    after: Option<&str>,
    through: &'a str,
) -> impl Iterator<Item = &'a String> {
    let start = after.map_or(Bound::Unbounded, Bound::Excluded);
    ids.range::<str, _>((start, Bound::Unbounded)).take_while(move |id| id.as_str() <= through)
}

/// The rows that these tables of one type have under any of `ids`, read on every core. A leaf that
/// several of the tables share is read once.
pub(crate) fn rows_among<T: IntoIterator<Item = Table>>(
    tables: T,
    ids: BTreeSet<String>,
) -> Result<impl Iterator<Item = Result<Rows>> + use<T>> {
    let (mut leaves, mut seen) = (Vec::new(), HashSet::new());
    for table in tables.into_iter().filter(|_| !ids.is_empty()) {
        if table.tree().root.is_none_or(|root| seen.contains(&root)) {
            continue;
        }
        if !table.is_held()? {
            return Err(Error::NotHeld(format!("the records of {}", table.slug().unwrap_or(""))));
        }
        let mut cursor = Cursor::new(&table, &table.tree())?;
        while let Some(Subtree { level, child, after, .. }) = cursor.peek() {
            let is_wanted = seen.insert(child.hash)
                && ids_between(&ids, after.as_deref(), &child.last_key).next().is_some();
            if is_wanted && *level > 0 {
                cursor.descend(&table)?;
            } else {
                leaves
                    .extend(cursor.skip().filter(|_| is_wanted).map(|it| Ok((table.clone(), it))));
            }
        }
    }
    let read = move |(table, place): (Table, Subtree)| {
        let leaf = table.leaf(&place)?;
        let wanted = ids_between(&ids, place.after.as_deref(), &place.child.last_key);
        Ok(wanted.map(|id| leaf.rows().find(id)).filter(Row::is_present).collect())
    };
    Ok(pipeline::try_map(leaves, |(_, place)| Table::leaf_bytes(place), read))
}

impl Loaded {
    fn rows(&self, tree: usize) -> impl Iterator<Item = Row<'_>> {
        let (after, through) = (self.span.after.as_deref(), self.span.through.as_deref());
        self.leaves[tree].iter().flat_map(move |leaf| leaf.rows().between(after, through))
    }

    pub(crate) fn slot<'a>(&'a self, id: &'a str) -> Slot<&'a str> {
        Slot::of(
            self.leaves
                .each_ref()
                .map(|leaf| leaf.as_ref().map_or("", |leaf| leaf.rows().find(id).body)),
        )
    }

    /// Every id in the span whose slot is not empty.
    pub(crate) fn slots(&self) -> impl Iterator<Item = (&str, Slot<&str>)> {
        let mut trees = [0, 1, 2].map(|tree| self.rows(tree).peekable());
        std::iter::from_fn(move || {
            let id = trees.iter_mut().filter_map(|rows| Some(rows.peek()?.id)).min()?;
            let is_it = |row: &Row<'_>| std::ptr::eq(row.id, id) || row.id == id;
            Some((
                id,
                Slot::of(
                    trees.each_mut().map(|rows| rows.next_if(is_it).map_or("", |row| row.body)),
                ),
            ))
        })
    }

    /// The records in the span.
    pub(crate) fn records(&self) -> impl Iterator<Item = (Row<'_>, Access)> {
        self.slots().filter_map(|(id, slot)| match slot {
            Slot::Held(access, body) => Some((Row::new(id, body), access)),
            _ => None,
        })
    }

    /// An id that both sets have, which no valid version does.
    pub(crate) fn clashes(&self) -> impl Iterator<Item = &str> {
        Rows::join(self.rows(0), self.rows(1))
            .filter(|(a, b)| a.is_present() && b.is_present())
            .map(|(row, _)| row.id)
    }
}
