//! What Google Cloud's API shows of a backend: its health now, and the firewall in front of it.
//!
//! A live check that differs from the prediction is left to the shared rule for stale checks.

pub mod firewall;

use firewall::Obstruction;

use super::{Health, Reported, fixes};
use crate::model::cloud::LiveBackend;
use crate::model::findings::Kind;
use crate::model::findings::cloud::FIREWALL_BLOCKS;

#[derive(Debug, Clone)]
pub enum Cause {
    Firewall(Box<Obstruction>),
}

#[derive(Debug, Clone)]
pub enum Advice {
    AdmitThroughFirewall(Box<Obstruction>),
}

impl Cause {
    pub fn kind(&self) -> &'static Kind {
        &FIREWALL_BLOCKS
    }

    pub fn reason(&self) -> Option<&'static str> {
        let Self::Firewall(found) = self;
        (found.effect == firewall::Effect::Unknown).then_some("unknown")
    }
}

/// Prefers what the cloud says now to what the controller wrote, which can be minutes old.
pub fn refine(reported: &Reported, cloud: Option<&LiveBackend>) -> Reported {
    let mut refined = reported.clone();
    if let Some(LiveBackend { service, .. }) = cloud {
        if service.count(true) > 0 {
            refined.health = Some(Health::Healthy);
        } else if service.count(false) > 0 {
            refined.health = Some(Health::Unhealthy);
        }
        refined.name = Some(service.name.clone());
        refined.is_regional = service.region.is_some();
    }
    refined
}

impl From<Cause> for super::Cause {
    fn from(cause: Cause) -> Self {
        Self::Cloud(cause)
    }
}

impl From<Advice> for fixes::Advice {
    fn from(advice: Advice) -> Self {
        Self::Cloud(advice)
    }
}
