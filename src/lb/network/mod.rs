//! Whether the cluster's policies let the checks and users' requests reach the pods.
//!
//! A port-forward passes by all of these, so asking the pods cannot show them.

mod cilium;
mod istio;
mod linkerd;
mod policy;
mod sidecar;

use std::collections::BTreeSet;
use std::net::IpAddr;
use std::sync::Arc;

use ipnet::IpNet;

use super::{BackendModel, ControllerInfo, Fix, Prediction, Spot, Target, TargetMode};
use crate::k8s::network_policy::Block;
use crate::k8s::resource::NETWORK_POLICIES;
use crate::k8s::{Pod, Resource, Store};
use crate::model::check::Check;
use crate::model::phrases::joined;
use crate::model::probers::Prober;
use crate::model::protocol::Protocol;
use crate::yaml::Node;

pub use istio::has_istio;
pub use policy::PolicyBlock;
pub use sidecar::Sidecar;

/// What stands between a load balancer and a backend's pods.
#[derive(Debug, Default)]
pub struct Network<'a> {
    pub policy: Option<PolicyBlock<'a>>,
    pub mesh: Option<MeshBlock>,
    /// Why some policy could not be judged, as the end of a sentence.
    pub open_question: Option<String>,
}

/// The connections of the checks, or of users' requests.
#[derive(Debug, Clone)]
pub struct Flow {
    pub port: u16,
    pub senders: Senders,
    /// `None` for users' requests.
    pub check: Option<Check>,
}

/// Where a flow comes from.
#[derive(Debug, Clone, Copy)]
pub enum Senders {
    /// The published ranges of this checker.
    Ranges(&'static Prober),
    /// The nodes, which pass on what came from this checker's ranges.
    Nodes(&'static Prober),
    /// The proxies of a regional load balancer, whose checks come from this checker's ranges.
    ProxySubnet(&'static Prober),
    /// A proxy somewhere in the private network.
    Private,
    /// A layer-4 balancer, which can pass the client's own address on.
    Clients,
}

/// A mesh's policy that refuses a flow.
#[derive(Debug)]
pub struct MeshBlock {
    pub flow: Flow,
    pub reason: &'static str,
    pub at: Spot,
    /// What the policy does, as a sentence with no full stop.
    pub message: String,
    pub fix: Fix,
}

/// What one mesh does with one flow.
enum Admission {
    Admitted,
    Blocked(Box<MeshBlock>),
    Unknown(String),
}

/// Whether a policy's condition holds for a flow. The lesser of two is their "and".
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Match {
    No,
    Maybe,
    Yes,
}

/// The kinds that can hold a policy for this pod, each with the namespace to look in.
pub fn resources_for(store: &Store, pod: &Pod) -> Vec<(&'static Resource, Option<String>)> {
    let own = Some(pod.object.name.namespace.clone());
    let mut resources = vec![(&cilium::POLICIES, own.clone()), (&cilium::CLUSTER_POLICIES, None)];
    if istio::is_meshed(store, pod) {
        for resource in istio::RESOURCES {
            resources.extend([
                (resource, own.clone()),
                (resource, Some(istio::ROOT_NAMESPACE.to_owned())),
            ]);
        }
    }
    if linkerd::is_meshed(store, pod) {
        resources.push((&linkerd::SERVERS, own));
    }
    resources
}

/// The namespace whose policies of this kind hold for the whole mesh.
pub fn mesh_wide_namespace(resource: &Resource) -> Option<&'static str> {
    istio::RESOURCES.contains(&resource).then_some(istio::ROOT_NAMESPACE)
}

/// Every kind that can hold a mesh's policy.
pub static MESH_RESOURCES: [&Resource; 5] = [
    &istio::PEER_AUTHENTICATIONS,
    &istio::AUTHORIZATION_POLICIES,
    &linkerd::SERVERS,
    &cilium::POLICIES,
    &cilium::CLUSTER_POLICIES,
];

impl<'a> Network<'a> {
    pub fn of(model: &dyn BackendModel<'a>, info: &ControllerInfo, is_regional: bool) -> Self {
        let prediction = model.prediction();
        let target = prediction.target;
        let mut network = Self::default();
        if !prediction.is_created {
            return network;
        }
        // Replicas share their labels, so one pod of each template speaks for the rest.
        let mut pods = Vec::from_iter(target.endpoints().filter(|pod| !pod.spec.uses_host_network));
        pods.dedup_by(|one, other| Arc::ptr_eq(&one.spec, &other.spec));

        for flow in flows(prediction, info, is_regional) {
            network.policy = network.policy.or_else(|| policy::block(target, &flow));
            for pod in &pods {
                for admission in [istio::admission, linkerd::admission, cilium::admission] {
                    match admission(target, pod, &flow) {
                        Admission::Admitted => {}
                        Admission::Blocked(block) => network.mesh = network.mesh.or(Some(*block)),
                        Admission::Unknown(why) => {
                            network.open_question = network.open_question.or(Some(why))
                        }
                    }
                }
            }
        }
        if target.store.coverage.is_refused(&NETWORK_POLICIES, target.namespace()) {
            network.open_question = Some("the NetworkPolicies could not be read".to_owned());
        }
        network
    }
}

fn flows(prediction: &Prediction<'_>, info: &ControllerInfo, is_regional: bool) -> Vec<Flow> {
    let service = prediction.target.service;
    // A cluster that enforces policies adds no NEG by itself, so an unknown mode is that of nodes.
    let is_through_nodes = prediction.mode != TargetMode::Pods && service.has_node_ports();
    let senders = match info.sends_from_ranges {
        true if is_through_nodes && !service.has_local_traffic_policy => {
            Senders::Nodes(info.prober)
        }
        true => Senders::Ranges(info.prober),
        false if prediction.traffic_protocol == Protocol::Tcp => Senders::Clients,
        false => Senders::Private,
    };
    let mut flows = Vec::new();
    if let Some(port) = prediction.checked_port()
        && prediction.checks_pods
        && prediction.can_be_judged
    {
        flows.push(Flow { port, senders, check: Some(prediction.check.clone()) });
    }
    // A regional load balancer's proxies have addresses in the user's own network.
    let senders = if is_regional { Senders::ProxySubnet(info.prober) } else { senders };
    flows.extend(prediction.target.serving_port().map(|port| Flow { port, senders, check: None }));
    flows
}

impl Flow {
    /// "the checks" or "users' requests".
    pub fn name(&self) -> &'static str {
        if self.check.is_some() { "the checks" } else { "users' requests" }
    }

    /// The ports that a fix must open. Users' requests mostly meet the policy that the checks do.
    fn ports_to_open(&self, target: &Target<'_>) -> BTreeSet<u16> {
        [self.port].into_iter().chain(target.serving_port()).collect()
    }

    /// The same as "port 8080" or "ports 8080 and 9000".
    fn ports_in_words(&self, target: &Target<'_>) -> String {
        let ports = self.ports_to_open(target);
        format!("port{} {}", if ports.len() > 1 { "s" } else { "" }, joined(ports, " and "))
    }
}

impl Senders {
    /// The ranges that a new policy should admit.
    pub fn ranges(self) -> Vec<String> {
        match self {
            Self::Ranges(checker) | Self::Nodes(checker) => {
                checker.ipv4_ranges().map(|range| range.to_string()).collect()
            }
            Self::ProxySubnet(_) | Self::Private | Self::Clients => {
                ["10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16"].map(str::to_owned).into()
            }
        }
    }

    /// The ranges that hold the addresses which the pods see, as long as nothing else changes.
    fn seen_ranges(self) -> Vec<String> {
        match self {
            Self::Ranges(_) => self.ranges(),
            Self::Nodes(_) | Self::ProxySubnet(_) | Self::Private => Self::Private.ranges(),
            Self::Clients => vec!["0.0.0.0/0".to_owned()],
        }
    }

    /// Adds a caution to a fix that admits more than the load balancer by [`Self::seen_ranges`].
    fn with_caution(self, fix: Fix) -> Fix {
        let wanted = match self {
            Self::Ranges(_) => return fix,
            Self::Nodes(_) => "the nodes' subnet",
            Self::ProxySubnet(_) => "your proxy-only subnet",
            Self::Private => "the load balancer's subnets",
            Self::Clients => "those of your clients and nodes",
        };
        fix.caution(format!("Those ranges hold other pods too: narrow them to {wanted}."))
    }

    /// Whether these blocks of addresses hold the senders.
    fn are_in<'b>(self, blocks: impl IntoIterator<Item = &'b Block>) -> Match {
        let mut blocks = blocks.into_iter();
        match self {
            Self::Ranges(checker) => {
                // Checks come from the first range, and users' requests from either.
                let Some(needed) = checker.ipv4_ranges().next() else { return Match::Maybe };
                let overlaps = |range: &IpNet| range.contains(&needed) || needed.contains(range);
                let whole = blocks.filter(|block| !block.except.iter().any(overlaps));
                let ranges = IpNet::aggregate(&whole.map(|block| block.range).collect());
                Match::from(ranges.iter().any(|range| range.contains(&needed)))
            }
            // Their addresses are not known, so any range that is not the checker's may hold them.
            Self::Nodes(checker) | Self::ProxySubnet(checker) => {
                let is_checkers =
                    |block: &Block| checker.ipv4_ranges().any(|own| own.contains(&block.range));
                Match::from(blocks.any(|block| block.range.addr().is_ipv4() && !is_checkers(block)))
                    .min(Match::Maybe)
            }
            Self::Private | Self::Clients => Match::from(blocks.next().is_some()).min(Match::Maybe),
        }
    }

    /// The same for a mesh's ranges: each is an address, a range, or a `cidr` with its `except`.
    fn are_among<'b>(self, written: impl IntoIterator<Item = &'b Node>) -> Match {
        let range_of = |node: &Node| {
            let text = node.as_str()?;
            text.parse().ok().or_else(|| text.parse::<IpAddr>().ok().map(IpNet::from))
        };
        let block_of = |node: &Node| {
            let except = node["except"].items().iter().filter_map(range_of).collect();
            Some(Block { range: range_of(node).or_else(|| range_of(&node["cidr"]))?, except })
        };
        let blocks = Vec::from_iter(written.into_iter().filter_map(block_of));
        let is_everyone =
            |block: &Block| block.range == IpNet::default() && block.except.is_empty();
        if blocks.iter().any(is_everyone) { Match::Yes } else { self.are_in(&blocks) }
    }
}

impl From<bool> for Match {
    fn from(holds: bool) -> Self {
        if holds { Self::Yes } else { Self::No }
    }
}

impl Match {
    fn not(self) -> Self {
        match self {
            Self::No => Self::Yes,
            Self::Maybe => Self::Maybe,
            Self::Yes => Self::No,
        }
    }

    fn any(matches: impl IntoIterator<Item = Self>) -> Self {
        matches.into_iter().max().unwrap_or(Self::No)
    }
}

/// Whether an annotation's list of ports and ranges, such as `80,8000-8100`, holds a port.
fn lists_port(list: &str, port: u16) -> bool {
    list.split(',').any(|entry| {
        let (first, last) = entry.split_once('-').unwrap_or((entry, entry));
        let range = first.trim().parse().ok().zip(last.trim().parse().ok());
        range.is_some_and(|(first, last)| (first..=last).contains(&port))
    })
}

fn unreadable(resource: &Resource, namespace: &str) -> Admission {
    Admission::Unknown(format!("the {} of {namespace} could not be read", resource.plural))
}
