//! GKE Ingress: the classes `gce`, `gce-internal` and `gce-regional-external`.
//!
//! It makes a check from its defaults, then a readiness probe that it can copy, then a
//! BackendConfig.

mod annotations;
mod backend;
mod backend_config;
mod class;
mod fixes;
mod names;
mod paths;
mod probe_copy;
mod rules;
mod sharing;
mod status;
mod timeouts;

pub use annotations::BACKEND_CONFIG;
pub use names::Identity;

use super::{firewall_rule, reported_by_gates};
use crate::clouds::provider::by_marks;
use crate::lb::ProbeUse;
use crate::model::probers::Provider;
use crate::model::requests::Abilities;
use backend::IngressBackend;
use class::Class;
use paths::Routing;
use sharing::Sharing;

use super::NEG_GATE;
use crate::k8s::{Frontend, Object, Resource, Service, ServicePort, Store};
use crate::lb::fixes::{Fix, Placeholders};
use crate::lb::{
    Backend, Controller, ControllerInfo, Finding, FrontendStatus, Modelled, Reported, Topology,
};
use crate::model::intent::Intent;
use crate::model::probers::GOOGLE_HC;
use crate::model::protocol::Protocol;
use crate::yaml::{Invalid, Port};

const FRONTEND_CONFIG_ANNOTATION: &str = "networking.gke.io/v1beta1.FrontendConfig";

static BACKEND_CONFIGS: Resource = Resource::namespaced(
    "BackendConfig",
    "cloud.google.com/v1",
    "backendconfigs",
    "what they set is unknown",
);
static FRONTEND_CONFIGS: Resource = Resource::namespaced(
    "FrontendConfig",
    "networking.gke.io/v1beta1",
    "frontendconfigs",
    "one may be missing",
);

pub static INFO: ControllerInfo = ControllerInfo {
    name: "gke-ingress",
    builder: "GKE",
    cloud: "Google",
    prober: &GOOGLE_HC,
    resources: &[&BACKEND_CONFIGS, &FRONTEND_CONFIGS],
    settings_kind: "BackendConfig",
    settings_origin: "backend-config",
    pod_group: "NEG",
    gate: Some(NEG_GATE),
    error_reasons: &["Sync", "Translate"],
    status_annotations: &[
        "cloud.google.com/neg-status",
        names::BACKENDS_ANNOTATION,
        "ingress.kubernetes.io/url-map",
        "ingress.kubernetes.io/forwarding-rule",
        "ingress.kubernetes.io/target-proxy",
        "ingress.kubernetes.io/https-forwarding-rule",
        "ingress.kubernetes.io/https-target-proxy",
        "ingress.kubernetes.io/ssl-cert",
        "ingress.kubernetes.io/static-ip",
    ],
    stops_on_error: true,
    fails_open: false,
    probe_use: ProbeUse::CopiedOnce,
    abilities: Abilities::NONE,
    interval_margin: Some(0),
    sends_from_ranges: true,
    firewall: "a firewall",
    has_live_state: true,
    check_follows_traffic: true,
};

#[derive(Debug)]
pub struct Ingress;

impl Controller for Ingress {
    fn info(&self) -> &'static ControllerInfo {
        &INFO
    }

    fn reads(&self, ingress: &Frontend, resource: &Resource) -> bool {
        *resource != FRONTEND_CONFIGS
            || !ingress.object.annotations()[FRONTEND_CONFIG_ANNOTATION].is_null()
    }

    fn check_shape(&self, object: &Object) -> Result<(), Invalid> {
        let wrong_group = |meant| Err(object.tree["apiVersion"].must_be("apiVersion", meant));
        match (object.group.as_str(), object.kind.as_str()) {
            ("cloud.google.com", "BackendConfig") => backend_config::validate(object),
            ("" | "networking.gke.io", "BackendConfig") => wrong_group(BACKEND_CONFIGS.api_version),
            ("networking.gke.io", "Ingress") => wrong_group("networking.k8s.io/v1"),
            _ => Ok(()),
        }
    }

    /// GKE reads no IngressClass. But where another controller's is the default, an Ingress with no
    /// class is that one's, unless GKE has marked it.
    fn claims(&self, store: &Store, frontend: &Frontend) -> bool {
        let has_no_class = frontend.annotated_class().is_none() && frontend.class_name().is_none();
        let is_anothers = |class: &Object| !class.tree["spec"]["controller"].text().contains("gce");
        let is_marked = || {
            by_marks(&frontend.object) == Some(Provider::Gke)
                || !frontend.object.annotations()[names::BACKENDS_ANNOTATION].is_null()
        };
        if has_no_class && store.ingress_class(frontend).is_some_and(is_anothers) && !is_marked() {
            return false;
        }
        Class::of(frontend).is_some()
    }

    /// The controller pays no heed to a port's protocol.
    fn port_meant<'a>(&self, service: &'a Service, named: &Port) -> Option<&'a ServicePort> {
        service.first_port(named)
    }

    fn model<'a>(
        &self,
        topology: &'a Topology<'a>,
        backends: &[&'a Backend<'a>],
    ) -> Vec<Modelled<'a>> {
        let statuses = status::by_ingress(backends);
        let sharing = Sharing::new(topology.store, backends);
        let routing = Routing::new(backends);
        let model = |&backend: &&'a Backend<'a>| {
            let entry = status::worst_entry(backend, &statuses);
            let reported = Reported {
                health: entry.map(|entry| entry.health),
                name: entry.map(|entry| entry.name.clone()),
                is_regional: backend.frontends().filter_map(Class::of).any(Class::is_regional),
                ..reported_by_gates(&INFO, backend)
            };
            let identity = entry.and_then(|entry| entry.identity.as_ref());
            let model = backend
                .target
                .as_ref()
                .map(|target| IngressBackend::new(backend, target, identity, &sharing, &routing));
            Modelled { reported, ..Modelled::of(model) }
        };
        backends.iter().map(model).collect()
    }

    fn validate_frontend(&self, store: &Store, ingress: &Frontend) -> Vec<Finding> {
        rules::frontend::findings(store, ingress)
    }

    fn frontend_status(&self, store: &Store, ingress: &Frontend) -> FrontendStatus {
        FrontendStatus {
            entries: status::decode(store, ingress),
            gets_default_backend: !ingress.has_default_backend(),
        }
    }

    fn names_check(&self, backend: &Backend<'_>, reported: &Reported, name: &str) -> bool {
        let Port::Number(port) = backend.id.port else { return false };
        // Other clusters of the project can have a Service of the same name.
        if let Some(reported) = &reported.name {
            return reported == name;
        }
        match Identity::in_name(name) {
            Some(Identity::NodePort(named)) => {
                backend.target.as_ref().is_some_and(|target| target.port.node_port == Some(named))
            }
            Some(Identity::Neg { cluster, hash }) => {
                Identity::of_neg(&cluster, &backend.id.service, port)
                    == Identity::Neg { cluster, hash }
            }
            None => false,
        }
    }

    fn with_placeholders(&self, intent: &Intent, placeholders: &Placeholders<'_>) -> Fix {
        match intent {
            Intent::SetCheck(change) => fixes::set_check_with_placeholders(change, placeholders),
            Intent::SpeakTls(is_tls) => {
                fixes::set_protocol_with_placeholders(Protocol::over(*is_tls), placeholders)
            }
            Intent::AdmitCheckers => firewall_rule::with_placeholders(),
            _ => Fix::default(),
        }
    }
}
