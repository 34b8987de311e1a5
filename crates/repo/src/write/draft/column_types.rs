//! Keeps the types that a schema has for its columns true of its records, whatever has changed those.

use std::collections::BTreeMap;

use attestory_formats::advice::setting;
use attestory_formats::{Description, Fault, Place, advise};
use attestory_store::Row;
use attestory_tree::Schema;

use super::Draft;
use crate::model::{Error, Result, Trees, value_of};
use crate::read::load_schema;
use crate::table::{Records, rows_of};
use crate::write::guard::Origin;

/// Widens each column's type until it holds the column's values. If none can, an edit is refused. A
/// merge or a revert has no value to refuse, so there the column goes by its JSON from then on.
pub(super) fn widen_types(draft: &mut Draft) -> Result<()> {
    widen_each_type(draft)?;
    draft.changed_types()?.iter().try_for_each(|slug| check_ids_keep_their_spelling(draft, slug))
}

/// A long decimal is spelled with all its type's decimals, so more of those would give its record another id.
fn check_ids_keep_their_spelling(draft: &Draft, slug: &str) -> Result<()> {
    let (Some(new), Some(_)) = (draft.types.description(slug)?, draft.base.version.find_type(slug))
    else {
        return Ok(());
    };
    let old = draft.base.version.description(slug)?;
    for name in new.key.columns().iter().filter(|name| new.has_text(name)) {
        let mut kind = new.receiving_kind(name);
        if !kind.plain().is_some_and(|it| it.is_numeric()) || kind == old.receiving_kind(name) {
            continue;
        }
        let records = draft.records(slug)?;
        for rows in [&records.tables.public, &records.tables.private].into_iter().flat_map(rows_of)
        {
            for row in rows?.iter() {
                let data = draft.base.version.data(records.table(), row)?;
                let own = data.map(|it| value_of(&it)[name].clone()).unwrap_or_default();
                let mut spelled = own.clone();
                if own.is_string() && kind.take(&mut spelled).is_some() && spelled != own {
                    let fault = Fault::new(
                        "type_change",
                        format!("the key would become {kind}, which gives this record another id"),
                    )
                    .in_column(name)
                    .remedy(advise!("import the whole table with {}", setting("retype").of(name)));
                    let place = Place::new(&format!("{slug} {:?}", row.id).into(), 0);
                    return Err(Error::Refused([fault.at(place)].into_iter().collect()));
                }
            }
        }
    }
    Ok(())
}

fn widen_each_type(draft: &mut Draft) -> Result<()> {
    for slug in Vec::from_iter(draft.types.slugs().cloned()) {
        let Some(state) = draft.types.get(&slug) else { continue };
        let (before, trees) = (draft.base.version.find_type(&slug), draft.types.trees(&slug));
        let is_same = before.as_ref().is_some_and(|it| {
            (it.schema, it.public, it.private) == (state.schema, trees.public, trees.private)
        });
        if is_same || draft.types.unread.contains(&slug) || draft.types.typed.contains(&slug) {
            continue;
        }
        let schema = load_schema(&draft.view.objects, state.schema)?;
        let mut description = Description::of(&schema);
        let old =
            before.map(|_| draft.base.version.description(&slug)).transpose()?.unwrap_or_default();
        let (given, mut checked) = (description.kept.clone(), old.kept.clone());
        // A wider type can lose some of its range, so every record is read after any change.
        let mut is_whole = description.kept != checked;
        while !description.kept.is_empty() {
            checked.clone_from(&description.kept);
            let nothing = Records::new(&draft.view.objects, &slug, Trees::default())?;
            let known = if is_whole { nothing } else { draft.base.records(&slug)? };
            for (name, id) in admit_changes(draft, &mut description, &known)? {
                give_up_type(draft, &mut description, [&slug, &name, &id], old.has_values(&name))?;
            }
            is_whole = true;
            if description.kept == checked {
                break;
            }
        }
        for (name, new) in
            description.kept.clone().into_iter().filter(|(name, it)| given.get(name) != Some(it))
        {
            let change = if given[&name].kind == new.kind {
                "has a new category, and so no order".into()
            } else {
                format!("is now {}", new.kind)
            };
            draft.report.notes.push(format!("the column {name:?} of {slug} {change}").into());
            description.set_type(&name, new);
        }
        if description.kept != given {
            let schema = if description.inferred {
                description.to_schema()
            } else {
                description.annotate(schema)
            };
            draft.types.set_schema(&slug, &Schema::new(schema)?)?;
        }
    }
    Ok(())
}

/// Widens the types for the records that differ from the `known` ones. Gives each column whose type
/// cannot hold a value, with that record's id.
fn admit_changes(
    draft: &Draft,
    description: &mut Description,
    known: &Records,
) -> Result<BTreeMap<String, String>> {
    let (now, mut misfits) = (draft.records(known.slug())?, BTreeMap::new());
    for change in known.changes(&now, None) {
        let change = change?;
        let Some(body) = change.new.borrowed().body() else { continue };
        let Some(data) = draft.base.version.data(now.table(), Row::new(&change.id, body))? else {
            continue;
        };
        let data = value_of(&data);
        for (name, column) in &mut description.kept {
            if column.admit(&data[name]).is_none() {
                misfits.entry(name.clone()).or_insert_with(|| change.id.clone());
            }
        }
    }
    Ok(misfits)
}

fn give_up_type(
    draft: &mut Draft,
    description: &mut Description,
    [slug, name, id]: [&str; 3],
    had_values: bool,
) -> Result<()> {
    description.kept.remove(name);
    let is_edit =
        matches!(draft.guard.origin, Origin::Source | Origin::Person) && draft.other_side.is_none();
    if is_edit && description.inferred && had_values {
        let fault =
            Fault::new("type_change", "no one type holds both this value and the column's others")
                .in_column(name);
        let fault = fault.remedy(advise!(
            "correct one of them, or import the column as text with {}",
            setting("text").of(name)
        ));
        return Err(Error::Refused(
            [fault.at(Place::new(&format!("{slug} {id:?}").into(), 0))].into_iter().collect(),
        ));
    }
    let note = format!(
        "the column {name:?} of {slug} now has a value that its Arrow type cannot hold, so it has lost that type"
    );
    draft.report.notes.push(note.into());
    Ok(())
}
