//! How the rows of one type are read: their key, and each column's kind.

use std::collections::BTreeMap;

use crate::advice::{Advice, setting};
use crate::advise;
use crate::cell::{Column, Conventions, Evidence, Kind};
use crate::input::Dialect;
use crate::options::plain_name;
use crate::{Description, Fault, Key, Place, Problems, ReadOptions, Result};

#[derive(Clone)]
pub(super) struct TypePlan {
    /// The key that the user gave or the type has.
    pub(super) wanted_key: Option<Key>,
    pub(super) key: Key,
    /// The guesses at a key that are left, the current one first, and what to blame if none is.
    guesses: Option<(Vec<Key>, Place)>,
    pub(super) private_column: Option<String>,
    /// The column that holds the id and is not data, for a type made of record lines.
    pub(super) id_column: Option<String>,
    /// The columns that the schema gives a type.
    known: BTreeMap<String, Column>,
    revised: BTreeMap<String, Column>,
}

impl TypePlan {
    pub(super) fn new(known: Option<&Description>, options: &ReadOptions) -> Self {
        let typed = known.into_iter().flat_map(|known| {
            let fields = known
                .shape
                .fields
                .iter()
                .filter(|(name, _)| !(known.inferred && options.may_retype(name)));
            fields.filter_map(|(name, shape)| {
                Some((name.clone(), Column::of_shape(shape, known.inferred)?))
            })
        });
        Self {
            wanted_key: options.key.clone().or(known.and_then(|known| known.key_if_settled())),
            key: Key::Keyless,
            guesses: None,
            private_column: options
                .private_column
                .clone()
                .or(known.and_then(|it| it.private_column.clone())),
            id_column: known.and_then(Description::id_column),
            known: typed.collect(),
            revised: BTreeMap::new(),
        }
    }

    pub(super) fn set_key(&mut self, key: Key) {
        if key != self.key {
            // What was learned of a column does not hold once it joins or leaves the key.
            self.revised.retain(|name, _| {
                !key.columns().contains(name) && !self.key.columns().contains(name)
            });
            self.key = key;
        }
    }

    pub(super) fn set_candidates(&mut self, keys: Vec<Key>, place: Place) {
        let is_id = matches!(&keys[..], [key] if plain_name(&key.columns().concat()) == "id");
        self.guesses = (self.wanted_key.is_none() && !is_id).then_some((keys, place));
    }

    pub(super) fn try_next_key(&mut self) -> bool {
        let Some((keys, _)) = self.guesses.as_mut().filter(|(keys, _)| !keys.is_empty()) else {
            return false;
        };
        keys.remove(0);
        let next = keys.first().cloned().unwrap_or(Key::Keyless);
        self.set_key(next);
        true
    }

    pub(super) fn check_key(&self) -> Result<()> {
        let Some((_, place)) = self.guesses.as_ref().filter(|(keys, _)| keys.is_empty()) else {
            return Ok(());
        };
        let fault = Fault::new("no_key", "no likely column has a different value in every row");
        Err(fault
            .remedy(advise!(
                "name the key's columns with {}, or import the rows without one with {}",
                setting("key").of("A,B"),
                setting("keyless")
            ))
            .at(place.clone())
            .into())
    }

    pub(super) fn is_known_as_text(&self, name: &str) -> bool {
        self.known.get(name).is_some_and(|column| column.kind == Kind::Text)
    }

    /// How the column is read before its cells have been seen.
    fn start(&self, name: &str, options: &ReadOptions) -> Column {
        let is_text =
            options.keeps_as_text(name) || self.key.columns().iter().any(|key| key == name);
        self.known.get(name).cloned().unwrap_or(if is_text { Column::TEXT } else { Column::NEW })
    }

    pub(super) fn column(&self, name: &str, options: &ReadOptions) -> Column {
        self.revised.get(name).cloned().unwrap_or_else(|| self.start(name, options))
    }

    /// Whether any column is now read differently, and the ambiguities that remain.
    pub(super) fn revise(
        &mut self,
        evidence: &BTreeMap<String, Evidence>,
        dialect: Dialect,
        options: &ReadOptions,
    ) -> (bool, Problems) {
        let shown = [0, 1].map(|way| evidence.values().any(|column| column.shows()[way]));
        let file =
            Conventions { dialect, shown: [shown[0], shown[1] && dialect.delimiter != b','] };
        let (mut changed, mut ambiguities) = (false, Problems::default());
        for (name, evidence) in evidence {
            let (column, ambiguity) =
                evidence.decide(name, &self.start(name, options), file, options);
            changed |= column.kind != self.column(name, options).kind;
            self.revised.insert(name.clone(), column);
            ambiguity.into_iter().for_each(|problem| ambiguities.push(problem));
        }
        (changed, ambiguities)
    }

    pub(super) fn notes(&self, evidence: &BTreeMap<String, Evidence>) -> Vec<Advice> {
        evidence
            .iter()
            .filter_map(|(name, evidence)| evidence.note(name, self.revised.get(name)?))
            .collect()
    }
}
