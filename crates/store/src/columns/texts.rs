//! A list of texts, whose length the reader knows, in one of four forms.
//!
//! ```text
//! texts = 0 plain
//!       | 1 prefixes, suffixes, plain    each is put between the ends of the text before it
//!       | 2 prefixes, suffixes, plain    or of the text that its cell had
//!       | 3 count, texts, positions      a dictionary, which is in form 0 or 1
//! plain = lengths, bytes
//! ```

use std::hash::Hash;

use foldhash::HashMap;

use super::MAX_LEAF_BYTES;
use super::column::Extent;
use super::integers::{put_integers, take_integers};
use super::part::Part;
use crate::splice::common_ends;
use crate::wire::{Reader, put_count};

const PLAIN: u8 = 0;
const AFTER_PREVIOUS: u8 = 1;
const AFTER_OLD: u8 = 2;
const DICTIONARY: u8 = 3;

/// Writes `texts`, which replace the `old` ones. Those are empty, or left out, where there are none.
pub(super) fn put_texts(part: &mut Part, texts: &[&str], old: &[&str]) {
    if texts.is_empty() {
        return;
    }
    let Some((words, positions)) = dictionary(texts) else { return put_each(part, texts, old) };
    part.bytes.push(DICTIONARY);
    put_count(&mut part.bytes, words.len());
    put_each(part, &words, &[]);
    put_integers(part, &positions);
}

/// The different values, and where each value is among them, if at least half are repeats.
pub(super) fn dictionary<T: Copy + Eq + Hash>(values: &[T]) -> Option<(Vec<T>, Vec<i64>)> {
    let (mut words, mut positions) = (Vec::new(), Vec::with_capacity(values.len()));
    let mut known = HashMap::with_capacity_and_hasher(values.len() / 2 + 1, Default::default());
    for &value in values {
        positions.push(*known.entry(value).or_insert_with(|| {
            words.push(value);
            words.len() as i64 - 1
        }));
        // If the first quarter has no repeat at all, the rest is most unlikely to have enough.
        let has_hope =
            words.len() < positions.len() || positions.len() <= 128.max(values.len() / 4);
        (has_hope && 2 * words.len() <= values.len()).then_some(())?;
    }
    Some((words, positions))
}

fn put_each(part: &mut Part, texts: &[&str], old: &[&str]) {
    let previous = [""].iter().chain(texts);
    let spliced = (old.len() == texts.len())
        .then(|| shared_ends(texts, old.iter()).map(|ends| (AFTER_OLD, ends)))
        .flatten()
        .or_else(|| shared_ends(texts, previous).map(|ends| (AFTER_PREVIOUS, ends)));
    let Some((form, ends)) = spliced else {
        part.bytes.push(PLAIN);
        return put_plain(part, texts.iter().map(|text| text.as_bytes()));
    };
    part.bytes.push(form);
    put_integers(part, &Vec::from_iter(ends.iter().map(|&(prefix, _)| prefix as i64)));
    put_integers(part, &Vec::from_iter(ends.iter().map(|&(_, suffix)| suffix as i64)));
    let middles = texts.iter().zip(&ends);
    put_plain(part, middles.map(|(text, ends)| &text.as_bytes()[ends.0..text.len() - ends.1]));
}

/// What each text shares with its reference at either end, if that is a third of them all.
fn shared_ends<'a>(
    texts: &[&str],
    references: impl Iterator<Item = &'a &'a str>,
) -> Option<Vec<(usize, usize)>> {
    let pairs = references.zip(texts);
    let ends = Vec::from_iter(pairs.map(|(old, new)| common_ends(old.as_bytes(), new.as_bytes())));
    let shared: usize = ends.iter().map(|(prefix, suffix)| prefix + suffix).sum();
    (3 * shared > texts.iter().map(|text| text.len()).sum()).then_some(ends)
}

fn put_plain<'a>(part: &mut Part, texts: impl Iterator<Item = &'a [u8]> + Clone) {
    put_integers(part, &Vec::from_iter(texts.clone().map(|text| text.len() as i64)));
    part.cut();
    part.bytes.reserve(texts.clone().map(<[u8]>::len).sum());
    texts.for_each(|text| part.bytes.extend_from_slice(text));
}

/// Some texts in one buffer.
#[derive(Default)]
pub(super) struct Texts {
    pub(super) text: String,
    pub(super) extents: Vec<Extent>,
}

impl Texts {
    /// Whether the list that `reader` is at takes the ends of the texts that it replaces.
    pub(super) fn need_old(mut reader: Reader<'_>) -> bool {
        reader.byte() == Some(AFTER_OLD)
    }

    /// Reads so many texts, which replace the `old` ones. The caller must have put a limit on `count`.
    pub(super) fn take<'a>(
        reader: &mut Reader<'_>,
        count: usize,
        old: impl Iterator<Item = &'a str>,
    ) -> Option<Self> {
        if count == 0 {
            return Some(Self::default());
        }
        let form = reader.byte()?;
        if form != DICTIONARY {
            return Self::take_each(reader, form, count, old);
        }
        let (words, form) = (reader.count(count)?, reader.byte().filter(|&it| it != AFTER_OLD)?);
        let Self { text, extents } = Self::take_each(reader, form, words, old)?;
        let word = |position| extents.get(usize::try_from(position).ok()?).copied();
        let mut chosen = Vec::with_capacity(count);
        for position in take_integers(reader, count)? {
            chosen.push(word(position)?);
        }
        Some(Self { text, extents: chosen })
    }

    fn take_each<'a>(
        reader: &mut Reader<'_>,
        form: u8,
        count: usize,
        mut old: impl Iterator<Item = &'a str>,
    ) -> Option<Self> {
        match form {
            PLAIN => return take_plain(reader, count).and_then(|(bytes, it)| Self::new(bytes, it)),
            AFTER_PREVIOUS | AFTER_OLD => {}
            _ => return None,
        }
        let (prefixes, suffixes) = (take_integers(reader, count)?, take_integers(reader, count)?);
        let (middles, mut extents) = take_plain(reader, count)?;
        let (mut bytes, mut previous) = (Vec::with_capacity(3 * middles.len()), 0..0);
        for ((extent, prefix), suffix) in extents.iter_mut().zip(prefixes).zip(suffixes) {
            let old = if form == AFTER_OLD { Some(old.next()?.as_bytes()) } else { None };
            let whole = old.map_or(previous, |old| 0..old.len());
            let (prefix, suffix) = (usize::try_from(prefix).ok()?, usize::try_from(suffix).ok()?);
            (prefix.checked_add(suffix)? <= whole.len() && bytes.len() <= MAX_LEAF_BYTES)
                .then_some(())?;
            let copy = |bytes: &mut Vec<u8>, range: std::ops::Range<usize>| match old {
                _ if range.is_empty() => {}
                Some(old) => bytes.extend_from_slice(&old[range]),
                None => bytes.extend_from_within(range),
            };
            let start = bytes.len();
            copy(&mut bytes, whole.start..whole.start + prefix);
            bytes.extend_from_slice(&middles[extent.range()]);
            copy(&mut bytes, whole.end - suffix..whole.end);
            previous = start..bytes.len();
            *extent = Extent::new(previous.clone());
        }
        Self::new(&bytes, extents)
    }

    /// Fails unless each text is UTF-8. They are end to end.
    fn new(bytes: &[u8], extents: Vec<Extent>) -> Option<Self> {
        let text = simdutf8::basic::from_utf8(bytes).ok()?;
        let are_whole = extents.iter().all(|extent| text.is_char_boundary(extent.end as usize));
        are_whole.then(|| Self { text: text.into(), extents })
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &str> {
        self.extents.iter().map(|extent| &self.text[extent.range()])
    }
}

fn take_plain<'a>(reader: &mut Reader<'a>, count: usize) -> Option<(&'a [u8], Vec<Extent>)> {
    let (lengths, mut end) = (take_integers(reader, count)?, 0);
    lengths.iter().all(|length| (0..=reader.0.len() as i64).contains(length)).then_some(())?;
    let bytes = reader.bytes(usize::try_from(lengths.iter().sum::<i64>()).ok()?)?;
    let extent = |length| {
        end += length as usize;
        Extent::new(end - length as usize..end)
    };
    Some((bytes, lengths.into_iter().map(extent).collect()))
}
