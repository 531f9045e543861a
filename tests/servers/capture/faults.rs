//! What only packets show, and what a capture must not mistake for a fault.

use std::net::{SocketAddr, TcpListener};
use std::time::Duration;

use rustix::process::Signal;
use serde_json::Value;
use socket2::{Domain, Socket, Type};

use super::actors::{EVERY_ADDRESS, NET_RAW, capturing_agent, curl, nginx};
use super::network::{CHECKER, Network, PODS};
use crate::support::agent::{Agent, codes};
use crate::support::metrics::{GOOGLE, REQUESTS};
use crate::support::{wait_for, wait_until};

/// Repeats a check each second, as a checker would, until the pod has this finding.
fn finding_after(agent: &Agent, code: &str, check: impl Fn() + Sync) -> Value {
    std::thread::scope(|scope| {
        wait_for(code, || {
            scope.spawn(&check);
            std::thread::sleep(Duration::from_secs(1));
            let findings = agent.status()["targets"][0]["findings"].take();
            findings.as_array()?.iter().find(|it| it["code"] == code).cloned()
        })
    })
}

fn url(scheme: &str) -> String {
    format!("{scheme}://{}:8080/ready", PODS[0])
}

fn reason_for_not_listening(network: &Network) -> String {
    network.pods[0].run(|| {
        let agent = capturing_agent(NET_RAW, &[], &[]);
        let check =
            || assert_ne!(network.check(&url("http"), &["--connect-timeout", "0.5"]).code, 0);
        finding_after(&agent, "not-listening", check).to_string()
    })
}

#[test]
fn a_closed_port_is_refused() {
    let finding = reason_for_not_listening(&Network::new());
    assert!(finding.contains(r#""refused""#), "{finding}");
}

#[test]
fn an_app_on_localhost_is_named() {
    let network = Network::new();
    let _app = nginx(&network.pods[0], "listen 127.0.0.1:8080; listen [::1]:8080;");
    let finding = reason_for_not_listening(&network);
    assert!(finding.contains(r#""localhost-only""#), "{finding}");
}

#[test]
fn a_firewall_in_the_pod_drops() {
    let network = Network::new();
    let _app = nginx(&network.pods[0], EVERY_ADDRESS);
    network.pods[0].shell(
        "nft 'add table inet wall
              add chain inet wall in { type filter hook input priority 0; }
              add rule inet wall in tcp dport 8080 drop'",
    );
    let finding = reason_for_not_listening(&network);
    assert!(finding.contains(r#""dropped""#), "{finding}");
}

#[test]
fn a_checker_gives_up_on_a_hung_app() {
    let network = Network::new();
    network.pods[0].run(|| {
        let _never_accepts = TcpListener::bind((PODS[0], 8080)).unwrap();
        let agent = capturing_agent(NET_RAW, &[], &[]);
        let check = || drop(network.check(&url("http"), &["--max-time", "0.5"]));
        let finding = finding_after(&agent, "lb-failing", check);
        assert!(finding.to_string().contains("gives up waiting for /ready"), "{finding}");
    });
}

#[test]
fn tls_against_plain_http_is_a_protocol_mismatch() {
    let network = Network::new();
    let _app = nginx(&network.pods[0], EVERY_ADDRESS);
    network.pods[0].run(|| {
        let agent = capturing_agent(NET_RAW, &[], &[]);
        let finding =
            finding_after(&agent, "protocol-mismatch", || drop(network.check(&url("https"), &[])));
        assert!(finding.to_string().contains("plain HTTP"), "{finding}");
    });
}

#[test]
fn bare_tcp_checks_are_counted() {
    let network = Network::new();
    let _app = nginx(&network.pods[0], EVERY_ADDRESS);
    let address = |host: &str, port| SocketAddr::new(host.parse().unwrap(), port).into();
    network.pods[0].run(|| {
        let agent = capturing_agent(NET_RAW, &[], &[]);
        wait_until("the checks to be recognised", || {
            network.outside.run(|| {
                let socket = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
                socket.bind(&address(CHECKER, 0)).unwrap();
                socket.connect(&address(PODS[0], 8080)).unwrap();
            });
            std::thread::sleep(Duration::from_secs(1));
            agent.metrics().sum("probelens_check_passing", &[GOOGLE]) == 1.0
        });
    });
}

#[test]
fn packets_that_the_kernel_drops_are_counted_and_fail_no_check() {
    let network = Network::new();
    let _app = nginx(&network.pods[0], EVERY_ADDRESS);
    network.pods[0].run(|| {
        let agent = capturing_agent(NET_RAW, &["--expect-lb"], &[]);
        let dropped = || agent.metrics().sum("probelens_capture_dropped_packets_total", &[]);
        // A stopped reader lets its queue overflow, in the middle of some check.
        agent.process.signal(Signal::STOP);
        let many = format!("{}?[1-2500]", url("http"));
        curl(&network.outside, "GoogleHC/1.0", &many, &["--header", "Connection: close"]).success();
        agent.process.signal(Signal::CONT);
        wait_until("the drops to be counted", || {
            network.kubelet_probe(&url("http")).success();
            dropped() > 0.0
        });
        let metrics = agent.metrics();
        assert!(metrics.sum(REQUESTS, &[GOOGLE]) > 0.0);
        assert_eq!(metrics.sum(REQUESTS, &[("code", "200")]), metrics.sum(REQUESTS, &[]));
        assert!(codes(&agent.status()["targets"][0]["findings"]).is_empty());
    });
}
