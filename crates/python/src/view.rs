//! Reading a data set or a site.

use std::ops::Bound;

use attestory_repo::tlog::Policy;
use attestory_repo::{Error, Result, ScanOptions};
use attestory_sql::{Collected, query_at};
use pyo3::prelude::*;
use serde_json::json;

use crate::rows::{Rows, Source};
use crate::work::{options, run};

#[pyclass(frozen, module = "attestory._native")]
pub(crate) struct View(pub(crate) attestory_repo::View);

#[pyclass(frozen, module = "attestory._native")]
pub(crate) struct Revision {
    view: attestory_repo::View,
    revision: attestory_repo::Revision,
}

/// It names no log if neither is given.
pub(crate) fn policy(key: Option<&str>, policy: Option<&str>) -> Result<Policy> {
    let policy = policy.map(|text| text.replace("\r\n", "\n").parse::<Policy>()).transpose()?;
    let key = key.map(|text| text.trim().parse()).transpose()?;
    Ok(key.into_iter().fold(policy.unwrap_or_default(), Policy::for_log))
}

#[pymethods]
impl View {
    /// Also says whether the key had to be taken from the site.
    #[staticmethod]
    fn of_site(
        py: Python<'_>,
        place: &str,
        key: Option<&str>,
        policy: Option<&str>,
    ) -> PyResult<(Self, bool)> {
        run(py, |_| {
            let policy = self::policy(key, policy)?;
            Ok((
                Self(attestory_repo::View::of_site(&place.parse()?, &policy)?),
                policy.logs().is_empty(),
            ))
        })
    }

    fn key(&self) -> String {
        self.0.key().to_string()
    }

    fn branches(&self) -> (Option<&str>, Vec<&String>) {
        (self.0.branch(), self.0.branches().keys().collect())
    }

    fn resolve(&self, py: Python<'_>, rev: &str, is_public: bool) -> PyResult<Revision> {
        let view = if is_public { self.0.public_only() } else { self.0.clone() };
        run(py, |_| Ok(Revision { revision: view.resolve(rev)?, view }))
    }

    fn partition(&self, py: Python<'_>, plan: &str) -> PyResult<Rows> {
        run(py, |_| Ok(Rows(Source::Scan(self.0.scan_partition(&options(plan)?)?.into(), 0))))
    }

    fn prove(&self, py: Python<'_>, slug: &str, id: &str, at: Option<&str>) -> PyResult<String> {
        run(py, |_| {
            Ok(self
                .0
                .prove(slug, id, at.map(|at| self.0.resolve(at)).transpose()?.as_ref())?
                .to_json())
        })
    }
}

#[pymethods]
impl Revision {
    fn describe(&self, py: Python<'_>) -> PyResult<String> {
        let Self { view, revision } = self;
        run(py, |_| {
            let (release, version) =
                (view.release_of(&revision.commit)?.map(|it| it.entry), &revision.version);
            let types = Vec::from_iter(version.types().into_iter().map(|it| it.slug));
            Ok(json!({
                "commit": revision.commit.id, "version": version.hash(), "as_of": view.as_of(&revision.commit)?,
                "release": release.map(|it| it.semver), "types": types, "metadata": version.root().metadata,
                "checks": revision.checks(),
            })
            .to_string())
        })
    }

    fn citation(&self, py: Python<'_>, address: &str) -> PyResult<String> {
        run(py, |_| self.view.citation(&self.revision, address))
    }

    /// A type's key, its count of records, and how many of those are withheld.
    fn count(&self, py: Python<'_>, slug: &str) -> PyResult<(Vec<String>, u64, u64)> {
        let version = &self.revision.version;
        run(py, |_| {
            Ok((
                version.description(slug)?.key.columns().into(),
                version.type_info(slug)?.count(),
                version.count_withheld(slug)?,
            ))
        })
    }

    /// Both ends of the range of ids are included.
    fn scan(
        &self,
        py: Python<'_>,
        slug: &str,
        columns: Option<Vec<String>>,
        ids: (Option<String>, Option<String>),
        survey: bool,
    ) -> PyResult<Rows> {
        let (mut options, version) = (ScanOptions::default(), &self.revision.version);
        let bound = |id: Option<String>| id.map_or(Bound::Unbounded, Bound::Included);
        (options.columns, options.ids, options.survey) =
            (columns, (bound(ids.0), bound(ids.1)), survey);
        run(py, |_| {
            Ok(Rows(Source::Scan(
                version.scan(slug, &options)?.into(),
                version.type_info(slug)?.count(),
            )))
        })
    }

    /// The record in canonical form.
    fn get(&self, py: Python<'_>, slug: &str, id: &str) -> PyResult<Option<String>> {
        let version = &self.revision.version;
        run(py, |_| {
            version.find_record(slug, id)?.map(|record| version.require_data(&record)).transpose()
        })
    }

    /// The result, and the notes.
    fn sql(&self, py: Python<'_>, sql: &str) -> PyResult<(Rows, Vec<String>)> {
        run(py, |job| {
            let (view, mut result) =
                (self.view.clone().with_cancel(&job.cancel), Collected::default());
            let ran = query_at(&view, &self.revision, sql, &mut result)?;
            if result.schema().fields().is_empty() {
                return Err(Error::Query { problem: "there is no query".into(), hint: None });
            }
            Ok((Rows(Source::Result(result.into())), ran.notes))
        })
    }
}
