//! A dead app, and bad flags.

use super::rig::{FAILURES, OK, Rig, listen, request};
use crate::support::command::probelens;
use crate::support::http::{BROWSER, GOOGLE_HC};
use crate::support::metrics::REQUESTS;
use crate::support::process::free_port;
use crate::support::wait_until;

#[test]
fn a_bare_tcp_check_fails_before_the_app_starts_and_after_it_dies() {
    let mut rig = Rig::without_app();
    assert!(rig.try_dial().is_none());
    for _ in 0..2 {
        rig.start_app();
        rig.exchange(&request(BROWSER, "/"), OK);
        assert!(rig.try_accept().is_none(), "the app saw the proxy look for it");
        rig.stop_app();
        // No connection is needed for the proxy to find out.
        rig.wait_for_gauge("probelens_proxy_upstream_up", 0.0);
        wait_until("the proxy to refuse", || rig.try_dial().is_none());
    }
}

#[test]
fn http_checks_are_seen_to_be_refused_and_none_is_delivered_later() {
    let mut rig = Rig::start(&[]);
    rig.exchange(&request(GOOGLE_HC, "/"), OK);
    rig.stop_app();
    for _ in 0..3 {
        let mut client = rig.dial();
        client.send(request(GOOGLE_HC, "/"));
        client.expect_reset();
    }
    assert_eq!(rig.agent.metrics().sum(FAILURES, &[("reason", "upstream")]), 3.0);
    assert!(rig.agent.wait_for_verdict("failing").to_string().contains("refuse"));

    rig.start_app();
    rig.exchange(&request(GOOGLE_HC, "/?again"), OK);
    assert!(rig.try_accept().is_none());
    rig.agent.wait_for_count(REQUESTS, &[("code", "200")], 2);
}

#[test]
fn one_bare_check_during_an_outage_shuts_a_port_that_was_kept_open() {
    let mut rig = Rig::start(&[]);
    rig.exchange(&request(GOOGLE_HC, "/"), OK);
    rig.stop_app();
    wait_until("the proxy to refuse", || rig.try_dial().is_none());
}

#[test]
fn a_proxy_that_cannot_work_does_not_start() {
    let (port, taken) = (free_port(), free_port());
    let _owner = listen(taken);
    let route = format!("127.0.0.1:{port}=127.0.0.1:{taken}");
    for (flags, want) in [
        (format!("--proxy {port}=localhost:{port}"), "would connect to itself"),
        (format!("--proxy 127.0.0.1:{taken}=127.0.0.1:{port}"), "cannot listen on port"),
        (format!("--proxy {port}"), "expected LISTEN=UPSTREAM"),
        (format!("--proxy {route} --proxy-tls-cert /none.pem"), "--proxy-tls-key"),
        (
            format!("--proxy {route} --proxy-tls-cert /none.pem --proxy-tls-key /k"),
            "cannot read /none.pem",
        ),
        (format!("--proxy {route} --proxy-drain 5"), "with a unit"),
    ] {
        let command = format!("run --listen 127.0.0.1:{} {flags}", free_port());
        let finished = probelens(&command.split(' ').collect::<Vec<_>>());
        assert_eq!(finished.code, 2, "{flags}");
        assert!(finished.stderr.contains(want), "{flags}: {}", finished.stderr);
    }
}
