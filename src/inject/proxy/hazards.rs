//! What the move of a port can break outside the pod's containers.

use super::network_policy;
use super::ports::Route;
use crate::inject::workload::Workload;
use crate::lb::{Prediction, Topology};
use crate::yaml::Port;

pub fn of_new_port(topology: &Topology<'_>, workload: &Workload<'_>, route: &Route) -> Vec<String> {
    let Route { name, app_port, proxy_port } = route;
    let general = format!(
        "{}: the port {name} is now the proxy's {proxy_port}, not {app_port}. A firewall rule of \
         your own, or a policy that is not in the input, must admit it. The app will see each \
         client of that port as its own pod's address",
        workload.object
    );
    let policies = topology.store.network_policies().values();
    let blocking = policies.filter_map(|policy| network_policy::warning(policy, workload, route));
    [general].into_iter().chain(blocking).chain(of_annotations(workload, route)).collect()
}

pub fn of_blocked_old_port(
    topology: &Topology<'_>,
    workload: &Workload<'_>,
    backends: &[&Prediction<'_>],
    route: &Route,
) -> Option<String> {
    let is_checked = backends.iter().any(|backend| backend.check.port == Some(route.app_port));
    let direct = topology.store.services().values().find(|service| {
        !service.selector.is_empty()
            && workload.is_selected_by(workload.namespace_of(&service.object), &service.selector)
            && service.ports.iter().any(|port| port.target == Port::Number(route.app_port))
    });
    let user = is_checked.then(|| "the load balancer's check".to_owned());
    let user = user.or(direct.map(|service| service.object.to_string()))?;
    let mut policies = topology.store.network_policies().values();
    policies.find_map(|policy| network_policy::refusal(policy, workload, route, &user))
}

/// A mesh's annotation can list ports by number.
fn of_annotations(workload: &Workload<'_>, route: &Route) -> Vec<String> {
    let annotations =
        workload.template["metadata"]["annotations"].as_object().into_iter().flatten();
    let lists_port =
        |value: &str| value.split(',').any(|port| port.trim().parse() == Ok(route.app_port));
    let stale = annotations.filter(|(key, value)| {
        (key.ends_with("Ports") || key.ends_with("-ports"))
            && value.as_str().is_some_and(lists_port)
    });
    let warning = |(key, _)| {
        format!("{}: add port {} to the annotation {key}", workload.object, route.proxy_port)
    };
    stale.map(warning).collect()
}

/// A check that names the app's port by number stays there. One that names a nodePort follows.
pub fn check_goes_past(backend: &Prediction<'_>) -> bool {
    !backend.checks_serving_port() || backend.check.port == backend.target.serving_port()
}

pub fn of_unseen_check(backend: &Prediction<'_>) -> Option<String> {
    let subject = format!(
        "{}: the check of port {}",
        backend.target.service.object, backend.target.port.number
    );
    if check_goes_past(backend) {
        Some(format!(
            "{subject} is fixed to port {} by its {}, so it goes past the proxy unseen",
            backend.check.port?,
            backend.settings.as_ref()?.object.kind
        ))
    } else {
        backend.check.protocol.is_tls().then(|| {
            format!("{subject} is inside TLS, so the proxy sees only its protocol errors. See --proxy-tls-cert of `run`")
        })
    }
}
