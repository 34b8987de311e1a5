//! Gives a stored column another type. Where that changes records' ids, the commit links them.

use std::collections::{HashMap, HashSet};

use attestory_formats::advice::step;
use attestory_formats::{ColumnReader, Fault, Key, Place, Problems, ReadOptions, Wanted, advise};
use attestory_tree::Schema;
use attestory_tree::json::{Parser, Rules, canonical};
use serde_json::Value;

use super::draft::{Author, Edited};
use super::editor::{Editor, RecordEdit};
use crate::model::{Access, Error, Result, retry, value_of};
use crate::read::{DataSet, Version};

/// A record that is not withheld.
struct Stored {
    id: String,
    data: Value,
    is_private: bool,
}

fn records(version: &Version, slug: &str) -> Result<impl Iterator<Item = Result<Stored>>> {
    Ok(version.list_records(slug, None)?.filter_map(|record| {
        let stored = |it: crate::read::Record| {
            Some(Stored {
                data: value_of(&it.data?),
                id: it.id,
                is_private: it.access == Access::Private,
            })
        };
        record.map(stored).transpose()
    }))
}

fn place(slug: &str, id: &str) -> Place {
    Place::new(&format!("{slug} {id:?}").into(), 0)
}

/// `options` can say how the column's numbers or dates are written.
pub(crate) fn set_column_type(
    data_set: &DataSet,
    slug: &str,
    name: &str,
    wanted: Wanted,
    options: &ReadOptions,
    author: &Author,
) -> Result<Edited> {
    retry(|| {
        let mut editor = Editor::new(data_set)?;
        let version = editor.revision().version.clone();
        let mut description = version.description(slug)?;
        if !description.shape.has(name) {
            let known = description.shape.columns().map(String::from).collect();
            return Err(Error::NoColumn { slug: slug.into(), name: name.into(), known });
        } else if !description.inferred {
            let fault =
                Fault::new("schema", "its schema was set, and says what type each column has");
            let fault = fault.remedy(advise!(
                "run {} first, and set a schema again afterwards",
                step("infer_schema").on(slug)
            ));
            return Err(Error::Refused(
                [fault.at(Place::new(&slug.into(), 0))].into_iter().collect(),
            ));
        }
        let is_key = description.key.involves(name);
        let mut reader = ColumnReader::new(name, wanted, is_key);
        for record in records(&version, slug)? {
            let Stored { id, data, .. } = record?;
            reader.weigh(&data[name], || place(slug, &id));
        }
        reader
            .settle(options)
            .map_err(|problem| Error::Refused([problem].into_iter().collect()))?;

        let origin = description.origins.get(name).map_or(name, String::as_str).to_owned();
        description.retype(name, wanted.kind());
        editor.prepare(|draft| {
            reader.teach(draft.rules.habits.entry(slug.into()).or_default(), &origin);
            // The records fit the new schema once the edits below have been made.
            draft.types.typed.insert(slug.into());
            draft.types.set_schema(slug, &Schema::new(description.to_schema())?)
        })?;
        let mut conversion =
            Conversion { slug, name, key: &description.key, is_key, reader, ids: HashMap::new() };
        let (edits, mut problems) = (conversion.edits(&version)?, Problems::default());
        let edits = edits.filter_map(|edit| match edit {
            Err(Error::Refused(found)) => {
                problems.absorb(found);
                None
            }
            edit => Some(edit),
        });
        let applied = editor.apply(edits);
        problems.into_result()?;
        applied?;
        editor.commit_as(author, &format!("In {slug}, give {name} the type {}", wanted.kind()))
    })
}

struct Conversion<'a> {
    slug: &'a str,
    name: &'a str,
    key: &'a Key,
    is_key: bool,
    reader: ColumnReader,
    /// Where ids can change, each new one with the old.
    ids: HashMap<String, String>,
}

impl Conversion<'_> {
    /// The edit of each record that changes, and then the removal of each id that none has any more.
    fn edits(&mut self, version: &Version) -> Result<impl Iterator<Item = Result<RecordEdit>>> {
        let (mut records, mut removals) = (records(version, self.slug)?, None);
        Ok(std::iter::from_fn(move || {
            for record in records.by_ref() {
                if let Some(edit) = record.and_then(|it| self.edit(it)).transpose() {
                    return Some(edit);
                }
            }
            let unused = || {
                Vec::from_iter(
                    HashSet::<_>::from_iter(self.ids.values())
                        .into_iter()
                        .filter(|id| !self.ids.contains_key(*id))
                        .cloned(),
                )
            };
            let id = removals.get_or_insert_with(unused).pop()?;
            Some(Ok(RecordEdit { slug: self.slug.into(), id, ..RecordEdit::default() }))
        }))
    }

    fn edit(
        &mut self,
        Stored { id: old_id, mut data, is_private }: Stored,
    ) -> Result<Option<RecordEdit>> {
        let (slug, before) = (self.slug, canonical(&data));
        let refusal =
            |fault: Fault| Error::Refused([fault.at(place(slug, &old_id))].into_iter().collect());
        if let Some((members, cell)) =
            data.as_object_mut().and_then(|it| it.remove(self.name).map(|cell| (it, cell)))
        {
            members
                .extend(self.reader.read(&cell).map_err(refusal)?.map(|it| (self.name.into(), it)));
        }
        let data = canonical(&data);
        let id = self.new_id(&data, &old_id).map_err(refusal)?;
        let former_id = Some(old_id).filter(|old| *old != id);
        let is_same = data == before && former_id.is_none();
        Ok((!is_same).then(|| RecordEdit {
            slug: slug.into(),
            id,
            data: Some(data),
            private: is_private.then_some(true),
            former_id,
        }))
    }

    fn new_id(&mut self, data: &str, old_id: &str) -> Result<String, Fault> {
        let id = match self.key {
            Key::Keyless => {
                let first = Key::keyless_id(data);
                let repeats = (2..).map(|number| Key::repeat_id(&first, number));
                [first.clone()]
                    .into_iter()
                    .chain(repeats)
                    .find(|id| !self.ids.contains_key(id))
                    .unwrap_or(first)
            }
            key if self.is_key => key
                .id_of(Parser::default().parse(data, Rules::Stored)?)
                .transpose()?
                .unwrap_or_default(),
            _ => return Ok(old_id.into()),
        };
        match self.ids.insert(id.clone(), old_id.into()) {
            Some(other) => Err(Fault::new(
                "duplicate_id",
                format!("it and {other:?} would both have the id {id:?}"),
            )
            .hint("remove one, or give it another key")),
            None => Ok(id),
        }
    }
}
