use std::fs;
use std::time::{Duration, SystemTime};

use crate::support::access_log::{AccessLog, checks, line};
use crate::support::agent::{Agent, codes};
use crate::support::command::probelens;
use crate::support::http::{self, GOOGLE_HC};
use crate::support::metrics::{GOOGLE, REQUESTS};
use crate::support::wait_until;

#[test]
fn what_is_read_back_gives_a_verdict_and_the_contracts_metrics_at_once() {
    let log = AccessLog::new();
    log.append(checks("/?token=hunter2", 302));
    let agent = Agent::with_env(
        &["--target-namespace=shop", "--target-workload=web"],
        &[("PROBELENS_LOG", &log.path()), ("PROBELENS_TARGET_POD", "web-0")],
    );
    assert_eq!(agent.status()["targets"][0]["name"], "shop/web-0");

    let metrics = http::get(agent.port, "/metrics").body;
    let of_pod = metrics.lines().filter(|line| line.contains("target_pod"));
    let timeless = of_pod.map(|line| match line.contains("_timestamp_") {
        true => line.rsplit_once(' ').unwrap().0,
        false => line,
    });
    insta::assert_snapshot!(timeless.collect::<Vec<_>>().join("\n"));
    assert_eq!(agent.metrics().sum("probelens_lines_read_total", &[]), 6.0);
    assert_eq!(http::get(agent.port, "/healthz").status, 200);
    assert_eq!(http::get(agent.port, "/other").status, 404);
}

#[test]
fn an_old_log_gives_no_verdict() {
    let agent = Agent::start(&["--log", &crate::support::fixture("cases/no-probe/store.log")]);
    let unknown = [("verdict", "unknown"), ("reason", "stale")];
    assert_eq!(agent.metrics().sum("probelens_target_verdict", &unknown), 1.0);
}

#[test]
fn a_finding_is_logged_once_when_it_appears_and_once_when_it_clears() {
    let log = AccessLog::new();
    log.append(checks("/ready", 503));
    let mut agent = Agent::start(&["--log", &log.path()]);
    wait_until("the finding", || agent.process.output().contains("critical[status-mismatch]"));
    log.append(checks("/ready", 503) + &checks("/ready", 200));
    wait_until("its end", || agent.process.output().contains("cleared[status-mismatch]"));
    assert_eq!(codes(&agent.wait_for_verdict("agree")["resolved"]), ["status-mismatch"]);

    assert!(agent.process.terminate().success());
    assert_eq!(agent.process.output().matches("[status-mismatch]").count(), 2);
}

#[test]
fn a_missing_log_is_shown_as_trouble_until_it_appears() {
    let log = AccessLog::new();
    for (pattern, cause) in [(log.path(), "No such file"), (log.beside("*.log"), "no file matches")]
    {
        let agent = Agent::start(&["--log", &pattern]);
        let error = agent.status()["sources"][0]["error"].to_string();
        assert!(error.contains(&pattern) && error.contains(cause), "{error}");
        assert_eq!(agent.metrics().matching("probelens_source_up", &[])[0].value, 0.0);
        assert_eq!(agent.status()["targets"][0]["reason"], "source-stalled");

        log.append(checks("/ready", 200));
        agent.wait_for_verdict("agree");
        wait_until("the trouble to end", || agent.metrics().sum("probelens_source_up", &[]) == 1.0);
        fs::remove_file(log.path()).unwrap();
    }
}

#[test]
fn a_glob_that_matches_rotated_files_and_links_counts_each_line_once() {
    let log = AccessLog::new();
    log.append(checks("/ready", 200));
    std::os::unix::fs::symlink(log.path(), log.beside("current")).unwrap();
    let agent = Agent::start(&["--log", &log.beside("*"), "--log", &log.path()]);

    for (round, rotated) in (2..).zip(["access.log.1", "access-2026.log", "access.log-20260311"]) {
        fs::rename(log.path(), log.beside(rotated)).unwrap();
        log.append(checks("/ready", 200));
        agent.wait_for_count(REQUESTS, &[GOOGLE], round * 3);
    }
    for (copy, path) in
        [("access.log.2", "/a"), ("access.1.log", "/b"), ("access-20260312.log", "/c")]
    {
        fs::copy(log.path(), log.beside(copy)).unwrap();
        fs::write(log.path(), line(GOOGLE_HC, path, 200)).unwrap();
        agent.wait_for_count(REQUESTS, &[("path", path)], 1);
    }
    assert_eq!(agent.metrics().sum(REQUESTS, &[GOOGLE]), 15.0);
}

#[test]
fn a_port_in_use_stops_the_start() {
    let taken = std::net::TcpListener::bind("127.0.0.1:0").unwrap();
    let address = taken.local_addr().unwrap().to_string();
    let refused = probelens(&["run", "--log", "a.log", "--listen", &address]);
    assert_eq!(refused.code, 2);
    assert!(refused.stderr.contains(&format!("cannot listen on {address}")), "{}", refused.stderr);
}

#[test]
fn the_log_level_hides_what_is_less_severe() {
    let log = AccessLog::new();
    let mut agent = Agent::start(&["--log", &log.path(), "--log-level=WARN"]);
    assert!(agent.process.terminate().success());
    let output = agent.process.output();
    assert!(output.contains("No such file") && !output.contains("INFO"), "{output}");
}

#[test]
fn of_too_many_dated_files_the_newest_is_read() {
    let log = AccessLog::new();
    let dated = |day: u64| log.beside(&format!("access-2025{day:04}.log"));
    for day in 0..300 {
        fs::write(dated(day), line(GOOGLE_HC, "/old", 404)).unwrap();
        let written = SystemTime::now() - Duration::from_secs((300 - day) * 86_400);
        fs::File::open(dated(day)).unwrap().set_modified(written).unwrap();
    }
    fs::write(dated(300), checks("/ready", 200)).unwrap();
    let agent = Agent::start(&["--log", &log.beside("access-*.log")]);
    agent.wait_for_verdict("agree");

    fs::write(dated(301), checks("/ready", 200)).unwrap();
    agent.wait_for_count(REQUESTS, &[GOOGLE], 6);
    assert_eq!(agent.metrics().sum("probelens_source_up", &[]), 1.0);
}

#[cfg(target_os = "linux")]
#[test]
fn healthz_answers_when_descriptors_run_out() {
    use rustix::process::{Pid, Resource, Rlimit, prlimit};

    let log = AccessLog::new();
    log.append("");
    let agent = Agent::start(&["--log", &log.beside("*.log")]);
    let id = agent.process.id();
    let set_limit = |limit| {
        let limit = Rlimit { current: Some(limit), maximum: Some(limit) };
        prlimit(Pid::from_raw(id.cast_signed()), Resource::Nofile, limit).unwrap();
    };

    // More logs than descriptors must leave room for the routes.
    set_limit(64);
    (0..100).for_each(|n| fs::write(log.beside(&format!("app{n}.log")), "").unwrap());
    wait_until("the trouble", || agent.status()["sources"].to_string().contains("too many open"));

    // With no descriptor free at all, the spare one is still there.
    let is_free = |n: &u64| fs::read_link(format!("/proc/{id}/fd/{n}")).is_err();
    let lowest_free = (0..20).map(|_| (0..).find(is_free).unwrap()).min().unwrap();
    set_limit(lowest_free);
    for _ in 0..3 {
        assert_eq!(http::get(agent.port, "/healthz").status, 200);
    }
}
