//! Reads a table's rows, with only the columns that are wanted.

use std::collections::BTreeSet;
use std::ops::Bound;

use attestory_repo::internal::{CellRows, Placed, TypeStep};
use attestory_repo::{Access, Commit, RecordChange, Result, View, Withholding};
use attestory_tree::json::{Json, Parser, Rules};
use serde_json::json;

use super::{Column, Holds, Kind, Side, Source, Table, UNTIL};
use crate::row::{Row, Value};

/// A range of ids.
pub(crate) type Ids = (Bound<String>, Bound<String>);

type Stream<T> = Box<dyn Iterator<Item = Result<T>> + Send>;

/// What a reading has come across.
#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub(crate) struct Sightings {
    /// A record that it left out.
    pub(crate) withheld: bool,
    pub(crate) private: bool,
}

pub(crate) enum Rows {
    Cells {
        parts: Stream<CellRows>,
        part: Option<CellRows>,
        position: usize,
        wanted: Vec<Wanted>,
    },
    /// There is no row where a record is withheld. The flag says whether the record is private.
    Built {
        rows: Stream<Option<(Row, bool)>>,
        row: Row,
    },
}

/// Where a wanted column is in a scan.
pub(crate) enum Wanted {
    Id,
    Private,
    Cell(usize, Kind),
}

impl Table {
    /// As many rows as it has, with no values, if it is a type's records. It reads only the leaves that have withheld ids.
    pub(crate) fn blank_rows(&self) -> Result<Option<Rows>> {
        let Source::Records(version) = &self.source else { return Ok(None) };
        let Some(info) = version.find_type(&self.slug) else { return Ok(None) };
        version.check_is_whole()?;
        let withheld = version.count_withheld(&self.slug)?;
        let blanks =
            (withheld..info.count()).map(move |_| Some((Row::default(), info.private.count > 0)));
        let rows = (withheld > 0).then_some(None).into_iter().chain(blanks);
        Ok(Some(Rows::Built { rows: Box::new(rows.map(Ok)), row: Row::default() }))
    }

    /// The rows with at least these ids. They are in order of id, unless they are a history or the log.
    pub(crate) fn rows(&self, used: &[usize], ids: Ids) -> Result<Rows> {
        let (columns, slug) =
            (Vec::from_iter(used.iter().map(|&at| self.columns[at].clone())), &self.slug);
        let mut parsers = [Parser::default(), Parser::default()];
        let rows: Stream<_> = match &self.source {
            Source::Records(version) => {
                let mut members = Vec::new();
                let wanted = Vec::from_iter(columns.iter().map(|column| match column.member() {
                    Some(name) => {
                        members.push(name.to_owned());
                        Wanted::Cell(members.len() - 1, column.types.kind)
                    }
                    None if column.holds == Holds::Id => Wanted::Id,
                    None => Wanted::Private,
                }));
                let parts = Box::new(version.cells(slug, &members, ids)?);
                return Ok(Rows::Cells { parts, part: None, position: 0, wanted });
            }
            Source::Wholes(diff) | Source::Diff(diff) => {
                let changes = diff.records_in(slug, ids)?;
                Box::new(changes.map(move |it| Ok(of_change(&it?, &columns, None, &mut parsers))))
            }
            Source::History(history) => {
                let with_next =
                    columns.iter().any(|it| it.holds == Holds::Commit && it.name == UNTIL);
                let (changes, history) = (history.changes(ids, with_next)?, history.clone());
                Box::new(changes.map(move |placed| {
                    let (Placed { change, step, next }, steps) = (placed?, history.steps());
                    let place = (&steps[step], next.map(|next| &steps[next]));
                    Ok(of_change(&change, &columns, Some(place), &mut parsers))
                }))
            }
            Source::Withheld(view) => {
                Box::new(of_withholdings(view, &columns)?.into_iter().map(|it| Ok(Some(it))))
            }
            Source::Log(view, head) => {
                let (commits, view) = (view.commits([*head]), view.clone());
                Box::new(
                    commits
                        .filter_map(move |it| {
                            it.and_then(|it| of_commit(&view, it, &columns)).transpose()
                        })
                        .map(|row| Ok(Some((row?, false)))),
                )
            }
        };
        Ok(Rows::Built { rows, row: Row::default() })
    }
}

/// In a history, `steps` has the change's own, and the one that next changed its record.
fn of_change(
    change: &RecordChange,
    columns: &[Column],
    steps: Option<(&TypeStep, Option<&TypeStep>)>,
    [old_parser, new_parser]: &mut [Parser; 2],
) -> Option<(Row, bool)> {
    let records = [change.old.as_ref(), change.new.as_ref()];
    // A history has a row for the later of the two, even if the earlier is withheld.
    let later = &records[usize::from(steps.is_some() && change.new.is_some())..];
    later.iter().flatten().all(|record| record.data.is_some()).then_some(())?;
    let has_old = columns.iter().any(|it| matches!(it.holds, Holds::Data(Side::Old, _)));
    let shown = if has_old { &records[..] } else { later };
    let is_private = shown.iter().flatten().any(|record| record.access == Access::Private);
    let [old, new] = records.map(|record| record?.data.as_deref());
    let old = old.and_then(|data| old_parser.parse(data, Rules::Stored).ok());
    let new = new.and_then(|data| new_parser.parse(data, Rules::Stored).ok());
    let mut row = Row::default();
    for Column { name, holds, types, .. } in columns {
        match holds {
            Holds::Id => row.push(Value::Text(&change.id)),
            Holds::Private => row.push(Value::Integer(is_private.into())),
            Holds::Change => row.push(Value::Text(change.change().as_str())),
            Holds::Commit if name == "_retracted" => {
                row.push(Value::Integer(steps.is_some_and(|it| it.0.is_retracted).into()));
            }
            Holds::Commit => {
                let text = steps.and_then(|(step, next)| match name.as_str() {
                    "_commit" => Some(step.commit.id.to_string()),
                    UNTIL => Some(next?.as_of.as_ref()?.as_str().into()),
                    "_semver" => Some(step.semver?.to_string()),
                    _ => Some(step.as_of.as_ref()?.as_str().into()),
                });
                row.push(text.as_deref().map_or(Value::Null, Value::Text));
            }
            Holds::Data(side, member) => {
                let data = match side {
                    Side::Old => old,
                    Side::New => new,
                    Side::Last => new.or(old),
                };
                let cell =
                    data.and_then(|data| member.as_ref().map_or(Some(data), |name| data.get(name)));
                let cell = cell.map(Json::canonical).unwrap_or_default();
                row.push(types.kind.value_of(&cell, &mut String::new()));
            }
        }
    }
    Some((row, is_private))
}

/// There is none for a commit that has no version, such as a draft on a site, nor for the empty first one.
fn of_commit(view: &View, commit: Commit, columns: &[Column]) -> Result<Option<Row>> {
    let Some(version) = view.version_of(&commit)?.filter(|_| !commit.parents.is_empty()) else {
        return Ok(None);
    };
    let (release, mut row) = (view.release_of(&commit)?.map(|it| it.entry), Row::default());
    for column in columns {
        let text = match column.name.as_str() {
            "id" => Some(commit.id.to_string()),
            "semver" => release.as_ref().map(|it| it.semver.to_string()),
            "as_of" => view.as_of(&commit)?.map(|it| it.as_str().into()),
            "time" => commit.time.clone().or(release.as_ref().map(|it| it.created_at.clone())),
            "author" => commit.author.clone(),
            "message" => {
                commit.message.clone().or(release.as_ref().and_then(|it| it.message.clone()))
            }
            "version" => Some(version.to_string()),
            "retracted" => view.retraction_of(&commit)?.map(|it| it.reason),
            _ => Some(json!(commit.parents).to_string()),
        };
        row.push(text.as_deref().map_or(Value::Null, Value::Text));
    }
    Ok(Some(row))
}

/// A row for each erasure. One that the log lacks is private, since no release had its record.
fn of_withholdings(view: &View, columns: &[Column]) -> Result<Vec<(Row, bool)>> {
    let logged = view.logged_withholdings()?;
    let public = BTreeSet::from_iter(logged.iter().flat_map(|it| it.hashes.iter().copied()));
    let known = if view.is_public_only() { logged } else { view.withholdings()? };
    let of_withholding = |it: Withholding| {
        let (is_private, mut row) =
            (it.hashes.is_empty() || !it.hashes.is_subset(&public), Row::default());
        let hashes = json!(it.hashes).to_string();
        for column in columns {
            row.push(match column.name.as_str() {
                "type" => it.slug.as_deref().map_or(Value::Null, Value::Text),
                "id" => it.id.as_deref().map_or(Value::Null, Value::Text),
                "time" => Value::Text(&it.created_at),
                "reason" => Value::Text(&it.reason),
                "hashes" => Value::Text(&hashes),
                _ => Value::Integer(is_private.into()),
            });
        }
        (row, is_private)
    };
    Ok(known.into_iter().map(of_withholding).collect())
}

impl Rows {
    /// Moves to the next row, and says whether there is one.
    #[inline]
    pub(crate) fn advance(&mut self, seen: &mut Sightings) -> Result<bool> {
        match self {
            Self::Cells { parts, part, position, .. } => {
                *position += 1;
                while part.as_ref().is_none_or(|part| *position >= part.count()) {
                    let Some(next) = parts.next().transpose()? else { return Ok(false) };
                    seen.withheld |= next.withheld() > 0;
                    seen.private |= (0..next.count()).any(|row| next.is_private(row));
                    (*part, *position) = (Some(next), 0);
                }
                Ok(true)
            }
            Self::Built { rows, row } => {
                while let Some(next) = rows.next().transpose()? {
                    seen.withheld |= next.is_none();
                    if let Some((next, is_private)) = next {
                        (*row, seen.private) = (next, seen.private || is_private);
                        return Ok(true);
                    }
                }
                Ok(false)
            }
        }
    }

    /// The current row's value in the wanted column at this position.
    #[inline]
    pub(crate) fn get(&self, column: usize) -> Value<'_> {
        match self {
            Self::Cells { part: Some(part), position, wanted, .. } => match wanted.get(column) {
                Some(&Wanted::Cell(at, kind)) => kind.value(part.cell(*position, at)),
                Some(Wanted::Id) => Value::Text(part.id(*position)),
                Some(Wanted::Private) => Value::Integer(part.is_private(*position).into()),
                None => Value::Null,
            },
            Self::Cells { .. } => Value::Null,
            Self::Built { row, .. } => row.get(column),
        }
    }
}
