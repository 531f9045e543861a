//! Tells the verdict what the backends' own settings say of their checks.

use std::time::Duration;

use crate::check::BackendReport;
use crate::lb::{ProbeUse, TargetMode};
use crate::model::check::Origin;
use crate::model::observation::PassCriteria;
use crate::verdict::VerdictConfig;

/// A log does not show which backend a check is for, so what passes for any of them passes.
pub fn verdict_config(backends: &[&BackendReport]) -> VerdictConfig {
    let mut criteria: Vec<PassCriteria> = Vec::new();
    for rule in backends.iter().filter_map(|backend| rule_of(backend)) {
        match criteria.iter_mut().find(|other| other.prober == rule.prober) {
            Some(other) => {
                for statuses in rule.accepted {
                    if !other.accepted.contains(&statuses) {
                        other.accepted.push(statuses);
                    }
                }
                other.timeout = other.timeout.zip(rule.timeout).map(|(one, other)| one.max(other));
            }
            None => criteria.push(rule),
        }
    }
    let provider = backends.first().and_then(|backend| backend.controller.prober.provider);
    VerdictConfig { provider, criteria, ..VerdictConfig::default() }
}

fn rule_of(backend: &BackendReport) -> Option<PassCriteria> {
    let check = backend.check.as_ref().filter(|check| check.origin != Origin::Unknown)?;
    // The predicted timeout is not sure where the mode is unknown, or where the real check may be
    // older than the probe. The checker's default is used then.
    let is_copied_once = backend.controller.probe_use == ProbeUse::CopiedOnce
        && check.origin == Origin::ReadinessProbe;
    let timeout = if backend.mode == Some(TargetMode::Unknown) || is_copied_once {
        backend.controller.prober.timeout
    } else {
        u64::try_from(check.timing.timeout_seconds).ok().map(Duration::from_secs)
    };
    Some(PassCriteria::configured(
        backend.controller.prober,
        check.accepted_statuses.clone(),
        timeout,
    ))
}
