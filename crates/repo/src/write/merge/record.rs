//! Merges one record, on any thread.

use std::collections::BTreeSet;
use std::sync::Arc;

use attestory_formats::{ColumnMap, Description};
use attestory_store::{Row, Table};
use attestory_tree::json::canonical;
use attestory_tree::record::{self, MAX_RECORD_BYTES};
use serde_json::Value;

use super::conflict::{Choice, Conflict, ConflictKind};
use super::terms::{Purpose, Sight, Terms};
use crate::model::{
    Access, DISPUTED, Result, Sides, changed_fields, merge_fields, merge_flag, value_of,
};
use crate::read::Version;
use crate::table::Slot;
use crate::write::guard::Intake;

/// An id's slots in the base, on our side and on theirs.
pub(super) type Slots<'a> = Sides<Slot<&'a str>>;

pub(super) type Outcome<T> = Result<T, Box<Conflict>>;

pub(super) struct RecordMerge {
    terms: Arc<Terms>,
    intake: Intake,
    /// A version to read rows through. Any will do, since all share the list of withholdings.
    version: Version,
    tables: Sides<Table>,
    /// The columns that each side has added or dropped.
    reshaped: Sides<BTreeSet<Vec<String>>>,
    /// Stands in as the base of a record that both sides add. It has a dummy value in each column
    /// that both sides have, so a cell that one fills and the other leaves empty is a conflict.
    unknown_base: Value,
    maps: Sides<ColumnMap>,
}

impl RecordMerge {
    pub(super) fn new(
        terms: Arc<Terms>,
        intake: Intake,
        version: Version,
        tables: Sides<Table>,
        descriptions: &Sides<Description>,
        maps: Sides<ColumnMap>,
    ) -> Self {
        let paths = descriptions.each_ref().map(|it| it.shape.paths());
        let shared = paths.ours.intersection(&paths.theirs).filter_map(|path| path.first());
        let unknown_base = shared.map(|name| (name, DISPUTED)).collect();
        Self {
            terms,
            intake,
            version,
            tables,
            reshaped: paths.each_ref().map(|own| own ^ &paths.base),
            unknown_base,
            maps,
        }
    }

    pub(super) fn slug(&self) -> &str {
        self.tables.base.slug().unwrap_or("")
    }

    /// The slots with their columns under the merged names, if any side has others.
    pub(super) fn renamed(
        &self,
        id: &str,
        slots: Slots<'_>,
    ) -> Result<Option<Sides<Slot<String>>>> {
        if self.maps.iter().all(ColumnMap::is_empty) {
            return Ok(None);
        }
        let rename = |(slot, (table, map)): (Slot<&str>, (&Table, &ColumnMap))| {
            let body = slot.body().filter(|_| !map.is_empty());
            let data = body.map(|body| self.version.data(table, Row::new(id, body))).transpose()?;
            let Some(data) = data.flatten() else { return Ok(slot.owned()) };
            Ok(Slot::new(Some(self.body(id, map.data(&data).into())?), slot.is_private()))
        };
        slots
            .zip(self.tables.each_ref().zip(self.maps.each_ref()))
            .map(rename)
            .transpose()
            .map(Some)
    }

    pub(super) fn merge(&self, id: &str, slots: Slots<'_>) -> Result<Outcome<Slot<String>>> {
        let slots = slots.map(|slot| self.intake.without_erased(self.slug(), id, slot));
        let Sides { base, ours, theirs } =
            slots.map(|slot| Row::new(id, slot.body().unwrap_or("")));
        let same = |a, b| self.tables.base.same(a, b);
        let is_clash = self.terms.their_sight != Sight::Whole
            && slots.base == Slot::Empty
            && slots.ours.is_private()
            && theirs.is_present();
        Ok(Ok(if is_clash {
            return self.settle_whole(
                id,
                slots,
                "it is private here, and the other side could not see that",
            );
        } else if same(ours, theirs) || same(base, theirs) {
            self.slot(slots, slots.ours.body().map(String::from))
        } else if same(base, ours) {
            self.slot(slots, slots.theirs.body().map(String::from))
        } else {
            return self.combine(id, slots);
        }))
    }

    /// Merges a record whose data both sides have changed.
    fn combine(&self, id: &str, slots: Slots<'_>) -> Result<Outcome<Slot<String>>> {
        let values = self.values(id, slots)?;
        let Sides { base, ours, theirs } = values.each_ref().map(Option::as_ref);
        let (Some(ours), Some(theirs)) = (ours, theirs) else {
            let (kept, reshaped, reason) = match ours {
                Some(_) => (ours, &self.reshaped.ours, "ours changed it, and theirs removed it"),
                None => (theirs, &self.reshaped.theirs, "ours removed it, and theirs changed it"),
            };
            // Adding or dropping a column is not an edit of each row.
            let only_reshapes = |(base, kept)| {
                changed_fields(base, kept).iter().all(|field| reshaped.contains(&field.path))
            };
            return match base.zip(kept).is_some_and(only_reshapes) {
                true => Ok(Ok(self.slot(slots, None))),
                false => self.settle_whole(id, slots, reason),
            };
        };
        let (choice, mut open) =
            (self.terms.choices.first(ConflictKind::Record, self.slug(), id), Vec::new());
        if let Some(whole @ (Choice::Remove | Choice::Record { .. })) = choice {
            return self.choose(id, slots, whole).map(Ok);
        }
        let sides = Sides { base: base.unwrap_or(&self.unknown_base), ours, theirs }.map(Some);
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
        Ok(Err(Conflict::new(ConflictKind::Record, self.slug(), id, reason, values)
            .in_fields(open)
            .into()))
    }

    fn settle_whole(
        &self,
        id: &str,
        slots: Slots<'_>,
        reason: &str,
    ) -> Result<Outcome<Slot<String>>> {
        if self.terms.purpose == Purpose::Bases {
            return Ok(Ok(self.slot(slots, Some(Value::from(DISPUTED).to_string()))));
        }
        Ok(match self.terms.choices.first(ConflictKind::Record, self.slug(), id) {
            Some(choice) => Ok(self.choose(id, slots, choice)?),
            None => {
                let values = self.values(id, slots)?;
                Err(Conflict::new(ConflictKind::Record, self.slug(), id, reason, values).into())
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
        let is_held_in = |set| {
            [slots.ours, slots.theirs]
                .iter()
                .any(|slot| matches!(slot, Slot::Held(it, _) if *it == set))
        };
        // If one side has it private, it is private, unless the other side made the base's record
        // public.
        let was_released = slots.base.body().is_some() && is_held_in(Access::Public);
        let private = merge_flag(slots.map(|slot| slot.is_private()))
            || body.is_some() && is_held_in(Access::Private) && !was_released
            || self.terms.purpose == Purpose::Revert && slots.ours.is_private()
            || self.terms.their_sight == Sight::PublicPart
                && slots.base.body().is_some()
                && slots.theirs == Slot::Empty;
        Slot::new(body, private)
    }

    /// The data of slots that have been [`renamed`](Self::renamed).
    pub(super) fn values(&self, id: &str, slots: Slots<'_>) -> Result<Sides<Option<Value>>> {
        let value = |(slot, (own, map)): (Slot<&str>, (&Table, &ColumnMap))| {
            // A large record that was renamed is staged in our draft, which another side may not see.
            let table = if map.is_empty() { own } else { &self.tables.ours };
            let data = slot.body().map(|body| self.version.data(table, Row::new(id, body)));
            data.transpose().map(|data| data.flatten().map(|data| value_of(&data)))
        };
        slots.zip(self.tables.each_ref().zip(self.maps.each_ref())).map(value).transpose()
    }
}
