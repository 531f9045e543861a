//! For any set-up, one round of fixes is enough, and does no harm.

use std::collections::BTreeSet;

use proptest::prelude::*;
use proptest::sample::{select, subsequence};
use proptest::test_runner::{Config, RngAlgorithm, TestRng, TestRunner};
use serde_json::{Value, json};

use crate::support::check::{check_in_process, with_health_path};
use crate::support::setup::{BACKEND, CONTAINER, INGRESS_PATH, PROBE, Setup, findings, web, yaml};

const SET_UPS: u32 = 300;

const PROBES: [&str; 9] = [
    "httpGet: {path: /ready, port: 8080}",
    "httpGet: {path: /ready, port: 8080}",
    "httpGet: {path: /ready, port: 8080, scheme: HTTPS}",
    "httpGet: {path: /ready, port: 9000}",
    "httpGet: {path: /ready, port: 9000, scheme: HTTPS}",
    "httpGet: {path: /, port: 8080}",
    "httpGet: {path: /ready, port: 8080, httpHeaders: [{name: Host, value: shop}]}",
    "tcpSocket: {port: 8080}",
    "grpc: {port: 8080}",
];
/// In these lists, an empty text leaves the field or the annotation out.
const CONTAINER_PORTS: [&str; 3] = [
    "[{name: app, containerPort: 8080}]",
    "[{name: app, containerPort: 8080}, {containerPort: 9000}]",
    "",
];
const SERVICE_PORTS: [&str; 6] = [
    "{name: web, port: 80, targetPort: 8080}",
    "{port: 80, targetPort: 8080}",
    "{name: web, port: 80, targetPort: app}",
    "{name: web, port: 80, targetPort: 8443}",
    "{name: grpc, port: 80, targetPort: 8080}",
    "{port: 80}",
];
const NEGS: [&str; 6] = [
    r#"{"ingress": true}"#,
    r#"{"ingress": true}"#,
    "",
    r#"{"ingress": false}"#,
    r#"{"ingress": "true"}"#,
    r#"{"ingress": true, "exposed_ports": [80]}"#,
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
    |setup| setup.service_type("NodePort"),
    |setup| setup.add(PROBE, "timeoutSeconds", 15),
    |setup| setup.backend_port("number: 8080"),
    |setup| setup.set(INGRESS_PATH, "path", "/*"),
    |setup| setup.class("gce-intenral"),
    |setup| setup.add("Deployment.spec", "replicas", 0),
    |setup| setup.set(BACKEND, "name", "wbe"),
    |setup| setup.network_policy(""),
    |setup| setup.twin("admin", "example.com/admin:1"),
];

fn set_ups() -> impl Strategy<Value = Setup> {
    let pods = (select(&PROBES[..]), select(&CONTAINER_PORTS[..]));
    let service = (select(&SERVICE_PORTS[..]), select(&NEGS[..]), select(&APP_PROTOCOLS[..]));
    let fields = CHECK_FIELDS.map(|group| proptest::option::weighted(0.35, select(group)));
    let settings = (select(&CONFIG_ANNOTATIONS[..]), fields, proptest::bool::weighted(0.25));
    let mistakes = subsequence(&OTHER_MISTAKES[..], 0..=2);
    (pods, service, settings, mistakes).prop_map(|(pods, service, settings, mistakes)| {
        let (probe, container_ports) = pods;
        let (service_port, neg, protocols) = service;
        let (config, fields, is_behind_gateway) = settings;

        let mut setup = web().probe(probe).undeclared_ports().no_neg();
        if !container_ports.is_empty() {
            setup = setup.add(CONTAINER, "ports", yaml(container_ports));
        }
        for (key, json) in [("neg", neg), ("backend-config", config), ("app-protocols", protocols)]
        {
            if !json.is_empty() {
                setup = setup.annotate(key, json);
            }
        }
        setup = setup.set("Service.spec", "ports", json!([yaml(service_port)]));
        setup = mistakes.into_iter().fold(setup, |setup, mistake| mistake(setup));

        let fields = Vec::from_iter(fields.into_iter().flatten()).join(", ");
        match (is_behind_gateway, fields.is_empty()) {
            (true, true) => setup.gateway(),
            (true, false) => setup.http_policy(&fields),
            (false, _) => {
                let spec = format!("{{healthCheck: {{{fields}}}}}");
                setup.and("cloud.google.com/v1", "BackendConfig", "own", &spec)
            }
        }
    })
}

#[test]
fn a_printed_fix_leaves_nothing_that_it_could_have_fixed_and_adds_nothing() {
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
        let checked = check_in_process(manifests.text());
        prop_assert_eq!(&checked.report["errors"], &json!([]));
        if !checked.fix.is_empty() {
            fixed_set_ups.set(fixed_set_ups.get() + 1);
            holds_for(&manifests, &checked.report, &checked.fix)?;
        }
        Ok(())
    });
    outcome.unwrap_or_else(|error| panic!("{error}"));
    assert!(fixed_set_ups.get() > SET_UPS / 2, "only {fixed_set_ups:?} had a fix");
}

fn holds_for(manifests: &Setup, before: &Value, fix: &str) -> Result<(), TestCaseError> {
    let fixed = format!("{manifests}\n---\n{}", with_health_path(fix, "/healthz"));
    let again = check_in_process(&fixed);
    prop_assert_eq!(&again.report["errors"], &json!([]), "{}", fixed);
    prop_assert_eq!(again.fix, "", "a second round is needed after\n{}", fixed);

    let after = &again.report;
    for code in faults(after) {
        prop_assert!(
            fix.contains(&format!("# no manifest fixes {code}")),
            "{code} is not told in\n{fixed}"
        );
        // These are about the app, which no fix edits, so the fix has at most uncovered them.
        let is_of_app = ["probe-only-header", "protocol-mismatch"].contains(&code.as_str());
        // Nothing can be found in a Service until the Ingress names it rightly.
        let was_out_of_sight = findings(before)
            .iter()
            .any(|one| one.contains("missing-service") || one.contains("no-such-port"));
        prop_assert!(
            faults(before).contains(&code) || is_of_app || was_out_of_sight,
            "{code} is new in\n{fixed}"
        );
    }

    // A check that exists changes its path only for one that is set by hand.
    let [old, new] = [before, after].map(|report| &report["backends"][0]["lb_check"]);
    if !old.is_null() && old["origin"] != "unknown" && old["path"] != new["path"] {
        prop_assert_ne!(&new["origin"], "readiness-probe", "the old path stays after\n{}", fixed);
    }
    Ok(())
}

fn faults(report: &Value) -> BTreeSet<String> {
    let above_info = findings(report).into_iter().filter(|one| !one.starts_with("info"));
    above_info.filter_map(|one| Some(one.split(' ').nth(1)?.to_owned())).collect()
}
