//! The prediction beside what the real ingress-gce did with the same objects.

use std::io::{BufRead, BufReader};

use flate2::read::GzDecoder;
use serde_json::{Value, json};

use crate::support::check::check_in_process;
use crate::support::fixture;

/// For each error of the controller, words of which one must be in a finding.
const SIGNS: [(&str, &[&str]); 14] = [
    ("no such Service", &["missing-service"]),
    ("no such Service port", &["no-such-port"]),
    ("no such BackendConfig", &["missing-backend-config"]),
    ("Service has neither NEG nor node ports", &["wrong-service-type", "cloud.google.com/neg"]),
    ("no node port to check", &["allocateLoadBalancerNodePorts", "cloud.google.com/neg"]),
    ("unreadable app-protocols", &["app-protocols"]),
    ("unreadable backend-config annotation", &["cloud.google.com/backend-config"]),
    ("bad check type", &["healthCheck.type"]),
    ("bad session affinity", &["sessionAffinity"]),
    ("bad log sample rate", &["sampleRate"]),
    ("IAP with CDN", &["IAP and CDN"]),
    ("CDN or IAP on a regional Ingress", &["regional external"]),
    ("wildcard in a Prefix or Exact path", &["wildcard-path"]),
    ("backend is not a Service", &["resource-backend"]),
];

#[test]
fn the_prediction_agrees_with_the_real_controller() {
    let file = std::fs::File::open(fixture("controller/cases.jsonl.gz")).unwrap();
    let mut cases = 0;
    let mut misses = Vec::new();
    for line in BufReader::new(GzDecoder::new(file)).lines() {
        let case: Value = serde_json::from_str(&line.unwrap()).unwrap();
        let found = check_in_process(text(&case["manifests"])).report;
        misses.extend(disagreement(&case, &found).map(|how| format!("{}: {how}", case["name"])));
        cases += 1;
    }
    assert_eq!((cases, misses), (1000, vec![]));
}

fn disagreement(case: &Value, report: &Value) -> Option<String> {
    let backends: Vec<&Value> = list(&report["backends"]).iter().collect();
    let is_same = |one: &Value, other: &Value| {
        one["service"] == other["service"] && one["port"] == other["port"]
    };
    let errors = text(&case["error"]).split("; ").filter(|error| !error.is_empty());
    if let Some(error) = errors.clone().find(|error| !is_predicted(error, report)) {
        return Some(format!("no finding says {error}"));
    }
    for real in list(&case["backends"]) {
        let predicted =
            backends.iter().copied().find(|one| is_same(one, real)).unwrap_or(&Value::Null);
        if !is_same_check(real, predicted) {
            return Some(format!("the controller made {real}, and the report has {predicted}"));
        }
    }
    let is_made = |one: &Value| list(&case["backends"]).iter().any(|real| is_same(one, real));
    let extra = backends.iter().copied().find(|one| !one["lb_check"].is_null() && !is_made(one));
    extra.filter(|_| errors.count() == 0).map(|one| format!("the controller made no {one}"))
}

/// What files lack may be in the cluster, so `missing-*` counts even as `info`.
fn is_predicted(error: &str, report: &Value) -> bool {
    let (_, signs) = SIGNS.iter().find(|(known, _)| *known == error).expect(error);
    let holders = list(&report["backends"]).iter().chain([report]);
    let findings = holders.flat_map(|holder| list(&holder["findings"]));
    let counted = findings
        .filter(|one| one["severity"] != "info" || text(&one["code"]).starts_with("missing-"));
    let mut texts =
        counted.map(|one| ["code", "reason", "message"].map(|key| text(&one[key])).join(" "));
    texts.any(|text| signs.iter().any(|sign| text.contains(sign)))
}

fn is_same_check(real: &Value, predicted: &Value) -> bool {
    let findings = list(&predicted["findings"]);
    let finding = |code: &str| findings.iter().find(|one| one["code"] == code);
    // It gets a check, but has no endpoints.
    if findings.iter().any(|one| text(&one["message"]).contains("ExternalName")) {
        return true;
    }
    let path = match text(&real["path"]).split('?').next() {
        Some("") | None => "/",
        Some(path) => path,
    };
    // The controller's fake cloud takes what Google would refuse.
    if !path.starts_with('/') || real["check_port"] == 0 {
        return finding("invalid-health-check").is_some();
    }
    let check = &predicted["lb_check"];
    let is_refused = real["timeout"].as_i64() > real["interval"].as_i64();
    let is_timing_right = match finding("timeout-exceeds-interval") {
        Some(found) => is_refused || found["severity"] == "info",
        None => !is_refused,
    };
    let predicted_path = text(&check["path"]).replace("%20", " ");
    is_timing_right
        && json!([check["protocol"], predicted_path, check["port"]])
            == json!([real["protocol"], path, real["check_port"]])
}

fn list(value: &Value) -> &[Value] {
    value.as_array().map_or(&[], Vec::as_slice)
}

fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_default()
}
