//! Alerts, chart values, kustomize folders, and the labels that `inject` writes.

use serde_json::Value;

use super::{assert_kept, key_paths};
use crate::support::command::probelens;
use crate::support::{fixture, repository_file};

const CRITICAL_ALERTS: &str = "ProbelensStatusMismatch ProbelensProtocolMismatch
    ProbelensCheckFailing ProbelensCheckSilent ProbelensBackendFailing ProbelensCheckSlow
    ProbelensNotListening";
const WARNING_ALERTS: &str = "ProbelensPathMismatch ProbelensUnreadyButLbHealthy
    ProbelensCheckFlapping ProbelensBlind ProbelensSourceFailing ProbelensDown
    ProbelensBackendAtRisk";

const CHART_VALUES: &str = "image.repository image.tag image.pullSecrets
    watch.enabled watch.events watch.namespaces watch.excludeNamespaces watch.env watch.envFrom
    watch.resources watch.nodeSelector watch.affinity watch.tolerations watch.priorityClassName
    watch.podAnnotations watch.exposePage
    agent.enabled agent.watchPods agent.events agent.namespaces agent.excludeNamespaces agent.env
    agent.envFrom agent.runAsUser agent.resources agent.nodeSelector agent.affinity
    agent.tolerations agent.priorityClassName agent.podAnnotations agent.capture
    monitoring.prometheusOperator monitoring.managedPrometheus monitoring.labels
    monitoring.interval monitoring.alerts monitoring.runbookBaseUrl
    dashboard.enabled dashboard.labels";

fn document(path: &str) -> Value {
    serde_saphyr::from_str(&std::fs::read_to_string(repository_file(path)).unwrap()).unwrap()
}

#[test]
fn every_alert_keeps_its_name_and_severity() {
    let file = document("deploy/alerts/rules.yaml");
    let groups = file["groups"].as_array().unwrap();
    let rules: Vec<_> =
        groups.iter().flat_map(|group| group["rules"].as_array().unwrap()).collect();
    for (severity, released) in [("critical", CRITICAL_ALERTS), ("warning", WARNING_ALERTS)] {
        let of_severity = rules.iter().filter(|rule| rule["labels"]["severity"] == severity);
        assert_kept(severity, released, of_severity.filter_map(|rule| rule["alert"].as_str()));
    }
}

#[test]
fn every_chart_value_has_a_default_and_passes_the_schema() {
    assert_kept("values.yaml", CHART_VALUES, key_paths(&document("deploy/chart/values.yaml")));
    let schema = key_paths(&document("deploy/chart/values.schema.json"));
    assert_kept(
        "the schema",
        CHART_VALUES,
        schema.iter().map(|path| path.replace("properties.", "")),
    );
}

#[test]
fn overlays_still_find_their_folders_and_links_their_dashboard() {
    let components = ["dashboard", "managed-prometheus", "otlp", "prometheus-operator"];
    let folders = components.map(|name| format!("components/{name}"));
    for folder in folders.iter().map(String::as_str).chain(["base", "watch"]) {
        let file = format!("deploy/kustomize/{folder}/kustomization.yaml");
        assert!(repository_file(&file).exists(), "{file}");
    }
    assert_eq!(document("grafana/probelens.json")["uid"], "probelens");
}

#[test]
fn an_injected_sidecar_keeps_what_scrapers_find_it_by() {
    let injected = probelens(&["inject", "-f", &fixture("manifests/web.yaml")]).success();
    let words = injected.split(|c: char| c.is_whitespace() || ":,{}\"".contains(c));
    assert_kept("inject", "probelens.io/sidecar probelens.io/injected probelens 19400", words);
}
