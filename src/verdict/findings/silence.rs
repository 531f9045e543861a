//! `lb-silent`.

use crate::model::findings::traffic::LB_SILENT;
use crate::model::findings::{Severity, Step};
use crate::model::probers::{GOOGLE_HC, Prober, google_ranges};
use crate::model::text::duration;
use crate::verdict::evidence::Lane;
use crate::verdict::judge::Situation;
use crate::verdict::judgement::Fault;
use crate::verdict::words::{Advisor, say};

pub fn fault<'a>(situation: &Situation<'a>) -> Option<Fault<'a>> {
    if situation.kubelet.is_empty()
        || situation.source.is_stalled
        || situation.may_be_hidden_by_tls()
    {
        return None;
    }
    let lane = match (situation.lb.is_empty(), lane_of(&GOOGLE_HC, situation)) {
        _ if situation.lb.iter().any(|check| *check.prober == GOOGLE_HC) => return None,
        // Beside Consul's or a mesh's checks, Google's can still be missing.
        (_, Some(google)) if google.has_had_rhythm => Some(google),
        (_, google) if situation.pod.expects_google && situation.expects_lb() => google,
        (true, _) => situation.last_lb(),
        (false, _) => return None,
    };
    let alone_for = situation.kubelet_alone_for(lane);
    let severity = match lane.and_then(|lane| lane.last_established) {
        Some((_, lifetime)) => (alone_for > lifetime).then_some(Severity::Critical)?,
        None => {
            let patience = situation.rules.first_check_within.min(situation.rules.window);
            let is_missed = situation.expects_lb() && alone_for >= patience;
            if is_missed {
                Severity::Critical
            } else {
                situation.lb.is_empty().then_some(Severity::Info)?
            }
        }
    };
    let prober = lane.map_or(&GOOGLE_HC, |lane| lane.prober);
    Some(Fault { kind: &LB_SILENT, severity, prober, breach: None })
}

/// That load balancer's lane, if its check has ever been established.
fn lane_of<'a>(prober: &Prober, situation: &Situation<'a>) -> Option<&'a Lane> {
    let mut lanes = situation.sightings.lanes().iter();
    lanes.find(|lane| lane.prober == prober && lane.last_established.is_some())
}

pub fn headline(check: &str) -> String {
    format!("{check} does not reach this pod")
}

pub fn message(fault: &Fault<'_>, situation: &Situation<'_>) -> String {
    let lb = fault.prober.label;
    if fault.severity == Severity::Info {
        "the kubelet's probes arrive, and no load balancer's check does".to_owned()
    } else if lane_of(fault.prober, situation).is_some() {
        format!("{lb} has stopped arriving, while the kubelet's probes go on")
    } else {
        let watched = duration(situation.kubelet_alone_for(None));
        format!("{lb} is expected, and has not arrived in {watched} of the kubelet's probes")
    }
}

pub fn fix(severity: Severity, advisor: &Advisor<'_>) -> Vec<Step> {
    if severity == Severity::Info && !advisor.situation.expects_lb() {
        return vec![say(
            "nothing, if no load balancer is meant to check this pod. If one is, pass \
             --expect-lb, and run `probelens check` to see what stops it.",
        )];
    }
    if advisor.situation.readiness(None).is_some_and(|readiness| !readiness.is_ready) {
        let why = "make the pod ready first. Through a NodePort, checks reach only ready pods.";
        return vec![say(why), advisor.kubectl("describe pod", advisor.pod_or_placeholder())];
    }
    if *advisor.prober != GOOGLE_HC {
        return vec![say(
            "let the load balancer reach this port: check firewalls and NetworkPolicies.",
        )];
    }
    vec![
        say(
            "let Google's checkers reach the pod's port, or the nodePort if the Service has no NEG:",
        ),
        Step::Run(format!(
            "gcloud compute firewall-rules create allow-health-checks --network=NETWORK \\\n  \
             --source-ranges={} --allow=tcp:PORT",
            Vec::from_iter(google_ranges().map(|range| range.to_string())).join(",")
        )),
        say("If the firewall is open, `probelens check` finds a NetworkPolicy or a wrong port, \
             and `probelens probe URL` a protocol error that leaves no log line."),
    ]
}
