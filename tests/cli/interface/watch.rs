//! What `watch` says of a backend's stages and pods.

use super::{assert_kept, key_paths};
use crate::support::agent::Agent;
use crate::support::setup::{web, yaml};
use crate::support::stand_in::StandIn;
use crate::support::wait_until;

/// A cluster with one backend, of which one pod is Ready and the other is not.
fn cluster() -> StandIn {
    let pod = |name, ready| {
        let status =
            format!("{{phase: Running, conditions: [{{type: Ready, status: '{ready}'}}]}}");
        let owners = yaml("[{kind: StatefulSet, name: web, controller: true}]");
        let setup = web().pod(name).add("Pod.metadata", "ownerReferences", owners);
        setup.add("Pod", "status", yaml(&status)).get("Pod").clone()
    };
    let [service, ingress] = ["Service", "Ingress"].map(|kind| web().get(kind).clone());
    StandIn::holding(vec![pod("web-0", "True"), pod("web-1", "False"), service, ingress])
}

#[test]
fn watch_keeps_the_names_of_stages_and_pods() {
    let cluster = cluster();
    let kubeconfig = cluster.kubeconfig();
    let watch = Agent::of_command("watch", &["--probe=never"], &[("KUBECONFIG", &kubeconfig)]);
    wait_until("a backend with pods", || watch.status()["backends"][0]["pods"][1].is_object());

    let paths = key_paths(&watch.status());
    for (parent, keys) in [
        ("backends[].", "verdict summary stages pods"),
        ("backends[].stages[].", "stage state summary"),
        ("backends[].pods[].", "name node zone passing"),
        ("backends[].lb_check.", "host interval_seconds timeout_seconds statuses"),
        ("backends[].findings[].", "stage manifests commands"),
    ] {
        assert_kept(parent, keys, paths.iter().filter_map(|path| path.strip_prefix(parent)));
    }

    let metrics = watch.metrics();
    let count = |state| {
        let labels = [("target_service", "web"), ("service_port", "80"), ("state", state)];
        Vec::from_iter(
            metrics.matching("probelens_backend_pods", &labels).iter().map(|it| it.value),
        )
    };
    // Only Ready pods count, and none was asked.
    assert_eq!(["passing", "failing", "unknown"].map(count), [[0.0], [0.0], [1.0]]);
}
