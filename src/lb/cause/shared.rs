//! What can be wrong with the objects behind any load balancer.

use super::Cause;
use crate::k8s::{Labels, Name, Owner};
use crate::model::findings::{Kind, config, traffic};
use crate::model::observation::RequestPath;
use crate::model::protocol::Protocol;
use crate::yaml::Port;

#[derive(Debug, Clone)]
pub enum Shared {
    /// `is_sure` is false where the input may only be a part of the whole.
    MissingService {
        service: Name,
        is_sure: bool,
        found_in: Option<String>,
    },
    NoSuchPort {
        port: Port,
        is_target_port: bool,
        ports: Vec<u16>,
        meant: Option<u16>,
    },
    ExternalName,
    NoPods {
        selector: Labels,
        is_sure: bool,
    },
    SharedSelector {
        meant: Owner,
        other: Owner,
        more: usize,
    },
    /// The Service's targetPort is a name that the pods do not have.
    UnknownTargetPort {
        target: Port,
        owner: Owner,
    },
    UnlikelyTargetPort {
        target: Port,
        owner: Owner,
        meant: u16,
    },
    /// The check is fixed to a port that cannot answer.
    WrongCheckPort {
        port: u16,
        fault: PortFault,
        depends_on_mode: bool,
    },
    NoProbe {
        owner: Owner,
        is_failing: bool,
        unused: Option<UnusedSettings>,
    },
    OtherPath {
        path: RequestPath,
        probe_path: RequestPath,
    },
    OtherPort {
        port: u16,
        path: RequestPath,
        probe_port: u16,
        probe_path: RequestPath,
    },
    OtherQuery {
        path: RequestPath,
    },
    /// A probe shows that the port speaks TLS and the load balancer does not, or the reverse.
    WrongProtocol {
        port: u16,
        spoken: Protocol,
        probe_name: String,
        is_users_traffic: bool,
    },
    LikelyTls(TlsSign),
    /// The check that exists is not the one that is predicted.
    Stale {
        difference: Difference,
        why: WhyStale,
    },

    /// The backend shows a sign of failure, and no rule found why.
    Unexplained {
        sign: FailureSign,
        has_ready_pod: bool,
    },
}

#[derive(Debug, Clone, Copy)]
pub enum PortFault {
    ServicePortAtPods,
    NodePortAtPods,
    UndeclaredAtPods,
    NoNodePort { is_mode_known: bool },
}

#[derive(Debug, Clone)]
pub enum UnusedSettings {
    /// No Service's annotation names the object, which is given by kind and name.
    NotNamed(String),
    /// The object targets a Service that was not seen.
    WrongTarget(String),
    /// Settings of this kind are for another kind of frontend than this one.
    OtherController { settings_kind: &'static str, frontend: &'static str },
}

#[derive(Debug, Clone)]
pub enum TlsSign {
    PortNumber(u16),
    PortName,
    AppProtocol(String),
}

#[derive(Debug, Clone)]
pub enum Difference {
    Path { predicted: RequestPath, actual: RequestPath, is_from_logs: bool },
    Protocol { predicted: Protocol, actual: Protocol },
    Port { predicted: u16, actual: u16 },
}

#[derive(Debug, Clone, Copy)]
pub enum WhyStale {
    OlderThanProbe,
    SetElsewhere,
    NotSynced,
}

#[derive(Debug, Clone, Copy)]
pub enum FailureSign {
    Reported,
    Gate,
    /// Nothing is known of the check, and no pod is ready for it.
    NoResult,
}

impl From<Shared> for Cause {
    fn from(cause: Shared) -> Self {
        Self::Shared(cause)
    }
}

impl Shared {
    pub(super) fn kind(&self) -> &'static Kind {
        match self {
            Self::MissingService { .. } => &config::MISSING_SERVICE,
            Self::NoSuchPort { .. } => &config::INVALID_INGRESS,
            Self::ExternalName => &config::WRONG_SERVICE_TYPE,
            Self::NoPods { .. } => &config::NO_PODS,
            Self::SharedSelector { .. } => &config::SHARED_SELECTOR,
            Self::OtherPort { path, probe_path, .. } if path == probe_path => {
                &config::WRONG_CHECK_PORT
            }
            Self::UnknownTargetPort { .. }
            | Self::UnlikelyTargetPort { .. }
            | Self::WrongCheckPort { .. } => &config::WRONG_CHECK_PORT,

            Self::NoProbe { .. } => &config::NO_READINESS_PROBE,
            Self::OtherPath { .. } | Self::OtherPort { .. } | Self::OtherQuery { .. } => {
                &traffic::PATH_MISMATCH
            }
            Self::WrongProtocol { .. } | Self::LikelyTls(_) => &traffic::PROTOCOL_MISMATCH,
            Self::Stale { .. } => &config::STALE_CHECK,

            Self::Unexplained { .. } => &traffic::LB_FAILING,
        }
    }

    pub(super) fn reason(&self) -> Option<&'static str> {
        match self {
            Self::NoSuchPort { .. } => Some("no-such-port"),
            Self::UnknownTargetPort { .. } | Self::UnlikelyTargetPort { .. } => Some("target-port"),
            Self::OtherPort { .. } => Some("other-port"),
            Self::OtherQuery { .. } => Some("query"),
            Self::WrongProtocol { is_users_traffic: true, .. } => Some("traffic"),
            Self::LikelyTls(_) => Some("likely"),
            Self::Unexplained { .. } => Some("unexplained"),

            _ => None,
        }
    }
}
