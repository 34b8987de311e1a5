//! Finds the structure of a pattern that is known to be valid.

use std::ops::Range;

use regress::{Error, Flags, Regex};

pub(super) struct Syntax {
    pub(super) root: Term,
    pub(super) classes: Vec<Class>,
    /// The name of each capturing group, or "" if it has none.
    pub(super) groups: Vec<String>,
}

pub(super) enum Term {
    /// One character of the class at this position.
    Class(usize),
    Sequence(Vec<Term>),
    Choice(Vec<Term>),
    Capture(usize, Box<Term>),
    Repeat {
        body: Box<Term>,
        count: Count,
        groups: Range<usize>,
    },
    Look {
        body: Box<Term>,
        behind: bool,
        negated: bool,
    },
    /// A group's number or name.
    Reference {
        target: String,
        ignore_case: bool,
    },
    Assert(Assertion),
}

#[derive(Clone, Copy, Debug)]
pub(super) struct Count {
    pub(super) min: usize,
    pub(super) max: usize,
    pub(super) greedy: bool,
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Assertion {
    Start { multiline: bool },
    End { multiline: bool },
    WordBoundary { word: usize, negated: bool },
}

/// A set of characters: a literal, an escape, a dot or a bracketed class.
#[derive(Debug)]
pub(super) struct Class {
    ascii: u128,
    regex: Regex,
}

impl Class {
    #[inline]
    pub(super) fn contains(&self, character: char) -> bool {
        if character.is_ascii() {
            return self.ascii >> u32::from(character) & 1 == 1;
        }
        self.regex.find(character.encode_utf8(&mut [0; 4])).is_some()
    }
}

pub(super) fn parse(source: &str) -> Result<Syntax, Error> {
    let mut parser = Parser { rest: source, classes: Vec::new(), groups: Vec::new() };
    let root = parser.choice(Flags { unicode: true, ..Flags::default() })?;
    Ok(Syntax { root, classes: parser.classes, groups: parser.groups })
}

struct Parser<'a> {
    rest: &'a str,
    classes: Vec<Class>,
    groups: Vec<String>,
}

impl<'a> Parser<'a> {
    fn eat(&mut self, prefix: &str) -> bool {
        self.rest.strip_prefix(prefix).inspect(|rest| self.rest = rest).is_some()
    }

    /// Takes the text before `end`, and drops `end`.
    fn until(&mut self, end: char) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_once(end).unwrap_or((self.rest, ""));
        taken
    }

    fn take(&mut self, length: usize) -> &'a str {
        let taken;
        (taken, self.rest) = self.rest.split_at_checked(length).unwrap_or((self.rest, ""));
        taken
    }

    fn choice(&mut self, flags: Flags) -> Result<Term, Error> {
        let (mut choices, mut sequence) = (Vec::new(), Vec::new());
        while !self.rest.is_empty() && !self.eat(")") {
            if self.eat("|") {
                choices.push(Term::Sequence(std::mem::take(&mut sequence)));
                continue;
            }
            let first_group = self.groups.len();
            let atom = self.atom(flags)?;
            sequence.push(match self.count() {
                Some(_) if matches!(atom, Term::Assert(_) | Term::Look { .. }) => {
                    return Err(Error { text: "Nothing to repeat".into() });
                }
                Some(count) => {
                    let groups = first_group..self.groups.len();
                    Term::Repeat { body: atom.into(), count, groups }
                }
                None => atom,
            });
        }
        choices.push(Term::Sequence(sequence));
        Ok(Term::Choice(choices))
    }

    fn count(&mut self) -> Option<Count> {
        let (min, max) = if self.eat("*") {
            (0, usize::MAX)
        } else if self.eat("+") {
            (1, usize::MAX)
        } else if self.eat("?") {
            (0, 1)
        } else if self.eat("{") {
            let limits = self.until('}');
            let (min, max) = limits.split_once(',').unwrap_or((limits, limits));
            (min.parse().unwrap_or(usize::MAX), max.parse().unwrap_or(usize::MAX))
        } else {
            return None;
        };
        Some(Count { min, max, greedy: !self.eat("?") })
    }

    fn atom(&mut self, flags: Flags) -> Result<Term, Error> {
        let Flags { multiline, icase: ignore_case, .. } = flags;
        Ok(match self.rest.as_bytes() {
            [b'(', ..] => self.group(flags)?,
            [b'^' | b'$', ..] => Term::Assert(match self.take(1) {
                "^" => Assertion::Start { multiline },
                _ => Assertion::End { multiline },
            }),
            [b'\\', b'b' | b'B', ..] => {
                let negated = self.take(2) == r"\B";
                Term::Assert(Assertion::WordBoundary { word: self.class(r"\w", flags)?, negated })
            }
            [b'\\', b'k', ..] => {
                self.take(3);
                Term::Reference { target: self.until('>').into(), ignore_case }
            }
            [b'\\', digits @ ..] if matches!(digits, [b'1'..=b'9', ..]) => {
                let length = digits.iter().take_while(|byte| byte.is_ascii_digit()).count();
                Term::Reference { target: self.take(1 + length)[1..].into(), ignore_case }
            }
            _ => {
                let source = self.take(class_length(self.rest));
                Term::Class(self.class(source, flags)?)
            }
        })
    }

    fn group(&mut self, mut flags: Flags) -> Result<Term, Error> {
        for opening in ["(?=", "(?!", "(?<=", "(?<!"] {
            if self.eat(opening) {
                let (behind, negated) = (opening.contains('<'), opening.ends_with('!'));
                return Ok(Term::Look { body: self.choice(flags)?.into(), behind, negated });
            }
        }
        let name = if self.eat("(?<") {
            self.until('>')
        } else if self.eat("(?") {
            let mut turn_on = true;
            for modifier in self.until(':').chars() {
                match modifier {
                    'i' => flags.icase = turn_on,
                    'm' => flags.multiline = turn_on,
                    's' => flags.dot_all = turn_on,
                    _ => turn_on = false,
                }
            }
            return self.choice(flags);
        } else {
            self.take(1);
            ""
        };
        self.groups.push(name.into());
        let number = self.groups.len() - 1;
        Ok(Term::Capture(number, self.choice(flags)?.into()))
    }

    fn class(&mut self, source: &str, flags: Flags) -> Result<usize, Error> {
        let regex = Regex::with_flags(source, flags)?;
        let ascii: String = ('\0'..='\x7f').collect();
        let ascii = regex.find_iter(&ascii).fold(0, |bits, found| bits | 1 << found.start());
        self.classes.push(Class { ascii, regex });
        Ok(self.classes.len() - 1)
    }
}

/// The length of the literal, escape, dot or bracketed class that `text` starts with.
fn class_length(text: &str) -> usize {
    let unit_at =
        |at: usize| u16::from_str_radix(text.get(at..at + 6)?.strip_prefix(r"\u")?, 16).ok();
    match text.as_bytes() {
        [b'[', ..] => {
            let mut escaped = false;
            let closes = |byte: u8| {
                let closes = byte == b']' && !escaped;
                escaped = byte == b'\\' && !escaped;
                closes
            };
            text.bytes().position(closes).map_or(text.len(), |end| end + 1)
        }
        [b'\\', b'p' | b'P' | b'u', b'{', ..] => text.find('}').map_or(text.len(), |end| end + 1),
        [b'\\', b'u', ..] => match (unit_at(0), unit_at(6)) {
            (Some(0xD800..0xDC00), Some(0xDC00..0xE000)) => 12,
            _ => 6,
        },
        [b'\\', b'x', ..] => 4,
        [b'\\', b'c', ..] => 3,
        [b'\\', ..] => 2,
        _ => text.ceil_char_boundary(1),
    }
}
