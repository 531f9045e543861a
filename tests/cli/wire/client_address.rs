//! Telling the app who the client is.

use super::rig::{OK, Rig, request};
use crate::support::http::{BROWSER, GOOGLE_HC};
use crate::support::metrics::{GOOGLE, REQUESTS};

const HEADER: [&str; 2] = ["--proxy-client-address", "x-forwarded-for"];

#[test]
fn the_proxy_protocol_line_comes_first_and_nothing_else_changes() {
    let rig = Rig::start(&["--proxy-client-address", "proxy-protocol"]);
    let (mut client, mut app) = rig.connect();
    let client_port = client.0.local_addr().unwrap().port();
    app.expect(format!("PROXY TCP4 127.0.0.1 127.0.0.1 {client_port} {}\r\n", rig.port));
    client.pass(request(GOOGLE_HC, "/"), &mut app);
    app.pass(OK, &mut client);
    rig.agent.wait_for_count(REQUESTS, &[("code", "200")], 1);
}

#[test]
fn the_header_is_added_to_each_request_and_checks_still_count() {
    let rig = Rig::start(&HEADER);
    let (mut client, mut app) = rig.connect();
    let with = |head: String, list| {
        head.replace("\r\n\r\n", &format!("\r\nX-Forwarded-For: {list}\r\n\r\n"))
    };
    client.send(request(GOOGLE_HC, "/"));
    app.expect(with(request(GOOGLE_HC, "/"), "127.0.0.1"));
    app.pass(OK, &mut client);
    client.send(with(request(BROWSER, "/"), "203.0.113.9"));
    app.expect(with(request(BROWSER, "/"), "203.0.113.9, 127.0.0.1"));
    app.pass(OK, &mut client);
    drop(app);
    client.expect_close();
    rig.agent.wait_for_count(REQUESTS, &[GOOGLE, ("code", "200")], 1);
}

#[test]
fn with_the_header_an_upgrade_still_becomes_a_tunnel() {
    let rig = Rig::start(&HEADER);
    let (mut client, mut app) = rig.connect();
    let upgrade = "Connection: Upgrade\r\nUpgrade: websocket\r\n\r\n";
    client.send(format!("GET / HTTP/1.1\r\nHost: a\r\n{upgrade}"));
    assert!(app.read_head().unwrap().contains("X-Forwarded-For: 127.0.0.1"));
    app.pass(format!("HTTP/1.1 101 Switching Protocols\r\n{upgrade}early"), &mut client);
    client.pass([0x81, 0, 0xff], &mut app);
    drop(client);
    app.expect_close();
}

#[test]
fn with_the_header_an_app_that_hangs_up_gets_no_answer_made_up_for_it() {
    let rig = Rig::start(&HEADER);
    let (mut client, mut app) = rig.connect();
    client.send(request(GOOGLE_HC, "/"));
    app.read_head().unwrap();
    drop(app);
    assert_eq!(client.read_head(), None);
    rig.agent.wait_for_count(REQUESTS, &[("code", "none")], 1);
}
