//! `unready-but-lb-healthy`.

use jiff::SignedDuration;

use super::Rule;
use crate::model::findings::Step;
use crate::model::findings::traffic::UNREADY_BUT_LB_HEALTHY;
use crate::verdict::evidence::Series;
use crate::verdict::judge::Situation;
use crate::verdict::judgement::Divergence;
use crate::verdict::words::{Advisor, accepted_statuses, path_of, say};

/// Readiness fails first whenever a pod drains, so only a lasting failure counts.
const LASTING: SignedDuration = SignedDuration::from_mins(2);

pub static RULE: Rule = Rule {
    kind: &UNREADY_BUT_LB_HEALTHY,
    divergence: Some(Divergence::Status),
    holds,
    headline: |check| format!("this pod passes {check}, but fails its readiness probe"),
    message: |check, _| {
        let (lb, path) = (check.prober.label, path_of(check));
        format!("the pod is not ready, yet {lb} passes on {path}, so it can still get traffic")
    },
    fix,
};

fn holds(check: &Series, situation: &Situation<'_>) -> bool {
    check.passing() == Some(true)
        && situation.readiness(Some(check)).is_some_and(|readiness| {
            let probe =
                situation.probe_for(Some(check)).filter(|_| situation.pod.readiness.is_none());
            let until = probe.map_or(situation.now, |probe| probe.last_seen);
            !readiness.is_ready && until.duration_since(readiness.since) > LASTING
        })
}

fn fix(check: &Series, advisor: &Advisor<'_>) -> Vec<Step> {
    let paths = &advisor.situation.readiness_paths;
    let failing = advisor.situation.probe_for(Some(check)).and_then(|probe| probe.path.as_ref());
    match failing.or(paths.first().copied()).filter(|&path| Some(path) != check.path.as_ref()) {
        Some(path) => {
            let advice = format!(
                "find out why the pod is not ready. Once {path} answers {} again, point the \
                 check at it, so that the two fail together.",
                accepted_statuses(advisor.prober)
            );
            [vec![say(advice)], advisor.set_path(path.as_str())].concat()
        }
        None => advisor.look_at_app(),
    }
}
