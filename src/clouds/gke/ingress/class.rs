//! Which Ingresses are GKE's.

use crate::k8s::Frontend;
use crate::lb::fixes::likeness::{is_mistyped, typos};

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
        let written = written.trim().to_lowercase().replace('_', "-");
        // Too many names are one letter away from a name of three.
        if matches!(written.as_str(), "gce" | "gec" | "gcp" | "gke") {
            return Some(Self::Ignored("gce"));
        }
        let spellings = [
            ("gce-internal", "gce-internal"),
            ("gce-external", "gce"),
            ("gce-regional-external", "gce-regional-external"),
        ];
        let (spelling, meant) =
            spellings.into_iter().min_by_key(|(spelling, _)| typos(&written, spelling))?;
        // Other controllers have classes such as `alb-internal` and `gw-internal`.
        let is_googles = ["gc", "gke", "gec", "cge"].iter().any(|start| written.starts_with(start));
        (is_googles && is_mistyped(&written, spelling)).then_some(Self::Ignored(meant))
    }
}
