use std::cmp::Ordering;

use super::canonical::{key_order, plain_length};
use super::scan::{first_broken_rule, is_unsafe_integer, unicode_escape};
use super::{Code, InputError, Json, MAX_DEPTH};

/// More values than the largest record can hold. It bounds the parser's memory.
const MAX_TOKENS: usize = 5_000_000;

/// Which of the input rules apply to a text.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Rules {
    /// A record line: the envelope, and 64 levels within it. A number may overflow, since that
    /// matters only in `data`, where [`Line::read`](crate::record::Line::read) refuses it.
    Line,
    /// A record's data alone: 64 levels.
    Data,
    /// A schema or metadata. The protocol sets no depth; this library allows 200 levels.
    Document,
    /// Canonical text that was accepted before. It may hold unsafe integers, since `1e16` is
    /// accepted and prints as one.
    Stored,
    /// Like [`Stored`](Self::Stored), for a record's data alone: 64 levels.
    StoredData,
}

impl Rules {
    pub(super) fn max_depth(self) -> usize {
        match self {
            Self::Line => MAX_DEPTH + 1,
            Self::Data | Self::StoredData => MAX_DEPTH,
            Self::Document => 200,
            Self::Stored => 208,
        }
    }

    pub(super) fn refuses_unsafe_integers(self) -> bool {
        !matches!(self, Self::Stored | Self::StoredData)
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Kind {
    Null,
    True,
    False,
    /// A number that is already spelled canonically.
    PlainNumber,
    Number,
    /// A string without escapes.
    PlainString,
    EscapedString,
    Array,
    Object,
}

/// One value or key. The tokens of a container's contents follow its own.
#[derive(Clone, Copy, Debug)]
pub(super) struct Token {
    pub(super) kind: Kind,
    /// A range of the text; of `unescaped` for an escaped string; of `sorted_keys` for an object.
    /// For an array, `0..length`.
    pub(super) start: u32,
    pub(super) end: u32,
    /// The token after this value and all it contains.
    pub(super) next: u32,
}

impl Token {
    #[inline]
    pub(super) fn range(self) -> std::ops::Range<usize> {
        self.start as usize..self.end as usize
    }
}

/// Parses JSON texts, one at a time, reusing its buffers.
#[derive(Debug, Default)]
pub struct Parser {
    pub(super) tokens: Vec<Token>,
    pub(super) unescaped: String,
    /// For each object, its keys' tokens in canonical order.
    pub(super) sorted_keys: Vec<u32>,
    /// Each has its [`key_rank`] above its token.
    open_keys: Vec<u64>,
    /// The tokens of numbers that overflow a double.
    pub(super) overflows: Vec<u32>,
}

impl Parser {
    /// Parses `text`, or names the first rule that it breaks.
    pub fn parse<'a>(&'a mut self, text: &'a str, rules: Rules) -> Result<Json<'a>, InputError> {
        self.tokens.clear();
        self.unescaped.clear();
        self.sorted_keys.clear();
        self.open_keys.clear();
        self.overflows.clear();
        if u32::try_from(text.len()).is_err() {
            return Err(Code::RecordTooLarge.into());
        }
        let mut reading = Reading { tape: self, text, at: 0, rules };
        if reading.document().is_some() {
            return Ok(Json::root(text, self));
        }
        // The protocol ranks faults in another order than a parser meets them.
        let stopped_at = reading.at.min(text.len());
        if self.tokens.len() >= MAX_TOKENS {
            return Err(Code::RecordTooLarge.into());
        }
        Err(first_broken_rule(text, rules).unwrap_or(InputError::at(Code::Syntax, stopped_at)))
    }

    #[inline]
    pub(super) fn string<'a>(&'a self, text: &'a str, token: u32) -> &'a str {
        let token = self.tokens[token as usize];
        let source = if token.kind == Kind::EscapedString { &self.unescaped } else { text };
        &source[token.range()]
    }
}

/// A number from a key's first four bytes that never contradicts [`key_order`].
#[inline]
fn key_rank(key: &str) -> u32 {
    let rank = |at: usize| match key.as_bytes().get(at) {
        Some(&lead @ 0xEE..=0xEF) => lead + 10,
        byte => byte.copied().unwrap_or(0),
    };
    u32::from_be_bytes([0, 1, 2, 3].map(rank))
}

/// A parse under way. Its steps give `None` at the first fault of any kind.
struct Reading<'a> {
    tape: &'a mut Parser,
    text: &'a str,
    at: usize,
    rules: Rules,
}

impl Reading<'_> {
    fn document(&mut self) -> Option<()> {
        self.value(self.rules.max_depth())?;
        self.peek().is_none().then_some(())
    }

    #[inline]
    fn byte(&self) -> Option<u8> {
        self.text.as_bytes().get(self.at).copied()
    }

    /// The next byte that is not white space.
    #[inline]
    fn peek(&mut self) -> Option<u8> {
        loop {
            match self.byte()? {
                b' ' | b'\t' | b'\n' | b'\r' => self.at += 1,
                byte => return Some(byte),
            }
        }
    }

    #[inline]
    fn eat(&mut self, byte: u8) -> bool {
        let found = self.peek() == Some(byte);
        self.at += usize::from(found);
        found
    }

    #[inline]
    fn push(&mut self, kind: Kind, start: usize, end: usize) -> Option<()> {
        let next = self.tape.tokens.len() + 1;
        let token = Token { kind, start: start as u32, end: end as u32, next: next as u32 };
        self.tape.tokens.push(token);
        (next < MAX_TOKENS).then_some(())
    }

    fn close(&mut self, token: usize, start: usize, end: usize) {
        let next = self.tape.tokens.len() as u32;
        let token = &mut self.tape.tokens[token];
        (token.start, token.end, token.next) = (start as u32, end as u32, next);
    }

    #[inline]
    fn value(&mut self, levels_left: usize) -> Option<()> {
        match self.peek()? {
            b'"' => self.string(),
            b'{' => self.object(levels_left.checked_sub(1)?),
            b'[' => self.array(levels_left.checked_sub(1)?),
            b't' => self.word("true", Kind::True),
            b'f' => self.word("false", Kind::False),
            b'n' => self.word("null", Kind::Null),
            _ => self.number(),
        }
    }

    #[inline]
    fn word(&mut self, word: &str, kind: Kind) -> Option<()> {
        self.text.as_bytes()[self.at..].starts_with(word.as_bytes()).then_some(())?;
        self.at += word.len();
        self.push(kind, self.at - word.len(), self.at)
    }

    fn array(&mut self, levels_left: usize) -> Option<()> {
        let token = self.tape.tokens.len();
        self.push(Kind::Array, 0, 0)?;
        self.at += 1;
        let mut length = 0;
        while !self.eat(b']') {
            (length == 0 || self.eat(b',')).then_some(())?;
            self.value(levels_left)?;
            length += 1;
        }
        self.close(token, 0, length);
        Some(())
    }

    fn object(&mut self, levels_left: usize) -> Option<()> {
        let token = self.tape.tokens.len();
        self.push(Kind::Object, 0, 0)?;
        self.at += 1;
        let first_key = self.tape.open_keys.len();
        while !self.eat(b'}') {
            (self.tape.open_keys.len() == first_key || self.eat(b',')).then_some(())?;
            (self.peek()? == b'"').then_some(())?;
            let key = self.tape.tokens.len() as u32;
            self.string()?;
            let rank = key_rank(self.tape.string(self.text, key));
            self.tape.open_keys.push(u64::from(rank) << 32 | u64::from(key));
            self.eat(b':').then_some(())?;
            self.value(levels_left)?;
        }
        let start = self.tape.sorted_keys.len();
        self.sort_keys(first_key)?;
        self.close(token, start, self.tape.sorted_keys.len());
        Some(())
    }

    /// Moves the keys of the object just read to `sorted_keys`. Fails if two are equal.
    fn sort_keys(&mut self, first_key: usize) -> Option<()> {
        let mut open_keys = std::mem::take(&mut self.tape.open_keys);
        let mut distinct = true;
        open_keys[first_key..].sort_unstable();
        for ties in open_keys[first_key..].chunk_by_mut(|a, b| a >> 32 == b >> 32) {
            // Any sort has to compare each key with its neighbour in the result.
            ties.sort_unstable_by(|&a, &b| {
                let [first, second] = [a, b].map(|key| self.tape.string(self.text, key as u32));
                let order = key_order(first, second);
                distinct &= order != Ordering::Equal || a == b;
                order
            });
        }
        self.tape.sorted_keys.extend(open_keys.drain(first_key..).map(|key| key as u32));
        self.tape.open_keys = open_keys;
        distinct.then_some(())
    }

    #[inline]
    fn string(&mut self) -> Option<()> {
        let start = self.at + 1;
        self.at = start + plain_length(&self.text.as_bytes()[start..]);
        if self.byte()? != b'"' {
            return self.escaped_string(start);
        }
        self.at += 1;
        self.push(Kind::PlainString, start, self.at - 1)
    }

    fn escaped_string(&mut self, mut run_start: usize) -> Option<()> {
        let start = self.tape.unescaped.len();
        loop {
            self.tape.unescaped.push_str(&self.text[run_start..self.at]);
            match self.byte()? {
                b'"' => break,
                b'\\' => {
                    let (character, length) = escape(&self.text.as_bytes()[self.at..])?;
                    self.tape.unescaped.push(character);
                    run_start = self.at + length;
                    self.at = run_start + plain_length(&self.text.as_bytes()[run_start..]);
                }
                _ => return None,
            }
        }
        self.at += 1;
        self.push(Kind::EscapedString, start, self.tape.unescaped.len())
    }

    /// Passes one or more digits, and counts them.
    #[inline]
    fn digits(&mut self) -> Option<usize> {
        let start = self.at;
        while self.byte().is_some_and(|byte| byte.is_ascii_digit()) {
            self.at += 1;
        }
        (self.at > start).then_some(self.at - start)
    }

    fn number(&mut self) -> Option<()> {
        let start = self.at;
        self.at += usize::from(self.byte() == Some(b'-'));
        let below_one = self.byte() == Some(b'0');
        let whole_digits = self.digits().filter(|&count| count == 1 || !below_one)?;
        let mut fraction_digits = 0;
        if self.byte() == Some(b'.') {
            self.at += 1;
            fraction_digits = self.digits()?;
        }
        let has_exponent = matches!(self.byte(), Some(b'e' | b'E'));
        if has_exponent {
            self.at += 1;
            self.at += usize::from(matches!(self.byte(), Some(b'+' | b'-')));
            self.digits()?;
        }

        // Up to 15 digits survive a round trip through a double, so they print as they stand.
        let literal = &self.text[start..self.at];
        let plain = !has_exponent
            && whole_digits + fraction_digits <= 15
            && !(fraction_digits > 0 && literal.ends_with('0'))
            && !(below_one && (literal == "-0" || literal.contains(".000000")));
        if !plain {
            let unsafe_integer = self.rules.refuses_unsafe_integers() && is_unsafe_integer(literal);
            let overflows = literal.parse::<f64>().ok()?.is_infinite();
            (!unsafe_integer && (!overflows || self.rules == Rules::Line)).then_some(())?;
            self.tape.overflows.extend(overflows.then_some(self.tape.tokens.len() as u32));
        }
        self.push(if plain { Kind::PlainNumber } else { Kind::Number }, start, self.at)
    }
}

/// The character that the escape at the start of `bytes` stands for, and the escape's length.
pub(super) fn escape(bytes: &[u8]) -> Option<(char, usize)> {
    let character = match bytes.get(1)? {
        b'u' => return unicode_escape(bytes).ok(),
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        b'n' => '\n',
        b'r' => '\r',
        b't' => '\t',
        &byte @ (b'"' | b'\\' | b'/') => char::from(byte),
        _ => return None,
    };
    Some((character, 2))
}
