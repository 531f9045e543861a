//! A Service whose type, traffic policy or BackendConfig keeps GKE from building what was meant.

use serde_json::json;

use crate::lb::cause::{Referent, Shared, misnamed_severity};
use crate::lb::fixes::{Caution, Remedy, new_object};
use crate::lb::gke::Cause;
use crate::lb::gke::ingress::annotations::{NEG, field};
use crate::lb::gke::ingress::backend::{Config, IngressBackend};
use crate::lb::gke::ingress::{BACKEND_CONFIG, BACKEND_CONFIGS};
use crate::lb::{Problem, TargetMode};
use crate::model::findings::Severity;
use crate::yaml::Change;

pub fn missing_config(backend: &IngressBackend<'_>) -> Option<Problem> {
    let Config::Missing(name) = &backend.config else { return None };
    let target = backend.target();
    let service = &target.service.object;
    let is_sure = target.store.coverage.is_complete(&BACKEND_CONFIGS, &name.namespace);
    let line = BACKEND_CONFIG.read(service)?.node.line;
    if let Some(meant) = &backend.config_of_like_name {
        let rename = Change::substitute(&[], name.name.as_str(), meant.as_str());
        let cause = Shared::Misnamed {
            referent: Referent::BackendConfig,
            written: name.name.clone(),
            meant: meant.clone(),
            is_sure,
        };
        let problem = Problem::new(cause, service, line).severity(misnamed_severity(is_sure));
        return Some(problem.fix(backend.edit_annotation(&BACKEND_CONFIG, vec![rename])));
    }
    let cause = Cause::MissingBackendConfig {
        name: name.clone(),
        is_sure,
        unused: backend.unattached.clone(),
    };
    let problem = Problem::new(cause, service, line);
    if !is_sure {
        return Some(problem.only_info_if(true));
    }

    let path = backend.prediction.copied_probe().and_then(|probed| probed.path());
    let spec = path.map_or(json!({}), |path| json!({"healthCheck": {"requestPath": path}}));
    let config =
        new_object(BACKEND_CONFIGS.api_version, BACKEND_CONFIGS.kind, &name.name, service, spec);
    Some(problem.fix(Remedy::default().create(&config).caution(Caution::SettingsAreUnknown)))
}

pub fn without_node_ports(backend: &IngressBackend<'_>) -> Option<Problem> {
    let service = backend.target().service;
    let mode = backend.prediction.mode;
    if mode != TargetMode::Pods && service.withholds_node_port(backend.target().port) {
        let is_sure = mode == TargetMode::Nodes;
        let line = service.spec_line("allocateLoadBalancerNodePorts");
        let severity = if is_sure { Severity::Critical } else { Severity::Warning };
        let problem = Problem::new(Cause::NoNodePort { is_sure }, &service.object, line);
        return Some(problem.severity(severity).fix(backend.use_negs()));
    }
    if service.has_node_ports() || service.r#type == "ExternalName" {
        return None;
    }
    // A regional Ingress always uses NEGs, but asks a ClusterIP Service for the annotation first.
    let is_sure = match NEG.entries(&service.object) {
        Some(entries) if field(&entries, "ingress") == true => return None,
        Some(_) => true,
        None if mode == TargetMode::Pods && !service.object.is_live() => return None,
        None => mode != TargetMode::Unknown,
    };
    let problem = Problem::new(
        Cause::ClusterIpWithoutNeg { is_sure },
        &service.object,
        service.spec_line("type"),
    );
    Some(problem.only_info_if(!is_sure).fix(backend.use_negs()))
}

pub fn local_traffic(backend: &IngressBackend<'_>) -> Option<Problem> {
    let target = backend.target();
    let service = target.service;
    let mode = backend.prediction.mode;
    let is_on_every_node = target.pods.iter().any(|pod| pod.owner.kind == "DaemonSet");
    if !service.has_local_traffic_policy
        || !service.has_node_ports()
        || mode == TargetMode::Pods
        || is_on_every_node
    {
        return None;
    }

    // The Service's own load balancer may need the policy.
    let is_load_balancer = service.r#type == "LoadBalancer";
    let remedy = if is_load_balancer {
        backend.use_negs()
    } else {
        Remedy::of_edit(&service.object, Change::set(&["spec", "externalTrafficPolicy"], "Cluster"))
    };
    let cause =
        Cause::LocalTrafficPolicy { is_mode_known: mode != TargetMode::Unknown, is_load_balancer };
    Some(
        Problem::new(cause, &service.object, service.spec_line("externalTrafficPolicy"))
            .fix(remedy),
    )
}
