use crate::lb::{Basis, Facts, Finding, Fix, Rule, Trust};
use crate::model::requests::Purpose;
use crate::model::stages::{Severity, Stage};

pub static RULE: Rule = Rule {
    code: "untrusted-certificate",
    stage: Stage::Traffic,
    severity: Severity::Critical,
    summary: "the load balancer verifies the pod's certificate, and will not trust it",
    explanation: "Application Gateway verifies certificates, which the kubelet never does. So the \
        pods are Ready while it answers 502. The certificate must come from a public authority or \
        a root that you gave it, and must have the probe's host as a name. It is only `info` \
        until a pod is seen to send one that cannot pass.",
    fix: "Upload the root with `az network application-gateway root-cert create`, and name it in \
        `appgw-trusted-root-certificate`. Set `health-probe-hostname` and `backend-hostname` to a \
        name in the certificate.",
    conditions: &[is_refused, may_be_private],
    on_pod: None,
};

fn is_refused(facts: &Facts<'_, '_>) -> Option<Finding> {
    let prediction = facts.check_at_pods()?;
    let trust = prediction.trust.as_ref().filter(|_| facts.real_check_passes() != Some(true))?;
    let host = prediction.check.host.as_deref()?;
    facts.transcripts().find_map(|asked| {
        let certificate = asked.answer(Purpose::Check)?.certificate?;
        let (what, fix) = if certificate.is_self_signed && !trust.has_own_root {
            ("is self-signed".to_owned(), name_root(trust))
        } else if certificate.is_for_other_names {
            (format!("is not for {host}"), name_host(trust))
        } else {
            return None;
        };
        let message = format!(
            "the certificate of pod {} {what}, so {} will not trust it",
            asked.pod.name, facts.info.builder
        );
        Some(RULE.finding(facts.at_port(), message).basis(Basis::Seen).fix(fix))
    })
}

fn may_be_private(facts: &Facts<'_, '_>) -> Option<Finding> {
    let prediction = facts.check_at_pods()?;
    let trust = prediction.trust.as_ref().filter(|_| facts.real_check_passes() != Some(true))?;
    let host = prediction.check.host.as_deref()?;
    let (what, fix) = if !trust.has_own_root {
        ("A private one needs a trusted root, and none is named".to_owned(), name_root(trust))
    } else if host == "localhost" {
        (format!("It must have the name {host}, which the probe asks for"), name_host(trust))
    } else {
        return None;
    };
    let message = format!("{} verifies the pods' certificate. {what}", facts.info.builder);
    Some(RULE.finding(facts.at_port(), message).severity(Severity::Info).fix(fix))
}

fn name_root(trust: &Trust) -> Fix {
    Fix::saying(format!(
        "Upload the root of a private certificate to the gateway, and name that in {}.",
        trust.root_key
    ))
}

fn name_host(trust: &Trust) -> Fix {
    Fix::saying(format!("Set {} to a name in the certificate.", trust.host_key))
}
