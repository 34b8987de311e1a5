//! The cells of some rows, by column, for judging which columns would make a good key.

use std::collections::HashSet;

use attestory_tree::json::{Json, Parser, Rules, View};
use indexmap::IndexMap;

use crate::advice::{Advice, Part, setting};
use crate::advise;
use crate::error::quoted;
use crate::options::same_name;
use crate::{Record, Shape};

/// With fewer rows, a column can look like one of codes by chance.
const MIN_ROWS_TO_JUDGE: usize = 10;
const MAX_CODE_BYTES: usize = 12;

/// A text cell is kept as its text, and any other in canonical form. An absent one is empty.
#[derive(Default)]
pub(super) struct Sample {
    pub(super) rows: usize,
    columns: IndexMap<String, Vec<(usize, String)>>,
}

impl Sample {
    pub(super) fn push(&mut self, record: &Record<'_>) {
        let (mut parser, data) = (Parser::default(), record.body.text());
        for (name, value) in
            parser.parse(&data, Rules::Stored).iter().flat_map(|it| it.sorted_members())
        {
            self.add(name.into(), value);
            // These can be the key, where `id` is an object.
            for (inner, value) in value.sorted_members().filter(|_| same_name(name, "id")) {
                self.add(format!("{name}.{inner}"), value);
            }
        }
        self.rows += 1;
    }

    fn add(&mut self, name: String, value: Json<'_>) {
        if !matches!(value.view(), View::Null | View::String("")) {
            let text = value.as_str().map_or_else(|| value.canonical(), String::from);
            self.columns.entry(name).or_default().push((self.rows, text));
        }
    }

    pub(super) fn names(&self) -> impl Iterator<Item = &str> {
        self.columns.keys().map(String::as_str)
    }

    /// The cells that a column has, each with its row's position.
    pub(super) fn cells(&self, name: &str) -> impl Iterator<Item = (usize, &str)> + Clone {
        self.columns.get(name).into_iter().flatten().map(|(row, text)| (*row, text.as_str()))
    }

    /// Whether each row has a word of its own in the column, and all are of one length.
    fn has_codes(&self, name: &str) -> bool {
        let texts = HashSet::<_>::from_iter(self.cells(name).map(|(_, text)| text));
        let length = texts.iter().next().map_or(0, |text| text.len());
        let is_code = |text: &&str| text.len() == length && text.chars().all(char::is_alphanumeric);
        texts.len() == self.rows && length <= MAX_CODE_BYTES && texts.iter().all(is_code)
    }

    /// If the key is a column of names, which get respelled, points to the columns of codes.
    pub(super) fn steadier_key(&self, key: &str, shape: &Shape) -> Option<Advice> {
        let has_names = self.cells(key).any(|(_, text)| text.contains(' ')) && !self.has_codes(key);
        (self.rows >= MIN_ROWS_TO_JUDGE && has_names).then_some(())?;
        let codes = Vec::from_iter(
            shape.columns().filter(|name| self.has_codes(name)).take(3).map(String::from),
        );
        (!codes.is_empty()).then(|| {
            advise!(
                "the key is {}, and a respelled name would count as another record; a column of codes is steadier, and {} chooses one: {}",
                quoted(key),
                setting("key"),
                Part::Choices(codes)
            )
        })
    }
}
