//! Azure's two controllers: the cloud provider for LoadBalancer Services, and Application Gateway's
//! Ingress controller. The model follows the source of each, with its default flags.

mod application_gateway;
mod load_balancer;

pub use application_gateway::{ApplicationGateway, is_its_class};
pub use load_balancer::LoadBalancer;

use crate::model::findings::{Kind, config, traffic};
use crate::model::observation::RequestPath;

#[derive(Debug, Clone)]
pub enum Cause {
    /// A port's `appProtocol` has turned the TCP probe into a request for `/`.
    AppProtocol {
        name: String,
        probe_path: Option<RequestPath>,
    },
    /// The interval times the number of probes is too long.
    SlowProbes {
        seconds: i64,
    },
    ProbeNotAdopted {
        why: WhyNotAdopted,
        path: RequestPath,
    },
    /// Application Gateway copied a probe of a protocol that users' requests do not have.
    ProbeProtocolDiffers {
        is_probe_tls: bool,
    },
}

/// Why Application Gateway does not copy a readiness probe.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum WhyNotAdopted {
    DefaultBackend,
    NotHttp,
    PortUndeclared,
    OtherContainer,
}

#[derive(Debug, Clone)]
pub enum Advice {
    /// No port of the Service leads to the pod's port that has this path.
    OnlyConnect {
        path_key: String,
        path: Option<String>,
    },
    DeclarePort(u16),
    MakeItARule,
    OpenSecurityGroup,
}

impl Cause {
    pub fn kind(&self) -> &'static Kind {
        match self {
            Self::AppProtocol { .. } => &traffic::PATH_MISMATCH,
            Self::SlowProbes { .. } => &config::INVALID_ANNOTATION,
            Self::ProbeNotAdopted { .. } => &config::PROBE_NOT_ADOPTED,
            Self::ProbeProtocolDiffers { .. } => &traffic::PROTOCOL_MISMATCH,
        }
    }

    pub fn reason(&self) -> Option<&'static str> {
        match self {
            Self::AppProtocol { .. } => Some("app-protocol"),
            Self::SlowProbes { .. } => Some("malformed"),
            Self::ProbeNotAdopted { why, .. } => Some(match why {
                WhyNotAdopted::DefaultBackend => "default-backend",
                WhyNotAdopted::NotHttp => "not-http",
                WhyNotAdopted::PortUndeclared => "port-undeclared",
                WhyNotAdopted::OtherContainer => "other-container",
            }),
            Self::ProbeProtocolDiffers { .. } => None,
        }
    }
}

impl From<Cause> for super::Cause {
    fn from(cause: Cause) -> Self {
        Self::Azure(cause)
    }
}

impl From<Advice> for super::fixes::Advice {
    fn from(advice: Advice) -> Self {
        Self::Azure(advice)
    }
}
