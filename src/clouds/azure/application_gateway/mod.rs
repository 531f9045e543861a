//! Application Gateway's Ingress controller. It probes pods directly, and on every sync makes each
//! probe anew: from the Ingress's rule, then a probe of the container, then annotations.

mod backend;
mod fixes;
mod rules;
mod timeouts;

use crate::lb::ProbeUse;
use crate::model::requests::Abilities;
use backend::ApplicationGatewayBackend;

use crate::clouds::common::{self, key_findings};
use crate::k8s::resource::INGRESS_CLASSES;
use crate::k8s::{Frontend, Object, Resource, Service, ServicePort, Store};
use crate::lb::fixes::{Fix, Placeholders};
use crate::lb::{Backend, Controller, ControllerInfo, Finding, Modelled, Reported, Topology};
use crate::model::intent::Intent;
use crate::model::probers::AZURE_APP_GATEWAY;
use crate::yaml::Port;

/// The value of the class annotation, and the `controller` of the IngressClass.
const CONTROLLER: &str = "azure/application-gateway";
const CLASS_NAME: &str = "azure-application-gateway";

const PREFIX: &str = "appgw.ingress.kubernetes.io/";
const PATH: &str = "health-probe-path";
const HOST: &str = "health-probe-hostname";
const PORT: &str = "health-probe-port";
const INTERVAL: &str = "health-probe-interval";
const TIMEOUT: &str = "health-probe-timeout";
const THRESHOLD: &str = "health-probe-unhealthy-threshold";
const STATUSES: &str = "health-probe-status-codes";
const PROTOCOL: &str = "backend-protocol";
const KEYS: [&str; 8] = [PATH, HOST, PORT, INTERVAL, TIMEOUT, THRESHOLD, STATUSES, PROTOCOL];

static INFO: ControllerInfo = ControllerInfo {
    name: "azure-application-gateway",
    builder: "Application Gateway",
    cloud: "Azure",
    prober: &AZURE_APP_GATEWAY,
    resources: &[&INGRESS_CLASSES],
    settings_kind: common::SETTINGS_KIND,
    settings_origin: common::SETTINGS_ORIGIN,
    pod_group: "backend pool",
    gate: None,
    error_reasons: &[
        "BackendPortTargetMatch",
        "InvalidAnnotation",
        "NoPreInstalledRootCertificate",
        "NoPreInstalledSslCertificate",
        "NoPreInstalledSslProfile",
        "NoPrivateIP",
        "NoPublicIP",
        "PortResolutionError",
        "RedirectWithNoTLS",
        "SecretNotFound",
    ],
    status_annotations: &[],
    stops_on_error: false,
    fails_open: false,
    probe_use: ProbeUse::CopiedOnEverySync,
    abilities: Abilities { host: true, statuses: true, ..Abilities::NONE },
    interval_margin: None,
    sends_from_ranges: false,
    firewall: super::FIREWALL,
    has_live_state: false,
    check_follows_traffic: true,
};

#[derive(Debug)]
pub struct ApplicationGateway;

pub fn is_its_class(class: &Object) -> bool {
    class.tree["spec"]["controller"].as_str() == Some(CONTROLLER)
}

impl Controller for ApplicationGateway {
    fn info(&self) -> &'static ControllerInfo {
        &INFO
    }

    fn reads(&self, ingress: &Frontend, _resource: &Resource) -> bool {
        ingress.annotated_class().is_none() && ingress.class_name() != Some(CLASS_NAME)
    }

    fn claims(&self, store: &Store, frontend: &Frontend) -> bool {
        match (frontend.annotated_class(), store.ingress_class(frontend)) {
            _ if !frontend.is_ingress() => false,
            _ if rules::has_wrong_class(store, frontend) => true,
            (Some(class), _) => class == CONTROLLER,
            (None, Some(class)) => is_its_class(class),
            (None, None) => frontend.class_name() == Some(CLASS_NAME),
        }
    }

    fn port_meant<'a>(&self, service: &'a Service, named: &Port) -> Option<&'a ServicePort> {
        // A number can be one port's own and another's target. The least target port then counts.
        let fits = |port: &&ServicePort| port.is_tcp && (port.is(named) || port.target == *named);
        service.ports.iter().filter(fits).min_by_key(|port| &port.target)
    }

    fn has_check_per_frontend(&self) -> bool {
        true
    }

    fn model<'a>(
        &self,
        _topology: &'a Topology<'a>,
        backends: &[&'a Backend<'a>],
    ) -> Vec<Modelled<'a>> {
        common::model_each(backends, |_| Reported::default(), ApplicationGatewayBackend::new)
    }

    fn own_pod_reason(&self) -> Option<&'static str> {
        Some("FailedApplyingAppGwConfig")
    }

    fn validate_frontend(&self, store: &Store, ingress: &Frontend) -> Vec<Finding> {
        [key_findings(&ingress.object, PREFIX, &KEYS), rules::findings(store, ingress)].concat()
    }

    fn with_placeholders(&self, intent: &Intent, placeholders: &Placeholders<'_>) -> Fix {
        let Intent::SetCheck(change) = intent else { return Fix::default() };
        let settings = fixes::settings(change, None).into_iter();
        let annotations = settings.map(|(key, value)| (format!("{PREFIX}{key}"), value));
        Fix::default().then(placeholders.annotate("ingress", annotations))
    }
}
