//! Walks JSON without building it. Lenient, so it also reads an object that was cut short, and
//! the objects that Python, Ruby, Node and Clojure print.

use std::borrow::Cow;

/// Deeper values are not read.
const MAX_DEPTH: usize = 16;

/// A scalar as it is written, without its quotes.
#[derive(Debug, Clone, Copy)]
pub struct Raw<'a>(pub &'a str);

impl<'a> Raw<'a> {
    pub fn unescaped(self) -> Cow<'a, str> {
        if crate::length_before(self.0.as_bytes(), |byte| byte == b'\\') == self.0.len() {
            return Cow::Borrowed(self.0);
        }
        let mut plain = String::with_capacity(self.0.len());
        let mut rest = self.0;
        while let Some((before, escape)) = rest.split_once('\\') {
            plain.push_str(before);
            let (character, length) = match escape.as_bytes().first() {
                Some(b'n') => ('\n', 1),
                Some(b'r') => ('\r', 1),
                Some(b't') => ('\t', 1),
                Some(&byte @ (b'"' | b'\'' | b'/' | b'\\')) => (char::from(byte), 1),
                Some(b'u') => unicode_escape(escape).unwrap_or(('\\', 0)),
                _ => ('\\', 0),
            };
            plain.push(character);
            rest = &escape[length..];
        }
        Cow::Owned(plain + rest)
    }
}

/// The character of `uXXXX`, or of a surrogate pair `uXXXX\uXXXX`, and the length of that text.
fn unicode_escape(escape: &str) -> Option<(char, usize)> {
    let unit_at = |start: usize| u16::from_str_radix(escape.get(start..start + 4)?, 16).ok();
    let first = unit_at(1)?;
    let second = if escape.get(5..7) == Some("\\u") { unit_at(7) } else { None };
    match char::decode_utf16([first].into_iter().chain(second)).next()? {
        Ok(character) if character.len_utf16() == 2 => Some((character, 11)),
        Ok(character) => Some((character, 5)),
        Err(_) => Some((char::REPLACEMENT_CHARACTER, 5)),
    }
}

/// Where an object starts: at the start of the line, or after a prefix and outside its quotes.
pub fn find_object(line: &str) -> Option<usize> {
    let bytes = line.as_bytes();
    memchr::memchr_iter(b'{', bytes).take(4).find(|&at| {
        let inside = line[at + 1..].trim_ascii_start();
        let name = inside.bytes().take_while(u8::is_ascii_alphanumeric).count();
        let has_key = inside.starts_with(['"', '\'', ':']) || inside[name..].starts_with(": ");
        has_key
            && (at == 0 || b" \t:".contains(&bytes[at - 1]))
            && memchr::memchr_iter(b'"', &bytes[..at]).count().is_multiple_of(2)
    })
}

/// What follows an object of tags, such as `{ip: 10.0.0.1}`, that `text` starts with.
pub fn after_flat_object(text: &str) -> Option<&str> {
    let inside = text.get(1..)?;
    inside[inside.find(['{', '"', '}'])?..].strip_prefix('}')
}

/// Visits each scalar with the keys above it and its own. Of a list, only the first item is read.
pub fn scan<'a>(text: &'a str, visit: &mut impl FnMut(&[&'a str], &'a str, Raw<'a>)) {
    Scanner { rest: text, keys: [""; MAX_DEPTH] }.value(0, 0, true, visit);
}

/// The offset of the quote that ends a string, given the text after the one that opened it.
#[inline]
pub fn closing_quote(text: &[u8], quote: u8) -> Option<usize> {
    let mut at = 0;
    loop {
        at += crate::length_before(text.get(at..)?, |byte| (byte == quote) | (byte == b'\\'));
        if *text.get(at)? == quote {
            return Some(at);
        }
        at += 2;
    }
}

struct Scanner<'a> {
    rest: &'a str,
    keys: [&'a str; MAX_DEPTH],
}

impl<'a> Scanner<'a> {
    /// `None` ends the scan. `keys` of `self.keys` lead here, through `depth` objects and lists.
    fn value(
        &mut self,
        keys: usize,
        depth: usize,
        is_wanted: bool,
        visit: &mut impl FnMut(&[&'a str], &'a str, Raw<'a>),
    ) -> Option<()> {
        if depth >= MAX_DEPTH {
            return None;
        }
        if self.eat("{") {
            while !self.eat("}") {
                let is_symbol = self.eat(":");
                self.keys[keys] = self.scalar(|byte| {
                    matches!(byte, b'=' | b',' | b'}')
                        || byte == if is_symbol { b' ' } else { b':' }
                })?;
                if !(self.eat(":") || self.eat("=>") || is_symbol) {
                    return None;
                }
                self.value(keys + 1, depth + 1, is_wanted, visit)?;
                self.eat(",");
            }
        } else if self.eat("[") {
            let mut is_first = true;
            while !self.eat("]") {
                self.value(keys, depth + 1, is_wanted && is_first, visit)?;
                self.eat(",");
                is_first = false;
            }
        } else {
            let scalar = self.scalar(|byte| matches!(byte, b',' | b'}' | b']'))?;
            if is_wanted && let Some((key, parents)) = self.keys[..keys].split_last() {
                visit(parents, key, Raw(scalar));
            }
        }
        Some(())
    }

    #[inline(always)]
    fn scalar(&mut self, is_end: impl Fn(u8) -> bool) -> Option<&'a str> {
        let text = self.rest.trim_ascii_start();
        if let &[quote @ (b'"' | b'\''), ref inside @ ..] = text.as_bytes() {
            let end = closing_quote(inside, quote)? + 1;
            self.rest = &text[end + 1..];
            return Some(&text[1..end]);
        }
        let end = text.bytes().position(is_end).filter(|&end| end > 0)?;
        self.rest = &text[end..];
        Some(text[..end].trim_ascii_end())
    }

    #[inline(always)]
    fn eat(&mut self, mark: &str) -> bool {
        self.rest.trim_ascii_start().strip_prefix(mark).map(|rest| self.rest = rest).is_some()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn scalars(text: &str) -> Vec<String> {
        let mut found = Vec::new();
        scan(text, &mut |parents, key, raw| {
            found.push(format!("{}.{key}={}", parents.join("."), raw.unescaped()));
        });
        found
    }

    #[test]
    fn scalars_come_with_their_keys() {
        let text = r#"{"a":{"b":["x\/\"\u0041","y"],"c":{}},"d":1}"#;
        assert_eq!(scalars(text), [r#"a.b=x/"A"#, ".d=1"]);
    }

    #[test]
    fn a_surrogate_pair_is_one_character() {
        assert_eq!(Raw(r"/\ud83d\ude00\u00e9\u0041").unescaped(), "/😀éA");
        assert_eq!(Raw(r"\ud83d\u0041\ude00\u12").unescaped(), "\u{fffd}A\u{fffd}\\u12");
    }

    #[test]
    fn other_languages_objects_are_read() {
        for text in
            ["{'a': 'x', 'b': 1}", r#"{:a=>"x", :b=>1}"#, "{ a: 'x', b: 1 }", "{:a :x, :b 1}"]
        {
            assert_eq!(scalars(text), [".a=x", ".b=1"], "{text}");
        }
    }

    #[test]
    fn a_value_that_was_cut_is_not_read() {
        assert_eq!(scalars(r#"{"a":"x","status":40"#), [".a=x"]);
    }

    #[test]
    fn deep_nesting_ends_the_scan() {
        assert!(scalars(&format!(r#"{{"a":{}"#, "[".repeat(100_000))).is_empty());
    }
}
