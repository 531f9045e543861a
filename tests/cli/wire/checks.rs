//! What the proxy makes of the checks that pass through it.

use super::rig::{OK, Rig, request};
use crate::support::agent::codes;
use crate::support::http::{BROWSER, GOOGLE_HC, KUBE_PROBE};
use crate::support::metrics::REQUESTS;
use crate::support::wait_for;

#[test]
fn a_login_redirect_diverges_and_the_report_says_where_it_points() {
    let rig = Rig::start(&[]);
    let redirect =
        "HTTP/1.1 302 Found\r\nLocation: https://sso.example.com/login?state=secret\r\n\r\n";
    rig.exchange(&request(KUBE_PROBE, "/ping?token=secret"), OK);
    rig.exchange(&request(GOOGLE_HC, "/"), redirect);

    let target = rig.agent.wait_for_verdict("diverge");
    assert_eq!(codes(&target["findings"]), ["path-mismatch", "status-mismatch"]);
    assert_eq!(target["checks"][0]["port"], rig.port);
    assert!(target.to_string().contains("sso.example.com/login"), "{target}");
    assert!(!target.to_string().contains("secret"));
}

#[test]
fn users_and_forged_checks_are_not_counted() {
    let rig = Rig::start(&["--lb-range", "127.0.0.0/8"]);
    let forged =
        request(GOOGLE_HC, "/").replace("Host", "X-Forwarded-For: 203.0.113.9, 34.1.1.1\r\nHost");
    for _ in 0..5 {
        rig.exchange(&forged, OK);
        rig.exchange(&request(BROWSER, "/"), OK);
    }
    rig.exchange(&request(GOOGLE_HC, "/real"), OK);
    rig.agent.wait_for_count(REQUESTS, &[("path", "/real")], 1);
    assert_eq!(rig.agent.metrics().sum(REQUESTS, &[]), 1.0);
}

#[test]
fn a_checker_that_gives_up_is_failing() {
    let rig = Rig::start(&[]);
    let (mut client, mut app) = rig.connect();
    client.pass(request(GOOGLE_HC, "/slow"), &mut app);
    drop(client);
    app.expect_close();
    drop(app);
    rig.agent.wait_for_count(REQUESTS, &[("path", "/slow"), ("code", "none")], 1);
    assert_eq!(codes(&rig.agent.wait_for_verdict("failing")["findings"]), ["lb-failing"]);
}

#[test]
fn a_tls_port_that_just_hangs_up_on_plain_http_is_a_protocol_mismatch() {
    let rig = Rig::start(&[]);
    let (mut client, mut app) = rig.connect();
    client.pass([22, 3, 1, 0, 1, 1], &mut app);
    app.pass([22, 3, 3, 0, 1, 2], &mut client);
    for _ in 0..3 {
        let (mut client, mut app) = rig.connect();
        client.pass(request(GOOGLE_HC, "/"), &mut app);
        drop(app);
        client.expect_close();
    }
    wait_for("protocol-mismatch", || {
        let target = rig.agent.status()["targets"][0].take();
        target["findings"].to_string().contains("protocol-mismatch").then_some(())
    });
}
