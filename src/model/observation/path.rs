//! Request paths that are safe to show.

use std::fmt::{self, Write};
use std::sync::Arc;

use serde::Serialize;

/// Longer paths are cut and end in `...`.
const MAX_PATH_BYTES: usize = 200;

/// A path without its query, of bounded length, in printable ASCII with no space or quote.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
pub struct RequestPath(Arc<str>);

impl RequestPath {
    /// Takes a request target or an absolute URL. A missing leading slash is added, as the kubelet does.
    pub fn new(target: impl AsRef<[u8]>) -> Self {
        let path = path_of(target.as_ref());
        if path.starts_with(b"/")
            && path.len() <= MAX_PATH_BYTES
            && path.iter().copied().all(is_shown_as_is)
            && let Ok(path) = std::str::from_utf8(path)
        {
            return Self(path.into());
        }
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

    pub fn as_str(&self) -> &str {
        &self.0
    }
}

/// Cuts at `;` too, because servlet containers put session ids there.
fn path_of(target: &[u8]) -> &[u8] {
    let end = memchr::memchr3(b'?', b'#', b';', target).unwrap_or(target.len());
    let target = &target[..end];
    let Some(rest) = target.strip_prefix(b"http://").or_else(|| target.strip_prefix(b"https://"))
    else {
        return target;
    };
    memchr::memchr(b'/', rest).map_or(&[], |slash| &rest[slash..])
}

fn is_shown_as_is(byte: u8) -> bool {
    byte.is_ascii_graphic() && !matches!(byte, b'"' | b'\\' | b'`' | b'<' | b'>')
}

impl fmt::Display for RequestPath {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&self.0)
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

    #[test]
    fn long_paths_are_cut() {
        let path = RequestPath::new(format!("/{}", "a".repeat(10_000)));
        assert_eq!(path.as_str(), format!("/{}...", "a".repeat(199)));
    }
}
