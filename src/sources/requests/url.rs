//! The address of an app, as a person types it.

use std::net::IpAddr;

use http::Uri;
use http::uri::Authority;

use crate::clients::address::{self, ResolveError};
use crate::decode::request::ip_address;

/// No message repeats the URL, whose query may hold a secret.
#[derive(Debug, thiserror::Error)]
pub enum UrlError {
    #[error("the URL is not valid")]
    Invalid,
    #[error("the URL must start with http:// or https://")]
    Scheme,
    #[error("checkers cannot send a user name or password")]
    Credentials,
    #[error("the URL's port must be from 1 to 65535")]
    Port,
    #[error("the URL's host is a number, but not a whole IP address")]
    NumericHost,
    #[error(transparent)]
    Resolve(#[from] ResolveError),
    #[error("{0} has no address")]
    NoAddress(String),
}

#[derive(Debug, PartialEq, Eq)]
pub struct Url {
    pub is_tls: bool,
    pub host: String,
    pub port: u16,
    /// The host, with the port if one was given.
    pub authority: String,
    /// The path and the query.
    pub target: String,
}

impl Url {
    /// The scheme may be left out, and a bare port, such as `8080/ready`, is one of localhost.
    pub fn parse(text: &str) -> Result<Self, UrlError> {
        let text = text.trim();
        let (scheme, rest) = match text.split_once("://") {
            Some((scheme, rest)) if !scheme.contains(['/', '?']) => (scheme, rest),
            _ => ("http", text),
        };
        let is_tls = match scheme.to_ascii_lowercase().as_str() {
            "http" => false,
            "https" => true,
            _ => return Err(UrlError::Scheme),
        };
        let start = rest.split(['/', '?', '#']).next().unwrap_or_default();
        let digits = start.strip_prefix(':').unwrap_or(start);
        let whole = if !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit()) {
            format!("http://localhost:{}", rest.trim_start_matches(':'))
        } else {
            format!("http://{rest}")
        };
        let uri: Uri = whole.parse().map_err(|_| UrlError::Invalid)?;
        let authority = uri.authority().ok_or(UrlError::Invalid)?;
        if authority.as_str().contains('@') {
            return Err(UrlError::Credentials);
        }
        let host = authority.host();
        if ip_address(host).is_none() && ends_in_a_number(host) {
            return Err(UrlError::NumericHost);
        }
        let query = uri.query().map(|query| format!("?{query}")).unwrap_or_default();
        Ok(Self {
            is_tls,
            host: host.to_owned(),
            port: port_of(authority, is_tls).ok_or(UrlError::Port)?,
            authority: authority.to_string(),
            target: format!("{}{query}", uri.path()),
        })
    }

    /// Of several addresses, such as the two of `localhost`, takes the first that has the app.
    pub async fn resolve(&self) -> Result<IpAddr, UrlError> {
        let addresses = address::resolve(&self.host, self.port)?;
        if addresses.len() > 1 {
            for &candidate in &addresses {
                if address::tcp_probe(candidate).await.is_ok() {
                    return Ok(candidate.ip());
                }
            }
        }
        match addresses.first() {
            Some(first) => Ok(first.ip()),
            None => Err(UrlError::NoAddress(self.host.clone())),
        }
    }
}

/// The system's resolver reads `41810`, `10.1` and `0x7f` as addresses, which nobody means.
fn ends_in_a_number(host: &str) -> bool {
    let last = host.trim_end_matches('.').rsplit('.').next().unwrap_or_default();
    match last.strip_prefix("0x").or_else(|| last.strip_prefix("0X")) {
        Some(digits) => digits.bytes().all(|byte| byte.is_ascii_hexdigit()),
        None => !last.is_empty() && last.bytes().all(|byte| byte.is_ascii_digit()),
    }
}

pub(super) fn port_of(authority: &Authority, is_tls: bool) -> Option<u16> {
    if authority.as_str().ends_with(authority.host()) && authority.port().is_none() {
        return Some(if is_tls { 443 } else { 80 });
    }
    authority.port_u16().filter(|&port| port != 0)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_bare_port_is_one_of_localhost() {
        for (text, is_tls, target) in [
            ("41810", false, "/"),
            (" :41810 ", false, "/"),
            ("41810/ready?next=http://a", false, "/ready?next=http://a"),
            ("41810?a", false, "/?a"),
            ("HTTPS://41810/", true, "/"),
        ] {
            let url = Url::parse(text).unwrap();
            let got = (url.host.as_str(), url.port, url.is_tls, url.target.as_str());
            assert_eq!(got, ("localhost", 41810, is_tls, target), "{text}");
        }
    }

    #[test]
    fn no_other_number_is_taken_for_an_address() {
        for text in ["8080:80", "10.1", "10.0.1:8080", "0x7f", "127.0.0.01", "1.2.3.4."] {
            assert!(matches!(Url::parse(text), Err(UrlError::NumericHost)), "{text}");
        }
        for text in ["0", "65536", "2130706433"] {
            assert!(matches!(Url::parse(text), Err(UrlError::Port)), "{text}");
        }
        for text in ["127.0.0.1:80", "[::1]", "web-1", "1.example.com"] {
            assert!(Url::parse(text).is_ok(), "{text}");
        }
    }
}
