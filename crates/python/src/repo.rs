//! Changing a data set. Each method gives JSON, which has any `notes`.

use std::collections::BTreeMap;
use std::path::PathBuf;
use std::sync::Arc;

use attestory_repo::{
    Access, Author, Choice, CloneOptions, Edited, Error, Fetched, InitOptions, MergeOptions,
    Merged, PublishOptions, PullOptions, PushOptions, Result, Scope, Stat, Subject, Verdict,
    WithholdOptions,
};
use attestory_sql::{ArrowResults, Checks, ExecuteOptions, execute};
use pyo3::prelude::*;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::commit::{Source, commit};
use crate::rows::stream_of;
use crate::view::{Parameter, View, parameters};
use crate::wording::InPython;
use crate::work::{Job, options, run};

#[pyclass(frozen, module = "attestory._native")]
pub(crate) struct Repo(attestory_repo::Repo);

/// A commit's author, message and date, and the set for new rows.
type Stamp = (String, Option<String>, Option<String>, Option<String>);

/// The arguments of `DataSet.publish`.
#[derive(Deserialize)]
struct Publishing {
    site: Option<String>,
    message: Option<String>,
    each: bool,
    downloads: Option<bool>,
    every_release: Option<bool>,
    max_download_bytes: Option<u64>,
    url: Option<String>,
    skip_checks: bool,
    no_release: bool,
    offline: bool,
    without_rules: bool,
}

fn author((name, message, date, new_rows): Stamp) -> Result<Author> {
    let mut author = Author::named(&name);
    (author.message, author.as_of) = (message, date.map(|it| it.parse()).transpose()?);
    author.new_rows = options(&json!(new_rows).to_string())?;
    Ok(author)
}

fn edited(edited: &Edited) -> Value {
    let mut total = Stat::default();
    edited.stats.values().for_each(|stat| total += *stat);
    let mut value = json!(total);
    (value["commit"], value["version"], value["notes"]) =
        (json!(edited.commit), json!(edited.diff.versions()[1].hash()), json!(edited.notes));
    value
}

fn merged(merged: &Merged, theirs: &str) -> Value {
    match merged {
        Merged::Done(done) => edited(done),
        Merged::Stopped(open) => {
            json!({"conflicts": open.count, "first": Vec::from_iter(open.first.iter().map(|it| it.in_detail(theirs)))})
        }
    }
}

fn notes_of(fetched: &Fetched) -> Vec<String> {
    let withheld =
        fetched.withholdings.iter().filter_map(|it| Some((it.record()?, &it.reason))).take(20);
    let withheld =
        withheld.map(|((slug, id), reason)| format!("{slug} {id:?} is withheld: {reason}"));
    fetched.notes.iter().cloned().chain(withheld).collect()
}

impl Repo {
    fn of(repo: attestory_repo::Repo, signing_key: Option<String>) -> Result<Self> {
        let repo =
            repo.with_wording(Arc::new(InPython)).with_check_runner(Arc::new(Checks::default()));
        let signers = signing_key.iter().flat_map(|it| it.split_whitespace()).map(str::parse);
        Ok(Self(repo.with_signers(signers.collect::<std::result::Result<_, _>>()?)))
    }

    fn run(
        &self,
        py: Python<'_>,
        work: impl FnOnce(&attestory_repo::Repo, &Job) -> Result<Value> + Send + 'static,
    ) -> PyResult<String> {
        let repo = self.0.clone();
        run(py, |job| {
            let repo = repo.with_cancel(&job.cancel).with_progress(job.progress.clone());
            Ok(work(&repo, job)?.to_string())
        })
    }
}

#[pymethods]
impl Repo {
    #[staticmethod]
    fn open(py: Python<'_>, path: PathBuf, signing_key: Option<String>) -> PyResult<Self> {
        run(py, move |_| Self::of(attestory_repo::Repo::open(&path)?, signing_key))
    }

    #[staticmethod]
    fn init(
        py: Python<'_>,
        path: PathBuf,
        origin: Option<String>,
        signing_key: Option<String>,
    ) -> PyResult<()> {
        run(py, move |_| {
            let mut options = InitOptions::default();
            (options.origin, options.signer) = (
                origin,
                signing_key
                    .iter()
                    .flat_map(|it| it.split_whitespace())
                    .next()
                    .map(str::parse)
                    .transpose()?,
            );
            attestory_repo::Repo::init(&path, options).map(drop)
        })
    }

    #[staticmethod]
    fn clone(
        py: Python<'_>,
        source: String,
        path: PathBuf,
        key: Option<String>,
        depth: Option<u64>,
        types: Vec<String>,
        drafts: bool,
    ) -> PyResult<String> {
        Self(attestory_repo::Repo::in_directory(&path).with_wording(Arc::new(InPython))).run(
            py,
            move |repo, _| {
                let mut options = CloneOptions::default();
                options.drafts = drafts;
                (options.key, options.depth, options.types) = (
                    key.map(|it| it.trim().parse()).transpose()?,
                    depth,
                    types.into_iter().collect(),
                );
                Ok(json!({"notes": notes_of(&repo.become_clone(&source.parse()?, &options)?)}))
            },
        )
    }

    fn view(&self, py: Python<'_>) -> PyResult<View> {
        let repo = self.0.clone();
        run(py, move |_| repo.view().map(View))
    }

    /// Where a citation says that it is: its home site, or else what it was cloned from.
    fn address(&self, py: Python<'_>) -> PyResult<Option<String>> {
        let repo = self.0.clone();
        run(py, move |_| {
            let place = repo.home()?.or(repo.find_remote(None).ok());
            Ok(place.as_ref().map(attestory_repo::internal::public_address))
        })
    }

    /// `source` is a path, or has an Arrow stream.
    fn commit(
        &self,
        source: &Bound<'_, PyAny>,
        arguments: String,
        stamp: Stamp,
    ) -> PyResult<String> {
        let read = match source.hasattr("__arrow_c_stream__")? {
            true => Source::Frame(stream_of(source)?),
            false => Source::File(source.extract()?),
        };
        self.run(source.py(), move |repo, job| {
            Ok(merged(
                &commit(repo, job, read, options(&arguments)?, &author(stamp)?)?,
                "the source",
            ))
        })
    }

    fn execute(
        &self,
        py: Python<'_>,
        sql: String,
        parameters: Vec<(String, Option<Parameter>)>,
        dry_run: bool,
        stamp: Stamp,
    ) -> PyResult<String> {
        self.run(py, move |repo, _| {
            let mut options = ExecuteOptions::default();
            (options.dry_run, options.parameters) = (dry_run, self::parameters(&parameters));
            let ran = execute(repo, &sql, &options, &author(stamp)?, &mut ArrowResults::default())?;
            let no_edit = || Error::Query {
                problem: "there is no INSERT, UPDATE or DELETE".into(),
                hint: Some("sql() runs a query".into()),
            };
            let mut done = ran.edited.ok_or_else(no_edit)?;
            done.notes.extend(ran.notes);
            Ok(edited(&done))
        })
    }

    fn set_column_type(
        &self,
        py: Python<'_>,
        named: (String, String, String),
        spelling: (Option<String>, Option<String>),
        stamp: Stamp,
    ) -> PyResult<String> {
        self.run(py, move |repo, _| {
            let ((slug, name, wanted), (decimal, dates)) = (named, spelling);
            let (wanted, options) = (
                wanted.parse().map_err(Error::BadArgument)?,
                crate::commit::spelling(decimal, dates)?,
            );
            Ok(edited(&repo.set_column_type(&slug, &name, wanted, &options, &author(stamp)?)?))
        })
    }

    fn set_metadata(&self, py: Python<'_>, members: String, stamp: Stamp) -> PyResult<String> {
        self.run(py, move |repo, _| {
            Ok(edited(&repo.set_metadata(&options::<Vec<_>>(&members)?, &author(stamp)?)?))
        })
    }

    fn set_access(
        &self,
        py: Python<'_>,
        slug: String,
        ids: Option<Vec<String>>,
        is_private: bool,
        stamp: Stamp,
    ) -> PyResult<String> {
        let access = if is_private { Access::Private } else { Access::Public };
        self.run(py, move |repo, _| {
            Ok(edited(&match ids {
                Some(ids) => repo.set_record_access(access, &slug, &ids, &author(stamp)?)?,
                None => repo.set_type_access(access, &slug, &author(stamp)?)?,
            }))
        })
    }

    fn branch(&self, py: Python<'_>, name: String, at: String) -> PyResult<String> {
        self.run(py, move |repo, _| repo.create_branch(&name, &at).map(|_| json!({})))
    }

    fn switch(&self, py: Python<'_>, name: String) -> PyResult<String> {
        self.run(py, move |repo, _| repo.switch(&name).map(|()| json!({})))
    }

    fn merge(
        &self,
        py: Python<'_>,
        rev: String,
        dry_run: bool,
        keep_ours: bool,
        public_columns: bool,
        stamp: Stamp,
    ) -> PyResult<String> {
        let mut options = MergeOptions::default();
        (options.dry_run, options.keep_ours, options.public_columns) =
            (dry_run, keep_ours, public_columns);
        self.run(py, move |repo, _| Ok(merged(&repo.merge(&rev, &options, &author(stamp)?)?, &rev)))
    }

    fn conflicts(&self, py: Python<'_>) -> PyResult<String> {
        self.run(py, move |repo, _| {
            let mut open = Vec::new();
            repo.conflicts(|conflict| {
                open.push(conflict);
                Ok(())
            })?;
            Ok(json!({"open": open}))
        })
    }

    fn resolve(
        &self,
        py: Python<'_>,
        choice: String,
        slug: Option<String>,
        id: Option<String>,
        stamp: Stamp,
    ) -> PyResult<String> {
        let scope = match (slug, id) {
            (Some(slug), Some(id)) => Scope::Record(slug, id),
            (slug, _) => slug.map_or(Scope::All, Scope::Type),
        };
        self.run(py, move |repo, _| {
            let chosen = BTreeMap::from([(scope, options::<Choice>(&choice)?)]);
            Ok(merged(&repo.resolve(&chosen, &author(stamp)?)?, "the other side"))
        })
    }

    fn abort_merge(&self, py: Python<'_>) -> PyResult<String> {
        self.run(py, move |repo, _| repo.abort_merge().map(|()| json!({})))
    }

    fn pull(
        &self,
        py: Python<'_>,
        remote: Option<String>,
        branch: Option<String>,
        drafts: bool,
        public_columns: bool,
        stamp: Stamp,
    ) -> PyResult<String> {
        let mut options = PullOptions::default();
        options.drafts = drafts;
        (options.branch, options.merge.public_columns) = (branch, public_columns);
        self.run(py, move |repo, _| {
            let pulled =
                repo.pull(&repo.find_remote(remote.as_deref())?, &options, &author(stamp)?)?;
            let unchanged =
                || Ok::<_, Error>(json!({"version": repo.view()?.head()?.version.hash()}));
            let mut value =
                pulled.merged.map_or_else(unchanged, |it| Ok(merged(&it, "the other side")))?;
            let own = value["notes"].as_array().cloned().unwrap_or_default();
            value["notes"] =
                notes_of(&pulled.fetched).into_iter().map(Value::from).chain(own).collect();
            Ok(value)
        })
    }

    fn push(
        &self,
        py: Python<'_>,
        remote: Option<String>,
        branches: Vec<String>,
    ) -> PyResult<String> {
        let mut options = PushOptions::default();
        options.branches = branches;
        self.run(py, move |repo, _| {
            let pushed = repo.push(&repo.find_remote(remote.as_deref())?, &options)?;
            let erased = pushed.withholdings.iter().filter_map(|it| it.record()).take(20);
            let erased = erased
                .map(|(slug, id)| format!("{slug} {id:?} is withheld there, and now here too"));
            Ok(json!({"notes": Vec::from_iter(notes_of(&pushed.sent).into_iter().chain(erased))}))
        })
    }

    /// With no check, it removes the one of that name.
    fn set_check(
        &self,
        py: Python<'_>,
        name: String,
        check: Option<String>,
        stamp: Stamp,
    ) -> PyResult<String> {
        self.run(py, move |repo, _| {
            Ok(edited(&match check {
                Some(check) => repo.add_check(&name, &options(&check)?, &author(stamp)?)?,
                None => repo.remove_check(&name, &author(stamp)?)?,
            }))
        })
    }

    fn check(&self, py: Python<'_>) -> PyResult<String> {
        self.run(py, move |repo, _| {
            Ok(json!({"checks": Vec::from_iter(repo.run_checks()?.iter().map(Verdict::to_json))}))
        })
    }

    fn withhold(
        &self,
        py: Python<'_>,
        slug: String,
        ids: Vec<String>,
        reason: String,
        local: bool,
        stamp: Stamp,
    ) -> PyResult<String> {
        let (subjects, mut options) = (
            Vec::from_iter(ids.into_iter().map(|id| Subject::Record { slug: slug.clone(), id })),
            WithholdOptions::default(),
        );

        self.run(py, move |repo, _| {
            (options.local, options.author) = (local, author(stamp)?);
            let withheld = repo.withhold_all(&subjects, &reason, &options)?;
            let mut notes =
                Vec::from_iter(withheld.others("was also").iter().map(|it| it.worded(&InPython)));
            notes.extend(withheld.notes);
            notes.extend(repo.status()?.unerased.iter().map(|place| {
                format!("{place} may still have it; this call without local= erases it there")
            }));
            Ok(json!({"versions": withheld.hashes.len(), "notes": notes}))
        })
    }

    fn retract(
        &self,
        py: Python<'_>,
        rev: String,
        reason: String,
        site: Option<String>,
    ) -> PyResult<String> {
        self.run(py, move |repo, _| {
            let site = site.map(|it| it.parse()).transpose()?;
            let retracted = repo.retract(&rev, &reason, site.as_ref())?;
            Ok(json!({"release": retracted.retraction.semver, "notes": retracted.notes}))
        })
    }

    fn status(&self, py: Python<'_>) -> PyResult<String> {
        self.run(py, |repo, _| Ok(json!(repo.status()?)))
    }

    fn publish(&self, py: Python<'_>, arguments: String, stamp: Stamp) -> PyResult<String> {
        self.run(py, move |repo, _| {
            let given: Publishing = options(&arguments)?;
            let mut all = PublishOptions::default();
            all.site = given.site.map(|it| it.parse()).transpose()?;
            all.message = given.message;
            all.each = given.each;
            all.downloads = given.downloads;
            all.downloads_of_every_release = given.every_release;
            all.max_download_bytes = given.max_download_bytes;
            all.url = given.url;
            all.skip_checks = given.skip_checks;
            all.no_release = given.no_release;
all.offline = given.offline;
all.without_rules = given.without_rules;
all.author = author(stamp)?;
            let mut published = repo.publish(&all)?;
            published.notes.extend(published.missing_metadata.iter().map(|member| {
                format!("the site's page has no {member} for the data set; set_metadata({member}=…) gives one")
            }));
            let release = published.latest.map(|it| it.entry.semver);
            Ok(json!({"release": release, "notes": published.notes}))
        })
    }
}
