//! The table that the simulation edits, and the markers that show where its cells have got to.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use attestory_formats::Key;
use attestory_repo::{Access, Version};
use fastrand::Rng;
use serde_json::Value;

use crate::simulation::disk::Disk;
use crate::stored_bytes::decoded;

/// The people that commands pick. The table has as many again, so that edits become patches.
pub(super) const PEOPLE: usize = 10;
const ROWS: usize = 2 * PEOPLE;

/// Text that only one person's row has, and only in some of its versions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(super) enum Marker {
    /// Written by a copy that has not heard that the person is withheld.
    Early(usize),
    /// Written by a copy that has.
    Late(usize),
    /// Written by a copy that knows that the person is private.
    Secret(usize),
}

impl Marker {
    /// Its ends change with each edit, so that a patch holds all of it.
    pub(super) fn text(self, rng: &mut Rng) -> String {
        format!("{}<<{self:?}>>{}", rng.u32(..), rng.u32(..))
    }

    pub(super) fn parse(text: &[u8]) -> Option<Self> {
        let (name, rest) = str::from_utf8(&text[..text.iter().position(|&it| it == b')')?])
            .ok()?
            .split_once('(')?;
        // Compressed bytes can have the start of one marker just before the digits of another.
        let person = rest.parse().ok().filter(|&person| person < ROWS)?;
        match name {
            "Early" => Some(Self::Early(person)),
            "Late" => Some(Self::Late(person)),
            "Secret" => Some(Self::Secret(person)),
            _ => None,
        }
    }
}

/// Searches every decoded byte of a place, and remembers what each file had.
#[derive(Default)]
pub(super) struct Searcher(HashMap<Vec<u8>, BTreeSet<Marker>>);

impl Searcher {
    pub(super) fn markers(&mut self, disk: &Disk) -> BTreeSet<Marker> {
        let mut all = BTreeSet::new();
        for bytes in disk.memory.files().values() {
            if !self.0.contains_key(bytes) {
                let text = decoded(bytes);
                let found = memchr::memmem::find_iter(&text, "<<")
                    .filter_map(|at| Marker::parse(&text[at + 2..]));
                self.0.insert(bytes.clone(), found.collect());
            }
            all.extend(&self.0[bytes]);
        }
        all
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Cells {
    pub(super) text: String,
    pub(super) secret: String,
    pub(super) numbers: [u8; 2],
}

/// A row of a version.
pub(super) struct Held {
    pub(super) id: String,
    pub(super) is_private: bool,
    /// There are none if it is withheld.
    pub(super) cells: Option<Cells>,
}

/// The rows of `t`, by person. A withheld row of a type with no key does not show whose it is.
pub(super) fn rows(version: &Version) -> BTreeMap<usize, Held> {
    let mut rows = BTreeMap::new();
    let records = version.find_type("t").map(|_| version.list_records("t", None).unwrap());
    for record in records.into_iter().flatten().map(Result::unwrap) {
        let data: Option<Value> = record.data.map(|data| serde_json::from_str(&data).unwrap());
        let name = data.as_ref().and_then(|data| data["id"].as_str()).unwrap_or(&record.id);
        let Some((_, number)) = name.rsplit_once('x') else { continue };
        let person = number.trim_end_matches(['"', ']']).parse().unwrap();
        let text = |data: &Value, name| data[name].as_str().unwrap_or("").to_owned();
        let cells = data.as_ref().map(|data| Cells {
            text: text(data, "text"),
            secret: text(data, "secret") + &text(data, "renamed"),
            numbers: ["a", "b"].map(|name| data[name].as_u64().unwrap() as u8),
        });
        rows.insert(
            person,
            Held { id: record.id, is_private: record.access == Access::Private, cells },
        );
    }
    rows
}

pub(super) fn everyone() -> impl Iterator<Item = usize> {
    0..ROWS
}

/// The key of a table that has been renumbered. Its rows share no key's value with any others, so
/// no withholding can find them.
pub(super) fn new_numbers() -> Key {
    Key::Columns(vec!["number".into()])
}

pub(super) fn csv(rows: &BTreeMap<usize, Cells>, key: &Key, has_extra_column: bool) -> String {
    let is_renumbered = *key == new_numbers();
    let mut csv = format!(
        "{},text,secret,a,b,long{}\n",
        if is_renumbered { "number" } else { "id,code" },
        if has_extra_column { ",extra" } else { "" }
    );
    for (person, Cells { text, secret, numbers: [a, b] }) in rows {
        // A long row is stored apart from its leaf.
        let long = "y".repeat(if person % 7 == 3 { 5000 } else { 60 });
        let extra = if has_extra_column { ",more" } else { "" };
        let start = match is_renumbered {
            true => format!("nx{person},unmarked"),
            false => format!("ix{person},cx{person},{text}"),
        };
        csv += &format!("{start},{secret},{a},{b},{long}{extra}\n");
    }
    csv
}
