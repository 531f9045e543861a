//! Cuts a line of text into words, quoted strings and labelled values.

use crate::{json, value};

/// The rest of a longer line is not read.
const MAX_TOKENS: usize = 128;
/// Labels and stray quotes make no token, yet each can search the rest of the line.
const MAX_STEPS: usize = 3 * MAX_TOKENS;
/// No address with its port is longer.
const MAX_ADDRESS_BYTES: usize = 64;

#[derive(Debug, Clone, Copy, Default)]
pub struct Token<'a> {
    pub text: &'a str,
    /// The line from the start of `text`.
    pub onwards: &'a str,
    pub label: Option<&'a str>,
    /// The label is joined to the text, as in `size=200`. `sent: 200` may be only prose.
    pub is_bound: bool,
    pub is_quoted: bool,
    /// It is in brackets of any kind.
    pub is_enclosed: bool,
}

pub fn split(line: &str) -> Vec<Token<'_>> {
    let mut tokens = Vec::with_capacity(24);
    let bytes = line.as_bytes();
    let mut at = 0;
    let mut depth = 0u32;
    let mut next = Token::default();
    // The last label followed a comma with no space, so a comma ends its value too.
    let mut is_in_list = false;
    let mut steps = 0;
    let has_tabbed_fields = line.contains('\t') && is_tabbed(line);
    while let Some(&byte) = bytes.get(at)
        && tokens.len() < MAX_TOKENS
        && steps < MAX_STEPS
    {
        steps += usize::from(!b" \t|,;()[]{}".contains(&byte));
        let rest = &line[at..];
        let before = if at == 0 { b'\t' } else { bytes[at - 1] };
        let (text, length) = match byte {
            b' ' | b'\t' | b'\n' | b'\r' | b'|' | b',' | b';' | b')' | b']' | b'}' => {
                depth = depth.saturating_sub(u32::from(b")]}".contains(&byte)));
                if next.is_bound || byte != b' ' {
                    next = Token::default();
                }
                at += 1;
                continue;
            }
            b'[' if let Some(address) = bracketed_address(rest) => whole(address),
            b'(' | b'[' | b'{' => {
                (depth, at) = (depth + 1, at + 1);
                continue;
            }
            b'"' | b'\''
                if !before.is_ascii_alphanumeric()
                    && let Some(end) = json::closing_quote(&bytes[at + 1..], byte)
                    && (next.label.is_some() || !holds_several_fields(&rest[1..=end])) =>
            {
                next.is_quoted = true;
                (&rest[1..=end], end + 2)
            }
            // This quote is skipped. Either its closing quote was cut off, or the quoted text is
            // read word by word.
            b'"' => {
                at += 1;
                continue;
            }
            _ if value::is_target(rest) => {
                whole(path(rest, if is_in_list && before == b'=' { b',' } else { before }))
            }
            // What follows `name=` is a value, even if it looks like a label.
            _ if next.is_bound && before == b'=' => whole(word(rest)),
            _ => match label(rest) {
                Some((name, is_bound)) => {
                    let after = &rest[name.len() + 1..];
                    (next.label, next.is_bound) = (Some(name), is_bound);
                    is_in_list = before == b',';
                    // Between tabs, a value may hold spaces.
                    if !(is_bound && before == b'\t' && has_tabbed_fields) {
                        at += name.len() + 1;
                        continue;
                    }
                    let text = after.split('\t').next().unwrap_or(after);
                    next.is_quoted = true;
                    (text.trim_matches('"'), name.len() + 1 + text.len())
                }
                None => whole(word(rest)),
            },
        };
        let onwards = if next.is_quoted { text } else { rest };
        let text = if next.is_quoted { text } else { without_punctuation(text) };
        if !text.is_empty() || next.is_quoted {
            tokens.push(Token { text, onwards, is_enclosed: depth > 0, ..next });
        }
        next = Token::default();
        at += length;
    }
    tokens
}

fn whole(text: &str) -> (&str, usize) {
    (text, text.len())
}

/// Quoted text that starts as a request line does, and holds more than one.
fn holds_several_fields(text: &str) -> bool {
    let mut words = text.split_ascii_whitespace();
    words.next().and_then(value::method).is_some()
        && (words.next().and_then(value::target).is_none()
            || words.next().is_some_and(|word| word.starts_with("HTTP/")) && words.next().is_some())
}

/// Whether the line is labelled fields between tabs, rather than a prefix and a message.
fn is_tabbed(line: &str) -> bool {
    line.split('\t').take(3).filter(|field| label(field).is_some()).count() == 3
}

/// A name and `=` or `:`, and whether a value is joined to it.
fn label(text: &str) -> Option<(&str, bool)> {
    let is_name = |byte: &u8| byte.is_ascii_alphanumeric() || b"_-.@".contains(byte);
    let (name, rest) = text.split_at(text.bytes().take_while(is_name).count());
    if !name.starts_with(|c: char| c.is_ascii_alphabetic() || c == '_' || c == '@') {
        return None;
    }
    match rest.as_bytes() {
        [b'=', ..] => Some((name, true)),
        [b':', b':', ..] => None,
        [b':', after @ ..]
            if value::method(name).is_none()
                && value::address(word(&text[..text.floor_char_boundary(MAX_ADDRESS_BYTES)]))
                    .is_none() =>
        {
            Some((name, after.first().is_some_and(|byte| !byte.is_ascii_whitespace())))
        }
        _ => None,
    }
}

/// Splits a word such as `name:value` into its label and its value.
pub fn split_label(word: &str) -> Option<(&str, &str)> {
    label(word).map(|(name, _)| (name, &word[name.len() + 1..]))
}

/// The first word of the text, which has at least one character.
fn word(text: &str) -> &str {
    let bytes = text.as_bytes();
    let ends = |at: usize| match bytes[at] {
        b' ' | b'\t' | b'\n' | b'\r' | b'|' | b';' | b'"' => true,
        b'(' | b')' | b'[' | b']' | b'{' | b'}' => true,
        // The comma of `08:14:07,412` is part of the time.
        b',' => {
            !(at >= 6
                && bytes[at - 3] == b':'
                && bytes[at - 6] == b':'
                && is_millis(&bytes[at + 1..]))
        }
        b'/' => bytes[at - 1] == b':' && value::method(&text[..at - 1]).is_some(),
        _ => false,
    };
    &text[..(1..bytes.len()).find(|&at| ends(at)).unwrap_or(bytes.len())]
}

fn is_millis(text: &[u8]) -> bool {
    text.iter().take_while(|byte| byte.is_ascii_digit()).count() == 3 && text.get(3) != Some(&b'.')
}

/// A client chooses its path, so only a space or the delimiter before it ends one.
fn path(text: &str, before: u8) -> &str {
    let delimiter = match before {
        b',' | b';' | b'|' => before,
        b'[' => b']',
        b'(' => b')',
        _ => b' ',
    };
    let mut is_query = false;
    let end = text.bytes().position(|byte| {
        is_query |= byte == b'?';
        byte.is_ascii_whitespace() || byte == delimiter || byte == b'"' || byte == b'|' && !is_query
    });
    &text[..end.unwrap_or(text.len())]
}

/// An IPv6 address in brackets, such as `[::1]:8080`, if the text starts with one.
fn bracketed_address(text: &str) -> Option<&str> {
    let close = text.bytes().take(48).position(|byte| byte == b']')?;
    let port = text[close + 1..].strip_prefix(':')?.bytes().take_while(u8::is_ascii_digit).count();
    Some(&text[..close + 2 + port]).filter(|text| port > 0 && value::address(text).is_some())
}

fn without_punctuation(word: &str) -> &str {
    if word.ends_with("::") {
        return word;
    }
    let word = word.trim_end_matches([':', ',', ';']);
    match word.as_bytes() {
        [b'/', .., b'}'] if !word.contains('{') => &word[..word.len() - 1],
        [b'/', .., b']'] if !word.contains('[') => &word[..word.len() - 1],
        [b'/', .., b')'] if !word.contains('(') => &word[..word.len() - 1],
        [b'0'..=b'9', .., b'.'] => &word[..word.len() - 1],
        _ => word,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn shown(line: &str) -> Vec<String> {
        let show = |token: Token<'_>| format!("{}>{}", token.label.unwrap_or_default(), token.text);
        split(line).into_iter().map(show).collect()
    }

    #[test]
    fn labels_stay_with_their_values() {
        assert_eq!(shown(r#"a=1 b= c="x y" d: 2 [e:3]"#), ["a>1", "c>x y", "d>2", "e>3"]);
        assert_eq!(shown("a:1\tb:x y\tc:/"), ["a>1", "b>x y", "c>/"]);
    }

    #[test]
    fn labels_count_towards_the_limit() {
        assert_eq!(shown(&format!("{} x", "z:".repeat(MAX_STEPS - 1))), ["z>x"]);
        assert_eq!(shown(&format!("{} x", "z:".repeat(MAX_STEPS))), [""; 0]);
    }

    #[test]
    fn a_query_cannot_forge_a_field() {
        assert_eq!(
            shown("GET /?a=1,status=500|ua=x 200"),
            [">GET", ">/?a=1,status=500|ua=x", ">200"]
        );
    }
}
