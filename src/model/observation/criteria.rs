//! What a checker counts as a pass.

use std::ops::RangeInclusive;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use super::Outcome;
use crate::model::probers::Prober;

/// The rule of one check: its checker's default, or what its backend's settings say.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct PassCriteria {
    #[serde(with = "crate::model::probers::by_name")]
    pub prober: &'static Prober,
    pub accepted: Vec<RangeInclusive<u16>>,
    pub timeout: Option<Duration>,
    /// It was read from the backend's settings, and is not only the checker's default.
    pub is_configured: bool,
}

impl PassCriteria {
    pub fn default_of(prober: &'static Prober) -> Self {
        let accepted = prober.success.to_vec();
        Self { prober, accepted, timeout: prober.timeout, is_configured: false }
    }

    pub fn configured(
        prober: &'static Prober,
        accepted: Vec<RangeInclusive<u16>>,
        timeout: Option<Duration>,
    ) -> Self {
        Self { prober, accepted, timeout, is_configured: true }
    }

    /// `None` if the outcome is not known.
    pub fn passes(&self, outcome: Outcome) -> Option<bool> {
        passes(&self.accepted, outcome)
    }

    /// Whether an outcome that fails this rule could pass the one that is really in force.
    pub fn may_pass(&self, outcome: Outcome) -> bool {
        !self.is_configured && passes(self.prober.may_accept, outcome) == Some(true)
    }
}

impl Prober {
    /// Grades an outcome by this checker's default rule. `None` if the outcome is not known.
    pub fn passes(&self, outcome: Outcome) -> Option<bool> {
        passes(self.success, outcome)
    }
}

fn passes(accepted: &[RangeInclusive<u16>], outcome: Outcome) -> Option<bool> {
    match outcome {
        Outcome::Status(status) => Some(accepted.iter().any(|range| range.contains(&status))),
        Outcome::Grpc { serving } => Some(serving),
        Outcome::Connected => Some(true),
        Outcome::NoAnswer(_) | Outcome::Protocol(_) => Some(false),
        Outcome::NotLogged | Outcome::Unread(_) => None,
    }
}
