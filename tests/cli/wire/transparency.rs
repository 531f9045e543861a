//! Neither side can tell that the proxy is there.

use std::io::{Read, Write};
use std::time::Duration;

use tungstenite::Message;

use super::rig::{OK, Rig, request};
use crate::support::http::{BROWSER, GOOGLE_HC};
use crate::support::metrics::{GOOGLE, REQUESTS};
use crate::support::wait_until;

fn noise(length: usize) -> Vec<u8> {
    (0..length as u64).map(|n| (n.wrapping_mul(n).wrapping_mul(0x9e37_79b9) >> 16) as u8).collect()
}

#[test]
fn every_part_of_an_exchange_arrives_as_sent_and_without_waiting_for_the_next() {
    let rig = Rig::start(&[]);
    let (mut client, mut app) = rig.connect();
    let head = "POST /a HTTP/1.1\r\nhOsT:  a \r\nExpect: 100-continue\r\nTransfer-Encoding: chunked\r\n\r\n";
    client.pass(head, &mut app);
    app.pass("HTTP/1.1 100 Continue\r\n\r\n", &mut client);
    client.pass("003;x=y\r\nabc\r\n", &mut app);
    client.pass(format!("0\r\nSum: 1\r\n\r\n{}", request(GOOGLE_HC, "/")), &mut app);
    app.pass("HTTP/1.1 200 Fine\r\nContent-Type: text/event-stream\r\n", &mut client);
    app.pass("Transfer-Encoding: chunked\r\n\r\n9\r\ndata: 1\n\n\r\n", &mut client);
    app.pass("0\r\n\r\nHTTP/1.1 204 No Content\r\n\r\n", &mut client);

    rig.agent.wait_for_count(REQUESTS, &[GOOGLE, ("code", "204")], 1);
    assert!(rig.try_accept().is_none(), "the app saw a connection that no client made");
}

#[test]
fn websocket_messages_pass_both_ways() {
    let rig = Rig::start(&[]);
    let (client, app) = rig.connect();
    let server = std::thread::spawn(move || {
        let mut socket = tungstenite::accept(app.0).unwrap();
        socket.send(Message::text("welcome")).unwrap();
        loop {
            match socket.read() {
                Ok(message @ (Message::Text(_) | Message::Binary(_))) => {
                    socket.send(message).unwrap()
                }
                Ok(_) => {}
                Err(error) => return error,
            }
        }
    });
    let (mut socket, _) = tungstenite::client("ws://127.0.0.1/chat", client.0).unwrap();
    assert_eq!(socket.read().unwrap(), Message::text("welcome"));
    for message in [Message::text(request(GOOGLE_HC, "/")), Message::binary(noise(1 << 20))] {
        socket.send(message.clone()).unwrap();
        assert!(socket.read().unwrap() == message);
    }
    socket.close(None).unwrap();
    assert_eq!(socket.read().unwrap(), Message::Close(None));
    assert!(matches!(server.join().unwrap(), tungstenite::Error::ConnectionClosed));
    assert_eq!(rig.agent.metrics().sum(REQUESTS, &[]), 0.0);
}

#[test]
fn an_unknown_protocol_passes_even_if_the_server_speaks_first() {
    let rig = Rig::start(&[]);
    let (mut client, mut app) = rig.connect();
    app.pass("220 mail ready\r\n", &mut client);
    client.pass(noise(3000), &mut app);
    app.pass(noise(3000), &mut client);
}

#[test]
fn traffic_goes_on_when_the_tap_loses_track() {
    let rig = Rig::start(&[]);
    let huge = format!("GET / HTTP/1.1\r\nCookie: {}\r\n\r\n", "a".repeat(70_000));
    let (mut client, mut app) = rig.exchange(&huge, OK);
    client.pass(request(BROWSER, "/"), &mut app);
    app.pass(OK, &mut client);
    rig.agent.wait_for_count("probelens_proxy_unread_connections_total", &[], 1);
}

#[test]
fn either_side_can_half_close_and_go_on_receiving() {
    let rig = Rig::start(&[]);
    let (one, other) = (rig.connect(), rig.connect());
    for (mut first, mut second) in [one, (other.1, other.0)] {
        first.pass("question", &mut second);
        first.half_close();
        second.expect_close();
        second.pass("answer", &mut first);
        drop(second);
        first.expect_close();
    }
    rig.wait_for_gauge("probelens_proxy_connections", 0.0);
}

#[test]
fn a_reset_stays_a_reset_and_follows_the_bytes_before_it() {
    let rig = Rig::start(&[]);
    let (one, other) = (rig.connect(), rig.connect());
    for (mut first, mut second) in [one, (other.1, other.0)] {
        second.pass("hello", &mut first);
        first.send("last words");
        first.reset();
        second.expect("last words");
        second.expect_reset();
    }
}

#[test]
fn an_early_refusal_reaches_a_client_that_is_still_uploading() {
    let rig = Rig::start(&[]);
    let (mut client, mut app) = rig.connect();
    client.pass("POST / HTTP/1.1\r\nContent-Length: 99999999999\r\n\r\n", &mut app);
    let mut upload = client.0.try_clone().unwrap();
    let uploader = std::thread::spawn(move || while upload.write_all(&[0; 65536]).is_ok() {});
    app.expect([0; 100_000]);
    app.send("HTTP/1.1 413 Too Large\r\n\r\n");
    app.reset();
    client.expect("HTTP/1.1 413 Too Large\r\n\r\n");
    uploader.join().unwrap();
}

#[test]
fn a_slow_reader_holds_the_writer_back_and_loses_nothing() {
    let rig = Rig::start(&[]);
    let (mut client, mut app) = rig.connect();
    let block = noise(1_000_003);
    app.0.set_write_timeout(Some(Duration::from_millis(300))).unwrap();
    let mut sent = 0;
    while let Ok(written) = app.0.write(&block[sent % block.len()..]) {
        sent += written;
        assert!(sent < 200 << 20, "the proxy buffers without limit");
    }
    rig.exchange(&request(GOOGLE_HC, "/"), OK);
    drop(app);
    let mut got = Vec::new();
    client.0.read_to_end(&mut got).unwrap();
    assert_eq!(got.len(), sent);
    assert!(got.chunks(block.len()).all(|chunk| block.starts_with(chunk)));
}

#[test]
fn writing_to_a_client_that_has_gone_fails_as_it_would_directly() {
    let rig = Rig::start(&[]);
    let (client, mut app) = rig.exchange(&request(BROWSER, "/events"), "HTTP/1.1 200 OK\r\n\r\n");
    drop(client);
    wait_until("a write to fail", || app.0.write_all(b"data: 1\n\n").is_err());
    rig.wait_for_gauge("probelens_proxy_connections", 0.0);
}
