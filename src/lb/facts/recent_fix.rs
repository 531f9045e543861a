//! Just after a fix, traffic and the controller's report still show the old check. That is no
//! reason to ask for the fix again.

use jiff::{SignedDuration, Timestamp};

use super::Facts;
use crate::lb::Health;
use crate::model::check::Origin;
use crate::model::observation::RequestPath;

/// How long a controller is given to take up a change to its settings.
const SYNC_TIME: SignedDuration = SignedDuration::from_mins(5);

/// A controller may take ten minutes to write a backend's health, and the check a little to pass.
const REPORT_LAG: SignedDuration = SignedDuration::from_mins(12);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum RecentFix {
    /// The check passes on its new path, and the old one has missed its turn.
    Arrived { from: RequestPath, to: RequestPath },
    /// The settings are new, and the check still asks for its old path.
    Pending { from: RequestPath, to: RequestPath },
    /// The load balancer's report of a failure may be older than the change.
    Unreported,
    /// The only sign of failure is a readiness gate that gave up before the change. It is never
    /// written again.
    GateIsOlder,
}

impl RecentFix {
    pub(super) fn of(facts: &Facts<'_, '_>) -> Option<Self> {
        let changed_at = changed_at(facts);
        if facts.seen_checks().next().is_some() {
            return in_traffic(facts, changed_at);
        }
        let fails_when_asked = facts.evidence.answers.iter().any(|asked| asked.failure().is_some());
        if facts.reported.passes() != Some(false)
            || facts.evidence.cloud.is_some()
            || fails_when_asked
        {
            return None;
        }
        let changed_at = changed_at?;
        if facts.reported.health != Some(Health::Unhealthy) {
            let is_older = facts.reported.gate_gave_up_at.is_none_or(|at| at < changed_at);
            return is_older.then_some(Self::GateIsOlder);
        }
        (facts.store.read_at?.duration_since(changed_at) < REPORT_LAG).then_some(Self::Unreported)
    }

    /// Whether the load balancer's word is about how things were before.
    pub fn outdates_report(&self) -> bool {
        !matches!(self, Self::Arrived { .. })
    }

    pub fn old_path(&self) -> Option<&RequestPath> {
        match self {
            Self::Arrived { from, .. } | Self::Pending { from, .. } => Some(from),
            Self::Unreported | Self::GateIsOlder => None,
        }
    }
}

/// When the check's settings were last written. Any edit of their object counts, since an API
/// server does not say which field it was.
fn changed_at(facts: &Facts<'_, '_>) -> Option<Timestamp> {
    // No object shows when a check of the user's own was changed.
    let prediction = facts.prediction().filter(|prediction| prediction.given_name.is_none());
    let settings = prediction.and_then(|prediction| prediction.settings.as_ref());
    settings.and_then(|settings| settings.object.last_written()).max(facts.evidence.changed_at)
}

fn in_traffic(facts: &Facts<'_, '_>, changed_at: Option<Timestamp>) -> Option<RecentFix> {
    let check = &facts.prediction()?.check;
    if check.origin != Origin::Settings {
        return None;
    }
    let to = check.path.clone()?;
    let on = |path: &RequestPath| {
        Vec::from_iter(facts.seen_checks().filter(|row| row.path.as_ref() == Some(path)))
    };
    let last_seen = |path: &RequestPath| on(path).iter().filter_map(|row| row.last_seen).max();
    let paths = facts.seen_checks().filter_map(|row| row.path.as_ref());
    let others = paths.filter(|path| **path != to && !facts.is_another_backends(path));
    let from = others.max_by_key(|path| last_seen(path))?.clone();

    let old = last_seen(&from)?;
    match last_seen(&to) {
        Some(new) => {
            let has_missed_turn = new.duration_since(old).as_secs() > check.timing.interval_seconds;
            let passes = on(&to).iter().all(|row| row.passing == Some(true));
            (has_missed_turn && passes).then_some(RecentFix::Arrived { from, to })
        }
        None => {
            (old.duration_since(changed_at?) < SYNC_TIME).then_some(RecentFix::Pending { from, to })
        }
    }
}
