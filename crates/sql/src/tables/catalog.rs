//! What a table's name stands for.

use std::collections::HashSet;

use attestory_formats::{Description, Place, Shape};
use attestory_repo::{CommitId, Error, RecordChange, Result, Revision, Version, View};
use attestory_tree::json::{Parser, Rules};

use super::{Source, Table};
use crate::names::{distinct, suggestion};

const LOG: &str = "_log";
const WITHHELD: &str = "_withheld";

#[derive(Clone)]
pub(crate) struct Catalog {
    view: View,
    /// What a name with no `@` reads.
    at: Revision,
    /// If that was named by a date, the date, which is then looked up for each type.
    date: Option<String>,
    /// Names of revisions that stand for other commits than the view has for them.
    aliases: Vec<(&'static str, Revision)>,
    /// The types that it reads, each after the name that SQL has for it.
    types: Vec<(String, String)>,
}

/// The types of some versions, each after the name that SQL has for it.
fn types_of<'a>(versions: impl IntoIterator<Item = &'a Version>) -> Vec<(String, String)> {
    let slugs = versions.into_iter().flat_map(Version::types).map(|info| info.slug);
    let slugs = std::collections::BTreeSet::from_iter(slugs);
    distinct(slugs.iter().map(String::as_str), &[LOG, WITHHELD]).into_iter().zip(slugs).collect()
}

fn find_type<'a>(name: &str, versions: impl IntoIterator<Item = &'a Version>) -> Result<String> {
    let (names, slugs): (Vec<_>, Vec<_>) = types_of(versions).into_iter().unzip();
    let found = names.iter().position(|it| it.eq_ignore_ascii_case(name));
    found.map(|at| slugs[at].clone()).ok_or_else(|| Error::Query {
        problem: format!("there is no table {name}"),
        hint: suggestion(name, &[names, vec![LOG.into(), WITHHELD.into()]].concat()),
    })
}

/// Whether the schema lists every column that a record can have.
fn lists_all(version: &Version, slug: &str) -> Result<bool> {
    let schema = version.schema(slug)?;
    Ok(Description::of(&schema).inferred
        || schema["additionalProperties"] == false && schema.get("patternProperties").is_none())
}

impl Catalog {
    pub(crate) fn new(view: &View, at: &Revision) -> Self {
        Self {
            view: view.clone(),
            at: at.clone(),
            date: None,
            aliases: Vec::new(),
            types: types_of([&at.version]),
        }
    }

    /// The tables at a `REV`.
    pub(crate) fn at(view: &View, rev: &str) -> Result<Self> {
        Ok(match view.last_commit_by(rev)? {
            Some(last) => Self { date: Some(rev.into()), ..Self::new(view, &last) },
            None => Self::new(view, &view.resolve(rev)?),
        })
    }

    /// What a type's name with no `@` reads.
    fn revision_for(&self, slug: &str) -> Result<Revision> {
        self.date
            .as_ref()
            .map_or_else(|| Ok(self.at.clone()), |date| self.view.resolve_for(date, Some(slug)))
    }

    /// Where the log ends. On a site, `HEAD` passes over the retracted releases, and the log must not.
    fn log_head(&self) -> Result<CommitId> {
        let (view, own) = (&self.view, self.at.commit.id);
        let is_site_head = view.branch().is_none()
            && self.date.is_none()
            && view.standing_release()?.is_some_and(|it| it.commit == own);
        Ok(if is_site_head { view.head()?.commit.id } else { own })
    }

    fn notices<'a>(
        &self,
        revisions: impl IntoIterator<Item = &'a Revision>,
    ) -> Result<Vec<String>> {
        let found =
            revisions.into_iter().filter_map(|it| self.view.retraction_of(&it.commit).transpose());
        found.map(|it| Ok(it?.to_string())).collect()
    }

    pub(crate) fn with_alias(mut self, name: &'static str, revision: &Revision) -> Self {
        self.aliases.push((name, revision.clone()));
        self
    }

    pub(crate) fn view(&self) -> &View {
        &self.view
    }

    pub(crate) fn version(&self) -> &Version {
        &self.at.version
    }

    /// The names of the tables that need no `@`.
    pub(crate) fn names(&self) -> Vec<String> {
        self.types
            .iter()
            .map(|(name, _)| name.clone())
            .chain([LOG.into(), WITHHELD.into()])
            .collect()
    }

    /// Whether a table is a type as it is now, which is all that can be edited.
    pub(crate) fn is_type(&self, name: &str) -> bool {
        self.types.iter().any(|(own, _)| own.eq_ignore_ascii_case(name))
    }

    /// The table of a type.
    pub(crate) fn of_type(&self, slug: &str) -> Result<Table> {
        self.version().type_info(slug)?;
        let found = self.types.iter().find(|(_, own)| own == slug);
        self.records(found.map_or(slug, |(name, _)| name), slug, &self.at, false)
    }

    /// With `surveys`, it reads every record if that is the only way to know all the columns.
    pub(crate) fn table(&self, name: &str, surveys: bool) -> Result<Table> {
        if name.eq_ignore_ascii_case(LOG) {
            let source = Source::Log(self.view.clone(), self.log_head()?);
            return Table::new(name, "", source, Description::default(), 1000);
        } else if name.eq_ignore_ascii_case(WITHHELD) {
            let source = Source::Withheld(self.view.clone());
            return Table::new(name, WITHHELD, source, Description::default(), 1000);
        }
        let (base, rev) = match (find_type(name, [self.version()]), self.split(name)) {
            (Err(_), Some(parts)) => parts,
            (slug, _) => {
                let slug = slug?;
                return self.records(name, &slug, &self.revision_for(&slug)?, surveys);
            }
        };
        let slug = find_type(base, [self.version()]).unwrap_or_else(|_| base.into());
        let side = |rev: &str| {
            self.aliased(rev).unwrap_or_else(|| self.view.resolve_side(rev, Some(&slug)))
        };
        match self.view.resolve_range(rev, side)? {
            Some(ends) => {
                Ok(Table { notices: self.notices(&ends)?, ..diff(name, base, &ends, surveys)? })
            }
            None if rev == "*" => self.history(name, base, surveys),
            None => {
                let revision =
                    self.aliased(rev).unwrap_or_else(|| self.view.resolve_for(rev, Some(&slug)))?;
                let version = revision.version.clone();
                let is_alias = self.aliases.iter().any(|(alias, _)| *alias == rev);
                // To a check, a type that the last release lacks had no records then.
                if is_alias && find_type(base, [&version]).is_err() {
                    let table = self.of_type(&find_type(base, [self.version()])?)?;
                    let source = Source::Records(version);
                    return Ok(Table {
                        name: name.into(),
                        source,
                        may_lack_columns: false,
                        integer_ids: None,
                        ..table
                    });
                }
                self.records(name, &find_type(base, [&version])?, &revision, surveys)
            }
        }
    }

    /// A type's name can have an `@` in it too.
    fn split<'a>(&self, name: &'a str) -> Option<(&'a str, &'a str)> {
        let mut parts = name.rmatch_indices('@').map(|(at, _)| (&name[..at], &name[at + 1..]));
        parts.find(|(base, _)| self.is_type(base)).or(name.rsplit_once('@'))
    }

    /// The revision that a `REV` names, if it starts with an alias.
    fn aliased(&self, rev: &str) -> Option<Result<Revision>> {
        let (name, steps) = rev.split_at(rev.find('~').unwrap_or(rev.len()));
        let (_, revision) = self.aliases.iter().find(|(alias, _)| *alias == name)?;
        Some(match self.view.resolve(&format!("{}{steps}", revision.commit.id)) {
            Err(Error::NoRevision(_)) => Err(Error::NoRevision(rev.into())),
            revision => revision,
        })
    }

    fn history(&self, name: &str, base: &str, surveys: bool) -> Result<Table> {
        // A type that has been removed still has a history.
        let slug = find_type(base, [self.version()]);
        let own = slug.as_deref().unwrap_or(base);
        let head = self.revision_for(own)?;
        let history = self.view.type_history(own, &head)?;
        let steps = history.steps();
        steps.iter().try_for_each(|step| step.version.check_is_whole())?;
        let slug = if steps.is_empty() { slug? } else { slug.unwrap_or_else(|_| base.into()) };
        let versions = [&head.version].into_iter().chain(steps.iter().rev().map(|it| &it.version));
        let mut columns = Columns::of(&slug, versions, &head.version)?;
        for step in steps.iter().filter(|_| surveys) {
            columns.survey(step.diff.records(&slug, None)?)?;
        }
        columns.has_all |= surveys;
        let mut retractions = self.view.retractions()?;
        retractions.retain(|it| steps.iter().any(|step| step.semver == Some(it.semver)));
        let notices = retractions.iter().map(ToString::to_string).collect();
        Ok(Table { notices, ..columns.into_table(name, &slug, Source::History(history))? })
    }

    fn records(&self, name: &str, slug: &str, revision: &Revision, surveys: bool) -> Result<Table> {
        let version = &revision.version;
        let (mut description, count) =
            (version.description(slug)?, version.type_info(slug)?.count());
        version.check_has_nothing_private_now(slug)?;
        let is_open = !lists_all(version, slug)?;
        let surveys = surveys || description.shape.columns().len() == 0;
        if is_open && surveys {
            description.shape = with_columns_of(&description.shape, &version.shape(slug)?);
        }
        let source = match description.shape.is_tabular() {
            true => Source::Records(version.clone()),
            false => Source::Wholes(version.emptied().diff(version)),
        };
        let table = Table::new(name, slug, source, description, count)?;
        let integer_ids = table
            .integer_key()
            .map(|_| self.view.integer_ids(revision, slug))
            .transpose()?
            .flatten();
        let notices = self.notices([revision])?;
        Ok(Table { may_lack_columns: is_open && !surveys, integer_ids, notices, ..table })
    }
}

fn diff(name: &str, base: &str, [old, new]: &[Revision; 2], surveys: bool) -> Result<Table> {
    let versions = [&new.version, &old.version];
    versions.iter().try_for_each(|version| version.check_is_whole())?;
    let (slug, diff) =
        (find_type(base, versions)?, old.version.diff(&new.version).following_renames());
    let mut columns = Columns::of(&slug, versions, &new.version)?;
    if surveys {
        columns.survey(diff.records(&slug, None)?)?;
    }
    columns.into_table(name, &slug, Source::Diff(diff))
}

/// The listed columns in their order, and then any others that were seen.
fn with_columns_of(listed: &Shape, seen: &Shape) -> Shape {
    let mut shape = Shape::of_columns(listed.columns().map(String::from));
    shape.absorb(seen);
    shape.take_plain_types(listed);
    shape
}

/// The columns that a type has in any of some versions.
struct Columns {
    description: Description,
    has_all: bool,
    count: u64,
}

impl Columns {
    fn of<'a>(
        slug: &str,
        versions: impl IntoIterator<Item = &'a Version>,
        names: &Version,
    ) -> Result<Self> {
        let mut columns = Self { description: Description::default(), has_all: true, count: 0 };
        let mut schemas = HashSet::new();
        for version in versions {
            let Some(info) = version.find_type(slug).filter(|it| schemas.insert(it.schema)) else {
                continue;
            };
            let renamed = version.column_map(slug, names)?.description(&version.description(slug)?);
            columns.description.absorb_columns(&renamed);
            columns.has_all &= lists_all(version, slug)?;
            columns.count = columns.count.max(info.count());
        }
        Ok(columns)
    }

    fn survey(&mut self, changes: impl Iterator<Item = Result<RecordChange>>) -> Result<()> {
        let (mut parser, place) = (Parser::default(), Place::default());
        for change in changes {
            let RecordChange { old, new, .. } = change?;
            for data in [old, new].into_iter().filter_map(|record| record?.data) {
                parser
                    .parse(&data, Rules::Stored)
                    .into_iter()
                    .for_each(|it| self.description.shape.observe(it, &place));
            }
        }
        self.has_all = true;
        Ok(())
    }

    fn into_table(self, name: &str, slug: &str, source: Source) -> Result<Table> {
        Ok(Table {
            may_lack_columns: !self.has_all,
            ..Table::new(name, slug, source, self.description, self.count)?
        })
    }
}
