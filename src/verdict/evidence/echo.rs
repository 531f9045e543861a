//! Tells when two series are the same requests, seen at two depths of one pod.
//!
//! Whole series are compared, not single requests, so the order of reading does not matter.

use super::Series;
use crate::catalog::probers::Role;
use crate::observation::Vantage;

/// A container with one of these in its name is taken to stand in front of the others.
const PROXY_NAMES: [&str; 8] =
    ["proxy", "envoy", "nginx", "caddy", "traefik", "httpd", "gateway", "varnish"];

/// Whether `inner` only repeats what `outer` passed on to it. Both are of one checker.
pub fn is_echo(inner: &Series, outer: &Series) -> bool {
    let same_path = inner.path == outer.path;
    // The kubelet may probe each container by itself. A load balancer enters at one place, and
    // what is passed on from there may even have its path rewritten.
    let is_lb = inner.prober.role == Role::LoadBalancer;
    let was_passed_on = is_from_own_pod(inner) && is_lb;

    if inner.vantage != outer.vantage {
        return outer.vantage == Vantage::Wire && (same_path || was_passed_on);
    }
    if inner.endpoint.container == outer.endpoint.container {
        return false;
    }
    if is_from_own_pod(inner) != is_from_own_pod(outer) {
        return was_passed_on || (is_from_own_pod(inner) && same_path);
    }
    let same_answer = inner.outcome == outer.outcome;
    same_path
        && match (has_proxy_name(outer), has_proxy_name(inner)) {
            (true, false) => is_lb || same_answer,
            (false, true) => false,
            _ => is_lb && same_answer && outer.endpoint < inner.endpoint,
        }
}

fn is_from_own_pod(series: &Series) -> bool {
    // Istio's proxy connects from 127.0.0.6 or ::6.
    const ISTIO_V6: std::net::Ipv6Addr = std::net::Ipv6Addr::from_bits(6);
    series.source.is_some_and(|source| source.to_canonical().is_loopback() || source == ISTIO_V6)
}

fn has_proxy_name(series: &Series) -> bool {
    let container = series.endpoint.container.as_deref().unwrap_or_default();
    PROXY_NAMES.iter().any(|name| container.contains(name))
}
