//! The API server accepts what is shipped, and grants each part no more than it needs.

use std::fs;

use serde_json::{Value, json};

use super::get;
use crate::cluster::apiserver::{ApiServer, definition, published_schema};
use crate::support::command::{Finished, finish, tool};
use crate::support::{repository_file, unwrapped};

fn install_monitoring_types(api: &ApiServer) {
    let definitions = [
        published_schema("monitoring.googleapis.com_podmonitorings.yaml"),
        published_schema("monitoring.googleapis.com_clusterpodmonitorings.yaml"),
        // The published schemas of these are not at hand.
        definition("monitoring.googleapis.com/v1", "ClusterRules", "Cluster", None),
        definition("monitoring.coreos.com/v1", "PodMonitor", "Namespaced", None),
        definition("monitoring.coreos.com/v1", "PrometheusRule", "Namespaced", None),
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
    let kinds = "ds,deploy,cm,podmonitors,prometheusrules,podmonitorings,clusterpodmonitorings,clusterrules,clusterroles";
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
        "PodMonitor",
        "PrometheusRule",
        "PodMonitoring",
        "PodMonitoring",
        "ClusterPodMonitoring",
        "ClusterRules",
    ];
    assert_eq!(
        names(&api, "probelens"),
        [&["DaemonSet", "Deployment", "ConfigMap"], &monitoring[..], &["ClusterRole"; 2]].concat()
    );
    the_agent_is_restricted_but_for_its_volume(&api);
    assert_eq!(rights(&api, "probelens"), ["events [create]", "pods [list watch]"]);
    for workload in ["daemonset/probelens", "deployment/probelens-watch"] {
        let container = pod_of(&api, "probelens", workload)["spec"]["containers"][0].take();
        assert_eq!(container["envFrom"][0]["configMapRef"]["name"], "probelens-otlp");
    }

    let values = json!({
        "image": {"repository": "registry.test/probelens", "tag": "1", "pullSecrets": ["pull"]},
        "agent": {
            "watchPods": false, "runAsUser": 0, "namespaces": ["kube-system"],
            "env": {"OTEL_METRIC_EXPORT_INTERVAL": 3_600_000, "OTEL_RESOURCE_ATTRIBUTES": "team=a"},
            "envFrom": [{"secretRef": {"name": "otlp"}}],
            "priorityClassName": "high", "podAnnotations": {"a": "b"},
        },
        "watch": {
            "events": false, "exposePage": true, "namespaces": ["shop"],
            "env": {"PROBELENS_PROBE": "never"},
        },
    });
    let notes = helm_install(&api, "other", &values);
    for advice in ["port-forward deploy/other-probelens-watch 19400", "receiver", "runbookBaseUrl"]
    {
        assert!(notes.contains(advice), "{notes}");
    }
    // It found both kinds of Prometheus by itself, and asked for no rights for the agent.
    assert_eq!(
        names(&api, "other"),
        [&["DaemonSet", "Deployment"], &monitoring[..], &["ClusterRole"]].concat()
    );
    let watch = pod_of(&api, "other", "deployment/other-probelens-watch");
    let container = &watch["spec"]["containers"][0];
    assert_eq!(
        container["args"],
        json!(["watch", "--expose-page", "--namespace=shop", "--events=false"])
    );
    assert_eq!(container["env"][1], json!({"name": "PROBELENS_PROBE", "value": "never"}));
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

#[test]
fn watch_is_restricted_and_only_reads_and_capture_needs_privilege() {
    let api = ApiServer::start();
    let folder = repository_file("deploy/kustomize/watch");
    let applied = api.try_kubectl(&["apply", "-k", folder.to_str().unwrap()], "");
    assert_eq!((applied.code, applied.stderr.as_str()), (0, ""));
    let labels = get(&api, "namespace/probelens")["metadata"]["labels"].take();
    assert_eq!(labels["pod-security.kubernetes.io/enforce"], "restricted");
    let watch = pod_of(&api, "probelens", "deployment/probelens-watch");
    create(&api, "probelens", &watch).success();

    let mut rights = rights(&api, "probelens-watch");
    rights.retain(|right| !right.ends_with(" [list watch]"));
    rights.sort();
    assert_eq!(rights, ["events [list watch create]", "nodes [list]"]);
    for forbidden in ["secrets", "configmaps", "pods --subresource=log"] {
        let question = format!("auth can-i list {forbidden} -A {}", as_account("probelens-watch"));
        let answer = api.try_kubectl(&question.split(' ').collect::<Vec<_>>(), "");
        assert_eq!(answer.stdout, "no\n", "{forbidden}");
    }

    helm_install(&api, "capturing", &json!({"agent": {"capture": true}}));
    let agent = pod_of(&api, "capturing", "daemonset/capturing-probelens");
    create(&api, "capturing", &agent).success();
    let refusal = create(&api, "probelens", &agent).stderr;
    for need in ["hostNetwork=true", "NET_RAW", "runAsUser=0"] {
        assert!(refusal.contains(need), "{refusal}");
    }
    assert!(
        agent["spec"]["containers"][0]["args"].as_array().unwrap().contains(&json!("--capture"))
    );
}

/// Installs the chart in a namespace named as the release, and gives its notes.
fn helm_install(api: &ApiServer, release: &str, values: &Value) -> String {
    let mut helm = tool("helm");
    helm.env("KUBECONFIG", api.admin_kubeconfig()).env("KUBECACHEDIR", api.folder());
    helm.args(["install", release, "deploy/chart", "-n", release, "--create-namespace", "-f", "-"]);
    finish(&mut helm, values.to_string()).success()
}

/// No controller runs, so this makes a workload's pod.
fn pod_of(api: &ApiServer, namespace: &str, workload: &str) -> Value {
    let spec = get(api, &format!("-n {namespace} {workload}"))["spec"]["template"]["spec"].take();
    json!({"apiVersion": "v1", "kind": "Pod", "metadata": {"generateName": "pod-"}, "spec": spec})
}

fn create(api: &ApiServer, namespace: &str, pod: &Value) -> Finished {
    api.try_kubectl(&["create", "-n", namespace, "-f", "-"], &pod.to_string())
}

fn the_agent_is_restricted_but_for_its_volume(api: &ApiServer) {
    api.kubectl(&[
        "label",
        "namespace",
        "default",
        "pod-security.kubernetes.io/enforce=restricted",
    ]);
    let mut pod = pod_of(api, "probelens", "daemonset/probelens");
    create(api, "probelens", &pod).success();
    assert!(create(api, "default", &pod).stderr.contains("violates PodSecurity"));
    pod["spec"]["volumes"] = json!([{"name": "pod-logs", "emptyDir": {}}]);
    create(api, "default", &pod).success();
}

fn as_account(name: &str) -> String {
    format!("--as=system:serviceaccount:probelens:{name}")
}

/// What an account may do that not every account may, each as `RESOURCE [VERBS]`.
fn rights(api: &ApiServer, account: &str) -> Vec<String> {
    let all_of = |account| {
        let table = api.kubectl(&["auth", "can-i", "--list", &as_account(account)]);
        let row = |row: &str| unwrapped(&row.replace("[]", ""));
        table.lines().map(row).collect::<Vec<_>>()
    };
    let anyones = all_of("nobody");
    all_of(account).into_iter().filter(|right| !anyones.contains(right)).collect()
}
