//! How the rows of one type are read: their key, and each column's kind.

use std::collections::BTreeMap;

use super::targets::Kinds;
use crate::advice::{Advice, setting};
use crate::advise;
use crate::cell::{Column, Conventions, Evidence, Latitude, Syntax};
use crate::input::Dialect;
use crate::options::same_name;
use crate::{
    Decimal, Description, Fault, Habits, Input, Key, Place, Problems, ReadOptions, Result, Shaping,
};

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
    habits: Habits,
    /// The first name of each column that the type has, by which its habits know it.
    origins: BTreeMap<String, String>,
    /// The columns that the options keep as text, or `None` if that is all.
    as_text: Option<Vec<String>>,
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
            habits: options.habits.get(slug).cloned().unwrap_or_default(),
            origins: known
                .iter()
                .flat_map(|known| known.shape.columns().map(|it| (it.into(), known.origin(it))))
                .collect(),
            as_text: (!options.all_text).then(|| options.text.clone()),
        }
    }

    fn origin<'a>(&'a self, name: &'a str) -> &'a str {
        self.origins.get(name).map_or(name, String::as_str)
    }

    /// Makes it read cells into these kinds, and in the ways that earlier files with this dialect had.
    pub(super) fn aim_at(&mut self, kinds: &Kinds, dialect: Option<Dialect>) {
        self.known.extend(kinds.iter().map(|(name, kind)| (name.clone(), Column::of_kind(kind))));
        let decimals = dialect
            .filter(|it| !it.is_sheet)
            .and_then(|it| self.habits.decimals.get(&it.delimiter.into()));
        for (name, column) in &mut self.known {
            let origin = self.origins.get(name).unwrap_or(name);
            let settled = match column.syntax {
                Syntax::Number(_) => {
                    decimals.and_then(|it| it.get(origin)).map(|&it| Syntax::Number(it))
                }
                Syntax::Date(_) => self.habits.dates.get(origin).map(|&it| Syntax::Date(it)),
                _ => None,
            };
            (column.syntax, column.is_settled) =
                (settled.unwrap_or(column.syntax), settled.is_some());
            if self.habits.declared.contains(origin) {
                column.latitude = Latitude::Declared;
            }
        }
    }

    /// The type's habits, with what this reading has shown.
    pub(super) fn habits(&self, evidence: &BTreeMap<String, Evidence>, dialect: Dialect) -> Habits {
        let mut habits = self.habits.clone();
        for (name, evidence) in evidence {
            let origin = self.origin(name).to_owned();
            match self.revised.get(name).map(|it| it.syntax) {
                Some(Syntax::Number(decimal)) if evidence.shows_decimal() && !dialect.is_sheet => {
                    habits
                        .decimals
                        .entry(dialect.delimiter.into())
                        .or_default()
                        .insert(origin, decimal);
                }
                Some(Syntax::Date(order)) if evidence.shows_order() => {
                    _ = habits.dates.insert(origin, order);
                }
                _ => {}
            }
        }
        habits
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

    fn is_kept_as_text(&self, name: &str) -> bool {
        self.as_text.as_ref().is_none_or(|names| names.iter().any(|it| same_name(it, name)))
    }

    /// Whether a column is read, and gets its type from its cells.
    pub(super) fn is_inferring(&self, name: &str) -> bool {
        !name.is_empty() && !self.known.contains_key(name) && !self.is_kept_as_text(name)
    }

    /// How the column is read before its cells have been seen.
    fn start(&self, name: &str) -> Column {
        let open = if self.is_kept_as_text(name) { Column::TEXT } else { Column::NEW };
        let mut column = self.known.get(name).cloned().unwrap_or(open);
        column.is_key = self.key.columns().iter().any(|key| key == name);
        column
    }

    pub(super) fn column(&self, name: &str) -> Column {
        self.revised.get(name).cloned().unwrap_or_else(|| self.start(name))
    }

    /// Whether any column is now read differently, and the ambiguities that remain.
    pub(super) fn revise(
        &mut self,
        evidence: &BTreeMap<String, Evidence>,
        dialect: Dialect,
        options: &ReadOptions,
    ) -> (bool, Problems) {
        let shown = [0, 1].map(|way| evidence.values().any(|column| column.shows()[way]));
        let (mut changed, mut ambiguities) = (false, Problems::default());
        for (name, evidence) in evidence {
            let has_had_point = self
                .habits
                .decimals
                .values()
                .any(|it| it.get(self.origin(name)) == Some(&Decimal::Point));
            let file = Conventions {
                delimiter: dialect.delimiter,
                is_sheet: dialect.is_sheet,
                has_had_point,
                shown,
            };
            let (column, ambiguity) = evidence.decide(name, &self.start(name), file, options);
            changed |= column.syntax != self.column(name).syntax;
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
