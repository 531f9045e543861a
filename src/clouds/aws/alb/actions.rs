//! Backends that are actions: a redirect, a fixed response, or a forward to several Services.

use crate::clouds::aws::keys::ALB;
use crate::k8s::{BackendRef, Object};
use crate::yaml::{Node, Port};

pub fn is_action(reference: &BackendRef) -> bool {
    matches!(&reference.port, Port::Name(name) if name == "use-annotation")
}

/// The Services that an Ingress's actions forward to.
pub fn backends(ingress: &Object) -> Vec<BackendRef> {
    if ingress.kind != "Ingress" {
        return Vec::new();
    }
    let start = ALB.full("actions.");
    let mut backends = Vec::new();
    for (_, annotation) in
        ingress.annotations().entries().filter(|(key, _)| key.starts_with(&start))
    {
        let Ok(action) = serde_json::from_str::<serde_json::Value>(&annotation.text()) else {
            continue;
        };
        let action = Node::from(action);
        for group in field(field(&action, "forwardConfig"), "targetGroups").items() {
            let Some(service) = field(group, "serviceName").as_str() else { continue };
            let port = field(group, "servicePort").text();
            let port = port.parse().map_or(Port::Name(port), Port::Number);
            backends.push(BackendRef::new(ingress.name.sibling(service), port, annotation));
        }
    }
    backends
}

/// The controller reads JSON keys in any case, and older guides write them with capitals.
fn field<'a>(node: &'a Node, name: &str) -> &'a Node {
    let found = node.entries().find(|(key, _)| key.eq_ignore_ascii_case(name));
    found.map_or(&node[name], |(_, value)| value)
}
