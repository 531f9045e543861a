use jiff::Timestamp;
use serde_json::{Value, json};

use super::{PodRecord, PodStore};
use crate::k8s::resource::PODS;
use crate::k8s::{Object, Pod};
use crate::model::observation::PodName;

const EARLY: &str = "2026-03-11T08:00:00Z";
const LATE: &str = "2026-03-11T08:05:00Z";

fn record(mut pod: Value) -> PodRecord {
    pod["metadata"]["name"] = "pod".into();
    PodRecord::from(&Pod::read(Object::from_api(&PODS, pod).unwrap()).unwrap())
}

fn probed(name: &str, path: &str) -> Value {
    json!({"name": name, "readinessProbe": {"httpGet": {"path": path, "port": 80}}})
}

fn paths(spec: Value) -> Vec<String> {
    let paths = record(json!({"spec": spec})).facts.readiness_paths.unwrap();
    paths.iter().map(ToString::to_string).collect()
}

fn held_back(gates: Value) -> PodRecord {
    let conditions = json!([
        {"type": "Ready", "status": "False", "lastTransitionTime": EARLY},
        {"type": "ContainersReady", "status": "True", "lastTransitionTime": LATE},
    ]);
    record(json!({"spec": {"readinessGates": gates}, "status": {"conditions": conditions}}))
}

#[test]
fn the_neg_gate_expects_a_check_and_does_not_hide_readiness() {
    let facts =
        held_back(json!([{"conditionType": "cloud.google.com/load-balancer-neg-ready"}])).facts;
    assert!(facts.expects_lb && facts.readiness.unwrap().is_ready);
    let facts = held_back(json!([])).facts;
    assert!(!facts.expects_lb && !facts.readiness.unwrap().is_ready);
}

#[test]
fn an_outage_keeps_readiness_but_not_unreadiness() {
    let mut store = PodStore::default();
    store.put(PodName::new("shop", "ready"), held_back(json!([{"conditionType": "other"}])));
    store.put(PodName::new("shop", "unready"), held_back(json!([])));
    store.forget_unreadiness();
    let known: Vec<_> = store.pods.values().map(|pod| pod.facts.readiness.is_some()).collect();
    assert_eq!(known, [true, false]);
}

#[test]
fn annotations_are_read_and_typos_named() {
    let gates = json!([{"conditionType": "cloud.google.com/load-balancer-neg-ready"}]);
    let with = |annotations| {
        record(json!({"metadata": {"annotations": annotations}, "spec": {"readinessGates": gates}}))
    };
    let pod = with(json!({
        "probelens.io/ignore": " path-mismatch, lb-silnt,,lb-flapping",
        "probelens.io/expect-lb": "False",
    }));
    let codes: Vec<_> = pod.facts.ignored.iter().map(|kind| kind.code).collect();
    assert_eq!((codes, pod.facts.expects_lb), (vec!["path-mismatch", "lb-flapping"], false));
    assert!(matches!(&pod.warnings[..], [only] if only.contains("did you mean `lb-silent`")));
    let pod = with(json!({"probelens.io/expect-lb": "maybe"}));
    assert!(pod.facts.expects_lb && pod.warnings.len() == 1);
}

#[test]
fn the_workload_is_the_deployment_or_else_the_owner() {
    for (kind, owner, want) in [
        ("ReplicaSet", "web-7d9f8b6c5d", "web"),
        ("StatefulSet", "db", "db"),
        ("Node", "node-1", "pod"),
    ] {
        let metadata = json!({
            "name": "pod", "labels": {"pod-template-hash": "7d9f8b6c5d"},
            "ownerReferences": [{"kind": kind, "name": owner, "controller": true}],
        });
        assert_eq!(record(json!({"metadata": metadata})).facts.workload.as_deref(), Some(want));
    }
}

#[test]
fn readiness_paths_are_the_apps_own() {
    let tcp = json!({"name": "db", "readinessProbe": {"tcpSocket": {"port": 1}}});
    let setup = probed("setup", "/never");
    let spec =
        json!({"containers": [probed("app", "ready?full=1"), tcp], "initContainers": [setup]});
    assert_eq!(paths(spec), ["/ready"]);

    let mut istio = probed("istio-proxy", "/healthz/ready");
    assert_eq!(paths(json!({"containers": [istio]})), ["/healthz/ready"]);
    let originals = json!({
        "/app-health/app/readyz": {"httpGet": {"path": "/ping", "port": 80}},
        "/app-health/db/readyz": {"tcpSocket": {"port": 1}},
    });
    istio["env"] = json!([{"name": "ISTIO_KUBE_APP_PROBERS", "value": originals.to_string()}]);
    let [app, db] = ["app", "db"].map(|name| probed(name, &format!("/app-health/{name}/readyz")));
    assert_eq!(paths(json!({"containers": [app, db, istio]})), ["/ping"]);
}

#[test]
fn age_counts_from_the_first_run_of_the_last_container() {
    let running = json!({"running": {"startedAt": LATE}});
    let waiting = json!({"waiting": {}});
    for (state, restarts, started, has_log) in [
        (&running, 0, LATE.parse().unwrap(), true),
        (&running, 3, EARLY.parse().unwrap(), true),
        (&waiting, 3, EARLY.parse().unwrap(), true),
        (&waiting, 0, Timestamp::MAX, false),
    ] {
        let statuses = json!([{"name": "app", "state": state, "restartCount": restarts}]);
        let pod = record(json!({
            "spec": {"containers": [{"name": "app"}]},
            "status": {"startTime": EARLY, "containerStatuses": statuses},
        }));
        assert_eq!((pod.facts.started, pod.containers["app"]), (Some(started), has_log));
    }
}

#[test]
fn the_sidecar_is_known_under_any_name() {
    let pod = record(json!({"spec": {"containers": [
        {"name": "app"},
        {"name": "probelens"},
        {"name": "a", "args": ["run", "--follow-pod"]},
        {"name": "b", "env": [{"name": "PROBELENS_FOLLOW_POD", "value": "true"}]},
    ]}}));
    assert_eq!(pod.containers.into_keys().collect::<Vec<_>>(), ["app".into()]);
}
