//! Google refuses a check whose timeout is longer than its interval.

use super::Cause;
use super::cause::{TimingCondition, TimingOrigin};
use crate::lb::settings::Overrides;
use crate::lb::{Case, Problem, TargetMode};
use crate::model::intent::{CheckChange, Timing};

/// The timing of a check once the user's settings are laid over the controller's own.
pub fn with_overrides(own: Timing, overrides: Option<&Overrides>) -> Timing {
    Timing {
        interval_seconds: overrides
            .and_then(|set| set.interval_seconds)
            .unwrap_or(own.interval_seconds),
        timeout_seconds: overrides
            .and_then(|set| set.timeout_seconds)
            .unwrap_or(own.timeout_seconds),
    }
}

/// `timing_in` gives the check's timing in each mode, since the mode may be unknown.
pub fn problem(case: &Case<'_, '_>, timing_in: impl Fn(TargetMode) -> Timing) -> Option<Problem> {
    let prediction = case.prediction;
    let modes = prediction.possible_modes();
    let timings = modes.iter().map(|&mode| (mode, timing_in(mode)));
    let refused: Vec<_> =
        timings.filter(|(_, timing)| timing.timeout_seconds > timing.interval_seconds).collect();
    let &(mode, timing) = refused.first()?;

    let sets_interval = prediction.overrides().is_some_and(|set| set.interval_seconds.is_some());
    let sets_timeout = prediction.overrides().is_some_and(|set| set.timeout_seconds.is_some());
    let origin = |is_set| match (is_set, prediction.copied_probe()) {
        (true, _) => TimingOrigin::Settings,
        (false, Some(_)) => TimingOrigin::ReadinessProbe,
        (false, None) => TimingOrigin::Default,
    };
    let takes_from_probe = case.info.copies_probe && !(sets_interval && sets_timeout);
    let condition = if takes_from_probe && case.target.may_have_unseen_pods() {
        Some(TimingCondition::NoProbeChangesIt)
    } else {
        (refused.len() < modes.len()).then_some(TimingCondition::TargetMode(mode))
    };
    let (object, line) =
        match prediction.settings.as_ref().filter(|_| sets_interval || sets_timeout) {
            Some(settings) => (&settings.object, settings.overrides.lines.timing),
            None => {
                prediction.copied_probe().map(|probed| (&probed.pod.object, probed.probe.line))?
            }
        };

    // The value that was chosen on purpose stays.
    let seconds = if sets_interval && !sets_timeout {
        timing.interval_seconds
    } else {
        timing.timeout_seconds
    };
    let fixed = Timing { interval_seconds: seconds, timeout_seconds: seconds };
    let cause = Cause::TimeoutExceedsInterval {
        timing,
        timeout_from: origin(sets_timeout),
        interval_from: origin(sets_interval),
        condition,
        fixed_seconds: seconds,
    };
    let remedy = case.set_check(CheckChange { timing: Some(fixed), ..CheckChange::default() });
    Some(Problem::new(cause, object, line).only_info_if(condition.is_some()).fix(remedy))
}
