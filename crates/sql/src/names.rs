//! The names that tables and columns have in SQL, which ignores the case of ASCII letters.

use std::collections::{HashMap, HashSet};

/// A name as SQL's text, whatever is in it.
pub(crate) fn quoted(name: &str) -> String {
    format!("\"{}\"", name.replace('"', "\"\""))
}

/// A name as a user would type it.
pub(crate) fn as_typed(name: &str) -> String {
    let is_plain = name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        && name.starts_with(|c: char| !c.is_ascii_digit());
    if is_plain { name.into() } else { quoted(name) }
}

/// The names that SQL has for these. Those that it would take for one another, or for one of the
/// `reserved`, are all numbered, so that no query gets one of them when it meant the other.
pub(crate) fn distinct<'a>(names: impl Iterator<Item = &'a str>, reserved: &[&str]) -> Vec<String> {
    let names = Vec::from_iter(names.map(|name| name.replace('\0', "\u{fffd}")));
    let mut counts = HashMap::<_, usize>::new();
    for name in names.iter().map(String::as_str).chain(reserved.iter().copied()) {
        *counts.entry(name.to_ascii_lowercase()).or_default() += 1;
    }
    let mut taken = HashSet::<_>::from_iter(counts.keys().cloned());
    let number = |name: String| match counts[&name.to_ascii_lowercase()] {
        1 => name,
        _ => numbered(&name, 1, |it| taken.insert(it.to_ascii_lowercase())),
    };
    names.into_iter().map(number).collect()
}

/// The first of `name:1`, `name:2` and so on that `take` accepts.
pub(crate) fn numbered(name: &str, first: u64, mut take: impl FnMut(&str) -> bool) -> String {
    (first..).map(|number| format!("{name}:{number}")).find(|it| take(it)).unwrap_or_default()
}

/// Advice on a name that is not among the `known` ones.
pub(crate) fn suggestion(name: &str, known: &[String]) -> Option<String> {
    let lower = name.to_lowercase();
    let is_numbered =
        |it: &&String| it.rsplit_once(':').is_some_and(|it| it.0.to_lowercase() == lower);
    let numbered = Vec::from_iter(known.iter().filter(is_numbered).map(|it| quoted(it)));
    if !numbered.is_empty() {
        return Some(format!(
            "SQL cannot tell it from another name, so write {}",
            numbered.join(" or ")
        ));
    }
    let likeness = |it: &String| strsim::jaro_winkler(&lower, &it.to_lowercase());
    let nearest = known.iter().max_by(|a, b| likeness(a).total_cmp(&likeness(b)))?;
    Some(if likeness(nearest) > 0.7 {
        format!("did you mean {}?", as_typed(nearest))
    } else {
        let more = if known.len() > 30 { ", …" } else { "" };
        format!(
            "there are {}{more}",
            Vec::from_iter(known.iter().take(30).map(|it| as_typed(it))).join(", ")
        )
    })
}
