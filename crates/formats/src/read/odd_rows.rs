//! A first or last row that does not fit all the others, such as one of units, a total or a credit.

use super::plan::TypePlan;
use crate::advice::setting;
use crate::cell::{is_mark, is_typed};
use crate::error::quoted;
use crate::input::{Header, SplitRow, Splitter};
use crate::shaping::NO_TOTAL;
use crate::{Chunk, Fault, Rule, advise};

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

/// Whether a row is blank, or is the total that has this label.
pub(super) fn is_passed_over(cells: &[impl AsRef<str>], total: Option<&str>) -> bool {
    let mut filled =
        cells.iter().map(|cell| cell.as_ref().trim_ascii()).filter(|it| !it.is_empty());
    filled.next().is_none_or(|label| total.is_some_and(|total| total.eq_ignore_ascii_case(label)))
}

/// Refuses a table's first row if it does not fit the others.
pub(super) fn check_first(header: &Header, plan: &TypePlan, chunk: &Chunk) -> Option<(u64, Fault)> {
    (chunk.first_line == header.next_line()).then_some(())?;
    let mut rows = Splitter::new(header.dialect, &chunk.bytes, chunk.first_line);
    let first = loop {
        let SplitRow { line, cells, .. } = rows.next_row()?;
        if !is_passed_over(cells?, plan.shaping.total_label()) {
            let cells = Vec::from_iter(cells?.iter().map(|cell| cell.trim().to_owned()));
            break EdgeRow { header, plan, chunk, line, cells };
        }
    };
    if first.is_total() {
        let label = first.label();
        let doubt = format!("the first row, {}, looks like a row of totals", quoted(label));
        let remedy = advise!(
            "leave it out with {}, or if it is data, add {}",
            setting("total").of(label),
            setting("total").of(NO_TOTAL)
        );
        return Some((first.line, Fault::new("total", doubt).remedy(remedy)));
    }
    let misfit = first.misfit().filter(|_| !header.is_stated)?;
    let fault = Fault::new("header", format!("{misfit}, as in a row of units")).remedy(advise!(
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
            let is_other =
                line != self.line && !is_passed_over(cells, self.plan.shaping.total_label());
            if is_other && visit(&|at| cells.get(at).map_or("", |cell| cell.trim()).to_owned()) {
                return;
            }
        }
    }

    fn label(&self) -> &str {
        self.cells.iter().find(|cell| !cell.is_empty()).map_or("", String::as_str)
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

    /// Whether it is called a total. In a new type it is one too if it alone has a word in the
    /// first column, or if each of its numbers is the sum of the others.
    fn is_total(&self) -> bool {
        if self.plan.shaping.has(&Rule::Total(NO_TOTAL.into()))
            || !self.cells.iter().any(|it| is_typed(it))
        {
            return false;
        }
        let is_new =
            self.header.names.iter().all(|name| name.is_empty() || self.plan.is_inferring(name));
        TOTALS.iter().any(|word| self.label().eq_ignore_ascii_case(word))
            || is_new && !is_typed(&self.cells[0]) && (self.has_only_label() || self.has_sums())
    }

    /// Whether its first cell is words, where each other row has a number, a date or a boolean.
    fn has_only_label(&self) -> bool {
        let label = &self.cells[0];
        let is_words = label.starts_with(char::is_alphabetic) && !label.contains(char::is_numeric);
        let (mut is_it, mut count) = (is_words && !is_mark(label), 0);
        self.others(|cell| {
            count += 1;
            is_it &= is_typed(&cell(0));
            !is_it
        });
        is_it && count >= MIN_TERMS
    }

    fn has_sums(&self) -> bool {
        if self.chunk.first_line != self.header.next_line() {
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
        let first = quoted(self.label());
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
