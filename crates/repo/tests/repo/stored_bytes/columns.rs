//! A second reader of leaves that are stored by column, which follows `docs/design.md`.

use attestory_tree::json::canonical;
use serde_json::{Value, json};

pub(crate) const MARK: u8 = 32;

/// What one leaf's bytes hold, without its bases. A row that it keeps of them has an empty id.
#[derive(Default)]
pub(crate) struct Leaf {
    /// Each row's id, and its body or the members that this leaf sets.
    pub(crate) rows: Vec<(String, String)>,
    /// Every name, word of a dictionary, and least integer, whether or not a row has it.
    figures: Vec<u8>,
}

struct Bytes(std::vec::IntoIter<u8>);

impl Bytes {
    fn number(&mut self) -> Option<usize> {
        let mut number = 0;
        for shift in (0..63).step_by(7) {
            let byte = self.0.next()?;
            number |= usize::from(byte & 127) << shift;
            if byte < 128 {
                return Some(number);
            }
        }
        None
    }

    fn take(&mut self, length: usize) -> Option<Vec<u8>> {
        (length <= self.0.len()).then(|| self.0.by_ref().take(length).collect())
    }

    fn text(&mut self) -> Option<String> {
        let length = self.number()?;
        String::from_utf8(self.take(length)?).ok()
    }

    fn part(&mut self) -> Option<Self> {
        let header = self.number()?;
        let raw = match header % 2 {
            0 => self.take(header / 2)?,
            _ => self.number().and_then(|_| zstd::decode_all(&self.take(header / 2)?[..]).ok())?,
        };
        Some(Self(raw.into_iter()))
    }

    fn integers(&mut self, count: usize, figures: &mut Vec<u8>) -> Option<Vec<i64>> {
        if count == 0 {
            return Some(Vec::new());
        }
        let zigzag = self.number()? as i64;
        let mut integers = vec![if zigzag % 2 == 0 { zigzag / 2 } else { -zigzag / 2 - 1 }; count];
        figures.extend(format!(" {} ", integers[0]).bytes());
        for plane in 0..self.number().filter(|&width| width < 8)? {
            for (integer, byte) in integers.iter_mut().zip(self.take(count)?) {
                *integer += i64::from(byte) << (8 * plane);
            }
        }
        Some(integers)
    }

    /// Doubles or singles, by their width.
    fn items(&mut self, count: usize, width: usize) -> Option<Vec<Value>> {
        let item = |bytes: &[u8]| match <[u8; 4]>::try_from(bytes) {
            Ok(single) => json!(f32::from_le_bytes(single).to_string().parse::<f64>().unwrap()),
            Err(_) => json!(f64::from_le_bytes(bytes.try_into().unwrap())),
        };
        Some(self.take(count.checked_mul(width)?)?.chunks(width).map(item).collect())
    }

    fn floats(&mut self, count: usize, width: usize, figures: &mut Vec<u8>) -> Option<Vec<Value>> {
        if count == 0 || self.number()? == 0 {
            return self.items(count, width);
        }
        let words = self.number().and_then(|words| self.items(words, width))?;
        figures.extend(canonical(&json!(words)).bytes());
        self.integers(count, &mut Vec::new())?
            .iter()
            .map(|&at| words.get(at as usize).cloned())
            .collect()
    }

    fn moments(&mut self, count: usize) -> Option<Vec<Value>> {
        let (spelling, step) =
            if count > 0 { (self.number()?, self.number()? as i64) } else { (0, 0) };
        let pattern = ["%F", "%F %T", "%FT%T", "%FT%T"].get(spelling)?;
        let (steps, nanos) =
            (self.integers(count, &mut Vec::new())?, self.integers(count, &mut Vec::new())?);
        let spell = |(steps, nanos): (i64, i64)| {
            let start =
                jiff::Timestamp::from_second(steps.checked_mul(step)?).ok()?.strftime(pattern);
            let fraction = format!(".{nanos:09}");
            let fraction = fraction.trim_end_matches("000").trim_end_matches('.');
            Some(json!(format!("{start}{fraction}{}", if spelling == 2 { "Z" } else { "" })))
        };
        steps.into_iter().zip(nanos).map(spell).collect()
    }

    /// Of a text that is put between the ends of its cell's old text, it gives only the middle.
    fn texts(&mut self, count: usize, figures: &mut Vec<u8>) -> Option<Vec<Vec<u8>>> {
        if count == 0 {
            return Some(Vec::new());
        }
        let form = self.number()?;
        if form == 3 {
            let words = self.number().filter(|&words| words <= count)?;
            let words = self.texts(words, figures)?;
            figures.extend(words.join(&b' '));
            let positions = self.integers(count, &mut Vec::new())?;
            return positions.iter().map(|&at| words.get(at as usize).cloned()).collect();
        }
        let mut list = |count| self.integers(count, &mut Vec::new());
        let ends = if form == 0 { 0 } else { count };
        let (prefixes, suffixes, lengths) = (list(ends)?, list(ends)?, list(count)?);
        let mut texts = Vec::<Vec<u8>>::new();
        for (at, &length) in lengths.iter().enumerate() {
            let mut text = self.take(length as usize)?;
            if let Some(last) = texts.last().filter(|_| form == 1) {
                let suffix = last.get(last.len().checked_sub(suffixes[at] as usize)?..)?;
                text = [last.get(..prefixes[at] as usize)?, &text, suffix].concat();
            }
            texts.push(text);
        }
        Some(texts)
    }
}

impl Leaf {
    pub(crate) fn parse(block: &[u8]) -> Option<Self> {
        let (mut bytes, mut leaf) =
            (Bytes(Vec::from(block.strip_prefix(&[MARK])?).into_iter()), Self::default());
        let bases = bytes.number().filter(|&count| count <= 8)?;
        bytes.take(32 * bases)?;
        let mut actions = Vec::new();
        for _ in 0..bytes.number()? {
            let step = bytes.number().filter(|&step| step < 1 << 20)?;
            actions.extend(std::iter::repeat_n(step % 4, step / 4).filter(|&action| action != 1));
        }
        let count = |least| actions.iter().filter(|&&action| action >= least).count();
        let mut ids = bytes.part()?.texts(count(2), &mut leaf.figures)?.into_iter();
        let mut wholes = bytes.part()?.texts(count(3), &mut leaf.figures)?.into_iter();
        for action in actions {
            let id = if action >= 2 { ids.next()? } else { Vec::new() };
            let body = if action == 3 { wholes.next()? } else { b"{}".into() };
            leaf.rows.push((String::from_utf8(id).ok()?, String::from_utf8(body).ok()?));
        }
        for _ in 0..bytes.number()? {
            let name = bytes.text()?;
            leaf.figures.extend(name.bytes());
            leaf.set_cells(&name, bytes.part()?)?;
        }
        Some(leaf)
    }

    fn set_cells(&mut self, name: &str, mut part: Bytes) -> Option<()> {
        let mut tags = Vec::new();
        for _ in 0..part.number()? {
            let run = part.number().filter(|&run| run < 1 << 20)?;
            tags.extend(std::iter::repeat_n(run % 16, run / 16));
        }
        let count = |wanted: &[usize]| tags.iter().filter(|tag| wanted.contains(tag)).count();
        let scale = if count(&[5]) > 0 { part.number()? } else { 0 };
        let mut integers = part.integers(count(&[5]), &mut self.figures)?.into_iter();
        let pattern = if count(&[8]) > 0 { part.number()? } else { 1 };
        let [before, after] =
            if pattern == 0 { [part.text()?, part.text()?] } else { Default::default() };
        let mut texts = part.texts(count(&[6, 7]), &mut self.figures)?.into_iter();
        let mut doubles = part.floats(count(&[9]), 8, &mut self.figures)?.into_iter();
        let mut singles = part.floats(count(&[10]), 4, &mut self.figures)?.into_iter();
        let mut moments = part.moments(count(&[11]))?.into_iter();
        let mut lengths = part.integers(count(&[12, 13]), &mut Vec::new())?.into_iter();
        for (tag, (id, body)) in tags.into_iter().zip(&mut self.rows) {
            let of_id = || serde_json::from_str::<Value>(id).unwrap_or_default();
            let value = match tag {
                0 | 1 => continue,
                2 => "null".into(),
                3 | 4 => (tag == 4).to_string(),
                5 => canonical(&json!(integers.next()? as f64 / 10_f64.powi(scale as i32))),
                6 => canonical(&json!(String::from_utf8_lossy(&texts.next()?))),
                7 => String::from_utf8_lossy(&texts.next()?).into(),
                9 => canonical(&doubles.next()?),
                10 => canonical(&singles.next()?),
                11 => canonical(&moments.next()?),
                12 | 13 => canonical(&json!(
                    part.items(lengths.next()? as usize, if tag == 12 { 8 } else { 4 })?
                )),
                _ if pattern == 0 => canonical(&json!(format!("{before}{id}{after}"))),
                _ if pattern == 1 => canonical(&of_id()),
                _ => canonical(&of_id()[pattern - 2]),
            };
            body.pop();
            let comma = if body.len() > 1 { "," } else { "" };
            body.push_str(&format!("{comma}{}:{value}}}", canonical(&json!(name))));
        }
        Some(())
    }

    /// Its rows and its figures, for a search.
    pub(crate) fn all_text(self) -> Vec<u8> {
        let rows = self.rows.into_iter().flat_map(|(id, body)| [id, body]);
        [String::from_iter(rows).into_bytes(), self.figures].concat()
    }
}
