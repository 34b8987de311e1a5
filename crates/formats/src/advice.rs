//! Advice as data, so that the command, a server or another language can each put it in its own words.
//!
//! ```
//! use attestory_formats::advice::{Neutral, Part, setting};
//!
//! let advice = attestory_formats::advise!("if that is the header, add {}", setting("header_row").of(3));
//! assert!(matches!(&advice.parts()[1], Part::Setting(it) if it.name == "header_row"));
//! assert_eq!(advice.worded(&Neutral), "if that is the header, add `header_row = 3`");
//! ```

use std::fmt::Display;

/// Makes [`Advice`](crate::advice::Advice) from a sentence, and a part for each `{}` in it.
#[macro_export]
macro_rules! advise {
    ($sentence:expr $(, $part:expr)* $(,)?) => {
        $crate::advice::Advice::new($sentence, vec![$($part.into()),*])
    };
}

/// A sentence that may name settings and operations.
#[derive(Clone, Debug, Default, PartialEq, Eq, Hash)]
pub struct Advice(Box<[Part]>);

/// A part of a sentence.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Part {
    /// Words that are the same everywhere.
    Text(String),
    /// An option of the call that gave the advice.
    Setting(Setting),
    /// Another operation.
    Step(Step),
    /// Values to choose from.
    Choices(Vec<String>),
}

/// An option or an argument of an operation.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Setting {
    /// Its name, which is that of the library's option where there is one.
    pub name: &'static str,
    /// Its value, or an example of one. It can be any text of a user's.
    pub value: Option<String>,
}

/// An operation to run.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub struct Step {
    /// Its name, which is that of the library's method where there is one.
    pub operation: &'static str,
    /// What it is run on. Each can be any text of a user's.
    pub arguments: Vec<String>,
    /// The options to run it with.
    pub settings: Vec<Setting>,
}

/// A setting with no value.
pub fn setting(name: &'static str) -> Setting {
    Setting { name, value: None }
}

/// An operation with no arguments.
pub fn step(operation: &'static str) -> Step {
    Step { operation, arguments: Vec::new(), settings: Vec::new() }
}

impl Setting {
    /// Gives it a value.
    #[must_use]
    pub fn of(self, value: impl Display) -> Self {
        Self { value: Some(value.to_string()), ..self }
    }
}

impl Step {
    /// Adds an option.
    #[must_use]
    pub fn with(mut self, setting: Setting) -> Self {
        self.settings.push(setting);
        self
    }

    /// Adds an argument.
    #[must_use]
    pub fn on(mut self, argument: impl Display) -> Self {
        self.arguments.push(argument.to_string());
        self
    }
}

/// How a program spells settings, operations and values for its users.
pub trait Wording: Send + Sync {
    /// Spells a setting, with its value if it has one.
    fn setting(&self, setting: &Setting) -> String;

    /// Spells an operation with its arguments.
    fn step(&self, step: &Step) -> String;

    /// Spells a value as a user would have to type it.
    fn value(&self, value: &str) -> String {
        value.into()
    }
}

/// The library's own names.
#[derive(Clone, Copy, Debug, Default)]
pub struct Neutral;

impl Wording for Neutral {
    fn setting(&self, Setting { name, value }: &Setting) -> String {
        value.as_ref().map_or_else(|| format!("`{name}`"), |value| format!("`{name} = {value}`"))
    }

    fn step(&self, Step { operation, arguments, settings }: &Step) -> String {
        let call = format!("`{operation}({})`", arguments.join(", "));
        settings.iter().fold(call, |call, setting| format!("{call} with {}", self.setting(setting)))
    }
}

impl Advice {
    /// Puts one of `parts` in place of each `{}` in `sentence`.
    pub fn new(sentence: &'static str, parts: Vec<Part>) -> Self {
        let mut parts = parts.into_iter();
        let all = sentence.split("{}").flat_map(|text| [Some(text.into()), parts.next()]);
        Self(all.flatten().filter(|part| *part != Part::Text(String::new())).collect())
    }

    /// Its parts, in order.
    pub fn parts(&self) -> &[Part] {
        &self.0
    }

    /// The whole sentence.
    pub fn worded(&self, wording: &dyn Wording) -> String {
        let spell = |part: &Part| match part {
            Part::Text(text) => text.clone(),
            Part::Setting(setting) => wording.setting(setting),
            Part::Step(step) => wording.step(step),
            Part::Choices(values) => {
                Vec::from_iter(values.iter().map(|value| wording.value(value))).join(", ")
            }
        };
        self.0.iter().map(spell).collect()
    }
}

impl FromIterator<Part> for Advice {
    fn from_iter<I: IntoIterator<Item = Part>>(parts: I) -> Self {
        Self(parts.into_iter().collect())
    }
}

impl<T: Into<Part>> From<T> for Advice {
    fn from(part: T) -> Self {
        Self([part.into()].into())
    }
}

impl From<String> for Part {
    fn from(text: String) -> Self {
        Self::Text(text)
    }
}

impl From<&str> for Part {
    fn from(text: &str) -> Self {
        Self::Text(text.into())
    }
}

impl From<Setting> for Part {
    fn from(setting: Setting) -> Self {
        Self::Setting(setting)
    }
}

impl From<Step> for Part {
    fn from(step: Step) -> Self {
        Self::Step(step)
    }
}
