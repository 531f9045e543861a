//! What an HTTP answer says about the check that got it.

mod redirect;

use memchr::memmem;

pub use redirect::RedirectTarget;

use super::request::host_name;
use crate::model::observation::{Clue, Mismatch, Outcome, RequestPath};

/// How much of a refusal's body is searched for its reason.
const MAX_EXCERPT_BYTES: usize = 2048;

/// What nginx, Go, Apache and Tomcat say to plain HTTP on a TLS port.
const WANTS_TLS: &[&str] = &[
    "plain http request was sent to https port",
    "sent an http request to an https server",
    "speaking plain http to an ssl-enabled server",
    "host and port requires tls",
];

/// What web frameworks say to a `Host` that is not on their list.
const REFUSES_HOST: &[&str] = &[
    "invalid host",
    "disallowedhost",
    "blocked host",
    "blocked request. this host",
    "untrusted domain",
    "is not trusted",
    "host not permitted",
    // Django in production gives no reason, but a refused `Host` is the only cause for which it
    // answers a plain GET with this page.
    "<h1>bad request (400)</h1>",
];

const MISDIRECTED_REQUEST: u16 = 421;

#[derive(Debug, Clone, Default)]
pub struct ResponseHead {
    pub status: u16,
    pub location: Option<Vec<u8>>,
    /// In lower case. It is searched, and never shown.
    excerpt: Vec<u8>,
}

impl ResponseHead {
    pub fn new(status: u16, location: Option<&[u8]>) -> Self {
        Self { status, location: location.map(<[u8]>::to_vec), excerpt: Vec::new() }
    }

    /// Whether more of the body could change what the answer means.
    pub fn wants_body(&self) -> bool {
        matches!(self.status, 400 | 403) && self.excerpt.len() < MAX_EXCERPT_BYTES
    }

    pub fn add_body(&mut self, bytes: &[u8]) {
        if self.wants_body() {
            let room = MAX_EXCERPT_BYTES - self.excerpt.len();
            self.excerpt.extend(bytes.iter().take(room).map(u8::to_ascii_lowercase));
        }
    }

    /// The memory that it holds for the `Location` header and the body.
    pub fn size(&self) -> usize {
        self.location.as_ref().map_or(0, Vec::capacity) + self.excerpt.capacity()
    }

    pub fn outcome(&self) -> Outcome {
        if self.status == 400 && self.says_any(WANTS_TLS) {
            return Outcome::Protocol(Mismatch::PlainToTls);
        }
        Outcome::Status(self.status)
    }

    /// `path` and `host` are those that were asked for.
    pub fn clue(&self, path: &RequestPath, host: Option<&str>, over_tls: bool) -> Option<Clue> {
        if self.status == MISDIRECTED_REQUEST || self.says_any(REFUSES_HOST) {
            return Some(Clue::HostRefused);
        }
        if !(300..400).contains(&self.status) {
            return None;
        }
        let location = self.location.as_deref()?;
        let link = RedirectTarget::parse(location, path.as_str().as_bytes());
        let target = RequestPath::new(&link.target);
        let new_host = link.authority.and_then(host_name).filter(|new| Some(&**new) != host);
        if link.is_https == Some(true) && !over_tls && new_host.is_none() && target == *path {
            return Some(Clue::RedirectToHttps);
        }
        Some(Clue::Redirect { host: new_host, path: target })
    }

    fn says_any(&self, phrases: &[&str]) -> bool {
        phrases.iter().any(|phrase| memmem::find(&self.excerpt, phrase.as_bytes()).is_some())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn clue_of(answer: &ResponseHead, over_tls: bool) -> Option<Clue> {
        answer.clue(&RequestPath::new("/app/health"), Some("10.0.0.7"), over_tls)
    }

    fn redirect(host: Option<&str>, path: &str) -> Clue {
        Clue::Redirect { host: host.map(str::to_owned), path: RequestPath::new(path) }
    }

    #[test]
    fn a_redirect_shows_where_it_points_and_no_secret() {
        for (location, want) in [
            ("/login?token=secret", redirect(None, "/login")),
            ("login", redirect(None, "/app/login")),
            ("../ui/./", redirect(None, "/ui/")),
            ("..", redirect(None, "/")),
            ("?page=1", redirect(None, "/app/health")),
            ("http://10.0.0.7:8080/app/health/", redirect(None, "/app/health/")),
            ("HTTPS://me:secret@SSO.example.com?state=x", redirect(Some("sso.example.com"), "/")),
            ("//cdn.example.com/a#b", redirect(Some("cdn.example.com"), "/a")),
            ("https://10.0.0.7/app/health", Clue::RedirectToHttps),
            ("https://10.0.0.7:8443/app/health", Clue::RedirectToHttps),
            (
                "https://sso.example.com/app/health",
                redirect(Some("sso.example.com"), "/app/health"),
            ),
        ] {
            let answer = ResponseHead::new(302, Some(location.as_bytes()));
            assert_eq!(clue_of(&answer, false), Some(want), "{location}");
        }
    }

    #[test]
    fn over_tls_no_redirect_is_to_https() {
        let answer = ResponseHead::new(301, Some(b"https://10.0.0.7/app/health"));
        assert_eq!(clue_of(&answer, true), Some(redirect(None, "/app/health")));
    }

    #[test]
    fn only_a_refusal_is_searched_for_reasons() {
        for (status, body, want) in [
            (400, "Invalid host header", Some(Clue::HostRefused)),
            (403, "<h1>Blocked hosts: 10.0.0.7</h1>", Some(Clue::HostRefused)),
            (421, "", Some(Clue::HostRefused)),
            (403, "Sign in", None),
            (200, "How to fix Invalid host header", None),
        ] {
            let mut answer = ResponseHead::new(status, Some(b"/elsewhere"));
            answer.add_body(body.as_bytes());
            assert_eq!(clue_of(&answer, false), want, "{body}");
        }
    }
}
