//! Logs and live checks beside the other clouds' settings, and logs alone.

use super::cases::{faults, read};
use crate::support::check::report;
use crate::support::command::probelens_with_input;

const ELB: &str = "ELB-HealthChecker/2.0";

/// Five minutes of checks, each of which takes `seconds`.
fn log(agent: &str, path: &str, status: u16, seconds: u32) -> String {
    let line = |second: u32| {
        let time = format!("2025-03-11T08:{:02}:{:02}Z", second / 60, second % 60);
        let fields = serde_json::json!({
            "time": time, "method": "GET", "path": path, "status": status, "user_agent": agent,
            "request_time": f64::from(seconds),
        });
        format!("{fields}\n")
    };
    (0..300).step_by(10).map(line).collect()
}

fn faults_with(file: &str, case: &str, flag: &str, text: &str) -> Vec<String> {
    let case = read(file).into_iter().find(|one| one.name == case).unwrap();
    let evidence = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&evidence, text).unwrap();
    let flag = format!("{flag}=web={}", evidence.path().display());
    faults(&report(case.manifests(), &case.flags_and(&[&flag])).1)
}

#[test]
fn a_status_is_graded_by_the_backends_own_success_codes() {
    let redirects = log(ELB, "/ready", 302, 0);
    assert_eq!(
        faults_with("aws", "ALB with wider codes and more time", "--logs", &redirects),
        [""; 0]
    );
    assert_ne!(faults_with("aws", "ALB that is right", "--logs", &redirects), [""; 0]);
    assert_eq!(
        faults_with("aws", "ALB that is right", "--logs", &log(ELB, "/ready", 200, 0)),
        [""; 0]
    );
}

#[test]
fn an_answer_is_timed_by_the_backends_own_timeout() {
    let slow = log(ELB, "/ready", 200, 7);
    assert_eq!(faults_with("aws", "ALB with wider codes and more time", "--logs", &slow), [""; 0]);
    assert_eq!(faults_with("aws", "ALB that is right", "--logs", &slow), ["slow-check"]);
}

#[test]
fn a_standalone_negs_live_check_is_compared_with_the_probe() {
    let with_path = |path| {
        let live = format!(
            "kind: compute#healthCheck\nname: own\ntype: HTTP\nhttpHealthCheck: {{requestPath: {path}}}\n"
        );
        faults_with("gke", "standalone NEG", "--health-check", &live)
    };
    assert_eq!(with_path("/"), ["path-mismatch"]);
    assert_eq!(with_path("/ready"), [""; 0]);
}

#[test]
fn a_log_alone_gets_the_fix_for_each_balancer_that_it_could_be() {
    let fix = |agent| {
        let lines = log(agent, "/", 404, 0) + &log("kube-probe/1.31", "/ready", 200, 0);
        let mut lines: Vec<_> = lines.lines().collect();
        lines.sort_unstable();
        probelens_with_input(&["analyze", "-"], lines.join("\n")).stdout
    };
    let aws = fix(ELB);
    let azure = fix("Load Balancer Agent");
    for (text, key) in [
        (&aws, "alb.ingress.kubernetes.io/healthcheck-"),
        (&aws, "service.beta.kubernetes.io/aws-load-balancer-healthcheck-"),
        (&azure, "service.beta.kubernetes.io/port_PORT_health-probe_request-"),
    ] {
        assert!(text.contains(&format!("--overwrite {key}path=/ready")), "{text}");
        assert!(text.contains("port=") && !text.contains("gcloud"), "{text}");
    }
}

#[test]
fn a_check_that_passes_in_a_log_is_no_all_clear_on_aws() {
    let both = log(ELB, "/ready", 200, 0) + &log("kube-probe/1.34", "/ready", 200, 0);
    let mut lines = Vec::from_iter(both.lines());
    lines.sort_unstable();
    let words = crate::support::unwrapped(
        &probelens_with_input(&["analyze", "-"], lines.join("\n")).stdout,
    );
    assert!(words.contains("success codes") && words.contains("security group"), "{words}");
}
