//! Cuts a text into statements at its semicolons.

/// What opens a stretch in which a semicolon ends nothing, and what closes it.
const QUOTES: [(&str, &str); 4] = [("'", "'"), ("\"", "\""), ("`", "`"), ("[", "]")];
const COMMENTS: [(&str, &str); 2] = [("--", "\n"), ("/*", "*/")];

/// The length of the first statement with its semicolon, or else whether the text has anything but
/// spaces and whole comments.
fn first_statement(text: &str) -> Result<usize, bool> {
    let (mut rest, mut has_words) = (text, false);
    while let Some(next) = rest.chars().next() {
        let opened = QUOTES.iter().chain(&COMMENTS).find(|(open, _)| rest.starts_with(open));
        has_words |= !next.is_whitespace() && opened.is_none_or(|it| QUOTES.contains(it));
        rest = match opened {
            Some((open, close)) => {
                rest[open.len()..].split_once(close).ok_or(has_words || *open != "--")?.1
            }
            None if next == ';' => return Ok(text.len() - rest.len() + 1),
            None => &rest[next.len_utf8()..],
        };
    }
    Err(has_words)
}

pub(crate) fn statements(mut text: &str) -> impl Iterator<Item = &str> {
    std::iter::from_fn(move || {
        let statement;
        (statement, text) = text.split_at(first_statement(text).unwrap_or(text.len()));
        Some(statement).filter(|it| !it.is_empty())
    })
}

/// What follows the quotation or the comment that `text` starts with, if it starts with one.
fn after_quoted(text: &str) -> Option<&str> {
    let (open, close) = QUOTES.iter().chain(&COMMENTS).find(|(open, _)| text.starts_with(open))?;
    Some(text[open.len()..].split_once(close).map_or("", |it| it.1))
}

/// A statement's words and other characters, without what is in quotes or in comments.
pub(crate) fn words(mut rest: &str) -> impl Iterator<Item = &str> {
    let next = move || {
        let first = rest.chars().next()?;
        let length = rest.find(|c: char| !c.is_alphanumeric() && c != '_').unwrap_or(rest.len());
        let word;
        (word, rest) = after_quoted(rest)
            .map_or(rest.split_at(length.max(first.len_utf8())), |after| ("", after));
        Some(word)
    };
    std::iter::from_fn(next).filter(|word| !word.trim().is_empty())
}

/// Whether an insertion, in lower case, names the columns that it gives values for.
pub(crate) fn names_its_columns(insertion: &str) -> bool {
    let mut after_into = words(insertion).skip_while(|word| *word != "into");
    after_into.find(|word| ["(", "values", "select", "with"].contains(word)) == Some("(")
}

/// The numbers that a statement spells out, other than the integers that SQLite holds exactly.
pub(crate) fn real_literals(statement: &str) -> Vec<&str> {
    let (mut rest, mut literals) = (statement, Vec::new());
    while let Some(next) = rest.chars().next() {
        let word =
            rest.find(|c: char| !c.is_alphanumeric() && !"._".contains(c)).unwrap_or(rest.len());
        rest = match after_quoted(rest) {
            Some(after) => after,
            None => {
                let (word, after) = rest.split_at(word.max(next.len_utf8()));
                let has_sign = word.ends_with(['e', 'E'])
                    && after.starts_with(['+', '-'])
                    && next.is_ascii_digit();
                let exponent = if has_sign {
                    1 + after[1..].bytes().take_while(u8::is_ascii_digit).count()
                } else {
                    0
                };
                let (word, after) = rest.split_at(word.len() + exponent);
                // The least integer is a minus sign before one that is too large.
                let is_integer = word.parse::<u64>().is_ok_and(|it| it <= 1 << 63);
                literals.extend(
                    (next.is_ascii_digit() && !is_integer && word.parse::<f64>().is_ok())
                        .then_some(word),
                );
                after
            }
        };
    }
    literals
}

/// Whether a text leaves no statement unfinished.
pub fn is_complete(text: &str) -> bool {
    statements(text).last().is_none_or(|last| first_statement(last) != Err(true))
}
