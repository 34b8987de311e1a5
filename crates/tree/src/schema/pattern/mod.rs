//! ECMAScript regular expressions with the `u` flag, under a budget.
//!
//! `regress` has the exact syntax and character classes, but cannot be stopped once it starts to
//! backtrack. So it checks the pattern and decides single characters, and the backtracking is here.

mod compile;
mod run;
mod syntax;

use std::fmt;

#[derive(Debug)]
pub(super) struct Pattern {
    source: String,
    program: compile::Program,
}

impl Pattern {
    pub(super) fn new(source: &str) -> Result<Self, regress::Error> {
        let flags = regress::Flags { unicode: true, no_opt: true, ..Default::default() };
        regress::Regex::with_flags(source, flags)?;
        Ok(Self { source: source.into(), program: compile::compile(syntax::parse(source)?) })
    }

    /// Whether the pattern matches anywhere in `text`, or `None` if the budget ran out.
    pub(super) fn is_match(&self, text: &str) -> Option<bool> {
        run::is_match(&self.program, text)
    }
}

impl fmt::Display for Pattern {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "/{}/", self.source)
    }
}
