//! What gives a row its id.

use attestory_tree::Hash;
use attestory_tree::json::{Cell, Json, Parser, Rules, View};

use crate::advice::setting;
use crate::advise;
use crate::error::quoted;
use crate::options::plain_name;
use crate::shape::{DATE, INTEGER, OBJECT, STRING};
use crate::{Fault, Shape};

/// What gives the records of a type their ids.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub enum Key {
    /// The ids come with the records, as in record lines.
    #[default]
    Given,
    /// A text key is the id as it stands. Any other key's id is its canonical JSON, and that of
    /// several columns is the canonical array of their values, so no two can collide.
    /// A name that no column has can be a path into an object, such as `id.bioguide`.
    Columns(Vec<String>),
    /// The id is made from the row's hash, and repeated rows are numbered.
    Keyless,
}

impl Key {
    /// The key's columns.
    pub fn columns(&self) -> &[String] {
        if let Self::Columns(columns) = self { columns } else { &[] }
    }

    /// Whether a column is in the key, or has a part of the key inside it.
    pub fn involves(&self, column: &str) -> bool {
        self.columns().iter().any(|name| name == column || is_inside(name, column))
    }

    /// The id of the `number`th repeat of a keyless row, from 2. Ids sort in that order.
    pub fn repeat_id(id: &str, number: u64) -> String {
        format!("{id}-{number:010}")
    }

    /// The id of the first keyless row with this canonical data.
    pub fn keyless_id(data: &str) -> String {
        let mut id = String::new();
        write_keyless_id(data, &mut id);
        id
    }

    /// The id of a record with this data, if the key is made of columns.
    pub fn id_of(&self, data: Json<'_>) -> Option<Result<String, Fault>> {
        let mut id = String::new();
        (!self.columns().is_empty()).then(|| write_id(self.columns(), data, &mut id).map(|()| id))
    }
}

/// Whether a name is a path that goes through this column.
pub(crate) fn is_inside(name: &str, column: &str) -> bool {
    name.strip_prefix(column).is_some_and(|rest| rest.starts_with('.'))
}

/// The member of this name, or else the value that its dots lead to.
pub(crate) fn value_at<'a>(data: Json<'a>, name: &str) -> Option<Json<'a>> {
    let inside = |(at, _)| value_at(data.get(&name[..at])?, &name[at + 1..]);
    data.get(name).or_else(|| name.match_indices('.').find_map(inside))
}

/// Appends the id of a row whose key is inside its cells.
pub(crate) fn write_inner_id(columns: &[String], data: &str, id: &mut String) -> Result<(), Fault> {
    write_id(columns, Parser::default().parse(data, Rules::Stored)?, id)
}

pub(crate) fn write_keyless_id(data: &str, id: &mut String) {
    id.push_str(&Hash::of(data).to_string()[..32]);
}

pub(crate) fn no_key(column: &str) -> Fault {
    Fault::new("bad_id", "the key has no value").in_column(column).remedy(advise!(
        "fill it in, or choose another key with {}, or none with {}",
        setting("key"),
        setting("keyless")
    ))
}

pub(crate) fn no_such_column(name: &str, columns: &[String]) -> Fault {
    let shown: Vec<_> = columns.iter().take(30).map(|column| quoted(column)).collect();
    let more = if columns.len() > shown.len() { ", …" } else { "" };
    Fault::new("missing_column", format!("there is no column {}", quoted(name)))
        .hint(format!("the columns are {}{more}", shown.join(", ")))
}

pub(crate) fn write_id(columns: &[String], data: Json<'_>, id: &mut String) -> Result<(), Fault> {
    for (position, column) in columns.iter().enumerate() {
        let value = value_at(data, column).filter(|it| !matches!(it.view(), View::Null));
        let other = value.filter(|it| it.as_str().is_none()).map(Json::canonical);
        let cell =
            value.and_then(Json::as_str).map(Cell::Text).or(other.as_deref().map(Cell::Json));
        write_id_part(columns, position, cell.unwrap_or(Cell::Absent), id)?;
    }
    Ok(())
}

/// Appends what the key's column at `position` gives an id.
#[inline]
pub(crate) fn write_id_part(
    columns: &[String],
    position: usize,
    cell: Cell<'_>,
    id: &mut String,
) -> Result<(), Fault> {
    match (cell, columns.len()) {
        (Cell::Absent | Cell::Null | Cell::Text(""), _) => return Err(no_key(&columns[position])),
        (Cell::Text(text), 1) => id.push_str(text),
        (_, 1) => cell.write(id),
        (_, count) => {
            id.push(if position == 0 { '[' } else { ',' });
            cell.write(id);
            id.extend((position + 1 == count).then_some(']'));
        }
    }
    Ok(())
}

/// Words that end as the name of a key does.
const NOT_KEYS: [&str; 24] = [
    "acid", "aid", "android", "bid", "covid", "donkey", "fluid", "grid", "hockey", "humid",
    "hybrid", "invalid", "kid", "liquid", "mid", "monkey", "paid", "prepaid", "rapid", "solid",
    "turkey", "unpaid", "valid", "void",
];

/// The last word of `is_paid`, `Is Paid` or `isPaid`, in lower case.
fn last_word(name: &str) -> String {
    let pairs = name.char_indices().zip(name.chars().skip(1));
    let is_break = |&((_, before), after): &((usize, char), char)| {
        !before.is_alphanumeric() || before.is_lowercase() && after.is_uppercase()
    };
    name[pairs.filter(is_break).last().map_or(0, |((at, before), _)| at + before.len_utf8())..]
        .to_lowercase()
}

/// Whether the only key to try is a column called `id`.
pub(crate) fn is_id(candidates: &[Key]) -> bool {
    matches!(candidates, [key] if plain_name(&key.columns().concat()) == "id")
}

/// The keys to try for rows of this shape, the likeliest first.
pub(crate) fn candidates(shape: &Shape) -> Vec<Key> {
    let names: Vec<_> = shape.columns().collect();
    let key = |names: &[&str]| Key::Columns(names.iter().map(|&name| name.into()).collect());
    // A repeat in a column called `id` is a fault in the data, not a reason to look further.
    // Rows that have too many names to list can still each have one of that name.
    if let Some(name) =
        names.iter().find(|name| plain_name(name) == "id").or(shape.is_map.then_some(&"id"))
    {
        // An object is no id, but may have several.
        let inner =
            shape.field(name).filter(|it| it.is_only(OBJECT)).into_iter().flat_map(|it| &it.fields);
        let inner = inner.filter(|(_, it)| it.is_only(STRING | DATE | INTEGER)).take(10);
        let inner = Vec::from_iter(inner.map(|(member, _)| key(&[&format!("{name}.{member}")])));
        return if inner.is_empty() { vec![key(&[name])] } else { inner };
    }
    let holds = |name: &str, types: u8| shape.field(name).is_some_and(|it| it.is_only(types));
    let can_be_key = |name: &&str| holds(name, STRING | DATE | INTEGER);
    let sounds_like_key = |name: &&str| {
        let endings = ["id", "key", "code", "doi", "isbn", "sku", "slug"];
        endings.iter().any(|ending| plain_name(name).ends_with(ending))
            && !NOT_KEYS.contains(&last_word(name).as_str())
    };
    let named = names.iter().copied().filter(can_be_key).filter(sounds_like_key).take(10);
    let leading = names.iter().copied().take_while(can_be_key).take(3).count();
    let texts = names
        .iter()
        .copied()
        .skip(1)
        .filter(|name| holds(name, STRING | DATE) && !holds(name, DATE))
        .take(10);

    let mut keys: Vec<_> = named.map(|name| key(&[name])).collect();
    for other in
        (1..=leading).map(|count| key(&names[..count])).chain(texts.map(|name| key(&[name])))
    {
        if !keys.contains(&other) {
            keys.push(other);
        }
    }
    keys
}
