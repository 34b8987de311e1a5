//! How the rows of one type are read: their key, and each column's kind.

use std::collections::BTreeMap;

use crate::advice::{Advice, setting};
use crate::advise;
use crate::cell::{Column, Conventions, Evidence, Kind};
use crate::input::Dialect;
use crate::{Description, Fault, Input, Key, Place, Problems, ReadOptions, Result, Shaping};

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
    pub(super) shaping: Shaping,
    /// What the user should know about its key.
    pub(super) key_notes: Vec<(Key, Advice)>,
    /// Whether its rows are among those of other types, so that a key must name it.
    named: Option<String>,
    /// The columns that the schema gives a type.
    known: BTreeMap<String, Column>,
    revised: BTreeMap<String, Column>,
}

fn renamed(key: &Key, shaping: &Shaping) -> Key {
    Key::Columns(
        key.columns().iter().map(|name| shaping.name_for(name).unwrap_or(name).into()).collect(),
    )
}

impl TypePlan {
    pub(super) fn new(
        slug: &str,
        input: &Input,
        known: Option<&Description>,
        options: &ReadOptions,
    ) -> Self {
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
        let shaping = options.shaping_of(Some(slug));
        Self {
            wanted_key: (options.keys.get(slug).or(options.key.as_ref()).cloned())
                .or(known.and_then(|known| known.key_if_settled()))
                .or(input.key.as_ref().map(|key| renamed(key, &shaping))),
            shaping,
            key_notes: Vec::new(),
            named: input.is_one_of_many.then(|| slug.into()),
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
        self.guesses =
            (self.wanted_key.is_none() && !crate::key::is_id(&keys)).then_some((keys, place));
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
        let (columns, none) = match &self.named {
            Some(slug) => (
                setting("key").of(format_args!("{slug}=A,B")),
                setting("key").of(format_args!("{slug}=")),
            ),
            None => (setting("key").of("A,B"), setting("keyless")),
        };
        Err(fault
            .remedy(advise!(
                "name the key's columns with {}, or import the rows without one with {}",
                columns,
                none
            ))
            .at(place.clone())
            .into())
    }

    pub(super) fn is_known_as_text(&self, name: &str) -> bool {
        self.known.get(name).is_some_and(|column| column.kind == Kind::Text)
    }

    /// How the column is read before its cells have been seen.
    fn start(&self, name: &str, options: &ReadOptions) -> Column {
        let is_key = self.key.columns().iter().any(|key| key == name);
        let is_text = options.keeps_as_text(name) || is_key && !options.may_retype(name);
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
        // Between commas, a quoted "1,2" is more often a list, unless its column is known to have numbers.
        let shows_commas = |(name, column): (&String, &Evidence)| {
            column.shows()[1]
                && (dialect.delimiter != b','
                    || matches!(self.start(name, options).kind, Kind::Number(_)))
        };
        let shown =
            [evidence.values().any(|column| column.shows()[0]), evidence.iter().any(shows_commas)];
        let file = Conventions { dialect, shown };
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
        let of_columns = evidence
            .iter()
            .filter_map(|(name, evidence)| evidence.note(name, self.revised.get(name)?));
        let of_key =
            self.key_notes.iter().filter(|(key, _)| *key == self.key).map(|(_, note)| note.clone());
        of_columns.chain(of_key).collect()
    }
}
