//! A check that does not arrive. Silence is measured only while the kubelet's probes go on.

use jiff::SignedDuration;

use super::path::is_named_otherwise;
use crate::model::observation::Recognition;
use crate::model::probers::{Prober, Role};
use crate::model::symptom::{Absence, Sign};
use crate::verdict::evidence::{ProberSeries, Series};
use crate::verdict::judgement::Fault;
use crate::verdict::situation::Situation;

/// A node port can spread checks so thinly that a pod has had only one or two in this time.
const THIN_CHECKS_WITHIN: SignedDuration = SignedDuration::from_mins(30);

/// The checkers of one load balancer all change to a new path within this time.
const CHANGEOVER: SignedDuration = SignedDuration::from_mins(5);

pub fn faults<'a>(situation: &Situation<'a>) -> Vec<Fault<'a>> {
    if situation.kubelet.is_empty()
        || situation.source.is_stalled
        || situation.hidden_by().is_some()
        || !situation.guesses.is_empty()
    {
        return Vec::new();
    }
    let mut faults = Vec::new();
    if let Some((prober, absence)) = missing_load_balancer(situation) {
        faults.extend(Fault::new(prober, None, sign(absence, situation)));
    }
    let groups = situation.series.groups().iter();
    for group in groups.filter(|group| group.prober.role == Role::LoadBalancer) {
        for check in group.all().filter(|check| has_stopped_beside_others(check, group, situation))
        {
            faults.extend(Fault::new(check.prober, Some(check), sign(Absence::Stopped, situation)));
        }
    }
    faults
}

fn missing_load_balancer(situation: &Situation<'_>) -> Option<(&'static Prober, Absence)> {
    let expected = situation.pod.load_balancer(situation.config);
    if situation.lb.iter().any(|check| check.prober.provider == expected.provider) {
        return None;
    }
    // Beside a mesh's checks, those of the cloud's load balancer can still be missing.
    let mut groups = situation.series.groups().iter();
    let of_cloud = groups.find(|group| group.prober.provider == expected.provider);
    let is_cloud_known =
        situation.pod.expected_prober.is_some() || situation.config.provider.is_some();
    let group = match of_cloud {
        Some(group) if group.has_had_rhythm => Some(group),
        group if is_cloud_known && situation.expects_lb() => group,
        _ if situation.lb.is_empty() => situation.last_lb().or(of_cloud),
        _ => return None,
    };

    if let Some(group) = group
        && let Some(last) = group.last_established
    {
        let has_stopped = situation.kubelet_alone_for(Some(last.at)) > last.longest_normal_silence;
        return has_stopped.then_some((group.prober, Absence::Stopped));
    }
    let alone_for = situation.kubelet_alone_for(None);
    let patience = situation.config.first_check_within.min(situation.config.window);
    let has_come_rarely = group
        .into_iter()
        .flat_map(ProberSeries::all)
        .any(|check| situation.now.duration_since(check.last_seen) <= THIN_CHECKS_WITHIN);
    if situation.expects_lb()
        && alone_for >= patience
        && !has_come_rarely
        && would_be_recognised(expected, situation)
    {
        Some((expected, Absence::NeverCame(alone_for)))
    } else if situation.lb.is_empty() {
        Some((expected, Absence::NotProved))
    } else {
        None
    }
}

/// Whether this checker's requests would be known as such, if they came.
fn would_be_recognised(prober: &Prober, situation: &Situation<'_>) -> bool {
    let shows_agents =
        situation.kubelet.iter().any(|probe| probe.evidence == Recognition::UserAgent);
    !prober.agent.is_empty() && shows_agents && situation.shows_every_probe()
}

/// One of a load balancer's several checks, on a readiness path, that no other has taken over from.
fn has_stopped_beside_others(
    check: &Series,
    group: &ProberSeries,
    situation: &Situation<'_>,
) -> bool {
    let is_silent = || {
        let normal = check.rhythm.longest_normal_silence(situation.config.window);
        situation.kubelet_alone_for(Some(check.last_seen)) > normal
    };
    let present = || situation.lb.iter().filter(|other| other.prober == check.prober);
    if check.evidence != Recognition::UserAgent
        || !check.rhythm.is_known()
        || present().any(|other| other.path == check.path)
        || present().next().is_none()
        || !is_silent()
    {
        return false;
    }
    // A check that leaves the liveness path has been put right.
    let is_readiness = situation.is_on_readiness_path(check)
        && !(situation.paths_are_assumed && check.path.as_ref().is_some_and(is_named_otherwise));
    let has_successor = present().any(|other| {
        let is_new =
            other.first_seen.duration_since(check.first_seen) > SignedDuration::from_mins(1);
        other.first_seen >= check.last_seen
            || is_new && check.last_seen.duration_since(other.first_seen) <= CHANGEOVER
    });
    let is_own = || group.distinct(situation.config.window).any(|it| std::ptr::eq(it, check));
    is_readiness && !has_successor && is_own()
}

fn sign(absence: Absence, situation: &Situation<'_>) -> Sign {
    let is_unready = situation.readiness(None).is_some_and(|readiness| !readiness.is_ready);
    Sign::Silent { absence, is_expected: situation.expects_lb(), is_unready }
}
