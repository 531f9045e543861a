//! Servers' own complaints of the wrong protocol.

use super::traffic::at;
use super::{target, verdict};

const MISMATCH: &str = "diverge protocol-mismatch";
const NOTHING: &str = "unknown no-checks";
const PLAIN: &str = "client sent an HTTP request to an HTTPS server";

fn go_errors(seconds: &[u32], source: &str, cause: &str) -> String {
    let line = |&second: &u32| {
        let time = at(second.into()).strftime("%Y/%m/%d %H:%M:%S");
        format!("{time} http: TLS handshake error from {source}:40216: {cause}\n")
    };
    seconds.iter().map(line).collect()
}

fn steady() -> Vec<u32> {
    (0..12).map(|round| round * 15).collect()
}

#[test]
fn three_errors_from_the_range_are_a_mismatch_even_in_a_burst() {
    for seconds in [[0, 0, 0], [0, 15, 30]] {
        assert_eq!(verdict(&target(&[], go_errors(&seconds, "35.191.6.19", PLAIN))), MISMATCH);
    }
    assert_eq!(verdict(&target(&[], go_errors(&[0, 15], "35.191.6.19", PLAIN))), NOTHING);
}

#[test]
fn a_scanner_or_a_bare_tcp_check_is_none() {
    for (source, cause) in [("203.0.113.9", PLAIN), ("10.60.3.8", PLAIN), ("35.191.6.19", "EOF")] {
        assert_eq!(verdict(&target(&[], go_errors(&steady(), source, cause))), NOTHING, "{source}");
    }
}

#[test]
fn a_further_range_can_be_named() {
    let log = go_errors(&steady(), "203.0.113.9", PLAIN);
    assert_eq!(verdict(&target(&["--lb-range=203.0.113.0/24"], log)), MISMATCH);
}

#[test]
fn errors_with_no_source_need_a_checkers_rhythm() {
    let log = |seconds: &[u32]| -> String {
        let line =
            |&s: &u32| format!("{} WARNING:  Invalid HTTP request received.\n", at(s.into()));
        seconds.iter().map(line).collect()
    };
    assert_eq!(verdict(&target(&[], log(&steady()))), MISMATCH);
    assert_eq!(verdict(&target(&[], log(&[0, 0, 0, 1, 1, 9, 44, 47, 130, 131]))), NOTHING);
}

#[test]
fn a_client_cannot_forge_a_complaint() {
    let line = format!(
        "35.191.3.4 - - [11/Mar/2025:08:14:07 +0000] \"GET /\\x16\\x03 HTTP/1.1\" 404 9 \"-\" \"{PLAIN}\"\n"
    );
    assert_eq!(verdict(&target(&[], line.repeat(5))), NOTHING);
}
