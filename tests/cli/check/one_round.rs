//! For any set-up, one round of fixes is enough, and does no harm.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde_json::Value;

use crate::support::check::{check, report};
use crate::support::setup::{CLASS, NEG, PORTS, PROBE, Setup, findings, web};

const SET_UPS: u32 = 300;

const PROBES: [&str; 9] = [
    PROBE,
    PROBE,
    "httpGet: {path: /ready, port: 8080, scheme: HTTPS}",
    "httpGet: {path: /ready, port: 9000}",
    "httpGet: {path: /ready, port: 9000, scheme: HTTPS}",
    "httpGet: {path: /, port: 8080}",
    "httpGet: {path: /ready, port: 8080, httpHeaders: [{name: Host, value: shop}]}",
    "tcpSocket: {port: 8080}",
    "grpc: {port: 8080}",
];
const CONTAINER_PORTS: [&str; 3] =
    [PORTS, "ports: [{name: app, containerPort: 8080}, {containerPort: 9000}]", ""];
const SERVICE_PORTS: [&str; 6] = [
    "{name: web, port: 80, targetPort: 8080}",
    "{port: 80, targetPort: 8080}",
    "{name: web, port: 80, targetPort: app}",
    "{name: web, port: 80, targetPort: 8443}",
    "{name: grpc, port: 80, targetPort: 8080}",
    "{port: 80}",
];
const NEGS: [&str; 6] = [
    NEG,
    NEG,
    "a: b",
    r#"cloud.google.com/neg: '{"ingress": false}'"#,
    r#"cloud.google.com/neg: '{"ingress": "true"}'"#,
    r#"cloud.google.com/neg: '{"ingress": true, "exposed_ports": [80]}'"#,
];
const APP_PROTOCOLS: [&str; 7] = [
    "",
    "",
    "",
    r#"{"web":"HTTPS"}"#,
    r#"{"":"HTTP2"}"#,
    r#"{"80":"HTTPS"}"#,
    r#"{"web":"https"}"#,
];
const CONFIG_ANNOTATIONS: [&str; 7] = [
    "",
    r#"{"default":"own"}"#,
    r#"{"default":"own"}"#,
    r#"{"default":"onw"}"#,
    r#"{"ports":{"8080":"own"}}"#,
    r#"{"ports":{"":"own"}}"#,
    "own",
];
/// Of each group, a set-up has at most one.
const CHECK_FIELDS: [&[&str]; 5] = [
    &["requestPath: /ready", "requestPath: /other", "requestPath: ready", "path: /ready"],
    &["port: 80", "port: 9000", "port: '8080'"],
    &["type: HTTPS", "type: http", "type: HTTP"],
    &["timeoutSec: 30", "timeout: 20s"],
    &["checkIntervalSec: 5", "checkIntervalSec: 600"],
];
const OTHER_MISTAKES: [fn(Setup) -> Setup; 9] = [
    |setup| setup.with("ClusterIP", "NodePort"),
    |setup| setup.with("readinessProbe:", "readinessProbe:\n            timeoutSeconds: 15"),
    |setup| setup.with("number: 80", "number: 8080"),
    |setup| setup.with("- path: /", "- path: /*"),
    |setup| setup.with(CLASS, "kubernetes.io/ingress.class: gce-intenral"),
    |setup| setup.with("spec:\n  selector:", "spec:\n  replicas: 0\n  selector:"),
    |setup| setup.with("{name: web, port: {", "{name: wbe, port: {"),
    |setup| setup.network_policy(""),
    |setup| setup.twin("admin", "example.com/admin:1"),
];

fn set_ups() -> impl Strategy<Value = String> {
    let pods = (select(&PROBES[..]), select(&CONTAINER_PORTS[..]));
    let service = (select(&SERVICE_PORTS[..]), select(&NEGS[..]), select(&APP_PROTOCOLS[..]));
    let fields = CHECK_FIELDS.map(|group| proptest::option::weighted(0.35, select(group)));
    let settings = (select(&CONFIG_ANNOTATIONS[..]), fields, proptest::bool::weighted(0.25));
    let mistakes = subsequence(&OTHER_MISTAKES[..], 0..=2);
    (pods, service, settings, mistakes).prop_map(|(pods, service, settings, mistakes)| {
        let (probe, container_ports) = pods;
        let (service_port, neg, protocols) = service;
        let (config, fields, is_behind_gateway) = settings;

        let mut setup = web().probe(probe).with(PORTS, container_ports);
        for (key, json) in [("app-protocols", protocols), ("backend-config", config)] {
            if !json.is_empty() {
                setup = setup.annotate(key, json);
            }
        }
        setup = setup.with(SERVICE_PORTS[0], service_port).with(NEG, neg);
        setup = mistakes.into_iter().fold(setup, |setup, mistake| mistake(setup));

        let fields = Vec::from_iter(fields.into_iter().flatten()).join(", ");
        let Setup(manifests) = match (is_behind_gateway, fields.is_empty()) {
            (true, true) => setup.gateway(),
            (true, false) => setup.http_policy(&fields),
            (false, _) => {
                let spec = format!("{{healthCheck: {{{fields}}}}}");
                setup.and("cloud.google.com/v1", "BackendConfig", "own", &spec)
            }
        };
        manifests
    })
}

#[test]
fn a_printed_fix_leaves_nothing_that_it_could_have_mended_and_adds_nothing() {
    let config = Config {
        cases: SET_UPS,
        failure_persistence: None,
        max_shrink_iters: 64,
        ..Config::default()
    };
    let mut runner =
        TestRunner::new_with_rng(config, TestRng::deterministic_rng(RngAlgorithm::ChaCha));
    let fixed_set_ups = std::cell::Cell::new(0);
    let outcome = runner.run(&set_ups(), |manifests| {
        let printed = check(&manifests, &["--print-fix"]);
        prop_assert_ne!(printed.code, 2, "{}", printed.stderr);
        if !printed.stdout.is_empty() {
            fixed_set_ups.set(fixed_set_ups.get() + 1);
            holds_for(&manifests, &printed.stdout)?;
        }
        Ok(())
    });
    outcome.unwrap_or_else(|error| panic!("{error}"));
    assert!(fixed_set_ups.get() > SET_UPS / 2, "only {fixed_set_ups:?} had a fix");
}

fn holds_for(manifests: &str, fix: &str) -> Result<(), TestCaseError> {
    let fixed = format!("{manifests}\n---\n{}", fix.replace("/YOUR-HEALTH-PATH", "/healthz"));
    let again = check(&fixed, &["--print-fix"]);
    prop_assert_ne!(again.code, 2, "{}\n{}", again.stderr, fixed);
    prop_assert_eq!(again.stdout, "", "a second round is needed after\n{}", fixed);

    let (_, before) = report(manifests, &[]);
    let (_, after) = report(&fixed, &[]);
    for code in faults(&after) {
        prop_assert!(
            fix.contains(&format!("# no manifest fixes {code}")),
            "{code} is not told in\n{fixed}"
        );
        // These are about the app, which no fix edits, so the fix has at most uncovered them.
        let is_of_app = ["probe-only-header", "protocol-mismatch"].contains(&code.as_str());
        // Nothing can be found in a Service until the Ingress names it rightly.
        let was_out_of_sight = findings(&before)
            .iter()
            .any(|one| one.contains("missing-service") || one.contains("no-such-port"));
        prop_assert!(
            faults(&before).contains(&code) || is_of_app || was_out_of_sight,
            "{code} is new in\n{fixed}"
        );
    }

    // A check that exists changes its path only for one that is set by hand.
    let [old, new] = [&before, &after].map(|report| &report["backends"][0]["lb_check"]);
    if !old.is_null() && old["origin"] != "unknown" && old["path"] != new["path"] {
        prop_assert_ne!(&new["origin"], "readiness-probe", "the old path stays after\n{}", fixed);
    }
    Ok(())
}

fn faults(report: &Value) -> BTreeSet<String> {
    let above_info = findings(report).into_iter().filter(|one| !one.starts_with("info"));
    above_info.filter_map(|one| Some(one.split(' ').nth(1)?.to_owned())).collect()
}
