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

    /// Whether a controller that stops on errors does so for this one, where it is critical.
    pub fn stops_sync(&self) -> bool {
        match self {
            Self::Shared(Shared::Misnamed { referent: Referent::FrontendConfig, .. }) => false,
            Self::Shared(
                Shared::MissingService { .. } | Shared::Misnamed { .. } | Shared::NoSuchPort { .. },
            ) => true,
            Self::InvalidSetting(flaw) => flaw.is_fatal(),
            Self::Gke(cause) => cause.stops_sync(),
            _ => false,
        }
    }

    /// Whether it rests on what was seen to happen, which says nothing of the time after a fix.
    pub fn is_observed(&self) -> bool {
        matches!(
            self,
            Self::InTraffic { .. }
                | Self::Asked(_)
                | Self::Cloud(_)
                | Self::Gke(gke::Cause::UnmatchedBackend { .. })
                | Self::Shared(
                    Shared::Stale { .. } | Shared::Moving { .. } | Shared::Unexplained { .. }
                )
        )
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
