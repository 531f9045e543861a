//! Capture in a pod.

use rustix::process::Signal;
use serde_json::Value;

use super::actors::{
    EVERY_ADDRESS, LB_RANGES, NET_RAW, Tcpdump, capturing_agent, curl, nginx, probelens_with,
    wait_until_muted, wait_until_seen,
};
use super::network::{NODE, NODE_PORT, Network, PODS, PODS_V6};
use crate::etcd::{CHECK, Etcd};
use crate::support::agent::{Agent, codes};
use crate::support::command::{finish, probelens};
use crate::support::http::{self, GOOGLE_HC};
use crate::support::metrics::{GOOGLE, KUBELET, REQUESTS};
use crate::support::process::Process;
use crate::support::wait_until;

#[test]
fn counts_are_exact_while_users_traffic_runs_and_stays_in_the_kernel() {
    let network = Network::new();
    let _apps = network.pods.each_ref().map(|pod| nginx(pod, EVERY_ADDRESS));
    network.pods[0].run(|| {
        let agent = capturing_agent(NET_RAW, &[], &[]);
        let mut users = network.users(&format!("http://{}:8080/shop?secret", PODS[0]));
        wait_until_seen(&agent);
        for _ in 0..10 {
            network.check(&format!("http://{}:8080/ready?secret", PODS[0]), &[]).success();
            network.check(&format!("http://[{}]:8080/ready", PODS_V6[0]), &[]).success();
            network.check(&format!("http://{NODE}:{NODE_PORT}/ready"), &[]).success();
            // Google never sends a HEAD, so that is probelens's own request.
            network.check(&format!("http://{}:8080/ready", PODS[0]), &["--head"]).success();
            // Three on one connection, each with a head and a body that the filter cuts.
            network.check(&format!("http://{}:8080/large?{{1,2,3}}", PODS[0]), &[]).success();
            network.kubelet_probe(&format!("http://{}:8080/ready", PODS[0])).success();
            // Neither what the pod asks of others, nor what a sidecar passes on, is a check of it.
            curl(&network.pods[0], GOOGLE_HC, &format!("http://{}:8080/", PODS[1]), &[]).success();
            curl(&network.pods[0], GOOGLE_HC, "http://127.0.0.1:8080/", &[]).success();
        }
        network.kubelet_probe(&format!("http://{}:8080/ready", PODS[0])).success();
        agent.wait_for_count(REQUESTS, &[KUBELET], 11);
        agent.wait_for_count(REQUESTS, &[GOOGLE, ("code", "200")], 60);
        let metrics = agent.metrics();
        assert_eq!(metrics.sum(REQUESTS, &[]), 71.0);
        assert_eq!(metrics.sum("probelens_capture_unread_connections_total", &[]), 0.0);

        wait_until_muted(&agent, &network.pods[0], 0);
        users.assert_running();
        for text in [
            http::get(agent.port, "/status").body,
            http::get(agent.port, "/metrics").body,
            agent.process.output(),
        ] {
            assert!(!text.contains("secret") && !text.contains("/shop"), "{text}");
        }
    });
}

#[test]
fn it_keeps_no_capability_and_changes_no_interface() {
    let network = Network::new();
    network.pods[0].run(|| {
        let agent = capturing_agent(",+net_raw,+net_admin", &[], &[]);
        let threads = std::fs::read_dir(format!("/proc/{}/task", agent.process.id())).unwrap();
        let statuses: Vec<_> = threads
            .map(|it| std::fs::read_to_string(it.unwrap().path().join("status")).unwrap())
            .collect();
        assert!(statuses.len() >= 2);
        for status in statuses {
            assert!(status.contains("CapPrm:\t0000000000000000"), "{status}");
        }
        assert!(network.pods[0].shell("ip -details link show eth0").contains("promiscuity 0"));
    });
}

#[test]
fn without_the_capability_it_says_what_to_add_and_other_sources_go_on() {
    let network = Network::new();
    network.pods[0].run(|| {
        let once = finish(probelens_with("").arg("capture"), "");
        assert_eq!(once.code, 2);
        assert!(once.stderr.contains("add: [NET_RAW]"), "{}", once.stderr);

        let log = tempfile::NamedTempFile::new().unwrap();
        let agent = capturing_agent("", &["--log", log.path().to_str().unwrap()], &[]);
        assert!(agent.status()["sources"].to_string().contains("add: [NET_RAW]"));
        std::fs::write(&log, "192.0.2.1 \"GET /ready HTTP/1.1\" 200 2 \"-\" \"kube-probe/1.34\"\n")
            .unwrap();
        agent.wait_for_count(REQUESTS, &[KUBELET], 1);
    });
}

#[test]
fn a_check_that_the_log_has_too_counts_once() {
    let network = Network::new();
    let site = "server { listen 8080; location / { return 200 ok; }
        location = /unlogged { access_log off; return 200 ok; } }";
    network.pods[0].run(|| {
        let app = crate::nginx::Nginx::start(8080, site);
        let agent = capturing_agent(NET_RAW, &["--log", app.access_log().to_str().unwrap()], &[]);
        for _ in 0..5 {
            network.check(&format!("http://{}:8080/ready", PODS[0]), &[]).success();
            network.kubelet_probe(&format!("http://{}:8080/ready", PODS[0])).success();
        }
        agent.wait_for_count("probelens_lines_read_total", &[], 10);
        // Only the capture sees this one, and it comes after the others.
        network.kubelet_probe(&format!("http://{}:8080/unlogged", PODS[0])).success();
        agent.wait_for_count(REQUESTS, &[("path", "/unlogged")], 1);
        agent.wait_for_count(REQUESTS, &[KUBELET, ("path", "/ready")], 5);
        agent.wait_for_count(REQUESTS, &[GOOGLE], 5);
    });
}

/// What must not depend on where the traffic was seen from.
fn essence(target: &Value) -> String {
    let checks = target["checks"].as_array().unwrap().iter();
    let checks: Vec<_> = checks
        .map(|it| ["prober", "path", "status", "count"].map(|key| it[key].to_string()))
        .collect();
    format!("{} {:?} {checks:?}", target["verdict"], codes(&target["findings"]))
}

#[test]
fn capture_tcpdump_and_the_proxy_give_the_same_verdict() {
    let network = Network::new();
    let pod = &network.pods[0];
    let _app = nginx(pod, "listen 127.0.0.1:8080;");
    let mut dumps = [
        Tcpdump::start(pod, &["-i", "eth0"]),
        Tcpdump::start(pod, &["-i", "any"]),
        Tcpdump::start(&network.node, &["-i", "any", "-y", "LINUX_SLL"]),
    ];
    pod.run(|| {
        let proxy = Agent::start(&["--proxy", &format!("{}:8080=127.0.0.1:8080", PODS[0])]);
        proxy.metrics();
        let sidecar = capturing_agent(NET_RAW, &[], &[]);
        let mut once = Process::start(
            probelens_with(NET_RAW)
                .args(["capture", "--duration", "5m", "--format", "json"])
                .args(LB_RANGES),
        );
        wait_until("the capture to start", || once.output().contains("watching"));

        for _ in 0..6 {
            network.check(&format!("http://{NODE}:{NODE_PORT}/"), &[]).success();
            network.kubelet_probe(&format!("http://{}:8080/ready", PODS[0])).success();
            // Checks have a rhythm, and a burst of requests is not taken for them.
            std::thread::sleep(std::time::Duration::from_secs(1));
        }
        proxy.wait_for_count(REQUESTS, &[], 12);
        sidecar.wait_for_count(REQUESTS, &[], 12);
        let want = essence(&proxy.wait_for_verdict("diverge"));
        assert!(want.contains("path-mismatch") && want.contains("302"), "{want}");
        assert_eq!(essence(&sidecar.status()["targets"][0]), want);

        once.signal(Signal::INT);
        assert_eq!(once.wait().code(), Some(1));
        let output = once.output();
        let report: Value = serde_json::from_str(&output[output.find('{').unwrap()..]).unwrap();
        assert_eq!(essence(&report["targets"][0]), want);

        for dump in &mut dumps {
            let report = probelens(&["analyze", "--format", "json", &dump.stop_after(12)]).json();
            let [target] = &report["targets"].as_array().unwrap()[..] else { panic!("{report}") };
            assert_eq!(essence(target), want);
            assert_eq!(target["name"], PODS[0]);
        }
    });
}

#[test]
fn grpc_health_is_read() {
    let network = Network::new();
    network.pods[0].run(|| {
        let etcd = Etcd::on_every_address(8080);
        let address = format!("{}:8080", PODS[0]);
        let call = |message: &str| network.node.run(|| etcd.call(&address, CHECK, message));
        wait_until("the node to reach etcd", || call("{}").code == 0);
        let agent = capturing_agent(NET_RAW, &[], &[]);
        for (count, message, passing) in [(1, "{}", 1.0), (2, r#"{"service":"other"}"#, 0.0)] {
            call(message);
            agent.wait_for_count(REQUESTS, &[KUBELET], count);
            assert_eq!(agent.metrics().sum("probelens_check_passing", &[KUBELET]), passing);
        }
    });
}
