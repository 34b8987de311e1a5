use std::fmt;

/// The input rule that a text breaks. The names are part of the protocol.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    /// Not RFC 8259 JSON, or a number that overflows a double.
    Syntax,
    /// Two keys of one object are equal after unescaping.
    DuplicateKey,
    /// An integer literal exceeds 2⁵³ − 1 in magnitude.
    UnsafeInteger,
    /// Half of a surrogate pair.
    LoneSurrogate,
    /// Nested too deeply.
    TooDeep,
    /// Not an object, no `data`, or a `private` that is not a boolean.
    BadEnvelope,
    /// The id is absent, not a string, empty or too long.
    BadId,
    /// The type is absent or not a valid slug.
    BadType,
    /// The canonical form is too long.
    RecordTooLarge,
}

impl Code {
    /// The code as the protocol spells it.
    pub fn as_str(self) -> &'static str {
        match self {
            Self::Syntax => "syntax",
            Self::DuplicateKey => "duplicate_key",
            Self::UnsafeInteger => "unsafe_integer",
            Self::LoneSurrogate => "lone_surrogate",
            Self::TooDeep => "too_deep",
            Self::BadEnvelope => "bad_envelope",
            Self::BadId => "bad_id",
            Self::BadType => "bad_type",
            Self::RecordTooLarge => "record_too_large",
        }
    }

    fn explanation(self) -> &'static str {
        match self {
            Self::Syntax => "this is not valid JSON",
            Self::DuplicateKey => "an object has the same key twice",
            Self::UnsafeInteger => {
                "an integer above 9007199254740991 would lose digits; write it as a string"
            }
            Self::LoneSurrogate => "a string holds half of a UTF-16 surrogate pair",
            Self::TooDeep => "arrays and objects are nested too deeply",
            Self::BadEnvelope => {
                "a record line is an object with \"data\", and \"private\" is true or false"
            }
            Self::BadId => "an id is a string of 1 to 1024 bytes",
            Self::BadType => {
                "a type is a string of 1 to 128 bytes that has no leading dot, slash, backslash \
                 or control character"
            }
            Self::RecordTooLarge => "a record is at most 8 MiB",
        }
    }
}

impl fmt::Display for Code {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}

/// A text that breaks an input rule.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{}", .code.explanation())]
#[non_exhaustive]
pub struct InputError {
    /// The first rule broken, in the order of §3.
    pub code: Code,
    /// The byte at which it is broken, if it is broken at one place.
    pub offset: Option<usize>,
}

impl InputError {
    pub(crate) fn at(code: Code, offset: usize) -> Self {
        Self { code, offset: Some(offset) }
    }
}

impl From<Code> for InputError {
    fn from(code: Code) -> Self {
        Self { code, offset: None }
    }
}
