//! Checks versions: every tree, record and file against its hash, and every record against its schema.

use attestory_store::{Kind, Row, Table, pipeline};
use attestory_tree::json::{Parser, Rules};
use attestory_tree::{Cursor, Hash, Schema, Subtree, Tree};
use serde_json::json;
use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::version::Version;
use super::view::View;
use crate::model::{Access, Content, Error, Result, Unit, Withholdings};

/// What a check found.
#[derive(Debug, Default)]
#[non_exhaustive]
pub struct Checked {
    /// How many commits there are.
    pub commits: u64,
    /// How many different versions.
    pub versions: u64,
    /// How many releases.
    pub releases: u64,
    /// How many different records and files are withheld.
    pub withheld: u64,
    /// What the user should know, a sentence each.
    pub notes: Vec<String>,
    /// The damage, a sentence each.
    pub problems: Vec<String>,
}

pub(crate) struct Checker {
    pub(crate) view: View,
    pub(crate) report: Checked,
    /// The nodes that have been checked, each with all else that its checks depend on.
    nodes: Recent,
    /// The public and private trees that are known to share no id.
    disjoint: HashSet<[Option<Hash>; 2]>,
    pub(crate) versions: HashSet<Hash>,
    files: Recent,
    /// The withholdings whose data should be gone by now.
    pub(crate) erased: Arc<Withholdings>,
    /// Whether it only notes the leaves that it meets, and does not read them.
    is_trusting: bool,
    /// In a check of copies, the last tree to pass each schema, by type and by whether it is the public one.
    passed: Option<HashMap<(String, Hash, bool), Tree>>,
}

/// The hashes that were seen last. Forgetting one only means checking something again.
#[derive(Default)]
struct Recent {
    newer: HashSet<Hash>,
    older: HashSet<Hash>,
}

impl Recent {
    const GENERATION: usize = 450_000;

    /// Says whether it is new.
    fn insert(&mut self, hash: Hash) -> bool {
        if self.newer.len() >= Self::GENERATION {
            self.older = std::mem::take(&mut self.newer);
        }
        self.newer.insert(hash) && !self.older.contains(&hash)
    }
}

impl View {
    pub(crate) fn checker(&self, report: Checked) -> Checker {
        let (nodes, disjoint, versions, files, erased) = Default::default();
        Checker {
            view: self.within(&self.objects.verified()),
            report,
            nodes,
            disjoint,
            versions,
            files,
            erased,
            is_trusting: false,
            passed: None,
        }
    }

    /// A checker of versions whose trees were built here from verified rows. It hashes nothing again,
    /// and validates only the records that differ from those that it has passed.
    pub(crate) fn checker_of_copies(&self) -> Checker {
        Checker {
            view: self.clone(),
            passed: Some(HashMap::new()),
            ..self.checker(Checked::default())
        }
    }
}

impl Checker {
    /// Refuses a version that breaks any rule. It is for one that no trusted key vouches for.
    pub(crate) fn require(&mut self, content: &Content) -> Result<()> {
        self.attempt(|checker| checker.version(content))?;
        self.report.problems.first().map_or(Ok(()), |problem| {
            Err(Error::damaged(content.version, format_args!("is refused: {problem}")))
        })
    }

    /// Takes a version as checked, so that later ones are read only where they differ from it.
    pub(crate) fn trust(&mut self, content: &Content) -> Result<()> {
        self.is_trusting = true;
        let noted = self.version(content);
        self.is_trusting = false;
        noted
    }

    /// Notes any refusal, such as damage, as a problem and goes on. A failure to run ends the
    /// check.
    pub(crate) fn attempt(&mut self, step: impl FnOnce(&mut Self) -> Result<()>) -> Result<()> {
        match step(self) {
            Err(error) if error.is_refusal() => {
                let problem = error.to_string();
                if !self.report.problems.contains(&problem) {
                    self.report.problems.push(problem);
                }
                Ok(())
            }
            other => other,
        }
    }

    /// Checks the trees of the list of secrets.
    pub(crate) fn secrets(&mut self) -> Result<()> {
        let tables = self.view.secrets.clone().unwrap_or_default().tables(&self.view.objects);
        tables.iter().try_for_each(|table| self.tree(&self.view.empty_version(), table, None))
    }

    pub(crate) fn version(&mut self, content: &Content) -> Result<()> {
        let Some(version) = self.view.version_if_held(content.version)? else { return Ok(()) };
        // A blind version repeats the commitment of a private set that it may no longer fit.
        let version = if content.public_only { version.public_only() } else { version };
        self.versions.insert(content.version.0);
        for table in version.all_tables(content)? {
            let is_listed =
                |slug: &&str| version.sets().iter().any(|set| set.tree(slug) == table.tree());
            let schema = table
                .slug()
                .filter(is_listed)
                .map(|slug| Ok::<_, Error>(Schema::new(version.schema(slug)?)?));
            let known_problems = self.report.problems.len();
            self.attempt(|checker| checker.tree(&version, &table, schema.transpose()?))?;
            if let Some(slug) = table.slug().filter(|_| self.report.problems.len() > known_problems)
            {
                let note = format!("the damage reaches the records of {slug}");
                self.report.notes.extend((!self.report.notes.contains(&note)).then_some(note));
            }
        }
        for info in version.types().iter().filter(|it| it.public.count.min(it.private.count) > 0) {
            if version.holds(&info.slug)?
                && self.disjoint.insert([info.public.root, info.private.root])
                && !self.is_trusting
            {
                let mut clashes = version
                    .records(&info.slug)?
                    .scan(None, |_, loaded| Ok(loaded.clashes().next().map(String::from)));
                if let Some(id) = clashes.find_map(Result::transpose).transpose()? {
                    return Err(Error::damaged(
                        format_args!("the record {} {id:?}", info.slug),
                        "is in both sets",
                    ));
                }
            }
        }
        Ok(())
    }

    fn tree(&mut self, version: &Version, table: &Table, schema: Option<Schema>) -> Result<()> {
        let (Some(passed), Some(slug), Some(own)) = (&mut self.passed, table.slug(), &schema)
        else {
            return self.leaves(version, table, schema);
        };
        let is_public = version.set(Access::Public).tree(slug) == table.tree();
        let base = table.at(passed
            .insert((slug.into(), own.hash(), is_public), table.tree())
            .unwrap_or(Tree::EMPTY));
        if self.is_trusting {
            return Ok(());
        }
        let (owner, source, erased) = (version.clone(), table.clone(), self.erased.clone());
        let check = move |_: &_, new: &attestory_store::Picks| {
            let rows = new.clone().into_rows();
            check_rows(
                &owner,
                &source,
                rows.iter().filter(Row::is_present),
                schema.as_ref(),
                &erased,
            )
        };
        base.diff_with(table, check)
            .try_for_each(|files| files?.into_iter().try_for_each(|file| self.file(version, file)))
    }

    /// Checks each leaf that it has not met.
    fn leaves(&mut self, version: &Version, table: &Table, schema: Option<Schema>) -> Result<()> {
        let (mut cursor, schema) = (Cursor::new(table, &table.tree())?, Arc::new(schema));
        let (progress, mut nodes) = (self.view.progress.clone(), std::mem::take(&mut self.nodes));
        let schema_hash = schema.as_ref().as_ref().map(Schema::hash);
        progress.start("Checking", table.tree().count, Unit::Items);
        let is_trusting = self.is_trusting;
        let mut next_leaf = || -> Result<Option<Subtree>> {
            while let Some(subtree @ Subtree { child, after, last, .. }) = cursor.peek() {
                let is_new = nodes
                    .insert(Hash::of(json!([child.hash, schema_hash, after, last]).to_string()));
                if is_new && subtree.level > 0 {
                    subtree.check_boundaries(&*subtree.open(table)?)?;
                    cursor.descend(table)?;
                    continue;
                }
                progress.advance(child.count);
                if let Some(leaf) = cursor.skip().filter(|_| is_new && !is_trusting) {
                    return Ok(Some(leaf));
                }
            }
            Ok(None)
        };
        let (owner, source, erased) = (version.clone(), table.clone(), self.erased.clone());
        let check = move |leaf: Subtree| {
            leaf.check_boundaries(&*leaf.open(&source)?)?;
            check_rows(
                &owner,
                &source,
                source.leaf(&leaf)?.rows().iter(),
                schema.as_ref().as_ref(),
                &erased,
            )
        };
        let leaves = std::iter::from_fn(|| next_leaf().transpose());
        let checked = pipeline::try_map(leaves, Table::leaf_bytes, check).try_for_each(|files| {
            self.attempt(|checker| {
                files?.into_iter().try_for_each(|file| checker.attempt(|it| it.file(version, file)))
            })
        });
        self.nodes = nodes;
        checked
    }

    fn file(&mut self, version: &Version, hash: Hash) -> Result<()> {
        let file = version.file(hash)?.ok_or_else(|| {
            Error::damaged(Kind::File.key(hash), "is referenced, and is not in the version")
        })?;
        if self.erased.find(&hash).is_some() && self.view.objects.contains(&Kind::File.key(hash))? {
            return Err(Error::file_still_stored(hash));
        }
        match self.files.insert(hash).then(|| version.read_file(&file)) {
            None | Some(Err(Error::Withheld { .. } | Error::NotHeld(_))) => Ok(()),
            Some(parts) => parts?.try_for_each(|part| part.map(drop)),
        }
    }
}

/// Gives the files that the rows list or reference.
fn check_rows<'a>(
    version: &Version,
    table: &Table,
    rows: impl Iterator<Item = Row<'a>>,
    schema: Option<&Schema>,
    erased: &Withholdings,
) -> Result<Vec<Hash>> {
    let (mut parser, mut files) = (Parser::default(), Vec::new());
    for row in rows {
        let Some(slug) = table.slug() else {
            files.push(table.identity(row).0);
            continue;
        };
        files.extend(row.files());
        if erased.stub_for(slug, row).is_some() && table.data(row)?.is_some() {
            return Err(Error::still_stored(slug, row.id));
        }
        if let Some((data, schema)) = version.data(table, row)?.zip(schema)
            && let Ok(Err(violation)) =
                parser.parse(&data, Rules::Stored).map(|json| schema.validate(json))
        {
            return Err(Error::damaged(
                format_args!("the record {slug} {:?}", row.id),
                format_args!("fails its schema: {violation}"),
            ));
        }
    }
    Ok(files)
}
