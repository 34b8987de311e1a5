//! URIs, URLs, host names and email addresses.

use std::net::Ipv6Addr;

use super::{HEX, is_space};

/// RFC 3986's unreserved characters and sub-delimiters, as the inside of a class.
const PLAIN: &str = "-a-z0-9._~!$&'()*+,;=";
const SCHEME: &str = "[a-z][-a-z0-9+.]*:";

/// A run of plain or percent-encoded characters, and of those in `also`.
fn run_of(also: &str) -> String {
    format!("([{PLAIN}{also}]|%{HEX}{{2}})")
}

/// Everything after the scheme. One slash is enough before an authority, the path is needed
/// unless it is `optional`, and `also` may stand anywhere but in the user's name.
fn after_scheme(also: &str, optional: &str) -> String {
    let (user, name) = (run_of(":"), run_of(also));
    let (path, query) = (run_of(&format!(":@/{also}")), run_of(&format!(":@/?{also}")));
    let literal = format!(r"\[([0-9a-f:.]+|v{HEX}+\.[{PLAIN}:]+)\]");
    let authority = format!(r"//?({user}*@)?({literal}|{name}*)(:\d*)?(/{path}*)?");
    let plain_path = format!("/?{}{path}*", run_of(&format!(":@{also}")));
    format!(r"({authority}|{plain_path}){optional}(\?{query}*)?(#{query}*)?")
}

/// Checks the IPv6 address in brackets, if there is one. Its IPv4 part may have leading zeros.
fn has_valid_literal(uri: &str) -> bool {
    let Some((_, rest)) = uri.split_once('[') else { return true };
    let literal = rest.split(']').next().unwrap_or(rest);
    let is_octet = |part: &str| part.len() <= 3 && part.parse::<u8>().is_ok();
    match literal.rsplit_once(':') {
        _ if literal.starts_with(['v', 'V']) => true,
        Some((front, ipv4)) if ipv4.contains('.') => {
            ipv4.split('.').count() == 4
                && ipv4.split('.').all(is_octet)
                && format!("{front}:0.0.0.0").parse::<Ipv6Addr>().is_ok()
        }
        _ => literal.parse::<Ipv6Addr>().is_ok(),
    }
}

pub(super) fn is_uri(text: &str) -> bool {
    is_whole_match!(text, "{SCHEME}{}", after_scheme("", "")) && has_valid_literal(text)
}

/// A double quote is allowed, and so is a colon in the first segment.
pub(super) fn is_uri_reference(text: &str) -> bool {
    is_whole_match!(text, "({SCHEME})?{}", after_scheme("\"", "?")) && has_valid_literal(text)
}

/// RFC 6570, without dots in variable names or apostrophes in literals.
pub(super) fn is_uri_template(text: &str) -> bool {
    const LITERAL: &str = r#"[^\x00-\x20"%'<>\\^`{|}]"#;
    const VARIABLE: &str = r"(\w|%[0-9a-f]{2})+(\*|:[1-9]\d{0,3})?";
    is_whole_match!(text, r"({LITERAL}|%{HEX}{{2}}|\{{[!#&+,./;=?@|]?{VARIABLE}(,{VARIABLE})*\}})*")
}

fn is_label(label: &str) -> bool {
    is_whole_match!(label, "[a-z0-9]([-a-z0-9]*[a-z0-9])?")
}

pub(super) fn is_hostname(text: &str) -> bool {
    let name = text.strip_suffix('.').unwrap_or(text);
    name.len() <= 253 && name.split('.').all(|label| label.len() <= 63 && is_label(label))
}

/// No quoted names, and a dot in the domain.
pub(super) fn is_email(text: &str) -> bool {
    text.split_once('@').is_some_and(|(name, domain)| {
        name.split('.').all(|atom| is_whole_match!(atom, r"[-\w!#$%&'*+/=?^`{{|}}~]+"))
            && domain.contains('.')
            && domain.split('.').all(is_label)
    })
}

/// An `http`, `https` or `ftp` URL on a public host.
pub(super) fn is_url(text: &str) -> bool {
    let Some((scheme, rest)) = text.split_once("://") else { return false };
    // Unicode case folding takes the long s for an s.
    if !is_whole_match!(scheme.replace('ſ', "s"), "https?|ftp") {
        return false;
    }
    // The user's name may hold anything but space, so the host may follow any `@` before one.
    let first_space = rest.find(is_space).unwrap_or(rest.len());
    let last_space = rest.rfind(is_space);
    let after_user =
        rest[..first_space].match_indices('@').map(|(at, _)| at + 1).filter(|&at| at > 1);
    [0].into_iter().chain(after_user).any(|start| {
        let end = rest[start..].find(['/', '@']).map_or(rest.len(), |length| start + length);
        let (host, port) = rest[start..end].split_once(':').unwrap_or((&rest[start..end], "80"));
        !rest[end..].starts_with('@')
            && last_space < Some(end)
            && is_whole_match!(port, r"\d{{2,5}}")
            && (is_public_ipv4(host) || is_domain(host))
    })
}

fn is_public_ipv4(host: &str) -> bool {
    const OUTER: &str = r"[1-9]\d{0,2}";
    const INNER: &str = r"(\d\d?|[12]\d\d)";
    let octets: Option<Vec<u8>> = host.splitn(4, '.').map(|octet| octet.parse().ok()).collect();
    is_whole_match!(host, r"{OUTER}\.{INNER}\.{INNER}\.{OUTER}")
        && !matches!(
            octets.as_deref(),
            None | Some([10 | 127 | 224.., ..] | [.., 255])
                | Some([169, 254, ..] | [172, 16..=31, ..] | [192, 168, ..])
        )
}

fn is_domain(host: &str) -> bool {
    let is_letter = |c: char| c.is_ascii_alphabetic() || ('\u{a1}'..='\u{ffff}').contains(&c);
    let is_word =
        |word: &str| !word.is_empty() && word.chars().all(|c| is_letter(c) || c.is_ascii_digit());
    host.rsplit_once('.').is_some_and(|(names, top)| {
        names.split(['.', '-']).all(is_word)
            && top.chars().all(is_letter)
            && top.chars().count() >= 2
    })
}
