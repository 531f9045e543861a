//! What a path or an address suggests, before any rhythm is known.

use std::net::IpAddr;

/// Words of paths that only checkers ask for.
const CHECK_WORDS: [&str; 7] = ["health", "ready", "readi", "livez", "liveness", "probe", "alive"];

/// Words of paths that probes use, and that web pages poll too.
const POLLED_WORDS: [&str; 4] = ["live", "ping", "heartbeat", "status"];

const SCRAPED_WORDS: [&[u8]; 6] =
    [b"metrics", b"prometheus", b"stats", b"stub_status", b"nginx_status", b"server-status"];

/// Whether a path is named so that a browser is unlikely to poll it.
pub fn is_check_path(path: &str) -> bool {
    words(path).any(is_check_word)
}

/// Whether a path is named as a probe's could be.
pub fn is_probe_path(path: &str) -> bool {
    words(path).any(|word| is_check_word(word) || starts_with_any(word, &POLLED_WORDS))
}

fn words(path: &str) -> impl Iterator<Item = &[u8]> {
    path.as_bytes().split(|byte| !byte.is_ascii_alphabetic()).filter(|word| !word.is_empty())
}

fn is_check_word(word: &[u8]) -> bool {
    starts_with_any(word, &CHECK_WORDS)
        || word.eq_ignore_ascii_case(b"up")
        || word.eq_ignore_ascii_case(b"hc")
}

#[inline]
fn starts_with_any(word: &[u8], starts: &[&str]) -> bool {
    starts.iter().any(|start| {
        word.get(..start.len()).is_some_and(|word| word.eq_ignore_ascii_case(start.as_bytes()))
    })
}

/// Scrapers keep time as well as any checker.
pub fn is_scraped(path: &str) -> bool {
    let bytes = path.as_bytes();
    // Nearly every place is ruled out by its first four bytes, which are compared as one number.
    bytes.array_windows::<4>().enumerate().any(|(at, start)| {
        SCRAPED_WORDS
            .iter()
            .any(|word| word.first_chunk() == Some(start) && bytes[at..].starts_with(word))
    })
}

/// The first address of a node's range of pods, or a link-local one, as many kubelets use.
/// Others use any address of the node, so this is only ever a hint.
pub fn is_node_side(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(v4) => v4.is_link_local() || v4.octets()[3] == 1 && !v4.is_loopback(),
        IpAddr::V6(v6) => v6.is_unicast_link_local() || v6.segments()[0] == 0xfd16,
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_is_the_start_of_a_word_in_any_case() {
        assert!(["/api/HealthCheck", "/_UP", "/v1/hc"].into_iter().all(is_check_path));
        assert!(!["/unhealthy", "/upload", "/Ping"].into_iter().any(is_check_path));
        assert!(is_probe_path("/Ping") && !is_probe_path("/shopping"));
    }

    #[test]
    fn a_scraped_word_may_stand_anywhere() {
        assert!(["/metrics", "/app_stats/x", "/server-status"].into_iter().all(is_scraped));
        assert!(!["/", "/status", "/metric"].into_iter().any(is_scraped));
    }
}
