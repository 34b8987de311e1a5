//! The rows that an import passes over, and the file that lists them with their causes.

use std::collections::{BTreeMap, BTreeSet};
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use attestory_formats::{CsvEncoder, Fault, Format, Input, Problems, Reject};
use serde_json::json;
use tempfile::NamedTempFile;

use crate::model::{Error, Result};
use crate::read::Location;

const HEADER: [&str; 7] = ["file", "line", "id", "column", "code", "cause", "row"];

/// By type and id, the faults that show only once the rows are sorted. Each row of such an id is
/// rejected when the inputs are read again. Clones share them.
#[derive(Clone, Default)]
pub(super) struct LateFaults(Arc<Mutex<BTreeMap<(String, String), Fault>>>);

impl LateFaults {
    fn faults(&self) -> MutexGuard<'_, BTreeMap<(String, String), Fault>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn add(&self, slug: &str, id: &str, fault: &Fault) {
        self.faults().entry((slug.into(), id.into())).or_insert_with(|| fault.clone());
    }

    pub(super) fn len(&self) -> usize {
        self.faults().len()
    }

    /// Those that are known so far, by type and then by id.
    pub(super) fn known(&self) -> BTreeMap<String, BTreeMap<String, Fault>> {
        let mut known = BTreeMap::<_, BTreeMap<_, _>>::new();
        for ((slug, id), fault) in self.faults().clone() {
            known.entry(slug).or_default().insert(id, fault);
        }
        known
    }
}

/// The rejects of one pass. Their file appears only when it is kept.
pub(super) struct Rejects {
    path: PathBuf,
    is_json: bool,
    file: BufWriter<NamedTempFile>,
    pub(super) problems: Problems,
    /// How many rejects have a row in the sorter, which keeps their record as it is.
    pub(super) stand_ins: u64,
    /// The types that have rejects. `None` stands for a record line whose type is not known.
    types: BTreeSet<Option<String>>,
    /// The types that have a reject too garbled to tell which record it is of.
    garbled: BTreeSet<Option<String>>,
    /// Whether every row is to be private.
    are_private: bool,
    /// By type, the ids of the rejects that are private.
    private_ids: BTreeMap<String, Vec<String>>,
}

impl Rejects {
    pub(super) fn new(path: &Path, inputs: &[Input], are_private: bool) -> Result<Self> {
        Location::check_outside_store(path)?;
        let format = Format::of_name(&path.to_string_lossy());
        if let Some(ending) = Format::foreign_ending(&path.to_string_lossy())
            .or((format == Some(Format::Parquet)).then(|| "parquet".into()))
        {
            return Err(Error::BadArgument(format!(
                "the rejects cannot be written as a .{ending} file, only as .csv or .ndjson"
            )));
        }
        let real = |path: &Path| path.canonicalize().ok();
        if real(path).is_some() && inputs.iter().any(|it| real(it.name().as_ref()) == real(path)) {
            return Err(Error::BadArgument(format!(
                "{} is being imported, so the rejects need another file",
                path.display()
            )));
        }
        let folder = path.parent().unwrap_or(path).join(".");
        let file = NamedTempFile::new_in(folder).map_err(Error::io(path.display()))?;

        let is_json = matches!(format, Some(Format::Json | Format::Ndjson));
        let (problems, stand_ins, types, garbled, private_ids) = Default::default();
        let mut rejects = Self {
            path: path.into(),
            is_json,
            file: BufWriter::new(file),
            problems,
            stand_ins,
            types,
            garbled,
            are_private,
            private_ids,
        };
        if !is_json {
            rejects.write_row(HEADER).map_err(Error::io(path.display()))?;
        }
        Ok(rejects)
    }

    fn write_row(&mut self, cells: [&str; 7]) -> io::Result<()> {
        let mut csv = CsvEncoder::new([], b',', true);
        csv.row(cells, None)?;
        self.file.write_all(csv.finish()?.0.as_bytes())
    }

    pub(super) fn add(
        &mut self,
        Reject { problem, text, slug, id, may_be_any, is_private, .. }: Reject,
    ) -> Result<()> {
        let (place, Fault { code, message, column_name: column, .. }) =
            (&problem.place, &problem.fault);
        let written = if self.is_json {
            let line = json!({"file": place.file, "line": place.line, "id": id, "column": column, "code": code, "cause": message, "row": text});
            writeln!(self.file, "{line}")
        } else {
            let (id, column) = (id.as_deref().unwrap_or(""), column.as_deref().unwrap_or(""));
            self.write_row([&place.file, &place.line.to_string(), id, column, code, message, &text])
        };
        self.stand_ins += u64::from(slug.is_some() && id.is_some());
        if let (Some(slug), Some(id), true) = (&slug, id, is_private || self.are_private) {
            self.private_ids.entry(slug.clone()).or_default().push(id);
        }
        self.problems.push(problem);
        self.garbled.extend(may_be_any.then(|| slug.clone()));
        self.types.insert(slug);
        written.map_err(Error::io(self.path.display()))
    }

    pub(super) fn private_ids(&self, slug: &str) -> &[String] {
        self.private_ids.get(slug).map_or(&[], Vec::as_slice)
    }

    pub(super) fn has_any_of(&self, slug: &str) -> bool {
        self.types.contains(&None) || self.types.contains(&Some(slug.into()))
    }

    /// Whether a reject may be of any record of the type, so that none can be taken for removed.
    pub(super) fn may_be_any_of(&self, slug: &str) -> bool {
        self.garbled.contains(&None) || self.garbled.contains(&Some(slug.into()))
    }

    /// Puts the file in its place, and gives a note of it if it has rows.
    pub(super) fn keep(self) -> Result<Option<String>> {
        let failed = || Error::io(self.path.display());
        let file = self.file.into_inner().map_err(|error| failed()(error.into()))?;
        attestory_disk::persist(file.into_temp_path(), &self.path).map_err(failed())?;
        let (count, path) = (self.problems.total(), self.path.display());
        Ok(self.problems.first().first().map(|first| match count {
            1 => format!("one row was refused, and is in {path}: {first}"),
            _ => format!("{count} rows were refused, and are in {path}; the first is {first}"),
        }))
    }
}
