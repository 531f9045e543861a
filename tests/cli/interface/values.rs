//! The values that scripts compare with: reasons, controllers, origins, verdicts and checkers.

use std::collections::BTreeSet;

use serde_json::Value;

use super::assert_kept;
use crate::clouds::cases;
use crate::logs::traffic::{Request, Traffic, combined, common};
use crate::support::access_log::{checks, line};
use crate::support::check::{file_with, report};
use crate::support::command::probelens_with_input;
use crate::support::http::{GOOGLE_HC, KUBE_PROBE};
use crate::support::scenarios::faulty;
use crate::support::setup::{access_log, web};

/// The reasons that the runbook gives for each finding of manifests.
const REASONS: [(&str, &str); 5] = [
    (
        "probe-not-adopted",
        "not-http has-host has-headers other-port port-undeclared scheme native-sidecar
         mesh-rewrite no-replicas",
    ),
    ("wrong-check-port", "target-port other-port"),
    ("invalid-annotation", "malformed ignored port-not-named on-ingress neg-required"),
    (
        "invalid-ingress",
        "no-such-port duplicate-host rule-without-http internal-frontend-config no-backend
         duplicate-path wildcard-path resource-backend",
    ),
    ("no-drain-delay", "grace-period hook-failed"),
];

const CONTROLLERS: &str = "gke-ingress gke-gateway gke-load-balancer gke-standalone-neg aws-alb
    aws-nlb aws-cloud-provider-nlb aws-cloud-provider-classic aws-gateway-alb aws-gateway-nlb \
    aws-target-group-binding azure-load-balancer azure-application-gateway";
const ORIGINS: &str = "default readiness-probe liveness-probe backend-config health-check-policy annotation \
     target-group-configuration live-check unknown";

/// Each checker's name, and a user agent that it sends.
const CHECKERS: [(&str, &str); 10] = [
    ("google-hc", GOOGLE_HC),
    ("kube-probe", KUBE_PROBE),
    ("aws-elb", "ELB-HealthChecker/2.0"),
    ("azure-lb", "Load Balancer Agent"),
    ("azure-agc", "Microsoft-Azure-Application-LB/AGC"),
    ("azure-front-door", "Edge Health Probe"),
    ("envoy-hc", "Envoy/HC"),
    ("consul", "Consul Health Check"),
    ("cloudflare-lb", "Mozilla/5.0 (compatible; Cloudflare-Traffic-Manager/1.0)"),
    ("alibaba-slb", "SLBHealthCheck"),
];

/// The reports on set-ups that between them give every value.
fn reports() -> Vec<Value> {
    let ingress = |spec: &str| web().and("networking.k8s.io/v1", "Ingress", "other", spec);
    let path = |backend: &str| format!("{{path: /, pathType: Prefix, backend: {backend}}}");
    let with_paths = |paths: &str| ingress(&format!("{{rules: [{{http: {{paths: [{paths}]}}}}]}}"));
    let to_web = path("{service: {name: web, port: {number: 80}}}");
    let to_api = path("{service: {name: api, port: {number: 80}}}");
    let rarer = [
        ingress("{}"),
        with_paths(&format!("{to_api}, {to_web}")),
        with_paths(&path("{resource: {kind: Bucket, name: files}}")),
    ];
    let on_gke = faulty().into_iter().map(|(setup, _)| setup).chain(rarer);
    let mut reports: Vec<_> = on_gke.map(|setup| report(setup, &[]).1).collect();
    // A probe's other scheme is a finding of its own only once the mismatch is accepted.
    reports.push(report(web().tls_probe(), &["--ignore=protocol-mismatch"]).1);
    let (_file, live) = file_with("httpHealthCheck: {requestPath: /ready}");
    let standalone =
        web().without("Ingress").no_neg().annotate("neg", r#"{"exposed_ports":{"80":{}}}"#);
    reports.push(report(standalone, &["--health-check", &live]).1);
    for case in cases::FILES.into_iter().flat_map(cases::read) {
        reports.push(report(case.manifests(), &case.flags_and(&[])).1);
    }
    reports
}

fn findings(report: &Value) -> impl Iterator<Item = &Value> {
    let holders = report["backends"].as_array().unwrap().iter().chain([report]);
    holders.flat_map(|holder| holder["findings"].as_array().unwrap())
}

#[test]
fn check_keeps_its_reasons_severities_controllers_and_origins() {
    let reports = reports();
    let all_findings = || reports.iter().flat_map(findings);
    for (code, released) in REASONS {
        let of_code = all_findings().filter(|finding| finding["code"] == code);
        assert_kept(code, released, of_code.filter_map(|finding| finding["reason"].as_str()));
    }
    let severities = all_findings().filter_map(|finding| finding["severity"].as_str());
    assert_kept("severity", "info warning critical", severities);

    let backends = || reports.iter().flat_map(|report| report["backends"].as_array().unwrap());
    assert_kept("controller", CONTROLLERS, backends().filter_map(|it| it["controller"].as_str()));
    assert_kept("origin", ORIGINS, backends().filter_map(|it| it["lb_check"]["origin"].as_str()));
}

#[test]
fn a_backend_keeps_its_verdicts_stages_and_states() {
    let setups = [web(), web().health_port(), web().tls_probe(), web().reported("UNHEALTHY")];
    let backends = setups.map(|setup| report(setup, &[]).1["backends"][0].take());
    let verdicts = backends.each_ref().map(|backend| &backend["verdict"]);
    assert_eq!(verdicts, ["ok", "at-risk", "failing", "unknown"]);

    let stages = || backends.iter().flat_map(|backend| backend["stages"].as_array().unwrap());
    let names = "config pods network health-check traffic connections rollout";
    assert_kept("stage", names, stages().filter_map(|it| it["stage"].as_str()));
    let states = "ok at-risk failing unknown not-checked";
    assert_kept("state", states, stages().filter_map(|it| it["state"].as_str()));
}

#[test]
fn a_check_that_is_changing_over_keeps_its_reason() {
    let before = access_log(&[(KUBE_PROBE, "/ready", 200), (GOOGLE_HC, "/", 404)]);
    let after = access_log(&[(KUBE_PROBE, "/ready", 200), (GOOGLE_HC, "/ready", 200)]);
    // The check moves for the last three of its eighteen rounds.
    let lines = before.lines().take(30).chain(after.lines().skip(30));
    let (_file, log) = file_with(&lines.map(|line| format!("{line}\n")).collect::<String>());
    let (_, report) = report(web().health_check("requestPath: /ready"), &["--logs", &log]);
    let stale = findings(&report).filter(|finding| finding["code"] == "stale-check");
    assert_kept("stale-check", "moving", stale.filter_map(|finding| finding["reason"].as_str()));
}

#[test]
fn a_pod_keeps_its_verdicts() {
    for (log, verdict) in [
        (checks("/ready", 200).repeat(4), "agree"),
        (checks("/", 302).repeat(4), "diverge"),
        (line(GOOGLE_HC, "/", 500).repeat(12), "failing"),
        ("the app has started\n".to_owned(), "unknown"),
    ] {
        let report = probelens_with_input(&["analyze", "--format=json"], log).json();
        assert_eq!(report["targets"][0]["verdict"], verdict, "{report:#}");
    }
}

#[test]
fn every_checker_keeps_its_name() {
    for (name, agent) in CHECKERS {
        let row = probelens_with_input(&["parse"], line(agent, "/", 200)).json();
        assert_eq!(row["prober"], name);
    }
}

#[test]
fn every_kind_of_evidence_keeps_its_name() {
    let quiet =
        |path| Traffic { lb: Some((path, 302)), users_per_second: 0.001, ..Traffic::default() };
    let without_address = |Request { at, path, status, .. }: &Request| {
        format!("{at:.9} GET {path} {status} 1.000 ms - 2")
    };
    let logs = [
        quiet("/").log(combined),
        quiet("/").log(common),
        quiet("/").log(without_address),
        Traffic { lb: Some(("/login", 302)), ..Traffic::default() }.log(common),
    ];
    let mut evidence = BTreeSet::new();
    for log in logs {
        let args = ["analyze", "--format=json", "--readiness-path=/healthz"];
        let report = probelens_with_input(&args, log).json();
        let checks = report["targets"][0]["checks"].as_array().unwrap();
        evidence.extend(checks.iter().map(|check| check["evidence"].as_str().unwrap().to_owned()));
    }
    assert_kept("evidence", "user-agent address readiness-path rhythm guess", evidence);
}
