use super::shared::seen;
use super::{
    firewall_blocks, mesh_blocks, network_policy_blocks, not_listening, protocol_mismatch,
    wrong_check_port, wrong_target_port,
};
use crate::findings;
use crate::lb::{Description, Facts, Finding, PodRule, Rule};
use crate::model::intent::Intent;
use crate::model::phrases::duration;
use crate::model::probers::{Prober, Provider};
use crate::model::stages::{Severity, Stage};
use crate::model::symptom::{Absence, Sign, Symptom};

pub static RULE: Rule = Rule {
    code: "lb-silent",
    stage: Stage::Network,
    severity: Severity::Critical,
    summary: "the kubelet's probes arrive, and the load balancer's checks do not",
    explanation: "A check is expected with `--expect-lb`, if it came before, or if the pod is a \
        Ready backend. The usual causes are a firewall, a NetworkPolicy, another port, or a \
        protocol error that is not logged.",
    fix: "`probelens check --cloud` tells those apart. On GKE, admit the checkers to the pod's \
        port, or without a NEG to the nodePort:\n\n    \
        gcloud compute firewall-rules create allow-health-checks --network=NETWORK \\\n      \
        --source-ranges=35.191.0.0/16,130.211.0.0/22 --allow=tcp:PORT\n\n\
        On AWS, the targets' security group must admit the load balancer. On Azure, admit \
        168.63.129.16, or the Application Gateway's subnet.",
    conditions: &[is_silent],
    on_pod: Some(PodRule { severity, describe }),
};

fn is_silent(facts: &Facts<'_, '_>) -> Option<Finding> {
    let mut finding = seen::in_traffic(&RULE, facts)?;
    if facts.prediction().is_none_or(|prediction| !prediction.is_created) {
        finding = finding.follows(findings::of_config());
    }
    Some(finding.follows([
        &firewall_blocks::RULE,
        &network_policy_blocks::RULE,
        &mesh_blocks::RULE,
        &wrong_check_port::RULE,
        &wrong_target_port::RULE,
        &protocol_mismatch::RULE,
        &not_listening::RULE,
    ]))
}

fn severity(sign: &Sign) -> Option<Severity> {
    let Sign::Silent { absence, .. } = sign else { return None };
    Some(if *absence == Absence::NotProved { Severity::Info } else { Severity::Critical })
}

fn describe(symptom: &Symptom) -> Description {
    let Prober { label, title, provider, .. } = symptom.checker();
    let message = match symptom.sign {
        Sign::Silent { absence: Absence::Stopped, .. } => {
            let place = symptom.path.as_ref().map(|path| format!(" on {path}")).unwrap_or_default();
            format!("{label} has stopped arriving{place}, while the kubelet's probes go on")
        }
        Sign::Silent { absence: Absence::NeverCame(watched), .. } => format!(
            "{label} is expected, and has not arrived in {} of the kubelet's probes",
            duration(watched)
        ),
        _ => "the kubelet's probes arrive, and no load balancer's check does".to_owned(),
    };
    let (advice, intent) = match symptom.sign {
        Sign::Silent { absence: Absence::NotProved, is_expected: false, .. } => (
            "nothing, if no load balancer is meant to check this pod. If one is, pass \
                --expect-lb, and run `probelens check` to see what stops it.",
            None,
        ),
        Sign::Silent { is_unready: true, .. } => (
            "make the pod ready first. Through a NodePort, checks reach only ready pods.",
            Some(Intent::LookAtPod),
        ),
        _ if *provider == Some(Provider::Gke) => (
            "let Google's checkers reach the pod's port, or the nodePort if the Service has no \
             NEG:",
            Some(Intent::AdmitCheckers),
        ),
        _ => (
            "let the load balancer reach this port: check firewalls and NetworkPolicies.",
            Some(Intent::AdmitCheckers),
        ),
    };
    Description {
        reason: None,
        headline: format!("{title} does not reach this pod"),
        message,
        advice: advice.to_owned(),
        intent,
    }
}
