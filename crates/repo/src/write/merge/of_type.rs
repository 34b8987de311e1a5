//! Merges one type: its key, its records, and then its schema.

use std::collections::BTreeSet;
use std::sync::Arc;

use attestory_formats::{ColumnMap, Description, Key, Reconciliation, Shaping};
use attestory_store::Row;
use attestory_tree::Schema;
use attestory_tree::json::{Parser, Rules};
use serde_json::Value;

use super::Report;
use super::columns::merged_columns;
use super::conflict::{Choice, Conflict, ConflictKind};
use super::keyless::twice_edited;
use super::record::RecordMerge;
use super::rekey::under_key;
use super::renames::note_renames;
use super::repeats::renumber_repeats;
use super::schema::{MergedSchema, merge_schemas};
use super::terms::{Purpose, Sight, Terms};
use crate::model::{Access, Result, RowKey, Sides, Trees, Unit, merge_flag};
use crate::read::{Revision, TypeInfo};
use crate::table::{BATCH_BYTES, Changes, Coverage, Records, Slot, SlotChange, batches};
use crate::write::draft::Draft;
use crate::write::edit::{check_public_columns, map_columns, move_all};
use crate::write::guard::{Intake, change_slots, id_rows};

pub(super) struct TypeMerge<'a> {
    draft: &'a mut Draft,
    terms: &'a Arc<Terms>,
    report: &'a mut Report<'a>,
    slug: &'a str,
    infos: Sides<Option<TypeInfo>>,
    schemas: Sides<Option<Value>>,
    descriptions: Sides<Description>,
    records: Sides<Records>,
    /// The key that the merged records will have.
    key: RowKey,
    shapings: Sides<Shaping>,
    /// From the names in each side's records to the merged ones.
    maps: Sides<ColumnMap>,
}

impl<'a> TypeMerge<'a> {
    pub(super) fn new(
        draft: &'a mut Draft,
        terms: &'a Arc<Terms>,
        report: &'a mut Report<'a>,
        slug: &'a str,
        sides: Sides<&Revision>,
    ) -> Result<Self> {
        let infos = sides.map(|side| side.version.find_type(slug));
        let schema = |side: &Revision| {
            side.version.find_type(slug).map(|_| side.version.schema(slug)).transpose()
        };
        let schemas = sides.map(schema).transpose()?;
        let descriptions =
            schemas.each_ref().map(|it| it.as_ref().map(Description::of).unwrap_or_default());
        let changed =
            if infos.theirs == infos.base { &descriptions.ours } else { &descriptions.theirs };
        Ok(Self {
            draft,
            terms,
            report,
            slug,
            schemas,
            key: RowKey(changed.key.clone()),
            descriptions,
            records: sides.map(|side| side.records(slug)).transpose()?,
            infos,
            shapings: sides.map(|side| side.shaping(slug)),
            maps: sides.map(|_| ColumnMap::default()),
        })
    }

    pub(super) fn run(mut self) -> Result<()> {
        let Sides { base, ours, theirs } = &self.infos;
        if self.terms.their_sight != Sight::Whole
            && base.is_none()
            && theirs.is_some()
            && self.draft.types.is_private(self.slug)
        {
            return self.take_one_side("it is private here, and the other side could not see that");
        }
        let brings_left_out = ours.is_some()
            && self.descriptions.theirs.shape.columns().any(|it| self.is_left_out(it));
        let both_changed = (ours != base || brings_left_out) && theirs != base && ours != theirs;
        match (ours, theirs) {
            _ if !both_changed => {}
            (None, _) => return self.take_one_side("ours removed it, and theirs changed it"),
            (_, None) => return self.take_one_side("ours changed it, and theirs removed it"),
            _ => return self.combine(),
        }
        let changed =
            if theirs == base { &self.schemas.ours } else { &self.schemas.theirs }.clone();
        self.merge_records()?;
        self.conclude(changed, self.is_private())
    }

    /// Merges a type that both sides have changed.
    fn combine(&mut self) -> Result<()> {
        self.find_renames()?;
        let choice = self.terms.choice(ConflictKind::Schema, self.slug);
        let Some(maps) = merged_columns(&self.descriptions, choice, |name| self.is_left_out(name))
        else {
            let reason = "the sides renamed a column differently, or gave two columns one name";
            return self.conflict(
                ConflictKind::Schema,
                reason,
                vec![path(["x-attestory", "columns"])],
            );
        };
        let keys =
            maps.each_ref().zip(self.descriptions.each_ref()).map(|(map, it)| map.key(&it.key));
        let key = match choice.and_then(|choice| choice.pick(keys.clone())) {
            Some(key) => key,
            None if keys.ours == keys.theirs => keys.ours.clone(),
            None => {
                return self.conflict(
                    ConflictKind::Schema,
                    "the sides have different keys",
                    vec![path(["x-attestory", "key"])],
                );
            }
        };
        let Sides { ours, theirs, .. } = self.descriptions.each_ref().map(|it| it.shape.paths());
        if key == Key::Keyless && ours != theirs {
            return self.take_one_side(
                "the sides have different columns, and no key to match their rows by",
            );
        }
        if !self.rekey(&key, &maps)? {
            return self
                .take_one_side("the chosen key does not identify every record on both sides");
        }
        if key != Key::Keyless {
            self.follow_columns(maps)?;
        }

        let mut are_records_settled = self.merge_records()?;
        if key == Key::Keyless {
            are_records_settled &= self.settle_keyless_edits()?;
            renumber_repeats(self.draft, &self.records.base)?;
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

    /// Takes a column that a side's snapshot has replaced by one with the same cells as renamed.
    fn find_renames(&mut self) -> Result<()> {
        let (Sides { base, ours, theirs }, records) = (&mut self.descriptions, &self.records);
        let sides = [
            (ours, &records.ours, &mut self.schemas.ours),
            (theirs, &records.theirs, &mut self.schemas.theirs),
        ];
        for (side, own, schema) in
            sides.into_iter().filter(|it| it.0.inferred && self.terms.purpose != Purpose::Revert)
        {
            note_renames(&self.draft.base.version, (base, &records.base), (side, own))?;
            *schema = Some(side.to_schema());
        }
        Ok(())
    }

    /// Leaves one row where both sides have edited the same. Says whether none is left in conflict.
    fn settle_keyless_edits(&mut self) -> Result<bool> {
        let (mut losers, mut are_settled) = (BTreeSet::new(), true);
        for row in twice_edited(&self.draft.base.version, &self.records)? {
            let choice = self.terms.choices.first(ConflictKind::Record, self.slug, &row.base.0);
            let (ids, id) = ([row.ours.0.clone(), row.theirs.0.clone()], row.base.0.clone());
            match choice {
                _ if self.terms.purpose == Purpose::Bases => {}
                Some(Choice::Record { .. }) | None => {
                    let reason =
                        "both sides edited this row, and with no key it can only be taken from one";
                    are_settled = false;
                    (self.report)(Conflict::new(
                        ConflictKind::Record,
                        self.slug,
                        &id,
                        reason,
                        row.map(|it| Some(it.1)),
                    ))?;
                }
                Some(choice) => {
                    let winner = choice.pick(row.map(|it| it.0));
                    losers.extend(ids.into_iter().filter(|it| Some(it) != winner.as_ref()));
                }
            }
        }
        change_slots(self.draft, self.slug, id_rows(losers), |_, slot| slot.removed())?;
        Ok(are_settled)
    }

    /// Whether a side has dropped the column, and leaves it out of its imports.
    fn is_left_out(&self, name: &str) -> bool {
        let Sides { ours, theirs, .. } = self.shapings.each_ref().zip(self.descriptions.each_ref());
        self.terms.purpose != Purpose::Revert
            && [ours, theirs]
                .iter()
                .any(|(shaping, it)| !it.shape.has(name) && shaping.ignores(name))
            && !self.descriptions.iter().any(|it| it.key.involves(name))
    }

    /// Gives every side's schema, and our records, the merged names. The other sides' records get
    /// them one by one, as they are merged.
    fn follow_columns(&mut self, maps: Sides<ColumnMap>) -> Result<()> {
        if maps.iter().all(ColumnMap::is_empty) {
            return Ok(());
        }
        let columns = self.descriptions.each_ref().zip(maps.each_ref()).into_iter();
        let gone = columns
            .flat_map(|(it, map)| it.shape.columns().filter(|name| map.name_for(name).is_none()));
        for name in BTreeSet::from_iter(gone) {
            let note = format!(
                "one side dropped the column {name:?} of {}, so any edits to it are left out",
                self.slug
            );
            self.draft.report.notes.push(note.into());
        }
        self.schemas = self
            .schemas
            .each_ref()
            .zip(maps.each_ref())
            .map(|(it, map)| it.as_ref().map(|it| map.schema(it)));
        self.descriptions =
            self.schemas.each_ref().map(|it| it.as_ref().map(Description::of).unwrap_or_default());
        if let Some(schema) = self.schemas.ours.as_ref().filter(|_| !maps.ours.is_empty()) {
            map_columns(self.draft, self.slug, &maps.ours, &self.key)?;
            self.draft.types.set_schema(self.slug, &Schema::new(schema.clone())?)?;
            self.records.ours = self.draft.records(self.slug)?;
        }
        self.maps = Sides { ours: ColumnMap::default(), ..maps };
        Ok(())
    }

    fn conflict(
        &mut self,
        kind: ConflictKind,
        reason: &str,
        fields: Vec<Vec<String>>,
    ) -> Result<()> {
        (self.report)(
            Conflict::new(kind, self.slug, "", reason, self.schemas.clone()).in_fields(fields),
        )
    }

    /// Says whether every side's records could be given the ids of `key`.
    fn rekey(&mut self, key: &Key, maps: &Sides<ColumnMap>) -> Result<bool> {
        let (mut rekeyed, keys) =
            (self.records.clone(), maps.each_ref().map(|it| it.reversed().key(key)));
        for (records, (description, key)) in
            rekeyed.each_mut().zip(self.descriptions.each_ref().zip(keys.each_ref()))
        {
            if description.key != *key && records.count() > 0 {
                let Some(new) = under_key(self.draft, records, key)? else { return Ok(false) };
                *records = new;
            }
        }
        if self.descriptions.ours.key != keys.ours {
            rewrite(self.draft, &rekeyed.ours, |old, new| {
                if new == Slot::Empty { old.removed() } else { new }
            })?;
            rekeyed.ours = self.draft.records(self.slug)?;
        }
        (self.records, self.key) = (rekeyed, RowKey(key.clone()));
        Ok(true)
    }

    fn take_one_side(&mut self, reason: &str) -> Result<()> {
        let choice = self.terms.choice(ConflictKind::Type, self.slug);
        let Some(schema) = choice.and_then(|it| it.pick(self.schemas.clone())) else {
            let Sides { ours, theirs, .. } = self.records.each_ref().map(Records::count);
            let reason = format!("{reason} (records: {ours} in ours, {theirs} in theirs)");
            return self.conflict(ConflictKind::Type, &reason, Vec::new());
        };
        let private = self.draft.types.is_private(self.slug) || self.descriptions.theirs.private;
        rewrite(self.draft, &self.records.theirs, |ours, theirs| {
            let chosen = if choice == Some(&Choice::Ours) { ours } else { theirs };
            Slot::new(chosen.body(), ours.is_private() || theirs.is_private())
        })?;
        self.conclude(schema, private)
    }

    fn record_merge(&self) -> Result<RecordMerge> {
        let tables = self.records.each_ref().map(|records| records.table().clone());
        let (intake, version) =
            (Intake::new(self.draft, |_| self.key.clone())?, self.draft.base.version.clone());
        Ok(RecordMerge::new(
            self.terms.clone(),
            intake,
            version,
            tables,
            &self.descriptions,
            self.maps.clone(),
        ))
    }

    /// Applies what they changed to our records. Says whether none is left in conflict.
    fn merge_records(&mut self) -> Result<bool> {
        let (merge, Sides { base, ours, theirs }) = (self.record_merge()?, &self.records);
        let changes = base.changes(theirs, None).map(|change| {
            let SlotChange { id, old, new } = change?;
            // A base made without sight of the private set can have an id in both sets. Its removal
            // from one set then looks like the record's removal, so their side is asked directly.
            let new = if self.terms.base_sight == Sight::Blind && new == Slot::Empty {
                theirs.slot(&id)?
            } else {
                new
            };
            let bytes: usize =
                [&old, &new].iter().filter_map(|slot| slot.borrowed().body()).map(str::len).sum();
            // Small batches reach our leaves while the base leaves that they patch are still cached.
            Ok((id, (old, new), bytes + BATCH_BYTES / 32))
        });
        let merged =
            ours.compare(batches(changes), Coverage::Sparse, move |records, loaded, batch| {
                let (mut changes, mut conflicts) = (Changes::default(), Vec::new());
                for (Row { id, .. }, (base, theirs)) in batch.iter() {
                    let ours = loaded.slot(id);
                    let slots = Sides { base: base.borrowed(), ours, theirs: theirs.borrowed() };
                    let renamed = merge.renamed(id, slots)?;
                    let slots =
                        renamed.as_ref().map_or(slots, |it| it.each_ref().map(Slot::borrowed));
                    match merge.merge(id, slots)? {
                        // The result is public only if someone on the other side made the record
                        // public.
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
        let are_inferred = self.descriptions.ours.inferred && self.descriptions.theirs.inferred;
        if !(merged.covers_both() && are_inferred) || self.terms.choices.supply_records() {
            let shape = self.draft.base.version.shape_of(&self.draft.records(self.slug)?)?;
            let note = |column| {
                format!(
                    "one side dropped the column {column:?} of {}; it stays, since merged records have it",
                    self.slug
                )
            };
            self.draft.report.notes.extend(merged.follow(&shape).iter().map(note).map(Into::into));
        }
        Ok(())
    }

    /// Checks the merged records that no side has under this very schema.
    fn validate(&mut self, schema: &Value) -> Result<()> {
        let (merged, merge) = (self.draft.records(self.slug)?, self.record_merge()?);
        let Sides { ours, theirs, .. } = self.schemas.each_ref().zip(self.records.each_ref());
        let known = match [ours, theirs].into_iter().find(|(own, _)| own.as_ref() == Some(schema)) {
            _ if self.terms.purpose == Purpose::Bases => return Ok(()),
            Some((_, records)) => records.clone(),
            None => Records::new(&self.draft.view.objects, self.slug, Trees::default())?,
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
            let SlotChange { id, new: slot, .. } = change?;
            let Some(problem) = violation(&id, &slot)? else { continue };
            let slots = self.records.each_ref().map(|records| records.slot(&id)).transpose()?;
            let slots = merge.renamed(&id, slots.each_ref().map(Slot::borrowed))?.unwrap_or(slots);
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
                self.slug,
                &id,
                reason,
                merge.values(&id, slots)?,
            ))?;
        }
        self.draft.write(self.slug, [Ok(repairs)].into_iter()).map(drop)
    }

    fn is_private(&self) -> bool {
        // A side that removed the type did not make it public.
        let sides = self.infos.each_ref().zip(self.descriptions.each_ref());
        let flags = sides
            .map(|(info, own)| if info.is_some() { own } else { &self.descriptions.base }.private);
        merge_flag(flags)
            || self.terms.purpose == Purpose::Revert && self.draft.types.is_private(self.slug)
            || self.terms.their_sight == Sight::PublicPart
                && self.infos.base.is_some()
                && self.infos.theirs.is_none()
    }

    fn conclude(&mut self, schema: Option<Value>, private: bool) -> Result<()> {
        let Some(mut schema) = schema else {
            self.draft.types.remove(self.slug, private);
            return Ok(());
        };
        if private {
            schema["private"] = true.into();
        } else if schema["private"] == true {
            schema.as_object_mut().map(|members| members.remove("private"));
        }
        if private && self.draft.records(self.slug)?.table().tree().count > 0 {
            move_all(self.draft, self.slug, Access::Private)?;
        }
        let merged = Description::of(&schema);
        self.draft.types.set_schema(self.slug, &Schema::new(schema)?)?;
        self.check_names(&merged)
    }

    /// No private row may give its names to a public schema.
    fn check_names(&mut self, merged: &Description) -> Result<()> {
        if self.terms.public_columns {
            return Ok(());
        }
        let mut known = Description::default();
        self.descriptions
            .iter()
            .filter(|it| !it.private)
            .for_each(|it| known.shape.absorb(&it.shape));
        check_public_columns(self.draft, self.slug, &known, merged, false)
    }
}

fn path<const N: usize>(names: [&str; N]) -> Vec<String> {
    names.map(String::from).into()
}

/// Gives each id whose slot differs in `other` the slot that `choose` makes of the two.
fn rewrite(
    draft: &mut Draft,
    other: &Records,
    choose: impl for<'s> Fn(Slot<&'s str>, Slot<&'s str>) -> Slot<&'s str>,
) -> Result<()> {
    let own = draft.records(other.slug())?;
    let changes = own.changes(other, None).map(|change| {
        let (SlotChange { id, old, new }, mut changes) = (change?, Changes::default());
        changes.set(&own, &id, old.borrowed(), choose(old.borrowed(), new.borrowed()));
        Ok(changes)
    });
    draft.write(other.slug(), changes).map(drop)
}
