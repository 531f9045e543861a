//! The Services that GKE puts behind a load balancer with no Ingress or route: those of type
//! LoadBalancer, and those with standalone NEGs.

mod load_balancer;
mod standalone_neg;

pub use load_balancer::LoadBalancer;
pub use standalone_neg::StandaloneNeg;

use crate::lb::LiveCheck;
use crate::model::findings::{Kind, config, traffic};
use crate::model::intent::CheckChange;
use crate::model::observation::RequestPath;

#[derive(Debug, Clone)]
pub enum Cause {
    NegNotJson,
    NoSuchExposedPort { port: String },
    NamedNegWithIngress,
    LivePathDiffers { check: String, path: RequestPath, probe_path: RequestPath },
}

#[derive(Debug, Clone)]
pub enum Advice {
    /// The check is the user's own, so no object of the cluster sets it.
    UpdateCheck { live: Option<LiveCheck>, change: CheckChange },
}

impl Cause {
    pub fn kind(&self) -> &'static Kind {
        match self {
            Self::LivePathDiffers { .. } => &traffic::PATH_MISMATCH,
            _ => &config::INVALID_ANNOTATION,
        }
    }

    pub fn reason(&self) -> Option<&'static str> {
        match self {
            Self::LivePathDiffers { .. } => None,
            _ => Some("malformed"),
        }
    }
}

impl From<Cause> for crate::lb::Cause {
    fn from(cause: Cause) -> Self {
        Self::GkeService(cause)
    }
}

impl From<Advice> for crate::lb::fixes::Advice {
    fn from(advice: Advice) -> Self {
        Self::GkeService(advice)
    }
}
