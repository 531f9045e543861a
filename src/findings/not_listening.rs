use super::shared::seen;
use crate::lb::{Basis, Description, Facts, Finding, Fix, PodRule, Rule};
use crate::model::intent::Intent;
use crate::model::phrases::capitalised;
use crate::model::probers::Prober;
use crate::model::stages::{Severity, Stage};
use crate::model::symptom::{NotListening, Sign, Symptom};

pub static RULE: Rule = Rule {
    code: "not-listening",
    stage: Stage::Pods,
    severity: Severity::Critical,
    summary: "nothing answers at the pod's address and the checked port",
    explanation: "No request arrives, so no access log shows it. The `reason` says how it fails.",
    fix: "For `localhost-only`, listen on 0.0.0.0 or `::`. For `refused`, see that the app runs \
        on the checked port. For `dropped`, look for a NetworkPolicy, a packet filter, or an app \
        that has stopped accepting connections.",
    conditions: &[listens_on_localhost, |facts| seen::failure(&RULE, facts)],
    on_pod: Some(PodRule { severity, describe }),
};

/// Such a pod passes through a port-forward, and is seldom Ready.
fn listens_on_localhost(facts: &Facts<'_, '_>) -> Option<Finding> {
    let mut symptoms = facts.pods.iter().filter_map(|pod| pod.transcript?.symptom());
    let symptom = symptoms
        .find(|symptom| symptom.sign == Sign::CannotConnect(NotListening::LocalhostOnly))?;
    let Description { reason, message, advice, .. } = describe(&symptom);
    let finding = RULE
        .finding(facts.at_port(), message)
        .basis(Basis::Seen)
        .fix(Fix::saying(capitalised(&advice)));
    Some(Finding { reason, ..finding })
}

fn severity(sign: &Sign) -> Option<Severity> {
    matches!(sign, Sign::CannotConnect(_)).then_some(Severity::Critical)
}

fn describe(symptom: &Symptom) -> Description {
    const LISTEN: &str = "see that the app is running and accepts connections, and that the \
        Service's targetPort and the check's port are the port that it listens on.";
    let Prober { label, title, .. } = symptom.checker();
    let port = symptom.port.map_or("the checked port".to_owned(), |port| format!("port {port}"));
    let cannot_connect = format!("{title} cannot connect to this pod");
    let (reason, headline, message, advice) = match symptom.sign {
        Sign::CannotConnect(NotListening::LocalhostOnly) => (
            "localhost-only",
            cannot_connect,
            format!("the app listens on {port} only at localhost, so {label} is refused"),
            "make the app listen on 0.0.0.0 or on ::, and not on 127.0.0.1. A port-forward \
             reaches localhost, so it hides this fault.",
        ),
        Sign::CannotConnect(NotListening::Dropped) => (
            "dropped",
            cannot_connect,
            format!("{label} tries to connect to {port}, and gets no answer"),
            LISTEN,
        ),
        _ => (
            "refused",
            format!("nothing listens on {port}"),
            format!("nothing listens on {port}, so {label} is refused"),
            LISTEN,
        ),
    };
    Description {
        reason: Some(reason),
        headline,
        message,
        advice: advice.to_owned(),
        intent: Some(Intent::ChangeApp),
    }
}
