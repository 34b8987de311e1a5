use super::Latitude;

/// With what spreadsheets in other languages write.
const WORDS: [[&str; 2]; 10] = [
    ["false", "true"],
    ["no", "yes"],
    ["n", "y"],
    ["f", "t"],
    ["0", "1"],
    ["falsch", "wahr"],
    ["faux", "vrai"],
    ["falso", "verdadero"],
    ["falso", "vero"],
    ["onwaar", "waar"],
];

pub(super) fn read(cell: &str, latitude: Latitude) -> Option<bool> {
    let words = if latitude == Latitude::New { &WORDS[..1] } else { &WORDS };
    words
        .iter()
        .find_map(|pair| pair.iter().position(|word| word.eq_ignore_ascii_case(cell)))
        .map(|at| at == 1)
}

/// Whether a cell of the private column says that its row is private, or that it is public.
pub(crate) fn read_privacy(cell: &str) -> Option<bool> {
    let named = ["public", "private"].iter().position(|word| word.eq_ignore_ascii_case(cell));
    named.map(|at| at == 1).or_else(|| read(cell, Latitude::Known))
}
