//! HTTP/2 streams that their client never reads.

use std::io::Write;
use std::net::TcpStream;

use super::{Proxy, curl};
use crate::nginx::Nginx;
use crate::support::process::free_port;
use crate::support::wait_until;

const FILE_BYTES: usize = 4_000_000;

fn frame(kind: u8, flags: u8, stream: u32, payload: &[u8]) -> Vec<u8> {
    let length = (payload.len() as u32).to_be_bytes();
    [&length[1..], &[kind, flags], &stream.to_be_bytes(), payload].concat()
}

/// Asks for the file on 100 streams, and never opens its window any further.
fn stalled_client(port: u16) -> TcpStream {
    const GET_FILE: &[u8] = b"\x82\x86\x04\x05/file\x01\x01a";
    let mut bytes = [&b"PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n"[..], &frame(4, 0, 0, &[])].concat();
    bytes.extend((0..100).flat_map(|number| frame(1, 5, 2 * number + 1, GET_FILE)));
    let mut client = TcpStream::connect(("127.0.0.1", port)).unwrap();
    client.write_all(&bytes).unwrap();
    client
}

#[test]
fn stalled_streams_count_against_the_quota_and_others_are_still_served() {
    let port = free_port();
    let nginx = Nginx::start(port, &format!("server {{ listen 127.0.0.1:{port} http2; root .; }}"));
    std::fs::write(nginx.folder().join("file"), "x".repeat(FILE_BYTES)).unwrap();
    let proxy = Proxy::start(port, &["--proxy-client-address", "x-forwarded-for"]);
    let _clients: Vec<_> = (0..6).map(|_| stalled_client(proxy.port)).collect();
    wait_until("room for only three of them", || {
        let metrics = proxy.agent.metrics();
        metrics.sum("probelens_proxy_failures_total", &[("reason", "stalled")]) >= 3.0
            && metrics.sum("probelens_proxy_connections", &[]) <= 3.0
    });
    let served = curl(proxy.port, "http://shop.test/file", &["--http2-prior-knowledge"]).success();
    assert!(served.ends_with(&"x".repeat(FILE_BYTES)));
}
