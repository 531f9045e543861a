//! From nginx's log to a webhook, through the real binary and the shipped rules.

mod scenes;
mod timeline;

use std::process::Command;

use serde_json::Value;

use crate::nginx::Nginx;
use crate::prometheus::{Alertmanager, Prometheus, Webhook};
use crate::support::access_log::{AccessLog, checks};
use crate::support::agent::Agent;
use crate::support::command::{finish, probelens};
use crate::support::http::{self, BROWSER, GOOGLE_HC, KUBE_PROBE};
use crate::support::process::free_port;
use crate::support::{repository_file, wait_for, wait_until};

/// Sends both checkers' requests among users', and counts the rounds.
struct Traffic {
    port: u16,
    rounds: u64,
}

impl Traffic {
    fn round(&mut self, lb_path: &str) {
        http::get_as(BROWSER, self.port, "/search?q=GoogleHC/1.0");
        http::get_as(GOOGLE_HC, self.port, lb_path);
        http::get_as("Googlebot/2.1", self.port, "/");
        http::get_as(KUBE_PROBE, self.port, "/healthz");
        self.rounds += 1;
    }

    /// Keeps going until the webhook hears something of the path alert that `is_awaited`.
    fn until_told(
        &mut self,
        lb_path: &str,
        webhook: &Webhook,
        is_awaited: impl Fn(&Value) -> bool,
    ) -> Value {
        wait_for("the webhook", || {
            self.round(lb_path);
            std::thread::sleep(std::time::Duration::from_millis(200));
            webhook
                .receive()
                .filter(|told| told["groupLabels"]["alertname"] == "ProbelensPathMismatch")
                .filter(&is_awaited)
        })
    }
}

fn logrotate(nginx: &Nginx, directives: &str) {
    let config = nginx.folder().join("logrotate.conf");
    let log = nginx.access_log();
    std::fs::write(&config, format!("{} {{\nrotate 5\n{directives}\n}}\n", log.display())).unwrap();
    let mut command = Command::new("logrotate");
    command.arg("--force").arg("--state").arg(nginx.folder().join("state")).arg(config);
    finish(&mut command, "").success();
}

#[test]
fn the_path_alert_fires_through_rotations_and_resolves_after_the_fix() {
    let port = free_port();
    let nginx = Nginx::start(
        port,
        &format!(
            "server {{ listen 127.0.0.1:{port};
               location / {{ return 302 /login; }} location = /healthz {{ return 200; }} }}"
        ),
    );
    let log = nginx.access_log().display().to_string();
    let names = ["--target-namespace=shop", "--target-workload=web", "--target-pod=web-0"];
    let agent = Agent::start(&[&["--log", &log, "--window=20s"], &names[..]].concat());
    let webhook = Webhook::start();
    let alertmanager = Alertmanager::start(webhook.port());
    let prometheus = Prometheus::with_quick_rules(&[agent.port], &[alertmanager.port]);

    let mut traffic = Traffic { port, rounds: 0 };
    let reopen = format!("create\npostrotate\nkill -USR1 {}\nendscript", nginx.process.id());
    for directives in [&reopen, &format!("compress\n{reopen}"), "copytruncate"] {
        (0..20).for_each(|_| traffic.round("/"));
        // nginx logs after it answers, and copytruncate itself loses what is written meanwhile.
        agent.wait_for_count("probelens_lines_read_total", &[], traffic.rounds * 4);
        if directives != "copytruncate" {
            traffic.round("/");
        }
        logrotate(&nginx, directives);
    }

    let fired = traffic.until_told("/", &webhook, |_| true);
    let broken_rounds = traffic.rounds;
    assert_eq!(
        (&fired["status"], fired["alerts"].as_array().unwrap().len()),
        (&"firing".into(), 1)
    );
    assert_eq!(fired["commonAnnotations"]["summary"], "GoogleHC path ≠ probe path");
    assert_eq!(
        fired["commonAnnotations"]["description"],
        "shop/web: google-hc checks /, and the readiness probe /healthz. Pods affected: 1. \
         Run: probelens check -n shop deploy/web"
    );

    // Alertmanager repeats a notification that was slow to be taken, but no other alert may come.
    traffic.until_told("/healthz", &webhook, |told| {
        assert_eq!(told["commonLabels"], fired["commonLabels"]);
        told["status"] == "resolved"
    });
    let counted = |selector: &str| {
        prometheus.query(&format!("probelens_requests_total{{{selector}}}"))[0].1 as u64
    };
    wait_until("the last scrape", || counted(r#"prober="kube-probe""#) >= traffic.rounds);
    assert_eq!(counted(r#"prober="kube-probe", path="/healthz", code="200""#), traffic.rounds);
    assert_eq!(counted(r#"prober="google-hc", path="/", code="302""#), broken_rounds);
    assert_eq!(
        counted(r#"prober="google-hc", path="/healthz", code="200""#),
        traffic.rounds - broken_rounds
    );
    assert_eq!(prometheus.query("probelens_requests_total").len(), 3);
    wait_until("every alert to resolve", || prometheus.query("ALERTS").is_empty());
}

#[test]
fn every_alert_has_its_words_and_an_entry_in_the_runbook() {
    let tests = repository_file("deploy/alerts/rules.test.yaml");
    finish(Command::new("promtool").args(["test", "rules"]).arg(&tests), "").success();

    let read = |path| std::fs::read_to_string(repository_file(path)).unwrap();
    let (rules, runbook) =
        (read("deploy/alerts/rules.yaml"), read("docs/runbook.md").to_lowercase());
    let values = |key| rules.lines().filter_map(move |line| Some(line.split_once(key)?.1));
    assert_eq!(values("- alert: ").count(), values("runbook_url: docs/runbook.md#").count());
    for (alert, anchor) in values("- alert: ").zip(values("runbook_url: docs/runbook.md#")) {
        assert!(read("deploy/alerts/rules.test.yaml").contains(&format!("alertname: {alert}\n")));
        assert!(runbook.contains(&format!("\n## {anchor}\n")), "{alert} has no runbook entry");
        probelens(&["explain", alert]).success();
    }
}

#[test]
fn the_metrics_pass_promtools_lint() {
    let log = AccessLog::new();
    log.append(checks("/", 302));
    let agent = Agent::start(&["--log", &log.path()]);
    let metrics = http::get(agent.port, "/metrics").body;
    finish(Command::new("promtool").args(["check", "metrics"]), metrics).success();
}
