//! A health check as `gcloud compute health-checks describe` prints it.

use super::ingress::Identity;
use crate::k8s::{Object, Store};
use crate::lb::LiveCheck;
use crate::model::observation::RequestPath;
use crate::model::protocol::Protocol;

const KIND: &str = "compute#healthCheck";

/// `None` for any other kind of object.
pub fn read(object: &Object) -> Option<LiveCheck> {
    if object.kind != KIND {
        return None;
    }
    let block = object.tree.entries().find(|(key, _)| key.ends_with("HealthCheck"));
    let type_of_block = block.map(|(key, _)| key.trim_end_matches("HealthCheck").to_uppercase());
    let type_name = object.tree["type"].as_str().map(str::to_owned).or(type_of_block);
    let protocol = type_name.as_deref().and_then(Protocol::named);
    let field = |key| block.map(|(_, block)| block[key].text()).unwrap_or_default();
    let port = block.and_then(|(_, block)| block.port_number("port").ok()?);
    Some(LiveCheck {
        name: object.name.name.clone(),
        protocol,
        path: protocol
            .filter(|protocol| protocol.has_paths())
            .map(|_| RequestPath::new(field("requestPath"))),
        fixed_port: port.filter(|_| field("portSpecification") != "USE_SERVING_PORT"),
    })
}

/// The checks that were given among the manifests.
pub fn all_in(store: &Store) -> Vec<LiveCheck> {
    store.objects("", KIND).filter_map(read).collect()
}

/// Whether its name alone tells whose it is. A nodePort does not, since manifests seldom state one.
pub fn names_a_service(check: &LiveCheck) -> bool {
    matches!(Identity::in_name(&check.name), Some(Identity::Neg { .. }))
}
