//! `lb-silent`.

use crate::catalog::findings::traffic::LB_SILENT;
use crate::catalog::findings::{Severity, Step};
use crate::catalog::probers::GOOGLE_HC;
use crate::text::duration;
use crate::verdict::judge::Situation;
use crate::verdict::judgement::Fault;
use crate::verdict::words::{Advisor, say};

pub fn fault<'a>(situation: &Situation<'a>) -> Option<Fault<'a>> {
    if !situation.lb.is_empty() || situation.kubelet.is_empty() || situation.source.is_stalled {
        return None;
    }
    let alone_for = situation.kubelet_alone_for();
    let (prober, severity) = match situation.last_lb() {
        Some((prober, _, lifetime)) if alone_for > lifetime => (prober, Severity::Critical),
        Some(_) => return None,
        None => {
            let patience = situation.rules.first_check_within.min(situation.rules.window);
            let is_missed = situation.expects_lb() && alone_for >= patience;
            (&GOOGLE_HC, if is_missed { Severity::Critical } else { Severity::Info })
        }
    };
    Some(Fault { kind: &LB_SILENT, severity, prober, breach: None })
}

pub fn headline(check: &str) -> String {
    format!("{check} does not reach this pod")
}

pub fn message(fault: &Fault<'_>, situation: &Situation<'_>) -> String {
    let lb = fault.prober.label;
    if fault.severity == Severity::Info {
        "the kubelet's probes arrive, and no load balancer's check does".to_owned()
    } else if situation.last_lb().is_some() {
        format!("{lb} has stopped arriving, while the kubelet's probes go on")
    } else {
        let watched = duration(situation.kubelet_alone_for());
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
        Step::Run(
            "gcloud compute firewall-rules create allow-health-checks --network=NETWORK \\\n  \
             --source-ranges=35.191.0.0/16,130.211.0.0/22 --allow=tcp:PORT"
                .into(),
        ),
        say("If the firewall is open, `probelens check` finds a NetworkPolicy or a wrong port, \
             and `probelens probe URL` a protocol error that leaves no log line."),
    ]
}
