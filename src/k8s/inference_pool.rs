//! An InferencePool, which a route can name in place of a Service.
//!
//! It selects pods and names their port just as a Service does, so it is kept as one, under a name
//! that no Service can have.

use super::pod_spec::labels_of;
use super::resource::{INFERENCE_POOLS, SERVICES};
use super::{BackendRef, Name, Object, Resource, Service, ServicePort};
use crate::yaml::{Invalid, Node, Port};

const PREFIX: &str = "InferencePool/";

/// A route names no port of a pool, so it is taken to mean the first.
pub(super) const FIRST_PORT: &str = "target";

/// Whether a reference with a `group` and a `kind` is to a pool.
pub fn is_named_in(reference: &Node) -> bool {
    reference["kind"].as_str() == Some(INFERENCE_POOLS.kind)
        && reference["group"].as_str() == Some(INFERENCE_POOLS.group())
}

/// The name under which a pool is kept among the Services.
pub fn key_of(pool: &Name) -> Name {
    pool.sibling(&format!("{PREFIX}{}", pool.name))
}

/// The kind and the own name of what is kept among the Services under this key.
pub fn identify(key: &Name) -> (&'static Resource, Name) {
    match key.name.strip_prefix(PREFIX) {
        Some(name) => (&INFERENCE_POOLS, key.sibling(name)),
        None => (&SERVICES, key.clone()),
    }
}

impl BackendRef {
    pub fn is_pool(&self) -> bool {
        self.service.name.starts_with(PREFIX)
    }
}

impl Service {
    pub(super) fn of_pool(object: Object) -> Result<Self, Invalid> {
        let spec = object.tree.map("spec")?;
        let ports = spec.list("targetPorts")?.iter().enumerate().map(|(index, node)| {
            let number = node.port_number("number")?.ok_or_else(|| node.lacks("number"))?;
            Ok(ServicePort {
                index,
                line: node.line,
                name: if index == 0 { FIRST_PORT.to_owned() } else { String::new() },
                number,
                is_tcp: true,
                is_udp: false,
                target: Port::Number(number),
                node_port: None,
                app_protocol: spec["appProtocol"].text(),
            })
        });
        Ok(Self {
            r#type: "ClusterIP".to_owned(),
            selector: labels_of(spec.map("selector")?.map("matchLabels")?),
            ports: ports.collect::<Result<_, _>>()?,
            has_local_traffic_policy: false,
            object,
        })
    }

    pub fn is_pool(&self) -> bool {
        self.object.kind == INFERENCE_POOLS.kind
    }

    /// The name by which the store and backends know it.
    pub fn key(&self) -> Name {
        if self.is_pool() { key_of(&self.object.name) } else { self.object.name.clone() }
    }
}
