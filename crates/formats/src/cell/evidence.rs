//! What a column's cells say about its type and its spelling.

use super::column::is_placeholder;
use super::{Column, Kind, Latitude, boolean, date, number};
use crate::advice::{Advice, setting};
use crate::advise;
use crate::error::quoted;
use crate::input::Dialect;
use crate::{DateOrder, Decimal, Fault, Place, Problem, ReadOptions};

const DECIMALS: [Decimal; 2] = [Decimal::Point, Decimal::Comma];
const ORDERS: [DateOrder; 2] = [DateOrder::DayFirst, DateOrder::MonthFirst];

#[derive(Clone, Debug)]
struct Example {
    place: Place,
    cell: String,
}

fn remember(example: &mut Option<Example>, cell: &str, place: &Place) {
    example.get_or_insert_with(|| Example { place: place.clone(), cell: cell.into() });
}

/// How many cells can be read in each of two ways, and the first on which the two differ.
#[derive(Clone, Debug, Default)]
struct Rivals {
    counts: [u64; 2],
    disputed: Option<Example>,
}

impl Rivals {
    fn add<T: PartialEq>(&mut self, readings: [Option<T>; 2], cell: &str, place: &Place) -> bool {
        self.counts
            .iter_mut()
            .zip(&readings)
            .for_each(|(count, it)| *count += u64::from(it.is_some()));
        if matches!(&readings, [Some(a), Some(b)] if a != b) {
            remember(&mut self.disputed, cell, place);
        }
        readings.iter().any(Option::is_some)
    }

    fn absorb(&mut self, later: Self) {
        self.counts = [0, 1].map(|way| self.counts[way] + later.counts[way]);
        self.disputed = self.disputed.take().or(later.disputed);
    }

    /// The way that reads more cells, and the cell in dispute if neither does.
    fn winner(&self) -> (usize, Option<&Example>) {
        let [first, second] = self.counts;
        (usize::from(second > first), self.disputed.as_ref().filter(|_| first == second))
    }
}

#[derive(Clone, Debug, Default)]
pub(crate) struct Evidence {
    cells: u64,
    numbers: Rivals,
    dates: Rivals,
    booleans: u64,
    bare_exponents: u64,
    /// Texts such as `NA`.
    placeholders: u64,
    /// Numbers with a fraction or a signed exponent, among which `1E2` is a number too.
    measures: u64,
    first_text: Option<Example>,
    /// The first cell that prints differently, and how.
    respelled: Option<(Example, String)>,
}

/// What the rest of a file suggests about its decimal mark.
#[derive(Clone, Copy)]
pub(crate) struct Conventions {
    pub(crate) dialect: Dialect,
    /// Whether any column's numbers can only be read with a point, and with a comma.
    pub(crate) shown: [bool; 2],
}

impl Evidence {
    /// `plain` is what [`number::plain_decimals`] says of the cell.
    #[inline]
    pub(super) fn weigh(
        &mut self,
        cell: &str,
        plain: Option<usize>,
        latitude: Latitude,
        place: &Place,
    ) {
        self.cells += 1;
        if let Some(decimals) = plain {
            let whole = cell.trim_start_matches('-');
            let could_be_thousands = decimals == 3 && whole.len() <= 7 && !whole.starts_with('0');
            self.measures += u64::from(decimals > 0);
            self.numbers.add(
                [Some(0), (decimals == 0 || could_be_thousands).then_some(decimals)],
                cell,
                place,
            );
        } else if boolean::read(cell, Latitude::New).is_some() {
            self.booleans += 1;
        } else if self.numbers.add(
            DECIMALS.map(|decimal| number::read(cell, decimal, latitude)),
            cell,
            place,
        ) {
            let is_bare = number::has_bare_exponent(cell);
            self.bare_exponents += u64::from(is_bare);
            self.measures += u64::from(!is_bare);
        } else if !self.dates.add(
            ORDERS.map(|order| date::read(cell, order, latitude)),
            cell,
            place,
        ) {
            self.placeholders += u64::from(is_placeholder(cell));
            remember(&mut self.first_text, cell, place);
        }
    }

    pub(super) fn note_printing(&mut self, cell: &str, printed: &str, place: &Place) {
        if self.respelled.is_none() && cell != printed {
            self.respelled =
                Some((Example { place: place.clone(), cell: cell.into() }, printed.into()));
        }
    }

    pub(crate) fn absorb(&mut self, later: Self) {
        self.cells += later.cells;
        self.booleans += later.booleans;
        self.bare_exponents += later.bare_exponents;
        self.measures += later.measures;
        self.placeholders += later.placeholders;
        self.numbers.absorb(later.numbers);
        self.dates.absorb(later.dates);
        self.first_text = self.first_text.take().or(later.first_text);
        self.respelled = self.respelled.take().or(later.respelled);
    }

    /// Whether every cell is a number with a point and not with a comma, and the reverse.
    pub(crate) fn shows(&self) -> [bool; 2] {
        let [point, comma] = self.numbers.counts.map(|count| count == self.cells);
        [point && !comma, comma && !point]
    }

    /// How to read the column, given how its schema says to. If that is ambiguous, also says why.
    pub(crate) fn decide(
        &self,
        name: &str,
        start: &Column,
        file: Conventions,
        options: &ReadOptions,
    ) -> (Column, Option<Problem>) {
        let (decimal, number_dispute) = self.decimal(file, options);
        let (order, date_dispute) = match (options.dates, self.dates.winner()) {
            (Some(order), _) => (order, None),
            (None, (way, dispute)) => (ORDERS[way], dispute),
        };
        let all = |count: u64| count == self.cells && count > 0;
        // Between commas, a quoted "1,2" is more often a list.
        let is_list = decimal == Decimal::Comma
            && file.dialect.delimiter == b','
            && options.decimal.is_none();
        let is_codes = self.bare_exponents > 0 && self.measures == 0;
        let kind = match start.kind {
            Kind::Number(_) => Kind::Number(decimal),
            Kind::Date(_) => Kind::Date(order),
            kind if start.latitude > Latitude::New => kind,
            _ if all(self.numbers.counts[decimal as usize]) && !is_list && !is_codes => {
                Kind::Number(decimal)
            }
            _ if all(self.dates.counts[order as usize]) => Kind::Date(order),
            _ if all(self.booleans) => Kind::Boolean,
            _ => Kind::Text,
        };
        let ambiguity = match kind {
            Kind::Number(_) => number_dispute.map(|it| {
                (
                    it,
                    "could have a decimal point or a decimal comma",
                    ["point", "comma"].map(|it| setting("decimal").of(it)),
                )
            }),
            Kind::Date(_) => date_dispute.map(|it| {
                (
                    it,
                    "could have the day or the month first",
                    ["dmy", "mdy"].map(|it| setting("dates").of(it)),
                )
            }),
            _ => None,
        };
        let problem = ambiguity.map(|(example, doubt, [either, or])| {
            let message = format!(
                "{} {doubt}, and no other cell of its column settles it",
                quoted(&example.cell)
            );
            let remedy = advise!(
                "say which with {} or {}, or keep the column as text with {}",
                either,
                or,
                setting("text").of(name)
            );
            Fault::new("ambiguous", message)
                .in_column(name)
                .remedy(remedy)
                .at(example.place.clone())
        });
        let is_plainly_text = self.cells > 20
            && (self.typed_cells() + self.placeholders) * 2 < self.cells
            && self.first_text.is_some();
        (
            Column {
                kind,
                is_surveyed: start.is_surveyed && !(kind == Kind::Text && is_plainly_text),
                ..start.clone()
            },
            problem,
        )
    }

    fn decimal(&self, file: Conventions, options: &ReadOptions) -> (Decimal, Option<&Example>) {
        if let Some(decimal) = options.decimal {
            return (decimal, None);
        }
        // 1.234 has a decimal point, unless the file looks as if it came from where that is rare.
        let expects_points = !file.shown[1] && (file.dialect.delimiter != b';' || file.shown[0]);
        let (way, dispute) = self.numbers.winner();
        // In a sheet, text cells with commas say nothing of a true number such as 1.234.
        if file.dialect.is_sheet && DECIMALS[way] == Decimal::Comma {
            return (Decimal::Comma, self.numbers.disputed.as_ref());
        }
        (DECIMALS[way], dispute.filter(|example| example.cell.contains(',') || !expects_points))
    }

    fn typed_cells(&self) -> u64 {
        self.numbers.counts.into_iter().chain(self.dates.counts).fold(self.booleans, u64::max)
    }

    /// What the user should know about how the column was read.
    pub(crate) fn note(&self, column_name: &str, column: &Column) -> Option<Advice> {
        let name = quoted(column_name);
        if let Some((Example { place, cell }, printed)) = &self.respelled {
            let note = format!(
                "in the column {name}, {cell} on line {} will print as {printed}",
                place.line
            );
            return Some(match column.latitude {
                Latitude::Declared => note.into(),
                _ => advise!(
                    "{}; to keep it as typed, add {}",
                    note,
                    setting("text").of(column_name)
                ),
            });
        }
        if column.kind != Kind::Text || column.latitude > Latitude::New {
            return None;
        }
        match &self.first_text {
            Some(Example { place, cell })
                if is_placeholder(cell)
                    && self.typed_cells() > 0
                    && self.typed_cells() + self.placeholders == self.cells =>
            {
                Some(advise!(
                    "{}; if that stands for no value, add {} {}",
                    format!(
                        "the column {name} is kept as text because of {} on line {}",
                        quoted(cell),
                        place.line
                    ),
                    setting("null").of(cell.trim()),
                    setting("retype").of(column_name)
                ))
            }
            Some(Example { place, cell }) if self.typed_cells() * 3 >= self.cells * 2 => Some(
                format!(
                    "the column {name} is kept as text because of {} on line {}",
                    quoted(cell),
                    place.line
                )
                .into(),
            ),
            None if self.shows()[1] => Some(advise!(
                "the column {} is kept as text; if its commas are decimal marks, add {} {}",
                name,
                setting("decimal").of("comma"),
                setting("retype").of(column_name)
            )),
            _ => None,
        }
    }
}
