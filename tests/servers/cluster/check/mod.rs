//! `check` against a real API server.

mod deploy_again;
mod fixes;
mod live;
mod parity;

use serde_json::Value;

use super::apiserver::{ApiServer, definition, published_schema};

const KINDS: &str = "deployments,services,ingresses,networkpolicies,backendconfigs,healthcheckpolicies,gateways,httproutes";

pub fn gke() -> ApiServer {
    let api = ApiServer::start();
    set_up_gke(&api);
    api
}

/// Adds the namespace `shop` and GKE's kinds, under their published schemas where those exist.
pub fn set_up_gke(api: &ApiServer) {
    let mut backend_config =
        serde_json::from_str(&published_schema("backendconfig_v1.schema.json")).unwrap();
    make_structural(&mut backend_config);
    let definitions = [
        definition("cloud.google.com/v1", "BackendConfig", "Namespaced", Some(backend_config)),
        definition("networking.gke.io/v1beta1", "FrontendConfig", "Namespaced", None),
        definition("gateway.networking.k8s.io/v1", "Gateway", "Namespaced", None),
        definition("gateway.networking.k8s.io/v1", "HTTPRoute", "Namespaced", None),
    ];
    let policy = published_schema("networking.gke.io_healthcheckpolicies.yaml");
    api.install_crds(&format!("{policy}\n---\n{}", definitions.join("\n---\n")));
    api.kubectl(&["create", "namespace", "shop"]);
}

/// A definition may not say `additionalProperties: false`. kubectl's strict validation does that
/// job.
fn make_structural(schema: &mut Value) {
    if let Some(map) = schema.as_object_mut() {
        map.retain(|key, value| key != "additionalProperties" || *value != false);
        map.values_mut().for_each(make_structural);
    }
}
