//! The steps of a fix that only GKE has.

use crate::lb::fixes;
use crate::model::protocol::Protocol;

#[derive(Debug, Clone)]
pub enum Advice {
    /// A check through nodes names this nodePort.
    ThroughNodePort(u16),
    PodPortNeedsNeg,
    /// The BackendConfig of this name is shared, so the fix goes into a copy.
    CopyConfig(String),
    /// The BackendConfig of this name was not seen, so it cannot be edited.
    ConfigIsUnseen(String),
    /// A HealthCheckPolicy holds for every port of its Service, and they need different checks.
    SplitService,
    SetAppProtocol(Protocol),
    SetAppProtocols {
        port_name: String,
        protocol: Protocol,
        is_name_new: bool,
    },
    AddNetworkPolicy,
    AdmitProxySubnet,
    OpenFirewall,
    FirewallRule {
        name: String,
        ports: Vec<FirewallPort>,
    },
    /// The live check has this name, and may differ from the prediction.
    CompareLiveCheck {
        name: String,
        is_regional: bool,
    },
    /// Google's own record says which Service the backend of this name is for.
    DescribeBackend {
        name: String,
        is_regional: bool,
    },

    // The rest are for a pod that only traffic has shown.
    AttachToYourService,
    IfServiceHasConfig,
    IfConfigSetsType,
    IfFirewallIsOpen,
}

#[derive(Debug, Clone, Copy)]
pub enum FirewallPort {
    Known(u16),
    UnknownPodPort,
    AnyNodePort,
}

impl From<Advice> for fixes::Advice {
    fn from(advice: Advice) -> Self {
        Self::Gke(advice)
    }
}
