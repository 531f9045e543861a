//! Services of type LoadBalancer. kube-proxy answers their checks, so no path of the app can be
//! wrong.

use crate::clouds::common::{self, AnnotatedCheck, KUBE_PROXY_PORT};
use crate::clouds::gke::gateway;
use crate::clouds::provider_of;
use crate::k8s::{BackendRef, Frontend, Store};
use crate::lb::fixes::Fix;
use crate::lb::{
    Backend, BackendModel, Controller, ControllerInfo, Modelled, Prediction, Reported, Target,
    TargetMode, Topology,
};
use crate::model::check::{CheckFields, Timing};
use crate::model::probers::{GOOGLE_HC, Provider};
use crate::model::protocol::Protocol;
use crate::model::requests::Abilities;

static INFO: ControllerInfo = ControllerInfo {
    name: "gke-load-balancer",
    resources: &[],
    gate: None,
    error_reasons: &["SyncLoadBalancerFailed"],
    status_annotations: &[
        "service.kubernetes.io/backend-service",
        "service.kubernetes.io/firewall-rule-for-hc",
        "service.kubernetes.io/healthcheck",
    ],
    abilities: Abilities::NONE,
    sends_from_ranges: false,
    has_live_state: false,
    ..gateway::INFO
};

#[derive(Debug)]
pub struct LoadBalancer;

impl Controller for LoadBalancer {
    fn info(&self) -> &'static ControllerInfo {
        &INFO
    }

    fn claims(&self, store: &Store, frontend: &Frontend) -> bool {
        frontend.is_load_balancer_service()
            && match frontend.load_balancer_class() {
                // For the classes that end so, GKE makes only NEGs, and the check is the user's own.
                Some(class) => class.starts_with("networking.gke.io/") && !class.ends_with("-neg"),
                None => {
                    provider_of(store, frontend) == Some(Provider::Gke)
                        && !has_only_ingress_marks(store, frontend)
                }
            }
    }

    fn serves(&self, store: &Store, _service: &Frontend, reference: &BackendRef) -> bool {
        common::is_for_tcp(store, reference)
    }

    fn model<'a>(
        &self,
        _topology: &'a Topology<'a>,
        backends: &[&'a Backend<'a>],
    ) -> Vec<Modelled<'a>> {
        common::model_each(backends, |_| Reported::default(), |_, target| NodeCheck::new(target))
    }
}

/// Behind an Ingress or a route, a Service's annotations are for that controller, and so do not say
/// who builds the Service's own load balancer.
fn has_only_ingress_marks(store: &Store, service: &Frontend) -> bool {
    store.provider.is_none()
        && !store.is_from_cluster
        && store.frontends_of(&service.object.name).next().is_some()
}

#[derive(Debug)]
struct NodeCheck<'a>(Prediction<'a>);

impl<'a> NodeCheck<'a> {
    fn new(target: &'a Target<'a>) -> Self {
        let service = target.service;
        let (port, interval_seconds) = if service.has_local_traffic_policy {
            (service.health_check_node_port(), 3)
        } else {
            (Some(KUBE_PROXY_PORT), 8)
        };
        let timing = Timing { interval_seconds, timeout_seconds: 1 };
        let mut settings = AnnotatedCheck::new(Protocol::Http, timing, GOOGLE_HC.success);
        settings.ask_kube_proxy(port);
        Self(settings.predict(target, TargetMode::Nodes, Protocol::Tcp))
    }
}

impl<'a> BackendModel<'a> for NodeCheck<'a> {
    fn prediction(&self) -> &Prediction<'a> {
        &self.0
    }

    /// The check is fixed, and so is the firewall rule that GKE makes for it.
    fn set_check(&self, _change: &CheckFields) -> Fix {
        Fix::default()
    }

    fn admit_checkers(&self) -> Fix {
        Fix::default()
    }
}
