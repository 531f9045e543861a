//! The API server accepts what is shipped, and grants the agent no more than it needs.

use std::fs;

use serde_json::{Value, json};

use super::{get, tool};
use crate::cluster::apiserver::{ApiServer, published_schema};
use crate::support::command::finish;
use crate::support::repository_file;

/// Stands in for a definition whose published schema is not at hand. It accepts any content.
fn any_content(group: &str, kind: &str, plural: &str, scope: &str) -> Value {
    let schema = json!({"type": "object", "x-kubernetes-preserve-unknown-fields": true});
    json!({
        "apiVersion": "apiextensions.k8s.io/v1", "kind": "CustomResourceDefinition",
        "metadata": {"name": format!("{plural}.{group}")},
        "spec": {
            "group": group, "scope": scope, "names": {"kind": kind, "plural": plural},
            "versions": [{"name": "v1", "served": true, "storage": true, "schema": {"openAPIV3Schema": schema}}],
        },
    })
}

fn install_monitoring_types(api: &ApiServer) {
    let definitions = [
        published_schema("monitoring.googleapis.com_podmonitorings.yaml"),
        published_schema("monitoring.googleapis.com_clusterpodmonitorings.yaml"),
        any_content("monitoring.googleapis.com", "ClusterRules", "clusterrules", "Cluster")
            .to_string(),
        any_content("monitoring.coreos.com", "PodMonitor", "podmonitors", "Namespaced").to_string(),
        any_content("monitoring.coreos.com", "PrometheusRule", "prometheusrules", "Namespaced")
            .to_string(),
    ];
    api.install_crds(&definitions.join("\n---\n"));
}

/// The base with every component, as a user's overlay would have them.
fn everything() -> String {
    let overlay = tempfile::tempdir().unwrap();
    std::os::unix::fs::symlink(repository_file("deploy/kustomize"), overlay.path().join("shipped"))
        .unwrap();
    let components = fs::read_dir(repository_file("deploy/kustomize/components")).unwrap();
    let components = components
        .map(|entry| format!("shipped/components/{}", entry.unwrap().file_name().display()));
    let kustomization =
        json!({"resources": ["shipped/base"], "components": components.collect::<Vec<_>>()});
    fs::write(overlay.path().join("kustomization.yaml"), kustomization.to_string()).unwrap();
    finish(tool("kustomize").arg("build").arg(overlay.path()), "").success()
}

fn names(api: &ApiServer, release: &str) -> Vec<String> {
    let kinds = "ds,cm,podmonitors,prometheusrules,podmonitorings,clusterpodmonitorings,clusterrules,clusterroles";
    let list = get(api, &format!("{kinds} -A -l app.kubernetes.io/instance={release}"));
    let items = list["items"].as_array().unwrap();
    items.iter().map(|item| item["kind"].as_str().unwrap().to_owned()).collect()
}

#[test]
fn the_manifests_and_the_chart_install() {
    let api = ApiServer::start();
    install_monitoring_types(&api);
    assert_eq!(api.apply(&everything()), "");
    let monitoring = [
        "PodMonitor",
        "PodMonitor",
        "PrometheusRule",
        "PodMonitoring",
        "ClusterPodMonitoring",
        "ClusterRules",
    ];
    assert_eq!(
        names(&api, "probelens"),
        [&["DaemonSet", "ConfigMap"], &monitoring[..], &["ClusterRole"]].concat()
    );
    the_agent_is_restricted_but_for_its_volume(&api);
    the_agent_has_three_rights(&api);

    let values = json!({
        "image": {"repository": "registry.test/probelens", "tag": "1", "pullSecrets": ["pull"]},
        "agent": {
            "watchPods": false, "runAsUser": 0, "namespaces": ["kube-system"],
            "env": {"OTEL_METRIC_EXPORT_INTERVAL": 3_600_000, "OTEL_RESOURCE_ATTRIBUTES": "team=a"},
            "envFrom": [{"secretRef": {"name": "otlp"}}],
            "priorityClassName": "high", "podAnnotations": {"a": "b"},
        },
    });
    let mut helm = tool("helm");
    helm.env("KUBECONFIG", api.admin_kubeconfig()).env("KUBECACHEDIR", api.folder());
    helm.args(["install", "other", "deploy/chart", "-n", "other", "--create-namespace", "-f", "-"]);
    finish(&mut helm, values.to_string()).success();
    // It found both kinds of Prometheus by itself, and asked for no rights.
    assert_eq!(names(&api, "other"), [&["DaemonSet"], &monitoring[..]].concat());
    let daemon_set = get(&api, "-n other daemonset/other-probelens");
    let container = &daemon_set["spec"]["template"]["spec"]["containers"][0];
    assert_eq!(
        container["args"],
        json!(["run", "--pod-logs=/var/log/pods", "--namespace=kube-system"])
    );
    let variables = container["env"].as_array().unwrap().iter();
    let values: Vec<_> = variables.filter_map(|variable| variable["value"].as_str()).collect();
    assert_eq!(values, ["k8s.node.name=$(NODE_NAME),team=a", "3600000"]);
}

/// No controller runs, so this makes the DaemonSet's pod.
fn the_agent_is_restricted_but_for_its_volume(api: &ApiServer) {
    api.kubectl(&[
        "label",
        "namespace",
        "default",
        "pod-security.kubernetes.io/enforce=restricted",
    ]);
    let spec = get(api, "-n probelens daemonset/probelens")["spec"]["template"]["spec"].take();
    let mut pod =
        json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "agent"}, "spec": spec});
    let create = |namespace, pod: &Value| {
        api.try_kubectl(&["create", "-n", namespace, "-f", "-"], &pod.to_string())
    };
    create("probelens", &pod).success();
    assert!(create("default", &pod).stderr.contains("violates PodSecurity"));
    pod["spec"]["volumes"] = json!([{"name": "pod-logs", "emptyDir": {}}]);
    create("default", &pod).success();
}

fn the_agent_has_three_rights(api: &ApiServer) {
    let rights = |account: &str| {
        let user = format!("--as=system:serviceaccount:probelens:{account}");
        let table = api.kubectl(&["auth", "can-i", "--list", &user]);
        table
            .lines()
            .map(|row| row.split_whitespace().collect::<Vec<_>>().join(" "))
            .collect::<Vec<_>>()
    };
    let (mut own, anyones) = (rights("probelens"), rights("nobody"));
    own.retain(|right| !anyones.contains(right));
    assert_eq!(own, ["events [] [] [create]", "pods [] [] [list watch]"]);
}
