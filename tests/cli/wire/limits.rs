//! Too many connections, and peers that stop reading or never close.

use std::io::{ErrorKind, Read, Write};

use super::rig::{FAILURES, OK, Peer, Rig, request};
use crate::support::http::{BROWSER, GOOGLE_HC};
use crate::support::metrics::REQUESTS;
use crate::support::wait_until;

const MODES: [&[&str]; 2] = [&[], &["--proxy-client-address", "x-forwarded-for"]];
const MAX_STALLED: usize = 384;

/// On a starved machine, the app can also see the empty connections with which the proxy probes it.
fn accept_request(rig: &Rig) -> Peer {
    loop {
        let app = rig.accept();
        if app.0.peek(&mut [0]).is_ok_and(|length| length > 0) {
            return app;
        }
    }
}

#[test]
fn past_the_limit_new_connections_are_reset_and_old_ones_go_on() {
    let rig = Rig::start(&["--proxy-max-connections", "2"]);
    let (first, (mut client, mut app)) = (rig.connect(), rig.connect());
    // The reset can come so soon that connecting itself fails.
    rig.try_dial().into_iter().for_each(|third| Peer::new(third).expect_reset());
    rig.agent.wait_for_count(FAILURES, &[("reason", "limit")], 1);
    client.pass("still here", &mut app);
    drop(first);
    rig.wait_for_gauge("probelens_proxy_connections", 1.0);
    rig.exchange(&request(BROWSER, "/"), OK);
}

#[test]
fn at_the_limit_checks_pass_users_are_reset_and_the_source_says_so() {
    let rig = Rig::start(&["--proxy-max-connections", "1"]);
    let _occupant = rig.exchange(&request(BROWSER, "/"), OK);
    let mut user = rig.dial();
    user.send(request(BROWSER, "/"));
    user.expect_reset();
    assert!(rig.try_accept().is_none(), "the user reached the app");

    // Handshakes that never end fill the reserve, and make way for checks.
    let handshakes = (0..70).map(|_| {
        let mut client = rig.dial();
        client.send([22, 3, 1]);
        (client, accept_request(&rig))
    });
    let _handshakes: Vec<_> = handshakes.collect();
    for agent in [GOOGLE_HC, "kube-probe/1.34"] {
        let mut checker = rig.dial();
        checker.send(request(agent, "/"));
        let mut app = accept_request(&rig);
        app.expect(request(agent, "/"));
        app.pass(OK, &mut checker);
    }
    rig.agent.wait_for_count(REQUESTS, &[("code", "200")], 2);
    wait_until("the source to report the limit", || {
        rig.agent.status()["sources"].to_string().contains("at the limit of 1 connection")
    });
}

#[test]
fn a_client_that_never_closes_loses_its_slot_after_the_app_has_closed() {
    let rig = Rig::start(&[]);
    let (mut client, app) = rig.exchange(&request(BROWSER, "/"), OK);
    drop(app);
    client.expect_close();
    rig.wait_for_gauge("probelens_proxy_connections", 0.0);
}

/// Starts a download that the client does not read, and fills every buffer on its way.
fn stalled_download(rig: &Rig) -> (Peer, Peer) {
    let mut client = rig.dial();
    client.send(request(BROWSER, "/"));
    let mut app = accept_request(rig);
    app.read_head().unwrap();
    app.send("HTTP/1.1 200 OK\r\n\r\n");
    prepare_to_fill(&app);
    (client, app)
}

fn prepare_to_fill(sender: &Peer) {
    // Without this, the test's own socket would take megabytes.
    socket2::SockRef::from(&sender.0).set_send_buffer_size(32 * 1024).unwrap();
    sender.0.set_nonblocking(true).unwrap();
}

/// Writes from the second of each pair until none has taken anything for a while, and returns the total.
fn fill(transfers: &mut [(Peer, Peer)]) -> usize {
    let mut total = 0;
    let mut idle_rounds = 0;
    wait_until("the buffers to fill", || {
        let before = total;
        for (_, sender) in transfers.iter_mut() {
            while let Ok(written) = sender.0.write(&[b'x'; 64 * 1024]) {
                total += written;
            }
        }
        idle_rounds = if total == before { idle_rounds + 1 } else { 0 };
        idle_rounds == 10
    });
    total
}

#[cfg(target_os = "linux")]
#[test]
fn a_stalled_download_holds_little_and_goes_on_intact() {
    for flags in MODES {
        let rig = Rig::start(flags);
        let mut downloads = [stalled_download(&rig)];
        let mut written = 0;
        // A proxy that is slow to start reading looks full too. The app's socket and the proxy's
        // hold about 192 KiB, so past this bound some of it has been relayed.
        wait_until("the download to get under way", || {
            written += fill(&mut downloads);
            written > 256 * 1024
        });
        // This includes the test's own two sockets. With no limits, it is several megabytes.
        assert!(written < 640 * 1024, "{flags:?}: {written}");
        let [(mut client, app)] = downloads;
        drop(app);
        let mut received = Vec::new();
        client.0.read_to_end(&mut received).unwrap();
        assert_eq!(received.iter().filter(|&&byte| byte == b'x').count(), written);
    }
}

#[cfg(target_os = "linux")]
#[test]
fn a_stalled_upload_holds_little() {
    for flags in MODES {
        let rig = Rig::start(flags);
        let mut client = rig.dial();
        client.send("PUT / HTTP/1.1\r\nHost: a\r\nContent-Length: 999999999\r\n\r\n");
        let mut app = accept_request(&rig);
        app.read_head().unwrap();
        prepare_to_fill(&client);
        let mut uploads = [(app, client)];
        let mut written = 0;
        wait_until("the upload to get under way", || {
            written += fill(&mut uploads);
            written > 256 * 1024
        });
        assert!(written < 640 * 1024, "{flags:?}: {written}");
    }
}

#[test]
fn past_the_quota_the_longest_stalled_download_is_reset() {
    let files = rustix::process::getrlimit(rustix::process::Resource::Nofile);
    let raised = rustix::process::Rlimit { current: files.maximum, ..files };
    rustix::process::setrlimit(rustix::process::Resource::Nofile, raised).ok();
    for flags in MODES {
        let rig = Rig::start(flags);
        let mut oldest = [stalled_download(&rig)];
        fill(&mut oldest);
        let mut others: Vec<_> = (0..MAX_STALLED).map(|_| stalled_download(&rig)).collect();
        wait_until("a reset", || {
            fill(&mut others);
            rig.agent.metrics().sum(FAILURES, &[("reason", "stalled")]) > 0.0
        });
        rig.wait_for_gauge("probelens_proxy_connections", MAX_STALLED as f64);
        let end = oldest[0].0.0.read_to_end(&mut Vec::new());
        assert_eq!(end.map_err(|error| error.kind()), Err(ErrorKind::ConnectionReset));
    }
}
