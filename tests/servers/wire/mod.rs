//! The proxy and `probe` in front of real servers, with real clients.

mod grpc;
mod limits;
mod plain;
mod tls;

use std::process::Command;

use crate::support::agent::Agent;
use crate::support::command::{Finished, finish};
use crate::support::process::free_port;
use crate::support::wait_for;

struct Proxy {
    agent: Agent,
    port: u16,
}

impl Proxy {
    fn start(app_port: u16, flags: &[&str]) -> Self {
        let port = free_port();
        let agent =
            Agent::start(&[&["--proxy", &format!("127.0.0.1:{port}={app_port}")], flags].concat());
        // An answer, unlike an open port, shows that start-up is over.
        agent.metrics();
        Self { agent, port }
    }

    /// Provokes a finding until it holds, and returns it as JSON text.
    fn finding_after(&self, code: &str, provoke: impl Fn()) -> String {
        wait_for(code, || {
            provoke();
            let findings = self.agent.status()["targets"][0]["findings"].take();
            findings.as_array()?.iter().find(|it| it["code"] == code).map(ToString::to_string)
        })
    }
}

/// Sends any URL to a loopback port. The output has the headers, less the date.
fn curl(port: u16, url: &str, flags: &[&str]) -> Finished {
    let mut command = Command::new("curl");
    command.args(["-q", "-sSik", "--noproxy", "*", "--max-time", "120", "--connect-to"]);
    let mut finished = finish(command.arg(format!("::127.0.0.1:{port}")).args(flags).arg(url), "");
    let lines = finished.stdout.split_inclusive('\n');
    finished.stdout = lines.filter(|line| !line.to_lowercase().starts_with("date:")).collect();
    finished
}

/// Requires the same result with the proxy as without, and returns it.
#[track_caller]
fn same_as_direct(app_port: u16, proxy: &Proxy, url: &str, flags: &[&str]) -> String {
    let direct = curl(app_port, url, flags).success();
    assert_eq!(curl(proxy.port, url, flags).success(), direct, "{url} {flags:?}");
    direct
}
