//! Follows each column's values through a statement's compiled program, to see what is done with them.
//!
//! SQLite gives a wrong answer with no word when text is ordered against a number, or added up, and
//! has no hook for either. But `EXPLAIN` lists the program after every name, alias and subquery has
//! been resolved. Its instructions are not a stable interface, so this relies on SQLite being
//! compiled in, and the tests have a statement for each path.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use attestory_formats::Scale;
use attestory_repo::Result;
use rusqlite::Connection;

use super::origin::{ColumnOf, Origin, refusal};
use super::shared::Shared;
use crate::row::{Parameters, Value};
use crate::tables::{Kind, Table, collation};

/// The bits of a comparison's last operand that give its affinity, and the affinities of text and of numbers.
const AFFINITY: i64 = 0x47;
const TEXT: i64 = 0x42;
const NUMERIC: i64 = 0x43;
/// An instruction's detail can be a whole literal.
const DETAIL_CHARACTERS: usize = 400;
const TEXT_FUNCTIONS: [&str; 15] = [
    "concat",
    "date",
    "datetime",
    "format",
    "lower",
    "ltrim",
    "printf",
    "replace",
    "rtrim",
    "strftime",
    "substr",
    "substring",
    "time",
    "trim",
    "upper",
];

/// What a statement does with its columns.
#[derive(Default)]
pub(super) struct Flow {
    /// The columns that it compares or computes with, each by its table's name and its position.
    pub(super) computed: BTreeSet<(String, usize)>,
    /// The columns of several types that it gives in its result.
    pub(super) given: BTreeSet<(String, usize)>,
    /// For a column of its result that is the least or the greatest of another, that one.
    pub(super) extremes: HashMap<usize, ColumnOf>,
    /// The parameters that are text, and that it compares with a number which is no column's.
    pub(super) parameters_among_numbers: BTreeSet<usize>,
    /// Whether it compares any column of text as a number, so that `'007'` can equal 7.
    pub(super) reads_text_as_number: bool,
    /// Whether it compares any column of numbers that no double holds.
    pub(super) compares_long_numbers: bool,
    /// The tables that it goes through without reading any value.
    pub(super) counted: BTreeSet<String>,
    /// Whether it goes through one table, and only to find the least or the greatest of an integer key.
    pub(super) needs_only_extremes: bool,
}

struct Instruction {
    name: String,
    operands: [i64; 3],
    /// Such as a function's name and its number of arguments, or a collation.
    detail: String,
    flags: i64,
}

#[derive(Default)]
struct Machine {
    flow: Flow,
    registers: HashMap<i64, Origin>,
    tables: HashMap<i64, Arc<Table>>,
    /// The last record that each temporary table was given.
    records: HashMap<i64, Origin>,
    /// The cursors that read another's table, and those that read a register.
    twins: HashMap<i64, i64>,
    pseudo: HashMap<i64, i64>,
    /// For an address that is jumped to, what some registers have on the paths that jump there.
    arriving: HashMap<i64, Vec<(i64, Origin)>>,
    /// What the registers had each time that the current coroutine gave a row.
    yielded: Vec<(i64, Origin)>,
    last_written: i64,
    /// The collation of the next `min` or `max`, and those of the keys of each temporary table.
    collation: String,
    key_collations: HashMap<i64, Vec<String>>,
    /// The number of each of the statement's parameters that is a number.
    numeric_parameters: BTreeSet<i64>,
}

/// Refuses a statement that would order text against a number, add text up, or store a rounded number.
pub(super) fn follow(
    connection: &Connection,
    shared: &Shared,
    sql: &str,
    parameters: &Parameters,
) -> Result<Flow> {
    let mut machine = Machine::default();
    let mut list = || -> rusqlite::Result<Vec<Instruction>> {
        let mut statement = connection.prepare(&format!("EXPLAIN {sql}"))?;
        let is_number = |&at: &usize| {
            matches!(parameters.get(&statement, at), Some(Value::Integer(_) | Value::Real(_)))
        };
        machine.numeric_parameters =
            (1..=statement.parameter_count()).filter(is_number).map(|at| at as i64).collect();
        let instruction = |row: &rusqlite::Row<'_>| {
            let detail = row
                .get_ref(5)?
                .as_str()
                .map_or(String::new(), |it| it.chars().take(DETAIL_CHARACTERS).collect());
            Ok(Instruction {
                name: row.get(1)?,
                operands: [row.get(2)?, row.get(3)?, row.get(4)?],
                detail,
                flags: row.get(6)?,
            })
        };
        statement.raw_query().mapped(instruction).collect()
    };
    // A statement that starts with EXPLAIN itself cannot be explained, and runs nothing.
    let program = list().unwrap_or_default();
    // The first instruction jumps to the end, where the constants are set.
    let constants = program.first().map_or(0, |it| it.operands[1] as usize).min(program.len());
    for address in (constants..program.len()).chain(0..constants) {
        let arriving = machine.arriving.remove(&(address as i64));
        machine.join(arriving.unwrap_or_default());
        machine.step(&program[address], shared)?;
    }
    let named = |name: &'static str| program.iter().filter(move |it| it.name == name);
    let is_read = |table: &Table| {
        named("VColumn")
            .any(|it| machine.tables.get(&it.operands[0]).is_some_and(|own| own.name == table.name))
    };
    let counted =
        machine.tables.values().filter(|it| !is_read(it)).map(|it| it.name.clone()).collect();
    let finds_extreme = |it: &Instruction| match it.name.as_str() {
        "VColumn" => {
            machine.tables.get(&it.operands[0]).and_then(|it| it.integer_key())
                == Some(it.operands[1] as usize)
        }
        "AggStep" => ["min(1)", "max(1)"].contains(&it.detail.as_str()),
        name => name == "CollSeq",
    };
    let mut each_row = program
        .iter()
        .skip_while(|it| it.name != "VFilter")
        .skip(1)
        .take_while(|it| it.name != "VNext");
    let needs_only_extremes = named("VFilter").count() == 1 && each_row.all(finds_extreme);
    Ok(Flow { counted, needs_only_extremes, ..machine.flow })
}

impl Machine {
    fn get(&self, register: i64) -> Origin {
        self.registers.get(&register).cloned().unwrap_or_default()
    }

    fn set(&mut self, register: i64, origin: Origin) {
        self.registers.insert(register, origin);
        self.last_written = register;
    }

    fn join(&mut self, others: Vec<(i64, Origin)>) {
        for (register, other) in others {
            self.set(register, self.get(register).joined(other));
        }
    }

    /// Refuses to sort by a column that has lost its collation on the way.
    fn check_keys(&self, cursor: i64, record: &Origin) -> Result<()> {
        let (Origin::Record(cells), Some(collations)) = (record, self.key_collations.get(&cursor))
        else {
            return Ok(());
        };
        cells.iter().zip(collations).try_for_each(|(cell, used)| match cell {
            Origin::Blend(column) if column.is_long_number() => Err(column.compared_as_text()),
            Origin::Blend(column) if column.time_scale() == Some(Scale::Duration) => {
                column.check_order(used)
            }
            _ => Ok(()),
        })
    }

    fn table_of(&self, cursor: i64) -> i64 {
        self.twins.get(&cursor).copied().unwrap_or(cursor)
    }

    /// Notes that some registers are computed with. Gives the column that the result is rounded from, if any is.
    fn compute(&mut self, registers: impl IntoIterator<Item = i64>) -> Option<Origin> {
        let mut rounded = None;
        for origin in Vec::from_iter(registers.into_iter().map(|it| self.get(it))) {
            self.flow.computed.extend(origin.column().map(ColumnOf::place));
            let source =
                origin.column().filter(|it| it.is_long_number()).cloned().map(Origin::Rounded);
            rounded =
                rounded.or(source).or(Some(origin).filter(|it| matches!(it, Origin::Rounded(_))));
        }
        rounded
    }

    fn step(&mut self, instruction: &Instruction, shared: &Shared) -> Result<()> {
        let (&[p1, p2, p3], number) = (&instruction.operands, Origin::Number(None));
        match instruction.name.as_str() {
            "VFilter" => {
                let access = if let Origin::Number(Some(plan)) = self.get(p3) {
                    shared.access(plan as usize).ok()
                } else {
                    None
                };
                self.tables.extend(access.map(|it| (p1, it.table.clone())));
            }
            "VColumn" => {
                let table = self.tables.get(&p1).filter(|it| (p2 as usize) < it.columns.len());
                self.set(
                    p3,
                    table
                        .map(|it| Origin::Column(ColumnOf(it.clone(), p2 as usize)))
                        .unwrap_or_default(),
                );
            }
            "Integer" => self.set(p2, Origin::Number(Some(p1))),
            "Int64" | "Real" | "Count" | "IntCopy" => self.set(p2, number),
            "Variable" => self.set(
                p2,
                if self.numeric_parameters.contains(&p1) {
                    number
                } else {
                    Origin::TextParameter(p1 as usize)
                },
            ),
            "String" | "String8" if instruction.detail.trim().parse::<f64>().is_err() => {
                self.set(p2, Origin::Words)
            }
            "Blob" => self.set(p2, Origin::Blob),
            "NotNull" | "Goto" => {
                let register = if instruction.name == "Goto" { self.last_written } else { p1 };
                let origin = self.get(register);
                self.arriving.entry(p2).or_default().push((register, origin));
            }
            "Yield" => {
                let columns = self.registers.iter().filter(|(_, it)| it.column().is_some());
                self.yielded.extend(columns.map(|(at, it)| (*at, it.clone())));
            }
            "InitCoroutine" => self.yielded.clear(),
            "EndCoroutine" => {
                let yielded = std::mem::take(&mut self.yielded);
                self.join(yielded);
            }
            "CollSeq" => self.collation.clone_from(&instruction.detail),
            "SorterOpen" | "OpenEphemeral" => {
                let keys = instruction.detail.trim_end_matches(')').split(',').skip(1);
                let name = |key: &str| key.trim_start_matches('-').trim_start_matches("N.").into();
                self.key_collations.insert(p1, keys.map(name).collect());
            }
            "String" | "String8" | "Not" | "BitNot" | "IsTrue" | "ZeroOrNull" | "Rowid"
            | "IdxRowid" | "NewRowid" | "Sequence" => {
                self.set(p2, Origin::Other);
            }
            "And" | "Or" | "Concat" => {
                self.compute([p1, p2]);
                self.set(
                    p3,
                    if instruction.name == "Concat" { Origin::Text } else { Origin::Other },
                );
            }
            "Add" | "Subtract" | "Multiply" | "Divide" | "Remainder" | "BitAnd" | "BitOr"
            | "ShiftLeft" | "ShiftRight" => {
                for operand in [p1, p2].map(|it| self.get(it)) {
                    if let Some(column) = operand.column().filter(|it| it.time_scale().is_some()) {
                        return Err(column.misuse("used in arithmetic"));
                    }
                }
                let result = self.compute([p1, p2]).unwrap_or(number);
                self.set(p3, result);
            }
            "Cast" if p2 < NUMERIC => self.set(p1, Origin::Other),
            "Cast" => {
                let result = self.compute([p1]).unwrap_or(number);
                self.set(p1, result);
            }
            "SCopy" => self.set(p2, self.get(p1)),
            "Copy" => (0..=p3).for_each(|it| self.set(p2 + it, self.get(p1 + it))),
            "Move" => (0..p3).for_each(|it| self.set(p2 + it, self.get(p1 + it))),
            "MakeRecord" => {
                self.set(p3, Origin::Record((p1..p1 + p2).map(|it| self.get(it)).collect()))
            }
            "Insert" | "IdxInsert" | "SorterInsert" => {
                let (table, record) = (self.table_of(p1), self.get(p2));
                self.check_keys(table, &record)?;
                let earlier = self.records.remove(&table).unwrap_or_default();
                self.records.insert(table, record.joined(earlier));
            }
            "OpenDup" => drop(self.twins.insert(p1, self.table_of(p2))),
            "OpenPseudo" => drop(self.pseudo.insert(p1, p2)),
            "SorterData" | "RowData" => {
                self.set(p2, self.records.get(&self.table_of(p1)).cloned().unwrap_or_default())
            }
            "Column" => {
                let record = self
                    .pseudo
                    .get(&p1)
                    .map(|&it| self.get(it))
                    .or(self.records.get(&self.table_of(p1)).cloned());
                let cell = if let Some(Origin::Record(cells)) = record {
                    cells.get(p2 as usize).cloned()
                } else {
                    None
                };
                self.set(p3, cell.unwrap_or_default());
            }
            "Function" | "PureFunc" | "AggStep" => return self.call(instruction),
            "AggValue" => self.set(p3, self.get(p1)),
            "Eq" | "Ne" | "Lt" | "Le" | "Gt" | "Ge" => return self.compare(instruction),
            "ResultRow" => {
                for (at, origin) in
                    Vec::from_iter((p1..p1 + p2).map(|it| self.get(it))).into_iter().enumerate()
                {
                    self.flow.given.extend(
                        origin
                            .column()
                            .filter(|it| it.column().types.kind == Kind::Mixed)
                            .map(ColumnOf::place),
                    );
                    self.flow.extremes.extend(if let Origin::Extreme(it) = origin {
                        Some((at, it))
                    } else {
                        None
                    });
                }
            }
            "VUpdate" => {
                if let Some(Origin::Rounded(source)) =
                    (p3..p3 + p2).map(|it| self.get(it)).find(|it| matches!(it, Origin::Rounded(_)))
                {
                    let problem = format!(
                        "the column {:?} has numbers that no double holds, and SQLite would round them to compute this",
                        source.column().name
                    );
                    return Err(refusal(
                        problem,
                        "work the value out elsewhere, and give it in single quotes",
                    ));
                }
            }
            _ => {}
        }
        Ok(())
    }

    fn call(
        &mut self,
        Instruction { name, operands: [_, first, result], detail, flags }: &Instruction,
    ) -> Result<()> {
        let (function, count) = detail.trim_end_matches(')').split_once('(').unwrap_or_default();
        // A function that takes any number of arguments does not say how many it has here.
        let count = if name == "AggStep" {
            *flags
        } else {
            count.parse().ok().filter(|it| *it >= 0).unwrap_or(1)
        };
        let (argument, rounded) = (self.get(*first), self.compute(*first..first + count));
        let origin = match (function, argument.column().filter(|_| count > 0)) {
            ("sum" | "total" | "avg", Some(column)) if column.is_text() => {
                return Err(column.misuse("added up"));
            }
            ("min" | "max", Some(column)) => {
                let is_alone = name == "AggStep" && matches!(argument, Origin::Column(_));
                let types = &column.column().types;
                if column.is_long_number() && !is_alone {
                    return Err(column.compared_as_text());
                } else if column.is_text() && types.has_any(&["integer", "number"]) {
                    return Err(column.misuse("ordered against its numbers"));
                }
                column.check_order(&self.collation)?;
                (if name == "AggStep" { Origin::Extreme } else { Origin::Blend })(column.clone())
            }
            ("nullif", Some(column)) => Origin::Blend(column.clone()),
            _ if TEXT_FUNCTIONS.contains(&function) => Origin::Text,
            ("count" | "length", _) => Origin::Number(None),
            ("sum" | "total" | "avg" | "abs" | "round", _) => {
                rounded.unwrap_or(Origin::Number(None))
            }
            _ => Origin::Other,
        };
        self.set(*result, origin);
        Ok(())
    }

    fn compare(
        &mut self,
        Instruction { name, operands: [left, _, right], detail, flags }: &Instruction,
    ) -> Result<()> {
        self.compute([*left, *right]);
        for (own, other) in
            [(left, right), (right, left)].map(|(own, other)| (self.get(*own), self.get(*other)))
        {
            if let (Origin::TextParameter(at), true) =
                (&own, other.is_number() && flags & AFFINITY < TEXT)
            {
                self.flow.parameters_among_numbers.insert(*at);
            }
            let is_ordered = !["Eq", "Ne"].contains(&name.as_str());
            let stays_text = match own {
                Origin::Text => flags & AFFINITY < NUMERIC,
                Origin::Words => is_ordered && flags & AFFINITY != TEXT,
                _ => false,
            };
            if stays_text && other.is_number() {
                let problem =
                    "this compares text with a number, and SQLite takes any text for the greater"
                        .into();
                return Err(refusal(
                    problem,
                    "write cast(… as real) around the text, or put the number in single quotes",
                ));
            }
            let Some(column) = own.column() else { continue };
            if column.has_bytes() && matches!(other, Origin::Blob) {
                let problem =
                    format!("the column {:?} has its bytes as text in hex", column.column().name);
                return Err(refusal(problem, "write 'ff' in place of x'ff'"));
            } else if is_ordered && column.time_scale().is_some() && !other.is_number() {
                column.check_order(detail)?;
            }
            if column.is_text() && other.is_number() && is_ordered {
                return Err(column.misuse("ordered against a number"));
            }
            self.flow.reads_text_as_number |= column.is_text() && flags & AFFINITY >= NUMERIC;
            self.flow.compares_long_numbers |= column.is_long_number();
            let are_both_text = flags & AFFINITY == TEXT
                || other.column().is_some_and(ColumnOf::is_long_number)
                    && !matches!(own, Origin::Blend(_));
            let is_by_value = flags & AFFINITY >= NUMERIC
                || are_both_text && detail.starts_with(&collation(Scale::Number));
            if column.is_long_number() && !is_by_value {
                return Err(column.compared_as_text());
            }
        }
        Ok(())
    }
}
