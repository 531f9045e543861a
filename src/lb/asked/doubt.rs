//! How far a pod's answer to probelens shows what the real check gets.

use crate::lb::Subject;
use crate::model::observation::Outcome;
use crate::model::probing::{Conclusion, Failure, Purpose, Transcript};

/// Why a failed question may not mean that the real check fails.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Doubt {
    /// Traffic or the cloud shows that the real check passes now.
    SeenToPass,
    /// The controller last wrote that it passes, which can be minutes old.
    ReportedHealthy,
    /// The pod once passed the real check, so the app may know the checker by its exact user agent.
    PassedGate,
    /// Apps give a 403 to callers whose address they do not know.
    MayFilterCallers,
    /// The pod is not ready, and may only be starting.
    MayBeStarting,
}

impl Subject<'_, '_> {
    /// Whether every pod that answered fails the check, and nothing casts doubt on that.
    pub fn fails_when_asked(&self) -> bool {
        let probes = &self.observed.probes;
        let doubts = probes.iter().filter_map(|asked| Some(self.doubt(asked, &asked.failure()?)));
        let doubts: Vec<_> = doubts.collect();
        !doubts.is_empty() && doubts.iter().all(Option::is_none) && !self.passes_when_asked()
    }

    /// Whether any pod passes the check.
    pub fn passes_when_asked(&self) -> bool {
        self.observed.probes.iter().any(|asked| asked.conclusion() == Conclusion::Passes)
    }

    pub(super) fn doubt(&self, asked: &Transcript, failure: &Failure) -> Option<Doubt> {
        let outcome = asked.answer(Purpose::Check)?.outcome;
        let cloud = self.observed.cloud.as_ref();
        let is_fresh = self.seen_checks().next().is_some() || cloud.is_some();
        match self.real_check_passes() {
            Some(false) => None,
            // The pods that the cloud calls unhealthy are the ones that were asked.
            Some(true) if cloud.is_some_and(|cloud| cloud.service.count(false) > 0) => {
                failure.app_fails.then_some(Doubt::MayBeStarting)
            }
            Some(true) if is_fresh => Some(Doubt::SeenToPass),
            Some(true) => Some(Doubt::ReportedHealthy),
            None if failure.app_fails && !asked.inquiry.is_ready => Some(Doubt::MayBeStarting),
            None if asked.inquiry.has_passed_gate && matches!(outcome.status(), Some(..500)) => {
                Some(Doubt::PassedGate)
            }
            None if outcome == Outcome::Status(403) && failure.cause.is_empty() => {
                Some(Doubt::MayFilterCallers)
            }
            None => None,
        }
    }
}
