//! An archive that is one long table, whose column says which snapshot each row is from.

use std::path::Path;

use attestory_formats::{Fault, Input, Place, Problems, ReadOptions, split_by};

use super::file_dates::{date_in, settled_order};
use super::files::check_is_past;
use super::{Content, Listing, Snapshot};
use crate::model::{AsOf, Error, Result};
use crate::read::Revision;

pub(super) fn list(
    path: &Path,
    column: &str,
    options: &ReadOptions,
    head: &Revision,
) -> Result<Listing> {
    let input = Input::open(path, options)?;
    let series = input.slug(options).unwrap_or_default();
    let known =
        head.version.find_type(&series).map(|_| head.version.description(&series)).transpose()?;
    let mut options = options.clone();
    options.remembered.clone_from(&head.content.shapings);
    let portions = split_by(&input, column, known.as_ref(), &options)?;

    // A date is spelled as in a file's name, where it has no slashes.
    let dates = portions.iter().map(|it| {
        let text = it.value().replace('/', "-");
        date_in(&text).ok().flatten().filter(|date| date.place == (0..text.len()))
    });
    let dates = Vec::from_iter(dates);
    let order = options.dates.or(settled_order(dates.iter().flatten()));
    let (mut snapshots, mut problems) = (Vec::new(), Problems::default());
    for (portion, date) in portions.into_iter().zip(dates) {
        let no_date = || Fault::new("date", format!("{:?} is not a date", portion.value()));
        let as_of =
            portion.value().parse::<AsOf>().or_else(|_| date.ok_or_else(no_date)?.read(order));
        match as_of.and_then(check_is_past) {
            Ok(as_of) => snapshots.push(Snapshot {
                name: format!("{} as of {as_of}", input.name()),
                series: series.clone(),
                as_of,
                content: Content::Rows(portion),
            }),
            Err(fault) => problems.push(
                fault.in_column(column).at(Place::new(&input.name().into(), portion.first_line())),
            ),
        }
    }
    problems.into_result()?;
    snapshots.sort_by(|a, b| a.as_of.cmp(&b.as_of));
    match snapshots.windows(2).find(|pair| pair[0].as_of == pair[1].as_of) {
        Some(pair) => Err(Error::BadArgument(format!(
            "the column {column:?} spells {} in two ways",
            pair[0].as_of
        ))),
        None => Ok(Listing { snapshots, notes: Vec::new() }),
    }
}
