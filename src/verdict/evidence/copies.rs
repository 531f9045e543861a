//! Tells when two series are the same requests, seen at two depths of one pod.
//!
//! Whole series are compared, not single requests, so the order of reading does not matter.

use super::Series;
use crate::model::probers::Role;

/// A container with one of these in its name is taken to stand in front of the others.
const PROXY_NAMES: [&str; 8] =
    ["proxy", "envoy", "nginx", "caddy", "traefik", "httpd", "gateway", "varnish"];

/// Whether `inner` only repeats what `outer` passed on to it. Both are of one checker.
pub fn is_proxied_copy(inner: &Series, outer: &Series) -> bool {
    let same_path = inner.path == outer.path;
    // The kubelet may probe each container by itself. A load balancer enters at one place, and
    // what is passed on from there may even have its path rewritten.
    let is_lb = inner.prober.role == Role::LoadBalancer;
    let was_passed_on = inner.is_from_own_pod() && is_lb;

    if inner.vantage != outer.vantage {
        // Only packets can tell a forged check. One on a port that they miss keeps its own source.
        let came_directly = || inner.source.is_some_and(|source| inner.prober.sends_from(source));
        let is_forged = || is_lb && outer.path.is_some() && !came_directly();
        return outer.vantage < inner.vantage && (same_path || is_forged());
    }
    if inner.endpoint.container == outer.endpoint.container {
        // Packets name no container, and show a proxy in the pod as a second port.
        return inner.endpoint.port != outer.endpoint.port
            && !outer.is_from_own_pod()
            && inner.is_from_own_pod()
            && (is_lb || same_path);
    }
    if inner.is_from_own_pod() != outer.is_from_own_pod() {
        return was_passed_on || (inner.is_from_own_pod() && same_path);
    }
    let same_answer = inner.outcome == outer.outcome;
    same_path
        && match (has_proxy_name(outer), has_proxy_name(inner)) {
            (true, false) => is_lb || same_answer,
            (false, true) => false,
            _ => is_lb && same_answer && outer.endpoint < inner.endpoint,
        }
}

pub fn has_proxy_name(series: &Series) -> bool {
    let container = series.endpoint.container.as_deref().unwrap_or_default();
    PROXY_NAMES.iter().any(|name| container.contains(name))
}
