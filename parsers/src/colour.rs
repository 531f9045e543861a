//! Terminal colour codes.

use std::borrow::Cow;

pub fn without_colour(line: &str) -> Cow<'_, str> {
    if memchr::memchr(0x1b, line.as_bytes()).is_none() {
        return Cow::Borrowed(line);
    }
    let mut pieces = line.split('\x1b');
    let mut plain = String::from(pieces.next().unwrap_or_default());
    for piece in pieces {
        let after_code = piece.strip_prefix('[').and_then(|code| {
            code.trim_start_matches(|c: char| c.is_ascii_digit() || c == ';')
                .strip_prefix(|c: char| c.is_ascii_alphabetic())
        });
        plain.push_str(after_code.unwrap_or(piece));
    }
    Cow::Owned(plain)
}
