//! The parts that several controllers are made of, above all those that take their settings from
//! annotations.
//!
//! Unlike `rules`, nothing here applies by itself: a controller calls what holds for it.

mod annotations;
mod check;
mod keys;
mod modelling;
pub mod network;

pub use annotations::{Annotation, Annotations, Expected, Statuses};
pub use check::{
    CheckSettings, CheckedPort, KUBE_PROXY_PORT, default_check, prediction, probed_protocol,
    service_port_to,
};
pub use keys::{foreign_key, key_problems};
pub use modelling::{do_probes_differ, model_each};

use crate::model::findings::{Kind, config, traffic};
use crate::model::observation::RequestPath;

/// `ControllerInfo::settings_kind` and `settings_origin` of a controller that reads annotations.
pub const SETTINGS_KIND: &str = "health check annotation";
pub const SETTINGS_ORIGIN: &str = "annotation";

#[derive(Debug, Clone)]
pub enum Cause {
    /// `written` is `None` for a value that may hold a secret.
    BadValue {
        key: String,
        written: Option<String>,
        expected: Expected,
        is_fatal: bool,
    },
    NotAString {
        key: String,
    },
    Misspelt {
        key: String,
        meant: String,
    },
    /// The key is for another kind of load balancer, or another kind of object.
    Foreign {
        key: String,
        read_for: &'static str,
        meant: String,
    },
    /// A path is set, and the check only connects.
    PathWithTcp {
        key: String,
    },
    /// The controller reads no probe, and nothing sets a path.
    DefaultCheck {
        path: RequestPath,
        accepted: Statuses,
        action: &'static str,
        probe_path: Option<RequestPath>,
        probe_port: Option<u16>,
    },
    NetworkPolicyBlocks {
        port: u16,
        is_checked: bool,
    },
}

#[derive(Debug, Clone)]
pub enum Advice {
    /// One annotation covers backends that need different checks.
    Split {
        kind: &'static str,
    },
    AdmitPrivateRanges,
    AdmitClients,
    /// Names the kind of load balancer that the next command is for, where only traffic was seen.
    Behind(&'static str),
    /// Traffic seldom shows ports, so only the user knows whether this key is needed too.
    IfPortDiffers {
        key: String,
        value: &'static str,
    },
}

impl Cause {
    pub fn kind(&self) -> &'static Kind {
        match self {
            Self::DefaultCheck { .. } => &traffic::PATH_MISMATCH,
            Self::NetworkPolicyBlocks { .. } => &config::NETWORK_POLICY_BLOCKS,
            _ => &config::INVALID_ANNOTATION,
        }
    }

    pub fn reason(&self) -> Option<&'static str> {
        match self {
            Self::BadValue { .. } | Self::NotAString { .. } => Some("malformed"),
            Self::Misspelt { .. } | Self::PathWithTcp { .. } => Some("ignored"),
            Self::Foreign { .. } => Some("misplaced"),
            Self::DefaultCheck { .. } => Some("default-check"),
            Self::NetworkPolicyBlocks { .. } => None,
        }
    }
}

impl From<Cause> for super::Cause {
    fn from(cause: Cause) -> Self {
        Self::Common(cause)
    }
}

impl From<Advice> for super::fixes::Advice {
    fn from(advice: Advice) -> Self {
        Self::Common(advice)
    }
}
