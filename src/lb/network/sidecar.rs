//! The mesh's proxy that takes a pod's connections in place of its app.

use super::{istio, linkerd};
use crate::k8s::{Pod, Store};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sidecar {
    Istio,
    Linkerd,
}

impl Sidecar {
    pub fn of(store: &Store, pod: &Pod, port: u16) -> Option<Self> {
        if istio::has_sidecar(store, pod) && !istio::bypasses_sidecar(pod, port) {
            Some(Self::Istio)
        } else {
            linkerd::is_meshed(store, pod).then_some(Self::Linkerd)
        }
    }

    pub fn name(self) -> &'static str {
        match self {
            Self::Istio => "Istio",
            Self::Linkerd => "Linkerd",
        }
    }

    /// The name of its container.
    pub fn container(self) -> &'static str {
        match self {
            Self::Istio => "istio-proxy",
            Self::Linkerd => "linkerd-proxy",
        }
    }

    /// The pod's annotation that keeps it serving for that long.
    pub fn drain_annotation(self, seconds: i64) -> (&'static str, String) {
        match self {
            Self::Istio => {
                ("proxy.istio.io/config", format!("terminationDrainDuration: {seconds}s"))
            }
            Self::Linkerd => {
                ("config.alpha.linkerd.io/proxy-wait-before-exit-seconds", seconds.to_string())
            }
        }
    }
}
