//! The rows at the end of a table that are not data.

use super::odd_rows::{EdgeRow, is_passed_over};
use super::plan::TypePlan;
use crate::advice::setting;
use crate::advise;
use crate::error::quoted;
use crate::input::{Header, SplitRow, Splitter};
use crate::{Chunk, Fault};

const LABELS: [&str; 4] = ["note", "notes", "source", "sources"];

pub(super) struct Footer {
    /// Where it starts.
    pub(super) line: u64,
    /// What to tell the user, or why the table is refused.
    pub(super) outcome: Result<String, Fault>,
}

struct Outline {
    line: u64,
    /// Its cells that have text, joined.
    text: String,
    /// Whether it fills only its first cell, or has too few cells.
    is_narrow: bool,
    is_short: bool,
}

/// Finds the footer in a table's last chunk. One that the user has not stated is refused, since it
/// could be data.
pub(super) fn find(header: &Header, plan: &TypePlan, chunk: &Chunk) -> Option<Footer> {
    let (rows, last_cells) = outline(header, plan, chunk);
    let Some(count) = plan.shaping.footer() else {
        let odd_last = || {
            let last = rows.iter().rposition(|row| !row.text.is_empty())?;
            Some((
                last,
                EdgeRow { header, plan, chunk, line: rows[last].line, cells: last_cells }
                    .doubt_as_last()?,
            ))
        };
        let (first, doubt) = notes(&rows).filter(|_| header.names.len() > 1).or_else(odd_last)?;
        let remedy = advise!(
            "leave it out with {}, or if it is data, add {}",
            setting("footer").of(rows.len() - first),
            setting("footer").of(0)
        );
        return Some(Footer {
            line: rows[first].line,
            outcome: Err(Fault::new("footer", doubt).remedy(remedy)),
        });
    };
    let Some(kept) = rows.len().checked_sub(count as usize) else {
        let fault = Fault::new(
            "footer",
            format!("it has too few rows for a footer of {count}, or that is over 64 KiB"),
        );
        return Some(Footer { line: chunk.first_line, outcome: Err(fault) });
    };
    let first = rows[kept..].iter().find(|row| !row.text.is_empty())?;
    let note = format!("left out the footer, which starts with {}", quoted(&first.text));
    Some(Footer { line: first.line, outcome: Ok(note) })
}

/// Every row but the empty lines at the very end, and the cells of the last that has any text.
fn outline(header: &Header, plan: &TypePlan, chunk: &Chunk) -> (Vec<Outline>, Vec<String>) {
    let mut last = Vec::<String>::new();
    let end = chunk.bytes.iter().rposition(|byte| !b"\r\n".contains(byte)).map_or(0, |at| at + 1);
    let (mut splitter, mut rows) =
        (Splitter::new(header.dialect, &chunk.bytes[..end], chunk.first_line), Vec::new());
    while let Some(SplitRow { line, cells, .. }) = splitter.next_row() {
        let cells = cells.unwrap_or(&[]);
        let is_data = !is_passed_over(cells, plan.shaping.total_label());
        let filled =
            || cells.iter().map(|cell| cell.trim()).filter(|cell| is_data && !cell.is_empty());
        let is_short = cells.len() < header.names.len() && !header.dialect.is_sheet;
        let is_narrow = is_short || cells.iter().skip(1).all(|cell| cell.trim().is_empty());
        let text = Vec::from_iter(filled().take(if is_narrow { 8 } else { 1 })).join(", ");
        if !text.is_empty() {
            last.resize(cells.len(), String::new());
            last.iter_mut().zip(cells).for_each(|(own, cell)| cell.trim().clone_into(own));
        }
        rows.push(Outline { line, text, is_narrow, is_short });
    }
    (rows, last)
}

/// Narrow rows of words at the end are taken for notes, if they are set apart or have a label.
/// Gives the position of the first, and what to say of it.
fn notes(rows: &[Outline]) -> Option<(usize, String)> {
    let start = rows.iter().rposition(|row| !row.is_narrow)? + 1;
    let is_note = |&at: &usize| {
        let Outline { text, is_short, .. } = &rows[at];
        let has_label = text.split_once(": ").is_some_and(|(label, _)| {
            *is_short || LABELS.iter().any(|it| label.eq_ignore_ascii_case(it))
        });
        has_label || text.contains(' ') && rows[at - 1].text.is_empty()
    };
    let first = (start..rows.len()).find(is_note)?;
    Some((first, format!("{} looks like a note below the table", quoted(&rows[first].text))))
}
