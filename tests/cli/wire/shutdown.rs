//! SIGTERM.

use rustix::process::Signal;

use super::rig::{OK, Rig, request};
use crate::support::http::BROWSER;
use crate::support::wait_until;

#[test]
fn requests_under_way_finish_and_idle_connections_close() {
    let mut rig = Rig::start(&["--proxy-drain", "1h"]);
    let (mut idle, _idle_app) = rig.exchange(&request(BROWSER, "/"), OK);
    let (mut client, mut app) = rig.connect();
    client.pass(request(BROWSER, "/slow"), &mut app);

    rig.agent.process.signal(Signal::TERM);
    idle.expect_close();
    assert!(rig.try_dial().is_none());
    app.pass(OK, &mut client);
    client.expect_close();
    assert!(rig.agent.process.wait().success());
}

#[test]
fn a_stream_that_outlasts_the_deadline_is_reset_so_that_it_cannot_look_complete() {
    let mut rig = Rig::start(&["--proxy-drain", "100ms"]);
    let (mut client, mut app) = rig.exchange(&request(BROWSER, "/"), "HTTP/1.0 200 OK\r\n\r\nhalf");
    assert!(rig.agent.process.terminate().success());
    client.expect_reset();
    app.expect_reset();
}

#[test]
fn a_sidecar_can_serve_for_as_long_as_the_app_does() {
    let mut rig = Rig::start(&["--proxy-drain", "1h", "--proxy-outlive-app"]);
    rig.agent.process.signal(Signal::TERM);
    wait_until("the signal to arrive", || {
        rig.agent.process.output().contains("until the app stops")
    });
    rig.exchange(&request(BROWSER, "/"), OK);
    rig.stop_app();
    assert!(rig.agent.process.wait().success());
}
