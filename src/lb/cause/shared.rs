//! What can be wrong with the objects behind any load balancer.

use std::ops::RangeInclusive;

use super::Cause;
use crate::k8s::{Labels, Name, Owner};
use crate::model::findings::{Kind, Severity, config, traffic};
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
    /// Nothing has the name that is written, and an unused object has one like it.
    Misnamed {
        referent: Referent,
        written: String,
        meant: String,
        is_sure: bool,
    },
    /// An error elsewhere keeps the controller from applying this frontend, given by kind and name.
    Stopped {
        frontend: String,
        error: &'static Kind,
        /// The kind and name of the object that has the error.
        culprit: String,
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
    /// No pod has all of the selector's labels, and those of one workload lack only this one.
    LabelIsLacking {
        owner: Owner,
        key: String,
        value: String,
        is_sure: bool,
    },
    SelectsOtherApp {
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
        path: RequestPath,
        accepted: Vec<RangeInclusive<u16>>,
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
    /// The probe of `path` sends headers of these names, and the check does not.
    ProbeOnlyHeader {
        names: Vec<String>,
        path: RequestPath,
        /// A check that is created now does get them, so only an older one lacks them.
        is_copied_to_new_check: bool,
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
    /// The settings are right, and the check is on its way from one path to the other.
    Moving {
        from: RequestPath,
        to: RequestPath,
        has_arrived: bool,
    },

    /// The backend shows a sign of failure, and no rule found why.
    Unexplained {
        sign: FailureSign,
        may_have_ready_pod: bool,
    },
}

/// What a name refers to.
#[derive(Debug, Clone, Copy)]
pub enum Referent {
    Service,
    BackendConfig,
    FrontendConfig,
}

/// Files may be a part of the whole, but seldom hold an unused object of a like name by chance.
pub fn misnamed_severity(is_sure: bool) -> Severity {
    if is_sure { Severity::Critical } else { Severity::Warning }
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
    /// The load balancer's report may be older than the settings, whose check the pods pass.
    ReportedBeforeFix,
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
            Self::Misnamed { referent, .. } => match referent {
                Referent::Service => &config::MISSING_SERVICE,
                Referent::BackendConfig => &config::MISSING_BACKEND_CONFIG,
                Referent::FrontendConfig => &config::MISSING_FRONTEND_CONFIG,
            },
            Self::ProbeOnlyHeader { .. } => &config::PROBE_ONLY_HEADER,
            Self::NoSuchPort { .. } | Self::Stopped { .. } => &config::INVALID_INGRESS,
            Self::ExternalName => &config::WRONG_SERVICE_TYPE,
            Self::NoPods { .. } | Self::LabelIsLacking { .. } => &config::NO_PODS,
            Self::SelectsOtherApp { .. } => &config::SHARED_SELECTOR,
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
            Self::Stale { .. } | Self::Moving { .. } => &config::STALE_CHECK,

            Self::Unexplained { .. } => &traffic::LB_FAILING,
        }
    }

    pub(super) fn reason(&self) -> Option<&'static str> {
        match self {
            Self::NoSuchPort { .. } => Some("no-such-port"),
            Self::UnknownTargetPort { .. } | Self::UnlikelyTargetPort { .. } => Some("target-port"),
            Self::Misnamed { .. } => Some("like-name"),
            Self::LabelIsLacking { .. } => Some("one-label"),
            Self::Stopped { .. } => Some("stopped"),
            Self::Moving { .. } => Some("moving"),
            Self::OtherPort { .. } => Some("other-port"),
            Self::OtherQuery { .. } => Some("query"),
            Self::WrongProtocol { is_users_traffic: true, .. } => Some("traffic"),
            Self::LikelyTls(_) => Some("likely"),
            Self::Unexplained { .. } => Some("unexplained"),

            _ => None,
        }
    }
}
