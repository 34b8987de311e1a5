//! A type's records across its trees, as one sorted sequence.

use std::collections::{BTreeSet, HashSet};
use std::ops::Bound;
use std::sync::Arc;

use attestory_store::{BodyRef, Leaf, Objects, Row, Rows, Table, pipeline};
use attestory_tree::{Cursor, Subtree, Tree, leaf_for};

use super::parts::IdRange;
use super::slot::{AnyBody, Slot};
use crate::model::{Access, Error, Result, Trees};

/// The public records, the private ones, and the remembered ids of one type.
#[derive(Clone)]
pub(crate) struct Records {
    pub(crate) tables: Trees<Table>,
}

/// A range of ids that lies within one leaf of each tree.
#[derive(Clone, Debug)]
pub(crate) struct Span {
    pub(crate) after: Option<String>,
    /// Its last id. The last span has none.
    pub(crate) through: Option<String>,
    pub(super) leaves: Trees<Option<Subtree>>,
}

impl Span {
    /// The id after which its leaves all have ids, unless each is the first of its tree.
    pub(crate) fn starts_after(&self) -> Option<String> {
        self.leaves.iter().flatten().filter_map(|leaf| leaf.after.clone()).max()
    }

    /// About how much memory its leaves take.
    pub(crate) fn bytes(&self) -> usize {
        self.leaves.iter().flatten().map(Table::leaf_bytes).sum()
    }
}

pub(crate) struct Loaded {
    span: Span,
    leaves: Trees<Option<Arc<Leaf>>>,
}

impl Records {
    pub(crate) fn new(objects: &Objects, slug: &str, trees: Trees<Tree>) -> Result<Self> {
        let tables = trees.map(|tree| Table::records(objects, slug, tree));
        for table in tables.iter() {
            if !table.is_held()? {
                return Err(Error::NotHeld(format!("the records of {slug}")));
            }
        }
        Ok(Self { tables })
    }

    /// The public table. It also serves to read or hash a row of the other trees.
    pub(crate) fn table(&self) -> &Table {
        &self.tables.public
    }

    pub(crate) fn slug(&self) -> &str {
        self.table().slug().unwrap_or("")
    }

    pub(crate) fn count(&self) -> u64 {
        self.tables.public.tree().count + self.tables.private.tree().count
    }

    /// The trees of the private records and of the remembered ids.
    pub(crate) fn hidden(&self) -> [Tree; 2] {
        [self.tables.private.tree(), self.tables.remembered.tree()]
    }

    pub(crate) fn slot(&self, id: &str) -> Result<Slot<String>> {
        let bodies = self.tables.each_ref().map(|table| table.get(id)).transpose()?;
        Ok(Slot::of(bodies.each_ref().map(|body| body.as_deref().unwrap_or(""))).owned())
    }

    /// The span that has `id` in it, starting above `after`.
    pub(crate) fn span_from(&self, after: Option<String>, id: &str) -> Result<Span> {
        let leaves =
            self.tables.each_ref().map(|table| leaf_for(table, &table.tree(), id)).transpose()?;
        let ends =
            leaves.iter().flatten().filter(|leaf| !leaf.last).map(|leaf| &leaf.child.last_key);
        Ok(Span { after, through: ends.min().cloned(), leaves })
    }

    pub(crate) fn span_after(&self, after: Option<String>) -> Result<Span> {
        let next_id = after.as_ref().map_or(String::new(), |after| format!("{after}\0"));
        self.span_from(after, &next_id)
    }

    pub(crate) fn load(&self, span: Span) -> Result<Loaded> {
        let places = self.tables.each_ref().zip(span.leaves.each_ref());
        let leaves =
            places.map(|(table, place)| place.as_ref().map(|it| table.leaf(it)).transpose());
        Ok(Loaded { leaves: leaves.transpose()?, span })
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
        let (parts, records) = (self.parts(&IdRange::above(after), 0, 0), self.clone());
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
    /// The same with only the records of these ids, so that no others need be written out.
    pub(super) fn only(self, ids: &Rows) -> Self {
        let only = |leaf: Arc<Leaf>| leaf.only(ids.iter().map(|row| row.id)).into();
        Self { leaves: self.leaves.map(|leaf| leaf.map(only)), ..self }
    }

    fn rows(&self) -> Trees<impl Iterator<Item = Row<'_>>> {
        let (after, through) = (self.span.after.as_deref(), self.span.through.as_deref());
        self.leaves
            .each_ref()
            .map(|leaf| leaf.iter().flat_map(move |leaf| leaf.rows().between(after, through)))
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
        merge_slots(self.rows().map(|rows| rows.map(|row| (row.id, row.body))))
    }

    /// Like [`slot`](Self::slot), but it writes no row out.
    pub(crate) fn slot_ref(&self, id: &str) -> Slot<BodyRef<'_>> {
        Slot::of(
            self.leaves
                .each_ref()
                .map(|leaf| leaf.as_ref().map_or(BodyRef::ABSENT, |it| it.body(id))),
        )
    }

    /// Gives the [`slot_ref`](Self::slot_ref) of each of about so many ids, which must ascend.
    pub(crate) fn finder<'a>(&'a self, count: usize) -> impl FnMut(&str) -> Slot<BodyRef<'a>> {
        // Past so many, going through a leaf is quicker than searching it for each.
        let mut slots = (count > 100).then(|| self.slot_refs().peekable());
        move |id| {
            let Some(slots) = &mut slots else { return self.slot_ref(id) };
            while slots.next_if(|(passed, _)| *passed < id).is_some() {}
            slots.next_if(|(next, _)| *next == id).map_or(Slot::Empty, |(_, slot)| slot)
        }
    }

    /// Like [`slots`](Self::slots), but it writes no row out.
    pub(crate) fn slot_refs(&self) -> impl Iterator<Item = (&str, Slot<BodyRef<'_>>)> {
        let (after, through) = (self.span.after.as_deref(), self.span.through.as_deref());
        merge_slots(
            self.leaves
                .each_ref()
                .map(|leaf| leaf.iter().flat_map(move |it| it.bodies(after, through))),
        )
    }

    /// The records in the span.
    pub(crate) fn records(&self) -> impl Iterator<Item = (Row<'_>, Access)> {
        self.slots().filter_map(|(id, slot)| match slot {
            Slot::Held(access, body) => Some((Row::new(id, body), access)),
            _ => None,
        })
    }

    /// The ids that are in both sets. A valid version has none.
    pub(crate) fn clashes(&self) -> impl Iterator<Item = &str> {
        let Trees { public, private, .. } = self.rows();
        Rows::join(public, private)
            .filter(|(a, b)| a.is_present() && b.is_present())
            .map(|(row, _)| row.id)
    }
}

/// Joins the ids and bodies that each tree has, in order of id.
fn merge_slots<'a, B: AnyBody<'a>>(
    trees: Trees<impl Iterator<Item = (&'a str, B)>>,
) -> impl Iterator<Item = (&'a str, Slot<B>)> {
    let mut trees = trees.map(Iterator::peekable);
    std::iter::from_fn(move || {
        let id = trees.each_mut().into_iter().filter_map(|rows| Some(rows.peek()?.0)).min()?;
        let is_it = |row: &(&str, B)| std::ptr::eq(row.0, id) || row.0 == id;
        Some((
            id,
            Slot::of(
                trees.each_mut().map(|rows| rows.next_if(is_it).map_or("".into(), |row| row.1)),
            ),
        ))
    })
}
