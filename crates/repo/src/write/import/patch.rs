//! Sets only the columns that an input has, and leaves the rest of each record as it is.

use std::collections::BTreeMap;
use std::sync::Arc;

use attestory_formats::{Fault, Place, Problems, Reading};
use attestory_store::{BodyRef, Row};
use attestory_tree::Schema;
use attestory_tree::json::{Parser, Rules, View, key_order, write_string};
use attestory_tree::record::check_size;

use super::rejects::LateFaults;
use crate::model::{Error, Result};
use crate::table::{KEPT_OUT, Loaded, Records, RowSource, Sorted, Unsorted};
use crate::write::edit::violation;
use crate::write::guard::Intake;

pub(super) struct Patcher {
    pub(super) reading: Reading,
    pub(super) intake: Intake,
    /// The schema that a user set, which the whole record must pass.
    pub(super) enforced: Option<Arc<Schema>>,
    /// If there are any, a fault is noted there, and does not stop the work.
    pub(super) late: Option<LateFaults>,
}

impl Patcher {
    /// The rows as whole records.
    pub(super) fn complete<'a>(
        &self,
        records: &Records,
        loaded: &Loaded,
        rows: impl Iterator<Item = (&'a str, BodyRef<'a>, RowSource)>,
    ) -> Result<Sorted> {
        let (mut whole, mut problems, slug) =
            (Unsorted::default(), Problems::default(), records.slug());
        for (id, body, source) in rows.filter(|(_, body, _)| !body.is(KEPT_OUT)) {
            let (new, old) =
                (body.text(), loaded.slot_ref(id).body().map_or("{}".into(), BodyRef::text));
            let (row, old) = (Row::new(id, &new), records.table().data(Row::new(id, &old))?);
            let withheld = || {
                Fault::new("withheld", "the record is withheld, so it has no other columns to keep")
            };
            let columns = self.reading.columns(source.input());
            let data = old.ok_or_else(withheld).and_then(|old| patched(&old, row.body, columns));
            match (data.and_then(|data| self.checked(slug, row.id, data)), &self.late) {
                (Ok(data), _) => {
                    let stub = self.intake.stub(slug, row.id, &data)?;
                    whole.push(id, stub.unwrap_or(data).as_str().into(), source);
                }
                (Err(fault), Some(late)) => late.add(slug, row.id, &fault),
                (Err(fault), None) => problems
                    .push(fault.at(Place::new(&self.reading.name(source.input()), source.line()))),
            }
        }
        if problems.total() > 0 { Err(Error::Refused(problems)) } else { Ok(whole.sort()) }
    }

    fn checked(&self, slug: &str, id: &str, data: String) -> Result<String, Fault> {
        check_size(id, slug, &data)?;
        if let Some(schema) = &self.enforced {
            schema.validate(Parser::default().parse(&data, Rules::Stored)?).map_err(violation)?;
        }
        Ok(data)
    }
}

/// The old members with the new ones over them. A listed column that `new` lacks is emptied.
fn patched(old: &str, new: &str, listed: Option<&[String]>) -> Result<String, Fault> {
    let mut parsers = [Parser::default(), Parser::default()];
    let [first, second] = &mut parsers;
    let (old, new) = (first.parse(old, Rules::Stored)?, second.parse(new, Rules::Stored)?);
    if ![old, new].iter().all(|it| matches!(it.view(), View::Object(_))) {
        return Err(Fault::new(
            "not_an_object",
            "only a record whose data is an object has columns to set",
        ));
    }
    let is_kept =
        |(name, _): &(&str, _)| listed.is_none_or(|listed| !listed.iter().any(|it| it == name));
    let members =
        BTreeMap::from_iter(old.sorted_members().filter(is_kept).chain(new.sorted_members()));
    let (mut members, mut data) = (Vec::from_iter(members), String::new());
    members.sort_by(|a, b| key_order(a.0, b.0));
    for (name, value) in members {
        data.push(if data.is_empty() { '{' } else { ',' });
        write_string(&mut data, name);
        data.push(':');
        value.write_canonical(&mut data);
    }
    Ok(if data.is_empty() { "{}".into() } else { data + "}" })
}
