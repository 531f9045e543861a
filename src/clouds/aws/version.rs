//! The HTTP version of an ALB's target group, which holds for its check and for users' requests.

use std::ops::RangeInclusive;

use crate::findings::{protocol_mismatch, status_mismatch};
use crate::lb::{Finding, Fix, Prediction, Spot, Target};
use crate::model::check::{GrpcCall, Statuses};
use crate::model::observation::RequestPath;
use crate::model::phrases::statuses;
use crate::model::protocol::Protocol;

pub const NAMES: &[&str] = &["HTTP1", "HTTP2", "GRPC"];
pub const GRPC_CODES: RangeInclusive<u16> = 0..=99;
pub const GRPC_HEALTH_PATH: &str = "/grpc.health.v1.Health/Check";
pub const GRPC_OK: u16 = 0;
const GRPC_UNIMPLEMENTED: u16 = 12;
/// No server has this method, so any that speaks gRPC answers "unimplemented".
const GRPC_DEFAULT_PATH: &str = "/AWS.ALB/healthcheck";

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Version {
    Http1,
    Http2,
    Grpc,
}

impl Version {
    pub fn named(name: &str) -> Self {
        match name {
            "HTTP2" => Self::Http2,
            "GRPC" => Self::Grpc,
            _ => Self::Http1,
        }
    }

    pub fn over(self, is_tls: bool) -> Protocol {
        match self {
            Self::Grpc => Protocol::Grpc,
            Self::Http2 if is_tls => Protocol::Http2,
            Self::Http1 | Self::Http2 => Protocol::over(is_tls),
        }
    }

    pub fn default_path(self) -> &'static str {
        if self == Self::Grpc { GRPC_DEFAULT_PATH } else { "/" }
    }

    /// Neither a gRPC method of the user's choice nor HTTP/2 without TLS can be asked for.
    pub fn limit_asking(self, prediction: &mut Prediction<'_>) {
        let can_send = |protocol| self == Self::Http1 || protocol == Protocol::Http2;
        prediction.can_be_asked &= can_send(prediction.check.protocol);
        prediction.serves_pages &= can_send(prediction.traffic_protocol);
    }
}

pub fn grpc_call(method: &str, codes: Option<Statuses>) -> Box<GrpcCall> {
    let codes = codes.unwrap_or(vec![GRPC_UNIMPLEMENTED..=GRPC_UNIMPLEMENTED]);
    Box::new(GrpcCall { method: RequestPath::new(method), codes })
}

/// Where the method is sure to give a code that does not pass. `accept` makes a code pass.
pub fn refused_code(call: &GrpcCall, at: Spot, accept: impl Fn(u16) -> Fix) -> Option<Finding> {
    let (code, method) = match call.method.as_str() {
        GRPC_HEALTH_PATH => (GRPC_OK, "the health service"),
        GRPC_DEFAULT_PATH | "/" => (GRPC_UNIMPLEMENTED, "a method that no server has"),
        _ => return None,
    };
    if call.codes.iter().any(|codes| codes.contains(&code)) {
        return None;
    }
    let message = format!(
        "the gRPC check calls {method}, which gives the code {code}, and only {} passes",
        statuses(&call.codes)
    );
    let fix = Fix::saying(format!("Accept the code {code}.")).and(accept(code));
    Some(status_mismatch::RULE.finding(at, message).reason("grpc").fix(fix))
}

/// Where gRPC is sent over TLS to a port that the kubelet probes by gRPC, which never uses TLS.
pub fn grpc_port_is_plain(
    target: &Target<'_>,
    port: Option<u16>,
    at: Spot,
    correction: Fix,
) -> Option<Finding> {
    let port = port?;
    target.probes().find(|probe| probe.spec.action == "grpc" && probe.port() == Some(port))?;
    let message = format!(
        "the load balancer speaks gRPC over TLS to port {port}, but the gRPC probe shows that the \
         port has no TLS"
    );
    let fix = Fix::saying("Make the protocol HTTP, which here means gRPC without TLS.");
    Some(protocol_mismatch::RULE.finding(at, message).reason("grpc").fix(fix.and(correction)))
}
