//! What can be wrong with a backend, with the facts that a report needs to say so.

mod shared;

pub use shared::*;

use super::settings::Flaw;
use super::{asked, aws, azure, cloud, common, gke, rollout};
use crate::model::findings::{Kind, config};
use crate::model::observation::PodName;
use crate::verdict::Diagnosis;

#[derive(Debug, Clone)]
pub enum Cause {
    Shared(Shared),
    InvalidSetting(Flaw),
    /// A finding from one pod's traffic.
    InTraffic {
        pod: PodName,
        diagnosis: Box<Diagnosis>,
    },
    Gke(gke::Cause),
    Common(common::Cause),
    GkeService(gke::service::Cause),
    Aws(aws::Cause),
    Azure(azure::Cause),
    Rollout(rollout::Cause),
    Asked(asked::Cause),
    Cloud(cloud::Cause),
}

impl Cause {
    pub fn kind(&self) -> &'static Kind {
        match self {
            Self::Shared(cause) => cause.kind(),
            Self::InvalidSetting(_) => &config::INVALID_HEALTH_CHECK,
            Self::InTraffic { diagnosis, .. } => diagnosis.kind,
            Self::Gke(cause) => cause.kind(),
            Self::Common(cause) => cause.kind(),
            Self::GkeService(cause) => cause.kind(),
            Self::Aws(cause) => cause.kind(),
            Self::Azure(cause) => cause.kind(),
            Self::Rollout(cause) => cause.kind(),
            Self::Asked(cause) => cause.kind(),
            Self::Cloud(cause) => cause.kind(),
        }
    }

    /// The `reason` in JSON, which tells the causes of one kind apart.
    pub fn reason(&self) -> Option<&'static str> {
        match self {
            Self::Shared(cause) => cause.reason(),
            Self::InvalidSetting(_) | Self::InTraffic { .. } => None,
            Self::Gke(cause) => cause.reason(),
            Self::Common(cause) => cause.reason(),
            Self::GkeService(cause) => cause.reason(),
            Self::Aws(cause) => cause.reason(),
            Self::Azure(cause) => cause.reason(),
            Self::Rollout(cause) => cause.reason(),
            Self::Asked(cause) => cause.reason(),
            Self::Cloud(cause) => cause.reason(),
        }
    }
}
