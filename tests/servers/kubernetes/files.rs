//! The files of `deploy/` and the workflows, checked by their own tools.

use std::fs;

use serde_json::Value;

use crate::support::command::{Finished, finish, tool};
use crate::support::repository_file;

fn render(args: &[&str]) -> Finished {
    finish(tool("helm").args(["template", "probelens", "deploy/chart"]).args(args), "")
}

fn text_of(file: &str) -> String {
    fs::read_to_string(repository_file(file)).unwrap()
}

#[test]
fn generated_files_match_their_sources() {
    finish(tool("deploy/generate").arg("--check"), "").success();
}

#[test]
fn versions_match_the_programs() {
    let chart: Value = serde_saphyr::from_str(&text_of("deploy/chart/Chart.yaml")).unwrap();
    assert_eq!([&chart["version"], &chart["appVersion"]], [env!("CARGO_PKG_VERSION"); 2]);
    assert!(
        text_of("deploy/Dockerfile")
            .contains(concat!("FROM rust:", env!("CARGO_PKG_RUST_VERSION")))
    );
}

#[test]
fn the_chart_and_the_workflows_pass_their_linters() {
    finish(tool("helm").args(["lint", "--strict", "deploy/chart"]), "").success();
    let workflows = fs::read_dir(repository_file(".github/workflows")).unwrap();
    finish(tool("actionlint").args(workflows.map(|entry| entry.unwrap().path())), "").success();
}

#[test]
fn a_mistyped_value_is_refused() {
    for (setting, name) in [
        ("agent.event=false", "event"),
        ("agent.namespaces={shop-*}", "namespaces"),
        ("agent.runAsUser=null", "runAsUser"),
        ("agent.env.PROBELENS_LISTEN=9000", "PROBELENS_LISTEN"),
        ("watch.env.PROBELENS_LISTEN=9000", "PROBELENS_LISTEN"),
        ("agent.capture=true,agent.watchPods=false", "needs agent.watchPods"),
        ("monitoring.interval=30", "interval"),
        ("monitoring.managedPrometheus=yes", "managedPrometheus"),
    ] {
        let refused = render(&["--set", setting]);
        assert!(refused.code != 0 && refused.stderr.contains(name), "{refused:?}");
    }
}

#[test]
fn emptied_values_and_a_digest_render() {
    let settings = "agent.env=null,monitoring.labels=null,monitoring.prometheusOperator=true,image.tag=sha256:0a";
    assert!(render(&["--set", settings]).success().contains("image: \"probelens@sha256:0a\""));
}

/// `helm upgrade --reuse-values` brings no defaults for the values that an older chart lacked.
#[test]
fn the_values_of_the_first_release_render_what_they_did() {
    let rendered = render(&["--set", "watch=null,agent.capture=null"]).success();
    assert!(rendered.contains("kind: DaemonSet") && !rendered.contains("probelens-watch"));
}

#[test]
fn both_kinds_of_rules_are_the_source_with_full_links() {
    let source = text_of("deploy/alerts/rules.yaml");
    let linked = source.replace("runbook_url: docs/", "runbook_url: https://git.test/main/docs/");
    assert_ne!(linked, source);
    let mut want: Value = serde_saphyr::from_str(&linked).unwrap();
    for group in want["groups"].as_array_mut().unwrap() {
        group.as_object_mut().unwrap().entry("interval").or_insert("30s".into());
    }
    let settings = "agent.enabled=false,watch.enabled=false,\
                    monitoring.runbookBaseUrl=https://git.test/main/,\
                    monitoring.prometheusOperator=true,monitoring.managedPrometheus=true";
    let mut objects: Vec<Value> =
        serde_saphyr::from_multiple(&render(&["--set", settings]).success()).unwrap();
    objects.sort_by_key(|object| object["kind"].to_string());
    let kinds: Vec<_> = objects.iter().map(|object| &object["kind"]).collect();
    assert_eq!(kinds, ["ClusterPodMonitoring", "ClusterRules", "PodMonitor", "PrometheusRule"]);
    assert_eq!([&objects[1]["spec"], &objects[3]["spec"]], [&want; 2]);
}

#[test]
fn the_dashboard_arrives_whole() {
    let rendered =
        render(&["--set", "agent.enabled=false,watch.enabled=false,dashboard.enabled=true"])
            .success();
    let config_map: Value = serde_saphyr::from_str(&rendered).unwrap();
    let json = |text: &str| serde_json::from_str::<Value>(text).unwrap();
    assert_eq!(
        json(config_map["data"]["probelens.json"].as_str().unwrap()),
        json(&text_of("grafana/probelens.json"))
    );
    assert_eq!(config_map["metadata"]["labels"]["grafana_dashboard"], "1");
}
