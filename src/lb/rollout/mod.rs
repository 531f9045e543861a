//! What goes wrong between a load balancer and pods that come and go, on any cloud.

mod drain;
mod gate;

use super::{Case, Problem, Target};
use crate::k8s::{Event, Owner};
use crate::model::findings::{Kind, rollout};

#[derive(Debug, Clone)]
pub enum Cause {
    NoDelay {
        owner: Owner,
    },
    GracePeriodTooShort {
        owner: Owner,
        delay_seconds: i64,
        grace_seconds: i64,
    },
    HookFailed {
        owner: Owner,
    },
    /// GKE let a pod through its readiness gate, since nothing checked its NEG.
    NegWithoutHealthCheck {
        pod: String,
    },
}

#[derive(Debug, Clone)]
pub enum Advice {
    Sleep { seconds: i64, grace_seconds: i64 },
    ExtendGracePeriod { grace_seconds: i64 },
    AttachNeg,
}

pub fn problems(case: &Case<'_, '_>) -> Vec<Problem> {
    drain::problem(case).into_iter().chain(gate::problem(case)).collect()
}

impl Cause {
    pub fn kind(&self) -> &'static Kind {
        match self {
            Self::NegWithoutHealthCheck { .. } => &rollout::NO_HEALTH_CHECK,
            _ => &rollout::NO_DRAIN_DELAY,
        }
    }

    pub fn reason(&self) -> Option<&'static str> {
        match self {
            Self::GracePeriodTooShort { .. } => Some("grace-period"),
            Self::HookFailed { .. } => Some("hook-failed"),
            Self::NoDelay { .. } | Self::NegWithoutHealthCheck { .. } => None,
        }
    }
}

impl From<Cause> for super::Cause {
    fn from(cause: Cause) -> Self {
        Self::Rollout(cause)
    }
}

impl From<Advice> for super::fixes::Advice {
    fn from(advice: Advice) -> Self {
        Self::Rollout(advice)
    }
}

/// An Event about one of the target's pods. A pod that has gone is known by its workload's name.
fn pod_event<'a>(target: &Target<'a>, reason: &str) -> Option<&'a Event> {
    let is_of_target = |event: &&Event| {
        let known = target.store.pod(&event.name);
        target.pods.iter().any(|pod| match known {
            Some(known) => known.owner == pod.owner,
            None => is_named_after(&event.name.name, &pod.owner),
        })
    };
    let events = target.store.events().in_namespace(target.namespace());
    events.filter(|event| event.kind == "Pod" && event.reason == reason).find(is_of_target)
}

/// A Deployment adds two parts to its name, and other workloads one.
fn is_named_after(pod: &str, owner: &Owner) -> bool {
    let parts = if matches!(owner.kind.as_str(), "Deployment" | "Rollout") { 2 } else { 1 };
    pod.rsplitn(parts + 1, '-').nth(parts) == Some(owner.name.as_str())
}
