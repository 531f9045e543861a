//! A backend that fails, where no other rule says why. That is never an all-clear.

use super::moving::is_report_older_than_fix;
use crate::lb::cause::{FailureSign, Shared};
use crate::lb::fixes::{Advice, Remedy};
use crate::lb::{Case, Health, Problem, Subject, asked, gke};
use crate::model::findings::Severity;

pub fn problem(subject: &Subject<'_, '_>, case: Option<&Case<'_, '_>>) -> Option<Problem> {
    let backend = subject.backend;
    let endpoints = || backend.target.iter().flat_map(|target| target.endpoints());
    let may_have_ready_pod = endpoints().map(|pod| pod.is_ready()).max() != Some(Some(false));
    let is_reported = subject.reported.health == Some(Health::Unhealthy);
    let sign = match subject.real_check_passes() {
        Some(false)
            if is_reported && may_have_ready_pod && case.is_some_and(is_report_older_than_fix) =>
        {
            FailureSign::ReportedBeforeFix
        }
        Some(false) if is_reported => FailureSign::Reported,
        Some(false) if subject.seen_checks().next().is_none() => FailureSign::Gate,
        None if !may_have_ready_pod => FailureSign::NoResult,
        _ => return None,
    };

    let first_use = backend.uses.first()?;
    let (object, line) = match &backend.target {
        Some(target) => (&target.service.object, target.port.line),
        None => (&first_use.frontend.object, first_use.reference.line),
    };
    let cause = Shared::Unexplained { sign, may_have_ready_pod };
    if matches!(sign, FailureSign::ReportedBeforeFix) {
        return Some(Problem::new(cause, object, line).severity(Severity::Info));
    }
    let remedy = match endpoints().last().filter(|_| !may_have_ready_pod) {
        Some(pod) => Remedy::of(Advice::LookAtApp)
            .then(Advice::kubectl(object, &["describe", "pod", &pod.object.name.name])),
        None => look_further(subject, case),
    };
    // Only a cluster's word is of the present. A file and a gate are records of the past.
    let is_present = is_reported && subject.topology.store.is_from_cluster;
    Some(Problem::new(cause, object, line).only_info_if(!is_present).fix(remedy))
}

fn look_further(subject: &Subject<'_, '_>, case: Option<&Case<'_, '_>>) -> Remedy {
    let mut remedy = Remedy::default();
    if let (Some(name), None) = (&subject.reported.name, &subject.observed.live_check) {
        let is_regional = subject.reported.is_regional;
        remedy = remedy.then(gke::Advice::CompareLiveCheck { name: name.clone(), is_regional });
    }
    remedy.and(asked::rules::next_step(subject, case))
}
