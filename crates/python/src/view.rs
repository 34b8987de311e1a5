//! Reading a data set or a site.

use std::collections::BTreeSet;
use std::ops::Bound;

use attestory_formats::{Kind, arrow};
use attestory_repo::{Error, Result, ScanOptions, SiteMemory, Version};
use attestory_sql::{
    ArrowResults, NoUnmarkedPrivate, Parameters, Results, Value, query_at, query_with,
};
use attestory_tlog::Policy;
use pyo3::prelude::*;
use serde_json::json;

use crate::rows::{Rows, Source};
use crate::work::{Job, options, run};

#[pyclass(frozen, module = "attestory._native")]
pub(crate) struct View(pub(crate) attestory_repo::View);

#[pyclass(frozen, module = "attestory._native")]
pub(crate) struct Revision {
    view: attestory_repo::View,
    revision: attestory_repo::Revision,
    /// If it stands for a date that is yet to be looked up for each type, that date.
    date: Option<String>,
}

/// It names no log if neither is given.
pub(crate) fn policy(key: Option<String>, policy: Option<String>) -> Result<Policy> {
    let policy = policy.map(|text| text.replace("\r\n", "\n").parse::<Policy>()).transpose()?;
    let key = key.map(|text| text.trim().parse()).transpose()?;
    Ok(key.into_iter().fold(policy.unwrap_or_default(), Policy::for_log))
}

/// The value of a parameter of SQL.
#[derive(FromPyObject)]
pub(crate) enum Parameter {
    Integer(i64),
    Real(f64),
    Text(String),
}

pub(crate) fn parameters(given: &[(String, Option<Parameter>)]) -> Parameters {
    let mut parameters = Parameters::default();
    for (name, value) in given {
        parameters.set(
            name,
            match value {
                None => Value::Null,
                Some(Parameter::Integer(number)) => Value::Integer(*number),
                Some(Parameter::Real(number)) => Value::Real(*number),
                Some(Parameter::Text(text)) => Value::Text(text),
            },
        );
    }
    parameters
}

impl View {
    fn run<T: Send + 'static>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(attestory_repo::View) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let view = self.0.clone();
        run(py, |_| work(view))
    }
}

impl Revision {
    fn run<T: Send + 'static>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(Self, &Job) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        let copy = Self {
            view: self.view.clone(),
            revision: self.revision.clone(),
            date: self.date.clone(),
        };
        run(py, |job| work(copy, job))
    }

    fn read<T: Send + 'static>(
        &self,
        py: Python<'_>,
        work: impl FnOnce(Version) -> Result<T> + Send + 'static,
    ) -> PyResult<T> {
        self.run(py, |it, _| work(it.revision.version))
    }
}

#[pymethods]
impl View {
    /// Where a citation says that a site is.
    #[staticmethod]
    fn address_of(py: Python<'_>, site: String) -> PyResult<String> {
        run(py, move |_| Ok(attestory_repo::internal::public_address(&site.parse()?)))
    }

    /// Also gives notes on the key.
    #[staticmethod]
    fn of_site(
        py: Python<'_>,
        place: String,
        key: Option<String>,
        policy: Option<String>,
    ) -> PyResult<(Self, Vec<String>)> {
        run(py, move |_| {
            let policy = self::policy(key, policy)?;
            let (view, mut notes) = SiteMemory::of_user().open(&place.parse()?, &policy)?;
            notes.extend(policy.logs().is_empty().then(|| {
                format!(
                    "without key=, this trusts the key that the site first gave: {}",
                    view.key()
                )
            }));
            Ok((Self(view), notes))
        })
    }

    fn key(&self) -> String {
        self.0.key().to_string()
    }

    fn branches(&self) -> (Option<&str>, Vec<&String>, Vec<&String>) {
        let [own, remote] =
            [self.0.branches(), self.0.remote_branches()].map(|it| it.keys().collect());
        (self.0.branch(), own, remote)
    }

    /// How many withholdings it knows of.
    fn withholdings(&self, py: Python<'_>) -> PyResult<usize> {
        self.run(py, |view| Ok(view.withholdings()?.len()))
    }

    /// A date is looked up for the type, or with `for_each_type`, later for each that a query names.
    fn resolve(
        &self,
        py: Python<'_>,
        rev: String,
        is_public: bool,
        slug: Option<String>,
        for_each_type: bool,
    ) -> PyResult<Revision> {
        self.run(py, move |view| {
            let view = if is_public { view.public_only() } else { view };
            Ok(match for_each_type.then(|| view.last_commit_by(&rev)).transpose()?.flatten() {
                Some(revision) => Revision { revision, view, date: Some(rev) },
                None => Revision {
                    revision: view.resolve_for(&rev, slug.as_deref())?,
                    view,
                    date: None,
                },
            })
        })
    }

    fn partition(&self, py: Python<'_>, plan: String) -> PyResult<Rows> {
        self.run(py, move |view| {
            Ok(Rows(Source::Scan(view.scan_partition(&options(&plan)?)?.into(), 0)))
        })
    }

    fn prove(
        &self,
        py: Python<'_>,
        slug: String,
        id: String,
        at: Option<String>,
    ) -> PyResult<String> {
        self.run(py, move |view| {
            let at = at.map(|at| view.resolve_for(&at, Some(&slug))).transpose()?;
            Ok(view.prove(&slug, &id, at.as_ref())?.to_json())
        })
    }
}

#[pymethods]
impl Revision {
    fn describe(&self, py: Python<'_>) -> PyResult<String> {
        self.run(py, |Self { view, revision, date }, _| {
            let facts = json!({
                "commit": revision.commit.id,
                "version": revision.version.hash(),
                "as_of": view.as_of(&revision.commit)?,
                "semver": view.release_of(&revision.commit)?.map(|it| it.entry.semver),
                "date": date,
                "retracted": view.retraction_of(&revision.commit)?.map(|it| json!({"reason": it.reason, "notice": it.to_string()})),
                "types": Vec::from_iter(revision.version.types().into_iter().map(|it| it.slug)),
                "metadata": revision.version.root().metadata,
                "checks": serde_json::Value::from_iter(revision.checks().iter().map(|(name, it)| (name, it.to_json()))),
            });
            Ok(facts.to_string())
        })
    }

    fn citation(&self, py: Python<'_>, address: String) -> PyResult<String> {
        self.run(py, move |Self { view, revision, date }, _| {
            let Some(date) = date else { return view.citation(&revision, &address) };
            let of_type = |slug: &String| {
                Ok(format!(
                    "{slug}: {}",
                    view.citation(&view.resolve_for(&date, Some(slug))?, &address)?
                ))
            };
            match view.resolve(&date) {
                Err(attestory_repo::Error::NoWholeVersion { types, .. }) => {
                    Ok(types.iter().map(of_type).collect::<Result<Vec<_>>>()?.join("\n"))
                }
                whole => view.citation(&whole?, &address),
            }
        })
    }

    /// The columns of a type's key, and whether each has text, which sorts as ids do.
    fn key(&self, py: Python<'_>, slug: String) -> PyResult<Vec<(String, bool)>> {
        self.read(py, move |version| {
            let description = version.description(&slug)?;
            let is_text = |name: &str| {
                description.column_type(name).is_some_and(|it| *it.kind.stored() == Kind::TEXT)
            };
            // The rows of a key that is inside an object stay in the order of their ids.
            let columns = description.key.columns().iter().filter(|_| !description.has_inner_key());
            Ok(columns.map(|name| (name.clone(), is_text(name))).collect())
        })
    }

    /// A type's columns, with no rows.
    fn empty_rows(&self, py: Python<'_>, slug: String) -> PyResult<Rows> {
        self.read(py, move |version| {
            let schema = arrow::schema(&version.description(&slug)?, None, &BTreeSet::new());
            Ok(Rows(Source::Loaded(schema.into(), Vec::new())))
        })
    }

    /// The id of the record whose key has these values, which are JSON. Each is converted as an import would.
    fn id_of(&self, py: Python<'_>, slug: String, values: String) -> PyResult<String> {
        self.read(py, move |version| {
            let description =
                version.find_type(&slug).map(|_| version.description(&slug)).transpose()?;
            Ok(description.unwrap_or_default().id_for(options(&values)?))
        })
    }

    /// How many records a type has, and how many of those are withheld.
    fn counts(&self, py: Python<'_>, slug: String) -> PyResult<(u64, u64)> {
        self.read(py, move |version| {
            let info = version.type_info(&slug)?;
            Ok((info.count(), version.count_withheld(&slug)?))
        })
    }

    /// Both ends of the range of ids are included.
    fn scan(
        &self,
        py: Python<'_>,
        slug: String,
        columns: Option<Vec<String>>,
        ids: (Option<String>, Option<String>),
        survey: bool,
        private: bool,
    ) -> PyResult<Rows> {
        let bound = |id: Option<String>| id.map_or(Bound::Unbounded, Bound::Included);
        let mut options = ScanOptions::default();
        options.columns = columns;
        options.ids = (bound(ids.0), bound(ids.1));
        options.survey = survey;
        self.read(py, move |version| {
            let count = version.type_info(&slug)?.count();
            if !private {
                version.check_private_is_marked(&slug, options.columns.as_deref())?;
            }
            let scan = version.scan(&slug, &options)?.with_fixed_count()?;
            Ok(Rows(Source::Scan(scan.into(), count)))
        })
    }

    /// The record in canonical form.
    fn get(&self, py: Python<'_>, slug: String, id: String) -> PyResult<Option<String>> {
        self.read(py, move |version| {
            version.find_record(&slug, &id)?.map(|record| version.require_data(&record)).transpose()
        })
    }

    /// The result, and the notes.
    fn sql(
        &self,
        py: Python<'_>,
        sql: String,
        given: Vec<(String, Option<Parameter>)>,
        private: bool,
    ) -> PyResult<(Rows, Vec<String>)> {
        self.run(py, move |Self { view, revision, date }, job| {
            let mut result = ArrowResults::default();
            let view = view.with_cancel(&job.cancel);
            let run = |results: &mut dyn Results| match &date {
                Some(date) => query_with(&view, date, &sql, &parameters(&given), results),
                None => query_at(&view, &revision, &sql, &parameters(&given), results),
            };
            let ran =
                if private { run(&mut result)? } else { run(&mut NoUnmarkedPrivate(&mut result))? };
            if result.schema().fields().is_empty() {
                return Err(Error::Query { problem: "there is no query".into(), hint: None });
            }
            Ok((Rows(Source::Result(result.into())), ran.notes))
        })
    }
}
