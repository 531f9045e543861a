//! Changes to the check itself, through a BackendConfig or a HealthCheckPolicy.

use serde_json::{Value as Json, json};

use super::{Change, Remedy, Source, free_name, new_object, service, slot, take};
use crate::gke::adoption::Probed;
use crate::gke::backend::{Config, Mode, Resolved};
use crate::gke::objects::{PATH_PLACEHOLDER, Protocol};
use crate::gke::prediction::Timing;
use crate::manifests::Port;

/// The fields to set. The others are kept.
#[derive(Debug, Clone, Default)]
pub struct Wanted {
    pub path: Option<String>,
    pub port: Option<CheckPort>,
    pub protocol: Option<Protocol>,
    pub timing: Option<Timing>,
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

/// Points the check at the probe that says most about readiness, or else at a placeholder.
pub fn aim_at_readiness(backend: &Resolved<'_>) -> Remedy {
    let readiness = backend
        .readiness
        .map(|readiness| readiness.probed)
        .filter(|probed| probed.http().is_some());
    let mut others = backend.workloads.iter().rev().flat_map(|workload| Probed::all_of(workload));
    let on_serving_port =
        |probed: &Probed| probed.http().is_some() && probed.port() == backend.serving_port();
    match readiness.or_else(|| others.find(on_serving_port)) {
        Some(probed) => aim_at(backend, probed),
        None => {
            let advice = format!(
                "Give the check a path that answers 200 without a login, in a {}.",
                backend.settings_kind()
            );
            let caution =
                format!("Only you know that path: put it in place of {PATH_PLACEHOLDER}.");
            Remedy::say(advice).and(set_path(backend, PATH_PLACEHOLDER)).caution(caution)
        }
    }
}

pub fn set_path(backend: &Resolved<'_>, path: &str) -> Remedy {
    set(backend, Wanted { path: Some(path.to_owned()), ..Wanted::default() })
}

pub fn aim_at(backend: &Resolved<'_>, probed: Probed<'_>) -> Remedy {
    let (Some(http), Some(path)) = (probed.http(), probed.path()) else { return Remedy::default() };
    let mut wanted = Wanted { path: Some(path.to_string()), ..Wanted::default() };
    let mut more = Remedy::default();
    let mut place = path.to_string();
    // Where the target port looks wrong, a check that passed elsewhere would only hide that.
    let port = probed.port().filter(|_| likely_target(backend).is_none());
    if let Some(port) = port.filter(|&port| Some(port) != backend.checked_port()) {
        let (check_port, switch) = reach(backend, port);
        (wanted.port, more) = (Some(check_port), switch);
        place += &format!(" on port {port}");
        if http.is_tls != backend.check().protocol.is_tls() {
            let is_serving =
                check_port == CheckPort::Serving && http.is_tls == backend.protocol.is_tls();
            wanted.protocol =
                Some(if is_serving { backend.protocol } else { Protocol::over(http.is_tls) });
        }
    }
    let mut advice = format!("Point the check at {place} with a {}.", backend.settings_kind());
    if probed.probe.field != "readinessProbe" {
        advice += &format!(" That is the path of the {}.", probed.probe.name());
    } else if !backend.is_behind_gateway && backend.overrides().is_none_or(|set| set.path.is_none())
    {
        advice += " Editing the probe will not do it: GKE reads the probe only when it creates the check.";
    }
    let mut remedy = Remedy::say(advice).and(more).and(set(backend, wanted));
    if http
        .header_names
        .iter()
        .any(|name| !["accept", "user-agent"].contains(&&*name.to_lowercase()))
    {
        remedy = remedy.then_say(format!(
            "The check will not send the probe's headers, so {path} must answer 200 without them."
        ));
    }
    if http.target.contains('?') {
        remedy = remedy.caution(format!(
            "The probe's query is left out, since queries can hold secrets: add it to {path} if the app needs it."
        ));
    }
    remedy
}

/// The port that the Service probably means: the only one that is declared, and the one that is probed.
pub fn likely_target(backend: &Resolved<'_>) -> Option<u16> {
    let Port::Number(target) = backend.port.target else { return None };
    let probed = backend.readiness?.probed;
    let mut declared = probed.workload.spec.ports();
    let (only, None) = (declared.next()?, declared.next()) else { return None };
    let is_probed_at_target =
        Probed::all_of(probed.workload).any(|other| other.port() == Some(target));
    let is_for_management = ["health", "metric", "admin", "manage", "status", "probe"]
        .iter()
        .any(|word| only.name.contains(word));
    let is_likely = only.number != target
        && probed.port() == Some(only.number)
        && !is_probed_at_target
        && !is_for_management
        && backend.service.ports.len() == 1
        && backend.fixed_port().is_none();
    is_likely.then_some(only.number)
}

/// How a check gets to a port of the pod. Through nodes, that takes a nodePort.
pub fn reach(backend: &Resolved<'_>, pod_port: u16) -> (CheckPort, Remedy) {
    if Some(pod_port) == backend.serving_port() {
        return (CheckPort::Serving, Remedy::default());
    }
    let mut exposing =
        backend.service.ports.iter().filter(|port| backend.pod_port(port) == Some(pod_port));
    match (backend.mode, exposing.find_map(|port| port.node_port)) {
        (Mode::Neg, _) => (CheckPort::Fixed(pod_port), Remedy::default()),
        (Mode::InstanceGroup, Some(node_port)) => (
            CheckPort::Fixed(node_port),
            Remedy::say(format!(
                "The check goes through nodes, so it names the nodePort, {node_port}."
            )),
        ),
        _ => {
            let advice = "A check reaches a port of the pod only through a NEG, which needs a VPC-native cluster.";
            (CheckPort::Fixed(pod_port), Remedy::say(advice).and(service::use_negs(backend)))
        }
    }
}

fn set_in_backend_config(backend: &Resolved<'_>, wanted: Wanted) -> Remedy {
    // The right timing does no harm to others that share the object.
    let is_for_all = wanted.path.is_none() && wanted.port.is_none() && wanted.protocol.is_none();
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
