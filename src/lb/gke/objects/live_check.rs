//! A health check as `gcloud compute health-checks describe` prints it.

use super::Protocol;
use crate::k8s::Object;
use crate::lb::gke::names::Identity;
use crate::model::observation::RequestPath;
use crate::yaml::Node;

#[derive(Debug, Clone)]
pub struct LiveCheck {
    pub object: Object,
    pub protocol: Option<Protocol>,
    /// `None` for a protocol that has no paths.
    pub path: Option<RequestPath>,
    pub fixed_port: Option<u16>,
}

impl LiveCheck {
    pub const KIND: &str = "compute#healthCheck";

    pub fn read(object: Object) -> Self {
        let block = object.tree.entries().find(|(key, _)| key.ends_with("HealthCheck"));
        let type_of = |key: &str| key.trim_end_matches("HealthCheck").to_uppercase();
        let name =
            object.tree["type"].as_str().map(str::to_owned).or(block.map(|(key, _)| type_of(key)));
        let protocol = name.as_deref().and_then(Protocol::named);
        let field = |key| block.map(|(_, block)| block[key].text()).unwrap_or_default();
        let port = |(_, block): (_, &Node)| block.port_number("port").ok()?;
        Self {
            path: protocol
                .filter(|protocol| protocol.has_paths())
                .map(|_| RequestPath::new(field("requestPath"))),
            fixed_port: block
                .and_then(port)
                .filter(|_| field("portSpecification") != "USE_SERVING_PORT"),
            protocol,
            object,
        }
    }

    /// Whether its name alone tells whose it is. A nodePort does not, since manifests seldom state one.
    pub fn names_a_service(&self) -> bool {
        matches!(Identity::in_name(self.name()), Some(Identity::Neg { .. }))
    }

    pub fn name(&self) -> &str {
        &self.object.name.name
    }
}
