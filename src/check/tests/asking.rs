//! Which pods are asked, and how many.

use serde_json::{Value, json};

use super::{asking_options, ready_pod, store_of};
use crate::check::asking::{self, BackendPods, MAX_PODS, MAX_PODS_PER_BACKEND};
use crate::check::{AllEvidence, Options, evaluate};
use crate::k8s::Store;
use crate::model::requests::AskMode;

/// A Service, with a route to it from a GKE Gateway.
fn backend(name: &str) -> Vec<Value> {
    let gateway = json!({
        "apiVersion": "gateway.networking.k8s.io/v1",
        "kind": "Gateway",
        "metadata": {"name": name},
        "spec": {"gatewayClassName": "gke-l7-global-external-managed"},
    });
    let route = json!({
        "apiVersion": "gateway.networking.k8s.io/v1",
        "kind": "HTTPRoute",
        "metadata": {"name": name},
        "spec": {
            "parentRefs": [{"name": name}],
            "rules": [{"backendRefs": [{"name": name, "port": 80}]}],
        },
    });
    let service = json!({
        "apiVersion": "v1",
        "kind": "Service",
        "metadata": {"name": name},
        "spec": {"selector": {"app": name}, "ports": [{"port": 80, "targetPort": 8080}]},
    });
    vec![gateway, route, service]
}

fn to_ask(store: &Store, options: &Options, mode: AskMode) -> Vec<BackendPods> {
    asking::plan(&evaluate(store, &AllEvidence::new(), options), mode)
}

fn backend_of(name: &str, pods: usize) -> Vec<Value> {
    let mut objects = backend(name);
    objects.extend((0..pods).map(|number| ready_pod(name, number)));
    objects
}

fn counts(objects: &[Value], mode: AskMode) -> Vec<usize> {
    let backends = to_ask(&store_of(objects), &asking_options(), mode);
    backends.iter().map(|backend| backend.transcripts.len()).collect()
}

/// The names of the first backend's pods, in the order in which they are asked.
fn names(objects: &[Value], options: &Options) -> Vec<String> {
    let backends = to_ask(&store_of(objects), options, AskMode::Auto);
    backends[0].transcripts.iter().map(|transcript| transcript.pod.name.clone()).collect()
}

fn unready_pod(number: usize) -> Value {
    let mut pod = ready_pod("web", number);
    pod["status"]["conditions"][0]["status"] = json!("False");
    pod
}

fn naming(pod: &str) -> Options {
    Options { destinations: vec![("Pod", pod.to_owned())], ..asking_options() }
}

#[test]
fn the_mode_sets_how_many_pods_of_a_backend_are_asked() {
    let objects = [backend_of("api", 3), backend_of("web", 70)].concat();
    assert_eq!(counts(&objects, AskMode::Auto), [3, MAX_PODS_PER_BACKEND]);
    assert_eq!(counts(&objects, AskMode::Always), [3, 70]);
    assert_eq!(counts(&objects, AskMode::Never), [0; 0]);
}

#[test]
fn past_the_total_large_backends_share_what_small_ones_leave() {
    let mut objects = backend_of("api", 20);
    objects.extend((0..45).flat_map(|number| backend_of(&format!("web{number}"), 50)));
    let counts = counts(&objects, AskMode::Auto);
    assert_eq!(counts[0], 20);
    assert_eq!(counts[1..], [(MAX_PODS - 20) / 45; 45]);
}

#[test]
fn a_pod_that_is_named_is_asked_first_even_if_it_is_unready() {
    let mut objects = backend_of("web", 70);
    objects.push(unready_pod(70));
    for pod in ["web-0", "web-35", "web-69", "web-70"] {
        assert_eq!(names(&objects, &naming(pod))[0], pod);
    }
}

#[test]
fn a_lone_node_zone_or_revision_is_in_the_sample() {
    let node = |name: &str, zone: &str| {
        let labels = json!({"topology.kubernetes.io/zone": zone});
        json!({"apiVersion": "v1", "kind": "Node", "metadata": {"name": name, "labels": labels}})
    };
    for (node_name, revision) in [("other", "new"), ("far", "new"), ("usual", "old")] {
        for odd_one in [0, 99] {
            let mut objects = backend("web");
            objects.extend([node("usual", "a"), node("other", "a"), node("far", "b")]);
            objects.extend((0..100).map(|number| {
                let (node_name, revision) =
                    if number == odd_one { (node_name, revision) } else { ("usual", "new") };
                let mut pod = ready_pod("web", number);
                pod["spec"]["nodeName"] = json!(node_name);
                pod["metadata"]["labels"]["pod-template-hash"] = json!(revision);
                pod
            }));
            let asked = names(&objects, &asking_options());
            assert!(asked[..2].contains(&format!("web-{odd_one}")), "{node_name}: {asked:?}");
        }
    }
}

#[test]
fn unready_pods_are_asked_only_where_none_is_ready_and_then_only_two() {
    let mut objects = backend("web");
    objects.extend((0..5).map(unready_pod));
    assert_eq!(counts(&objects, AskMode::Auto), [2]);
    objects.push(ready_pod("web", 5));
    assert_eq!(names(&objects, &asking_options()), ["web-5"]);
}

#[test]
fn a_probe_with_a_token_in_a_forwarded_header_is_withheld() {
    for (header, is_sent) in [("X-Forwarded-Proto", true), ("X-Forwarded-Access-Token", false)] {
        let mut pod = ready_pod("web", 0);
        let headers = json!([{"name": header, "value": "x"}]);
        pod["spec"]["containers"][0]["readinessProbe"] =
            json!({"httpGet": {"path": "/ready", "port": 8080, "httpHeaders": headers}});
        let store = store_of(&[backend("web"), vec![pod]].concat());
        let options = Options { withholds_secrets: true, ..asking_options() };
        let backends = to_ask(&store, &options, AskMode::Auto);
        assert_eq!(backends[0].transcripts[0].plan.probe.is_some(), is_sent, "{header}");
    }
}
