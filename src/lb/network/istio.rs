//! Istio's PeerAuthentication and AuthorizationPolicy, with sidecars or in ambient mode.
//!
//! A load balancer is outside the mesh, so it speaks no mutual TLS and has no identity.

use serde_json::json;

use super::{Admission, Flow, Match, MeshBlock, lists_port, unreadable};
use crate::k8s::conventions::parse_boolean;
use crate::k8s::pod_spec::labels_of;
use crate::k8s::{Labels, Object, Pod, Resource, Store};
use crate::lb::fixes::new_object;
use crate::lb::{Fix, Spot, Step, Target};
use crate::model::check::Check;
use crate::model::protocol::Protocol;
use crate::yaml::Node;

pub static PEER_AUTHENTICATIONS: Resource = Resource::namespaced(
    "PeerAuthentication",
    "security.istio.io/v1",
    "peerauthentications",
    "Istio may refuse the load balancer",
);
pub static AUTHORIZATION_POLICIES: Resource = Resource::namespaced(
    "AuthorizationPolicy",
    "security.istio.io/v1",
    "authorizationpolicies",
    "Istio may refuse the load balancer",
);
pub static RESOURCES: [&Resource; 2] = [&PEER_AUTHENTICATIONS, &AUTHORIZATION_POLICIES];

/// Its policies hold for the whole mesh. An installation can choose another, which no object shows.
pub const ROOT_NAMESPACE: &str = "istio-system";

/// The proxy's own ports, which no policy covers.
const BYPASSED_PORTS: [u16; 3] = [15020, 15021, 15090];

/// Whether Istio injects its sidecar into this pod.
pub fn has_istio(store: &Store, pod: &Pod) -> bool {
    const INJECT: &str = "sidecar.istio.io/inject";
    let of_namespace = |key| store.namespace_label(&pod.object.name.namespace, key);
    let wish = pod.spec.labels.get(INJECT).or(pod.spec.annotations.get(INJECT)).map(String::as_str);
    let is_refused = wish == Some("false") || of_namespace("istio-injection") == Some("disabled");
    let is_wanted = wish == Some("true")
        || pod.spec.labels.contains_key("istio.io/rev")
        || of_namespace("istio-injection") == Some("enabled")
        || of_namespace("istio.io/rev").is_some();
    is_wanted && !is_refused && !pod.spec.uses_host_network
}

pub(super) fn is_meshed(store: &Store, pod: &Pod) -> bool {
    has_sidecar(store, pod) || is_ambient(store, pod)
}

/// A gateway has nothing but its proxy, and takes requests from outside by design.
pub(super) fn has_sidecar(store: &Store, pod: &Pod) -> bool {
    let containers = &pod.spec.containers;
    let has_proxy = containers.iter().any(|container| container.name == "istio-proxy");
    if has_proxy { containers.len() > 1 } else { pod.is_editable() && has_istio(store, pod) }
}

fn is_ambient(store: &Store, pod: &Pod) -> bool {
    const MODE: &str = "istio.io/dataplane-mode";
    let annotation = |key| pod.spec.annotations.get(key).map(String::as_str);
    let mode = || {
        pod.spec
            .labels
            .get(MODE)
            .map(String::as_str)
            .or(store.namespace_label(&pod.object.name.namespace, MODE))
    };
    let is_enrolled = annotation("ambient.istio.io/redirection") == Some("enabled")
        || (pod.is_editable() && mode() == Some("ambient"));
    is_enrolled && annotation("ambient.istio.io/bypass-inbound-capture") != Some("true")
}

pub(super) fn admission(target: &Target<'_>, pod: &Pod, flow: &Flow) -> Admission {
    let store = target.store;
    // The sidecar itself accepts a connection, which is all that a TCP check asks for.
    let only_connects = flow.check.as_ref().is_some_and(|check| check.protocol == Protocol::Tcp);
    let passes_sidecar = only_connects || bypasses_sidecar(pod, flow.port);
    if !is_meshed(store, pod) || (has_sidecar(store, pod) && passes_sidecar) {
        return Admission::Admitted;
    }
    if let Some(policy) = strict_policy(store, pod, flow.port) {
        return Admission::Blocked(Box::new(strict_block(target, pod, policy, flow)));
    }
    match authorization(target, pod, flow) {
        Admission::Admitted => {}
        other => return other,
    }
    for namespace in [target.namespace(), ROOT_NAMESPACE] {
        if let Some(resource) = RESOURCES.iter().find(|it| store.coverage.is_refused(it, namespace))
        {
            return unreadable(resource, namespace);
        }
    }
    Admission::Admitted
}

pub(super) fn bypasses_sidecar(pod: &Pod, port: u16) -> bool {
    let annotation = |key| pod.spec.annotations.get(key);
    let is_left_out = |list: &String| list.trim() != "*" && !lists_port(list, port);
    BYPASSED_PORTS.contains(&port)
        || annotation("traffic.sidecar.istio.io/excludeInboundPorts")
            .is_some_and(|list| lists_port(list, port))
        || annotation("traffic.sidecar.istio.io/includeInboundPorts").is_some_and(is_left_out)
}

fn selector_of(policy: &Object) -> Labels {
    labels_of(&policy.tree["spec"]["selector"]["matchLabels"])
}

/// Of the PeerAuthentications with the same reach, only the oldest counts.
fn oldest<'a>(
    store: &'a Store,
    namespace: &str,
    has_reach: impl Fn(&Labels) -> bool,
) -> Option<&'a Object> {
    let policies = store.objects_in(&PEER_AUTHENTICATIONS, namespace);
    policies
        .filter(|policy| has_reach(&selector_of(policy)))
        .min_by_key(|policy| policy.tree["metadata"]["creationTimestamp"].text())
}

fn workload_policy<'a>(store: &'a Store, pod: &Pod) -> Option<&'a Object> {
    let namespace = &pod.object.name.namespace;
    oldest(store, namespace, |selector| !selector.is_empty() && pod.has_labels(selector))
}

/// The policy that makes a port strict. A mode that is not set is inherited: by the port from the
/// workload, then from the namespace, and then from the mesh.
fn strict_policy<'a>(store: &'a Store, pod: &Pod, port: u16) -> Option<&'a Object> {
    let of_whole = |namespace| oldest(store, namespace, Labels::is_empty);
    let of_workload = workload_policy(store, pod);
    let of_port = of_workload
        .map(|policy| (policy, &policy.tree["spec"]["portLevelMtls"][&port.to_string()]));
    let wider = [of_workload, of_whole(&pod.object.name.namespace), of_whole(ROOT_NAMESPACE)];
    let wider = wider.into_iter().flatten().map(|policy| (policy, &policy.tree["spec"]["mtls"]));
    let mut modes = of_port
        .into_iter()
        .chain(wider)
        .filter_map(|(policy, mtls)| Some((policy, mtls["mode"].as_str()?)));
    let (policy, mode) = modes.find(|(_, mode)| *mode != "UNSET")?;
    (mode == "STRICT").then_some(policy)
}

/// The change takes protection away, so it is shown for the user to decide on, and is no edit.
fn strict_block(target: &Target<'_>, pod: &Pod, policy: &Object, flow: &Flow) -> MeshBlock {
    let ports = flow.ports_to_open(target).into_iter();
    let permissive = serde_json::Map::from_iter(
        ports.map(|port| (port.to_string(), json!({"mode": "PERMISSIVE"}))),
    );
    let mut fix = Fix::saying(format!(
        "Send the load balancer to an Istio gateway, and check that on port 15021. Or let callers \
         outside the mesh in without mTLS, on {} alone:",
        flow.ports_in_words(target)
    ));
    if let Some(own) = workload_policy(target.store, pod) {
        // Of two policies for one workload only the oldest counts, so a second would do nothing.
        let patch = json!({"spec": {"portLevelMtls": permissive}}).to_string();
        fix = fix.kubectl(
            own,
            &["patch", "peerauthentication", &own.name.name, "--type=merge", "-p", &patch],
        );
    } else {
        let service = &target.service.object;
        let spec = json!({
            "selector": {"matchLabels": target.service.selector},
            "portLevelMtls": permissive,
        });
        let name = format!("{}-load-balancer", service.name.name);
        let exception = new_object(
            PEER_AUTHENTICATIONS.api_version,
            PEER_AUTHENTICATIONS.kind,
            &name,
            service,
            spec,
        );
        fix = fix.then(Step::Apply(exception.tree.clone()));
    }
    MeshBlock {
        flow: flow.clone(),
        reason: "strict-mtls",
        at: Spot::new(policy, policy.tree["spec"].line),
        message: format!(
            "{policy} demands mTLS on port {}, which the load balancer does not speak",
            flow.port
        ),
        fix: fix.say(
            "Checking port 15020 is no fix: the backend would turn healthy, and users \
            would still get 502.",
        ),
    }
}

/// CUSTOM comes first, then DENY, and then ALLOW. Once any ALLOW policy selects a pod, what matches
/// none is denied.
fn authorization(target: &Target<'_>, pod: &Pod, flow: &Flow) -> Admission {
    let applies = |policy: &&Object| {
        let spec = &policy.tree["spec"];
        // A policy for a gateway or a waypoint does not see what goes straight to the pod.
        spec["targetRef"].is_null()
            && spec["targetRefs"].is_null()
            && parse_boolean(&policy.annotations()["istio.io/dry-run"].text()) != Some(true)
            && pod.has_labels(&selector_of(policy))
    };
    let in_namespace = |namespace| target.store.objects_in(&AUTHORIZATION_POLICIES, namespace);
    let policies = Vec::from_iter(
        in_namespace(target.namespace()).chain(in_namespace(ROOT_NAMESPACE)).filter(applies),
    );
    let best_match = |action: &str| {
        let of_action = policies
            .iter()
            .filter(|it| it.tree["spec"]["action"].as_str().unwrap_or("ALLOW") == action);
        of_action.map(|&policy| (matches(policy, flow), policy)).max_by_key(|(matched, _)| *matched)
    };
    // A policy that turns some users away, by their token or their path, is meant to.
    let in_doubt = |policy: &Object| match flow.check {
        Some(_) => {
            Admission::Unknown(format!("whether {policy} admits the checks cannot be judged"))
        }
        None => Admission::Admitted,
    };
    match (best_match("CUSTOM"), best_match("DENY"), best_match("ALLOW")) {
        (_, Some((Match::Yes, policy)), _) => denial(target, policy, flow, true),
        (_, _, Some((Match::No, policy))) => denial(target, policy, flow, false),
        (Some((Match::Yes | Match::Maybe, policy)), ..)
        | (_, Some((Match::Maybe, policy)), _)
        | (_, _, Some((Match::Maybe, policy))) => in_doubt(policy),
        _ => Admission::Admitted,
    }
}

fn denial(target: &Target<'_>, policy: &Object, flow: &Flow, is_explicit: bool) -> Admission {
    let (name, port) = (flow.name(), flow.port);
    let (message, fix) = if is_explicit {
        let ranges = flow.senders.seen_ranges().join(", ");
        let fix = Fix::saying(format!(
            "Exempt the load balancer from that rule, with `notIpBlocks` for {ranges}."
        ));
        (format!("{policy} denies {name} on port {port}"), fix)
    } else {
        let service = &target.service.object;
        let ports = Vec::from_iter(flow.ports_to_open(target).iter().map(u16::to_string));
        let rule = json!({
            "from": [{"source": {"ipBlocks": flow.senders.seen_ranges()}}],
            "to": [{"operation": {"ports": ports}}],
        });
        // On a pod that no ALLOW policy selects yet, this one would deny every other caller.
        let mut labels = selector_of(policy);
        labels.extend(target.service.selector.clone());
        let spec = json!({
            "selector": {"matchLabels": labels},
            "action": "ALLOW",
            "rules": [rule],
        });
        let new_name = format!("{}-load-balancer", service.name.name);
        let allowance = new_object(
            AUTHORIZATION_POLICIES.api_version,
            AUTHORIZATION_POLICIES.kind,
            &new_name,
            service,
            spec,
        );
        let fix = Fix::saying(
            "If whoever reaches the load balancer may reach the app, allow its \
                addresses:",
        );
        (
            format!(
                "neither {policy} nor any other policy of the pods allows {name} on port {port}"
            ),
            fix.then(Step::Apply(allowance.tree.clone())),
        )
    };
    let at = Spot::new(policy, policy.tree["spec"].line);
    Admission::Blocked(Box::new(MeshBlock {
        flow: flow.clone(),
        reason: "authorization",
        at,
        message,
        fix: flow.senders.with_caution(fix),
    }))
}

fn matches(policy: &Object, flow: &Flow) -> Match {
    let any_of = |list: &Node, key: &str, test: fn(&Node, &Flow) -> Match| match list.items() {
        [] => Match::Yes,
        items => Match::any(items.iter().map(|item| test(&item[key], flow))),
    };
    Match::any(policy.tree["spec"]["rules"].items().iter().map(|rule| {
        let conditions = if rule["when"].items().is_empty() { Match::Yes } else { Match::Maybe };
        any_of(&rule["from"], "source", matches_source)
            .min(any_of(&rule["to"], "operation", matches_operation))
            .min(conditions)
    }))
}

fn matches_source(source: &Node, flow: &Flow) -> Match {
    // A user may bring a token and has an address of their own. A check has neither.
    let of_user = |for_check| if flow.check.is_some() { for_check } else { Match::Maybe };
    every_field(source, |field, values| match field {
        "principals" | "namespaces" | "serviceaccounts" | "trustdomains" => Match::No,
        "requestprincipals" => of_user(Match::No),
        "ipblocks" => flow.senders.are_among(values),
        "remoteipblocks" => of_user(flow.senders.are_among(values)),
        _ => Match::Maybe,
    })
}

fn matches_operation(operation: &Node, flow: &Flow) -> Match {
    every_field(operation, |field, values| {
        let lists = |text: &str| {
            Match::any(values.iter().map(|pattern| matches_text(&pattern.text(), text)))
        };
        match (field, &flow.check) {
            ("ports", _) => lists(&flow.port.to_string()),
            ("methods", Some(Check { path: Some(_), .. })) => lists("GET"),
            ("paths", Some(Check { path: Some(path), .. })) => lists(path.as_str()),
            ("hosts", Some(Check { path: Some(_), host, .. })) => {
                lists(host.as_deref().unwrap_or("0.0.0.0"))
            }
            _ => Match::Maybe,
        }
    })
}

/// All fields must match, and one whose name starts with `not` must not. `test` gets the name in
/// lower case, without that.
fn every_field(mapping: &Node, test: impl Fn(&str, &[Node]) -> Match) -> Match {
    let fields = mapping.entries().filter(|(_, values)| !values.items().is_empty());
    let results = fields.map(|(key, values)| {
        let key = key.to_ascii_lowercase();
        match key.strip_prefix("not") {
            Some(field) => test(field, values.items()).not(),
            None => test(&key, values.items()),
        }
    });
    results.min().unwrap_or(Match::Yes)
}

fn matches_text(pattern: &str, text: &str) -> Match {
    match (pattern.strip_prefix('*'), pattern.strip_suffix('*')) {
        _ if pattern.contains('{') => Match::Maybe,
        (Some(end), _) => text.ends_with(end).into(),
        (_, Some(start)) => text.starts_with(start).into(),
        _ => (pattern == text).into(),
    }
}
