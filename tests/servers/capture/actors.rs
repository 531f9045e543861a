//! The apps, checkers, users and observers that run on the test network.

use std::process::Command;

use rustix::process::Signal;
use serde_json::Value;
use tempfile::NamedTempFile;

use super::network::{APP_PORT, CHECKER, CHECKER_V6, Namespace, Network};
use crate::nginx::Nginx;
use crate::support::agent::Agent;
use crate::support::command::{Finished, binary, finish};
use crate::support::http::{GOOGLE_HC, KUBE_PROBE};
use crate::support::process::{Process, free_port};
use crate::support::wait_until;

/// Makes the test's checker addresses count as Google's.
pub const LB_RANGES: [&str; 4] =
    ["--lb-range", "198.51.100.10/32", "--lb-range", "2001:db8:1::10/128"];

/// An app that logs nothing, with a login wall on `/`.
pub fn nginx(pod: &Namespace, listen: &str) -> Nginx {
    let site = format!(
        "server {{ {listen} access_log off; keepalive_requests 1000000;
           location = / {{ return 302 /login; }}
           location = /ready {{ return 200 ok; }}
           location = /large {{ add_header Long '{long}'; return 200 '{long}'; }}
           location /shop {{ return 200 goods; }} }}",
        long = "x".repeat(3000),
    );
    pod.run(|| Nginx::start(APP_PORT, &site))
}

pub const EVERY_ADDRESS: &str = "listen 8080; listen [::]:8080;";

pub fn curl(from: &Namespace, agent: &str, url: &str, flags: &[&str]) -> Finished {
    let mut command = Command::new("curl");
    command.args(["-q", "-sSk", "--noproxy", "*", "--max-time", "60", "--user-agent", agent]);
    from.run(|| finish(command.args(flags).arg(url), ""))
}

impl Network {
    pub fn check(&self, url: &str, flags: &[&str]) -> Finished {
        let source = if url.contains('[') { CHECKER_V6 } else { CHECKER };
        curl(&self.outside, GOOGLE_HC, url, &[&["--interface", source], flags].concat())
    }

    pub fn kubelet_probe(&self, url: &str) -> Finished {
        curl(&self.node, KUBE_PROBE, url, &[])
    }

    /// Users who claim to be Google's checker, through a load balancer, until this is dropped.
    pub fn users(&self, url: &str) -> Process {
        let mut command = Command::new("wrk");
        command.args([
            "-t1",
            "-c40",
            "-d3600",
            "-H",
            "User-Agent: GoogleHC/1.0",
            "-H",
            "Via: 1.1 google",
        ]);
        self.outside.run(|| Process::start(command.args(["-H", "Cookie: secret", url])))
    }
}

/// The binary as a container runs it: as root, with no capability but these.
pub fn probelens_with(capabilities: &str) -> Command {
    let plain = binary();
    let mut command = Command::new("setpriv");
    command.env_clear().envs(plain.get_envs().filter_map(|(name, value)| Some((name, value?))));
    command.args([
        "--no-new-privs",
        "--inh-caps=-all",
        &format!("--bounding-set=-all{capabilities}"),
    ]);
    command.arg(plain.get_program());
    command
}

pub const NET_RAW: &str = ",+net_raw";

/// Must be called, and used, in the namespace to capture in.
pub fn capturing_agent(capabilities: &str, args: &[&str], env: &[(&str, &str)]) -> Agent {
    let port = free_port();
    let mut command = probelens_with(capabilities);
    command.args(["run", "--capture", "--listen", &format!("127.0.0.1:{port}")]);
    command.args(LB_RANGES).args(args).envs(env.iter().copied());
    let agent = Agent { process: Process::serve(&mut command, port), port };
    agent.metrics();
    agent
}

fn handed_over(agent: &Agent) -> u64 {
    agent.metrics().sum("probelens_capture_packets_total", &[]) as u64
}

/// Waits until the capture has had many packets of [`Network::users`].
pub fn wait_until_seen(agent: &Agent) {
    wait_until("the users to be seen", || handed_over(agent) > 640);
}

/// Waits until the capture gets at most `strays` packets while the pod gets a thousand.
pub fn wait_until_muted(agent: &Agent, pod: &Namespace, strays: u64) {
    let received = || {
        let statistics = pod.shell("ip -json -stats link show eth0");
        serde_json::from_str::<Value>(&statistics).unwrap()[0]["stats64"]["rx"]["packets"]
            .as_u64()
            .unwrap()
    };
    wait_until("the users to be muted", || {
        let (handed_over_before, received_before) = (handed_over(agent), received());
        wait_until("more requests", || received() > received_before + 1000);
        handed_over(agent) <= handed_over_before + strays
    });
}

pub struct Tcpdump {
    process: Process,
    file: NamedTempFile,
}

impl Tcpdump {
    pub fn start(namespace: &Namespace, args: &[&str]) -> Self {
        let file = tempfile::Builder::new().suffix(".pcap").tempfile().unwrap();
        let mut command = Command::new("tcpdump");
        command
            .args(["-Z", "root", "-U", "--immediate-mode", "-s", "4096", "-B", "16384", "-w"])
            .arg(file.path())
            .args(args);
        let process = namespace.run(|| Process::start(&mut command));
        wait_until("tcpdump to listen", || process.output().contains("listening on"));
        Self { process, file }
    }

    /// Stops once the file holds this many checks, and returns its path.
    pub fn stop_after(&mut self, checks: usize) -> String {
        let path = self.file.path().display().to_string();
        let count = || finish(binary().args(["parse", &path]), "").stdout.lines().count();
        wait_until("tcpdump to write the checks", || count() >= checks);
        self.process.signal(Signal::INT);
        self.process.wait();
        assert_eq!(count(), checks);
        path
    }
}
