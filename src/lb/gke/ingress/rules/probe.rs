//! A readiness probe that GKE does not copy, so that it checks `/`.

use crate::lb::gke::Cause;
use crate::lb::gke::ingress::probe_copy::{WhyNotCopied, refusal};
use crate::lb::{Case, Probed, Problem};

pub fn not_copied<'a>(case: &Case<'_, 'a>, probed: Probed<'a>) -> Option<Problem> {
    let prediction = case.prediction;
    let refusal = refusal(case.target, &probed, prediction.traffic_protocol)?;
    let sends_more = matches!(refusal, WhyNotCopied::HasHost | WhyNotCopied::HasHeaders { .. });
    let is_harmless =
        case.has_no_better_path(probed) || (prediction.asks_same_as(probed) && !sends_more);
    let cause = Cause::ProbeNotCopied { refusal, unused: prediction.unused_settings.clone() };
    let problem = Problem::new(cause, &probed.pod.object, probed.probe.line);
    Some(problem.only_info_if(is_harmless).fix(case.aim_at_readiness()))
}
