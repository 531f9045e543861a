//! The values that a request is made of, each recognised by its own look.

use std::net::{IpAddr, Ipv4Addr, Ipv6Addr};
use std::time::Duration;

const METHODS: [&str; 9] =
    ["GET", "POST", "HEAD", "PUT", "DELETE", "PATCH", "OPTIONS", "CONNECT", "PROPFIND"];

pub fn method(text: &str) -> Option<&'static str> {
    // Most words are ruled out by their first letter, with no comparison.
    text.as_bytes().first().filter(|first| first.is_ascii_uppercase())?;
    METHODS.iter().copied().find(|&method| method == text)
}

pub fn method_in_any_case(text: &str) -> Option<&'static str> {
    METHODS.iter().copied().find(|method| method.eq_ignore_ascii_case(text))
}

/// Any three digits that could be a status.
#[inline]
pub fn status(text: &str) -> Option<u16> {
    let &[a @ b'1'..=b'5', b @ b'0'..=b'9', c @ b'0'..=b'9'] = text.as_bytes() else {
        return None;
    };
    Some([a, b, c].iter().fold(0, |sum, digit| sum * 10 + u16::from(digit - b'0')))
}

/// A status that servers really send, which few byte counts are.
pub fn usual_status(text: &str) -> Option<u16> {
    status(text).filter(
        |status| matches!(status, 101 | 200..=207 | 300..=308 | 400..=431 | 444 | 451 | 494..=511),
    )
}

/// How servers write that they sent no status.
pub fn is_no_status(text: &str) -> bool {
    matches!(text, "0" | "000" | "-1")
}

pub fn is_integer(text: &str) -> bool {
    !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit())
}

pub fn is_blank(text: &str) -> bool {
    matches!(text, "" | "-" | "null" | "nil" | "None" | "undefined" | "unknown" | "<nil>")
}

pub fn is_url(text: &str) -> bool {
    text.starts_with("http://") || text.starts_with("https://")
}

/// A path, or a URL.
pub fn is_target(text: &str) -> bool {
    text.starts_with('/') || is_url(text)
}

/// A target that is its own [`target`]. Two slashes may be the start of a host.
#[inline]
pub fn is_plain_path(text: &str) -> bool {
    text.starts_with('/') && !text.starts_with("//")
}

/// A target, or the path of a URL that has no scheme.
pub fn target(text: &str) -> Option<&str> {
    // Jetty writes `//host:port/path`.
    if let Some((host, _)) = text.strip_prefix("//").and_then(|rest| rest.split_once('/'))
        && (address(host).is_some() || host.rsplit_once(':').is_some_and(|(_, p)| is_integer(p)))
    {
        return Some(&text[2 + host.len()..]);
    }
    if is_target(text) {
        return Some(text);
    }
    let (host, path) = text.split_at(text.find('/')?);
    let is_host = |byte: u8| byte.is_ascii_alphanumeric() || b".:-[]".contains(&byte);
    (host.contains(['.', ':']) && host.bytes().all(is_host)).then_some(path)
}

/// `GET /path`, and whatever follows.
pub fn request_line(text: &str) -> Option<(&'static str, &str)> {
    let (verb, rest) = split_at_space(text);
    let verb = method(verb)?;
    Some((verb, target(split_at_space(rest.trim_ascii_start()).0)?))
}

/// The first word, and the rest with its space.
pub fn split_at_space(text: &str) -> (&str, &str) {
    text.split_at(crate::length_before(text.as_bytes(), |byte| byte == b' '))
}

/// An address, with or without a port.
#[inline]
pub fn address(text: &str) -> Option<IpAddr> {
    // Java writes a socket address as `name/address`, and the name is usually empty.
    let text = text.strip_prefix('/').unwrap_or(text);
    if let Some((address, rest)) = leading_ipv4(text) {
        let is_whole = rest.is_empty() || rest.strip_prefix(':').is_some_and(is_integer);
        return is_whole.then_some(address.into());
    }
    if text.bytes().filter(|&byte| byte == b':').count() < 2 {
        return None;
    }
    let address: Ipv6Addr = match text.strip_prefix('[') {
        Some(rest) => rest.split_once(']')?.0.parse().ok()?,
        None => text.parse().ok().or_else(|| text.rsplit_once(':')?.0.parse().ok())?,
    };
    Some(address.to_canonical()).filter(|address| !address.is_unspecified())
}

#[inline(always)]
pub fn leading_ipv4(text: &str) -> Option<(Ipv4Addr, &str)> {
    let (a, rest) = leading_octet(text.as_bytes())?;
    let (b, rest) = leading_octet(rest.strip_prefix(b".")?)?;
    let (c, rest) = leading_octet(rest.strip_prefix(b".")?)?;
    let (d, rest) = leading_octet(rest.strip_prefix(b".")?)?;
    Some((Ipv4Addr::new(a, b, c, d), text.get(text.len() - rest.len()..)?))
}

#[inline]
fn leading_octet(bytes: &[u8]) -> Option<(u8, &[u8])> {
    let digit = |byte: &u8| u32::from(byte - b'0');
    let (number, rest) = match bytes {
        [a @ b'0'..=b'9', b @ b'0'..=b'9', c @ b'0'..=b'9', rest @ ..] => {
            (digit(a) * 100 + digit(b) * 10 + digit(c), rest)
        }
        [a @ b'0'..=b'9', b @ b'0'..=b'9', rest @ ..] => (digit(a) * 10 + digit(b), rest),
        [a @ b'0'..=b'9', rest @ ..] => (digit(a), rest),
        _ => return None,
    };
    Some((u8::try_from(number).ok()?, rest))
}

/// Whether an address is of a cluster or its network, rather than of the internet.
pub fn is_private(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(v4) => {
            // GKE also gives pods the shared range 100.64/10 and the reserved 240/4.
            let is_reserved = matches!(v4.octets(), [100, 64..=127, ..] | [240..=255, ..]);
            v4.is_private() || v4.is_loopback() || v4.is_link_local() || is_reserved
        }
        IpAddr::V6(v6) => v6.is_loopback() || v6.is_unique_local() || v6.is_unicast_link_local(),
    }
}

/// Whether a forwarded-for value names a client beyond `source`.
pub fn is_forwarded(text: &str, source: Option<IpAddr>) -> bool {
    match text.split_once(',') {
        Some((first, _)) => address(first).is_some(),
        None => address(text).is_some_and(|client| {
            source.is_some_and(|source| source != client && !is_private(source))
                && !is_private(client)
        }),
    }
}

/// How many seconds a unit of time, such as `ms`, stands for.
pub fn unit(text: &str) -> Option<f64> {
    match text {
        "s" | "sec" | "secs" | "seconds" => Some(1.0),
        "ms" | "msec" | "msecs" | "millis" | "milliseconds" => Some(1e-3),
        "us" | "µs" | "μs" | "usec" | "micros" | "microseconds" => Some(1e-6),
        "ns" | "nanos" | "nanoseconds" => Some(1e-9),
        _ => None,
    }
}

/// A number and its unit, such as `1.5ms`.
pub fn duration(text: &str) -> Option<Duration> {
    let digits = text.bytes().take_while(|byte| byte.is_ascii_digit() || *byte == b'.').count();
    let (number, suffix) = text.split_at(digits);
    duration_in(number, unit(suffix.trim_ascii_start())?)
}

pub fn duration_in(number: &str, unit: f64) -> Option<Duration> {
    Duration::try_from_secs_f64(number.parse::<f64>().ok()? * unit).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn addresses_lose_their_ports_and_mappings() {
        for (text, want) in [
            ("35.191.0.1:4000", Some("35.191.0.1")),
            ("/35.191.0.1:4000", Some("35.191.0.1")),
            ("::ffff:35.191.0.1", Some("35.191.0.1")),
            ("::ffff:35.191.0.1:40000", Some("35.191.0.1")),
            ("[2600:2d00:1:b029::7]:80", Some("2600:2d00:1:b029::7")),
            ("35.191.0.0/16", None),
            ("1.2.3.4.5", None),
            ("1.2.3.256", None),
            ("08:14:07", None),
        ] {
            assert_eq!(address(text).map(|found| found.to_string()).as_deref(), want, "{text}");
        }
    }

    #[test]
    fn a_duration_needs_its_unit() {
        assert_eq!(duration("250µs"), Some(Duration::from_micros(250)));
        assert_eq!(duration("0.5 s"), Some(Duration::from_millis(500)));
        assert_eq!(duration("250"), None);
        assert_eq!(duration("1m30s"), None);
    }
}
