//! Linkerd's default policy. What a `Server` and its authorizations admit is left open.

use super::{Admission, Flow, MeshBlock, Senders, lists_port, unreadable};
use crate::k8s::resource::NAMESPACES;
use crate::k8s::{Object, Pod, Resource, Selector, Store};
use crate::lb::{Fix, PodProbe, Spot, Target};
use crate::model::check::Check;

pub static SERVERS: Resource = Resource::namespaced(
    "Server",
    "policy.linkerd.io/v1beta1",
    "servers",
    "Linkerd may refuse the load balancer",
);

const DEFAULT_POLICY: &str = "config.linkerd.io/default-inbound-policy";

/// The proxy's own port for probes and metrics.
const ADMIN_PORT: u16 = 4191;

pub(super) fn is_meshed(store: &Store, pod: &Pod) -> bool {
    pod.spec.containers.iter().any(|container| container.name == "linkerd-proxy")
        || (pod.is_editable() && setting(store, pod, "linkerd.io/inject") == Some("enabled"))
}

/// A pod's annotation wins over its namespace's.
fn setting<'a>(store: &'a Store, pod: &'a Pod, key: &str) -> Option<&'a str> {
    let of_namespace = || {
        store.cluster_object(&NAMESPACES, &pod.object.name.namespace)?.annotations()[key].as_str()
    };
    pod.spec.annotations.get(key).map(String::as_str).or_else(of_namespace)
}

pub(super) fn admission(target: &Target<'_>, pod: &Pod, flow: &Flow) -> Admission {
    let store = target.store;
    if !is_meshed(store, pod) {
        return Admission::Admitted;
    }
    let skipped = setting(store, pod, "config.linkerd.io/skip-inbound-ports");
    if flow.port == ADMIN_PORT || skipped.is_some_and(|list| lists_port(list, flow.port)) {
        return Admission::Admitted;
    }
    if store.coverage.is_refused(&SERVERS, target.namespace()) {
        return unreadable(&SERVERS, target.namespace());
    }
    if let Some(server) =
        store.objects_in(&SERVERS, target.namespace()).find(|it| covers(it, pod, flow.port))
    {
        return Admission::Unknown(format!("what Linkerd's {server} admits cannot be judged"));
    }

    let policy = pod.spec.linkerd_policy.as_deref().or_else(|| setting(store, pod, DEFAULT_POLICY));
    let is_refused = match policy {
        Some("deny" | "all-authenticated" | "cluster-authenticated") => true,
        // Linkerd takes the private ranges to be the cluster's.
        Some("cluster-unauthenticated") => matches!(flow.senders, Senders::Ranges(_)),
        _ => false,
    };
    if !is_refused || is_like_a_probe(pod, flow) {
        return Admission::Admitted;
    }
    let (port, ranges) = (flow.port, flow.senders.seen_ranges().join(", "));
    Admission::Blocked(Box::new(MeshBlock {
        flow: flow.clone(),
        reason: "linkerd",
        at: Spot::new(&pod.object, 0),
        message: format!(
            "Linkerd's default policy for {} is {}, which refuses {} on port {port}",
            pod.owner,
            policy.unwrap_or_default(),
            flow.name()
        ),
        fix: flow.senders.with_caution(Fix::saying(format!(
            "Cover {} with a Server, and authorize the load balancer with an AuthorizationPolicy \
             and a NetworkAuthentication for {ranges}.",
            flow.ports_in_words(target)
        ))),
    }))
}

fn covers(server: &Object, pod: &Pod, port: u16) -> bool {
    let spec = &server.tree["spec"];
    let named = spec.port("port").ok().flatten().and_then(|named| pod.spec.port_number(&named));
    named == Some(port)
        && Selector::read(&spec["podSelector"]).is_ok_and(|it| it.matches(&pod.spec.labels))
}

/// Linkerd lets a GET of a probe's exact path in from anywhere. So such a check passes while users
/// get 403.
fn is_like_a_probe(pod: &Pod, flow: &Flow) -> bool {
    let Some(Check { path: path @ Some(_), .. }) = &flow.check else { return false };
    PodProbe::all_of(pod).any(|probe| probe.port() == Some(flow.port) && probe.path() == *path)
}
