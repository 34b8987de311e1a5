//! A first or last row that does not fit all the others, such as one of units, a total or a credit.

use super::plan::TypePlan;
use crate::advice::setting;
use crate::cell::{is_mark, is_typed};
use crate::error::quoted;
use crate::input::{Header, SplitRow, Splitter};
use crate::{Chunk, Fault, advise};

const TOTALS: [&str; 5] = ["total", "totals", "total:", "grand total", "sum"];
/// With fewer terms, or with a smaller sum, a number can be their sum by chance.
const MIN_TERMS: usize = 3;
const MIN_SUM: f64 = 10.0;

/// One row of a chunk, to be compared with the others.
pub(super) struct EdgeRow<'a> {
    pub(super) header: &'a Header,
    pub(super) plan: &'a TypePlan,
    pub(super) chunk: &'a Chunk,
    pub(super) line: u64,
    /// They are trimmed.
    pub(super) cells: Vec<String>,
}

/// Refuses a new type's first row if it does not fit the others.
pub(super) fn check_first(header: &Header, plan: &TypePlan, chunk: &Chunk) -> Option<(u64, Fault)> {
    (chunk.first_line == header.next_line() && !header.is_stated).then_some(())?;
    let mut rows = Splitter::new(header.dialect, &chunk.bytes, chunk.first_line);
    let first = loop {
        let SplitRow { line, cells, .. } = rows.next_row()?;
        let cells = Vec::from_iter(cells?.iter().map(|cell| cell.trim().to_owned()));
        if cells.iter().any(|cell| !cell.is_empty()) {
            break EdgeRow { header, plan, chunk, line, cells };
        }
    };
    let fault =
        Fault::new("header", format!("{}, as in a row of units", first.misfit()?)).remedy(advise!(
            "if it is part of the header, add {}; if it is data, add {}",
            setting("header_row").of(format_args!("{}-{}", header.line, first.line)),
            setting("header_row").of(header.line)
        ));
    Some((first.line, fault))
}

impl EdgeRow<'_> {
    /// Gives `visit` the cells of each other row, until it says that it has seen enough.
    fn others(&self, mut visit: impl FnMut(&dyn Fn(usize) -> String) -> bool) {
        let mut rows = Splitter::new(self.header.dialect, &self.chunk.bytes, self.chunk.first_line);
        while let Some(SplitRow { line, cells, .. }) = rows.next_row() {
            let cells = cells.unwrap_or(&[]);
            let is_other = line != self.line && cells.iter().any(|cell| !cell.trim().is_empty());
            if is_other && visit(&|at| cells.get(at).map_or("", |cell| cell.trim()).to_owned()) {
                return;
            }
        }
    }

    fn is_narrow(&self) -> bool {
        self.cells.iter().skip(1).all(String::is_empty)
    }

    /// Says so if it has no number, date or boolean, and has words in a new column where every other row has one.
    fn misfit(&self) -> Option<String> {
        let is_word = |cell: &str| {
            !cell.is_empty()
                && !is_mark(cell)
                && cell.chars().find(|c| c.is_alphanumeric()).is_none_or(char::is_alphabetic)
        };
        // A row whose other cells are data can have a key of another form.
        let is_candidate = |&at: &usize| {
            let is_open = self.header.names.get(at).is_some_and(|it| self.plan.is_inferring(it));
            is_word(&self.cells[at])
                && is_open
                && (at > 0 || self.is_narrow() && self.header.names.len() > 1)
        };
        (!self.cells.iter().any(|cell| is_typed(cell))).then_some(())?;
        // Each column that it may not fit, with how many typed cells the others have there.
        let mut columns =
            Vec::from_iter((0..self.cells.len()).filter(is_candidate).map(|at| (at, 0)));
        self.others(|cell| {
            columns.retain_mut(|(at, count)| {
                let cell = cell(*at);
                *count += usize::from(is_typed(&cell));
                cell.is_empty() || is_mark(&cell) || is_typed(&cell)
            });
            columns.is_empty()
        });
        let (at, _) = columns.into_iter().find(|it| it.1 > 1)?;
        Some(format!(
            "{} is not like the other cells of {}",
            quoted(&self.cells[at]),
            quoted(&self.header.names[at])
        ))
    }

    /// Whether it alone has only its first cell, and that has more words than any other row's.
    fn is_sentence(&self) -> bool {
        let words = |cell: &str| cell.split_whitespace().count();
        let (own, mut count) = (self.cells.first().map_or(0, |it| words(it)), 0);
        let has_sign = self.cells.first().is_some_and(|it| !it.starts_with(char::is_alphanumeric));
        let mut is_it =
            own + usize::from(has_sign) > 3 && self.is_narrow() && self.header.names.len() > 1;
        self.others(|cell| {
            count += 1;
            is_it &= words(&cell(0)) < own
                && (1..self.header.names.len()).any(|at| !cell(at).is_empty());
            !is_it
        });
        is_it && count > 0
    }

    /// Whether it is called a total, or in a new type each of its numbers is the sum of those above.
    fn is_total(&self) -> bool {
        let label = self.cells.iter().find(|cell| !cell.is_empty()).map_or("", String::as_str);
        if TOTALS.iter().any(|word| label.eq_ignore_ascii_case(word)) {
            return self.cells.iter().any(|cell| is_typed(cell));
        }
        let is_new =
            self.header.names.iter().all(|name| name.is_empty() || self.plan.is_inferring(name));
        if !is_new
            || self.chunk.first_line != self.header.next_line()
            || self.cells.first().is_some_and(|it| is_typed(it))
        {
            return false;
        }
        let numbers = self
            .cells
            .iter()
            .enumerate()
            .filter_map(|(at, cell)| Some((at, cell.parse::<f64>().ok()?, 0.0, 0)));
        let mut sums = Vec::from_iter(numbers);
        self.others(|cell| {
            for (at, _, sum, terms) in &mut sums {
                let term = cell(*at).parse::<f64>().unwrap_or(0.0);
                (*sum, *terms) = (*sum + term, *terms + usize::from(term != 0.0));
            }
            sums.is_empty()
        });
        let is_sum =
            |&(_, own, sum, _): &(usize, f64, f64, usize)| (own - sum).abs() <= 1e-9 * own.abs();
        sums.iter().all(is_sum)
            && sums
                .iter()
                .any(|it| it.3 >= MIN_TERMS && (it.1.abs() >= MIN_SUM || it.1.fract() != 0.0))
    }

    /// Why it may not be data, if it is the last row.
    pub(super) fn doubt_as_last(&self) -> Option<String> {
        let first = quoted(self.cells.iter().find(|cell| !cell.is_empty())?);
        match self.misfit() {
            _ if self.is_total() => {
                Some(format!("the last row, {first}, looks like a row of totals"))
            }
            None if self.is_sentence() => {
                Some(format!("{first} looks like a note below the table"))
            }
            misfit => misfit.map(|it| format!("{it}, as in a note below the table")),
        }
    }
}
