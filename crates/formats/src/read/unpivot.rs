//! Makes a row of each cell of a wide table's columns, as when those are dates or years.

use std::sync::Arc;

use attestory_tree::json::{Json, write_string};

use super::OWN_MARK;
use super::objects::check_object;
use crate::advice::setting;
use crate::advise;
use crate::error::quoted;
use crate::input::Header;
use crate::key::no_such_column;
use crate::options::same_name;
use crate::{Description, Fault, Key, ReadOptions, Shape, Shaping};

/// The rules for unpivoting one type's sources.
#[derive(Clone)]
pub(super) struct Unpivot {
    /// The columns for a cell's name and for its value.
    made: [String; 2],
    kept: Vec<String>,
    /// The columns that mark private rows, which must stay with each of them.
    marks: Vec<String>,
    shaping: Shaping,
}

/// Which of a source's columns go where, by position.
#[derive(Clone)]
pub(super) struct Parting {
    pub(super) kept: Vec<usize>,
    pub(super) unpivoted: Vec<usize>,
}

/// A table of text as it is once it has been unpivoted.
pub(super) struct LongTable {
    pub(super) header: Header,
    parting: Parting,
}

impl Unpivot {
    pub(super) fn of(
        shaping: &Shaping,
        known: Option<&Description>,
        options: &ReadOptions,
    ) -> Result<Option<Self>, Fault> {
        let Some(made) = shaping.unpivot() else {
            let fault = Fault::new("format", "columns are to be kept, and none is unpivoted");
            let remedy = advise!("add {}", setting("unpivot").of("NAME,VALUE"));
            return if shaping.kept().is_empty() { Ok(None) } else { Err(fault.remedy(remedy)) };
        };
        let marks =
            options.private_column.iter().chain(known.and_then(|it| it.private_column.as_ref()));
        Ok(Some(Self {
            made: made.map(String::from),
            kept: shaping.kept().into(),
            marks: marks.cloned().chain([OWN_MARK.into()]).collect(),
            shaping: shaping.clone(),
        }))
    }

    /// Sorts a source's columns. It gives `None` if they are unpivoted already, as those of an export are.
    pub(super) fn part(&self, names: &[impl AsRef<str>]) -> Result<Option<Parting>, Fault> {
        let names = Vec::from_iter(names.iter().map(AsRef::as_ref));
        let is_among = |name: &str, list: &[String]| {
            list.iter().any(|it| {
                same_name(it, name)
                    || self.shaping.name_for(name).is_some_and(|own| same_name(it, own))
            })
        };
        let is_kept = |name: &str| is_among(name, &self.kept) || is_among(name, &self.marks);
        let read = (0..names.len())
            .filter(|&at| !names[at].is_empty() && self.shaping.name_for(names[at]).is_some());
        let (kept, unpivoted): (Vec<_>, Vec<_>) = read.partition(|&at| is_kept(names[at]));
        if !unpivoted.is_empty() && unpivoted.iter().all(|&at| is_among(names[at], &self.made)) {
            return Ok(None);
        }
        match kept.iter().find(|&&at| is_among(names[at], &self.made)) {
            Some(&at) => Err(Fault::new(
                "header",
                format!(
                    "{} is kept, so unpivoting cannot make a column of that name",
                    quoted(names[at])
                ),
            )),
            None => Ok(Some(Parting { kept, unpivoted })),
        }
    }

    /// The same for a source that lists its columns, which must have all that are kept.
    fn part_listed(&self, names: &[String]) -> Result<Option<Parting>, Fault> {
        let has = |kept: &String| {
            names.iter().any(|it| {
                same_name(it, kept)
                    || self.shaping.name_for(it).is_some_and(|it| same_name(it, kept))
            })
        };
        let parting = self.part(names)?;
        if let Some(missing) = self.kept.iter().find(|it| parting.is_some() && !has(it)) {
            return Err(no_such_column(missing, names));
        }
        match parting.as_ref().is_some_and(|it| it.unpivoted.is_empty()) {
            true => Err(Fault::new("header", "it has no column to unpivot")),
            false => Ok(parting),
        }
    }

    pub(super) fn table(&self, wide: &Header) -> Result<Option<Arc<LongTable>>, Fault> {
        let long = |parting: Parting| {
            let kept =
                |names: &[String]| Vec::from_iter(parting.kept.iter().map(|&at| names[at].clone()));
            let made =
                self.made.iter().map(|it| self.shaping.name_for(it).unwrap_or("").to_owned());
            let mut header = wide.clone();
            header.names = kept(&wide.names).into_iter().chain(made).collect();
            header.source_names = [&kept(&wide.source_names)[..], &self.made].concat();
            LongTable { header, parting }.into()
        };
        // A column that the header has left out is not read, whatever its name.
        let names = wide
            .names
            .iter()
            .zip(&wide.source_names)
            .map(|(own, source)| if own.is_empty() { own } else { source });
        Ok(self.part_listed(&Vec::from_iter(names.cloned()))?.map(long))
    }

    #[cfg(feature = "parquet")]
    pub(super) fn typed(&self, input: &crate::Input) -> Result<crate::Input, Fault> {
        let (Some(batches), Some(Parting { kept, unpivoted })) =
            (input.batches(), self.part_listed(&input.columns)?)
        else {
            return Ok(input.clone());
        };
        let mut long = input.with_batches(batches.clone().unpivoted(kept, unpivoted, &self.made)?);
        long.key = None;
        Ok(long)
    }

    /// The rows that one JSON object gives, unless it is unpivoted already.
    pub(super) fn objects(&self, row: Json<'_>) -> Result<Option<Vec<String>>, Fault> {
        let (names, values): (Vec<_>, Vec<_>) = check_object(row)?.unzip();
        let Some(Parting { kept, unpivoted }) = self.part(&names)? else { return Ok(None) };
        let label = |out: &mut String, name: &str| {
            write_string(out, name);
            out.push(':');
        };
        let mut start = String::from("{");
        for at in kept {
            label(&mut start, names[at]);
            values[at].write_as_typed(&mut start);
            start.push(',');
        }
        let long = |at: usize| {
            let mut out = start.clone();
            label(&mut out, &self.made[0]);
            write_string(&mut out, names[at]);
            out.push(',');
            label(&mut out, &self.made[1]);
            values[at].write_as_typed(&mut out);
            out + "}"
        };
        Ok(Some(unpivoted.into_iter().map(long).collect()))
    }

    /// The keys to try: the cell's name, after one of the kept columns or after the first few.
    pub(super) fn keys(&self, shape: &Shape) -> Vec<Key> {
        let [name, value] = self.made.each_ref().map(|it| self.shaping.name_for(it).unwrap_or(it));
        let kept = Vec::from_iter(shape.columns().filter(|it| ![name, value].contains(it)));
        let key = |names: &[&str]| {
            Key::Columns(names.iter().chain([&name]).map(|&it| it.into()).collect())
        };
        let alone = kept.chunks(1).take(10).map(key);
        alone
            .chain(
                (0..=kept.len().min(10))
                    .filter(|&count| count > 1 || kept.is_empty())
                    .map(|count| key(&kept[..count])),
            )
            .collect()
    }
}

impl LongTable {
    /// The rows that one row of the `wide` table gives.
    pub(super) fn rows<'c>(
        &'c self,
        wide: &'c Header,
        cell: impl Fn(usize) -> &'c str,
    ) -> impl Iterator<Item = Vec<&'c str>> {
        let kept = Vec::from_iter(self.parting.kept.iter().map(|&at| cell(at)));
        self.parting
            .unpivoted
            .iter()
            .map(move |&at| [&kept[..], &[&wide.source_names[at], cell(at)]].concat())
    }

    /// Where the wide table has one of the long one's kept columns.
    pub(super) fn wide_position(&self, at: usize) -> Option<usize> {
        self.parting.kept.get(at).copied()
    }
}
