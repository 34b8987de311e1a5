//! Rows that are picked from several places, and then gathered by column.

use std::sync::Arc;

use attestory_tree::json::key_order;

use super::{BodyRef, Column, Columns, MAX_CELLS, Named};
use crate::{Row, Rows};

/// Where a row's cells are.
#[derive(Clone, Copy, Debug)]
struct Place {
    source: u32,
    row: u32,
}

/// A list of rows. It has its own copy of those that are text, and refers to the cells of the others.
#[derive(Clone, Debug, Default)]
pub struct Picks {
    heads: Rows,
    places: Vec<Option<Place>>,
    sources: Vec<Arc<Columns>>,
}

impl Picks {
    /// An empty list with room for so many rows, and so many bytes of ids and texts.
    pub fn with_capacity(rows: usize, bytes: usize) -> Self {
        let heads = Rows { text: String::with_capacity(bytes), spans: Vec::with_capacity(rows) };
        Self { heads, places: Vec::with_capacity(rows), sources: Vec::new() }
    }

    /// Adds a row at the end.
    #[inline]
    pub fn push(&mut self, id: &str, body: BodyRef<'_>) {
        let (text, place) = match body {
            BodyRef::Text(text) => (text, None),
            BodyRef::Cells(columns, row) => {
                ("", Some(Place { source: self.source(columns), row: row as u32 }))
            }
        };
        self.heads.push(Row::new(id, text));
        self.places.push(place);
    }

    /// Rows come from a few sources in turn, or from many, one after another. So only the last are searched.
    #[inline]
    fn source(&mut self, columns: &Arc<Columns>) -> u32 {
        let recent = self.sources.iter().rev().take(4).position(|it| Arc::ptr_eq(it, columns));
        self.sources.extend(recent.is_none().then(|| columns.clone()));
        (self.sources.len() - 1 - recent.unwrap_or(0)) as u32
    }

    /// Each row's id, with its body if that is text.
    pub fn heads(&self) -> &Rows {
        &self.heads
    }

    /// How many rows there are.
    pub fn len(&self) -> usize {
        self.places.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.places.is_empty()
    }

    /// The id and the body of the row at `position`, which must be in the list.
    #[inline]
    pub fn at(&self, position: usize) -> (&str, BodyRef<'_>) {
        let head = self.heads.at(self.heads.spans[position]);
        let cells =
            |Place { source, row }| BodyRef::Cells(&self.sources[source as usize], row as usize);
        (head.id, self.places[position].map_or(BodyRef::Text(head.body), cells))
    }

    /// The rows in order.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = (&str, BodyRef<'_>)> {
        (0..self.len()).map(|position| self.at(position))
    }

    /// About how much memory its rows would take if they were gathered.
    pub fn bytes(&self) -> usize {
        let row_bytes = self.sources.iter().map(|it| it.bytes() / it.heads.len().max(1)).max();
        self.heads.bytes() + row_bytes.unwrap_or(0) * self.len()
    }

    /// All the rows, written out.
    pub fn into_rows(self) -> Rows {
        if self.sources.is_empty() { self.heads } else { self.write(0..self.len()) }
    }

    fn write(&self, order: impl Iterator<Item = usize>) -> Rows {
        let (writers, mut rows) =
            (Vec::from_iter(self.sources.iter().map(|it| it.row_writer())), Rows::default());
        for position in order {
            let head = self.heads.at(self.heads.spans[position]);
            match self.places[position] {
                Some(Place { source, row }) => rows.push_with(head.id, |out| {
                    writers[source as usize].write_object(row as usize, out)
                }),
                None => rows.push(head),
            }
        }
        rows
    }

    /// The rows at these positions, by column. If they are not a table, they are all whole.
    /// None of them may be absent.
    pub fn gather(&self, order: impl ExactSizeIterator<Item = usize> + Clone) -> Arc<Columns> {
        let head = |position: usize| self.heads.at(self.heads.spans[position]);
        let is_as_in = |source: &Columns| {
            let is_its = |(at, position): (usize, usize)| {
                self.places[position].is_some_and(|it| it.row as usize == at)
                    && source.heads.get(at) == Some(head(position))
            };
            source.heads.len() == order.len() && order.clone().enumerate().all(is_its)
        };
        let columns = match &self.sources[..] {
            [] => Columns::of_table(order.clone().map(head)),
            [only] if is_as_in(only) => return only.clone(),
            _ => self
                .gather_cells(order.clone())
                .or_else(|| Columns::of_table(self.write(order.clone()).iter())),
        };
        columns.unwrap_or_else(|| Columns::unsplit(self.write(order).into())).into()
    }

    /// There are none if the sources share few names.
    fn gather_cells(&self, order: impl ExactSizeIterator<Item = usize> + Clone) -> Option<Columns> {
        let head = |position: usize| self.heads.at(self.heads.spans[position]);
        let texts = Vec::from_iter(order.clone().filter(|&it| self.places[it].is_none()).map(head));
        let split = Columns::of_table(texts.into_iter())?;
        let sources = Vec::from_iter(self.sources.iter().map(|it| &**it).chain([&split]));

        let mut heads =
            Rows::with_capacity((self.heads.text.len() * order.len()).div_ceil(self.len().max(1)));
        heads.spans.reserve(order.len());
        let (mut places, mut counts) = (Vec::with_capacity(order.len()), vec![0; sources.len()]);
        for position in order {
            let of_text =
                Place { source: self.sources.len() as u32, row: counts[self.sources.len()] as u32 };
            let place = self.places[position].unwrap_or(of_text);
            heads.push(match self.places[position] {
                Some(_) => head(position),
                None => split.heads.get(place.row as usize)?,
            });
            counts[place.source as usize] += 1;
            places.push(place);
        }
        let used = || sources.iter().zip(&counts).filter(|(_, count)| **count > 0);
        let names = all_names(used().map(|(source, _)| *source));
        let cells: usize = used().map(|(source, count)| source.columns.len() * count).sum();
        (names.len() * places.len() <= MAX_CELLS.min(4 * cells + 4096)).then_some(())?;

        // Where most rows follow the one before in its source, they are copied a run at a time.
        let runs = places.chunk_by(|a, b| (a.source, a.row + 1) == (b.source, b.row));
        let runs = Some(Vec::from_iter(runs.take(places.len() / 4 + 1)))
            .filter(|it| it.len() <= places.len() / 4);
        let nothing = Column::default();
        let mut rests = Vec::from_iter(
            sources
                .iter()
                .zip(&counts)
                .map(|(it, &count)| if count > 0 { &it.columns[..] } else { &[] }),
        );
        let mut columns = Vec::with_capacity(names.len());
        for name in names {
            let from = Vec::from_iter(rests.iter_mut().map(|rest| match rest.split_first() {
                Some((first, later)) if Arc::ptr_eq(&first.name, name) || first.name == *name => {
                    *rest = later;
                    &*first.column
                }
                _ => &nothing,
            }));
            let column = runs
                .as_ref()
                .map_or_else(|| Column::gather(&from, &places), |it| Column::of_runs(&from, it));
            columns.extend(
                column.has_cells().then(|| Named { name: name.clone(), column: column.into() }),
            );
        }
        Some(Columns::new(heads.into(), columns))
    }
}

/// The names that any of the sources has, in canonical order.
fn all_names<'a>(sources: impl Iterator<Item = &'a Columns>) -> Vec<&'a Arc<str>> {
    let (mut names, mut last) = (Vec::new(), None::<&Columns>);
    for source in sources {
        if last.replace(source).is_none_or(|it| !it.names().eq(source.names())) {
            names.extend(source.columns.iter().map(|it| &it.name));
        }
    }
    names.sort_by(|a, b| key_order(a, b));
    names.dedup();
    names
}

impl Column {
    fn of_runs(sources: &[&Self], runs: &[&[Place]]) -> Self {
        let rows = runs.iter().map(|run| run.len()).sum();
        let source = |run: &[Place]| sources[run[0].source as usize];
        let text = runs
            .iter()
            .map(|run| source(run).text.len() * run.len() / source(run).slots.len().max(1));
        let mut column = Self::with_capacity(rows, text.sum::<usize>() * 9 / 8);
        for run in runs {
            column.extend(source(run), run[0].row as usize..run[0].row as usize + run.len());
        }
        column
    }

    fn gather(sources: &[&Self], places: &[Place]) -> Self {
        // The slots are copied first, since those reads do not wait for one another.
        let slots =
            places.iter().map(|it| sources[it.source as usize].slot(it.row as usize)).collect();
        let mut column = Self { slots, ..Self::default() };
        if sources.iter().any(|it| it.buffer_bytes() > 0) {
            column.adopt(places.iter().map(|it| sources[it.source as usize]));
        }
        column
    }
}
