//! The Gateway API on AWS. A TargetGroupConfiguration sets the check, and no annotation does.

mod attachment;
mod backend;
mod configuration;
mod fixes;

use super::keys::NLB;
use super::{alb, registration};
use crate::clouds::common::{self, Siblings};
use crate::k8s::resource::{
    GATEWAY_CLASSES, GATEWAYS, REFERENCE_GRANTS, TCP_ROUTES, TLS_ROUTES, UDP_ROUTES,
};
use crate::k8s::{Frontend, Name, Resource, Store};
use crate::lb::{Backend, Controller, ControllerInfo, Finding, Modelled, Reported, Topology};
use crate::model::requests::Abilities;
use backend::GatewayBackend;
use configuration::{OF_LOAD_BALANCER, OF_TARGET_GROUP};

/// The kinds by which a Gateway's namespace or a Service's sets something for a route elsewhere.
pub static SHARED_SETTINGS: [&Resource; 3] =
    [&OF_LOAD_BALANCER, &OF_TARGET_GROUP, &REFERENCE_GRANTS];

static ALB_INFO: ControllerInfo = ControllerInfo {
    name: "aws-gateway-alb",
    resources: &[&GATEWAY_CLASSES, &OF_TARGET_GROUP, &OF_LOAD_BALANCER, &REFERENCE_GRANTS],
    settings_kind: OF_TARGET_GROUP.kind,
    settings_origin: "target-group-configuration",
    ..alb::INFO
};

static NLB_INFO: ControllerInfo = ControllerInfo {
    name: "aws-gateway-nlb",
    resources: &[
        &GATEWAY_CLASSES,
        &OF_TARGET_GROUP,
        &OF_LOAD_BALANCER,
        &REFERENCE_GRANTS,
        &TCP_ROUTES,
        &TLS_ROUTES,
        &UDP_ROUTES,
    ],
    abilities: Abilities { tcp: true, statuses: true, ..Abilities::NONE },
    interval_margin: Some(NLB.limits.interval_margin),
    check_follows_traffic: false,
    ..ALB_INFO
};

#[derive(Debug)]
pub struct Gateway {
    is_nlb: bool,
}

pub static ALB_GATEWAY: Gateway = Gateway { is_nlb: false };
pub static NLB_GATEWAY: Gateway = Gateway { is_nlb: true };

impl Gateway {
    /// The first of a route's Gateways that is this controller's.
    fn gateway_of<'r>(&self, store: &Store, route: &'r Frontend) -> Option<&'r Name> {
        route.gateways.iter().find(|gateway| self.builds(store, route, gateway))
    }

    /// The name of a class means nothing, so without the class only AWS's own kinds can tell.
    fn builds(&self, store: &Store, route: &Frontend, gateway: &Name) -> bool {
        let kind = if self.is_nlb { "nlb" } else { "alb" };
        if let Some(controller) = controller_name(store, gateway) {
            return controller == format!("gateway.k8s.aws/{kind}")
                || controller == format!("eks.amazonaws.com/gateway-{kind}");
        }
        let is_configured = || {
            route
                .backends
                .iter()
                .any(|one| configuration::of_service(store, &one.service).is_some())
        };
        let shows_aws = match store.object(&GATEWAYS, gateway) {
            Some(object) => {
                let spec = &object.tree["spec"];
                let class = spec["gatewayClassName"].text();
                spec["infrastructure"]["parametersRef"]["group"].text() == OF_LOAD_BALANCER.group()
                    || (["aws", kind].iter().any(|word| class.contains(word)) && is_configured())
            }
            None => !store.coverage.is_complete(&GATEWAYS, &gateway.namespace) && is_configured(),
        };
        shows_aws && route.is_request_route() != self.is_nlb
    }
}

fn controller_name<'s>(store: &'s Store, gateway: &Name) -> Option<&'s str> {
    let class = store.cluster_object(&GATEWAY_CLASSES, store.gateway_class(gateway)?)?;
    class.tree["spec"]["controllerName"].as_str()
}

impl Controller for Gateway {
    fn info(&self) -> &'static ControllerInfo {
        if self.is_nlb { &NLB_INFO } else { &ALB_INFO }
    }

    fn reads(&self, route: &Frontend, resource: &Resource) -> bool {
        let home = &route.object.name.namespace;
        let is_abroad = route.backends.iter().any(|one| one.service.namespace != *home);
        match resource.kind {
            "ReferenceGrant" => is_abroad,
            kind => !kind.ends_with("Route"),
        }
    }

    fn further_namespaces(&self, store: &Store, route: &Frontend) -> Vec<String> {
        let gateway = self.gateway_of(store, route);
        let names = gateway.into_iter().flat_map(|it| configuration::names_for(store, it));
        names.map(|name| name.namespace).collect()
    }

    fn claims(&self, store: &Store, frontend: &Frontend) -> bool {
        self.gateway_of(store, frontend).is_some()
    }

    fn has_check_per_frontend(&self) -> bool {
        true
    }

    fn gate_implies_requests(&self) -> bool {
        false
    }

    fn model<'a>(
        &self,
        topology: &'a Topology<'a>,
        backends: &[&'a Backend<'a>],
    ) -> Vec<Modelled<'a>> {
        let ports_of = common::by_service(backends);
        registration::model_each(topology.store, backends, |backend, target, registration| {
            let route = backend.uses[0].frontend;
            let gateway = self.gateway_of(topology.store, route).unwrap_or(&route.gateways[0]);
            let mut model = GatewayBackend::new(self.is_nlb, route, gateway, target, registration);
            model.siblings = Siblings::among(ports_of[&backend.id.service]);
            model
        })
    }

    fn validate_frontend(&self, store: &Store, route: &Frontend) -> Vec<Finding> {
        let gateway = self.gateway_of(store, route);
        let unattached = gateway.and_then(|it| attachment::finding(store, route, it, self.is_nlb));
        unattached.into_iter().chain(attachment::missing_grants(store, route)).collect()
    }

    fn names_check(&self, backend: &Backend<'_>, _reported: &Reported, name: &str) -> bool {
        registration::could_name(backend, name)
    }
}
