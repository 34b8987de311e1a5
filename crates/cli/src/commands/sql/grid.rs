//! Results as aligned columns. The first rows settle the widths, and the rest are written as they come.

use std::io::Write;

use attestory_repo::{Error, Result};
use attestory_sql::{Results, Row, Value};
use unicode_width::UnicodeWidthStr;

use crate::output::escape;
use crate::render::counted;

const MEASURED_ROWS: usize = 1000;
const MEASURED_BYTES: usize = 4 << 20;
/// Off a terminal, no column is padded past this. A wider cell sticks out of its own row.
const WIDEST: usize = 60;
/// On a terminal, a table whose text would have to be cut to less than this is shown row by row.
const NARROWEST: usize = 16;
const GAP: &str = "  ";

pub(super) struct Grid<'a> {
    out: &'a mut dyn Write,
    terminal_width: Option<usize>,
    names: Vec<Cell>,
    /// The first rows, until there is a layout.
    waiting: Vec<Vec<Cell>>,
    waiting_bytes: usize,
    layout: Option<Layout>,
    count: u64,
}

#[derive(Clone)]
struct Cell {
    text: String,
    is_number: bool,
}

#[derive(Clone)]
enum Layout {
    /// Each column's width, and whether it is aligned to the right.
    Columns(Vec<(usize, bool)>),
    /// A line for each cell, after its column's name.
    Records,
}

impl Cell {
    fn of(value: Value<'_>) -> Self {
        let text = if value == Value::Null {
            "NULL".into()
        } else {
            escape(&value.to_string(), "").into()
        };
        Self { text, is_number: matches!(value, Value::Integer(_) | Value::Real(_) | Value::Null) }
    }
}

impl<'a> Grid<'a> {
    pub(super) fn new(out: &'a mut dyn Write, terminal_width: Option<usize>) -> Self {
        let (names, waiting) = Default::default();
        Self { out, terminal_width, names, waiting, waiting_bytes: 0, layout: None, count: 0 }
    }

    fn choose_layout(&self) -> Layout {
        let measure = |at: usize| {
            let cells = self.waiting.iter().map(|row| &row[at]);
            let width = cells.clone().chain([&self.names[at]]).map(|it| it.text.width()).max();
            (
                width.unwrap_or(0),
                cells.clone().all(|it| it.is_number)
                    && cells.into_iter().any(|it| it.text != "NULL"),
            )
        };
        let columns = Vec::from_iter((0..self.names.len()).map(measure));
        let cut_to = |most: usize| {
            Vec::from_iter(columns.iter().map(|&(width, is_number)| {
                (if is_number { width } else { width.min(most) }, is_number)
            }))
        };
        let Some(room) = self.terminal_width else { return Layout::Columns(cut_to(WIDEST)) };
        let fits = |it: &Vec<(usize, bool)>| {
            it.iter().map(|(width, _)| width + GAP.len()).sum::<usize>() <= room + GAP.len()
        };
        (NARROWEST..=room).rev().map(cut_to).find(fits).map_or(Layout::Records, Layout::Columns)
    }

    fn write_waiting(&mut self) -> Result<()> {
        let layout = self.choose_layout();
        if let Layout::Columns(columns) = &layout {
            let rule =
                |&(width, _): &(usize, bool)| Cell { text: "─".repeat(width), is_number: false };
            self.write(&layout, &self.names.clone())?;
            self.write(&layout, &Vec::from_iter(columns.iter().map(rule)))?;
        }
        std::mem::take(&mut self.waiting).iter().try_for_each(|row| self.write(&layout, row))?;
        self.layout = Some(layout);
        Ok(())
    }

    fn write(&mut self, layout: &Layout, row: &[Cell]) -> Result<()> {
        let pad = |text: &str, width: usize| " ".repeat(width.saturating_sub(text.width()));
        let text = match layout {
            Layout::Columns(columns) => {
                let aligned = row.iter().zip(columns).map(|(cell, &(width, is_right))| {
                    let is_cut =
                        self.terminal_width.is_some() && !cell.is_number && width >= NARROWEST;
                    let text = if is_cut { cut(&cell.text, width) } else { cell.text.clone() };
                    if is_right {
                        pad(&text, width) + &text
                    } else {
                        text.clone() + &pad(&text, width)
                    }
                });
                Vec::from_iter(aligned).join(GAP).trim_end().to_owned()
            }
            Layout::Records => {
                let width =
                    self.names.iter().map(|it| it.text.width()).max().unwrap_or(0).min(WIDEST);
                let line = |(name, cell): (&Cell, &Cell)| {
                    format!("{}{}{GAP}{}\n", name.text, pad(&name.text, width), cell.text)
                };
                self.names.iter().zip(row).map(line).collect()
            }
        };
        self.out.write_all((text + "\n").as_bytes()).map_err(Error::Output)
    }
}

/// The text, or as much of it as fits in `width` with an ellipsis.
fn cut(text: &str, width: usize) -> String {
    if text.width() <= width {
        return text.into();
    }
    let starts = text.char_indices().map(|(at, _)| &text[..at]);
    format!("{}…", starts.take_while(|start| start.width() < width).last().unwrap_or(""))
}

impl Results for Grid<'_> {
    fn start(&mut self, columns: &[String]) -> Result<()> {
        self.names = columns.iter().map(|name| Cell::of(Value::Text(name))).collect();
        (self.layout, self.waiting_bytes, self.count) = (None, 0, 0);
        Ok(())
    }

    fn row(&mut self, row: &Row) -> Result<()> {
        let cells = Vec::from_iter(row.values().map(Cell::of));
        self.count += 1;
        if let Some(layout) = self.layout.clone() {
            return self.write(&layout, &cells);
        }
        self.waiting_bytes += cells.iter().map(|it| it.text.len()).sum::<usize>();
        self.waiting.push(cells);
        if self.waiting.len() < MEASURED_ROWS && self.waiting_bytes < MEASURED_BYTES {
            Ok(())
        } else {
            self.write_waiting()
        }
    }

    fn finish(&mut self) -> Result<()> {
        if self.layout.is_none() {
            self.write_waiting()?;
        }
        self.out
            .write_all(format!("({})\n", counted(self.count, "row")).as_bytes())
            .map_err(Error::Output)
    }
}
