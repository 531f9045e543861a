//! The AWS Load Balancer Controller: ALBs for Ingresses, and NLBs for Services.
//!
//! Both make a target group whose check comes from annotations alone, and never from a probe. The
//! model follows the controller's source, with its default flags.

mod alb;
mod gate;
mod keys;
mod nlb;
mod target_group;

pub use alb::{Alb, is_its_class};
pub use nlb::Nlb;

use super::common::Statuses;
use crate::model::findings::{Kind, config, traffic};
use crate::model::intent::Timing;

#[derive(Debug, Clone)]
pub enum Cause {
    /// The Ingress has an ALB's annotations, and neither a class nor a default one.
    NoClass {
        is_sure: bool,
    },
    MissingClass {
        name: String,
    },
    /// The targets are nodes, and the Service has no nodePort. The class may say otherwise.
    NoNodePort {
        is_sure: bool,
        /// Its type has nodePorts, but `allocateLoadBalancerNodePorts` is false.
        is_withheld: bool,
    },
    /// The check's port is a port of the Service whose targetPort is a name.
    NamedTargetPort {
        name: String,
    },
    TimeoutTooLong {
        timing: Timing,
        may_be_equal: bool,
    },
    GrpcCode {
        gets: u16,
        accepted: Statuses,
    },
    /// The probe shows a gRPC server, and the target group speaks HTTP/1.1.
    GrpcOverHttp1,
    TcpWithLocalPolicy,
    ProxyProtocolOnCheck,
    GateClosed {
        pods: usize,
        reason: String,
        message: String,
    },
}

#[derive(Debug, Clone)]
pub enum Advice {
    UseIpTargets,
    /// The class fixes the target type, so a pod's port needs a port of the Service.
    AddServicePort(u16),
    OpenSecurityGroups,
    PassTheCheck,
}

impl Cause {
    pub fn kind(&self) -> &'static Kind {
        match self {
            Self::NoClass { .. } | Self::MissingClass { .. } => &config::IGNORED_INGRESS,
            Self::NoNodePort { .. } => &config::WRONG_SERVICE_TYPE,
            Self::NamedTargetPort { .. } => &config::WRONG_CHECK_PORT,
            Self::TimeoutTooLong { .. } => &config::TIMEOUT_EXCEEDS_INTERVAL,
            Self::GrpcCode { .. } => &traffic::STATUS_MISMATCH,
            Self::GrpcOverHttp1 | Self::ProxyProtocolOnCheck => &traffic::PROTOCOL_MISMATCH,
            Self::TcpWithLocalPolicy => &config::LOCAL_TRAFFIC_POLICY,
            Self::GateClosed { .. } => &traffic::LB_FAILING,
        }
    }

    pub fn reason(&self) -> Option<&'static str> {
        match self {
            Self::GrpcCode { .. } | Self::GrpcOverHttp1 => Some("grpc"),
            Self::ProxyProtocolOnCheck => Some("proxy-protocol"),
            Self::GateClosed { .. } => Some("readiness-gate"),
            _ => None,
        }
    }
}

impl From<Cause> for super::Cause {
    fn from(cause: Cause) -> Self {
        Self::Aws(cause)
    }
}

impl From<Advice> for super::fixes::Advice {
    fn from(advice: Advice) -> Self {
        Self::Aws(advice)
    }
}
