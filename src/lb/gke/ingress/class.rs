//! Which Ingresses are GKE's.

use crate::k8s::Frontend;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Class {
    External,
    RegionalExternal,
    Internal,
    /// Meant for GKE as this class, but written so that no controller takes it.
    Ignored(&'static str),
}

impl Class {
    /// `None` for a route, and for an Ingress of another controller.
    pub fn of(frontend: &Frontend) -> Option<Self> {
        if !frontend.is_ingress() {
            return None;
        }
        match frontend.annotated_class().as_deref() {
            None => frontend.class_name().map_or(Some(Self::External), Self::meant_by),
            Some("gce") => Some(Self::External),
            Some("gce-internal") => Some(Self::Internal),
            Some("gce-regional-external") => Some(Self::RegionalExternal),
            Some(other) => Self::meant_by(other),
        }
    }

    pub fn is_internal(self) -> bool {
        matches!(self, Self::Internal | Self::Ignored("gce-internal"))
    }

    /// A regional load balancer works only with NEGs.
    pub fn is_regional(self) -> bool {
        self.is_internal() || self == Self::RegionalExternal
    }

    fn meant_by(written: &str) -> Option<Self> {
        match written.trim().to_lowercase().as_str() {
            "gce" | "gce-external" => Some(Self::Ignored("gce")),
            "gce-internal" => Some(Self::Ignored("gce-internal")),
            "gce-regional-external" => Some(Self::Ignored("gce-regional-external")),
            _ => None,
        }
    }
}
