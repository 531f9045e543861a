//! The words of every finding that files can give, so that a person reads each change to them.

use std::collections::{BTreeMap, BTreeSet};

use serde_json::{Value, json};

use super::{model, network};
use crate::clouds::cases;
use crate::support::check::{file_with, report};
use crate::support::command::probelens;
use crate::support::http::{GOOGLE_HC, KUBE_PROBE};
use crate::support::scenarios::faulty;
use crate::support::setup::{
    CHECK_NAME, CONTAINER, HEALTH, ON_INGRESS, PROBE, Setup, access_log, web, yaml,
};
use crate::support::unwrapped;

/// These take the pods' answers, the cloud's API or log, or traffic with timings or of several pods.
const NEED_MORE: [&str; 9] = [
    "firewall-blocks",
    "host-refused",
    "lb-errors",
    "lb-flapping",
    "not-listening",
    "pods-failing",
    "slow-check",
    "unready-but-lb-healthy",
    "wrong-target-port",
];

/// The other controllers whose checks a log can show, each with its user agent.
const CASES_WITH_LOGS: [(&str, &str, &str); 4] = [
    ("aws", "ALB that is right", "ELB-HealthChecker/2.0"),
    ("aws", "NLB over HTTP on its default path", "ELB-HealthChecker/2.0"),
    ("azure", "appProtocol makes it GET /", "Load Balancer Agent"),
    ("gke", "standalone NEG", GOOGLE_HC),
];

fn from_manifests() -> Vec<Value> {
    let waiting = "{phase: Pending, conditions: [{type: Ready, status: 'False'}]}";
    let unmatched = json!({"k8s-be-31000--0123456789abcdef": "UNHEALTHY"});
    let rarer = [
        web().probe("grpc: {port: 8080}"),
        web().reported("UNHEALTHY"),
        web().add(ON_INGRESS, HEALTH, unmatched.to_string()),
        web().pod("web-0").add("Pod", "status", yaml(waiting)),
        web().service_type("ExternalName"),
        web().add(PROBE, "failureThreshold", 30),
        web().add(ON_INGRESS, "nginx.ingress.kubernetes.io/proxy-read-timeout", "300"),
        web().add(CONTAINER, "command", yaml("[node, server.js]")),
        web().and("networking.k8s.io/v1", "Ingress", "other", "{}"),
    ];
    let scenarios = [faulty(), network::blocked(), model::without_edit()].concat();
    let doubtful = Vec::from_iter(model::doubtful().into_iter().map(|(setup, ..)| setup));
    let setups = scenarios.into_iter().map(|(setup, _)| setup).chain(rarer);

    let mut reports = Vec::from_iter(setups.map(|setup| report(setup, &[]).1));
    for flags in [&[][..], &["--strict"]] {
        reports.extend(doubtful.iter().map(|setup| report(setup, flags).1));
    }
    for case in cases::FILES.into_iter().flat_map(cases::read) {
        reports.push(report(case.manifests(), &case.flags_and(&[])).1);
    }
    reports
}

/// Each way in which a check can fail beside a probe of `/ready`.
fn from_logs(manifests: &Setup, flags: &[&str], agent: &str) -> Vec<Value> {
    let ready = (KUBE_PROBE, "/ready", 200);
    let logs: [&[_]; 4] = [
        &[ready],
        &[ready, (agent, "/", 404)],
        &[ready, (agent, "/ready", 403)],
        &[(KUBE_PROBE, "/ready", 503), (agent, "/ready", 503)],
    ];
    let with_log = |checks| {
        let (_file, log) = file_with(&access_log(checks));
        report(manifests, &[flags, &["--logs", &log]].concat()).1
    };
    logs.map(with_log).into()
}

fn all_reports() -> Vec<Value> {
    let mut reports = from_manifests();
    for setup in [web(), web().http_policy("requestPath: /ready")] {
        reports.extend(from_logs(&setup, &[], GOOGLE_HC));
    }
    for (file, name, agent) in CASES_WITH_LOGS {
        let case = cases::read(file).into_iter().find(|it| it.name == name).expect(name);
        reports.extend(from_logs(&case.manifests(), &case.flags_and(&[]), agent));
    }
    let (_file, live) =
        file_with(&format!("name: {CHECK_NAME}\nhttpHealthCheck: {{requestPath: /}}"));
    reports.push(report(web(), &["--health-check", &live]).1);
    reports
}

/// A line for each paragraph. Line numbers are left out, since they tell like fixes apart.
fn paragraphs(fix: &str) -> String {
    let parts = fix.split("<stdin>:").map(|it| it.trim_start_matches(|c: char| c.is_ascii_digit()));
    let fix = Vec::from_iter(parts).join("FILE");
    fix.split("\n\n").map(|paragraph| format!("    {}\n", unwrapped(paragraph))).collect()
}

#[test]
fn every_finding_keeps_its_words() {
    // By controller, then by code and fix, so that a fix is written once for all of its messages.
    let mut messages = BTreeMap::<_, BTreeMap<_, BTreeSet<_>>>::new();
    let mut codes = BTreeSet::from(NEED_MORE.map(String::from));
    let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
    for report in all_reports() {
        for holder in report["backends"].as_array().unwrap().iter().chain([&report]) {
            let controller = holder["controller"].as_str().unwrap_or("frontends").to_owned();
            for finding in holder["findings"].as_array().unwrap() {
                let [code, reason, severity, message, fix] =
                    ["code", "reason", "severity", "message", "fix"].map(|key| text(&finding[key]));
                let label = unwrapped(&format!("{severity} {code} {reason}"));
                codes.insert(code.clone());
                let of_controller = messages.entry(controller.clone()).or_default();
                let of_fix = of_controller.entry((code, paragraphs(&fix))).or_default();
                of_fix.insert(format!("{label}: {message}\n"));
            }
        }
    }

    for (controller, entries) in messages {
        let entries = entries.into_iter().map(|((_, fix), lines)| String::from_iter(lines) + &fix);
        let words = Vec::from_iter(entries).join("\n");
        insta::assert_snapshot!(controller, words);
    }
    let index = probelens(&["explain"]).success();
    let rows = index.lines().skip(1).take_while(|line| !line.is_empty());
    for code in rows.filter_map(|row| row.split_whitespace().next()) {
        assert!(codes.contains(code), "no set-up here gives {code}");
    }
}
