//! Takes in records that their owner holds as cells, under the rules of record lines.

use std::sync::Arc;

use attestory_store::{BodyRef, Columns};
use attestory_tree::json::{Cell, Parser, Rules};

use super::objects::{check_id_is, check_none_is_ignored, take_as_it_is};
use super::targets::admit;
use super::{Reading, Record, Sink, Survey, TypeSurvey};
use crate::key::write_id_part;
use crate::shape::OBJECT;
use crate::{Fault, MAX_COLUMNS, Place};

impl Reading {
    /// Gives `sink` some records of the first input, which must be [given](crate::Input::given).
    /// `origin` gives the line of the row at a position, and what is said of its privacy.
    pub fn convert_given(
        &self,
        slug: &str,
        rows: &Arc<Columns>,
        origin: impl Fn(usize) -> (u64, Option<bool>),
        sink: &mut Sink<'_>,
    ) -> Survey {
        let (mut survey, mut seen, mut parser) =
            (Survey::default(), TypeSurvey::default(), Parser::default());
        let (mut place, mut key_id) = (Place::new(&self.name(0), 0), String::new());
        let key = self.key(slug).columns();
        let key_cells = Vec::from_iter(key.iter().map(|name| rows.column(name)));
        // The rows that are left as cells. Any other is written out, and looked at as JSON.
        let mut are_cells = rows.surely_fit();
        if key_cells.iter().any(Option::is_none)
            || check_none_is_ignored(self, slug, rows.names()).is_err()
        {
            are_cells.fill(false);
        }
        for ((position, head), is_cells) in rows.heads().iter().enumerate().zip(&mut are_cells) {
            let ((line, private), body) = (origin(position), rows.body(position));
            let record = Record { slug, id: head.id, body, json: None, private, input: 0, line };
            (place.line, *is_cells) = (line, *is_cells && !head.is_present());
            let mut take = || -> Result<(), Fault> {
                if !*is_cells {
                    let data = body.text();
                    let json = parser.parse(&data, Rules::StoredData)?;
                    let record = Record { body: BodyRef::Text(&data), json: Some(json), ..record };
                    return take_as_it_is(self, record, json, &place, &mut seen, sink);
                }
                key_id.clear();
                for (part, column) in key_cells.iter().enumerate() {
                    write_id_part(
                        key,
                        part,
                        column.map_or(Cell::Absent, |it| it.cell(position)),
                        &mut key_id,
                    )?;
                }
                check_id_is(if key.is_empty() { head.id } else { &key_id }, head.id)?;
                for (name, kind) in self.kinds_so_far(slug, &mut seen) {
                    if let Some(cell) = rows
                        .column(name)
                        .map(|it| it.cell(position))
                        .filter(|it| *it != Cell::Absent)
                    {
                        admit(name, kind, parser.parse(&cell.canonical(), Rules::Stored)?)?;
                    }
                }
                sink(record)
            };
            if let Err(fault) = take() {
                *is_cells = false;
                survey.problems.push(fault.at(place.clone()));
            }
        }
        if let Some(first) = are_cells.iter().position(|&it| it) {
            place.line = origin(first).0;
            seen.shape.see(OBJECT, &place);
            for (name, column) in rows.names().filter_map(|name| Some((name, rows.column(name)?))) {
                let Some(shape) = seen.shape.field_mut(name, 0, MAX_COLUMNS) else { break };
                shape.observe_column(column, &are_cells, &place, |row| origin(row).0);
            }
        }
        survey.types.insert(slug.into(), seen);
        survey
    }
}
