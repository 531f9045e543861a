//! Moves the names of the app's ports to the proxy, and back.

use std::collections::BTreeSet;

use serde_json::{Value as Json, json};

use crate::inject::InjectError;
use crate::inject::sidecar::{STATUS_PORT, Sidecar};
use crate::inject::workload::{Workload, items, items_mut};
use crate::k8s::conventions::OWN_CONTAINER;
use crate::k8s::pod_spec::Container;
use crate::yaml::Port;
use crate::yaml::edit::slot;

/// Where a container can refer to one of its own ports by name.
const HANDLERS: [&str; 5] = [
    "/readinessProbe",
    "/livenessProbe",
    "/startupProbe",
    "/lifecycle/postStart",
    "/lifecycle/preStop",
];

#[derive(Debug)]
pub struct Route {
    pub name: String,
    pub app_port: u16,
    pub proxy_port: u16,
}

/// The app's own probes and hooks go on asking it directly.
pub fn take_over(
    workload: &mut Workload<'_>,
    names: &BTreeSet<&str>,
) -> Result<(Vec<Route>, Sidecar), InjectError> {
    // Far from the app's, which need not all be declared. The first is for the status.
    let mut free_ports = workload.free_ports(STATUS_PORT).skip(1);
    let (mut routes, mut sidecar, mut probes) =
        (Vec::<Route>::new(), Sidecar::default(), Vec::new());
    for &name in names {
        let port = Port::Name(name.to_owned());
        let Some(app) = workload.pod.container_for(&port) else { continue };
        let Some(app_port) = workload.pod.port_number(&port) else { continue };
        let direct = direct_name(app_port);
        let is_routed = routes.iter().any(|route| route.app_port == app_port);
        if is_routed || workload.pod.ports().any(|port| port.name == direct) {
            return Err(InjectError::SeveralPortNames {
                object: workload.object.to_string(),
                port: app_port,
            });
        }
        let proxy_port = free_ports.next().ok_or(InjectError::NoFreePort)?;
        let route = Route { name: name.to_owned(), app_port, proxy_port };
        let list = if app.is_native_sidecar { "initContainers" } else { "containers" };
        let container = slot(&mut workload.template, &["spec", list, &app.index.to_string()]);
        probes.extend(probe_through(&route, app, container));
        rename(container, name, &direct);
        sidecar.ports.push(json!({"name": name, "containerPort": proxy_port}));
        routes.push(route);
    }
    sidecar.readiness_probe = probes.into_iter().min_by_key(|probe| probe["httpGet"].is_null());
    Ok((routes, sidecar))
}

/// The app's readiness probe, aimed at the proxy. `None` if it asks something else, or if GKE would
/// read the copy but does not read the original.
fn probe_through(route: &Route, app: &Container, written: &Json) -> Option<Json> {
    let probe = app.readiness.as_ref().filter(|_| !app.is_native_sidecar)?;
    let mut copy = written["readinessProbe"].clone();
    let has_host = copy[probe.action]["host"].as_str().is_some_and(|host| !host.is_empty());
    if has_host || app.probed_port(probe) != Some(route.app_port) {
        return None;
    }
    *slot(&mut copy, &[probe.action, "port"]) =
        if probe.action == "grpc" { route.proxy_port.into() } else { route.name.as_str().into() };
    Some(copy)
}

/// Undoes [`take_over`] in a pod's template, by the flags and ports of its proxy.
pub fn give_ports_back(template: &mut Json) {
    let mut containers = items(&template["spec"]["containers"]).iter();
    let Some(proxy) = containers.find(|one| one["name"] == OWN_CONTAINER).cloned() else { return };
    let names = items(&proxy["args"]).iter().filter_map(|flag| {
        let (listen, upstream) = flag.as_str()?.strip_prefix("--proxy=")?.split_once('=')?;
        let listen: u16 = listen.parse().ok()?;
        let port = items(&proxy["ports"]).iter().find(|port| port["containerPort"] == listen)?;
        Some((direct_name(upstream.rsplit(':').next()?.parse().ok()?), port["name"].as_str()?))
    });
    for (direct, name) in names {
        for list in ["/spec/containers", "/spec/initContainers"] {
            items_mut(template, list).iter_mut().for_each(|app| rename(app, &direct, name));
        }
    }
}

fn direct_name(app_port: u16) -> String {
    format!("direct-{app_port}")
}

fn rename(container: &mut Json, from: &str, to: &str) {
    let declared =
        (0..items(&container["ports"]).len()).map(|index| format!("/ports/{index}/name"));
    let asked = HANDLERS.into_iter().flat_map(|handler| {
        ["httpGet", "tcpSocket"].map(|action| format!("{handler}/{action}/port"))
    });
    for pointer in declared.chain(asked) {
        if let Some(name) = container.pointer_mut(&pointer).filter(|name| **name == from) {
            *name = to.into();
        }
    }
}
