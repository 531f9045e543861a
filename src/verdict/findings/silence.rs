//! `lb-silent`.

use crate::model::cause::{Absence, Cause};
use crate::model::findings::Severity;
use crate::model::findings::traffic::LB_SILENT;
use crate::model::intent::{AppChange, Intent};
use crate::model::probers::Prober;
use crate::verdict::evidence::ProberSeries;
use crate::verdict::judge::Situation;
use crate::verdict::judgement::Fault;

pub fn fault<'a>(situation: &Situation<'a>) -> Option<Fault<'a>> {
    let cloud = situation.config.default_prober();
    if situation.kubelet.is_empty()
        || situation.source.is_stalled
        || situation.may_be_hidden_by_tls()
        || situation.lb.iter().any(|check| check.prober == cloud)
    {
        return None;
    }
    let group = match established(cloud, situation) {
        // Beside a mesh's checks, those of the cloud's load balancer can still be missing.
        Some(group) if group.has_had_rhythm => Some(group),
        group if situation.pod.expects_google && situation.expects_lb() => group,
        _ if situation.lb.is_empty() => situation.last_lb(),
        _ => return None,
    };
    let alone_for = situation.kubelet_alone_for(group);
    let patience = situation.config.first_check_within.min(situation.config.window);
    let absence = match group.and_then(|group| group.last_established) {
        Some((_, lifetime)) if alone_for > lifetime => Absence::Stopped,
        Some(_) => return None,
        None if situation.expects_lb() && alone_for >= patience => Absence::NeverCame(alone_for),
        None if situation.lb.is_empty() => Absence::NotProved,
        None => return None,
    };
    Some(Fault {
        kind: &LB_SILENT,
        severity: if absence == Absence::NotProved { Severity::Info } else { Severity::Critical },
        prober: group.map_or(cloud, |group| group.prober),
        check: None,
        cause: Cause::Silent(absence),
        intent: intent(absence, situation),
        cautions: Vec::new(),
    })
}

/// That load balancer's series, if its check has ever been established.
fn established<'a>(prober: &Prober, situation: &Situation<'a>) -> Option<&'a ProberSeries> {
    let mut groups = situation.series.groups().iter();
    groups.find(|group| group.prober == prober && group.last_established.is_some())
}

fn intent(absence: Absence, situation: &Situation<'_>) -> Option<Intent> {
    if absence == Absence::NotProved && !situation.expects_lb() {
        None
    } else if situation.readiness(None).is_some_and(|readiness| !readiness.is_ready) {
        Some(Intent::ChangeApp(AppChange::BecomeReady))
    } else {
        Some(Intent::AdmitCheckers)
    }
}
