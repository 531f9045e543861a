//! What servers write when a client speaks the wrong protocol, or names a host that they refuse.

use std::net::IpAddr;
use std::sync::LazyLock;

use aho_corasick::AhoCorasick;

use crate::text::tokens;
use crate::time::{self, LogTime};
use crate::{Entry, Fingerprint, Request, value};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mismatch {
    PlainToTls,
    TlsToPlain,
}

#[derive(Debug, Clone, PartialEq)]
pub struct ProtocolError {
    /// `None` for a request that the server could not read, which only a line beside it can explain.
    pub mismatch: Option<Mismatch>,
    pub source: Option<IpAddr>,
    pub time: Option<LogTime>,
    /// The same for lines with the same words.
    pub shape: Fingerprint,
}

const PLAIN_TO_TLS: &[&str] = &[
    "client sent an HTTP request to an HTTPS server", // Go
    "first record does not look like a TLS handshake", // Go
    "client sent plain HTTP request to HTTPS port",   // nginx
    "HTTP spoken on HTTPS port",                      // Apache
    "SSL handshake failure",                          // HAProxy
    "[SSL: HTTP_REQUEST]",                            // Python
    "SSL routines::http request",                     // OpenSSL 3
    "_record:http request",                           // OpenSSL 1.1
    "OPENSSL_internal:HTTP_REQUEST",                  // BoringSSL
    "ERR_SSL_HTTP_REQUEST",                           // Node
    "not an SSL/TLS record: 474554",                  // Netty; the digits spell GET
    "plaintext http traffic on an https channel",     // Elasticsearch
    "SSLError: HTTP connection?",                     // Puma
    "Unrecognized SSL message, plaintext connection", // Java
    "Cannot determine the frame size or a corrupted frame", // .NET
];

const TLS_TO_PLAIN: &[&str] = &[
    r"\x16\x03",                                // a TLS record, as most servers escape it
    r"\\x16\\x03",                              // the same, inside JSON
    r"\u0016\u0003",                            // nginx's JSON escaping
    "0x160x03",                                 // Tomcat
    "Illegal character CNTL=0x16",              // Jetty
    "<BADREQ>",                                 // HAProxy
    "Invalid HTTP request received",            // uvicorn
    "over HTTPS, but it only supports HTTP",    // Django
    "open an SSL connection to a non-SSL Puma", // Puma
    "Received HTTPS traffic on an HTTP port",   // aiohttp
    "Unsupported SSL request",                  // PHP
    "Perhaps this was an HTTPS request sent to an HTTP endpoint", // Akka
];

const HOST_REFUSED: &[&str] = &["Invalid HTTP_HOST header", "Blocked host"];

/// An access line's request and status where the server could not read the request.
const UNREADABLE: &str = r#"] "-" 400 "#;

/// Every complaint holds one of these, and few other lines do.
pub const COMPLAINT_MARKS: &[&str] = &[
    "TTPS ",
    "TTPS, ",
    "ndshake",
    "TTP_",
    "SSL ",
    "SSL/",
    "SSLError: HTTP",
    "rd:http request",
    "rupted frame",
    "xt http traffic",
    r"x16\",
    r"u0016",
    "0x16",
    "BADREQ",
    "lid HTTP request",
    "Blocked host",
    // JSON and CSV write something before the quote.
    r#"" 400 "#,
];

/// `request` is what little the line says of a request.
pub(crate) fn read(line: &str, request: Option<&Request<'_>>) -> Option<Entry<'static>> {
    static MARKS: LazyLock<Option<AhoCorasick>> =
        LazyLock::new(|| AhoCorasick::new(COMPLAINT_MARKS).ok());
    MARKS.as_ref()?.find(line)?;
    // nginx quotes the request after this. The client chose that text, so it is not searched.
    let said = line.split(", request: \"").next()?;
    let find = |phrases: &[&'static str]| phrases.iter().copied().find(|&text| said.contains(text));
    if let Some((_, rest)) = HOST_REFUSED.iter().find_map(|phrase| said.split_once(phrase)) {
        // No checker comes by loopback, but a port-forward does.
        let is_private_address =
            refused_address(rest).is_some_and(|it| value::is_private(it) && !it.is_loopback());
        return Some(Entry::HostRefused { is_private_address });
    }
    let (phrase, mismatch) = match (find(PLAIN_TO_TLS), find(TLS_TO_PLAIN)) {
        (Some(phrase), _) => (phrase, Some(Mismatch::PlainToTls)),
        (_, Some(phrase)) => (phrase, Some(Mismatch::TlsToPlain)),
        _ => (find(&[UNREADABLE])?, None),
    };
    if has_other_cause(phrase, said) {
        return None;
    }
    Some(Entry::ProtocolError(ProtocolError {
        mismatch,
        source: request.and_then(|request| request.source).or_else(|| client(said)),
        time: time::of_line(line),
        shape: Fingerprint::of(phrase).and([u8::from(said.contains("\" 400 "))]),
    }))
}

/// Some phrases also cover a bare TCP check, a bad certificate, or the app's own calls to others.
fn has_other_cause(phrase: &str, line: &str) -> bool {
    match phrase {
        "<BADREQ>" => !line.contains(" PR-"),
        "SSL handshake failure" => {
            line.contains("Server ") || line.contains("(error:") && !line.contains("http request")
        }
        "first record does not look like a TLS handshake" => !line.contains("handshake error from"),
        UNREADABLE => line.contains("\" 400 0"),
        _ => false,
    }
}

/// The host comes first after the colon. Any later address is the client's.
fn refused_address(rest: &str) -> Option<IpAddr> {
    let (_, hosts) = rest.split_once(": ")?;
    let host = hosts.split([' ', ',', '\'', '"', '\\']).find(|word| !word.is_empty())?;
    value::address(host.trim_end_matches('.'))
}

/// The address that is labelled as the client's, or else the first.
fn client(line: &str) -> Option<IpAddr> {
    let mut first = None;
    let mut label = "";
    let is_word = |c: char| c.is_alphanumeric() || ".:[]_".contains(c);
    for word in line.split(|c| !is_word(c)).filter(|word| !word.is_empty()) {
        let word = word.trim_end_matches([':', '.']);
        let (key, bare) = tokens::split_label(word).unwrap_or((label, word));
        match value::address(bare).or_else(|| value::address(bare.trim_matches(['[', ']']))) {
            None => label = word,
            address => {
                let key = key.trim_start_matches('[').to_ascii_lowercase();
                if key == "r"
                    || ["client", "from", "remote", "peer"].iter().any(|w| key.starts_with(w))
                {
                    return address;
                }
                first = first.or(address);
            }
        }
    }
    first
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_phrase_can_be_found_by_a_mark() {
        for phrase in [PLAIN_TO_TLS, TLS_TO_PLAIN, HOST_REFUSED, &[UNREADABLE]].concat() {
            assert!(COMPLAINT_MARKS.iter().any(|mark| phrase.contains(mark)), "{phrase}");
        }
    }
}
