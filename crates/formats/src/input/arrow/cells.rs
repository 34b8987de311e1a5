//! Left to itself, the library writes NaN as null, JSON as text, and its own errors as values.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use arrow_array::Array;
use arrow_cast::display::{ArrayFormatter, FormatOptions};
use arrow_json::writer::{Encoder, EncoderFactory, EncoderOptions, NullableEncoder};
use arrow_schema::{ArrowError, DataType, FieldRef};
use attestory_tree::json::{Parser, Rules, write_string};

use crate::cell::is_exact_number;
use crate::error::quoted;
use crate::write::arrow::JSON_EXTENSION;

/// As spreadsheets and databases write them in CSV.
const SPELLING: FormatOptions<'static> = FormatOptions::new()
    .with_timestamp_format(Some("%Y-%m-%d %H:%M:%S%.f"))
    .with_datetime_format(Some("%Y-%m-%d"));

/// What has been found in a field.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Finding {
    Inexact,
    NotANumber,
    Bytes,
    Unspellable,
}

/// A field at any depth. Two can have one name, so each also has its place in the order in which the
/// library asks for their encoders.
type FieldId = (String, usize);

type Findings = BTreeSet<(Finding, FieldId)>;

#[derive(Debug, Default)]
pub(super) struct Lossless {
    /// What an earlier pass found.
    known: Findings,
    found: Arc<Mutex<Findings>>,
    next_field: AtomicUsize,
}

fn lock(found: &Mutex<Findings>) -> MutexGuard<'_, Findings> {
    found.lock().unwrap_or_else(PoisonError::into_inner)
}

impl Lossless {
    pub(super) fn start_batch(&self) {
        self.next_field.store(0, Relaxed);
    }

    pub(super) fn unspellable(&self) -> Option<String> {
        lock(&self.found)
            .iter()
            .find(|it| it.0 == Finding::Unspellable)
            .map(|(_, (name, _))| name.clone())
    }

    /// What to read again with, if a column of numbers has turned out to need text.
    pub(super) fn revised(&self) -> Option<Self> {
        let found = lock(&self.found);
        found
            .difference(&self.known)
            .any(|it| it.0 == Finding::Inexact)
            .then(|| Self { known: &*found | &self.known, ..Self::default() })
    }

    pub(super) fn notes(&self, file: &str) -> Vec<String> {
        let note = |(finding, (name, _)): &(Finding, FieldId)| {
            let what = match finding {
                Finding::Inexact => "is kept as text, since a double cannot hold all its numbers",
                Finding::NotANumber => "has NaN or infinity, which are kept as text",
                Finding::Bytes | Finding::Unspellable => "has bytes, which are kept as text in hex",
            };
            format!("{file}: {} {what}", quoted(name))
        };
        lock(&self.found).union(&self.known).map(note).collect()
    }
}

#[derive(Clone, Copy, PartialEq)]
enum Kind {
    Json,
    Float,
    Exact,
    Uuid,
    Text,
}

impl EncoderFactory for Lossless {
    fn make_default_encoder<'a>(
        &self,
        field: &'a FieldRef,
        array: &'a dyn Array,
        _: &'a EncoderOptions,
    ) -> Result<Option<NullableEncoder<'a>>, ArrowError> {
        let id = (field.name().clone(), self.next_field.fetch_add(1, Relaxed));
        let kind = match (field.extension_type_name(), array.data_type()) {
            (Some(JSON_EXTENSION), _) => Kind::Json,
            (Some("arrow.uuid"), _) => Kind::Uuid,
            (_, kind) if kind.is_floating() => Kind::Float,
            (_, kind)
                if kind.is_numeric() && self.known.contains(&(Finding::Inexact, id.clone())) =>
            {
                Kind::Text
            }
            (_, kind)
                if kind.is_numeric() && kind.primitive_width() >= Some(8) || kind.is_decimal() =>
            {
                Kind::Exact
            }
            (_, kind) if kind.is_temporal() => Kind::Text,
            (
                _,
                DataType::Binary
                | DataType::LargeBinary
                | DataType::BinaryView
                | DataType::FixedSizeBinary(_),
            ) => {
                lock(&self.found).insert((Finding::Bytes, id.clone()));
                Kind::Text
            }
            _ => return Ok(None),
        };
        let cells = ArrayFormatter::try_new(array, &SPELLING)?;
        let encoder =
            Cells { cells, kind, id, found: self.found.clone(), parser: Parser::default() };
        Ok(Some(NullableEncoder::new(Box::new(encoder), array.nulls().cloned())))
    }
}

struct Cells<'a> {
    cells: ArrayFormatter<'a>,
    kind: Kind,
    id: FieldId,
    found: Arc<Mutex<Findings>>,
    parser: Parser,
}

impl Encoder for Cells<'_> {
    fn encode(&mut self, index: usize, out: &mut Vec<u8>) {
        let note = |finding| lock(&self.found).extend([(finding, self.id.clone())]);
        let mut cell = self
            .cells
            .value(index)
            .try_to_string()
            .map_err(|_| note(Finding::Unspellable))
            .unwrap_or_default();
        if self.kind == Kind::Uuid && cell.len() == 32 && cell.is_ascii() {
            [20, 16, 12, 8].into_iter().for_each(|at| cell.insert(at, '-'));
        }
        let mut json = String::new();
        let is_text = matches!(self.kind, Kind::Text | Kind::Uuid);
        match (!is_text).then(|| self.parser.parse(&cell, Rules::Data).ok()).flatten() {
            Some(value)
                if self.kind != Kind::Exact || !cell.contains('.') || is_exact_number(&cell) =>
            {
                value.write_as_typed(&mut json)
            }
            _ => {
                match self.kind {
                    Kind::Exact => note(Finding::Inexact),
                    Kind::Float => note(Finding::NotANumber),
                    _ => {}
                }
                write_string(&mut json, &cell);
            }
        }
        out.extend(json.as_bytes());
    }
}
