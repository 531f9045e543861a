//! Request paths that are safe to show.

use std::fmt::{self, Write};

use probelens_parsers::length_before;
use serde::{Deserialize, Deserializer, Serialize};

/// Longer paths are cut and end in `...`.
const MAX_PATH_BYTES: usize = 200;

/// A path without its query, of bounded length, in printable ASCII with no space or quote.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct RequestPath(Box<str>);

impl RequestPath {
    /// Takes a request target or an absolute URL. A missing leading slash is added, as the kubelet
    /// does.
    pub fn new(target: impl AsRef<[u8]>) -> Self {
        let path = path_of(target.as_ref());
        let mut shown = String::from(if path.starts_with(b"/") { "" } else { "/" });
        for &byte in path {
            if shown.len() >= MAX_PATH_BYTES {
                shown.push_str("...");
                break;
            }
            if is_shown_as_is(byte) {
                shown.push(char::from(byte));
            } else {
                let _ = write!(shown, "%{byte:02X}");
            }
        }
        Self(shown.into())
    }

    /// Like [`Self::new`], and quicker for a path that needs no change.
    #[inline]
    pub fn of_text(target: &str) -> Self {
        let end = length_before(target.as_bytes(), |byte| !is_shown_as_is(byte) | ends_path(byte));
        match target.split_at_checked(end) {
            Some((path, rest))
                if path.starts_with('/')
                    && path.len() <= MAX_PATH_BYTES
                    && rest.bytes().next().is_none_or(ends_path) =>
            {
                Self(path.into())
            }
            _ => Self::new(target),
        }
    }

    #[inline]
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Servlet containers put session ids after a `;`.
#[inline]
fn ends_path(byte: u8) -> bool {
    (byte == b'?') | (byte == b'#') | (byte == b';')
}

fn path_of(target: &[u8]) -> &[u8] {
    let end = target.iter().copied().position(ends_path).unwrap_or(target.len());
    let target = &target[..end];
    let Some(rest) = target.strip_prefix(b"http://").or_else(|| target.strip_prefix(b"https://"))
    else {
        return target;
    };
    memchr::memchr(b'/', rest).map_or(&[], |slash| &rest[slash..])
}

#[inline]
fn is_shown_as_is(byte: u8) -> bool {
    let is_markup = (byte == b'`') | (byte == b'<') | (byte == b'>');
    byte.is_ascii_graphic() & (byte != b'"') & (byte != b'\\') & !is_markup
}

impl fmt::Display for RequestPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
    }
}

/// What another program sends is bounded and made printable like any other path.
impl<'de> Deserialize<'de> for RequestPath {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer).map(Self::new)
    }
}

impl std::str::FromStr for RequestPath {
    type Err = std::convert::Infallible;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        Ok(Self::new(text))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_and_controls_do_not_survive() {
        for (target, want) in [
            ("/ready?token=secret", "/ready"),
            ("/ready;jsessionid=secret", "/ready"),
            ("http://user:secret@10.0.0.1:80/Ready/#x", "/Ready/"),
            ("https://10.0.0.1?a=/b", "/"),
            ("healthz", "/healthz"),
            ("/a b\x1b[2J\"é", "/a%20b%1B[2J%22%C3%A9"),
        ] {
            assert_eq!(RequestPath::new(target).as_str(), want);
        }
    }

    proptest::proptest! {
        #[test]
        fn text_gives_the_same_path_as_bytes(
            target in r#"(/|http://|)[a-z/]{0,8}(a{190,205})?[a-z/?#;" <\\é\x1b]{0,6}"#,
        ) {
            assert_eq!(RequestPath::of_text(&target), RequestPath::new(&target));
        }
    }

    #[test]
    fn long_paths_are_cut() {
        let path = RequestPath::new(format!("/{}", "a".repeat(10_000)));
        assert_eq!(path.as_str(), format!("/{}...", "a".repeat(199)));
    }
}
