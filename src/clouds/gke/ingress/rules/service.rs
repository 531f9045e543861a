//! A Service whose type or BackendConfig keeps GKE from building what was meant.

use serde_json::json;

use super::annotations::has_neg_mistake;
use super::create_missing;
use crate::clouds::gke::ingress::annotations::{NEG, asks_for_negs};
use crate::clouds::gke::ingress::backend::{Config, IngressBackend};
use crate::clouds::gke::ingress::{BACKEND_CONFIG, BACKEND_CONFIGS, INFO};
use crate::findings::missing_backend_config;
use crate::findings::shared::references::{Misnamed, make_it_seen, unseen};
use crate::lb::fixes::new_object;
use crate::lb::{Backend, Finding, NodePortNeed, Spot, Target, TargetMode};
use crate::model::stages::Severity;
use crate::yaml::Change;

pub fn missing_config(backend: &IngressBackend<'_>) -> Option<Finding> {
    let Config::Missing(name) = &backend.config else { return None };
    let target = backend.target();
    let service = &target.service.object;
    let is_sure = target.store.coverage.is_complete(&BACKEND_CONFIGS, &name.namespace);
    let (rule, spot) = (
        &missing_backend_config::RULE,
        Spot::new(service, BACKEND_CONFIG.read(service)?.node.line),
    );

    if let Some(meant) = &backend.config_of_like_name {
        let renaming = Change::substitute(&[], name.name.as_str(), meant.as_str());
        let misnamed = Misnamed { kind: BACKEND_CONFIGS.kind, written: &name.name, meant, is_sure };
        return Some(
            misnamed
                .finding(rule, spot, backend.edit_annotation(&BACKEND_CONFIG, vec![renaming]))
                .stops(&INFO),
        );
    }

    let mut finding = if is_sure {
        let path = backend.prediction.copied_probe().and_then(|probe| probe.path());
        let spec = path.map_or(json!({}), |path| json!({"healthCheck": {"requestPath": path}}));
        let config = new_object(
            BACKEND_CONFIGS.api_version,
            BACKEND_CONFIGS.kind,
            &name.name,
            service,
            spec,
        );
        rule.finding(
            spot,
            format!("the Service names the BackendConfig {name}, which does not exist"),
        )
        .stops(&INFO)
        .fix(create_missing(&config))
    } else {
        let message =
            format!("the BackendConfig {name} {}, so what it sets is unknown", unseen(service));
        rule.finding(spot, message).severity(Severity::Info).fix(make_it_seen(
            service,
            BACKEND_CONFIGS.kind,
            name,
        ))
    };
    finding.message.extend(backend.unattached.as_ref().map(|sentence| format!(". {sentence}")));
    Some(finding)
}

pub fn node_port_need(
    backend: &Backend<'_>,
    target: &Target<'_>,
    mode: TargetMode,
) -> Option<NodePortNeed> {
    const BY_ITSELF: &str = "GKE adds the NEG annotation by itself on a VPC-native cluster, except with Shared VPC or \
         Network Policy";
    let service = target.service;
    if has_neg_mistake(backend, &service.object) {
        return None;
    }
    let is_withheld = service.withholds_node_port(target.port);
    // A regional Ingress always uses NEGs, but asks a ClusterIP Service for the annotation first.
    let is_sure = match NEG.entries(&service.object) {
        _ if is_withheld && mode == TargetMode::Pods => return None,
        _ if asks_for_negs(&service.object) => return None,
        Some(_) => true,
        None if mode == TargetMode::Pods && !service.object.is_live() => return None,
        None => mode != TargetMode::Unknown,
    };
    Some(match (is_sure, is_withheld) {
        (true, _) => NodePortNeed { severity: Severity::Critical, note: None },
        (false, true) => NodePortNeed { severity: Severity::Warning, note: Some(BY_ITSELF) },
        (false, false) => NodePortNeed { severity: Severity::Info, note: Some(BY_ITSELF) },
    })
}
