//! `--mode capture`. The tests that need real servers start its sidecar.

use serde_json::json;

use super::{container, with_pod_field};
use crate::support::injected::{inject, object, sidecar, template};
use crate::support::setup::{CONTAINER, web, yaml};

const CAPTURE: &[&str] = &["--mode=capture"];

#[test]
fn no_port_probe_service_or_policy_changes() {
    let input = web().network_policy("{ports: [{port: 8080}]}").to_string();
    let finished = inject(&input, CAPTURE);
    for needed in ["NET_RAW", "`baseline` and `restricted` refuse", "Autopilot"] {
        assert!(finished.stderr.contains(needed), "{finished:?}");
    }
    let output = finished.success();
    let containers = |text| template(&object(text, "Deployment"))["spec"]["containers"].clone();
    assert_eq!(containers(&output), containers(&input));
    for kind in ["Service", "Ingress", "NetworkPolicy"] {
        assert_eq!(object(&output, kind), object(&input, kind));
    }
}

#[test]
fn it_is_not_throttled_as_a_log_sidecar_is() {
    assert_eq!(container(&web(), CAPTURE)["resources"]["limits"], json!({"memory": "64Mi"}));
    let limited = web().add(CONTAINER, "resources", yaml("{limits: {cpu: 1}}"));
    assert_eq!(container(&limited, CAPTURE)["resources"]["limits"]["cpu"], "250m");
}

#[test]
fn a_pod_on_the_nodes_network_or_under_pod_security_is_left_as_it_is() {
    let in_namespace = |name: &str, level: &str| {
        let labels = json!({"pod-security.kubernetes.io/enforce": level});
        let metadata = json!({"name": name, "labels": labels});
        web().and_object(json!({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata}))
    };
    for (input, why) in [
        (with_pod_field(web(), "hostNetwork: true"), "packets of the whole node"),
        (in_namespace("shop", "baseline"), "Pod Security level"),
        (in_namespace("shop", "restricted"), "Pod Security level"),
    ] {
        let finished = inject(&input, CAPTURE);
        assert!(finished.stderr.contains(why), "{finished:?}");
        assert_eq!(finished.success(), input.text());
    }
    for (input, mode) in [
        (in_namespace("shop", "privileged"), "--mode=capture"),
        (in_namespace("other", "restricted"), "--mode=capture"),
        (in_namespace("shop", "restricted"), "--mode=log-api"),
    ] {
        assert!(sidecar(&object(&inject(input, &[mode]).success(), "Deployment")).is_some());
    }
}
