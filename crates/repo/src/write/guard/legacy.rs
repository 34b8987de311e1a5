//! Makes the list of secrets for a store from before there was one, out of what its branches have.

use std::collections::BTreeSet;

use attestory_formats::Rule;
use attestory_store::{Staging, Table};

use super::id_rows;
use crate::model::{Access, Mark, Result, Secrets, id_table};
use crate::read::{Revision, View};
use crate::table::{change_entries, entries, ids_in, rows_among, rows_of};

/// The view's list of secrets. One that has to be made has its trees in `staging`.
pub(crate) fn secrets_of(view: &View, staging: &Staging) -> Result<Secrets> {
    if let Some(list) = &view.secrets {
        return Ok(list.clone());
    }
    let (mut heads, mut list) = (Vec::new(), Secrets::default());
    for id in BTreeSet::from_iter(view.branches.values().chain(view.remote_branches.values())) {
        let content = view.content_of(&view.commit(*id)?)?;
        let is_taken = content.is_some_and(|it| !(it.public_only && view.is_owners));
        heads.extend(is_taken.then(|| view.revision(*id)).transpose()?);
    }
    for head in &heads {
        // What was secret where two branches parted, and is not on the other one now, has been opened since.
        let mut others = Vec::new();
        for other in heads.iter().filter(|it| it.commit.id != head.commit.id) {
            others.extend(
                view.merge_base(head.commit.id, other.commit.id).ok().map(|base| (base, other)),
            );
        }
        let is_opened = |is_secret: &dyn Fn(&Revision) -> bool| {
            others.iter().any(|(base, other)| is_secret(base) && !is_secret(other))
        };
        for (slug, shaping) in head.shapings() {
            for rule in shaping.rules().filter(|rule| !is_opened(&|it| it.shaping(slug).has(rule)))
            {
                if let Rule::Ignore(name) = rule {
                    let mark = Mark::default().told(true);
                    list.change(slug, |it| it.ignored.extend([(name.clone(), mark)]));
                }
            }
        }
        let present = head.version.types().into_iter().map(|info| info.slug);
        let removed = head.content.private_ids.keys().chain(&head.content.private_types);
        for slug in BTreeSet::from_iter(present.chain(removed.cloned())) {
            let is_private = |it: &Revision| {
                it.content.private_types.contains(&slug)
                    || it
                        .version
                        .find_type(&slug)
                        .is_some_and(|info| info.access == Access::Private)
            };
            if is_private(head) {
                list.change(&slug, |it| {
                    it.whole = it.whole.told(it.whole.secret || !is_opened(&is_private))
                });
            } else if head.holds(&slug)? {
                let table = id_table(staging.objects(), list.of_type(&slug).marks);
                let tables = head.records(&slug)?.tables;
                for hidden in
                    [tables.private, tables.remembered].iter().filter(|it| it.tree().count > 0)
                {
                    let ids = rows_of(hidden).flat_map(|rows| {
                        let ids =
                            rows.map(|rows| rows.iter().map(|row| row.id.to_owned()).collect());
                        ids.and_then(|ids| unopened(ids, &slug, &others))
                            .map_or_else(|error| std::iter::once(Err(error)), id_rows)
                    });
                    let table = table.at(list.of_type(&slug).marks);
                    let tree =
                        change_entries(&table, staging, ids, |_, it: Mark| Ok(it.told(true)))?;
                    list.change(&slug, |it| it.marks = tree);
                }
            }
        }
    }
    for slug in Vec::from_iter(list.0.keys().cloned()) {
        let marks = id_table(staging.objects(), list.of_type(&slug).marks);
        let ids = id_rows(once_public(view, &slug, &marks)?);
        let tree = change_entries(&marks, staging, ids, |_, it: Mark| Ok(it.decided(true)))?;
        list.change(&slug, |it| it.marks = tree);
    }
    Ok(list)
}

/// The marked ids that were once public. No commit says whether a person made them private or their
/// source did, so they count as a person's. One that has always been private came so from its source.
fn once_public(view: &View, slug: &str, marks: &Table) -> Result<BTreeSet<String>> {
    let (ids, mut tables) = (entries(marks, |_: &Mark| true)?, Vec::new());
    for commit in view.commits(view.heads()?).take_while(|_| !ids.is_empty()) {
        if let Some(version) = view.held_version_of(&commit?)?
            && version.holds(slug)?
        {
            tables.push(version.table(slug, Access::Public));
        }
    }
    ids_in(rows_among(tables, ids.into_keys().collect())?)
}

/// Those of some private ids that no other branch has made public since it parted from theirs.
fn unopened(
    mut ids: BTreeSet<String>,
    slug: &str,
    others: &[(Revision, &Revision)],
) -> Result<BTreeSet<String>> {
    for (base, other) in others {
        if base.holds(slug)? && other.holds(slug)? {
            for rows in rows_among([other.version.table(slug, Access::Public)], ids.clone())? {
                for row in rows?.iter() {
                    if base.records(slug)?.slot(row.id)?.is_private() {
                        ids.remove(row.id);
                    }
                }
            }
        }
    }
    Ok(ids)
}
