use serde_json::Value;

use super::MAX_SAFE_INTEGER;
use super::canonical::{key_order, write_list, write_string};
use super::number::write_number;
use super::parse::{Kind, Parser, Token};

/// A parsed value, borrowed from its text and its [`Parser`].
#[derive(Clone, Copy, Debug)]
pub struct Json<'a> {
    text: &'a str,
    tape: &'a Parser,
    index: u32,
}

/// What a [`Json`] value is.
#[derive(Clone, Debug)]
pub enum View<'a> {
    /// `null`.
    Null,
    /// `true` or `false`.
    Bool(bool),
    /// A number.
    Number(f64),
    /// A string, unescaped.
    String(&'a str),
    /// An array.
    Array(Items<'a>),
    /// An object.
    Object(Members<'a>),
}

impl<'a> Json<'a> {
    pub(super) fn root(text: &'a str, tape: &'a Parser) -> Self {
        Self { text, tape, index: 0 }
    }

    #[inline]
    fn token(self) -> Token {
        self.tape.tokens[self.index as usize]
    }

    #[inline]
    fn at(self, index: u32) -> Self {
        Self { index, ..self }
    }

    #[inline]
    fn span(self) -> &'a str {
        self.tape.string(self.text, self.index)
    }

    /// The value's kind and contents.
    #[inline]
    pub fn view(self) -> View<'a> {
        let token = self.token();
        let contents = || Items { next: self.at(self.index + 1), left: token.range().len() };
        match token.kind {
            Kind::Null => View::Null,
            Kind::True => View::Bool(true),
            Kind::False => View::Bool(false),
            Kind::PlainNumber | Kind::Number => View::Number(self.number()),
            Kind::PlainString | Kind::EscapedString => View::String(self.span()),
            Kind::Array => View::Array(contents()),
            Kind::Object => View::Object(Members(contents())),
        }
    }

    fn number(self) -> f64 {
        // The parser has checked the literal.
        self.span().parse().unwrap_or_default()
    }

    /// The string, if this is one.
    #[inline]
    pub fn as_str(self) -> Option<&'a str> {
        matches!(self.token().kind, Kind::PlainString | Kind::EscapedString).then(|| self.span())
    }

    /// The number as the text spells it, if this is one.
    #[inline]
    pub fn number_literal(self) -> Option<&'a str> {
        matches!(self.token().kind, Kind::PlainNumber | Kind::Number).then(|| self.span())
    }

    /// The member named `key`, if this is an object that has one.
    pub fn get(self, key: &str) -> Option<Self> {
        let keys = self.sorted_keys();
        let found = keys.binary_search_by(|&index| key_order(self.at(index).span(), key)).ok()?;
        Some(self.at(keys[found] + 1))
    }

    /// An object's members in canonical order. Any other value has none.
    #[inline]
    pub fn sorted_members(self) -> impl Iterator<Item = (&'a str, Self)> {
        self.sorted_keys().iter().map(move |&key| (self.at(key).span(), self.at(key + 1)))
    }

    #[inline]
    fn sorted_keys(self) -> &'a [u32] {
        let token = self.token();
        if token.kind == Kind::Object { &self.tape.sorted_keys[token.range()] } else { &[] }
    }

    /// How many values and keys this value consists of, itself included.
    pub(crate) fn weight(self) -> usize {
        (self.token().next - self.index) as usize
    }

    /// Where in the text this value has a number that overflows a double.
    pub(crate) fn overflow(self) -> Option<usize> {
        let within = self.index..self.token().next;
        let index = self.tape.overflows.iter().find(|index| within.contains(index))?;
        Some(self.at(*index).token().range().start)
    }

    /// The canonical form.
    pub fn canonical(self) -> String {
        let mut out = String::new();
        self.write_canonical(&mut out);
        out
    }

    /// Appends the canonical form.
    pub fn write_canonical(self, out: &mut String) {
        self.write(out, &|out, json| write_number(out, json.number()));
    }

    /// Appends the canonical form, but with `.0` after each unsafe integer, so that the text
    /// passes the input rules and reads back as the same value.
    pub fn write_acceptable(self, out: &mut String) {
        self.write(out, &|out, json| {
            let number = json.number();
            write_number(out, number);
            if number.abs() > MAX_SAFE_INTEGER as f64 && number.abs() < 1e21 {
                out.push_str(".0");
            }
        });
    }

    /// Appends the canonical form, but with each number spelled as the text had it.
    pub fn write_as_typed(self, out: &mut String) {
        self.write(out, &|out, json| out.push_str(json.span()));
    }

    #[inline]
    fn write(self, out: &mut String, number: &impl Fn(&mut String, Self)) {
        let token = self.token();
        let range = token.range();
        match token.kind {
            Kind::PlainString => out.push_str(&self.text[range.start - 1..=range.end]),
            Kind::EscapedString => write_string(out, self.span()),
            Kind::Number => number(out, self),
            Kind::Array | Kind::Object => self.write_container(out, number),
            Kind::Null | Kind::True | Kind::False | Kind::PlainNumber => {
                out.push_str(&self.text[range]);
            }
        }
    }

    fn write_container(self, out: &mut String, number: &impl Fn(&mut String, Self)) {
        if let View::Array(items) = self.view() {
            return write_list(out, ['[', ']'], items, |out, item| item.write(out, number));
        }
        write_list(out, ['{', '}'], self.sorted_keys(), |out, &key| {
            if let Some(member) = self.canonical_member(key) {
                return out.push_str(member);
            }
            self.at(key).write(out, number);
            out.push(':');
            self.at(key + 1).write(out, number);
        });
    }

    /// The text of the member with this key's token, if it is canonical as it stands.
    #[inline]
    fn canonical_member(self, key: u32) -> Option<&'a str> {
        let (name, value) = (self.at(key).token(), self.at(key + 1).token());
        let quotes = match value.kind {
            Kind::PlainString => 1,
            Kind::Null | Kind::True | Kind::False | Kind::PlainNumber => 0,
            _ => return None,
        };
        let has_no_spaces = name.kind == Kind::PlainString && value.start == name.end + 2 + quotes;
        has_no_spaces.then(|| &self.text[name.start as usize - 1..(value.end + quotes) as usize])
    }

    /// An owned copy. Numbers that are equal as doubles give equal values.
    pub fn to_value(self) -> Value {
        match self.view() {
            View::Null => Value::Null,
            View::Bool(flag) => flag.into(),
            View::Number(n) if n.fract() == 0.0 && n.abs() <= MAX_SAFE_INTEGER as f64 => {
                (n as i64).into()
            }
            View::Number(number) => number.into(),
            View::String(text) => text.into(),
            View::Array(items) => items.map(Self::to_value).collect(),
            View::Object(members) => members.map(|(key, value)| (key, value.to_value())).collect(),
        }
    }
}

/// An array's items.
#[derive(Clone, Debug)]
pub struct Items<'a> {
    next: Json<'a>,
    left: usize,
}

impl<'a> Iterator for Items<'a> {
    type Item = Json<'a>;

    #[inline]
    fn next(&mut self) -> Option<Json<'a>> {
        self.left = self.left.checked_sub(1)?;
        let item = self.next;
        self.next = item.at(item.token().next);
        Some(item)
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        (self.left, Some(self.left))
    }
}

impl ExactSizeIterator for Items<'_> {}

/// An object's members, in the order of the text.
#[derive(Clone, Debug)]
pub struct Members<'a>(Items<'a>);

impl<'a> Iterator for Members<'a> {
    type Item = (&'a str, Json<'a>);

    #[inline]
    fn next(&mut self) -> Option<Self::Item> {
        let key = self.0.next()?;
        let value = self.0.next;
        self.0.next = value.at(value.token().next);
        Some((key.span(), value))
    }

    fn size_hint(&self) -> (usize, Option<usize>) {
        self.0.size_hint()
    }
}

impl ExactSizeIterator for Members<'_> {}
