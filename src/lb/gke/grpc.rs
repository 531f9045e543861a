//! gRPC needs HTTP/2 all the way, and Google's load balancers speak HTTP/1.1 to pods unless told.

use super::Cause;
use crate::lb::fixes::{Caution, Remedy};
use crate::lb::{Case, Problem, Target};
use crate::model::findings::Severity;
use crate::model::protocol::Protocol;

/// The `appProtocol` of HTTP/2 without TLS.
pub const H2C: &str = "kubernetes.io/h2c";

/// Whether the port is named for gRPC. gRPC-Web and a gRPC gateway do with HTTP/1.1.
pub fn is_served_by(target: &Target<'_>) -> bool {
    let port = target.port;
    let is_grpc = |name: &str| {
        let has = |wanted: &[&str]| name.split('-').any(|word| wanted.contains(&word));
        has(&["grpc", "GRPC"]) && !has(&["web", "gateway", "gw", "http", "rest", "proxy"])
    };
    let name = if port.name.is_empty() { port.target.to_string() } else { port.name.clone() };
    is_grpc(&name) || is_grpc(&port.app_protocol)
}

/// For a port whose protocol is not stated. `use_h2c` is the fix for one without TLS, if there is any.
pub fn problem(case: &Case<'_, '_>, use_h2c: Option<Remedy>) -> Option<Problem> {
    let target = case.target;
    let port = target.serving_port();
    let http_probe = target.http_probe_on(port).map(|(_, http)| http);
    // A probe over TLS gives a finding of its own, whose fix is HTTP2.
    if !is_served_by(target) || http_probe.is_some_and(|http| http.is_tls) {
        return None;
    }
    // The kubelet's gRPC probes never use TLS.
    let is_plain = http_probe.is_some()
        || target.probes().any(|probed| probed.probe.action == "grpc" && probed.port() == port);
    let has_h2c = use_h2c.is_some();
    let remedy = match use_h2c {
        Some(remedy) => remedy,
        None if is_plain => Remedy::default(),
        None => case.model.set_traffic_protocol(Protocol::Http2).caution(Caution::OnlyIfTls),
    };
    let cause = Cause::GrpcOverHttp1 { needs_tls: !has_h2c };
    let problem = Problem::new(cause, &target.service.object, target.port.line);
    // A port that answers HTTP/1.1 too may get only that through this load balancer.
    Some(problem.severity(Severity::Warning).only_info_if(http_probe.is_some()).fix(remedy))
}
