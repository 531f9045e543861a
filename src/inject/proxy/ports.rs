//! Moves the names of the app's ports to the proxy, and back.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use crate::inject::InjectError;
use crate::inject::sidecar::{STATUS_PORT, Sidecar};
use crate::inject::workload::Workload;
use crate::k8s::conventions::OWN_CONTAINER;
use crate::k8s::pod_spec::Container;
use crate::yaml::{Change, Node, Port};

/// Where a container can refer to one of its own ports by name.
const HANDLERS: [&[&str]; 5] = [
    &["readinessProbe"],
    &["livenessProbe"],
    &["startupProbe"],
    &["lifecycle", "postStart"],
    &["lifecycle", "preStop"],
];

/// A port of the app whose name has moved to a port of the proxy.
#[derive(Debug, Clone)]
pub struct MovedPort {
    pub name: String,
    pub app_port: u16,
    pub proxy_port: u16,
}

/// Moves these names to the sidecar. The app's own probes and hooks go on asking it directly.
pub fn take_over(
    workload: &mut Workload<'_>,
    sidecar: &mut Sidecar,
    names: &BTreeSet<&str>,
) -> Result<Vec<MovedPort>, InjectError> {
    // Policies and firewall rules name the proxy's ports by number, so a second run keeps them.
    let earlier = workload.earlier_sidecar.as_ref().map(moved_to).unwrap_or_default();
    // The app may listen on ports that it does not declare, so the proxy's are far from the usual
    // ones. The first free port is the sidecar's status port.
    let unused = workload.free_ports(STATUS_PORT).skip(1);
    let mut new_ports = unused.filter(|port| earlier.iter().all(|one| one.proxy_port != *port));
    let mut moved: Vec<MovedPort> = Vec::new();
    let mut probes = Vec::new();
    for &name in names {
        let port = Port::Name(name.to_owned());
        let Some(app) = workload.pod.container_for(&port) else { continue };
        let Some(app_port) = workload.pod.port_number(&port) else { continue };
        let direct = direct_name(app_port);
        let is_moved = moved.iter().any(|one| one.app_port == app_port);
        if is_moved || workload.pod.ports().any(|port| port.name == direct) {
            return Err(InjectError::SeveralPortNames {
                object: workload.object.to_string(),
                port: app_port,
            });
        }
        let is_free = |port| workload.free_ports(STATUS_PORT).skip(1).any(|free| free == port);
        let kept = earlier.iter().find(|one| one.app_port == app_port && is_free(one.proxy_port));
        let proxy_port = match kept {
            Some(kept) => kept.proxy_port,
            None => new_ports.next().ok_or(InjectError::NoFreePort)?,
        };
        let port = MovedPort { name: name.to_owned(), app_port, proxy_port };
        let list = if app.is_native_sidecar { "initContainers" } else { "containers" };
        let container = ["spec", list, &app.index.to_string()];
        probes.extend(probe_through(&port, app, workload.template.at(&container)));
        rename(workload, &container, name, &direct);
        sidecar.ports.push(json!({"name": name, "containerPort": proxy_port}));
        moved.push(port);
    }
    // A container has one readiness probe, and only an HTTP one can become a health check.
    sidecar.readiness_probe = probes.into_iter().min_by_key(|probe| probe["httpGet"].is_null());
    Ok(moved)
}

/// A copy of the app's readiness probe that asks the proxy. `None` if it asks something else, or if
/// a controller would read the copy but does not read the original.
fn probe_through(port: &MovedPort, app: &Container, written: &Node) -> Option<Json> {
    let probe = app.readiness.as_ref()?;
    let original = &written["readinessProbe"];
    let has_host = original[probe.action]["host"].as_str().is_some_and(|host| !host.is_empty());
    if app.is_native_sidecar || has_host || app.probed_port(probe) != Some(port.app_port) {
        return None;
    }
    let target: Json =
        if probe.action == "grpc" { port.proxy_port.into() } else { port.name.as_str().into() };
    Some(original.changed(&[Change::set(&[probe.action, "port"], target)]).to_json())
}

/// Undoes [`take_over`] in a pod's template.
pub fn give_ports_back(workload: &mut Workload<'_>) {
    let spec = workload.template["spec"].clone();
    let is_proxy = |container: &&Node| container["name"].as_str() == Some(OWN_CONTAINER);
    let Some(proxy) = spec["containers"].items().iter().find(is_proxy) else { return };
    for port in moved_to(proxy) {
        for list in ["containers", "initContainers"] {
            for index in 0..spec[list].items().len() {
                let container = ["spec", list, &index.to_string()];
                rename(workload, &container, &direct_name(port.app_port), &port.name);
            }
        }
    }
}

/// The ports that a sidecar has taken over, by its flags and the ports that it declares.
fn moved_to(proxy: &Node) -> Vec<MovedPort> {
    let of_flag = |flag: &Node| {
        let (listen, upstream) = flag.as_str()?.strip_prefix("--proxy=")?.split_once('=')?;
        let proxy_port: u16 = listen.parse().ok()?;
        let app_port = upstream.rsplit(':').next()?.parse().ok()?;
        let has_number = |port: &&Node| port["containerPort"].as_int() == Some(proxy_port.into());
        let port = proxy["ports"].items().iter().find(has_number)?;
        Some(MovedPort { name: port["name"].as_str()?.to_owned(), app_port, proxy_port })
    };
    proxy["args"].items().iter().filter_map(of_flag).collect()
}

/// What the app's port is called once its name has moved.
pub fn direct_name(app_port: u16) -> String {
    format!("direct-{app_port}")
}

/// Renames a port where the container at this path declares it, and where its probes and hooks ask
/// it.
fn rename(workload: &mut Workload<'_>, container: &[&str], from: &str, to: &str) {
    let declared = workload.template.at(container)["ports"].items().len();
    let mut rename_at = |path: &[&str]| {
        if workload.template.at(container).at(path).as_str() == Some(from) {
            workload.edit(Change::set(path, to).under(container));
        }
    };
    for index in 0..declared {
        rename_at(&["ports", &index.to_string(), "name"]);
    }
    for handler in HANDLERS {
        for action in ["httpGet", "tcpSocket"] {
            rename_at(&[handler, &[action, "port"]].concat());
        }
    }
}
