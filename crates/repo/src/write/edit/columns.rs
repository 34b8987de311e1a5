//! Renaming and dropping a type's columns.

use attestory_formats::advice::setting;
use attestory_formats::{ColumnMap, Description, Fault, Key, Place, Rule, Shape, Shaping, advise};
use attestory_store::Row;
use attestory_tree::Schema;
use attestory_tree::record::check_size;

use super::change_schema;
use crate::model::Check;
use crate::model::{Error, Result, RowKey, Unit};
use crate::read::DataSet;
use crate::table::{Batch, Changes, Coverage, Slot};
use crate::write::draft::{Author, Draft, Edited, Then, edit_by_hand};
use crate::write::guard::Intake;

/// A reference follows its column. A query is the user's text, so it can only be pointed out.
fn rename_in_checks(draft: &mut Draft, slug: &str, map: &ColumnMap) {
    for (name, check) in &mut draft.rules.checks {
        match check {
            Check::References { child, column, .. } if child == slug => {
                *column = map.name_for(column).unwrap_or(column).into();
            }
            Check::Sql(query) if map.renames().any(|(old, _)| query.contains(old)) => {
                draft
                    .report
                    .notes
                    .push(format!("the query of the check {name} may have the old name").into());
            }
            _ => {}
        }
    }
}

/// Gives a type's records their columns' new names. Each keeps its id and its set.
pub(crate) fn map_columns(
    draft: &mut Draft,
    slug: &str,
    map: &ColumnMap,
    key: &RowKey,
) -> Result<()> {
    let (records, intake) = (draft.records(slug)?, Intake::new(draft, |_| key.clone())?);
    let (version, map) = (draft.base.version.clone(), map.clone());
    draft.view.progress.start("Writing", records.count(), Unit::Items);
    let none = std::iter::empty::<Result<Batch<()>>>();
    let changes = records.compare(none, Coverage::Whole, move |records, loaded, _| {
        let (mut changes, slug) = (Changes::default(), records.slug());
        for (id, old) in loaded.slots() {
            let Slot::Held(access, body) = old else { continue };
            let Some(data) = version.data(records.table(), Row::new(id, body))? else {
                continue;
            };
            let data = map.data(&data);
            check_size(id, slug, &data)
                .map_err(|error| refusal(&format!("{slug} {id:?}"), error.into()))?;
            let stub = intake.stub(slug, id, &data)?;
            changes.set(records, id, old, Slot::Held(access, stub.as_deref().unwrap_or(&data)));
        }
        Ok(changes)
    });
    draft.write(slug, changes).map(drop)
}

/// `changes` has each column's name, and its new one unless it is to go.
fn change_columns(
    draft: &mut Draft,
    slug: &str,
    changes: &[(String, Option<String>)],
) -> Result<()> {
    let (old, mut schema) =
        (draft.base.version.table_description(slug)?, draft.base.version.schema(slug)?);
    let map = ColumnMap::from_iter(changes.iter().cloned());
    check_changes(slug, &old, changes, &map)?;
    check_identity_stays(draft, slug, changes)?;
    if !old.inferred {
        // A schema that was set need not list every column, and a rename is kept with the name.
        let mut listed = Description::of(&schema);
        listed.shape = Shape::of_columns(old.shape.columns().map(String::from));
        schema = listed.annotate(schema);
    }
    map_columns(draft, slug, &map, &RowKey(map.key(&old.key)))?;
    let schema = Schema::new(map.schema(&schema))?;
    if old.inferred {
        draft.types.set_schema(slug, &schema)
    } else {
        change_schema(draft, slug, schema.into())
    }
}

/// A withheld row is recognised by the names of its key's columns, under whichever key it comes back.
fn check_identity_stays(
    draft: &Draft,
    slug: &str,
    changes: &[(String, Option<String>)],
) -> Result<()> {
    let withholdings = draft.view.withholdings.get()?;
    let keys = withholdings.of_type(slug).filter_map(|it| it.key.as_ref());
    let is_renamed = |name: &&String| {
        changes.iter().any(|(old, new)| new.as_ref().is_some_and(|new| [old, new].contains(name)))
    };
    let Some(name) = keys.flat_map(|key| key.0.columns()).find(is_renamed) else {
        return Ok(());
    };
    let problem = format!(
        "withheld records are recognised by {name:?} if they come back, so that name must stay as it is"
    );
    Err(refusal(slug, Fault::new("key", problem)))
}

fn refusal(subject: &str, fault: Fault) -> Error {
    Error::Refused([fault.at(Place::new(&subject.into(), 0))].into_iter().collect())
}

fn check_changes(
    slug: &str,
    old: &Description,
    changes: &[(String, Option<String>)],
    map: &ColumnMap,
) -> Result<()> {
    let refuse = |fault| Err(refusal(slug, fault));
    if old.key == Key::Keyless {
        let fault = Fault::new("key", "it has no key, so a row's id would change with its columns");
        let (rename, ignore) = (setting("rename").of("OLD=NEW"), setting("ignore").of("COL"));
        return refuse(fault.remedy(advise!("import it again with {} or {}", rename, ignore)));
    }
    let names = Vec::from_iter(old.shape.columns().filter_map(|it| map.name_for(it)));
    for (name, new) in changes {
        let is_twice = changes.iter().filter(|(other, _)| other == name).count() > 1;
        let is_taken = |new: &String| {
            names.iter().filter(|it| *it == new).count() > 1
                || old.private_column.as_ref() == Some(new)
        };
        let problem = match new {
            _ if !old.shape.has(name) => {
                let known = old.shape.columns().map(String::from).collect();
                return Err(Error::NoColumn { slug: slug.into(), name: name.clone(), known });
            }
            _ if is_twice => format!("{name:?} is named twice"),
            None if old.key.involves(name) => format!("{name:?} is in its key"),
            Some(new) if new.is_empty() || new.trim() != new => {
                format!("the name {new:?} is empty, or has spaces around it")
            }
            Some(new) if is_taken(new) => format!("it would have two columns called {new:?}"),
            _ => continue,
        };
        return refuse(Fault::new("column", problem));
    }
    Ok(())
}

pub(crate) fn rename_columns(
    data_set: &DataSet,
    slug: &str,
    renames: &[(String, String)],
    author: &Author,
) -> Result<Edited> {
    let changes = Vec::from_iter(renames.iter().map(|(old, new)| (old.clone(), Some(new.clone()))));
    edit_by_hand(data_set, author, |draft| {
        change_columns(draft, slug, &changes)?;
        let (mut shaping, map) = (draft.rules.shaping(slug), changes.iter().cloned().collect());
        let unclear =
            shaping.follow(&map, &draft.types.description(slug)?.unwrap_or_default().shape);
        if let Some((_, name)) = renames
            .iter()
            .find(|(old, new)| shaping.ignores(new) && !draft.rules.shaping(slug).ignores(old))
        {
            let fault = Fault::new("column", format!("it leaves out any column called {name:?}"));
            let undo = Shaping::forgetting(slug, name);
            return Err(refusal(
                slug,
                fault.remedy(advise!("choose another name, or run {}", undo)),
            ));
        }
        draft.rules.set_shaping(slug, shaping);
        for name in unclear {
            let fact = format!(
                "a source's column {name:?} will be read as the one that has that name now"
            );
            draft.report.notes.push(advise!(
                "{}; if it is not, import it with {}",
                fact,
                setting("rename")
            ));
        }
        rename_in_checks(draft, slug, &map);
        let pairs = Vec::from_iter(renames.iter().map(|(old, new)| format!("{old} to {new}")));
        Then::commit(format!("In {slug}, rename {}", pairs.join(", ")))
    })
}

pub(crate) fn drop_columns(
    data_set: &DataSet,
    slug: &str,
    names: &[String],
    author: &Author,
) -> Result<Edited> {
    let changes = Vec::from_iter(names.iter().map(|name| (name.clone(), None)));
    edit_by_hand(data_set, author, |draft| {
        change_columns(draft, slug, &changes)?;
        // A rule matches any letter case, so it cannot leave out just one of `name` and `Name`.
        let kept = draft.types.description(slug)?.unwrap_or_default().shape;
        let mut shaping = draft.rules.shaping(slug);
        shaping.extend(names.iter().cloned().map(Rule::Ignore));
        if kept.columns().any(|it| shaping.ignores(it)) {
            draft
                .report
                .notes
                .push("an import that has what was dropped will bring it back".into());
        } else {
            draft.rules.set_shaping(slug, shaping);
            let undo = Shaping::forgetting(slug, if let [only] = names { only } else { "COL" });
            draft.report.notes.push(advise!("later imports leave it out too, until {}", undo));
        }
        draft.links.entry(slug.into()).or_default().drops_columns = true;
        Then::commit(format!("In {slug}, drop {}", names.join(", ")))
    })
}
