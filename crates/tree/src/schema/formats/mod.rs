//! The `format` checks. §5.1 defines them by the verdicts of ajv-formats 3.0 in full mode, which
//! depart from the RFCs in places. Each departure is noted where it is made.

/// Whether all of a text matches a pattern, which is compiled on first use.
macro_rules! is_whole_match {
    ($text:expr, $($pattern:tt)+) => {{
        static REGEX: std::sync::LazyLock<Option<regex::bytes::Regex>> =
            std::sync::LazyLock::new(|| {
                regex::bytes::Regex::new(&format!("(?i-u)^(?:{})$", format!($($pattern)+))).ok()
            });
        REGEX.as_ref().is_some_and(|regex| regex.is_match($text.as_bytes()))
    }};
}

mod address;
mod time;

pub(super) fn by_name(name: &str) -> Option<fn(&str) -> bool> {
    Some(match name {
        "date" => time::is_date,
        "time" => |text| time::is_time(text, true),
        "date-time" => |text| time::is_date_time(text, true),
        "iso-time" => |text| time::is_time(text, false),
        "iso-date-time" => |text| time::is_date_time(text, false),
        "duration" => time::is_duration,
        "uri" => address::is_uri,
        "uri-reference" => address::is_uri_reference,
        "uri-template" => address::is_uri_template,
        "url" => address::is_url,
        "email" => address::is_email,
        "hostname" => address::is_hostname,
        "ipv4" => |text| text.parse::<std::net::Ipv4Addr>().is_ok(),
        "ipv6" => |text| text.parse::<std::net::Ipv6Addr>().is_ok(),
        "regex" => is_regex,
        "uuid" => {
            |text| is_whole_match!(text, "(urn:uuid:)?{HEX}{{8}}(-{HEX}{{4}}){{4}}{HEX}{{8}}")
        }
        "json-pointer" => is_pointer,
        "json-pointer-uri-fragment" => is_pointer_fragment,
        "relative-json-pointer" => is_relative_pointer,
        "byte" => is_base64,
        _ => return None,
    })
}

const HEX: &str = "[0-9a-f]";

/// What `\s` matches in ECMAScript.
fn is_space(character: char) -> bool {
    character == '\u{feff}' || character.is_whitespace() && character != '\u{85}'
}

/// Without the `u` flag, unlike `pattern`. `\Z` is refused, since it is an anchor elsewhere.
fn is_regex(text: &str) -> bool {
    let has_end_anchor = text.as_bytes().windows(3).any(|w| w[0] != b'\\' && &w[1..] == br"\Z");
    let flags = regress::Flags { no_opt: true, ..Default::default() };
    // The parser recurses on alternatives, so its input needs a bound.
    let is_modest = text.matches('|').count() <= 2000;
    // It also lets a word boundary be repeated, which ECMAScript forbids as it does for `^`.
    let (mut anchored, mut escaped, mut in_class) = (String::new(), false, false);
    for character in text.chars() {
        match (character, escaped) {
            ('b' | 'B', true) if !in_class => anchored.replace_range(anchored.len() - 1.., "^"),
            _ => anchored.push(character),
        }
        in_class =
            if escaped { in_class } else { character == '[' || in_class && character != ']' };
        escaped = character == '\\' && !escaped;
    }
    !has_end_anchor && is_modest && regress::Regex::with_flags(&anchored, flags).is_ok()
}

fn is_pointer(text: &str) -> bool {
    (text.is_empty() || text.starts_with('/'))
        && text.split('~').skip(1).all(|after| after.starts_with(['0', '1']))
}

fn is_pointer_fragment(text: &str) -> bool {
    is_whole_match!(text, "#(/([-a-z0-9._!$&'()*+,;=:@]|%{HEX}{{2}}|~[01])*)*")
}

fn is_relative_pointer(text: &str) -> bool {
    let rest = text.trim_start_matches(|c: char| c.is_ascii_digit());
    let levels = &text[..text.len() - rest.len()];
    is_whole_match!(levels, "0|[1-9][0-9]*") && (rest == "#" || is_pointer(rest))
}

/// One line of Base64 is enough, whatever the other lines hold.
fn is_base64(text: &str) -> bool {
    text.split(['\n', '\r', '\u{2028}', '\u{2029}']).any(|line| {
        let digits = line.trim_end_matches('=');
        line.len() % 4 == 0
            && line.len() - digits.len() <= 2
            && digits.bytes().all(|byte| byte.is_ascii_alphanumeric() || b"+/".contains(&byte))
    })
}
