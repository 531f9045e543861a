//! `run` under the faults of a bad day. Clock jumps and slow flushes are in the verdict's tests.

#![cfg(target_os = "linux")]

use std::fs;
use std::io::Write;
use std::net::TcpStream;
use std::os::unix::fs::PermissionsExt;
use std::os::unix::process::CommandExt;
use std::process::Command;

use rustix::process::{Pid, Resource, Rlimit, Signal, getrlimit, prlimit};

use crate::support::access_log::{AccessLog, checks, line};
use crate::support::agent::Agent;
use crate::support::http::GOOGLE_HC;
use crate::support::metrics::{GOOGLE, REQUESTS};
use crate::support::process::{Process, free_port};
use crate::support::wait_until;

const REAL: &[(&str, &str)] = &[GOOGLE, ("path", "/ready")];

fn healthy() -> (AccessLog, Agent) {
    let log = AccessLog::new();
    log.append(checks("/ready", 200));
    let agent = Agent::start(&["--log", &log.path()]);
    (log, agent)
}

#[test]
fn forged_paths_and_a_huge_line_leave_bounded_series_and_no_finding() {
    let (log, agent) = healthy();
    let forged = line(GOOGLE_HC, "/forged/N", 404);
    log.append((0..20_000).map(|n| forged.replace("/N", &format!("/{n}"))).collect::<String>());
    log.append("x".repeat(5_000_000) + "\n" + &checks("/ready", 200));
    agent.wait_for_count(REQUESTS, REAL, 6);

    let metrics = agent.metrics();
    assert_eq!(metrics.sum(REQUESTS, &[("code", "404")]), 20_000.0);
    assert_eq!(metrics.matching(REQUESTS, &[GOOGLE]).len(), 17);
    assert!(metrics.sum("probelens_series_dropped_total", &[]) > 19_000.0);
    agent.wait_for_count("probelens_lines_skipped_total", &[("reason", "too-long")], 1);
    assert_eq!(agent.status()["targets"][0]["verdict"], "agree");
    assert!(!agent.process.output().contains("mismatch"));
}

#[test]
fn lost_permissions_are_named_and_nothing_is_lost() {
    const NOBODY: u32 = 65534;
    let set_mode =
        |path: &str, mode| fs::set_permissions(path, PermissionsExt::from_mode(mode)).unwrap();
    let (log, port) = (AccessLog::new(), free_port());
    log.append(checks("/ready", 200));
    set_mode(&log.beside(""), 0o755);
    set_mode(&log.path(), 0o644);
    // Root can read anything, and another user may not be able to reach the build folder.
    let copied =
        Command::new("cp").args([env!("CARGO_BIN_EXE_probelens"), &log.beside("")]).status();
    assert!(copied.unwrap().success());
    let mut command = Command::new(log.beside("probelens"));
    command.env_clear().args([
        "run",
        "--log",
        &log.path(),
        "--listen",
        &format!("127.0.0.1:{port}"),
    ]);
    if rustix::process::geteuid().is_root() {
        command.uid(NOBODY).gid(NOBODY);
    }
    let agent = Agent { process: Process::serve(&mut command, port), port };

    fs::write(log.beside("next"), checks("/ready", 200)).unwrap();
    set_mode(&log.beside("next"), 0o000);
    fs::rename(log.beside("next"), log.path()).unwrap();
    wait_until("the trouble", || {
        agent.status()["sources"][0]["error"].to_string().contains("Permission denied")
    });
    set_mode(&log.path(), 0o644);
    agent.wait_for_count(REQUESTS, REAL, 6);
}

#[test]
fn with_no_free_descriptor_it_waits_and_then_catches_up() {
    let (log, mut agent) = healthy();
    let (pid, usual) =
        (Pid::from_raw(agent.process.id().cast_signed()), getrlimit(Resource::Nofile));
    prlimit(pid, Resource::Nofile, Rlimit { current: Some(3), ..usual }).unwrap();

    let _unaccepted = TcpStream::connect(("127.0.0.1", agent.port)).unwrap();
    fs::rename(log.path(), log.beside("access.log.1")).unwrap();
    log.append(checks("/ready", 200));
    wait_until("the trouble", || agent.process.output().contains("Too many open files"));
    agent.process.assert_running();

    prlimit(pid, Resource::Nofile, usual).unwrap();
    agent.wait_for_count(REQUESTS, REAL, 6);
    agent.wait_for_verdict("agree");
}

#[test]
fn stalled_scrapers_do_not_lock_another_out() {
    let (log, mut agent) = healthy();
    let stall = |_| {
        let mut stream = TcpStream::connect(("127.0.0.1", agent.port)).unwrap();
        stream.write_all(b"GET /metrics HTTP/1.1\r\n").unwrap();
        stream
    };
    let _stalled: Vec<_> = (0..100).map(stall).collect();
    log.append(checks("/ready", 200));
    agent.wait_for_count(REQUESTS, REAL, 6);
    let descriptors = fs::read_dir(format!("/proc/{}/fd", agent.process.id())).unwrap().count();
    assert!(descriptors < 40, "{descriptors}");
    assert!(agent.process.terminate().success());
}

#[test]
fn a_frozen_process_catches_up_on_a_rotation() {
    let (log, agent) = healthy();
    agent.process.signal(Signal::STOP);
    log.append(checks("/ready", 200));
    fs::rename(log.path(), log.beside("access.log.1")).unwrap();
    log.append(checks("/ready", 200));
    agent.process.signal(Signal::CONT);
    agent.wait_for_count(REQUESTS, REAL, 9);
}
