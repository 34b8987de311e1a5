//! Checks versions: every tree, record and file against its hash, and every record against its schema.

use attestory_store::{Kind, Table, pipeline};
use attestory_tree::json::{Parser, Rules};
use attestory_tree::{Cursor, Hash, Schema, Subtree};
use std::collections::HashSet;
use std::sync::Arc;

use super::version::Version;
use super::view::View;
use crate::model::{Content, Error, Result, Unit, Withholdings};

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
    nodes: HashSet<CheckedNode>,
    /// The public and private trees that are known to share no id.
    disjoint: HashSet<[Option<Hash>; 2]>,
    pub(crate) versions: HashSet<Hash>,
    files: HashSet<Hash>,
    /// The withholdings whose data should be gone by now.
    pub(crate) erased: Arc<Withholdings>,
}

/// A node, with all else that its checks depend on.
#[derive(PartialEq, Eq, Hash)]
struct CheckedNode {
    hash: Hash,
    schema: Option<Hash>,
    after: Option<String>,
    is_last: bool,
}

impl View {
    /// Refuses a version that breaks any rule. It is for one that no trusted key vouches for.
    pub(crate) fn check_version(&self, content: &Content) -> Result<()> {
        let mut checker = self.checker(Checked::default());
        checker.attempt(|checker| checker.version(content))?;
        let problem = checker.report.problems.into_iter().next();
        problem.map_or(Ok(()), |problem| {
            Err(Error::damaged(content.version, format_args!("is refused: {problem}")))
        })
    }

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
        }
    }
}

impl Checker {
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
        let (mut cursor, mut leaves) = (Cursor::new(table, &table.tree())?, Vec::new());
        let schema_hash = schema.as_ref().map(Schema::hash);
        while let Some(subtree) = cursor.peek() {
            let is_new = self.nodes.insert(CheckedNode {
                hash: subtree.child.hash,
                schema: schema_hash,
                after: subtree.after.clone(),
                is_last: subtree.last,
            });
            if is_new && subtree.level > 0 {
                subtree.check_boundaries(&*subtree.open(table)?)?;
                cursor.descend(table)?;
            } else {
                leaves.extend(cursor.skip().filter(|_| is_new));
            }
        }
        let counts = Vec::from_iter(leaves.iter().map(|leaf| leaf.child.count));
        self.view.progress.start("Checking", counts.iter().sum(), Unit::Items);
        let (owner, table, schema) = (version.clone(), table.clone(), Arc::new(schema));
        let erased = self.erased.clone();
        let check = move |leaf: Subtree| {
            check_leaf(&owner, &table, &leaf, schema.as_ref().as_ref(), &erased)
        };
        for (files, count) in
            pipeline::try_map(leaves.into_iter().map(Ok), Table::leaf_bytes, check).zip(counts)
        {
            self.view.progress.advance(count);
            self.attempt(|checker| {
                files?.into_iter().try_for_each(|file| checker.attempt(|it| it.file(version, file)))
            })?;
        }
        Ok(())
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

/// Gives the files that the leaf lists or references.
fn check_leaf(
    version: &Version,
    table: &Table,
    place: &Subtree,
    schema: Option<&Schema>,
    erased: &Withholdings,
) -> Result<Vec<Hash>> {
    place.check_boundaries(&*place.open(table)?)?;
    let (leaf, mut parser, mut files) = (table.leaf(place)?, Parser::default(), Vec::new());

    for row in leaf.rows().iter() {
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
