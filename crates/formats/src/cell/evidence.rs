//! What a column's cells say about its type and its spelling.

use super::{Column, Latitude, Syntax, boolean, date, is_mark, number};
use crate::advice::{Advice, setting};
use crate::advise;
use crate::error::quoted;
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

    fn differ(&self) -> bool {
        self.counts[0] != self.counts[1] || self.disputed.is_some()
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
    /// How many cells have a mark such as `NA`, the first of those, and the first that has another mark.
    marks: u64,
    first_mark: Option<Example>,
    other_mark: Option<Example>,
    /// Numbers that would print differently, other than by losing a last `.0`. In a key they are codes.
    unusual_numbers: u64,
    /// Words such as `inf`, which are numbers only among others.
    number_words: u64,
    /// Numbers with a fraction or a signed exponent, among which `1E2` is a number too.
    measures: u64,
    first_text: Option<Example>,
    /// The first cell that prints differently, and how.
    respelled: Option<(Example, String)>,
}

/// What the rest of a file suggests about its decimal mark.
#[derive(Clone, Copy, Default)]
pub(crate) struct Conventions {
    pub(crate) delimiter: u8,
    pub(crate) is_sheet: bool,
    /// Whether files with another delimiter have had a decimal point in this column.
    pub(crate) has_had_point: bool,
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
            DECIMALS.map(|decimal| number::read(cell, decimal, latitude).map(|it| it.0.to_bits())),
            cell,
            place,
        ) {
            let is_bare = number::has_bare_exponent(cell);
            self.number_words += u64::from(cell.ends_with(char::is_alphabetic));
            self.bare_exponents += u64::from(is_bare);
            self.measures += u64::from(!is_bare);
            self.unusual_numbers +=
                u64::from(cell.strip_suffix(".0").and_then(number::plain_decimals) != Some(0));
        } else if is_mark(cell) {
            self.marks += 1;
            self.add_mark(Example { place: place.clone(), cell: cell.trim().into() });
        } else if !self.dates.add(
            ORDERS.map(|order| date::read(cell, order, latitude)),
            cell,
            place,
        ) {
            remember(&mut self.first_text, cell, place);
        }
    }

    fn add_mark(&mut self, mark: Example) {
        if self.first_mark.get_or_insert_with(|| mark.clone()).cell != mark.cell {
            self.other_mark.get_or_insert(mark);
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
        self.marks += later.marks;
        self.number_words += later.number_words;
        self.unusual_numbers += later.unusual_numbers;
        later.first_mark.into_iter().chain(later.other_mark).for_each(|it| self.add_mark(it));
        self.numbers.absorb(later.numbers);
        self.dates.absorb(later.dates);
        self.first_text = self.first_text.take().or(later.first_text);
        self.respelled = self.respelled.take().or(later.respelled);
    }

    /// Whether every cell is a number with a point and not with a comma, and the reverse.
    pub(crate) fn shows(&self) -> [bool; 2] {
        let [point, comma] = self.numbers.counts.map(|count| count + self.marks == self.cells);
        [point && !comma, comma && !point]
    }

    /// Whether any cell is read differently with the other decimal mark, or not at all.
    pub(crate) fn shows_decimal(&self) -> bool {
        self.numbers.differ()
    }

    /// The same for the order of day and month.
    pub(crate) fn shows_order(&self) -> bool {
        self.dates.differ()
    }

    /// How to read the column, given how its schema says to. If that is ambiguous, also says why.
    pub(crate) fn decide(
        &self,
        name: &str,
        start: &Column,
        file: Conventions,
        options: &ReadOptions,
    ) -> (Column, Option<Problem>) {
        let (decimal, number_dispute) = self.decimal(start, file, options);
        let (order, date_dispute) = match (options.dates, start.syntax, self.dates.winner()) {
            (Some(order), ..) => (order, None),
            (_, Syntax::Date(order), _) if start.is_settled => (order, None),
            (.., (way, dispute)) => (ORDERS[way], dispute),
        };
        let missing = if start.is_key || self.other_mark.is_some() { 0 } else { self.marks };
        let all = |count: u64| count + missing == self.cells && count > 0;
        // Between commas, a quoted "1,2" is more often a list.
        let is_list =
            decimal == Decimal::Comma && file.delimiter == b',' && options.decimal.is_none();
        let is_codes = self.bare_exponents > 0 && self.measures == 0
            || start.is_key && self.unusual_numbers > 0
            || self.number_words + self.marks == self.cells;
        let kind = match start.syntax {
            Syntax::Number(_) => Syntax::Number(decimal),
            Syntax::Date(_) => Syntax::Date(order),
            kind if start.latitude > Latitude::New => kind,
            _ if all(self.numbers.counts[decimal as usize]) && !is_list && !is_codes => {
                Syntax::Number(decimal)
            }
            _ if all(self.dates.counts[order as usize]) => Syntax::Date(order),
            _ if all(self.booleans) => Syntax::Boolean,
            _ => Syntax::Text,
        };
        let ambiguity = match kind {
            Syntax::Number(_) => number_dispute.map(|it| {
                (
                    it,
                    "could have a decimal point or a decimal comma",
                    ["point", "comma"].map(|it| setting("decimal").of(it)),
                )
            }),
            Syntax::Date(_) => date_dispute.map(|it| {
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
            let remedy = match start.latitude {
                Latitude::Declared => advise!("say which with {} or {}", either, or),
                _ => advise!(
                    "say which with {} or {}, or keep the column as text with {}",
                    either,
                    or,
                    setting("text").of(name)
                ),
            };
            Fault::new("ambiguous", message)
                .in_column(name)
                .remedy(remedy)
                .at(example.place.clone())
        });
        let problem = problem.or_else(|| {
            self.second_mark(name).filter(|_| matches!(kind, Syntax::Number(_) | Syntax::Date(_)))
        });
        let is_plainly_text = self.cells > 20
            && (self.typed_cells() + self.marks) * 2 < self.cells
            && self.first_text.is_some();
        (
            Column {
                syntax: kind,
                is_surveyed: start.is_surveyed && !(kind == Syntax::Text && is_plainly_text),
                ..start.clone()
            },
            problem,
        )
    }

    /// Two marks in one column may mean two things, such as "none" and "not known".
    fn second_mark(&self, name: &str) -> Option<Problem> {
        let (first, Example { place, cell }) =
            (self.first_mark.as_ref()?, self.other_mark.as_ref()?);
        let message = format!(
            "{} is a second mark for a missing value, after {}",
            quoted(cell),
            quoted(&first.cell)
        );
        let remedy = advise!(
            "if it stands for no value too, add {}; to make the column text, add {}",
            setting("null").of(cell),
            setting("text").of(name)
        );
        Some(Fault::new("type_change", message).in_column(name).remedy(remedy).at(place.clone()))
    }

    fn decimal(
        &self,
        start: &Column,
        file: Conventions,
        options: &ReadOptions,
    ) -> (Decimal, Option<&Example>) {
        match (options.decimal, start.syntax) {
            (Some(decimal), _) => return (decimal, None),
            (_, Syntax::Number(decimal)) if start.is_settled => return (decimal, None),
            _ => {}
        }
        // 1.234 has a decimal point, unless the file looks as if it came from where that is rare.
        let expects_points = !file.shown[1] && (file.delimiter != b';' || file.shown[0]);
        let (way, dispute) = self.numbers.winner();
        // In a sheet, text cells with commas say nothing of a true number such as 1.234.
        if file.is_sheet && DECIMALS[way] == Decimal::Comma {
            return (Decimal::Comma, self.numbers.disputed.as_ref());
        }
        // One stray comma must not turn a known column's points into marks between thousands.
        let has_had_point =
            file.has_had_point || file.delimiter == b',' && start.latitude > Latitude::New;
        let with_point =
            self.numbers.disputed.as_ref().filter(|it| it.cell.contains('.') && has_had_point);
        if with_point.is_some() && DECIMALS[way] == Decimal::Comma {
            return (Decimal::Comma, with_point);
        }
        (DECIMALS[way], dispute.filter(|example| example.cell.contains(',') || !expects_points))
    }

    fn typed_cells(&self) -> u64 {
        self.numbers.counts.into_iter().chain(self.dates.counts).fold(self.booleans, u64::max)
    }

    /// What the user should know about how the column was read.
    pub(crate) fn note(&self, column_name: &str, column: &Column) -> Option<Advice> {
        let name = quoted(column_name);
        let is_new_text = column.syntax == Syntax::Text && column.latitude == Latitude::New;
        if let Some(Example { place, cell }) =
            self.first_mark.as_ref().filter(|_| column.latitude == Latitude::New && !is_new_text)
        {
            let note = format!(
                "in the column {name}, {} on line {} is read as no value",
                quoted(cell),
                place.line
            );
            return Some(advise!(
                "{}; to keep it as typed, add {}",
                note,
                setting("text").of(column_name)
            ));
        }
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
        if !is_new_text || column.is_key {
            return None;
        }
        match self.first_text.as_ref().or(self.other_mark.as_ref()) {
            Some(Example { place, cell })
                if self.first_text.is_none() && self.typed_cells() > 0 =>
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
