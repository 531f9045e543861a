//! A running `probelens run` or `probelens watch`.

use serde_json::Value;

use super::command::binary;
use super::metrics::Metrics;
use super::process::{Process, free_port};
use super::{http, wait_for};

pub struct Agent {
    pub process: Process,
    pub port: u16,
}

impl Agent {
    pub fn start(args: &[&str]) -> Self {
        Self::with_env(args, &[])
    }

    pub fn with_env(args: &[&str], env: &[(&str, &str)]) -> Self {
        Self::of_command("run", args, env)
    }

    pub fn of_command(name: &str, args: &[&str], env: &[(&str, &str)]) -> Self {
        let port = free_port();
        let mut command = binary();
        command.args([name, "--listen", &format!("127.0.0.1:{port}")]).args(args);
        Self { process: Process::serve(command.envs(env.iter().copied()), port), port }
    }

    pub fn metrics(&self) -> Metrics {
        Metrics::parse(&http::get(self.port, "/metrics").body)
    }

    pub fn status(&self) -> Value {
        serde_json::from_str(&http::get(self.port, "/status").body).unwrap()
    }

    /// Waits until a sum of samples reaches `want`, and fails if it overshoots.
    #[track_caller]
    pub fn wait_for_count(&self, name: &str, labels: &[(&str, &str)], want: u64) {
        let got = wait_for(&format!("{name}{labels:?} to reach {want}"), || {
            Some(self.metrics().sum(name, labels)).filter(|&sum| sum >= want as f64)
        });
        assert_eq!(got, want as f64, "{name}{labels:?}");
    }

    /// Waits until the first target has this verdict, and returns the target.
    #[track_caller]
    pub fn wait_for_verdict(&self, verdict: &str) -> Value {
        wait_for(&format!("the verdict {verdict}"), || {
            Some(self.status()["targets"][0].take()).filter(|target| target["verdict"] == verdict)
        })
    }
}

/// The codes in a list of findings, sorted.
pub fn codes(findings: &Value) -> Vec<&str> {
    let findings = findings.as_array().expect("a list of findings");
    let mut codes: Vec<_> = findings.iter().map(|found| found["code"].as_str().unwrap()).collect();
    codes.sort_unstable();
    codes
}
