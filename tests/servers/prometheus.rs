//! Real Prometheus with the shipped rules, real Alertmanager, and a receiver for it.

use std::io::Write;
use std::net::TcpListener;
use std::process::Command;

use serde_json::{Value, json};
use tempfile::TempDir;

use crate::support::command::finish;
use crate::support::folder::folder_of;
use crate::support::process::{Process, free_port};
use crate::support::{http, repository_file, wait_until};

pub struct Prometheus {
    pub port: u16,
    _process: Process,
    _folder: TempDir,
}

impl Prometheus {
    /// Scrapes loopback ports every second. The rules are the shipped ones with every duration
    /// divided by ten, so that a test waits seconds for an alert and not minutes.
    pub fn with_quick_rules(targets: &[u16], alertmanagers: &[u16]) -> Self {
        let addresses = |ports: &[u16]| json!([{"targets": ports.iter().map(|port| format!("127.0.0.1:{port}")).collect::<Vec<_>>()}]);
        let config = json!({
            "global": {"scrape_interval": "1s", "evaluation_interval": "1s"},
            "rule_files": ["rules.yaml"],
            "scrape_configs": [{"job_name": "probelens", "static_configs": addresses(targets)}],
            "alerting": {"alertmanagers": [{"static_configs": addresses(alertmanagers)}]},
        });
        let mut make_rules = Command::new(repository_file("deploy/alerts/make_rules.py"));
        let rules = finish(make_rules.arg("--speed-up=10"), "").success();
        Self::start(folder_of(&[("prometheus.yml", &config.to_string()), ("rules.yaml", &rules)]))
    }

    /// It plays an app that logs no request, redirects `/`, and answers `/-/ready`.
    pub fn as_app() -> Self {
        Self::start(folder_of(&[("prometheus.yml", "")]))
    }

    fn start(folder: TempDir) -> Self {
        let port = free_port();
        let mut command = Command::new("prometheus");
        command
            .current_dir(&folder)
            .args(["--config.file=prometheus.yml", "--storage.tsdb.path=data"]);
        let process =
            Process::serve(command.arg(format!("--web.listen-address=127.0.0.1:{port}")), port);
        wait_until("Prometheus to be ready", || http::get(port, "/-/ready").status == 200);
        Self { port, _process: process, _folder: folder }
    }

    /// The series of an instant query, each as its labels and its value.
    pub fn query(&self, query: &str) -> Vec<(Value, f64)> {
        let url = format!("http://127.0.0.1:{}/api/v1/query", self.port);
        let mut response = http::client().post(url).send_form([("query", query)]).unwrap();
        let body: Value = serde_json::from_reader(response.body_mut().as_reader()).unwrap();
        assert_eq!(body["status"], "success", "{query}: {body}");
        let series = body["data"]["result"].as_array().unwrap().iter();
        series
            .map(|s| (s["metric"].clone(), s["value"][1].as_str().unwrap().parse().unwrap()))
            .collect()
    }
}

pub struct Alertmanager {
    pub port: u16,
    _process: Process,
    _folder: TempDir,
}

impl Alertmanager {
    pub fn start(webhook_port: u16) -> Self {
        let webhook =
            json!({"url": format!("http://127.0.0.1:{webhook_port}/"), "send_resolved": true});
        let config = json!({
            "route": {"receiver": "hook", "group_by": ["alertname"], "group_wait": "0s", "group_interval": "1s"},
            "receivers": [{"name": "hook", "webhook_configs": [webhook]}],
        });
        let (folder, port) = (tempfile::tempdir().unwrap(), free_port());
        std::fs::write(folder.path().join("alertmanager.yml"), config.to_string()).unwrap();
        let mut command = Command::new("prometheus-alertmanager");
        command.current_dir(&folder).args([
            "--config.file=alertmanager.yml",
            "--storage.path=data",
            "--cluster.listen-address=",
            &format!("--web.listen-address=127.0.0.1:{port}"),
        ]);
        Self { port, _process: Process::serve(&mut command, port), _folder: folder }
    }
}

/// The receiver that Alertmanager notifies.
pub struct Webhook(TcpListener);

impl Webhook {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        listener.set_nonblocking(true).unwrap();
        Self(listener)
    }

    pub fn port(&self) -> u16 {
        self.0.local_addr().unwrap().port()
    }

    /// The next notification, if one is waiting. Each is about the alerts of one name.
    pub fn receive(&self) -> Option<Value> {
        let (mut stream, _) = self.0.accept().ok()?;
        stream.set_nonblocking(false).unwrap();
        let (_, body) = http::read_request(&mut stream);
        stream.write_all(b"HTTP/1.1 204 No Content\r\nconnection: close\r\n\r\n").unwrap();
        Some(serde_json::from_slice(&body).unwrap())
    }
}

/// Runs a file of promtool's unit tests, in which time is simulated.
#[track_caller]
pub fn test_with_promtool(file: &Value) {
    let saved = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&saved, file.to_string()).unwrap();
    let ran = finish(Command::new("promtool").args(["test", "rules"]).arg(saved.path()), "");
    let first_faults: Vec<_> = ran.stderr.lines().take(12).collect();
    assert_eq!(ran.code, 0, "{}", first_faults.join("\n"));
}
