//! A readiness gate that opened with no check behind it.

use super::{Advice, Cause, pod_event};
use crate::lb::fixes::Remedy;
use crate::lb::gke::{NEG_GATE, gate_reason};
use crate::lb::{Case, Origin, Problem};

pub fn problem(case: &Case<'_, '_>) -> Option<Problem> {
    let subject = &case.subject;
    let has_check = subject.passes().is_some() || subject.observed.live_check.is_some();
    if has_check || case.info.gate != Some(NEG_GATE) {
        return None;
    }
    let target = case.target;
    let event = pod_event(target, gate_reason::WITHOUT_CHECK);
    let newest = target.endpoints().last();
    let gated = newest.filter(|pod| {
        case.info.gate_of(pod).is_some_and(|it| it.reason == gate_reason::WITHOUT_CHECK)
    });
    let pod = event.map(|event| &event.name).or(gated.map(|pod| &pod.object.name))?;

    // A pod keeps its gate's reason for life, and the first pods of a new load balancer all have it.
    // An Event is recent, and matters where no controller is about to make the check.
    let is_urgent = event.is_some() && case.prediction.check.origin == Origin::Unknown;
    let cause = Cause::NegWithoutHealthCheck { pod: pod.name.clone() };
    let problem = Problem::new(cause, &target.service.object, target.port.line);
    Some(problem.only_info_if(!is_urgent).fix(Remedy::of(Advice::AttachNeg)))
}
