//! Merges one record, on any thread.

use std::collections::BTreeSet;
use std::sync::Arc;

use attestory_formats::Description;
use attestory_store::{Row, Table};
use attestory_tree::json::canonical;
use attestory_tree::record::{self, MAX_RECORD_BYTES};
use serde_json::Value;

use super::Terms;
use super::conflict::{Choice, Conflict, ConflictKind};
use crate::model::{Access, DISPUTED, Result, changed_fields, merge_fields, merge_flag, value_of};
use crate::read::Version;
use crate::table::Slot;
use crate::write::edit::Intake;

/// An id's slots in the base, on our side and on theirs.
pub(super) type Slots<'a> = [Slot<&'a str>; 3];

pub(super) type Outcome<T> = Result<T, Box<Conflict>>;

pub(super) struct RecordMerge {
    terms: Arc<Terms>,
    intake: Intake,
    /// Any version, for what it knows to be withheld.
    version: Version,
    tables: [Table; 3],
    /// The columns that each side has added or dropped.
    reshaped: [BTreeSet<Vec<String>>; 2],
    /// The base for a record that both sides add. Against it, a cell that one side fills and the
    /// other leaves empty is a conflict, unless only one side has the column.
    unknown_base: Value,
}

impl RecordMerge {
    pub(super) fn new(
        terms: Arc<Terms>,
        intake: Intake,
        version: Version,
        tables: [Table; 3],
        descriptions: &[Description; 3],
    ) -> Self {
        let [base, ours, theirs] = descriptions.each_ref().map(|it| it.shape.paths());
        let shared = ours.intersection(&theirs).filter_map(|path| path.first());
        let unknown_base = shared.map(|name| (name, DISPUTED)).collect();
        Self {
            terms,
            intake,
            version,
            tables,
            reshaped: [&base ^ &ours, &base ^ &theirs],
            unknown_base,
        }
    }

    pub(super) fn slug(&self) -> &str {
        self.tables[0].slug().unwrap_or("")
    }

    pub(super) fn merge(&self, id: &str, slots: Slots<'_>) -> Result<Outcome<Slot<String>>> {
        let [base, ours, theirs] = slots.map(|slot| Row::new(id, slot.body().unwrap_or("")));
        let same = |a, b| self.tables[0].same(a, b);
        let is_clash = self.terms.is_blind && slots[0] == Slot::Empty && slots[1].is_private();
        Ok(Ok(if is_clash {
            return self.settle_whole(
                id,
                slots,
                "it is private here, and the other side could not see that",
            );
        } else if same(ours, theirs) || same(base, theirs) {
            self.slot(slots, slots[1].body().map(String::from))
        } else if same(base, ours) {
            self.slot(slots, slots[2].body().map(String::from))
        } else {
            return self.combine(id, slots);
        }))
    }

    /// Merges a record whose data both sides have changed.
    fn combine(&self, id: &str, slots: Slots<'_>) -> Result<Outcome<Slot<String>>> {
        let values = self.values(id, slots)?;
        if slots.iter().zip(&values).any(|(slot, value)| slot.body().is_some() && value.is_none()) {
            return self.settle_whole(
                id,
                slots,
                "both sides changed it, and a version of it is withheld",
            );
        }
        let (base, ours, theirs) = match values.each_ref().map(Option::as_ref) {
            [base, Some(ours), Some(theirs)] => (base, ours, theirs),
            [Some(base), Some(kept), None] if self.only_reshapes(0, base, kept) => {
                return Ok(Ok(self.slot(slots, None)));
            }
            [Some(base), None, Some(kept)] if self.only_reshapes(1, base, kept) => {
                return Ok(Ok(self.slot(slots, None)));
            }
            [_, None, _] => {
                return self.settle_whole(id, slots, "ours removed it, and theirs changed it");
            }
            [_, _, None] => {
                return self.settle_whole(id, slots, "ours changed it, and theirs removed it");
            }
        };

        let (choice, mut open) =
            (self.terms.choices.first(ConflictKind::Record, self.slug(), id), Vec::new());
        if let Some(whole @ (Choice::Remove | Choice::Record { .. })) = choice {
            return self.choose(id, slots, whole).map(Ok);
        }
        let sides = [base.unwrap_or(&self.unknown_base), ours, theirs].map(Some);
        let merged = merge_fields(sides, &mut |path, sides| {
            self.terms.settle_field(choice, path, sides, &mut open)
        });
        let data = canonical(&merged.unwrap_or_default());
        if record::canonical(id, self.slug(), &data).len() > MAX_RECORD_BYTES {
            return self.settle_whole(
                id,
                slots,
                "the two sides' changes together make it too large",
            );
        }
        if open.is_empty() {
            return Ok(Ok(self.slot(slots, Some(self.body(id, data)?))));
        }
        let reason = if base.is_some() { "both sides changed it" } else { "both sides added it" };
        Ok(Err(Conflict::new(ConflictKind::Record, [self.slug(), id], reason, values)
            .in_fields(open)
            .into()))
    }

    /// Adding or dropping a column is not an edit of each row.
    fn only_reshapes(&self, side: usize, base: &Value, new: &Value) -> bool {
        changed_fields(base, new).iter().all(|field| self.reshaped[side].contains(&field.path))
    }

    fn settle_whole(
        &self,
        id: &str,
        slots: Slots<'_>,
        reason: &str,
    ) -> Result<Outcome<Slot<String>>> {
        if self.terms.is_of_bases {
            return Ok(Ok(self.slot(slots, Some(Value::from(DISPUTED).to_string()))));
        }
        Ok(match self.terms.choices.first(ConflictKind::Record, self.slug(), id) {
            Some(choice) => Ok(self.choose(id, slots, choice)?),
            None => {
                let mut values = self.values(id, slots)?;
                for (value, _) in
                    values.iter_mut().zip(slots).filter(|(_, slot)| slot.body().is_some())
                {
                    value.get_or_insert_with(|| "(withheld)".into());
                }
                Err(Conflict::new(ConflictKind::Record, [self.slug(), id], reason, values).into())
            }
        })
    }

    /// The whole record that `choice` names.
    pub(super) fn choose(
        &self,
        id: &str,
        slots: Slots<'_>,
        choice: &Choice,
    ) -> Result<Slot<String>> {
        let Choice::Record { data, private } = choice else {
            return Ok(self.slot(slots, choice.pick(slots).and_then(Slot::body).map(String::from)));
        };
        let body = self.body(id, canonical(data))?;
        Ok(if *private { Slot::Held(Access::Private, body) } else { self.slot(slots, Some(body)) })
    }

    fn body(&self, id: &str, data: String) -> Result<String> {
        Ok(self.intake.stub(self.slug(), id, &data)?.unwrap_or(data))
    }

    /// Puts `body` in the set that the two sides' moves call for.
    fn slot(&self, slots: Slots<'_>, body: Option<String>) -> Slot<String> {
        let is_held_in =
            |set| slots[1..].iter().any(|slot| matches!(slot, Slot::Held(it, _) if *it == set));
        // Only a side that moved the very record to the public set outweighs one that has it private.
        let was_released = slots[0].body().is_some() && is_held_in(Access::Public);
        let private = merge_flag(slots.map(|slot| slot.is_private()))
            || body.is_some() && is_held_in(Access::Private) && !was_released
            || self.terms.keeps_private && slots[1].is_private()
            || self.terms.may_have_hidden && slots[0].body().is_some() && slots[2] == Slot::Empty;
        Slot::new(body, private)
    }

    pub(super) fn values(&self, id: &str, slots: Slots<'_>) -> Result<[Option<Value>; 3]> {
        let [a, b, c] = [0, 1, 2].map(|side| {
            let data = slots[side]
                .body()
                .map(|body| self.version.data(&self.tables[side], Row::new(id, body)));
            data.transpose().map(|data| data.flatten().map(|data| value_of(&data)))
        });
        Ok([a?, b?, c?])
    }
}
