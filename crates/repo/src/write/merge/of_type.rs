//! Merges one type: its key, its records, and then its schema.

use std::sync::Arc;

use attestory_formats::{Description, Key, Reconciliation};
use attestory_store::Row;
use attestory_tree::json::{Parser, Rules};
use attestory_tree::{Schema, Tree};
use serde_json::Value;

use super::conflict::{Conflict, ConflictKind};
use super::record::RecordMerge;
use super::schema::{MergedSchema, merge_schemas};
use super::{Report, Terms};
use crate::model::{Access, Result, RowKey, Unit, merge_flag};
use crate::read::{Revision, TypeInfo};
use crate::table::{BATCH_BYTES, Changes, Coverage, Records, Slot, batches};
use crate::write::edit::Draft;

/// Each array has the base's, ours and theirs.
pub(super) struct TypeMerge<'a> {
    draft: &'a mut Draft,
    terms: &'a Arc<Terms>,
    report: &'a mut Report<'a>,
    slug: &'a str,
    infos: [Option<TypeInfo>; 3],
    schemas: [Option<Value>; 3],
    descriptions: [Description; 3],
    records: [Records; 3],
    /// The key that the merged records will have.
    key: RowKey,
}

impl<'a> TypeMerge<'a> {
    pub(super) fn new(
        draft: &'a mut Draft,
        terms: &'a Arc<Terms>,
        report: &'a mut Report<'a>,
        slug: &'a str,
        sides: [&Revision; 3],
    ) -> Result<Self> {
        let infos = sides.map(|side| side.version.find_type(slug));
        let [a, b, c] = sides.map(|side| {
            side.version.find_type(slug).map(|_| side.version.schema(slug)).transpose()
        });
        let schemas = [a?, b?, c?];
        let descriptions =
            schemas.each_ref().map(|it| it.as_ref().map(Description::of).unwrap_or_default());
        let [a, b, c] = sides.map(|side| side.records(slug));
        Ok(Self {
            draft,
            terms,
            report,
            slug,
            schemas,
            key: RowKey(descriptions[if infos[2] == infos[0] { 1 } else { 2 }].key.clone()),
            descriptions,
            records: [a?, b?, c?],
            infos,
        })
    }

    pub(super) fn run(mut self) -> Result<()> {
        let [base, ours, theirs] = &self.infos;
        if self.terms.is_blind
            && base.is_none()
            && theirs.is_some()
            && self.draft.is_private_type(self.slug)
        {
            return self.take_one_side("it is private here, and the other side could not see that");
        }
        let both_changed = ours != base && theirs != base && ours != theirs;
        match (ours, theirs) {
            _ if !both_changed => {}
            (None, _) => return self.take_one_side("ours removed it, and theirs changed it"),
            (_, None) => return self.take_one_side("ours changed it, and theirs removed it"),
            _ => return self.combine(),
        }
        let changed = if theirs == base { 1 } else { 2 };
        self.merge_records()?;
        self.conclude(self.schemas[changed].clone(), self.is_private())
    }

    /// Merges a type that both sides have changed.
    fn combine(&mut self) -> Result<()> {
        let choice = self.terms.choice(ConflictKind::Schema, self.slug);
        let keys = self.descriptions.each_ref().map(|it| it.key.clone());
        let key = match choice.and_then(|choice| choice.pick(keys.clone())) {
            Some(key) => key,
            None if keys[1] == keys[2] => keys[1].clone(),
            None => {
                return self.conflict(
                    ConflictKind::Schema,
                    "the sides have different keys",
                    vec![path(["x-attestory", "key"])],
                );
            }
        };
        let [ours, theirs] = [1, 2].map(|side| self.descriptions[side].shape.paths());
        if key == Key::Keyless && ours != theirs {
            return self.take_one_side(
                "the sides have different columns, and no key to match their rows by",
            );
        }
        if !self.rekey(&key)? {
            return self
                .take_one_side("the chosen key does not identify every record on both sides");
        }

        let are_records_settled = self.merge_records()?;
        if key == Key::Keyless {
            self.draft.renumber_repeats(&self.records[0])?;
            let note =
                format!("{} has no key, so a row that both sides edited is there twice", self.slug);
            self.draft.notes.push(note.into());
        }
        let schemas = self.schemas.each_ref().map(|it| it.as_ref().unwrap_or(&Value::Null));
        let schema = match merge_schemas(schemas, &self.descriptions, choice) {
            MergedSchema::Open(fields) => {
                return self.conflict(ConflictKind::Schema, "both sides changed it", fields);
            }
            MergedSchema::Enforced(schema) if are_records_settled => {
                self.validate(&schema).map(|()| schema)?
            }
            MergedSchema::Enforced(schema) => schema,
            MergedSchema::Inferred(mut merged) => {
                if are_records_settled {
                    self.follow_records(&mut merged)?;
                }
                let clashes =
                    Vec::from_iter(merged.clashes().iter().map(|name| path(["properties", name])));
                if choice.is_none() && !clashes.is_empty() {
                    return self.conflict(
                        ConflictKind::Schema,
                        "the sides give a column different types",
                        clashes,
                    );
                }
                merged.description().to_schema()
            }
        };
        self.conclude(Some(schema), self.is_private())
    }

    fn conflict(
        &mut self,
        kind: ConflictKind,
        reason: &str,
        fields: Vec<Vec<String>>,
    ) -> Result<()> {
        (self.report)(
            Conflict::new(kind, [self.slug, ""], reason, self.schemas.clone()).in_fields(fields),
        )
    }

    /// Says whether every side's records could be given the ids of `key`.
    fn rekey(&mut self, key: &Key) -> Result<bool> {
        let mut rekeyed = self.records.clone();
        for (records, description) in rekeyed.iter_mut().zip(&self.descriptions) {
            if description.key != *key && records.count() > 0 {
                let Some(new) = self.draft.rekeyed(records, key)? else { return Ok(false) };
                *records = new;
            }
        }
        if self.descriptions[1].key != *key {
            self.draft.rewrite(&rekeyed[1], |old, new| {
                if new == Slot::Empty { old.removed() } else { new }
            })?;
            rekeyed[1] = self.draft.records(self.slug)?;
        }
        for (predecessor, records) in self.draft.predecessors.iter_mut().zip(&rekeyed[1..]) {
            predecessor.rekeyed.insert(self.slug.into(), records.clone());
        }
        (self.records, self.key) = (rekeyed, RowKey(key.clone()));
        Ok(true)
    }

    fn take_one_side(&mut self, reason: &str) -> Result<()> {
        let Some(side) =
            self.terms.choice(ConflictKind::Type, self.slug).and_then(|it| it.pick([0, 1, 2]))
        else {
            let [_, ours, theirs] = self.records.each_ref().map(Records::count);
            let reason = format!("{reason} (records: {ours} in ours, {theirs} in theirs)");
            return self.conflict(ConflictKind::Type, &reason, Vec::new());
        };
        let private = self.draft.is_private_type(self.slug) || self.descriptions[2].private;
        self.draft.rewrite(&self.records[2], |ours, theirs| {
            Slot::new([ours, theirs][side - 1].body(), ours.is_private() || theirs.is_private())
        })?;
        self.conclude(self.schemas[side].clone(), private)
    }

    fn record_merge(&self) -> Result<RecordMerge> {
        let tables = self.records.each_ref().map(|records| records.table().clone());
        let (intake, version) =
            (self.draft.intake(|_| self.key.clone())?, self.draft.base.version.clone());
        Ok(RecordMerge::new(self.terms.clone(), intake, version, tables, &self.descriptions))
    }

    /// Applies what they changed to our records. Says whether none is left in conflict.
    fn merge_records(&mut self) -> Result<bool> {
        let (merge, [base, ours, theirs]) = (self.record_merge()?, &self.records);
        let changes = base.changes(theirs, None).map(|change| {
            let (id, old, new) = change?;
            // A base that was made blind can have an id in both sets, and then the change hides one.
            let new = if self.terms.is_base_blind && new == Slot::Empty {
                theirs.slot(&id)?
            } else {
                new
            };
            let bytes = [&old, &new].map(|slot| slot.borrowed().body().map_or(0, str::len));
            // Small batches reach our leaves while the base leaves that they patch are still cached.
            Ok((id, (old, new), bytes[0] + bytes[1] + BATCH_BYTES / 32))
        });
        let merged =
            ours.compare(batches(changes), Coverage::Sparse, move |records, loaded, batch| {
                let (mut changes, mut conflicts) = (Changes::default(), Vec::new());
                for (Row { id, .. }, (base, theirs)) in batch.iter() {
                    let ours = loaded.slot(id);
                    match merge.merge(id, [base.borrowed(), ours, theirs.borrowed()])? {
                        // It is public only if the other side was told to make it so.
                        Ok(slot) if ours.is_private() => {
                            changes.set_as_told(records, id, ours, slot.borrowed())
                        }
                        Ok(slot) => changes.set(records, id, ours, slot.borrowed()),
                        Err(conflict) => conflicts.push(*conflict),
                    }
                }
                Ok((changes, conflicts))
            });
        self.draft.view.progress.start("Merging", theirs.count(), Unit::Items);
        let mut are_settled = true;
        let reported = merged.map(|part| {
            let (changes, conflicts) = part?;
            are_settled &= conflicts.is_empty();
            conflicts.into_iter().try_for_each(&mut *self.report).map(|()| changes)
        });
        self.draft.write(self.slug, reported)?;
        Ok(are_settled)
    }

    fn follow_records(&mut self, merged: &mut Reconciliation) -> Result<()> {
        let are_inferred = self.descriptions[1..].iter().all(|it| it.inferred);
        if !(merged.covers_both() && are_inferred) || self.terms.choices.supply_records() {
            let shape = self.draft.base.version.shape_of(&self.draft.records(self.slug)?)?;
            let note = |column| {
                format!(
                    "one side dropped the column {column:?} of {}; it stays, since merged records have it",
                    self.slug
                )
            };
            self.draft.notes.extend(merged.follow(&shape).iter().map(note).map(Into::into));
        }
        Ok(())
    }

    /// Checks the merged records that no side has under this very schema.
    fn validate(&mut self, schema: &Value) -> Result<()> {
        let (merged, merge) = (self.draft.records(self.slug)?, self.record_merge()?);
        let known = match (1..3).find(|&side| self.schemas[side].as_ref() == Some(schema)) {
            _ if self.terms.is_of_bases => return Ok(()),
            Some(side) => self.records[side].clone(),
            None => Records::new(&self.draft.view.objects, self.slug, [Tree::EMPTY; 3])?,
        };
        let (schema, mut parser) = (Schema::new(schema.clone())?, Parser::default());
        let mut violation = |id: &str, slot: &Slot<String>| -> Result<Option<String>> {
            let Some(body) = slot.borrowed().body() else { return Ok(None) };
            let data = self.draft.base.version.data(merged.table(), Row::new(id, body))?;
            Ok(data.and_then(|data| {
                Some(schema.validate(parser.parse(&data, Rules::Stored).ok()?).err()?.to_string())
            }))
        };
        let mut repairs = Changes::default();
        'records: for change in known.changes(&merged, None) {
            let (id, _, slot) = change?;
            let Some(problem) = violation(&id, &slot)? else { continue };
            let [a, b, c] = self.records.each_ref().map(|records| records.slot(&id));
            let slots = [a?, b?, c?];
            let slots = slots.each_ref().map(Slot::borrowed);
            for choice in self.terms.choices.all(ConflictKind::Invalid, self.slug, &id) {
                let chosen = merge.choose(&id, slots, choice)?;
                if violation(&id, &chosen)?.is_none() {
                    repairs.set(&merged, &id, slot.borrowed(), chosen.borrowed());
                    continue 'records;
                }
            }
            let was_tried =
                self.terms.choices.first(ConflictKind::Invalid, self.slug, &id).is_some();
            let subject =
                if was_tried { "what was chosen fails too, and the merged record" } else { "it" };
            let reason = format!("{subject} would fail the merged schema: {problem}");
            (self.report)(Conflict::new(
                ConflictKind::Invalid,
                [self.slug, &id],
                reason,
                merge.values(&id, slots)?,
            ))?;
        }
        self.draft.write(self.slug, [Ok(repairs)].into_iter()).map(drop)
    }

    fn is_private(&self) -> bool {
        let mut flags = self.descriptions.each_ref().map(|it| it.private);
        // A side that removed the type did not make it public.
        (1..3).filter(|&side| self.infos[side].is_none()).for_each(|side| flags[side] = flags[0]);
        merge_flag(flags)
            || self.terms.keeps_private && self.draft.is_private_type(self.slug)
            || self.terms.may_have_hidden && self.infos[0].is_some() && self.infos[2].is_none()
    }

    fn conclude(&mut self, schema: Option<Value>, private: bool) -> Result<()> {
        let Some(mut schema) = schema else {
            self.draft.types.remove(self.slug);
            self.draft.private_types.extend(private.then(|| self.slug.into()));
            return Ok(());
        };
        if private {
            schema["private"] = true.into();
        } else if schema["private"] == true {
            schema.as_object_mut().map(|members| members.remove("private"));
        }
        if private && self.draft.records(self.slug)?.table().tree().count > 0 {
            self.draft.move_all(self.slug, Access::Private)?;
        }
        let merged = Description::of(&schema);
        self.guard_privacy(&merged)?;
        self.draft.set_schema(self.slug, &Schema::new(schema)?)
    }

    /// No private row may come back public under another id, nor give its names to a public schema.
    fn guard_privacy(&mut self, merged: &Description) -> Result<()> {
        self.draft.guard(self.slug, Some(&RowKey(merged.key.clone())))?;
        if self.terms.public_columns {
            return Ok(());
        }
        let mut known = Description::default();
        self.descriptions
            .iter()
            .filter(|it| !it.private)
            .for_each(|it| known.shape.absorb(&it.shape));
        self.draft.check_public_columns(self.slug, &known, merged, false)
    }
}

fn path<const N: usize>(names: [&str; N]) -> Vec<String> {
    names.map(String::from).into()
}

impl Draft {
    /// Gives each id whose slot differs in `other` the slot that `choose` makes of the two.
    fn rewrite(
        &mut self,
        other: &Records,
        choose: impl for<'s> Fn(Slot<&'s str>, Slot<&'s str>) -> Slot<&'s str>,
    ) -> Result<()> {
        let own = self.records(other.slug())?;
        let changes = own.changes(other, None).map(|change| {
            let ((id, old, new), mut changes) = (change?, Changes::default());
            changes.set(&own, &id, old.borrowed(), choose(old.borrowed(), new.borrowed()));
            Ok(changes)
        });
        self.write(other.slug(), changes).map(drop)
    }
}
