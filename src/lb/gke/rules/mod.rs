//! The rules, a file for each kind of mistake.

mod annotations;
mod evidence;
mod frontend;
mod missing;
mod network;
mod path;
mod port;
mod protocol;
mod selector;
mod settings;
mod stale;
mod unexplained;

use std::collections::{HashMap, HashSet};

pub use frontend::problems as of_frontend;

use super::annotations::BACKEND_CONFIG;
use super::backend::{Backend, Config, Resolved};
use super::fixes::Kubectl;
use super::inventory::Inventory;
use super::objects::Settings;
use super::problem::Problem;
use super::topology::Topology;
use crate::k8s::Name;
use crate::model::observation::RequestPath;

const STOPS_SYNC: &str = "GKE then stops syncing the whole Ingress";

/// What a rule may need to know beyond its own backend.
pub struct Context<'a> {
    inventory: &'a Inventory,
    kubectl: &'a Kubectl,
    node_ports: HashSet<u16>,
    /// For each Service's name, a namespace that has one.
    service_homes: HashMap<&'a str, &'a str>,
    /// The Services that a HealthCheckPolicy is for.
    policy_targets: HashSet<Name>,
    /// For each workload, the paths that its backends are predicted to be checked on.
    paths_at: &'a HashMap<&'a Name, Vec<RequestPath>>,
}

impl<'a> Context<'a> {
    pub fn new(topology: &'a Topology<'a>, kubectl: &'a Kubectl) -> Self {
        let inventory = topology.inventory;
        let ports = inventory.services.values().flat_map(|service| &service.ports);
        Self {
            inventory,
            kubectl,
            node_ports: ports.filter_map(|port| port.node_port).collect(),
            service_homes: inventory
                .services
                .keys()
                .map(|name| (&*name.name, &*name.namespace))
                .collect(),
            policy_targets: inventory
                .policies
                .values()
                .filter_map(Settings::policy_target)
                .collect(),
            paths_at: &topology.paths_at,
        }
    }
}

/// One backend whose Service and port are known.
struct Case<'a> {
    context: &'a Context<'a>,
    backend: &'a Backend<'a>,
    resolved: &'a Resolved<'a>,
}

impl Case<'_> {
    fn is_known_to_fail(&self) -> bool {
        self.backend.passes() == Some(false)
    }

    fn is_known_to_pass(&self) -> bool {
        self.backend.passes() == Some(true)
    }

    /// Whether all that was meant to set the check can be read, so that it is safe to judge.
    fn is_check_clear(&self) -> bool {
        match &self.resolved.config {
            Config::None if self.resolved.is_behind_gateway => {
                !self.context.inventory.unread_kinds.contains("HealthCheckPolicy")
            }
            Config::None => {
                let mut frontends = self.backend.uses.iter().map(|(frontend, _)| &frontend.object);
                BACKEND_CONFIG.read(&self.resolved.service.object).is_some()
                    || frontends.all(|ingress| BACKEND_CONFIG.read(ingress).is_none())
            }
            Config::Found(settings) => settings.flaws.is_empty(),
            Config::Missing(_) | Config::Unreadable => false,
        }
    }

    /// A pod behind two Services logs the checks of both.
    fn is_another_backends(&self, path: &RequestPath) -> bool {
        let workloads = self.resolved.workloads.iter();
        let mut predicted = workloads.filter_map(|one| self.context.paths_at.get(&one.object.name));
        self.resolved.check().path.as_ref() != Some(path)
            && predicted.any(|paths| paths.contains(path))
    }
}

pub fn of_backend(context: &Context<'_>, backend: &Backend<'_>) -> Vec<Problem> {
    let mut problems = causes(context, backend);
    if !problems.iter().any(Problem::is_fault) {
        problems.extend(unexplained::problem(context, backend));
    }
    problems
}

fn causes(context: &Context<'_>, backend: &Backend<'_>) -> Vec<Problem> {
    let Some(resolved) = &backend.resolved else {
        let mut problems = missing::service_or_port(context, backend);
        evidence::add_without_model(&mut problems, backend);
        return problems;
    };
    let case = Case { context, backend, resolved };
    let mut problems = annotations::problems(&case);
    // An annotation that has no effect is the cause of whatever else would be found.
    let is_as_meant = problems.iter().all(|problem| problem.reason != Some("ignored"));
    problems.extend(missing::config(&case));
    problems.extend(missing::pods(&case));
    problems.extend(settings::flaws(&case));
    problems.extend(settings::bare_port(&case));
    problems.extend(port::of_target(&case));
    if case.is_check_clear() && is_as_meant {
        let wrong_port = port::of_check(&case);
        problems.extend(settings::timing(&case));
        if !wrong_port.as_ref().is_some_and(Problem::is_fault) {
            problems.extend(protocol::predicted(&case));
            problems.extend(path::predicted(&case));
            problems.extend(network::policy(&case));
        }
        problems.extend(wrong_port);
        problems.extend(stale::problem(&case));
    }
    problems.extend(network::local_traffic(&case));
    problems.extend(selector::shared(&case));
    evidence::add(&mut problems, &case);
    problems
}
