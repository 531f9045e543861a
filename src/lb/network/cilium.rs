//! CiliumNetworkPolicy, and its form for the whole cluster. To Cilium, a load balancer is `world`.

use super::{Admission, Flow, Match, MeshBlock, Senders, policy, unreadable};
use crate::k8s::resource::NAMESPACES;
use crate::k8s::{Labels, Object, Pod, Resource, Selector, Store};
use crate::lb::{Fix, Spot, Target};
use crate::yaml::{Node, Port};

pub static POLICIES: Resource = Resource::namespaced(
    "CiliumNetworkPolicy",
    "cilium.io/v2",
    "ciliumnetworkpolicies",
    "one may be blocking the checks",
);
pub static CLUSTER_POLICIES: Resource = Resource::of_cluster(
    "CiliumClusterwideNetworkPolicy",
    "cilium.io/v2",
    "ciliumclusterwidenetworkpolicies",
    "one may be blocking the checks",
);

const NAMESPACE_LABEL: &str = "io.kubernetes.pod.namespace";
/// Cilium gives a pod further labels, for its ServiceAccount, its cluster and its namespace's labels.
const ADDED_LABELS: &str = "io.cilium.k8s.";
const LABELS_OF_NAMESPACE: &str = "io.cilium.k8s.namespace.labels.";

/// One spec of a policy, which can have several.
struct Spec<'a> {
    policy: &'a Object,
    tree: &'a Node,
    selects_pod: Match,
}

pub(super) fn admission(target: &Target<'_>, pod: &Pod, flow: &Flow) -> Admission {
    let specs = specs_for(target, pod);
    let block = |policy: &Object, spec: &Node, message: String, fix: Fix| {
        let at = Spot::new(policy, spec.line);
        Admission::Blocked(Box::new(MeshBlock {
            flow: flow.clone(),
            reason: "cilium",
            at,
            message,
            fix,
        }))
    };
    let (name, port) = (flow.name(), flow.port);
    let ranges = flow.senders.seen_ranges().join(", ");
    let denials =
        specs.iter().map(|spec| (spec.matches("ingressDeny", pod, flow), spec.policy, spec.tree));
    match denials.max_by_key(|(matched, ..)| *matched) {
        Some((Match::Yes, policy, spec)) => {
            let fix = Fix::saying(format!("Leave {ranges} out of its `ingressDeny`."));
            return block(
                policy,
                spec,
                format!("{} denies {name} on port {port}", name_of(policy)),
                fix,
            );
        }
        Some((Match::Maybe, policy, _)) => {
            return Admission::Unknown(format!("what {} denies cannot be judged", name_of(policy)));
        }
        _ => {}
    }

    let is_admitted_by_kubernetes = || {
        let mut guarded = target.guarded_pods();
        guarded.any(|(other, policies)| {
            std::ptr::eq(other, pod) && policy::admits(pod, policies, flow)
        })
    };
    let allowed = allowance(target, pod, flow);
    let isolating = if specs.is_empty() || allowed == Match::Yes || is_admitted_by_kubernetes() {
        None
    } else {
        specs.iter().find(|spec| denies_by_default(spec.tree))
    };
    if isolating.is_some()
        && let Some(unsure) = specs.iter().find(|spec| spec.selects_pod == Match::Maybe)
    {
        let name = name_of(unsure.policy);
        return Admission::Unknown(format!("which pods {name} selects cannot be judged"));
    }
    if let Some(&Spec { policy, tree: spec, .. }) = isolating
        && allowed == Match::No
    {
        let source = match flow.senders {
            Senders::Nodes(_) => "`fromEntities: [remote-node]`".to_owned(),
            _ => format!("`fromCIDR` for {ranges}"),
        };
        let ports = flow.ports_in_words(target);
        let fix = Fix::saying(format!("Add an `ingress` rule for {ports}, with {source}."));
        let policy_name = name_of(policy);
        return block(
            policy,
            spec,
            format!(
                "neither {policy_name} nor any other policy of the pods admits {name} to port {port}"
            ),
            fix,
        );
    }
    let coverage = &target.store.coverage;
    match [&POLICIES, &CLUSTER_POLICIES]
        .into_iter()
        .find(|it| coverage.is_refused(it, target.namespace()))
    {
        Some(resource) => unreadable(resource, target.namespace()),
        None => Admission::Admitted,
    }
}

/// A policy of the whole cluster has no namespace to name.
fn name_of(policy: &Object) -> String {
    if policy.kind == CLUSTER_POLICIES.kind {
        format!("{} {}", policy.kind, policy.name.name)
    } else {
        policy.to_string()
    }
}

/// Whether some rule of Cilium's lets a flow in.
pub(super) fn allowance(target: &Target<'_>, pod: &Pod, flow: &Flow) -> Match {
    Match::any(specs_for(target, pod).iter().map(|spec| spec.matches("ingress", pod, flow)))
}

/// The specs that select a pod, or may.
fn specs_for<'a>(target: &Target<'a>, pod: &Pod) -> Vec<Spec<'a>> {
    let store = target.store;
    let of_cluster = store.objects(CLUSTER_POLICIES.group(), CLUSTER_POLICIES.kind);
    let mut selecting = Vec::new();
    for policy in store.objects_in(&POLICIES, target.namespace()).chain(of_cluster) {
        for tree in [&policy.tree["spec"]].into_iter().chain(policy.tree["specs"].items()) {
            let selects_pod = selects(store, &tree["endpointSelector"], pod);
            if selects_pod != Match::No {
                selecting.push(Spec { policy, tree, selects_pod });
            }
        }
    }
    selecting
}

/// Cilium's labels have a source before their name, and the namespace is one of them.
fn selects(store: &Store, written: &Node, pod: &Pod) -> Match {
    let (true, Ok(mut selector)) = (written.is_map(), Selector::read(written)) else {
        return Match::No;
    };
    let mut labels = Labels::new();
    let mut add = |key: &str, value: &str| {
        let keys = ["", "k8s:", "any:"].map(|source| format!("{source}{key}"));
        labels.extend(keys.map(|key| (key, value.to_owned())));
    };
    pod.spec.labels.iter().for_each(|(key, value)| add(key, value));
    add(NAMESPACE_LABEL, &pod.object.name.namespace);
    let namespace = store.cluster_object(&NAMESPACES, &pod.object.name.namespace);
    for (key, value) in namespace.iter().flat_map(|it| it.tree["metadata"]["labels"].entries()) {
        add(&format!("{LABELS_OF_NAMESPACE}{key}"), &value.text());
    }

    let is_known = |key: &str| {
        !key.contains(ADDED_LABELS) || key.contains(LABELS_OF_NAMESPACE) && namespace.is_some()
    };
    let whole = selector.clone();
    selector.match_labels.retain(|key, _| is_known(key));
    selector.match_expressions.retain(|expression| is_known(&expression.key));
    let at_most = if selector == whole { Match::Yes } else { Match::Maybe };
    Match::from(selector.matches(&labels)).min(at_most)
}

fn denies_by_default(spec: &Node) -> bool {
    let has_rules = !spec["ingress"].items().is_empty() || !spec["ingressDeny"].items().is_empty();
    has_rules && spec["enableDefaultDeny"]["ingress"].to_json() != false
}

impl Spec<'_> {
    /// Whether some rule in one of its lists holds for a flow to the pod.
    fn matches(&self, list: &str, pod: &Pod, flow: &Flow) -> Match {
        let holds = |rule| has_port(rule, pod, flow.port).min(has_senders(rule, flow));
        Match::any(self.tree[list].items().iter().map(holds)).min(self.selects_pod)
    }
}

fn has_port(rule: &Node, pod: &Pod, port: u16) -> Match {
    let is_port = |entry: &Node| {
        let written = entry["port"].text();
        let first = written.parse().ok().or_else(|| pod.spec.port_number(&Port::Name(written)));
        let last = entry.port_number("endPort").ok().flatten().or(first);
        let is_tcp = entry["protocol"].as_str().is_none_or(|name| matches!(name, "TCP" | "ANY"));
        is_tcp
            && first
                .zip(last)
                .is_some_and(|(first, last)| first == 0 || (first..=last).contains(&port))
    };
    let groups = rule["toPorts"].items();
    Match::from(
        groups.is_empty() || groups.iter().flat_map(|group| group["ports"].items()).any(is_port),
    )
}

fn has_senders(rule: &Node, flow: &Flow) -> Match {
    // A rule with ports and no source admits anyone to them, and an empty rule nobody.
    if !rule.entries().any(|(key, _)| key.starts_with("from")) {
        return Match::from(!rule["toPorts"].items().is_empty());
    }
    let has_entity = |wanted: &[&str]| {
        Match::from(
            rule["fromEntities"].items().iter().any(|it| wanted.contains(&it.text().as_str())),
        )
    };
    if matches!(flow.senders, Senders::Nodes(_)) {
        // Ranges of addresses do not match nodes.
        return has_entity(&["all", "cluster", "remote-node"])
            .max(Match::from(!rule["fromNodes"].is_null()).min(Match::Maybe));
    }
    let sets = rule["fromCIDRSet"].items();
    let has_group = Match::from(sets.iter().any(|set| set["cidr"].is_null())).min(Match::Maybe);
    let ranges = rule["fromCIDR"].items().iter().chain(sets);
    has_entity(&["all", "world", "world-ipv4"]).max(flow.senders.are_among(ranges)).max(has_group)
}
