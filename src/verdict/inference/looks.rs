//! What a path or an address suggests, before any rhythm is known.

use std::net::IpAddr;

const HEALTH_WORDS: [&str; 9] =
    ["health", "ready", "readi", "live", "ping", "heartbeat", "probe", "alive", "status"];

/// Whether a segment of a path is named as health endpoints are.
pub fn is_health_path(path: &str) -> bool {
    let path = path.to_ascii_lowercase();
    let is_named = |word: &str| {
        HEALTH_WORDS.iter().any(|known| word.starts_with(known)) || matches!(word, "up" | "hc")
    };
    path.split(|c: char| !c.is_ascii_alphabetic()).any(is_named)
}

/// Scrapers keep time as well as any checker.
pub fn is_scraped(path: &str) -> bool {
    ["metrics", "prometheus", "stats", "stub_status", "nginx_status", "server-status"]
        .iter()
        .any(|word| path.contains(word))
}

/// The first address of a node's range of pods, or a link-local one, as kubelets are seen to use.
pub fn is_node_side(address: IpAddr) -> bool {
    match address {
        IpAddr::V4(v4) => v4.is_link_local() || v4.octets()[3] == 1 && !v4.is_loopback(),
        IpAddr::V6(v6) => v6.is_unicast_link_local() || v6.segments()[0] == 0xfd16,
    }
}
