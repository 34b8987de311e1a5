//! The tables that a query can name, with their columns and their rows.

mod catalog;
mod kind;
mod rows;

use std::ops::RangeInclusive;

use attestory_formats::{Description, Key};
use attestory_repo::internal::TypeHistory;
use attestory_repo::{CommitId, Diff, Error, Result, Version, View};

pub(crate) use self::catalog::Catalog;
pub(crate) use self::kind::{Kind, Types, collation};
pub(crate) use self::rows::{Ids, Rows, Sightings};
use crate::names::{distinct, quoted};
use crate::statements::words;

/// SQLite's own limit.
const MAX_COLUMNS: usize = 2000;
/// The column that says whether a record is private.
pub(crate) const PRIVATE: &str = "_private";

/// The column of a history that has the date of each record's next change.
const UNTIL: &str = "_until";

/// The column that stands for those which a narrowed table lacks, so that `*` is noticed.
pub(crate) const MORE_COLUMNS: &str = "(more columns)";

pub(crate) struct Table {
    /// What the query calls it.
    pub(crate) name: String,
    pub(crate) slug: String,
    pub(crate) source: Source,
    pub(crate) columns: Vec<Column>,
    /// The type's key, and whether its schema is inferred.
    pub(crate) description: Description,
    /// About how many rows it has.
    pub(crate) count: u64,
    /// Whether its records may have columns that it lacks, which only reading them all can tell.
    pub(crate) may_lack_columns: bool,
    /// The names of the columns that it lacks because SQLite takes no more.
    pub(crate) left_out: Vec<String>,
    /// The least and the greatest of its ids, if they are known to be integers.
    pub(crate) integer_ids: Option<RangeInclusive<i64>>,
    /// The retractions of the releases that it reads.
    pub(crate) notices: Vec<String>,
}

pub(crate) enum Source {
    Records(Version),
    /// The records of a type that is not a table, as their difference from nothing.
    Wholes(Diff),
    Diff(Diff),
    History(TypeHistory),
    Log(View, CommitId),
    Withheld(View),
}

#[derive(Clone)]
pub(crate) struct Column {
    /// What a result calls it.
    pub(crate) name: String,
    pub(crate) sql_name: String,
    pub(crate) holds: Holds,
    pub(crate) types: Types,
    /// Whether `*` leaves it out.
    pub(crate) is_hidden: bool,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Holds {
    Id,
    Private,
    /// A member of the record's data, or all of the data.
    Data(Side, Option<String>),
    Change,
    /// A fact of a commit, which the column's name says.
    Commit,
}

/// Which of a change's records a cell is from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Side {
    Old,
    New,
    /// The new one, or the old if it was removed.
    Last,
}

impl Column {
    fn new(name: &str, holds: Holds, types: Vec<&'static str>) -> Self {
        Self {
            name: name.into(),
            sql_name: name.into(),
            holds,
            types: Types::new(types),
            is_hidden: false,
        }
    }

    pub(crate) fn member(&self) -> Option<&str> {
        if let Holds::Data(_, name) = &self.holds { name.as_deref() } else { None }
    }
}

impl Table {
    fn new(
        name: &str,
        slug: &str,
        source: Source,
        description: Description,
        count: u64,
    ) -> Result<Self> {
        let text = |name, holds| Column::new(name, holds, vec!["string"]);
        let of_data = |side, prefix: &str| {
            let column = |(name, types): (&str, _)| {
                let holds = Holds::Data(side, Some(name.into()));
                Column {
                    types: Types::of_column(&description, name, types),
                    ..Column::new(&format!("{prefix}{name}"), holds, Vec::new())
                }
            };
            match description.shape.is_tabular() {
                true => Vec::from_iter(description.shape.field_types().map(column)),
                false => {
                    vec![Column::new(&format!("{prefix}data"), Holds::Data(side, None), vec![])]
                }
            }
        };
        let (id, change) = (text("_id", Holds::Id), text("_change", Holds::Change));
        let hidden = |column| Column { is_hidden: true, ..column };
        let private = hidden(Column::new(PRIVATE, Holds::Private, vec!["boolean"]));
        let of_commit =
            |names: &[&'static str]| Vec::from_iter(names.iter().map(|it| text(it, Holds::Commit)));
        let mut columns = match source {
            Source::Records(_) | Source::Wholes(_) => {
                let data = of_data(Side::Last, "");
                [vec![Column { is_hidden: !data.is_empty(), ..id }, private], data].concat()
            }
            Source::Diff(_) => {
                let pairs = of_data(Side::Old, "old_").into_iter().zip(of_data(Side::New, "new_"));
                [id, change, private].into_iter().chain(pairs.flat_map(<[_; 2]>::from)).collect()
            }
            Source::History(_) => {
                let mut own = of_commit(&["_commit", "_semver", "_as_of", UNTIL]);
                own.push(hidden(Column::new("_retracted", Holds::Commit, vec!["boolean"])));
                let old = of_data(Side::Old, "old_").into_iter().map(hidden).collect();
                [vec![id, change, private], own, of_data(Side::Last, ""), old].concat()
            }
            Source::Log(..) => {
                let mut all =
                    of_commit(&["id", "semver", "as_of", "time", "author", "message", "version"]);
                all.push(Column::new("parents", Holds::Commit, vec!["array"]));
                all.push(text("retracted", Holds::Commit));
                all
            }
            Source::Withheld(_) => {
                let hashes = Column::new("hashes", Holds::Commit, vec!["array"]);
                [of_commit(&["type", "id", "time", "reason"]), vec![hashes, private]].concat()
            }
        };
        let own = columns.iter().position(|it| matches!(it.holds, Holds::Data(..)));
        let (own, data) = columns.split_at_mut(own.unwrap_or_default());
        let reserved = Vec::from_iter(own.iter().map(|it| it.name.as_str()));
        let names = distinct(data.iter().map(|it| it.name.as_str()), &reserved);
        data.iter_mut().zip(names).for_each(|(column, name)| column.sql_name = name);
        let (name, slug) = (name.into(), slug.into());
        Ok(Self {
            name,
            slug,
            source,
            columns,
            description,
            count,
            may_lack_columns: false,
            left_out: Vec::new(),
            integer_ids: None,
            notices: Vec::new(),
        })
    }

    /// If it has more columns than SQLite takes, the same with only those that a statement in lower case may name.
    pub(crate) fn narrowed_for(mut self, statement: &str) -> Result<Self> {
        if self.columns.len() <= MAX_COLUMNS {
            return Ok(self);
        }
        let is_unnamed = |Column { holds, sql_name, .. }: &Column| {
            // A quote in a name is written twice.
            let start = sql_name.split(['"', '\'', '`']).next().unwrap_or("");
            matches!(holds, Holds::Data(..)) && !statement.contains(&start.to_ascii_lowercase())
        };
        // A history's old values go first, since `*` leaves them out anyway.
        if self.columns.iter().filter(|it| !(it.is_hidden && is_unnamed(it))).count() <= MAX_COLUMNS
        {
            let unnamed = self.columns.extract_if(.., |it| it.is_hidden && is_unnamed(it));
            self.left_out = unnamed.map(|column| column.sql_name).collect();
            return Ok(self);
        }
        let unnamed = self.columns.extract_if(.., |column| is_unnamed(column));
        self.left_out = unnamed.map(|column| column.sql_name).collect();
        self.columns.push(Column::new(MORE_COLUMNS, Holds::Commit, Vec::new()));
        // A natural join compares columns that it does not name.
        if self.columns.len() > MAX_COLUMNS || words(statement).any(|it| it == "natural") {
            Err(self.too_wide())
        } else {
            Ok(self)
        }
    }

    /// The refusal of a statement that needs all the columns of a table which has been narrowed.
    pub(crate) fn too_wide(&self) -> Error {
        let (name, count) = (&self.name, self.columns.len() - 1 + self.left_out.len());
        Error::Query {
            problem: format!("{name} would have {count} columns, and SQLite takes {MAX_COLUMNS}"),
            hint: Some("name only the columns that you need".into()),
        }
    }

    /// SQLite tells rows apart by the primary key when it joins the parts of an `OR`.
    /// The columns' types are numbered from `first`, so that a result's type says which column it is from.
    pub(crate) fn declaration(&self, first: usize) -> String {
        let declare = |(Column { sql_name, types, is_hidden, .. }, number): (&Column, usize)| {
            let hidden = if *is_hidden { "HIDDEN " } else { "" };
            let order = if let Kind::Scaled(scale) = types.kind {
                format!(" COLLATE {}", collation(scale))
            } else {
                String::new()
            };
            format!("{} {hidden}{} _{number}{order}", quoted(sql_name), types.kind.declared())
        };
        let key = match self.source {
            Source::History(_) => "_commit, _id",
            Source::Log(..) => "id",
            Source::Withheld(_) => "type, id, time, hashes",
            _ => "_id",
        };
        let columns = Vec::from_iter(self.columns.iter().zip(first..).map(declare)).join(", ");
        format!("CREATE TABLE []({columns}, PRIMARY KEY({key})) WITHOUT ROWID")
    }

    /// The positions of the key's columns, if the ids follow from their values in SQL.
    pub(crate) fn key(&self) -> Vec<usize> {
        let (Source::Records(_), Key::Columns(names)) = (&self.source, &self.description.key)
        else {
            return Vec::new();
        };
        let position = |name: &String| {
            let at = self.columns.iter().position(|it| it.member() == Some(name))?;
            matches!(
                self.columns[at].types.kind,
                Kind::Text | Kind::Scaled(_) | Kind::Integer | Kind::Real
            )
            .then_some(at)
        };
        names.iter().map(position).collect::<Option<_>>().unwrap_or_default()
    }

    /// The position of the key, if that is one column of integers.
    pub(crate) fn integer_key(&self) -> Option<usize> {
        let [at] = self.key()[..] else { return None };
        (self.columns[at].types.kind == Kind::Integer).then_some(at)
    }

    /// Whether the column at this position has the record's id, or a part of it.
    pub(crate) fn is_in_key(&self, position: usize) -> bool {
        self.is_id(position) || self.key().contains(&position)
    }

    /// Whether the column at this position has the record's id, as text.
    pub(crate) fn is_id(&self, position: usize) -> bool {
        let Column { holds, types, .. } = &self.columns[position];
        *holds == Holds::Id
            || (types.kind == Kind::Text || types.is_date()) && self.key() == [position]
    }
}
