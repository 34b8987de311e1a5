//! Puts each file of a draft in the sets whose records reference it (Underlay §9).

use std::collections::{BTreeMap, BTreeSet};

use attestory_store::{Kind, Row, Staging, Stub, Table};
use attestory_tree::json::canonical;
use attestory_tree::{Hash, Tree, VersionHash};
use serde_json::json;

use super::Draft;
use crate::model::{Access, Error, Result, Trees};
use crate::read::{REFERENCES, Version, View};
use crate::table::{Records, ReferenceChanges, References, SlotChange};

/// How a draft's files differ from its base's.
#[derive(Default)]
pub(crate) struct FileChanges {
    pub(super) references: ReferenceChanges,
    /// Files to declare, with their sizes, and to declare no longer.
    pub(crate) declarations: BTreeMap<Hash, Option<u64>>,
}

impl FileChanges {
    pub(crate) fn newly_referenced(&self) -> BTreeSet<Hash> {
        self.references
            .counts
            .iter()
            .filter(|(_, steps)| steps.public > 0 || steps.private > 0)
            .map(|(&file, _)| file)
            .collect()
    }
}

pub(super) struct FileTrees {
    pub(super) public: Tree,
    pub(super) private: Tree,
    pub(super) declared: Tree,
    pub(super) counts: Option<Tree>,
}

pub(super) fn stage_reference_counts(
    staging: &Staging,
    version: VersionHash,
    counts: Option<Tree>,
) -> Result<()> {
    counts.map_or(Ok(()), |tree| {
        Ok(staging.put(Kind::References.key(version.0), canonical(&json!(tree)).as_bytes())?)
    })
}

pub(super) fn update_files(draft: &mut Draft) -> Result<FileTrees> {
    let (base, mut changes) =
        (draft.base.version.clone(), std::mem::take(&mut draft.files.references));
    let [public, private] = Access::BOTH.map(|access| base.file_table(access));
    let (declared, stored) = (public.at(draft.base.content.declared), base.reference_table()?);
    changes.counts.retain(|_, steps| *steps != References::default());
    let files_of = |version: &Version| version.sets().map(|set| set.files);
    let has_other_files = !draft.types.unread.is_empty()
        && draft.other_side.as_ref().is_some_and(|other| files_of(other) != files_of(&base));
    if changes.counts.is_empty() && draft.files.declarations.is_empty() && !has_other_files {
        let counts = stored.filter(|_| draft.types.unread.is_empty()).map(|table| table.tree());
        return Ok(FileTrees {
            public: public.tree(),
            private: private.tree(),
            declared: declared.tree(),
            counts,
        });
    }
    if stored.is_none() {
        changes
            .absorb(draft.view.or_borrowing(|view| base.within(&view.objects).count_references())?);
    }
    for slug in &draft.types.unread {
        changes.absorb(draft.view.or_borrowing(|view| changed_references(draft, slug, view))?);
    }
    changes.counts.retain(|_, steps| stored.is_none() || *steps != References::default());
    let counts = stored.unwrap_or_else(|| Table::records(&base.objects, REFERENCES, Tree::EMPTY));
    for &file in draft.files.declarations.keys() {
        changes.counts.entry(file).or_default();
    }

    let writer = |table: &Table| table.writer(&draft.staging);
    let (mut in_public, mut in_private) = (writer(&public)?, writer(&private)?);
    let (mut in_declared, mut in_counts) = (writer(&declared)?, writer(&counts)?);
    for (file, steps) in changes.counts {
        let id = file.to_string();
        let mut references = References::parse(&counts.get(&id)?.unwrap_or_default());
        references += steps;
        let is_declared = match draft.files.declarations.get(&file) {
            Some(size) => size.is_some(),
            None => declared.get(&id)?.is_some(),
        };
        let (is_public, is_private) =
            (references.public > 0, references.private > 0 || is_declared);
        let mut stub = String::new();
        if is_public || is_private {
            let missing = || Error::MissingFile {
                record: changes.referrers.get(&file).cloned().unwrap_or_default(),
                hash: file,
            };
            stub = Stub::new(file, file_size(draft, file)?.ok_or_else(missing)?).to_string();
        }
        let row = |is_there| Row::new(&id, if is_there { &stub } else { "" });
        in_public.apply(row(is_public))?;
        in_private.apply(row(is_private))?;
        in_declared.apply(row(is_declared))?;
        in_counts.apply(Row::new(&id, &references.body()))?;
    }
    Ok(FileTrees {
        public: in_public.finish()?,
        private: in_private.finish()?,
        declared: in_declared.finish()?,
        counts: Some(in_counts.finish()?),
    })
}

/// How the references of a type's records differ between the base and the draft.
fn changed_references(draft: &Draft, slug: &str, view: &View) -> Result<ReferenceChanges> {
    let old = draft.base.version.within(&view.objects).records(slug)?;
    let Trees { public, private, .. } = draft.types.trees(slug);
    let mut changes = ReferenceChanges::default();
    for change in old.changes(
        &Records::new(&view.objects, slug, Trees { public, private, remembered: Tree::EMPTY })?,
        None,
    ) {
        let SlotChange { id, old, new } = change?;
        changes.replace(slug, &id, old.borrowed(), new.borrowed());
    }
    Ok(changes)
}

/// The size of a file, if it is held, or is withheld and was in a version.
pub(crate) fn file_size(draft: &Draft, file: Hash) -> Result<Option<u64>> {
    if let Some(&Some(size)) = draft.files.declarations.get(&file) {
        return Ok(Some(size));
    }
    for version in draft.other_side.iter().chain([&draft.base.version]) {
        if let Some(entry) = version.file(file)? {
            return Ok(Some(entry.size));
        }
    }
    let key = Kind::File.key(file);
    if draft.view.objects.contains(&key)? {
        return Ok(Some(
            draft.view.objects.stream(key).map(|part| Ok(part?.len() as u64)).sum::<Result<_>>()?,
        ));
    }
    let is_withheld = draft.view.withholdings.get()?.find(&file).is_some();
    for commit in draft.view.commits(draft.view.heads()?).take_while(|_| is_withheld) {
        if let Some(version) = draft.view.held_version_of(&commit?)?
            && let Some(entry) = version.file(file)?
        {
            return Ok(Some(entry.size));
        }
    }
    Ok(None)
}
