//! Whether GKE Ingress copies a readiness probe into the check, and why not.

use super::inventory::Inventory;
use super::objects::{Protocol, Workload};
use crate::k8s::pod_spec::{Container, HttpGet, Probe};
use crate::model::observation::RequestPath;
use crate::yaml::{Node, Port};

/// Parts of the names of helpers that are added to pods. Their probes say nothing of the app.
const HELPERS: &[&str] = &[
    "collector",
    "datadog",
    "exporter",
    "filebeat",
    "fluent",
    "istio-proxy",
    "jaeger",
    "linkerd-proxy",
    "memcached",
    "metrics",
    "otel",
    "pgbouncer",
    "probelens",
    "redis",
    "reloader",
    "sql-proxy",
    "vault-agent",
];

/// One probe, with where it is.
#[derive(Debug, Clone, Copy)]
pub struct Probed<'a> {
    pub workload: &'a Workload,
    pub container: &'a Container,
    pub probe: &'a Probe,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Refusal {
    NotHttp,
    HasHost,
    HasHeaders,
    Scheme,
    PortUndeclared,
    OtherPort,
    NativeSidecar,
    MeshRewrite,
}

impl Refusal {
    pub fn reason(self) -> &'static str {
        match self {
            Self::NotHttp => "not-http",
            Self::HasHost => "has-host",
            Self::HasHeaders => "has-headers",
            Self::Scheme => "scheme",
            Self::PortUndeclared => "port-undeclared",
            Self::OtherPort => "other-port",
            Self::NativeSidecar => "native-sidecar",
            Self::MeshRewrite => "mesh-rewrite",
        }
    }
}

/// The readiness probe that matters to a backend.
#[derive(Debug, Clone, Copy)]
pub struct Readiness<'a> {
    pub probed: Probed<'a>,
    /// `None` if an Ingress copies it.
    pub refusal: Option<Refusal>,
}

impl<'a> Readiness<'a> {
    /// `workloads` are oldest first, as the controller tries them.
    pub fn find(
        inventory: &Inventory,
        workloads: &[&'a Workload],
        service: &str,
        target: &Port,
        protocol: Protocol,
    ) -> Option<Self> {
        let judge = |probed: Probed<'a>| Self {
            probed,
            refusal: probed.refusal(inventory, target, protocol),
        };
        let mut all =
            workloads.iter().flat_map(|workload| Probed::readiness_of(workload)).map(judge);
        all.find(|readiness| readiness.refusal.is_none()).or_else(|| {
            // A fix should suit the newest pods, since they are the ones that stay.
            let newest_first =
                workloads.iter().rev().flat_map(|workload| Probed::readiness_of(workload));
            let of_the_app = |probed: &Probed| {
                probed.serves(target)
                    || probed.asks(target)
                    || !is_helper(probed.workload, probed.container)
            };
            let rank = |probed: &Probed| {
                let is_namesake = probed.workload.owner_name == service;
                (
                    !probed.serves(target),
                    !probed.asks(target),
                    probed.http().is_none(),
                    !is_namesake,
                )
            };
            newest_first.filter(of_the_app).min_by_key(rank).map(judge)
        })
    }
}

impl<'a> Probed<'a> {
    pub fn all_of(workload: &'a Workload) -> impl Iterator<Item = Self> {
        workload.spec.probes().map(move |(container, probe)| Self { workload, container, probe })
    }

    pub fn readiness_of(workload: &'a Workload) -> impl Iterator<Item = Self> {
        Self::all_of(workload).filter(|probed| probed.probe.field == "readinessProbe")
    }

    pub fn http(&self) -> Option<&'a HttpGet> {
        self.probe.http.as_ref()
    }

    pub fn path(&self) -> Option<RequestPath> {
        self.http().map(|http| RequestPath::new(&http.target))
    }

    pub fn port(&self) -> Option<u16> {
        self.container.probed_port(self.probe)
    }

    /// The keys that lead to it in its workload.
    pub fn keys(&self) -> Vec<String> {
        let list = if self.container.is_native_sidecar { "initContainers" } else { "containers" };
        let within =
            ["spec", list, &self.container.index.to_string(), self.probe.field].map(String::from);
        self.workload.template_path.iter().map(|&key| key.to_owned()).chain(within).collect()
    }

    /// The value of its `Host` header.
    pub fn host(&self) -> Option<String> {
        let headers = self.written()["httpGet"]["httpHeaders"].items();
        let host = headers.iter().find(|header| header["name"].text().eq_ignore_ascii_case("host"));
        host.map(|header| header["value"].text())
    }

    pub fn grpc_service(&self) -> Option<String> {
        self.written()["grpc"]["service"].as_str().filter(|name| !name.is_empty()).map(String::from)
    }

    fn written(&self) -> &'a Node {
        self.keys().iter().fold(&self.workload.object.tree, |node, key| {
            key.parse().ok().and_then(|index: usize| node.items().get(index)).unwrap_or(&node[key])
        })
    }

    pub fn serves(&self, target: &Port) -> bool {
        self.container.declared(target).is_some()
    }

    fn asks(&self, target: &Port) -> bool {
        self.port().is_some() && self.port() == self.workload.spec.port_number(target)
    }

    fn refusal(&self, inventory: &Inventory, target: &Port, protocol: Protocol) -> Option<Refusal> {
        let Some(http) = self.http() else { return Some(Refusal::NotHttp) };
        let mut ports = self.container.ports.iter().filter(|port| port.is(target));
        let is_declared =
            ports.any(|port| self.probe.port.as_ref().is_some_and(|probed| port.is(probed)));
        let names_target = self.asks(target) || self.probe.port.as_ref() == Some(target);
        let faults = [
            (http.has_host, Refusal::HasHost),
            (
                !http.header_names().is_empty() && http.header_names() != ["Host"],
                Refusal::HasHeaders,
            ),
            (!is_declared && !names_target, Refusal::OtherPort),
            (self.container.is_native_sidecar, Refusal::NativeSidecar),
            (http.is_tls != protocol.is_tls(), Refusal::Scheme),
            (!is_declared, Refusal::PortUndeclared),
            (self.probe.is_rewritten || self.will_be_rewritten(inventory), Refusal::MeshRewrite),
        ];
        faults.into_iter().find_map(|(holds, refusal)| holds.then_some(refusal))
    }

    /// Whether Istio will move this probe to its own port when it injects the pod.
    fn will_be_rewritten(&self, inventory: &Inventory) -> bool {
        let is_injected_already = self.workload.object.is_live() && self.workload.is_pod();
        let keeps_probes =
            self.workload.spec.annotations.get("sidecar.istio.io/rewriteAppHTTPProbers");
        !is_injected_already
            && self.container.name != "istio-proxy"
            && keeps_probes.is_none_or(|value| value != "false")
            && has_istio(inventory, self.workload)
    }
}

/// Only whole words count, so that `hotel` is no `otel`. A pod's only container is its app.
pub fn is_helper(workload: &Workload, container: &Container) -> bool {
    let name = format!(
        "-{}-",
        container.name.replace("cloudsql", "cloud-sql").replace("fluentd", "fluent")
    );
    workload.spec.containers.len() > 1
        && container.name != workload.owner_name
        && HELPERS.iter().any(|helper| name.contains(&format!("-{helper}-")))
}

pub fn has_istio(inventory: &Inventory, workload: &Workload) -> bool {
    const INJECT: &str = "sidecar.istio.io/inject";
    let pod = &workload.spec;
    let namespace = inventory.namespace_labels.get(&workload.object.name.namespace);
    let of_namespace = |key| namespace.and_then(|labels| labels.get(key)).map(String::as_str);
    let wish = pod.labels.get(INJECT).or(pod.annotations.get(INJECT)).map(String::as_str);
    let is_refused = wish == Some("false") || of_namespace("istio-injection") == Some("disabled");
    let is_wanted = wish == Some("true")
        || pod.labels.contains_key("istio.io/rev")
        || of_namespace("istio-injection") == Some("enabled")
        || of_namespace("istio.io/rev").is_some();
    is_wanted && !is_refused && !pod.uses_host_network
}
