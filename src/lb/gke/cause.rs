//! What can be wrong only on GKE.

use serde_json::Value as Json;

use super::ingress::{AnnotationFault, ConfigFault, WhyNotCopied};
use crate::k8s::Name;
use crate::lb::cause::UnusedSettings;
use crate::lb::{self, TargetMode};
use crate::model::findings::{Kind, config, traffic};
use crate::model::intent::Timing;
use crate::model::observation::RequestPath;
use crate::model::protocol::Protocol;

#[derive(Debug, Clone)]
pub enum Cause {
    /// `written` is the class in the annotation. With `None`, only `ingressClassName` gives one.
    IgnoredIngress {
        meant: &'static str,
        written: Option<String>,
    },
    InternalFrontendConfig,
    MissingFrontendConfig {
        name: String,
        is_sure: bool,
    },
    NoBackend,
    /// `is_split` says that the next rule has the paths that this one lacks.
    RuleWithoutHttp {
        host: Option<String>,
        is_split: bool,
    },
    DuplicateHost {
        host: Option<String>,
    },
    /// `later` matches the same requests, and has another backend.
    DuplicatePath {
        path: String,
        later: String,
    },
    /// `prefix` is what the path was meant to match.
    WildcardPath {
        path: String,
        path_type: String,
        prefix: String,
    },
    ResourceBackend {
        kind: String,
    },
    /// Google reports the backend of this name as unhealthy, and it fits no Service port.
    UnmatchedBackend {
        name: String,
    },
    /// A Service's annotation is on the Ingress. `lacking` counts the Services that do not have it.
    AnnotationOnIngress {
        key: &'static str,
        lacking: usize,
    },

    /// `meant` is what its author most likely wanted, if that can be told.
    MalformedAnnotation {
        key: &'static str,
        fault: AnnotationFault,
        means_no_neg: bool,
        stops_sync: bool,
        meant: Option<Json>,
    },
    MisspeltAnnotation {
        written: String,
        meant: &'static str,
    },
    ConfigForNoPort {
        key: &'static str,
        config: String,
        port: String,
    },
    ProtocolForNoPort {
        key: &'static str,
        protocol: Protocol,
        port: String,
        is_leftover: bool,
    },
    /// An internal Ingress, given by kind and name, needs NEGs.
    NegRequired {
        ingress: String,
    },
    ClusterIpWithoutNeg {
        is_sure: bool,
    },
    NoNodePort {
        is_sure: bool,
    },
    RefusedConfig(ConfigFault),
    /// A number of the health check is larger than Google is known to take.
    BeyondLimit {
        key: &'static str,
        written: i64,
        limit: i64,
    },
    /// `needs_tls` where the load balancer speaks HTTP/2 only over TLS.
    GrpcOverHttp1 {
        needs_tls: bool,
    },
    MissingBackendConfig {
        name: Name,
        is_sure: bool,
        unused: Option<UnusedSettings>,
    },
    ProbeNotCopied {
        refusal: WhyNotCopied,
        unused: Option<UnusedSettings>,
    },
    LocalTrafficPolicy {
        is_mode_known: bool,
        is_load_balancer: bool,
    },

    /// `path` is `None` for a probe that is not HTTP, and `port` is set if it is not the checked one.
    GatewayDefaultCheck {
        action: &'static str,
        path: Option<RequestPath>,
        port: Option<u16>,
        unused: Option<UnusedSettings>,
    },
    PortWithoutSpecification,

    TimeoutExceedsInterval {
        timing: Timing,
        timeout_from: TimingOrigin,
        interval_from: TimingOrigin,
        condition: Option<TimingCondition>,
        fixed_seconds: i64,
    },
    /// `policies` counts those that apply to the pod.
    NetworkPolicyBlocks {
        port: u16,
        policies: usize,
        comes_from_nodes: bool,
    },
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TimingOrigin {
    Settings,
    ReadinessProbe,
    Default,
}

/// What the input does not show, and a check's timing depends on.
#[derive(Debug, Clone, Copy)]
pub enum TimingCondition {
    NoProbeChangesIt,
    TargetMode(TargetMode),
}

impl Cause {
    pub fn kind(&self) -> &'static Kind {
        match self {
            Self::IgnoredIngress { .. } => &config::IGNORED_INGRESS,
            Self::InternalFrontendConfig
            | Self::NoBackend
            | Self::RuleWithoutHttp { .. }
            | Self::DuplicatePath { .. }
            | Self::WildcardPath { .. }
            | Self::ResourceBackend { .. }
            | Self::DuplicateHost { .. } => &config::INVALID_INGRESS,
            Self::UnmatchedBackend { .. } => &traffic::LB_FAILING,
            Self::GrpcOverHttp1 { .. } => &traffic::PROTOCOL_MISMATCH,
            Self::MissingFrontendConfig { .. } => &config::MISSING_FRONTEND_CONFIG,
            Self::AnnotationOnIngress { .. }
            | Self::MalformedAnnotation { .. }
            | Self::MisspeltAnnotation { .. }
            | Self::ConfigForNoPort { .. }
            | Self::ProtocolForNoPort { .. }
            | Self::NegRequired { .. } => &config::INVALID_ANNOTATION,
            Self::ClusterIpWithoutNeg { .. } | Self::NoNodePort { .. } => {
                &config::WRONG_SERVICE_TYPE
            }
            Self::MissingBackendConfig { .. } => &config::MISSING_BACKEND_CONFIG,
            Self::ProbeNotCopied { .. } => &config::PROBE_NOT_ADOPTED,
            Self::LocalTrafficPolicy { .. } => &config::LOCAL_TRAFFIC_POLICY,
            Self::GatewayDefaultCheck { .. } => &config::GATEWAY_DEFAULT_CHECK,
            Self::PortWithoutSpecification | Self::RefusedConfig(_) | Self::BeyondLimit { .. } => {
                &config::INVALID_HEALTH_CHECK
            }
            Self::TimeoutExceedsInterval { .. } => &config::TIMEOUT_EXCEEDS_INTERVAL,
            Self::NetworkPolicyBlocks { .. } => &config::NETWORK_POLICY_BLOCKS,
        }
    }

    /// Whether the Ingress controller gives up on the whole Ingress, where the cause is sure.
    pub fn stops_sync(&self) -> bool {
        matches!(
            self,
            Self::WildcardPath { .. }
                | Self::ResourceBackend { .. }
                | Self::MalformedAnnotation { stops_sync: true, .. }
                | Self::ClusterIpWithoutNeg { .. }
                | Self::NoNodePort { .. }
                | Self::MissingBackendConfig { .. }
                | Self::RefusedConfig(_)
                | Self::TimeoutExceedsInterval { .. }
        )
    }

    pub fn reason(&self) -> Option<&'static str> {
        Some(match self {
            Self::InternalFrontendConfig => "internal-frontend-config",
            Self::NoBackend => "no-backend",
            Self::RuleWithoutHttp { .. } => "rule-without-http",
            Self::DuplicateHost { .. } => "duplicate-host",
            Self::DuplicatePath { .. } => "duplicate-path",
            Self::WildcardPath { .. } => "wildcard-path",
            Self::ResourceBackend { .. } => "resource-backend",
            Self::UnmatchedBackend { .. } => "unmatched",
            Self::GrpcOverHttp1 { .. } => "grpc",
            Self::AnnotationOnIngress { .. } => "on-ingress",
            Self::MalformedAnnotation { .. } => "malformed",
            Self::MisspeltAnnotation { .. } | Self::ConfigForNoPort { .. } => "ignored",
            Self::ProtocolForNoPort { .. } => "port-not-named",
            Self::NegRequired { .. } => "neg-required",
            Self::ProbeNotCopied { refusal, .. } => refusal.reason(),
            _ => return None,
        })
    }
}

impl From<Cause> for lb::Cause {
    fn from(cause: Cause) -> Self {
        Self::Gke(cause)
    }
}
