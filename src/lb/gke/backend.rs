//! One port of one Service behind a load balancer, joined with all that bears on its check.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

use super::adoption::{Probed, Readiness, is_helper};
use super::inventory::Inventory;
use super::names::{Health, Identity, Reported};
use super::objects::{
    BackendRef, Class, Frontend, LiveCheck, NetworkPolicy, Protocol, Service, ServicePort,
    Settings, Workload,
};
use super::prediction::Check;
use crate::k8s::Name;
use crate::model::probers::GOOGLE_HC;
use crate::verdict::{Assessment, CheckRow};
use crate::yaml::Port;

pub const NODE_PORTS: RangeInclusive<u16> = 30000..=32767;

#[derive(Debug)]
pub struct Backend<'a> {
    pub service: Name,
    /// By number wherever the Service is known.
    pub port: Port,
    pub is_behind_gateway: bool,
    /// Never empty.
    pub uses: Vec<(&'a Frontend, &'a BackendRef)>,
    /// `None` if the Service or its port is not there.
    pub resolved: Option<Resolved<'a>>,
    /// What GKE wrote on the Ingress.
    pub reported: Option<Reported>,
    /// The verdicts on its pods' logs.
    pub traffic: Vec<Assessment>,
    pub live_check: Option<LiveCheck>,
}

#[derive(Debug)]
pub struct Resolved<'a> {
    pub inventory: &'a Inventory,
    pub service: &'a Service,
    pub port: &'a ServicePort,
    pub is_behind_gateway: bool,
    pub mode: Mode,
    /// Oldest first. Pods where they are known, and otherwise templates.
    pub workloads: Vec<&'a Workload>,
    /// For each workload, the NetworkPolicies that limit what reaches it.
    pub network_policies: Vec<Vec<&'a NetworkPolicy>>,
    pub config: Config<'a>,
    /// A change to its settings would also change a check that needs other ones.
    pub shares_config: bool,
    /// Settings that no Service uses, and that may have been meant for this one.
    pub unattached: Option<&'a Settings>,
    /// Another port of the Service is a backend too.
    pub has_sibling_ports: bool,
    /// What the load balancer speaks to the pods for users' requests.
    pub protocol: Protocol,
    pub readiness: Option<Readiness<'a>>,
}

/// What the load balancer talks to.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Mode {
    /// Pods, through a network endpoint group.
    Neg,
    /// Every node's nodePort.
    InstanceGroup,
    /// GKE may or may not add the NEG annotation when the Service is created.
    Unknown,
}

/// A backend's BackendConfig or HealthCheckPolicy.
#[derive(Debug, Clone)]
pub enum Config<'a> {
    None,
    Found(&'a Settings),
    Missing(Name),
    /// The annotation that would name it cannot be read.
    Unreadable,
}

impl<'a> Backend<'a> {
    pub fn health(&self) -> Option<Health> {
        self.reported.as_ref().map(|reported| reported.health)
    }

    /// Google's checks that the logs show at present.
    pub fn seen_checks(&self) -> impl Iterator<Item = &CheckRow> {
        let rows = self.traffic.iter().flat_map(|assessment| &assessment.checks);
        rows.filter(|row| row.current && *row.prober == GOOGLE_HC)
    }

    /// Whether the check passes, where that is known. The logs are newer than the annotation.
    pub fn passes(&self) -> Option<bool> {
        let in_logs = self.seen_checks().filter_map(|row| row.passing).max();
        let reported = self.health().filter(|&health| health != Health::Unknown);
        let gates = || self.workloads().iter().filter_map(|pod| pod.neg_gate.as_deref());
        let has_timed_out = gates().any(|reason| reason == "LoadBalancerNegTimeout")
            && gates().all(|reason| reason != "LoadBalancerNegReady");
        in_logs
            .or(reported.map(|health| health == Health::Healthy))
            .or(has_timed_out.then_some(false))
    }

    pub fn frontend_names(&self) -> BTreeSet<String> {
        self.uses.iter().map(|(frontend, _)| frontend.object.to_string()).collect()
    }

    pub fn is_regional(&self) -> bool {
        let class_of = |gateway| self.resolved.as_ref()?.inventory.gateway_classes.get(gateway);
        self.uses.iter().any(|(frontend, _)| {
            let mut classes = frontend.gateways().iter().filter_map(class_of);
            frontend.needs_neg()
                || classes.any(|class| class.contains("rilb") || class.contains("regional"))
        })
    }

    pub fn workloads(&self) -> &[&'a Workload] {
        self.resolved.as_ref().map_or(&[], |resolved| &resolved.workloads)
    }

    /// The check that GKE would create now, or `None` if it would create none.
    pub fn check(&self) -> Option<Check> {
        let is_served = |(frontend, reference): &(&Frontend, &BackendRef)| {
            !reference.is_replaced && !matches!(frontend.class, Class::Ignored(_))
        };
        let resolved = self.resolved.as_ref().filter(|_| self.uses.iter().any(is_served))?;
        resolved.is_buildable().then(|| resolved.check())
    }

    /// Whether Google's checks must show in a log that shows the kubelet's probes.
    pub fn expects_checks_in_log(&self) -> bool {
        let is_beside_a_probe = |resolved: &Resolved| {
            let mut probes =
                resolved.workloads.iter().flat_map(|workload| Probed::all_of(workload));
            resolved.may_have_unseen_pods()
                || probes.any(|probed| {
                    probed.http().is_some() && probed.port() == resolved.checked_port()
                })
        };
        // An app can keep a checker out of its log, so Google's own word outweighs silence.
        self.health() != Some(Health::Healthy)
            && self.check().is_some_and(|check| check.path.is_some())
            && self.resolved.as_ref().is_some_and(is_beside_a_probe)
    }

    /// Whether GKE would give this backend's health check that name.
    pub fn has_check_named(&self, name: &str) -> bool {
        let Port::Number(port) = self.port else { return false };
        // Other clusters of the project can have a Service of the same name.
        if let Some(reported) = &self.reported {
            return reported.name == name;
        }
        let node_port = self.resolved.as_ref().and_then(|resolved| resolved.port.node_port);
        match Identity::in_name(name) {
            Some(Identity::NodePort(named)) => !self.is_behind_gateway && node_port == Some(named),
            Some(Identity::Neg { cluster, hash }) => {
                !self.is_behind_gateway
                    && Identity::of_neg(&cluster, &self.service, port)
                        == Identity::Neg { cluster, hash }
            }
            // Gateway's names are not documented, but are seen to hold these parts.
            None => {
                let Name { namespace, name: service } = &self.service;
                let parts = name.splitn(3, '-').nth(2).unwrap_or_default();
                self.is_behind_gateway
                    && parts.starts_with(&format!("{namespace}-{service}-{port}-"))
            }
        }
    }
}

impl<'a> Resolved<'a> {
    pub fn settings(&self) -> Option<&'a Settings> {
        if let Config::Found(settings) = self.config { Some(settings) } else { None }
    }

    /// What the user calls the object that sets the check.
    pub fn settings_kind(&self) -> &'static str {
        if self.is_behind_gateway { "HealthCheckPolicy" } else { "BackendConfig" }
    }

    /// A sentence to add to a message, or nothing.
    pub fn unattached_hint(&self) -> String {
        let Some(Settings { object, .. }) = self.unattached else { return String::new() };
        let state = if self.is_behind_gateway {
            "targets no Service that was seen"
        } else {
            "is named by no Service's annotation"
        };
        format!(". {object} {state}: if it was meant for this one, attach that instead")
    }

    /// The pods that get traffic: one that lacks a named target port is no endpoint.
    pub fn endpoints(&self) -> impl Iterator<Item = &'a Workload> {
        let is_endpoint =
            |pod: &&Workload| !pod.is_gone && pod.spec.port_number(&self.port.target).is_some();
        self.workloads.iter().copied().filter(is_endpoint)
    }

    /// The pods that NetworkPolicies apply to, each with its policies.
    pub fn guarded_pods(&self) -> impl Iterator<Item = (&'a Workload, &[&'a NetworkPolicy])> {
        let all =
            self.workloads.iter().copied().zip(self.network_policies.iter().map(Vec::as_slice));
        all.filter(|(pod, policies)| {
            !(policies.is_empty() || pod.is_gone || pod.spec.uses_host_network)
        })
    }

    /// The number of a Service port's target.
    pub fn pod_port(&self, port: &ServicePort) -> Option<u16> {
        match &port.target {
            Port::Number(number) => Some(*number),
            name => {
                self.workloads.iter().rev().find_map(|workload| workload.spec.port_number(name))
            }
        }
    }

    pub fn serving_port(&self) -> Option<u16> {
        self.pod_port(self.port)
    }

    /// The port that the Service probably means: the only one that is declared, and the one that is probed.
    pub fn likely_target(&self) -> Option<u16> {
        let Port::Number(target) = self.port.target else { return None };
        let probed = self.readiness?.probed;
        let mut declared = probed.workload.spec.ports();
        let (only, None) = (declared.next()?, declared.next()) else { return None };
        let is_probed_at_target =
            Probed::all_of(probed.workload).any(|other| other.port() == Some(target));
        let is_for_management = ["health", "metric", "admin", "manage", "status", "probe"]
            .iter()
            .any(|word| only.name.contains(word));
        let mut containers = probed.workload.spec.containers.iter();
        let may_be_served_unlisted =
            containers.any(|other| other.ports.is_empty() && !is_helper(probed.workload, other));
        let is_likely = only.number != target
            && !may_be_served_unlisted
            && probed.port() == Some(only.number)
            && !is_probed_at_target
            && !is_for_management
            && self.service.ports.len() == 1
            && self.fixed_port().is_none();
        is_likely.then_some(only.number)
    }

    pub fn fixed_port(&self) -> Option<u16> {
        self.settings()?.overrides.port
    }

    /// The pod's port that checks arrive on.
    pub fn checked_port(&self) -> Option<u16> {
        let Some(fixed) = self.fixed_port() else { return self.serving_port() };
        if self.mode == Mode::Neg || (self.mode == Mode::Unknown && !NODE_PORTS.contains(&fixed)) {
            return Some(fixed);
        }
        self.pod_port(self.service.ports.iter().find(|port| port.node_port == Some(fixed))?)
    }

    pub fn checks_serving_port(&self) -> bool {
        self.checked_port() == self.serving_port()
    }
}
