//! Changes to a Service.

use serde_json::{Value as Json, json};

use super::{Change, Remedy, free_name, slot};
use crate::lb::gke::annotations::{APP_PROTOCOLS, BACKEND_CONFIG, Family, NEG};
use crate::lb::gke::backend::Resolved;
use crate::lb::gke::objects::Protocol;

/// Edits the JSON in an annotation, under the key that counts, and repairs it first if need be.
pub fn edit_annotation(
    backend: &Resolved<'_>,
    family: &'static Family,
    edit: impl Fn(&mut Json) + 'static,
) -> Remedy {
    let object = &backend.service.object;
    let key = family.read(object).map_or(family.usual_key, |annotation| annotation.key);
    let port_name = backend.port.name.clone();
    let change = Change::new(move |service| {
        let slot = slot(service, &["metadata", "annotations", key]);
        let mut value = match &*slot {
            Json::Null => json!({}),
            Json::String(text) => family.meant_by(text, &port_name),
            other => family.meant_by(&other.to_string(), &port_name),
        };
        if !value.is_object() {
            value = json!({});
        }
        edit(&mut value);
        *slot = value.to_string().into();
    });
    Remedy::default().edit(object, change)
}

pub fn use_negs(backend: &Resolved<'_>) -> Remedy {
    edit_annotation(backend, &NEG, |value| value["ingress"] = true.into())
}

/// Gives this port a BackendConfig, and leaves every other port as it is.
pub fn attach_config(backend: &Resolved<'_>, name: &str) -> Remedy {
    let (name, port_name, number) =
        (name.to_owned(), backend.port.name.clone(), backend.port.number);
    let is_only_port = backend.service.ports.len() == 1;
    edit_annotation(backend, &BACKEND_CONFIG, move |value| {
        if is_only_port {
            *value = json!({"default": name});
            return;
        }
        let key = if port_name.is_empty() { number.to_string() } else { port_name.clone() };
        *slot(value, &["ports", &key]) = name.as_str().into();
    })
}

pub fn set_port_field(backend: &Resolved<'_>, key: &str, value: Json) -> Remedy {
    let change = Change::set(&["spec", "ports", &backend.port.index.to_string(), key], value);
    Remedy::default().edit(&backend.service.object, change)
}

/// Tells the load balancer what the serving port speaks.
pub fn set_protocol(backend: &Resolved<'_>, protocol: Protocol) -> Remedy {
    if backend.is_behind_gateway {
        return Remedy::say(format!("Set the Service port's appProtocol to {protocol}."))
            .and(set_port_field(backend, "appProtocol", protocol.name().into()));
    }
    let (port, ports) = (backend.port, &backend.service.ports);
    let is_taken = |name: &str| ports.iter().any(|port| port.name == name);
    let (name, naming) = if port.name.is_empty() {
        let name = free_name(&protocol.name().to_lowercase(), is_taken);
        let advice = format!(
            "Name the Service's port {name}, and give that name {protocol} in app-protocols."
        );
        (name.clone(), Remedy::say(advice).and(set_port_field(backend, "name", name.into())))
    } else {
        (
            port.name.clone(),
            Remedy::say(format!("In app-protocols, set the port `{}` to {protocol}.", port.name)),
        )
    };
    let mut useless_keys = vec![String::new(), port.number.to_string(), port.target.to_string()];
    useless_keys.retain(|key| *key != name && (key.is_empty() || !is_taken(key)));
    let is_only_port = ports.len() == 1;
    naming.and(edit_annotation(backend, &APP_PROTOCOLS, move |value| {
        if let Some(entries) = value.as_object_mut() {
            entries.retain(|key, _| !is_only_port && !useless_keys.contains(key));
            entries.insert(name.clone(), protocol.name().into());
        }
    }))
}
