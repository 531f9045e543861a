//! What to judge, and how.

use std::collections::BTreeSet;

use crate::clouds;
use crate::k8s::resource::GATEWAYS;
use crate::k8s::{Object, Store};
use crate::lb::{Backend, Rule, Use};
use crate::model::probers::Provider;
use crate::yaml::Node;

/// The kind of a destination that is a host name, and no object.
pub const HOST: &str = "host";

#[derive(Debug, Clone, Default)]
pub struct Options {
    /// Judge only the frontends and Services of this namespace, at the cost of only those.
    pub namespace: Option<String>,
    /// The kinds and names of the only frontends to judge, if there are any such.
    pub frontends: Vec<(&'static str, String)>,
    /// The same for Services, workloads, pods and hosts: the backends that lead there are judged.
    pub destinations: Vec<(&'static str, String)>,
    /// The cloud, where the objects do not tell.
    pub provider: Option<Provider>,
    /// The findings that the user accepts.
    pub ignored: Vec<&'static Rule>,
    /// The findings that the user wants fixed even where they are only a risk.
    pub warned: Vec<&'static Rule>,
    /// The pods are meant to be asked, so that a missing answer leaves a doubt.
    pub asks_pods: bool,
    /// The pods are asked at their addresses, which may have passed to another's pod by then. So a
    /// readiness probe that may hold a secret is not sent.
    pub withholds_secrets: bool,
}

impl Options {
    /// Whether it names what to judge, and so leaves the rest out.
    pub fn has_targets(&self) -> bool {
        !self.frontends.is_empty() || !self.destinations.is_empty()
    }

    /// Whether the frontend's objects must be read. Any frontend may lead to a destination.
    pub fn wants(&self, frontend: &Object) -> bool {
        !self.destinations.is_empty() || self.takes_whole(frontend)
    }

    /// Whether the backend is to be judged.
    pub(super) fn takes(&self, store: &Store, backend: &Backend<'_>) -> bool {
        let leads_to = |(kind, name): &(&str, String)| {
            names_of(store, backend, kind).iter().any(|own| is_named(own, name))
        };
        backend.frontends().any(|frontend| self.takes_whole(&frontend.object))
            || self.destinations.iter().any(leads_to)
    }

    pub(super) fn takes_whole(&self, frontend: &Object) -> bool {
        let is_named =
            |(kind, name): &(&str, String)| frontend.kind == *kind && frontend.name.name == *name;
        !self.has_targets() || self.frontends.iter().any(is_named)
    }

    pub(super) fn names_pod(&self, pod: &str) -> bool {
        self.destinations.iter().any(|(kind, name)| *kind == "Pod" && name == pod)
    }

    /// The first destination that no backend leads to, with the names of its kind that one does.
    pub fn missing_destination(
        &self,
        stores: &[&Store],
    ) -> Option<(&(&'static str, String), BTreeSet<String>)> {
        self.destinations.iter().find_map(|destination @ (kind, name)| {
            let mut known = BTreeSet::new();
            for store in stores {
                for backend in &clouds::topology(store, self.namespace.as_deref()).backends {
                    known.extend(names_of(store, backend, kind));
                }
            }
            (!known.iter().any(|own| is_named(own, name))).then_some((destination, known))
        })
    }
}

/// Only a host can start with a wildcard.
fn is_named(own: &str, wanted: &str) -> bool {
    own == wanted || own.strip_prefix('*').is_some_and(|suffix| wanted.ends_with(suffix))
}

/// The names of that kind by which a backend can be asked for.
fn names_of(store: &Store, backend: &Backend<'_>, kind: &str) -> Vec<String> {
    let pods = backend.pods().iter();
    match kind {
        HOST => backend.uses.iter().flat_map(|one| hosts_of(store, one)).collect(),
        "Service" => vec![backend.id.service.name.clone()],
        "Pod" => {
            pods.filter(|pod| !pod.is_template()).map(|pod| pod.object.name.name.clone()).collect()
        }
        // A cluster shows a workload only through its pods, and it mostly shares its Service's name.
        _ if backend.pods().is_empty() => vec![backend.id.service.name.clone()],
        // Alerts and pages know a workload by its name alone, and print `deploy/NAME` for any kind.
        _ => pods
            .filter(|pod| kind == "Deployment" || pod.owner.kind == kind)
            .map(|pod| pod.owner.name.clone())
            .collect(),
    }
}

/// A rule with no host serves the names of its certificates and its Gateway. Any rule serves the
/// load balancer's own address.
fn hosts_of(store: &Store, Use { frontend, reference }: &Use<'_>) -> Vec<String> {
    let tree = &frontend.object.tree;
    let mut hosts = Vec::from_iter(frontend.hosts_of(reference).map(str::to_owned));
    if hosts.is_empty() {
        let certified = tree["spec"]["tls"].items().iter().flat_map(|tls| tls["hosts"].items());
        let gateways = frontend.gateways.iter().filter_map(|name| store.object(&GATEWAYS, name));
        let listeners = gateways.flat_map(|gateway| gateway.tree["spec"]["listeners"].items());
        hosts.extend(
            certified.chain(listeners.map(|listener| &listener["hostname"])).map(Node::text),
        );
    }
    let addresses = tree["status"]["loadBalancer"]["ingress"].items().iter();
    hosts.extend(addresses.flat_map(|address| [address["ip"].text(), address["hostname"].text()]));
    hosts.retain(|host| !host.is_empty());
    hosts
}
