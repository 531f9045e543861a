//! Changes to the check itself, through a BackendConfig or a HealthCheckPolicy.

use serde_json::{Value as Json, json};

use super::{Change, Remedy, Source, free_name, new_object, service, slot, take};
use crate::lb::gke::backend::{Config, Resolved};
use crate::lb::gke::objects::Protocol;
use crate::lb::gke::prediction::Timing;

/// The fields to set. The others are kept.
#[derive(Debug, Clone, Default)]
pub struct Wanted {
    pub path: Option<String>,
    pub port: Option<CheckPort>,
    pub protocol: Option<Protocol>,
    pub timing: Option<Timing>,
    /// Only a HealthCheckPolicy has these two.
    pub host: Option<String>,
    pub grpc_service: Option<String>,
}

impl Wanted {
    /// The right timing does no harm to others that share the settings.
    fn is_only_timing(&self) -> bool {
        self.path.is_none() && self.port.is_none() && self.protocol.is_none()
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum CheckPort {
    Serving,
    Fixed(u16),
}

pub fn set(backend: &Resolved<'_>, wanted: Wanted) -> Remedy {
    if backend.is_behind_gateway {
        set_in_policy(backend, wanted)
    } else {
        set_in_backend_config(backend, wanted)
    }
}

pub fn set_path(backend: &Resolved<'_>, path: &str) -> Remedy {
    set(backend, Wanted { path: Some(path.to_owned()), ..Wanted::default() })
}

fn set_in_backend_config(backend: &Resolved<'_>, wanted: Wanted) -> Remedy {
    let is_for_all = wanted.is_only_timing();
    let change = Change::new(move |config| {
        let check = slot(config, &["spec", "healthCheck"]);
        set_timing(check, wanted.timing);
        set_field(check, "type", wanted.protocol.map(Protocol::name));
        set_field(check, "requestPath", wanted.path.clone());
        set_port(check, wanted.port);
    });
    let service = &backend.service.object;
    let create = |source, spec| {
        let port = if backend.has_sibling_ports {
            format!("-{}", backend.port.number)
        } else {
            String::new()
        };
        let is_taken = |name: &str| {
            backend.inventory.backend_configs.contains_key(&service.name.sibling(name))
        };
        let name = free_name(&format!("{}{port}-health-check", service.name.name), is_taken);
        let object = new_object("cloud.google.com/v1", "BackendConfig", &name, service, spec);
        Remedy::default()
            .edit_from(object, source, change.clone())
            .and(service::attach_config(backend, &name))
    };
    match &backend.config {
        Config::Found(shared) if backend.shares_config && !is_for_all => {
            let name = &shared.object.name.name;
            Remedy::say(format!(
                "Other backends use the BackendConfig {name}, so this one gets a copy of it."
            ))
            .and(create(Source::CopyOf(name.clone()), shared.object.tree["spec"].to_json()))
        }
        Config::Found(own) => Remedy::default().edit(&own.object, change),
        // Making it anew would wipe the settings of one that exists.
        Config::Missing(name) => Remedy::say(format!(
            "The BackendConfig {} is not in the input: set that under its spec.healthCheck.",
            name.name
        )),
        Config::None | Config::Unreadable => create(Source::New, json!({})),
    }
}

fn set_in_policy(backend: &Resolved<'_>, wanted: Wanted) -> Remedy {
    if backend.shares_config && !wanted.is_only_timing() {
        return Remedy::say(
            "One policy holds for every port of a Service, and another port needs a different check. \
             So first give this port a Service of its own, and name that in the route.",
        );
    }
    let before = backend.check().protocol;
    let change = Change::new(move |policy| {
        set_timing(slot(policy, &["spec", "default"]), wanted.timing);
        let config = slot(policy, &["spec", "default", "config"]);
        let current = config["type"].as_str().and_then(Protocol::meant_by).unwrap_or(before);
        let protocol = wanted.protocol.unwrap_or(current);
        set_field(config, "type", Some(protocol.name()));
        let mut request = take(config, &[current.block()]).unwrap_or_default();
        set_port(&mut request, wanted.port);
        // The published schema refuses a block without this.
        if request["portSpecification"].is_null() || wanted.port.is_some() {
            let how = if request["port"].is_null() { "USE_SERVING_PORT" } else { "USE_FIXED_PORT" };
            set_field(&mut request, "portSpecification", Some(how));
            take(&mut request, &["portName"]);
        }
        set_field(&mut request, "requestPath", wanted.path.clone());
        set_field(&mut request, "host", wanted.host.clone());
        set_field(&mut request, "grpcServiceName", wanted.grpc_service.clone());
        if !protocol.has_paths() {
            take(&mut request, &["requestPath"]);
            take(&mut request, &["host"]);
        }
        set_field(config, &protocol.block(), Some(request));
    });
    if let Some(policy) = backend.settings() {
        return Remedy::default().edit(&policy.object, change);
    }
    let service = &backend.service.object;
    let is_taken =
        |name: &str| backend.inventory.policies.contains_key(&service.name.sibling(name));
    let name = free_name(&format!("{}-health-check", service.name.name), is_taken);
    let spec = json!({"targetRef": {"group": "", "kind": "Service", "name": service.name.name}});
    let object = new_object("networking.gke.io/v1", "HealthCheckPolicy", &name, service, spec);
    Remedy::default().edit_from(object, Source::New, change)
}

fn set_field(parent: &mut Json, key: &str, value: Option<impl Into<Json>>) {
    if let Some(value) = value {
        *slot(parent, &[key]) = value.into();
    }
}

fn set_timing(parent: &mut Json, timing: Option<Timing>) {
    set_field(parent, "checkIntervalSec", timing.map(|timing| timing.interval_seconds));
    set_field(parent, "timeoutSec", timing.map(|timing| timing.timeout_seconds));
}

fn set_port(parent: &mut Json, port: Option<CheckPort>) {
    match port {
        Some(CheckPort::Fixed(port)) => set_field(parent, "port", Some(port)),
        Some(CheckPort::Serving) => drop(take(parent, &["port"])),
        None => {}
    }
}
