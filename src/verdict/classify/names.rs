//! What a path or an address suggests, before any rhythm is known.

use std::net::IpAddr;

/// Words of paths that only checkers ask for.
const CHECK_WORDS: [&str; 7] = ["health", "ready", "readi", "livez", "liveness", "probe", "alive"];

/// Words of paths that probes use, and that web pages poll too.
const POLLED_WORDS: [&str; 4] = ["live", "ping", "heartbeat", "status"];

/// Whether a path is named so that a browser is unlikely to poll it.
pub fn is_check_path(path: &str) -> bool {
    has_word(path, |word| {
        CHECK_WORDS.iter().any(|known| word.starts_with(known)) || matches!(word, "up" | "hc")
    })
}

/// Whether a path is named as a probe's could be.
pub fn is_probe_path(path: &str) -> bool {
    is_check_path(path)
        || has_word(path, |word| POLLED_WORDS.iter().any(|known| word.starts_with(known)))
}

fn has_word(path: &str, is_wanted: impl Fn(&str) -> bool) -> bool {
    path.to_ascii_lowercase().split(|c: char| !c.is_ascii_alphabetic()).any(is_wanted)
}

/// Scrapers keep time as well as any checker.
pub fn is_scraped(path: &str) -> bool {
    ["metrics", "prometheus", "stats", "stub_status", "nginx_status", "server-status"]
        .iter()
        .any(|word| path.contains(word))
}

/// The first address of a node's range of pods, or a link-local one, as many kubelets use.
/// Others use any address of the node, so this is only ever a hint.
pub fn is_node_side(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(v4) => v4.is_link_local() || v4.octets()[3] == 1 && !v4.is_loopback(),
        IpAddr::V6(v6) => v6.is_unicast_link_local() || v6.segments()[0] == 0xfd16,
    }
}
